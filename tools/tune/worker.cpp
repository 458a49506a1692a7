#include "tools/tune/worker.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <numeric>
#include <sstream>

#include "tools/bench/timing.hpp"
#include "tools/common/fail.hpp"
#include "tools/common/request.hpp"
#include "tools/tune/rig.hpp"

namespace segfold::tune {
namespace {

constexpr double kForever = std::numeric_limits<double>::infinity();

// A request is a verb and candidates' numbers, or `add` and a formula's schedule. A reply starts
// with '+', or with '-' for a failure.
std::string answer(Rig& rig, const Subject& subject, Candidates& candidates,
                   const std::string& request) {
  std::istringstream words(request);
  std::string verb;
  words >> verb;
  if (verb == "hardware") return std::string(tuning::hardware_name(subject.device));
  if (verb == "floor") return fmt::to_string(rig.floor());
  if (verb == "add") {
    candidates.push_back(formula_candidate(subject, candidates[kDefault].spec.backend,
                                           formula::Schedule::parse(request.substr(verb.size()))));
    return "";
  }
  std::string reply;
  for (size_t index = 0; words >> index;) {
    rig.check(candidates[index]);
    if (verb == "check") reply += fmt::format("{:016x}", hash_of(rig.code(candidates[index])));
    if (verb == "nests") reply += fmt::to_string(fmt::join(rig.nests(candidates[index]), " "));
    if (verb == "schedule") reply += rig.schedule(candidates[index]).print();
    if (verb == "time") reply += fmt::format("{} ", rig.time(candidates[index]));
  }
  return reply;
}

}  // namespace

Worker::Worker(const Subject& subject, const Store& store, const Candidates& candidates)
    : subject_(subject), store_(store), candidates_(candidates) {
  start();
}

void Worker::serve(tools::Channel& channel) const {
  Candidates candidates = candidates_;
  std::optional<Rig> rig;
  while (const auto request = channel.receive(kForever)) {
    try {
      if (!rig) rig.emplace(subject_, store_);
      channel.send("+" + answer(*rig, subject_, candidates, *request));
    } catch (const std::exception& error) {
      channel.send(std::string("-") + error.what());
    }
  }
}

// What fails here is no candidate's fault, so it ends the search.
void Worker::start() {
  child_.emplace([this](tools::Channel& channel) { serve(channel); });
  known_ = candidates_.size();
  try {
    hardware_ = ask("hardware", kForever);
    const double seconds =
        bench::seconds_of([&] { ask(fmt::format("check {}", kDefault), kForever); });
    patience_ = (subject_.on_gpu() ? 30 : 5) + 20 * seconds;  // a GPU compiles as it loads
  } catch (const Failure& failure) {
    tools::fail("{}: {}", subject_.name(), failure.what());
  }
  if (hardware_.empty()) hardware_ = "unknown";
}

std::string Worker::ask(const std::string& request, double seconds) {
  child_->channel().send(request);
  const std::optional<std::string> reply = child_->channel().receive(seconds);
  if (reply && reply->starts_with('+')) return reply->substr(1);
  const std::string why = reply ? reply->substr(1) : "it " + child_->wait().how;
  child_.reset();
  throw Failure(why);
}

std::string Worker::check(size_t candidate) {
  if (!child_) start();
  while (known_ <= candidate) ask("add " + candidates_[known_++].knobs(), patience_);
  return ask(fmt::format("check {}", candidate), patience_);
}

std::vector<double> Worker::nests(size_t candidate) {
  check(candidate);
  std::istringstream times(ask(fmt::format("nests {}", candidate), patience_));
  std::vector<double> shares(std::istream_iterator<double>(times), {});
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share /= total;
  return shares;
}

std::string Worker::schedule(size_t candidate) {
  check(candidate);
  return ask(fmt::format("schedule {}", candidate), patience_);
}

Race Worker::race(const std::vector<size_t>& rivals, int rounds) {
  std::vector<size_t> order = {kDefault};
  for (const size_t rival : rivals) {
    check(rival);
    if (std::ranges::count(order, rival) == 0) order.push_back(rival);
  }
  Race race;
  for (int round = 0; round < rounds; ++round) {
    std::istringstream times(ask(fmt::format("time {}", fmt::join(order, " ")), patience_));
    for (const size_t candidate : order) times >> race.ms[candidate].emplace_back();
    // None always follows the same other, whose traces in the caches could favour it.
    std::ranges::shuffle(order, shuffler_);
  }
  return race;
}

std::optional<double> Worker::floor_ms() {
  if (subject_.device.device_type == kDLOpenCL) return std::nullopt;
  if (!child_) start();
  try {
    return tools::parse_number<double>(ask("floor", kForever));
  } catch (const Failure&) {
    return std::nullopt;  // a small board has no room for its buffer
  }
}

}  // namespace segfold::tune

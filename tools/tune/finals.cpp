#include "tools/tune/finals.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace segfold::tune {
namespace {

constexpr int kLeaders = 10;
constexpr int kStockLeaders = 2;
constexpr int kPickingRunners = 1 + kLeaders + kStockLeaders;
constexpr int kDecidingRunners = 3;  // the default, the winner and the best stock variant

// The default, the fastest candidates and the fastest stock variants.
std::vector<size_t> leaders_of(Worker& worker, const Candidates& candidates,
                               const std::map<size_t, double>& ratios) {
  std::vector<size_t> order;
  for (const auto& [index, ratio] : ratios) {
    if (index != kDefault) order.push_back(index);
  }
  std::ranges::sort(order, {}, [&](size_t index) { return ratios.at(index); });

  std::vector<size_t> leaders = {kDefault};
  int stock = 0;
  for (const size_t index : order) {
    const bool is_stock = candidates[index].is_stock();
    if (leaders.size() > kLeaders && (!is_stock || stock >= kStockLeaders)) continue;
    try {
      worker.check(index);  // its trial may have been in an earlier run
      leaders.push_back(index);
      stock += is_stock ? 1 : 0;
    } catch (const Failure& failure) {
      fmt::print(stderr, "skipped {}: {}\n", candidates[index].schedule(), failure.what());
    }
  }
  return leaders;
}

// One that fails only now and then must not take the others down with it.
Race race_survivors(Worker& worker, const Candidates& candidates, std::vector<size_t>& rivals,
                    int rounds) {
  try {
    return worker.race(rivals, rounds);
  } catch (const Failure&) {
    std::erase_if(rivals, [&](size_t index) {
      try {
        if (index != kDefault) worker.race({index}, rounds);
        return false;
      } catch (const Failure& failure) {
        fmt::print(stderr, "skipped {}: {}\n", candidates[index].schedule(), failure.what());
        return true;
      }
    });
    return worker.race(rivals, rounds);
  }
}

}  // namespace

Finals::Finals(double default_ms, double allowed_seconds, int patience) {
  const double sample_seconds = std::max(default_ms, 1.0) / 1000;
  const double half = std::min(allowed_seconds / sample_seconds / 2, 1e6);
  picking_rounds_ = std::clamp<int>(half / kPickingRunners, 1, 25 * patience);
  deciding_rounds_ = std::clamp<int>(half / kDecidingRunners, kFewestRounds, 61 * patience);
  seconds_ =
      sample_seconds * (picking_rounds_ * kPickingRunners + deciding_rounds_ * kDecidingRunners);
}

Outcome Finals::run(Worker& worker, const Candidates& candidates,
                    const std::map<size_t, double>& ratios) const {
  std::vector<size_t> leaders = leaders_of(worker, candidates, ratios);
  const Race picking = race_survivors(worker, candidates, leaders, picking_rounds_);
  std::ranges::stable_sort(leaders, {}, [&](size_t index) { return picking.ratio(index); });

  const auto is_stock = [&](size_t index) { return candidates[index].is_stock(); };
  std::vector<size_t> rivals = {kDefault, *std::ranges::find_if(leaders, is_stock)};
  if (!is_stock(leaders.front())) rivals.push_back(leaders.front());
  const Race deciding = race_survivors(worker, candidates, rivals, deciding_rounds_);

  Outcome outcome;
  tuning::Entry& entry = outcome.entry;
  const auto timing = [&](size_t index) {
    return tuning::Timing{candidates[index].name, deciding.default_ms() * deciding.ratio(index)};
  };
  size_t winner = kDefault;
  for (const size_t index : rivals) {
    if (!deciding.beats_default(index)) continue;
    if (is_stock(index)) entry.stock.push_back(timing(index));
    if (deciding.ratio(index) < deciding.ratio(winner)) winner = index;
  }
  entry.by_default = timing(kDefault);
  entry.strategy = core::name_of(candidates[winner].spec.strategy);
  entry.knobs = candidates[winner].knobs();
  entry.ms = deciding.default_ms() * deciding.ratio(winner);
  std::ranges::stable_sort(rivals, {},
                           [&](size_t index) { return std::pair(deciding.ratio(index), index); });
  rivals.erase(std::ranges::unique(rivals).begin(), rivals.end());
  for (const size_t index : rivals)
    outcome.finalists.push_back(
        {candidates[index], deciding.ratio(index), deciding.beats_default(index)});
  outcome.schedule = worker.schedule(winner);
  return outcome;
}

}  // namespace segfold::tune

#include "tools/tune/tuner.hpp"

#include <algorithm>
#include <chrono>
#include <set>

#include "runtime/schema/names.hpp"
#include "tools/common/fail.hpp"
#include "tools/formula/compile.hpp"
#include "tools/tune/explorer.hpp"
#include "tools/tune/finals.hpp"
#include "tools/tune/worker.hpp"

namespace segfold::tune {
namespace {

constexpr double kTrialMs = 30;        // of timing, for a candidate that may be the best
constexpr double kOutOfReach = 1.4;    // one this much slower than the best is timed only twice
constexpr double kFinalsShare = 0.15;  // of the budget
constexpr double kQuietSeconds = 5;    // between lines of progress

Candidates usable_candidates(const Subject& subject, const Store& store, bool no_compile) {
  Candidates candidates = candidates_of(subject, store.backend());
  store.require(candidates[kDefault]);
  if (subject.is_formula() && !no_compile) candidates.resize(1);  // the explorer finds the others
  if (no_compile) {
    std::erase_if(candidates, [&](const Candidate& candidate) { return !store.has(candidate); });
    if (std::ranges::all_of(candidates, &Candidate::kernels)) {
      fmt::print(stderr, "The work folder has no candidates for this call, machine and release.\n");
    }
  }
  return candidates;
}

std::filesystem::path journal_path(const Subject& subject, const Settings& settings,
                                   const Store& store, const std::string& hardware) {
  const std::string all = fmt::format("{} {} {} {} {} {}{}", settings.schedule.print(), build_id(),
                                      hardware, settings.seed, settings.search == Method::guided,
                                      subject.fingerprint(), store.reducers_digest());
  std::filesystem::create_directories(settings.work);
  return settings.work /
         fmt::format("{}-{:016x}.trials", subject.name(), std::hash<std::string>()(all));
}

class Session {
 public:
  Session(const Subject& subject, const Settings& settings)
      : subject_(subject),
        settings_(settings),
        store_(settings.work, subject, tools::kThisArch, tools::backend_for(subject.device),
               !settings.no_compile),
        candidates_(usable_candidates(subject, store_, settings.no_compile)),
        worker_(subject, store_, candidates_),
        journal_(journal_path(subject, settings, store_, worker_.hardware())),
        search_(settings.search, settings.seed),
        explorer_(subject, !subject.on_gpu()) {
    for (const Candidate& candidate : candidates_) note(candidate);
    if (explores()) propose(settings.schedule);
    learn(kDefault, 1.0);
    codes_ = {worker_.check(kDefault)};
    resume();
  }

  Outcome run() {
    const std::optional<double> floor_ms = worker_.floor_ms();
    default_ms_ = worker_.race({kDefault}, 3).default_ms();
    fmt::print(stderr, "{}\nThe default, {}, takes {:.4g} ms\n", subject_.describe(),
               candidates_[kDefault].name, default_ms_);
    if (explores()) explorer_.observe({}, 1, worker_.nests(kDefault));
    Finals finals(default_ms_, kFinalsShare * settings_.budget);
    const auto may_go_on = [&](double reserved) {
      return seconds() + reserved < settings_.budget && journal_.trials().size() < settings_.trials;
    };
    bool has_tried_all = false;
    while (may_go_on(finals.seconds() + (explores() ? 2 * compile_seconds_ : 0))) {
      const std::vector<size_t> ranking = next_ranking();
      has_tried_all = ranking.empty();
      if (has_tried_all) break;
      step(ranking);
    }
    if (explores() && may_go_on(0) && propose(explorer_.combined())) step({candidates_.size() - 1});

    if (has_tried_all) finals = Finals(default_ms_, (settings_.budget - seconds()) / 2, 5);
    Outcome outcome = finals.run(worker_, candidates_, ratios_);
    outcome.trials = journal_.trials();
    outcome.schedules = candidates_.size() - twins_;
    tuning::Entry& entry = outcome.entry;
    entry.problem = subject_.problem;
    entry.ids = subject_.id_statistics();
    entry.device = tuning::device_name(subject_.device);
    entry.hardware = worker_.hardware();
    entry.threads = subject_.threads;
    entry.floor_ms = floor_ms;
    return outcome;
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] double seconds() const {
    return spent_before_ + std::chrono::duration<double>(Clock::now() - started_).count();
  }

  [[nodiscard]] bool explores() const { return subject_.is_formula() && !settings_.no_compile; }

  void note(const Candidate& candidate) {
    numbers_.emplace(candidate.schedule(), kernel_names_.size());
    kernel_names_.push_back(candidate.kernel_name());
    compiled_.push_back(store_.has(candidate));
    search_.add(candidate.spec);
  }

  // False if it is not new.
  bool propose(const formula::Schedule& schedule) {
    const Candidate candidate = formula_candidate(subject_, store_.backend(), schedule);
    if (numbers_.contains(candidate.schedule())) return false;
    note(candidates_.emplace_back(candidate));
    return true;
  }

  void learn(size_t index, std::optional<double> ratio) {
    search_.observe(index, ratio);
    if (!ratio) return;
    ratios_[index] = *ratio;
    if (*ratio < ratios_.at(best_)) best_ = index;
  }

  // The candidates that share them would fail alike, and a hang takes seconds to show.
  void blame_kernels(size_t index, const std::string& why) {
    if (candidates_[index].kernels == nullptr) broken_.emplace(kernel_names_[index], why);
  }

  void resume() {
    if (journal_.trials().empty()) return;
    for (const Trial& trial : journal_.trials()) {
      if (explores())
        propose(formula::Schedule::parse(trial.schedule.substr(trial.schedule.find(' '))));
      const auto found = numbers_.find(trial.schedule);
      if (found == numbers_.end()) continue;
      learn(found->second, trial.ratio);
      codes_.insert(trial.code);
      if (trial.ratio && explores())
        explorer_.observe(candidates_[found->second].lines, *trial.ratio, {});
      if (!trial.ratio) blame_kernels(found->second, trial.failure);
    }
    spent_before_ = journal_.trials().back().seconds;
    fmt::print(stderr, "Resuming after {} trials and {:.1f} s\n", journal_.trials().size(),
               spent_before_);
  }

  // Empty if nothing is left to try.
  std::vector<size_t> next_ranking() {
    for (int sweep = 0;
         explores() && sweep < Explorer::kSweeps && search_.ranking(compiled_).empty(); ++sweep) {
      for (const formula::Schedule& schedule : explorer_.sweep()) propose(schedule);
    }
    std::vector<size_t> ranking = search_.ranking(compiled_);
    // The stock variants need no compiling, and the stock library can use nothing else.
    std::ranges::stable_partition(ranking, [&](size_t i) { return candidates_[i].is_stock(); });
    return ranking;
  }

  // Tries the first.
  void step(const std::vector<size_t>& ranking) {
    const size_t index = ranking.front();
    if (lacks_kernels(index)) compile(ranking);

    Trial trial{candidates_[index].schedule()};
    try {
      if (broken_.contains(kernel_names_[index])) throw Failure(broken_.at(kernel_names_[index]));
      trial.code = worker_.check(index);
      if (!codes_.insert(trial.code).second) {
        ++twins_;
        return learn(index, std::nullopt);
      }
      const double ratio = measure(index);
      if (explores()) explorer_.observe(candidates_[index].lines, ratio, worker_.nests(index));
      trial.ratio = ratio;
    } catch (const Failure& failure) {
      trial.failure = failure.what();
      blame_kernels(index, trial.failure);
    }
    trial.seconds = seconds();
    journal_.append(trial);
    learn(index, trial.ratio);
    report(trial, best_ == index);
  }

  [[nodiscard]] bool lacks_kernels(size_t index) const {
    return !compiled_[index] && !broken_.contains(kernel_names_[index]);
  }

  // Nothing is timed meanwhile, so the idle cores compile what is likely to be wanted next.
  void compile(const std::vector<size_t>& ranking) {
    std::vector<const Candidate*> batch;
    std::set<std::string> names;
    for (const size_t index : ranking) {
      if (batch.size() == Store::parallelism()) break;
      if (lacks_kernels(index) && names.insert(kernel_names_[index]).second) {
        batch.push_back(&candidates_[index]);
      }
    }
    const double before = seconds();
    const std::vector<std::string> failures = store_.compile(batch);
    compile_seconds_ = seconds() - before;
    for (size_t i = 0; i < batch.size(); ++i) {
      if (failures[i].empty()) continue;
      broken_[batch[i]->kernel_name()] = failures[i];
      names.erase(batch[i]->kernel_name());
    }
    for (size_t i = 0; i < candidates_.size(); ++i) {
      if (names.contains(kernel_names_[i])) compiled_[i] = true;
    }
  }

  double measure(size_t index) {
    Race race = worker_.race({index}, 2);
    if (race.ratio(index) < kOutOfReach * ratios_.at(best_)) {
      const double pair_ms = default_ms_ * (1 + race.ratio(index));
      const double longer = subject_.formula ? 8 : 1;  // as compiling it took far more
      race.append(worker_.race(
          {index}, static_cast<int>(std::clamp(longer * kTrialMs / pair_ms, 1.0, longer * 12))));
    }
    return race.ratio(index);
  }

  void report(const Trial& trial, bool is_best) {
    const bool new_failure = !trial.ratio && failures_shown_.insert(trial.failure).second;
    if (!new_failure && !is_best && trial.seconds < reported_ + kQuietSeconds) return;
    reported_ = trial.seconds;
    const std::string news =
        trial.ratio
            ? fmt::format("best {:.2f}x  {}", 1 / ratios_.at(best_), candidates_[best_].schedule())
            : fmt::format("skipped {}: {}", trial.schedule, trial.failure);
    fmt::print(stderr, "{:6.1f} s  trial {:4}  {}\n", trial.seconds, journal_.trials().size(),
               news);
  }

  const Clock::time_point started_ = Clock::now();
  const Subject& subject_;
  const Settings& settings_;
  const Store store_;
  Candidates candidates_;
  Worker worker_;
  Journal journal_;
  Search search_;
  Explorer explorer_;
  std::map<std::string, size_t> numbers_;  // of the candidates, by their schedules
  std::set<std::string> codes_;            // that have been timed
  size_t twins_ = 0;                       // candidates that had one of those
  std::vector<std::string> kernel_names_;
  std::vector<bool> compiled_;
  std::map<std::string, std::string> broken_;  // why, by the kernels' name
  std::map<size_t, double> ratios_;            // of the candidates that have been timed
  std::set<std::string> failures_shown_;
  size_t best_ = kDefault;
  double default_ms_ = 0;
  double spent_before_ = 0;
  double reported_ = 0;
  double compile_seconds_ = 0;  // of the last batch
};

}  // namespace

Outcome tune(const Subject& subject, const Settings& settings) {
  return Session(subject, settings).run();
}

void compile_all(const Subject& subject, const std::filesystem::path& work, std::string_view arch,
                 core::Backend backend) {
  const Store store(work, subject, arch, backend, true);
  const Candidates candidates = space_of(subject, backend);
  if (!candidates.empty() && candidates[kDefault].is_stock()) store.require(candidates[kDefault]);
  std::vector<const Candidate*> missing;
  std::set<std::string> names;
  for (const Candidate& candidate : candidates) {
    if (names.insert(candidate.kernel_name()).second && !store.has(candidate)) {
      missing.push_back(&candidate);
    }
  }
  size_t failed = 0;
  for (auto next = missing.begin(); next != missing.end();) {
    const auto first = next;
    std::ranges::advance(next, static_cast<ptrdiff_t>(Store::parallelism()), missing.end());
    const std::vector<std::string> failures = store.compile({first, next});
    for (size_t i = 0; i < failures.size(); ++i) {
      failed += failures[i].empty() ? 0 : 1;
      fmt::print(stderr, "[{}/{}] {} {}\n", first - missing.begin() + i + 1, missing.size(),
                 first[i]->kernel_name(), failures[i]);
    }
  }
  fmt::print("{} holds {} of the {} kernels of {} schedules for {}, {}\n", work.string(),
             names.size() - failed, names.size(), candidates.size(), arch, core::name_of(backend));
}

}  // namespace segfold::tune

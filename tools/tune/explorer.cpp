#include "tools/tune/explorer.hpp"

#include "generators/formula/stages.hpp"

namespace segfold::tune {
namespace {

using formula::Schedule;
using formula::Setting;

constexpr double kNoticeable = 0.97;  // a nest keeps its settings unless others take less than this

// A place changes the nests, and so costs a trial for each value.
constexpr std::array<Setting, Explorer::kSweeps> kOrder = {Setting::strategy,     Setting::prefetch,
                                                           Setting::accumulators, Setting::block,
                                                           Setting::chunk,        Setting::place};

}  // namespace

Explorer::Explorer(const Subject& subject, bool on_cpu) : on_cpu_(on_cpu) {
  if (subject.formula) programs_ = subject.formula->programs;
}

std::vector<Explorer::Nest> Explorer::nests_of(const Schedule& schedule) const {
  std::vector<Nest> nests;
  for (const formula::Program& program : programs_) {
    const formula::Staged staged = cut_into_stages(program, on_cpu_, schedule.lines_for(program));
    std::string places;
    for (const auto& [name, held] : staged.places) places += name + std::to_string(held.place);
    for (size_t number = 0; const core::Recipe::Nest& nest : staged.recipe.nests) {
      nests.push_back({heading_of(program), {}, places});
      for (int k = 0; k < nest.stages; ++k)
        nests.back().names.push_back(staged.stages[number++].name);
    }
  }
  return nests;
}

void Explorer::observe(const Schedule& schedule, double ratio, const std::vector<double>& shares) {
  if (ratio < best_.ratio) best_ = {ratio, schedule};
  const std::vector<Nest> nests = nests_of(schedule);
  for (size_t n = 0; n < shares.size(); ++n) {
    const Timed timed{ratio * shares[n], schedule};
    Timed& fastest = fastest_.try_emplace(nests.at(n), timed).first->second;
    if (timed.ratio < kNoticeable * fastest.ratio) fastest = timed;
  }
}

Schedule Explorer::combined() const {
  Schedule schedule = best_.schedule;
  for (const Nest& nest : nests_of(schedule)) {
    if (!fastest_.contains(nest)) continue;
    Schedule::Lines theirs = Schedule(fastest_.at(nest).schedule).sections[nest.heading];
    for (const std::string& name : nest.names) schedule.sections[nest.heading][name] = theirs[name];
  }
  return schedule;
}

Explorer::Schedules Explorer::with_knob(const Schedule& base, Setting setting) const {
  const std::vector<int> values = worth_trying(setting);
  Schedules all(values.size(), base);
  const bool is_for_all = setting == Setting::chunk || (setting == Setting::block) != on_cpu_;
  for (size_t k = 0; programs_.empty() && is_for_all && k < values.size(); ++k)
    all[k].sections[formula::kForward][formula::kEvery].settings[setting] = values[k];
  for (const formula::Program& program : programs_) {
    const formula::Staged staged = cut_into_stages(program, on_cpu_, base.lines_for(program));
    for (size_t number = 0; number < staged.stages.size(); ++number) {
      const std::string& name = staged.stages[number].name;
      for (size_t k = 0; k < values.size() && !name.empty(); ++k) {
        if (why_not(staged, number, setting, values[k]).empty())
          all[k].sections[heading_of(program)][name].settings[setting] = values[k];
      }
    }
  }
  return all;
}

// Nothing large is stored for a trial's sake.
Explorer::Schedules Explorer::with_places(const Schedule& base) const {
  Schedules all;
  for (const formula::Program& program : programs_) {
    const auto places_under = [&](const Schedule& schedule) {
      return cut_into_stages(program, on_cpu_, schedule.lines_for(program)).places;
    };
    for (const auto& [name, held] : places_under(base)) {
      for (const int place : worth_trying(Setting::place)) {
        if (!held.is_shown || place == held.place || (place == formula::kStored && !held.fits))
          continue;
        Schedule moved = base;
        moved.sections[heading_of(program)][name].settings = {{Setting::place, place}};
        if (places_under(moved)[name].place == place) all.push_back(std::move(moved));
      }
    }
  }
  return all;
}

Explorer::Schedules Explorer::sweep() {
  const Setting setting = kOrder.at(sweeps_++ % kSweeps);
  const Schedule base = combined();
  Schedules all = setting == Setting::place ? with_places(base) : with_knob(base, setting);
  all.insert(all.begin(), base);
  return all;
}

}  // namespace segfold::tune

// Gives each stage what a schedule asks of it, and refuses what cannot apply.
#include "generators/formula/stages.hpp"

namespace segfold::formula {
namespace {

using StageKind = core::Recipe::Kind;
using Faults = std::map<int, std::string>;  // by their offsets in the schedule

bool takes_rows(const core::Recipe::Stage& stage) { return stage.spans_blocks || stage.key >= 0; }

std::string fault_of_place(const Staged& staged, const std::string& name, int place) {
  if (staged.places.at(name).place == place) return "";
  if (staged.places.at(name).place == kInline) {
    return place == kKept ? "no nest that reads it takes its rows a block at a time"
                          : "it is made inside a matrix product";
  }
  return "it is a result, a reduction over rows or ids, or a side of a matrix product";
}

Faults faults_of(const Staged& staged, const Schedule::Lines& lines) {
  Faults faults;
  for (const auto& [name, line] : lines) {
    if (name == kEvery) continue;
    if (!staged.places.contains(name)) {
      std::string known;
      for (const auto& [other, held] : staged.places) known += held.is_shown ? ' ' + other : "";
      faults[line.offset] = "no value has this name. The values are:" + known;
      continue;
    }
    for (const auto& [setting, value] : line.settings) {
      std::string why = setting == Setting::place ? fault_of_place(staged, name, value)
                                                  : "it is inline, so it has no loop of its own";
      for (size_t s = 0; setting != Setting::place && s < staged.stages.size(); ++s) {
        if (staged.stages[s].name == name && !why.empty()) why = why_not(staged, s, setting, value);
      }
      if (!why.empty())
        faults[line.offsets.at(setting)] =
            name + " cannot have " + print(setting, value) + ": " + why;
    }
  }
  return faults;
}

// What is saved for a gradient has no stage there, and may have another in the formula. So a line
// is at fault only if it is so with nothing saved too.
void check(const Staged& staged, const Program& typed, const Schedule& schedule) {
  const Schedule::Lines lines = schedule.lines_for(typed);
  for (const auto& [name, offset] : schedule.inputs) {
    const auto name_of = [&](int input) { return typed.tensors[input].name; };
    if (std::ranges::count(typed.inputs, name, name_of) == 0)
      schedule.fail(offset, "the formula has no such input");
  }
  Faults faults = faults_of(staged, lines);
  if (!faults.empty() && !typed.steps.empty()) {
    Program plain = typed;
    plain.steps[0].saved.clear();
    if (plain.steps[0].kind == Step::Kind::saving) plain.steps.clear();
    const Faults others = faults_of(cut_into_stages(plain, staged.on_cpu, lines), lines);
    std::erase_if(faults, [&](const auto& fault) { return !others.contains(fault.first); });
  }
  if (!faults.empty()) schedule.fail(faults.begin()->first, faults.begin()->second);
}

}  // namespace

std::string why_not(const Staged& staged, size_t number, Setting setting, int value) {
  const Stage& stage = staged.stages[number];
  const core::Recipe::Stage& launched = staged.recipe.stages[number];
  if (setting == Setting::block) return staged.on_cpu ? "that is for a GPU" : "";
  if (stage.product) return "it is a matrix product";
  if (launched.kind >= StageKind::scan) return "it is a scan or a sort";
  if (setting == Setting::strategy && launched.kind != StageKind::segments)
    return "it has no segments";
  if (setting == Setting::strategy && value == kGather) return "";
  if (setting != Setting::chunk && !staged.on_cpu) return "that is for a CPU";
  if (setting == Setting::prefetch) return "";
  if (launched.kind == StageKind::map) return "it reduces no rows";
  if (setting == Setting::accumulators)
    return stage.lifts_first || stage.along == Along::rows ? "its vectors run across rows" : "";
  if (stage.is_compared)
    return "it is ranked, so a gradient must find its very bits. Only * can give it a chunk";
  if (setting == Setting::chunk) {
    const auto shares = [&](const Stage& other) {
      return &other != &stage && stage.block >= 0 && other.block == stage.block &&
             takes_rows(staged.recipe.stages[&other - staged.stages.data()]);
    };
    return std::ranges::any_of(staged.stages, shares) ? "its nest has one chunk: give it to *" : "";
  }
  if (stage.block >= 0) return "its nest keeps a value, and so takes the rows by their segments";
  if (staged.graph.least_size(stage.columns) > core::kWholeRow) return "its rows are too wide";
  return stage.may_scatter ? "" : "each row has a sum of its own";
}

Staged scheduled(const Program& typed, bool on_cpu, const Schedule& schedule) {
  const Schedule::Lines lines = schedule.lines_for(typed);
  Staged staged = cut_into_stages(typed, on_cpu, lines);
  if (schedule.is_strict) check(staged, typed, schedule);
  for (size_t number = 0; number < staged.stages.size(); ++number) {
    Stage& stage = staged.stages[number];
    for (const std::string& name : {std::string(kEvery), stage.name}) {
      if (!lines.contains(name)) continue;
      for (const auto& [setting, value] : lines.at(name).settings) {
        if ((name == kEvery && setting == Setting::chunk) ||
            (setting != Setting::place && why_not(staged, number, setting, value).empty()))
          stage.asked[setting] = value;
      }
    }
  }

  const std::string heading = heading_of(typed);
  if (heading.empty()) return staged;
  std::string& text = staged.recipe.schedule;
  if (const int chunk = asked_of(lines, kEvery, Setting::chunk))
    text = std::string(kForward) + ":\n  *: " + print(Setting::chunk, chunk) + '\n';
  if (text.empty() || heading != kForward) text += heading + ":\n";
  for (const auto& [name, held] : staged.places) {
    if (held.is_shown && held.place == kInline) text += "  " + name + ": inline\n";
  }
  std::set<std::string> listed = {""};  // several nests may keep one value
  for (size_t number = 0; const Stage& stage : staged.stages) {
    std::string& line = staged.recipe.stages[number++].line;
    if (listed.insert(stage.name).second)
      line = stage.name + ": " + print(Setting::place, staged.places.at(stage.name).place);
  }
  return staged;
}

}  // namespace segfold::formula

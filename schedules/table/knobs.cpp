#include "schedules/table/knobs.hpp"

#include "schedules/table/text.hpp"

namespace segfold::gen {

std::string to_string(const Knobs& knobs) {
  std::string text;
  for (const auto& [name, member] : kKnobNames) {
    if (knobs.*member == Knobs{}.*member) continue;
    text.append(text.empty() ? "" : ",").append(name).append("=");
    text.append(std::to_string(knobs.*member));
  }
  return text.empty() ? "-" : text;
}

Knobs parse_knobs(std::string_view text) {
  Knobs knobs;
  for (const std::string_view setting : split_list(text)) {
    const std::string_view name = setting.substr(0, setting.find('='));
    const auto* knob = std::ranges::find(kKnobNames, name, &KnobName::name);
    if (knob == kKnobNames.end() || name == setting) refuse("unknown knob", setting);
    knobs.*knob->member = parse_count(setting.substr(name.size() + 1));
  }
  return knobs;
}

}  // namespace segfold::gen

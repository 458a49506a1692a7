// The values that a formula's knobs may take, and their text. It needs no library.
#pragma once

#include <array>

#include "schedules/table/knobs.hpp"
#include "schedules/table/text.hpp"

namespace segfold::gen {

struct FormulaKnob {
  std::string_view name;
  int Knobs::*member;
  bool on_cpu, on_gpu;
  std::vector<int> values;  // besides its default, which leaves it to each stage
  int unit = 1;
};

inline const std::array<FormulaKnob, 4>& formula_space() {
  static const std::array<FormulaKnob, 4> space = {{
      {"accumulators", &Knobs::tile, true, false, {1, 2, 4, 8, 12, 16}, 32},
      {"prefetch", &Knobs::prefetch, true, false, {-1, 2, 4, 8, 16, 32, 64}},
      {"chunk", &Knobs::chunk, true, true, {16, 32, 64, 128, 256, 512, 1024}},
      {"block", &Knobs::block, false, true, {32, 64, 128, 256, 512}},
  }};
  return space;
}

// "accumulators=4,chunk=256": the knobs that are set, or "-".
inline std::string formula_text(const Knobs& knobs) {
  std::string text;
  for (const FormulaKnob& knob : formula_space()) {
    if (knobs.*knob.member == Knobs{}.*knob.member) continue;
    text.append(text.empty() ? "" : ",").append(knob.name).append("=");
    text.append(std::to_string(knobs.*knob.member / knob.unit));
  }
  return text.empty() ? "-" : text;
}

// The inverse. Throws std::invalid_argument for anything outside the space.
inline Knobs parse_formula_knobs(std::string_view text) {
  Knobs knobs;
  for (const std::string_view setting : split_list(text)) {
    const std::string_view name = setting.substr(0, setting.find('='));
    const auto* knob = std::ranges::find(formula_space(), name, &FormulaKnob::name);
    if (knob == formula_space().end()) refuse("unknown knob", setting);
    const auto value = std::ranges::find(knob->values, setting.substr(name.size()),
                                         [](int one) { return "=" + std::to_string(one); });
    if (value == knob->values.end()) refuse("a formula has no schedule with", setting);
    knobs.*knob->member = *value * knob->unit;
  }
  return knobs;
}

// The chunk orders a sum, and a derivative must find the very values that its formula did.
inline Knobs for_derivatives(const Knobs& knobs) { return {.chunk = knobs.chunk}; }

}  // namespace segfold::gen

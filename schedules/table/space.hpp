// The knob values that the tuner tries for each strategy. check_knobs and needs_of say which of
// their combinations are valid, and for which calls.
#pragma once

#include <string_view>
#include <vector>

#include "schedules/table/table.hpp"

namespace segfold::gen {

struct KnobValues {
  int Knobs::*member;
  std::vector<int> values;
};

// Every combination of some knobs' values. The other knobs keep their defaults.
struct KnobSpace {
  core::Strategy strategy;
  std::string_view summary;  // what these schedules do, and their limits
  std::vector<KnobValues> knobs;
  std::vector<core::Condition> when = {};  // elsewhere they are valid, but not worth a trial
};

std::vector<KnobSpace> spaces_of(core::Family family, bool gpu);

// Copies of `base` with each combination that check_knobs accepts.
std::vector<VariantSpec> schedules_in(const KnobSpace& space, const VariantSpec& base);

}  // namespace segfold::gen

// The formulas that a named kernel compiles, typed and with what is fixed.
#pragma once

#include "tools/kernel_build/spec.hpp"

namespace segfold::build {

// Fills in Spec::source, formulas and grouped.
void read_formula(const Flags& flags, Spec& spec);

}  // namespace segfold::build

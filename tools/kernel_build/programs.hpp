// The formulas that a named kernel compiles, typed and with what is fixed.
#pragma once

#include "tools/kernel_build/spec.hpp"

namespace segfold::build {

// Fills in Spec::source, reducers, formulas and grouped.
void read_formula(const Flags& flags, Spec& spec);

// Fills in Spec::reducers and formulas, for an operator. A call takes the first that serves it, as
// with those of generators/stock.fold, whose names they use.
void add_reducer_formulas(const std::string& file, Spec& spec);

}  // namespace segfold::build

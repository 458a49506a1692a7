// Segfold's own reducers. Unless said, they lift from and finish to element bits.
#pragma once

#include "generators/algorithms/elements.hpp"
#include "segfold/reducer.hpp"

namespace segfold::gen {

// Min, or max when the mode is reversed.
Reducer extreme(const Elements& elements);

// The same for floats, with a cheaper lift. Its identity is the key of an infinity, so it cannot
// tell that it has had no rows.
Reducer extreme_of_some(const Elements& elements);

// Sum, or mean. `wide` accumulates floats in float64, for chains of unbounded length.
Reducer sum(const Elements& elements, bool wide = false);

Reducer product(const Elements& elements);

// Any, or all when the mode is reversed.
Reducer truth(const Elements& elements);

// Of values: their sum, or their least, in `type`.
Reducer total(Halide::Type type);
Reducer least(Halide::Type type);

}  // namespace segfold::gen

// The reducers of formulas, with their keywords.
#pragma once

#include <map>
#include <string>

#include "generators/formula/program.hpp"
#include "segfold/reducer.hpp"

namespace segfold::gen {

using UserReducers = std::map<std::string, std::function<Reducer(Halide::Type)>>;

// Unlike a Reducer, it keeps in its state all that it needs to finish, such as a count. No plane
// is a bool, as states are stored.
struct FormulaReducer {
  State identity;
  // `position` is an int32, on the axis that an arg reducer runs over. A second value takes its
  // place.
  std::function<State(const Halide::Expr& value, const Halide::Expr& position)> lift;
  std::function<State(const State& a, const State& b)> combine;
  std::function<Halide::Expr(const State& state)> finish;
  bool is_plain = false;  // the state is one plane, and is the result
  bool counts = false;    // its last plane is the number of elements
};

// The int32 that has only this position's bit.
Halide::Expr bit_at(const Halide::Expr& position);

// Reduces values of type `value` to `result`, heeding `empty` and `ddof`. With `long_chain`
// it has wider sums and counts, for any number of elements; a cast of each plane leads there.
FormulaReducer formula_reducer(const formula::Reduction& reduction, core::Type value,
                               core::Type result, bool long_chain, const UserReducers& users);

}  // namespace segfold::gen

// The kernels of scans, and those around a GPU's sort.
//
// A scan lifts its rows to states, advances those in place, and finishes them. A state ends with a
// label, which numbers its group, or is -1 if it is in none.
#pragma once

#include "generators/algorithms/expression.hpp"
#include "generators/algorithms/segment.hpp"

namespace segfold::gen {

// A row's group, or the number of groups if it is in none.
Halide::Expr group_of(const Sources& sources, const formula::Stage& stage,
                      const core::Recipe::Stage& launched, const Halide::Expr& row);

// Of two labelled states, the greater label wins, and equal ones are combined.
Reducer labelled(const Reducer& reducer);

// core::parameters::Advance.
struct Steps {
  Halide::Func slots;
  Halide::Expr first, stride, steps, start, choice;
};

// Each row takes in the one before it. The stride is 1 or -1.
InPlace advance_in_order(const Reducer& reducer, const Steps& steps);

// The same for one column, in vectors: each row takes in the 1, 2 and 4 before it, from the last
// row back, and then each takes in the finished one that is kScanLanes before it.
InPlace advance_in_lanes(const Reducer& reducer, const Steps& steps);

// Each row is taken into the row slots(row - start). If `choice` is 0 it gets what that then holds,
// and if it is 1, the row before it gets what that held. The reducer knows of no labels.
InPlace advance_by_slots(const Reducer& reducer, const Steps& steps);

// Each run of kRun rows by itself. All but its first take in the one before them if `choice` is 1,
// and otherwise that first.
InPlace advance_in_runs(const Reducer& reducer, const Steps& steps, const Halide::Expr& width);

// output(x, row_at(position)) = value(x, position), for every position.
InPlace put_rows(const std::function<Halide::Expr(const Halide::Expr&, const Halide::Expr&)>& value,
                 const std::function<Halide::Expr(const Halide::Expr&)>& row_at,
                 const Halide::Expr& rows, const Halide::Expr& width);

// output(x, 0): the next key to sort by, and the element order.at(x) that it is of. That is a digit
// of the element, from the bit `shift`. With a negative one it is its group and column.
Map sort_keys(const Sources& sources, size_t stage, const Rows& order, const Halide::Expr& shift);

}  // namespace segfold::gen

// The description that every Segfold reduction is generated from, a user's or our own.
#pragma once

#include <Halide.h>

#include <functional>
#include <vector>

namespace segfold {

// An accumulator: a tuple of one to four values.
using State = std::vector<Halide::Expr>;

// `combine` must be associative and commutative, with `identity` as its identity: rows are reduced
// in chunks, lanes and threads, whose results are then combined.
struct Reducer {
  State identity;
  // The state of a segment that holds this one value.
  std::function<State(const Halide::Expr& value)> lift;
  std::function<State(const State& a, const State& b)> combine;
  // The result for a segment of `count` rows (an int32).
  std::function<Halide::Expr(const State& state, const Halide::Expr& count)> finish;
  // Optional: whether a state counts as empty. Without it, a segment is empty if it has no rows.
  std::function<Halide::Expr(const State& state)> is_empty = nullptr;
};

// What a user's reducer file defines. `type` is that of the values that `lift` gets and `finish`
// returns: the data's own, or float32 for float16 and bfloat16 data.
Reducer make_reducer(Halide::Type type);

}  // namespace segfold

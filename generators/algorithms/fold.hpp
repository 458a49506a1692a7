// The decomposition under every reduction: each item reduces a range of rows, column by column.
// An item is a segment, or a chunk of a long segment or axis.
#pragma once

#include <Halide.h>

#include <functional>
#include <optional>
#include <vector>

#include "segfold/reducer.hpp"

namespace segfold::gen {

// The positions `first` to `first + count - 1`.
struct Range {
  Halide::Expr first;
  Halide::Expr count;
};

// The part of [begin, end) that lies in [0, limit), whatever begin and end are.
Range clamped_range(const Halide::Expr& begin, const Halide::Expr& end, const Halide::Expr& limit);

// `index`, if it is from 0 to count - 1. Else the last of those, or 0 if there are none.
Halide::Expr inside(const Halide::Expr& index, const Halide::Expr& count);

// A select that computes only the side that it takes.
Halide::Expr branch(const Halide::Expr& condition, const Halide::Expr& yes, const Halide::Expr& no);

// The lifted element.
using Read = std::function<State(const Halide::Expr& x, const Halide::Expr& position,
                                 const Halide::Expr& item)>;

// A reduction inside an expression. It is computed where it is used.
struct Nested {
  Halide::Func partial;                // (lane, the variables around it)
  std::optional<Halide::RVar> step;    // the innermost loop of its first update...
  std::optional<int64_t> step_count;   // ...and the extent of that, if it is a constant
  bool is_along_memory = false;        // its lanes read neighbours, and none around it do
  std::optional<Halide::Var> lane;     // defined if it has several
  std::optional<Halide::RVar> pack;    // within `step`: the neighbours that a lane takes in turn
  std::vector<Halide::RVar> halvings;  // the domains of its last updates, which join the lanes
};

struct FoldProblem {
  Reducer reducer;
  Halide::Expr positions;  // every range lies in [0, positions)
  std::function<Range(const Halide::Expr& item)> range;
  Read read;
  // What is stored for an item: its state, or a finished result.
  std::function<State(const State& state, const Halide::Expr& x, const Halide::Expr& item)> emit;
  // If defined: whether `read` goes through indices, which a schedule may specialise on.
  Halide::Expr indirect{};
  // If set: whether a position is read at all. It needs one lane.
  std::function<Halide::Expr(const Halide::Expr& position, const Halide::Expr& item)> counts{};
};

// How a range is spread over accumulators.
struct Lanes {
  // Accumulator l takes every count-th row from the l-th, and a tree then joins them. A power of 2.
  int count = 1;
  // The ragged last rows are read as one whole window, moved back where it would pass the last
  // position. That keeps it a dense vector, and needs at least `count` positions.
  bool dense_window = false;
  // If not 0, the count of every range.
  int fixed_length = 0;
  // A long range is cut into this many parts, and each step takes rows from all of them.
  int parts = 1;
  // Positions past the last may be read, as many as there are lanes.
  bool has_room = false;
  // The schedule works the ranges out ahead, and stores them.
  bool stores_ranges = false;
  // A GPU's threads that each take a share of the range, and then join as lanes do.
  int threads = 1;
};

struct Fold {
  Halide::Var x{"x"}, lane{"lane"}, item{"item"};
  Halide::RVar part, step;
  Halide::Func ranges{"ranges"};    // (item): first and count
  Halide::Func partial{"partial"};  // (x, lane, item), first updated over `part` and `step`
  std::vector<Halide::Func> tree;   // level k has lanes >> k; none with one lane
  Halide::Func output{"output"};    // (x, item)
  int lanes = 1;
  Halide::Expr indirect;
  // Only if it is completed, and also of (x, item): the emitted state, which takes in more over
  // `merging`, and the result.
  Halide::Func merged, result;
  Halide::RVar merging;
};

Fold fold(const FoldProblem& problem, const Lanes& lanes);

// Halide tells a tuple of one from an expression; reducers need not.
State values(const Halide::FuncRef& call);
void define(Halide::FuncRef call, const State& state);

}  // namespace segfold::gen

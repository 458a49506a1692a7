// The stages of a segment reduction: accumulate, merge and finish over grouped rows, and scatter
// and collect over ungrouped ones. All are memory safe whatever the ids, offsets and indices hold.
//
// A long segment is cut at the multiples of `chunk`. Its head runs up to the second cut, so that a
// segment no longer than a chunk is never cut; each later chunk is a tail. Tails are accumulated
// side by side, merged by a tree into the segment's first tail, and that is merged into the head.
#pragma once

#include "generators/fold.hpp"

namespace segfold::gen {

// One function for each value of a state.
using Planes = std::vector<Halide::Func>;

// Rows by position: `data` itself, or data[index] where `indexed` is 1.
struct Rows {
  Halide::Func data;  // (x, row)
  Halide::Expr count;
  Halide::Func index;
  Halide::Expr indexed;  // 0 or 1
  Halide::Expr positions;
};

// Item i covers begin(i) to end(i) - 1.
struct Bounds {
  Halide::Func begin;
  Halide::Func end;
};

// The first chunk that is a tail of the segment that starts at `first`.
Halide::Expr first_tail(const Halide::Expr& first, const Halide::Expr& chunk);

// output(x, item): the state of the item's head.
FoldProblem accumulate(const Reducer& reducer, const Rows& rows, const Bounds& bounds,
                       const Halide::Expr& chunk);

// Makes the problem emit the states of `reducer`, given that its own reducer yields the same result
// for a range that has rows.
FoldProblem restate(FoldProblem problem, const Reducer& reducer);

// A function of (x, item) with no reduction of its own.
struct Map {
  Halide::Var x{"x"}, item{"item"};
  Halide::Func output{"output"};
};

// A function of (x, item) with one update over `step`.
struct Update : Map {
  Halide::RDom step;
};

// Combines every `stride`-th of the item's rows of `source` into output(x, item), in place.
Update merge(const Reducer& reducer, const Planes& source, const Halide::Expr& source_rows,
             const Bounds& bounds, const Halide::Expr& stride);

// output(x, item): the result, or `fill` for an empty segment where `filled`.
Map finish(const Reducer& reducer, const Planes& state, const Bounds& bounds,
           const Halide::Expr& positions, const Halide::Expr& fill, const Halide::Expr& filled);

struct Scatter {
  Halide::Var x{"x"}, item{"item"};
  Halide::RDom clear, rows;       // (x, slot) and (x, row): the domains of the two updates
  Halide::Func lifted{"lifted"};  // (x, row)
  Halide::Func slot{"slot"};      // (row)
  Halide::Func output{"output"};  // (x, slot)
};

struct ScatterInput {
  Halide::Func data;
  Halide::Func ids;
  Halide::Expr width, rows, segments;
  Halide::Expr fresh;  // start from the identity, not from what the output holds
};

// Combines each row into the slot of its id. With `spare_slot`, dropped rows go to one more slot
// after the segments, which saves a branch.
Scatter scatter(const Reducer& reducer, const ScatterInput& input, bool spare_slot);

// output(x, 0): copies(x, 0), copies(x, 1) and so on combined in order, in the types of `narrow`.
FoldProblem collect(const Reducer& wide, const Reducer& narrow, const Planes& copies,
                    const Halide::Expr& count);

}  // namespace segfold::gen

// The stages of a segment reduction: accumulate, merge and finish over grouped rows, and scatter
// and collect over ungrouped ones. All are memory safe whatever the ids, offsets and indices hold.
//
// A long segment is cut at the multiples of `chunk`. Its head runs up to the second cut, so that a
// segment no longer than a chunk is never cut; each later chunk is a tail. Tails are accumulated
// side by side, merged by a tree until a few are left, and those are merged into the head.
#pragma once

#include "generators/algorithms/fold.hpp"

namespace segfold::gen {

// One function for each value of a state.
using Planes = std::vector<Halide::Func>;

// Position p is row p, or row index(p) where `indexed` is 1.
struct Rows {
  Halide::Expr count;
  Halide::Func index;
  Halide::Expr indexed;  // 0 or 1
  Halide::Expr positions;
  bool branches = false;  // round the read of the index, which otherwise needs one value

  [[nodiscard]] Halide::Expr at(const Halide::Expr& position) const;
};

// Item i covers begin(i) to end(i) - 1.
struct Bounds {
  Halide::Func begin;
  Halide::Func end;
};

// The first chunk that is a tail of the segment that starts at `first`.
Halide::Expr first_tail(const Halide::Expr& first, const Halide::Expr& chunk);

// output(x, item): the state of the item's head.
FoldProblem accumulate(const Reducer& reducer, const Rows& rows, const Read& read,
                       const Bounds& bounds, const Halide::Expr& chunk);

// The same, from the states of the positions in `window`.
FoldProblem accumulate(const Reducer& reducer, const Planes& lifted, const Range& window,
                       const Bounds& bounds, const Halide::Expr& chunk);

// Makes the problem emit the states of `reducer`, given that its own reducer yields the same result
// for a range that has rows.
FoldProblem restate(FoldProblem problem, const Reducer& reducer);

// A function of (x, item) with no reduction of its own.
struct Map {
  Halide::Var x{"x"}, item{"item"};
  Halide::Func output{"output"};
  Halide::Expr indirect{};  // as in FoldProblem
};

// A function of (x, item) with one update over `step`.
struct Update : Map {
  Halide::RDom step;
};

// A function that is only updated, where it lies. On a GPU each place in the last dimension of an
// update's domain is a thread; on a CPU that dimension is taken in order.
struct InPlace : Map {
  std::vector<Halide::RDom> steps;  // of each update
  bool has_lanes = false;           // the first dimension of each is a vector
};

// Combines every `stride`-th of the item's tails into output(x, item), in place. They are rows of
// `source`, and with a `chunk` of 0 all of those. With `heads` it starts from them instead.
Update merge(const Reducer& reducer, const Planes& source, const Halide::Expr& source_rows,
             const Bounds& bounds, const Halide::Expr& chunk, const Halide::Expr& stride,
             const Halide::Func& heads = {});

// The state that planes hold at (x, row).
State state_at(const Planes& planes, const Halide::Expr& x, const Halide::Expr& row);

// output(x, item): the result, or `fill` for an empty segment where `filled`.
Map finish(const Reducer& reducer, const Planes& state, const Bounds& bounds,
           const Halide::Expr& positions, const Halide::Expr& fill, const Halide::Expr& filled);

// Makes one kernel of a fold, the merge into its heads, and finish(the planes of that).
void complete(Fold& heads, const Update& merged, const std::function<Map(const Planes&)>& finish);

struct Scatter {
  Halide::Var x{"x"}, item{"item"};
  // The domains of the first two updates: (slot) and (part, row of the part). Where the form has
  // parts or blocks, a third takes the few rows that are left over.
  Halide::RDom clear, rows;
  Halide::Func lifted{"lifted"};  // (x, row)
  Halide::Func slot{"slot"};      // (row)
  Halide::Func output{"output"};  // (x, slot)
  // Only where the form has a chunk. `rows` is then (row of the chunk), and updates `copies`.
  Halide::Var chunk{"chunk"};
  Halide::Func copies{"copies"};  // (x, slot, chunk)
  Halide::RDom flush;             // (slot, chunk): the domain of the output's second update
};

struct ScatterInput {
  std::function<State(const Halide::Expr& x, const Halide::Expr& row)> lifted;
  Halide::Func ids;
  Halide::Expr rows;
  Halide::Expr base, segments;  // slot 0 is that of id `base`
  Halide::Expr fresh;           // start from the identity, not from what the output holds
};

struct ScatterForm {
  bool spare_slot = false;  // dropped rows go to one more slot after the segments: no branch
  int parts = 1;            // each step takes a row from this many distant stretches
  int block = 1;            // the rows of a part are a multiple of this
  int spread = 1;           // rows go in turn to this many copies, core::kCopyGap slots apart
  bool filter = false;      // a row that would not change its slot is not stored
  int chunk = 0;            // if not 0, so many rows are first reduced in a copy of their own
};

// Combines each row into the slot of its id.
Scatter scatter(const Reducer& reducer, const ScatterInput& input, const ScatterForm& form);

// output(x, 0): copies(x, 0), copies(x, 1) and so on combined in order, in the types of `narrow`.
FoldProblem collect(const Reducer& wide, const Reducer& narrow, const Planes& copies,
                    const Halide::Expr& count);

}  // namespace segfold::gen

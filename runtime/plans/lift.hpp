// What the plans of a segment reduction know of its rows: an operator's data, or what a formula
// computes.
#pragma once

#include "runtime/ids/grouping.hpp"

namespace segfold::core {

struct Problem {
  int64_t rows, width, segments;
  int64_t bytes;            // of an element, or as many as take as long to read as it does to make
  bool whole_rows = false;  // the kernels have the width built in
  int64_t tile_segments = kMaxExtent;  // a CPU's tile should have no more
  bool completes = false;              // Lift::complete serves, so heads need no room and no sink
};

// Item i covers begin[i] to end[i] - 1.
struct Ranges {
  const int32_t* begin;
  const int32_t* end;
  const int32_t* owners = nullptr;  // if the items are tails: the segment of each
};

// Launches the kernels that read the rows. Several threads may call it at once.
class Lift {
 public:
  virtual void accumulate(const Run& run, const Variant& variant, const int32_t* index,
                          Ranges ranges, const Tile& tile, const StateRows& state,
                          int slot) const = 0;

  // A GPU's one launch that accumulates heads, takes in every `stride`-th of their tails, and
  // writes the results.
  virtual void complete(const Run& run, const Variant& variant, const int32_t* index, Ranges ranges,
                        const Tile& tile, const StateRows& tails, int64_t stride) const = 0;

  // The tile's items are rows, with one id each. The first row of `into` is that of id `base`, and
  // its last also takes every id that has none. `fresh`: it starts from the identity.
  virtual void scatter(const Run& run, const Kernel& kernel, const Tile& tile, const int32_t* ids,
                       int64_t base, bool fresh, const StateRows& into, int slot) const = 0;

 protected:
  ~Lift() = default;
};

}  // namespace segfold::core

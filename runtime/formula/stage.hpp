// The launches of one stage of a formula.
#pragma once

#include "runtime/formula/extents.hpp"
#include "runtime/ids/grouping.hpp"

namespace segfold::core {

// Where the tensors of a call lie, each dense.
struct Bound {
  const Run& run;
  std::span<const Kernel> kernels;
  std::vector<Buffer<2>> tensors;
  std::vector<int32_t> extents;
  std::byte* room;        // for a stage's own use
  int64_t first_row = 0;  // of the block that is being run...
  int slot = 0;           // ...and its place among those that are under way
};

// The threads that this many of a recipe's operations are worth.
int threads_for(const Planner& planner, double operations);

class StagePlan {
 public:
  // With `slots`, it is run in parts, that many at once.
  StagePlan(const Planner& planner, const Recipe::Nest& nest, const Recipe::Stage& stage,
            const Extents& extents, int slots);

  [[nodiscard]] int64_t items() const { return items_; }
  [[nodiscard]] int64_t room_bytes() const {
    return heads_bytes() * slots_ + tails_bytes() * (owns_tails_ ? slots_ : 1);
  }

  // Only a reduction over segments needs groups.
  void run(const Bound& bound, Groups groups) const;

  // The same in parts, each on the calling thread. The items of a map or a dense reduction need
  // nothing else. Segments need their tails first, if they have any. A reduction that spans blocks
  // needs the tails of all its chunks, and then a finish.
  [[nodiscard]] bool has_tails(Groups groups) const;
  void run_tails(const Bound& bound, Groups groups, Part chunks) const;
  void run_items(const Bound& bound, Groups groups, Part items, bool is_cut = false) const;
  void finish(const Bound& bound) const;

 private:
  struct Planes;
  struct Arguments;

  [[nodiscard]] int64_t state_bytes(int64_t count) const;
  [[nodiscard]] int64_t heads_bytes() const { return state_bytes(head_capacity_); }
  [[nodiscard]] int64_t held(int64_t tails) const;
  [[nodiscard]] int64_t tails_bytes() const { return state_bytes(held(most_tails_) * width_); }
  [[nodiscard]] int64_t tile_elements(int64_t rows_each) const;
  [[nodiscard]] Planes result(const Bound& bound) const;
  [[nodiscard]] Planes tails(const Bound& bound, int64_t count) const;

  void launch(const Arguments& arguments, int kernel, const Planes* heads, const Planes* tails,
              const Planes& out, const Tile& tile) const;
  void launch_main(const Arguments& arguments, const Planes& out, const Tile& tile) const;
  void reduce_tails(const Arguments& arguments) const;
  void finish_dense(const Arguments& arguments, int64_t count) const;
  void run_dense(Arguments arguments, Part items) const;
  void run_segments(Arguments arguments, Part items) const;
  void run_items(const Arguments& arguments, Part items) const;
  void run_scatter(Arguments arguments) const;

  const Recipe::Stage& stage_;
  bool on_gpu_;
  int64_t items_, width_, rows_;
  int64_t listed_;  // the rows in its groups
  int64_t cost_;    // of one element or row, in simple operations
  int threads_, slots_;
  bool owns_tails_ = false;  // each slot has its own
  int64_t chunks_ = 0;       // of the rows, or 0 if no segment can have a tail
  int64_t batch_ = 0;        // of a dense reduction's items
  int64_t most_tails_ = 0;   // at one time
  int64_t head_elements_ = 0, head_capacity_ = 0;
};

}  // namespace segfold::core

// The gather strategy: each segment reads its own rows. generators/algorithms/segment.hpp says how
// a long one is cut into a head and tails.
#pragma once

#include "runtime/plans/segment_sink.hpp"

namespace segfold::core {

// Combines all the rows of `source` into the one row of `state`.
void merge_rows(const Run& run, const Variant& variant, const StateRows& source,
                const StateRows& state);

class Gather {
 public:
  Gather(Planner& planner, const Variant& variant, const Problem& problem, int threads);

  void run(const Run& run, const Groups& groups, const Lift& lift, const SegmentSink& sink) const;

  // The same in steps, for a caller that shares out the work. If there are tails, they are all
  // reduced and then merged before any head is.
  [[nodiscard]] int64_t chunks() const { return chunks_; }
  bool find_tails(const Run& run, const Groups& groups) const;
  [[nodiscard]] Ranges tail_ranges(const Run& run, int64_t chunk, int level = 0) const;
  void reduce_tails(const Run& run, const Groups& groups, const Lift& lift, const Tile& tile,
                    int slot) const;
  void merge_tails(const Run& run) const;
  void reduce_heads(const Run& run, const Groups& groups, const Lift& lift, const SegmentSink& sink,
                    bool has_tails, Part segments, std::optional<int> slot = {}) const;

 private:
  void merge(const Run& run, Ranges ranges, int64_t stride, Part columns,
             const StateRows& state) const;
  [[nodiscard]] StateRows tails(const Run& run, const Tile& tile) const;

  const Variant& variant_;
  Problem problem_;
  int64_t chunks_;      // 0 if no segment can have a tail
  int levels_ = 0;      // of the tree that joins tails
  int64_t stride_ = 1;  // between those that it leaves
  int threads_;

  SegmentTiles tiles_;
  const Variant* id_kernels_ = nullptr;
  Slice tails_, tail_ranges_;
};

}  // namespace segfold::core

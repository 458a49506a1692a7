// The scatter strategy: each row is combined into its id's accumulators, with no sort. On a CPU,
// fixed ranges of rows have private copies of the output, which are collected in order. On a GPU
// there is one copy, updated by atomics. Sorted ids and offsets need no copies: a tile finds its
// own rows.
#pragma once

#include "runtime/ids/grouping.hpp"
#include "runtime/plans/segment_sink.hpp"

namespace segfold::core {

class Scatter {
 public:
  Scatter(Planner& planner, const Variant& variant, const Operand& data, bool counted);

  void run(const Run& run, const SegmentSink& sink) const;

 private:
  [[nodiscard]] bool has_counts() const { return counted_ || variant_.knobs.counts_first; }
  // Large ids show in the counts, and at the end of sorted ids. Others are looked for slab by slab.
  [[nodiscard]] bool checks_slabs() const { return keys_ == Role::ids && !has_counts(); }

  void carve_copies(Planner& planner, int threads);
  [[nodiscard]] Part rows_of(int64_t part) const;
  [[nodiscard]] int32_t* counts_of(const Run& run, int64_t part) const;
  void count(const Run& run) const;
  [[nodiscard]] bool can_stay_narrow(const Run& run) const;
  [[nodiscard]] Buffer<2> packed(const Run& run, Part rows, Part columns, int64_t slot) const;
  [[nodiscard]] bool may_have_dropped(const Run& run, const StateRows& copy) const;
  // These two return whether they met an id that must be refused.
  bool fill(const Run& run, Stage stage, const Tile& tile, int64_t base, const StateRows& copy,
            int64_t slot, int64_t most_rows, const auto& ids_of) const;
  bool fill_by_ids(const Run& run, Stage stage, const Tile& tile, int64_t base,
                   const StateRows& copy, int64_t slot) const;
  void fill_narrow(const Run& run, int64_t part, StateRows copy) const;
  void fill_on_gpu(const Run& run, const StateRows& copy) const;
  void collect(const Run& run, const StateRows& stretch, StateRows& state) const;
  void run_sorted(const Run& run, const SegmentSink& sink) const;
  void run_unsorted(const Run& run, const SegmentSink& sink) const;

  const Variant& variant_;
  const Operand& data_;
  int64_t segments_;
  Role keys_;
  bool counted_, refuses_large_ids_;
  IdOperand ids_;
  int64_t parts_ = 1;  // ranges of rows, each with its counts and its PlanKnobs::spread copies
  int64_t pitch_ = 0;  // accumulators from one copy to the next
  SegmentTiles tiles_;
  const Variant* pack_ = nullptr;  // null unless a CPU's rows are strided
  int64_t window_bytes_ = 0;
  Slice state_, counts_, places_, narrowed_, windows_;
};

}  // namespace segfold::core

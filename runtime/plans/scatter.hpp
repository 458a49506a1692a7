// The scatter strategy: each row is combined into its id's accumulators, with no sort. On a CPU,
// fixed ranges of rows have private copies of the output, which are collected in order. On a GPU
// there is one copy, updated by atomics. Sorted ids and offsets need no copies: a tile finds its
// own rows.
#pragma once

#include "runtime/plans/segment_sink.hpp"

namespace segfold::core {

class Scatter {
 public:
  struct Keys {
    Role role = Role::ids;
    bool is_int32 = true;
    bool counted = false;  // the sink needs the number of rows in each segment
    bool refuses_large_ids = false;
    bool repeats = false;  // the ranges of rows follow from the shapes, and not from the threads
  };

  Scatter(Planner& planner, const Variant& variant, const Problem& problem, const Keys& keys);

  // The most threads that call the lift at once.
  [[nodiscard]] int threads() const { return std::max(readers_, writers_); }

  void run(const Run& run, const IdOperand& ids, const Lift& lift, const SegmentSink& sink) const;

 private:
  struct Pass {
    const Run& run;
    const IdOperand& ids;
    const Lift& lift;
    int slot = 0;
  };

  [[nodiscard]] bool has_counts() const { return keys_.counted || variant_.knobs.counts_first; }
  // Large ids show in the counts, and at the end of sorted ids. Others are looked for slab by slab.
  [[nodiscard]] bool checks_slabs() const { return keys_.role == Role::ids && !has_counts(); }

  void carve_copies(Planner& planner, int64_t input_bytes);
  [[nodiscard]] Part rows_of(int64_t part) const;
  [[nodiscard]] int32_t* counts_of(const Run& run, int64_t part) const;
  void count(const Pass& pass) const;
  [[nodiscard]] bool can_stay_narrow(const Run& run) const;
  [[nodiscard]] bool may_have_dropped(const Run& run, const StateRows& copy) const;
  // These two return whether they met an id that must be refused.
  bool fill(const Pass& pass, Stage stage, const Tile& tile, int64_t base, const StateRows& copy,
            int64_t most_rows, const auto& ids_of) const;
  bool fill_by_ids(const Pass& pass, Stage stage, const Tile& tile, int64_t base,
                   const StateRows& copy) const;
  void fill_narrow(const Pass& pass, int64_t part, StateRows copy) const;
  void fill_on_gpu(const Pass& pass, const StateRows& copy) const;
  void collect(const Run& run, const StateRows& stretch, StateRows& state) const;
  void run_sorted(const Pass& pass, const SegmentSink& sink) const;
  void run_unsorted(const Pass& pass, const SegmentSink& sink) const;

  const Variant& variant_;
  int64_t rows_, width_, segments_;
  Keys keys_;
  int readers_, writers_;  // the threads that fill copies, and that work on tiles
  int64_t parts_ = 1;      // ranges of rows, each with its counts and its PlanKnobs::copies copies
  int64_t pitch_ = 0;      // accumulators from one copy to the next
  int64_t capacity_ = 0;   // those of all the copies
  SegmentTiles tiles_;
  Slice state_, counts_, places_, narrowed_;
};

}  // namespace segfold::core

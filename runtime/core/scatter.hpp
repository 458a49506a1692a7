// The scatter strategy: each row is combined into its id's accumulators, with no sort. On a CPU,
// fixed ranges of rows have private copies of the output, which are collected in order. On a GPU
// there is one copy, updated by atomics.
#pragma once

#include "runtime/core/grouping.hpp"
#include "runtime/core/segment_sink.hpp"

namespace segfold::core {

class Scatter {
 public:
  Scatter(Planner& planner, const Variant& variant, const Operand& data, bool counted);

  void run(const Run& run, const SegmentSink& sink) const;

 private:
  void launch(const Run& run, Part rows, const int32_t* ids, bool fresh, int64_t copy) const;
  void fill_on_cpu(const Run& run, int64_t copy) const;
  void fill_on_gpu(const Run& run) const;
  [[nodiscard]] StateRows copies(const Run& run) const;

  const Variant& variant_;
  const Operand& data_;
  int64_t segments_;
  bool counted_, validate_;
  IdOperand ids_;
  int64_t copies_ = 1;
  int64_t pitch_ = 0;  // accumulators from one copy to the next
  SegmentTiles tiles_;
  Slice state_, counts_, narrowed_;
};

}  // namespace segfold::core

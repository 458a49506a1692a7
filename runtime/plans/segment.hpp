// The plans of the segment reductions.
#pragma once

#include <optional>

#include "runtime/plans/data_lift.hpp"
#include "runtime/plans/gather.hpp"
#include "runtime/plans/scatter.hpp"

namespace segfold::core {

IdSample sample_keys(const Operator& op, const Call& call);

// Accumulates and merges, by either strategy, and hands each tile to a sink.
class SegmentReduction {
 public:
  // `counted`: the sink needs the number of rows in each segment.
  SegmentReduction(Planner& planner, bool counted);
  SegmentReduction(const SegmentReduction&) = delete;
  SegmentReduction& operator=(const SegmentReduction&) = delete;

  void run(const Run& run, const SegmentSink& sink) const;

 private:
  Operand data_;
  int64_t positions_;
  DataLift lift_;
  bool sweeps_ = false;
  std::optional<Grouping> grouping_;
  std::optional<Gather> gather_;
  IdOperand ids_;
  std::optional<Scatter> scatter_;
};

class SegmentPlan {
 public:
  explicit SegmentPlan(Planner& planner);

  void run(const Run& run) const {
    reduction_.run(run, finisher_);
    finisher_.store(run);
  }

 private:
  SegmentReduction reduction_;
  Finisher finisher_;
};

}  // namespace segfold::core

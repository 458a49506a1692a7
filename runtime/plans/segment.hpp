// The plans of the segment reductions.
#pragma once

#include <optional>

#include "runtime/plans/data_lift.hpp"
#include "runtime/plans/gather.hpp"
#include "runtime/plans/scatter.hpp"
#include "runtime/plans/sharing.hpp"

namespace segfold::core {

IdSample sample_keys(const Operator& op, const Call& call);

// Accumulates and merges, by either strategy, and finishes each tile.
class SegmentPlan {
 public:
  explicit SegmentPlan(Planner& planner);
  SegmentPlan(const SegmentPlan&) = delete;
  SegmentPlan& operator=(const SegmentPlan&) = delete;

  void run(const Run& run) const;

 private:
  Operand data_;
  int64_t positions_;
  Finisher finisher_;
  DataLift lift_;
  bool sweeps_ = false;
  std::optional<Grouping> grouping_;
  std::optional<Gather> gather_;
  IdOperand ids_;
  std::optional<Scatter> scatter_;
  std::optional<Sharing> sharing_;
};

}  // namespace segfold::core

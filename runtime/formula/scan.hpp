// The launches of a scan: see generators/algorithms/ordered.hpp.
//
// A CPU cuts the rows into parts, which follow from the shapes. It first finds what each part hands
// on, and then scans them all, a window at a time. Ids in no order need no sort, as each group then
// has a slot. A GPU scans all the states at once, in a tree of runs.
#pragma once

#include "runtime/formula/bound.hpp"

namespace segfold::core {

class ScanPlan {
 public:
  // With `may_be_unsorted`, it can scan by slots.
  ScanPlan(Planner& planner, const Recipe::Stage& stage, std::span<const Kernel> kernels,
           const StageShape& shape, bool may_be_unsorted);

  [[nodiscard]] bool has_slots() const { return by_slots_.parts > 0; }
  [[nodiscard]] std::string explain() const;

  // `ids` are given to scan by slots.
  void run(const Bound& bound, const HostIds* ids = nullptr) const;

 private:
  // Each part has a room of states: those that it carries, and then a window between two spares.
  struct Form {
    int64_t carried = 1, parts = 0, capacity = 0;
  };

  [[nodiscard]] parameters::Stage<Given> given(const Bound& bound) const;
  [[nodiscard]] StateRows room(const Run& run, const Form& form, int64_t part) const;
  [[nodiscard]] Part last_group_in(const Bound& bound, Part rows) const;
  void advance(const Bound& bound, int variant, const StateRows& states,
               const parameters::Advance<Given>& steps) const;
  void finish(const Bound& bound, Part rows, const StateRows& states, int64_t first) const;
  void scan(const Bound& bound, const HostIds* ids, Part rows, int64_t part, bool finishes) const;
  void run_on_gpu(const Bound& bound) const;

  const Recipe::Stage& stage_;
  std::span<const Kernel> kernels_;
  StageShape shape_;
  bool is_exclusive_, is_reversed_;
  int64_t window_;  // rows
  Form in_order_, by_slots_;
  Slice rooms_;
};

}  // namespace segfold::core

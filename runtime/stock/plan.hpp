// The plan of every call that the tuned kernels cannot take as it is.
#pragma once

#include <functional>

#include "runtime/stock/steps.hpp"

namespace segfold::core {

inline bool takes_steps(const Planner& planner) {
  const Route& route = planner.operation.route;
  return route.by_formula || route.converts || planner.call.axis != 0;
}

// With more segments than these, a call is sparse: it first numbers those that have rows.
int64_t most_plain_segments(const Operation& operation, const Call& call);
bool can_compact(const Operation& operation, const Call& call);
bool is_sparse(const Planner& planner);

// Makes a reduction along axis 0 one into fewer segments.
inline void set_segments(Call& call, int64_t segments) {
  Tensor& out = call.tensors[kInputs];
  out.shape.extents[0] = call.segments = segments;
  out.count = out.shape.product(0, out.shape.rank);
}

class StockPlan {
 public:
  explicit StockPlan(Planner& planner);
  void run(const Run& run) const;

 private:
  const Operation& operation_;
  const Call& call_;
};

// A sparse call, and any other.
void compact(Steps& steps);
void as_given(Steps& steps);

// The latter's three ways, each in a file of its own.
void by_formula(Steps& steps);
void find_unique(Steps& steps);
// False, unless a formula has added up narrow integers as they are.
bool by_widening(Steps& steps);
void by_tuned_kernels(Steps& steps);

}  // namespace segfold::core

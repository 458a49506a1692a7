#include "runtime/stock/plan.hpp"

namespace segfold::core {
namespace {

size_t take_steps(Planner& planner, const Run* run) {
  Steps steps(planner, run);
  is_sparse(planner) ? compact(steps) : as_given(steps);
  return steps.bytes();
}

}  // namespace

void as_given(Steps& steps) {
  const Planner& planner = steps.planner;
  if (!takes_steps(planner)) return steps.tuned(planner.operation, planner.call);
  if (planner.operation.op.form.plan == Plan::unique) return find_unique(steps);
  if (planner.operation.route.by_formula) return by_formula(steps);
  if (!by_widening(steps)) by_tuned_kernels(steps);
}

StockPlan::StockPlan(Planner& planner) : operation_(planner.operation), call_(planner.call) {
  planner.used = take_steps(planner, nullptr);
}

void StockPlan::run(const Run& run) const {
  Planner planner(operation_, call_);
  take_steps(planner, &run);
}

}  // namespace segfold::core

// The private interface of runtime/stages.h.
#include "runtime/stages.h"

#include "runtime/api/stock.hpp"
#include "runtime/dispatch/partial.hpp"
#include "runtime/exec/borrowing.hpp"
#include "runtime/plans/segment.hpp"

using namespace segfold;
using api::guard_call;

namespace {

const core::Operator& reduction_of(const segfold_call& raw) {
  const core::Operator& op = core::operator_of(raw);
  if (!op.can_shard()) core::fail(SEGFOLD_INVALID_ARGUMENT, "its states do not merge");
  return op;
}

// The call's reducer on the CPU, where partial results are.
core::Operation on_cpu(const segfold_call& raw, const segfold_options* given) {
  const core::Operator& op = reduction_of(raw);
  core::Signature signature = core::read_signature(op, raw);
  signature.device = {kDLCPU, 0};
  const segfold_options options{.size = sizeof options,
                                .skip_nan = core::read_options(given).skip_nan};
  return {api::stock_catalog(), op, signature, &options};
}

}  // namespace

segfold_status segfold_private_state_bytes(const segfold_call* call, const segfold_options* options,
                                           size_t* bytes) {
  return guard_call(
      call, [&](const segfold_call& raw) { *bytes = core::state_bytes(on_cpu(raw, options)); });
}

segfold_status segfold_private_check(const segfold_call* call, const segfold_options* options,
                                     int32_t* counted) {
  return guard_call(call, [&](const segfold_call& raw) {
    reduction_of(raw);
    const core::Operation operation = api::operation_of(raw, options);
    core::check_partial(operation, raw);
    if (operation.route.by_formula && !core::info(operation.route.result).is_float())
      core::fail(SEGFOLD_INVALID_TYPE, "weights cannot be sharded with an integer out");
    *counted = !operation.route.by_formula && core::needs_counts(operation) ? 1 : 0;
  });
}

segfold_status segfold_private_read_id(const segfold_call* call, int64_t position, int64_t* id) {
  return guard_call(call, [&](const segfold_call& raw) {
    const core::Operator& op = reduction_of(raw);
    // Not operation_of(), which without options would load the environment's tuning.
    *id = core::read_id({api::stock_catalog(), op, core::read_signature(op, raw), nullptr}, raw,
                        position);
  });
}

segfold_status segfold_private_accumulate(const segfold_call* call, const segfold_options* options,
                                          void* state, int32_t* counts) {
  return guard_call(call, [&](const segfold_call& raw) {
    reduction_of(raw);
    const core::Borrowing threads(core::read_options(options).pool);
    core::accumulate_partial(api::operation_of(raw, options), raw, state, counts);
  });
}

segfold_status segfold_private_merge(const segfold_call* call, const segfold_options* options,
                                     void* into, const void* from, int64_t count) {
  return guard_call(call, [&](const segfold_call& raw) {
    core::merge_partial(on_cpu(raw, options), into, from, count);
  });
}

segfold_status segfold_private_finish(const segfold_call* call, const segfold_options* options,
                                      const void* state, const int32_t* counts) {
  return guard_call(call, [&](const segfold_call& raw) {
    reduction_of(raw);
    const core::Borrowing threads(core::read_options(options).pool);
    core::finish_partial(api::operation_of(raw, options), raw, state, counts);
  });
}

segfold_status segfold_private_shared_threads(int32_t processes, int32_t* threads) {
  return core::guard("segfold", [&] {
    *threads = std::max(core::default_threads() / (core::threads_were_chosen() ? 1 : processes), 1);
  });
}

int32_t segfold_private_bad_id(void* id) {
  const std::optional<core::BadId> latest = core::last_bad_id();
  if (latest) *static_cast<core::BadId*>(id) = *latest;
  return latest ? 1 : 0;
}

segfold_status segfold_private_report(segfold_status status, const char* message) {
  return core::report(status, nullptr, message);
}

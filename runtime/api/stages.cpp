// The private interface of runtime/stages.h.
#include "runtime/stages.h"

#include "runtime/api/stock.hpp"
#include "runtime/dispatch/execute.hpp"
#include "runtime/exec/scratch.hpp"

using namespace segfold;
using api::guard_call;

segfold_status segfold_private_check(const segfold_call* call, const segfold_options* options) {
  return guard_call(call, [&](const segfold_call& raw) {
    const core::Operation operation = api::operation_of(raw, options);
    core::Call read;
    core::read_call(operation.op, operation.signature, raw, read);
    core::check_memory(operation.op, raw, read);
  });
}

segfold_status segfold_private_read_id(const segfold_call* call, int64_t position, int64_t* id) {
  return guard_call(call, [&](const segfold_call& raw) {
    const core::Operator& op = core::operator_of(raw);
    // Not operation_of(), which without options would load the environment's tuning.
    const core::Operation operation(api::stock_catalog(), op, core::read_signature(op, raw),
                                    nullptr);
    core::Call read;
    core::read_call(op, operation.signature, raw, read);
    const core::Tensor& ids = read.input(1);
    const core::OnDevice current(operation.gpu, operation.signature.device.device_id);
    uint64_t bits = 0;
    core::Scratch(operation, read, 0)
        .run()
        .read(&bits, ids.data + position * ids.strides[0] * ids.bytes(), ids.bytes());
    const int unused = 64 - core::info(ids.type).bits();
    *id = core::info(ids.type).code == kDLUInt
              ? static_cast<int64_t>(std::min<uint64_t>(bits, INT64_MAX))
              : static_cast<int64_t>(bits << unused) >> unused;
  });
}

segfold_status segfold_private_run(const segfold_call* call, const segfold_options* options,
                                   void* peers) {
  return guard_call(call, [&](const segfold_call& raw) {
    core::Operation operation = api::operation_of(raw, options);
    operation.peers = static_cast<core::Peers*>(peers);
    core::run_eager(operation, raw);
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

#include "runtime/exec/scratch.hpp"

#include <sys/mman.h>

#include <cstdlib>

#include "runtime/exec/error.hpp"

namespace segfold::core {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

thread_local const LentScratch* lent = nullptr;

}  // namespace

LentScratch::LentScratch(std::function<void*(size_t)> take)
    : take_(std::move(take)), before_(std::exchange(lent, this)) {}

LentScratch::~LentScratch() { lent = before_; }

Span span_of(const void* workspace, size_t bytes) {
  if (workspace == nullptr && bytes > 0) {
    fail(SEGFOLD_INVALID_ARGUMENT, "the workspace is null, but is said to have ", bytes, " bytes");
  }
  const auto address = reinterpret_cast<uintptr_t>(workspace);
  return {address, address + bytes};
}

void fail_short_workspace(size_t wanted, size_t given) {
  fail(SEGFOLD_INVALID_ARGUMENT, "the workspace must have ", wanted, " bytes, but has ", given);
}

Run run_in(const Planner& planner, void* workspace) {
  const Operation& operation = planner.operation;
  if (operation.gpu != nullptr) report_fault(*operation.gpu, operation.signature.device.device_id);
  const size_t gap =
      planner.used > 0 ? -reinterpret_cast<uintptr_t>(workspace) % kSliceAlignment : 0;
  return {operation.gpu,
          {operation.signature.device.device_id, planner.call.stream},
          static_cast<std::byte*>(workspace) + gap,
          operation.meaning.mode};
}

Scratch::Scratch(const Operation& operation, const Call& call, size_t bytes)
    : run_{operation.gpu,
           {operation.signature.device.device_id, call.stream},
           nullptr,
           operation.meaning.mode} {
  if (run_.gpu != nullptr) {
    report_fault(*run_.gpu, run_.queue.ordinal);
    if (bytes == 0) return;
    size_t room = with_slack(bytes);
    void* start =
        lent != nullptr ? lent->take_(room) : owned_ = run_.gpu->allocate(run_.queue, bytes);
    if (start == nullptr)
      fail(SEGFOLD_OUT_OF_MEMORY, "could not allocate ", bytes, " bytes of scratch on the GPU");
    run_.workspace = static_cast<std::byte*>(std::align(kSliceAlignment, bytes, start, room));
    return;
  }
  run_.workspace = small_.data();
  if (bytes <= small_.size()) return;

  // Aligned by hand: malloc gives a repeated call its last block again, and memalign does not.
  const size_t alignment = bytes >= kHugePage ? kHugePage : kSliceAlignment;
  size_t room = bytes + alignment;
  void* start = owned_ = std::malloc(room);
  if (owned_ == nullptr)
    fail(SEGFOLD_OUT_OF_MEMORY, "could not allocate ", bytes, " bytes of scratch memory");
  run_.workspace = static_cast<std::byte*>(std::align(alignment, bytes, start, room));
  if (alignment == kHugePage) madvise(start, bytes, MADV_HUGEPAGE);
}

Scratch::~Scratch() {
  if (owned_ == nullptr) return;
  run_.gpu != nullptr ? run_.gpu->release(run_.queue, owned_) : std::free(owned_);
}

}  // namespace segfold::core

// The workspace of a call: the caller's, or else scratch.
#pragma once

#include <array>
#include <functional>

#include "runtime/exec/plan.hpp"

namespace segfold::core {

// A caller's workspace may start anywhere.
constexpr size_t with_slack(size_t bytes) { return bytes == 0 ? 0 : bytes + kSliceAlignment - 1; }
Span span_of(const void* workspace, size_t bytes);
[[noreturn]] void fail_short_workspace(size_t wanted, size_t given);
// Like a Scratch, it first reports any fault that the GPU has noted.
Run run_in(const Planner& planner, void* workspace);

// While it lasts, this thread's scratch on a GPU is a host's. take(bytes) gives memory that stays
// good for the work on the call's stream, or null.
class LentScratch {
 public:
  explicit LentScratch(std::function<void*(size_t)> take);
  ~LentScratch();
  LentScratch(const LentScratch&) = delete;
  LentScratch& operator=(const LentScratch&) = delete;

 private:
  friend class Scratch;
  std::function<void*(size_t)> take_;
  const LentScratch* before_;
};

class Scratch {
 public:
  // On a GPU it is stream-ordered, and the device must be current for as long as this lasts.
  Scratch(const Operation& operation, const Call& call, size_t bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] const Run& run() const { return run_; }

 private:
  Run run_;
  void* owned_ = nullptr;
  alignas(64) std::array<std::byte, 4096> small_;
};

}  // namespace segfold::core

// One GPU: its primary context, and what the library keeps in it.
#pragma once

#include <cuda.h>

#include <atomic>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <string>
#include <unordered_map>

#include "runtime/schema/registry.hpp"

namespace segfold::cuda {

class Device {
 public:
  // A loaded kernel's entry points, by name.
  using Functions = std::map<std::string, CUfunction, std::less<>>;

  // Throws SEGFOLD_NO_DEVICE if there is no such GPU. Devices are never destroyed: at exit the
  // driver may be gone already, and it frees everything itself.
  static Device& get(int ordinal);
  static std::span<Device> all();

  // Pushes the primary context on this thread. The other methods need it there.
  void push_context();

  // Loads the kernel if this is its first use.
  const Functions& functions(const core::Kernel& kernel);

  // Loads CUB's kernels, which the CUDA runtime would otherwise load at their first launch.
  void load_sort();

  CUmemoryPool pool();

  // As in core::Gpu. One that has none has noted no fault.
  uint64_t* fault_word();
  [[nodiscard]] bool has_fault_word() const { return fault_word_ != nullptr; }

 private:
  CUcontext retain_context();
  void forget_unless(unsigned long long context_id);

  int ordinal_ = 0;
  std::atomic<CUcontext> context_{nullptr};
  std::atomic<unsigned long long> context_id_{0};
  std::atomic<bool> sort_loaded_{false};
  std::atomic<uint64_t*> fault_word_{nullptr};

  std::shared_mutex modules_mutex_;
  std::unordered_map<const core::Kernel*, Functions> modules_;

  std::mutex pool_mutex_;
  CUmemoryPool pool_ = nullptr;
};

}  // namespace segfold::cuda

// Carries out plans with the CUDA driver, in the primary context and on the caller's stream.
#include <array>

#include "runtime/cuda/device.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/limits.hpp"
#include "runtime/cuda/sort.hpp"
#include "runtime/exec/error.hpp"
#include "runtime/exec/launch.hpp"

namespace segfold::cuda {
namespace {

constexpr size_t kMaxArguments = 128;

// The device of this thread's latest enter(), until a leave().
thread_local Device* entered = nullptr;

CUstream stream_of(const core::Queue& queue) { return static_cast<CUstream>(queue.stream); }

CUdeviceptr address_of(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

// The driver takes the address of each argument, and a buffer is passed as its device address.
void* parameter(const core::GridArgument& argument) {
  return const_cast<void*>(argument.buffer != nullptr ? &argument.buffer->host : argument.scalar);
}

class CudaGpu final : public core::Gpu {
 public:
  void enter(int ordinal) override {
    require_driver();
    Device& device = Device::get(ordinal);
    device.push_context();
    entered = &device;
    is_used_ = true;
  }

  void leave() noexcept override {
    CUcontext popped = nullptr;
    driver().cuCtxPopCurrent(&popped);
    entered = nullptr;
  }

  void load(int ordinal, const core::Kernel& kernel) override {
    Device::get(ordinal).functions(kernel);
  }

  void launch(const core::Queue& queue, const core::Kernel& kernel,
              const core::Grid& grid) override {
    const Device::Functions& functions = Device::get(queue.ordinal).functions(kernel);
    const auto function = functions.find(grid.entry);
    if (function == functions.end() || grid.arguments.size() > kMaxArguments) {
      core::fail(SEGFOLD_INTERNAL_ERROR, kernel.name, " has no entry ", grid.entry, " of ",
                 grid.arguments.size(), " arguments");
    }
    std::array<void*, kMaxArguments> parameters{};
    for (size_t i = 0; i < grid.arguments.size(); ++i) parameters[i] = parameter(grid.arguments[i]);
    cuda::check(
        driver().cuLaunchKernel(function->second, grid.blocks[0], grid.blocks[1], grid.blocks[2],
                                grid.threads[0], grid.threads[1], grid.threads[2],
                                grid.shared_bytes, stream_of(queue), parameters.data(), nullptr),
        "launch", kernel.name);
  }

  // Whoever asks is about to sort, and this is the only notice of it that a prepared operator
  // gives.
  size_t sort_bytes(int32_t count) override {
    if (entered != nullptr) entered->load_sort();
    return sort_scratch_bytes(count);
  }

  void sort(const core::Queue& queue, const core::PairSort& pairs) override {
    if (const char* failure = segfold_cub_sort(&pairs, queue.stream)) {
      core::fail(SEGFOLD_DEVICE_ERROR, "CUDA failed to sort the ids: ", failure);
    }
  }

  void* allocate(const core::Queue& queue, size_t bytes) override {
    if (bytes == 0) return nullptr;
    CUdeviceptr memory = 0;
    const CUresult result = driver().cuMemAllocFromPoolAsync(
        &memory, bytes, Device::get(queue.ordinal).pool(), stream_of(queue));
    if (result != CUDA_SUCCESS) fail(result, "allocate", core::concat(bytes, " bytes"));
    return reinterpret_cast<void*>(memory);  // NOLINT(performance-no-int-to-ptr)
  }

  void release(const core::Queue& queue, void* memory) noexcept override {
    if (memory != nullptr) driver().cuMemFreeAsync(address_of(memory), stream_of(queue));
  }

  void read(const core::Queue& queue, void* host, const void* device, size_t bytes) override {
    cuda::check(driver().cuMemcpyDtoHAsync(host, address_of(device), bytes, stream_of(queue)),
                "copy from the GPU");
    wait(queue);
  }

  void write(const core::Queue& queue, void* device, const void* host, size_t bytes) override {
    cuda::check(driver().cuMemcpyHtoDAsync(address_of(device), host, bytes, stream_of(queue)),
                "copy to the GPU");
    wait(queue);
  }

  uint64_t* fault_word(int ordinal) override { return Device::get(ordinal).fault_word(); }

  void check(void* stream) override {
    if (!is_used_) return;
    for (int ordinal = 0; ordinal < std::ssize(Device::all()); ++ordinal) {
      if (!Device::get(ordinal).has_fault_word()) continue;
      const core::OnDevice current(this, ordinal);
      if (stream != nullptr) wait({ordinal, stream});
      if (stream == nullptr) cuda::check(driver().cuCtxSynchronize(), "finish the GPU's work");
      report_fault(*this, ordinal);
    }
  }

 private:
  std::atomic<bool> is_used_ = false;

  static void wait(const core::Queue& queue) {
    cuda::check(driver().cuStreamSynchronize(stream_of(queue)), "finish the stream's work");
  }
};

}  // namespace
}  // namespace segfold::cuda

segfold::core::Gpu& segfold::core::cuda_gpu() {
  static auto* const gpu = new cuda::CudaGpu;  // Outlives every exit handler.
  return *gpu;
}

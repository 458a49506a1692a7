#include "tools/common/cuda.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "tools/common/fail.hpp"

namespace segfold::tools {
namespace {

void* find_symbol(const char* name) {
  static void* const driver = [] {
    void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr)
      fail("CUDA was asked for, but there is no NVIDIA driver: {}", dlerror());
    return library;
  }();
  void* symbol = dlsym(driver, name);
  if (symbol == nullptr) fail("the CUDA driver is too old: it has no {}", name);
  return symbol;
}

template <class... Arguments>
int call_without_context(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(find_symbol(name))(arguments...);
}

// The library runs in the primary context, so its inputs must live there. It is kept until exit.
void* retain_primary_context() {
  const auto call = [](const char* name, auto... arguments) {
    detail::check_cuda(name, call_without_context(name, arguments...));
  };
  int device = 0;
  void* context = nullptr;
  call("cuInit", 0U);
  call("cuDeviceGet", &device, 0);
  call("cuDevicePrimaryCtxRetain", &context, device);
  return context;
}

}  // namespace

void* detail::cuda_function(const char* name) {
  static void* const context = retain_primary_context();
  check_cuda("cuCtxSetCurrent", call_without_context("cuCtxSetCurrent", context));
  return find_symbol(name);
}

void detail::check_cuda(const char* name, int result) {
  if (result == 0) return;
  const char* text = nullptr;
  call_without_context("cuGetErrorString", result, &text);
  fail("CUDA: {} failed with error {}: {}", name, result, text != nullptr ? text : "unknown");
}

// A CUdeviceptr is an integer of a pointer's size, and is passed as one.
DeviceBuffer::DeviceBuffer(size_t bytes) {
  void* memory = nullptr;
  cuda_call("cuMemAlloc_v2", &memory, std::max<size_t>(bytes, 1));  // The driver refuses 0.
  // Freeing fails only after an earlier failure, which has been reported.
  const auto release = reinterpret_cast<int (*)(void*)>(find_symbol("cuMemFree_v2"));
  memory_.reset(memory, release);
}

void DeviceBuffer::upload(std::span<const std::byte> from) const {
  if (!from.empty()) cuda_call("cuMemcpyHtoD_v2", data(), from.data(), from.size());
}

void DeviceBuffer::download(std::span<std::byte> to) const {
  if (!to.empty()) cuda_call("cuMemcpyDtoH_v2", to.data(), data(), to.size());
}

}  // namespace segfold::tools

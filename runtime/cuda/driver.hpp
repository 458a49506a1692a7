// The CUDA driver, opened on first use so that the library loads on a machine without one.
#pragma once

#include <cuda.h>

#include <string_view>

namespace segfold::cuda {

// cuda.h renames some of these to a later version, such as cuCtxPushCurrent_v2. The member and the
// symbol that is looked up both follow it.
#define SEGFOLD_DRIVER_FUNCTIONS(X) \
  X(cuCtxGetId)                     \
  X(cuCtxPopCurrent)                \
  X(cuCtxPushCurrent)               \
  X(cuCtxSynchronize)               \
  X(cuDeviceGet)                    \
  X(cuDeviceGetCount)               \
  X(cuDevicePrimaryCtxRetain)       \
  X(cuDeviceTotalMem)               \
  X(cuFuncGetModule)                \
  X(cuFuncLoad)                     \
  X(cuGetErrorName)                 \
  X(cuGetErrorString)               \
  X(cuInit)                         \
  X(cuLaunchKernel)                 \
  X(cuMemAllocFromPoolAsync)        \
  X(cuMemFreeAsync)                 \
  X(cuMemHostAlloc)                 \
  X(cuMemPoolCreate)                \
  X(cuMemPoolSetAttribute)          \
  X(cuMemcpyDtoHAsync)              \
  X(cuMemcpyHtoDAsync)              \
  X(cuModuleEnumerateFunctions)     \
  X(cuModuleGetFunction)            \
  X(cuModuleGetFunctionCount)       \
  X(cuModuleLoadDataEx)             \
  X(cuStreamSynchronize)            \
  X(cuThreadExchangeStreamCaptureMode)

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name being declared.
#define SEGFOLD_MEMBER(name) decltype(&::name) name = nullptr;
  SEGFOLD_DRIVER_FUNCTIONS(SEGFOLD_MEMBER)
#undef SEGFOLD_MEMBER
};

// Opens and initialises the driver if this is the first call. Throws SEGFOLD_NO_DEVICE if there is
// none, or if this process was forked from one that had opened it.
void require_driver();

// Valid once require_driver() has returned.
const Driver& driver();

// Throws "CUDA failed to `action` `object`", with the driver's own words and a fitting status.
[[noreturn]] void fail(CUresult result, std::string_view action, std::string_view object);

inline void check(CUresult result, std::string_view action, std::string_view object = {}) {
  if (result != CUDA_SUCCESS) fail(result, action, object);
}

}  // namespace segfold::cuda

#include "tests/gpu/recording_driver.hpp"

#include <array>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <string_view>
#include <utility>

#include "tests/gpu/cuda_rules.hpp"

// NOLINTBEGIN(readability-*,performance-no-int-to-ptr): names and signatures are those of cuda.h.

struct CUctx_st {
  unsigned long long id = 0;  // 0 until retained
};

struct CUmod_st {
  unsigned long long context_id;
  std::string_view ptx;
};

struct CUfunc_st {
  unsigned long long context_id;
  std::vector<bool> is_wide;  // for each parameter
};

namespace segfold::test::recording {
namespace {

struct Failure {
  std::string function;
  CUresult result = CUDA_SUCCESS;
  int successes = 0;
};

struct State {
  std::recursive_mutex mutex;
  std::array<CUctx_st, kDevices> contexts;
  unsigned long long last_id = 0;
  std::deque<CUmod_st> modules;
  std::deque<CUfunc_st> functions;
  std::vector<Event> events;
  Failure failure;
  int allocations = 0;
};

State& state() {
  static auto* const the_state = new State;
  return *the_state;
}

CUcontext current() { return context_stack().empty() ? nullptr : context_stack().back(); }

// Records the call, and runs its body unless there is no context or it is due to fail.
template <class Body>
CUresult record(const char* function, CUstream stream, Body body) {
  const std::scoped_lock lock(state().mutex);
  if (current() == nullptr || current()->id == 0) return CUDA_ERROR_INVALID_CONTEXT;
  state().events.push_back({function, current(), stream, {}});
  Failure& failure = state().failure;
  if (failure.function == function && failure.successes-- == 0) return failure.result;
  return body();
}

CUresult copy(const char* function, CUstream stream, void* to, const void* from, size_t bytes) {
  return record(function, stream, [&] {
    std::memcpy(to, from, bytes);
    return CUDA_SUCCESS;
  });
}

}  // namespace

std::vector<Event> take_events() {
  const std::scoped_lock lock(state().mutex);
  return std::exchange(state().events, {});
}

CUcontext primary_context(int ordinal) { return &state().contexts.at(ordinal); }

std::vector<CUcontext>& context_stack() {
  thread_local std::vector<CUcontext> stack;
  return stack;
}

int live_allocations() { return state().allocations; }

void inject_failure(const std::string& function, CUresult result, int successes) {
  state().failure = {function, result, successes};
}

void reset() {
  state().contexts = {};
  state().events.clear();
  state().failure = {};
}

}  // namespace segfold::test::recording

using namespace segfold::test::recording;  // NOLINT(google-build-using-namespace)

CUresult cuInit(unsigned) {
  return state().failure.function == "cuInit" ? state().failure.result : CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult, const char** name) {
  *name = "CUDA_ERROR_OF_THE_STAND_IN";
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult, const char** text) {
  *text = "the driver's own words";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = kDevices;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  *bytes = size_t{1} << 30U;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const std::scoped_lock lock(state().mutex);
  *context = primary_context(device);
  if ((*context)->id == 0) (*context)->id = ++state().last_id;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  const std::scoped_lock lock(state().mutex);
  *id = context->id;
  return *id == 0 ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  context_stack().push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  *context = current();
  if (*context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  context_stack().pop_back();
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* ptx, unsigned, CUjit_option*, void**) {
  return record("cuModuleLoadDataEx", nullptr, [&] {
    state().modules.push_back({current()->id, static_cast<const char*>(ptx)});
    *module = &state().modules.back();
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return record("cuModuleGetFunction", nullptr, [&] {
    const std::string_view ptx = module->ptx;
    size_t at = ptx.find(std::string(".entry ") + name + "(");
    if (at == std::string_view::npos) return CUDA_ERROR_NOT_FOUND;
    *function = &state().functions.emplace_back();
    (*function)->context_id = module->context_id;
    const size_t end = ptx.find(')', at);
    while ((at = ptx.find(".param .", at + 1)) < end) {
      (*function)->is_wide.push_back(ptx.substr(at + std::strlen(".param .u"), 2) == "64");
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks_x, unsigned blocks_y,
                        unsigned blocks_z, unsigned threads_x, unsigned threads_y,
                        unsigned threads_z, unsigned shared_bytes, CUstream stream,
                        void** parameters, void**) {
  return record("cuLaunchKernel", stream, [&] {
    if (function->context_id != current()->id) return CUDA_ERROR_INVALID_HANDLE;
    const auto ints = [](auto... values) { return std::array{static_cast<int>(values)...}; };
    if (segfold::test::cuda_objection({"",
                                       ints(blocks_x, blocks_y, blocks_z),
                                       ints(threads_x, threads_y, threads_z),
                                       static_cast<int>(shared_bytes),
                                       {}}) != nullptr) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    for (size_t i = 0; i < function->is_wide.size(); ++i) {
      if (parameters[i] == nullptr) return CUDA_ERROR_INVALID_VALUE;
      if (!function->is_wide[i]) continue;
      std::memcpy(&state().events.back().pointers.emplace_back(), parameters[i], sizeof(uint64_t));
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps*) {
  *pool = reinterpret_cast<CUmemoryPool>(current());
  return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* memory, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  return record("cuMemAllocFromPoolAsync", stream, [&] {
    if (pool != reinterpret_cast<CUmemoryPool>(current())) return CUDA_ERROR_INVALID_VALUE;
    *memory = reinterpret_cast<CUdeviceptr>(std::calloc(bytes, 1));
    ++state().allocations;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream stream) {
  return record("cuMemFreeAsync", stream, [&] {
    std::free(reinterpret_cast<void*>(memory));
    --state().allocations;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy("cuMemcpyDtoHAsync", stream, to, reinterpret_cast<void*>(from), bytes);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy("cuMemcpyHtoDAsync", stream, reinterpret_cast<void*>(to), from, bytes);
}

CUresult cuStreamSynchronize(CUstream stream) {
  return record("cuStreamSynchronize", stream, [] { return CUDA_SUCCESS; });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void*) { return CUDA_SUCCESS; }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode*) { return CUDA_SUCCESS; }

// These serve CUB's kernels, and the CUDA runtime does not start on a stand-in.
CUresult cuFuncGetModule(CUmodule*, CUfunction) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuFuncLoad(CUfunction) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuModuleGetFunctionCount(unsigned*, CUmodule) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuModuleEnumerateFunctions(CUfunction*, unsigned, CUmodule) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

// NOLINTEND(readability-*,performance-no-int-to-ptr)

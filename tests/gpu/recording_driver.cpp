#include "tests/gpu/recording_driver.hpp"

#include <array>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "tests/gpu/cuda_rules.hpp"

// NOLINTBEGIN(readability-*,performance-no-int-to-ptr): names and signatures are those of cuda.h.

struct CUctx_st {
  unsigned long long id = 0;  // 0 until retained
};

struct CUfunc_st {
  CUmodule module;
  std::string name;
  std::vector<bool> is_wide;  // for each parameter
  std::shared_ptr<segfold::test::ptx::Function> code;
};

struct CUmod_st {
  unsigned long long context_id;
  std::string_view ptx;
  std::map<std::string, CUfunc_st> functions;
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
  std::vector<Event> events;
  Failure failure;
  ptx::Allocations allocations;
  int pools = 0, host_allocations = 0;
  ptx::Counts counts{};
  std::optional<uint64_t> seed;  // of the next launch, if kernels run
  std::string sound, planted;
};

thread_local std::string fault;  // what the interpreter found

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
  if (!state().seed) state().events.push_back({function, current(), stream, {}});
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

// Allocations are aligned as CUDA's are, hold no zeros, and do not adjoin.
CUresult allocate(CUdeviceptr* memory, size_t bytes) {
  constexpr size_t kAlignment = 256;
  void* start = std::aligned_alloc(kAlignment, (bytes / kAlignment + 2) * kAlignment);
  if (start == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
  *memory = reinterpret_cast<CUdeviceptr>(std::memset(start, 0xa5, bytes));
  state().allocations[*memory] = *memory + bytes;
  return CUDA_SUCCESS;
}

CUresult release(CUdeviceptr memory) {
  if (state().allocations.erase(memory) == 0) return CUDA_ERROR_INVALID_VALUE;
  std::free(reinterpret_cast<void*>(memory));
  return CUDA_SUCCESS;
}

CUresult run(CUfunc_st& function, const ptx::Launch& launch) try {
  if (!function.code) {
    std::string text(function.module->ptx);
    const std::string &sound = state().sound, &planted = state().planted;
    for (size_t at = 0; !sound.empty() && (at = text.find(sound, at)) != std::string::npos;
         at += planted.size()) {
      text.replace(at, sound.size(), planted);
    }
    function.code = ptx::parse(text, function.name);
  }
  ptx::run(*function.code, launch);
  return CUDA_SUCCESS;
} catch (const std::runtime_error& error) {
  fault = error.what() + (", of " + function.name);
  return CUDA_ERROR_LAUNCH_FAILED;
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

int live_allocations() {
  return static_cast<int>(state().allocations.size()) - state().host_allocations;
}

int live_pools() { return state().pools; }

void interpret() {
  const char* seed = std::getenv("SEGFOLD_PTX_SEED");
  state().seed = seed == nullptr ? 1 : std::stoull(seed);
}

void segfold_take_counts(ptx::Counts* counts) { *counts = std::exchange(state().counts, {}); }

void plant_fault(const std::string& text, const std::string& replacement) {
  state().sound = text;
  state().planted = replacement;
  for (CUmod_st& module : state().modules) {
    for (auto& [name, function] : module.functions) function.code = nullptr;
  }
}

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

CUresult cuGetErrorString(CUresult result, const char** text) {
  const bool found = result == CUDA_ERROR_LAUNCH_FAILED && !fault.empty();
  *text = found ? fault.c_str() : "the driver's own words";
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
  *id = (context != nullptr ? context : current())->id;
  return *id == 0 ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  context_stack().push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (!context_stack().empty()) context_stack().pop_back();
  return cuCtxPushCurrent(context);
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
    const auto [entry, is_new] = module->functions.try_emplace(name, CUfunc_st{module, name});
    *function = &entry->second;
    const size_t end = ptx.find(')', at);
    while (is_new && (at = ptx.find(".param .", at + 1)) < end) {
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
    if (function->module->context_id != current()->id) return CUDA_ERROR_INVALID_HANDLE;
    const auto ints = [](auto... values) { return std::array{static_cast<int>(values)...}; };
    if (segfold::test::cuda_objection({"",
                                       ints(blocks_x, blocks_y, blocks_z),
                                       ints(threads_x, threads_y, threads_z),
                                       static_cast<int>(shared_bytes),
                                       {}}) != nullptr) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    if (state().seed) {
      return run(*function, {{blocks_x, blocks_y, blocks_z},
                             {threads_x, threads_y, threads_z},
                             shared_bytes,
                             parameters,
                             state().allocations,
                             (*state().seed)++,
                             state().counts});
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
  const std::scoped_lock lock(state().mutex);
  ++state().pools;
  *pool = reinterpret_cast<CUmemoryPool>(current());
  return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* memory, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  return record("cuMemAllocFromPoolAsync", stream, [&] {
    if (pool != reinterpret_cast<CUmemoryPool>(current())) return CUDA_ERROR_INVALID_VALUE;
    ++state().counts.allocations;
    return allocate(memory, bytes);
  });
}

CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream stream) {
  return record("cuMemFreeAsync", stream, [&] { return release(memory); });
}

CUresult cuMemAlloc(CUdeviceptr* memory, size_t bytes) {
  return record("cuMemAlloc", nullptr, [&] { return allocate(memory, bytes); });
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  const std::scoped_lock lock(state().mutex);
  ++state().host_allocations;
  return allocate(reinterpret_cast<CUdeviceptr*>(memory), bytes);
}

CUresult cuMemFree(CUdeviceptr memory) { return cuMemFreeAsync(memory, nullptr); }

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy("cuMemcpyDtoHAsync", stream, to, reinterpret_cast<void*>(from), bytes);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy("cuMemcpyHtoDAsync", stream, reinterpret_cast<void*>(to), from, bytes);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return cuMemcpyDtoHAsync(to, from, bytes, nullptr);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return cuMemcpyHtoDAsync(to, from, bytes, nullptr);
}

// All managed memory is the last GPU's.
CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr) {
  if (attribute != CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) return CUDA_ERROR_NOT_SUPPORTED;
  *static_cast<int*>(value) = kDevices - 1;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() { return cuStreamSynchronize(nullptr); }

CUresult cuStreamSynchronize(CUstream stream) {
  return record("cuStreamSynchronize", stream, [] {
    ++state().counts.waits;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void*) { return CUDA_SUCCESS; }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode*) { return CUDA_SUCCESS; }

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) {
  *module = function->module;
  return CUDA_SUCCESS;
}

// Functions are loaded at their first launch, so there is none to list.
CUresult cuModuleGetFunctionCount(unsigned* count, CUmodule) {
  *count = 0;
  return CUDA_SUCCESS;
}

CUresult cuModuleEnumerateFunctions(CUfunction*, unsigned, CUmodule) { return CUDA_SUCCESS; }
CUresult cuFuncLoad(CUfunction) { return CUDA_SUCCESS; }

// NOLINTEND(readability-*,performance-no-int-to-ptr)

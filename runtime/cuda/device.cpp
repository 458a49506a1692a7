#include "runtime/cuda/device.hpp"

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/limits.hpp"
#include "runtime/cuda/sort.hpp"
#include "runtime/exec/error.hpp"

namespace segfold::cuda {
namespace {

// Between calls the pool keeps up to this fraction of the GPU's memory. The driver's default is to
// keep nothing, which makes every eager call after a wait map its scratch anew.
constexpr size_t kPoolShare = 8;

// The first use of a device may fall inside a graph capture. Setting up records nothing, so it is
// exempt from the capture's ban on calls that might.
class OutsideCapture {
 public:
  OutsideCapture() { driver().cuThreadExchangeStreamCaptureMode(&mode_); }
  ~OutsideCapture() { driver().cuThreadExchangeStreamCaptureMode(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

CUdevice handle_of(int ordinal) {
  CUdevice handle = 0;
  check(driver().cuDeviceGet(&handle, ordinal), "find the GPU");
  return handle;
}

void* option_value(size_t number) {
  return reinterpret_cast<void*>(number);  // NOLINT(performance-no-int-to-ptr): as cuda.h asks.
}

CUmodule compile(const core::Kernel& kernel) {
  std::array<char, 1024> log{};
  std::array options = {CU_JIT_MAX_REGISTERS, CU_JIT_ERROR_LOG_BUFFER,
                        CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 3> values = {option_value(kMaxRegisters), log.data(),
                                 option_value(log.size() - 1)};
  CUmodule module = nullptr;
  const CUresult result = driver().cuModuleLoadDataEx(&module, kernel.source, options.size(),
                                                      options.data(), values.data());
  if (result == CUDA_SUCCESS) return module;
  fail(result, "load",
       core::concat(kernel.name, ", which needs compute capability 8.0 or later",
                    log[0] == 0 ? "" : "; ", log.data()));
}

// The driver loads lazily: a function reaches the GPU only when it is looked up.
Device::Functions look_up_entries(CUmodule module, std::string_view ptx) {
  constexpr std::string_view kEntry = ".entry ";
  Device::Functions functions;
  for (size_t at = ptx.find(kEntry); at != std::string_view::npos; at = ptx.find(kEntry, at)) {
    at += kEntry.size();
    const std::string name(ptx.substr(at, ptx.find('(', at) - at));
    check(driver().cuModuleGetFunction(&functions[name], module, name.c_str()), "load", name);
  }
  return functions;
}

void load_module_of(CUfunction member) {
  CUmodule module = nullptr;
  unsigned count = 0;
  check(driver().cuFuncGetModule(&module, member), "load the sort");
  check(driver().cuModuleGetFunctionCount(&count, module), "load the sort");
  std::vector<CUfunction> functions(count);
  check(driver().cuModuleEnumerateFunctions(functions.data(), count, module), "load the sort");
  for (CUfunction function : functions) check(driver().cuFuncLoad(function), "load the sort");
}

CUmemoryPool create_pool(int ordinal) {
  size_t total = 0;
  check(driver().cuDeviceTotalMem(&total, handle_of(ordinal)), "size the GPU's memory");
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = ordinal;
  CUmemoryPool pool = nullptr;
  check(driver().cuMemPoolCreate(&pool, &properties),
        "create a memory pool, which only eager calls need");
  cuuint64_t kept = total / kPoolShare;
  check(driver().cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept),
        "set up a memory pool");
  return pool;
}

}  // namespace

std::span<Device> Device::all() {
  static const std::span<Device> devices = [] {
    int count = 0;
    check(driver().cuDeviceGetCount(&count), "count the GPUs");
    const std::span<Device> all(new Device[count], count);
    for (int i = 0; i < count; ++i) all[i].ordinal_ = i;
    return all;
  }();
  return devices;
}

Device& Device::get(int ordinal) {
  const std::span<Device> devices = all();
  if (ordinal < 0 || ordinal >= std::ssize(devices)) {
    core::fail(SEGFOLD_NO_DEVICE, "there is no CUDA device ", ordinal, ": this process sees ",
               devices.size());
  }
  return devices[ordinal];
}

CUcontext Device::retain_context() {
  const OutsideCapture setup;
  CUcontext context = nullptr;
  check(driver().cuDevicePrimaryCtxRetain(&context, handle_of(ordinal_)), "open the GPU");
  context_ = context;
  return context;
}

// cudaDeviceReset() destroys the primary context with our modules in it. Its successor may have the
// same address, but never the same id. The pool belongs to the device, and outlasts a reset.
void Device::push_context() {
  CUcontext context = context_;
  unsigned long long id = 0;
  if (context == nullptr || driver().cuCtxGetId(context, &id) != CUDA_SUCCESS) {
    context = retain_context();
    check(driver().cuCtxGetId(context, &id), "open the GPU");
  }
  forget_unless(id);
  check(driver().cuCtxPushCurrent(context), "make the GPU current");
}

void Device::forget_unless(unsigned long long context_id) {
  if (context_id_ == context_id) return;
  const std::scoped_lock lock(modules_mutex_);
  if (context_id_ == context_id) return;
  modules_.clear();
  sort_loaded_ = false;
  fault_word_ = nullptr;
  context_id_ = context_id;
}

const Device::Functions& Device::functions(const core::Kernel& kernel) {
  {
    const std::shared_lock lock(modules_mutex_);
    if (const auto found = modules_.find(&kernel); found != modules_.end()) return found->second;
  }
  const std::scoped_lock lock(modules_mutex_);
  if (!modules_.contains(&kernel)) {
    const OutsideCapture setup;
    modules_.emplace(&kernel, look_up_entries(compile(kernel), kernel.source));
  }
  return modules_.at(&kernel);
}

void Device::load_sort() {
  if (sort_loaded_) return;
  const OutsideCapture setup;
  // The CUDA runtime needs a newer driver than the kernels do. If it cannot start, calls that never
  // sort still work, and a sort says why it failed.
  if (void* member = segfold_cub_module_member()) load_module_of(static_cast<CUfunction>(member));
  sort_loaded_ = true;
}

// With unified addressing, which every supported GPU has, kernels use the host's own address.
uint64_t* Device::fault_word() {
  if (uint64_t* word = fault_word_) return word;
  const std::scoped_lock lock(pool_mutex_);
  if (fault_word_ == nullptr) {
    const OutsideCapture setup;
    void* memory = nullptr;
    check(driver().cuMemHostAlloc(&memory, sizeof(uint64_t),
                                  CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP),
          "allocate", "a word of host memory");
    fault_word_ = new (memory) uint64_t{0};
  }
  return fault_word_;
}

CUmemoryPool Device::pool() {
  const std::scoped_lock lock(pool_mutex_);
  if (pool_ == nullptr) {
    const OutsideCapture setup;
    pool_ = create_pool(ordinal_);
  }
  return pool_;
}

}  // namespace segfold::cuda

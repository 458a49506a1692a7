// The one handler, for each platform, through which XLA runs any Runner; and one that only fails.
#include <nanobind/stl/string.h>
#include <xla/ffi/api/ffi.h>

#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "runtime/internal.hpp"
#include "runtime/python/bindings.hpp"
#include "runtime/python/interrupt.hpp"
#include "runtime/python/runner.hpp"
#include "runtime/schema/types.hpp"

namespace segfold::python {
namespace {

namespace ffi = xla::ffi;

// In the order of core::Type.
constexpr std::array<ffi::DataType, core::kTypeCount> kXlaTypes = {
    ffi::F16, ffi::BF16, ffi::F32, ffi::F64, ffi::S8,  ffi::S16, ffi::S32,
    ffi::S64, ffi::U8,   ffi::U16, ffi::U32, ffi::U64, ffi::PRED};

// Neither it nor a runner is ever freed, as XLA may keep a program for as long as it likes.
struct Runners {
  std::mutex mutex;
  std::map<std::string, const Runner*, std::less<>> by_name;
};
Runners& runners = *new Runners;

void remember(const std::string& name, nb::handle runner) {
  const Runner* native = nb::cast<const Runner*>(runner);
  const std::lock_guard lock(runners.mutex);
  if (runners.by_name.emplace(name, native).second) runner.inc_ref();
}

const Runner* recall(std::string_view name) {
  const std::lock_guard lock(runners.mutex);
  const auto found = runners.by_name.find(name);
  return found != runners.by_name.end() ? found->second : nullptr;
}

DLTensor tensor_of(const ffi::AnyBuffer& buffer, DLDevice device) {
  const size_t type = std::ranges::find(kXlaTypes, buffer.element_type()) - kXlaTypes.begin();
  return {.data = buffer.untyped_data(),
          .device = device,
          .ndim = static_cast<int32_t>(buffer.dimensions().size()),
          .dtype = type < kXlaTypes.size() ? core::kTypes[type].dlpack() : DLDataType{},
          .shape = const_cast<int64_t*>(buffer.dimensions().begin())};
}

// XLA's threads may all be busy, even with calls like this one, so the caller waits only for those
// that have begun. The others find the gate shut.
void run_on_xla(void* pool, int32_t threads, void (*work)(void*), void* job) {
  struct Gate {
    std::shared_mutex mutex;
    bool is_open = true;
  };
  const auto gate = std::make_shared<Gate>();
  for (int helper = 1; helper < threads; ++helper) {
    static_cast<ffi::ThreadPool*>(pool)->Schedule([=] {
      const std::shared_lock inside(gate->mutex);
      if (gate->is_open) work(job);
    });
  }
  work(job);
  const std::lock_guard alone(gate->mutex);
  gate->is_open = false;
}

using Numbers = ffi::Span<const int64_t>;

// `slots` has the place among `given` of each of the runner's arrays, or -1.
ffi::Error run(DLDevice device, void* stream, ffi::RemainingArgs given, ffi::RemainingRets wanted,
               std::string_view name, Numbers slots, Numbers sizes) {
  const Runner* runner = recall(name);
  if (runner == nullptr) return ffi::Error::Internal("segfold: another process traced this call");
  std::vector<DLTensor> tensors;
  for (size_t i = 0; i < given.size(); ++i) {
    tensors.push_back(tensor_of(*given.get<ffi::AnyBuffer>(i), device));
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    tensors.push_back(tensor_of(**wanted.get<ffi::AnyBuffer>(i), device));
  }
  std::vector<const DLTensor*> arrays, results;
  for (const int64_t slot : slots) arrays.push_back(slot < 0 ? nullptr : &tensors[slot]);
  for (size_t i = given.size(); i < tensors.size(); ++i) results.push_back(&tensors[i]);
  std::string warning;
  const segfold_status status =
      runner->run({arrays, results, {sizes.begin(), sizes.size()}, stream}, warning);
  if (!warning.empty()) warn_later(warning);
  if (status == SEGFOLD_OK) return {};
  raise_later();
  return {status == SEGFOLD_OUT_OF_MEMORY ? ffi::ErrorCode::kResourceExhausted
                                          : ffi::ErrorCode::kInvalidArgument,
          segfold_last_error()};
}

template <class Binding>
auto with_arguments(Binding binding) {
  return std::move(binding)
      .RemainingArgs()
      .RemainingRets()
      .template Attr<std::string_view>("runner")
      .template Attr<Numbers>("slots")
      .template Attr<Numbers>("sizes");
}

constexpr auto kOnCpu = [](ffi::ThreadPool pool, auto... rest) {
  const core::Borrowing threads(pool.num_threads() > 0 ? segfold_pool{run_on_xla, &pool}
                                                       : segfold_pool{});
  return run({kDLCPU, 0}, nullptr, rest...);
};
constexpr auto kOnCuda = [](int32_t ordinal, void* stream, ffi::ScratchAllocator scratch,
                            auto... rest) {
  const core::LentScratch lent(
      [&](size_t bytes) { return scratch.Allocate(bytes).value_or(nullptr); });
  return run({kDLCUDA, ordinal}, stream, rest...);
};

XLA_FFI_DEFINE_HANDLER(kCpuHandler, kOnCpu,
                       with_arguments(ffi::Ffi::Bind().Ctx<ffi::ThreadPool>()));
XLA_FFI_DEFINE_HANDLER(kCudaHandler, kOnCuda,
                       with_arguments(ffi::Ffi::Bind()
                                          .Ctx<ffi::DeviceOrdinal>()
                                          .Ctx<ffi::PlatformStream<void*>>()
                                          .Ctx<ffi::ScratchAllocator>()));

constexpr auto kFail = [](ffi::AnyBuffer, ffi::Result<ffi::AnyBuffer>, std::string_view message) {
  return ffi::Error::InvalidArgument(std::string(message));
};
XLA_FFI_DEFINE_HANDLER(
    kFailHandler, kFail,
    ffi::Ffi::Bind().Arg<ffi::AnyBuffer>().Ret<ffi::AnyBuffer>().Attr<std::string_view>("message"));

// XLA first asks a handler for its version, and refuses one that is newer than itself. All that
// these use is the same since version 0.1.
template <XLA_FFI_Handler* const& kHandler>
XLA_FFI_Error* of_any_version(XLA_FFI_CallFrame* frame) {
  XLA_FFI_Extension_Base* const asked = frame->extension_start;
  if (asked == nullptr || asked->type != XLA_FFI_Extension_Metadata) return kHandler(frame);
  XLA_FFI_Metadata& metadata = *reinterpret_cast<XLA_FFI_Metadata_Extension*>(asked)->metadata;
  if (frame->api != nullptr && frame->api->api_version.minor_version >= XLA_FFI_API_MINOR)
    return kHandler(frame);
  metadata.api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, 0, 1};
  metadata.traits = 0;
  return nullptr;
}

}  // namespace

void bind_xla(nb::module_& module) {
  module.def("remember_for_xla", remember);
  module.def("xla_handlers", [] {
    nb::list handlers;
    const auto add = [&](const char* target, const char* platform, XLA_FFI_Handler* handler) {
      handlers.append(
          nb::make_tuple(target, platform, nb::capsule(reinterpret_cast<void*>(handler))));
    };
    add("segfold_run", "cpu", of_any_version<kCpuHandler>);
    add("segfold_run", "CUDA", of_any_version<kCudaHandler>);
    add("segfold_fail", "cpu", of_any_version<kFailHandler>);
    add("segfold_fail", "CUDA", of_any_version<kFailHandler>);
    return handlers;
  });
}

}  // namespace segfold::python

#include "runtime/named/kernel.hpp"

#include <map>
#include <memory>
#include <mutex>

#include "runtime/dispatch/execute.hpp"
#include "runtime/exec/error.hpp"
#include "runtime/ids/grouping.hpp"
#include "runtime/named/checks.hpp"

namespace segfold::named {

struct State {
  explicit State(const core::Registry& registry) : catalog(registry) {}

  core::Catalog catalog;
  std::mutex mutex;
  std::map<int, const int32_t*> words_on_gpu;  // FixedIds::words, by device
};

namespace {

State& state_of(Kernel& kernel) { return made_once(kernel.state, kernel.description->registry); }

// A GPU gets its copy once, and keeps it.
const int32_t* words_on(State& state, const FixedIds& ids, DLDevice device, void* stream) {
  core::Gpu* gpu = state.catalog.gpu(device.device_type);
  if (gpu == nullptr) return ids.words;
  const std::lock_guard lock(state.mutex);
  const int32_t*& words = state.words_on_gpu[device.device_id];
  if (words != nullptr) return words;

  const core::OnDevice current(gpu, device.device_id);
  const core::Queue queue{device.device_id, stream};
  const size_t bytes = ids.count * sizeof(int32_t);
  const auto release = [&](void* memory) { gpu->release(queue, memory); };
  std::unique_ptr<void, decltype(release)> copy(gpu->allocate(queue, bytes), release);
  gpu->write(queue, copy.get(), ids.words, bytes);
  return words = static_cast<const int32_t*>(copy.release());
}

// Stands for ids that were fixed. Unless a variant reads them, every element is the same word.
class IdsTensor {
 public:
  IdsTensor(const Description& kernel, const DLTensor& data)
      : shape_(kernel.shapes[1]),
        tensor_{.device = data.device,
                .ndim = shape_.rank,
                .dtype = core::info(core::Type::i32).dlpack(),
                .shape = shape_.extents.data()} {}
  IdsTensor(const IdsTensor&) = delete;
  IdsTensor& operator=(const IdsTensor&) = delete;

  void point_at(const int32_t* words) { tensor_.data = const_cast<int32_t*>(words); }
  void broadcast() { tensor_.strides = zeros_.data(); }
  [[nodiscard]] const DLTensor* get() const { return &tensor_; }

 private:
  Pattern shape_;
  std::array<int64_t, SEGFOLD_MAX_RANK> zeros_{};
  DLTensor tensor_;
};

core::Operation operation_of(Kernel& kernel, const core::Signature& signature,
                             const segfold_options& options) {
  const Description& description = *kernel.description;
  const core::Catalog& catalog = state_of(kernel).catalog;
  const core::Route route(description.op, signature, options.skip_nan != 0);
  if (route.variants(catalog, description.op, description.device).empty()) fail_on_this_processor();
  core::Operation operation(catalog, description.op, signature, &options);
  operation.has_own_kernels = true;
  return operation;
}

template <class Use>
void with_fixed_ids(Kernel& kernel, const Arguments& arguments, const Use& use) {
  const Description& description = *kernel.description;
  const FixedIds& fixed = description.ids;
  segfold_call call = arguments.call;
  if (call.inputs[0] == nullptr) core::fail(SEGFOLD_INVALID_ARGUMENT, "data is null");
  IdsTensor ids(description, *call.inputs[0]);
  call.inputs[1] = ids.get();
  const core::Signature signature = check_call(description, call);
  core::Operation operation = operation_of(kernel, signature, arguments.options);

  const int32_t* words = words_on(state_of(kernel), fixed, signature.device, call.stream);
  ids.point_at(words + fixed.ids_at);
  if (fixed.ids_at == 0) ids.broadcast();
  const core::Groups groups{words, fixed.order_at > 0 ? words + fixed.order_at : nullptr};
  operation.groups = &groups;
  operation.refuses_large_ids = false;  // the build did
  use(operation, call);
}

// use(operation, call)
template <class Use>
segfold_status with_operation(Kernel& kernel, const Arguments& arguments, const Use& use) noexcept {
  const Description& description = *kernel.description;
  return core::guard(description.subject, [&] {
    if (description.ids.words != nullptr) return with_fixed_ids(kernel, arguments, use);
    const core::Signature signature = check_call(description, arguments.call);
    use(operation_of(kernel, signature, arguments.options), arguments.call);
  });
}

}  // namespace

segfold_status run(Kernel& kernel, const Arguments& arguments) noexcept {
  return with_operation(kernel, arguments, core::run_eager);
}

segfold_status workspace_size(Kernel& kernel, const Arguments& arguments, size_t* bytes) noexcept {
  return with_operation(kernel, arguments, [&](const auto& operation, const segfold_call& call) {
    if (bytes == nullptr) core::fail(SEGFOLD_INVALID_ARGUMENT, "bytes is null");
    *bytes = core::workspace_size(operation, call);
    operation.load();
  });
}

segfold_status run_with_workspace(Kernel& kernel, const Arguments& arguments, void* workspace,
                                  size_t bytes) noexcept {
  return with_operation(kernel, arguments, [&](const auto& operation, const segfold_call& call) {
    core::run_with_workspace(operation, call, workspace, bytes);
  });
}

const char* last_error() noexcept { return core::last_error(); }

}  // namespace segfold::named

#include "runtime/named/kernel.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/dispatch/execute.hpp"
#include "runtime/exec/error.hpp"
#include "runtime/exec/threads.hpp"
#include "runtime/formula/prepared.hpp"
#include "runtime/ids/grouping.hpp"
#include "runtime/named/checks.hpp"

namespace segfold::named {

// What has no lock only grows, as a fork could copy a lock while it is held.
struct State {
  // A formula, for one device and set of options.
  struct Prepared {
    std::array<int, 4> key;
    core::PreparedFormula formula;
    const Prepared* earlier;
  };

  explicit State(const Description& kernel) : catalog(kernel.registry) {
    if (!kernel.signature.empty()) signature = core::deserialize(kernel.signature);
  }

  core::Catalog catalog;
  core::Recipe signature;
  std::atomic<const Prepared*> latest = nullptr;
  std::mutex mutex;
  std::map<int, const int32_t*> words_on_gpu;  // FixedIds::words, by device
};

namespace {

State& state_of(Kernel& kernel) {
  const std::atomic_ref<State*> shared(kernel.state);
  State* state = shared.load(std::memory_order_acquire);
  if (state != nullptr) return *state;
  auto made = std::make_unique<State>(*kernel.description);
  return shared.compare_exchange_strong(state, made.get()) ? *made.release() : *state;
}

const core::Variant& first_usable(core::Variants variants) {
  if (!variants.empty()) return *variants.front();
  core::fail(SEGFOLD_NOT_BUILT,
             "it is not built for this processor: add x86-64-linux to its TARGET");
}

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

void run_operator(const Description& kernel, State& state, const Arguments& arguments,
                  const Task& task) {
  segfold_call call = arguments.call;
  const FixedIds& fixed = kernel.ids;
  // This stands for ids that were fixed. Unless a variant reads them, every element is one word.
  Pattern shape = kernel.shapes[1];
  std::array<int64_t, SEGFOLD_MAX_RANK> zeros{};
  DLTensor ids{.ndim = shape.rank,
               .dtype = core::info(core::Type::i32).dlpack(),
               .shape = shape.extents.data(),
               .strides = fixed.ids_at == 0 ? zeros.data() : nullptr};
  if (fixed.words != nullptr && call.inputs[0] != nullptr) {
    ids.device = call.inputs[0]->device;
    call.inputs[1] = &ids;
  }
  const core::Signature signature = check_call(kernel, call);
  const core::Route route(kernel.op, signature, arguments.options.skip_nan != 0);
  first_usable(route.variants(state.catalog, kernel.op, kernel.device));
  core::Operation operation(state.catalog, kernel.op, signature, &arguments.options);
  operation.has_own_kernels = true;

  core::Groups groups;
  if (fixed.words != nullptr) {
    const int32_t* words = words_on(state, fixed, signature.device, call.stream);
    ids.data = const_cast<int32_t*>(words + fixed.ids_at);
    groups = {words, fixed.order_at > 0 ? words + fixed.order_at : nullptr};
    operation.groups = &groups;
    operation.refuses_large_ids = false;  // the build did
  }
  if (task.kind == Task::eager) return core::run_eager(operation, call);
  if (task.kind == Task::in_workspace)
    return core::run_with_workspace(operation, call, task.workspace, task.bytes);
  *task.needed = core::workspace_size(operation, call);
  operation.load();
}

const core::PreparedFormula& prepare(const Description& kernel, State& state, DLDevice device,
                                     segfold_options options) {
  core::check_thread_count(options.threads);
  if (options.threads == 0) options.threads = core::default_threads();
  if (device.device_type == kDLCPU) device.device_id = 0;
  const std::array key = {device.device_id, options.threads, options.validate != 0 ? 1 : 0,
                          options.drop_large_ids != 0 ? 1 : 0};
  for (const auto* made = state.latest.load(); made != nullptr; made = made->earlier) {
    if (made->key == key) return made->formula;
  }
  const core::Variant& code = first_usable(state.catalog.formulas(kernel.device, kernel.subject));
  core::Recipe recipe = core::recipe_of(code);
  std::vector<core::PreparedFormula::Entry> entries;
  for (const auto& [name, entry, source] : core::kernels_of(code)) {
    recipe.kernels.push_back({name, source != nullptr ? source : ""});
    entries.push_back(entry);
  }
  auto* fresh = new State::Prepared{
      key, {std::move(recipe), entries, kernel.registry, device, options}, state.latest.load()};
  while (!state.latest.compare_exchange_weak(fresh->earlier, fresh)) {
  }
  return fresh->formula;
}

void run_formula(const Description& kernel, State& state, const Arguments& arguments,
                 const Task& task) {
  const core::Extents known = check_call(kernel, state.signature, arguments);
  const DLDevice device = arguments.tensors[state.signature.inputs].values->device;
  const core::PreparedFormula& formula = prepare(kernel, state, device, arguments.options);
  const core::Recipe& recipe = formula.recipe();
  const std::vector<core::Recipe::Tensor>& given = state.signature.tensors;

  std::vector<const DLTensor*> tensors;
  std::vector<core::GivenGroups> groups;
  for (const auto& wanted : std::span(recipe.tensors).first(recipe.inputs + recipe.results)) {
    const auto place = std::ranges::find(given, wanted.name, &core::Recipe::Tensor::name);
    const auto& [values, order, offsets] = arguments.tensors[place - given.begin()];
    tensors.push_back(values);
    groups.push_back({order, offsets});
  }
  std::vector<int64_t> extents(recipe.extents.size(), -1);
  for (int extent = 0; extent < std::ssize(state.signature.extents); ++extent) {
    if (known.knows(extent)) extents[extent] = known[extent];
  }
  const core::FormulaCall call{.inputs = std::span(tensors).first(recipe.inputs),
                               .results = std::span(tensors).subspan(recipe.inputs),
                               .groups = std::span(groups).first(recipe.inputs),
                               .extents = extents,
                               .stream = arguments.call.stream,
                               .checks_groups = true};
  if (task.kind == Task::eager) return formula.run(call);
  if (task.kind == Task::in_workspace) return formula.run(call, task.workspace, task.bytes);
  *task.needed = formula.workspace_size(call);
}

}  // namespace

segfold_status call(Kernel& kernel, const Arguments& arguments, const Task& task) noexcept {
  const Description& description = *kernel.description;
  return core::guard(description.subject, [&] {
    if (task.kind == Task::sizing && task.needed == nullptr)
      core::fail(SEGFOLD_INVALID_ARGUMENT, "bytes is null");
    const auto run = description.signature.empty() ? run_operator : run_formula;
    run(description, state_of(kernel), arguments, task);
  });
}

const char* last_error() noexcept { return core::last_error(); }

}  // namespace segfold::named

#include "runtime/named/formula.hpp"

#include <algorithm>
#include <atomic>

#include "runtime/exec/catalog.hpp"
#include "runtime/exec/error.hpp"
#include "runtime/exec/threads.hpp"
#include "runtime/formula/extents.hpp"
#include "runtime/formula/prepared.hpp"
#include "runtime/named/checks.hpp"

namespace segfold::named {

using core::fail;

// A formula is prepared once for each device and set of options. The list only grows, and without a
// lock, which a fork could copy while it is held.
struct FormulaState {
  struct Prepared {
    std::array<int, 4> key;
    core::PreparedFormula formula;
    const Prepared* earlier;
  };

  explicit FormulaState(const FormulaDescription& description)
      : signature(core::deserialize(description.signature)) {
    // Every target has a pack kernel for bytes, so the catalog tells which suits this processor.
    const core::Catalog catalog(description.registry);
    const auto usable = catalog.variants(description.device, core::Family::pack, core::Type::i8);
    if (usable.empty()) fail_on_this_processor();
    code = &*std::ranges::find(description.code, usable.front()->backend, &FormulaCode::backend);
    const core::Recipe recipe = core::deserialize(code->recipe);
    for (const auto& tensor : std::span(recipe.tensors).first(recipe.inputs + recipe.results)) {
      const auto place =
          std::ranges::find(signature.tensors, tensor.name, &core::Recipe::Tensor::name);
      places.push_back(place - signature.tensors.begin());
    }
  }

  core::Recipe signature;
  const FormulaCode* code;
  std::vector<size_t> places;  // in the signature, of the code's inputs and results
  std::atomic<const Prepared*> latest = nullptr;
};

namespace {

core::Extents check_call(const FormulaDescription& description, const core::Recipe& signature,
                         const FormulaArguments& arguments) {
  core::Extents extents(signature);
  for (const auto& [extent, value] : arguments.extents) {
    extents.give(extent, value, "its parameter");
  }
  for (int i = 0; i < std::ssize(signature.tensors); ++i) {
    const auto& [given, order, offsets] = arguments.tensors[i];
    const core::Recipe::Tensor& wanted = signature.tensors[i];
    const char* name = wanted.name.c_str();
    check_type(given, core::info(wanted.type).bit(), name);
    check_device(*given, description.device, name);
    core::Tensor tensor;
    core::read_tensor(*given, wanted.type, name, tensor);
    extents.read(i, std::span(tensor.shape.extents).first(tensor.shape.rank));
    if (order != nullptr && offsets == nullptr) {
      fail(SEGFOLD_INVALID_ARGUMENT, name, " has an order, but its offsets are null");
    }
  }
  return extents;
}

const core::PreparedFormula& prepare(const FormulaDescription& description, FormulaState& state,
                                     DLDevice device, segfold_options options) {
  core::check_thread_count(options.threads);
  if (options.threads == 0) options.threads = core::default_threads();
  if (device.device_type == kDLCPU) device.device_id = 0;
  const std::array key = {device.device_id, options.threads, options.validate != 0 ? 1 : 0,
                          options.drop_large_ids != 0 ? 1 : 0};
  for (const auto* made = state.latest.load(); made != nullptr; made = made->earlier) {
    if (made->key == key) return made->formula;
  }
  const FormulaCode& code = *state.code;
  auto* fresh = new FormulaState::Prepared{key,
                                           {core::deserialize(code.recipe),
                                            {code.entries.begin(), code.entries.end()},
                                            description.registry,
                                            device,
                                            options},
                                           state.latest.load()};
  while (!state.latest.compare_exchange_weak(fresh->earlier, fresh)) {
  }
  return fresh->formula;
}

// use(prepared, call)
template <class Use>
segfold_status with_call(FormulaKernel& kernel, const FormulaArguments& arguments,
                         const Use& use) noexcept {
  const FormulaDescription& description = *kernel.description;
  return core::guard(description.subject, [&] {
    FormulaState& state = made_once(kernel.state, description);
    const core::Extents known = check_call(description, state.signature, arguments);
    const core::PreparedFormula& prepared =
        prepare(description, state, arguments.tensors[0].values->device, arguments.options);

    std::vector<const DLTensor*> tensors;
    std::vector<core::GivenGroups> groups;
    for (const size_t place : state.places) {
      const auto& [values, order, offsets] = arguments.tensors[place];
      tensors.push_back(values);
      groups.push_back({order, offsets});
    }
    std::vector<int64_t> extents(prepared.recipe().extents.size(), -1);
    for (int extent = 0; extent < std::ssize(state.signature.extents); ++extent) {
      if (known.knows(extent)) extents[extent] = known[extent];
    }
    const size_t inputs = prepared.recipe().inputs;
    use(prepared,
        core::FormulaCall{std::span(tensors).first(inputs), std::span(tensors).subspan(inputs),
                          std::span(groups).first(inputs), extents, arguments.stream,
                          /*checks_groups=*/true});
  });
}

}  // namespace

segfold_status run(FormulaKernel& kernel, const FormulaArguments& arguments) noexcept {
  return with_call(kernel, arguments,
                   [](const auto& prepared, const auto& call) { prepared.run(call); });
}

segfold_status workspace_size(FormulaKernel& kernel, const FormulaArguments& arguments,
                              size_t* bytes) noexcept {
  return with_call(kernel, arguments, [&](const auto& prepared, const auto& call) {
    if (bytes == nullptr) fail(SEGFOLD_INVALID_ARGUMENT, "bytes is null");
    *bytes = prepared.workspace_size(call);
  });
}

segfold_status run_with_workspace(FormulaKernel& kernel, const FormulaArguments& arguments,
                                  void* workspace, size_t bytes) noexcept {
  return with_call(kernel, arguments, [&](const auto& prepared, const auto& call) {
    prepared.run(call, workspace, bytes);
  });
}

}  // namespace segfold::named

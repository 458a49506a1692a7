#include "runtime/python/formula_runner.hpp"

#include "generators/formula/stages.hpp"
#include "runtime/jit/cache.hpp"
#include "runtime/jit/loader.hpp"
#include "runtime/jit/tuned.hpp"

namespace segfold::python {
namespace {

constexpr const char* kSubject = "formula";

// The one that the stock operators use on this device.
core::Backend backend_of(int32_t device_type) {
  const core::Catalog catalog(core::stock_registry());
  static_cast<void>(catalog.gpu(device_type));  // refuses a device that is not built
  const core::Variants variants = catalog.variants(device_type, core::Family::pack, core::Type::i8);
  return variants.empty() ? core::Backend::baseline : variants.front()->backend;
}

}  // namespace

struct FormulaRunner::Choice {
  std::vector<core::Type> types;
  std::vector<int64_t> constants;
  std::optional<std::string> tuned;  // an entry's schedule
  std::pair<DLDeviceType, int32_t> device;
  int32_t threads;

  bool operator==(const Choice&) const = default;
};

struct FormulaRunner::Kernels {
  Kernels(const Choice& choice, const jit::Compiled& compiled, const segfold_options& options)
      : choice(choice),
        object(compiled.object),
        prepared(compiled.recipe, object.entries(compiled.recipe), core::stock_registry(),
                 {choice.device.first, choice.device.second}, options) {}

  Choice choice;
  jit::LoadedObject object;
  core::PreparedFormula prepared;
  const Kernels* earlier = nullptr;
};

FormulaRunner::FormulaRunner(formula::Program program, const segfold_options& options,
                             std::vector<tuning::Entry> tuned, formula::Schedule schedule,
                             jit::Toolchain toolchain)
    : program_(std::move(program)),
      options_(options),
      tuned_(std::move(tuned)),
      schedule_(std::move(schedule)),
      toolchain_(std::move(toolchain)) {}

FormulaRunner::~FormulaRunner() {
  for (const Kernels* next = latest_; next != nullptr;) {
    const Kernels* kernels = std::exchange(next, next->earlier);
    if (kernels->choice.device.first == kDLCPU) delete kernels;  // a GPU remembers the others
  }
}

formula::Program FormulaRunner::written() const {
  formula::Program program = program_;
  program.steps.clear();
  return program;
}

FormulaRunner::Choice FormulaRunner::choose(const Invocation& call, std::string* reason) const {
  const DLDevice device = core::device_of(*call.results[0], "the result");
  Choice choice{.device = {device.device_type, device.device_id},
                .threads = options_.threads > 0 ? options_.threads
                           : call.threads > 0   ? call.threads
                                                : core::default_threads()};
  for (size_t i = 0; i < program_.inputs.size(); ++i) {
    const std::string& name = program_.tensors[program_.inputs[i]].name;
    choice.types.push_back(core::type_of(*call.arrays[i], name.c_str(), core::kAllTypes));
  }
  choice.constants = jit::constants_of(program_, call.sizes);
  if (tuned_.empty()) return choice;

  // The entries are of the formula as it was written.
  const tuning::Problem& tuned = tuned_[0].problem;
  const core::Recipe outline = formula::outline(formula::with_types(written(), choice.types));
  tuning::Query query{tuning::problem_of(tuned.formula, outline, call.sizes),
                      tuning::device_name(device), tuning::hardware_name(device), choice.threads};
  std::erase_if(query.problem.tensors,
                [&](const auto& tensor) { return !tuned.tensors.contains(tensor.first); });
  if (const auto schedule = jit::tuned_schedule(tuned_, query, reason)) {
    choice.tuned = schedule->only_for(program_).text;
    if (reason != nullptr) *reason += " the knobs: " + *choice.tuned;
  }
  return choice;
}

const FormulaRunner::Kernels& FormulaRunner::kernels_for(const Choice& choice,
                                                         std::string& warning) const {
  for (const Kernels* kernels = latest_; kernels != nullptr; kernels = kernels->earlier) {
    if (kernels->choice == choice) return *kernels;
  }
  const jit::Request request{
      .text = formula::print(written()),
      .origin = formula::Origin::printed,  // the limits were checked
      .steps = program_.derivation,
      .types = choice.types,
      .constants = choice.constants,
      .backend = backend_of(choice.device.first),
      .schedule = choice.tuned ? formula::Schedule::parse(*choice.tuned, false) : schedule_};
  segfold_options options = options_;
  options.threads = choice.threads;
  try {
    auto* fresh = new Kernels(choice, jit::compile_cached(toolchain_, request, warning), options);
    while (!latest_.compare_exchange_weak(fresh->earlier, fresh)) {
    }
    return *fresh;
  } catch (const formula::Mistake& mistake) {
    core::fail(SEGFOLD_INVALID_ARGUMENT, mistake.what());
  }
}

std::vector<core::GivenGroups> FormulaRunner::groups_of(const Invocation& call) const {
  std::vector<core::GivenGroups> groups(program_.inputs.size());
  for (size_t i = 0, next = groups.size(); i < groups.size(); ++i) {
    if (program_.tensors[program_.inputs[i]].range < 0) continue;
    groups[i] = {call.arrays[next], call.arrays[next + 1]};
    next += 2;
  }
  return groups;
}

segfold_status FormulaRunner::run(const Invocation& call, std::string& warning) const noexcept {
  return core::guard(kSubject, [&] {
    kernels_for(choose(call, nullptr), warning)
        .prepared.run({call.arrays, call.results, groups_of(call), call.sizes, call.stream});
  });
}

segfold_status FormulaRunner::explain(const Invocation& call, std::string& text) const noexcept {
  return core::guard(kSubject, [&] {
    std::string reason, warning;
    const Choice choice = choose(call, &reason);
    text = kernels_for(choice, warning)
               .prepared.explain({call.arrays, call.results, groups_of(call), call.sizes});
    if (!reason.empty()) text.insert(0, reason + "\n");
  });
}

}  // namespace segfold::python

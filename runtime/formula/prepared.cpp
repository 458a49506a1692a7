#include "runtime/formula/prepared.hpp"

#include "runtime/exec/scratch.hpp"
#include "runtime/formula/plan.hpp"

namespace segfold::core {

struct PreparedFormula::Parts {
  Parts(Recipe given, const std::vector<Entry>& entries, const Registry& registry, DLDevice device,
        const segfold_options& options)
      : recipe(std::move(given)),
        tables(registry),
        catalog(tables),
        operation(catalog, grouping(tables), {{Type::i32}, device}, &options) {
    operation.subject = "a formula";
    for (size_t k = 0; k < entries.size(); ++k) {
      const Recipe::Kernel& kernel = recipe.kernels[k];
      kernels.push_back({kernel.name.c_str(), entries[k],
                         kernel.source.empty() ? nullptr : kernel.source.c_str()});
    }
  }

  // Grouping is all that a formula needs of an operator, whichever ones the build has.
  static const Operator& grouping(Registry& registry) {
    registry.operators = nullptr;
    return *find_operator("group_segments");
  }

  // Calls use(arguments, plan, the bytes of its workspace) with the device current.
  auto with_plan(const FormulaCall& call, const auto& use) const {
    const FormulaArguments arguments(recipe, operation.signature.device, call);
    const OnDevice current(operation.gpu, operation.signature.device.device_id);
    Call bare;
    bare.stream = call.stream;
    Planner planner(operation, bare);
    return use(arguments, FormulaPlan(planner, recipe, kernels, arguments), planner);
  }

  // Every GPU kernel that a run could need, so that the run can be captured.
  void load() const {
    if (operation.gpu == nullptr) return;
    operation.load();
    const auto [device, ordinal] = operation.signature.device;
    const OnDevice current(operation.gpu, ordinal);
    for (const Kernel& kernel : kernels) operation.gpu->load(ordinal, kernel);
    for (const Recipe::Tensor& tensor : recipe.tensors) {
      for (const Variant* variant : catalog.variants(device, Family::pack, tensor.type)) {
        for (const Kernel* kernel : variant->stages) {
          if (kernel != nullptr) operation.gpu->load(ordinal, *kernel);
        }
      }
    }
  }

  Recipe recipe;
  Registry tables;
  Catalog catalog;
  Operation operation;
  std::vector<Kernel> kernels;
};

PreparedFormula::PreparedFormula(Recipe recipe, const std::vector<Entry>& entries,
                                 const Registry& registry, DLDevice device,
                                 const segfold_options& options)
    : parts_(std::make_unique<Parts>(std::move(recipe), entries, registry, device, options)) {}

PreparedFormula::~PreparedFormula() = default;

const Recipe& PreparedFormula::recipe() const { return parts_->recipe; }

void PreparedFormula::run(const FormulaCall& call) const {
  parts_->with_plan(call, [&](const FormulaArguments& arguments, const FormulaPlan& plan,
                              const Planner& planner) {
    arguments.check_memory({});
    plan.run(Scratch(planner.operation, planner.call, planner.used).run(), call.after_nest);
  });
}

size_t PreparedFormula::workspace_size(const FormulaCall& call) const {
  const size_t bytes = parts_->with_plan(
      call,
      [](const auto&, const auto&, const Planner& planner) { return with_slack(planner.used); });
  parts_->load();
  return bytes;
}

void PreparedFormula::run(const FormulaCall& call, void* workspace, size_t bytes) const {
  parts_->with_plan(call, [&](const FormulaArguments& arguments, const FormulaPlan& plan,
                              const Planner& planner) {
    arguments.check_memory(span_of(workspace, bytes));
    if (bytes < with_slack(planner.used)) fail_short_workspace(with_slack(planner.used), bytes);
    plan.run(run_in(planner, workspace));
  });
}

std::string PreparedFormula::explain(const FormulaCall& call) const {
  return parts_->with_plan(call, [](const auto&, const FormulaPlan& plan, const Planner& planner) {
    return concat(plan.explain(), "scratch: ", planner.used, " bytes\n", plan.schedule());
  });
}

std::string PreparedFormula::code(const FormulaCall& call) const {
  return parts_->with_plan(
      call, [](const auto&, const FormulaPlan& plan, const auto&) { return plan.code(); });
}

}  // namespace segfold::core

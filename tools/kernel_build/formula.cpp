#include "tools/kernel_build/formula.hpp"

#include "generators/compiler/formula.hpp"
#include "runtime/internal.hpp"
#include "runtime/jit/request.hpp"
#include "tools/kernel_build/formula_interface.hpp"
#include "tools/kernel_build/known.hpp"
#include "tools/kernel_build/reducer.hpp"

namespace segfold::build {
namespace {

// Of the forward function. `segfold tune` does not measure gradients.
FormulaProduct choose_knobs(const Flags& flags, const FormulaSpec& spec, core::Backend backend) {
  if (flags.variant) {
    return {.knobs = gen::parse_formula_knobs(*flags.variant), .chosen_by = "--variant"};
  }
  if (!flags.tuning) return {};
  const std::vector<tuning::Entry> entries = tuning::read_file(*flags.tuning);
  const tuning::Query query{
      .problem = tuning::problem_of(print(spec.source.program), spec.functions[0].signature,
                                    spec.source.given),
      .threads = static_cast<int>(spec.threads.value_or(0))};
  const auto knobs_of = [](const tuning::Entry& entry) {
    return gen::parse_formula_knobs(entry.knobs);
  };
  std::string reason;
  const tuning::Entry* entry = find_tuning(flags, entries, query, backend, knobs_of, reason);
  if (entry == nullptr) return {};
  return {.knobs = knobs_of(*entry), .chosen_by = reason};
}

// load(name, file, the types of the values that the formula gives it)
gen::UserReducers load_reducers(const FormulaSpec& spec, const auto& load) {
  gen::UserReducers reducers;
  for (const auto& [name, file] : spec.source.reducers) {
    std::set<core::Type> types;
    for (const formula::Statement& statement : spec.forward().statements) {
      if (statement.reduction && statement.reduction->user_name == name) {
        types.insert(statement.value.type);
      }
    }
    reducers[name] = load(name, file, types);
  }
  return reducers;
}

Rows support_of(const FormulaSpec& spec, core::Backend backend) {
  uint32_t packed = core::info(core::Type::i32).bit();  // orders and offsets
  uint32_t ids = packed;
  for (const core::Recipe::Tensor& tensor : spec.functions.back().signature.tensors) {
    packed |= core::info(tensor.type).bit();
  }
  for (const formula::Tensor& tensor : spec.forward().tensors) {
    if (tensor.range >= 0) ids |= core::info(tensor.type).bit();
  }
  return support_rows(backend, packed, ids);
}

void write_part(const Flags& flags, const FormulaSpec& spec, const Target& target) {
  const fs::path part = fs::absolute(*flags.part);
  const gen::UserReducers reducers =
      load_reducers(spec, [&](const std::string& name, const fs::path& file, const auto& types) {
        return keep_reducer(file, part.parent_path() / (inert(name) + ".reducer"), types);
      });
  const auto [module, recipe] =
      gen::compile_formula({"formula", spec.forward(), target.backend, target.halide,
                            choose_knobs(flags, spec, target.backend).knobs, reducers});
  const TemporaryFolder work;
  module.compile({{Halide::OutputFileType::object, (work / "formula.o").string()}});
  save(part, jit::encode(jit::Compiled{recipe, load(work / "formula.o")}));
}

// Its `table` is its recipe.
gen::Compiled compile_module(const gen::FormulaJob& job) {
  const auto [module, recipe] = gen::compile_formula(job);
  gen::Compiled compiled{module, core::serialize(recipe), {}};
  for (const auto& kernel : recipe.kernels) compiled.gpu_sources.push_back(kernel.source);
  return compiled;
}

}  // namespace

void build_formula(const Flags& flags) {
  const FormulaSpec spec(flags);
  const std::vector<Target> targets = read_targets(flags);
  if (flags.part) return write_part(flags, spec, targets.front());

  Library library(flags, targets.front());
  std::vector<FormulaProduct> products(spec.functions.size());
  products[0] = choose_knobs(flags, spec, targets.front().backend);
  if (products.size() > 1) products[1].knobs = products[0].knobs.for_derivatives();
  const gen::UserReducers reducers =
      load_reducers(spec, [&](const std::string&, const fs::path& file, const auto& types) {
        return library.add_reducer(file, types);
      });

  for (size_t i = 0; i < products.size(); ++i) {
    for (const Target& target : targets) {
      library.add_module([&, i](const std::string& symbol) {
        return compile_module({symbol, spec.functions[i].program, target.backend, target.halide,
                               products[i].knobs, reducers});
      });
    }
  }
  for (const Target& target : targets) {
    library.add_module([&](const std::string& symbol) {
      return gen::compile({symbol, support_of(spec, target.backend), {target.halide}});
    });
  }

  std::vector<Table> support;
  for (size_t module = 0; const std::string& table : library.compile()) {
    if (const size_t function = module / targets.size(); function < products.size()) {
      products[function].recipes.push_back(core::deserialize(table));
    } else {
      support.push_back({library.symbol(module), table});
    }
    ++module;
  }
  publish_formula(library, spec, targets, products, support);
}

}  // namespace segfold::build

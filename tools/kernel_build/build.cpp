#include "tools/kernel_build/build.hpp"

#include <span>

#include "generators/compiler/formula.hpp"
#include "generators/compiler/stock.hpp"
#include "runtime/internal.hpp"
#include "runtime/jit/request.hpp"
#include "runtime/schema/names.hpp"
#include "schedules/table/formula_space.hpp"
#include "tools/common/fail.hpp"
#include "tools/kernel_build/c_text.hpp"
#include "tools/kernel_build/interface.hpp"
#include "tools/kernel_build/known.hpp"
#include "tools/kernel_build/reducer.hpp"
#include "tools/kernel_build/shapes.hpp"

namespace segfold::build {
namespace {

// More are compiled as two jobs, side by side, at the price of a second copy of shared stages.
constexpr size_t kRowsInOneJob = 4;

gen::Fixed fixed_of(const Spec& spec) {
  gen::Fixed fixed;
  const bool search = spec.op->form.plan == core::Plan::search;
  const bool knows_mode =
      spec.empty_value && std::ranges::all_of(core::kOptions, [&](const core::Option& option) {
        return option.mode == 0 || spec.numbers[option];
      });
  // Given a constant side, a float query's test for NaN moves into the loop over the table.
  if (knows_mode && !(search && core::info(spec.type).is_float())) {
    fixed.mode = core::meaning_of(*spec.op, spec.type, spec.options()).mode;
  }
  if (!search && !spec.op->reduces_segments()) return fixed;
  const Calls calls = Calls::all(spec);
  const int64_t width = calls.only(&core::Causes::width).value_or(0);
  const int64_t length = calls.only(&core::Causes::length).value_or(0);
  if (width > 0 && width <= core::kWholeRow) fixed.width = static_cast<int>(width);
  if (search && length > 0) fixed.length = static_cast<int>(length);
  if (!search) fixed.indexed = spec.reads_through_index();
  return fixed;
}

Outline outline_in(const gen::Context& context) {
  return [context](const gen::VariantSpec& row) {
    const gen::Subject subject(row, {}, context);
    return core::Variant{.backend = row.backend,
                         .family = row.family,
                         .strategy = row.strategy,
                         .types = row.types,
                         .knobs = gen::plan_knobs(row),
                         .state = gen::layout_of(subject.reducer()),
                         .copy = gen::layout_of(subject.copy_reducer())};
  };
}

gen::Knobs formula_knobs(std::string_view schedule) {
  return gen::parse_formula_knobs(schedule.substr(schedule.find(':') + 1));
}

// load(name, file, the types of the values that the formula gives it)
gen::UserReducers load_reducers(const Spec& spec, const auto& load) {
  gen::UserReducers reducers;
  for (const auto& [name, file] : spec.source ? spec.source->reducers : tools::Assignments()) {
    std::set<core::Type> types;
    for (const formula::Statement& statement : spec.formulas[0].program.statements) {
      if (statement.reduction && statement.reduction->user_name == name) {
        types.insert(statement.value.type);
      }
    }
    reducers[name] = load(name, file, types);
  }
  return reducers;
}

// A table of one variant, which the registry knows by the formula's name.
gen::LoweredTable lower_named(const gen::FormulaJob& job, const std::string& name,
                              core::Recipe& recipe) {
  gen::LoweredTable table{job.symbol, job.target};
  recipe = gen::lower_formula(job, table.kernels);
  std::string kernels, bytes;
  for (const auto& kernel : std::exchange(recipe.kernels, {})) kernels += kernel.name + "_kernel, ";
  for (const unsigned char byte : core::serialize(recipe)) bytes += fmt::format("\\{:03o}", byte);
  table.definitions = fmt::format(R"(static const Kernel kernels[] = {{{}{{}}}};
static const StockFormula formula = {{"{}", "{}", {}, kernels}};
)",
                                  kernels, name, bytes, bytes.size() / 4);
  table.variants = {fmt::format(
      R"({{"{0}.formula", "", Backend::{0}, Family::formula, Strategy::formula, ~0U, {{}}, {{}}, {{}}, {{}}, {{}}, {{}}, &formula}})",
      core::name_of(job.backend))};
  return table;
}

class Builder {
 public:
  explicit Builder(const Flags& flags)
      : flags_(flags),
        spec_(read_spec(flags)),
        targets_(read_targets(flags)),
        library_(flags, targets_.front()) {}

  void build() {
    if (!spec_.reducer.empty()) custom_ = library_.add_reducer(flags_.reducers[0], {spec_.type});
    reducers_ = load_reducers(spec_, [&](const auto&, const fs::path& file, const auto& types) {
      return library_.add_reducer(file, types);
    });
    for (const Target& target : targets_) {
      product_.parts.push_back({target.halide.to_string(), target.backend});
      spec_.source ? add_formulas(target) : spec_.takes_steps ? add_steps(target) : choose(target);
    }
    // These move bits and serve any call, so the least target's will do for all.
    const Rows support = add_support(targets_.back());
    if (spec_.has_fixed_ids) product_.grouped = group_fixed_ids(spec_, product_.parts);
    product_.modules = library_.compile();
    size_workspace(support);
    publish(library_, spec_, product_);
  }

 private:
  // That of --variant or --tuning, if any. `read` throws std::invalid_argument for a bad one.
  Flag schedule_for(const Target& target, const std::function<void(std::string_view)>& read) {
    std::string reason = flags_.variant ? "--variant" : "";
    Flag schedule = flags_.tuning ? tuned_schedule(flags_, spec_, target.backend, read, reason)
                                  : flags_.variant;
    product_.chosen_by = schedule ? reason : spec_.source ? "the defaults" : "the kernel table";
    return schedule;
  }

  [[nodiscard]] gen::Context context_of(const Target& target) const {
    const bool is_fitted = !spec_.source && !spec_.takes_steps;
    return {target.halide, is_fitted ? fixed_of(spec_) : gen::Fixed(), custom_};
  }

  // `segfold tune` measures only the first.
  void add_formulas(const Target& target) {
    gen::Knobs knobs = formula_knobs(schedule_for(target, formula_knobs).value_or("-"));
    for (const Formula& each : spec_.formulas) {
      const size_t module = library_.add_module([&, knobs](const auto& symbol, auto& recipe) {
        return lower_named({symbol, each.program, target.backend, target.halide, knobs, reducers_},
                           each.name, recipe);
      });
      product_.parts.back().formulas.push_back({knobs, module});
      knobs = for_derivatives(knobs);
    }
  }

  void choose(const Target& target) {
    const gen::Context context = context_of(target);
    const Chooser chooser(spec_, target.backend, outline_in(context));
    const Flag schedule =
        schedule_for(target, [&](std::string_view text) { std::ignore = chooser.parse(text); });
    Rows& rows = product_.parts.back().rows;
    rows = !schedule        ? chooser.by_default()
           : flags_.variant ? Rows{chooser.parse(*schedule)}
                            : chooser.preferring(chooser.parse(*schedule));

    const std::span<const gen::VariantSpec> all = rows;
    const size_t first = all.size() > kRowsInOneJob ? all.size() / 2 : all.size();
    add_job(all.first(first), context);
    add_job(all.subspan(first), context);
  }

  // The library's own kernels for the operator and type, which serve any call.
  void add_steps(const Target& target) {
    const core::Route route = spec_.route(spec_.numbers["skip_nan"] == 1);
    const uint32_t working = core::info(route.working).bit();
    Rows& rows = product_.parts.back().rows;
    if (!route.by_formula && spec_.op->family != core::Family::ids)
      rows = gen::read_table(gen::stock_table(), {target.backend, spec_.op->family, working});
    add_job(rows, context_of(target));
    library_.add_module([&, route](const std::string& symbol, auto&) {
      return gen::lower(gen::StockJob{.symbol = symbol,
                                      .backend = target.backend,
                                      .target = target.halide,
                                      .operators = {spec_.op},
                                      .types = core::info(spec_.type).bit(),
                                      .result = route.result,
                                      .stages = false});
    });
  }

  Rows add_support(const Target& target) {
    Rows rows = support_rows(spec_, target.backend);
    std::erase_if(rows, [&](const gen::VariantSpec& row) {  // group_segments has it
      return !spec_.takes_steps && row.family == spec_.op->family && row.type == spec_.type;
    });
    add_job(rows, context_of(target));
    return rows;
  }

  void add_job(std::span<const gen::VariantSpec> rows, const gen::Context& context) {
    if (rows.empty()) return;
    library_.add_module([all = Rows(rows.begin(), rows.end()), context](const auto& symbol, auto&) {
      return gen::lower(gen::Job{symbol, all, context});
    });
  }

  void size_workspace(const Rows& support) {
    if (spec_.source || spec_.takes_steps || !has_fixed_shapes(spec_)) return;
    if (core::is_gpu(product_.backend()) || targets_.size() > 1) return;
    Rows rows = product_.parts[0].rows;
    rows.insert(rows.end(), support.begin(), support.end());
    const int threads = spec_.options().threads;
    product_.workspace_threads = threads > 0 ? threads : core::default_threads();
    product_.workspace_bytes = workspace_bytes(spec_, rows, outline_in(context_of(targets_[0])),
                                               product_.workspace_threads);
  }

  const Flags& flags_;
  Spec spec_;
  std::vector<Target> targets_;
  Library library_;
  gen::MakeReducer custom_ = nullptr;
  gen::UserReducers reducers_;
  Product product_;
};

void write_part(const Flags& flags) {
  const Spec spec = read_spec(flags);
  const Target target = read_targets(flags).front();
  const fs::path part = fs::absolute(*flags.part);
  if (!spec.source) return void(keep_reducer(flags.reducers.at(0), part, {spec.type}));
  const gen::UserReducers reducers =
      load_reducers(spec, [&](const std::string& name, const fs::path& file, const auto& types) {
        return keep_reducer(file, part.parent_path() / (inert(name) + ".reducer"), types);
      });
  const auto [module, recipe] =
      gen::compile_formula({"formula", spec.formulas[0].program, target.backend, target.halide,
                            formula_knobs(flags.variant.value_or("-")), reducers});
  const TemporaryFolder work;
  module.compile({{Halide::OutputFileType::object, (work / "formula.o").string()}});
  save(part, jit::encode(jit::Compiled{recipe, load(work / "formula.o")}));
}

}  // namespace

void build_kernel(const Flags& flags) try {
  flags.part ? write_part(flags) : Builder(flags).build();
} catch (const Halide::Error& error) {
  tools::fail("Halide cannot compile {}: {}", flags.name, error.what());
}

}  // namespace segfold::build

#include "tools/kernel_build/build.hpp"

#include <span>

#include "generators/compiler/formula.hpp"
#include "generators/compiler/stock.hpp"
#include "runtime/internal.hpp"
#include "runtime/jit/request.hpp"
#include "runtime/schema/names.hpp"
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

// An operator with a user's reducer may be given any schedule that a maximum has. Of that, a
// formula can follow some knobs.
formula::Schedule formula_schedule(const Spec& spec, core::Backend backend, std::string_view text,
                                   bool is_strict) {
  using formula::Setting;
  constexpr std::string_view kStrategy = "formula:";
  if (text.starts_with(kStrategy))
    return formula::Schedule::parse(text.substr(kStrategy.size()), is_strict);
  if (spec.source || text.find('=') < text.find_first_of(":, "))
    return formula::Schedule::parse(text, is_strict);
  const gen::Knobs knobs =
      parse_variant(text, {backend, core::Family::extreme, spec.types[0]}).knobs;
  formula::Settings settings = {{Setting::accumulators, knobs.tile / 32},
                                {Setting::prefetch, knobs.prefetch},
                                {Setting::chunk, knobs.chunk},
                                {Setting::block, core::is_gpu(backend) ? knobs.block : 0}};
  std::erase_if(settings, [](const auto& each) { return !allows(each.first, each.second); });
  return formula::Schedule::parse(print(settings));
}

// load(name, file, the types of the values that the formula gives it)
gen::UserReducers load_reducers(const Spec& spec, const auto& load) {
  gen::UserReducers reducers;
  for (const auto& [name, file] : spec.reducers) {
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

class Builder {
 public:
  explicit Builder(const Flags& flags)
      : flags_(flags),
        spec_(read_spec(flags)),
        targets_(read_targets(flags)),
        library_(flags, targets_.front()) {}

  void build() {
    reducers_ = load_reducers(spec_, [&](const auto&, const fs::path& file, const auto& types) {
      return library_.add_reducer(file, types);
    });
    for (const Target& target : targets_) {
      product_.parts.push_back({target.halide.to_string(), target.backend});
      if (!spec_.formulas.empty()) add_formulas(target);
      if (spec_.takes_steps) add_steps(target);
      if (is_fitted()) choose(target);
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
    product_.chosen_by = schedule ? reason : is_fitted() ? "the kernel table" : "the defaults";
    return schedule;
  }

  // Whether it has rows of the kernel table that are chosen, and compiled, for what is fixed.
  [[nodiscard]] bool is_fitted() const { return spec_.formulas.empty() && !spec_.takes_steps; }

  [[nodiscard]] gen::Context context_of(const Target& target) const {
    return {target.halide, is_fitted() ? fixed_of(spec_) : gen::Fixed()};
  }

  void add_formulas(const Target& target) {
    const auto read = [&](std::string_view text) {
      return formula_schedule(spec_, target.backend, text, !flags_.tuning);
    };
    formula::Schedule schedule = read(schedule_for(target, read).value_or("formula:-"));
    if (flags_.schedule) {
      schedule = tools::read_schedule(*flags_.schedule);
      product_.chosen_by = "--schedule";
      const std::string heading = heading_of(spec_.formulas.back().program);
      if (!flags_.gradient.empty() && !schedule.inputs.empty() &&
          !schedule.sections.contains(heading))
        schedule.fail(schedule.inputs.begin()->second,
                      "this kernel's heading is '" + heading + ":'");
    }
    for (const Formula& each : spec_.formulas) {
      const size_t module = library_.add_module([&, schedule](const auto& symbol, auto& recipe) {
        gen::LoweredTable table{symbol, target.halide};
        gen::FormulaJob job{symbol,        each.program, target.backend,
                            target.halide, schedule,     reducers_};
        if (std::ranges::count(flags_.emit, "stmt") > 0) job.listing = &table.listing;
        recipe = gen::add_formula(table, job, {each.name});
        return table;
      });
      product_.parts.back().formulas.push_back({schedule.only_for(each.program).text, module});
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
                                      .result = route.result});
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
    std::vector<const core::Recipe*> recipes;
    for (const auto& formula : product_.parts[0].formulas)
      recipes.push_back(&product_.modules[formula.module].recipe);
    const int threads = spec_.options().threads;
    product_.workspace_threads = threads > 0 ? threads : core::default_threads();
    product_.workspace_bytes = workspace_bytes(
        spec_, rows, recipes, outline_in(context_of(targets_[0])), product_.workspace_threads);
  }

  const Flags& flags_;
  Spec spec_;
  std::vector<Target> targets_;
  Library library_;
  gen::UserReducers reducers_;
  Product product_;
};

core::Recipe lower_part(const Flags& flags, const Target& target, gen::DistinctKernels& kernels) {
  Spec spec = flags.request ? Spec() : read_spec(flags);
  formula::Schedule schedule;
  if (flags.request) {
    const jit::Request request = jit::decode_request(load(*flags.request));
    spec.reducers = tools::read_assignments(flags.reducers, "--reducer", "NAME=FILE.cpp");
    std::vector<std::string> names;
    for (const auto& [name, file] : spec.reducers) names.push_back(name);
    spec.formulas.push_back({.program = jit::program_of(request, names)});
    schedule = request.schedule;
  } else if (!spec.formulas.empty()) {
    schedule = formula_schedule(spec, target.backend, *flags.variant, false);
  } else {
    const gen::VariantSpec row =
        parse_variant(*flags.variant, {target.backend, spec.op->family, spec.types[0]});
    const core::Variant outline = outline_in({target.halide})(row);
    core::Recipe recipe{.stages = {{.state = outline.state, .copy = outline.copy}}};
    for (const size_t stage : flags.stages) {
      const gen::Subject subject{row, gen::stages_of(row).at(stage), {target.halide}};
      recipe.kernels.push_back({kernels.add(gen::generate(subject, flags.name)), ""});
    }
    return recipe;
  }
  const fs::path folder = fs::absolute(*flags.part).parent_path();
  const gen::UserReducers reducers =
      load_reducers(spec, [&](const std::string& name, const fs::path& file, const auto& types) {
        return keep_reducer(file, folder / (inert(name) + ".reducer"), types);
      });
  return gen::lower_formula(
      {flags.name, spec.formulas[0].program, target.backend, target.halide, schedule, reducers},
      kernels);
}

void write_part(const Flags& flags) {
  const Target target = read_targets(flags).front();
  gen::DistinctKernels kernels;
  core::Recipe recipe = lower_part(flags, target, kernels);
  const Halide::Module module = gen::module_for(recipe, kernels, target.halide);
  const TemporaryFolder work;
  module.compile({{Halide::OutputFileType::object, (work / "formula.o").string()}});
  save(*flags.part, jit::encode(jit::Compiled{recipe, load(work / "formula.o")}));
}

}  // namespace

void build_kernel(const Flags& flags) try {
  flags.part ? write_part(flags) : Builder(flags).build();
} catch (const Halide::Error& error) {
  tools::fail("Halide cannot compile {}: {}", flags.name, error.what());
}

}  // namespace segfold::build

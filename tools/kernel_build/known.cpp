#include "tools/kernel_build/known.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <stdexcept>

#include "runtime/internal.hpp"
#include "runtime/schema/names.hpp"
#include "schedules/table/strategies.hpp"
#include "tools/kernel_build/shapes.hpp"

namespace segfold::build {
namespace {

// A formula has both strategies.
bool has_strategy(const std::vector<Part>& parts, core::Strategy strategy) {
  return std::ranges::any_of(parts, [&](const Part& part) {
    return !part.formulas.empty() ||
           std::ranges::count(part.rows, strategy, &gen::VariantSpec::strategy) > 0;
  });
}

core::Conditions view(const std::vector<core::Condition>& conditions) {
  return {conditions.data(), static_cast<int>(conditions.size())};
}

// A tensor that may have several types has the entry's, if that is among them.
tuning::Problem problem_like(const tuning::Problem& tuned, const Spec& spec) {
  tuning::Problem problem{.op = spec.op,
                          .segments = spec.numbers["num_segments"].value_or(tuning::kFree),
                          .axes = SampleCall(spec, 1).call().axes};
  for (const auto& [name, file] : spec.reducers)
    problem.reducer = std::filesystem::path(file).filename();
  if (!spec.axes || spec.shapes[0].rank == kFree) problem.axes = tuned.axes;
  for (int slot = 0; slot < core::kInputs && spec.has(slot); ++slot) {
    core::Type type = core::kTypes[std::countr_zero(spec.types[slot])].type;
    if (const auto& input = tuned.inputs[slot]) {
      const bool suits = (spec.types[slot] & core::info(input->type).bit()) != 0;
      if (suits || (slot == 1 && spec.has_fixed_ids)) type = input->type;
    }
    problem.inputs[slot] = tuning::Input{type, {spec.shapes[slot].rank, spec.shapes[slot].extents}};
  }
  return problem;
}

// What the kernel leaves free must not keep an entry from matching, so that is changed in them.
tuning::Problem problem_among(std::vector<tuning::Entry>& entries, const Spec& spec) {
  if (const auto& source = spec.source)
    return tuning::problem_of(print(source->program), spec.formulas[0].signature, source->given);
  tuning::Problem problem = problem_like({}, spec);
  for (tuning::Entry& entry : entries) {
    const tuning::Problem open = problem_like(entry.problem, spec);
    if (open.axes == entry.problem.axes) entry.problem.axes = problem.axes;
    for (int slot = 0; slot < core::kInputs; ++slot) {
      auto& input = entry.problem.inputs[slot];
      if (!input || !spec.has(slot) || input->type != open.inputs[slot]->type) continue;
      input->type = problem.inputs[slot]->type;
    }
  }
  return problem;
}

}  // namespace

Grouped group_fixed_ids(const Spec& spec, const std::vector<Part>& parts) {
  const core::HostIds ids{spec.fixed_ids.data(), core::Type::i64, std::ssize(spec.fixed_ids)};
  const int64_t segments = *spec.numbers["num_segments"];
  if (spec.numbers["drop_large_ids"] == 0) core::check_ids_below(ids, segments);
  Grouped grouped{.words = std::vector<int32_t>(segments + 1)};
  std::vector<int32_t>& words = grouped.words;
  if (spec.op->keys() == core::Role::sorted_ids) {
    core::offsets_of_sorted(ids, segments, words.data());
    return grouped;
  }
  if (has_strategy(parts, core::Strategy::gather)) {
    grouped.order_at = std::ssize(words);
    words.resize(words.size() + ids.count);
    std::vector<uint32_t> counts(segments + 1);
    core::group_ids(ids, segments, 1, counts.data(), words.data() + grouped.order_at, words.data());
  }
  if (has_strategy(parts, core::Strategy::scatter)) {
    grouped.ids_at = std::ssize(words);
    for (const int64_t id : spec.fixed_ids) {
      words.push_back(id >= 0 && id < segments ? static_cast<int32_t>(id) : -1);
    }
  }
  return grouped;
}

// Sizing a workspace launches nothing, so variants without kernels will do.
size_t workspace_bytes(const Spec& spec, const Rows& rows,
                       const std::vector<const core::Recipe*>& formulas, const Outline& outline,
                       int threads) {
  static constexpr core::Kernel kNoKernel{};
  std::vector<std::vector<core::Condition>> needs;
  std::vector<core::Variant> variants;
  for (const gen::VariantSpec& row : rows) {
    core::Variant& variant = variants.emplace_back(outline(row));
    variant.backend = core::Backend::baseline;
    variant.needs = view(needs.emplace_back(gen::needs_of(row, core::bytes_of(variant.state))));
    variant.when = view(row.when);
    std::ranges::fill(variant.stages, &kNoKernel);
  }
  std::deque<core::StockFormula> held;
  std::deque<std::vector<core::Kernel>> kernels;
  for (const core::Recipe* recipe : formulas) {
    kernels.emplace_back(recipe->kernels.size(), core::Kernel{.call = [](void**) { return 0; }})
        .emplace_back();
    held.push_back({.name = spec.op->formula, .kernels = kernels.back().data(), .recipe = recipe});
    variants.push_back(
        {.family = core::Family::formula, .types = core::kAllTypes, .formula = &held.back()});
  }
  const core::Table table{variants.data(), static_cast<int>(variants.size())};
  const core::Table* const tables = &table;
  const core::Registry registry{&tables, 1, nullptr, nullptr};
  const core::Catalog catalog(registry);

  const SampleCall sample(spec, 1);
  segfold_options options = spec.options();
  options.threads = threads;
  options.validate = spec.numbers["validate"] == 0 ? 0 : 1;
  if (!spec.empty_value) options.empty_value.kind = SEGFOLD_SCALAR_INT;
  core::Operation operation(catalog, *spec.op, core::read_signature(*spec.op, sample.raw()),
                            &options);
  const core::Groups groups{};
  if (spec.has_fixed_ids) operation.groups = &groups;
  return core::workspace_size(operation, sample.raw());
}

Flag tuned_schedule(const Flags& flags, const Spec& spec, core::Backend backend,
                    const std::function<void(std::string_view)>& read, std::string& reason) {
  const DLDevice device{backend == core::Backend::cuda     ? kDLCUDA
                        : backend == core::Backend::opencl ? kDLOpenCL
                                                           : kDLCPU,
                        0};
  std::vector<tuning::Entry> entries = tuning::read_file(*flags.tuning);
  tuning::Query query{problem_among(entries, spec), tuning::device_name(device),
                      tuning::hardware_name(device), spec.options().threads};
  const auto schedule_of = [](const tuning::Entry& entry) {
    return entry.strategy + ':' + entry.knobs;
  };
  const auto usable = [&](const tuning::Entry& entry) { read(schedule_of(entry)); };
  if (!flags.targets.empty() && tuning::find_readable(entries, query, nullptr, usable) == nullptr) {
    query.hardware = {};
  }
  const tuning::Entry* entry = tuning::find_readable(entries, query, &reason, usable);
  if (entry != nullptr) return schedule_of(*entry);
  fmt::print(stderr, "segfold: warning: no entry of {} matches, so {} gets the defaults\n{}{}",
             *flags.tuning, flags.name, reason, reason.empty() ? "" : "\n");
  return std::nullopt;
}

}  // namespace segfold::build

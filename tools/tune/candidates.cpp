#include "tools/tune/candidates.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "schedules/table/space.hpp"
#include "schedules/table/strategies.hpp"
#include "tools/common/fail.hpp"
#include "tools/tune/explorer.hpp"

namespace segfold::tune {
namespace {

using Specs = std::vector<gen::VariantSpec>;

Specs table_rows(const Subject& subject, core::Backend backend) {
  return gen::read_table(gen::stock_table(), {backend, subject.base.family, subject.base.types});
}

// Any variant of a schedule's family and type tells the size of its state.
Specs serving(const Subject& subject, const gen::KnobSpace& space, core::Backend backend) {
  gen::VariantSpec base = subject.base;
  base.backend = backend;
  Specs specs = gen::schedules_in(space, base);
  core::Variant model = *subject.on_cpu;
  model.strategy = space.strategy;
  const auto hold = [&](const std::vector<core::Condition>& conditions) {
    return subject.causes.unmet({conditions.data(), static_cast<int>(conditions.size())}, model) ==
           nullptr;
  };
  std::erase_if(specs, [&](const gen::VariantSpec& spec) {
    return !hold(spec.when) || !hold(gen::needs_of(spec, core::bytes_of(model.state)));
  });
  return specs;
}

Candidate stock_candidate(const Subject& subject, const core::Variant& variant) {
  for (const gen::VariantSpec& row : table_rows(subject, variant.backend)) {
    if (row.full_name() == variant.name) return {row, &variant, variant.name};
  }
  tools::fail("the kernel table has no variant {}", variant.name);
}

}  // namespace

std::string Candidate::knobs() const {
  return spec.strategy == core::Strategy::formula ? lines.print() : gen::to_string(spec.knobs);
}

std::string Candidate::schedule() const {
  return fmt::format("{} {}", core::name_of(spec.strategy), knobs());
}

std::string Candidate::kernel_name() const {
  if (spec.strategy == core::Strategy::formula)
    return fmt::format("formula_{:016x}", hash_of(knobs()));
  gen::StageSpec main = gen::stages_of(spec).front();
  main.knobs.sweep = spec.knobs.sweep;
  main.knobs.count_first = spec.knobs.count_first;
  return fmt::format("{}_{}{}", core::name_of(spec.strategy), gen::to_string(main.knobs),
                     main.is_cut ? "_cut" : "");
}

Candidate formula_candidate(const Subject& subject, core::Backend backend,
                            const formula::Schedule& schedule) {
  Candidate candidate{.spec = subject.base,
                      .lines = formula::Schedule::parse(schedule.print(), false)};
  candidate.spec.backend = backend;
  if (candidate.knobs() == "-") candidate.name = "formula";
  return candidate;
}

Candidates space_of(const Subject& subject, core::Backend backend) {
  Candidates candidates;
  Explorer explorer(subject, !core::is_gpu(backend));
  std::set<std::string> seen;
  for (int sweep = 0; subject.is_formula() && sweep < Explorer::kSweeps; ++sweep) {
    for (const formula::Schedule& schedule : explorer.sweep()) {
      if (seen.insert(schedule.print()).second)
        candidates.push_back(formula_candidate(subject, backend, schedule));
    }
  }
  for (const gen::KnobSpace& space : gen::spaces_of(subject.base.family, core::is_gpu(backend))) {
    for (const auto& spec : serving(subject, space, backend)) candidates.push_back({spec});
  }
  return candidates;
}

Candidates candidates_of(const Subject& subject, core::Backend backend) {
  if (subject.is_formula()) return space_of(subject, backend);
  const core::Variants stock = stock_variants(subject);
  const core::Variant* by_default = core::default_variant(stock, subject.causes);
  if (by_default == nullptr) tools::fail("no stock variant can serve this call");
  Candidates all = {stock_candidate(subject, *by_default)};
  for (const core::Variant* variant : stock) {
    if (subject.causes.allow(*variant)) all.push_back(stock_candidate(subject, *variant));
  }
  std::ranges::move(space_of(subject, backend), std::back_inserter(all));

  Candidates candidates;
  std::set<std::string> schedules;
  std::map<std::string, const core::Variant*> kernels;
  for (Candidate& candidate : all) {
    if (!schedules.insert(candidate.schedule()).second) continue;
    const core::Variant*& shared = kernels[candidate.kernel_name()];
    if (candidate.is_stock()) shared = candidate.kernels;
    candidate.kernels = shared;
    candidates.push_back(std::move(candidate));
  }
  return candidates;
}

core::Variants stock_variants(const Subject& subject) {
  const core::Variants all = stock_catalog().variants(
      subject.device.device_type, subject.base.family, subject.inputs()[0].type());
  if (all.empty())
    tools::fail("this build has no kernels for {}", tuning::device_name(subject.device));
  return all.first(std::ranges::count_if(
      all, [&](const core::Variant* one) { return one->backend == all.front()->backend; }));
}

// Most of a variant's kernels do not depend on its knobs, and compiling is most of a trial's cost.
std::vector<size_t> own_stages(const Subject& subject, const Candidate& candidate) {
  const Specs rows = table_rows(subject, candidate.spec.backend);
  const auto lender = std::ranges::find(rows, candidate.spec.strategy, &gen::VariantSpec::strategy);
  const auto lent = lender != rows.end() ? gen::stages_of(*lender) : std::vector<gen::StageSpec>();
  const core::Stage unused =
      subject.out_type == core::Type::i32 ? core::Stage::search64 : core::Stage::search32;
  const std::vector<gen::StageSpec> stages = gen::stages_of(candidate.spec);
  std::vector<size_t> own;
  for (size_t i = 0; i < stages.size(); ++i) {
    const auto same = std::ranges::find(lent, stages[i].stage, &gen::StageSpec::stage);
    const bool is_lent = i > 0 && same != lent.end() && same->knobs == stages[i].knobs;
    if (!is_lent && stages[i].stage != unused) own.push_back(i);
  }
  return own;
}

void print_spaces(core::Family family, core::Backend backend, const Subject* subject) {
  for (const gen::KnobSpace& space : gen::spaces_of(family, core::is_gpu(backend))) {
    fmt::print("{}: {}\n", core::name_of(space.strategy), space.summary);
    for (const auto& [member, values] : space.knobs) {
      const auto* knob = std::ranges::find(gen::kKnobNames, member, &gen::KnobName::member);
      fmt::print("  {:12} {}\n", knob->name, fmt::join(values, " "));
    }
    if (!space.when.empty()) fmt::print("  tried when {}\n", gen::to_string(space.when));
    if (subject != nullptr)
      fmt::print("  {} can serve this call\n", serving(*subject, space, backend).size());
  }
  if (family == core::Family::formula) {
    fmt::print("formula: each value has its own, where they apply\n");
    for (int number = 0; number < Explorer::kSweeps; ++number) {
      const auto setting = static_cast<formula::Setting>(number);
      std::string words;
      for (const int value : worth_trying(setting)) words += ' ' + print(setting, value);
      fmt::print(" {}\n", words);
    }
  }
  if (subject != nullptr)
    fmt::print("{} schedules for {}\n", space_of(*subject, backend).size(), subject->describe());
}

}  // namespace segfold::tune

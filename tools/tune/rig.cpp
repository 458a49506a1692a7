#include "tools/tune/rig.hpp"

#include <algorithm>
#include <cstring>
#include <deque>

#include "runtime/jit/loader.hpp"
#include "schedules/table/strategies.hpp"
#include "tools/bench/floor.hpp"
#include "tools/bench/timing.hpp"
#include "tools/common/fail.hpp"
#include "tools/common/folder.hpp"
#include "tools/reference/element.hpp"
#include "tools/reference/reference.hpp"

namespace segfold::tune {
namespace {

constexpr double kShortestSampleMs = 0.5;
constexpr int kNestRounds = 10;
constexpr unsigned char kPoison = 0x7b;  // a large number in every type, and neither 0 nor 1

// Another schedule may combine floats in another order. So they may differ by this share of the
// default's largest, leaving out infinities and the fills of empty segments.
template <class T>
constexpr double kTolerance = sizeof(T) == 2   ? 0x1p-6
                              : sizeof(T) == 4 ? 0x1p-10
                                               : 0x1p-30;

template <class T>
std::string difference(std::span<T> found, std::span<T> expected) {
  using reference::value_of;
  constexpr bool kIsFloat = !std::is_integral_v<T>;
  double largest = 0;
  for (size_t i = 0; kIsFloat && i < expected.size(); ++i) {
    const double size = std::abs(static_cast<double>(value_of(expected[i])));
    if (size < reference::highest<T>()) largest = std::max(largest, size);
  }
  for (size_t i = 0; i < found.size(); ++i) {
    const auto a = value_of(found[i]);
    const auto b = value_of(expected[i]);
    const double apart = std::abs(static_cast<double>(a) - static_cast<double>(b));
    if (reference::identical(a, b) || (kIsFloat && apart <= kTolerance<T> * largest)) continue;
    return fmt::format("element {} is {}, but the default gives {}", i, a, b);
  }
  return {};
}

jit::Compiled read_compiled(const Store& store, const Candidate& candidate, size_t part = 0) {
  return jit::decode_compiled(tools::load(store.paths_of(candidate)[part]));
}

// An operator's candidate as a variant, with all that that points to.
struct Loaded {
  Loaded(const Subject& subject, const Store& store, const Candidate& candidate) {
    if (candidate.kernels != nullptr) {
      variant = *candidate.kernels;
    } else {
      read(store, candidate);
      subject.is_formula() ? make_formula() : make_stages(subject, candidate);
    }
    variant.knobs = gen::plan_knobs(candidate.spec);
  }

  // A kernel's name ends with a hash of its code.
  [[nodiscard]] std::string code() const {
    const core::PlanKnobs& plan = variant.knobs;
    std::string text = fmt::format("{} {} {} {} {} {}", plan.chunk, plan.batch, plan.grain,
                                   plan.copies, plan.sweeps, plan.counts_first);
    for (const core::Kernel* kernel : variant.stages)
      text += kernel != nullptr ? std::strrchr(kernel->name, '_') : "-";
    for (const core::Recipe::Stage& stage : compiled.recipe.stages) {
      for (const core::Recipe::Variant& row : stage.variants)
        text += fmt::format(" {} {}", compiled.recipe.kernels[row.main].name, row.knobs.chunk);
    }
    return text;
  }

  void read(const Store& store, const Candidate& candidate) {
    compiled = read_compiled(store, candidate);
    const auto entries = object.emplace(compiled.object).entries(compiled.recipe);
    for (const auto& [name, source] : compiled.recipe.kernels)
      kernels.push_back(
          {name.c_str(), entries[kernels.size()], source.empty() ? nullptr : source.c_str()});
    kernels.emplace_back();
  }

  void make_formula() {
    formula = {.kernels = kernels.data(), .recipe = &compiled.recipe};
    variant = {.name = "candidate", .types = core::kAllTypes, .formula = &formula};
  }

  void make_stages(const Subject& subject, const Candidate& candidate) {
    const core::Variants stock = stock_variants(subject);
    const auto lender = std::ranges::find(stock, candidate.spec.strategy, &core::Variant::strategy);
    variant = lender != stock.end() ? **lender : *stock.front();
    variant.name = "candidate";
    variant.strategy = candidate.spec.strategy;
    variant.state = compiled.recipe.stages.at(0).state;
    variant.copy = compiled.recipe.stages.at(0).copy;
    needs = gen::needs_of(candidate.spec, core::bytes_of(variant.state));
    variant.needs = {needs.data(), static_cast<int>(needs.size())};
    const std::vector<gen::StageSpec> stages = gen::stages_of(candidate.spec);
    for (size_t k = 0; const size_t own : own_stages(subject, candidate))
      variant.stages[static_cast<int>(stages[own].stage)] = &kernels.at(k++);
  }

  jit::Compiled compiled;
  std::optional<jit::LoadedObject> object;
  std::vector<core::Kernel> kernels;
  std::vector<core::Condition> needs;
  core::StockFormula formula{};
  core::Variant variant{};
  const core::Variant* const address = &variant;
};

}  // namespace

// The trials time the library's default call, so whatever that misses is reported once.
Rig::Rig(const Subject& subject, const Store& store) : subject_(subject), store_(store) {
  if (subject.formula) {
    formula_job_.emplace(*subject.formula);
  } else {
    job_.emplace(subject.workload->request, subject.inputs());
    core::run_eager(operation_of(*job_), job_->call());
  }
}

Rig::Checked Rig::load_formula(const Candidate& candidate) {
  Checked made;
  for (size_t k = 0; k < subject_.formula->programs.size(); ++k) {
    const jit::Compiled compiled = read_compiled(store_, candidate, k);
    if (candidate.is_stock()) formula_job_->load(compiled, true).run(formula_job_->arguments(k));
    made.code += made.programs.emplace_back(&formula_job_->load(compiled, false))
                     ->code(formula_job_->arguments(k));
  }
  made.call = [this, programs = made.programs] {
    for (size_t k = 0; k < programs.size(); ++k) programs[k]->run(formula_job_->arguments(k));
  };
  return made;
}

Rig::Checked Rig::load_operator(const Candidate& candidate) {
  static auto& all = *new std::deque<Loaded>;
  const Loaded& loaded = all.emplace_back(subject_, store_, candidate);
  // The library has no operator for a user's reducer, but `first` is a formula of the same tensors.
  const core::Operator& op = subject_.is_formula()
                                 ? *core::find_operator(subject_.name() + "_first")
                                 : *subject_.problem.op;
  segfold_options options = job_->options();
  options.validate = 0;
  core::Operation operation(stock_catalog(), op, core::read_signature(op, job_->call()), &options);
  operation.forced = loaded.address;
  if (subject_.is_formula()) operation.variants = {&loaded.address, 1};
  return {[this, operation] { core::run_eager(operation, job_->call()); }, loaded.code()};
}

const std::vector<tools::HostTensor>& Rig::fetch_outputs() {
  return job_ ? job_->fetch_outputs() : formula_job_->fetch_results();
}

// The scalar reference knows no formula, so that is held to its default.
std::string Rig::fault() {
  if (!subject_.is_formula()) return reference::check(job_->on_host(), &job_->options());
  std::string found;
  for (size_t i = 0; const tools::HostTensor& output : fetch_outputs()) {
    if (i == defaults_.size()) {
      std::ranges::copy(output.bytes(),
                        defaults_.emplace_back(output.type(), output.shape()).bytes().begin());
    }
    reference::with_type(core::info(output.type()).dlpack(), [&]<class T>(T) {
      if (found.empty()) found = difference(output.elements<T>(), defaults_[i].elements<T>());
    });
    ++i;
  }
  return found;
}

double Rig::run(const Call& call, int repeats) const {
  const double seconds = bench::seconds_of([&] {
    for (int i = 0; i < repeats; ++i) call();
    if (subject_.device.device_type == kDLCUDA) tools::cuda_call("cuCtxSynchronize");
  });
  return 1000 * seconds / repeats;
}

// Otherwise a candidate that wrote nothing would pass on the result of the one before it.
void Rig::poison_outputs() {
  for (size_t i = 0; const tools::HostTensor& output : fetch_outputs()) {
    const std::span<std::byte> bytes = output.bytes();
    if (subject_.device.device_type != kDLCUDA) {
      std::ranges::fill(bytes, std::byte{kPoison});
    } else if (!bytes.empty()) {
      void* there = job_ ? job_->call().outputs[i]->data : formula_job_->on_device(i);
      tools::cuda_call("cuMemsetD8_v2", there, kPoison, bytes.size());
    }
    ++i;
  }
}

// Judging is slow, and most candidates give the same bits.
void Rig::judge_outputs() {
  std::vector<size_t> hashes;
  for (const tools::HostTensor& output : fetch_outputs()) hashes.push_back(hash_of(output));
  if (right_outputs_.contains(hashes)) return;
  if (const std::string why = fault(); !why.empty()) tools::fail("its result is wrong: {}", why);
  right_outputs_.insert(hashes);
}

void Rig::check(const Candidate& candidate) {
  if (checked_.contains(&candidate)) return;
  Checked made = job_ ? load_operator(candidate) : load_formula(candidate);
  poison_outputs();
  double ms = run(made.call, 1);
  judge_outputs();
  // A first call may also have loaded a GPU module.
  if (subject_.on_gpu() || ms < kShortestSampleMs) ms = run(made.call, 1);
  made.repeats = 1 + static_cast<int>(kShortestSampleMs / std::max(ms, 1e-4));
  checked_[&candidate] = std::move(made);
}

double Rig::time(const Candidate& candidate) {
  const Checked& checked = checked_.at(&candidate);
  return run(checked.call, checked.repeats);
}

// The least of several runs, as interference only ever adds time.
std::vector<double> Rig::nests(const Candidate& candidate) {
  using Clock = std::chrono::steady_clock;
  const Checked& checked = checked_.at(&candidate);
  std::vector<double> least;
  size_t nest = 0;
  Clock::time_point last;
  const std::function<void()> lap = [&] {
    if (subject_.device.device_type == kDLCUDA) tools::cuda_call("cuCtxSynchronize");
    const double ms = std::chrono::duration<double, std::milli>(Clock::now() - last).count();
    if (nest == least.size()) least.push_back(ms);
    least[nest] = std::min(least[nest], ms);
    ++nest;
    last = Clock::now();
  };
  for (int round = 0; round < kNestRounds * checked.repeats; ++round) {
    nest = 0;
    last = Clock::now();
    for (size_t k = 0; k < checked.programs.size(); ++k) {
      core::FormulaCall call = formula_job_->arguments(k);
      call.after_nest = &lap;
      checked.programs[k]->run(call);
    }
  }
  return least;
}

formula::Schedule Rig::schedule(const Candidate& candidate) const {
  formula::Schedule all;
  for (size_t k = 0; const core::PreparedFormula* program : checked_.at(&candidate).programs) {
    const std::string said = program->explain(formula_job_->arguments(k++));
    all.sections.merge(formula::Schedule::parse(said.substr(said.rfind("\n\n"))).sections);
  }
  return all;
}

double Rig::floor() {
  const bench::Bandwidth bandwidth(subject_.on_gpu(), subject_.threads);
  const double rate =
      bench::median({bandwidth.measure(), bandwidth.measure(), bandwidth.measure()});
  size_t bytes = 0;
  for (const auto* tensors : {&subject_.inputs(), &fetch_outputs()}) {
    for (const tools::HostTensor& tensor : *tensors) bytes += tensor.bytes().size();
  }
  return 1000 * static_cast<double>(bytes) / rate;
}

}  // namespace segfold::tune

#include "tools/tune/operator_subject.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/schema/names.hpp"
#include "schedules/table/strategies.hpp"
#include "tools/common/fail.hpp"
#include "tools/common/folder.hpp"
#include "tools/tune/compiler.hpp"
#include "tools/tune/store.hpp"

extern "C" int sgf_launch_grid();  // in runtime/exec/launch.cpp; only its address is used here

namespace segfold::tune {
namespace {

// Chooses nothing, but sees what the choice of a variant rests on.
class Onlooker final : public core::Tuning {
 public:
  explicit Onlooker(OperatorSubject& subject) : subject_(subject) {}

  const core::Variant* choose(const core::Operation& operation, const core::Call& call,
                              const core::Causes& causes, std::string* /*reason*/) const override {
    subject_.problem = tuning::problem_of(operation.op, operation.signature, call);
    subject_.causes = causes;
    // Explaining reads no values. It asks last about uneven ids, wherever a run would sample them.
    if (causes.hot > 0) {
      const core::IdSample sample = core::sample_keys(operation.op, call);
      subject_.causes.hot = sample.hot;
      subject_.causes.runs = sample.runs;
    }
    return nullptr;
  }

 private:
  OperatorSubject& subject_;
};

template <class Id>
std::map<std::string, double> statistics_of(std::span<Id> keys, int64_t segments, bool offsets) {
  std::vector<int32_t> lengths(segments);
  double runs = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (offsets) {
      if (i > 0) lengths[i - 1] = static_cast<int32_t>(keys[i] - keys[i - 1]);
    } else {
      if (keys[i] >= 0 && keys[i] < segments) ++lengths[keys[i]];
      if (i == 0 || keys[i] != keys[i - 1]) ++runs;
    }
  }
  std::map<std::string, double> statistics = {
      {"empty_segments", std::ranges::count(lengths, 0)},
      {"longest_segment", lengths.empty() ? 0 : std::max(0, std::ranges::max(lengths))}};
  if (runs > 0) statistics["mean_run"] = static_cast<double>(keys.size()) / runs;
  return statistics;
}

}  // namespace

void refuse_steps(std::string_view op) {
  tools::fail(
      "this call of {} has no schedule to choose, as it is a formula, converts a type (see "
      "--out-type), or has an axis or batches; write it as a formula to tune it",
      op);
}

const core::Catalog& stock_catalog() {
  static const core::Catalog catalog(core::stock_registry());
  return catalog;
}

core::Operation operation_of(const tools::Job& job, std::shared_ptr<const core::Tuning> tuning) {
  const core::Operator& op = core::operator_of(job.call());
  return {stock_catalog(), op, core::read_signature(op, job.call()), &job.options(),
          std::move(tuning)};
}

OperatorSubject::OperatorSubject(bench::Workload given, std::filesystem::path reducer)
    : workload(std::move(given)), reducer(std::move(reducer)) {
  device = tools::device_named(workload.request.device);
  compiler = tools::companion("segfold-tune-compiler");
  tools::Request request = workload.request;
  request.device = "cpu";
  tools::Job job(request, workload.inputs);
  const core::Operation operation = operation_of(job, std::make_shared<Onlooker>(*this));
  if (operation.route.by_formula || operation.route.converts || job.call().axis != 0 ||
      job.call().batch_dims != 0) {
    refuse_steps(request.op);
  }
  on_cpu = core::explain(operation, job.call()).variant;
  if (operation.op.form.plan == core::Plan::group)
    tools::fail("{} has no schedule to choose", request.op);
  out_type = job.fetch_outputs().front().type();
  if (!on_gpu()) threads = operation.threads;
  if (this->reducer.empty()) return;
  problem.op =
      core::find_operator(request.op.substr(0, request.op.rfind('_')), core::kCustomOperators);
  problem.reducer = this->reducer.filename();
  reducers = {this->reducer};
}

std::string OperatorSubject::describe() const {
  std::vector<std::string> inputs;
  inputs.reserve(workload.inputs.size());
  for (const auto& input : workload.inputs) {
    inputs.push_back(tools::describe(input.type(), input.shape()));
  }
  return fmt::format("{} of {}{}", op().name, fmt::join(inputs, ", "),
                     op().reduces_segments() ? fmt::format(" into {}", problem.segments) : "");
}

std::map<std::string, double> OperatorSubject::id_statistics() const {
  if (!op().reduces_segments()) return {};
  const tools::HostTensor& keys = workload.inputs[1];
  const bool offsets = op().keys() == core::Role::offsets;
  return keys.type() == core::Type::i32
             ? statistics_of(keys.elements<int32_t>(), problem.segments, offsets)
             : statistics_of(keys.elements<int64_t>(), problem.segments, offsets);
}

std::string OperatorSubject::fingerprint() const {
  const tools::Request& request = workload.request;
  std::string text = fmt::format("{} {} {} {} {} {}", describe(), request.device, threads,
                                 problem.axes, kernels_key(), request.empty_value.value_or(""));
  for (const core::Option& option : core::kOptions) {
    if (option.kind == core::Option::Kind::flag && request.numbers[option] == 1)
      text += tools::flag_of(option);
  }
  for (const auto& input : workload.inputs) {
    text += fmt::format(" {} {}", input.order() == tools::Order::c, hash_of(input));
  }
  return text;
}

std::string OperatorSubject::kernels_key() const {
  return fmt::format("{}-{}-{}{}", core::name_of(op().family), core::info(type()).name,
                     core::info(out_type).name,
                     reducer.empty() ? "" : fmt::format("-{:016x}", hash_of(tools::load(reducer))));
}

std::vector<std::string> OperatorSubject::compile_command(const Candidate& candidate,
                                                          const Store& store) const {
  const gen::VariantSpec& spec = candidate.spec;
  std::vector<std::string> command = {compiler, store.arch()};
  for (const std::string_view word :
       {core::name_of(spec.backend), core::name_of(spec.family), core::info(type()).name,
        core::info(out_type).name, core::name_of(spec.strategy)}) {
    command.emplace_back(word);
  }
  command.insert(command.end(), {gen::to_string(spec.knobs), store.path_of(candidate)});
  if (!reducer.empty()) command.emplace_back(store.folder() / kReducerLibrary);
  return command;
}

core::Variants OperatorSubject::stock_variants() const {
  const core::Variants all = stock_catalog().variants(device.device_type, op().family, type());
  return all.first(std::ranges::count_if(
      all, [&](const core::Variant* one) { return one->backend == all.front()->backend; }));
}

core::Variant OperatorSubject::load(const Candidate& candidate, const Store& store) const {
  const core::Variant* kernels = candidate.kernels;
  if (kernels == nullptr) {
    void* library = dlopen(store.path_of(candidate).c_str(), RTLD_NOW);
    void* launcher = library != nullptr ? dlsym(library, kLauncherSymbol) : nullptr;
    void* table = launcher != nullptr ? dlsym(library, kTableSymbol) : nullptr;
    if (table == nullptr) tools::fail("it cannot be loaded: {}", dlerror());
    *static_cast<int (**)()>(launcher) = sgf_launch_grid;
    kernels = static_cast<const core::Table*>(table)->variants;
  }
  core::Variant variant = *kernels;
  variant.knobs = gen::plan_knobs(candidate.spec);
  if (candidate.kernels != nullptr) return variant;

  const core::Variants stock = stock_variants();
  const auto lender = std::ranges::find(stock, variant.strategy, &core::Variant::strategy);
  for (int stage = 0; lender != stock.end() && stage < core::kStageCount; ++stage) {
    if (variant.stages[stage] == nullptr) variant.stages[stage] = (*lender)->stages[stage];
  }
  return variant;
}

}  // namespace segfold::tune

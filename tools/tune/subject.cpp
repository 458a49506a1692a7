#include "tools/tune/subject.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/schema/names.hpp"
#include "schedules/table/strategies.hpp"
#include "tools/common/fail.hpp"
#include "tools/common/folder.hpp"

namespace segfold::tune {
namespace {

// Chooses nothing, but sees what the choice of a variant rests on.
class Onlooker final : public core::Tuning {
 public:
  explicit Onlooker(Subject& subject) : subject_(subject) {}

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
  Subject& subject_;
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

Subject::Subject(bench::Workload given, const std::filesystem::path& reducer)
    : workload(std::move(given)), device(tools::device_named(workload->request.device)) {
  tools::Request request = workload->request;
  request.device = "cpu";
  tools::Job job(request, inputs());
  const core::Operation operation = operation_of(job, std::make_shared<Onlooker>(*this));
  const std::string form = request.op.substr(0, request.op.rfind('_'));
  if (!reducer.empty() && request.numbers["skip_nan"])
    tools::fail("{} does not take --skip-nan", form);
  if (operation.route.by_formula || operation.route.converts || job.call().axis != 0 ||
      job.call().batch_dims != 0) {
    refuse_steps(reducer.empty() ? request.op : form);
  }
  on_cpu = core::explain(operation, job.call()).variant;
  if (operation.op.form.plan == core::Plan::group)
    tools::fail("{} has no schedule to choose", request.op);
  out_type = job.fetch_outputs().front().type();
  if (!on_gpu()) threads = operation.threads;

  const core::TypeInfo& type = core::info(operation.type());
  if (reducer.empty()) {
    base.family = operation.op.family;
    base.strategy = on_cpu->strategy;
    base.type = *gen::kernel_type(base.family, type.type);
    base.types = type.bit();
    kernels_key =
        fmt::format("{}-{}-{}", core::name_of(base.family), type.name, core::info(out_type).name);
    return;
  }
  problem.op = core::find_operator(form, core::kReducerOperators);
  problem.reducer = reducer.filename();
  reducers = {reducer};
  const std::string all = describe() + request.empty_value.value_or("") + tools::load(reducer);
  kernels_key = fmt::format("{}-{:016x}", form, hash_of(all));
}

Subject::Subject(tools::FormulaCall given)
    : formula(std::move(given)),
      problem(formula->problem()),
      device(formula->device),
      threads(formula->threads) {
  std::string all;
  for (size_t k = 0; k < formula->programs.size(); ++k) {
    jit::Request request = formula->request(k, {}, {});
    request.text = problem.formula;
    all += encode(request);
  }
  for (const auto& [name, file] : formula->source.reducers)
    all += name + tools::load(reducers.emplace_back(file));
  kernels_key = fmt::format("formula-{:016x}", hash_of(all));
}

std::string Subject::describe() const {
  std::vector<std::string> each;
  for (const tools::HostTensor& input : inputs()) {
    each.push_back((formula ? formula->outline.tensors[each.size()].name + ' ' : "") +
                   tools::describe(input.type(), input.shape()));
  }
  const bool has_segments = workload && problem.op->reduces_segments();
  return fmt::format("{} of {}{}", formula ? "a formula" : name(), fmt::join(each, ", "),
                     has_segments ? fmt::format(" into {}", problem.segments) : "");
}

std::map<std::string, double> Subject::id_statistics() const {
  if (!workload || !problem.op->reduces_segments()) return {};
  const tools::HostTensor& keys = inputs()[1];
  const bool offsets = problem.op->keys() == core::Role::offsets;
  return keys.type() == core::Type::i32
             ? statistics_of(keys.elements<int32_t>(), problem.segments, offsets)
             : statistics_of(keys.elements<int64_t>(), problem.segments, offsets);
}

std::string Subject::fingerprint() const {
  std::string text = fmt::format("{} {} {} {} {}", describe(), tuning::device_name(device), threads,
                                 problem.axes, kernels_key);
  for (const tools::HostTensor& input : inputs())
    text += fmt::format(" {} {}", input.order() == tools::Order::c, hash_of(input));
  if (formula)
    return fmt::format("{} {} {}", text, fmt::join(formula->extents, ","), formula->grouped);
  for (const core::Option& option : core::kOptions) {
    if (option.kind == core::Option::Kind::flag && workload->request.numbers[option] == 1)
      text += tools::flag_of(option);
  }
  return text + workload->request.empty_value.value_or("");
}

std::vector<std::string> Subject::build_flags() const {
  std::vector<std::string> flags = {name(), "--nondeterministic=?",
                                    fmt::format("--type={}", core::info(inputs()[0].type()).name)};
  if (problem.op->takes_out_type())
    flags.push_back(fmt::format("--out-type={}", core::info(out_type).name));
  if (reducers.empty()) return flags;
  flags.push_back("--reducer=" + reducers[0].string());
  for (const tools::HostTensor& input : inputs()) {
    flags.push_back(input.shape().empty()
                        ? "--shape=scalar"
                        : fmt::format("--shape={}", fmt::join(input.shape(), ",")));
  }
  if (problem.inputs[core::kIndices]) flags.emplace_back("--indices");
  if (const auto& fill = workload->request.empty_value) flags.push_back("--empty-value=" + *fill);
  return flags;
}

}  // namespace segfold::tune

#include "runtime/plans/segment.hpp"

#include "runtime/exec/error.hpp"

namespace segfold::core {
namespace {

constexpr int64_t kLeastSampled = 1 << 15;  // ids: a sample costs a smaller call too much

}  // namespace

bool needs_counts(const Operation& operation) {
  const bool knows = operation.op.family == Family::extreme && info(operation.type()).is_float();
  return (operation.meaning.mode & kNoFill) == 0 && !knows;
}

IdSample sample_keys(const Operator& op, const Call& call) {
  const Tensor& keys = call.input(1);
  if (keys.data == nullptr || (info(keys.type).bit() & kIndexTypes) == 0) return {};
  if (op.keys() != Role::offsets) return sample_ids(keys);
  // Only short segments are ever scattered, and looking at these would cost more.
  return call.positions < 8 * call.segments ? sample_offsets(keys, call.positions) : IdSample{};
}

SegmentPlan::SegmentPlan(Planner& planner)
    : data_(planner, planner.call.input(0), planner.call.row_axes, Operand::Within::any_stride),
      positions_(planner.call.has_indices ? planner.call.input(kIndices).count : data_.rows()),
      finisher_(planner),
      lift_(data_, positions_, finisher_) {
  const Operation& operation = planner.operation;
  const Call& call = planner.call;
  const bool counted = needs_counts(operation);
  const bool unsorted = operation.op.keys() == Role::ids;
  if (positions_ * data_.width() > (int64_t{1} << 52)) {
    fail(SEGFOLD_LIMIT_EXCEEDED, "indices gather more than the limit, 2^52 elements");
  }
  const bool labelled =
      unsorted || (!call.has_indices && operation.groups == nullptr && !planner.on_gpu());
  IdSample sample;
  if (labelled && !planner.on_gpu() && positions_ >= kLeastSampled) {
    sample = planner.sample ? *planner.sample : sample_keys(operation.op, call);
  }
  const Variant& variant = planner.choose({
      .width = data_.width(),
      .rows = positions_,
      .length = static_cast<uint32_t>(positions_) /
                static_cast<uint32_t>(std::max<int64_t>(call.segments, 1)),
      .segments = call.segments,
      .unsorted = unsorted,
      .indexed = unsorted || call.has_indices,
      .dense = data_.stride() == data_.width(),
      .aligned = data_.step() == 1 && data_.starts_aligned() &&
                 ((data_.stride() | data_.width()) * data_.bytes()) % 16 == 0,
      .relaxed = operation.nondeterministic || operation.op.family == Family::extreme ||
                 !info(operation.type()).is_float(),
      .counted = counted,
      .labelled = labelled,
      .hot = sample.hot,
      .runs = sample.runs,
      .threads = operation.threads,
      .strided = data_.step() != 1,
      .caches = machine_caches(),
  });
  Problem problem{positions_, data_.width(), call.segments, data_.bytes()};
  if (variant.strategy == Strategy::gather) {
    const Operand& out = finisher_.out();
    const bool has_vectors = std::ranges::count(std::span(variant.needs.items, variant.needs.count),
                                                Cause::aligned, &Condition::cause) > 0;
    problem.completes =
        planner.on_gpu() && operation.peers == nullptr && !planner.bounding() &&
        (!has_vectors || (out.starts_aligned() && out.stride() * out.bytes() % 16 == 0));
    sweeps_ = variant.knobs.sweeps;
    grouping_.emplace(planner);
    const int64_t bytes = (positions_ + call.segments) * (data_.width() * data_.bytes() + 4);
    gather_.emplace(planner, variant, problem, planner.threads_for(bytes, variant.knobs.grain));
  } else if (labelled) {
    ids_ = IdOperand(planner, call.input(1));
    scatter_.emplace(
        planner, variant, problem,
        Scatter::Keys{operation.op.keys(), ids_.is_int32(), counted, operation.refuses_large_ids});
    lift_.carve_windows(planner, scatter_->threads());
  }
  if (operation.peers == nullptr) return;
  const auto gather = std::ranges::find(operation.variants, Strategy::gather, &Variant::strategy);
  sharing_.emplace(planner, **gather, problem, counted);
}

void SegmentPlan::run(const Run& run) const {
  data_.load(run);
  const auto reduce = [&](const SegmentSink& sink) {
    gather_ ? gather_->run(run, grouping_->run(run, /*in_place=*/sweeps_), lift_, sink)
            : scatter_->run(run, ids_, lift_, sink);
  };
  sharing_ ? sharing_->run(run, finisher_, reduce) : reduce(finisher_);
  finisher_.store(run);
}

}  // namespace segfold::core

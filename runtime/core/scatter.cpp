#include "runtime/core/scatter.hpp"

#include <cstring>
#include <span>

namespace segfold::core {
namespace {

constexpr int64_t kSlab = 2048;  // ids that are narrowed or counted at a time
constexpr int64_t kGap = 64;     // accumulators between two copies, which then share no cache line

// The greatest value of a cause in any call for which the operation could choose the variant.
int64_t most(const Operation& operation, const Variant& variant, Cause cause) {
  int64_t most = kMaxExtent;
  const bool by_default = operation.forced == nullptr && operation.tuning == nullptr &&
                          operation.variants.back()->strategy == Strategy::gather;
  for (const Conditions& list : {variant.needs, by_default ? variant.when : variant.needs}) {
    for (const Condition& condition : std::span(list.items, list.count)) {
      if (condition.cause == cause) most = std::min(most, condition.most);
    }
  }
  return most;
}

}  // namespace

Scatter::Scatter(Planner& planner, const Variant& variant, const Operand& data, bool counted)
    : variant_(variant),
      data_(data),
      segments_(planner.call.segments),
      counted_(counted),
      validate_(planner.operation.validate),
      ids_(planner, planner.call.input(1)) {
  const int64_t slots = segments_ + 1;
  const int threads =
      planner.threads_for(data.rows() * (data.width() * data.bytes() + 4), variant.knobs.grain);
  // A copy must be cleared and collected, which takes as many rows to repay as it has.
  copies_ = std::clamp<int64_t>(data.rows() / slots, 1, threads);
  pitch_ = slots * data.width() + kGap;

  int64_t all_slots = copies_ * slots;
  int64_t accumulators = copies_ * pitch_;
  if (planner.bounding()) {
    const int64_t size = bytes_of(variant.copy);
    const auto limit = [&](Cause cause) { return most(planner.operation, variant, cause); };
    const int64_t width =
        std::min({data.width(), limit(Cause::width), limit(Cause::state_bytes) / size});
    all_slots = std::clamp(data.rows(), slots, threads * slots);
    accumulators =
        std::min(all_slots * width, threads * (limit(Cause::copy_bytes) / size + width)) +
        threads * kGap;
  }
  state_ = planner.take(accumulators, variant.copy);
  if (counted) counts_ = planner.take(4 * all_slots);
  if (planner.on_gpu() && !ids_.is_int32()) narrowed_ = planner.take(4 * data.rows());
  tiles_ = SegmentTiles(
      planner, variant, data.width(),
      planner.threads_for(slots * data.width() * bytes_of(variant.copy), variant.knobs.grain));
}

// A row for each copy.
StateRows Scatter::copies(const Run& run) const {
  return {run.at(state_), &variant_.copy, 0, pitch_, copies_, pitch_};
}

void Scatter::launch(const Run& run, Part rows, const int32_t* ids, bool fresh,
                     int64_t copy) const {
  const int64_t width = data_.width();
  Launch(run, variant_.stage(Stage::scatter))
      .in(data_.at(run, rows.first), data_.bytes(), {{width}, {rows.count, data_.stride()}})
      .in(ids, rows.count)
      .int32(segments_)
      .int32(fresh ? 1 : 0)
      .out(copies(run).part(copy, 1, 0, pitch_).data(), bytes_of(variant_.copy),
           {{width}, {segments_ + 1, width}})
      .run();
}

void Scatter::fill_on_cpu(const Run& run, int64_t copy) const {
  const HostIds ids = ids_.on_cpu(run);
  const int64_t first = ids.count * copy / copies_;
  const int64_t end = ids.count * (copy + 1) / copies_;
  if (ids_.is_int32() && !counted_) {
    return launch(run, {first, end - first}, static_cast<const int32_t*>(ids.data) + first, true,
                  copy);
  }
  int32_t* counts = counted_ ? run.at<int32_t>(counts_) + copy * (segments_ + 1) : nullptr;
  if (counted_) std::fill_n(counts, segments_ + 1, 0);
  std::array<int32_t, kSlab> slots;
  for (int64_t row = first; row < end || row == first; row += kSlab) {
    const int64_t count = std::min(kSlab, end - row);
    narrow_ids(ids, row, count, segments_, slots.data());
    for (int64_t i = 0; counted_ && i < count; ++i) ++counts[slots[i]];
    launch(run, {row, count}, slots.data(), row == first, copy);
  }
}

void Scatter::fill_on_gpu(const Run& run) const {
  const auto* ids = reinterpret_cast<const int32_t*>(ids_.values().at(run));
  if (!ids_.is_int32()) {
    ids_.narrow(run, segments_, run.at<int32_t>(narrowed_));
    ids = run.at<int32_t>(narrowed_);
  }
  if (data_.rows() == 0) return launch(run, {0, 0}, ids, true, 0);
  Split(data_.rows(), kGpuSlab).for_each([&](Part rows) {
    launch(run, rows, ids + rows.first, rows.first == 0, 0);
  });
}

void Scatter::run(const Run& run, const SegmentSink& sink) const {
  ids_.values().load(run);
  if (std::vector<int64_t> copy; validate_) check_ids_below(ids_.on_host(run, copy), segments_);
  if (segments_ == 0 || data_.width() == 0) return;
  data_.load(run);
  if (run.gpu != nullptr) {
    fill_on_gpu(run);
  } else {
    parallel_for(copies_, static_cast<int>(copies_),
                 [&](int64_t copy, int) { fill_on_cpu(run, copy); });
  }

  tiles_.for_each(run, [&](const Tile& tile, StateRows state, int32_t* counts) {
    // A tile is whole rows or a part of one, so it is one stretch of a copy.
    const int64_t length = state.rows * state.width;
    const StateRows stretch =
        copies(run).part(0, copies_, tile.items.first * data_.width() + tile.columns.first, length);
    if (copies_ == 1 && bytes_of(variant_.copy) == bytes_of(variant_.state)) {
      state.base = stretch.data();
    } else {
      Launch(run, variant_.stage(Stage::collect))
          .in(stretch)
          .out(state.base, bytes_of(variant_.state), {{length}, {1, length}})
          .run();
    }
    // Without counts, these are read and have no effect.
    int32_t* zeros = counts + state.rows;
    if (run.gpu == nullptr) std::memset(counts, 0, 8 * state.rows);
    for (int64_t copy = 0; counted_ && copy < copies_; ++copy) {
      const int32_t* some = run.at<int32_t>(counts_) + copy * (segments_ + 1) + tile.items.first;
      for (int64_t i = 0; i < state.rows; ++i) counts[i] += some[i];
    }
    sink.take(run, variant_, {tile, state, zeros, counts, data_.rows()});
  });
}

}  // namespace segfold::core

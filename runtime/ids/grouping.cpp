#include "runtime/ids/grouping.hpp"

#include <bit>

#include "runtime/exec/error.hpp"

namespace segfold::core {
namespace {

constexpr int64_t kRowsPerPart = 1 << 15;

bool is_few(int64_t ids, int64_t segments) { return ids <= kFewIds && segments < kGpuSlab; }

}  // namespace

void find_offsets(const Run& run, const Variant& kernels, const void* ids, int bytes, int64_t count,
                  int64_t segments, int32_t* offsets, int64_t first) {
  Split(segments + 1, kGpuSlab).for_each([&](Part part) {
    launch<parameters::OfIds>(run, kernels.stage(Stage::offsets),
                              {.ids = {ids, bytes, {{count}}}, .segment = first + part.first},
                              Buffer<1>(offsets + part.first, part.count));
  });
}

IdOperand::IdOperand(Planner& planner, const Tensor& tensor)
    : values_(planner, tensor),
      kernels_(&planner.operation.support(Family::ids, tensor.type)),
      threads_(planner.threads_for(tensor.count * tensor.bytes(), 128)) {}

HostIds IdOperand::on_host(const Run& run, std::vector<int64_t>& copy) const {
  if (run.gpu == nullptr) return on_cpu(run);
  copy.resize(pieces(count() * values_.bytes(), sizeof(int64_t)));
  run.read(copy.data(), values_.at(run), count() * values_.bytes());
  return {copy.data(), values_.type(), count()};
}

void IdOperand::check_below(const Run& run, int64_t segments, const int32_t* offsets) const {
  if (run.gpu == nullptr && offsets[segments] == count()) return;
  std::vector<int64_t> copy;
  check_ids_below(on_host(run, copy), segments);
}

void IdOperand::narrow(const Run& run, int64_t limit, int32_t* out) const {
  const Split parts(count(), run.gpu != nullptr ? kGpuSlab : kRowsPerPart);
  parallel_for(parts.parts(), threads_, [&](int64_t index, int) {
    const auto [first, count] = parts[index];
    if (run.gpu == nullptr) return narrow_ids(on_cpu(run), first, count, limit, out + first);
    launch<parameters::OfIds>(
        run, kernels_->stage(Stage::narrow),
        {.ids = {values_.at(run, 0, first), values_.bytes(), {{count}}}, .segment = limit},
        Buffer<1>(out + first, count));
  });
}

void IdOperand::to_offsets(const Run& run, int64_t segments, int32_t* offsets) const {
  if (run.gpu == nullptr) return offsets_of_sorted(on_cpu(run), segments, offsets);
  find_offsets(run, *kernels_, values_.at(run), values_.bytes(), count(), segments, offsets);
}

void IdOperand::to_ids(const Run& run, int64_t positions, int32_t* ids) const {
  if (run.gpu == nullptr) return count_offsets(on_cpu(run), positions, threads_, ids);
  find_offsets(run, *kernels_, values_.at(run), values_.bytes(), count(), positions - 1, ids, 1);
}

Sorter::Sorter(Planner& planner, const IdOperand& ids, int64_t segments) : segments_(segments) {
  const int64_t count = ids.count();
  if (!planner.on_gpu()) {
    // A part pays for its own counts, so it needs at least as many rows.
    const int64_t slots = segments + 1;
    parts_ = static_cast<int>(std::clamp<int64_t>(count / slots, 1, ids.threads()));
    counts_ = planner.take(4 * std::clamp(count, slots, ids.threads() * slots));
    return;
  }
  int32_kernels_ = &planner.operation.support(Family::ids, Type::i32);
  for (Slice* slice : {&keys_, &rows_, &sorted_keys_}) *slice = planner.take(4 * count);
  sort_bytes_ = count > 0 ? planner.operation.gpu->sort_bytes(static_cast<int32_t>(count)) : 0;
  sort_ = planner.take(static_cast<int64_t>(sort_bytes_));
}

void Sorter::run(const Run& run, const IdOperand& ids, int32_t* order, int32_t* offsets) const {
  if (run.gpu == nullptr) {
    return group_ids(ids.on_cpu(run), segments_, parts_, run.at<uint32_t>(counts_), order, offsets);
  }
  const PairSort pairs{.keys = run.at<int32_t>(keys_),
                       .values = run.at<int32_t>(rows_),
                       .sorted_keys = run.at<int32_t>(sorted_keys_),
                       .sorted_values = order,
                       .count = static_cast<int32_t>(ids.count()),
                       .bits = std::max<int>(1, std::bit_width(static_cast<uint64_t>(segments_))),
                       .scratch = run.at(sort_),
                       .scratch_bytes = sort_bytes_};
  ids.narrow(run, segments_, run.at<int32_t>(keys_));
  Split(pairs.count, kGpuSlab).for_each([&](Part part) {
    launch<parameters::Iota>(run, int32_kernels_->stage(Stage::iota), {.first = part.first},
                             Buffer<1>(run.at<int32_t>(rows_) + part.first, part.count));
  });
  if (pairs.count > 0) run.gpu->sort(run.queue, pairs);
  find_offsets(run, *int32_kernels_, pairs.sorted_keys, 4, pairs.count, segments_, offsets);
}

Grouping::Grouping(Planner& planner)
    : given_(planner.operation.groups),
      role_(planner.operation.op.keys()),
      checks_values_(planner.operation.checks_values()),
      refuses_large_ids_(planner.operation.refuses_large_ids),
      has_indices_(planner.call.has_indices),
      rows_(planner.call.input(0).shape.product(0, planner.call.row_axes)),
      positions_(has_indices_ ? planner.call.input(kIndices).count : rows_),
      segments_(planner.call.segments),
      keys_(given_ != nullptr ? IdOperand() : IdOperand(planner, planner.call.input(1))) {
  if (given_ != nullptr) return;
  if (role_ == Role::ids) {
    index_ = planner.take(4 * (rows_ + segments_ + 1));  // the offsets follow the order
    if (!planner.on_gpu() || !is_few(rows_, segments_)) sorter_ = Sorter(planner, keys_, segments_);
    return;
  }
  if (role_ == Role::sorted_ids || !keys_.is_int32()) offsets_ = planner.take(4 * (segments_ + 1));
  if (!has_indices_) return;
  indices_ = IdOperand(planner, planner.call.input(kIndices));
  if (!indices_.is_int32()) index_ = planner.take(4 * positions_);
}

void Grouping::check(const Run& run) const {
  if (!checks_values_) {
    if (rows_ > 0 || positions_ == 0) return;  // a kernel can clamp an index to some row
    fail(SEGFOLD_INVALID_DATA, "indices must name a row of data, but for position 0 there is none");
  }
  std::vector<int64_t> copy;
  if (has_indices_) check_indices(indices_.on_host(run, copy), rows_);
  if (role_ == Role::offsets) return check_offsets(keys_.on_host(run, copy), positions_);
  if (role_ == Role::sorted_ids && run.gpu != nullptr) check_ids_sorted(keys_.on_host(run, copy));
}

Groups Grouping::group_unsorted(const Run& run, bool in_place) const {
  auto* order = run.at<int32_t>(index_);
  if (in_place && is_sorted(keys_.on_cpu(run))) {
    offsets_of_sorted(keys_.on_cpu(run), segments_, order + rows_);
    return {order + rows_, nullptr};
  }
  if (run.gpu != nullptr && is_few(rows_, segments_)) {
    launch<parameters::OfIds>(
        run, keys_.kernels().stage(Stage::group_few),
        {.ids = {keys_.values().at(run), keys_.values().bytes(), {{rows_}}}, .segment = segments_},
        Buffer<1>(order, rows_ + segments_ + 1));
  } else {
    sorter_.run(run, keys_, order, order + rows_);
  }
  return {order + rows_, rows_ > 0 ? order : nullptr};
}

Groups Grouping::run(const Run& run, bool in_place) const {
  if (given_ != nullptr) return *given_;
  keys_.values().load(run);
  if (has_indices_) indices_.values().load(run);
  check(run);
  const auto checked = [&](const Groups& groups) {
    if (refuses_large_ids_) keys_.check_below(run, segments_, groups.offsets);
    return groups;
  };
  if (role_ == Role::ids) return checked(group_unsorted(run, in_place));

  const auto as_int32 = [&](const IdOperand& values, int64_t limit, Slice room) {
    if (values.is_int32()) return reinterpret_cast<int32_t*>(values.values().at(run));
    values.narrow(run, limit, run.at<int32_t>(room));
    return run.at<int32_t>(room);
  };
  const int32_t* index =
      has_indices_ && positions_ > 0 ? as_int32(indices_, rows_, index_) : nullptr;
  if (role_ == Role::offsets) {
    return {as_int32(keys_, positions_, offsets_), index, keys_.is_int32()};
  }

  auto* offsets = run.at<int32_t>(offsets_);
  keys_.to_offsets(run, segments_, offsets);
  return checked({offsets, index});
}

GroupPlan::GroupPlan(Planner& planner)
    : refuses_large_ids_(planner.operation.refuses_large_ids),
      ids_(planner, planner.call.input(0)),
      order_(planner, planner.call.output(0)),
      offsets_(planner, planner.call.output(1)),
      sorter_(planner, ids_, planner.call.segments) {
  planner.choose({.rows = ids_.count(), .segments = planner.call.segments, .unsorted = true});
}

void GroupPlan::run(const Run& run) const {
  ids_.values().load(run);
  auto* offsets = reinterpret_cast<int32_t*>(offsets_.at(run));
  sorter_.run(run, ids_, reinterpret_cast<int32_t*>(order_.at(run)), offsets);
  if (refuses_large_ids_) ids_.check_below(run, offsets_.width() - 1, offsets);
  order_.store(run);
  offsets_.store(run);
}

}  // namespace segfold::core

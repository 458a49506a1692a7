#include "runtime/ids/grouping.hpp"

#include <bit>

#include "runtime/exec/error.hpp"
#include "runtime/ids/faults.hpp"

namespace segfold::core {
namespace {

constexpr int64_t kRowsPerPart = 1 << 15;

// Comparing this many pairs costs less than a sort's launches.
constexpr int64_t kMostPairs = int64_t{2} * kFewIds * kFewIds;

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
    : operation_(&planner.operation),
      values_(planner, tensor),
      kernels_(&planner.operation.support(Family::ids, tensor.type)),
      threads_(planner.threads_for(tensor.count * tensor.bytes(), 128)) {}

HostIds IdOperand::on_host(const Run& run, std::vector<int64_t>& copy) const {
  if (run.gpu == nullptr) return on_cpu(run);
  copy.resize(pieces(count() * values_.bytes(), sizeof(int64_t)));
  run.read(copy.data(), values_.at(run), count() * values_.bytes());
  return {copy.data(), values_.type(), count()};
}

void IdOperand::check(const Run& run, Role role, int64_t limit, int64_t batches) const {
  const bool is_ids = role == Role::ids || role == Role::sorted_ids;
  const bool is_sorted = role == Role::sorted_ids || role == Role::offsets;
  const bool has_limit = !is_ids || operation_->refuses_large_ids;
  if (!is_sorted && !has_limit) return;
  if (!operation_->checks_values() && (role != Role::indices || limit > 0)) {
    IdRule rule{"indices must name a row of data", is_ids ? INT64_MIN : 0, INT64_MAX,
                is_sorted ? count() / std::max<int64_t>(batches, 1) : 0};
    if (has_limit) rule.most = role == Role::offsets ? limit : limit - 1;
    if (role == Role::offsets)
      rule.words = "offsets must not decrease, and must lie within the rows";
    if (is_ids) {
      rule.words = concat("ids must ", is_sorted ? "not decrease" : "",
                          is_sorted && has_limit ? ", and must " : "",
                          has_limit ? concat("be below num_segments", kDropHint) : "");
    }
    return watch_ids(run, *operation_,
                     {.data = values_.at(run), .type = values_.type(), .count = count()}, rule);
  }
  std::vector<int64_t> copy;
  const HostIds all = on_host(run, copy);
  for (int64_t batch = 0; batch < batches; ++batch) try {
      HostIds some = all;
      some.count /= batches;
      some.data = static_cast<const std::byte*>(all.data) + batch * some.count * values_.bytes();
      if (role == Role::indices) check_indices(some, limit);
      if (role == Role::offsets) check_offsets(some, limit);
      if (role == Role::sorted_ids) check_ids_sorted(some);
      if (is_ids && has_limit) check_ids_below(some, limit, is_sorted);
    } catch (const Error& error) {
      if (batches == 1) throw;
      fail(error.status(), error.what(), ", in batch ", batch);
    }
}

void IdOperand::check_below(const Run& run, int64_t segments, const int32_t* offsets) const {
  if (run.gpu == nullptr && operation_->refuses_large_ids && offsets[segments] != count())
    check_ids_below(on_cpu(run), segments);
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

Sorter::Sorter(Planner& planner, const IdOperand& ids, int64_t segments, bool offsets_follow)
    : segments_(segments) {
  const int64_t count = ids.count();
  if (!planner.on_gpu()) {
    // A part pays for its own counts, so it needs at least as many rows.
    const int64_t slots = segments + 1;
    parts_ = static_cast<int>(std::clamp<int64_t>(count / slots, 1, ids.threads()));
    counts_ = planner.take(4 * std::clamp(count, slots, ids.threads() * slots));
    return;
  }
  is_few_ = offsets_follow && count <= kFewIds && (count + segments) * (count + 1) <= kMostPairs;
  if (is_few_) return;
  int32_kernels_ = &planner.operation.support(Family::ids, Type::i32);
  for (Slice* slice : {&keys_, &rows_, &sorted_keys_}) *slice = planner.take(4 * count);
  sort_bytes_ = count > 0 ? planner.operation.gpu->sort_bytes(static_cast<int32_t>(count)) : 0;
  sort_ = planner.take(static_cast<int64_t>(sort_bytes_));
}

void Sorter::run(const Run& run, const IdOperand& ids, int32_t* order, int32_t* offsets) const {
  if (run.gpu == nullptr) {
    return group_ids(ids.on_cpu(run), segments_, parts_, run.at<uint32_t>(counts_), order, offsets);
  }
  if (is_few_) {
    return launch<parameters::OfIds>(
        run, ids.kernels().stage(Stage::group_few),
        {.ids = {ids.values().at(run), ids.values().bytes(), {{ids.count()}}},
         .segment = segments_},
        Buffer<1>(order, ids.count() + segments_ + 1));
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
      has_indices_(planner.call.has_indices),
      rows_(planner.call.input(0).shape.product(0, planner.call.row_axes)),
      positions_(has_indices_ ? planner.call.input(kIndices).count : rows_),
      segments_(planner.call.segments),
      keys_(given_ != nullptr ? IdOperand() : IdOperand(planner, planner.call.input(1))) {
  if (given_ != nullptr) return;
  if (role_ == Role::ids) {
    index_ = planner.take(4 * (rows_ + segments_ + 1));  // the offsets follow the order
    sorter_ = Sorter(planner, keys_, segments_, true);
    return;
  }
  if (role_ == Role::sorted_ids || !keys_.is_int32()) offsets_ = planner.take(4 * (segments_ + 1));
  if (!has_indices_) return;
  indices_ = IdOperand(planner, planner.call.input(kIndices));
  if (!indices_.is_int32()) index_ = planner.take(4 * positions_);
}

Groups Grouping::group_unsorted(const Run& run, bool in_place) const {
  auto* order = run.at<int32_t>(index_);
  if (in_place && is_sorted(keys_.on_cpu(run))) {
    offsets_of_sorted(keys_.on_cpu(run), segments_, order + rows_);
    return {order + rows_, nullptr};
  }
  sorter_.run(run, keys_, order, order + rows_);
  return {order + rows_, rows_ > 0 ? order : nullptr};
}

Groups Grouping::run(const Run& run, bool in_place) const {
  if (given_ != nullptr) return *given_;
  keys_.values().load(run);
  if (has_indices_) {
    indices_.values().load(run);
    indices_.check(run, Role::indices, rows_);
  }
  // A CPU learns most of that from finding the offsets.
  if (role_ == Role::offsets || run.gpu != nullptr)
    keys_.check(run, role_, role_ == Role::offsets ? positions_ : segments_);
  const auto checked = [&](const Groups& groups) {
    keys_.check_below(run, segments_, groups.offsets);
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
    : ids_(planner, planner.call.input(0)),
      order_(planner, planner.call.output(0)),
      offsets_(planner, planner.call.output(1)),
      sorter_(planner, ids_, planner.call.segments) {
  planner.choose({.rows = ids_.count(), .segments = planner.call.segments, .unsorted = true});
}

void GroupPlan::run(const Run& run) const {
  ids_.values().load(run);
  auto* offsets = reinterpret_cast<int32_t*>(offsets_.at(run));
  sorter_.run(run, ids_, reinterpret_cast<int32_t*>(order_.at(run)), offsets);
  if (run.gpu != nullptr) ids_.check(run, Role::ids, offsets_.width() - 1);
  ids_.check_below(run, offsets_.width() - 1, offsets);
  order_.store(run);
  offsets_.store(run);
}

}  // namespace segfold::core

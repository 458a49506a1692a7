#include "runtime/formula/nest.hpp"

namespace segfold::core {
namespace {

constexpr int64_t kGpuBlockBytes = int64_t{1} << 26;

}  // namespace

NestPlan::NestPlan(const Planner& planner, const Recipe& recipe, const Recipe::Nest& nest,
                   std::span<const Recipe::Stage> stages, Extents& extents)
    : nest(nest),
      stages(stages),
      recipe_(recipe),
      rows_(extents.product(nest.rows)),
      step_(rows_),
      capacity_(rows_) {
  if (nest.block >= 0) {
    int64_t row_bytes = 1;
    int64_t chunk = 1;
    double operations = 0;
    for (size_t s = 0; s < stages.size(); ++s) {
      const Recipe::Tensor& tensor = recipe.tensors[stages[s].tensor];
      if (keeps(s))
        row_bytes += extents.product(std::span(tensor.shape).subspan(1)) * info(tensor.type).bytes;
      if (stages[s].spans_blocks || stages[s].key >= 0) chunk = std::max(chunk, stages[s].chunk);
      operations += operations_of(stages[s], [&](int extent) { return extents[extent]; });
    }
    step_ = std::max<int64_t>((planner.on_gpu() ? kGpuBlockBytes : kBlockBytes) / row_bytes, 1);
    // The head of a block's last segment runs on past it. A GPU's chunks follow no blocks.
    if (nest.key < 0) step_ = round_up(step_, chunk);
    capacity_ = planner.on_gpu() && chunk > 1
                    ? rows_
                    : std::min(step_ + (nest.key < 0 ? 0 : 2 * chunk), rows_);
    if (capacity_ < rows_ && !planner.on_gpu()) slots_ = threads_for(planner, operations);
    // A smaller call may have narrower rows, and so more in a block.
    if (planner.bounding() && !planner.on_gpu()) {
      capacity_ = std::min(capacity_ + chunk + 2, rows_);
      slots_ = planner.operation.threads;
    }
    extents.give(nest.block, capacity_, "its nest");
  }
  for (const Recipe::Stage& stage : stages) {
    const StagePlan& plan = plans_.emplace_back(planner, nest, stage, extents,
                                                capacity_ < rows_ || slots_ > 1 ? slots_ : 0);
    rooms_.push_back(rooms_.back() + plan.room_bytes());
  }
}

void NestPlan::run_block(const Bound& whole, Groups groups, Part rows, int slot,
                         const auto& other) const {
  Bound bound = whole;
  bound.first_row = rows.first;
  bound.slot = slot;
  for (size_t s = 0; s < stages.size(); ++s) {
    bound.room = whole.room + rooms_[s];
    if (!keeps(s)) {
      other(s, bound);
      continue;
    }
    Buffer<2>& kept = bound.tensors[stages[s].tensor];
    kept.data = static_cast<const std::byte*>(kept.data) +
                slot * kept.extents[0].extent * kept.extents[1].extent * kept.bytes;
    plans_[s].run_items(bound, groups, {0, plans_[s].items() / capacity_ * rows.count});
  }
}

void NestPlan::run_in_place(const Bound& bound) const {
  parallel_for(pieces(rows_, step_), slots_, [&](int64_t block, int slot) {
    const Part rows{block * step_, std::min(step_, rows_ - block * step_)};
    run_block(bound, {}, rows, slot, [&](size_t s, const Bound& own) {
      const int64_t each = plans_[s].items() / rows_;
      const int64_t chunk = stages[s].chunk;
      stages[s].spans_blocks
          ? plans_[s].run_tails(own, {}, {rows.first / chunk, pieces(rows.count, chunk)})
          : plans_[s].run_items(own, {}, {rows.first * each, rows.count * each});
    });
  });
  Bound own = bound;
  for (size_t s = 0; s < stages.size(); ++s) {
    own.room = bound.room + rooms_[s];
    if (stages[s].spans_blocks) plans_[s].finish(own);
  }
}

// First each tail is a block. Then a block has the heads of the segments that start in it. Whatever
// the offsets hold, it has rows that exist and that there is room for.
void NestPlan::run_by_segments(const Bound& bound, Groups groups) const {
  const int64_t chunk = stages.back().chunk;
  const auto start = [&](int64_t segment) {
    return std::clamp<int64_t>(groups.offsets[segment], 0, rows_);
  };
  // The first segment that starts at this row or later.
  const auto first_from = [&](int64_t row) -> int64_t {
    return row == 0 ? 0
                    : std::lower_bound(groups.offsets, groups.offsets + segments(), row) -
                          groups.offsets;
  };
  const auto is_cut = [&](const StagePlan& plan) { return plan.has_tails(groups); };
  const bool has_tails = std::ranges::any_of(plans_, is_cut);
  parallel_for(has_tails ? pieces(rows_, chunk) : 0, slots_, [&](int64_t tail, int slot) {
    const int64_t first = tail * chunk;
    const int64_t next = first_from(first + 1);
    if (next == 0 || tail < start(next - 1) / chunk + 2 || start(next) <= first) return;
    run_block(bound, groups, {first, std::min(chunk, rows_ - first)}, slot,
              [&](size_t s, const Bound& own) {
                plans_[s].run_tails(own, groups, {tail, 1});
              });
  });
  const int64_t blocks = pieces(rows_, step_);
  parallel_for(blocks, slots_, [&](int64_t block, int slot) {
    const int64_t begin = first_from(block * step_);
    const int64_t end = block + 1 == blocks ? segments() : first_from((block + 1) * step_);
    if (begin >= end) return;
    const int64_t first = start(begin);
    const int64_t last = std::min(start(end), (start(end - 1) / chunk + 2) * chunk);
    run_block(bound, groups, {first, std::clamp<int64_t>(last - first, 0, capacity_)}, slot,
              [&](size_t s, const Bound& own) {
                plans_[s].run_items(own, groups, {begin, end - begin}, has_tails);
              });
  });
}

void NestPlan::run(const Bound& bound, Groups groups) const {
  if (capacity_ < rows_) return nest.key < 0 ? run_in_place(bound) : run_by_segments(bound, groups);
  for (const StagePlan& plan : plans_) plan.run(bound, groups);
}

}  // namespace segfold::core

#include "runtime/formula/nest.hpp"

namespace segfold::core {
namespace {

constexpr int64_t kGpuBlockBytes = int64_t{1} << 26;

}  // namespace

NestPlan::NestPlan(Planner& planner, std::span<const Recipe::Stage> stages,
                   StagePlan::Setting setting, Extents& extents)
    : nest(setting.nest),
      stages(stages),
      recipe_(setting.recipe),
      rows_(extents.product(nest.rows)),
      step_(rows_),
      capacity_(rows_) {
  if (nest.block >= 0) {
    int64_t row_bytes = 1;
    double operations = 0;
    for (size_t s = 0; s < stages.size(); ++s) {
      const Recipe::Tensor& tensor = recipe_.tensors[stages[s].tensor];
      if (keeps(s))
        row_bytes += extents.product(std::span(tensor.shape).subspan(1)) * info(tensor.type).bytes;
      if (stages[s].spans_blocks || stages[s].key >= 0)
        chunk_ = std::max<int64_t>(chunk_, stages[s].variants[0].knobs.chunk);
      operations += operations_of(stages[s], [&](int extent) { return extents[extent]; });
    }
    step_ = std::max<int64_t>((planner.on_gpu() ? kGpuBlockBytes : kBlockBytes) / row_bytes, 1);
    // The head of a block's last segment runs on past it. A GPU's chunks follow no blocks.
    if (nest.key < 0) step_ = round_up(step_, chunk_);
    capacity_ = planner.on_gpu() && chunk_ > 1
                    ? rows_
                    : std::min(step_ + (nest.key < 0 ? 0 : 2 * chunk_), rows_);
    if (capacity_ < rows_ && !planner.on_gpu()) slots_ = threads_for(planner, operations);
    // A smaller call may have narrower rows, and so more in a block.
    if (planner.bounding() && !planner.on_gpu()) {
      capacity_ = std::min(capacity_ + chunk_ + 2, rows_);
      slots_ = planner.operation.threads;
    }
    extents.give(nest.block, capacity_, "its nest");
  }
  setting.slots = capacity_ < rows_ || slots_ > 1 ? slots_ : 0;
  for (const Recipe::Stage& stage : stages) plans_.emplace_back(planner, stage, setting);
}

void NestPlan::run_block(const Bound& whole, Part rows, int slot, const auto& other) const {
  Bound bound = whole;
  bound.first_row = rows.first;
  bound.slot = slot;
  for (size_t s = 0; s < stages.size(); ++s) {
    if (!keeps(s)) {
      other(s, bound);
      continue;
    }
    Buffer<2>& kept = bound.tensors[stages[s].tensor];
    kept.data = static_cast<const std::byte*>(kept.data) +
                slot * kept.extents[0].extent * kept.extents[1].extent * kept.bytes;
    plans_[s].run_items(bound, {0, plans_[s].items() / capacity_ * rows.count});
  }
}

void NestPlan::run_in_place(const Bound& bound) const {
  parallel_for(pieces(rows_, step_), slots_, [&](int64_t block, int slot) {
    const Part rows{block * step_, std::min(step_, rows_ - block * step_)};
    run_block(bound, rows, slot, [&](size_t s, const Bound& own) {
      const int64_t each = plans_[s].items() / rows_;
      const int64_t chunk = stages[s].variants[0].knobs.chunk;
      stages[s].spans_blocks
          ? plans_[s].run_tails(own, {rows.first / chunk, pieces(rows.count, chunk)})
          : plans_[s].run_items(own, {rows.first * each, rows.count * each});
    });
  });
  for (size_t s = 0; s < stages.size(); ++s) {
    if (stages[s].spans_blocks) plans_[s].finish(bound);
  }
}

// First each tail is a block. Then a block has the heads of the segments that start in it. Whatever
// the offsets hold, it has rows that exist and that there is room for.
void NestPlan::run_by_segments(const Bound& bound) const {
  const Groups& groups = bound.groups;
  const int64_t segments = last().items();
  const auto start = [&](int64_t segment) {
    return std::clamp<int64_t>(groups.offsets[segment], 0, rows_);
  };
  // The first segment that starts at this row or later.
  const auto first_from = [&](int64_t row) -> int64_t {
    return row == 0
               ? 0
               : std::lower_bound(groups.offsets, groups.offsets + segments, row) - groups.offsets;
  };
  const Gather* cut = nullptr;
  for (size_t s = 0; s < stages.size(); ++s) {
    if (!keeps(s) && plans_[s].gather().find_tails(bound.run, groups)) cut = &plans_[s].gather();
  }
  const bool has_tails = cut != nullptr;
  parallel_for(has_tails ? cut->chunks() : 0, slots_, [&](int64_t tail, int slot) {
    const Ranges rows = cut->tail_ranges(bound.run, tail);
    if (*rows.begin == *rows.end) return;
    run_block(bound, {*rows.begin, *rows.end - *rows.begin}, slot, [&](size_t s, const Bound& own) {
      plans_[s].run_tails(own, {tail, 1});
    });
  });
  for (size_t s = 0; has_tails && s < stages.size(); ++s) {
    if (!keeps(s) && !plans_[s].is_empty()) plans_[s].gather().merge_tails(bound.run);
  }
  const int64_t blocks = pieces(rows_, step_);
  parallel_for(blocks, slots_, [&](int64_t block, int slot) {
    const int64_t begin = first_from(block * step_);
    const int64_t end = block + 1 == blocks ? segments : first_from((block + 1) * step_);
    if (begin >= end) return;
    const int64_t first = start(begin);
    const int64_t stop = std::min(start(end), (start(end - 1) / chunk_ + 2) * chunk_);
    run_block(bound, {first, std::clamp<int64_t>(stop - first, 0, capacity_)}, slot,
              [&](size_t s, const Bound& own) {
                plans_[s].run_items(own, {begin, end - begin}, has_tails);
              });
  });
}

void NestPlan::run(const Bound& bound) const {
  if (capacity_ < rows_) return nest.key < 0 ? run_in_place(bound) : run_by_segments(bound);
  for (const StagePlan& plan : plans_) plan.run(bound);
}

}  // namespace segfold::core

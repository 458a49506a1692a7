#include "runtime/formula/sort.hpp"

#include <bit>

namespace segfold::core {

SortPlan::SortPlan(Planner& planner, const Recipe& recipe, const Recipe::Stage& stage,
                   std::span<const Kernel> kernels, const StageShape& shape, const Extents& extents)
    : stage_(stage), kernels_(kernels), problem_{recipe.tensors[stage.sorted].type,
                                                 shape.rows,
                                                 shape.width,
                                                 shape.items,
                                                 1,
                                                 shape.threads} {
  if (stage.wanted >= 0) {
    const std::span all = recipe.tensors[stage.wanted].shape;
    problem_.picks = extents.product(all.subspan(stage.items.size() + stage.columns.size()));
  }
  if (!planner.on_gpu()) {
    room_ = planner.take(problem_.room());
    return;
  }
  const int64_t count = shape.rows * shape.width, groups = shape.items * shape.width;
  check_gpu_elements(std::max(count, groups + shape.width));
  id_kernels_ = &planner.operation.support(Family::ids, Type::i32);
  sort_bytes_ = count > 0 ? planner.operation.gpu->sort_bytes(static_cast<int32_t>(count)) : 0;
  room_ = planner.take(static_cast<int64_t>(sort_bytes_));
  pairs_ = planner.take(8 * Planner::capacity(count));
  for (Slice* slice : {&sorted_keys_, &order_}) *slice = planner.take(4 * count);
  offsets_ = planner.take(4 * (groups + 1));
}

void SortPlan::run_on_gpu(const Bound& bound) const {
  constexpr StateLayout kPairs{2, {4, 4}}, kRanks{1, {4}};
  const Run& run = bound.run;
  const int64_t count = problem_.rows * problem_.width, groups = problem_.groups * problem_.width;
  const int64_t capacity = Planner::capacity(count);
  auto *keys = run.at<int32_t>(sorted_keys_), *order = run.at<int32_t>(order_),
       *offsets = run.at<int32_t>(offsets_);
  const Buffer<1> none(nullptr, 0);
  const auto sort_by = [&](int shift, int bits) {
    bound.launch(stage_, kernels_[stage_.lift],
                 {{order, count}, none, none, none, shift != 0, 0, shift, 0}, {},
                 {run.at(pairs_), &kPairs, capacity, count, 1, count});
    const int32_t* pairs = run.at<int32_t>(pairs_);
    run.gpu->sort(run.queue, {pairs, pairs + capacity, keys, order, static_cast<int32_t>(count),
                              bits, run.at(room_), sort_bytes_});
  };
  const int bits = info(problem_.type).bits();
  for (int shift = 0; shift < bits; shift += parameters::kDigitBits)
    sort_by(shift, std::min(bits - shift, parameters::kDigitBits));
  sort_by(-1, std::max<int>(std::bit_width(static_cast<uint64_t>(groups)), 1));
  find_offsets(run, *id_kernels_, keys, 4, count, groups, offsets);
  bound.launch(stage_, kernels_[stage_.finish],
               {{order, count}, {offsets, groups + 1}, none, {keys, count}, 1, groups + 1, 0, 0},
               {}, {bound.data(stage_.tensor), &kRanks, 0, 1, count, 1});
}

void SortPlan::run(const Bound& bound) const {
  if (problem_.rows * problem_.width * problem_.picks == 0) return;
  if (bound.run.gpu != nullptr) return run_on_gpu(bound);
  problem_.run({bound.data(stage_.sorted), bound.data<uint8_t>(stage_.counted),
                bound.data<int32_t>(stage_.wanted), bound.groups.offsets, bound.groups.index,
                bound.data(stage_.tensor), bound.run.at(room_)});
}

}  // namespace segfold::core

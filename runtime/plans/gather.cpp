#include "runtime/plans/gather.hpp"

namespace segfold::core {

void merge_rows(const Run& run, const Variant& variant, const StateRows& source,
                const StateRows& state) {
  const Buffer<1> unused(reinterpret_cast<const int32_t*>(state.base), 1);
  launch<parameters::Merge>(
      run, variant.stage(Stage::merge),
      {.source = source, .begin = unused, .end = unused, .chunk = 0, .stride = 1}, state);
}

Gather::Gather(Planner& planner, const Variant& variant, const Problem& problem, int threads)
    : variant_(variant),
      problem_(problem),
      chunks_(problem.rows > int64_t{2} * variant.knobs.chunk
                  ? pieces(problem.rows, variant.knobs.chunk)
                  : 0),
      threads_(threads),
      tiles_(planner, variant, problem, threads) {
  if (chunks_ == 0) return;
  for (; chunks_ > stride_ * kMostMerged; stride_ *= kFanIn) ++levels_;
  id_kernels_ = &planner.operation.support(Family::ids, Type::i32);
  tails_ = planner.take(chunks_ * problem.width, variant.state);
  tail_ranges_ = planner.take(12 * chunks_ * (levels_ + 1));
}

StateRows Gather::tails(const Run& run, const Tile& tile) const {
  const int64_t width = problem_.width;
  return StateRows{chunks_ > 0 ? run.at(tails_) : nullptr,
                   &variant_.state,
                   Planner::capacity(chunks_ * width),
                   width,
                   chunks_,
                   width}
      .part(tile.items.first, tile.items.count, tile.columns.first, tile.columns.count);
}

Ranges Gather::tail_ranges(const Run& run, int64_t chunk, int level) const {
  const int32_t* begin = run.at<int32_t>(tail_ranges_) + level * chunks_ + chunk;
  const int64_t count = chunks_ * (levels_ + 1);
  return {begin, begin + count, begin + 2 * count};
}

bool Gather::find_tails(const Run& run, const Groups& groups) const {
  if (chunks_ == 0 || problem_.segments * problem_.width == 0) return false;
  if (run.gpu == nullptr &&
      !has_longer_segment(groups.offsets, problem_.segments, variant_.knobs.chunk, threads_))
    return false;
  const auto [begin, end, owners] = tail_ranges(run, 0);
  launch<parameters::Tails>(run, id_kernels_->stage(Stage::tail_ranges),
                            {.begin = {groups.offsets, problem_.segments},
                             .end = {groups.offsets + 1, problem_.segments},
                             .positions = problem_.rows,
                             .chunk = variant_.knobs.chunk},
                            Buffer<1>(begin, end - begin), Buffer<1>(end, end - begin),
                            Buffer<1>(owners, end - begin));
  return true;
}

void Gather::reduce_tails(const Run& run, const Groups& groups, const Lift& lift, const Tile& tile,
                          int slot) const {
  lift.accumulate(run, variant_, groups.index, tail_ranges(run, tile.items.first), tile,
                  tails(run, tile), slot);
}

void Gather::merge(const Run& run, Ranges ranges, int64_t stride, Part columns,
                   const StateRows& state) const {
  launch<parameters::Merge>(run, variant_.stage(Stage::merge),
                            {.source = tails(run, {{0, chunks_}, columns}),
                             .begin = {ranges.begin, state.rows},
                             .end = {ranges.end, state.rows},
                             .chunk = variant_.knobs.chunk,
                             .stride = stride},
                            state);
}

void Gather::merge_tails(const Run& run) const {
  const Tiling tiling(chunks_, problem_.width, run.gpu != nullptr ? kGpuSlab : 1 << 14);
  int64_t stride = 1;
  for (int level = 1; level <= levels_; ++level, stride *= kFanIn) {
    tiling.for_each(level == 1 ? threads_ : 1, [&](const Tile& tile, int) {
      merge(run, tail_ranges(run, tile.items.first, level), stride, tile.columns, tails(run, tile));
    });
  }
}

void Gather::reduce_heads(const Run& run, const Groups& groups, const Lift& lift,
                          const SegmentSink& sink, bool has_tails, Part segments,
                          std::optional<int> slot) const {
  tiles_.for_each(
      run, segments, slot, [&](const Tile& tile, const StateRows& room, int32_t*, int own) {
        // A kernel clamps a range, but may read its ends more than once.
        const int32_t* offsets = groups.offsets + tile.items.first;
        std::array<int32_t, 2 * SegmentTiles::kSegments> held;
        if (groups.may_change && run.gpu == nullptr) {
          std::copy_n(offsets, tile.items.count + 1, held.begin());
          offsets = held.data();
        }
        const Ranges rows{offsets, offsets + 1};
        if (problem_.completes)
          return lift.complete(run, variant_, groups.index, rows, tile,
                               tails(run, {{0, chunks_}, tile.columns}), stride_);
        const StateRows state = sink.place(tile, room);
        lift.accumulate(run, variant_, groups.index, rows, tile, state, own);
        if (has_tails && (run.gpu != nullptr ||
                          has_longer_segment(offsets, tile.items.count, variant_.knobs.chunk, 1)))
          merge(run, rows, stride_, tile.columns, state);
        sink.take(run, variant_, {tile, state, rows.begin, rows.end, problem_.rows});
      });
}

void Gather::run(const Run& run, const Groups& groups, const Lift& lift,
                 const SegmentSink& sink) const {
  const bool has_tails = find_tails(run, groups);
  if (has_tails) {
    const int64_t task =
        int64_t{4096} * variant_.knobs.grain / (variant_.knobs.chunk * problem_.bytes);
    const int64_t least = problem_.whole_rows ? problem_.width : 1;
    Tiling(chunks_, problem_.width, std::max(run.gpu != nullptr ? kGpuSlab : task, least))
        .for_each(threads_,
                  [&](const Tile& tile, int slot) { reduce_tails(run, groups, lift, tile, slot); });
    merge_tails(run);
  }
  reduce_heads(run, groups, lift, sink, has_tails, {0, problem_.segments});
}

}  // namespace segfold::core

#include "runtime/formula/stage.hpp"

#include <numeric>

namespace segfold::core {
namespace {

constexpr int64_t kTaskCost = 1 << 18;       // simple operations on single elements
constexpr int64_t kHeadElements = 1 << 13;   // stay in cache until they are finished
constexpr int64_t kBatchElements = 1 << 18;  // of a dense reduction's tails

}  // namespace

// Dense rows of states, or of a result. Their first element is at (first.columns, first.items).
struct StagePlan::Planes {
  std::byte* base;
  std::span<const int> bytes;
  Tile whole;

  void add(Launch& launch, const Tile& part) const {
    const int64_t width = whole.columns.count;
    const int64_t skipped =
        (part.items.first - whole.items.first) * width + part.columns.first - whole.columns.first;
    std::byte* plane = base;
    for (const int each : bytes) {
      launch.add(Buffer<2>(plane + skipped * each, each,
                           {{part.columns.count, 1, part.columns.first},
                            {part.items.count, width, part.items.first}}));
      plane += Planner::capacity(whole.items.count * width) * each;
    }
  }
};

struct StagePlan::Arguments {
  const Bound& bound;
  Groups groups;
  int threads;
  int64_t tails = 0, base = 0;
};

int threads_for(const Planner& planner, double operations) {
  return planner.threads_for(static_cast<int64_t>(std::min(2 * operations, 0x1p60)), 128);
}

StagePlan::StagePlan(const Planner& planner, const Recipe::Nest& nest, const Recipe::Stage& stage,
                     const Extents& extents, int slots)
    : stage_(stage),
      on_gpu_(planner.on_gpu()),
      items_(extents.product(stage.items)),
      width_(extents.product(stage.columns)),
      rows_(extents.product(stage.rows)),
      listed_(extents.product(nest.block >= 0 ? nest.rows : stage.rows)) {
  const bool over_segments = stage.kind == Recipe::Kind::segments;
  const double elements =
      static_cast<double>(over_segments ? rows_ + items_ : items_ * std::max<int64_t>(rows_, 1)) *
      static_cast<double>(width_);
  double each =
      operations_of(stage, [&](int extent) { return std::max<int64_t>(extents[extent], 1); });
  for (const int extent : stage.work[0].times)
    each /= static_cast<double>(std::max<int64_t>(extents[extent], 1));
  cost_ = static_cast<int64_t>(std::clamp(each / 2, 1.0, 0x1p20));
  threads_ = threads_for(planner, elements * 2 * static_cast<double>(cost_));
  slots_ = slots > 0 ? slots : threads_;
  if (stage.kind == Recipe::Kind::map || items_ * width_ == 0) return;
  if (stage.scatters) {
    // A copy must be cleared and collected, which takes as many rows to repay as it has.
    most_tails_ = std::clamp(rows_, items_ + 1, threads_ * (items_ + 1));
    return;
  }
  if (over_segments) {
    most_tails_ = chunks_ = rows_ > 2 * stage.chunk ? pieces(rows_, stage.chunk) : 0;
    // Many more tiles than threads, so that uneven segments even out.
    const int64_t share = threads_ > 1 && !planner.bounding()
                              ? items_ * width_ / (int64_t{32} * threads_)
                              : kHeadElements;
    head_elements_ = on_gpu_ ? kGpuSlab : std::clamp<int64_t>(share, 1, kHeadElements);
    if (stage.whole_rows) head_elements_ = std::max(head_elements_, width_);
    if (chunks_ > 0 || !stage.is_plain)
      head_capacity_ = std::min(items_ * width_, 2 * std::max<int64_t>(head_elements_, kWholeRow));
    return;
  }
  chunks_ = std::max<int64_t>(pieces(rows_, stage.chunk), 1);
  const bool is_direct = chunks_ == 1 && stage.is_plain;
  owns_tails_ = slots > 0 && !stage.spans_blocks;
  batch_ = is_direct || (slots > 0 && stage.spans_blocks)
               ? items_
               : std::clamp<int64_t>((on_gpu_ ? 64 : 1) * kBatchElements / (chunks_ * width_), 1,
                                     items_);
  // Smaller calls have other batches.
  most_tails_ = is_direct ? 0 : (planner.bounding() ? items_ : batch_) * chunks_;
}

int64_t StagePlan::state_bytes(int64_t count) const {
  return round_up(Planner::capacity(count) * std::reduce(stage_.state.begin(), stage_.state.end()),
                  kSliceAlignment);
}

// With the blocks that follow them.
int64_t StagePlan::held(int64_t tails) const {
  return tails + (stage_.merge >= 0 ? tails / kBlockOfTails : 0);
}

int64_t StagePlan::tile_elements(int64_t rows_each) const {
  const int64_t elements =
      on_gpu_ ? kGpuSlab : kTaskCost / (cost_ * std::max<int64_t>(rows_each, 1));
  // A map that has a chunk makes its items in tiles, and wants that many at once.
  const int64_t least = stage_.kind == Recipe::Kind::map ? std::max<int64_t>(stage_.chunk, 1) : 1;
  if (least > 1) return round_up(std::max<int64_t>(elements, 1), least * width_);
  return std::max(elements, stage_.whole_rows ? width_ : 1);
}

StagePlan::Planes StagePlan::result(const Bound& bound) const {
  const Buffer<2>& tensor = bound.tensors[stage_.tensor];
  return {static_cast<std::byte*>(const_cast<void*>(tensor.data)),
          {&tensor.bytes, 1},
          {{0, items_}, {0, width_}}};
}

StagePlan::Planes StagePlan::tails(const Bound& bound, int64_t count) const {
  const int64_t before = heads_bytes() * slots_ + (owns_tails_ ? bound.slot * tails_bytes() : 0);
  return {bound.room + before, stage_.state, {{0, held(count)}, {0, width_}}};
}

void StagePlan::launch(const Arguments& arguments, int kernel, const Planes* heads,
                       const Planes* tails, const Planes& out, const Tile& tile) const {
  const auto& [bound, groups, threads, tail_count, base] = arguments;
  const size_t count = bound.extents.size() + stage_.reads.size() + 3 * stage_.state.size() + 9;
  std::vector<Launch::Argument> storage(count);
  std::vector<void*> pointers(count);
  Launch launch(bound.run, bound.kernels[kernel], storage.data(), pointers.data());
  for (const int32_t extent : bound.extents) launch.add(Scalar<int32_t>(extent));
  launch.add(Scalar<int32_t>(bound.first_row));
  for (const int tensor : stage_.reads) launch.add(bound.tensors[tensor]);
  const bool indexed = groups.index != nullptr && listed_ > 0;
  const int64_t segments = stage_.kind == Recipe::Kind::segments ? items_ : 0;
  const int64_t offsets = groups.offsets != nullptr ? segments + 1 : 0;
  launch.add_all(parameters::Stage<Given>{
      .offsets = {groups.offsets, offsets},
      .order = {indexed ? groups.index : groups.offsets, indexed ? listed_ : offsets},
      .indexed = indexed,
      .tails = tail_count,
      .base = base});
  if (tails != nullptr) {
    heads != nullptr ? heads->add(launch, tile) : tails->add(launch, {});
    tails->add(launch, tails->whole);
  }
  launch.begin_outputs();
  out.add(launch, tile);
  launch.run();
}

void StagePlan::launch_main(const Arguments& arguments, const Planes& out, const Tile& tile) const {
  size_t choice = 0;
  while (tile.columns.count < stage_.least_widths[choice]) ++choice;
  launch(arguments, stage_.main + static_cast<int>(choice), nullptr, nullptr, out, tile);
}

void StagePlan::reduce_tails(const Arguments& arguments) const {
  const int64_t count = arguments.tails;
  const Planes all = tails(arguments.bound, count);
  Tiling(count, width_, tile_elements(std::min(rows_, stage_.chunk)))
      .for_each(arguments.threads,
                [&](const Tile& tile, int) { launch_main(arguments, all, tile); });
  // The merge reads the tails alone, and writes the blocks.
  Planes blocks = all;
  blocks.whole.items.first = -count;
  Tiling(held(count) - count, width_, kGpuSlab).for_each(1, [&](const Tile& tile, int) {
    launch(arguments, stage_.merge, nullptr, &all, blocks, tile);
  });
}

void StagePlan::finish_dense(const Arguments& arguments, int64_t count) const {
  const Planes all = tails(arguments.bound, arguments.tails);
  Tiling(count, width_, tile_elements(chunks_)).for_each(arguments.threads, [&](Tile tile, int) {
    tile.items.first += arguments.base;
    launch(arguments, stage_.finish, nullptr, &all, result(arguments.bound), tile);
  });
}

void StagePlan::run_dense(Arguments arguments, Part items) const {
  const int64_t end = items.first + items.count;
  for (arguments.base = items.first; arguments.base < end; arguments.base += batch_) {
    const int64_t count = std::min(batch_, end - arguments.base);
    arguments.tails = count * chunks_;
    reduce_tails(arguments);
    finish_dense(arguments, count);
  }
}

bool StagePlan::has_tails(Groups groups) const {
  return stage_.kind == Recipe::Kind::segments && chunks_ > 0 &&
         (on_gpu_ ||
          has_longer_segment(groups.offsets, items_, static_cast<int32_t>(stage_.chunk), threads_));
}

void StagePlan::run_segments(Arguments arguments, Part items) const {
  const Bound& bound = arguments.bound;
  const Arguments of_heads{bound, arguments.groups};
  const Planes out = result(bound);
  const Planes all = tails(bound, arguments.tails);
  Tiling(items.count, width_, head_elements_).for_each(arguments.threads, [&](Tile tile, int slot) {
    tile.items.first += items.first;
    const bool is_cut =
        arguments.tails > 0 &&
        (on_gpu_ || has_longer_segment(arguments.groups.offsets + tile.items.first,
                                       tile.items.count, static_cast<int32_t>(stage_.chunk), 1));
    if (stage_.is_plain && !is_cut) return launch_main(of_heads, out, tile);
    const Planes heads{bound.room + heads_bytes() * (bound.slot + slot), stage_.state, tile};
    launch_main(of_heads, heads, tile);
    launch(arguments, stage_.finish, &heads, &all, out, tile);
  });
}

void StagePlan::run_scatter(Arguments arguments) const {
  const int64_t slots = items_ + 1;
  const int64_t parts = most_tails_ / slots;
  const Planes all = tails(arguments.bound, parts * slots);
  parallel_for(parts, threads_, [&](int64_t part, int) {
    Arguments some = arguments;
    some.base = rows_ * part / parts;
    some.tails = rows_ * (part + 1) / parts - some.base;
    Planes copy = all;
    copy.whole.items.first = -part * slots;
    launch(some, stage_.main, nullptr, nullptr, copy, {{0, slots}, {0, width_}});
  });
  arguments.tails = parts;
  Tiling(items_, width_, tile_elements(parts)).for_each(threads_, [&](const Tile& tile, int) {
    launch(arguments, stage_.finish, nullptr, &all, result(arguments.bound), tile);
  });
}

void StagePlan::run_items(const Arguments& arguments, Part items) const {
  if (items.count * width_ == 0) return;
  if (stage_.kind == Recipe::Kind::segments) return run_segments(arguments, items);
  if (most_tails_ > 0) return run_dense(arguments, items);
  Tiling(items.count, width_, tile_elements(rows_))
      .for_each(arguments.threads, [&](Tile tile, int) {
        tile.items.first += items.first;
        launch_main(arguments, result(arguments.bound), tile);
      });
}

void StagePlan::run_items(const Bound& bound, Groups groups, Part items, bool is_cut) const {
  run_items({bound, groups, 1, is_cut ? chunks_ : 0}, items);
}

void StagePlan::run_tails(const Bound& bound, Groups groups, Part chunks) const {
  const Arguments arguments{bound, groups, 1, most_tails_};
  for (int64_t first = chunks.first; first < most_tails_; first += chunks_)
    launch_main(arguments, tails(bound, most_tails_), {{first, chunks.count}, {0, width_}});
}

void StagePlan::finish(const Bound& bound) const {
  if (most_tails_ > 0) finish_dense({bound, {}, threads_, most_tails_}, items_);
}

void StagePlan::run(const Bound& bound, Groups groups) const {
  if (stage_.scatters && items_ * width_ > 0) return run_scatter({bound, groups, threads_});
  const Arguments arguments{bound, groups, threads_, has_tails(groups) ? chunks_ : 0};
  if (arguments.tails > 0) reduce_tails(arguments);
  run_items(arguments, {0, items_});
}

}  // namespace segfold::core

// The last stage of a segment reduction: what becomes of each tile of merged accumulators.
#pragma once

#include "runtime/plans/lift.hpp"

namespace segfold::core {

// The dense accumulators of a tile. Its segment i has end[i] - begin[i] rows, of `positions` in
// all.
struct Reduced {
  Tile tile;
  StateRows state;
  const int32_t* begin;
  const int32_t* end;
  int64_t positions;
};

class SegmentSink {
 public:
  // Where a gather makes a tile's accumulators: in the room that it has, or where they will stay.
  [[nodiscard]] virtual StateRows place(const Tile& /*tile*/, const StateRows& room) const {
    return room;
  }
  // Several threads may call it at once.
  virtual void take(const Run& run, const Variant& variant, const Reduced& reduced) const = 0;

 protected:
  ~SegmentSink() = default;
};

// Only a fill or a mean needs counts, and a float minimum or maximum knows when it is empty.
bool needs_counts(const Operation& operation);

// Writes the call's output.
class Finisher final : public SegmentSink {
 public:
  explicit Finisher(Planner& planner)
      : out_(planner, planner.call.output(), planner.call.axis + 1),
        fill_(planner.operation.meaning.fill),
        is_flat_(!planner.on_gpu() && !planner.operation.has_own_kernels &&
                 !needs_counts(planner.operation) && out_.stride() == out_.width()) {}

  void take(const Run& run, const Variant& variant, const Reduced& reduced) const override {
    auto [items, columns] = reduced.tile;
    StateRows state = reduced.state;
    if (is_flat_) {
      columns.count = state.width = state.stride = columns.count * items.count;
      items.count = state.rows = 1;
    }
    launch<parameters::Finish>(run, variant.stage(Stage::finish),
                               {.state = state,
                                .begin = {reduced.begin, items.count},
                                .end = {reduced.end, items.count},
                                .positions = reduced.positions,
                                .fill = fill_},
                               out_.part(run, items, columns));
  }

  [[nodiscard]] const Operand& out() const { return out_; }
  [[nodiscard]] uint64_t fill() const { return fill_; }

  // Call after the last tile.
  void store(const Run& run) const { out_.store(run); }

 private:
  Operand out_;
  uint64_t fill_;
  bool is_flat_;  // a tile is finished as one row, which fills vectors at any width
};

// The tiles of a segment reduction's output, and each thread's room for the one it works on. On a
// CPU a tile stays in cache from one stage to the next.
class SegmentTiles {
 public:
  // Unless told otherwise, a CPU tile has fewer than twice this many segments.
  static constexpr int64_t kSegments = 2048;

  SegmentTiles() = default;
  SegmentTiles(Planner& planner, const Variant& variant, const Problem& problem, int threads,
               int64_t cpu_segments = kSegments)
      : layout_(&variant.state),
        threads_(threads),
        segments_(problem.segments),
        width_(problem.width),
        elements_(std::max(
            planner.on_gpu() ? kGpuSlab : variant.knobs.batch * 1024 / bytes_of(variant.state),
            problem.whole_rows ? width_ : 1)) {
    const int64_t most = planner.on_gpu() ? kGpuSlab : cpu_segments;
    // Many more tiles than threads, so that uneven segments even out.
    const int64_t share = threads > 1 ? pieces(segments_, int64_t{32} * threads) : most;
    most_ = std::clamp<int64_t>(std::min(share, problem.tile_segments), 1, most);
    if (problem.completes) return;
    capacity_ = Planner::capacity(
        std::min(segments_ * width_, 2 * std::max<int64_t>(elements_, kWholeRow)));
    links_count_ = round_up(std::min(segments_, 2 * most), 16);
    state_ = planner.take(threads * capacity_, variant.state);
    links_ = planner.take(threads * links_count_ * 8);
  }

  // No tile has more accumulators.
  [[nodiscard]] int64_t capacity() const { return capacity_; }

  // body(tile, its accumulators, two int32 for each of its segments, the thread's slot)
  void for_each(const Run& run, const auto& body) const { for_each(run, {0, segments_}, {}, body); }

  // For some segments. With a slot, the calling thread does them all.
  void for_each(const Run& run, Part segments, std::optional<int> own, const auto& body) const {
    Tiling(segments.count, width_, elements_, most_)
        .for_each(own ? 1 : threads_, [&](Tile tile, int slot) {
          tile.items.first += segments.first;
          slot = own.value_or(slot);
          const StateRows state{run.at(state_) + slot * capacity_ * bytes_of(*layout_),
                                layout_,
                                capacity_,
                                tile.columns.count,
                                tile.items.count,
                                tile.columns.count};
          body(tile, state, run.at<int32_t>(links_) + slot * links_count_ * 2, slot);
        });
  }

 private:
  const StateLayout* layout_ = nullptr;
  int threads_ = 1;
  int64_t segments_ = 0, width_ = 0;
  int64_t elements_ = 0, most_ = 0;  // of a tile, and its segments
  int64_t capacity_ = 0;
  int64_t links_count_ = 0;
  Slice state_, links_;
};

}  // namespace segfold::core

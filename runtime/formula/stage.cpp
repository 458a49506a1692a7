#include "runtime/formula/stage.hpp"

#include "runtime/exec/error.hpp"
#include "runtime/schema/names.hpp"

namespace segfold::core {
namespace {

constexpr int64_t kTaskCost = 1 << 18;       // simple operations on single elements
constexpr int64_t kBatchElements = 1 << 18;  // of a dense reduction's copies
constexpr int64_t kWatchedRows = 1 << 13;    // stay in cache until their ids have been looked at

// States that are lifted at a time, which stay in cache until they are folded.
constexpr int64_t kWindow = 4096;

// The first of the stage's variants of that strategy that can serve the call, as the plans take it.
const Recipe::Variant* choose(const Recipe::Stage& stage, std::span<const Kernel> kernels,
                              Strategy strategy, const Causes* causes, Variant& variant) {
  variant = {
      .family = Family::formula, .strategy = strategy, .state = stage.state, .copy = stage.copy};
  for (const Recipe::Variant& row : stage.variants) {
    variant.needs = {row.needs.data(), static_cast<int>(row.needs.size())};
    if (row.strategy != strategy || (causes != nullptr && !causes->allow(variant))) continue;
    variant.description = row.description.c_str();
    variant.knobs = row.knobs;
    const Stage main = strategy == Strategy::scatter ? Stage::scatter : Stage::accumulate;
    for (const auto& [which, number] : {std::pair(main, row.main),
                                        {Stage::complete, row.complete},
                                        {Stage::merge, stage.merge},
                                        {Stage::collect, stage.collect},
                                        {Stage::finish, stage.finish}})
      variant.stages[static_cast<int>(which)] = number >= 0 ? &kernels[number] : nullptr;
    return &row;
  }
  return nullptr;
}

}  // namespace

// Gives a stage's kernels the tensors of one call.
class StagePlan::Launcher final : public Lift, public SegmentSink {
 public:
  Launcher(const StagePlan& plan, const Bound& bound)
      : bound(bound),
        plan_(plan),
        layout_{1, {static_cast<uint8_t>(bound.tensors[plan.stage_.tensor].bytes)}} {}

  [[nodiscard]] StateRows result(const Tile& tile) const {
    return StateRows{
        bound.data(plan_.stage_.tensor), &layout_, 0, plan_.width_, plan_.items_, plan_.width_}
        .part(tile.items.first, tile.items.count, tile.columns.first, tile.columns.count);
  }

  // A map's elements, or states of a dense reduction of these items.
  void make(const Tile& tile, const StateRows& out, Part items) const {
    const Buffer<1> none(nullptr, 0);
    launch(plan_.main_.stage(Stage::accumulate),
           {index(bound.groups.index, nullptr), none, none, none, bound.groups.index != nullptr,
            items.count, items.first, 0},
           tile, out);
  }

  void accumulate(const Run& /*run*/, const Variant& variant, const int32_t* order, Ranges ranges,
                  const Tile& tile, const StateRows& state, int slot) const override {
    const bool is_tail = ranges.owners != nullptr;
    if (plan_.lift_ != nullptr) {
      by_windows(variant, order, ranges, state, slot);
    } else {
      launch(variant.stage(Stage::accumulate),
             {index(order, ranges.begin), each(tile, ranges.begin), each(tile, ranges.end),
              each(tile, is_tail ? ranges.owners : ranges.begin), order != nullptr, is_tail, 0, 0},
             tile, state);
    }
    if (bound.watch != nullptr && !is_tail && tile.columns.first == 0)
      bound.watch->see(bound.groups, tile.items, plan_.items_, plan_.rows_);
  }

  void complete(const Run& /*run*/, const Variant& variant, const int32_t* order, Ranges ranges,
                const Tile& tile, const StateRows& tails, int64_t stride) const override {
    bound.launch_with(plan_.stage_, variant.stage(Stage::complete),
                      {index(order, ranges.begin),
                       each(tile, ranges.begin),
                       each(tile, ranges.end),
                       {nullptr, 0},
                       order != nullptr,
                       0,
                       stride,
                       0},
                      tile, result(tile),
                      [&](Launch& launch) { launch.add(tails, tile.columns.first); });
  }

  void scatter(const Run& /*run*/, const Kernel& kernel, const Tile& tile, const int32_t* ids,
               int64_t /*base*/, bool fresh, const StateRows& into, int /*slot*/) const override {
    const Buffer<1> none(nullptr, 0);
    const Part& rows = tile.items;
    launch(kernel, {none, none, none, {ids, rows.count}, 0, rows.count, rows.first, fresh}, {},
           into);
    if (bound.watch != nullptr) bound.watch->see(rows);
  }

  [[nodiscard]] StateRows place(const Tile& tile, const StateRows& room) const override {
    return plan_.stage_.is_plain ? result(tile) : room;
  }

  void take(const Run& /*run*/, const Variant& variant, const Reduced& reduced) const override {
    if (reduced.state.layout == &layout_) return;
    const Buffer<1> none(nullptr, 0);
    const bool is_flat = plan_.stage_.finishes_flat;
    const StateRows out = result(reduced.tile);
    launch(variant.stage(Stage::finish), {none, none, none, none, 0, 0, 0, 0},
           is_flat ? Tile{} : reduced.tile, is_flat ? out.flat() : out,
           is_flat ? reduced.state.flat() : reduced.state);
  }

  const Bound& bound;

 private:
  static Buffer<1> each(const Tile& tile, const int32_t* values) {
    return {values, 4, {{tile.items.count, 1, tile.items.first}}};
  }

  // Without an order, a kernel may read one value of any other.
  [[nodiscard]] Buffer<1> index(const int32_t* order, const int32_t* other) const {
    if (order != nullptr && plan_.listed_ > 0) return {order, plan_.listed_};
    if (other == nullptr) other = bound.groups.offsets;
    return {other, other != nullptr ? 1 : 0};
  }

  // A window has the heads of neighbouring segments, or one long head, or one tail.
  void by_windows(const Variant& variant, const int32_t* order, Ranges ranges,
                  const StateRows& state, int slot) const {
    const int64_t rows = plan_.listed_, chunk = variant.knobs.chunk;
    // A lift takes a multiple of kMostLanes rows, so the last ones may be lifted twice.
    const int64_t last_lanes = std::max<int64_t>(rows - kMostLanes, 0);
    std::array<int32_t, kMostLanes> few{};
    for (int row = 0; rows < kMostLanes && row < rows; ++row)
      few[row] = order != nullptr ? order[row] : row;
    const Buffer<1> none(nullptr, 0);
    const parameters::Stage<Given> given{
        rows < kMostLanes ? Buffer<1>(few.data(), kMostLanes) : index(order, ranges.begin),
        none,
        none,
        none,
        rows < kMostLanes || order != nullptr,
        0,
        0,
        0};
    std::byte* const room =
        bound.run.at(plan_.windows_) + slot * plan_.window_capacity_ * bytes_of(variant.state);
    for (int64_t item = 0, next = 0; item < state.rows; item = next) {
      const int64_t start = std::clamp<int64_t>(read_once(ranges.begin[item]), 0, rows);
      const int32_t* ends = ranges.end + (ranges.owners != nullptr ? item + 1 : state.rows);
      next = std::upper_bound(ranges.end + item + 1, ends, start + plan_.window_) - ranges.end;
      const int64_t most = next == item + 1 ? (start & -chunk) + 2 * chunk : start + plan_.window_;
      const int64_t stop =
          std::clamp<int64_t>(read_once(ranges.end[next - 1]), start, std::min(most, rows));
      const int64_t first = std::min(start, last_lanes);
      const StateRows lifted{room,        &variant.state, plan_.window_capacity_,
                             state.width, stop - first,   state.width};
      const auto lift = [&](int64_t from, int64_t count) {
        if (count == 0 || start == stop) return;
        launch(*plan_.lift_, given, {{from}}, lifted.part(from - first, count, 0, state.width));
      };
      const int64_t whole = round_up(stop - first, kMostLanes);
      const bool passes_end = first + whole > rows;
      lift(first, passes_end ? std::max<int64_t>(whole - kMostLanes, 0) : whole);
      if (passes_end) lift(last_lanes, kMostLanes);
      core::launch<parameters::Lifted>(bound.run, variant.stage(Stage::accumulate),
                                       {.rows = lifted,
                                        .begin = {ranges.begin + item, next - item},
                                        .end = {ranges.end + item, next - item},
                                        .first = first,
                                        .count = stop - first},
                                       state.part(item, next - item, 0, state.width));
    }
  }

  void launch(const Kernel& kernel, const parameters::Stage<Given>& given, const Tile& tile,
              const StateRows& out, const std::optional<StateRows>& state = {}) const {
    bound.launch(plan_.stage_, kernel, given, tile, out, state);
  }

  const StagePlan& plan_;
  StateLayout layout_;  // of the result
};

int threads_for(const Planner& planner, double operations) {
  return planner.threads_for(static_cast<int64_t>(std::min(2 * operations, 0x1p60)), 128);
}

StagePlan::StagePlan(Planner& planner, const Recipe::Stage& stage, const Setting& setting)
    : stage_(stage),
      on_gpu_(planner.on_gpu()),
      items_(setting.extents.product(stage.items)),
      width_(setting.extents.product(stage.columns)),
      rows_(setting.extents.product(stage.rows)),
      listed_(setting.extents.product(setting.nest.block >= 0 ? setting.nest.rows : stage.rows)) {
  const auto size = [&](int extent) { return std::max<int64_t>(setting.extents[extent], 1); };
  if (stage.kind >= Recipe::Kind::scan) {
    const StageShape shape{items_, width_, rows_,
                           threads_for(planner, 4 * operations_of(stage, size))};
    if (stage.kind == Recipe::Kind::sort) {
      sort_.emplace(planner, setting.recipe, stage, setting.kernels, shape, setting.extents);
    } else {
      scan_.emplace(planner, stage, setting.kernels, shape,
                    setting.key.unsorted || setting.key.indexed || planner.bounding());
    }
    return;
  }
  const bool over_segments = stage.kind == Recipe::Kind::segments;
  const double elements =
      static_cast<double>(over_segments ? rows_ + items_ : items_ * std::max<int64_t>(rows_, 1)) *
      static_cast<double>(width_);
  double each = operations_of(stage, size);
  for (const int extent : stage.work[0].times) each /= static_cast<double>(size(extent));
  cost_ = static_cast<int64_t>(std::clamp(each / 2, 1.0, 0x1p20));
  threads_ = threads_for(planner, elements * 2 * static_cast<double>(cost_));
  const int slots = setting.slots > 0 ? setting.slots : threads_;

  Causes causes = setting.key;
  causes.width = std::max<int64_t>(width_, 1);
  causes.rows = rows_;
  causes.segments = items_;
  causes.length = rows_ / std::max<int64_t>(items_, 1);
  causes.caches = machine_caches();
  chosen_[0] = choose(stage, setting.kernels, Strategy::gather, &causes, main_);
  if (over_segments) {
    const Problem problem{rows_,
                          width_,
                          items_,
                          4 * cost_,
                          stage.whole_rows,
                          on_gpu_ ? kMaxExtent : kWatchedRows / std::max<int64_t>(causes.length, 1),
                          on_gpu_ && planner.operation.peers == nullptr};
    // Only one of the two runs.
    const size_t start = planner.used;
    gather_.emplace(planner, main_, problem, slots);
    if (stage.lift >= 0) {
      lift_ = &setting.kernels[stage.lift];
      window_ = kWindow / std::max<int64_t>(width_, 1);
      const int64_t most = std::max(window_, int64_t{2} * main_.knobs.chunk);
      window_capacity_ = Planner::capacity((std::min(listed_, most) + 3 * kMostLanes) * width_);
      windows_ = planner.take(slots * window_capacity_, stage.state);
    }
    const size_t end = std::exchange(planner.used, start);
    const Recipe::Variant* row = choose(stage, setting.kernels, Strategy::scatter,
                                        planner.bounding() ? nullptr : &causes, scattering_);
    if (setting.nest.block < 0 && row != nullptr) {
      scatter_.emplace(planner, scattering_, problem, Scatter::Keys{.repeats = true});
      chosen_ = {row, chosen_[0]};
    }
    planner.used = std::max(planner.used, end);
    if (planner.operation.peers != nullptr) sharing_.emplace(planner, main_, problem, false);
  }
  if (stage.kind != Recipe::Kind::dense || is_empty()) return;
  chunks_ = std::max<int64_t>(pieces(rows_, main_.knobs.chunk), 1);
  if (chunks_ == 1 && stage.is_plain) return;
  owns_copies_ = setting.slots > 0 && !stage.spans_blocks;
  batch_ = setting.slots > 0 && stage.spans_blocks
               ? items_
               : std::clamp<int64_t>((on_gpu_ ? 64 : 1) * kBatchElements / (chunks_ * width_), 1,
                                     items_);
  // Smaller calls have other batches.
  capacity_ = Planner::capacity((planner.bounding() ? items_ : batch_) * chunks_ * width_);
  copies_ = planner.take(capacity_ * (owns_copies_ ? slots : 1), stage.state);
}

std::string StagePlan::explain() const {
  if (scan_) return scan_->explain();
  if (sort_) return stage_.wanted >= 0 ? "selection" : "a radix sort";
  if (!scatter_) return concat(gather_ ? "gather " : "", main_.description);
  return concat("scatter ", scattering_.description, ", or for rows in order gather ",
                main_.description);
}

int64_t StagePlan::tile_elements(int64_t rows_each) const {
  const int64_t elements =
      on_gpu_ ? kGpuSlab : kTaskCost / (cost_ * std::max<int64_t>(rows_each, 1));
  // A map that has a chunk makes its items in tiles, and wants that many at once.
  const int64_t least = stage_.kind == Recipe::Kind::map ? main_.knobs.chunk : 1;
  if (least > 1) return round_up(std::max<int64_t>(elements, 1), least * width_);
  return std::max(elements, stage_.whole_rows ? width_ : 1);
}

StateRows StagePlan::copies(const Bound& bound, int64_t items) const {
  const int64_t before = owns_copies_ ? bound.slot * capacity_ * bytes_of(stage_.state) : 0;
  return {
      bound.run.at(copies_) + before, &stage_.state, capacity_, width_, chunks_ * items, width_};
}

// Folds the copies over each other until one is left. Each step takes several as one row.
void StagePlan::finish(const Launcher& launcher, Part items, int threads) const {
  const Run& run = launcher.bound.run;
  const int64_t size = items.count * width_;
  StateRows all = copies(launcher.bound, items.count);
  for (int64_t left = chunks_; left > 1;) {
    const int64_t kept = pieces(left, kMostMerged);
    all.stride = kept * size;
    const auto take = [&](int64_t first, int64_t rows, int64_t columns) {
      Tiling(1, columns, tile_elements(rows)).for_each(threads, [&](const Tile& tile, int) {
        const auto [from, count] = tile.columns;
        merge_rows(run, main_, all.part(first, rows, from, count), all.part(0, 1, from, count));
      });
    };
    take(1, left / kept - 1, kept * size);
    take(left / kept, 1, left % kept * size);
    left = kept;
  }
  all.stride = width_;
  Tiling(items.count, width_, tile_elements(1)).for_each(threads, [&](Tile tile, int) {
    const StateRows state =
        all.part(tile.items.first, tile.items.count, tile.columns.first, tile.columns.count);
    tile.items.first += items.first;
    launcher.take(run, main_, {tile, state});
  });
}

void StagePlan::run_items(const Launcher& launcher, Part items, int threads) const {
  Watch* const watch = launcher.bound.watch;
  const int64_t chunk = main_.knobs.chunk;
  const int64_t end = items.first + items.count;
  if (capacity_ == 0) {
    const int64_t most = watch != nullptr ? kWatchedRows : kGpuSlab;
    return Tiling(items.count, width_, tile_elements(rows_), most)
        .for_each(threads, [&](Tile tile, int) {
          tile.items.first += items.first;
          launcher.make(tile, launcher.result(tile), {0, items_});
          if (watch == nullptr || tile.columns.first > 0) return;
          if (stage_.kind == Recipe::Kind::map) return watch->see(tile.items);
          if (tile.items.first == 0) watch->see({0, rows_});
        });
  }
  for (int64_t first = items.first; first < end; first += batch_) {
    const Part batch{first, std::min(batch_, end - first)};
    const StateRows all = copies(launcher.bound, batch.count);
    Tiling(all.rows, width_, tile_elements(std::min(rows_, chunk)))
        .for_each(threads, [&](const Tile& tile, int) {
          const auto& [own, columns] = tile;
          launcher.make(tile, all.part(own.first, own.count, columns.first, columns.count), batch);
          if (watch == nullptr || first + columns.first > 0) return;
          const auto row = [&](int64_t copy) {
            return std::min(pieces(copy, batch.count) * chunk, rows_);
          };
          watch->see({row(own.first), row(own.first + own.count) - row(own.first)});
        });
    finish(launcher, batch, threads);
  }
}

void StagePlan::run_items(const Bound& bound, Part items, bool has_tails) const {
  if (items.count * width_ == 0) return;
  const Launcher launcher(*this, bound);
  if (!gather_) return run_items(launcher, items, 1);
  gather_->reduce_heads(bound.run, bound.groups, launcher, launcher, has_tails, items, bound.slot);
}

void StagePlan::run_tails(const Bound& bound, Part chunks) const {
  if (is_empty()) return;
  const Launcher launcher(*this, bound);
  if (gather_)
    return gather_->reduce_tails(bound.run, bound.groups, launcher, {chunks, {0, width_}},
                                 bound.slot);
  const Tile tile{{chunks.first * items_, chunks.count * items_}, {0, width_}};
  launcher.make(tile, copies(bound, items_).part(tile.items.first, tile.items.count, 0, width_),
                {0, items_});
}

void StagePlan::finish(const Bound& bound) const {
  if (capacity_ > 0) finish(Launcher(*this, bound), {0, items_}, threads_);
}

void StagePlan::run(const Bound& bound) const {
  if (scan_) return scan_->run(bound);
  if (sort_) return sort_->run(bound);
  const Launcher launcher(*this, bound);
  const auto reduce = [&](const SegmentSink& sink) {
    if (is_empty()) return;
    gather_ ? gather_->run(bound.run, bound.groups, launcher, sink)
            : run_items(launcher, {0, items_}, threads_);
  };
  sharing_ ? sharing_->run(bound.run, launcher, reduce) : reduce(launcher);
}

void StagePlan::scatter(const Bound& bound, const IdOperand& ids) const {
  if (scan_) {
    const HostIds values = ids.on_cpu(bound.run);
    return scan_->run(bound, &values);
  }
  const Launcher launcher(*this, bound);
  const auto reduce = [&](const SegmentSink& sink) {
    scatter_->run(bound.run, ids, launcher, sink);
  };
  sharing_ ? sharing_->run(bound.run, launcher, reduce) : reduce(launcher);
}

}  // namespace segfold::core

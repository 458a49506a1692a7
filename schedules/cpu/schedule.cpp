// CPU schedules. A kernel is one thread's work: the plan cuts a call into tasks.
#include "schedules/schedule.hpp"

#include <bit>

namespace segfold::gen {
namespace {

using Halide::Func;
using Halide::LoopLevel;
using Halide::MemoryType;
using Halide::RVar;
using Halide::TailStrategy;
using Halide::Var;

constexpr int kOverlapRows = 8;
constexpr int kStreamedColumns = 512;  // by which a stream is fetched ahead
constexpr int kMostUnrolledSteps = 8;

bool varies(const Halide::Expr& condition) {
  return condition.defined() && !Halide::Internal::is_const(Halide::Internal::simplify(condition));
}

class CpuSchedule final : public Schedule {
 public:
  CpuSchedule(const Knobs& knobs, Layout layout, int vector_bytes)
      : knobs_(knobs), layout_(std::move(layout)), vector_bytes_(vector_bytes) {}

  [[nodiscard]] Lanes lanes() const override {
    return {.count = knobs_.lanes,
            .dense_window = true,
            .fixed_length = knobs_.length,
            .parts = items_in_step() ? 1 : knobs_.stretches,
            .stores_ranges = layout_.loaded_ranges && knobs_.in_cache == 0};
  }

  [[nodiscard]] ScatterForm scatter_form() const override {
    return {.spare_slot = true,
            .parts = knobs_.stretches,
            .block = overlaps() ? kOverlapRows : knobs_.lanes,
            .spread = knobs_.copies,
            .filter = knobs_.filter != 0};
  }

  [[nodiscard]] bool lifts_widely() const override { return knobs_.tile >= 128; }

  void fold(Fold& fold) override {
    if (knobs_.length > 0) {
      fold_across_items(fold);
    } else if (knobs_.lanes > 1) {
      fold_along_rows(fold);
    } else if (knobs_.in_cache != 0) {
      fold_in_cache(fold);
    } else {
      fold_in_registers(fold);
    }
    if (knobs_.stretches > 1) fold.partial.update().unroll(fold.part);
    if (knobs_.prefetch > 0 && varies(fold.indirect))
      fold.partial.update().specialize(fold.indirect);
    const LoopLevel loop =
        knobs_.length > 0 ? LoopLevel(fold.output, blocks_) : LoopLevel(fold.partial, fold.step);
    const bool straddles = fold.indirect.defined() && knobs_.lines == 0 && knobs_.in_cache == 0;
    for (const std::string& buffer : layout_.inputs) {
      prefetch(buffer, loop, knobs_.prefetch, true, straddles);
    }
  }

  // It gets the vectors if its kernel has left them.
  void nested(Nested& nested) override {
    Func& partial = nested.partial;
    const int updates = partial.num_update_definitions();
    for (int update = 0; update < updates; ++update) partial.update(update).unscheduled();
    if (!nested.lane) return;
    partial.bound(*nested.lane, 0, 1 << nested.halvings.size())
        .update()
        .reorder(*nested.lane, *nested.step);
    if (!nested.is_along_memory || piece() > 1 || knobs_.lanes > 1) return;
    partial.vectorize(*nested.lane);
    Halide::Stage steps = partial.update().vectorize(*nested.lane);
    if (nested.step_count.value_or(kMostUnrolledSteps + 1) <= kMostUnrolledSteps)
      steps.unroll(*nested.step);
    for (int update = updates - static_cast<int>(nested.halvings.size());
         const auto& pair : nested.halvings) {
      partial.update(update++).allow_race_conditions().vectorize(pair);
    }
  }

  void merge(Update& merge) override {
    merge.output.update()
        .reorder(merge.x, merge.step, merge.item)
        .vectorize(merge.x, natural(), TailStrategy::GuardWithIf);
  }

  void map(Map& map) override {
    if (knobs_.vector > 0) return map_in_pieces(map);
    const int wide = std::max(natural(), vector_bytes_ / layout_.data_bytes);
    map.output.specialize(layout_.width >= wide).vectorize(map.x, wide);
    if (wide > 4) map.output.specialize(layout_.width >= 4).vectorize(map.x, 4);
    const Halide::OutputImageParam out = map.output.output_buffer();
    map.output.specialize(layout_.width == 1 && out.dim(1).extent() >= wide)
        .reorder(map.item, map.x)
        .vectorize(map.item, wide);
  }

  void in_place(InPlace& kernel) override {
    const int64_t width = Halide::Internal::as_const_int(layout_.width).value_or(natural());
    for (int update = 0; const Halide::RDom& step : kernel.steps) {
      Halide::Stage stage = kernel.output.update(update++);
      if (kernel.has_lanes) {
        stage.allow_race_conditions().vectorize(step.x);
        continue;
      }
      step.dimensions() > 1 ? stage.reorder(kernel.x, step.x, step.y).unroll(step.x)
                            : stage.reorder(kernel.x, step.x);
      const auto columns = static_cast<int>(std::min<int64_t>(width, natural()));
      if (columns > 1) stage.vectorize(kernel.x, columns, TailStrategy::GuardWithIf);
    }
  }

  void scatter(Scatter& scatter) override {
    if (scatter.output.num_update_definitions() > 2) scatter.output.update(2).unscheduled();
    knobs_.lanes > 1 ? scatter_one_column(scatter) : scatter_columns(scatter);
  }

  void bisect(Search& search) override {
    search_in_blocks(search, MemoryType::Stack);

    halve(search, search.before, search.step);
    if (knobs_.samples == 0) return;
    keep_samples(search, knobs_.samples);
    if (knobs_.samples > kComparedSamples) return halve(search, search.passed, search.sample_step);
    // A few vectors of queries at a time, whose counts stay in registers.
    const Var groups("groups"), xi("xi");
    const int group = std::min(knobs_.lanes, vector_bytes_);
    search.before.split(search.x, groups, xi, group).vectorize(xi);
    compare_each(search, {search.before, groups}, group);
  }

  void compare(Search& search) override {
    search_in_blocks(search, MemoryType::Register);
    keep_samples(search, core::kComparedEntries);
    search.samples.vectorize(search.x, 8, TailStrategy::GuardWithIf);
    compare_each(search, {search.output, blocks_}, knobs_.lanes);
    if (knobs_.unroll > 1) {
      search.passed.update().unroll(search.sample_step, knobs_.unroll, TailStrategy::GuardWithIf);
    }
  }

  // These run once for each chunk, or only where a segment is long: they need no directive.
  void ids(IdMap& /*map*/) override {}
  void group_few(FewGroups& /*groups*/) override {}

  void pack(Pack& pack) override {
    pack.output.never_partition_all();
    if (pack.turned.defined()) return transpose(pack);
    const Var& x = pack.axes[0];
    const auto to = pack.output.output_buffer().dim(0);
    for (const int bytes : {32, 8}) {
      const int count = std::max(bytes / layout_.data_bytes, 2);
      pack.output
          .specialize(to.extent() >= count && to.stride() == 1 && pack.source.dim(0).stride() == 1)
          .vectorize(x, count);
    }
    // Every other element, such as a complex number's part, is two loads and a shuffle.
    const int count = 32 / layout_.data_bytes;
    pack.output
        .specialize(to.extent() >= count && to.stride() == 1 && pack.source.dim(0).stride() == 2)
        .vectorize(x, count);
    pack.output.specialize(to.extent() >= 8).unroll(x, 8);
  }

 private:
  [[nodiscard]] int natural() const { return std::max(1, vector_bytes_ / layout_.state_bytes); }
  [[nodiscard]] int tile() const { return std::max(1, knobs_.tile / layout_.state_bytes); }
  // The columns in one vector.
  [[nodiscard]] int piece() const {
    return knobs_.vector > 0 ? knobs_.vector / layout_.state_bytes : tile();
  }
  [[nodiscard]] bool has_few_columns() const {
    return Halide::Internal::as_const_int(layout_.width).value_or(1) > 1;
  }
  [[nodiscard]] bool overlaps() const { return knobs_.overlap != 0 && tile() > 1; }
  // Whole axes are all of one length, so their stretches can be different items.
  [[nodiscard]] bool items_in_step() const { return layout_.even_ranges && knobs_.lanes > 1; }
  [[nodiscard]] int queries_in_vector() const {
    return std::clamp(knobs_.vector / std::max(4, layout_.data_bytes), 1, knobs_.lanes);
  }

  void prefetch(const std::string& buffer, const LoopLevel& loop, int distance, bool past_end,
                bool straddles = false) {
    if (distance == 0) return;
    directives.prefetches.push_back({buffer, loop, distance, past_end, knobs_.lines, straddles});
  }

  // Vectors only: lanes across rows keep many gathers in flight by themselves.
  void prefetch_streams(const std::string& buffer, const LoopLevel& loop, int distance) {
    if (distance > 0)
      directives.prefetches.push_back({buffer, loop, distance, true, 0, false, false});
  }

  void map_in_pieces(Map& map) {
    if (knobs_.across != 0) {
      const Var items("items");
      map.output
          .split(map.item, map.item, items, knobs_.lanes,
                 layout_.is_window ? TailStrategy::RoundUp : TailStrategy::GuardWithIf)
          .vectorize(items);
      piece() > 1 ? map.output.vectorize(map.x) : map.output.reorder(items, map.x).unroll(map.x);
    } else if (piece() > 1 && Halide::Internal::is_const(layout_.width)) {
      map.output.vectorize(map.x, piece(), TailStrategy::ShiftInwards).never_partition_all();
    } else if (piece() > 1) {
      map.output.vectorize(map.x, piece(), TailStrategy::GuardWithIf);
    }
    if (knobs_.unroll > 1) map.output.unroll(map.x);
    if (varies(map.indirect)) map.output.specialize(map.indirect);
    const LoopLevel loop(map.output, map.item);
    if (knobs_.across != 0)
      return prefetch_streams("", loop, kStreamedColumns / (knobs_.lanes * piece()));
    prefetch("", loop, knobs_.prefetch, layout_.is_window, true);
  }

  // Clamping a range takes more instructions than reducing a short one, so do it in vectors.
  void load_ranges_ahead(Fold& fold, const Var& items) const {
    if (!layout_.loaded_ranges) return;
    const Var batch("batch");
    fold.output.split(items, batch, items, 128, TailStrategy::GuardWithIf).never_partition_all();
    fold.ranges.compute_at(fold.output, batch)
        .store_in(MemoryType::Stack)
        .bound_storage(fold.item, 128)  // or it may go on the heap, where a condition can skip it
        .vectorize(fold.item, vector_bytes_ / 4, TailStrategy::GuardWithIf);
  }

  // A tile of columns stays in registers while the rows go by. The last tile overlaps the one
  // before it, so no load is masked.
  void fold_in_registers(Fold& fold) const {
    const Var tiles("tiles"), xi("xi");
    fold.output.split(fold.x, tiles, xi, tile(), TailStrategy::ShiftInwards).never_partition_all();
    load_ranges_ahead(fold, fold.item);
    fold.partial.compute_at(fold.output, tiles).store_in(MemoryType::Register);
    fold.partial.update().reorder(fold.x, fold.part, fold.step).never_partition_all();
    fold.partial.bound_extent(fold.x, tile());
    if (piece() == 1) return;
    fold.output.vectorize(xi, piece()).unroll(xi);
    fold.partial.vectorize(fold.x, piece()).unroll(fold.x);
    fold.partial.update().vectorize(fold.x, piece()).unroll(fold.x);
  }

  // Each row is read from end to end, into accumulators in the first-level cache.
  void fold_in_cache(Fold& fold) const {
    const Var tiles("tiles"), xi("xi");
    const int line = 64 / std::min(layout_.data_bytes, layout_.state_bytes);
    // Vectors first, or every store would be masked, which is slow on AMD's processors.
    fold.output.vectorize(fold.x, natural(), TailStrategy::GuardWithIf)
        .split(fold.x, tiles, xi, tile() / natural(), TailStrategy::GuardWithIf)
        .never_partition(tiles);
    fold.partial.compute_at(fold.output, tiles)
        .store_in(MemoryType::Stack)
        .bound_storage(fold.x, tile())
        .vectorize(fold.x, natural(), TailStrategy::GuardWithIf);
    fold.partial.update()
        .split(fold.x, fold.x, xi, knobs_.vector > 0 ? piece() : line * knobs_.unroll,
               knobs_.overlap != 0 ? TailStrategy::ShiftInwardsAndBlend : TailStrategy::GuardWithIf)
        .reorder(xi, fold.part, fold.x, fold.step)
        .never_partition(fold.step);
    if (piece() > 1) fold.partial.update().vectorize(xi);
  }

  // A few columns at most: vectors run along the rows, and a range of up to `lanes` rows takes no
  // branch.
  void fold_along_rows(Fold& fold) const {
    const Var group("group");
    const int items = items_in_step() ? knobs_.stretches : 1;
    fold.output.split(fold.item, group, fold.item, items, TailStrategy::ShiftInwards)
        .unroll(fold.item)
        .never_partition_all();
    load_ranges_ahead(fold, group);
    const auto in_vectors = [&](Halide::Stage stage) {
      if (has_few_columns()) stage.vectorize(fold.x);
      return stage.vectorize(fold.lane);
    };
    fold.partial.compute_at(fold.output, group)
        .store_in(MemoryType::Register)
        .bound_extent(fold.item, items);
    in_vectors(fold.partial).unroll(fold.item);
    in_vectors(fold.partial.update().reorder(fold.x, fold.lane, fold.item, fold.part, fold.step))
        .never_partition_all()
        .unroll(fold.item);
    if (has_few_columns()) fold.output.vectorize(fold.x);
    for (size_t level = 1; level + 1 < fold.tree.size(); ++level)
      in_vectors(
          fold.tree[level].compute_at(fold.output, fold.item).store_in(MemoryType::Register));
  }

  // Very short ranges that follow each other: a vector holds one accumulator of many items.
  void fold_across_items(Fold& fold) const {
    const Var items("items");
    fold.output.split(fold.item, blocks_, items, natural(), TailStrategy::ShiftInwards)
        .never_partition_all()
        .vectorize(items);
    fold.partial.compute_at(fold.output, blocks_).store_in(MemoryType::Register);
    Halide::Stage rows = fold.partial.vectorize(fold.item).update();
    if (std::has_single_bit(static_cast<unsigned>(knobs_.length))) {
      rows.atomic().vectorize(fold.step).vectorize(
          fold.item);  // halves whole vectors, pair by pair
    } else {
      rows.unroll(fold.step).vectorize(fold.item);
    }
  }

  // A block of rows is lifted as vectors, which leaves little to do one by one.
  void scatter_one_column(Scatter& scatter) {
    const RVar block("block"), row("within");
    Halide::Stage clear = scatter.output.update(0), rows = scatter.output.update(1);
    if (has_few_columns()) {
      clear.reorder(scatter.x, scatter.clear.x).vectorize(scatter.x);
      rows.reorder(scatter.x, scatter.rows.x, scatter.rows.y).unroll(scatter.x);
    } else {
      clear.vectorize(scatter.clear.x, natural(), TailStrategy::GuardWithIf);
    }
    rows.split(scatter.rows.y, block, row, knobs_.lanes, TailStrategy::GuardWithIf)
        .never_partition_all();
    if (knobs_.unroll > 1) rows.unroll(row, knobs_.unroll, TailStrategy::GuardWithIf);
    for (auto [stage, bytes] :
         {std::pair(scatter.lifted, layout_.data_bytes), std::pair(scatter.slot, 4)}) {
      stage.compute_at(scatter.output, block)
          .store_in(MemoryType::Stack)
          .bound_extent(scatter.item, knobs_.lanes)
          .vectorize(scatter.item,
                     knobs_.vector > 0 ? piece() : std::min(knobs_.lanes, 64 / bytes));
    }
    if (has_few_columns())
      scatter.lifted.reorder_storage(scatter.item, scatter.x).unroll(scatter.x);
    // The next block arrives while this one is scattered.
    const bool is_formula = layout_.inputs[0].empty();
    prefetch_streams(layout_.inputs[0], {scatter.lifted, scatter.item},
                     knobs_.lanes * layout_.data_bytes / 32);
    prefetch_streams(is_formula ? "" : "ids", {scatter.slot, scatter.item}, knobs_.lanes / 8);
    prefetch(scatter.output.name(), {scatter.output, row}, knobs_.prefetch / knobs_.unroll, false);
  }

  void scatter_columns(Scatter& scatter) {
    Halide::Stage clear = scatter.output.update(0);
    Halide::Stage rows = scatter.output.update(1);
    clear.reorder(scatter.x, scatter.clear.x);
    rows.reorder(scatter.x, scatter.rows.x, scatter.rows.y).unroll(scatter.rows.x);
    const RVar block("block"), row("within");
    const int together = scatter_form().block;
    rows.split(scatter.rows.y, block, row, together, TailStrategy::GuardWithIf);
    prefetch(scatter.output.name(), {scatter.output, block},
             (knobs_.prefetch + together - 1) / together, false);
    if (tile() == 1) {
      for (const int width : {2, 3, 4}) {
        for (Halide::Stage stage : {clear, rows}) {
          stage.specialize(layout_.width == width)
              .vectorize(scatter.x, width, TailStrategy::GuardWithIf);
        }
      }
      return;
    }
    const Var tiles("tiles"), xi("xi");
    const TailStrategy tail =
        knobs_.overlap != 0 ? TailStrategy::ShiftInwardsAndBlend : TailStrategy::GuardWithIf;
    for (Halide::Stage stage : {clear, rows})
      stage.split(scatter.x, tiles, xi, tile(), tail).vectorize(xi);
    // The parts take turns tile by tile: whole rows in turn would read like one stretch.
    rows.reorder(xi, scatter.rows.x, tiles);
    for (Halide::Stage stage : {clear, rows}) stage.specialize(layout_.width == tile());
    if (!overlaps()) return;
    // A load of the last tile waits for the store that it overlaps. Where a row has few tiles, it
    // pays to put other rows between them.
    rows.specialize(layout_.width % tile() == 0 || layout_.width > 3 * tile());
    rows.reorder(row, tiles);
    scatter.output.update(2).split(scatter.x, tiles, xi, tile(), tail).vectorize(xi);
  }

  [[nodiscard]] const Var& lane_of(const Search& search) const {
    return knobs_.across != 0 ? search.item : search.x;
  }

  void search_in_blocks(Search& search, MemoryType memory) const {
    const Var& x = lane_of(search);
    const Var xi("xi");
    search.output.split(x, blocks_, xi, knobs_.lanes, TailStrategy::ShiftInwards)
        .never_partition_all();
    if (knobs_.across != 0) search.output.reorder(xi, blocks_, search.x);
    search.threshold.compute_at(search.output, blocks_)
        .store_in(memory)
        .bound_extent(x, knobs_.lanes);
    const int vector = memory == MemoryType::Register ? knobs_.lanes : std::min(knobs_.lanes, 16);
    if (vector == 1) return;
    search.output.vectorize(xi, vector);
    search.threshold.vectorize(x, vector);
  }

  void halve(const Search& search, Func count, const Halide::RDom& step) const {
    const Var& x = lane_of(search);
    count.compute_at(search.output, blocks_)
        .store_in(MemoryType::Stack)
        .bound_extent(x, knobs_.lanes);
    const bool starts_elsewhere = knobs_.samples > 0 && knobs_.samples <= kComparedSamples;
    if (knobs_.lanes > 1 && !starts_elsewhere) count.vectorize(x, std::min(knobs_.lanes, 16));
    Halide::Stage levels = count.update().reorder(x, step);
    if (queries_in_vector() > 1) levels.vectorize(x, queries_in_vector());
    if (knobs_.unroll > 1) levels.unroll(x, knobs_.unroll);
  }

  // Squares are turned in registers. Those that share the source's cache lines follow each other.
  static void transpose(Pack& pack) {
    constexpr int kSide = core::kTransposed;
    const auto& [a, b, c, d] = pack.axes;
    const Var ai("ai"), bi("bi");
    pack.output.tile(a, b, ai, bi, kSide, kSide).reorder(ai, bi, b, a).vectorize(ai).unroll(bi);
    pack.turned.compute_at(pack.output, b).store_in(MemoryType::Register).vectorize(b).unroll(a);
    Func rows = pack.turned.in(pack.output).reorder_storage(a, b, c, d);
    rows.compute_at(pack.output, b).store_in(MemoryType::Register).vectorize(a).unroll(b);
  }

  // "Register" is the stack at any size, where "Stack" turns to Halide's allocator past 16 KiB.
  static void keep_samples(Search& search, int most) {
    search.samples.compute_at(search.output, search.item)
        .store_in(MemoryType::Register)
        .bound_storage(search.x, most);
  }

  static void compare_each(Search& search, const LoopLevel& at, int queries) {
    search.passed.compute_at(at).store_in(MemoryType::Register).bound_extent(search.x, queries);
    search.passed.update().reorder(search.x, search.sample_step);
    if (queries > 1) search.passed.vectorize(search.x).update().vectorize(search.x);
  }

  Knobs knobs_;
  Layout layout_;
  int vector_bytes_;

  Var blocks_{"blocks"};
};

}  // namespace

std::unique_ptr<Schedule> cpu_schedule(const Knobs& knobs, const Layout& layout,
                                       const Halide::Target& target) {
  return std::make_unique<CpuSchedule>(knobs, layout, target.natural_vector_size<uint8_t>());
}

}  // namespace segfold::gen

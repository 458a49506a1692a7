// GPU schedules, compiled for CUDA and, to test them, for OpenCL. Neighbouring threads read
// neighbouring addresses. Blocks are numbered along one axis, as CUDA limits the others to 65,535.
#include "schedules/schedule.hpp"

#include <utility>

#include "schedules/cuda/rewrite.hpp"

namespace segfold::gen {
namespace {

using Halide::Func;
using Halide::MemoryType;
using Halide::RVar;
using Halide::TailStrategy;
using Halide::Var;
using Halide::VarOrRVar;

constexpr int kDeepest = 64;  // CUDA's limit on a block's third axis
constexpr int kWarp = 32;

class GpuSchedule final : public Schedule {
 public:
  // Lanes within a warp join by shuffles, which only CUDA has. The others use shared memory.
  GpuSchedule(const Knobs& knobs, Layout layout, bool has_shuffles)
      : knobs_(knobs), layout_(std::move(layout)) {
    if (has_shuffles && knobs.lanes <= kWarp && knobs.columns == 1 &&
        (knobs.vector == 0 || layout_.is_formula))
      shuffling_ = knobs.lanes;
  }

  [[nodiscard]] Lanes lanes() const override {
    return {.count = knobs_.lanes / shuffling_ * vector_of_rows(),
            .fixed_length = knobs_.length,
            .threads = shuffling_};
  }

  [[nodiscard]] ScatterForm scatter_form() const override { return {.chunk = knobs_.block_rows}; }

  [[nodiscard]] bool lifts_widely() const override { return knobs_.vector > 0; }

  void fold(Fold& fold) override {
    directives.unrolls = {{{fold.partial, fold.step}, std::max(knobs_.unroll, knobs_.length)}};
    if (fold.merged.defined()) {
      const RVar rare(kRareLoop);
      fold.merged.update().rename(std::exchange(fold.merging, rare), rare);
      directives.unrolls.push_back({{fold.merged, rare}});
    }
    if (fold.lanes == 1) {
      fold_by_threads(fold);
    } else {
      fold_by_blocks(fold);
    }
  }

  // Halide does not always see that a thread needs one accumulator.
  void nested(Nested& nested) override {
    Func& partial = nested.partial;
    const std::vector<Var> variables = partial.args();
    for (const Var& around : std::span(variables).subspan(nested.lane ? 1 : 0))
      partial.bound_extent(around, 1);
    if (nested.pack) partial.update().unroll(*nested.pack);
    if (nested.lane) {
      partial.unroll(*nested.lane);
      partial.update().reorder(*nested.lane, *nested.step).unroll(*nested.lane);
      int update = partial.num_update_definitions() - static_cast<int>(nested.halvings.size());
      for (const RVar& pair : nested.halvings) partial.update(update++).unroll(pair);
    }
    for (Unroll& unroll : directives.unrolls) unroll.copies = 1;
  }

  void merge(Update& merge) override {
    directives.unrolls = {{{merge.output, merge.step}}};
    directives.in_place = true;
    merge.output.update().reorder(merge.step, merge.x, merge.item);
    thread_each(merge.output.update(), merge.x, merge.item);
  }

  void map(Map& map) override {
    directives.threads = shuffling_;
    if (knobs_.unroll > 1) {
      const Var turn("turn");
      map.output.split(map.item, map.item, turn, knobs_.unroll, TailStrategy::GuardWithIf)
          .reorder(turn, map.x, map.item)
          .unroll(turn);
    }
    thread_for_each_vector(map.output, map.x, map.item, vector());
  }

  void in_place(InPlace& kernel) override {
    const Halide::RDom& step = kernel.steps[0];
    thread_each(kernel.output.update().allow_race_conditions(), step[step.dimensions() - 1],
                RVar("block"), RVar("thread"));
  }

  void scatter(Scatter& scatter) override {
    // Fusing the two axes would turn the native atomic into a compare-and-swap loop.
    const auto tiles = [&](Halide::Stage stage, const RVar& y) {
      const Var xo("xo"), xi("xi");
      const RVar yo("yo"), yi("yi");
      stage.split(scatter.x, xo, xi, knobs_.columns, TailStrategy::GuardWithIf)
          .split(y, yo, yi, knobs_.block / knobs_.columns, TailStrategy::GuardWithIf)
          .reorder(xo, xi, yi, yo)
          .never_partition_all()
          .gpu_blocks(yo)
          .gpu_threads(xi, yi);
    };
    tiles(scatter.output.update(0), scatter.clear.x);
    const bool shared = knobs_.block_rows > 0;
    const bool least = scatter.output.update_value(1).as<Halide::Internal::Min>() != nullptr;
    directives = {.strict_floats = false,
                  .atomic_minima = least ? 1 + int{shared} : 0,
                  .shared_atomic_bytes = shared ? layout_.state_bytes : 0};
    if (shared) return scatter_in_shared_memory(scatter);
    tiles(scatter.output.update(1).atomic().reorder(scatter.rows.x, scatter.x), scatter.rows.y);
  }

  // A thread advances several queries together, so that their probes are in flight at once.
  void bisect(Search& search) override {
    const Var xi("xi");
    if (knobs_.samples > 0) {
      search_by_blocks(search, xi);
    } else {
      const Var groups("groups");
      search.output.split(search.x, groups, xi, knobs_.lanes, TailStrategy::ShiftInwards)
          .unroll(xi);
      thread_each(search.output, groups, search.item);
    }
    const auto in_registers = [&](Func each) {
      each.compute_at(search.output, inner_).store_in(MemoryType::Register).unroll(search.x);
    };
    in_registers(search.threshold);
    for (auto [count, step] :
         {std::pair(search.passed, search.sample_step), std::pair(search.before, search.step)}) {
      if (!count.defined()) continue;
      in_registers(count);
      directives.unrolls.push_back({{count, step}, search.samples.defined() ? 1 : knobs_.unroll});
      count.update().reorder(search.x, step).unroll(search.x);
    }
  }

  void compare(Search& search) override { bisect(search); }

  void ids(IdMap& map) override { thread_each(map.output, map.x, block_, thread_); }

  void group_few(FewGroups& groups) override {
    // The places that rows go to are a permutation.
    const RVar thread("thread");
    directives.threads = shuffling_;
    thread_each(groups.output.update().allow_race_conditions(), groups.place.x, RVar("block"),
                thread);
    groups.ahead.compute_at(groups.output, thread).store_in(MemoryType::Register);
  }

  void pack(Pack& pack) override {
    const Var inner("inner"), outer("outer");
    pack.output.fuse(pack.axes[0], pack.axes[1], inner).fuse(pack.axes[2], pack.axes[3], outer);
    thread_each(pack.output, inner, outer);
  }

 private:
  // A thread's load runs along the rows where lanes share a single column, else across a row.
  [[nodiscard]] int vector() const { return std::max(1, knobs_.vector / layout_.data_bytes); }
  [[nodiscard]] bool one_column() const { return knobs_.lanes > shuffling_ && knobs_.columns == 1; }
  [[nodiscard]] int vector_of_rows() const { return one_column() ? vector() : 1; }
  [[nodiscard]] int vector_of_columns() const { return one_column() ? 1 : vector(); }

  void thread_each(Halide::Stage stage, const VarOrRVar& x, const VarOrRVar& block,
                   const VarOrRVar& thread) const {
    stage.split(x, block, thread, knobs_.block / directives.threads, TailStrategy::GuardWithIf)
        .never_partition_all()
        .gpu_blocks(block)
        .gpu_threads(thread);
  }

  void thread_each(Halide::Stage stage, const Var& x, const Var& y) const {
    const Var both("both");
    thread_each(stage.fuse(x, y, both), both, block_, thread_);
  }

  // A result that is wider than the data takes several stores.
  void thread_for_each_vector(Func& output, const Var& x, const Var& item, int stored) const {
    const Var vectors("vectors"), xi("xi"), xv("xv");
    output.split(x, vectors, xi, vector(), TailStrategy::RoundUp);
    thread_each(output, vectors, item);
    if (vector() > 1) output.split(xi, xi, xv, stored).unroll(xi).vectorize(xv);
  }

  // Each column of a thread's takes in its tails, which few have, and is finished.
  void complete(Fold& fold, const Var& thread) const {
    if (!fold.merged.defined()) return;
    fold.merged.update().reorder(fold.x, fold.merging).never_partition_all();
    for (Func each : {fold.merged, fold.result}) {
      each.compute_at(fold.output, thread).store_in(MemoryType::Register);
      each.bound_extent(fold.x, vector_of_columns()).unroll(fold.x);
    }
    fold.merged.update().unroll(fold.x);
  }

  // A thread reduces one vector of columns over a whole range, or its share of that.
  void fold_by_threads(Fold& fold) {
    const bool is_state = !fold.merged.defined() && !layout_.is_formula;
    directives.threads = shuffling_;
    thread_for_each_vector(
        fold.output, fold.x, fold.item,
        is_state ? std::clamp(knobs_.vector / layout_.state_bytes, 1, vector()) : vector());
    complete(fold, thread_);
    fold.partial.compute_at(fold.output, thread_).store_in(MemoryType::Register);
    fold.partial.update().reorder(fold.x, fold.part, fold.step).never_partition_all();
    if (vector() > 1) {
      fold.partial.bound_extent(fold.x, vector()).vectorize(fold.x);
      for (int k = 0; k < fold.partial.num_update_definitions(); ++k)
        fold.partial.update(k).vectorize(fold.x);
    }
    if (layout_.is_formula && fold.indirect.defined() && (vector() > 1 || shuffling_ > 1))
      fold.partial.update().specialize(fold.indirect);
  }

  // Several threads share a range, and join their accumulators by a tree in shared memory.
  void fold_by_blocks(Fold& fold) const {
    const Var xo("xo"), xi("xi"), items("items"), lane_in("lane_in"), column_in("column_in");
    const int per_block = std::clamp(knobs_.block / (knobs_.columns * knobs_.lanes), 1, kDeepest);
    fold.output
        .tile(fold.x, fold.item, xo, items, xi, fold.item, knobs_.columns * vector_of_columns(),
              per_block, TailStrategy::GuardWithIf)
        .fuse(xo, items, block_)
        .split(xi, xi, column_in, vector_of_columns())
        // The thread axes of every stage are (column, lane, item); here there is one lane.
        .split(fold.item, fold.item, lane_in, 1)
        .never_partition_all()
        .unroll(column_in)
        .gpu_blocks(block_)
        .gpu_threads(xi, lane_in, fold.item);
    complete(fold, xi);

    for (size_t level = 0; level + 1 < fold.tree.size(); ++level) {
      const int each = std::max(1, (fold.lanes >> level) / knobs_.lanes);
      fold.tree[level]
          .compute_at(fold.output, block_)
          .store_in(MemoryType::GPUShared)
          .bound_storage(fold.x, knobs_.columns * vector_of_columns())
          .bound_storage(fold.item, per_block)
          .split(fold.x, fold.x, column_in, vector_of_columns(), TailStrategy::GuardWithIf)
          .split(fold.lane, fold.lane, lane_in, each)
          .reorder(column_in, lane_in, fold.x, fold.lane, fold.item)
          .never_partition_all()
          .unroll(column_in)
          .unroll(lane_in)
          .gpu_threads(fold.x, fold.lane, fold.item);
    }

    fold.partial.compute_at(fold.tree[0], fold.x).store_in(MemoryType::Register);
    fold.partial.update().reorder(fold.x, fold.lane, fold.part, fold.step).never_partition_all();
    if (vector() == 1) return;
    const Var& along = one_column() ? fold.lane : fold.x;
    fold.partial.bound_extent(along, vector()).unroll(along).update().vectorize(along);
  }

  // A block reduces its chunk of rows in shared memory, and then needs one global atomic for each
  // accumulator, however many rows share an id.
  void scatter_in_shared_memory(Scatter& scatter) const {
    const auto threads_over = [&](Halide::Stage stage, const VarOrRVar& axis) {
      const VarOrRVar round("round", axis.is_rvar), thread("thread", axis.is_rvar);
      stage.split(axis, round, thread, knobs_.block, TailStrategy::GuardWithIf)
          .reorder(scatter.x, round, thread)
          .never_partition_all()
          .gpu_threads(thread);
    };
    Halide::Stage flush = scatter.output.update(1).atomic();
    flush.reorder(scatter.x, scatter.flush.x, scatter.flush.y).gpu_blocks(scatter.flush.y);
    threads_over(flush, scatter.flush.x);
    scatter.copies.compute_at(scatter.output, scatter.flush.y).store_in(MemoryType::GPUShared);
    threads_over(scatter.copies, scatter.item);
    threads_over(scatter.copies.update().atomic(), scatter.rows.x);
  }

  // A block copies the table's samples to shared memory, and takes several rounds of queries.
  void search_by_blocks(Search& search, const Var& lane) {
    const Var blocks("blocks"), round("round");
    inner_ = round;
    search.output
        .split(search.x, blocks, search.x, knobs_.rounds * knobs_.lanes * knobs_.block,
               TailStrategy::ShiftInwards)
        .split(search.x, search.x, lane, knobs_.lanes)
        .split(search.x, round, thread_, knobs_.block)
        .reorder(lane, round, thread_)
        .fuse(blocks, search.item, block_)
        .never_partition_all()
        .unroll(lane)
        .gpu_blocks(block_)
        .gpu_threads(thread_);
    search.samples.compute_at(search.output, block_)
        .store_in(MemoryType::GPUShared)
        .bound_storage(search.x, knobs_.samples)
        .bound_storage(search.item, 1)
        .split(search.x, round, thread_, knobs_.block, TailStrategy::GuardWithIf)
        .reorder(round, search.item, thread_)
        .never_partition_all()
        .gpu_threads(thread_);
  }

  Knobs knobs_;
  Layout layout_;
  int shuffling_ = 1;  // the lanes that are threads of one warp
  Var block_{"block"}, thread_{"thread"};
  Var inner_ = thread_;  // the loop that a thread's queries are computed in
};

}  // namespace

std::unique_ptr<Schedule> gpu_schedule(const Knobs& knobs, const Layout& layout,
                                       const Halide::Target& target) {
  return std::make_unique<GpuSchedule>(knobs, layout, target.has_feature(Halide::Target::CUDA));
}

}  // namespace segfold::gen

#include "runtime/formula/scan.hpp"

#include <bit>

#include "runtime/exec/error.hpp"
#include "runtime/plans/gather.hpp"

namespace segfold::core {
namespace {

constexpr int64_t kScanWindow = 2048;    // states, which stay in the first-level cache
constexpr int64_t kLeastPart = 1 << 16;  // elements
constexpr int64_t kMostParts = 64;
constexpr int64_t kRowsForEachSlot = 8;  // of a part, so that merging the slots costs little

// Rows on either side of a window.
int64_t spares(int64_t width) { return width == 1 ? parameters::kScanLanes + 1 : 1; }

void copy_row(const StateRows& states, int64_t from, int64_t to) {
  std::byte* plane = states.base;
  for (const int64_t bytes : std::span(states.layout->bytes, states.layout->planes)) {
    const int64_t row = states.width * bytes;
    std::memcpy(plane + to * row, plane + from * row, row);
    plane += states.capacity * bytes;
  }
}

}  // namespace

// A stock operator's options turn those of its formula, so that one set of kernels serves them all.
ScanPlan::ScanPlan(Planner& planner, const Recipe::Stage& stage, std::span<const Kernel> kernels,
                   const StageShape& shape, bool may_be_unsorted)
    : stage_(stage),
      kernels_(kernels),
      shape_(shape),
      is_exclusive_(stage.is_exclusive != (planner.operation.options.exclusive != 0)),
      is_reversed_(stage.is_reversed != (planner.operation.options.reverse != 0)),
      window_(std::max<int64_t>(kScanWindow / std::max<int64_t>(shape.width, 1), 1)) {
  const auto [items, width, rows, threads] = shape;
  if (planner.on_gpu()) {
    check_gpu_elements(rows * width);
    in_order_ = {0, 1, Planner::capacity((rows + 2) * width)};
    rooms_ = planner.take(in_order_.capacity, stage.state);
    return;
  }
  const auto form = [&](int64_t carried) {
    const int64_t parts =
        std::min(shape.rows * shape.width / kLeastPart, shape.rows / (kRowsForEachSlot * carried));
    return Form{
        carried,
        static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(parts, 1, kMostParts))),
        Planner::capacity((carried + 3) * shape.width + kScanWindow + 2 * spares(1))};
  };
  in_order_ = form(1);
  if (stage.variants.size() > 1 && may_be_unsorted) by_slots_ = form(items + 1);
  const int64_t states = in_order_.parts * in_order_.capacity;
  // A smaller call may have fewer slots, and so more parts.
  rooms_ = planner.take(planner.bounding() ? states + by_slots_.capacity +
                                                 rows * width / kRowsForEachSlot + 16 * kMostParts
                                           : std::max(states, by_slots_.parts * by_slots_.capacity),
                        stage.state);
}

std::string ScanPlan::explain() const {
  if (in_order_.carried == 0) return concat("runs of ", parameters::kRun, " rows, in a tree");
  std::string in_order = concat("a scan of the rows in order, parts=", in_order_.parts);
  if (!has_slots()) return in_order;
  return concat("a slot for each group, parts=", by_slots_.parts, ", or for sorted ids ", in_order);
}

// Without an order, a GPU's kernel may read one value of any other.
parameters::Stage<Given> ScanPlan::given(const Bound& bound) const {
  const Buffer<1> none(nullptr, 0);
  const int32_t* order = bound.groups.index;
  const Buffer<1> index = order != nullptr ? Buffer<1>(order, shape_.rows)
                                           : Buffer<1>(bound.run.at<int32_t>(rooms_), 1);
  return {index, none, none, none, order != nullptr, 0, 0, is_reversed_};
}

StateRows ScanPlan::room(const Run& run, const Form& form, int64_t part) const {
  return {run.at(rooms_) + part * form.capacity * bytes_of(stage_.state),
          &stage_.state,
          form.capacity,
          shape_.width,
          form.capacity / shape_.width,
          shape_.width};
}

void ScanPlan::advance(const Bound& bound, int variant, const StateRows& states,
                       const parameters::Advance<Given>& steps) const {
  bound.launch_with(stage_, kernels_[stage_.variants[variant].main], given(bound), {}, states,
                    [&](Launch& launch) { launch.add_all(steps); });
}

// The states of these rows start at `first`.
void ScanPlan::finish(const Bound& bound, Part rows, const StateRows& states, int64_t first) const {
  const int64_t width = shape_.width;
  const StateLayout layout{1, {static_cast<uint8_t>(bound.tensors[stage_.tensor].bytes)}};
  const StateRows out{bound.data(stage_.tensor), &layout, 0, width, rows.count, width,
                      rows.first * width};
  if (is_exclusive_) first += is_reversed_ ? 1 : -1;
  bound.launch(stage_, kernels_[stage_.finish], given(bound), {rows}, out,
               states.part(first, rows.count, 0, width));
}

// No other row of a part matters to the next.
Part ScanPlan::last_group_in(const Bound& bound, Part rows) const {
  const int64_t end = rows.first + rows.count, next = is_reversed_ ? rows.first - 1 : end;
  int64_t from = 0, to = shape_.rows;
  if (const int32_t* offsets = bound.groups.offsets) {
    const int32_t* after = std::upper_bound(offsets, offsets + shape_.items + 1, next);
    if (after == offsets || after > offsets + shape_.items) return {rows.first, 0};
    from = read_once(after[-1]);
    to = read_once(*after);
  } else {
    const int64_t length = shape_.rows / shape_.items;
    from = next / length * length;
    to = from + length;
  }
  from = std::clamp(from, rows.first, end);
  return {from, std::clamp(to, from, end) - from};
}

void ScanPlan::scan(const Bound& bound, const HostIds* ids, Part rows, int64_t part,
                    bool finishes) const {
  const Form& form = ids != nullptr ? by_slots_ : in_order_;
  const StateRows states = room(bound.run, form, part);
  const int64_t start = form.carried + spares(shape_.width), stride = is_reversed_ ? -1 : 1;
  std::array<int32_t, kScanWindow> slots;
  for (int64_t done = 0; done < rows.count; done += window_) {
    const int64_t count = std::min(window_, rows.count - done);
    const Part window{rows.first + (is_reversed_ ? rows.count - done - count : done), count};
    const int64_t before = is_reversed_ ? start + count : start - 1;
    bound.launch(stage_, kernels_[stage_.lift], given(bound), {window},
                 states.part(start, count, 0, shape_.width));
    ids != nullptr ? narrow_ids(*ids, window.first, count, shape_.items, slots.data())
                   : copy_row(states, 0, before);
    advance(bound, ids != nullptr, states,
            {{slots.data(), count}, before, stride, count, start, finishes ? is_exclusive_ : 2});
    if (ids == nullptr) copy_row(states, before + stride * count, 0);
    if (finishes) finish(bound, window, states, start);
  }
}

// At each level, the last rows of the runs below are the rows.
void ScanPlan::run_on_gpu(const Bound& bound) const {
  using parameters::kRun;
  const int64_t rows = shape_.rows, width = shape_.width;
  const StateRows states = room(bound.run, in_order_, 0);
  bound.launch(stage_, kernels_[stage_.lift], given(bound), {}, states.part(1, rows, 0, width));
  if (is_exclusive_)
    bound.launch(stage_, kernels_[stage_.clear], given(bound), {},
                 states.part(is_reversed_ ? rows + 1 : 0, 1, 0, width));
  const auto sweep = [&](int64_t stride, int64_t first, bool is_up) {
    const int64_t steps = rows / stride - first, row = first * stride;
    if (steps <= 0) return;
    advance(bound, 0, states,
            {{nullptr, 0},
             is_reversed_ ? rows + 1 - row : row,
             is_reversed_ ? -stride : stride,
             steps,
             0,
             is_up});
  };
  int64_t stride = 1;
  for (; stride < rows; stride *= kRun) sweep(stride, 1, true);
  while ((stride /= kRun) > 0) sweep(stride, kRun, false);
  finish(bound, {0, rows}, states, 1);
}

void ScanPlan::run(const Bound& bound, const HostIds* ids) const {
  if (shape_.rows * shape_.width == 0) return;
  if (bound.run.gpu != nullptr) return run_on_gpu(bound);
  const Form& form = ids != nullptr ? by_slots_ : in_order_;
  const auto rows_of = [&](int64_t part) {
    if (is_reversed_) part = form.parts - 1 - part;
    const int64_t first = shape_.rows * part / form.parts;
    return Part{first, shape_.rows * (part + 1) / form.parts - first};
  };
  const auto carried = [&](int64_t part) {
    return room(bound.run, form, part).part(0, form.carried, 0, shape_.width);
  };
  parallel_for(form.parts, shape_.threads, [&](int64_t part, int) {
    bound.launch(stage_, kernels_[stage_.clear], given(bound), {}, carried(part));
    if (part == 0) return;
    const Part earlier = rows_of(part - 1);
    scan(bound, ids, ids != nullptr ? earlier : last_group_in(bound, earlier), part, false);
  });
  Variant merging{};
  merging.stages[static_cast<int>(Stage::merge)] = &kernels_[stage_.merge];
  const Tiling tiles(1, form.carried * shape_.width, kScanWindow);
  tiles.for_each(form.parts > 2 ? shape_.threads : 1, [&](const Tile& tile, int) {
    const auto own = [&](int64_t part) {
      return carried(part).flat().part(0, 1, tile.columns.first, tile.columns.count);
    };
    for (int64_t part = 2; part < form.parts; ++part)
      merge_rows(bound.run, merging, own(part - 1), own(part));
  });
  parallel_for(form.parts, shape_.threads,
               [&](int64_t part, int) { scan(bound, ids, rows_of(part), part, true); });
}

}  // namespace segfold::core

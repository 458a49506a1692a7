#include "runtime/plans/data_lift.hpp"

namespace segfold::core {
namespace {

constexpr int64_t kWindowBytes = 16 << 10;
constexpr int64_t kSweptRows = 4096;  // rows of one launch

}  // namespace

void DataLift::carve_windows(Planner& planner, int threads) {
  const bool is_strided = (data_.width() == 1 ? data_.stride() : data_.step()) != 1;
  const bool may_be = planner.bounding() && data_.stride() != data_.width();
  if (planner.on_gpu() || !(is_strided || may_be)) return;
  pack_ = &planner.operation.support(Family::pack, data_.type());
  const int64_t row_bytes = data_.width() * data_.bytes();
  window_bytes_ =
      round_up(std::max(std::min(kWindowBytes, data_.rows() * row_bytes), row_bytes), 64);
  windows_ = planner.take(threads * window_bytes_);
}

Buffer<2> DataLift::packed(const Run& run, Part rows, Part columns, int slot) const {
  if (pack_ == nullptr || rows.count == 0) return data_.part(run, rows, columns);
  const Tensor from{.data = data_.at(run, rows.first, columns.first),
                    .type = data_.type(),
                    .shape = {2, {rows.count, columns.count}},
                    .strides = {data_.stride(), data_.step()}};
  const Tensor to = dense_like(from, run.at(windows_) + slot * window_bytes_);
  copy(run, *pack_, from, to, 1);
  return {to.data, to.bytes(), {{columns.count}, {rows.count, columns.count}}};
}

void DataLift::scatter(const Run& run, const Kernel& kernel, const Tile& tile, const int32_t* ids,
                       int64_t base, bool fresh, const StateRows& into, int slot) const {
  const auto& [rows, columns] = tile;
  const int64_t most =
      pack_ != nullptr ? window_bytes_ / (columns.count * data_.bytes()) : kMaxExtent;
  for (int64_t row = 0; row < rows.count || row == 0; row += most) {
    const int64_t count = std::min(most, rows.count - row);
    launch<parameters::Scatter>(run, kernel,
                                {.data = packed(run, {rows.first + row, count}, columns, slot),
                                 .ids = {ids + row, count},
                                 .base = base,
                                 .segments = into.rows - 1,
                                 .fresh = fresh && row == 0},
                                into);
  }
}

// Wide rows that lie in order need no loop for each segment: they can be scattered into their tile,
// and so be read as several streams whatever the segments' lengths. Item i of `state` runs from
// begin[i] to where the next one starts, and the last to `end`.
void DataLift::sweep(const Run& run, const Kernel& kernel, const int32_t* begin, int64_t end,
                     Part columns, const StateRows& state) const {
  std::array<int32_t, kSweptRows> items;
  Labeller labeller(begin, state.rows);
  end = std::clamp<int64_t>(end, 0, data_.rows());
  const int64_t start = std::clamp<int64_t>(*begin, 0, end);
  int64_t row = start;
  do {
    const int64_t rows = std::min(kSweptRows, end - row);
    labeller.label(row, rows, items.data());
    scatter(run, kernel, {{row, rows}, columns}, items.data(), 0, row == start, state, 0);
    row += rows;
  } while (row < end);
}

// Without an index, a kernel may read one value of any other.
Buffer<1> DataLift::listing(const int32_t* index, const int32_t* other) const {
  return {index != nullptr ? index : other, index != nullptr || positions_ == 0 ? positions_ : 1};
}

void DataLift::complete(const Run& run, const Variant& variant, const int32_t* index, Ranges ranges,
                        const Tile& tile, const StateRows& tails, int64_t stride) const {
  launch<parameters::Complete>(run, variant.stage(Stage::complete),
                               {.data = data_.part(run, {0, data_.rows()}, tile.columns),
                                .index = listing(index, ranges.begin),
                                .begin = {ranges.begin, tile.items.count},
                                .end = {ranges.end, tile.items.count},
                                .indexed = index != nullptr,
                                .chunk = variant.knobs.chunk,
                                .tails = tails,
                                .stride = stride,
                                .fill = finisher_.fill()},
                               finisher_.out().part(run, tile.items, tile.columns));
}

void DataLift::accumulate(const Run& run, const Variant& variant, const int32_t* index,
                          Ranges ranges, const Tile& tile, const StateRows& state,
                          int /*slot*/) const {
  const int64_t chunk = variant.knobs.chunk;
  const bool indexed = index != nullptr;
  if (indexed || !variant.knobs.sweeps) {
    return launch<parameters::Accumulate>(run, variant.stage(Stage::accumulate),
                                          {.data = data_.part(run, {0, data_.rows()}, tile.columns),
                                           .index = listing(index, ranges.begin),
                                           .begin = {ranges.begin, state.rows},
                                           .end = {ranges.end, state.rows},
                                           .indexed = indexed,
                                           .chunk = chunk},
                                          state);
  }
  for (int64_t first = 0, item = 0; item < state.rows; ++item) {
    const int64_t head_end =
        std::min<int64_t>(ranges.end[item], (ranges.begin[item] & -chunk) + 2 * chunk);
    if (item + 1 < state.rows && ranges.begin[item + 1] == head_end) continue;
    sweep(run, variant.stage(Stage::state_scatter), ranges.begin + first, head_end, tile.columns,
          state.part(first, item + 1 - first, 0, state.width));
    first = item + 1;
  }
}

}  // namespace segfold::core

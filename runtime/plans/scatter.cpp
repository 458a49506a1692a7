#include "runtime/plans/scatter.hpp"

#include <atomic>
#include <cstring>
#include <span>

#include "runtime/plans/gather.hpp"

namespace segfold::core {
namespace {

constexpr int64_t kSlab = 2048;  // ids that are narrowed or counted at a time

// So many ids repay a launch, and are still in cache to be checked when it ends.
constexpr int64_t kCheckedSlab = 1 << 14;

// A narrow sum takes this many rows in one accumulator, and merges at most as many of those. That
// leaves half of its error bound to merging the copies.
constexpr int kChainBits = 10;
constexpr int32_t kChain = 1 << kChainBits;

constexpr int64_t kWindowBytes = 16 << 10;  // of strided rows that are packed at a time

// A tile of sorted ids must repay the search for its rows.
constexpr int64_t kSortedTile = 1 << 14;

// The greatest value of a cause in any call for which the operation could choose the variant.
int64_t most(const Operation& operation, const Variant& variant, Cause cause) {
  int64_t most = kMaxExtent;
  const bool by_default = operation.forced == nullptr && operation.tuning == nullptr &&
                          operation.variants.back()->strategy == Strategy::gather;
  for (const Conditions& list : {variant.needs, by_default ? variant.when : variant.needs}) {
    for (const Condition& condition : std::span(list.items, list.count)) {
      if (condition.cause == cause) most = std::min(most, condition.most);
    }
  }
  return most;
}

}  // namespace

Scatter::Scatter(Planner& planner, const Variant& variant, const Operand& data, bool counted)
    : variant_(variant),
      data_(data),
      segments_(planner.call.segments),
      keys_(planner.operation.op.keys()),
      counted_(counted),
      refuses_large_ids_(planner.operation.refuses_large_ids),
      ids_(planner, planner.call.input(1)) {
  const bool is_sorted = keys_ != Role::ids;
  const int64_t input_bytes = data.rows() * (data.width() * data.bytes() + 4);
  const int64_t copy_bytes = (segments_ + 1) * data.width() * bytes_of(variant.copy);
  const int threads =
      planner.threads_for(copy_bytes + (is_sorted ? input_bytes : 0), variant.knobs.grain);
  const int readers = planner.threads_for(input_bytes, variant.knobs.grain);
  tiles_ = SegmentTiles(planner, variant, data.width(), threads,
                        is_sorted ? kSortedTile : SegmentTiles::kSegments);
  if (is_sorted) {
    state_ = planner.take(threads * tiles_.capacity(), variant.copy);
  } else {
    carve_copies(planner, readers);
  }
  const bool is_strided = (data.width() == 1 ? data.stride() : data.step()) != 1;
  const bool may_be = planner.bounding() && data.stride() != data.width();
  if (planner.on_gpu() || !(is_strided || may_be)) return;
  pack_ = &planner.operation.support(Family::pack, data.type());
  const int64_t row_bytes = data.width() * data.bytes();
  window_bytes_ =
      round_up(std::max(std::min(kWindowBytes, data.rows() * row_bytes), row_bytes), 64);
  windows_ = planner.take(std::max(threads, readers) * window_bytes_);
}

void Scatter::carve_copies(Planner& planner, int threads) {
  const int64_t slots = segments_ + 1;
  const int64_t spread = variant_.knobs.copies;
  // A copy must be cleared and collected, which takes as many rows to repay as it has.
  parts_ = std::clamp<int64_t>(data_.rows() / slots, 1, threads);
  pitch_ = slots * data_.width() + kCopyGap;

  int64_t all_slots = parts_ * slots;
  int64_t accumulators = parts_ * pitch_;
  if (planner.bounding()) {
    const int64_t size = bytes_of(variant_.copy);
    const auto limit = [&](Cause cause) { return most(planner.operation, variant_, cause); };
    const int64_t width =
        std::min({data_.width(), limit(Cause::width), limit(Cause::state_bytes) / size});
    all_slots = std::clamp(data_.rows(), slots, threads * slots);
    const auto [second, third] = machine_caches();
    const int64_t copy_bytes =
        std::min({limit(Cause::copy_bytes), (limit(Cause::l2) + 1) * (second / 100),
                  (limit(Cause::l3) + 1) * (third / 100)});
    accumulators = std::min(all_slots * width, threads * (copy_bytes / size + width)) +
                   int64_t{threads} * kCopyGap;
  }
  state_ = planner.take(spread * accumulators, variant_.copy);
  if (has_counts()) counts_ = planner.take(4 * all_slots);
  if (variant_.knobs.counts_first) places_ = planner.take(4 * all_slots);
  if (planner.on_gpu() && !ids_.is_int32()) narrowed_ = planner.take(4 * data_.rows());
}

Part Scatter::rows_of(int64_t part) const {
  const int64_t first = data_.rows() * part / parts_;
  return {first, data_.rows() * (part + 1) / parts_ - first};
}

int32_t* Scatter::counts_of(const Run& run, int64_t part) const {
  return run.at<int32_t>(counts_) + part * (segments_ + 1);
}

void Scatter::count(const Run& run) const {
  parallel_for(parts_, static_cast<int>(parts_), [&](int64_t part, int) {
    int32_t* counts = counts_of(run, part);
    std::fill_n(counts, segments_ + 1, 0);
    const auto [first, rows] = rows_of(part);
    count_ids(ids_.on_cpu(run), first, rows, 0, segments_, counts);
  });
  for (int64_t part = 0; refuses_large_ids_ && part < parts_; ++part) {
    if (counts_of(run, part)[segments_] > 0) return check_ids_below(ids_.on_cpu(run), segments_);
  }
}

Buffer<2> Scatter::packed(const Run& run, Part rows, Part columns, int64_t slot) const {
  if (pack_ == nullptr || rows.count == 0) return data_.part(run, rows, columns);
  const Tensor from{.data = data_.at(run, rows.first, columns.first),
                    .type = data_.type(),
                    .shape = {2, {rows.count, columns.count}},
                    .strides = {data_.stride(), data_.step()}};
  const Tensor to = dense_like(from, run.at(windows_) + slot * window_bytes_);
  copy(run, *pack_, from, to, 1);
  return {to.data, to.bytes(), {{columns.count}, {rows.count, columns.count}}};
}

// A copy's last row takes those that are dropped. In a float minimum or maximum it shows whether
// there were any, as only a skipped NaN has the identity, the greatest integer, as its key.
bool Scatter::may_have_dropped(const Run& run, const StateRows& copy) const {
  if (variant_.family != Family::extreme || !info(data_.type()).is_float() ||
      (run.mode & kSkipNan) != 0)
    return true;
  for (int64_t each = 0; each < variant_.knobs.copies; ++each) {
    uint64_t key = 0;
    std::memcpy(&key, copy.part(segments_, 1, each * pitch_, 1).data(), data_.bytes());
    if (key != (uint64_t{1} << (8 * data_.bytes() - 1)) - 1) return true;
  }
  return false;
}

// ids_of(a slab of the tile's rows, room for as many ids) returns the slab's ids.
bool Scatter::fill(const Run& run, Stage stage, const Tile& tile, int64_t base,
                   const StateRows& copy, int64_t slot, int64_t most_rows,
                   const auto& ids_of) const {
  const auto& [rows, columns] = tile;
  if (pack_ != nullptr)
    most_rows = std::min(most_rows, window_bytes_ / (columns.count * data_.bytes()));
  std::array<int32_t, kSlab> room;
  bool is_refused = false;
  for (int64_t row = 0; row < rows.count || row == 0; row += most_rows) {
    const Part slab{rows.first + row, std::min(most_rows, rows.count - row)};
    scatter_rows(run, variant_.stage(stage), packed(run, slab, columns, slot),
                 ids_of(slab, room.data()), base, row == 0, copy);
    if (refuses_large_ids_ && checks_slabs() && may_have_dropped(run, copy))
      is_refused |= has_large_id(ids_.on_cpu(run), slab.first, slab.count, segments_);
  }
  return is_refused;
}

bool Scatter::fill_by_ids(const Run& run, Stage stage, const Tile& tile, int64_t base,
                          const StateRows& copy, int64_t slot) const {
  const HostIds ids = ids_.on_cpu(run);
  const int64_t most_rows = checks_slabs() ? kCheckedSlab : kMaxExtent;
  return fill(run, stage, tile, base, copy, slot, ids_.is_int32() ? most_rows : kSlab,
              [&](Part slab, int32_t* room) -> const int32_t* {
                if (ids_.is_int32()) return static_cast<const int32_t*>(ids.data) + slab.first;
                narrow_ids(ids, slab.first, slab.count, segments_, room);
                return room;
              });
}

// The half of a copy that narrow states leave free must hold the common ids' accumulators.
bool Scatter::can_stay_narrow(const Run& run) const {
  const int64_t rows = pieces(data_.rows(), parts_);
  if (2 * rows / kChain > segments_ || segments_ >= kMaxExtent / kChain / 2) return false;
  const auto is_too_long = [&](int32_t count) { return count > kChain * kChain; };
  return rows <= int64_t{kChain} * kChain ||
         std::none_of(counts_of(run, 0), counts_of(run, parts_), is_too_long);
}

// A common id has an accumulator after the copy for each kChain of its rows.
void Scatter::fill_narrow(const Run& run, int64_t part, StateRows copy) const {
  const Tile tile{rows_of(part), {0, copy.width}};
  const std::span<const int32_t> counts(counts_of(run, part), segments_ + 1);
  int32_t longest = 0;
  for (const int32_t count : counts) longest = std::max(longest, count);
  if (longest <= 2 * kChain) {
    fill_by_ids(run, Stage::state_scatter, tile, 0, copy, part);
    return;
  }

  int32_t* places = run.at<int32_t>(places_) + part * (segments_ + 1);
  for (int32_t id = 0; id <= segments_; ++id) {
    places[id] = static_cast<int32_t>(counts[id] > kChain ? copy.rows : id) << kChainBits;
    if (counts[id] > kChain) copy.rows += pieces(counts[id], kChain);
  }
  fill(run, Stage::state_scatter, tile, 0, copy, part, kSlab, [&](Part slab, int32_t* room) {
    narrow_ids(ids_.on_cpu(run), slab.first, slab.count, segments_, room);
    for (int32_t& id : std::span(room, slab.count))
      id = static_cast<int32_t>(reinterpret_cast<uint32_t*>(places)[id]++ >> kChainBits);
    return room;
  });
  std::array<int32_t, 2> own = {0, static_cast<int32_t>(segments_ + 1)};
  for (int32_t id = 0; id < segments_; ++id) {
    if (counts[id] <= kChain) continue;
    own = {own[1], own[1] + static_cast<int32_t>(pieces(counts[id], kChain))};
    merge_rows(run, variant_, copy, {own.data(), &own[1]}, 1, copy.part(id, 1, 0, copy.width));
  }
}

void Scatter::fill_on_gpu(const Run& run, const StateRows& copy) const {
  const auto* ids = reinterpret_cast<const int32_t*>(ids_.values().at(run));
  if (!ids_.is_int32()) {
    ids_.narrow(run, segments_, run.at<int32_t>(narrowed_));
    ids = run.at<int32_t>(narrowed_);
  }
  const auto launch = [&](Part rows) {
    scatter_rows(run, variant_.stage(Stage::scatter), data_.part(run, rows, {0, copy.width}),
                 ids + rows.first, 0, rows.first == 0, copy);
  };
  data_.rows() == 0 ? launch({0, 0}) : Split(data_.rows(), kGpuSlab).for_each(launch);
}

// `stretch` has a row for each copy. Copies that are already states are combined in the first.
void Scatter::collect(const Run& run, const StateRows& stretch, StateRows& state) const {
  const bool are_states = stretch.layout == &variant_.state;
  if (stretch.rows > 1 && are_states) {
    const std::array<int32_t, 2> others = {1, static_cast<int32_t>(stretch.rows)};
    merge_rows(run, variant_, stretch, {others.data(), &others[1]}, 1,
               stretch.part(0, 1, 0, stretch.width));
  }
  if (are_states || (stretch.rows == 1 && bytes_of(variant_.copy) == bytes_of(variant_.state))) {
    state.base = stretch.data();
    return;
  }
  launch<parameters::Collect>(
      run, variant_.stage(Stage::collect), {.copies = stretch},
      Buffer<2>(state.base, bytes_of(variant_.state), {{stretch.width}, {1, stretch.width}}));
}

void Scatter::run(const Run& run, const SegmentSink& sink) const {
  ids_.values().load(run);
  if (keys_ == Role::sorted_ids) check_ids_sorted(ids_.on_cpu(run));
  const bool is_empty = segments_ == 0 || data_.width() == 0;
  const bool checks_later = keys_ == Role::ids && run.gpu == nullptr && !is_empty;
  if (keys_ == Role::offsets) {
    check_offsets(ids_.on_cpu(run), data_.rows());
  } else if (std::vector<int64_t> copy; refuses_large_ids_ && !checks_later) {
    check_ids_below(ids_.on_host(run, copy), segments_, keys_ == Role::sorted_ids);
  }
  if (is_empty) return;
  data_.load(run);
  keys_ == Role::ids ? run_unsorted(run, sink) : run_sorted(run, sink);
}

void Scatter::run_sorted(const Run& run, const SegmentSink& sink) const {
  const HostIds keys = ids_.on_cpu(run);
  tiles_.for_each(run, [&](const Tile& tile, StateRows state, int32_t* room, int slot) {
    const auto [base, segments] = tile.items;
    StateRows copy = state;
    copy.base = run.at(state_);
    copy.layout = &variant_.copy;
    copy.offset = slot * tiles_.capacity();
    const auto rows_between = [&](int64_t first, int64_t end) {
      return Tile{{first, std::max(first, end) - first}, tile.columns};
    };
    Ranges ranges{room, room + 1};
    if (keys_ == Role::offsets) {
      narrow_ids(keys, base, segments + 1, data_.rows(), room);
      Labeller labeller(room, segments);
      fill(run, Stage::scatter, rows_between(room[0], room[segments]), 0, copy, slot, kSlab,
           [&](Part slab, int32_t* labels) {
             labeller.label(slab.first, slab.count, labels);
             return labels;
           });
    } else {
      const Tile rows = rows_between(first_from(keys, base), first_from(keys, base + segments));
      fill_by_ids(run, Stage::scatter, rows, base, copy, slot);
      std::memset(room, 0, 8 * segments);
      if (counted_) count_ids(keys, rows.items.first, rows.items.count, base, segments - 1, room);
      ranges = {room + segments, room};
    }
    collect(run, copy.part(0, 1, 0, segments * state.width), state);
    sink.take(run, variant_, {tile, state, ranges.begin, ranges.end, data_.rows()});
  });
}

void Scatter::run_unsorted(const Run& run, const SegmentSink& sink) const {
  const int64_t width = data_.width();
  if (has_counts()) count(run);
  const int64_t spread = variant_.knobs.copies;
  const bool narrow = variant_.knobs.counts_first && spread == 1 && can_stay_narrow(run);
  const int64_t pitch = narrow ? 2 * pitch_ : pitch_;
  const StateLayout* layout = narrow ? &variant_.state : &variant_.copy;
  const StateRows copies{run.at(state_), layout, 0, pitch, parts_ * spread, pitch};
  const auto first_copy = [&](int64_t part) {
    return StateRows{copies.base, layout, 0, width, segments_ + 1, width, part * spread * pitch};
  };
  if (run.gpu != nullptr) {
    fill_on_gpu(run, first_copy(0));
  } else {
    std::atomic<bool> is_refused = false;
    parallel_for(parts_, static_cast<int>(parts_), [&](int64_t part, int) {
      if (narrow) return fill_narrow(run, part, first_copy(part));
      if (fill_by_ids(run, Stage::scatter, {rows_of(part), {0, width}}, 0, first_copy(part), part))
        is_refused = true;
    });
    if (is_refused) check_ids_below(ids_.on_cpu(run), segments_);
  }

  tiles_.for_each(run, [&](const Tile& tile, StateRows state, int32_t* counts, int) {
    // A tile is whole rows or a part of one, so it is one stretch of a copy.
    const int64_t first = tile.items.first * width + tile.columns.first;
    collect(run, copies.part(0, copies.rows, first, state.rows * state.width), state);
    // Without counts, these are read and have no effect.
    int32_t* zeros = counts + state.rows;
    if (run.gpu == nullptr) std::memset(counts, 0, 8 * state.rows);
    for (int64_t part = 0; counted_ && part < parts_; ++part) {
      const int32_t* some = counts_of(run, part) + tile.items.first;
      for (int64_t i = 0; i < state.rows; ++i) counts[i] += some[i];
    }
    sink.take(run, variant_, {tile, state, zeros, counts, data_.rows()});
  });
}

}  // namespace segfold::core

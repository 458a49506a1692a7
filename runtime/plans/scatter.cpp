#include "runtime/plans/scatter.hpp"

#include <atomic>
#include <bit>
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

// Where the parts follow from the shapes: the most, and the rows of one for each accumulator.
constexpr int64_t kMostParts = 64;
constexpr int64_t kVisits = 8;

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

Scatter::Scatter(Planner& planner, const Variant& variant, const Problem& problem, const Keys& keys)
    : variant_(variant),
      rows_(problem.rows),
      width_(problem.width),
      segments_(problem.segments),
      keys_(keys) {
  const bool is_sorted = keys.role != Role::ids;
  const int64_t input_bytes = rows_ * (width_ * problem.bytes + 4);
  const int64_t copy_bytes = (segments_ + 1) * width_ * bytes_of(variant.copy);
  writers_ = planner.threads_for(copy_bytes + (is_sorted ? input_bytes : 0), variant.knobs.grain);
  readers_ = planner.threads_for(input_bytes, variant.knobs.grain);
  tiles_ = SegmentTiles(planner, variant, problem, writers_,
                        is_sorted ? kSortedTile : SegmentTiles::kSegments);
  if (!is_sorted) {
    carve_copies(planner, input_bytes);
    return;
  }
  capacity_ = writers_ * tiles_.capacity();
  state_ = planner.take(capacity_, variant.copy);
}

void Scatter::carve_copies(Planner& planner, int64_t input_bytes) {
  const int64_t slots = segments_ + 1;
  const int64_t most_parts =
      keys_.repeats ? std::clamp<int64_t>(input_bytes / 1024 / variant_.knobs.grain, 1, kMostParts)
                    : readers_;
  // A copy must be cleared and collected, which takes as many rows to repay as it has.
  parts_ = std::clamp<int64_t>(rows_ / slots, 1, most_parts);
  if (keys_.repeats && parts_ > 1) {
    const int64_t repaid = std::clamp<int64_t>(rows_ / slots / kVisits, 2, parts_);
    parts_ = static_cast<int64_t>(std::bit_floor<uint64_t>(repaid));
  }
  pitch_ = slots * width_ + kCopyGap;

  int64_t all_slots = parts_ * slots;
  int64_t accumulators = parts_ * pitch_;
  if (planner.bounding()) {
    const int64_t size = bytes_of(variant_.copy);
    const auto limit = [&](Cause cause) { return most(planner.operation, variant_, cause); };
    const int64_t width = std::min({width_, limit(Cause::width), limit(Cause::state_bytes) / size});
    all_slots = std::clamp(rows_, slots, most_parts * slots);
    const auto [second, third] = machine_caches();
    const int64_t copy_bytes =
        std::min({limit(Cause::copy_bytes), (limit(Cause::l2) + 1) * (second / 100),
                  (limit(Cause::l3) + 1) * (third / 100)});
    accumulators = std::min(all_slots * width, most_parts * (copy_bytes / size + width)) +
                   most_parts * kCopyGap;
  }
  capacity_ = Planner::capacity(variant_.knobs.copies * accumulators);
  state_ = planner.take(capacity_, variant_.copy);
  if (has_counts()) counts_ = planner.take(4 * all_slots);
  if (variant_.knobs.counts_first) places_ = planner.take(4 * all_slots);
  if (planner.on_gpu() && !keys_.is_int32) narrowed_ = planner.take(4 * rows_);
}

Part Scatter::rows_of(int64_t part) const {
  const int64_t first = rows_ * part / parts_;
  return {first, rows_ * (part + 1) / parts_ - first};
}

int32_t* Scatter::counts_of(const Run& run, int64_t part) const {
  return run.at<int32_t>(counts_) + part * (segments_ + 1);
}

void Scatter::count(const Pass& pass) const {
  const Run& run = pass.run;
  parallel_for(parts_, readers_, [&](int64_t part, int) {
    int32_t* counts = counts_of(run, part);
    std::fill_n(counts, segments_ + 1, 0);
    const auto [first, rows] = rows_of(part);
    count_ids(pass.ids.on_cpu(run), first, rows, 0, segments_, counts);
  });
  for (int64_t part = 0; keys_.refuses_large_ids && part < parts_; ++part) {
    if (counts_of(run, part)[segments_] > 0)
      return check_ids_below(pass.ids.on_cpu(run), segments_);
  }
}

// A copy's last row takes those that are dropped. In a float minimum or maximum it shows whether
// there were any, as only a skipped NaN has the identity, the greatest integer, as its key.
bool Scatter::may_have_dropped(const Run& run, const StateRows& copy) const {
  if (variant_.family != Family::extreme || (variant_.types & kFloatTypes) == 0 ||
      (run.mode & kSkipNan) != 0)
    return true;
  const int bytes = bytes_of(variant_.copy);
  for (int64_t each = 0; each < variant_.knobs.copies; ++each) {
    uint64_t key = 0;
    std::memcpy(&key, copy.part(segments_, 1, each * pitch_, 1).data(), bytes);
    if (key != (uint64_t{1} << (8 * bytes - 1)) - 1) return true;
  }
  return false;
}

// ids_of(a slab of the tile's rows, room for as many ids) returns the slab's ids.
bool Scatter::fill(const Pass& pass, Stage stage, const Tile& tile, int64_t base,
                   const StateRows& copy, int64_t most_rows, const auto& ids_of) const {
  const Run& run = pass.run;
  const auto& [rows, columns] = tile;
  std::array<int32_t, kSlab> room;
  bool is_refused = false;
  for (int64_t row = 0; row < rows.count || row == 0; row += most_rows) {
    const Part slab{rows.first + row, std::min(most_rows, rows.count - row)};
    pass.lift.scatter(run, variant_.stage(stage), {slab, columns}, ids_of(slab, room.data()), base,
                      row == 0, copy, pass.slot);
    if (keys_.refuses_large_ids && checks_slabs() && may_have_dropped(run, copy))
      is_refused |= has_large_id(pass.ids.on_cpu(run), slab.first, slab.count, segments_);
  }
  return is_refused;
}

bool Scatter::fill_by_ids(const Pass& pass, Stage stage, const Tile& tile, int64_t base,
                          const StateRows& copy) const {
  const HostIds ids = pass.ids.on_cpu(pass.run);
  const int64_t most_rows = checks_slabs() ? kCheckedSlab : kMaxExtent;
  return fill(pass, stage, tile, base, copy, pass.ids.is_int32() ? most_rows : kSlab,
              [&](Part slab, int32_t* room) -> const int32_t* {
                if (pass.ids.is_int32()) return static_cast<const int32_t*>(ids.data) + slab.first;
                narrow_ids(ids, slab.first, slab.count, segments_, room);
                return room;
              });
}

// The half of a copy that narrow states leave free must hold the common ids' accumulators.
bool Scatter::can_stay_narrow(const Run& run) const {
  const int64_t rows = pieces(rows_, parts_);
  if (2 * rows / kChain > segments_ || segments_ >= kMaxExtent / kChain / 2) return false;
  const auto is_too_long = [&](int32_t count) { return count > kChain * kChain; };
  return rows <= int64_t{kChain} * kChain ||
         std::none_of(counts_of(run, 0), counts_of(run, parts_), is_too_long);
}

// A common id has an accumulator after the copy for each kChain of its rows.
void Scatter::fill_narrow(const Pass& pass, int64_t part, StateRows copy) const {
  const Run& run = pass.run;
  const Tile tile{rows_of(part), {0, copy.width}};
  const std::span<const int32_t> counts(counts_of(run, part), segments_ + 1);
  int32_t longest = 0;
  for (const int32_t count : counts) longest = std::max(longest, count);
  if (longest <= 2 * kChain) {
    fill_by_ids(pass, Stage::state_scatter, tile, 0, copy);
    return;
  }

  int32_t* places = run.at<int32_t>(places_) + part * (segments_ + 1);
  for (int32_t id = 0; id <= segments_; ++id) {
    places[id] = static_cast<int32_t>(counts[id] > kChain ? copy.rows : id) << kChainBits;
    if (counts[id] > kChain) copy.rows += pieces(counts[id], kChain);
  }
  fill(pass, Stage::state_scatter, tile, 0, copy, kSlab, [&](Part slab, int32_t* room) {
    narrow_ids(pass.ids.on_cpu(run), slab.first, slab.count, segments_, room);
    for (int32_t& id : std::span(room, slab.count))
      id = static_cast<int32_t>(reinterpret_cast<uint32_t*>(places)[id]++ >> kChainBits);
    return room;
  });
  for (int64_t id = 0, next = segments_ + 1; id < segments_; ++id) {
    if (counts[id] <= kChain) continue;
    const int64_t own = pieces(counts[id], kChain);
    merge_rows(run, variant_, copy.part(next, own, 0, width_), copy.part(id, 1, 0, width_));
    next += own;
  }
}

void Scatter::fill_on_gpu(const Pass& pass, const StateRows& copy) const {
  const Run& run = pass.run;
  const auto* ids = reinterpret_cast<const int32_t*>(pass.ids.values().at(run));
  if (!pass.ids.is_int32()) {
    pass.ids.narrow(run, segments_, run.at<int32_t>(narrowed_));
    ids = run.at<int32_t>(narrowed_);
  }
  const auto launch = [&](Part rows) {
    pass.lift.scatter(run, variant_.stage(Stage::scatter), {rows, {0, width_}}, ids + rows.first, 0,
                      rows.first == 0, copy, 0);
  };
  rows_ == 0 ? launch({0, 0}) : Split(rows_, kGpuSlab).for_each(launch);
}

// `stretch` has a row for each copy. Copies that are already states are combined in the first.
void Scatter::collect(const Run& run, const StateRows& stretch, StateRows& state) const {
  const bool are_states = stretch.layout == &variant_.state;
  if (stretch.rows > 1 && are_states) {
    merge_rows(run, variant_, stretch.part(1, stretch.rows - 1, 0, stretch.width),
               stretch.part(0, 1, 0, stretch.width));
  }
  if (are_states || (stretch.rows == 1 && bytes_of(variant_.copy) == bytes_of(variant_.state))) {
    state = {stretch.base, state.layout, stretch.capacity, state.width,
             state.rows,   state.stride, stretch.offset};
    return;
  }
  launch<parameters::Collect>(run, variant_.stage(Stage::collect), {.copies = stretch},
                              state.flat());
}

void Scatter::run(const Run& run, const IdOperand& ids, const Lift& lift,
                  const SegmentSink& sink) const {
  const Pass pass{run, ids, lift};
  ids.values().load(run);
  const bool is_empty = segments_ == 0 || width_ == 0;
  const bool checks_later = keys_.role == Role::ids && run.gpu == nullptr && !is_empty;
  if (!checks_later && (keys_.role != Role::ids || keys_.refuses_large_ids))
    ids.check(run, keys_.role, keys_.role == Role::offsets ? rows_ : segments_);
  if (is_empty) return;
  keys_.role == Role::ids ? run_unsorted(pass, sink) : run_sorted(pass, sink);
}

void Scatter::run_sorted(const Pass& pass, const SegmentSink& sink) const {
  const Run& run = pass.run;
  const HostIds keys = pass.ids.on_cpu(run);
  tiles_.for_each(run, [&](const Tile& tile, StateRows state, int32_t* room, int slot) {
    const auto [base, segments] = tile.items;
    StateRows copy = state;
    copy.base = run.at(state_);
    copy.layout = &variant_.copy;
    copy.capacity = capacity_;
    copy.offset = slot * tiles_.capacity();
    const auto rows_between = [&](int64_t first, int64_t end) {
      return Tile{{first, std::max(first, end) - first}, tile.columns};
    };
    const Pass own{run, pass.ids, pass.lift, slot};
    Ranges ranges{room, room + 1};
    if (keys_.role == Role::offsets) {
      narrow_ids(keys, base, segments + 1, rows_, room);
      Labeller labeller(room, segments);
      fill(own, Stage::scatter, rows_between(room[0], room[segments]), 0, copy, kSlab,
           [&](Part slab, int32_t* labels) {
             labeller.label(slab.first, slab.count, labels);
             return labels;
           });
    } else {
      const Tile rows = rows_between(first_from(keys, base), first_from(keys, base + segments));
      fill_by_ids(own, Stage::scatter, rows, base, copy);
      std::memset(room, 0, 8 * segments);
      if (keys_.counted)
        count_ids(keys, rows.items.first, rows.items.count, base, segments - 1, room);
      ranges = {room + segments, room};
    }
    collect(run, copy.part(0, 1, 0, segments * state.width), state);
    sink.take(run, variant_, {tile, state, ranges.begin, ranges.end, rows_});
  });
}

void Scatter::run_unsorted(const Pass& pass, const SegmentSink& sink) const {
  const Run& run = pass.run;
  if (has_counts()) count(pass);
  const int64_t spread = variant_.knobs.copies;
  const bool narrow = variant_.knobs.counts_first && spread == 1 && can_stay_narrow(run);
  const int64_t pitch = narrow ? 2 * pitch_ : pitch_;
  const StateLayout* layout = narrow ? &variant_.state : &variant_.copy;
  const StateRows copies{run.at(state_), layout, capacity_, pitch, parts_ * spread, pitch};
  const auto first_copy = [&](int64_t part) {
    return StateRows{copies.base,          layout, capacity_, width_, segments_ + 1, width_,
                     part * spread * pitch};
  };
  if (run.gpu != nullptr) {
    fill_on_gpu(pass, first_copy(0));
  } else {
    std::atomic<bool> is_refused = false;
    parallel_for(parts_, readers_, [&](int64_t part, int slot) {
      const Pass own{run, pass.ids, pass.lift, slot};
      if (narrow) return fill_narrow(own, part, first_copy(part));
      if (fill_by_ids(own, Stage::scatter, {rows_of(part), {0, width_}}, 0, first_copy(part)))
        is_refused = true;
    });
    if (is_refused) check_ids_below(pass.ids.on_cpu(run), segments_);
  }

  tiles_.for_each(run, [&](const Tile& tile, StateRows state, int32_t* counts, int) {
    // A tile is whole rows or a part of one, so it is one stretch of a copy.
    const int64_t first = tile.items.first * width_ + tile.columns.first;
    collect(run, copies.part(0, copies.rows, first, state.rows * state.width), state);
    // Without counts, these are read and have no effect.
    int32_t* zeros = counts + state.rows;
    if (run.gpu == nullptr) std::memset(counts, 0, 8 * state.rows);
    for (int64_t part = 0; keys_.counted && part < parts_; ++part) {
      const int32_t* some = counts_of(run, part) + tile.items.first;
      for (int64_t i = 0; i < state.rows; ++i) counts[i] += some[i];
    }
    sink.take(run, variant_, {tile, state, zeros, counts, rows_});
  });
}

}  // namespace segfold::core

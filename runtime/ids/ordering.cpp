// A radix sort from the highest digit of the keys' own span, which counts once few are left. To
// select, it keeps only the buckets that hold what is wanted.
#include "runtime/ids/ordering.hpp"

#include <bit>
#include <numeric>

#include "runtime/ids/find.hpp"
#include "runtime/ids/host_ids.hpp"

namespace segfold::core {
namespace {

constexpr int kMostBucketBits = 11;
constexpr uint32_t kGathered = 32;        // neighbouring buckets are counted together up to this
constexpr int64_t kShortGroup = 1 << 14;  // is sorted in its thread's own room, which is in cache
constexpr int64_t kTaskElements = 1 << 14;
constexpr int64_t kRowsAhead = 32;

// Counting takes a step for each pair of elements, over the lanes of a vector.
template <class Key>
constexpr uint32_t kMostCounted = 384 / sizeof(Key);

template <class Key>
struct Keyed {
  Key* keys;
  int32_t* rows;

  Keyed operator+(int64_t count) const { return {keys + count, rows + count}; }
};

// Equal shares of the keys' span.
template <class Key>
struct Buckets {
  using Unsigned = std::make_unsigned_t<Key>;

  Buckets(const Key* keys, uint32_t count) {
    Key most = least = keys[0];
    in_vectors([&] {
      Key low = least, high = most;
      for (uint32_t i = 0; i < count; ++i)
        low = std::min(low, keys[i]), high = std::max(high, keys[i]);
      least = low, most = high;
      return true;
    });
    const int bits = std::clamp<int>(std::bit_width(count) - 1, 1, kMostBucketBits);
    shift = std::max<int>(
                std::bit_width(static_cast<Unsigned>(most) - static_cast<Unsigned>(least)), bits) -
            bits;
    size = of(most) + 1;
    if (size == 1) return;
    std::fill_n(starts.begin(), size + 1, 0);
    const auto bucket = finder();
    for (uint32_t i = 0; i < count; ++i) ++starts[bucket(keys[i]) + 1];
    std::partial_sum(starts.begin(), starts.begin() + size + 1, starts.begin());
  }

  // A copy, which no store can seem to change.
  [[nodiscard]] auto finder() const {
    return [least = static_cast<Unsigned>(least), shift = shift](Key key) {
      return static_cast<uint32_t>((static_cast<Unsigned>(key) - least) >> shift);
    };
  }
  [[nodiscard]] uint32_t of(Key key) const { return finder()(key); }
  [[nodiscard]] uint32_t holding(uint32_t rank) const {
    return std::upper_bound(starts.begin(), starts.begin() + size, rank) - starts.begin() - 1;
  }

  Key least;
  int shift;
  uint32_t size;  // 1 if all the keys are equal
  std::array<uint32_t, (1U << kMostBucketBits) + 1> starts;
};

template <class Key>
void sort_by_counting(Keyed<Key> from, uint32_t count, uint32_t first, const auto& emit) {
  using Vector [[gnu::vector_size(32)]] = Key;
  constexpr uint32_t kLanes = sizeof(Vector) / sizeof(Key);
  std::array<Key, kMostCounted<Key> + 2 * kLanes> keys, below;
  std::memset(std::copy_n(from.keys, count, keys.begin()), 0, 2 * sizeof(Vector));
  in_vectors([&] {
    for (uint32_t i = 0; i < count; i += 2 * kLanes) {
      Vector a, b, below_a{}, below_b{};
      std::memcpy(&a, &keys[i], sizeof a);
      std::memcpy(&b, &keys[i + kLanes], sizeof b);
      for (uint32_t j = 0; j < count; ++j) below_a -= keys[j] < a, below_b -= keys[j] < b;
      std::memcpy(&below[i], &below_a, sizeof a);
      std::memcpy(&below[i + kLanes], &below_b, sizeof b);
    }
    return true;
  });
  std::array<uint8_t, kMostCounted<Key>> ties{};
  for (uint32_t i = 0; i < count; ++i)
    emit(first + below[i] + ties[below[i]]++, keys[i], from.rows[i]);
}

// Calls emit(first + rank, key, row) for each. That may write the keys at its rank, in either
// place.
template <class Key>
void sort_elements(Keyed<Key> from, Keyed<Key> spare, uint32_t count, uint32_t first,
                   const auto& emit, int threads = 1) {
  if (count <= kMostCounted<Key>) return sort_by_counting(from, count, first, emit);
  Buckets<Key> buckets(from.keys, count);
  if (buckets.size == 1) {
    for (uint32_t i = 0; i < count; ++i) emit(first + i, from.keys[i], from.rows[i]);
    return;
  }
  uint32_t* const ends = buckets.starts.data();  // once the elements are in place
  const auto bucket = buckets.finder();
  for (uint32_t i = 0; i < count; ++i) {
    const Key key = from.keys[i];
    const uint32_t place = ends[bucket(key)]++;
    spare.keys[place] = key;
    spare.rows[place] = from.rows[i];
  }
  uint32_t parts = 0;
  for (uint32_t own = 0, start = 0; own < buckets.size; ++own) {
    const uint32_t end = ends[own];
    const bool is_cut =
        own + 1 == buckets.size || (end > start && ends[own + 1] - start > kGathered);
    ends[parts] = end;
    parts += is_cut ? 1 : 0;
    start = is_cut ? end : start;
  }
  parallel_for(parts, threads, [&](int64_t part, int) {
    const uint32_t start = part > 0 ? ends[part - 1] : 0;
    sort_elements(spare + start, from + start, ends[part] - start, first + start, emit);
  });
}

// Drops keys that have none of the ranks from `low` to `high`. Returns how many of the least went.
template <class Key>
uint32_t narrow_to(Key* keys, uint32_t& count, uint32_t low, uint32_t high) {
  uint32_t dropped = 0;
  while (count > 2 * kGathered) {
    const Buckets<Key> buckets(keys, count);
    if (buckets.size == 1) break;
    const uint32_t first = buckets.holding(low - dropped),
                   more = buckets.holding(high - dropped) - first;
    if (more > 1 && buckets.starts[first + more + 1] - buckets.starts[first] > count / 2) break;
    const auto bucket = buckets.finder();
    uint32_t kept = 0;
    for (const Key key : std::span(keys, count)) {
      keys[kept] = key;
      kept += bucket(key) - first <= more ? 1 : 0;
    }
    dropped += buckets.starts[first];
    if (std::exchange(count, kept) == kept) break;
  }
  return dropped;
}

template <class Key>
class GroupSorter {
 public:
  GroupSorter(const Ordering& problem, const Ordering::Tensors& tensors)
      : problem_(problem),
        given_(tensors),
        infinity_(!info(problem.type).is_float()
                      ? 0
                      : std::bit_cast<Key>(std::numeric_limits<Real>::infinity())),
        short_(std::min(problem.rows, kShortGroup)),
        capacity_(2 * (problem.rows + problem.threads * short_)),
        room_{reinterpret_cast<Key*>(tensors.room),
              reinterpret_cast<int32_t*>(tensors.room + capacity_ * sizeof(Key))},
        offsets_(room_.rows + capacity_) {}

  void run() const {
    const int64_t rows = problem_.rows, width = problem_.width, groups = problem_.groups;
    const int threads = problem_.threads;
    // Groups that overlapped would share their room.
    for (int64_t group = 0, least = 0; group <= groups; ++group) {
      least = given_.offsets != nullptr
                  ? std::clamp<int64_t>(read_once(given_.offsets[group]), least, rows)
                  : group * (rows / groups);
      offsets_[group] = static_cast<int32_t>(least);
    }
    const Split columns(width, rows > short_ ? width : pieces(kTaskElements, rows));
    const Split starts(rows, pieces(kTaskElements, width));
    const int64_t most_alone = threads > 1 ? std::max(rows / threads / 2, 8 * kShortGroup) : rows;
    std::atomic<bool> has_shared = false;
    parallel_for(starts.parts() * columns.parts(), threads, [&](int64_t task, int slot) {
      const auto [first, count] = starts[task / columns.parts()];
      const int32_t* const end = offsets_ + problem_.groups;
      for (const int32_t* at = std::lower_bound<const int32_t*>(offsets_, end, first);
           at < end && *at < first + count; ++at) {
        if (at[1] - at[0] > most_alone)
          has_shared = true;
        else
          take(at - offsets_, columns[task % columns.parts()], slot, 1);
      }
    });
    for (int64_t group = 0; has_shared && group < groups; ++group) {
      if (offsets_[group + 1] - offsets_[group] > most_alone) take(group, {0, width}, 0, threads);
    }
  }

 private:
  using Real = std::conditional_t<sizeof(Key) == 4, float, double>;
  static constexpr Key kLast = std::numeric_limits<Key>::max();

  // Returns how many count.
  uint32_t gather(Part positions, int64_t column, Keyed<Key> to) const {
    const auto* elements = static_cast<const Key*>(given_.elements) + column;
    const uint8_t* counted = given_.counted;
    const int32_t* order = given_.order;
    const int64_t width = problem_.width, last = problem_.rows - 1;
    const auto row_at = [=](int64_t position) {
      return slot_of(read_once(order[std::min(position, last)]), last);
    };
    uint32_t count = 0;
    for (int64_t position = positions.first; position < positions.first + positions.count;
         ++position) {
      if (order != nullptr) __builtin_prefetch(elements + row_at(position + kRowsAhead) * width);
      const int64_t row = order != nullptr ? row_at(position) : position;
      to.keys[count] = elements[row * width];
      to.rows[count] = static_cast<int32_t>(row);
      count += counted == nullptr || counted[row * width + column] != 0 ? 1 : 0;
    }
    if (infinity_ == 0) return count;
    for (const Key infinity = infinity_; Key & key : std::span(to.keys, count)) {
      const Key size = key & kLast;
      key = size > infinity ? kLast : key < 0 ? -size : size;
    }
    return count;
  }

  void take(int64_t group, Part columns, int slot, int threads) const {
    const Part positions{offsets_[group], offsets_[group + 1] - offsets_[group]};
    const Keyed<Key> from =
        room_ + 2 * (positions.count > short_ ? positions.first : problem_.rows + slot * short_);
    const Keyed<Key> spare = from + positions.count;
    const int64_t width = problem_.width, picks = problem_.picks;
    for (int64_t column = columns.first; column < columns.first + columns.count; ++column) {
      uint32_t count = gather(positions, column, from);
      if (count == 0) continue;
      if (given_.wanted == nullptr) {
        int32_t* const ranks = static_cast<int32_t*>(given_.out) + column;
        sort_elements(
            from, spare, count, 0,
            [=](uint32_t rank, Key, int32_t row) {
              ranks[row * width] = static_cast<int32_t>(rank);
            },
            threads);
        continue;
      }
      const int64_t own = (group * width + column) * picks;
      const std::span wanted(given_.wanted + own, picks);
      const auto [low, high] =
          std::ranges::minmax(wanted, {}, [=](int32_t rank) { return slot_of(rank, count - 1); });
      const uint32_t dropped =
          narrow_to(from.keys, count, slot_of(low, count - 1), slot_of(high, count - 1));
      sort_elements(
          from, spare, count, 0, [=](uint32_t rank, Key key, int32_t) { from.keys[rank] = key; },
          threads);
      for (Key* out = static_cast<Key*>(given_.out) + own; const int32_t rank : wanted) {
        const Key key = from.keys[std::min(rank - dropped, count - 1)];
        *out++ = infinity_ != 0 && key < 0 ? -key | ~kLast : key;
      }
    }
  }

  const Ordering& problem_;
  const Ordering::Tensors& given_;
  Key infinity_;  // its bits, or 0 for integers
  int64_t short_, capacity_;
  Keyed<Key> room_;  // twice each row's place, and then each thread's
  int32_t* offsets_;
};

}  // namespace

int64_t Ordering::room() const {
  return 2 * (rows + threads * std::min(rows, kShortGroup)) * (info(type).bytes + 4) +
         4 * (groups + 1);
}

void Ordering::run(const Tensors& tensors) const {
  info(type).bytes == 4 ? GroupSorter<int32_t>(*this, tensors).run()
                        : GroupSorter<int64_t>(*this, tensors).run();
}

}  // namespace segfold::core

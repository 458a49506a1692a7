#include "runtime/ids/host_ids.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "runtime/exec/error.hpp"
#include "runtime/ids/find.hpp"

namespace segfold::core {
namespace {

template <class Id>
[[noreturn]] void fail_decreasing(const char* name, const Id* values, int64_t at) {
  throw BadIdError({name, true, at, values[at], values[at - 1]});
}

template <class Id, class Good>
void walk_sorted(const HostIds& ids, const Id* id, const Good& good) {
  if (ids.count < 2) return;
  const int64_t at = find_first(
      1, ids.count, ids.threads, [=](int64_t i) { return id[i] < id[i - 1]; }, good);
  if (at < ids.count) fail_decreasing("ids", id, at);
}

// Sets the offset of each segment that starts within sorted rows `first` to `end` - 1.
template <class Id>
void mark_starts(const Id* id, int64_t count, int64_t first, int64_t end, int64_t segments,
                 int32_t* offsets) {
  constexpr int64_t kLine = 64 / sizeof(Id);
  const int64_t before = std::clamp<int64_t>(read_once(id[first - 1]), -1, segments);
  const int64_t last = std::clamp<int64_t>(read_once(id[end - 1]), -1, segments);
  const auto start_of = [&](int64_t segment) {
    return static_cast<int32_t>(std::lower_bound(id + first, id + end, segment) - id);
  };
  if (last - before <= (end - first) / 128 + 1) {
    for (int64_t segment = before + 1; segment <= last; ++segment)
      offsets[segment] = start_of(segment);
    return;
  }
  // Short segments, without a branch for each. Going backwards leaves each id's first row; an
  // empty segment then starts where the next one does.
  auto begin = static_cast<int32_t>(first);
  while (begin < end && id[begin] <= before) ++begin;
  int32_t next = last == segments ? start_of(segments) : static_cast<int32_t>(end);
  std::fill(offsets + before + 1, offsets + last + 1, next);
  const auto mark = [=](int64_t row) {
    const auto segment = static_cast<std::make_unsigned_t<Id>>(read_once(id[row]));
    if (segment < static_cast<uint32_t>(segments)) [[likely]] {
      offsets[segment] = static_cast<int32_t>(row);
    }
  };
  int64_t row = next;
  for (; row - kLine >= begin; row -= kLine) {
    __builtin_prefetch(id + std::min(end + (next - row), count - 1));  // the next block
#pragma GCC unroll 16
    for (int64_t back = 1; back <= kLine; ++back) mark(row - back);
  }
  while (--row >= begin) mark(row);
  for (int64_t segment = last; segment > before; --segment) {
    offsets[segment] = next = std::min(next, offsets[segment]);
  }
}

template <class Id>
std::optional<uint64_t> largest_from(const Tensor& ids, const std::byte* data, int axis) {
  const bool innermost = ids.stride_of(axis, ids.shape.rank, 1) == 1;
  const int64_t count = innermost ? ids.shape.product(axis, ids.shape.rank) : ids.shape[axis];
  if (innermost) {
    Id largest = std::numeric_limits<Id>::min();
    for (int64_t i = 0; i < count; ++i) {
      Id id;
      std::memcpy(&id, data + i * sizeof id, sizeof id);
      largest = std::max(largest, id);
    }
    return std::cmp_less(largest, 0) ? std::nullopt : std::optional<uint64_t>(largest);
  }
  std::optional<uint64_t> largest;
  const int64_t step = ids.strides[axis] * ids.bytes();
  for (int64_t i = 0; i < (step == 0 ? 1 : count); ++i) {
    largest = std::max(largest, largest_from<Id>(ids, data + i * step, axis + 1));
  }
  return largest;
}

int64_t value_at(const Tensor& ids, int64_t element) {
  const auto read = [&](auto id) -> int64_t {
    std::memcpy(&id, ids.data + element * ids.bytes(), sizeof id);
    return id;
  };
  return ids.type == Type::i32 ? read(int32_t{}) : read(int64_t{});
}

IdSample sample(int64_t rows, const auto& id_at) {
  constexpr int64_t kSamples = 256;
  constexpr uint64_t kSpread = 0x9e3779b97f4a7c15;
  const int64_t apart = (rows - 1) / kSamples;
  if (apart <= 0) return {};
  std::array<int64_t, kSamples> found;
  int64_t runs = 0;
  for (int64_t i = 0; i < kSamples; ++i) {
    // Unevenly, so that periodic ids do not look like one.
    const int64_t row = i * apart + static_cast<int64_t>((i * kSpread >> 32) * apart >> 32);
    found[i] = id_at(row);
    runs += found[i] == id_at(row + 1) ? 1 : 0;
  }
  std::ranges::sort(found);
  return {.hot = 100 * std::ssize(std::ranges::unique(found)) / kSamples,
          .runs = 100 * runs / kSamples};
}

template <class Id>
[[gnu::always_inline]] inline bool reaches(const Id* id, int64_t count, Id limit) {
  // The halves are read side by side, so that neither vector waits for the last.
  const int64_t half = (count + 1) / 2;
  const Id* later = id + (count - half);
  Id first = std::numeric_limits<Id>::min(), second = first;
#pragma GCC unroll 4
  for (int64_t at = 0; at < half; ++at) {
    first = std::max(first, id[at]);
    second = std::max(second, later[at]);
  }
  return count > 0 && std::max(first, second) >= limit;
}

// If ids never decrease and no segment starts with too small a one, then none is too small. If
// their sum is right as well, then none is too large.
template <class Id>
bool lie_in_order(const Id* id, const int32_t* offsets, int32_t first, int32_t count, int32_t begin,
                  int32_t end) {
  if (begin == end) return true;
  Id bad = 0;
  uint32_t excess = id[begin];
  for (int32_t row = begin + 1; row < end; ++row) {
    bad |= -static_cast<Id>(id[row] < id[row - 1]);
    excess += static_cast<uint32_t>(id[row]);
  }
  int32_t last = first + count - 1;
  while (last > first && offsets[last] >= end) --last;
  for (int32_t segment = first; segment <= last; ++segment)
    excess -=
        static_cast<uint32_t>(segment) * (uint32_t{0} + offsets[segment + 1] - offsets[segment]);
  if (bad != 0 || excess != 0 || id[begin] < first || id[end - 1] != last) return false;
#pragma GCC unroll 4
  for (int32_t segment = first; segment <= last; ++segment)
    bad |= id[std::min<uint32_t>(read_once(offsets[segment]), end - 1)] - segment;
  return bad >= 0;
}

}  // namespace

bool has_large_id(const HostIds& ids, int64_t first, int64_t count, int64_t limit,
                  bool or_negative) {
  return with_type(ids, [&]<class Id>(const Id* id) {
    using Unsigned = std::make_unsigned_t<Id>;
    return in_vectors([&] {
      return or_negative
                 ? reaches<Unsigned>(reinterpret_cast<const Unsigned*>(id) + first, count, limit)
                 : reaches<Id>(id + first, count, limit);
    });
  });
}

bool holds_groups(const HostIds& ids, const int32_t* offsets, const int32_t* order, int64_t first,
                  int64_t count, int64_t segments) {
  const int32_t begin = read_once(offsets[first]);
  const int32_t end = read_once(offsets[first + count]);
  if (begin < 0 || begin > end || end > ids.count) return false;
  return with_type(ids, [&](const auto* id) {
    return in_vectors([&] {
      int bad = 0;
      for (int64_t s = first; s < first + count; ++s)
        bad |= -static_cast<int>(offsets[s + 1] < offsets[s]);
      if (order == nullptr) {
        const auto is_kept = [&](auto one) { return slot_of(one, segments) < segments; };
        return bad == 0 && (first > 0 || std::none_of(id, id + begin, is_kept)) &&
               (first + count < segments || std::none_of(id + end, id + ids.count, is_kept)) &&
               lie_in_order(id, offsets, first, count, begin, end);
      }
      const auto at = [&](int32_t position) {
        return id[slot_of(read_once(order[slot_of(position, end - 1)]), ids.count - 1)];
      };
      for (int64_t s = first; begin < end && s < first + count; ++s) {
        const int32_t from = read_once(offsets[s]), to = read_once(offsets[s + 1]);
        bad |= (from != to) & ((at(from) != s) | (at(to - 1U) != s));
      }
      return bad == 0;
    });
  });
}

void check_ids_below(const HostIds& ids, int64_t segments, bool is_sorted) {
  with_type(ids, [&]<class Id>(const Id* id) {
    const auto limit = static_cast<Id>(segments);
    if (is_sorted) {
      if (ids.count == 0 || id[ids.count - 1] < limit) return;
      check_ids_sorted(ids);
    }
    const int64_t at =
        find_first(0, ids.count, ids.threads, [=](int64_t i) { return id[i] >= limit; });
    if (at == ids.count) return;
    throw BadIdError({"ids", false, at, id[at], segments});
  });
}

void check_ids_sorted(const HostIds& ids) {
  with_type(ids, [&](const auto* id) { walk_sorted(ids, id, [](int64_t, int64_t) {}); });
}

bool is_sorted(const HostIds& ids) {
  if (ids.count < 2) return true;
  return with_type(ids, [&](const auto* id) {
    const auto decreases = [=](int64_t i) { return id[i] < id[i - 1]; };
    return find_first(1, ids.count, ids.threads, decreases) == ids.count;
  });
}

void check_offsets(const HostIds& offsets, int64_t positions) {
  with_type(offsets, [&]<class Id>(const Id* offset) {
    const auto limit = static_cast<Id>(positions);
    const auto bad = [=](int64_t i) { return (offset[i] < offset[i - 1]) | (offset[i] > limit); };
    const bool starts_well = offset[0] >= 0 && offset[0] <= limit;
    const int64_t at = starts_well ? find_first(1, offsets.count, offsets.threads, bad) : 0;
    if (at == offsets.count) return;
    if (at > 0 && offset[at] < offset[at - 1]) fail_decreasing("offsets", offset, at);
    fail(SEGFOLD_INVALID_DATA, "offsets must be from 0 to ", positions, ", but position ", at,
         " holds ", offset[at]);
  });
}

void check_indices(const HostIds& indices, int64_t rows) {
  with_type(indices, [&]<class Id>(const Id* index) {
    const auto limit = static_cast<Id>(rows);
    const auto bad = [=](int64_t i) { return (index[i] < 0) | (index[i] >= limit); };
    const int64_t at = find_first(0, indices.count, indices.threads, bad);
    if (at == indices.count) return;
    fail(SEGFOLD_INVALID_DATA, "indices must name one of the ", rows,
         " rows of data, but position ", at, " holds ", index[at]);
  });
}

void check_groups(std::string_view name, const HostIds& ids, const int32_t* given,
                  const int32_t* order, int64_t segments) {
  constexpr int64_t kTile = 4096;
  std::atomic<bool> holds = true;
  parallel_for(std::max<int64_t>(pieces(segments, kTile), 1), ids.threads, [&](int64_t tile, int) {
    const int64_t first = tile * kTile;
    if (!holds_groups(ids, given, order, first, std::min(kTile, segments - first), segments))
      holds = false;
  });
  if (holds) return;
  const std::vector<int32_t> offsets(given, given + segments + 1);  // which hold still
  check_offsets({offsets.data(), Type::i32, segments + 1, ids.threads}, ids.count);
  with_type(ids, [&](const auto* id) {
    const auto refuse = [&](int64_t row) {
      fail(SEGFOLD_INVALID_DATA, name,
           order != nullptr ? " must be the ids that its order and offsets were made of"
                            : " has offsets and no order, so its rows must lie as they say",
           ", but position ", row, " holds ", id[row]);
    };
    const auto expect_none = [&](int64_t from, int64_t to, const auto& is_astray) {
      if (const int64_t row = find_first(from, std::max(from, to), ids.threads, is_astray);
          row < to)
        refuse(row);
    };
    if (order == nullptr) {
      const auto is_kept = [=](int64_t row) { return slot_of(id[row], segments) < segments; };
      expect_none(0, offsets.front(), is_kept);
      expect_none(offsets.back(), ids.count, is_kept);
      expect_none(offsets.front() + int64_t{1}, offsets.back(),
                  [=](int64_t row) { return id[row] < id[row - 1]; });
    }
    for (int64_t segment = 0; segment < segments; ++segment) {
      if (offsets[segment] == offsets[segment + 1]) continue;
      for (const int32_t at : {offsets[segment], offsets[segment + 1] - 1}) {
        const int64_t row = order != nullptr ? slot_of(read_once(order[at]), ids.count - 1) : at;
        if (id[row] != segment) refuse(row);
      }
    }
  });
}

void narrow_ids(const HostIds& ids, int64_t first, int64_t count, int64_t limit, int32_t* out) {
  with_type(ids, [&](const auto* id) {
    in_vectors([=] {
      for (int64_t i = 0; i < count; ++i)
        out[i] = static_cast<int32_t>(slot_of(id[first + i], limit));
      return true;
    });
  });
}

void count_ids(const HostIds& ids, int64_t first, int64_t count, int64_t base, int64_t limit,
               int32_t* counts) {
  with_type(ids, [&]<class Id>(const Id* id) {
    using Unsigned = std::make_unsigned_t<Id>;
#pragma GCC unroll 4
    for (int64_t i = first; i < first + count; ++i) {
      const auto from_base = static_cast<Unsigned>(read_once(id[i])) - static_cast<Unsigned>(base);
      ++counts[slot_of(from_base, limit)];
    }
  });
}

void offsets_of_sorted(const HostIds& ids, int64_t segments, int32_t* offsets) {
  with_type(ids, [&](const auto* id) {
    walk_sorted(ids, id, [=](int64_t first, int64_t end) {
      mark_starts(id, ids.count, first, end, segments, offsets);
    });
    const auto after = [&](int64_t row) {
      if (ids.count == 0) return offsets;
      return offsets + (std::clamp<int64_t>(read_once(id[row]), -1, segments) + 1);
    };
    std::fill(offsets, after(0), 0);
    std::fill(after(ids.count - 1), offsets + segments + 1, static_cast<int32_t>(ids.count));
  });
}

bool has_longer_segment(const int32_t* offsets, int64_t segments, int32_t length, int threads) {
  const auto is_longer = [=](int64_t i) {
    return static_cast<int32_t>(static_cast<uint32_t>(offsets[i + 1]) - offsets[i]) > length;
  };
  return find_first(0, segments, threads, is_longer) < segments;
}

IdSample sample_ids(const Tensor& ids) {
  const std::optional<int64_t> stride = ids.stride_of(0, ids.shape.rank, 1);
  if (!stride) return {};
  return sample(ids.count, [&](int64_t row) { return value_at(ids, row * *stride); });
}

IdSample sample_offsets(const Tensor& offsets, int64_t rows) {
  return sample(rows, [&](int64_t row) {
    int64_t before = 0;
    for (int64_t left = offsets.count; left > 1; left -= left / 2)
      before += value_at(offsets, (before + left / 2) * offsets.strides[0]) <= row ? left / 2 : 0;
    return before;
  });
}

void Labeller::label(int64_t first_row, int64_t rows, int32_t* labels) {
  // Each item marks its first row, and so hides any empty ones before it.
  std::fill_n(labels, rows, 0);
  auto item = static_cast<int32_t>(next_ - 1);
  int64_t next = next_;
  for (; next < items_; ++next) {
    const auto at = static_cast<uint64_t>(starts_[next] - first_row);
    if (at >= static_cast<uint64_t>(rows)) break;
    labels[at] = static_cast<int32_t>(next);
  }
  next_ = next;
  for (int64_t row = 0; row < rows; ++row) labels[row] = item = std::max(item, labels[row]);
}

int64_t first_from(const HostIds& ids, int64_t bound) {
  return with_type(ids, [&](const auto* id) -> int64_t {
    return std::lower_bound(id, id + ids.count, bound) - id;
  });
}

std::optional<uint64_t> largest_id(const Tensor& ids) {
  // In the order of Type, from int8.
  constexpr std::array kOfType = {largest_from<int8_t>,   largest_from<int16_t>,
                                  largest_from<int32_t>,  largest_from<int64_t>,
                                  largest_from<uint8_t>,  largest_from<uint16_t>,
                                  largest_from<uint32_t>, largest_from<uint64_t>};
  if (ids.count == 0) return std::nullopt;
  return kOfType.at(static_cast<size_t>(ids.type) - static_cast<size_t>(Type::i8))(ids, ids.data,
                                                                                   0);
}

void count_offsets(const HostIds& offsets, int64_t positions, int threads, int32_t* counts) {
  const Split parts(positions, 1 << 16);
  with_type(offsets, [&](const auto* offset) {
    parallel_for(parts.parts(), threads, [&](int64_t part, int) {
      int64_t at = parts[part].first;
      const int64_t end = at + parts[part].count;
      for (int64_t seen = first_from(offsets, at + 1); at < end; ++seen) {
        const int64_t next =
            seen < offsets.count ? std::clamp<int64_t>(read_once(offset[seen]), at, end) : end;
        std::fill(counts + std::exchange(at, next), counts + next, static_cast<int32_t>(seen));
      }
    });
  });
}

}  // namespace segfold::core

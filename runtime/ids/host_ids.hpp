// Work on ids, offsets and indices in host memory: checking them, and grouping rows by them.
//
// Another thread may change them at any time, so a check proves nothing about a later read. A value
// that becomes an address is read once and clamped, and what is made here may hold any numbers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include "runtime/exec/catalog.hpp"
#include "runtime/exec/tensor.hpp"

namespace segfold::core {

// Dense and aligned int32 or int64 values.
struct HostIds {
  const void* data;
  Type type;
  int64_t count;
  int threads = 1;
};

// Calls `body` with a typed pointer to the values.
template <class Body>
auto with_type(const HostIds& ids, const Body& body) {
  if (ids.type == Type::i32) return body(static_cast<const int32_t*>(ids.data));
  return body(static_cast<const int64_t*>(ids.data));
}

// The compiler could repeat a plain read, after the first one's value has been clamped.
template <class Id>
Id read_once(const Id& id) {
  return *static_cast<const volatile Id*>(&id);
}

// The id, or `segments` if it is dropped. As unsigned numbers, negative ids are large ones.
template <class Id>
uint32_t slot_of(Id id, int64_t segments) {
  using Unsigned = std::make_unsigned_t<Id>;
  return std::min(static_cast<Unsigned>(id), static_cast<Unsigned>(segments));
}

// Each throws SEGFOLD_INVALID_DATA, naming the first bad position.
// Ids that should be sorted are judged by their last, and any decrease is reported first.
void check_ids_below(const HostIds& ids, int64_t segments, bool is_sorted = false);
void check_ids_sorted(const HostIds& ids);
void check_offsets(const HostIds& offsets, int64_t positions);
void check_indices(const HostIds& indices, int64_t rows);
// That the groups are those of the ids. With an order, it looks only at each segment's ends.
void check_groups(std::string_view name, const HostIds& ids, const int32_t* offsets,
                  const int32_t* order, int64_t segments);
// The same of `count` segments from `first`, as an answer. For ids in cache.
bool holds_groups(const HostIds& ids, const int32_t* offsets, const int32_t* order, int64_t first,
                  int64_t count, int64_t segments);

bool is_sorted(const HostIds& ids);

// Whether one of values `first` to `first + count - 1` is `limit` or more. For ids in cache.
bool has_large_id(const HostIds& ids, int64_t first, int64_t count, int64_t limit,
                  bool or_negative = false);

// Copies values `first` to `first + count - 1`, with `limit` for any outside [0, limit].
void narrow_ids(const HostIds& ids, int64_t first, int64_t count, int64_t limit, int32_t* out);

// Counts those values, less `base`, with `limit` for any outside [0, limit].
void count_ids(const HostIds& ids, int64_t first, int64_t count, int64_t base, int64_t limit,
               int32_t* counts);

// Writes segments + 1 offsets. It checks that the ids are sorted, in the same pass.
void offsets_of_sorted(const HostIds& ids, int64_t segments, int32_t* offsets);

// A stable counting sort in `parts` fixed ranges of rows. `counts` holds parts * (segments + 1).
void group_ids(const HostIds& ids, int64_t segments, int parts, uint32_t* counts, int32_t* order,
               int32_t* offsets);

bool has_longer_segment(const int32_t* offsets, int64_t segments, int32_t length, int threads);

// Looks at a few hundred places all over the ids. It finds nothing in a tensor with no one stride.
IdSample sample_ids(const Tensor& ids);
// The same, for the ids that offsets give to so many rows.
IdSample sample_offsets(const Tensor& offsets, int64_t rows);

// Gives consecutive rows the numbers of their items, each of which runs to where the next starts.
class Labeller {
 public:
  Labeller(const int32_t* starts, int64_t items) : starts_(starts), items_(items) {}
  void label(int64_t first_row, int64_t rows, int32_t* labels);

 private:
  const int32_t* starts_;
  int64_t items_;
  int64_t next_ = 1;
};

// The first position whose id is not below `bound`, in sorted ids.
int64_t first_from(const HostIds& ids, int64_t bound);

// The largest id that is not negative, in a tensor of any integer type, layout and alignment.
std::optional<uint64_t> largest_id(const Tensor& ids);

// For each position, the number of offsets that are not above it.
void count_offsets(const HostIds& offsets, int64_t positions, int threads, int32_t* counts);

}  // namespace segfold::core

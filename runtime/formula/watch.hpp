// Looks at a CPU's ids a tile at a time, while a kernel has left them in cache. It only tells that
// something is wrong, and a check of the whole then says what.
#pragma once

#include <atomic>

#include "runtime/ids/grouping.hpp"

namespace segfold::core {

struct Watch {
  struct Ids {
    HostIds values;
    int64_t range;
    bool has_padding;  // a negative one is no fault
  };

  void see(Part rows) {
    for (const auto& [values, range, has_padding] : ids) {
      if (has_large_id(values, rows.first, rows.count, range, !has_padding)) has_fault = true;
    }
  }

  // The first and the last segments also stand for the rows that are in none.
  void see(const Groups& groups, Part segments, int64_t all_segments, int64_t all_rows) {
    if (key && !holds_groups(*key, groups.offsets, groups.index, segments.first, segments.count,
                             all_segments))
      has_fault = true;
    const auto start = [&](int64_t segment) {
      return std::clamp<int64_t>(read_once(groups.offsets[segment]), 0, all_rows);
    };
    const int64_t next = segments.first + segments.count;
    const int64_t first = segments.first == 0 ? 0 : start(segments.first);
    const int64_t end = next == all_segments ? all_rows : start(next);
    if (first < end) see({first, end - first});
  }

  std::vector<Ids> ids;        // each has one for every row
  std::optional<HostIds> key;  // whose groups came from the caller
  std::atomic<bool> has_fault = false;
};

}  // namespace segfold::core

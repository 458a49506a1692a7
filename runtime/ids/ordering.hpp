// Ranks within groups, and the elements that have some ranks, in host memory. Each column of each
// group is in ascending order: ties by position, -0 equal to 0, and NaN last.
#pragma once

#include "runtime/schema/types.hpp"

namespace segfold::core {

struct Ordering {
  // All are dense. Whatever they hold, it stays inside them.
  struct Tensors {
    const void* elements;    // [rows, width]
    const uint8_t* counted;  // the same, or null if all count
    const int32_t* wanted;   // [groups, width, picks], or null to rank
    // As in Groups. With no offsets, each group has an equal share of the rows.
    const int32_t *offsets, *order;
    void* out;  // elements in the shape of `wanted`, or else int32 ranks for those that count
    std::byte* room;
  };

  [[nodiscard]] int64_t room() const;
  void run(const Tensors& tensors) const;

  Type type;  // float32, float64, int32 or int64
  int64_t rows, width, groups, picks;
  int threads;
};

}  // namespace segfold::core

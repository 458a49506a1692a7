// Makes the keys of any form, with batches and outer axes, into one int32 id for each position.
// The slices of the data, one for each batch and outer index, get segments of their own.
#pragma once

#include "runtime/stock/steps.hpp"

namespace segfold::core {

struct Positions {
  // It checks the values as Grouping does, or leaves that to `check_indices`.
  explicit Positions(Steps& steps);

  // Any outside [0, slices * segments) is dropped. Offsets are made into ids only here.
  Tensor find_ids(Steps& steps) const;
  // For each position, its row among those of all slices.
  Tensor find_rows(Steps& steps) const;

  int64_t batches, outer, slices;
  int64_t rows, count, segments;  // of one slice
  int64_t width;
  Tensor keys;                    // dense, and int32 or int64
  std::optional<Tensor> offsets;  // if the ids are known to be sorted
  std::optional<Tensor> order;    // with them, if the ids were grouped in advance
  std::optional<Tensor> indices;  // int32, for each batch
  // Null, unless whoever reads the indices must see that each names a row. This then throws.
  std::function<void()> check_indices;
};

}  // namespace segfold::core

// Which rank holds which slice. Ranks count through the slices in row-major order, and then again.
#pragma once

#include <array>
#include <cstdint>
#include <ostream>
#include <span>

#include "segfold/segfold_mpi.h"

namespace segfold::mpi {

using PerAxis = std::array<int64_t, SEGFOLD_MAX_RANK>;

// For messages, where it reads "[4, 8]".
struct List {
  std::span<const int64_t> values;
};
std::ostream& operator<<(std::ostream& stream, List list);
inline List list_of(std::span<const int64_t> values) { return {values}; }

// The ranks that hold one slice of the output, in the order of their rows.
struct Group {
  int first = 0;
  int stride = 1;
  int size = 1;
  int self = 0;  // this rank's number in the group

  [[nodiscard]] int rank_of(int member) const { return first + (member * stride); }
};

class Mesh {
 public:
  // Throws if the sharding is bad, or does not suit this many ranks.
  Mesh(const segfold_mpi_sharding& sharding, int ranks);

  // Throws unless strategy2 suits ids of this many axes.
  void check_id_axes(int id_axes) const;

  [[nodiscard]] std::span<const int64_t> shape() const { return {shape_.data(), axes_}; }
  [[nodiscard]] std::span<const int64_t> strategy() const { return {strategy_.data(), axes_}; }

  [[nodiscard]] segfold_mpi_slice slice_of(int rank) const;
  [[nodiscard]] Group group_of(int rank, int id_axes) const;

  // Turns a row-major position in a rank's ids into one in the whole ids.
  [[nodiscard]] int64_t whole_position(int rank, int id_axes, int64_t position) const;

 private:
  void read_shape(const segfold_mpi_sharding& sharding);
  void read_strategies(const segfold_mpi_sharding& sharding, int ranks);
  [[nodiscard]] int slices(size_t from, size_t to) const;

  size_t axes_ = 0;
  size_t strategy2_length_ = 0;
  PerAxis shape_{};
  PerAxis strategy_{};
};

}  // namespace segfold::mpi

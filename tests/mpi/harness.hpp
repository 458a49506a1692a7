// Every rank runs every test, and builds the same whole problem from the same seed. A test must use
// EXPECT and not ASSERT, since a rank that left early would leave the others waiting.
#pragma once

#include <gmock/gmock.h>

#include <functional>

#include "segfold/segfold_mpi.h"
#include "tests/support/problem.hpp"

namespace segfold::test {

struct Team {
  MPI_Comm comm;
  int rank;
  int size;
};

// Runs `body` on the first `size` ranks, while the others sleep.
void on_ranks(int size, const std::function<void(const Team&)>& body);

segfold_mpi_sharding sharding_of(const Extents& shape, const Extents& strategy1,
                                 const Extents& strategy2 = {});

// One rank's part of a problem. Tests of bad arguments edit the public members.
class Shard {
 public:
  Shard(const Team& team, const Problem& whole, const Extents& strategy1,
        Layout layout = Layout::dense, DLDeviceType device = kDLCPU);

  segfold_status run();

  // Runs, and holds this rank's output to the reference's for all the rows.
  void expect_right();

  // Runs, and expects this status, and on every rank one message that contains `text`.
  void expect_error(segfold_status status, const std::string& text);

  [[nodiscard]] HostTensor output() const { return staged.fetch()[0]; }

  // All the rows, and this rank's slice of the other axes.
  [[nodiscard]] const Problem& columns() const { return columns_; }

  segfold_mpi_sharding sharding;
  Staged staged;

 private:
  Team team_;
  Problem columns_;
};

// Whether every rank has the same bytes as rank 0.
bool same_as_on_rank_0(const Team& team, std::span<const std::byte> bytes);

}  // namespace segfold::test

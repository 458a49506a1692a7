// Holds the formula of docs/mpi.md to the bytes that are sent. The functions at the end take the
// place of MPI's own, through its profiling interface.
#include <set>

#include "tests/mpi/harness.hpp"
#include "tools/reference/reference_parts.hpp"

namespace segfold::test {
namespace {

struct Traffic {
  int64_t sent = 0;
  int64_t agreed = 0;  // given to collectives
  std::set<int> peers;
};
Traffic traffic;

int64_t bytes_of(int count, MPI_Datatype type) {
  int size = 0;
  MPI_Type_size(type, &size);
  return int64_t{count} * size;
}

struct Case {
  segfold_operator op;
  DLDataType type;
  int64_t accumulator_bytes;
  int64_t count_bytes;
  Scalar empty_value{};
};

void check_traffic(const Team& team, const Case& c, int64_t rows, const Extents& strategy) {
  constexpr int64_t kSegments = 7;
  constexpr int64_t kWidth = 5;
  Shard shard(team,
              {.op = c.op,
               .inputs = {filled(c.type, {rows, kWidth}, 1), filled(kI32, {rows}, 3)},
               .num_segments = kSegments,
               .options = {.empty_value = c.empty_value}},
              strategy);
  traffic = {};
  shard.expect_right();
  const Traffic own = traffic;

  const int64_t g = strategy[0];
  const int64_t k = strategy[1];
  const int64_t repeats = team.size / (g * k);
  const int64_t boundary = reference::form_of(c.op) == reference::Form::sorted ? 8 : 0;
  const int64_t formula =
      repeats * (g - 1) *
      ((2 * kSegments * ((kWidth * c.accumulator_bytes) + (k * c.count_bytes))) + (k * boundary));
  int64_t sent = 0;
  MPI_Allreduce(&own.sent, &sent, 1, MPI_INT64_T, MPI_SUM, team.comm);
  EXPECT_EQ(sent, formula) << shard.columns().describe() << " cut " << g << " by " << k;
  EXPECT_LT(own.agreed, 1024);
  for (const int peer : own.peers) {
    EXPECT_EQ(peer % k, team.rank % k) << "another slice of the output";
    EXPECT_EQ(peer / (g * k), team.rank / (g * k)) << "another repeat";
  }
}

TEST(Traffic, FollowsTheFormulaAndNotTheRows) {
  const std::vector<Case> cases = {
      {SEGFOLD_UNSORTED_SEGMENT_MIN, kF32, 4, 0},  {SEGFOLD_UNSORTED_SEGMENT_MAX, kF16, 2, 0, 1},
      {SEGFOLD_UNSORTED_SEGMENT_MIN, kI8, 1, 0},   {SEGFOLD_UNSORTED_SEGMENT_MIN, kI8, 1, 4, 1},
      {SEGFOLD_UNSORTED_SEGMENT_SUM, kF16, 4, 0},  {SEGFOLD_UNSORTED_SEGMENT_PROD, kI64, 8, 4, 1},
      {SEGFOLD_SEGMENT_SUM, kF32, 4, 0},           {SEGFOLD_SEGMENT_MEAN, kF64, 8, 4},
      {SEGFOLD_UNSORTED_SEGMENT_VAR, kF32, 32, 0}, {SEGFOLD_SEGMENT_MEAN, kI8, 8, 4},
      {SEGFOLD_SEGMENT_LOGSUMEXP, kF32, 8, 0},
  };
  on_ranks(6, [&](const Team& team) {
    int64_t rows = 2;
    for (const Extents& strategy : std::vector<Extents>{{6, 1}, {3, 2}, {2, 1}, {1, 6}}) {
      for (const Case& c : cases) check_traffic(team, c, rows = rows * 7 % 1009, strategy);
    }
  });
}

}  // namespace
}  // namespace segfold::test

using segfold::test::bytes_of;
using segfold::test::traffic;

// NOLINTBEGIN(readability-identifier-naming)
int MPI_Sendrecv(const void* out, int sent, MPI_Datatype out_type, int to, int out_tag, void* in,
                 int received, MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm,
                 MPI_Status* status) {
  if (to != MPI_PROC_NULL) {
    traffic.sent += bytes_of(sent, out_type);
    traffic.peers.insert(to);
  }
  return PMPI_Sendrecv(out, sent, out_type, to, out_tag, in, received, in_type, from, in_tag, comm,
                       status);
}

int MPI_Allreduce(const void* out, void* in, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  traffic.agreed += bytes_of(count, type);
  return PMPI_Allreduce(out, in, count, type, op, comm);
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  traffic.agreed += bytes_of(count, type);
  return PMPI_Bcast(buffer, count, type, root, comm);
}
// NOLINTEND(readability-identifier-naming)

// A sharded call gives what one process would.
#include <algorithm>
#include <numeric>

#include "runtime/mpi/ranks.hpp"
#include "tests/mpi/harness.hpp"
#include "tests/support/random.hpp"

namespace segfold::test {
namespace {

using reference::operator_of;

constexpr std::array kReducers = {Reducer::min, Reducer::max, Reducer::sum, Reducer::prod,
                                  Reducer::mean};

// Some ids are dropped, at either end.
Problem random_problem(Random& random, segfold_operator op, DLDataType type, const Extents& shape,
                       int id_axes, int64_t segments) {
  const HostTensor ids = random.integers(
      random.pick(kIndexTypes), Extents(shape.begin(), shape.begin() + id_axes), -1, segments);
  const HostTensor data =
      random.data_for(reference::reducer_of(op), type, shape, (ids.size() / (segments + 1)) + 1);
  return Problem{op, {data, reference::form_of(op) == Form::sorted ? sorted(ids) : ids}, segments}
      .dropping();
}

void expect_bits_of_one_process(const Shard& shard) {
  Staged alone(*find_device(kDLCPU), shard.columns());
  EXPECT_EQ(alone.run(), SEGFOLD_OK);
  EXPECT_TRUE(std::ranges::equal(alone.fetch()[0].storage(), shard.output().storage()))
      << shard.columns().describe();
}

TEST(Values, MindSporesCases) {
  struct Case {
    int ranks;
    Extents shape;
    int id_axes;
    int64_t segments;
    Extents strategy;
    DLDataType type = kF32;
  };
  const std::vector<Case> cases = {
      {8, {8}, 1, 16, {8}},
      {8, {8}, 1, 16, {1}},
      {4, {4, 8}, 1, 4, {4, 1}},
      {4, {4, 8}, 1, 4, {1, 4}},
      {4, {4, 8}, 1, 4, {2, 2}},
      {4, {4, 8, 8}, 1, 4, {1, 2, 2}},
      {4, {4, 4, 8}, 1, 16, {2, 1, 2}},
      {4, {4, 4, 8}, 1, 16, {2, 1, 2}, kF16},
      {4, {4, 4, 8}, 2, 16, {2, 1, 2}},
  };
  Random random(1);
  for (const Case& c : cases) {
    std::vector<Problem> problems;
    for (const Reducer reducer : {Reducer::min, Reducer::max, Reducer::sum}) {
      problems.push_back(random_problem(random, operator_of(Form::unsorted, reducer), c.type,
                                        c.shape, c.id_axes, c.segments));
    }
    on_ranks(c.ranks, [&](const Team& team) {
      for (const Problem& problem : problems) {
        Shard shard(team, problem, c.strategy);
        std::copy_n(c.strategy.begin(), c.id_axes, shard.sharding.strategy2);
        shard.expect_right();
      }
    });
  }
}

TEST(Values, EveryReducerAndType) {
  on_ranks(3, [](const Team& team) {
    Random random(2);
    for (const Form form : {Form::unsorted, Form::sorted}) {
      for (const Reducer reducer : kReducers) {
        for (const DLDataType type : kNumeric) {
          if (reducer == Reducer::mean && !is_float(type)) continue;
          Problem problem = random_problem(random, operator_of(form, reducer), type,
                                           {29, random.pick(Extents{1, 3, 17})}, 1, 13);
          if (random.one_in(2)) problem.options.empty_value = 7;
          problem.options.skip_nan = reducer <= Reducer::max && random.one_in(2);
          Shard shard(team, problem, {});
          shard.expect_right();
          if (reducer <= Reducer::max || !is_float(type)) expect_bits_of_one_process(shard);
        }
      }
    }
  });
}

// Formulas, and tuned kernels between conversions.
TEST(Values, WhatTakesSteps) {
  on_ranks(3, [](const Team& team) {
    Random random(6);
    for (const Reducer reducer : {Reducer::sum, Reducer::prod, Reducer::mean, Reducer::var,
                                  Reducer::stddev, Reducer::logsumexp}) {
      for (const DLDataType type : {kF32, kF32, kF32, kF64, kF64, kF16, kBf16, kI8, kI64}) {
        const Form form = random.one_in(2) ? Form::sorted : Form::unsorted;
        const HostTensor ids = random.integers(random.pick(kIntegers), {29}, 0, 13);
        const HostTensor data = tabulate(type, {29, 3}, [&](int64_t) -> Number {
          return is_float(type) && random.one_in(9) ? kNan : 1 + random.below(3);
        });
        Problem problem{
            operator_of(form, reducer), {data, form == Form::sorted ? sorted(ids) : ids}, 13};
        problem.options.skip_nan = random.one_in(2);
        if (random.one_in(2)) problem.options.empty_value = 7;
        if (reducer == Reducer::var || reducer == Reducer::stddev)
          problem.options.ddof = random.below(3);
        if (reducer == Reducer::sum || reducer == Reducer::mean) {
          if ((!is_float(type) && reducer == Reducer::mean) || random.one_in(2))
            problem.out_type = kF64;
          if (random.one_in(2))
            problem.weights = random.integers(problem.out_type.value_or(type), {29}, -1, 3);
        }
        Shard(team, problem.dropping(), random.one_in(4) ? Extents{1, 3} : Extents{})
            .expect_right();
      }
    }
  });
}

// Deals the prime factors of `ranks` to the axes, and leaves some over as spare ranks.
Extents random_strategy(Random& random, int ranks, int64_t axes) {
  Extents strategy(axes, 1);
  for (int factor = 2; ranks > 1 && axes > 0;) {
    if (ranks % factor != 0) {
      ++factor;
      continue;
    }
    ranks /= factor;
    if (!random.one_in(5)) strategy[random.one_in(2) ? 0 : random.below(axes)] *= factor;
  }
  return strategy;
}

// Among them are uneven and empty slices, ids of 0 to 3 axes, no segments and spare ranks.
TEST(Values, AnyShapeStrategyAndLayout) {
  for (int ranks = 1; ranks <= 8; ++ranks) {
    on_ranks(ranks, [](const Team& team) {
      Random random(team.size);
      for (int round = 0; round < 25; ++round) {
        const Form form = random.one_in(3) ? Form::sorted : Form::unsorted;
        const int64_t axes = form == Form::sorted ? 1 + random.below(3) : random.below(4);
        Extents shape(axes);
        for (int64_t& extent : shape) extent = random.pick(Extents{0, 1, 2, 3, 5, 8, 9, 11, 13});
        const int id_axes = form == Form::sorted ? 1 : static_cast<int>(random.below(axes + 1));
        const segfold_operator op = operator_of(form, random.pick(kReducers));
        Problem problem =
            random_problem(random, op, random.pick(kFloats), shape, id_axes, random.below(7));
        if (random.one_in(2)) problem.options.empty_value = -3;
        problem.output_layout = random.pick(kLayouts);
        const Extents strategy = random_strategy(random, team.size, axes);
        Shard(team, problem, strategy, kLayouts[(round + team.rank) % kLayouts.size()])
            .expect_right();
      }
    });
  }
}

// All the rows belong to one segment, and are cut over four ranks.
void expect_reduction(const Team& team, Reducer reducer, DLDataType type, const Numbers& rows,
                      Number expected, const Options& options = {}) {
  for (const Form form : {Form::unsorted, Form::sorted}) {
    Shard shard(team,
                {.op = operator_of(form, reducer),
                 .inputs = {tensor(type, rows), filled(kI32, {std::ssize(rows)}, 0)},
                 .num_segments = 1,
                 .options = options},
                {});
    shard.expect_right();
    const Number found = shard.output().get(0);
    EXPECT_TRUE(reference::identical(found, expected)) << found << " for " << expected;
  }
}

TEST(Values, NanAndZerosOnAnyRank) {
  on_ranks(4, [](const Team& team) {
    for (size_t at = 0; at < 4; ++at) {
      const auto one_among = [&](Number one, Number others) {
        Numbers rows(4, others);
        rows[at] = one;
        return rows;
      };
      expect_reduction(team, Reducer::min, kF32, one_among(kNan, 2), kNan);
      expect_reduction(team, Reducer::max, kF16, one_among(-kNan, 2), kNan);
      expect_reduction(team, Reducer::min, kF32, one_among(2, kNan), 2, {.skip_nan = true});
      expect_reduction(team, Reducer::min, kF32, one_among(-0.0, 0.0), -0.0);
      expect_reduction(team, Reducer::max, kF64, one_among(0.0, -0.0), 0.0);
    }
  });
}

TEST(Values, OnlyASegmentWithNoRowOnAnyRankIsEmpty) {
  on_ranks(4, [](const Team& team) {
    const Options fill{.empty_value = 5};
    expect_reduction(team, Reducer::min, kF32, {kInf}, kInf, fill);
    expect_reduction(team, Reducer::min, kI32, {highest(kI32)}, highest(kI32), fill);
    expect_reduction(team, Reducer::sum, kF32, {1, -1}, 0, fill);
    expect_reduction(team, Reducer::prod, kI8, {1}, 1, fill);
    expect_reduction(team, Reducer::sum, kF32, {}, 5, fill);
    expect_reduction(team, Reducer::min, kF32, {}, highest(kF32));
    expect_reduction(team, Reducer::max, kF32, {kNan, kNan, kNan}, 5,
                     {.empty_value = 5, .skip_nan = true});
  });
}

TEST(Values, MeansAndHalvesAreFinishedOnce) {
  on_ranks(4, [](const Team& team) {
    expect_reduction(team, Reducer::mean, kF32, {1, 1, 2, 3, 8}, 3);  // the ranks' means give 3.5
    expect_reduction(team, Reducer::sum, kF16, {2048, 1, 0, 1, 0, 0, 0, 0}, 2050);
    expect_reduction(team, Reducer::sum, kBf16, {256, 1, 0, 1, 0, 0, 0, 0}, 258);
    expect_reduction(team, Reducer::mean, kF16, Numbers(8, 60000), 60000);
  });
}

TEST(Values, MergedStatesNeitherCancelNorOverflow) {
  on_ranks(4, [](const Team& team) {
    expect_reduction(team, Reducer::var, kF32, {0x1p23 + 1, 0x1p23 + 2, 0x1p23 + 6}, 7,
                     {.ddof = 1});
    for (const DLDataType type : {kI64, kU64}) {
      for (const Number base : {1.8e18L, lowest(type), highest(type) - 90})
        expect_reduction(team, Reducer::var, type, {base + 30, base, base + 90, base + 60}, 1125);
    }
    expect_reduction(team, Reducer::mean, kF32, {kNan, kNan}, kNan, {.skip_nan = true});
    expect_reduction(team, Reducer::min, kF32, {kNan, kNan}, kNan, {.skip_nan = true});
    expect_reduction(team, Reducer::logsumexp, kF32, {-kInf, 900, -900}, 900);
    expect_reduction(team, Reducer::logsumexp, kF32, {-kInf, -kInf}, -kInf, {.empty_value = 5});
    expect_reduction(team, Reducer::mean, kF32, {2, kNan, 6, kNan}, 4, {.skip_nan = true});
  });
}

TEST(Values, FloatSumsRepeatAndAreTheSameOnEveryRank) {
  on_ranks(7, [](const Team& team) {
    Random random(3);
    Shard shard(team,
                {SEGFOLD_UNSORTED_SEGMENT_SUM,
                 {random.normal(kF32, {700, 9}, 0, 1e4), random.integers(kI32, {700}, 0, 10)},
                 11},
                {});
    shard.expect_right();
    const HostTensor first = shard.output();
    EXPECT_TRUE(same_as_on_rank_0(team, first.storage()));
    shard.expect_right();
    EXPECT_TRUE(std::ranges::equal(first.storage(), shard.output().storage()));
  });
}

TEST(Values, RanksAreAddedAsNeighbours) {
  on_ranks(4, [](const Team& team) {
    // (2^24 + 1) + (1 - 2^24) is 1 in float32. From left to right it is 0, and across it is 2.
    expect_reduction(team, Reducer::sum, kF32, {0x1p24, 1, 1, -0x1p24}, 1);
  });
}

TEST(Values, AnOutputOfManyMessages) {
  on_ranks(3, [](const Team& team) {
    Random random(4);
    Shard(team, random_problem(random, SEGFOLD_UNSORTED_SEGMENT_MEAN, kF64, {9001}, 1, 600'001), {})
        .expect_right();
  });
}

TEST(Values, TheCallersMessagesAreLeftAlone) {
  on_ranks(2, [](const Team& team) {
    int received = -1;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, team.comm, &request);
    expect_reduction(team, Reducer::sum, kI32, {40, 2}, 42);
    MPI_Send(&team.rank, 1, MPI_INT, 1 - team.rank, 0, team.comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_EQ(received, 1 - team.rank);
  });
}

TEST(Threads, RanksShareTheCoresUnlessACountIsChosen) {
  on_ranks(2, [](const Team& team) {
    const auto threads_used = [&] {
      int32_t most = 1;
      const auto note = [](void* most, int32_t threads, void (*)(void*), void*) {
        *static_cast<int32_t*>(most) = std::max(*static_cast<int32_t*>(most), threads);
      };
      Shard shard(team,
                  {.op = SEGFOLD_UNSORTED_SEGMENT_MAX,
                   .inputs = {HostTensor(kF64, {1 << 18}), filled(kI64, {1 << 18}, 0)},
                   .num_segments = 1,
                   .options = {.pool = {note, &most}}},
                  {});
      EXPECT_EQ(shard.run(), SEGFOLD_OK);
      return most;
    };
    for (const char* variable : {"SEGFOLD_THREADS", "OMP_NUM_THREADS"})
      unsetenv(variable);  // NOLINT(concurrency-mt-unsafe)
    set_threads(3);
    EXPECT_EQ(threads_used(), 3);
    set_threads(0);
    EXPECT_LE(threads_used(), std::max(get_threads() / 2, 1));  // mpirun binds no rank here
  });
}

TEST(Slices, FollowTheRanksInRowMajorOrderAndThenRepeat) {
  const segfold_mpi_sharding sharding = sharding_of({2, 7}, {3, 2});
  const std::vector<Extents> expected = {{0, 1, 0, 4}, {0, 1, 4, 3}, {1, 1, 0, 4},
                                         {1, 1, 4, 3}, {2, 0, 0, 4}, {2, 0, 4, 3}};
  for (int rank = 0; rank < 12; ++rank) {
    segfold_mpi_slice slice{.size = sizeof slice};
    EXPECT_EQ(segfold_mpi_find_slice(&sharding, rank, 12, &slice), SEGFOLD_OK);
    EXPECT_EQ((Extents{slice.first[0], slice.shape[0], slice.first[1], slice.shape[1]}),
              expected[rank % 6]);
  }
}

// The last rank stays on the CPU, since each rank may choose its own device.
void check_device(DLDeviceType type) {
  on_ranks(3, [&](const Team& team) {
    const DLDeviceType device = team.rank < 2 ? type : kDLCPU;
    Random random(5);
    for (const segfold_operator op : {SEGFOLD_UNSORTED_SEGMENT_MIN, SEGFOLD_SEGMENT_MEAN,
                                      SEGFOLD_SEGMENT_VAR, SEGFOLD_UNSORTED_SEGMENT_LOGSUMEXP}) {
      const Problem problem = random_problem(random, op, kF16, {40, 5}, 1, 17);
      for (const Extents& strategy : {Extents{3, 1}, Extents{1, 3}}) {
        Shard(team, problem, strategy, Layout::dense, device).expect_right();
      }
    }
    const Problem decreasing{.op = SEGFOLD_SEGMENT_MEAN,
                             .inputs = {filled(kF16, {6, 5}, 1), tensor(kI32, {0, 2, 1, 2, 2, 2})},
                             .num_segments = 3,
                             .options = {.validate = true}};
    Shard(team, decreasing, {}, Layout::dense, device)
        .expect_error(SEGFOLD_INVALID_DATA, "at position 2 go from 2 to 1");
  });
}

TEST(Devices, OpenCl) { check_device(kDLOpenCL); }

TEST(Devices, Cuda) {
  if (find_device(kDLCUDA) == nullptr) GTEST_SKIP() << "there is no GPU";
  check_device(kDLCUDA);
}

TEST(Large, AMessagePastTwoToThe31Bytes) {
  on_ranks(2, [](const Team& team) {
    const mpi::Ranks ranks(team.comm);
    std::vector<uint32_t> words((1 << 29) + 3);
    if (team.rank == 0) {
      std::iota(words.begin(), words.end(), 0);
      return ranks.send(1, std::as_bytes(std::span(words)));
    }
    ranks.receive(0, std::as_writable_bytes(std::span(words)));
    EXPECT_EQ(std::ranges::adjacent_find(words, std::greater_equal()), words.end());
    EXPECT_EQ(words.back(), words.size() - 1);
  });
}

// It takes 4.3 GB on each rank.
TEST(Large, AnOutputPastTwoToThe31Bytes) {
  on_ranks(2, [](const Team& team) {
    constexpr int64_t kWidth = 1024;
    constexpr int64_t kSegments = (1 << 19) + 2;
    const std::vector<int32_t> data(2 * kWidth, team.rank + 1);
    const std::vector<int64_t> ids = {kSegments / 2 - 1, kSegments - 1};
    std::vector<int32_t> out(kSegments * kWidth, -1);
    const segfold_mpi_sharding sharding = sharding_of({4, kWidth}, {});
    const Call call{SEGFOLD_UNSORTED_SEGMENT_SUM,
                    {Tensor(data, {2, kWidth}), ids},
                    {MutableTensor(out, {kSegments, kWidth})},
                    kSegments};
    detail::with_c_call(call, [&](const segfold_call* c_call) {
      return segfold_mpi_run(c_call, nullptr, &sharding, team.comm);
    });
    EXPECT_EQ(std::ranges::count(out, 0), (kSegments - 2) * kWidth);
    for (const int64_t id : ids) {
      EXPECT_EQ(std::ranges::count(std::span(&out[id * kWidth], kWidth), 3), kWidth);
    }
  });
}

}  // namespace
}  // namespace segfold::test

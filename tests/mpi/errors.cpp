// Whatever is wrong, and on whichever rank, all get one error and can go on to the next call.
#include "tests/mpi/harness.hpp"

namespace segfold::test {
namespace {

Problem good_problem() {
  return {SEGFOLD_UNSORTED_SEGMENT_MIN, {filled(kF32, {8, 6}, 1), filled(kI32, {8}, 2)}, 4};
}

struct Mistake {
  std::function<void(Shard&)> make;
  std::string message;
  segfold_status status = SEGFOLD_INVALID_ARGUMENT;
};

constexpr int kEveryRank = -1;

void expect_refusals(int culprit, const std::vector<Mistake>& mistakes) {
  on_ranks(4, [&](const Team& team) {
    for (const Mistake& mistake : mistakes) {
      Shard shard(team, good_problem(), {2, 2});
      const HostTensor before = shard.output();
      if (culprit == kEveryRank || team.rank == culprit) mistake.make(shard);
      shard.expect_error(mistake.status, mistake.message);
      EXPECT_TRUE(std::ranges::equal(shard.output().storage(), before.storage()));
    }
    Shard(team, good_problem(), {2, 2}).expect_right();
  });
}

Mistake strategies(const Extents& first, const Extents& second, const std::string& message) {
  return {[=](Shard& shard) {
            shard.sharding = sharding_of({8, 6}, first, second);
          },
          "unsorted_segment_min: " + message};
}

TEST(Errors, BadStrategies) {
  constexpr int64_t kHuge = 1 << 16;  // its square is 0 in 32 bits
  expect_refusals(
      kEveryRank,
      {strategies({3, 1}, {},
                  "the product of strategy1, [3, 1], must divide the number of ranks, 4"),
       strategies({4, 2}, {}, "the product of strategy1, [4, 2], must divide"),
       strategies({kHuge, kHuge}, {}, "the product of strategy1, [65536, 65536], must divide"),
       strategies({4}, {},
                  "strategy1 must have one entry for each axis of data, [8, 6], but is [4]"),
       strategies({2, 2, 1}, {}, "strategy1 must have one entry for each axis"),
       strategies({0, 2}, {}, "strategy1 must have at least 1 slice on each axis, but is [0, 2]"),
       strategies({-2, -2}, {}, "strategy1 must have at least 1 slice"),
       strategies({2, 2}, {4}, "strategy2 must equal the start of strategy1, [2, 2], but is [4]"),
       strategies({2, 2}, {2, 2, 1}, "strategy2 must equal the start of strategy1"),
       strategies({2, 2}, {2, 2}, "strategy2 must have as many entries as ids has axes, 1"),
       strategies({4, 1}, {}, "data must have shape [2, 6], which is rank 0's slice of [8, 6]")});
}

TEST(Errors, BadArgumentsOnOneRank) {
  expect_refusals(
      2, {{[](Shard& s) { s.sharding.size = 0; }, "sharding.size must be its sizeof"},
          {[](Shard& s) { s.sharding.ndim = 9; }, "from 0 to 8, but is 9 (on rank 2)"},
          {[](Shard& s) { s.sharding.shape[1] = -1; }, "a negative extent: [8, -1]"},
          {[](Shard& s) { s.sharding.shape[0] = INT64_MAX; }, "2^52", SEGFOLD_LIMIT_EXCEEDED},
          {[](Shard& s) { s.staged.call.size = 1; }, "call.size must be its sizeof"},
          {[](Shard& s) { s.staged.call.op = 999; }, "is not an operator"},
          {[](Shard& s) { s.staged.call.op = SEGFOLD_CSR_SEGMENT_MIN; }, "can be sharded"},
          {[](Shard& s) { s.staged.call.op = SEGFOLD_SEGMENT_ARGMIN; }, "segment_argmin: only"},
          {[](Shard& s) { s.staged.call.op = SEGFOLD_SEGMENT_SOFTMAX; }, "segment_softmax: only"},
          {[](Shard& s) { s.staged.call.axis = 1; }, "axis cannot be sharded"},
          {[](Shard& s) { s.staged.call.batch_dims = 1; }, "batch_dims cannot be sharded"},
          {[](Shard& s) { s.staged.call.inputs[2] = &s.staged.inputs[1]; }, "indices cannot"},
          {[](Shard& s) { s.staged.call.inputs[1] = nullptr; }, "ids is null (on rank 2)"},
          {[](Shard& s) { s.staged.outputs[0].data = nullptr; }, "out has a null data pointer"},
          {[](Shard& s) { s.staged.outputs[0].data = s.staged.inputs[0].data; }, "out overlaps"},
          {[](Shard& s) { s.staged.call.num_segments = 5; }, "out must have shape [5, 3]"},
          {[](Shard& s) { s.staged.options.variant = "none"; }, "there is no variant 'none'"},
          {[](Shard& s) { s.staged.inputs[1].dtype = kF32; }, "integer", SEGFOLD_INVALID_TYPE}});
}

TEST(Errors, NullPointers) {
  on_ranks(2, [](const Team& team) {
    const Shard shard(team, good_problem(), {});
    const bool first = team.rank == 0;
    const segfold_call* call = &shard.staged.call;
    EXPECT_EQ(segfold_mpi_run(first ? call : nullptr, nullptr, &shard.sharding, team.comm),
              SEGFOLD_INVALID_ARGUMENT);
    EXPECT_STREQ(segfold_last_error(), "segfold: call is null (on rank 1)");
    EXPECT_EQ(segfold_mpi_run(call, nullptr, nullptr, team.comm), SEGFOLD_INVALID_ARGUMENT);
    EXPECT_STREQ(segfold_last_error(), "unsorted_segment_min: sharding is null");
    EXPECT_EQ(segfold_mpi_run(call, nullptr, &shard.sharding, MPI_COMM_NULL),
              SEGFOLD_INVALID_ARGUMENT);

    segfold_mpi_slice slice{.size = sizeof slice};
    EXPECT_EQ(segfold_mpi_find_slice(nullptr, 0, 2, &slice), SEGFOLD_INVALID_ARGUMENT);
    EXPECT_EQ(segfold_mpi_find_slice(&shard.sharding, 0, 2, nullptr), SEGFOLD_INVALID_ARGUMENT);
    EXPECT_EQ(segfold_mpi_find_slice(&shard.sharding, 2, 2, &slice), SEGFOLD_INVALID_ARGUMENT);
    EXPECT_STREQ(segfold_last_error(), "there is no rank 2 among 2");
  });
}

// Each rank's call is good on its own.
TEST(Errors, RanksThatDisagree) {
  const auto about = [](const char* what) {
    return std::string("ranks 0 and 3 disagree on ") + what;
  };
  const auto retype = [](Shard& s) { s.staged.inputs[0].dtype = s.staged.outputs[0].dtype = kI32; };
  expect_refusals(
      3, {{[](Shard& s) { s.staged.call.op = SEGFOLD_SEGMENT_MIN; }, about("the operator")},
          {retype, about("the type of data")},
          {[](Shard& s) { s.staged.options.skip_nan = 1; }, about("skip_nan")},
          {[](Shard& s) { s.staged.options.validate = 1; }, about("validate")},
          {[](Shard& s) { s.staged.options.drop_large_ids = 1; }, about("drop_large_ids")},
          {[](Shard& s) { s.staged.options.empty_value = Scalar(0).get(); }, about("empty_value")},
          {[](Shard& s) { s.sharding.shape[0] = 9; }, about("the whole shape of data")}});

  on_ranks(2, [](const Team& team) {
    Shard(team, good_problem(), {2 - team.rank, 1 + team.rank})
        .expect_error(SEGFOLD_INVALID_ARGUMENT, "ranks 0 and 1 disagree on strategy1");
    Problem problem = good_problem();
    problem.num_segments += team.rank;
    Shard(team, problem, {}).expect_error(SEGFOLD_INVALID_ARGUMENT, "disagree on num_segments");
    problem = {.op = SEGFOLD_SEGMENT_VAR, .inputs = problem.inputs, .options = {.ddof = team.rank}};
    Shard(team, problem, {}).expect_error(SEGFOLD_INVALID_ARGUMENT, "disagree on ddof");
    problem = {SEGFOLD_SEGMENT_SUM, problem.inputs, 4};
    if (team.rank == 0) problem.weights = filled(kF32, {8}, 1);
    Shard(team, problem, {}).expect_error(SEGFOLD_INVALID_ARGUMENT, "whether there are weights");
  });
}

void expect_error_of_one_process(const Team& team, const Problem& problem,
                                 const Extents& strategy) {
  EXPECT_EQ(Staged(*find_device(kDLCPU), problem).run(), SEGFOLD_INVALID_DATA);
  const std::string alone = segfold_last_error();
  Shard(team, problem, strategy).expect_error(SEGFOLD_INVALID_DATA, alone);
  EXPECT_EQ(segfold_last_error(), alone);
}

TEST(Errors, DecreasingIdsWithinAndBetweenSlices) {
  on_ranks(4, [](const Team& team) {
    for (int64_t at = 1; at < 9; ++at) {
      // They decrease at every position from `at` on.
      const HostTensor ids = tabulate(kIndexTypes[at % 2], {9}, [&](int64_t position) {
        return position < at ? 9 : 9 - position;
      });
      const Problem problem{SEGFOLD_SEGMENT_SUM, {filled(kF32, {9, 4}, 1), ids}, 10};
      for (const Extents& strategy : {Extents{4, 1}, Extents{2, 2}, Extents{1, 2}}) {
        expect_error_of_one_process(team, problem, strategy);
      }
    }
    // Two ranks have no rows, and the ids differ only past 32 bits.
    expect_error_of_one_process(
        team, {SEGFOLD_SEGMENT_MAX, {filled(kF32, {2}, 1), tensor(kI64, {0x1p32, 1})}, 2}, {});
  });
}

TEST(Errors, LargeIdsAreNamedByTheirPositionInTheWhole) {
  on_ranks(4, [](const Team& team) {
    Problem problem{.op = SEGFOLD_UNSORTED_SEGMENT_MAX,
                    .inputs = {filled(kF32, {3, 5, 2}, 1), filled(kI32, {3, 5}, 0)},
                    .num_segments = 2};
    // The first of them is not always on the lowest rank that has one.
    for (int64_t position = 14; position >= 0; --position) {
      problem.inputs[1].set(position, 2 + position);
      expect_error_of_one_process(team, problem, {2, 2, 1});
    }
    problem.op = SEGFOLD_SEGMENT_MAX;  // a decrease is reported before an earlier large id
    problem.inputs = {filled(kF32, {8}, 1), tensor(kI32, {0, 5, 5, 5, 5, 5, 5, 1})};
    expect_error_of_one_process(team, problem, {});
    problem.op = SEGFOLD_UNSORTED_SEGMENT_VAR;
    expect_error_of_one_process(team, problem, {});
  });
}

TEST(Errors, AMeanOfTooManyRowsIsRefusedAtOnce) {
  on_ranks(2, [](const Team& team) {
    constexpr int64_t kRows = int64_t{1} << 30;
    const float one = 1;
    const int32_t id = 0;
    std::vector<float> out(1);
    const segfold_mpi_sharding sharding = sharding_of({2 * kRows}, {});
    const Call call{SEGFOLD_UNSORTED_SEGMENT_MEAN,
                    {Tensor(&one, {kRows}, {0}), Tensor(&id, {kRows}, {0})},
                    {out},
                    1};
    detail::with_c_call(call, [&](const segfold_call* c_call) {
      EXPECT_EQ(segfold_mpi_run(c_call, nullptr, &sharding, team.comm), SEGFOLD_LIMIT_EXCEEDED);
      return SEGFOLD_OK;
    });
    EXPECT_THAT(segfold_last_error(), testing::HasSubstr("the limit for a mean is 2147483647"));
  });
}

}  // namespace
}  // namespace segfold::test

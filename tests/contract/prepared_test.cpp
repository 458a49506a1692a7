// The calls around segfold_run: prepared operators, explanations and separate stages.
#include "tests/contract/fixture.hpp"
#include "tests/contract/segments.hpp"

namespace segfold::test {
namespace {

using PreparedRuns = DeviceTest;
SEGFOLD_ON_EVERY_DEVICE(PreparedRuns);

// No extent is larger than `large` has, and each may be very much smaller.
Problem smaller(const Problem& large, Random& random) {
  const auto shrink = [&](int64_t extent) { return random.below(1 + (extent >> random.below(9))); };
  const Extents& shape = large.inputs[0].shape();
  while (true) {
    const int64_t width = random.one_in(3) ? shape[1] : shrink(shape[1]);
    Problem small = sample(large.op, large.inputs[0].type(), shrink(shape[0]), width, random);
    const auto same_types = [](const HostTensor& a, const HostTensor& b) {
      return reference::same_type(a.type(), b.type());
    };
    if (std::ranges::equal(small.inputs, large.inputs, same_types)) return small;
  }
}

TEST_P(PreparedRuns, TheWorkspaceForALargerShapeServesASmallerOne) {
  for (const segfold_operator op : every_operator()) {
    for (const Extents& shape : {Extents{20'000, 2}, {700, 72}}) {
      Problem large = sample(op, random.pick(types_for(op)), shape[0], shape[1], random);
      large.options.threads = 3;
      large.edge = Edge::start;  // so that every call's tensors are aligned alike
      Staged staged(device(), large);
      const PreparedHandle prepared = staged.prepare();
      const size_t bytes = staged.workspace_size(prepared.get());
      for (int round = 0; round < 6; ++round) {
        Problem problem = round == 0 ? large : smaller(large, random);
        problem.edge = Edge::start;
        SCOPED_TRACE(problem.describe() + " after " + large.describe());
        Staged run(device(), problem);
        EXPECT_LE(run.workspace_size(prepared.get()), bytes);
        ASSERT_EQ(run.run(prepared.get(), bytes), SEGFOLD_OK) << segfold_last_error();
        EXPECT_EQ(problem.check(run.fetch()), "");
      }
    }
  }
}

// Needs no memory, so it can follow shapes across every threshold at which the variant changes.
TEST_P(PreparedRuns, TheWorkspaceNeverShrinksAsAnExtentGrows) {
  for (const segfold_operator op : {SEGFOLD_UNSORTED_SEGMENT_MIN, SEGFOLD_UNSORTED_SEGMENT_MEAN,
                                    SEGFOLD_SEGMENT_SUM, SEGFOLD_SEGMENT_PROD}) {
    Staged staged(device(), {.op = op,
                             .inputs = {HostTensor(kF32, {1, 1}), HostTensor(kI64, {1})},
                             .num_segments = 1,
                             .options = {.threads = 4}});
    const PreparedHandle prepared = staged.prepare();
    const auto bytes_for = [&](const Extents& extents) {
      Extents data = {extents[0], extents[1]};
      Extents out = {extents[2], extents[1]};
      staged.inputs[0].shape = staged.inputs[1].shape = data.data();
      staged.outputs[0].shape = out.data();
      staged.inputs[0].data = staged.inputs[1].data = staged.outputs[0].data = nullptr;
      staged.call.num_segments = extents[2];
      return staged.workspace_size(prepared.get());
    };
    for (int round = 0; round < 2000; ++round) {
      const auto extent = [&](int bits) { return random.below(int64_t{2} << random.below(bits)); };
      const Extents small = {extent(24), extent(12), extent(22)};
      Extents large = small;
      large[random.below(3)] += 1 + extent(12);
      ASSERT_LE(bytes_for(small), bytes_for(large))
          << segfold_operator_name(op) << " rows, width and segments "
          << testing::PrintToString(small) << " and " << testing::PrintToString(large);
    }
  }
}

TEST_P(PreparedRuns, AShortWorkspaceOrAnotherTypeIsRefusedAndAnyAlignmentServes) {
  Problem problem = sample(SEGFOLD_UNSORTED_SEGMENT_MEAN, kF16, 5000, 9, random);
  Staged staged(device(), problem);
  const PreparedHandle prepared = staged.prepare();
  const size_t bytes = staged.workspace_size(prepared.get());
  expect_refusal(staged.run(prepared.get(), 3), SEGFOLD_INVALID_ARGUMENT,
                 {"unsorted_segment_mean", "workspace", std::to_string(bytes), "has 3"});
  expect_refusal(segfold_run_prepared(prepared.get(), &staged.call, nullptr, bytes),
                 SEGFOLD_INVALID_ARGUMENT, {"workspace", "null"});
  EXPECT_TRUE(staged.outputs_are_untouched());

  for (const size_t extra :
       {1, 2, 7, 63}) {  // The workspace ends at a page, so these move its start.
    ASSERT_EQ(staged.run(prepared.get(), bytes + extra), SEGFOLD_OK) << segfold_last_error();
    EXPECT_EQ(problem.check(staged.fetch()), "");
  }

  staged.inputs[0].dtype = staged.outputs[0].dtype = kBf16;
  expect_refusal(staged.run(prepared.get(), bytes), SEGFOLD_INVALID_TYPE, {"data", "bfloat16"});
}

TEST_P(PreparedRuns, ARunKeepsNothingOfTheIdsBefore) {
  const auto sum = [](const Numbers& ids) -> Problem {
    return {SEGFOLD_UNSORTED_SEGMENT_SUM, {tensor(kF32, {1, 2, 4}), tensor(kI32, ids)}, 2};
  };
  Staged first(device(), sum({0, 0, 1}));
  Staged second(device(), sum({1, 0, 1}));
  const PreparedHandle prepared = first.prepare();
  const size_t bytes = first.workspace_size(prepared.get());
  const Memory workspace = device().allocate(bytes, Edge::end);
  for (const Staged* staged : {&first, &second}) {
    ASSERT_EQ(segfold_run_prepared(prepared.get(), &staged->call, workspace.get(), bytes),
              SEGFOLD_OK);
  }
  EXPECT_EQ(first.fetch()[0].values(), (Numbers{3, 4}));
  EXPECT_EQ(second.fetch()[0].values(), (Numbers{2, 5}));
}

TEST_P(PreparedRuns, ExplainNamesAVariantThatServesTheCall) {
  for (const segfold_operator op : every_operator()) {
    const DLDataType type = random.pick(types_for(op));
    Staged staged(device(), sample(op, type, 200, 40, random));
    segfold_explanation explanation = {sizeof explanation};
    ASSERT_EQ(segfold_explain(&staged.call, nullptr, &explanation), SEGFOLD_OK);
    EXPECT_TRUE(staged.outputs_are_untouched());
    EXPECT_STRNE(explanation.reason, "");
    EXPECT_THAT(variants(op, type, GetParam()), testing::Contains(explanation.variant));
    staged.options.variant = explanation.variant;
    EXPECT_EQ(staged.run(), SEGFOLD_OK) << segfold_last_error();
  }
}

TEST(Explain, ReadsNoValuesAndSaysWhatUnevenIdsWouldChange) {
  Staged staged(*find_device(kDLCPU), {.op = SEGFOLD_UNSORTED_SEGMENT_MIN,
                                       .inputs = {HostTensor(kF32, {1, 1}), HostTensor(kI32, {1})},
                                       .num_segments = 1,
                                       .options = {.threads = 2}});
  // The tensors end at a page that faults, far short of these shapes.
  Extents data = {1 << 20, 64};
  Extents out = {0, 64};
  staged.inputs[0].shape = staged.inputs[1].shape = data.data();
  staged.outputs[0].shape = out.data();
  staged.inputs[0].strides = staged.inputs[1].strides = staged.outputs[0].strides = nullptr;
  // Which of these sizes is on the edge between two variants depends on the machine's caches.
  int on_the_edge = 0;
  for (const int64_t segments : {1 << 14, 1 << 15, 1 << 16}) {
    staged.call.num_segments = out[0] = segments;
    segfold_explanation explanation = {sizeof explanation};
    ASSERT_EQ(segfold_explain(&staged.call, &staged.options, &explanation), SEGFOLD_OK);
    if (std::string(explanation.reason).find("if a few ids are common: ") == std::string::npos) {
      continue;
    }
    ++on_the_edge;
    EXPECT_GE(explanation.scratch_bytes, size_t{2} * out[0] * out[1] * 4);
  }
  EXPECT_GT(on_the_edge, 0);
}

TEST_P(PreparedRuns, CountSegmentsIsTheLargestIdPlusOne) {
  const auto count = [](const HostTensor& ids) {
    const Staged staged(device(), {SEGFOLD_GROUP_SEGMENTS, {ids}});
    int64_t found = -1;
    EXPECT_EQ(segfold_count_segments(&staged.inputs[0], nullptr, &found), SEGFOLD_OK);
    return found;
  };
  for (const DLDataType type : kIndexTypes) {
    for (const Layout layout : kLayouts) {
      EXPECT_EQ(count(tensor(type, {2, 2}, {3, -9, 70, 0}).with_layout(layout)), 71);
    }
    EXPECT_EQ(count(tensor(type, {-2, lowest(type)})), 0);
    EXPECT_EQ(count(HostTensor(type, {0})), 0);
  }
}

}  // namespace
}  // namespace segfold::test

// Every operator with segments, on calls whose form, types, options and layouts are random.
#include <deque>
#include <map>

#include "tests/contract/training.hpp"

namespace segfold::test {
namespace {

class Operators : public TrainingTest {
 protected:
  static int rounds(int on_a_cpu) { return on_cpu() ? on_a_cpu : (on_a_cpu + 7) / 8; }

  void vary_layouts(Problem& problem) {
    for (HostTensor& input : problem.inputs) input = input.with_layout(random.pick(kLayouts));
    for (auto* extra : {&problem.weights, &problem.result, &problem.upstream}) {
      if (*extra) *extra = (*extra)->with_layout(random.pick(kLayouts));
    }
    problem.output_layout = random.pick(kLayouts);
  }
};
SEGFOLD_ON_EVERY_DEVICE(Operators);

TEST_P(Operators, AgreeWithTheReference) {
  for (const segfold_operator op : segment_operators()) {
    for (int round = 0; round < rounds(40); ++round) {
      Problem problem = any_call(op);
      if (random.one_in(4)) vary_layouts(problem);
      problem.prepared = on_cpu() && random.one_in(3);
      problem.edge = random.one_in(2) ? Edge::start : Edge::end;
      expect_reference(problem);
    }
  }
}

TEST_P(Operators, CutLongSegmentsAndRepeatBitForBit) {
  for (const segfold_operator op : segment_operators()) {
    // The reference takes a product's gradient in quadratic time.
    if (reference::reducer_of(op) == Reducer::prod) continue;
    const Sizes sizes{on_cpu() ? 7'000 : 900, random.pick(std::array{1, 4, 5}), 2};
    const Problem problem = any_call(op, kF32, sizes);
    const Outputs first = compute(problem);
    Staged again(device(), problem);
    ASSERT_EQ(again.run(), SEGFOLD_OK);
    EXPECT_TRUE(std::ranges::equal(first, again.fetch(), same_bytes)) << problem.describe();
  }
}

TEST_P(Operators, TheWorkspaceNeverShrinksAsAnExtentGrows) {
  for (const segfold_operator op : segment_operators()) {
    if (reference::reducer_of(op) >= Reducer::sizes || (!on_cpu() && op % 8 != 0)) continue;
    Problem problem = any_call(op, {}, Sizes{7, 3, 5});
    problem.options.threads = 4;
    Staged staged(device(), problem);
    const PreparedHandle prepared = staged.prepare();
    // No memory is read, so extents of these sizes stand for others.
    const auto bytes_for = [&](const Extents& sizes) {
      std::deque<Extents> shapes;
      std::deque<DLTensor> tensors;
      segfold_call call = staged.call;
      for (const DLTensor** tensor :
           {call.inputs, call.inputs + 1, call.inputs + 2, call.outputs, call.outputs + 1,
            &call.weights, &call.result, &call.upstream}) {
        if (*tensor == nullptr) continue;
        DLTensor& copy = tensors.emplace_back(**tensor);
        Extents& shape = shapes.emplace_back(copy.shape, copy.shape + copy.ndim);
        for (int64_t& extent : shape) {
          const std::map<int64_t, int64_t> grown = {
              {7, sizes[0]}, {10, sizes[0]}, {3, sizes[1]}, {5, sizes[2]}, {6, sizes[2] + 1}};
          if (&extent - shape.data() >= call.batch_dims && grown.contains(extent))
            extent = grown.at(extent);
        }
        copy = {nullptr, copy.device, copy.ndim, copy.dtype, shape.data()};
        *tensor = &copy;
      }
      call.num_segments = sizes[2];
      size_t bytes = 0;
      const segfold_status status = segfold_workspace_size(prepared.get(), &call, &bytes);
      const bool has_limit =
          problem.options.skip_nan || problem.op >= SEGFOLD_UNSORTED_SEGMENT_MEDIAN;
      if (status == SEGFOLD_LIMIT_EXCEEDED && has_limit) return SIZE_MAX;
      EXPECT_EQ(status, SEGFOLD_OK) << problem.describe() << segfold_last_error();
      return bytes;
    };
    const Extents steps = {0, 1, 2, 4, 5, 30, 1000, 1025, 2049, 9'000, 70'000, 1 << 20};
    for (size_t axis = 0; axis < 3; ++axis) {
      Extents sizes = {random.pick(steps), random.pick(steps) % 2'000, random.pick(steps)};
      size_t before = 0;
      for (const int64_t step : steps) {
        sizes[axis] = step;
        const size_t bytes = bytes_for(sizes);
        ASSERT_GE(bytes, before) << problem.describe() << testing::PrintToString(sizes) << axis;
        before = bytes;
      }
    }
  }
}

// Memory lies between pages that fault.
TEST_P(Operators, StayInsideTheirTensorsWhateverTheKeysHold) {
  for (const segfold_operator op : segment_operators()) {
    for (int round = 0; round < rounds(6); ++round) {
      Problem problem = any_call(op);
      HostTensor& keys = problem.inputs[std::max<int64_t>(random.below(std::ssize(problem.inputs)),
                                                          op == SEGFOLD_SEGMENT_SIZES ? 0 : 1)];
      keys = random.anything(keys.type(), keys.shape(), 2);
      problem.edge = random.one_in(2) ? Edge::start : Edge::end;
      Staged staged(device(), problem);
      EXPECT_THAT(staged.run(), testing::AnyOf(SEGFOLD_OK, SEGFOLD_INVALID_DATA))
          << problem.describe() << segfold_last_error();
      EXPECT_THAT(segfold_check(nullptr), testing::AnyOf(SEGFOLD_OK, SEGFOLD_INVALID_DATA));
      EXPECT_TRUE(staged.inputs_are_untouched());
    }
  }
}

TEST_P(Operators, RefuseAWrongShapeOfEachTensor) {
  for (const segfold_operator op : segment_operators()) {
    Staged staged(device(), any_call(op, kF32, Sizes{7, 3, 5}));
    Extents wrong(7, 1);
    const segfold_call& call = staged.call;
    for (const DLTensor* given :
         {call.outputs[0], call.outputs[1], call.weights, call.result, call.upstream}) {
      if (given == nullptr) continue;
      auto& tensor = const_cast<DLTensor&>(*given);
      const DLTensor good =
          std::exchange(tensor, {given->data, given->device, 7, given->dtype, wrong.data()});
      expect_refusal(staged.run(), SEGFOLD_INVALID_ARGUMENT,
                     {segfold_operator_name(op), "must have shape", "[1, 1, 1, 1, 1, 1, 1]"});
      EXPECT_TRUE(staged.outputs_are_untouched());
      tensor = good;
    }
  }
}

TEST_P(Operators, TheReferenceRejectsOneWrongElement) {
  for (const segfold_operator op : segment_operators()) {
    const Problem problem = any_call(op, kF32, Sizes{40, 3, 5});
    Outputs outputs = compute(problem);
    HostTensor& out = outputs.back();
    if (out.size() == 0) continue;
    const int64_t position = random.below(out.size());
    out.set(position, std::abs(out.get(position) - 77) < 9 ? 0 : 77);
    EXPECT_NE(problem.check(outputs), "") << problem.describe();
  }
}

TEST_P(Operators, UniqueFindsKeysAndRowsOfEveryType) {
  std::vector<DLDataType> types(kNumeric.begin(), kNumeric.end());
  types.push_back(kBool);
  for (const DLDataType type : types) {
    for (const Extents& shape : {Extents{0}, {1}, {300}, {200, 2}, {5, 0}, {0, 3}, {90, 3}}) {
      const HostTensor pool = random.anything(type, {shape.size() == 1 ? 90 : 4}, 2);
      HostTensor keys(type, shape);
      for (int64_t i = 0; i < keys.size(); ++i)
        keys.set_bits(i, pool.bits(random.below(pool.size())));
      Problem problem{SEGFOLD_UNIQUE, {keys}};
      problem.prepared = random.one_in(2);
      if (random.one_in(3)) vary_layouts(problem);
      compute(problem);
    }
  }
  for (const int64_t most : {int64_t{1000}, int64_t{1} << 40}) {  // several threads' keys merge
    compute({.op = SEGFOLD_UNIQUE,
             .inputs = {random.integers(kI64, {on_cpu() ? 100'000 : 3'000}, -most, most)},
             .options = {.threads = 3}});
  }
}

}  // namespace
}  // namespace segfold::test

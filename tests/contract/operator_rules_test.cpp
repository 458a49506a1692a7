// The rules of docs/operators.md for ordinary input, and for the operators that are formulas.
#include "tests/contract/training.hpp"

namespace segfold::test {
namespace {

using enum Reducer;

class OperatorRules : public TrainingTest {};
SEGFOLD_ON_EVERY_DEVICE(OperatorRules);

TEST_P(OperatorRules, IdsOffsetsAndIndicesMayHaveAnyIntegerType) {
  for (const DLDataType type : kIntegers) {
    const HostTensor threes = filled(kF32, {300}, 3);
    expect_values({SEGFOLD_UNSORTED_SEGMENT_MEAN, {threes, filled(type, {300}, 0)}, 1}, {3});
    // No id is truncated, and a narrow type does not limit the segments.
    const HostTensor far = tensor(type, {0, 1, highest(type)});
    Numbers expected(200, 0);
    expected[0] = 1;
    expected[1] = 2;
    if (highest(type) < 200) expected[127] = 4;
    expect_values({SEGFOLD_SEGMENT_SUM, {tensor(kF32, {1, 2, 4}), far}, 200}, expected);
    expect_values({SEGFOLD_CSR_SEGMENT_MAX,
                   {tensor(kF32, {1, 2, 4}), tensor(type, {0, 2, 3}), tensor(type, {2, 0, 1})}},
                  {4, 2});
    expect_values({SEGFOLD_GROUP_SEGMENTS, {tensor(type, {1, highest(type), 0})}, 2}, {2, 0, 1});
    EXPECT_EQ(count_segments(tensor(type, {3, 90, 0}).dlpack()), 91);
  }
  const HostTensor past = tensor(kU64, {0x1p63L + 1, 1});
  expect_values({SEGFOLD_UNSORTED_SEGMENT_SUM, {tensor(kF32, {5, 7}), past}, 2}, {0, 7});
  EXPECT_THROW(count_segments(past.dlpack()), Error);
}

TEST_P(OperatorRules, SmallTypesAddUpInWiderOnes) {
  expect_in_every_way(sum, filled(kBool, {300}, 1), {300}, {300});
  expect_in_every_way(mean, tensor(kBool, {1, 0, 0, 0}), {4}, {0.25});
  for (const DLDataType type : kIntegers) {
    const HostTensor data = tensor(type, {100, 100, 101});
    expect_in_every_way(mean, tensor(type, {100, 101}), {2, 0}, {100.5, 0});
    for (const DLDataType out : {kI16, kU32, kI64, kU64, kF32, kF64}) {
      Problem problem{SEGFOLD_SEGMENT_SUM, {data, filled(kI32, {3}, 0)}, 1};
      problem.out_type = out;
      const bool holds = is_float(out)
                             ? out.bits == 64 || type.bits <= 16
                             : highest(out) >= highest(type) && lowest(out) <= lowest(type);
      if (holds) {
        expect_values(problem, {301});
      } else {
        expect_refusal(Staged(device(), problem).run(), SEGFOLD_INVALID_TYPE,
                       {"out", name_of(out)});
      }
    }
  }
  Problem halves{SEGFOLD_SEGMENT_SUM, {filled(kF16, {3}, 60000), filled(kI32, {3}, 0)}, 1};
  halves.out_type = kF32;
  expect_values(halves, {180000});
}

TEST_P(OperatorRules, SmallTypesMultiplyInWiderOnes) {
  for (const DLDataType type : {kI8, kU8, kI16, kU32, kF16}) {
    Problem problem{
        SEGFOLD_UNSORTED_SEGMENT_PROD, {filled(type, {6}, 100), filled(kI32, {6}, 0)}, 2};
    for (const DLDataType out : {is_float(type) ? kF64 : kI64, kF64}) {
      problem.out_type = out;
      expect_values(problem, {1e12, 1});
    }
  }
}

TEST_P(OperatorRules, AnyAndAllTakeNumbers) {
  for (const DLDataType type : kNumeric) {
    const Number rare = is_float(type) ? kNan : std::ldexp(1.0L, type.bits - 2);
    const Number least = from_bits(type, 1);
    const HostTensor x = tensor(type, {3, 2}, {0, -0.0, rare, 0, least, rare});
    expect_values({SEGFOLD_REDUCE_ANY, {x}, 0, {1}}, {0, 1, 1});
    expect_values({SEGFOLD_REDUCE_ALL, {x}, 0, {1}}, {0, 0, 1});
  }
}

TEST_P(OperatorRules, SkipNanWorksForEveryReductionColumnByColumn) {
  const Options skipping{.empty_value = -7, .skip_nan = true};
  for (const DLDataType type : kFloats) {
    const HostTensor data = tensor(type, {4, 2}, {2, kNan, kNan, 3, 6, kNan, kNan, 5});
    const auto expect = [&](Reducer reducer, Number left, Number right, Number alone) {
      expect_in_every_way(reducer, data, {3, 1}, {left, right, -7, alone}, skipping);
    };
    expect(sum, 8, 3, 5);
    expect(mean, 4, 3, 5);
    expect(prod, 12, 3, 5);
    expect(var, 4, 0, 0);
    expect(stddev, 2, 0, 0);
    expect(first, 2, 3, 5);
    expect(last, 6, 3, 5);
    expect_in_every_way(argmax, data, {3, 1}, {2, 1, -1, 3}, {.skip_nan = true});
    expect_in_every_way(logsumexp, tensor(type, {kNan, 3, kNan}), {2, 1}, {3, -7}, skipping);
    expect_in_every_way(softmax, tensor(type, {3, kNan, 3, kNan}), {3, 1}, {0.5, 0, 0.5, 0},
                        {.skip_nan = true});
  }
}

TEST_P(OperatorRules, WithSkipNanNothingLeftIsNanUnlessArithmeticSaysOtherwise) {
  const Options skipping{.skip_nan = true};
  for (const DLDataType type : kFloats) {
    const auto expect = [&](Reducer reducer, Number of_one, Number of_none) {
      expect_in_every_way(reducer, tensor(type, {kNan, kNan, 3}), {2, 0, 1},
                          {of_none, of_none, of_one}, skipping);
    };
    for (const Reducer reducer : {min, max, mean, first, last}) expect(reducer, 3, kNan);
    for (const Reducer reducer : {var, stddev}) expect(reducer, 0, kNan);
    expect(sum, 3, 0);
    expect(prod, 3, 1);
    expect(logsumexp, 3, -kInf);
  }
  expect_in_every_way(mean, tensor(kI32, {3}), {0, 1}, {kNan, 3}, skipping);
  expect_in_every_way(max, tensor(kI32, {3}), {0, 1}, {INT32_MIN, 3}, skipping);
}

TEST_P(OperatorRules, APositionIsOfTheFirstTieOrNanAndNeverTakenForEmpty) {
  for (const DLDataType type : kNumeric) {
    const Number low = is_float(type) ? -kInf : lowest(type);
    const Number high = is_float(type) ? kInf : highest(type);
    expect_in_every_way(argmax, tensor(type, {7, 7, low, low}), {2, 2, 0}, {0, 2, -1});
    expect_in_every_way(argmin, tensor(type, {high, high, 9, 7, 7}), {0, 2, 3}, {-1, 0, 3});
    expect_in_every_way(argmax, tensor(type, {high, low, high}), {3}, {0});
    if (!is_float(type)) continue;
    for (const Reducer reducer : {argmin, argmax})
      expect_in_every_way(reducer, tensor(type, {low, high, kNan, kNan}), {4}, {2});
  }
  expect_in_every_way(argmax, tensor(kI64, {0x1p62, 0x1p62L + 1}), {2}, {1});
  expect_in_every_way(argmin, filled(kF32, {5000}, 1), {1, 4999}, {0, 1});  // across chunks
}

TEST_P(OperatorRules, AVarianceDoesNotCancel) {
  for (const auto& [type, base] : {std::pair(kF32, 0x1p23L), {kF64, 0x1p40L}, {kI32, 0x1p30L}}) {
    const HostTensor data = tensor(type, {base + 1, base + 2, base + 6, base + 3, base + 3});
    const Problem problem{SEGFOLD_SEGMENT_VAR, {data, tensor(kI32, {0, 0, 0, 1, 1})}, 2};
    Staged staged(device(), problem);
    ASSERT_EQ(staged.run(), SEGFOLD_OK);
    EXPECT_NEAR(static_cast<double>(staged.fetch()[0].get(0)), 14.0 / 3, 1e-6);
    EXPECT_EQ(staged.fetch()[0].get(1), 0);
  }
  for (const Reducer reducer : {var, stddev}) {
    expect_in_every_way(reducer, tensor(kF32, {5, 1, 2, 3}), {1, 0, 3}, {kNan, 0, 1}, {.ddof = 1});
  }
  const Problem negative{.op = SEGFOLD_SEGMENT_VAR,
                         .inputs = {tensor(kF32, {1}), tensor(kI32, {0})},
                         .num_segments = 1,
                         .options = {.ddof = -1}};
  expect_refusal(Staged(device(), negative).run(), SEGFOLD_INVALID_ARGUMENT, {"ddof", "-1"});
}

TEST_P(OperatorRules, AVarianceOfLargeIntegersIsNotRoundedAway) {
  for (const DLDataType type : {kI64, kU64}) {
    for (const Number base : {1.8e18L, lowest(type), highest(type) - 90}) {
      const HostTensor data = tensor(type, {base + 30, base, base + 90, base + 60, 1, 3});
      expect_in_every_way(var, data, {4, 0, 2}, {1125, 0, 1});
    }
    expect_in_every_way(stddev, tensor(type, {lowest(type), highest(type)}), {2}, {0x1p63});
  }
}

TEST_P(OperatorRules, FirstAndLastKeepEveryBit) {
  for (const DLDataType type : kNumeric) {
    const HostTensor data = tensor(type, {highest(type), 1, lowest(type)});
    expect_in_every_way(first, data, {0, 3}, {0, highest(type)});
    expect_in_every_way(last, data, {3, 0}, {lowest(type), 0});
  }
}

TEST_P(OperatorRules, ASoftmaxIsShiftedByItsOwnSegment) {
  for (const DLDataType type : {kF16, kF32, kF64}) {
    const HostTensor scores = tensor(type, {900, 901, -900, -899, -kInf});
    const Numbers shares =
        compute({SEGFOLD_SEGMENT_SOFTMAX, {scores, tensor(kI32, {0, 0, 1, 1, 1})}, 2})[0].values();
    EXPECT_NEAR(static_cast<double>(shares[0]), 0.268941, type.bits == 16 ? 1e-3 : 1e-6);
    EXPECT_EQ(shares, (Numbers{shares[0], shares[1], shares[0], shares[1], 0}));
  }
  for (const DLDataType type : kFloats) {
    const HostTensor data = tensor(type, {-kInf, -kInf, 5, kNan});  // the last is dropped
    expect_in_every_way(softmax, data, {2, 1}, {0, 0, 1, 0});
    expect_in_every_way(log_softmax, data, {2, 1}, {-kInf, -kInf, 0, -kInf});
    expect_in_every_way(logsumexp, data, {2, 0, 1}, {-kInf, -kInf, 5});
    expect_in_every_way(logsumexp, data, {2, 0, 1}, {-kInf, 1, 5}, {.empty_value = 1});
  }
}

TEST_P(OperatorRules, AWeightedMeanDividesByTheWeights) {
  for (const DLDataType type : kFloats) {
    Problem problem{
        SEGFOLD_SEGMENT_MEAN, {tensor(type, {10, 2, 1, 5}), tensor(kI32, {0, 0, 1, 1})}, 2};
    problem.weights = tensor(type.bits == 16 ? kF32 : type, {1, -1, 3, 1});
    expect_values(problem, {0, 2});
    if (type.bits == 64) continue;
    problem.weights = tensor(kF64, {1, -1, 3, 1});
    expect_refusal(Staged(device(), problem).run(), SEGFOLD_INVALID_TYPE, {"weights", "float64"});
  }
}

TEST_P(OperatorRules, BatchesStayApart) {
  for (const DLDataType ids : {kI8, kI32, kI64}) {
    Problem problem{
        SEGFOLD_UNSORTED_SEGMENT_SUM,
        {tensor(kF32, {2, 3}, {1, 2, 4, 8, 16, 32}), tensor(ids, {2, 3}, {0, 2, 1, -1, 1, 1})},
        2};
    problem.batch_dims = 1;
    expect_values(problem, {1, 4, 0, 48});
    problem.op = SEGFOLD_UNSORTED_SEGMENT_ARGMAX;
    expect_values(problem, {0, 2, -1, 2});
    problem.options.validate = !on_cpu();
    expect_bad_data(problem, {"position 1", "batch 0"});
    problem.op = SEGFOLD_SEGMENT_SUM;
    problem.inputs[1] = tensor(ids, {2, 3}, {0, 1, 1, 0, 1, 0});
    expect_bad_data(problem, {"decrease", "position 2", "batch 1"});
  }
}

TEST_P(OperatorRules, AnAxisMustLieAfterTheBatches) {
  Staged staged(device(),
                {SEGFOLD_SEGMENT_MAX, {filled(kF32, {2, 2}, 1), tensor(kI32, {0, 1})}, 2});
  const auto expect = [&](int64_t axis, int64_t batch_dims, const std::string& words) {
    staged.call.axis = axis;
    staged.call.batch_dims = batch_dims;
    expect_refusal(staged.run(), SEGFOLD_INVALID_ARGUMENT, {words});
    EXPECT_TRUE(staged.outputs_are_untouched());
  };
  expect(2, 0, "axis 2 is out of range");
  expect(INT64_MIN, 0, "out of range");
  expect(-2, 1, "is one of the 1 batch_dims");
  expect(0, -1, "batch_dims must be from 0");
  expect(0, 2, "data must have rank 3");
  expect(0, 1, "ids must have rank 2");
}

TEST_P(OperatorRules, SizesGatherAndUnique) {
  const HostTensor ids = tensor(kI32, {2, -1, 0, 2, 3});
  expect_values({SEGFOLD_SEGMENT_SIZES, {ids}, 3}, {1, 0, 2});
  for (const DLDataType type : kFloats) {
    expect_values({SEGFOLD_GATHER_SEGMENTS, {tensor(type, {-0.0, kNan, 7}), ids}},
                  {7, 0, -0.0, 7, 0});
    const Outputs found =
        compute({SEGFOLD_UNIQUE, {tensor(type, {kNan, 0, -kInf, -kNan, -0.0, kInf})}});
    EXPECT_EQ(found[1].values(), (Numbers{3, 1, 0, 3, 1, 2}));
    EXPECT_EQ(found[2].values(), Numbers{4});
  }
}

}  // namespace
}  // namespace segfold::test

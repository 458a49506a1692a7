// The cases of MindSpore's and AKG's tests of the five founding operators, and the proof that the
// scalar reference can say no.
#include "tests/contract/fixture.hpp"
#include "tests/contract/segments.hpp"

extern "C" segfold_status segment_max_from_c(const DLTensor* data, const DLTensor* ids,
                                             const DLTensor* out, int64_t num_segments);

namespace segfold::test {
namespace {

using ReferenceCases = DeviceTest;
SEGFOLD_ON_EVERY_DEVICE(ReferenceCases);

// Ids {3, 0, 1, -1} over arange(4 * width) put these input rows, or the fill, in the output.
Numbers rows_of_arange(const Extents& rows, int64_t width) {
  Numbers values;
  for (const int64_t row : rows) {
    for (int64_t x = 0; x < width; ++x)
      values.push_back(row < 0 ? 3.4028235e38F : (row * width) + x);
  }
  return values;
}

Problem min_of_arange(const Extents& shape, int64_t segments) {
  return {SEGFOLD_UNSORTED_SEGMENT_MIN,
          {tabulate(kF32, shape, [](int64_t i) { return i; }), tensor(kI32, {3, 0, 1, -1})},
          segments};
}

TEST_P(ReferenceCases, UnsortedSegmentMinInOnePreparedOperator) {
  expect_values(min_of_arange({4, 5, 3}, 4), rows_of_arange({1, 2, -1, 0}, 15));

  const Staged first(device(), min_of_arange({4, 5, 3}, 4));
  const PreparedHandle prepared = first.prepare();
  const auto run = [&](const Extents& shape, int64_t segments) {
    Staged staged(device(), min_of_arange(shape, segments));
    EXPECT_EQ(staged.run(prepared.get(), staged.workspace_size(prepared.get())), SEGFOLD_OK);
    return staged.fetch()[0].values();
  };
  EXPECT_EQ(run({4, 5, 3}, 4), rows_of_arange({1, 2, -1, 0}, 15));
  EXPECT_EQ(run({4, 5, 3}, 6), rows_of_arange({1, 2, -1, 0, -1, -1}, 15));
  EXPECT_EQ(run({4, 7, 2}, 6), rows_of_arange({1, 2, -1, 0, -1, -1}, 14));
}

TEST_P(ReferenceCases, SegmentMax) {
  const auto expect_max = [&](DLDataType type, const Extents& shape, int64_t segments) {
    expect_reference({.op = SEGFOLD_SEGMENT_MAX,
                      .inputs = {random.normal(type, shape, 1, 10),
                                 sorted(random.integers(kI32, {shape[0]}, 0, segments - 1))},
                      .num_segments = segments,
                      .options = {.empty_value = type.bits == 32 ? Scalar(-65504) : Scalar()}});
  };
  expect_max(kF16, {128, 256}, 5);
  expect_max(kF16, {128, 16, 16}, 6);
  expect_max(kF16, {128, 1024}, 4);
  expect_max(kF16, {128, 64, 32}, 9);
  expect_max(kF32, {128, 256}, 8);
  expect_max(kF32, {128, 1024}, 7);
  for (const DLDataType type : {kF16, kF32}) expect_max(type, {128}, 100);
  expect_values({SEGFOLD_SEGMENT_MAX, {tensor(kF16, {1}), tensor(kI32, {1})}, 2}, {-65504, 1});
}

TEST_P(ReferenceCases, ReduceAny) {
  const auto expect_any = [&](int32_t axis, bool keep, const Extents& shape,
                              const Numbers& values) {
    const Problem problem = {
        SEGFOLD_REDUCE_ANY, {tensor(kBool, {3, 2}, {1, 1, 1, 0, 0, 0})}, 0, {axis}, keep};
    expect_values(problem, values);
    EXPECT_EQ(compute(problem)[0].shape(), shape);
  };
  expect_any(0, true, {1, 2}, {1, 1});
  expect_any(0, false, {2}, {1, 1});
  expect_any(1, true, {3, 1}, {1, 1, 0});
  expect_any(1, false, {3}, {1, 1, 0});
}

TEST_P(ReferenceCases, EqualCount) {
  for (const bool prepared : {false, true}) {
    expect_values({.op = SEGFOLD_EQUAL_COUNT,
                   .inputs = {tensor(kI32, {1, 20, 5}), tensor(kI32, {2, 20, 5})},
                   .prepared = prepared},
                  {2});
  }
}

TEST_P(ReferenceCases, UpperBound) {
  for (const auto& [type, count_type] : {std::pair(kI32, kI32), std::pair(kF16, kI64)}) {
    expect_values({.op = SEGFOLD_UPPER_BOUND,
                   .inputs = {tensor(type, {2, 5}, {0, 3, 9, 9, 10, 1, 2, 3, 4, 5}),
                              tensor(type, {2, 3}, {2, 4, 9, 0, 2, 6})},
                   .count_type = count_type},
                  {1, 2, 4, 0, 2, 5});
  }
}

TEST_P(ReferenceCases, ACallWrittenInC) {
  const Staged staged(
      device(), {SEGFOLD_SEGMENT_MAX, {tensor(kF32, {-5, -2, -9}), tensor(kI32, {0, 0, 1})}, 2});
  ASSERT_EQ(segment_max_from_c(&staged.inputs[0], &staged.inputs[1], &staged.outputs[0], 2),
            SEGFOLD_OK);
  EXPECT_EQ(staged.fetch()[0].values(), (Numbers{-2, -9}));
}

TEST_P(ReferenceCases, TheReferenceRejectsOneWrongElement) {
  for (const segfold_operator op : every_operator()) {
    for (const DLDataType type : types_for(op)) {
      const Problem problem = sample(op, type, 150, 3, random);
      Outputs outputs = compute(problem);
      HostTensor& out = outputs.back();
      const int64_t position = random.below(out.size());
      out.set(position, out.get(position) == 1 ? 0 : std::abs(out.get(position) - 1) < 1 ? 7 : 1);
      EXPECT_THAT(problem.check(outputs),
                  testing::HasSubstr("element " + std::to_string(position) + " is"))
          << problem.describe();
    }
  }
}

TEST(Reference, RejectsAStalledSumTheWrongZeroAndAWrittenGap) {
  Random random(1);
  HostTensor data = filled(kF32, {70000}, 0.99);
  data.set(0, 0x1p24);
  const Problem sum = segment_problem({Form::csr}, Reducer::sum, data, {{70000}}, random);
  EXPECT_NE(sum.check({tensor(kF32, {0x1p24})}), "");
  EXPECT_EQ(sum.check({tensor(kF32, {0x1p24 + 69299})}), "");

  const Problem min =
      segment_problem({Form::csr}, Reducer::min, tensor(kF16, {0.0, -0.0, 1}), {{2, 1}}, random);
  EXPECT_NE(min.check({tensor(kF16, {0.0, 1})}), "");
  HostTensor out = tensor(kF16, {-0.0, 1}).with_layout(Layout::stepped);
  EXPECT_EQ(min.check({out}), "");
  out.storage()[2] = std::byte{0};
  EXPECT_NE(min.check({out}), "");
}

TEST(Reference, HalfPrecisionRoundTripsAndRoundsTiesToEven) {
  EXPECT_EQ(from_bits(kF16, 0x7bff), 65504);
  EXPECT_EQ(from_bits(kF16, 1), 0x1p-24);
  EXPECT_EQ(from_bits(kBf16, 0xc040), -3);
  for (const DLDataType type : {kF16, kBf16}) {
    for (uint64_t bits = 0; std::isfinite(from_bits(type, bits + 1)); ++bits) {
      const Number low = from_bits(type, bits);
      const HostTensor rounded = tensor(type, {low, (low + from_bits(type, bits + 1)) / 2});
      ASSERT_EQ(rounded.bits(0), bits);
      ASSERT_EQ(rounded.bits(1), bits + (bits % 2));
    }
  }
}

}  // namespace
}  // namespace segfold::test

// What the segment operators mean, as values written out by hand. Each rule goes through every
// type, way of asking and variant that it applies to.
#include <algorithm>
#include <cmath>

#include "tests/contract/fixture.hpp"
#include "tests/contract/segments.hpp"

namespace segfold::test {
namespace {

// A segment's rows, and its result.
struct Fact {
  Numbers rows;
  Number result;
};
using Facts = std::vector<Fact>;

class SegmentRules : public DeviceTest {
 protected:
  // Repeats the segments and widens the rows until each variant has a shape that it serves.
  void expect_facts(Reducer reducer, DLDataType type, const Facts& facts,
                    const Options& options = {}) {
    Numbers rows;
    Numbers results;
    Division division;
    while (rows.size() < 40) {
      for (const Fact& fact : facts) {
        rows.insert(rows.end(), fact.rows.begin(), fact.rows.end());
        results.push_back(fact.result);
        division.lengths.push_back(std::ssize(fact.rows));
      }
    }
    const HostTensor column = tensor(type, rows);
    for (const int64_t width : {1, 272 * 8 / type.bits}) {
      HostTensor data(type, {column.size(), width});
      for (int64_t i = 0; i < data.size(); ++i) data.set_bits(i, column.bits(i / width));
      Numbers expected;
      for (const Number result : results) expected.insert(expected.end(), width, result);
      for (const Way way : kWays) {
        Problem problem = segment_problem(way, reducer, data, division, random);
        problem.options = options;
        expect_values(problem, expected);
      }
    }
  }

  // `odd` among copies of `usual`: at each place of short segments, and around the lanes of long
  // ones.
  static Facts at_every_place(Number odd, Number usual, Number result) {
    Facts facts;
    for (const size_t length : {2, 3, 9, 70}) {
      for (const size_t place : {0, 1, 2, 7, 8, 31, 32, 64, 69}) {
        if (place >= length) continue;
        facts.push_back({Numbers(length, usual), result});
        facts.back().rows[place] = odd;
      }
    }
    return facts;
  }
};
SEGFOLD_ON_EVERY_DEVICE(SegmentRules);

Number default_fill(Reducer reducer, DLDataType type) {
  if (reducer == Reducer::min) return highest(type);
  if (reducer == Reducer::max) return lowest(type);
  return reducer == Reducer::prod ? 1 : 0;
}

std::vector<DLDataType> types_of(Reducer reducer) {
  return types_for(operator_of(Form::sorted, reducer));
}

TEST_P(SegmentRules, LeadingInnerAndTrailingEmptySegmentsAreFilled) {
  for (const Reducer reducer : kReducers) {
    for (const DLDataType type : types_of(reducer)) {
      for (const bool replaced : {false, true}) {
        const Fact empty = {{}, replaced ? 42 : default_fill(reducer, type)};
        expect_facts(reducer, type, {empty, {{3}, 3}, empty, {{0}, 0}, {{1}, 1}, empty, empty},
                     {.empty_value = replaced ? Scalar(42) : Scalar()});
      }
    }
  }
}

TEST_P(SegmentRules, SegmentsWithoutAnyRowsAreReallyWritten) {
  for (const Reducer reducer : kReducers) {
    for (const DLDataType type : types_of(reducer)) {
      for (const Way way : kWays) {
        expect_values(segment_problem(way, reducer, HostTensor(type, {0, 3}), {{0, 0}}, random),
                      Numbers(6, default_fill(reducer, type)));
      }
    }
  }
}

TEST_P(SegmentRules, OnlyEmptySegmentsGetTheFill) {
  for (const DLDataType type : kNumeric) {
    Facts facts = {{{}, 7}};
    Numbers values = {highest(type), lowest(type)};
    if (is_float(type)) values.insert(values.end(), {kInf, -kInf});
    for (const Number value : values)
      facts.insert(facts.end(), {{{value}, value}, {{value, value}, value}});
    for (const Reducer reducer : kExtremes) expect_facts(reducer, type, facts, {.empty_value = 7});
    const Number minus_one = is_float(type) ? -1 : from_bits(type, ~uint64_t{0});
    expect_facts(Reducer::sum, type, {{{1, minus_one}, 0}, {{}, 7}}, {.empty_value = 7});
    expect_facts(Reducer::prod, type, {{{1, 1}, 1}, {{}, 7}}, {.empty_value = 7});
  }
}

TEST_P(SegmentRules, TheFillKeepsEveryBitOrIsRoundedOnce) {
  const auto expect_fill = [&](DLDataType type, Scalar given, Number fill) {
    expect_facts(Reducer::max, type, {{{1}, 1}, {{}, fill}}, {.empty_value = given});
  };
  expect_fill(kI64, INT64_MAX - 1, INT64_MAX - 1);
  expect_fill(kU64, UINT64_MAX - 1, UINT64_MAX - 1);
  expect_fill(kI8, -128.0, -128);
  expect_fill(kF16, 0.1, 0x1.998p-4);
  expect_fill(kF16, 1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-10);
  expect_fill(kBf16, 1 + 0x1p-8 + 0x1p-40, 1 + 0x1p-7);
  for (const DLDataType type : kFloats) {
    for (const double value : {-0.0, -HUGE_VAL, std::nan("")}) expect_fill(type, value, value);
  }
}

TEST_P(SegmentRules, NanWinsWhereverItStandsAndWhateverItsSign) {
  for (const DLDataType type : kFloats) {
    for (const Number nan : {kNan, -kNan}) {
      Facts facts = at_every_place(nan, 2, kNan);
      facts.insert(facts.end(), {{{4}, 4}, {{nan}, kNan}, {{kInf, nan, -kInf}, kNan}});
      for (const Reducer reducer : kReducers) expect_facts(reducer, type, facts);
    }
  }
}

TEST_P(SegmentRules, SkipNanIgnoresNanAndASegmentOfNansIsEmpty) {
  for (const DLDataType type : kFloats) {
    for (const Reducer reducer : kExtremes) {
      Facts facts = at_every_place(-3, kNan, -3);
      facts.insert(facts.end(), {{{-kNan, kInf}, kInf}, {{-kInf, -kNan}, -kInf}});
      facts.push_back({{kNan, -kNan}, kNan});
      expect_facts(reducer, type, facts, {.skip_nan = true});
      facts.back().result = 9;
      expect_facts(reducer, type, facts, {.empty_value = 9, .skip_nan = true});
    }
  }
}

TEST_P(SegmentRules, MinusZeroIsBelowPlusZero) {
  for (const DLDataType type : kFloats) {
    expect_facts(Reducer::min, type, at_every_place(-0.0, 0.0, -0.0));
    expect_facts(Reducer::max, type, at_every_place(0.0, -0.0, 0.0));
  }
}

TEST_P(SegmentRules, SubnormalsAreKept) {
  for (const DLDataType type : kFloats) {
    const Number tiny = from_bits(type, 1);
    expect_facts(Reducer::min, type, {{{0, -tiny}, -tiny}, {{2 * tiny, tiny}, tiny}});
    expect_facts(Reducer::max, type, {{{0, tiny}, tiny}, {{-2 * tiny, -tiny}, -tiny}});
  }
}

TEST_P(SegmentRules, ExtremesStartFromNoValueAndRespectSignedness) {
  for (const DLDataType type : kNumeric) {
    const Number top = highest(type);
    const Number bottom = lowest(type);
    expect_facts(Reducer::min, type, {{{5, 2}, 2}, {{9}, 9}, {{top, 1}, 1}, {{1, bottom}, bottom}});
    Facts facts = {{{1, top}, top}, {{bottom, 1}, 1}};
    if (bottom < 0) facts.insert(facts.end(), {{{-5, -2}, -2}, {{-9}, -9}});
    expect_facts(Reducer::max, type, facts);
  }
}

TEST_P(SegmentRules, IntegersWrapAndTypesOfOneWidthStayApart) {
  for (const DLDataType type : kIntegers) {
    const Number top = highest(type);
    expect_facts(Reducer::sum, type, {{{top, 1}, lowest(type)}, {{top, 2, top}, 0}});
    expect_facts(Reducer::prod, type, {{{top, top}, 1}, {{5, 7}, 35}});
  }
  for (const DLDataType type : kNumeric) {
    if (lowest(type) < 0) expect_facts(Reducer::prod, type, {{{5, -7}, -35}});
  }
}

TEST_P(SegmentRules, HalvesAccumulateInFloat32AndRoundOnce) {
  expect_facts(Reducer::sum, kF16,
               {{Numbers(3000, 1), 3000},
                {{2048, 1, 1}, 2050},
                {{65504, 65504, -65504}, 65504},
                {{65504, 65504}, kInf},
                {{2048, 1}, 2048},
                {{2050, 1}, 2052}});
  expect_facts(Reducer::mean, kF16, {{Numbers(3000, 1), 1}, {{65504, 65504}, 65504}});
  expect_facts(Reducer::prod, kF16,
               {{{1024, 1024, 0x1p-10}, 1024}, {{0x1p-20, 0x1p-20, 32768, 32768}, 0x1p-10}});
  expect_facts(Reducer::sum, kBf16,
               {{Numbers(3000, 1), 3008}, {{256, 1, 1}, 258}, {{258, 1}, 260}});
  expect_facts(Reducer::mean, kBf16, {{Numbers(3000, 1), 1}});
  expect_facts(Reducer::prod, kBf16, {{Numbers(16, 1 + 0x1p-7), 1 + (17 * 0x1p-7)}});
}

TEST_P(SegmentRules, MeanDividesByTheRowsOfItsOwnSegment) {
  for (const DLDataType type : kFloats) {
    expect_facts(Reducer::mean, type,
                 {{{1, 2}, 1.5}, {{}, 0}, {{1, 2, 4, 8}, 3.75}, {{kInf, 1}, kInf}});
  }
}

// One running float32 total of these stops growing at 2^24, and misses the bound sixteen times
// over.
TEST_P(SegmentRules, LongFloatSumsStayWithinTheBound) {
  for (const int64_t width : {1, 8, 32}) {
    HostTensor data = filled(kF32, {70000, width}, 0.99);
    for (int64_t x = 0; x < width; ++x) data.set(x, 0x1p24);
    for (const Way way : kWays) {
      Problem problem = segment_problem(way, Reducer::sum, data, {{70000}}, random);
      problem.options.threads = 1;
      expect_reference(problem);
    }
  }
}

TEST_P(SegmentRules, IdsOutOfRangeMayDropTheirRowsAndAreNeverTruncated) {
  for (const DLDataType id_type : kIndexTypes) {
    Numbers ids = {lowest(id_type), -1, 0, 1, 2, 3, highest(id_type)};
    if (id_type.bits == 64) ids = {INT64_MIN, -0x1p32, 0, 1, 2, 0x1p32 + 1, INT64_MAX};
    for (const DLDataType type : kNumeric) {
      const HostTensor data = tensor(type, {1, 2, 4, 8, 16, 32, 64});
      for (const Form form : {Form::unsorted, Form::sorted}) {
        for (const Reducer reducer : {Reducer::min, Reducer::max, Reducer::sum, Reducer::prod}) {
          expect_values({operator_of(form, reducer), {data, tensor(id_type, ids)}, 2}, {4, 8});
        }
      }
    }
  }
  expect_values({SEGFOLD_UNSORTED_SEGMENT_SUM, {tensor(kF32, {5}), tensor(kI32, {4})}, 4},
                {0, 0, 0, 0});
}

TEST_P(SegmentRules, OffsetsIgnoreRowsOutsideThemAndCountPositionsInIndices) {
  const HostTensor data = tensor(kF32, {1, 2, 4});
  expect_values({SEGFOLD_CSR_SEGMENT_SUM, {data, tensor(kI32, {0, 2, 3, 3, 3})}}, {3, 4, 0, 0});
  expect_values({SEGFOLD_CSR_SEGMENT_SUM, {data, tensor(kI64, {1, 2})}}, {2});
  expect_values({SEGFOLD_CSR_SEGMENT_SUM, {data, tensor(kI64, {2})}}, {});
  const HostTensor indices = tensor(kI32, {2, 2, 0, 2, 1});
  expect_values({SEGFOLD_CSR_SEGMENT_SUM, {data, tensor(kI32, {0, 4, 5}), indices}}, {13, 2});
  expect_values({SEGFOLD_SEGMENT_SUM, {data, tensor(kI32, {0, 0, 1, 1, 1}), indices}, 2}, {8, 7});
}

TEST_P(SegmentRules, IdsMayBeAnyPrefixOfTheShape) {
  const HostTensor data = tensor(kI32, {2, 2}, {1, 2, 4, 8});
  const segfold_operator sum = SEGFOLD_UNSORTED_SEGMENT_SUM;
  expect_values({sum, {data, tensor(kI32, {}, {1})}, 2}, {0, 0, 0, 0, 1, 2, 4, 8});
  expect_values({sum, {data, tensor(kI32, {1, 1})}, 2}, {0, 0, 5, 10});
  expect_values({sum, {data, tensor(kI32, {2, 2}, {1, 0, 0, 1})}, 2}, {6, 9});
  expect_values({sum, {tensor(kI32, {}, {7}), tensor(kI64, {}, {1})}, 2}, {0, 7});
}

TEST_P(SegmentRules, GroupingIsStableWithDroppedRowsLast) {
  const Outputs groups = compute({SEGFOLD_GROUP_SEGMENTS, {tensor(kI64, {2, 9, 0, -1, 2, 0})}, 4});
  EXPECT_EQ(groups[0].values(), (Numbers{2, 5, 0, 4, 1, 3}));
  EXPECT_EQ(groups[1].values(), (Numbers{0, 2, 2, 4, 4}));
}

}  // namespace
}  // namespace segfold::test

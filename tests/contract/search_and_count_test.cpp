// What any, all, equal_count and the searches mean, as values written out by hand.
#include "tests/contract/fixture.hpp"

namespace segfold::test {
namespace {

// Enough copies to fill the widest variant's lanes, and a ragged end.
Numbers repeated(const Numbers& values, size_t at_least = 150) {
  Numbers copies;
  while (copies.size() < at_least) copies.insert(copies.end(), values.begin(), values.end());
  return copies;
}

using TruthRules = DeviceTest;
SEGFOLD_ON_EVERY_DEVICE(TruthRules);

TEST_P(TruthRules, AnyNonZeroByteIsTrue) {
  for (const DLDataType type : kTruthTypes) {
    for (const Extents& shape :
         {Extents{2, 160}, {160, 2}, {100, 3}, {70, 8}, {70, 16}, {3, 288}}) {
      // No two neighbours share a bit, in either direction.
      const HostTensor x = tabulate(
          type, shape, [&](int64_t i) { return 1 << (((i / shape[1]) + (i % shape[1])) % 8); });
      for (const segfold_operator op : kTruths) {
        expect_values({op, {x}, 0, {0}}, Numbers(shape[1], 1));
        expect_values({op, {x}, 0, {1}}, Numbers(shape[0], 1));
        expect_values({op, {x}}, {1});
      }
    }
  }
  expect_values({SEGFOLD_REDUCE_ALL, {tensor(kU8, {4, 2})}}, {1});
}

TEST_P(TruthRules, OneElementDecidesWhereverItStands) {
  for (const segfold_operator op : kTruths) {
    const int rare = op == SEGFOLD_REDUCE_ANY ? 1 : 0;
    for (const int64_t length : {2, 3, 4, 8, 16, 17, 33, 144, 300}) {
      // Row i holds the rare value at i, and every other row of that length holds none.
      const int64_t rows = std::max<int64_t>(2 * length, 80);
      const HostTensor x = tabulate(kBool, {rows, length}, [&](int64_t i) {
        return i / length == i % length ? rare : 1 - rare;
      });
      Numbers expected(rows, 1 - rare);
      std::fill_n(expected.begin(), length, rare);
      expect_values({op, {x}, 0, {1}}, expected);
      expect_values({op, {x}, 0, {0}}, Numbers(length, rare));
    }
    const int64_t size = on_cpu() ? 9'000'001 : 300'001;
    HostTensor x(kBool, {size});
    std::ranges::fill(x.storage(), static_cast<std::byte>(1 - rare));
    expect_values({.op = op, .inputs = {x}, .options = {.threads = 3}}, Numbers(1, 1 - rare));
    for (const int64_t place : {int64_t{0}, int64_t{131071}, int64_t{131072}, size / 2, size - 1}) {
      x.set(place, rare);
      expect_values({.op = op, .inputs = {x}, .options = {.threads = 3}}, Numbers(1, rare));
      x.set(place, 1 - rare);
    }
  }
}

// A CPU tries the start of long rows first, and stops within one long row.
TEST_P(TruthRules, StoppingEarlyLosesNoLaterElement) {
  for (const segfold_operator op : kTruths) {
    const int rare = op == SEGFOLD_REDUCE_ANY ? 1 : 0;
    constexpr int64_t kLength = 4200;
    HostTensor rows = filled(kBool, {200, kLength}, 1 - rare);
    Numbers expected(200, rare);
    for (int64_t row = 0; row < 200; ++row) {
      if (row == 70) continue;
      rows.set((row * kLength) + (row == 199 ? kLength - 1 : row == 130 ? 1024 : row), rare);
    }
    expected[70] = 1 - rare;
    expect_values({op, {rows}, 0, {1}}, expected);

    constexpr int64_t kLong = 200'000;  // read in slabs, which skip the rows that are settled
    rows = filled(kBool, {4, kLong}, 1 - rare);
    for (const int64_t position : {int64_t{5}, kLong + 20'000, (3 * kLong) - 1})
      rows.set(position, rare);
    expect_values({op, {rows}, 0, {1}},
                  {Number(rare), Number(rare), Number(rare), Number(1 - rare)});

    constexpr int64_t kChunk = 1 << 18;
    HostTensor x = filled(kBool, {(3 * kChunk) + 5}, 1 - rare);
    expect_values({op, {x}}, {Number(1 - rare)});
    for (const int64_t position : {kChunk - 1, kChunk, (3 * kChunk) - 1, (3 * kChunk) + 4}) {
      x.set(position, rare);
      expect_values({.op = op, .inputs = {x}, .options = {.threads = 3}}, {Number(rare)});
      x.set(position, 1 - rare);
    }
  }
}

TEST_P(TruthRules, AnyOfNothingIsFalseAndAllOfNothingIsTrue) {
  for (const segfold_operator op : kTruths) {
    const Number identity = op == SEGFOLD_REDUCE_ALL ? 1 : 0;
    expect_values({op, {HostTensor(kBool, {0})}}, {identity});
    expect_values({op, {HostTensor(kBool, {3, 0})}, 0, {1}}, Numbers(3, identity));
    expect_values({op, {HostTensor(kU8, {0, 200, 2})}, 0, {0, 2}}, Numbers(200, identity));
    expect_values({op, {HostTensor(kBool, {3, 0})}, 0, {0}}, {});
  }
}

TEST_P(TruthRules, NegativeAxesCountFromTheEndAndNoneMeansAll) {
  const HostTensor x = tensor(kBool, {2, 2, 2}, {0, 1, 0, 0, 0, 0, 0, 0});
  expect_values({SEGFOLD_REDUCE_ANY, {x}, 0, {-1}}, {1, 0, 0, 0});
  expect_values({SEGFOLD_REDUCE_ANY, {x}, 0, {-3}}, {0, 1, 0, 0});
  expect_values({SEGFOLD_REDUCE_ANY, {x}, 0, {2, -3}}, {1, 0});
  expect_values({SEGFOLD_REDUCE_ANY, {x}, 0, {}, true}, {1});
  expect_values({SEGFOLD_REDUCE_ANY, {tensor(kU8, {}, {6})}}, {1});
}

class CountRules : public DeviceTest {
 protected:
  void expect_count(DLDataType type, const Numbers& a, const Numbers& b, Number count) {
    for (const size_t copies : {1, 101}) {
      const size_t size = a.size() * copies;
      expect_values({.op = SEGFOLD_EQUAL_COUNT,
                     .inputs = {tensor(type, repeated(a, size)), tensor(type, repeated(b, size))},
                     .count_type = copies == 1 ? kI32 : kI64},
                    {count * copies});
    }
  }
};
SEGFOLD_ON_EVERY_DEVICE(CountRules);

TEST_P(CountRules, NanEqualsNothingZerosAreEqualAndSubnormalsAreNotZero) {
  for (const DLDataType type : kFloats) {
    const Number tiny = from_bits(type, 1);
    expect_count(type, {kNan, kNan, 1, kInf}, {kNan, -kNan, kNan, kNan}, 0);
    expect_count(type, {0.0, -0.0, kInf, -kInf}, {-0.0, 0.0, kInf, kInf}, 3);
    expect_count(type, {tiny, tiny, tiny, tiny}, {0, -tiny, 2 * tiny, tiny}, 1);
  }
}

TEST_P(CountRules, EveryBitOfAnIntegerCounts) {
  expect_count(kI64, {4294967297, 7}, {1, 7}, 1);
  for (const DLDataType type : kIntegers) {
    Numbers flipped = {1};
    for (unsigned bit = 0; bit < type.bits; ++bit) {
      flipped.push_back(from_bits(type, 1 ^ (uint64_t{1} << bit)));
    }
    expect_count(type, Numbers(flipped.size(), 1), flipped, 1);
    expect_count(type, {highest(type), highest(type)}, {highest(type) - 1, highest(type)}, 1);
  }
}

TEST_P(CountRules, BoolsAreComparedAsTruths) {
  expect_count(kBool, {1, 2, 0, 0}, {255, 4, 0, 8}, 3);
}

TEST_P(CountRules, NarrowCountersDoNotWrap) {
  for (const DLDataType type : {kBool, kI8, kF16}) {
    const int64_t size = on_cpu() ? 5'000'003 : 300'003;
    const HostTensor same(type, {size});
    expect_values({SEGFOLD_EQUAL_COUNT, {same, same}}, Numbers(1, size));
  }
  expect_count(kF32, {}, {}, 0);
}

class SearchRules : public DeviceTest {
 protected:
  void expect_bounds(DLDataType type, const Numbers& table, const Numbers& values,
                     const Numbers& lower, const Numbers& upper) {
    for (const DLDataType count_type : kIndexTypes) {
      Problem problem = {.op = SEGFOLD_LOWER_BOUND,
                         .inputs = {tensor(type, table), tensor(type, repeated(values))},
                         .count_type = count_type};
      expect_values(problem, repeated(lower));
      problem.op = SEGFOLD_UPPER_BOUND;
      expect_values(problem, repeated(upper));
    }
  }
};
SEGFOLD_ON_EVERY_DEVICE(SearchRules);

TEST_P(SearchRules, TiesLieBetweenTheBoundsAndAnEmptyTableGivesZero) {
  for (const DLDataType type : kNumeric) {
    const Number top = highest(type);
    expect_bounds(type, {lowest(type), 3, 9, 9, top}, {lowest(type), 2, 9, 10, top},
                  {0, 1, 2, 4, 4}, {1, 1, 4, 4, 5});
    expect_bounds(type, {}, {1, 9}, {0, 0}, {0, 0});
  }
}

TEST_P(SearchRules, NanSortsLastInTheTableAndAsAQuery) {
  for (const DLDataType type : kFloats) {
    expect_bounds(type, {10, 20, 30}, {kNan, -kNan}, {3, 3}, {3, 3});
    expect_bounds(type, {-kInf, 1, kInf, kNan, -kNan}, {-kInf, 2, kInf, -kNan, kNan},
                  {0, 2, 2, 3, 3}, {1, 2, 3, 5, 5});
  }
}

TEST_P(SearchRules, ZerosAreEqualAndSubnormalsAreNotZero) {
  for (const DLDataType type : kFloats) {
    const Number tiny = from_bits(type, 1);
    expect_bounds(type, {-tiny, 0.0, -0.0, 0.0, tiny}, {-0.0, 0.0, tiny, -tiny}, {1, 1, 4, 0},
                  {4, 4, 5, 1});
  }
}

TEST_P(SearchRules, WideIntegersAreNotComparedAsFloats) {
  for (const DLDataType type : {kI32, kI64, kU32, kU64}) {
    const Number top = highest(type);
    expect_bounds(type, {top - 2, top - 1, top}, {top - 1}, {1}, {2});
  }
}

TEST_P(SearchRules, AStridedOutputKeepsItsGaps) {
  expect_values({.op = SEGFOLD_LOWER_BOUND,
                 .inputs = {tensor(kI32, {10, 20, 30}), tensor(kI32, {25, 5, 35})},
                 .output_layout = Layout::stepped},
                {2, 0, 3});
}

}  // namespace
}  // namespace segfold::test

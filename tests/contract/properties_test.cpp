// Seeded properties: calls that must agree with each other, in every layout and shape.
#include "tests/contract/fixture.hpp"
#include "tests/contract/segments.hpp"

namespace segfold::test {
namespace {

// NaN payloads are unspecified, so values are compared and not bytes.
void expect_same(const HostTensor& a, const HostTensor& b) {
  ASSERT_EQ(a.shape(), b.shape());
  for (int64_t i = 0; i < a.size(); ++i) {
    ASSERT_PRED2(reference::identical<Number>, a.get(i), b.get(i)) << "element " << i;
  }
}

class Properties : public DeviceTest {
 protected:
  // Mostly small extents, so that any rank stays cheap, and now and then an empty one.
  Extents any_shape(int64_t rank) {
    Extents shape(rank);
    for (int64_t& extent : shape) {
      extent = random.one_in(20) ? 0 : 1 + random.below(rank <= 2 ? 40 : 3);
    }
    return shape;
  }

  Layout any_layout() { return random.one_in(9) ? Layout::broadcast : random.pick(kLayouts); }

  void expect_in_any_layout(Problem problem) {
    for (HostTensor& input : problem.inputs) input = input.with_layout(any_layout());
    problem.output_layout = random.pick(kLayouts);
    problem.prepared = random.one_in(2);
    problem.edge = random.one_in(2) ? Edge::start : Edge::end;
    expect_reference(problem);

    const Staged staged(device(), problem);
    std::array<int64_t, SEGFOLD_MAX_RANK> shape{};
    int32_t rank = -1;
    ASSERT_EQ(segfold_output_shape(&staged.call, 0, &rank, shape.data()), SEGFOLD_OK);
    EXPECT_EQ(Extents(shape.begin(), shape.begin() + rank), problem.blank_outputs()[0].shape());
  }
};
SEGFOLD_ON_EVERY_DEVICE(Properties);

TEST_P(Properties, SortedUnsortedCsrAndGroupedFormsAgree) {
  for (const Reducer reducer : kReducers) {
    for (const DLDataType type : types_for(operator_of(Form::csr, reducer))) {
      const Division division = {cut(400, 30, random), 3, 4};
      const Extents shape = {division.rows(), 1 + random.below(20)};
      // These values add and multiply exactly, in any order.
      const HostTensor data = reducer <= Reducer::max || !is_float(type)
                                  ? random.data_for(reducer, type, shape, 20)
                                  : tabulate(type, shape, [&](int64_t) {
                                      return random.pick(std::array{-1.0, 0.5, 1.0, 2.0});
                                    });
      const Problem unsorted = segment_problem({Form::unsorted}, reducer, data, division, random);
      const HostTensor expected = compute(unsorted)[0];
      for (const Way way : kWays) {
        expect_same(compute(segment_problem(way, reducer, data, division, random))[0], expected);
      }
      const Outputs groups = compute({SEGFOLD_GROUP_SEGMENTS, {unsorted.inputs[1]}, 30});
      expect_same(
          compute({operator_of(Form::csr, reducer), {unsorted.inputs[0], groups[1], groups[0]}})[0],
          expected);
    }
  }
}

TEST_P(Properties, ShufflingRowsLeavesMinAndMaxUnchanged) {
  for (const DLDataType type : kNumeric) {
    for (const segfold_operator op : {SEGFOLD_UNSORTED_SEGMENT_MIN, SEGFOLD_UNSORTED_SEGMENT_MAX}) {
      const int64_t width = random.pick(std::array{1, 5, 64});
      const Problem problem = {
          .op = op,
          .inputs = {random.anything(type, {300, width}), random.integers(kI32, {300}, -1, 60)},
          .num_segments = 60,
          .options = {.skip_nan = random.one_in(2)}};
      Problem shuffled = problem;
      const Extents order = random.permutation(300);
      for (int64_t i = 0; i < 300 * width; ++i) {
        const int64_t row = order[i / width];
        shuffled.inputs[0].set_bits(i, problem.inputs[0].bits((row * width) + (i % width)));
        shuffled.inputs[1].set_bits(i / width, problem.inputs[1].bits(row));
      }
      expect_values(shuffled, compute(problem)[0].values());
    }
  }
}

TEST_P(Properties, AViewOfEachArgumentEqualsItsCopy) {
  for (const segfold_operator op : every_operator()) {
    for (const Layout layout : kLayouts) {
      const DLDataType type = random.pick(types_for(op));
      const Problem dense = sample(op, type, 70, random.pick(std::array{1, 6, 80}), random);
      const bool exact = !reference::is_segment_reduction(op) || !is_float(type) ||
                         reference::reducer_of(op) <= Reducer::max;
      const Numbers expected = compute(dense)[0].values();
      for (size_t argument = 0; argument <= dense.inputs.size(); ++argument) {
        Problem view = dense;
        if (argument < dense.inputs.size()) {
          view.inputs[argument] = dense.inputs[argument].with_layout(layout);
        } else {
          view.output_layout = layout;
        }
        exact ? expect_values(view, expected) : expect_reference(view);
      }
    }
  }
}

TEST_P(Properties, SegmentsOfAnyRankAndLayout) {
  for (int round = 0; round < 150; ++round) {
    const Reducer reducer = random.pick(kReducers);
    const DLDataType type = random.pick(types_for(operator_of(Form::csr, reducer)));
    const Extents shape = any_shape(random.below(9));
    const HostTensor data = random.data_for(reducer, type, shape, 40);
    const int64_t segments = random.below(6);
    const int64_t id_rank =
        std::max<int64_t>(random.below(std::ssize(shape) + 1), shape.size() / 8);
    const HostTensor ids = random.integers(random.pick(kIndexTypes),
                                           {shape.begin(), shape.begin() + id_rank}, -1, segments);
    expect_in_any_layout({operator_of(Form::unsorted, reducer), {data, ids}, segments});
    if (shape.empty()) continue;
    expect_in_any_layout(segment_problem(random.pick(kWays), reducer, data,
                                         {cut(shape[0], segments + 1, random)}, random));
  }
}

TEST_P(Properties, AnyAndAllOfAnyRankAxesAndLayout) {
  for (int round = 0; round < 300; ++round) {
    const segfold_operator op = random.pick(kTruths);
    const int64_t rank = random.below(9);
    const Extents shape = any_shape(rank);
    Axes axes;
    int64_t length = 1;
    for (const int64_t axis : random.permutation(rank)) {
      if (random.one_in(2)) continue;
      axes.push_back(static_cast<int32_t>(random.one_in(2) ? axis : axis - rank));
      length *= shape[axis];
    }
    const HostTensor x =
        random.truths(random.pick(kTruthTypes), shape, op == SEGFOLD_REDUCE_ANY, length + 1);
    expect_in_any_layout({op, {x}, 0, axes, random.one_in(2)});
  }
}

TEST_P(Properties, SearchAndCountOfAnyRankAndLayout) {
  for (int round = 0; round < 150; ++round) {
    const DLDataType type = random.pick(kNumeric);
    const Extents shape = any_shape(random.below(9));
    const HostTensor values = random.anything(type, shape, 2);
    expect_in_any_layout({SEGFOLD_EQUAL_COUNT, {values, random.anything(type, shape, 1)}});
    Extents tables = shape.empty() || random.one_in(3) ? Extents{0} : shape;
    tables.back() = random.below(20);
    expect_in_any_layout({.op = random.pick(kSearches),
                          .inputs = {sorted(random.anything(type, tables, 2)), values},
                          .count_type = random.pick(kIndexTypes)});
  }
}

TEST_P(Properties, FloatResultsRepeatBitForBit) {
  for (const Reducer reducer : {Reducer::sum, Reducer::prod, Reducer::mean}) {
    for (const int64_t width : {1, 68}) {
      const int64_t rows = (on_cpu() ? 300'000 : 60'000) / width;
      const HostTensor data = random.normal(kF32, {rows, width}, 1, 0.001);
      for (const Way way : {kWays[0], kWays[4]}) {
        Problem problem = segment_problem(way, reducer, data, {cut(rows, 5, random)}, random);
        problem.options.threads = 4;
        run_variants(problem, [](Staged& staged, segfold_status status) {
          ASSERT_EQ(status, SEGFOLD_OK) << segfold_last_error();
          const HostTensor first = staged.fetch()[0];
          for (int again = 0; again < 2; ++again) {
            ASSERT_EQ(staged.run(), SEGFOLD_OK);
            expect_same(staged.fetch()[0], first);
          }
        });
      }
    }
  }
}

}  // namespace
}  // namespace segfold::test

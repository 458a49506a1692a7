// Whatever ids, offsets, indices and tables hold, no call leaves its tensors. On CPU each tensor
// and the workspace touch a page that faults. The GPU schedules also run these cases under
// Oclgrind, which is slow, so they are small.
#include "tests/contract/training.hpp"

namespace segfold::test {
namespace {

constexpr int64_t kRows = 150;
constexpr int64_t kSegments = 5;

Numbers wild_values(DLDataType type) {
  Numbers values = {INT32_MIN, -1, 0, 1, kSegments, kRows - 1, kRows, kRows + 1, INT32_MAX};
  if (type.bits == 64) values.insert(values.end(), {INT64_MIN, 0x1p31, 0x1p32, -0x1p32, INT64_MAX});
  return values;
}

class Hostile : public DeviceTest {
 protected:
  HostTensor wild(DLDataType type, int64_t size) {
    const Numbers values = wild_values(type);
    return tabulate(type, {size}, [&](int64_t) { return random.pick(values); });
  }

  // Calls `test` with data for each kind of state, in shapes that reach every variant.
  void for_each_data(const std::function<void(Reducer, const HostTensor&, DLDataType)>& test) {
    using Kind = std::pair<Reducer, DLDataType>;
    std::vector<Kind> kinds = {{Reducer::sum, kF32}, {Reducer::max, kF16}};
    if (on_cpu()) {
      kinds.insert(kinds.end(),
                   {{Reducer::mean, kF64}, {Reducer::prod, kI8}, {Reducer::min, kI64}});
    }
    for (const auto& [reducer, type] : kinds) {
      for (const int64_t width : {1, (on_cpu() ? 272 : 16) * 8 / type.bits}) {
        const HostTensor data = random.data_for(reducer, type, {kRows, width}, kRows);
        for (const DLDataType index_type : kIndexTypes) test(reducer, data, index_type);
      }
    }
  }

  // A GPU runs its kernels on bad values, and must stay in bounds.
  void expect_contained(Problem problem) {
    problem.options.deterministic = false;
    if (!on_cpu()) {
      run_variants(problem, [&](Staged& staged, segfold_status status) {
        EXPECT_EQ(status, GetParam() == kDLCUDA ? SEGFOLD_INVALID_DATA : SEGFOLD_OK)
            << segfold_last_error();
        EXPECT_TRUE(staged.fetch()[0].gaps_are_untouched());
      });
      return;
    }
    for (const Edge edge : {Edge::start, Edge::end}) {
      problem.edge = edge;
      problem.prepared = true;
      expect_bad_data(problem, {"position"});
    }
  }
};
SEGFOLD_ON_EVERY_DEVICE(Hostile);

TEST_P(Hostile, WildIdsAreDropped) {
  for_each_data([&](Reducer reducer, const HostTensor& data, DLDataType type) {
    const HostTensor ids = wild(type, kRows);
    const Edge edge = random.one_in(2) ? Edge::start : Edge::end;
    expect_reference({.op = operator_of(Form::unsorted, reducer),
                      .inputs = {data, ids},
                      .num_segments = kSegments,
                      .edge = edge,
                      .options = {.deterministic = false}});
    expect_reference({.op = operator_of(Form::sorted, reducer),
                      .inputs = {data, sorted(ids)},
                      .num_segments = kSegments,
                      .edge = edge});
  });
  for (const DLDataType type : kIndexTypes) {
    for (const int64_t rows : {kRows, int64_t{3000}}) {
      expect_reference({SEGFOLD_GROUP_SEGMENTS, {wild(type, rows)}, kSegments});
    }
  }
}

TEST_P(Hostile, DecreasingIds) {
  for_each_data([&](Reducer reducer, const HostTensor& data, DLDataType type) {
    const segfold_operator op = operator_of(Form::sorted, reducer);
    expect_contained({op, {data, wild(type, kRows)}, kSegments});
    const auto falling = [](int64_t i) { return kSegments - (i * (kSegments + 2) / kRows); };
    expect_contained({op, {data, tabulate(type, {kRows}, falling)}, kSegments});
  });
}

TEST_P(Hostile, WildOffsets) {
  for_each_data([&](Reducer reducer, const HostTensor& data, DLDataType type) {
    const segfold_operator op = operator_of(Form::csr, reducer);
    expect_contained({op, {data, wild(type, 12)}});
    expect_contained({op, {data, tensor(type, {lowest(type), 3, highest(type)})}});
    // Each of these ranges is in bounds, but together they cover the rows three times.
    expect_contained({op, {data, tensor(type, {0, kRows, 0, kRows, 0, kRows})}});
  });
}

TEST_P(Hostile, WildIndices) {
  for_each_data([&](Reducer reducer, const HostTensor& data, DLDataType type) {
    const HostTensor indices = wild(type, kRows);
    const HostTensor offsets = tensor(kI32, {0, 2, 2, kRows});
    const segfold_operator op = operator_of(Form::csr, reducer);
    expect_contained({op, {data, offsets, indices}});
    // With no rows the shapes alone show that every index is wrong.
    expect_bad_data({op, {HostTensor(data.type(), {0, data.shape()[1]}), offsets, indices}},
                    {"indices", "position 0"});
    expect_contained(
        {operator_of(Form::sorted, reducer), {data, wild(type, kRows), indices}, kSegments});
  });
}

TEST_P(Hostile, AnUnsortedTableGivesPositionsInsideIt) {
  for (const DLDataType type : {kF32, kI64}) {
    for (const int64_t length : {0, 1, 40, 300, 2100}) {
      // The longest table also has queries enough for a GPU block to keep samples of it.
      const int64_t queries = length > 300 && type.bits == 32 ? 4099 : 131;
      const Problem problem = {
          random.pick(kSearches),
          {random.anything(type, {2, length}), random.anything(type, {2, queries})}};
      run_variants(problem, [&](Staged& staged, segfold_status status) {
        ASSERT_EQ(status, SEGFOLD_OK) << segfold_last_error();
        EXPECT_THAT(staged.fetch()[0].values(),
                    testing::Each(testing::AllOf(testing::Ge(0), testing::Le(length))));
      });
    }
  }
}

TEST_P(Hostile, RaggedEndsAreNotOverread) {
  for (const Extents& shape : {Extents{1, 1}, {3, 16}, {1, 4099}, {on_cpu() ? 131 : 3, 3}}) {
    for (const segfold_operator op : {SEGFOLD_REDUCE_ANY, SEGFOLD_EQUAL_COUNT}) {
      Problem problem = sample(op, kU8, shape[0], shape[1], random);
      expect_reference(problem);
      problem.edge = Edge::start;
      if (op == SEGFOLD_REDUCE_ANY) problem.axes = {1};
      problem.inputs[0] = problem.inputs[0].with_layout(random.pick(kLayouts));
      expect_reference(problem);
    }
  }
}

// Bad values are named by their first position: always on CPU, and with `validate` anywhere.
class BadData : public TrainingTest {
 protected:
  // Plants `bad` in input number `input`, at each of some positions and again at the very end.
  void expect_found(const Problem& good, size_t input, Number bad, const std::string& name) {
    const int64_t size = good.inputs[input].size();
    for (const int64_t position : {int64_t{1}, int64_t{64}, size / 2, size - 1}) {
      Problem problem = good;
      problem.inputs[input].set(position, bad);
      problem.inputs[input].set(size - 1, bad);
      problem.options.validate |= !on_cpu();
      problem.options.threads = 3;
      run_variants(problem, [&](Staged& /*staged*/, segfold_status status) {
        expect_refusal(status, SEGFOLD_INVALID_DATA, {segfold_operator_name(good.op), name});
        EXPECT_THAT(segfold_last_error(),
                    testing::ContainsRegex("position " + std::to_string(position) + "([^0-9]|$)"));
      });
      if (GetParam() != kDLCUDA || good.options.validate || position != 64) continue;
      problem.options.validate = false;
      expect_bad_data(problem, {"an earlier call", segfold_operator_name(good.op), name});
    }
  }

  static HostTensor counting(DLDataType type, int64_t size, int64_t run) {
    return tabulate(type, {size}, [&](int64_t i) { return 1 + (i / run); });
  }

  static Extents sizes() { return {100, on_cpu() ? 70'000 : 3000}; }
};
SEGFOLD_ON_EVERY_DEVICE(BadData);

TEST_P(BadData, DecreasingIdsAndOffsets) {
  for (const DLDataType type : kIndexTypes) {
    for (const int64_t rows : sizes()) {
      const HostTensor data(kF32, {rows, 4});
      expect_found({SEGFOLD_SEGMENT_MAX, {data, counting(type, rows, 7)}, rows}, 1, 0, "ids");
      expect_found({SEGFOLD_CSR_SEGMENT_SUM, {data, counting(type, rows, 2)}}, 1, 0, "offsets");
    }
    const Options options = {.validate = !on_cpu()};
    const HostTensor data(kF32, {4});
    const auto expect_at_2 = [&](segfold_operator op, const HostTensor& rows, const Numbers& ids) {
      expect_bad_data({.op = op,
                       .inputs = {rows, tensor(type, ids)},
                       .num_segments = op == SEGFOLD_SEGMENT_SUM ? 2 : 0,
                       .options = options},
                      {"position 2"});
    };
    expect_at_2(SEGFOLD_CSR_SEGMENT_SUM, data, {0, 3, 1, 4});
    expect_at_2(SEGFOLD_SEGMENT_SUM, data, {-5, -1, -2, 0});  // among rows that are dropped
    expect_at_2(SEGFOLD_SEGMENT_SUM, HostTensor(kF32, {4, 0}),
                {0, 1, 0, 1});  // with nothing to write
  }
}

TEST_P(BadData, OffsetsAndIndicesOutsideTheData) {
  for (const DLDataType type : kIndexTypes) {
    for (const int64_t rows : sizes()) {
      const HostTensor data(kF32, {rows, 4});
      const HostTensor steps = counting(type, rows, 2);
      const Number beyond = type.bits == 64 ? 0x1p32 : rows + 1;
      expect_found({SEGFOLD_CSR_SEGMENT_MIN, {data, steps}}, 1, beyond, "offsets");
      for (const Number bad : {Number{-1}, static_cast<Number>(rows), beyond}) {
        expect_found({SEGFOLD_SEGMENT_SUM, {data, steps, steps}, rows}, 2, bad, "indices");
      }
    }
  }
}

TEST_P(BadData, LargeIdsInEveryVariant) {
  for (const DLDataType type : kIndexTypes) {
    for (const int64_t rows : sizes()) {
      HostTensor ids = counting(type, rows, rows / 30);
      ids.set(0, -7);  // A negative id is a way to drop a row, and no error.
      // A row of zeros leaves no trace in a sum, and nor does a row with no columns.
      for (const int64_t width : {0, 1, 17}) {
        Problem problem{SEGFOLD_UNSORTED_SEGMENT_SUM, {filled(kF32, {rows, width}, 0), ids}, 40};
        expect_found(problem, 1, width == 1 ? highest(type) : 40, "drop_large_ids");
        problem.op = SEGFOLD_SEGMENT_SUM;
        problem.inputs[1].set(rows - 1, 40);
        problem.options.validate = !on_cpu();
        expect_bad_data(problem, {"ids", "position " + std::to_string(rows - 1)});
      }
      ids.set(0, 0);
      expect_found({SEGFOLD_UNSORTED_SEGMENT_MIN, {filled(kF32, {rows, 17}, kInf), ids}, 40}, 1, 40,
                   "ids");
      expect_found({SEGFOLD_UNSORTED_SEGMENT_MEAN, {filled(kF32, {rows}, 0), ids}, 40}, 1, 40,
                   "ids");
      expect_found({SEGFOLD_GROUP_SEGMENTS, {ids}, 40}, 0, highest(type), "ids");
    }
  }
}

TEST_P(BadData, LargeIdsWhoseRowsChangeNoMaximum) {
  for (const DLDataType type : kNumeric) {
    for (const bool skips : {false, true}) {
      const Number least = !is_float(type) ? lowest(type) : skips ? kNan : -kInf;
      expect_found({.op = SEGFOLD_UNSORTED_SEGMENT_MAX,
                    .inputs = {filled(type, {1024}, least), counting(kI32, 1024, 32)},
                    .num_segments = 40,
                    .options = {.skip_nan = skips}},
                   1, 40, "drop_large_ids");
    }
  }
}

// With any types, batches and options; with far more segments than rows; and cut into pieces.
TEST_P(BadData, LargeIdsInEveryOperator) {
  for (const segfold_operator op : segment_operators()) {
    if (reference::form_of(op) == Form::csr || (!on_cpu() && op % 4 != 0)) continue;
    for (const Sizes& sizes : {Sizes{40, 3, 5}, {40, 1, 0}, {40, 1, 3000}, {3000, 12, 5}}) {
      if (sizes.rows > 40 && (!on_cpu() || op > SEGFOLD_GATHER_SEGMENTS)) continue;
      Problem problem = any_call(op, sizes.rows > 40 ? std::optional(kF64) : std::nullopt, sizes);
      HostTensor& ids = problem.inputs[op == SEGFOLD_SEGMENT_SIZES ? 0 : 1];
      if (ids.size() == 0) continue;
      ids = tabulate(ids.type(), ids.shape(), [&](int64_t i) {
        return i + 1 < ids.size() ? sizes.segments - 1 : sizes.segments;
      });
      if (sizes.segments == 0 && lowest(ids.type()) == 0) continue;  // it has no padding
      problem.inputs[0] = problem.inputs[0].with_layout(random.pick(kLayouts));
      problem.prepared = on_cpu() && random.one_in(2);
      problem.options.validate = !on_cpu();
      problem.options.drop_large_ids = false;
      int64_t of_one_batch = 1;
      for (const int64_t extent : std::span(ids.shape()).subspan(problem.batch_dims))
        of_one_batch *= extent;
      SCOPED_TRACE(problem.describe());
      expect_refusal(Staged(device(), problem).run(), SEGFOLD_INVALID_DATA,
                     {"position " + std::to_string(of_one_batch - 1) + " holds", "drop_large_ids"});
      problem.options.validate = problem.options.drop_large_ids = true;
      EXPECT_EQ(Staged(device(), problem).run(), SEGFOLD_OK) << segfold_last_error();
    }
  }
}

TEST_P(BadData, ValidateAlsoReportsUnsortedTables) {
  for (const DLDataType type : kNumeric) {
    Problem problem = {
        .op = SEGFOLD_UPPER_BOUND,
        .inputs = {sorted(random.anything(type, {3, 200})), random.anything(type, {3, 9})},
        .options = {.validate = true}};
    expect_reference(problem);
    problem.inputs = {counting(type, 200, 2), random.anything(type, {9})};
    expect_found(problem, 0, 0, "sorted");
    if (!is_float(type)) continue;
    problem.inputs[0] = tensor(type, {1, kNan, 2});
    expect_bad_data(problem, {"sorted", "position 2"});
  }
}

}  // namespace
}  // namespace segfold::test

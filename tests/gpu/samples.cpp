#include "tests/gpu/samples.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "tests/support/random.hpp"

namespace segfold::test {
namespace {

constexpr int64_t kSegments = 7;

void add_segment_problems(std::vector<Problem>& problems, Random& random, int64_t rows,
                          int64_t unsorted_rows, int64_t width) {
  // Values near 1 keep long products finite.
  const auto data = [&](int64_t count) { return random.normal(kF32, {count, width}, 1, 0.001); };
  const auto ids = [&](int64_t count) { return random.integers(kI64, {count}, -1, kSegments); };
  for (int reducer = 0; reducer < 5; ++reducer) {
    const auto op = [&](int first) { return static_cast<segfold_operator>(first + reducer); };
    problems.push_back(
        {op(SEGFOLD_UNSORTED_SEGMENT_MIN), {data(unsorted_rows), ids(unsorted_rows)}, kSegments});
    problems.push_back({op(SEGFOLD_SEGMENT_MIN), {data(rows), sorted(ids(rows))}, kSegments});
    problems.push_back({op(SEGFOLD_CSR_SEGMENT_MIN),
                        {data(rows), sorted(random.integers(kI32, {kSegments + 1}, 0, rows)),
                         random.integers(kI64, {rows}, 0, rows - 1)}});
  }
}

// Each operator that is a formula. Some have weights, batches or ids to convert.
void add_formula_problems(std::vector<Problem>& problems, Random& random, int64_t rows) {
  for (int op = SEGFOLD_LOWER_BOUND + 1; segfold_operator_name(op) != nullptr; ++op) {
    if (!reference::has_segments(op)) continue;
    const Reducer reducer = reference::reducer_of(op);
    const Form form = reference::form_of(op);
    const bool batches = op % 5 == 0;
    const auto shape = [&](Extents rest) {
      if (batches) rest.insert(rest.begin(), 2);
      return rest;
    };
    const int64_t count = reducer == Reducer::prod ? 40 : rows / 2;
    const HostTensor keys =
        form == Form::csr
            ? random.integers(kI32, shape({kSegments + 1}), 0, count)
            : random.integers(op % 2 == 0 ? kI8 : kI32, shape({count}), -1, kSegments);
    Problem problem{.op = reference::operator_of(form, reducer),
                    .inputs = {random.normal(kF32, shape({count, 3}), 1, 0.001),
                               form == Form::unsorted ? keys : sorted(keys)},
                    .num_segments = form == Form::csr || reducer == Reducer::gather ? 0 : kSegments,
                    .batch_dims = batches ? 1 : 0};
    if (reducer == Reducer::sizes) problem.inputs.erase(problem.inputs.begin());
    if (reducer == Reducer::sum) problem.weights = random.integers(kF32, shape({count}), 1, 3);
    if (reference::is_backward(op)) {
      Staged forward(*find_device(kDLCPU), problem.dropping());
      EXPECT_EQ(forward.run(), SEGFOLD_OK) << segfold_last_error();
      problem.result = forward.fetch()[0];
      problem.upstream = random.integers(kF32, problem.result->shape(), -9, 9);
      problem.op = static_cast<segfold_operator>(op);
    }
    problems.push_back(problem);
  }
}

}  // namespace

std::vector<Problem> sample_problems(int64_t rows, int64_t most_unsorted) {
  Random random(rows);
  const int64_t unsorted_rows = std::min(rows, most_unsorted);
  std::vector<Problem> problems;
  problems.push_back(
      {SEGFOLD_GROUP_SEGMENTS, {random.integers(kI32, {unsorted_rows}, -1, kSegments)}, kSegments});
  for (const int64_t width : {1, 3, 16}) {
    add_segment_problems(problems, random, rows, unsorted_rows, width);
    const auto digits = [&](const Extents& shape) { return random.integers(kI32, shape, 0, 9); };
    const HostTensor truths = random.truths(kBool, {2, rows, width}, true, rows);
    problems.push_back({.op = SEGFOLD_REDUCE_ANY, .inputs = {truths}, .axes = {1}});
    problems.push_back({.op = SEGFOLD_REDUCE_ALL, .inputs = {truths}, .axes = {0, 2}});
    problems.push_back({SEGFOLD_EQUAL_COUNT, {digits({rows, width}), digits({rows, width})}});
    problems.push_back({SEGFOLD_UPPER_BOUND, {sorted(digits({width, rows})), digits({width, 5})}});
    problems.push_back({SEGFOLD_LOWER_BOUND, {sorted(digits({width})), digits({rows})}});
  }
  const size_t dense = problems.size();
  for (size_t i = 0; i < dense; i += 4) {
    Problem strided = problems[i];
    strided.inputs[0] = strided.inputs[0].with_layout(Layout::transposed);
    strided.output_layout = Layout::stepped;
    problems.push_back(strided);
  }
  add_formula_problems(problems, random, unsorted_rows);
  problems.push_back({SEGFOLD_UNIQUE, {random.integers(kI16, {unsorted_rows}, -99, 99)}});
  for (Problem& problem : problems) problem = problem.dropping();
  return problems;
}

void expect_every_variant_is_right(Device& device, int64_t rows) {
  for (Problem problem : sample_problems(rows, rows)) {
    problem.prepared = true;
    problem.options.deterministic = false;
    int served = 0;
    for (const std::string& variant :
         variants(problem.op, problem.inputs[0].type(), device.id().device_type)) {
      problem.options.variant = variant;
      SCOPED_TRACE(variant + ": " + problem.describe());
      Staged staged(device, problem);
      const segfold_status status = staged.run();
      if (status == SEGFOLD_UNSUPPORTED) continue;
      ASSERT_EQ(status, SEGFOLD_OK) << segfold_last_error();
      EXPECT_EQ(problem.check(staged.fetch()), "");
      ++served;
    }
    EXPECT_GT(served, 0) << problem.describe();
  }
}

}  // namespace segfold::test

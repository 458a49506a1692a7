#include "tests/contract/fixture.hpp"

#include <algorithm>

#include "tests/contract/segments.hpp"

namespace segfold::test {
namespace {

// One fault can fail thousands of cases, and the first few say it all.
bool failed_enough() {
  return testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count() > 12;
}

void expect_identical(const HostTensor& found, const Numbers& expected) {
  ASSERT_EQ(found.size(), std::ssize(expected));
  for (int64_t i = 0; i < found.size(); ++i) {
    ASSERT_PRED2(reference::identical<Number>, found.get(i), expected[i]) << "element " << i;
  }
}

}  // namespace

std::vector<segfold_operator> every_operator() {
  std::vector<segfold_operator> operators;
  for (int op = 1; op <= SEGFOLD_LOWER_BOUND; ++op) {
    operators.push_back(static_cast<segfold_operator>(op));
  }
  return operators;
}

std::vector<DLDataType> types_for(segfold_operator op) {
  if (op == SEGFOLD_GROUP_SEGMENTS) return {kIndexTypes.begin(), kIndexTypes.end()};
  if (op == SEGFOLD_REDUCE_ANY || op == SEGFOLD_REDUCE_ALL) {
    return {kTruthTypes.begin(), kTruthTypes.end()};
  }
  if (reference::is_segment_reduction(op) && reference::reducer_of(op) == Reducer::mean) {
    return {kFloats.begin(), kFloats.end()};
  }
  std::vector<DLDataType> types(kNumeric.begin(), kNumeric.end());
  if (op == SEGFOLD_EQUAL_COUNT) types.push_back(kBool);
  return types;
}

Problem sample(segfold_operator op, DLDataType type, int64_t rows, int64_t width, Random& random) {
  const Extents shape = {rows, width};
  switch (op) {
    case SEGFOLD_GROUP_SEGMENTS: return {op, {random.integers(type, shape, -1, rows - 1)}, rows};
    case SEGFOLD_REDUCE_ANY:
    case SEGFOLD_REDUCE_ALL:
      return {op, {random.truths(type, shape, op == SEGFOLD_REDUCE_ANY, rows + 1)}, 0, {0}};
    case SEGFOLD_EQUAL_COUNT:
      return {op, {random.anything(type, shape, 1), random.anything(type, shape, 1)}};
    case SEGFOLD_UPPER_BOUND:
    case SEGFOLD_LOWER_BOUND:
      return {op, {sorted(random.anything(type, shape)), random.anything(type, {rows, width + 2})}};
    default: {
      const Reducer reducer = reference::reducer_of(op);
      const Form form = reference::form_of(op);
      return segment_problem({form, form != Form::unsorted && random.one_in(2)}, reducer,
                             random.data_for(reducer, type, shape, rows),
                             {cut(rows, 2 + (rows / 8), random)}, random);
    }
  }
}

void expect_refusal(segfold_status found, segfold_status expected,
                    const std::vector<std::string>& words) {
  ASSERT_NE(found, SEGFOLD_OK) << "expected a message with " << testing::PrintToString(words);
  const std::string message = segfold_last_error();
  EXPECT_EQ(found, expected) << message;
  for (const std::string& word : words) EXPECT_THAT(message, testing::HasSubstr(word));
}

void DeviceTest::SetUp() {
  if (variants(SEGFOLD_SEGMENT_SUM, kF32, GetParam()).empty()) {
    GTEST_SKIP() << "this build of the library has no kernels for the device";
  }
  if (find_device(GetParam()) == nullptr) GTEST_SKIP() << "no CUDA driver, or no GPU";
}

void DeviceTest::run_variants(const Problem& problem,
                              const std::function<void(Staged&, segfold_status)>& inspect) {
  if (failed_enough()) return;
  SCOPED_TRACE(problem.describe());
  Staged staged(device(), problem);
  // CUDA reports bad ids later.
  const auto run = [&] {
    const segfold_status status = staged.run();
    return status == SEGFOLD_OK ? segfold_check(nullptr) : status;
  };
  inspect(staged, run());
  for (const std::string& name : variants(problem.op, problem.inputs[0].type(), GetParam())) {
    staged.options.variant = name.c_str();
    const segfold_status status = run();
    if (status == SEGFOLD_UNSUPPORTED) continue;
    SCOPED_TRACE(name);
    served_.insert(name);
    inspect(staged, status);
  }
  EXPECT_TRUE(staged.inputs_are_untouched());
}

void DeviceTest::expect_outputs(const Problem& problem, const Numbers* expected) {
  Outputs judged;  // Most variants give the same bytes, which need no second opinion.
  run_variants(problem.dropping(), [&](Staged& staged, segfold_status status) {
    ASSERT_EQ(status, SEGFOLD_OK) << segfold_last_error();
    Outputs found = staged.fetch();
    if (std::ranges::equal(found, judged, same_bytes)) return;
    judged = std::move(found);
    ASSERT_EQ(problem.check(judged), "");
    if (expected != nullptr) expect_identical(judged[0], *expected);
  });
}

void DeviceTest::expect_reference(const Problem& problem) { expect_outputs(problem, nullptr); }

void DeviceTest::expect_values(const Problem& problem, const Numbers& expected) {
  expect_outputs(problem, &expected);
}

void DeviceTest::expect_bad_data(const Problem& problem, const std::vector<std::string>& words) {
  run_variants(problem, [&](Staged& /*staged*/, segfold_status status) {
    expect_refusal(status, SEGFOLD_INVALID_DATA, words);
  });
}

void DeviceTest::expect_every_variant_ran(segfold_operator op, DLDataType type) {
  const std::vector<std::string> listed = variants(op, type, GetParam());
  EXPECT_FALSE(listed.empty()) << segfold_operator_name(op) << " " << name_of(type);
  for (const std::string& name : listed) {
    EXPECT_TRUE(served_.contains(name) || failed_enough())
        << name << " served no case of " << segfold_operator_name(op) << " " << name_of(type);
  }
  served_.clear();
}

Outputs DeviceTest::compute(const Problem& problem) {
  Staged staged(device(), problem.dropping());
  EXPECT_EQ(staged.run(), SEGFOLD_OK) << problem.describe() << ": " << segfold_last_error();
  Outputs found = staged.fetch();
  EXPECT_EQ(problem.check(found), "") << problem.describe();
  return found;
}

std::string device_name(const testing::TestParamInfo<DLDeviceType>& info) {
  if (info.param == kDLCPU) return "cpu";
  return info.param == kDLCUDA ? "cuda" : "opencl";
}

}  // namespace segfold::test

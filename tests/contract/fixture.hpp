// The fixture of every test that runs on each device, and through each variant.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "tests/support/problem.hpp"
#include "tests/support/random.hpp"

namespace segfold::test {

inline constexpr std::array kSearches = {SEGFOLD_UPPER_BOUND, SEGFOLD_LOWER_BOUND};
inline constexpr std::array kTruths = {SEGFOLD_REDUCE_ANY, SEGFOLD_REDUCE_ALL};
inline constexpr int64_t kInt32Max = std::numeric_limits<int32_t>::max();

// Those with tuned kernels. operators_test.cpp has the rest.
std::vector<segfold_operator> every_operator();

// The types that its tuned kernels take as the first input.
std::vector<DLDataType> types_for(segfold_operator op);

// A valid call on random data, with `rows` rows of `width` elements in its first input.
Problem sample(segfold_operator op, DLDataType type, int64_t rows, int64_t width, Random& random);

// One outcome of a call: a refusal, with a message that holds each of the words.
void expect_refusal(segfold_status found, segfold_status expected,
                    const std::vector<std::string>& words);

class DeviceTest : public testing::TestWithParam<DLDeviceType> {
 protected:
  void SetUp() override;

  static Device& device() { return *find_device(GetParam()); }
  static bool on_cpu() { return GetParam() == kDLCPU; }

  // Runs the default variant, then each variant that can serve the call, and shows `inspect` the
  // status of each.
  void run_variants(const Problem& problem,
                    const std::function<void(Staged&, segfold_status)>& inspect);

  // Every variant agrees with the reference. Like expect_values() and compute(), it asks that large
  // ids be dropped if there are any.
  void expect_reference(const Problem& problem);

  // Every variant gives these very values too, in its first output.
  void expect_values(const Problem& problem, const Numbers& expected);

  // Every variant reports bad data, in these words.
  void expect_bad_data(const Problem& problem, const std::vector<std::string>& words);

  // Fails unless each of the operator's variants has served a call since the last such check.
  void expect_every_variant_ran(segfold_operator op, DLDataType type);

  // The default variant's result, which must agree with the reference.
  static Outputs compute(const Problem& problem);

  Random random{20240229};

 private:
  void expect_outputs(const Problem& problem, const Numbers* expected);

  std::set<std::string> served_;
};

std::string device_name(const testing::TestParamInfo<DLDeviceType>& info);

// Declares a suite whose tests are named Suite.Test/cpu, /opencl and /cuda.
#define SEGFOLD_ON_EVERY_DEVICE(Suite) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(kDLCPU, kDLOpenCL, kDLCUDA), device_name)

}  // namespace segfold::test

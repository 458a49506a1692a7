// What libsegfold.so asks of the CUDA driver, as a recording stand-in sees it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "runtime/schema/registry.hpp"
#include "tests/gpu/recording_driver.hpp"
#include "tests/gpu/samples.hpp"
#include "tools/reference/reference_parts.hpp"

namespace segfold::test {
namespace {

using recording::Event;
using ::testing::AllOf;
using ::testing::HasSubstr;

// Host memory, passed off as a GPU's.
class StandIn : public Device {
 public:
  explicit StandIn(int ordinal) : ordinal_(ordinal) {}
  [[nodiscard]] DLDevice id() const override { return {kDLCUDA, ordinal_}; }
  Memory allocate(size_t bytes, Edge edge) override { return host().allocate(bytes, edge); }
  void write(std::byte* to, std::span<const std::byte> from) override { host().write(to, from); }
  void read(std::span<std::byte> to, const std::byte* from) override { host().read(to, from); }

 private:
  static Device& host() { return *find_device(kDLCPU); }
  int ordinal_;
};

int64_t count(const std::vector<Event>& events, std::string_view function) {
  return std::ranges::count(events, function, &Event::function);
}

// CUB does not run on a stand-in, so no sample needs the sort.
const std::vector<Problem>& samples() {
  static const std::vector<Problem> problems = [] {
    std::vector<Problem> all = sample_problems(5000, core::kFewIds);
    std::erase_if(all, [](const Problem& problem) {
      if (problem.op <= SEGFOLD_LOWER_BOUND) return problem.op == SEGFOLD_GROUP_SEGMENTS;
      const std::string_view name = segfold_operator_name(problem.op);
      return name.ends_with("median") || name.ends_with("quantile") || name.ends_with("rank") ||
             problem.op == SEGFOLD_UNIQUE || problem.batch_dims > 0 || problem.upstream ||
             reference::form_of(problem.op) == reference::Form::unsorted;
    });
    return all;
  }();
  return problems;
}

// Needs scratch and several launches.
Problem long_sum() {
  return {SEGFOLD_SEGMENT_SUM, {filled(kF32, {50000, 3}, 1), filled(kI32, {50000}, 0)}, 2};
}

class Driver : public ::testing::Test {
 protected:
  void SetUp() override { recording::reset(); }

  void TearDown() override {
    EXPECT_THAT(recording::context_stack(), ::testing::IsEmpty());
    EXPECT_EQ(recording::live_allocations(), 0);
  }

  static std::vector<Event> events_of(Staged& staged) {
    recording::take_events();
    EXPECT_EQ(staged.run(), SEGFOLD_OK) << segfold_last_error();
    return recording::take_events();
  }

  StandIn gpu_{0};
};

TEST_F(Driver, WorkGoesToTheCallersStreamInThePrimaryContext) {
  int stream = 0;
  for (int ordinal = 0; ordinal < recording::kDevices; ++ordinal) {
    StandIn gpu(ordinal);
    for (const Problem& problem : samples()) {
      SCOPED_TRACE(problem.describe());
      Staged staged(gpu, problem);
      staged.call.stream = &stream;
      const std::vector<Event> events = events_of(staged);
      EXPECT_GT(count(events, "cuLaunchKernel"), 0);
      for (const Event& event : events) {
        EXPECT_EQ(event.context, recording::primary_context(ordinal)) << event.function;
        if (event.function.starts_with("cuModule")) continue;
        EXPECT_EQ(event.stream, staged.call.stream) << event.function;
      }
    }
  }
}

TEST_F(Driver, TheCallersContextIsCurrentAgainAfterwards) {
  recording::context_stack() = {recording::primary_context(1)};
  Staged staged(gpu_, long_sum());
  EXPECT_EQ(events_of(staged).at(0).context, recording::primary_context(0));
  EXPECT_THAT(recording::context_stack(), ::testing::ElementsAre(recording::primary_context(1)));
  recording::context_stack().clear();
}

TEST_F(Driver, KernelsGetTheCallersPointers) {
  Staged staged(gpu_, {SEGFOLD_UPPER_BOUND, {tensor(kI32, {1, 2, 3}), tensor(kI32, {2, 0})}});
  const Event launch = events_of(staged).back();
  for (const DLTensor& tensor : {staged.inputs[0], staged.inputs[1], staged.outputs[0]}) {
    const uint64_t address = reinterpret_cast<uint64_t>(tensor.data) + tensor.byte_offset;
    EXPECT_THAT(launch.pointers, ::testing::Contains(address));
  }
}

TEST_F(Driver, APreparedRunOnlyLaunches) {
  for (const Problem& problem : samples()) {
    SCOPED_TRACE(problem.describe());
    recording::reset();
    Staged staged(gpu_, problem);
    segfold_prepared* prepared = nullptr;
    size_t bytes = 0;
    ASSERT_EQ(segfold_prepare(&staged.call, nullptr, &prepared), SEGFOLD_OK)
        << segfold_last_error();
    EXPECT_GT(count(recording::take_events(), "cuModuleLoadDataEx"), 0);
    EXPECT_EQ(segfold_workspace_size(prepared, &staged.call, &bytes), SEGFOLD_OK);
    EXPECT_EQ(staged.run(prepared, bytes), SEGFOLD_OK) << segfold_last_error();
    const std::vector<Event> events = recording::take_events();
    EXPECT_FALSE(events.empty());
    for (const Event& event : events) EXPECT_EQ(event.function, "cuLaunchKernel");
    segfold_prepared_free(prepared);
  }
}

TEST_F(Driver, AnEagerCallAllocatesAtMostOnceAndNeverWaits) {
  for (const Problem& problem : samples()) {
    SCOPED_TRACE(problem.describe());
    Staged staged(gpu_, problem);
    const std::vector<Event> events = events_of(staged);
    EXPECT_LE(count(events, "cuMemAllocFromPoolAsync"), 1);
    EXPECT_EQ(count(events, "cuStreamSynchronize"), 0);
  }
}

TEST_F(Driver, ValidationReadsBackAndWaits) {
  Problem problem = long_sum();
  problem.options.validate = true;
  Staged staged(gpu_, problem);
  staged.run();  // Its verdict means nothing, as no kernel ran.
  const std::vector<Event> events = recording::take_events();
  EXPECT_GT(count(events, "cuMemcpyDtoHAsync"), 0);
  EXPECT_GE(count(events, "cuStreamSynchronize"), count(events, "cuMemcpyDtoHAsync"));
}

TEST_F(Driver, SmallReferenceCasesTakeAtMostThreeLaunches) {
  const HostTensor truths = tensor(kBool, {3, 2}, {1, 1, 1, 0, 0, 0});
  const std::vector<Problem> problems = {
      {SEGFOLD_UNSORTED_SEGMENT_MIN, {filled(kF32, {4, 5, 3}, 1), tensor(kI32, {3, 0, 1, -1})}, 4},
      {SEGFOLD_UNSORTED_SEGMENT_MIN, {filled(kF32, {4, 7, 2}, 1), tensor(kI64, {3, 0, 1, -1})}, 6},
      {SEGFOLD_UNSORTED_SEGMENT_SUM, {tensor(kF32, {1, 2, 4}), tensor(kI32, {1, 0, 1})}, 2},
      {SEGFOLD_SEGMENT_MAX, {filled(kF16, {96}, 1), filled(kI32, {96}, 2)}, 5},
      {.op = SEGFOLD_REDUCE_ANY, .inputs = {truths}, .axes = {0}},
      {.op = SEGFOLD_REDUCE_ANY, .inputs = {truths}, .axes = {1}},
      {SEGFOLD_EQUAL_COUNT, {tensor(kI32, {1, 20, 5}), tensor(kI32, {2, 20, 5})}},
      {SEGFOLD_UPPER_BOUND, {filled(kI32, {2, 5}, 1), filled(kI32, {2, 3}, 1)}},
  };
  for (Problem problem : problems) {
    problem.prepared = true;
    Staged staged(gpu_, problem);
    EXPECT_THAT(count(events_of(staged), "cuLaunchKernel"),
                AllOf(::testing::Ge(1), ::testing::Le(3)))
        << problem.describe();
  }
}

TEST_F(Driver, ModulesLoadOnceForEachDeviceAndAgainAfterAReset) {
  Staged staged(gpu_, long_sum());
  const int64_t modules = count(events_of(staged), "cuModuleLoadDataEx");
  EXPECT_GT(modules, 0);
  EXPECT_EQ(count(events_of(staged), "cuModuleLoadDataEx"), 0);

  StandIn second(1);
  Staged elsewhere(second, long_sum());
  EXPECT_EQ(count(events_of(elsewhere), "cuModuleLoadDataEx"), modules);

  recording::reset();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] { EXPECT_EQ(segfold_run(&staged.call, nullptr), SEGFOLD_OK); });
  }
  threads.clear();
  EXPECT_EQ(count(recording::take_events(), "cuModuleLoadDataEx"), modules);
}

TEST_F(Driver, AResetMakesNoSecondPool) {
  Staged staged(gpu_, long_sum());
  events_of(staged);
  const int pools = recording::live_pools();
  recording::reset();
  EXPECT_EQ(count(events_of(staged), "cuMemAllocFromPoolAsync"), 1);
  EXPECT_EQ(recording::live_pools(), pools);
}

TEST_F(Driver, ManagedMemoryIsUsedOnTheGpuThatItsIdNames) {
  StandIn second(1);
  Staged staged(second, long_sum());
  staged.inputs[0].device.device_type = kDLCUDAManaged;
  EXPECT_EQ(events_of(staged).at(0).context, recording::primary_context(1));
}

TEST_F(Driver, AnyFailingLaunchEndsTheCallWithAnError) {
  Staged staged(gpu_, long_sum());
  const int64_t launches = count(events_of(staged), "cuLaunchKernel");
  ASSERT_GT(launches, 1);
  for (int successes = 0; successes < launches; ++successes) {
    recording::inject_failure("cuLaunchKernel", CUDA_ERROR_LAUNCH_FAILED, successes);
    EXPECT_EQ(staged.run(), SEGFOLD_DEVICE_ERROR);
    EXPECT_THAT(segfold_last_error(), AllOf(HasSubstr("segment_sum"), HasSubstr("launch"),
                                            HasSubstr("the driver's own words")));
    EXPECT_EQ(count(recording::take_events(), "cuLaunchKernel"), successes + 1);
  }
}

TEST_F(Driver, AFailedLoadOrAllocationIsReportedAndCanBeRetried) {
  Staged staged(gpu_, long_sum());
  recording::inject_failure("cuModuleLoadDataEx", CUDA_ERROR_INVALID_PTX);
  EXPECT_EQ(staged.run(), SEGFOLD_DEVICE_ERROR);
  EXPECT_THAT(segfold_last_error(), HasSubstr("compute capability 8.0"));
  recording::inject_failure("cuMemAllocFromPoolAsync", CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(staged.run(), SEGFOLD_OUT_OF_MEMORY);
  EXPECT_THAT(segfold_last_error(), HasSubstr(" bytes"));
  EXPECT_EQ(staged.run(), SEGFOLD_OK);
}

TEST_F(Driver, ASortThatCannotRunIsAnError) {
  Staged staged(gpu_, {SEGFOLD_GROUP_SEGMENTS, {filled(kI32, {core::kFewIds + 1}, 0)}, 2});
  EXPECT_EQ(staged.run(), SEGFOLD_DEVICE_ERROR);
  EXPECT_THAT(segfold_last_error(), AllOf(HasSubstr("sort"), HasSubstr("driver")));
}

TEST_F(Driver, AMissingGpuIsNamed) {
  StandIn missing(recording::kDevices);
  EXPECT_EQ(Staged(missing, long_sum()).run(), SEGFOLD_NO_DEVICE);
  EXPECT_THAT(segfold_last_error(), HasSubstr("no CUDA device 2"));
}

using DriverDeathTest = Driver;

TEST_F(DriverDeathTest, ADriverThatDoesNotStartIsReportedAndCanBeRetried) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a fresh process
  const auto child = [&] {
    Staged staged(gpu_, long_sum());
    recording::inject_failure("cuInit", CUDA_ERROR_NO_DEVICE);
    const segfold_status first = staged.run();
    std::fputs(segfold_last_error(), stderr);
    recording::reset();
    std::exit(staged.run() == SEGFOLD_OK ? first : 0);  // NOLINT(concurrency-mt-unsafe)
  };
  EXPECT_EXIT(child(), ::testing::ExitedWithCode(SEGFOLD_NO_DEVICE), "driver did not start");
}

TEST_F(DriverDeathTest, AForkedChildIsRefusedCudaYetComputesAndExits) {
  GTEST_FLAG_SET(death_test_style, "fast");  // a plain fork
  Staged staged(gpu_, long_sum());
  ASSERT_EQ(staged.run(), SEGFOLD_OK);
  const auto child = [&] {
    const segfold_status status = staged.run();
    std::fputs(segfold_last_error(), stderr);
    const bool computes = Staged(*find_device(kDLCPU), long_sum()).run() == SEGFOLD_OK;
    std::exit(computes ? status : 0);  // NOLINT(concurrency-mt-unsafe)
  };
  EXPECT_EXIT(child(), ::testing::ExitedWithCode(SEGFOLD_NO_DEVICE), "forked");
}

}  // namespace
}  // namespace segfold::test

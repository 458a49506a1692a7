// Threads and fork.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <latch>
#include <thread>

#include "tests/contract/fixture.hpp"

namespace segfold::test {
namespace {

// Large enough to be shared between threads.
Problem threaded(segfold_operator op, Random& random) {
  Problem problem = sample(op, types_for(op)[0], 6000, 100, random);
  problem.options.threads = 3;
  return problem;
}

void on_threads(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(body, i);
}

bool computes(Staged& staged) {
  return staged.run() == SEGFOLD_OK && staged.problem().check(staged.fetch()).empty();
}

using ConcurrentCalls = DeviceTest;
SEGFOLD_ON_EVERY_DEVICE(ConcurrentCalls);

TEST_P(ConcurrentCalls, OfDifferentOperators) {
  const std::array operators = {SEGFOLD_UNSORTED_SEGMENT_SUM, SEGFOLD_SEGMENT_MAX,
                                SEGFOLD_GROUP_SEGMENTS,       SEGFOLD_REDUCE_ANY,
                                SEGFOLD_EQUAL_COUNT,          SEGFOLD_UPPER_BOUND};
  std::latch ready(operators.size());
  on_threads(operators.size(), [&](int thread) {
    Random own(thread);
    Staged staged(device(), threaded(operators.at(thread), own));
    ready.arrive_and_wait();
    for (int round = 0; round < (on_cpu() ? 20 : 2); ++round) {
      ASSERT_TRUE(computes(staged)) << staged.problem().describe();
    }
  });
}

TEST_P(ConcurrentCalls, OfOnePreparedOperator) {
  const Problem problem = threaded(SEGFOLD_UNSORTED_SEGMENT_MEAN, random);
  const PreparedHandle prepared = Staged(device(), problem).prepare();
  const Numbers expected = compute(problem)[0].values();
  on_threads(4, [&](int /*thread*/) {
    Staged staged(device(), problem);
    for (int round = 0; round < (on_cpu() ? 10 : 2); ++round) {
      ASSERT_EQ(staged.run(prepared.get(), staged.workspace_size(prepared.get())), SEGFOLD_OK);
      ASSERT_EQ(staged.fetch()[0].values(), expected);
    }
  });
}

TEST(Threads, EachHasItsOwnLastError) {
  std::latch failed(4);
  on_threads(4, [&](int thread) {
    const segfold_call call = {.size = sizeof call, .op = 1000 + thread};
    const segfold_status status = segfold_run(&call, nullptr);
    failed.arrive_and_wait();
    expect_refusal(status, SEGFOLD_INVALID_ARGUMENT, {std::to_string(1000 + thread)});
  });
}

TEST(Threads, TheDefaultCountCanBeSetAndRestored) {
  const int32_t initial = segfold_get_threads();
  EXPECT_GE(initial, 1);
  ASSERT_EQ(segfold_set_threads(initial + 5), SEGFOLD_OK);
  expect_refusal(segfold_set_threads(-1), SEGFOLD_INVALID_ARGUMENT, {"threads", "-1"});
  EXPECT_EQ(segfold_get_threads(), initial + 5);
  ASSERT_EQ(segfold_set_threads(0), SEGFOLD_OK);
  EXPECT_EQ(segfold_get_threads(), initial);
}

// The child runs its exit handlers, which is where a pool's lost threads are waited for. The alarm
// turns a hang into a failure.
int status_of_child(Staged& staged) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    std::exit(computes(staged) ? 0 : 1);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child ? status : -1;
}

TEST(Fork, TheChildComputesAndExitsAfterThePoolHasRun) {
  Random random(1);
  Staged staged(*find_device(kDLCPU), threaded(SEGFOLD_UNSORTED_SEGMENT_SUM, random));
  ASSERT_TRUE(computes(staged));
  EXPECT_EQ(status_of_child(staged), 0);
  EXPECT_TRUE(computes(staged));
}

TEST(Fork, TheChildComputesAndExitsThoughAnotherThreadWasInACall) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer's own allocator can be left locked by such a fork";
#endif
  Random random(1);
  const Problem problem = threaded(SEGFOLD_SEGMENT_SUM, random);
  Staged staged(*find_device(kDLCPU), problem);
  Staged background(*find_device(kDLCPU), problem);
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) ASSERT_EQ(background.run(), SEGFOLD_OK);
  });
  for (int round = 0; round < 20; ++round) ASSERT_EQ(status_of_child(staged), 0);
}

}  // namespace
}  // namespace segfold::test

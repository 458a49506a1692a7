// Faults planted in the library's own PTX must be found, or passing on the interpreter says little.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/gpu/recording_driver.hpp"
#include "tests/support/problem.hpp"
#include "tests/support/random.hpp"

namespace segfold::test {
namespace {

Problem reduction(segfold_operator op, const char* variant, int64_t width) {
  Random random(1);
  return {.op = op,
          .inputs = {random.normal(kF32, {3000, width}, 0, 1),
                     sorted(random.integers(kI32, {3000}, 0, 4))},
          .num_segments = 5,
          .options = {.variant = variant}};
}

class Planted : public ::testing::Test {
 protected:
  void TearDown() override { recording::plant_fault("", ""); }

  // The problem is solved rightly until `text` is replaced.
  static void expect_found(const Problem& problem, const char* text, const char* replacement,
                           const char* report) {
    Staged staged(*find_device(kDLCUDA), problem);
    recording::plant_fault("", "");
    ASSERT_EQ(staged.run(), SEGFOLD_OK) << segfold_last_error();
    ASSERT_EQ(problem.check(staged.fetch()), "");
    recording::plant_fault(text, replacement);
    ASSERT_EQ(staged.run(), SEGFOLD_DEVICE_ERROR);
    EXPECT_THAT(segfold_last_error(), ::testing::HasSubstr(report));
  }

  const Problem tree_ = reduction(SEGFOLD_SEGMENT_SUM, "cuda.few", 1);
  const Problem vectors_ = reduction(SEGFOLD_SEGMENT_SUM, "cuda.vector", 16);
};

TEST_F(Planted, AMissingBarrier) { expect_found(tree_, "bar.sync", "//", "a race in shared"); }

TEST_F(Planted, AMissingBarrierInTheSort) {
  const Problem grouping = {SEGFOLD_GROUP_SEGMENTS, {Random(1).integers(kI32, {9000}, 0, 8)}, 9};
  expect_found(grouping, "bar.sync", "//", "a race in shared");
}

TEST_F(Planted, AStrayRead) {
  expect_found(tree_, "ld.global.nc.b32", "ld.global.nc.b32 +4", "a stray access to global");
}

TEST_F(Planted, AMisalignedVectorLoad) {
  expect_found(vectors_, "ld.global.nc.v4.b32", "ld.global.nc.v4.b32 +4", "a misaligned access");
}

TEST_F(Planted, AnUnknownInstruction) {
  expect_found(tree_, "add.rn.f32", "add.rz.f32", "unknown instruction, in add.rz.f32");
}

TEST_F(Planted, SharedMemoryCountedFromZero) {
  expect_found(tree_, "%at, sgf_shared", "%at, 0", "a stray access to shared");
}

TEST_F(Planted, APlainLoadBeforeASharedAtomic) {
  expect_found(reduction(SEGFOLD_UNSORTED_SEGMENT_MIN, "cuda.shared", 1), "atom.shared.min",
               "ld.shared.b32 _, [%at]; atom.shared.min", "a race in shared");
}

TEST_F(Planted, AConstantLoadOfTheOutput) {
  const Problem any = {.op = SEGFOLD_REDUCE_ANY,
                       .inputs = {filled(kBool, {3000}, 0)},
                       .options = {.variant = "cuda.block"}};
  expect_found(any, "ld.global.b8", "ld.global.nc.b8", "writes what is taken as constant");
}

// What docs/cuda.md says of subnormals.
TEST(Atomics, OnlyANondeterministicSumFlushesSubnormals) {
  Problem problem = {
      SEGFOLD_UNSORTED_SEGMENT_SUM, {filled(kF32, {8192}, 0x1p-149), filled(kI32, {8192}, 0)}, 1};
  for (const bool deterministic : {true, false}) {
    problem.options.deterministic = deterministic;
    Staged staged(*find_device(kDLCUDA), problem);
    ASSERT_EQ(staged.run(), SEGFOLD_OK) << segfold_last_error();
    EXPECT_EQ(staged.fetch()[0].get(0), deterministic ? 0x1p-136 : 0);
  }
}

}  // namespace
}  // namespace segfold::test

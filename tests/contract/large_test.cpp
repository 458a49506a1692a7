// Tensors past 2^31 elements and bytes. They are zeros but for a few marks, which on CPU costs
// little memory, as pages that are only read are shared.
#include "tests/contract/fixture.hpp"
#include "tests/contract/segments.hpp"

namespace segfold::test {
namespace {

constexpr int64_t kHuge = (int64_t{1} << 31) + 1001;

class Large : public DeviceTest {
 protected:
  // Replaces a staged tensor by a dense one of zeros.
  void enlarge(DLTensor& tensor, const Extents& shape) {
    const size_t bytes = Shape(shape).elements() * tensor.dtype.bits / 8;
    std::byte* memory = memory_.emplace_back(device().allocate(bytes, Edge::end)).get();
    const std::vector<std::byte> zeros(on_cpu() ? 0 : 1 << 26);
    for (size_t done = 0; !on_cpu() && done < bytes; done += zeros.size()) {
      device().write(memory + done, std::span(zeros).first(std::min(zeros.size(), bytes - done)));
    }
    tensor.data = memory;
    tensor.ndim = static_cast<int32_t>(shape.size());
    tensor.shape = shapes_.emplace_back(shape).data();
  }

  static std::byte* address(const DLTensor& tensor, int64_t position) {
    return static_cast<std::byte*>(tensor.data) + (position * tensor.dtype.bits / 8);
  }

  static void put(const DLTensor& to, int64_t position, const Numbers& values) {
    device().write(address(to, position), tensor(to.dtype, values).storage());
  }

  static Numbers take(const DLTensor& from, int64_t position, int64_t count) {
    HostTensor values(from.dtype, {count});
    device().read(values.storage(), address(from, position));
    return values.values();
  }

  static Numbers result(Staged& staged) {
    EXPECT_EQ(staged.run(), SEGFOLD_OK) << segfold_last_error();
    return staged.fetch()[0].values();
  }

  void release() { memory_.clear(); }

 private:
  std::vector<Memory> memory_;
  std::vector<Extents> shapes_;
};
INSTANTIATE_TEST_SUITE_P(, Large, testing::Values(kDLCPU, kDLCUDA), device_name);

TEST_P(Large, TheLastRowLiesPast2To31Elements) {
  constexpr int64_t kRows = 8'400'000;
  for (const DLDataType type : {kF32, kU8}) {
    for (const Way way : kWays) {
      Staged staged(device(),
                    segment_problem(way, Reducer::max, filled(type, {1, 256}, 0), {{1}}, random));
      enlarge(staged.inputs[0], {kRows, 256});
      put(staged.inputs[0], (kRows - 1) * 256, Numbers(256, 1));
      if (way.gather) {
        put(staged.inputs[2], 0, {kRows - 1});
      } else if (way.form == Form::csr) {
        put(staged.inputs[1], 1, {kRows});
      } else {
        enlarge(staged.inputs[1], {kRows});
      }
      EXPECT_EQ(result(staged), Numbers(256, 1)) << staged.problem().describe();
      release();
    }
  }
}

TEST_P(Large, TheLastSegmentLiesPast2To31Elements) {
  constexpr int64_t kSegments = 8'400'000;
  for (const segfold_operator op : {SEGFOLD_UNSORTED_SEGMENT_MIN, SEGFOLD_SEGMENT_MIN}) {
    Staged staged(device(), {op, {filled(kU8, {1, 256}, 3), tensor(kI32, {kSegments - 1})}, 1});
    enlarge(staged.outputs[0], {kSegments, 256});
    staged.call.num_segments = kSegments;
    ASSERT_EQ(staged.run(), SEGFOLD_OK) << segfold_last_error();
    EXPECT_EQ(take(staged.outputs[0], ((kSegments - 1) * 256) - 1, 2), (Numbers{255, 3}));
    release();
  }
}

TEST_P(Large, AsManyRowsAsTheLimitAllows) {
  Staged staged(device(), {SEGFOLD_CSR_SEGMENT_SUM,
                           {tensor(kI8, {0}), tensor(kI64, {0, kInt32Max - 1, kInt32Max})}});
  enlarge(staged.inputs[0], {kInt32Max});
  put(staged.inputs[0], 0, {1});
  put(staged.inputs[0], kInt32Max - 2, {2, 4});
  EXPECT_EQ(result(staged), (Numbers{3, 4}));
}

TEST_P(Large, AnyFindsTheLastElement) {
  Staged whole(device(), {SEGFOLD_REDUCE_ANY, {tensor(kBool, {0})}});
  enlarge(whole.inputs[0], {kHuge});
  EXPECT_EQ(result(whole), Numbers{0});
  put(whole.inputs[0], kHuge - 1, {1});
  EXPECT_EQ(result(whole), Numbers{1});
  release();

  for (const int32_t axis : {0, 1}) {
    Staged staged(device(), {SEGFOLD_REDUCE_ANY, {filled(kBool, {3, 3}, 0)}, 0, {axis}});
    enlarge(staged.inputs[0], axis == 0 ? Extents{kHuge, 3} : Extents{3, kHuge});
    put(staged.inputs[0], (3 * kHuge) - 1, {1});
    EXPECT_EQ(result(staged), (Numbers{0, 0, 1}));
    release();
  }
}

TEST_P(Large, ACountPast2To31) {
  Staged staged(device(), {.op = SEGFOLD_EQUAL_COUNT,
                           .inputs = {tensor(kI8, {0}), tensor(kI8, {0})},
                           .count_type = kI64});
  enlarge(staged.inputs[0], {kHuge});
  enlarge(staged.inputs[1], {kHuge});
  put(staged.inputs[1], kHuge - 1, {1});
  EXPECT_EQ(result(staged), Numbers{kHuge - 1});
}

TEST_P(Large, ATableAsLongAsTheLimitAllows) {
  Staged staged(device(), {SEGFOLD_UPPER_BOUND, {tensor(kI8, {0}), tensor(kI8, {-1, 0, 1, 2})}});
  enlarge(staged.inputs[0], {kInt32Max});
  put(staged.inputs[0], kInt32Max - 2, {1, 2});
  EXPECT_EQ(result(staged), (Numbers{0, kInt32Max - 2, kInt32Max - 1, kInt32Max}));
}

TEST_P(Large, QueriesPast2To31) {
  Staged staged(device(), {SEGFOLD_UPPER_BOUND, {tensor(kI8, {0, 5}), tensor(kI8, {0})}});
  enlarge(staged.inputs[1], {kHuge});
  enlarge(staged.outputs[0], {kHuge});
  put(staged.inputs[1], kHuge - 1, {7});
  ASSERT_EQ(staged.run(), SEGFOLD_OK) << segfold_last_error();
  EXPECT_EQ(take(staged.outputs[0], kHuge - 2, 2), (Numbers{1, 2}));
}

TEST_P(Large, OnesUnderOneIdOnOneThreadDoNotStall) {
  constexpr int64_t kRows = int64_t{1} << 26;
  const HostTensor ones = filled(kF32, {kRows}, 1);
  const HostTensor ids = filled(kI32, {kRows}, 0);
  for (const segfold_operator op : {SEGFOLD_UNSORTED_SEGMENT_SUM, SEGFOLD_SEGMENT_SUM}) {
    expect_reference(
        {.op = op, .inputs = {ones, ids}, .num_segments = 1, .options = {.threads = 1}});
  }
}

}  // namespace
}  // namespace segfold::test

// segfold.hpp as users see it, compiled as C++17.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <vector>

#include "segfold/segfold.hpp"

static_assert(__cplusplus == 201703L);
static_assert(!std::is_constructible_v<segfold::MutableTensor, const std::vector<float>&>);
static_assert(!std::is_constructible_v<segfold::MutableTensor, const float*, segfold::Shape>);
static_assert(!std::is_constructible_v<segfold::MutableTensor, segfold::Tensor>);

namespace {

using testing::ElementsAre;
using Floats = std::vector<float>;
using Ints = std::vector<int32_t>;

template <class Body>
segfold_status status_of(Body body) {
  try {
    body();
  } catch (const segfold::Error& error) {
    return error.status();
  }
  return SEGFOLD_OK;
}

TEST(CppHeader, EachSegmentFunctionCallsItsOwnOperator) {
  const Floats data = {2, 4, 5};
  const Ints ids = {0, 0, 1};
  const std::vector<int64_t> offsets = {0, 2, 3};
  const Ints indices = {1, 0, 1};
  const auto expect = [&](auto unsorted, auto sorted, auto csr, float first) {
    std::vector<Floats> outs(5, Floats(2));
    unsorted(data, ids, 2, outs[0]);
    sorted(data, ids, 2, outs[1]);
    csr(data, offsets, outs[2]);
    sorted(data, ids, indices, 2, outs[3]);
    csr(data, offsets, indices, outs[4]);
    const Floats plain = {first, 5};
    const Floats gathered = {first, 4};
    EXPECT_THAT(outs, ElementsAre(plain, plain, plain, gathered, gathered));
  };
  expect(segfold::unsorted_segment_min, segfold::segment_min, segfold::csr_segment_min, 2);
  expect(segfold::unsorted_segment_max, segfold::segment_max, segfold::csr_segment_max, 4);
  expect(segfold::unsorted_segment_sum, segfold::segment_sum, segfold::csr_segment_sum, 6);
  expect(segfold::unsorted_segment_prod, segfold::segment_prod, segfold::csr_segment_prod, 8);
  expect(segfold::unsorted_segment_mean, segfold::segment_mean, segfold::csr_segment_mean, 3);
}

TEST(CppHeader, TheOtherOperators) {
  Ints order(3);
  Ints offsets(3);
  segfold::group_segments(Ints{1, 0, 1}, 2, order, offsets);
  EXPECT_THAT(order, ElementsAre(1, 0, 2));
  EXPECT_THAT(offsets, ElementsAre(0, 1, 3));

  const std::array<bool, 6> x = {true, true, true, false, false, false};
  std::array<bool, 3> rows{};
  segfold::reduce_any({x, {3, 2}}, {1}, rows);
  EXPECT_THAT(rows, ElementsAre(true, true, false));
  segfold::reduce_all({x, {3, 2}}, {-1}, true, {rows, {3, 1}});
  EXPECT_THAT(rows, ElementsAre(true, false, false));
  bool any = false;
  segfold::reduce_any(x, {}, {&any, {}});
  EXPECT_TRUE(any);

  int64_t count = 0;
  segfold::equal_count(Ints{1, 20, 5}, Ints{2, 20, 5}, {&count, {1}});
  EXPECT_EQ(count, 2);

  Ints places(2);
  segfold::upper_bound(Floats{1, 3, 3}, Floats{3, 0}, places);
  EXPECT_THAT(places, ElementsAre(3, 0));
  segfold::lower_bound(Floats{1, 3, 3}, Floats{3, 0}, places);
  EXPECT_THAT(places, ElementsAre(1, 0));
  EXPECT_EQ(segfold::count_segments(Ints{4, -1}), 5);
}

TEST(CppHeader, ViewsOfStridesDlpackAndHalves) {
  Floats data = {1, 2, 4, 8};
  Floats out(2);
  segfold::segment_sum({data.data(), {2, 2}, {1, 2}}, Ints{0, 0}, 1, {out, {1, 2}});
  EXPECT_THAT(out, ElementsAre(3, 12));

  int64_t length = 2;
  const DLTensor tail = {data.data(), {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &length, nullptr, 8};
  segfold::unsorted_segment_sum(tail, Ints{1, 0}, 2, out);
  EXPECT_THAT(out, ElementsAre(8, 4));

  segfold::Float16 half{};
  segfold::segment_sum(std::vector<segfold::Float16>(2, {0x3c00}), Ints{0, 0}, 1, {&half, {1}});
  EXPECT_EQ(half.bits, 0x4000);
  segfold::Bfloat16 brain{};
  segfold::segment_sum(std::vector<segfold::Bfloat16>(2, {0x3f80}), Ints{0, 0}, 1, {&brain, {1}});
  EXPECT_EQ(brain.bits, 0x4000);

  EXPECT_EQ(segfold::Tensor(data).on_cuda(2).dlpack().device.device_id, 2);
}

// As Eigen's views: it has data() and size() whatever its stride.
template <class T>
struct View {
  struct Iterator {
    T& operator*() const { return *at; }
    void operator++() { at += stride; }
    T* at;
    size_t stride;
  };

  [[nodiscard]] T* data() const { return first; }
  [[nodiscard]] size_t size() const { return count; }
  [[nodiscard]] Iterator begin() const { return {first, stride}; }

  T* first;
  size_t count, stride;
};

// Nothing says how its elements lie.
struct Matrix {
  [[nodiscard]] float* data() const;
  [[nodiscard]] size_t size() const;
};
static_assert(!std::is_constructible_v<segfold::Tensor, Matrix>);
static_assert(!std::is_constructible_v<segfold::Tensor, Matrix, segfold::Shape>);

TEST(CppHeader, OnlyContiguousRangesGoWithoutStrides) {
  Floats data = {1, 2, 4, 8};
  Floats out(1);
  segfold::segment_sum(View<float>{data.data(), 2, 1}, Ints{0, 0}, 1, out);
  EXPECT_THAT(out, ElementsAre(3));

  const View<float> row{data.data(), 2, 2};
  EXPECT_EQ(status_of([&] { return segfold::Tensor(row); }), SEGFOLD_INVALID_ARGUMENT);
  EXPECT_EQ(status_of([&] {
              return segfold::MutableTensor(row, {2, 1});
            }),
            SEGFOLD_INVALID_ARGUMENT);
  Ints extents = {1, 2, 3, 4};
  EXPECT_EQ(status_of([&] {
              return segfold::Shape(View<int32_t>{extents.data(), 2, 2});
            }),
            SEGFOLD_INVALID_ARGUMENT);
}

TEST(CppHeader, Options) {
  const Floats data = {NAN, 3};
  Floats out(2);
  segfold::Options options;
  options.skip_nan = true;
  segfold::segment_min(data, Ints{0, 0}, 2, out, options);
  EXPECT_THAT(out, ElementsAre(3, testing::IsNan()));
  options.empty_value = -1;
  options.drop_large_ids = true;
  segfold::segment_min(data, Ints{0, 2}, 2, out, options);
  EXPECT_THAT(out, ElementsAre(-1, -1));
  options.drop_large_ids = false;
  EXPECT_EQ(status_of([&] {
              segfold::segment_min(data, Ints{0, 2}, 2, out, options);
            }),
            SEGFOLD_INVALID_DATA);
}

TEST(CppHeader, ShapesExplanationsAndPreparedRuns) {
  const Floats data = {1, 2, 4, 8, 16, 32};
  const Ints ids = {1, 0, 1};
  segfold::Call call{SEGFOLD_UNSORTED_SEGMENT_SUM, {segfold::Tensor(data, {3, 2}), ids}, {}, 2};
  const segfold::Shape shape = segfold::output_shape(call);
  EXPECT_TRUE(shape == segfold::Shape(2, 2));
  Floats out(shape.elements());
  call.outputs[0] = segfold::MutableTensor(out, shape);

  segfold::Options options;
  options.variant = segfold::explain(call).variant;
  segfold::Prepared first(call, options);
  const segfold::Prepared moved = std::move(first);
  std::vector<std::byte> workspace(moved.workspace_size(call));
  moved.run(call, workspace.data(), workspace.size());
  EXPECT_THAT(out, ElementsAre(4, 8, 17, 34));
}

TEST(CppHeader, FailuresThrow) {
  Floats out(2);
  EXPECT_THAT(
      [&] {
        segfold::segment_max(Floats{1, 2}, Ints{1, 0}, 2, out);
      },
      testing::ThrowsMessage<segfold::Error>(testing::HasSubstr("position 1")));
  EXPECT_EQ(status_of([&] { return segfold::Tensor(out, {3, 1}); }), SEGFOLD_INVALID_ARGUMENT);
  EXPECT_EQ(status_of([&] {
              return segfold::Tensor(out.data(), {2}, {1, 1});
            }),
            SEGFOLD_INVALID_ARGUMENT);
  EXPECT_EQ(status_of([] { return segfold::Shape(Ints(9, 1)); }), SEGFOLD_LIMIT_EXCEEDED);
  EXPECT_EQ(status_of([] { return segfold::Tuning("no such file"); }), SEGFOLD_BAD_FILE);
}

}  // namespace

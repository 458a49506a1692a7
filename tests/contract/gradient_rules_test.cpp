// The rules of docs/operators.md for gradients.
#include "tests/contract/training.hpp"

namespace segfold::test {
namespace {

using enum Reducer;

constexpr std::array kDifferentiable = {min,    max,       sum,   prod, mean,    var,
                                        stddev, logsumexp, first, last, softmax, log_softmax};

class Gradients : public TrainingTest {};
SEGFOLD_ON_EVERY_DEVICE(Gradients);

// This needs no second statement of any derivative.
TEST_P(Gradients, AgreeWithDifferencesOfTheForwardCall) {
  constexpr Number kStep = 0x1p-20;
  for (const segfold_operator op : segment_operators()) {
    if (!reference::is_backward(op)) continue;
    Problem forward = any_call(operator_of(reference::form_of(op), reference::reducer_of(op)), kF64,
                               Sizes{24, 3, 3});
    forward.options.ddof = 0;
    if (is_quantile(reference::reducer_of(op))) forward.options.empty_value = 0;
    forward.inputs[0] = random.normal(kF64, forward.inputs[0].shape(), 0, 1);
    if (forward.weights) forward.weights = random.normal(kF64, forward.weights->shape(), 3, 0.5);
    const HostTensor upstream = random.normal(kF64, forward.blank_outputs()[0].shape(), 0, 1);
    const Outputs gradients = compute(backward_of(forward, upstream));
    for (size_t input = 0; input < gradients.size(); ++input) {
      const HostTensor direction = random.normal(kF64, gradients[input].shape(), 0, 1);
      const auto moved = [&](Number step) {
        Problem problem = forward;
        HostTensor& x = input == 0 ? problem.inputs[0] : *problem.weights;
        for (int64_t i = 0; i < x.size(); ++i) x.set(i, x.get(i) + (step * direction.get(i)));
        Staged staged(device(), problem);
        EXPECT_EQ(staged.run(), SEGFOLD_OK);
        return staged.fetch()[0].values();
      };
      const Numbers above = moved(kStep);
      const Numbers below = moved(-kStep);
      Number slope = 0;
      for (int64_t i = 0; i < upstream.size(); ++i) {
        if (above[i] != below[i]) slope += upstream.get(i) * (above[i] - below[i]) / (2 * kStep);
      }
      Number expected = 0;
      for (int64_t i = 0; i < direction.size(); ++i)
        expected += gradients[input].get(i) * direction.get(i);
      EXPECT_LE(std::abs(slope - expected), 1e-6 * (1 + std::abs(expected))) << forward.describe();
    }
  }
}

TEST_P(Gradients, ADroppedOrSkippedRowGetsExactlyZero) {
  for (const Reducer reducer : kDifferentiable) {
    for (const DLDataType type : kFloats) {
      const Problem forward{
          .op = operator_of(Form::unsorted, reducer),
          .inputs = {tensor(type, {1, kNan, 4, kNan, 8, kInf}), tensor(kI32, {0, -1, 0, 0, 0, 2})},
          .num_segments = 2,
          .options = {.skip_nan = true}};
      const Extents shape = forward.blank_outputs()[0].shape();
      for (const Number upstream : {kInf, kNan}) {
        Staged staged(device(), backward_of(forward, filled(type, shape, upstream)));
        ASSERT_EQ(staged.run(), SEGFOLD_OK) << segfold_last_error();
        for (const int64_t row : {1, 3, 5})
          EXPECT_EQ(staged.fetch()[0].get(row), 0) << forward.describe() << row;
      }
    }
  }
  const Problem forward{
      SEGFOLD_UNSORTED_SEGMENT_MAX, {tensor(kF32, {1, 2, 4, 8}), tensor(kI32, {0, -1, 1, 2})}, 2};
  expect_values(backward_of(forward, tensor(kF32, {3, 5})), {3, 0, 5, 0});
}

TEST_P(Gradients, AnEmptySegmentPassesNothingOn) {
  for (const Reducer reducer : {min, max, sum, prod, mean, logsumexp, first, last})
    expect_in_every_way(reducer, tensor(kF32, {3}), {0, 1, 0}, {2}, {}, {kInf, 2, kNan});
}

TEST_P(Gradients, TiesShareEquallyAndTheFillIsNone) {
  for (const DLDataType type : kFloats) {
    expect_in_every_way(max, tensor(type, {0, 0, -2}), {3}, {-3, -3, 0}, {.empty_value = 0}, {-6});
    expect_in_every_way(min, tensor(type, {kNan, 1, kNan}), {3}, {2, 0, 2}, {}, {4});
    // More ties than a half type can count.
    expect_in_every_way(min, filled(type, {4096}, 1), {4096}, Numbers(4096, 1), {}, {4096});
  }
}

TEST_P(Gradients, AProductsIsThatOfTheOtherRows) {
  for (const DLDataType type : kFloats)
    expect_in_every_way(prod, tensor(type, {3, 0, 5, 0, 0, 7}), {3, 3}, {0, 15, 0, 0, 0, 0}, {},
                        {1, 1});
  const Problem tiny{
      SEGFOLD_SEGMENT_PROD, {tensor(kF32, {0x1p-100, 0x1p-90}), filled(kI32, {2}, 0)}, 1};
  expect_values(backward_of(tiny, tensor(kF32, {1})), {0x1p-90, 0x1p-100});
}

TEST_P(Gradients, AreZeroWithoutSpreadOrWithOnlyMinusInfinity) {
  for (const DLDataType type : kFloats) {
    expect_in_every_way(stddev, tensor(type, {3, 3, 5}), {2, 1}, {0, 0, 0}, {}, {1, 1});
    const HostTensor masked = filled(type, {2}, -kInf);
    expect_in_every_way(logsumexp, masked, {2}, {0, 0}, {}, {1});
    for (const Reducer reducer : {softmax, log_softmax})
      expect_in_every_way(reducer, masked, {2}, {0, 0}, {}, {1, 2});
  }
}

TEST_P(Gradients, EitherOfASumsMayBeLeftOut) {
  Problem forward{SEGFOLD_SEGMENT_SUM, {tensor(kF32, {2, 3}), tensor(kI32, {0, 0})}, 1};
  forward.weights = tensor(kF32, {5, 7});
  const std::array<Numbers, 2> expected = {{{50, 70}, {20, 30}}};
  for (const int wanted : {0, 1}) {
    Staged staged(device(), backward_of(forward, tensor(kF32, {10})));
    staged.call.outputs[1 - wanted] = nullptr;
    staged.call.result = nullptr;
    ASSERT_EQ(staged.run(), SEGFOLD_OK) << segfold_last_error();
    EXPECT_EQ(staged.fetch()[wanted].values(), expected.at(wanted));
  }
  Staged staged(device(), backward_of(forward, tensor(kF32, {10})));
  staged.call.weights = nullptr;
  expect_refusal(staged.run(), SEGFOLD_INVALID_ARGUMENT, {"d_weights needs weights"});
  staged.call.upstream = nullptr;
  expect_refusal(staged.run(), SEGFOLD_INVALID_ARGUMENT, {"upstream is null"});
}

}  // namespace
}  // namespace segfold::test

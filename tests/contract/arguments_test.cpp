// Bad arguments and limits: a status, a message that says what to change, and nothing written.
#include <algorithm>
#include <cmath>

#include "tests/contract/fixture.hpp"

namespace segfold::test {
namespace {

using Words = std::vector<std::string>;
using Edit = std::function<void(Staged&)>;

Words input_names(segfold_operator op) {
  if (reference::is_segment_reduction(op)) {
    return {"data", reference::form_of(op) == Form::csr ? "offsets" : "ids", "indices"};
  }
  if (op == SEGFOLD_GROUP_SEGMENTS) return {"ids"};
  if (op == SEGFOLD_EQUAL_COUNT) return {"a", "b"};
  return op < SEGFOLD_EQUAL_COUNT ? Words{"x"} : Words{"sorted", "values"};
}

class Arguments : public DeviceTest {
 protected:
  // The edit spoils a valid call, which is then refused both eagerly and when prepared.
  void expect_refused(Problem problem, const Edit& edit, segfold_status status, Words words) {
    SCOPED_TRACE(problem.describe());
    words.emplace_back(segfold_operator_name(problem.op));
    for (const bool prepared : {false, true}) {
      problem.prepared = prepared;
      Staged staged(device(), problem);
      edit(staged);
      expect_refusal(staged.run(), status, words);
      EXPECT_TRUE(staged.outputs_are_untouched());
      EXPECT_TRUE(staged.inputs_are_untouched());
    }
  }

  Problem valid(segfold_operator op) { return sample(op, types_for(op)[0], 6, 3, random); }

  static Problem sum(DLDataType type = kF32) {
    return {SEGFOLD_SEGMENT_SUM, {filled(type, {4, 3}, 1), tensor(kI32, {0, 0, 1, 1})}, 2};
  }

  // Spoils each tensor of each operator in turn.
  void expect_of_every_tensor(const std::function<void(DLTensor&)>& spoil, segfold_status status,
                              Words words) {
    words.emplace_back();
    for (const segfold_operator op : every_operator()) {
      const Problem problem = valid(op);
      for (size_t i = 0; i < problem.inputs.size(); ++i) {
        words.back() = input_names(op)[i] + " ";
        expect_refused(
            problem, [&](Staged& staged) { spoil(staged.inputs.at(i)); }, status, words);
      }
      words.back() = op == SEGFOLD_GROUP_SEGMENTS ? "order " : "out ";
      expect_refused(
          problem, [&](Staged& staged) { spoil(staged.outputs[0]); }, status, words);
    }
  }

  // Gives a tensor another shape, which lasts until the test ends, over a single element.
  void reshape(DLTensor& tensor, const Extents& shape) {
    tensor.ndim = static_cast<int32_t>(shape.size());
    tensor.shape = kept_.emplace_back(shape).data();
    tensor.strides = kept_.emplace_back(shape.size(), 0).data();
  }

  Edit reshape_input(size_t input, const Extents& shape) {
    return [=, this](Staged& staged) { reshape(staged.inputs.at(input), shape); };
  }

 private:
  std::vector<Extents> kept_;
};
SEGFOLD_ON_EVERY_DEVICE(Arguments);

TEST_P(Arguments, MalformedTensors) {
  expect_of_every_tensor([](DLTensor& t) { t.data = nullptr; }, SEGFOLD_INVALID_ARGUMENT, {"null"});
  expect_of_every_tensor([](DLTensor& t) { t.shape = nullptr; }, SEGFOLD_INVALID_ARGUMENT,
                         {"null"});
  expect_of_every_tensor([](DLTensor& t) { t.ndim = -1; }, SEGFOLD_INVALID_ARGUMENT, {"-1"});
  expect_of_every_tensor([&](DLTensor& t) { reshape(t, {-3}); }, SEGFOLD_INVALID_ARGUMENT, {"-3"});
  expect_of_every_tensor([](DLTensor& t) { t.dtype.lanes = 4; }, SEGFOLD_INVALID_TYPE, {"4 lanes"});
  expect_of_every_tensor(
      [](DLTensor& t) {
        t.dtype = {kDLComplex, 64, 1};
      },
      SEGFOLD_INVALID_TYPE, {});
  expect_of_every_tensor(
      [](DLTensor& t) {
        t.device = {kDLMetal, 0};
      },
      SEGFOLD_INVALID_ARGUMENT, {"device"});
}

TEST_P(Arguments, MissingAndSurplusTensors) {
  for (const segfold_operator op : every_operator()) {
    expect_refused(valid(op), [](Staged& s) { s.call.inputs[0] = nullptr; },
                   SEGFOLD_INVALID_ARGUMENT, {input_names(op)[0] + " is null"});
    expect_refused(valid(op), [](Staged& s) { s.call.outputs[0] = nullptr; },
                   SEGFOLD_INVALID_ARGUMENT, {"is null"});
  }
  expect_refused(valid(SEGFOLD_UNSORTED_SEGMENT_MIN),
                 [](Staged& s) { s.call.inputs[2] = s.call.inputs[1]; }, SEGFOLD_INVALID_ARGUMENT,
                 {"inputs[2]", "indices"});
}

TEST_P(Arguments, WrongShapes) {
  const auto expect_shape = [&](const Problem& problem, const Edit& edit, const Words& words) {
    expect_refused(problem, edit, SEGFOLD_INVALID_ARGUMENT, words);
  };
  for (const segfold_operator op : every_operator()) {
    expect_shape(valid(op), [&](Staged& s) { reshape(s.outputs[0], {77}); }, {"shape", "[77]"});
  }
  expect_shape(sum(), reshape_input(1, {5}), {"ids", "[4]", "[5]"});
  expect_shape(sum(), reshape_input(1, {4, 3}), {"ids", "rank 1"});
  expect_shape(sum(), reshape_input(0, {}), {"data", "[]"});
  expect_shape(sum(), [](Staged& s) { s.call.num_segments = -2; }, {"num_segments", "-2"});
  expect_shape(valid(SEGFOLD_UNSORTED_SEGMENT_MAX), reshape_input(1, {3}),
               {"ids", "prefix", "[3]"});
  expect_shape(valid(SEGFOLD_CSR_SEGMENT_MAX), reshape_input(1, {0}), {"offsets", "[0]"});
  expect_shape(valid(SEGFOLD_EQUAL_COUNT), reshape_input(1, {18}), {"b ", "[18]"});
  expect_shape(valid(SEGFOLD_UPPER_BOUND), reshape_input(0, {5, 3}), {"values", "sorted"});
  expect_shape(valid(SEGFOLD_LOWER_BOUND), reshape_input(0, {}), {"sorted", "[]"});
}

TEST_P(Arguments, NothingConvertsSilently) {
  const auto expect_type = [&](const Problem& problem, size_t slot, DLDataType type, Words words) {
    words.push_back(name_of(type));
    const Edit retype = [&](Staged& s) {
      (slot < 3 ? s.inputs.at(slot) : s.outputs[0]).dtype = type;
    };
    expect_refused(problem, retype, SEGFOLD_INVALID_TYPE, words);
  };
  for (const DLDataType type : {kF32, kI16, kU32, kBool}) {
    expect_type(valid(SEGFOLD_UPPER_BOUND), 3, type, {"out", "int32 or int64"});
    expect_type(valid(SEGFOLD_EQUAL_COUNT), 3, type, {"out", "int32 or int64"});
  }
  for (const DLDataType type : {kF32, kBool}) {
    expect_type(sum(), 1, type, {"ids", "integer"});
    expect_type(valid(SEGFOLD_CSR_SEGMENT_SUM), 1, type, {"offsets", "integer"});
  }
  expect_type(valid(SEGFOLD_SEGMENT_PROD), 0, kBool, {"data"});
  expect_type(sum(), 3, kF16, {"out", "float32 or float64"});
  expect_type(sum(), 3, kI32, {"out", "float32"});
  expect_type(valid(SEGFOLD_GROUP_SEGMENTS), 3, kI64, {"order", "int32"});
  expect_type(valid(SEGFOLD_REDUCE_ALL), 3, kU8, {"out", "bool"});
  expect_type(valid(SEGFOLD_EQUAL_COUNT), 1, kBf16, {"b ", " float16"});
  expect_type(valid(SEGFOLD_LOWER_BOUND), 1, kI16, {"values", "float16"});
  for (const DLDataType type : kIntegers) {
    Problem mean = sum(type);
    mean.op = SEGFOLD_SEGMENT_MEAN;
    expect_type(mean, 3, type, {"out", "float64"});
  }
}

TEST_P(Arguments, BadAxes) {
  const auto expect_axes = [&](const Axes& axes, const Words& words) {
    const Edit edit = [&](Staged& staged) {
      staged.call.axes = axes.data();
      staged.call.num_axes = static_cast<int32_t>(axes.size());
    };
    for (const segfold_operator op : kTruths) {
      expect_refused(valid(op), edit, SEGFOLD_INVALID_ARGUMENT, words);
    }
  };
  expect_axes({2}, {"axis 2", "rank 2"});
  expect_axes({-3}, {"axis -3"});
  expect_axes({INT32_MIN}, {"axis -2147483648"});
  expect_axes({0, 0}, {"repeated"});
  expect_axes({1, -1}, {"repeated"});
  expect_refused(valid(SEGFOLD_REDUCE_ANY), [](Staged& s) { s.call.axes = nullptr; },
                 SEGFOLD_INVALID_ARGUMENT, {"axes is null"});
}

TEST_P(Arguments, BadOptions) {
  const auto expect_option = [&](Problem problem, const Options& options, const Words& words) {
    problem.options = options;
    expect_refused(
        problem, [](Staged&) {}, SEGFOLD_INVALID_ARGUMENT, words);
  };
  expect_option(sum(), {.threads = -1}, {"threads", "-1"});
  expect_option(sum(), {.variant = "no such"}, {"variant", "no such"});
  expect_option(valid(SEGFOLD_REDUCE_ANY), {.skip_nan = true}, {"skip_nan"});
  expect_option(sum(), {.ddof = 1}, {"ddof"});
  expect_option(valid(SEGFOLD_REDUCE_ANY), {.empty_value = 0}, {"empty_value"});
  expect_option(sum(kU8), {.empty_value = 256}, {"empty_value", "uint8", "256"});
  expect_option(sum(kU64), {.empty_value = -1}, {"empty_value", "-1"});
  expect_option(sum(kI64), {.empty_value = 0x1p63}, {"empty_value"});
  expect_option(sum(kI32), {.empty_value = 0.5}, {"empty_value", "0.5"});
  expect_option(sum(kI32), {.empty_value = NAN}, {"empty_value"});
  expect_option(sum(kF16), {.empty_value = 1e6}, {"empty_value", "float16"});
}

TEST_P(Arguments, AnOutputMayNotOverlapAnInputOrItself) {
  for (const segfold_operator op : every_operator()) {
    const Problem problem = valid(op);
    for (size_t i = 0; i < problem.inputs.size(); ++i) {
      const Edit onto_last_byte = [&](Staged& staged) {
        staged.outputs[0].data = staged.inputs.at(i).data;
        staged.outputs[0].byte_offset = problem.inputs[i].storage().size() - 1;
      };
      expect_refused(problem, onto_last_byte, SEGFOLD_INVALID_ARGUMENT, {"overlap"});
    }
  }
  expect_refused(sum(),
                 [&](Staged& s) {
                   reshape(s.outputs[0], {2, 3});
                 },
                 SEGFOLD_INVALID_ARGUMENT, {"out", "overlap"});
  expect_refused(valid(SEGFOLD_GROUP_SEGMENTS),
                 [](Staged& s) { s.outputs[1].data = s.outputs[0].data; }, SEGFOLD_INVALID_ARGUMENT,
                 {"order", "offsets", "overlap"});
}

TEST_P(Arguments, TensorsOnTwoDevices) {
  expect_refused(sum(),
                 [](Staged& s) {
                   s.inputs[1].device = {on_cpu() ? kDLCUDA : kDLCPU, 0};
                 },
                 SEGFOLD_INVALID_ARGUMENT, {"ids", "same device"});
}

// The tensors here are one element, broadcast: a call that got past the check would take minutes.
TEST_P(Arguments, Limits) {
  const int64_t too_many = kInt32Max + 1;
  const auto expect_limit = [&](const Problem& problem, const std::vector<Extents>& shapes,
                                const std::string& word) {
    const Edit edit = [&](Staged& staged) {
      for (size_t i = 0; i < shapes.size(); ++i) reshape(staged.inputs.at(i), shapes[i]);
    };
    expect_refused(problem, edit, SEGFOLD_LIMIT_EXCEEDED, {word});
  };
  const std::string limit = std::to_string(kInt32Max);
  expect_limit(sum(), {{too_many, 3}, {too_many}}, limit);
  expect_limit(sum(), {{4, 65536, 32768}}, limit);
  expect_limit(sum(), {{4, INT64_MAX, INT64_MAX}}, "limit");
  expect_limit(sum(), {Extents(9, 1)}, "limit is 8");
  expect_limit(valid(SEGFOLD_UNSORTED_SEGMENT_SUM), {Extents(8, 1), {}}, "limit is 8");
  expect_limit(valid(SEGFOLD_GROUP_SEGMENTS), {{too_many}}, limit);
  expect_limit(valid(SEGFOLD_UPPER_BOUND), {{too_many}}, limit);
  expect_limit(valid(SEGFOLD_EQUAL_COUNT), {{too_many}, {too_many}}, "int64");
  expect_refused(sum(), [&](Staged& s) { s.call.num_segments = too_many; }, SEGFOLD_LIMIT_EXCEEDED,
                 {"num_segments", limit});
}

TEST(Interface, NullPointersUnknownOperatorsAndStructSizes) {
  Random random(1);
  Staged staged(*find_device(kDLCPU), sample(SEGFOLD_SEGMENT_MAX, kF32, 6, 3, random));
  const segfold_call good = staged.call;
  size_t bytes = 0;
  for (const segfold_status status :
       {segfold_run(nullptr, nullptr), segfold_prepare(&good, nullptr, nullptr),
        segfold_output_shape(&good, 0, nullptr, nullptr), segfold_explain(&good, nullptr, nullptr),
        segfold_workspace_size(nullptr, &good, &bytes),
        segfold_run_prepared(nullptr, &good, nullptr, 0),
        segfold_count_segments(nullptr, nullptr, nullptr), segfold_tuning_load(nullptr, nullptr)}) {
    expect_refusal(status, SEGFOLD_INVALID_ARGUMENT, {"null"});
  }
  segfold_prepared_free(nullptr);
  segfold_tuning_free(nullptr);

  for (const int32_t op : {0, -1, SEGFOLD_CSR_SEGMENT_CUMSUM_BACKWARD + 1, INT32_MAX}) {
    staged.call.op = op;
    expect_refusal(staged.run(), SEGFOLD_INVALID_ARGUMENT, {std::to_string(op), "operator"});
    EXPECT_EQ(segfold_operator_name(op), nullptr);
    EXPECT_EQ(segfold_variant_name(op, kF32, kDLCPU, 0, nullptr), nullptr);
  }
  staged.call = good;
  staged.options.size = 0;
  expect_refusal(staged.run(), SEGFOLD_INVALID_ARGUMENT, {"options.size"});
  staged.call.size = 0;
  expect_refusal(segfold_run(&staged.call, nullptr), SEGFOLD_INVALID_ARGUMENT, {"call.size"});
  EXPECT_TRUE(staged.outputs_are_untouched());
}

TEST(Interface, ALargerStructIsTakenIfItsUnknownFieldsAreZero) {
  Random random(1);
  Staged staged(*find_device(kDLCPU), sample(SEGFOLD_SEGMENT_MAX, kF32, 6, 3, random));
  struct {
    segfold_call call;
    int64_t later;
  } call{staged.call, 0};
  struct {
    segfold_options options;
    int64_t later;
  } options{staged.options, 1};
  call.call.size = sizeof call;
  options.options.size = sizeof options;
  expect_refusal(segfold_run(&call.call, &options.options), SEGFOLD_INVALID_ARGUMENT, {"newer"});
  EXPECT_TRUE(staged.outputs_are_untouched());
  options.later = 0;
  EXPECT_EQ(segfold_run(&call.call, &options.options), SEGFOLD_OK);
  EXPECT_FALSE(staged.outputs_are_untouched());
}

TEST(Interface, AnAbsentGpuIsAnErrorAndNeverTheCpu) {
  Random random(1);
  for (const segfold_operator op : every_operator()) {
    Staged staged(*find_device(kDLCPU), sample(op, types_for(op)[0], 6, 3, random));
    for (DLTensor& tensor : staged.inputs) tensor.device = {kDLCUDA, 999};
    for (DLTensor& tensor : staged.outputs) tensor.device = {kDLCUDA, 999};
    const bool built = !variants(SEGFOLD_SEGMENT_SUM, kF32, kDLCUDA).empty();
    expect_refusal(staged.run(), built ? SEGFOLD_NO_DEVICE : SEGFOLD_NOT_BUILT, {"CUDA"});
    EXPECT_TRUE(staged.outputs_are_untouched());
  }
}

}  // namespace
}  // namespace segfold::test

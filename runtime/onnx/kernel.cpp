#include "runtime/onnx/kernel.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>

namespace segfold::onnx {
namespace {

// In the order of core::Type.
constexpr std::array<ONNXTensorElementDataType, core::kTypeCount> kOnnxTypes = {
    ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,   ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,   ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8,   ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32,  ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL};

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

bool is_one(const DLTensor& tensor, core::Type type) {
  return core::find_type(tensor.dtype) == type &&
         std::all_of(tensor.shape, tensor.shape + tensor.ndim, [](int64_t n) { return n == 1; });
}

// Of version 1, for a float result: its largest finite value for min, the lowest for max, or 0.
segfold_scalar first_fill(const core::Operator& op, const DLTensor* out) {
  const auto type = out != nullptr ? core::find_type(out->dtype) : std::nullopt;
  if (!type || !core::info(*type).is_float()) return {};
  if (op.family != core::Family::extreme) return {SEGFOLD_SCALAR_FLOAT, {.f = 0}};
  const core::TypeInfo& info = core::info(*type);
  const int exponent = (1 << (info.bits() - info.mantissa_bits - 2)) - 1;
  const double largest = std::ldexp(2 - std::ldexp(1, -info.mantissa_bits), exponent);
  return {SEGFOLD_SCALAR_FLOAT, {.f = (op.mode & core::kReversed) != 0 ? -largest : largest}};
}

struct Host {
  const OrtApi& api;
  const OrtKernelContext* context;
};

void run_on_host(void* erased, int32_t threads, void (*work)(void*), void* job) {
  const Host& host = *static_cast<const Host*>(erased);
  auto call = [=] { work(job); };
  const auto each = [](void* body, size_t) { (*static_cast<decltype(call)*>(body))(); };
  // If this fails, the caller does the work.
  host.api.ReleaseStatus(host.api.KernelContext_ParallelFor(host.context, each, threads, 0, &call));
}

}  // namespace

Kernel::Kernel(const core::Operator& op, const OrtApi& api, const OrtKernelInfo* node)
    : api(api), op_(op) {
  call_.op = core::number_of(op);
  for (const core::Option& option : core::kOptions) {
    int64_t value = 0;
    if (option.kind == core::Option::Kind::axes) {
      read_axes(node, option.name);
    } else if (option.kind == core::Option::Kind::scalar) {
      auto* home = reinterpret_cast<char*>(&options_);
      read_scalar(node, option.name, *reinterpret_cast<segfold_scalar*>(home + option.offset));
    } else if (option.kind == core::Option::Kind::real) {
      segfold_scalar real{};
      read_scalar(node, option.name, real);
      if (real.kind != SEGFOLD_SCALAR_FLOAT) real.value.f = static_cast<double>(real.value.i);
      option.set(call_, options_, real.value.i);
    } else if (found(api.KernelInfoGetAttribute_int64(node, option.name, &value))) {
      if (option.kind != core::Option::Kind::int64) {
        value = std::clamp<int64_t>(value, INT32_MIN, INT32_MAX);
      }
      option.set(call_, options_, value);
    }
  }
  if (call_.num_segments != 0) refuse("num_segments must be the last input, and no attribute");
  read_version(node);
}

// ONNX Runtime keeps one definition of a name, whatever the domain's version, so the node says it.
// One of version 1 does not, and gets as options what were then the defaults.
void Kernel::read_version(const OrtKernelInfo* node) {
  int64_t version = 0;
  if (!found(api.KernelInfoGetAttribute_int64(node, "version", &version))) version = 1;
  if (version == 2) return;
  if (version != 1) refuse("version must be 1 or 2; a later one needs a later library");
  if (op_.takes("drop_large_ids") && options_.validate == 0) options_.drop_large_ids = 1;
  has_first_fill_ = options_.skip_nan != 0 && options_.empty_value.kind == SEGFOLD_SCALAR_NONE &&
                    op_.takes("empty_value") && !op_.identity && !op_.has(core::kUpstream);
}

void Kernel::check(OrtStatus* status) const {
  if (status != nullptr) throw Failure{status};
}

void Kernel::check(segfold_status status) const {
  if (status == SEGFOLD_OK) return;
  const bool is_ours = status == SEGFOLD_OUT_OF_MEMORY || status == SEGFOLD_INTERNAL_ERROR;
  throw Failure{api.CreateStatus(is_ours ? ORT_FAIL : ORT_INVALID_ARGUMENT, segfold_last_error())};
}

void Kernel::refuse(const char* message) const {
  const std::string text = std::string(op_.name) + ": " + message;
  throw Failure{api.CreateStatus(ORT_INVALID_ARGUMENT, text.c_str())};
}

// To ask for an attribute that the node lacks is an error.
bool Kernel::found(OrtStatus* status) const {
  const bool is_there = status == nullptr;
  api.ReleaseStatus(status);
  return is_there;
}

void Kernel::read_axes(const OrtKernelInfo* node, const char* name) {
  size_t count = 0;
  if (!found(api.KernelInfoGetAttributeArray_int64(node, name, nullptr, &count))) return;
  std::vector<int64_t> axes(count);
  check(api.KernelInfoGetAttributeArray_int64(node, name, axes.data(), &count));
  for (const int64_t axis : axes) axes_.push_back(std::clamp<int64_t>(axis, INT32_MIN, INT32_MAX));
  call_.axes = axes_.data();
  call_.num_axes = static_cast<int32_t>(count);
}

// A tensor, as a float attribute has only 32 bits.
void Kernel::read_scalar(const OrtKernelInfo* node, const char* name,
                         segfold_scalar& scalar) const {
  OrtAllocator* allocator = nullptr;
  OrtValue* value = nullptr;
  check(api.GetAllocatorWithDefaultOptions(&allocator));
  if (float plain = 0; found(api.KernelInfoGetAttribute_float(node, name, &plain))) {
    scalar = {SEGFOLD_SCALAR_FLOAT, {.f = plain}};
  } else if (found(api.KernelInfoGetAttribute_int64(node, name, &scalar.value.i))) {
    scalar.kind = SEGFOLD_SCALAR_INT;
  } else if (found(api.KernelInfoGetAttribute_tensor(node, name, allocator, &value))) {
    const Owned<OrtValue> owned(value, api.ReleaseValue);
    Tensor tensor;
    borrow(value, tensor);
    scalar.kind = is_one(tensor.view, core::Type::f64)   ? SEGFOLD_SCALAR_FLOAT
                  : is_one(tensor.view, core::Type::u64) ? SEGFOLD_SCALAR_UINT
                                                         : SEGFOLD_SCALAR_NONE;
    if (scalar.kind == SEGFOLD_SCALAR_NONE) {
      refuse("empty_value must be a number, or a tensor of one float64 or uint64");
    }
    std::memcpy(&scalar.value, tensor.view.data, sizeof scalar.value);
  }
}

// Null for null. An unknown type is left for the call to refuse.
const DLTensor* Kernel::borrow(const OrtValue* value, Tensor& into) const {
  if (value == nullptr) return nullptr;
  OrtTensorTypeAndShapeInfo* info = nullptr;
  check(api.GetTensorTypeAndShape(value, &info));
  const Owned<OrtTensorTypeAndShapeInfo> owned(info, api.ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType element{};
  size_t rank = 0;
  void* data = nullptr;
  check(api.GetTensorElementType(info, &element));
  check(api.GetDimensionsCount(info, &rank));
  into.shape.resize(rank);
  check(api.GetDimensions(info, into.shape.data(), rank));
  check(api.GetTensorMutableData(const_cast<OrtValue*>(value), &data));
  const size_t type = std::ranges::find(kOnnxTypes, element) - kOnnxTypes.begin();
  into.view = {.data = data,
               .device = {kDLCPU, 0},
               .ndim = static_cast<int32_t>(rank),
               .dtype = type < kOnnxTypes.size() ? core::kTypes[type].dlpack() : DLDataType{},
               .shape = into.shape.data()};
  return &into.view;
}

int64_t Kernel::num_segments(const DLTensor* given, const segfold_call& call) const {
  if (given != nullptr) {
    if (!is_one(*given, core::Type::i64)) refuse("num_segments must be one int64");
    return *static_cast<const int64_t*>(given->data);
  }
  int64_t count = 0;
  if (op_.takes("num_segments")) {
    check(segfold_count_segments(call.inputs[op_.key_slot()], nullptr, &count));
  }
  return count;
}

void Kernel::compute(OrtKernelContext* context) const {
  size_t inputs = 0;
  size_t outputs = 0;
  check(api.KernelContext_GetInputCount(context, &inputs));
  check(api.KernelContext_GetOutputCount(context, &outputs));

  segfold_call call = call_;
  std::array<Tensor, core::kTensors + 1> tensors;
  const auto input = [&](size_t index, Tensor& into) {
    const OrtValue* value = nullptr;
    if (index < inputs) check(api.KernelContext_GetInput(context, index, &value));
    return borrow(value, into);
  };
  for (int slot = 0; slot < core::kInputs; ++slot) {
    core::tensor_at(call, slot) = input(slot, tensors[slot]);
  }
  call.num_segments = num_segments(input(core::kInputs, tensors.back()), call);

  // An output's type is the one that the graph gives it.
  for (int index = 0; index < static_cast<int>(outputs); ++index) {
    int32_t rank = 0;
    std::array<int64_t, SEGFOLD_MAX_RANK> shape{};
    OrtValue* value = nullptr;
    check(segfold_output_shape(&call, index, &rank, shape.data()));
    check(api.KernelContext_GetOutput(context, index, shape.data(), rank, &value));
    const int slot = core::kInputs + index;
    core::tensor_at(call, slot) = borrow(value, tensors[slot]);
  }

  Host host{api, context};
  segfold_options options = options_;
  if (has_first_fill_) options.empty_value = first_fill(op_, core::tensor_at(call, core::kInputs));
  options.pool = {run_on_host, &host};
  check(segfold_run(&call, &options));
}

}  // namespace segfold::onnx

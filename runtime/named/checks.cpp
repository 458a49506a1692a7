#include "runtime/named/checks.hpp"

#include "runtime/exec/error.hpp"

namespace segfold::named {
namespace {

using core::fail;

bool matches(const Pattern& pattern, const DLTensor& tensor) {
  if (pattern.rank == kFree) return true;
  if (tensor.ndim != pattern.rank || (tensor.ndim > 0 && tensor.shape == nullptr)) return false;
  for (int axis = 0; axis < pattern.rank; ++axis) {
    if (pattern.extents[axis] != kFree && pattern.extents[axis] != tensor.shape[axis]) return false;
  }
  return true;
}

void check_shape(const Pattern& pattern, const DLTensor& tensor, const char* name) {
  if (matches(pattern, tensor)) return;
  core::Tensor given;
  core::read_tensor(tensor, core::type_of(tensor, name), name, given);  // it may have no shape
  fail(SEGFOLD_INVALID_ARGUMENT, name, " must have shape ", to_string(pattern), ", but has ",
       given.shape);
}

void check_type(const DLTensor* tensor, uint32_t types, const char* name) {
  if (tensor == nullptr) fail(SEGFOLD_INVALID_ARGUMENT, name, " is null");
  core::type_of(*tensor, name, types);
}

void check_device(const DLTensor& tensor, DLDeviceType device, const char* name) {
  if (core::device_of(tensor, name).device_type == device) return;
  fail(SEGFOLD_INVALID_ARGUMENT, name, " must be on ",
       device == kDLCPU ? "the CPU" : "a CUDA device",
       ", which the kernel was built for, but has device type ", +tensor.device.device_type);
}

}  // namespace

std::string to_string(const Pattern& pattern) {
  std::string text = pattern.rank == kFree ? "[..." : "[";
  for (int axis = 0; axis < pattern.rank; ++axis) {
    text += axis > 0 ? ", " : "";
    text += pattern.extents[axis] == kFree ? "?" : std::to_string(pattern.extents[axis]);
  }
  return text + "]";
}

core::Signature check_call(const Description& kernel, const segfold_call& call) {
  for (int slot = 0; slot < core::kTensors; ++slot) {
    if (kernel.types[slot] == 0) continue;
    const DLTensor* tensor = core::tensor_at(call, slot);
    const char* name = kernel.op.tensor(slot).name;
    check_type(tensor, kernel.types[slot], name);
    if (slot == 0) check_device(*tensor, kernel.device, name);
    if (slot < core::kInputs) check_shape(kernel.shapes[slot], *tensor, name);
  }
  return core::read_signature(kernel.op, call);
}

core::Extents check_call(const Description& kernel, const core::Recipe& signature,
                         const Arguments& arguments) {
  core::Extents extents(signature);
  for (int i = 0; i < std::ssize(signature.extents); ++i) {
    if (const auto given = arguments.extents[i]) extents.give(i, *given, "its parameter");
  }
  for (int i = 0; i < std::ssize(signature.tensors); ++i) {
    const auto& [given, order, offsets] = arguments.tensors[i];
    const core::Recipe::Tensor& wanted = signature.tensors[i];
    const char* name = wanted.name.c_str();
    if (given == nullptr && offsets != nullptr) {
      check_device(*offsets, kernel.device, name);
      continue;
    }
    check_type(given, core::info(wanted.type).bit(), name);
    check_device(*given, kernel.device, name);
    core::Tensor tensor;
    core::read_tensor(*given, wanted.type, name, tensor);
    extents.read(i, std::span(tensor.shape.extents).first(tensor.shape.rank));
    if (order != nullptr && offsets == nullptr) {
      fail(SEGFOLD_INVALID_ARGUMENT, name, " has an order, but its offsets are null");
    }
  }
  return extents;
}

}  // namespace segfold::named

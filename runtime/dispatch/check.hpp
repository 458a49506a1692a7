// Checks a caller's arguments against the operator.
#pragma once

#include <string>

#include "runtime/exec/call.hpp"

namespace segfold::core {

const Operator& operator_of(const segfold_call& call);

// "int32 or int64", from a bit for each type.
std::string type_names(uint32_t types);

Type type_of(const DLTensor& tensor, const char* name, uint32_t allowed = kAllTypes);
DLDevice device_of(const DLTensor& tensor, const char* name);

std::string describe(DLDevice device);

// Of the first `slots` tensors: kInputs leaves out the outputs.
Signature read_signature(const Operator& op, const segfold_call& raw, int slots = kTensors);
void check_same_signature(const Operator& op, const Signature& prepared, const Signature& given);

// Reads the inputs and returns the shapes that the outputs must have.
using OutputShapes = std::array<Shape, kTensors - kInputs>;
OutputShapes read_inputs(const Operator& op, const Signature& signature, const segfold_call& raw,
                         Call& call);

// Reads everything, and looks at no data pointer's target.
void read_call(const Operator& op, const Signature& signature, const segfold_call& raw, Call& call);

// What check_memory asks of one tensor that has elements.
void check_own_memory(const Tensor& tensor, const char* name, bool is_null, bool is_written,
                      Span workspace);

// Refuses null data, and outputs or a workspace that overlap anything.
void check_memory(const Operator& op, const segfold_call& raw, const Call& call,
                  Span workspace = {});

}  // namespace segfold::core

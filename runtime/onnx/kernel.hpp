// One node of an ONNX graph, which runs a stock operator.
#pragma once

#include <onnxruntime_c_api.h>

#include <exception>
#include <vector>

#include "runtime/schema/operators.hpp"

namespace segfold::onnx {

// A node's inputs are the operator's, each in its slot, and then num_segments.
inline constexpr int kNodeInputs = core::kInputs + 1;

// What the methods below throw. The status is for ONNX Runtime to release.
struct Failure : std::exception {
  explicit Failure(OrtStatus* status) : status(status) {}
  OrtStatus* status;
};

class Kernel {
 public:
  // The node's attributes are the operator's options.
  Kernel(const core::Operator& op, const OrtApi& api, const OrtKernelInfo* node);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  // Several threads may call it at once.
  void compute(OrtKernelContext* context) const;

  const OrtApi& api;

 private:
  struct Tensor {
    DLTensor view;
    std::vector<int64_t> shape;
  };

  void check(OrtStatus* status) const;
  void check(segfold_status status) const;
  [[noreturn]] void refuse(const char* message) const;
  [[nodiscard]] bool found(OrtStatus* status) const;

  void read_axes(const OrtKernelInfo* node, const char* name);
  void read_scalar(const OrtKernelInfo* node, const char* name, segfold_scalar& scalar) const;
  void read_version(const OrtKernelInfo* node);
  const DLTensor* borrow(const OrtValue* value, Tensor& into) const;
  int64_t num_segments(const DLTensor* given, const segfold_call& call) const;

  const core::Operator& op_;
  segfold_call call_{.size = sizeof call_};
  segfold_options options_{.size = sizeof options_};
  std::vector<int32_t> axes_;
  bool has_first_fill_ = false;  // version 1's, where today's default is NaN
};

}  // namespace segfold::onnx

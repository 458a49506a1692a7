// What `segfold build` tells the runtime about a named kernel, and what the kernel's functions
// call. Their generated source includes only this, so it stays light enough to compile in a blink.
#pragma once

#include <optional>
#include <string_view>

#include "runtime/schema/operators.hpp"
#include "segfold/segfold.h"

namespace segfold::core {

// As in gpu.hpp, which needs Halide's header.
Gpu& cuda_gpu();    // NOLINT(readability-redundant-declaration)
Gpu& opencl_gpu();  // NOLINT(readability-redundant-declaration)

}  // namespace segfold::core

namespace segfold::named {

// An extent, or a rank, that is left to run time.
inline constexpr int kFree = -1;

struct Pattern {
  int rank = kFree;
  std::array<int64_t, SEGFOLD_MAX_RANK> extents{};
};

// Ids that were fixed, and grouped, at build time. `words` has the offsets of the segments first.
struct FixedIds {
  const int32_t* words = nullptr;
  int64_t count = 0;
  int64_t order_at = 0;  // where the rows follow, in the order of their ids; 0 if not needed
  int64_t ids_at = 0;    // where the ids themselves follow; 0 unless a variant scatters
};

// Of one function: NAME, or NAME_backward.
struct Description {
  const char* subject;  // starts every message, and names a formula in the registry
  core::Registry registry;
  DLDeviceType device;

  // A formula's: a serialized recipe with no stages, whose tensors are the function's. The code
  // takes those that it names: a gradient seldom reads them all, but all are checked.
  std::string_view signature;

  // Or else an operator's.
  core::Operator op;
  std::array<uint32_t, core::kTensors> types;  // a bit for each type that the tensor may have
  std::array<Pattern, core::kInputs> shapes;
  FixedIds ids;
};

struct State;

// A constant-initialised global, so that a kernel can be called from any static constructor.
struct Kernel {
  const Description* description;
  State* state = nullptr;  // made by the first call, and never destroyed
};

// One call, with the fixed settings filled in.
struct Arguments {
  struct Tensor {
    const DLTensor *values, *order, *offsets;
  };

  segfold_call call;  // where the ids are fixed, inputs[1] is left null
  segfold_options options;
  // A formula's: one for each tensor, and for each extent, of its signature.
  Tensor* tensors;
  std::optional<int64_t>* extents;
};

// Which of a function's three forms was called, and its last parameters.
struct Task {
  enum { eager, sizing, in_workspace } kind;
  size_t* needed;  // sizing also loads all that a GPU will need, so that a run can be captured
  void* workspace;
  size_t bytes;
};

segfold_status call(Kernel& kernel, const Arguments& arguments, const Task& task) noexcept;

const char* last_error() noexcept;

}  // namespace segfold::named

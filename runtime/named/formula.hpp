// What `segfold build` tells the runtime about one function of a formula's kernel, the forward or
// the backward, and what that function calls. Like kernel.hpp, it compiles in a blink.
#pragma once

#include <span>
#include <string_view>

#include "runtime/named/kernel.hpp"

namespace segfold::named {

// The formula, compiled for one target.
struct FormulaCode {
  core::Backend backend;
  std::string_view recipe;  // serialized
  std::span<int (*const)(void**)> entries;
};

struct FormulaDescription {
  const char* subject;  // starts every message
  core::Registry registry;
  DLDeviceType device;
  // A serialized recipe with no stages, whose tensors are the function's. The code takes those that
  // it names: a gradient seldom reads them all, but all are checked.
  std::string_view signature;
  std::span<const FormulaCode> code;  // one for each backend of the registry
};

struct FormulaState;

// A constant-initialised global, as Kernel is.
struct FormulaKernel {
  const FormulaDescription* description;
  FormulaState* state = nullptr;
};

struct FormulaArguments {
  struct Tensor {
    const DLTensor* values;
    const DLTensor* order = nullptr;
    const DLTensor* offsets = nullptr;
  };
  struct Extent {
    int extent;
    int64_t value;
  };

  std::span<const Tensor> tensors;  // one for each of the signature's
  std::span<const Extent> extents;  // those that no tensor shows
  segfold_options options;
  void* stream;
};

segfold_status run(FormulaKernel& kernel, const FormulaArguments& arguments) noexcept;
segfold_status workspace_size(FormulaKernel& kernel, const FormulaArguments& arguments,
                              size_t* bytes) noexcept;
segfold_status run_with_workspace(FormulaKernel& kernel, const FormulaArguments& arguments,
                                  void* workspace, size_t bytes) noexcept;

}  // namespace segfold::named

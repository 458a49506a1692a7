// What a named kernel computes: the flags, parsed and checked against each other.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "runtime/internal.hpp"
#include "tools/formula/source.hpp"
#include "tools/kernel_build/flags.hpp"

namespace segfold::build {

using named::kFree;
using named::Pattern;

// What is compiled for NAME or NAME_backward, or for an operator with a user's reducer.
struct Formula {
  std::string name;          // in the kernel's registry
  std::string text;          // as it prints
  formula::Program program;  // typed, and with the extents that are fixed
  // Its tensors are the function's parameters, of which the results are written. Its extents are
  // the program's.
  core::Recipe signature;
};

// An empty optional is left to run time, and becomes a parameter of the kernel's function.
struct Spec {
  std::string name;
  const core::Operator* op = nullptr;  // a formula's has options, and no tensors
  core::Type type = core::Type::f32;
  tools::Assignments reducers;  // their files, by the names that `formulas` call them
  std::array<uint32_t, core::kTensors> types{};  // as in named::Description
  std::array<Pattern, core::kInputs> shapes;
  tools::Numbers numbers;                    // 0 for an option that the operator does not take
  std::optional<std::vector<int32_t>> axes;  // none means all
  std::optional<segfold_scalar> empty_value;

  // Whether some call takes steps around the tuned kernels, or a stock formula in their place. No
  // kernel is then fitted to the shapes.
  bool takes_steps = false;
  bool has_fixed_ids = false;
  std::vector<int64_t> fixed_ids;  // in row-major order

  std::optional<tools::FormulaSource> source;  // if it is a formula
  std::vector<Formula> formulas;
  std::vector<bool> grouped;  // for each of its inputs, whether it takes an order and offsets

  [[nodiscard]] bool has(int slot) const { return types[slot] != 0; }
  [[nodiscard]] bool reads_through_index() const {
    return op->keys() == core::Role::ids || has(core::kIndices);
  }
  // Where a type or skip_nan is free, the last type, and that value.
  [[nodiscard]] core::Route route(bool skip_nan) const;
  // The default of each one that is free.
  [[nodiscard]] segfold_options options() const;
};

core::Type parse_type(const std::string& text);

// Throws for anything that no call could satisfy, with the library's own message where it has one.
Spec read_spec(const Flags& flags);

}  // namespace segfold::build

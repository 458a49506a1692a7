// What a formula's named kernel computes: the flags, parsed and checked against the formula.
#pragma once

#include "runtime/schema/recipe.hpp"
#include "tools/formula/source.hpp"
#include "tools/kernel_build/flags.hpp"

namespace segfold::build {

// NAME, or NAME_backward.
struct FormulaFunction {
  std::string name;
  std::string text;          // as it prints
  formula::Program program;  // typed, and with the extents that are fixed
  // Its tensors are the function's parameters, of which the results are written. Its extents are
  // the program's.
  core::Recipe signature;
};

struct FormulaSpec {
  explicit FormulaSpec(const Flags& flags);

  [[nodiscard]] const formula::Program& forward() const { return functions.front().program; }

  tools::FormulaSource source;
  std::vector<FormulaFunction> functions;
  std::vector<bool> grouped;  // for each input, whether it takes an order and offsets
  std::vector<int> open;  // extents that are parameters, as neither a flag nor a tensor has them
  std::optional<int64_t> drop_large_ids, validate, threads;  // unless they are parameters
};

}  // namespace segfold::build

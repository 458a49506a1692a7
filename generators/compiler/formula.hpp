// Turns a typed formula into kernels, and the recipe that launches them.
#pragma once

#include "generators/algorithms/formula_reducers.hpp"
#include "generators/formula/schedule.hpp"
#include "generators/lowering/distinct.hpp"
#include "runtime/schema/recipe.hpp"

namespace segfold::gen {

struct FormulaJob {
  std::string symbol;  // a C identifier, which starts every kernel's name
  formula::Program program;
  core::Backend backend;
  Halide::Target target;
  formula::Schedule schedule = {};
  UserReducers reducers = {};
  bool scatters = true;            // false leaves out that strategy
  std::string* listing = nullptr;  // gets each stage's own loops, in the formula's names
};

// Adds the formula's kernels to those given. The recipe names them, and has no GPU source yet.
core::Recipe lower_formula(const FormulaJob& job, DistinctKernels& kernels);

// Generates the kernels that a recipe names, and gives it their GPU source. The module calls only
// libm, memcpy, memset and sgf_launch_grid.
Halide::Module module_for(core::Recipe& recipe, const DistinctKernels& kernels,
                          const Halide::Target& target);

}  // namespace segfold::gen

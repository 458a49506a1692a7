// The step from a scheduled Halide pipeline to loops. code.hpp has the step from there to code.
#pragma once

#include "schedules/directives.hpp"

namespace segfold::gen {

struct Lowered {
  // It takes the launch context, the arguments and then the outputs. A GPU's loops are still in it.
  Halide::Internal::LoweredFunc function;
  Halide::Target target;
  Directives directives;
};

// Makes Halide's lowering of the pipeline follow the directives, and update tuples rightly.
void direct(Halide::Pipeline pipeline, const Directives& directives, bool gpu);

Lowered lower_kernel(const Halide::Pipeline& pipeline,
                     const std::vector<Halide::Argument>& arguments, const std::string& name,
                     const Halide::Target& target, const Directives& directives = {});

// Whether the hardware widens float16 exactly.
bool has_native_half(const Halide::Target& target);

}  // namespace segfold::gen

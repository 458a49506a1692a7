// The step from loops to code. The runtime checks each call itself, and owns threads and devices.
// So a kernel needs nothing of Halide's runtime, which has process-wide handlers, a context and a
// stream of its own, and which another user of Halide may have configured.
#pragma once

#include <span>

#include "generators/lowering/lower.hpp"

namespace segfold::gen {

struct Code {
  // It becomes NAME and NAME_argv. For a GPU they launch through sgf_launch_grid
  // (runtime/exec/launch.cpp), and take each buffer's `host` as its device address.
  Halide::Internal::LoweredFunc host;
  std::string gpu_source;  // PTX or OpenCL C; empty for a CPU kernel
};

// One for each kernel. For CUDA, one call for many is far quicker than one for each.
std::vector<Code> generate_code(std::span<const Lowered> kernels);

// What Halide compiles into an object file.
Halide::Module module_of(std::span<const Code> kernels, const std::string& name,
                         Halide::Target target);

// Runs a kernel that was lowered for this machine's CPU.
void run_here(const Lowered& kernel, std::vector<const void*> arguments);

}  // namespace segfold::gen

// Keeps compiled formulas on disk. docs/python.md says where, and how much.
#pragma once

#include "runtime/jit/compiler.hpp"

namespace segfold::jit {

// As compile(), but a hit needs no Halide. A cache that cannot be written fails no call: `warning`
// then says why. Threads that ask for the same at once share one compiler.
Compiled compile_cached(const Toolchain& toolchain, const Request& request, std::string& warning);

}  // namespace segfold::jit

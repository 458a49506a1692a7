// Gives the marks of generators/algorithms/threads.hpp their meaning.
#pragma once

#include <Halide.h>

namespace segfold::gen {

// Runs each thread of the lowered kernel as `count` neighbours in a warp, of which the first
// stores. More than one needs CUDA's shuffles.
Halide::Internal::Stmt multiply_threads(const Halide::Internal::Stmt& body, int count);

}  // namespace segfold::gen

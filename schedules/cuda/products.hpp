#pragma once

#include <Halide.h>

namespace segfold::gen {

// Rounds each product in a CUDA kernel by itself. LLVM would fuse it into a sum even under strict
// floats, but only where it has no other use, and then two kernels could differ on one value. With
// `fuses_terms` none is compared, and an accumulator takes its term in one step.
Halide::Internal::Stmt round_products(const Halide::Internal::Stmt& body, bool fuses_terms);

}  // namespace segfold::gen

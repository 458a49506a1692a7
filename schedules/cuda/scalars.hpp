// A GPU has no vector arithmetic, and LLVM would pack and unpack pairs around each operation.
#pragma once

#include <Halide.h>

namespace segfold::gen {

// Computes each lane by itself. Only a store to a buffer stays a vector.
Halide::Internal::Stmt split_vectors(const Halide::Internal::Stmt& body);

}  // namespace segfold::gen

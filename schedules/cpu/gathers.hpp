#pragma once

#include <Halide.h>

namespace segfold::gen {

// Halide works out a gather's addresses as a vector, and then takes each out of it. This works them
// out one by one, so that the reads of one row share that, and loads neighbours together.
Halide::Internal::Stmt split_gathers(const Halide::Internal::Stmt& body);

}  // namespace segfold::gen

// Directives for GPU kernels that Halide lacks. They rewrite lowered code, and change no result.
#pragma once

#include <Halide.h>

#include <string>

namespace segfold::gen {

// Makes each dense 16-byte access to a buffer of promised alignment one 128-bit instruction. Halide
// does so only for four 32-bit lanes, and loses sight of the alignment behind 64-bit indices.
Halide::Internal::Stmt widen_accesses(const Halide::Internal::Stmt& body);

// A loop that Halide has trimmed to a `where` still tests it at each step, so no load can be issued
// before the last has arrived. This moves the test into the loop's extent, and then repeats the
// body of every `step` loop `unroll` times.
Halide::Internal::Stmt unroll_steps(const Halide::Internal::Stmt& body, int unroll);

// Halide's only native atomic is an addition. For a minimum it makes a compare-and-swap loop whose
// new value comes from a separate load, which may be stale. So an atomic minimum is lowered as an
// addition, and the instruction is then renamed in the compiled source.
Halide::Internal::Stmt minimum_as_addition(const Halide::Internal::Stmt& body);
std::string addition_as_minimum(const std::string& source);

}  // namespace segfold::gen

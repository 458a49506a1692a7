// Directives for GPU kernels that Halide lacks. They rewrite lowered code, and change no result.
#pragma once

#include "schedules/directives.hpp"

namespace segfold::gen {

Halide::Internal::Stmt unroll_steps(const Halide::Internal::Stmt& body, const Unroll& unroll);

// Halide's only native atomic is an addition, and only where it sees that the load and the store
// have one index. For a minimum it makes a compare-and-swap loop whose new value comes from a
// separate load, which may be stale. So every atomic update is lowered as the plainest addition,
// and those that were minima, `count` in all, are then renamed in the compiled source.
Halide::Internal::Stmt atomics_as_additions(const Halide::Internal::Stmt& body);
std::string addition_as_minimum(std::string source, int count);

// In OpenCL, Halide declares shared memory as 64-byte vectors, and casts it for every access but an
// atomic one. This declares it as elements of 4 or 8 bytes. It leaves PTX as it is.
std::string shared_as_elements(const std::string& source, int bytes);

// Halide's PTX counts shared memory from address 0, but from sm_90 on CUDA keeps the start for
// itself. This counts from the memory that the launch asks for.
std::string declare_shared(const std::string& ptx);

// ptxas unrolls any loop, and all threads then pay for its registers. This keeps it from those
// named kRareLoop, which LLVM's comments show.
inline constexpr const char* kRareLoop = "rare";
std::string rare_loops_rolled(const std::string& ptx);

// LLVM reads each input with ld.global.nc, which is undefined if the launch also writes it.
std::string without_constant_loads(const std::string& ptx);

}  // namespace segfold::gen

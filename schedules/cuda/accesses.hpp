// Wide loads and stores. Halide makes them only for four 32-bit lanes, and loses sight of the
// alignment behind 64-bit indices.
#pragma once

#include "schedules/directives.hpp"

namespace segfold::gen {

// Makes each dense access to an aligned buffer as few instructions as can be, of up to 128 bits. A
// single element at a known place among its neighbours is loaded with them, so they share a load.
Halide::Internal::Stmt widen_accesses(const Halide::Internal::Stmt& body,
                                      const std::map<std::string, int>& aligned);

}  // namespace segfold::gen

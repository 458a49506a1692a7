#pragma once

#include "schedules/directives.hpp"

namespace segfold::gen {

Halide::Internal::Stmt add_prefetch(const Halide::Internal::Stmt& body, const Prefetch& prefetch);

}  // namespace segfold::gen

// A matrix product on a CPU: a tile of the result stays in registers while the terms go by.
#pragma once

#include "generators/algorithms/product.hpp"

namespace segfold::gen {

// The scheduled output of that stage's main kernel. `state` is the type of a chunk's sums.
Halide::Func tiled_product(const Sources& sources, size_t stage, ProductInput input,
                           const Halide::Target& target);

}  // namespace segfold::gen

// A kernel's loops, for people.
#pragma once

#include "generators/lowering/lower.hpp"

namespace segfold::gen {

// With each of these names in place of Halide's. One that starts with a dot is a loop's.
std::string listing_of(const Lowered& kernel, const std::map<std::string, std::string>& names);

}  // namespace segfold::gen

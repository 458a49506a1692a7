// A kernel's functions with their arguments by name, which are inline over the positional ones.
#pragma once

#include "tools/kernel_build/c_text.hpp"

namespace segfold::build {

// For NAME.h.
std::string structs_text(std::span<const EntryPoint> functions);

// NAME.hpp.
std::string cpp_header_text(std::span<const EntryPoint> functions);

}  // namespace segfold::build

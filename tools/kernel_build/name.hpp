// Which names a kernel may have. Its function, NAME.h and libNAME.a all enter the user's build.
#pragma once

#include <string>

#include "tools/kernel_build/toolchain.hpp"

namespace segfold::build {

// Throws for one that is no C identifier, or would take the place of something that programs use.
void check_name(const std::string& name, const Toolchain& toolchain);

// Whether a program could not write it as a member's name.
bool is_reserved(const std::string& name);

}  // namespace segfold::build

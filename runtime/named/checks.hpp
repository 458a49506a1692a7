// Holds a call to what its named kernel was built for.
#pragma once

#include <string>

#include "runtime/dispatch/check.hpp"
#include "runtime/formula/extents.hpp"
#include "runtime/named/kernel.hpp"

namespace segfold::named {

// "[?, 256]", or "[...]" for any rank.
std::string to_string(const Pattern& pattern);

// Checks the types, the device and each fixed extent. The library's own checks do the rest.
core::Signature check_call(const Description& kernel, const segfold_call& call);
core::Extents check_call(const Description& kernel, const core::Recipe& signature,
                         const Arguments& arguments);

}  // namespace segfold::named

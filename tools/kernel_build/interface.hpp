// The text of a named kernel: its C header, the source behind that, and its manifest.
#pragma once

#include "tools/kernel_build/library.hpp"
#include "tools/kernel_build/product.hpp"

namespace segfold::build {

void publish(Library& library, const Spec& spec, const Product& product);

}  // namespace segfold::build

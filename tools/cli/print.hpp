#pragma once

#include "tools/common/host_tensor.hpp"

namespace segfold::tools {

// Prints every element of a tensor in C order to standard output, as nested lists with one
// innermost row to a line. A float gets the fewest digits that read back exactly.
void print_tensor(const HostTensor& tensor);

}  // namespace segfold::tools

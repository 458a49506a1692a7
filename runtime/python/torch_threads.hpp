// What a call takes from PyTorch, if the program has imported it: its threads, or their limit.
#pragma once

#include <nanobind/nanobind.h>

#include "segfold/segfold.h"

namespace segfold::python {

struct Threads {
  segfold_pool pool{};  // for PyTorch's tensors, its OpenMP team
  int32_t count = 0;    // for a call that names none; 0 is the library's default
};

// `exchange` is null for NumPy's arrays. They too keep to one thread where PyTorch does, as in a
// DataLoader's worker, unless the user has set Segfold's own count.
Threads threads_for(nanobind::handle exchange);

}  // namespace segfold::python

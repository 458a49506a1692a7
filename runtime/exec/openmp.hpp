// The program's own OpenMP threads, which spin on their cores for a while after each of its loops.
// Nothing here makes a program need OpenMP.
#pragma once

#include "segfold/segfold.h"

namespace segfold::core {

struct Team {
  segfold_pool pool{};
  int size = 0;
};

// The calling thread's. It is empty in a forked child, and if the program had not loaded OpenMP by
// the first time that this was asked.
Team openmp_team();

}  // namespace segfold::core

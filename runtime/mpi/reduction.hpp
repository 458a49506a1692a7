// One sharded call. Each step ends with all the ranks going on, or all throwing the same error.
#pragma once

#include "runtime/mpi/ranks.hpp"
#include "segfold/segfold_mpi.h"

namespace segfold::mpi {

void reduce(const Ranks& ranks, const segfold_call* call, const segfold_options* options,
            const segfold_mpi_sharding* sharding);

}  // namespace segfold::mpi

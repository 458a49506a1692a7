// Brings the slices of a result together on rank 0, which saves or prints it.
#pragma once

#include <optional>
#include <string>

#include "runtime/mpi/ranks.hpp"
#include "tools/mpi/block.hpp"

namespace segfold::tools {

// Collective. `own` is this rank's slice, and strategy1 must be spelled out. Without a path the
// result is printed.
void deliver_result(const mpi::Ranks& ranks, const segfold_mpi_sharding& sharding,
                    const HostTensor& own, const std::optional<std::string>& path);

}  // namespace segfold::tools

// `segfold-mpi run`.
#pragma once

#include "runtime/mpi/ranks.hpp"
#include "tools/common/request.hpp"

namespace segfold::tools {

struct ShardedRequest {
  Request request;
  std::vector<int32_t> shard;  // strategy1; empty for the default
  std::optional<std::string> output;
};

// Collective. A failure that leaves no rank waiting is an mpi::SharedError.
void run_sharded(const mpi::Ranks& ranks, ShardedRequest sharded);

}  // namespace segfold::tools

#include "tools/mpi/run.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "tools/common/fail.hpp"
#include "tools/common/job.hpp"
#include "tools/common/npy.hpp"
#include "tools/mpi/block.hpp"
#include "tools/mpi/result.hpp"

namespace segfold::tools {
namespace {

void check_request(const Request& request) {
  if (!operator_named(request.op).can_shard()) {
    fail(
        "{} cannot be sharded: only unsorted_segment_* and segment_* can, and of those only "
        "min, max, sum, prod, mean, var, std and logsumexp",
        request.op);
  }
  check_flags(request);
  if (request.indices) fail("--indices cannot be sharded: they may name another rank's rows");
  if (!request.axes.empty() || request.numbers["batch_dims"])
    fail("--axis and --batch-dims cannot be sharded: the rows must come first");
  if (request.inputs.size() != 2) {
    fail("{} takes 2 input files (data, ids), but was given {}", request.op, request.inputs.size());
  }
}

// Slices of files that do not fit each other might fit, or would be refused in the slices' terms.
void check_whole(const Request& request, const NpyFile& data, const NpyFile& ids,
                 const std::optional<NpyFile>& weights) {
  Call whole{.op = static_cast<segfold_operator>(core::number_of(operator_named(request.op))),
             .inputs = {data.outline(), ids.outline()}};
  if (weights) whole.weights = weights->outline();
  try {
    output_shape(whole);
  } catch (const Error& error) {
    if (error.status() != SEGFOLD_LIMIT_EXCEEDED) throw;  // the limits hold for each slice
  }
}

segfold_mpi_sharding sharding_of(const Extents& shape, std::vector<int32_t> shard, int ranks) {
  if (shard.empty() && !shape.empty()) {
    shard.assign(shape.size(), 1);
    shard[0] = ranks;
  }
  if (shard.size() != shape.size()) {
    fail("--shard must have one entry for each axis of data, [{}], but is {}",
         fmt::join(shape, ", "), fmt::join(shard, ","));
  }
  segfold_mpi_sharding sharding{.size = sizeof sharding,
                                .ndim = static_cast<int32_t>(shape.size())};
  std::ranges::copy(shape, sharding.shape);
  std::ranges::copy(shard, sharding.strategy1);
  return sharding;
}

struct Slices {
  segfold_mpi_sharding sharding;
  std::vector<HostTensor> inputs;
};

Slices read_slices(const mpi::Ranks& ranks, const ShardedRequest& sharded) {
  check_request(sharded.request);
  if (sharded.output) check_npy_name(*sharded.output);
  const NpyFile data(sharded.request.inputs[0]);
  const NpyFile ids(sharded.request.inputs[1]);
  std::optional<NpyFile> weights;
  if (sharded.request.weights) weights.emplace(*sharded.request.weights);
  check_whole(sharded.request, data, ids, weights);
  const segfold_mpi_sharding sharding = sharding_of(data.shape(), sharded.shard, ranks.size());
  const Block block = block_of(sharding, ranks.rank(), ranks.size());
  const Block rows = block.axes(0, ids.shape().size());
  Slices slices{sharding, {data.read(block), ids.read(rows)}};
  if (weights) slices.inputs.push_back(weights->read(rows));
  return slices;
}

void reduce(const Job& job, const segfold_mpi_sharding& sharding) {
  const segfold_status status =
      segfold_mpi_run(&job.call(), &job.options(), &sharding, MPI_COMM_WORLD);
  if (status != SEGFOLD_OK) throw mpi::SharedError(status, segfold_last_error());
}

}  // namespace

void run_sharded(const mpi::Ranks& ranks, ShardedRequest sharded) {
  Request& request = sharded.request;
  Slices slices{};
  int64_t counted = 0;
  ranks.together([&] {
    slices = read_slices(ranks, sharded);
    if (!request.numbers["num_segments"]) counted = count_segments(slices.inputs[1].view());
  });
  request.numbers["num_segments"] = request.numbers["num_segments"].value_or(ranks.most(counted));

  std::optional<Job> job;
  ranks.together([&] {
    job.emplace(request, std::move(slices.inputs));
    if (ranks.rank() == 0) job->warn_if_untuned();
  });
  reduce(*job, slices.sharding);
  const HostTensor* own = nullptr;
  ranks.together([&] { own = &job->fetch_outputs().front(); });
  deliver_result(ranks, slices.sharding, *own, sharded.output);
}

}  // namespace segfold::tools

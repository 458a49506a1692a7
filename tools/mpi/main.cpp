// The `segfold-mpi` command. One rank prints each message, and all exit with the same status.
#include <csignal>
#include <cstdio>
#include <iostream>

#include "tools/common/request_flags.hpp"
#include "tools/mpi/run.hpp"

namespace segfold::tools {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

void add_run(CLI::App& app, ShardedRequest& sharded) {
  CLI::App& run = *app.add_subcommand("run", "Run a segment reduction on slices of .npy files");
  add_request_flags(run, sharded.request);
  // No operator that can be sharded takes these. They stay, to be refused by name.
  for (const char* flag : {"--indices", "--axis", "--keep-dims"}) {
    run.get_option(flag)->group("");
  }
  run.add_option(
         "--shard", sharded.shard,
         "The slices on each axis of the data, such as 2,2 (default: axis 0 over all ranks)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->transform(decimal<int32_t>(1));
  run.add_option("-o,--output", sharded.output, "Write a .npy file instead of printing")
      ->type_name("FILE");
}

// The exit status, if any rank's command line asks for help or cannot be parsed.
std::optional<int> parse(const mpi::Ranks& ranks, CLI::App& app, int argc, char** argv) {
  std::optional<int> status;
  std::ostringstream text;
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    status = app.exit(error, text, text) == 0 ? 0 : kUsageError;
  }
  const int64_t worst = ranks.most(status.value_or(-1));
  if (worst < 0) return std::nullopt;
  if (ranks.rank() == ranks.least(status == worst ? ranks.rank() : ranks.size())) {
    (worst == 0 ? std::cout : std::cerr) << text.str() << std::flush;
  }
  return worst;
}

int dispatch(const mpi::Ranks& ranks, int argc, char** argv) {
  CLI::App app("Segment reductions sharded over MPI ranks. Start it with mpirun.", "segfold-mpi");
  app.set_version_flag("--version", std::string("segfold-mpi ") + segfold_version());
  app.require_subcommand(1);
  ShardedRequest sharded;
  add_run(app, sharded);
  if (const std::optional<int> status = parse(ranks, app, argc, argv)) return *status;
  try {
    run_sharded(ranks, sharded);
  } catch (const mpi::SharedError& error) {
    if (ranks.rank() == 0) std::fprintf(stderr, "segfold-mpi: %s\n", error.what());
    return kFailure;
  }
  return 0;
}

}  // namespace
}  // namespace segfold::tools

int main(int argc, char** argv) {
  // A write past `ulimit -f` then fails like any other, and leaves no temporary file.
  std::signal(SIGXFSZ, SIG_IGN);
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int status = segfold::tools::kFailure;
  try {
    status = segfold::tools::dispatch(segfold::mpi::Ranks(MPI_COMM_WORLD), argc, argv);
  } catch (const std::exception& error) {
    // The other ranks know nothing of this one, and would wait for it.
    std::fprintf(stderr, "segfold-mpi: %s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, status);
  }
  // mpirun kills every rank once one has exited with a failure, so none leaves before the message.
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return status;
}

// The `segfold` command.
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <span>
#include <system_error>

#include "tools/cli/commands.hpp"
#include "tools/common/fail.hpp"
#include "tools/common/folder.hpp"
#include "tools/common/request_flags.hpp"
#include "tools/formula/flags.hpp"

namespace segfold::tools {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

// Subcommands that are programs of their own, so that `segfold` needs none of their libraries.
struct Companion {
  const char* name;
  const char* description;
};

constexpr std::array<Companion, 3> kCompanions = {{
    {"bench", "Time the benchmark rows against this machine's memory bandwidth"},
    {"tune", "Find the best schedule for your data and machine"},
    {"build", "Compile an operator or a formula as a named kernel"},
}};

// `arguments` start at the subcommand's name, and are followed by argv's null.
[[noreturn]] void become_companion(std::span<char*> arguments) {
  const std::string name = arguments.front();
  std::string program = companion("segfold-" + name);
  arguments.front() = program.data();
  execv(program.c_str(), arguments.data());
  const int error = errno;
  fail("`segfold {}` needs the program {}, which {}", name, program,
       error == ENOENT ? "was not built or installed"
                       : "cannot start: " + std::generic_category().message(error));
}

void add_run(CLI::App& app, RunArguments& arguments) {
  CLI::App& run = *app.add_subcommand("run", "Run an operator or a formula on .npy files");
  add_request_flags(run, arguments.request);
  add_formula_flags(run, arguments.formula);
  run.get_option("--schedule")->excludes("--variant", "--tuning");
  run.add_option("-o,--output", arguments.outputs,
                 "Write a .npy file instead of printing; once for each result")
      ->type_name("FILE")
      ->allow_extra_args(false);
  run.add_flag("--explain", arguments.explain, "Say on standard error what runs, and why");
  run.callback([&arguments] { run_command(arguments); });
}

void add_list(CLI::App& app, std::optional<std::string>& op) {
  CLI::App& list = *app.add_subcommand("list", "List the operators, or the variants of one");
  list.add_option("operator", op, "Show this operator's variants");
  list.callback([&op] { list_command(op); });
}

int dispatch(int argc, char** argv) {
  CLI::App app("Segment reductions, any and all, equal_count and sorted search.", "segfold");
  app.set_version_flag("--version", fmt::format("segfold {}", segfold_version()));
  app.add_flag_callback(
      "--cmake-dir",
      [] {
        fmt::print("{}\n", companion(SEGFOLD_CMAKE_DIR).lexically_normal().string());
        throw CLI::Success();
      },
      "Print the folder for CMake's Segfold_DIR");
  app.require_subcommand(0, 1);
  RunArguments run_arguments;
  std::optional<std::string> listed;
  add_run(app, run_arguments);
  add_list(app, listed);
  for (const Companion& companion : kCompanions) {
    if (argc > 1 && std::string_view(argv[1]) == companion.name)
      become_companion({argv + 1, argv + argc});
    app.add_subcommand(companion.name, companion.description);
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return kUsageError;
  }
  if (std::fflush(stdout) != 0)
    fail("cannot print the result: {}", std::generic_category().message(errno));
  return 0;
}

}  // namespace
}  // namespace segfold::tools

int main(int argc, char** argv) {
  // A write past `ulimit -f` then fails like any other, and leaves no temporary file.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // if it came ignored, no compiler's status could be had
  try {
    return segfold::tools::dispatch(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "segfold: %s\n", error.what());
    return segfold::tools::kFailure;
  }
}

#include "runtime/jit/compiler.hpp"

#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "runtime/jit/file.hpp"

namespace segfold::jit {
namespace {

// Returns its status, or 0 if a program that reaps all its children was the first to.
int wait_for(pid_t child, const std::function<void()>& check_interrupt) {
  int status = 0;
  try {
    while (TEMP_FAILURE_RETRY(waitpid(child, &status, check_interrupt ? WNOHANG : 0)) == 0) {
      check_interrupt();
      std::this_thread::sleep_for(kPollPeriod);
    }
  } catch (const std::exception&) {
    kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
    throw;
  }
  return status;
}

int run_worker(const Toolchain& toolchain, const std::array<File, 3>& streams) {
  // It gets no other variable, as Halide reads many and the result must follow from the request.
  std::string libraries = "LD_LIBRARY_PATH=" + toolchain.halide().string();
  if (const char* inherited = std::getenv("LD_LIBRARY_PATH"); inherited && *inherited != '\0') {
    libraries.append(":").append(inherited);
  }
  std::string program = toolchain.worker;
  const std::array<char*, 2> arguments = {program.data()};
  const std::array<char*, 2> environment = {libraries.data()};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; number <= STDERR_FILENO; ++number) {
    posix_spawn_file_actions_adddup2(&actions, streams[number].descriptor(), number);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t interrupt;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  posix_spawnattr_setsigmask(&attributes, &interrupt);
  if (toolchain.check_interrupt) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error = posix_spawn(&child, program.c_str(), &actions, &attributes, arguments.data(),
                                environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + program);
  return wait_for(child, toolchain.check_interrupt);
}

}  // namespace

Compiled compile(const Toolchain& toolchain, const Request& request) {
  const std::array streams = {File::in_memory(), File::in_memory(), File::in_memory()};
  const auto& [input, output, errors] = streams;
  input.write(encode(request));
  const int status = run_worker(toolchain, streams);

  const std::string answer = output.read();
  if (status == 0 && !answer.empty()) return decode_compiled(answer);
  const std::string said = errors.read();
  if (WIFEXITED(status) && WEXITSTATUS(status) == kMistakeStatus) throw formula::Mistake(said);
  const std::string how = WIFSIGNALED(status)
                              ? "was stopped (" + std::string(strsignal(WTERMSIG(status))) + ")"
                              : "failed";
  throw std::runtime_error("the formula's compiler " + how + (said.empty() ? "" : ": ") + said);
}

}  // namespace segfold::jit

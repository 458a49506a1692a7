#include "runtime/jit/compiler.hpp"

#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "runtime/jit/file.hpp"
#include "runtime/jit/spawn.hpp"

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

}  // namespace

Compiled compile(const Toolchain& toolchain, const Request& request) {
  // It gets no other variable, as Halide reads many and the result must follow from the request.
  std::string libraries = "LD_LIBRARY_PATH=" + toolchain.halide().string();
  if (const char* inherited = std::getenv("LD_LIBRARY_PATH"); inherited && *inherited != '\0') {
    libraries.append(":").append(inherited);
  }
  const File input = File::in_memory(), output = File::in_memory(), errors = File::in_memory();
  input.write(encode(request));
  const std::array streams = {input.descriptor(), output.descriptor(), errors.descriptor()};
  const int status =
      wait_for(spawn({{toolchain.worker}, streams, libraries}), toolchain.check_interrupt);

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

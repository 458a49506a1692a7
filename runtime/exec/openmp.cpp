#include "runtime/exec/openmp.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <fstream>
#include <sstream>
#include <string>

namespace segfold::core {
namespace {

// In a forked child, GNU's OpenMP would wait for ever for its parent's threads.
bool is_forked = false;
[[maybe_unused]] const int watches_forks =
    pthread_atfork(nullptr, nullptr, [] { is_forked = true; });

// For a fork that came before this library was loaded: Linux's PF_FORKNOEXEC, in the seventh field
// after the process's name.
bool began_as_fork() {
  std::string line, skipped;
  std::getline(std::ifstream("/proc/self/stat"), line, '\0');
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  for (int field = 0; field < 6; ++field) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  return (flags & 0x40U) != 0;
}

// Always the whole team: GNU's runtime ends the threads that a smaller one leaves out.
void run_on_team(void* parallel, int32_t /*threads*/, void (*work)(void*), void* job) {
  using Parallel = void(void (*)(void*), void* data, unsigned threads, unsigned flags);
  reinterpret_cast<Parallel*>(parallel)(work, job, 0, 0);
}

}  // namespace

Team openmp_team() {
  if (is_forked) return {};
  // LLVM's runtime and Intel's have GNU's entry points too.
  static void* const parallel = dlsym(RTLD_DEFAULT, "GOMP_parallel");
  static void* const size = parallel != nullptr && !began_as_fork()
                                ? dlsym(RTLD_DEFAULT, "omp_get_max_threads")
                                : nullptr;
  if (size == nullptr) return {};
  return {{run_on_team, parallel}, reinterpret_cast<int (*)()>(size)()};
}

}  // namespace segfold::core

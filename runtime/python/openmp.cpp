#include "runtime/python/openmp.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

#include "runtime/python/arguments.hpp"

namespace segfold::python {
namespace {

// Linux's PF_FORKNOEXEC, in the seventh field after the process's name.
bool began_as_fork() {
  std::string line, skipped;
  std::getline(std::ifstream("/proc/self/stat"), line, '\0');
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  for (int field = 0; field < 6; ++field) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  return (flags & 0x40U) != 0;
}

// In a forked child, OpenMP would wait for ever for its parent's threads. The fork may have come
// before this module was loaded.
bool is_forked = began_as_fork();
[[maybe_unused]] const int watches_forks =
    pthread_atfork(nullptr, nullptr, [] { is_forked = true; });

bool is_count_set = false;

// PyTorch loads its runtime into the global scope. LLVM's and Intel's have GNU's entry points too.
using Parallel = void(void (*)(void*), void* data, unsigned threads, unsigned flags);

// Always the whole team: GNU's runtime ends the threads that a smaller one leaves out.
void run(void* parallel, int32_t /*threads*/, void (*work)(void*), void* job) {
  reinterpret_cast<Parallel*>(parallel)(work, job, 0, 0);
}

// 0 until the program has imported it. Asking also gives this thread's OpenMP that number.
int32_t threads_of_pytorch() {
  static const nb::handle name = nb::str("torch").release();
  static nb::handle ask;
  if (!ask.is_valid()) {
    const nb::handle torch = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
    if (!torch.is_valid() || !nb::hasattr(torch, "get_num_threads")) return 0;
    ask = nb::getattr(torch, "get_num_threads").release();
  }
  return nb::cast<int32_t>(ask());
}

}  // namespace

Threads threads_for(nb::handle exchange) {
  const int32_t count = threads_of_pytorch();
  if (count == 0) return {};
  const bool has_tensors =
      exchange.is_valid() && nb::cast<bool>(exchange.attr("framework").attr("has_openmp"));
  if (count > 1 && !has_tensors) return {};
  static void* const parallel = dlsym(RTLD_DEFAULT, "GOMP_parallel");
  if (count > 1 && !is_forked && parallel != nullptr) return {.pool = {run, parallel}};
  const char* variable = std::getenv("SEGFOLD_THREADS");
  if (is_count_set || (variable != nullptr && *variable != '\0')) return {};
  return {.count = std::min(count, segfold_get_threads())};
}

void set_threads(nb::handle threads) {
  const int32_t count = read_int32("set_threads", "threads", threads);
  check(segfold_set_threads(count));
  is_count_set = count > 0;
}

}  // namespace segfold::python

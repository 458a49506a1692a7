// The threads that CPU tasks run on: those that a host lends, or else the program's OpenMP team, or
// else Segfold's own pool. That serves several callers at once, and starts afresh after fork.
#pragma once

#include <cstdint>

namespace segfold::core {

inline constexpr int kMaxThreads = 1024;

// Throws unless it is from 0 to kMaxThreads.
void check_thread_count(int threads);

int default_threads();
void set_default_threads(int threads);
// False while the default is merely the number of cores.
bool threads_were_chosen();
// The default within a host's own limit, which gives way to a count that was set for Segfold.
int threads_beside(int host);

// From now on, OpenMP's team serves only calls to which it is lent.
void leave_openmp_alone();

// A borrowed callable of (task, slot), which must not throw.
struct Task {
  void (*call)(const void* body, int64_t task, int slot);
  const void* body;
};

void run_on_pool(int64_t tasks, int threads, Task task);

// Calls body(task, slot) for every task, on the caller and at most threads - 1 others. No two calls
// at once have the same slot, which is below `threads`.
template <class Body>
void parallel_for(int64_t tasks, int threads, const Body& body) {
  if (threads <= 1 || tasks <= 1) {
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  const auto call = [](const void* erased, int64_t task, int slot) {
    (*static_cast<const Body*>(erased))(task, slot);
  };
  run_on_pool(tasks, threads, {call, &body});
}

}  // namespace segfold::core

#include "runtime/exec/threads.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include "runtime/exec/borrowing.hpp"
#include "runtime/exec/cores.hpp"
#include "runtime/exec/error.hpp"
#include "runtime/exec/openmp.hpp"

namespace segfold::core {
namespace {

// A call is several parallel steps in quick succession, and waking a thread costs about this much.
constexpr std::chrono::microseconds kSpin{60};

template <class Done>
void spin_until(const Done& done) {
  const auto end = std::chrono::steady_clock::now() + kSpin;
  while (!done() && std::chrono::steady_clock::now() < end) {
  }
}

constexpr int kMostStripes = 32;

// A thread starts on a stripe of tasks of its own, and then helps with the others'. Threads that
// took turns would each clear the same fresh huge page.
struct Job {
  struct alignas(64) Stripe {
    std::atomic<int64_t> taken{0};
  };

  Task task;
  int64_t tasks;
  int slots;
  std::atomic<int> taken_slots{1};  // the caller has slot 0
  Job* next = nullptr;
  std::atomic<int> helpers{0};
  std::array<Stripe, kMostStripes> stripes{};

  void work(int slot) {
    const int count = std::min(slots, kMostStripes);
    for (int turn = 0; turn < count; ++turn) {
      const int stripe = (slot + turn) % count;
      const int64_t first = tasks * stripe / count;
      const int64_t end = tasks * (stripe + 1) / count;
      for (int64_t i = 0; (i = first + stripes[stripe].taken++) < end;)
        task.call(task.body, i, slot);
    }
  }
};

class Pool {
 public:
  void run(Job& job) {
    ++callers_;
    if (workers_ < job.slots - 1) grow(job.slots - 1);
    {
      const std::lock_guard lock(mutex_);
      job.next = open_;
      open_ = &job;
    }
    for (int slot = 1; slot < job.slots; ++slot) work_arrived_.notify_one();
    job.work(0);

    std::unique_lock lock(mutex_);
    close(job);
    lock.unlock();
    spin_until([&] { return job.helpers == 0; });
    lock.lock();
    helper_left_.wait(lock, [&] { return job.helpers == 0; });
    lock.unlock();
    --callers_;
  }

  // Ends the threads before their code is unloaded; later jobs are left to their callers. During a
  // job it can only be the process that is ending, which should not wait.
  void stop() {
    if (callers_ > 0) return;
    {
      const std::lock_guard lock(mutex_);
      stopped_ = true;
    }
    work_arrived_.notify_all();
    for (int worker = 0; worker < workers_; ++worker) pthread_join(threads_[worker], nullptr);
  }

 private:
  // A thread that cannot be started is not needed: the caller does what no helper takes.
  void grow(int workers) {
    const cpu_set_t cores = process_cores();  // may wait for the loader, so not under the mutex
    const std::lock_guard lock(mutex_);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);  // signals are for the program's own threads
    const auto start = [](void* pool) -> void* {
      static_cast<Pool*>(pool)->serve();
      return nullptr;
    };
    while (!stopped_ && workers_ < workers &&
           pthread_create(&threads_[workers_], nullptr, start, this) == 0) {
      pthread_setaffinity_np(threads_[workers_++], sizeof cores, &cores);
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void close(const Job& job) {
    if (open_ == &job) open_ = job.next;
    for (Job* other = open_; other != nullptr; other = other->next) {
      if (other->next == &job) other->next = job.next;
    }
  }

  void serve() {
    const DefaultFloatMode float_mode;
    for (;;) {
      spin_until([&] { return open_ != nullptr; });
      std::unique_lock lock(mutex_);
      work_arrived_.wait(lock, [&] { return open_ != nullptr || stopped_; });
      if (stopped_) return;
      Job& job = *open_;
      const int slot = job.taken_slots++;
      if (job.taken_slots == job.slots) close(job);
      ++job.helpers;
      lock.unlock();
      job.work(slot);
      lock.lock();
      close(job);
      --job.helpers;
      helper_left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable helper_left_;
  std::atomic<Job*> open_{nullptr};  // jobs with a free slot; changed only under the mutex
  std::atomic<int> callers_{0};
  std::atomic<int> workers_{0};
  std::array<pthread_t, kMaxThreads> threads_;
  bool stopped_ = false;
};

// Never destroyed, as static destructors may still make calls. A forked child has none of its
// threads, and perhaps a held mutex, so it builds a new pool in the same place.
Pool& pool() {
  alignas(Pool) static std::array<std::byte, sizeof(Pool)> storage;
  static Pool* const instance = [] {
    pthread_atfork(nullptr, nullptr, [] { new (storage.data()) Pool; });
    return new (storage.data()) Pool;
  }();
  return *instance;
}

// Made at load, so that no fork can come while another thread is making it.
[[maybe_unused]] const Pool& loaded_pool = pool();

// At dlclose or exit. The priority puts it after the static destructors beside it.
[[gnu::destructor(101)]] void stop_pool() { pool().stop(); }

thread_local const segfold_pool* borrowed = nullptr;

void run_borrowed(Job& job, const segfold_pool& host) {
  job.taken_slots = 0;
  const auto work = [](void* erased) {
    Job& job = *static_cast<Job*>(erased);
    const int slot = job.taken_slots++;
    if (slot >= job.slots) return;
    const DefaultFloatMode float_mode;
    job.work(slot);
  };
  // While the host waits, it may run other work on this thread, which has borrowed nothing.
  const segfold_pool* lent = std::exchange(borrowed, nullptr);
  host.run(host.context, job.slots, work, &job);
  job.work(0);
  borrowed = lent;
}

// Each is 0 if it names none.
int segfold_variable() {
  const char* text = std::getenv("SEGFOLD_THREADS");
  if (text == nullptr || *text == '\0') return 0;
  const char* end = text + std::strlen(text);
  int threads = -1;
  if (std::from_chars(text, end, threads).ptr != end || threads < 0 || threads > kMaxThreads) {
    fail(SEGFOLD_INVALID_ARGUMENT, "SEGFOLD_THREADS must be a number from 0 to ", kMaxThreads,
         ", but is '", text, "'");
  }
  return threads;
}

int threads_from_environment() {
  if (const int threads = segfold_variable()) return threads;
  // A list, whose first number is for the outermost level. Faults in it are for OpenMP to report.
  const char* text = std::getenv("OMP_NUM_THREADS");
  const long threads = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  return static_cast<int>(std::clamp<long>(threads, 0, kMaxThreads));
}

std::atomic<int> chosen_threads{0};
std::atomic<bool> were_set{false};
bool joins_openmp = true;

}  // namespace

void check_thread_count(int threads) {
  if (threads >= 0 && threads <= kMaxThreads) return;
  fail(SEGFOLD_INVALID_ARGUMENT, "threads must be from 0 to ", kMaxThreads, ", but is ", threads);
}

int default_threads() {
  int threads = chosen_threads.load(std::memory_order_relaxed);
  if (threads > 0) return threads;
  const int named = threads_from_environment();
  const int found = named > 0 ? named : std::min(usable_cores(), kMaxThreads);
  return chosen_threads.compare_exchange_strong(threads, found) ? found : threads;
}

void set_default_threads(int threads) {
  check_thread_count(threads);
  chosen_threads = threads;
  were_set = threads > 0;
}

bool threads_were_chosen() { return were_set || threads_from_environment() > 0; }

int threads_beside(int host) {
  const int threads = default_threads();
  return were_set || segfold_variable() > 0 ? threads : std::min(host, threads);
}

void leave_openmp_alone() { joins_openmp = false; }

const segfold_pool* Borrowing::replace(const segfold_pool* pool) {
  return std::exchange(borrowed, pool);
}

void run_on_pool(int64_t tasks, int threads, Task task) {
  Job job{
      .task = task, .tasks = tasks, .slots = static_cast<int>(std::min<int64_t>(threads, tasks))};
  if (borrowed != nullptr) return run_borrowed(job, *borrowed);
  const Team team = joins_openmp ? openmp_team() : Team{};
  // A team of one keeps a call to one thread, unless Segfold itself was asked for more.
  const bool joins =
      team.size > 1 || (team.size == 1 && threads <= default_threads() && threads_beside(1) == 1);
  joins ? run_borrowed(job, team.pool) : pool().run(job);
}

}  // namespace segfold::core

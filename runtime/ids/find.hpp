// Loops over ids, by all threads and in vectors.
#pragma once

#include <atomic>

#include "runtime/exec/plan.hpp"

namespace segfold::core {

// Baseline x86-64 has no maximum of vectors of integers.
#ifdef __x86_64__
[[gnu::target("avx2"), gnu::flatten]] bool by_avx2(const auto& loops) { return loops(); }
bool in_vectors(const auto& loops) {
  return __builtin_cpu_supports("avx2") ? by_avx2(loops) : loops();
}
#else
bool in_vectors(const auto& loops) { return loops(); }
#endif

// The first position from `from` that is `bad`, or `to`. Each block that has none goes to `good`.
template <class Bad, class Good>
int64_t find_first(int64_t from, int64_t to, int threads, const Bad& bad, const Good& good) {
  constexpr int64_t kBlock = 1024;  // stays in the first-level cache between two loops over it
  constexpr int64_t kTask = 64 * kBlock;
  std::atomic<int64_t> found = to;
  parallel_for(pieces(to - from, kTask), threads, [&](int64_t task, int) {
    const int64_t task_end = std::min(from + (task + 1) * kTask, found.load());
    for (int64_t first = from + task * kTask; first < task_end; first += kBlock) {
      const int64_t end = std::min(first + kBlock, task_end);
      const auto has_none = [=] {
        int any = 0;  // a loop with no exit, which the compiler vectorises
        for (int64_t i = first; i < end; ++i) any |= -static_cast<int>(bad(i));
        return any == 0;
      };
      if (in_vectors(has_none)) {
        good(first, end);
        continue;
      }
      while (first + 1 < end && !bad(first)) ++first;
      for (int64_t seen = found; first < seen && !found.compare_exchange_weak(seen, first);) {
      }
      return;
    }
  });
  return found;
}

template <class Bad>
int64_t find_first(int64_t from, int64_t to, int threads, const Bad& bad) {
  return find_first(from, to, threads, bad, [](int64_t, int64_t) {});
}

}  // namespace segfold::core

// Times Segfold and its peers in turns on the same inputs, and checks that they agree.
#pragma once

#include <thrust/equal.h>
#include <thrust/transform_reduce.h>

#include <chrono>
#include <cstdio>
#include <cub/device/device_for.cuh>
#include <functional>
#include <string>

#include "segfold/segfold.hpp"
#include "tools/gpu_check/arrays.cuh"

namespace segfold::peers {

inline void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

template <class Function>
void for_each(int64_t count, Function function) {
  check(cub::DeviceFor::Bulk(count, function));
}

// Runs a CUB algorithm. Its scratch is kept, so only the warm-up allocates.
template <class Algorithm>
void with_scratch(Algorithm algorithm) {
  static auto& scratch = *new Array<char>(1);
  size_t bytes = 0;
  check(algorithm(nullptr, bytes));
  if (bytes > scratch.size()) scratch.resize(bytes);
  check(algorithm(raw(scratch), bytes));
}

template <class T>
DLDataType dlpack_type() {
  return type_of<std::conditional_t<std::is_same_v<T, __half>, Float16, T>>();
}

template <class T>
MutableTensor view(Array<T>& array, const Shape& shape) {
  return MutableTensor(raw(array), dlpack_type<T>(), shape).on_cuda();
}

// Whether they differ by at most `tolerance` times the largest expected magnitude.
template <class T>
bool agree(const Array<T>& found, const Array<T>& expected, double tolerance) {
  const auto magnitude = [] __device__(T value) -> double { return fabs(double(value)); };
  const double bound = tolerance * thrust::transform_reduce(expected.begin(), expected.end(),
                                                            magnitude, 0.0, cuda::maximum<>{});
  return thrust::equal(
      found.begin(), found.end(), expected.begin(),
      [=] __device__(T a, T b) -> bool { return fabs(double(a) - double(b)) <= bound; });
}

// Every contestant writes `result`. The first is Segfold's default call, which the others must
// match.
template <class T>
class Contest {
 public:
  Contest(const Workload& work, const Call& call, Array<T>& result, double tolerance = 0)
      : work_(work), result_(result), tolerance_(tolerance) {
    entries_.push_back({"segfold", explain(call).variant, [=] { run(call); }});
    if (tolerance == 0) return;
    const Options relaxed = {.deterministic = false};
    entries_.push_back({"relaxed", explain(call, relaxed).variant, [=] { run(call, relaxed); }});
  }

  void add(const std::string& form, std::function<void()> call) {
    entries_.push_back({"cub", form, std::move(call)});
  }

  // Prints a line for each: row, contestant, form, median milliseconds, and "ok" or "differs".
  void hold() {
    Array<T> expected;
    for (Entry& entry : entries_) {
      check(cudaMemset(raw(result_), 0x7b, result_.size() * sizeof(T)));
      entry.times = {milliseconds(entry)};
      if (expected.empty()) expected = result_;
      entry.agrees = agree(result_, expected, tolerance_);
    }
    for (int round = 0; round < kRounds; ++round) {
      for (Entry& entry : entries_) {
        const bool hopeless = round > 0 && entry.times.back() > kHopelessMs;
        if (round == 0) entry.times.clear();
        if (!hopeless) entry.times.push_back(milliseconds(entry));
      }
    }
    for (Entry& entry : entries_) {
      std::ranges::sort(entry.times);
      std::printf("%s\t%s\t%s\t%.5f\t%s\n", work_.name.c_str(), entry.contestant.c_str(),
                  entry.form.c_str(), entry.times[entry.times.size() / 2],
                  entry.agrees ? "ok" : "differs");
    }
    std::fflush(stdout);
  }

 private:
  static constexpr int kRounds = 11;
  static constexpr double kHopelessMs = 100;

  struct Entry {
    std::string contestant, form;
    std::function<void()> call;
    std::vector<double> times{};
    bool agrees = false;
  };

  // By the host's clock, as the frameworks are timed.
  static double milliseconds(const Entry& entry) {
    check(cudaDeviceSynchronize());
    const auto start = std::chrono::steady_clock::now();
    entry.call();
    check(cudaDeviceSynchronize());
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
  }

  const Workload& work_;
  Array<T>& result_;
  double tolerance_;
  std::vector<Entry> entries_;
};

}  // namespace segfold::peers

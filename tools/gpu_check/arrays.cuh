// Seeded inputs, made on the GPU because they run to gigabytes.
#pragma once

#include <cuda_fp16.h>
#include <thrust/binary_search.h>
#include <thrust/device_vector.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "tools/gpu_check/workload.hpp"

namespace segfold::peers {

template <class T>
using Array = thrust::device_vector<T>;

template <class T>
T* raw(Array<T>& array) {
  return thrust::raw_pointer_cast(array.data());
}

// In (0, 1), by the SplitMix64 finaliser.
__device__ inline double uniform(uint64_t seed, int64_t i) {
  uint64_t z = (seed << 48U) + (i + 1) * 0x9e3779b97f4a7c15U;
  z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
  return (static_cast<double>((z ^ (z >> 31U)) >> 12U) + 0.5) * 0x1p-52;
}

template <class T, class Function>
Array<T> tabulate(int64_t count, Function function) {
  Array<T> array(count);
  thrust::tabulate(array.begin(), array.end(), function);
  return array;
}

template <class T>
Array<T> normal(int64_t count, uint64_t seed) {
  return tabulate<T>(count,
                     [=] __device__(int64_t i) -> T { return normcdfinv(uniform(seed, i)); });
}

// Whole numbers from 0 to bound - 1.
template <class T>
Array<T> integers(int64_t count, int64_t bound, uint64_t seed) {
  return tabulate<T>(
      count, [=] __device__(int64_t i) -> T { return static_cast<int>(uniform(seed, i) * bound); });
}

// Zipf's law with exponent 1.1, over shuffled ids.
inline Array<int> skewed_ids(int64_t count, int64_t segments) {
  std::vector<double> weights(segments);
  for (int64_t rank = 0; rank < segments; ++rank) weights[rank] = std::pow(rank + 1.0, -1.1);
  std::shuffle(weights.begin(), weights.end(), std::mt19937(1));
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  Array<double> cumulative = weights;
  return tabulate<int>(
      count,
      [segments, total = weights.back(), first = raw(cumulative)] __device__(int64_t i) -> int {
        const double drawn = uniform(2, i) * total;
        return thrust::lower_bound(thrust::seq, first, first + segments - 1, drawn) - first;
      });
}

inline Array<int> segment_ids(const Workload& work, int64_t count) {
  if (work.ids == Ids::skewed) return skewed_ids(count, work.segments);
  return integers<int>(count, work.ids == Ids::one ? 1 : work.segments, 2);
}

inline Array<float> sorted_tables(int64_t tables, int64_t length) {
  Array<float> entries = normal<float>(tables * length, 3);
  Array<int> owners =
      tabulate<int>(tables * length, [=] __device__(int64_t i) -> int { return i / length; });
  thrust::sort_by_key(entries.begin(), entries.end(), owners.begin());
  thrust::stable_sort_by_key(owners.begin(), owners.end(), entries.begin());
  return entries;
}

}  // namespace segfold::peers

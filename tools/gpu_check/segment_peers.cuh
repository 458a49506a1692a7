// Segment reductions, in each of the ways that CUB and Thrust offer.
#pragma once

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/permutation_iterator.h>
#include <thrust/sequence.h>

#include <bit>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>

#include "tools/gpu_check/contest.cuh"

namespace segfold::peers {

// Floats order as signed integers above zero and as reversed unsigned ones below, which gives min
// and max native atomics.
template <bool kMax>
struct Extreme {
  static constexpr double kTolerance = 0;
  static float identity(float highest) { return kMax ? -highest : highest; }
  __device__ float operator()(float a, float b) const { return kMax ? fmaxf(a, b) : fminf(a, b); }
  __device__ static void update(float* at, float value) {
    if (kMax ? value <= *at : value >= *at) return;
    auto* as_int = reinterpret_cast<int*>(at);
    auto* as_uint = reinterpret_cast<unsigned*>(at);
    const int bits = __float_as_int(value);
    if (bits >= 0) {
      kMax ? atomicMax(as_int, bits) : atomicMin(as_int, bits);
    } else {
      kMax ? atomicMin(as_uint, bits) : atomicMax(as_uint, bits);
    }
  }
};

struct Sum {
  static constexpr double kTolerance = 0.01;
  static float identity(float /*highest*/) { return 0; }
  __device__ float operator()(float a, float b) const { return a + b; }
  __device__ static void update(float* at, float value) { atomicAdd(at, value); }
};

template <class T, class Reducer>
class SegmentPeers {
 public:
  explicit SegmentPeers(const Workload& work) : work_(work) {
    thrust::sequence(positions_.begin(), positions_.end());
    if (!unsorted_) thrust::sort(ids_.begin(), ids_.end());
    if (gathers_) {
      order_ = integers<int>(count_, work.rows, 4);
      find_offsets(ids_);
    }
  }

  void hold() {
    const Shape rows = work_.width == 1 ? Shape(work_.rows) : Shape(work_.rows, work_.width);
    Call call = {work_.op, {view(data_, rows), view(ids_, {count_})}, {}, work_.segments};
    if (gathers_) {
      call.inputs[1] = view(offsets_, {work_.segments + 1});
      call.inputs[2] = view(order_, {count_});
      call.num_segments = 0;
    }
    call.outputs[0] = view(result_, output_shape(call));
    Contest contest(work_, call, result_, Reducer::kTolerance);
    contest.add("atomics", [this] { by_atomics(); });
    // One thread would walk every row.
    if (work_.ids != Ids::one) contest.add("thread for each output", [this] { by_threads(); });
    if constexpr (std::is_same_v<T, float>) {
      if (work_.width == 1 && !gathers_) {
        contest.add("DeviceSegmentedReduce", [this] { by_blocks(); });
        contest.add("DeviceReduce::ReduceByKey", [this] { by_key(); });
      }
    }
    contest.hold();
  }

  // The forms are public because nvcc allows device lambdas nowhere else.

  void by_atomics() {
    constexpr bool kInPlace = std::is_same_v<T, float>;
    float* totals = kInPlace ? reinterpret_cast<float*>(raw(result_)) : raw(totals_);
    for_each(result_.size(), [totals, fill = fill_] __device__(int64_t i) { totals[i] = fill; });
    // Dividing by a 32-bit width would cost as much as the atomic; every row's is a power of two.
    if (!std::has_single_bit<uint64_t>(work_.width)) throw std::logic_error("unexpected width");
    const int shift = std::countr_zero<uint64_t>(work_.width);
    const int* order = gathers_ ? raw(order_) : nullptr;
    for_each(count_ << shift, [=, data = raw(data_), ids = raw(ids_)] __device__(int64_t i) {
      const int64_t at = i >> shift, x = i - (at << shift), row = order ? order[at] : at;
      Reducer::update(totals + (int64_t{ids[at]} << shift) + x, data[(row << shift) + x]);
    });
    if (kInPlace && !gathers_) return;
    for_each(result_.size(),
             [=, out = raw(result_), offsets = raw(offsets_)] __device__(int64_t i) {
               out[i] = order ? totals[i] / max(1, offsets[(i >> shift) + 1] - offsets[i >> shift])
                              : totals[i];
             });
  }

  void by_threads() {
    if (unsorted_) sort_by_id(raw(positions_), raw(order_));
    if (!gathers_) find_offsets(unsorted_ ? sorted_ids_ : ids_);
    const int* order = unsorted_ || gathers_ ? raw(order_) : nullptr;
    for_each(result_.size(),
             [=, data = raw(data_), out = raw(result_), offsets = raw(offsets_),
              width = work_.width, fill = fill_, mean = gathers_] __device__(int64_t i) {
               const int first = offsets[i / width], last = offsets[i / width + 1];
               const T* column = data + i % width;
               float total = fill;
               for (int at = first; at < last; ++at) {
                 total = Reducer()(total, column[(order ? order[at] : at) * width]);
               }
               out[i] = mean ? total / max(1, last - first) : total;
             });
  }

  void by_blocks() {
    const float* values = grouped_values();
    find_offsets(unsorted_ ? sorted_ids_ : ids_);
    with_scratch([&](void* scratch, size_t& bytes) {
      return cub::DeviceSegmentedReduce::Reduce(scratch, bytes, values, raw(result_),
                                                work_.segments, raw(offsets_), raw(offsets_) + 1,
                                                Reducer(), fill_);
    });
  }

  void by_key() {
    const float* values = grouped_values();
    int *keys = raw(offsets_), *found = keys + work_.segments;
    float *out = raw(result_), *totals = raw(totals_);
    with_scratch([&](void* scratch, size_t& bytes) {
      return cub::DeviceReduce::ReduceByKey(scratch, bytes, raw(unsorted_ ? sorted_ids_ : ids_),
                                            keys, values, totals, found, Reducer(), int(count_));
    });
    for_each(work_.segments, [out, fill = fill_] __device__(int64_t i) { out[i] = fill; });
    for_each(work_.segments, [=] __device__(int64_t i) {
      if (i < *found) out[keys[i]] = totals[i];
    });
  }

 private:
  void sort_by_id(const int* values, int* sorted) {
    const int bits = std::bit_width<uint64_t>(work_.segments - 1);
    with_scratch([&](void* scratch, size_t& bytes) {
      return cub::DeviceRadixSort::SortPairs(scratch, bytes, raw(ids_), raw(sorted_ids_), values,
                                             sorted, int(count_), 0, bits);
    });
  }

  const float* grouped_values() {
    if (!unsorted_) return raw(data_);
    sort_by_id(reinterpret_cast<const int*>(raw(data_)), raw(order_));
    return reinterpret_cast<const float*>(raw(order_));
  }

  void find_offsets(Array<int>& sorted) {
    const thrust::counting_iterator<int> segment(0);
    thrust::lower_bound(thrust::cuda::par_nosync, sorted.begin(), sorted.end(), segment,
                        segment + offsets_.size(), offsets_.begin());
  }

  const Workload& work_;
  const bool unsorted_ = work_.op <= SEGFOLD_UNSORTED_SEGMENT_MEAN;
  const bool gathers_ = work_.op == SEGFOLD_CSR_SEGMENT_MEAN;
  const int64_t count_ = gathers_ ? work_.indices : work_.rows;
  const float fill_ = Reducer::identity(sizeof(T) == 2 ? 65504 : std::numeric_limits<float>::max());
  Array<T> data_ = normal<T>(work_.rows * work_.width, 1);
  Array<int> ids_ = segment_ids(work_, count_);
  Array<int> sorted_ids_ = ids_, positions_ = ids_, order_ = ids_;
  Array<int> offsets_ = Array<int>(work_.segments + 1);
  Array<T> result_ = Array<T>(work_.segments * work_.width);
  Array<float> totals_ = Array<float>(result_.size());
};

}  // namespace segfold::peers

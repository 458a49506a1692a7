// Races Segfold against CUB and Thrust on each benchmark row. With --rows, lists the rows instead.
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/zip_iterator.h>

#include <string_view>

#include "tools/gpu_check/segment_peers.cuh"

namespace segfold::peers {

template <class Reducer>
void race_segments(const Workload& work) {
  if (work.type.bits == 16) {
    SegmentPeers<__half, Reducer>(work).hold();
  } else {
    SegmentPeers<float, Reducer>(work).hold();
  }
}

// The peers read eight flags at a time.
void race_any(const Workload& work) {
  const double share = work.true_share;
  Array<bool> flags = tabulate<bool>(
      work.rows * work.width, [=] __device__(int64_t i) -> bool { return uniform(1, i) < share; });
  const int64_t outputs = work.axis == 0 ? work.width : work.rows, words = work.width / 8;
  Array<bool> result(outputs);
  Contest contest(work,
                  {SEGFOLD_REDUCE_ANY,
                   {view(flags, {work.rows, work.width})},
                   {view(result, {outputs})},
                   0,
                   {work.axis}},
                  result);
  const auto* in = reinterpret_cast<const unsigned long long*>(raw(flags));
  bool* out = raw(result);
  const auto mark = [=, by_column = work.axis == 0] __device__(int64_t i) {
    if (in[i] == 0) return;
    if (by_column) {
      atomicOr(reinterpret_cast<unsigned long long*>(out) + i % words, in[i]);
    } else {
      out[i / words] = true;
    }
  };
  contest.add("mark each true", [&] {
    check(cudaMemsetAsync(out, 0, outputs));
    for_each(work.rows * words, mark);
  });
  const auto whole_row = [=] __device__(int64_t row) { out[row] = in[row] != 0; };
  const auto starts = thrust::make_transform_iterator(thrust::counting_iterator<int64_t>(0),
                                                      thrust::placeholders::_1 * words);
  if (work.axis == 1 && words == 1) {
    contest.add("thread for each row", [&] { for_each(outputs, whole_row); });
  } else if (work.axis == 1) {
    contest.add("DeviceSegmentedReduce", [&] {
      with_scratch([&](void* scratch, size_t& bytes) {
        return cub::DeviceSegmentedReduce::Reduce(scratch, bytes, in, out, outputs, starts,
                                                  starts + 1, cuda::std::bit_or<>(), 0ULL);
      });
    });
  }
  contest.hold();
}

template <class T>
void race_equal(const Workload& work) {
  const int64_t count = work.rows * work.width;
  Array<T> a = integers<T>(count, 4, 1), b = integers<T>(count, 4, 2);
  Array<int> result(1);
  Contest contest(work,
                  {SEGFOLD_EQUAL_COUNT, {view(a, {count}), view(b, {count})}, {view(result, {1})}},
                  result);
  const auto same = [x = raw(a), y = raw(b)] __device__(int i) -> int { return x[i] == y[i]; };
  contest.add("DeviceReduce::TransformReduce", [&] {
    with_scratch([&](void* scratch, size_t& bytes) {
      return cub::DeviceReduce::TransformReduce(scratch, bytes, thrust::counting_iterator<int>(0),
                                                raw(result), int(count), cuda::std::plus<>(), same,
                                                0);
    });
  });
  contest.hold();
}

void race_search(const Workload& work) {
  const int64_t length = work.width, queries = work.queries;
  Array<float> tables = sorted_tables(work.rows, length);
  Array<float> values = normal<float>(work.rows * queries, 1);
  Array<int> result(values.size());
  const Shape shape = {work.rows, queries};
  Contest contest(work,
                  {SEGFOLD_UPPER_BOUND,
                   {view(tables, {work.rows, length}), view(values, shape)},
                   {view(result, shape)}},
                  result);
  const auto search = [=, first = raw(tables), in = raw(values),
                       out = raw(result)] __device__(int64_t i) {
    const float* table = first + unsigned(i) / unsigned(queries) * length;
    out[i] = thrust::upper_bound(thrust::seq, table, table + length, in[i]) - table;
  };
  contest.add("thrust::upper_bound in each thread", [&] { for_each(values.size(), search); });
  if (work.rows == 1) {
    contest.add("thrust::upper_bound", [&] {
      thrust::upper_bound(thrust::cuda::par_nosync, tables.begin(), tables.end(), values.begin(),
                          values.end(), result.begin());
    });
  }
  contest.hold();
}

void race(const Workload& work) {
  switch (work.op) {
    case SEGFOLD_UNSORTED_SEGMENT_MIN: return race_segments<Extreme<false>>(work);
    case SEGFOLD_UNSORTED_SEGMENT_MAX:
    case SEGFOLD_SEGMENT_MAX: return race_segments<Extreme<true>>(work);
    case SEGFOLD_UNSORTED_SEGMENT_SUM:
    case SEGFOLD_SEGMENT_SUM:
    case SEGFOLD_CSR_SEGMENT_MEAN: return race_segments<Sum>(work);
    case SEGFOLD_REDUCE_ANY: return race_any(work);
    case SEGFOLD_EQUAL_COUNT:
      return work.type.bits == 16 ? race_equal<__half>(work) : race_equal<int>(work);
    case SEGFOLD_UPPER_BOUND: return race_search(work);
    default: throw std::logic_error("no peer is written for this operator");
  }
}

}  // namespace segfold::peers

int main(int argc, char** argv) {
  const bool list = argc == 2 && argv[1] == std::string_view("--rows");
  if (argc > 1 && !list) {
    std::fputs("usage: cub-peers [--rows]\n", stderr);
    return 2;
  }
  int status = 0;
  for (const segfold::peers::Workload& work : segfold::peers::workloads()) {
    try {
      list ? void(std::puts(to_json(work).c_str())) : race(work);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s: %s\n", work.name.c_str(), error.what());
      cudaGetLastError();
      status = 1;
    }
  }
  return status;
}

#include <cub/device/device_radix_sort.cuh>

#include "runtime/cuda/sort.hpp"

namespace {

// CUB's kernels have no public names. This one is compiled into the same module, and leads to it.
__global__ void module_member() {}

// Keys are sorted as unsigned, which spares CUB the flip of a sign bit that is never set.
cudaError_t sort(const segfold::core::PairSort& pairs, void* scratch, size_t& bytes, void* stream) {
  return cub::DeviceRadixSort::SortPairs(
      scratch, bytes, reinterpret_cast<const uint32_t*>(pairs.keys),
      reinterpret_cast<uint32_t*>(pairs.sorted_keys), pairs.values, pairs.sorted_values,
      pairs.count, 0, pairs.bits, static_cast<cudaStream_t>(stream));
}

}  // namespace

const char* segfold_cub_sort(const segfold::core::PairSort* pairs, void* stream) {
  // An earlier failure on this thread would be taken for this sort's.
  cudaGetLastError();
  // If the runtime cannot start, this says why. CUB would blame the device's ordinal.
  int ordinal = 0;
  cudaError_t error = cudaGetDevice(&ordinal);
  // CUB does not check the size of its scratch on every path.
  size_t bytes = 0;
  if (error == cudaSuccess) error = sort(*pairs, nullptr, bytes, stream);
  if (error == cudaSuccess) {
    if (bytes > pairs->scratch_bytes) return "CUB needs more scratch than sort_scratch_bytes()";
    error = sort(*pairs, pairs->scratch, bytes, stream);
  }
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

void* segfold_cub_module_member() {
  cudaFunction_t function = nullptr;
  const auto* symbol = reinterpret_cast<const void*>(&module_member);
  return cudaGetFuncBySymbol(&function, symbol) == cudaSuccess ? function : nullptr;
}

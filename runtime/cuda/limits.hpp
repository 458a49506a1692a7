// What the CUDA device asks of kernels and plans. The tests hold other devices to the same, so this
// header needs no toolkit.
#pragma once

#include <cstddef>
#include <cstdint>

namespace segfold::cuda {

// Kernels are loaded with at most this many registers, so that a block of any size can launch.
inline constexpr int kMaxRegisters = 64;

// A bound on the scratch of CUB's radix sort: a second copy of the pairs, 1 KiB of look-back for
// each tile of at least 2,048 pairs, and histograms. CUB's own figure needs a GPU to ask, and is
// not promised to grow with the count.
constexpr size_t sort_scratch_bytes(int32_t count) {
  const auto pairs = static_cast<size_t>(count);
  return 2 * sizeof(int32_t) * pairs + pairs / 2 + pairs / 4096 + (size_t{16} << 10U);
}

}  // namespace segfold::cuda

// The thin layer that carries out a plan on a GPU: CUDA in the library, OpenCL in the tests.
#pragma once

#include <HalideRuntime.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "runtime/schema/registry.hpp"

namespace segfold::core {

struct Queue {
  int ordinal = 0;
  void* stream = nullptr;
};

// One argument of a GPU kernel: a buffer, or else a scalar.
struct GridArgument {
  // `host` holds the device address, and device_dirty() says that the kernel writes it. Strides
  // may be negative or zero, and an extent may be zero.
  const halide_buffer_t* buffer;
  const void* scalar;
  size_t scalar_bytes;
};

// One launch, as the host half of a generated kernel asks for it. It is never empty.
struct Grid {
  const char* entry;  // the function in Kernel::source
  std::array<int, 3> blocks;
  std::array<int, 3> threads;
  int shared_bytes;
  std::span<const GridArgument> arguments;
};

// A stable sort of `count` pairs by the low `bits` bits of their non-negative keys.
struct PairSort {
  const int32_t* keys;
  const int32_t* values;
  int32_t* sorted_keys;
  int32_t* sorted_values;
  int32_t count;
  int bits;
  void* scratch;
  size_t scratch_bytes;
};

// Methods throw core::Error, and several threads may call them at once. All the others are called
// between enter() and leave(). Only read() and write() wait for the device.
class Gpu {
 public:
  virtual ~Gpu() = default;

  // Makes the device current on this thread, and later restores what was current.
  virtual void enter(int ordinal) = 0;
  virtual void leave() noexcept = 0;

  // Loads a kernel, once for each device. launch() loads a kernel that is not yet loaded.
  virtual void load(int ordinal, const Kernel& kernel) = 0;
  virtual void launch(const Queue& queue, const Kernel& kernel, const Grid& grid) = 0;

  // Scratch for a sort. It never shrinks as `count` grows, whatever the bits.
  virtual size_t sort_bytes(int32_t count) = 0;
  virtual void sort(const Queue& queue, const PairSort& pairs) = 0;

  // Stream-ordered memory.
  virtual void* allocate(const Queue& queue, size_t bytes) = 0;
  virtual void release(const Queue& queue, void* memory) noexcept = 0;

  virtual void read(const Queue& queue, void* host, const void* device, size_t bytes) = 0;
  virtual void write(const Queue& queue, void* device, const void* host, size_t bytes) = 0;

  // Host memory that the device's kernels can write, for runtime/ids/faults.hpp. It is 0 until
  // then.
  virtual uint64_t* fault_word(int /*ordinal*/) { return nullptr; }
  // Needs no enter(). Waits for the stream, or with null for all, and reports any device's fault.
  virtual void check(void* /*stream*/) {}
};

// The number by which a kernel names a fault.
int32_t fault_tag(const std::string& words);
// Throws what the device's kernels have noted, if anything, and clears that.
void report_fault(Gpu& gpu, int ordinal);

Gpu& cuda_gpu();    // runtime/cuda/
Gpu& opencl_gpu();  // tests/gpu/

}  // namespace segfold::core

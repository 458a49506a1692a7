// Memory on each device that the tests can reach.
#pragma once

#include <dlpack/dlpack.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace segfold::test {

// Host memory lies between two pages that fault. This says which of them it touches.
enum class Edge : uint8_t { end, start };

using Memory = std::shared_ptr<std::byte>;

// Failures throw std::runtime_error. Several threads may use a device at once.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual DLDevice id() const = 0;
  virtual Memory allocate(size_t bytes, Edge edge) = 0;
  virtual void write(std::byte* to, std::span<const std::byte> from) = 0;
  // Waits for the work on the default stream.
  virtual void read(std::span<std::byte> to, const std::byte* from) = 0;
};

// kDLCPU; kDLOpenCL, the test-only device whose tensors hold host pointers; or kDLCUDA, for which
// the result is null on a machine without a driver and a GPU.
Device* find_device(DLDeviceType type);

}  // namespace segfold::test

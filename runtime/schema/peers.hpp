// Other processes that make the same call on other rows. MPI's ranks are such.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

namespace segfold::core {

// An array in host memory.
struct Mergeable {
  std::span<std::byte> bytes;
  size_t element_bytes;
  // into[i] = combine(into[i], from[i]). It must be commutative, and must not throw.
  std::function<void(void* into, const void* from, int64_t count)> combine;
};

class Peers {
 public:
  // Called once for each segment reduction of the call. Every peer ends with the same bits. False
  // if the call has failed on any, and must end.
  virtual bool merge(std::span<const Mergeable> arrays) noexcept = 0;

 protected:
  ~Peers() = default;
};

}  // namespace segfold::core

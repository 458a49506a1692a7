// The floor: the time to read a call's inputs once and write its outputs once, at the best rate
// that this machine's memory gives.
#pragma once

#include <optional>

#include "tools/common/job.hpp"

namespace segfold::bench {

// What the floor counts.
size_t bytes_moved(tools::Job& job);

class Bandwidth {
 public:
  // On the CPU, `threads` read a buffer far larger than any cache, in whichever of several patterns
  // is fastest. On CUDA it is a copy within the device, counting both its reads and its writes.
  Bandwidth(bool cuda, int threads);

  // One measurement, in bytes a second. It takes some tens of milliseconds.
  [[nodiscard]] double measure() const;

 private:
  int threads_;
  int streams_ = 1;
  std::optional<tools::HostTensor> host_;
  std::vector<tools::DeviceBuffer> device_;
};

}  // namespace segfold::bench

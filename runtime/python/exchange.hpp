// One call's dealings with its frameworks: their memory, stream and threads.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/python/borrowed.hpp"

namespace segfold::python {

struct Threads {
  segfold_pool pool{};  // for PyTorch's tensors, its OpenMP team
  int32_t count = 0;    // for a call that names none; 0 is the library's default
};

// NumPy's arrays too keep to one thread where PyTorch does, as in a DataLoader's worker, unless the
// user has set Segfold's own count.
Threads threads_for(bool has_tensors);

// Drives an Exchange of segfold/_frameworks.py. A small call has no time for that to lend a plain
// tensor in host memory, so it is asked only for what else there is.
class Exchange {
 public:
  // `first` decides the results' framework and device.
  Exchange(const char* subject, nb::handle name, nb::handle first);

  void lend(Borrowed& loan, nb::handle name, nb::handle array, bool writable) const;
  nb::object allocate(Borrowed& loan, std::span<const int64_t> shape, nb::handle type) const;
  [[nodiscard]] nb::object finish(nb::handle allocated) const;

  // Calls work() without the GIL, with a GPU's scratch from the framework, and raises any failure.
  void run(const std::function<segfold_status()>& work) const;

  [[nodiscard]] void* stream() const { return stream_; }
  [[nodiscard]] bool has_tensors() const { return has_tensors_; }

 private:
  nb::object python_;
  void* stream_ = nullptr;
  bool has_tensors_ = false;
  bool on_gpu_ = false;
  mutable std::vector<nb::object> scratch_;  // until the results are finished
};

nb::object tuple_of(std::span<const int64_t> numbers);

}  // namespace segfold::python

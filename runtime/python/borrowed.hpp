// A Python array's memory as a DLTensor.
#pragma once

#include <nanobind/nanobind.h>

#include <array>

#include "segfold/segfold.h"

namespace segfold::python {

namespace nb = nanobind;

// Keeps the memory alive and in place until it is destroyed, which needs the GIL.
class Borrowed {
 public:
  Borrowed() = default;
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() { release(); }

  // False, with no exception set, if the buffer protocol does not yield a DLTensor for `array`.
  bool try_buffer(nb::handle array, bool writable);

  // The same for a plain tensor of PyTorch's, in host memory that can be read as it is.
  bool try_tensor(nb::handle array);

  // Takes what Exchange.lend returns: a DLPack capsule, or a buffer and the name of its type.
  void take(nb::object loan, bool writable);

  [[nodiscard]] const DLTensor& tensor() const { return tensor_; }

 private:
  void release();
  bool describe_buffer();
  void restore_negative_strides();

  DLTensor tensor_{};
  Py_buffer buffer_{};
  nb::object owner_;  // a capsule, or a tensor's storage
  std::array<int64_t, SEGFOLD_MAX_RANK> shape_;
  std::array<int64_t, SEGFOLD_MAX_RANK> strides_;
};

// Whether it is a tensor of PyTorch's own class, with memory: not sparse, or one of a batch. The
// view lasts only until Python next runs.
bool view_plain(nb::handle array, DLTensor& view);

// Which of the arrays need a gradient, if each is None or such a tensor. Else None.
nb::object wanted_of(nb::handle arrays);

}  // namespace segfold::python

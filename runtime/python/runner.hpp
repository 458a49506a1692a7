// Runs an operation of segfold/_operations.py on bare tensors. It needs no Python, so that XLA's
// threads can call it.
#pragma once

#include <span>
#include <string>

#include "segfold/segfold.h"

namespace segfold::python {

struct Invocation {
  std::span<const DLTensor* const> arrays;  // null where an optional one is absent
  std::span<const DLTensor* const> results;
  std::span<const int64_t> sizes;
  void* stream = nullptr;
  int32_t threads = 0;  // unless the runner has a count of its own; 0 is the library's default
};

class Runner {
 public:
  virtual ~Runner() = default;

  // A failure leaves its message in segfold_last_error(). Several threads may call it at once.
  virtual segfold_status run(const Invocation& call, std::string& warning) const noexcept = 0;
};

}  // namespace segfold::python

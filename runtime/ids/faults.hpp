// Bad ids on a GPU. A kernel notes one where the host can see it without waiting, and a later call
// reports it.
#pragma once

#include "runtime/exec/plan.hpp"

namespace segfold::core {

struct IdRule {
  std::string words;  // such as "ids must be below num_segments". Each is kept for good
  int64_t least, most;
  int64_t sorted = 0;  // if not 0, each stretch of this many must not decrease
};

// Launches the kernel, for dense integers of any type.
void watch_ids(const Run& run, const Operation& operation, const Tensor& ids, const IdRule& rule);

}  // namespace segfold::core

// What follows from the shapes that are fixed.
#pragma once

#include "tools/kernel_build/spec.hpp"

namespace segfold::build {

// The product of the extents of axes `from` to `to` - 1, or kFree.
int64_t product(const Pattern& pattern, int from, int to);
inline int64_t product(const Pattern& pattern) { return product(pattern, 0, pattern.rank); }

// The elements in a row of a segment operator's data, or kFree.
int64_t row_width(const Spec& spec);

// Fixes each extent that the operator ties to one that is fixed, such as the length of ids.
void complete_shapes(Spec& spec);

// Whether no extent of an input or an output is left to run time.
bool has_fixed_shapes(const Spec& spec);

std::array<Pattern, 2> output_shapes(const Spec& spec);

// A call of the kernel, without data, that has passed the library's checks. Every free extent is
// `free`, and a tensor of several types has the widest.
class SampleCall {
 public:
  SampleCall(const Spec& spec, int64_t free);
  SampleCall(const SampleCall&) = delete;
  SampleCall& operator=(const SampleCall&) = delete;

  [[nodiscard]] const segfold_call& raw() const { return raw_; }
  [[nodiscard]] const core::Call& call() const { return call_; }
  [[nodiscard]] const core::Shape& shape(int slot) const { return shapes_[slot]; }

 private:
  const DLTensor* describe(int slot, uint32_t types);

  std::array<core::Shape, core::kTensors> shapes_{};
  std::array<DLTensor, core::kTensors> tensors_{};
  segfold_call raw_{.size = sizeof(segfold_call)};
  core::Call call_;
};

}  // namespace segfold::build

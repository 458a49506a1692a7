// The launches of a sort. A CPU sorts each group by itself. A GPU sorts all the elements by each of
// their digits, and then by their groups.
#pragma once

#include "runtime/formula/bound.hpp"
#include "runtime/ids/ordering.hpp"

namespace segfold::core {

class SortPlan {
 public:
  SortPlan(Planner& planner, const Recipe& recipe, const Recipe::Stage& stage,
           std::span<const Kernel> kernels, const StageShape& shape, const Extents& extents);

  void run(const Bound& bound) const;

 private:
  void run_on_gpu(const Bound& bound) const;

  const Recipe::Stage& stage_;
  std::span<const Kernel> kernels_;
  Ordering problem_;
  Slice room_;
  // On a GPU.
  const Variant* id_kernels_ = nullptr;
  Slice pairs_, sorted_keys_, order_, offsets_;
  size_t sort_bytes_ = 0;
};

}  // namespace segfold::core

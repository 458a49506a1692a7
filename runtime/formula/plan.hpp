// The plan of any formula: where each tensor lies, and the nests in order.
#pragma once

#include <map>

#include "runtime/formula/arguments.hpp"
#include "runtime/formula/nest.hpp"

namespace segfold::core {

class FormulaPlan {
 public:
  FormulaPlan(Planner& planner, const Recipe& recipe, const FormulaArguments& arguments);

  void run(const Run& run, std::span<const Kernel> kernels) const;
  [[nodiscard]] std::string explain() const;

 private:
  struct Place {
    int64_t rows = 0, width = 0;  // of what kernels may read
    std::optional<Operand> given;
    Slice slice;  // if it is not given, or is empty
  };

  // The rows of each segment, for the stages that have one tensor as their key.
  struct Key {
    int64_t segments = 0;
    std::optional<Operand> order, offsets;  // from the caller
    Sorter sorter;
    Slice made;  // the order, and then the offsets
  };

  [[nodiscard]] int64_t bytes_of(int tensor) const;
  [[nodiscard]] std::string explain(const Recipe::Stage& stage) const;
  void place_tensors(Planner& planner);
  void place_scratch(Planner& planner);
  void plan_key(Planner& planner, int tensor, int64_t segments);
  [[nodiscard]] Tensor flat(int tensor, const void* data) const;
  void check_range(const Bound& bound, int tensor) const;
  [[nodiscard]] Groups group(const Bound& bound, int tensor) const;

  const Recipe& recipe_;
  const FormulaArguments& arguments_;
  const Operation& operation_;
  const Call& call_;
  std::vector<Place> places_;
  Extents extents_;  // with the rows of each block
  std::vector<NestPlan> nests_;
  std::map<int, Key> keys_;
  Slice room_;
};

}  // namespace segfold::core

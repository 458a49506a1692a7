// The plan of any formula: where each tensor lies, and the nests in order.
#pragma once

#include <map>
#include <set>

#include "runtime/formula/arguments.hpp"
#include "runtime/formula/nest.hpp"

namespace segfold::core {

class FormulaPlan {
 public:
  FormulaPlan(Planner& planner, const Recipe& recipe, std::span<const Kernel> kernels,
              const FormulaArguments& arguments);

  void run(const Run& run, const std::function<void()>* after_nest = nullptr) const;

  // As in PreparedFormula.
  [[nodiscard]] std::string explain() const;
  [[nodiscard]] std::string schedule() const;
  [[nodiscard]] std::string code() const;

 private:
  struct Place {
    int64_t rows = 0, width = 0;  // of what kernels may read
    std::optional<Operand> given;
    Slice slice;  // if it is not given, or is empty
  };

  // An id's groups, from the caller.
  struct Listed {
    IdOperand offsets;
    std::optional<Operand> order;
    Slice narrowed;
  };

  // The rows of each segment, for the stages that have one tensor as their key.
  struct Key {
    int64_t segments = 0;
    std::optional<Sorter> sorter;  // unless every stage scatters
    Slice made;                    // an order if it has a sorter, and then offsets
  };

  [[nodiscard]] int64_t bytes_of(int tensor) const;
  [[nodiscard]] std::string explain(const Recipe::Stage& stage, const StagePlan& plan) const;
  [[nodiscard]] bool is_aligned() const;
  void check_reach(const Recipe::Reach& reach) const;
  void place_tensors(Planner& planner);
  void place_scratch(Planner& planner);
  [[nodiscard]] bool lacks_ids(int tensor) const;
  [[nodiscard]] bool is_read(int tensor) const;
  [[nodiscard]] Groups listed(const Bound& bound, int tensor) const;
  void plan_key(Planner& planner, const NestPlan& plan);
  [[nodiscard]] Tensor flat(int tensor, const void* data) const;
  [[nodiscard]] HostIds on_cpu(const Bound& bound, int tensor) const;
  [[nodiscard]] bool has_range(int tensor) const;
  void check_range(const Bound& bound, int tensor) const;
  void check_groups(const Bound& bound, int tensor) const;
  void group(const Bound& bound, const NestPlan& plan, Groups& groups) const;
  void run(Bound& bound, const NestPlan& plan, std::set<int>& unchecked, bool is_new_key) const;

  const Recipe& recipe_;
  const FormulaArguments& arguments_;
  const Operation& operation_;
  const Call& call_;
  std::vector<Place> places_;
  Extents extents_;  // with the rows of each block
  std::deque<NestPlan> nests_;
  std::map<int, Listed> listed_;
  std::map<int, Key> keys_;
};

}  // namespace segfold::core

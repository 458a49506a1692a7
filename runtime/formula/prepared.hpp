// Runs a compiled formula, for named kernels, the command and Python alike.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "runtime/schema/recipe.hpp"
#include "segfold/segfold.h"

namespace segfold::core {

// What group_segments made of an id.
struct GivenGroups {
  const DLTensor* order = nullptr;  // null if the rows already lie in the segments' order
  const DLTensor* offsets = nullptr;
};

struct FormulaCall {
  std::span<const DLTensor* const> inputs;
  std::span<const DLTensor* const> results;
  std::span<const GivenGroups> groups;  // one for each input, or none
  std::span<const int64_t> extents;     // one for each extent, or none; -1 leaves it to the tensors
  void* stream = nullptr;
  // False if the groups surely came from these ids, whose values past the range are then padding.
  bool checks_groups = false;
  const std::function<void()>* after_nest = nullptr;  // for a tuner's clock
};

// Every method throws Error, and several threads may call them at once. A GPU knows its kernels
// by their addresses, so one that has run there must never be destroyed.
class PreparedFormula {
 public:
  using Entry = int (*)(void**);

  // `entries` has one for each of the recipe's kernels. Of `registry` it uses the GPU and the
  // families ids and pack; of `options`, threads, validate and drop_large_ids.
  PreparedFormula(Recipe recipe, const std::vector<Entry>& entries, const Registry& registry,
                  DLDevice device, const segfold_options& options);
  ~PreparedFormula();

  [[nodiscard]] const Recipe& recipe() const;

  void run(const FormulaCall& call) const;
  // As segfold_workspace_size and segfold_run_prepared. The first also loads a GPU's kernels.
  [[nodiscard]] size_t workspace_size(const FormulaCall& call) const;
  void run(const FormulaCall& call, void* workspace, size_t bytes) const;
  // The stages, what each stores, the scratch, and after an empty line the schedule. These two read
  // no values.
  [[nodiscard]] std::string explain(const FormulaCall& call) const;
  // Text that is the same for two formulas only if this call would run the same code in both.
  [[nodiscard]] std::string code(const FormulaCall& call) const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace segfold::core

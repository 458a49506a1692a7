// A call of a formula that has been checked. It looks at no data pointer's target.
#pragma once

#include "runtime/exec/tensor.hpp"
#include "runtime/formula/extents.hpp"
#include "runtime/formula/prepared.hpp"

namespace segfold::core {

struct FormulaArguments {
  struct Groups {
    std::optional<Tensor> order, offsets;
    bool lacks_ids = false;  // so its tensor is empty
  };

  FormulaArguments(const Recipe& recipe, DLDevice device, const FormulaCall& call);
  // For a stock operator, which fills it in. An id past its range is then padding, and no error.
  explicit FormulaArguments(const Recipe& recipe)
      : extents(recipe),
        tensors(recipe.inputs + recipe.results),
        groups(recipe.inputs),
        refusals(recipe.inputs),
        checks_ranges(false),
        recipe_(recipe),
        device_{} {}

  // Refuses null data, and results or a workspace that overlap anything.
  void check_memory(Span workspace) const;

  Extents extents;
  std::vector<Tensor> tensors;  // the inputs, and then the results
  std::vector<Groups> groups;   // for each input
  // For an id that may hold no padding: what checks it whole, and throws.
  std::vector<std::function<void()>> refusals;
  bool checks_ranges = true;
  bool checks_groups = false;

 private:
  struct Given {
    std::string name;
    const Tensor* tensor;
    bool is_null, is_written;
  };

  void read(const DLTensor* from, const std::string& name, Type type, Tensor& tensor,
            bool is_written);
  void read_groups(int input, const GivenGroups& given);

  const Recipe& recipe_;
  DLDevice device_;
  std::vector<Given> given_;
};

}  // namespace segfold::core

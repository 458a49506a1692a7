// A formula's call on Python's arrays: borrow the inputs, allocate the results, run.
#pragma once

#include <map>

#include "runtime/python/exchange.hpp"
#include "runtime/python/formula_runner.hpp"

namespace segfold::python {

// `operation` is the Program of segfold/_programs.py. It is asked only what a call like an earlier
// one need not ask: the results' types, a range that is left to the ids, and what is wrong.
class FormulaCaller {
 public:
  using Sizes = std::vector<int64_t>;

  // Both must outlast this.
  FormulaCaller(const formula::Program& program, const FormulaRunner& runner);

  // With those that the arrays show, if they are plain tensors that agree. Else None.
  [[nodiscard]] nb::object measure(nb::handle arrays, Sizes sizes) const;

  nb::list run(nb::handle operation, nb::handle arrays, Sizes sizes);
  nb::object explain(nb::handle operation, nb::handle arrays, Sizes sizes);

 private:
  using Tensors = std::span<const DLTensor* const>;

  [[nodiscard]] bool complete(Tensors tensors, Sizes& sizes) const;
  nb::handle result_types(nb::handle operation, nb::handle arrays, Tensors tensors);
  template <auto kMethod>
  nb::list invoke(nb::handle operation, nb::handle arrays, Sizes& sizes, std::string& text);

  const formula::Program& program_;
  const FormulaRunner& runner_;
  std::map<std::string, nb::object> types_;  // by the inputs' types
};

}  // namespace segfold::python

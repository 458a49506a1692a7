// Kernels are twins if they differ only in names, and in the order or the unused part of their
// arguments. Only the first of them is compiled.
#pragma once

#include <map>

#include "generators/lowering/code.hpp"

namespace segfold::gen {

class DistinctKernels {
 public:
  // Returns the name of a function that does what the kernel does. It ends with a hash of all that
  // the function's code depends on.
  std::string add(Lowered kernel);

  [[nodiscard]] const std::vector<Lowered>& all() const { return kernels_; }

  // Given the GPU source of each of all(): the functions that pass their arguments on to one.
  [[nodiscard]] std::vector<Code> callers(const std::vector<Code>& all) const;

  // The code of every function that add() has named.
  [[nodiscard]] std::vector<Code> generate() const;

 private:
  struct First {
    size_t kernel;
    std::vector<size_t> used;  // the places of its arguments, in the order that its loops read them
    std::map<std::string, std::string> names;  // of itself and its callers, by their signatures
  };

  std::vector<Lowered> kernels_;
  std::map<std::string, First> firsts_;  // by their loops
  std::vector<std::pair<Halide::Internal::LoweredFunc, size_t>> callers_;
};

}  // namespace segfold::gen

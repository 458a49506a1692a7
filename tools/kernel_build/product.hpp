// What was compiled for a named kernel, as its source, header and manifest need to know it.
#pragma once

#include <string>
#include <vector>

#include "tools/kernel_build/choose.hpp"

namespace segfold::build {

// One object file.
struct Module {
  std::string symbol;
  std::string table;    // as gen::Compiled has it
  core::Recipe recipe;  // if it is one of Spec::formulas
};

// The kernels for one Halide target.
struct Part {
  struct Formula {
    std::string schedule;
    size_t module;
  };

  std::string target;
  core::Backend backend;
  Rows rows = {};
  std::vector<Formula> formulas = {};  // one for each of the Spec's
};

// The contents of named::FixedIds.
struct Grouped {
  std::vector<int32_t> words;
  int64_t order_at = 0;
  int64_t ids_at = 0;
};

struct Product {
  std::vector<Part> parts;
  std::vector<Module> modules;
  Grouped grouped;
  std::string chosen_by = "the kernel table";
  std::optional<size_t> workspace_bytes;  // where it is known now, for this many threads:
  int workspace_threads = 0;

  [[nodiscard]] core::Backend backend() const { return parts.front().backend; }
};

}  // namespace segfold::build

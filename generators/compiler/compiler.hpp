// The kernel compiler: turns variants into one object file, and the table that describes it. The
// stock library, named kernels and the tuner's candidates are all made by it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "generators/kernels/generator.hpp"
#include "generators/lowering/distinct.hpp"

namespace segfold::gen {

// The x86-64 Linux target of a stock backend.
Halide::Target stock_target(core::Backend backend);

struct Job {
  // A C identifier. It names the core::Table, and starts every other symbol.
  std::string symbol;
  std::vector<VariantSpec> variants;
  Context context;
};

// A table whose kernels have no code yet.
struct LoweredTable {
  std::string symbol;
  Halide::Target target;
  DistinctKernels kernels = {};
  // C++. It may use `NAME_kernel`, a core::Kernel, for each of the kernels.
  std::string definitions = {};
  std::vector<std::string> variants = {};  // initialisers of core::Variant
  std::string listing = {};                // as in FormulaJob

  // Defines an array, and returns the initialiser of its core::Conditions.
  std::string add_conditions(const std::vector<core::Condition>& conditions);

  // C++ that defines `extern const segfold::core::Table SYMBOL`, given every function's source.
  [[nodiscard]] std::string text(const std::vector<Code>& code) const;
};

LoweredTable lower(const Job& job);

struct Compiled {
  Halide::Module module;  // every kernel; it calls only libm, memcpy and, for a GPU, the runtime
  std::string table;      // as LoweredTable::text()
  std::vector<std::string> gpu_sources;
};

Compiled compile(const LoweredTable& table);
inline Compiled compile(const Job& job) { return compile(lower(job)); }

// Writes the object STEM.o and the table STEM.cpp.
void write(const Compiled& compiled, const std::filesystem::path& stem);

}  // namespace segfold::gen

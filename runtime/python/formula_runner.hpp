// A formula's kernels: each is compiled, or read from the cache, by the first call that needs it.
#pragma once

#include <atomic>

#include "runtime/internal.hpp"
#include "runtime/jit/compiler.hpp"
#include "runtime/python/runner.hpp"

namespace segfold::python {

// The arrays are the inputs, and then an order and offsets for each that is an id. The sizes are
// all the extents.
class FormulaRunner final : public Runner {
 public:
  FormulaRunner(formula::Program program, const segfold_options& options,
                std::vector<tuning::Entry> tuned, formula::Schedule schedule,
                jit::Toolchain toolchain);
  ~FormulaRunner() override;

  segfold_status run(const Invocation& call, std::string& warning) const noexcept override;
  segfold_status explain(const Invocation& call, std::string& text) const noexcept;

 private:
  struct Choice;
  struct Kernels;

  [[nodiscard]] formula::Program written() const;
  [[nodiscard]] Choice choose(const Invocation& call, std::string* reason) const;
  const Kernels& kernels_for(const Choice& choice, std::string& warning) const;
  [[nodiscard]] std::vector<core::GivenGroups> groups_of(const Invocation& call) const;

  formula::Program program_;
  segfold_options options_;
  std::vector<tuning::Entry> tuned_;
  formula::Schedule schedule_;  // where no entry serves
  jit::Toolchain toolchain_;
  // A list with no lock, which a fork could copy while it is held.
  mutable std::atomic<const Kernels*> latest_ = nullptr;
};

}  // namespace segfold::python

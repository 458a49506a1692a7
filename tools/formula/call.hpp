// A formula on files, as a user types it: `FILE.fold NAME=FILE.npy... [flags]`.
#pragma once

#include "runtime/internal.hpp"
#include "runtime/jit/request.hpp"
#include "tools/common/request.hpp"
#include "tools/formula/source.hpp"

namespace segfold::tools {

// Making one checks the types and shapes, and touches no GPU.
struct FormulaCall {
  FormulaCall(const Request& request, const FormulaFlags& flags);

  [[nodiscard]] tuning::Problem problem() const;
  // For one of `programs`.
  [[nodiscard]] jit::Request request(size_t program, core::Backend backend,
                                     formula::Schedule schedule) const;

  FormulaSource source;
  std::vector<HostTensor> inputs;  // in the order of Program::inputs
  std::vector<bool> grouped;       // the same
  core::Recipe outline;
  std::vector<int64_t> extents;
  std::vector<formula::Program> programs;  // as they are compiled: it, and then any gradient
  DLDevice device;
  int threads;
  bool drops_large_ids;
};

}  // namespace segfold::tools

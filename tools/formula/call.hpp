// A formula on files, as a user types it: `FILE.fold NAME=FILE.npy... [flags]`.
#pragma once

#include "runtime/internal.hpp"
#include "tools/common/request.hpp"
#include "tools/formula/source.hpp"

namespace segfold::tools {

// Making one checks the types and shapes, and touches no GPU.
struct FormulaCall {
  FormulaCall(const Request& request, const FormulaFlags& flags);

  [[nodiscard]] tuning::Problem problem() const;

  FormulaSource source;
  std::vector<HostTensor> inputs;  // in the order of Program::inputs
  core::Recipe outline;
  std::vector<int64_t> extents;
  DLDevice device;
  int threads;
  bool drops_large_ids;
};

}  // namespace segfold::tools

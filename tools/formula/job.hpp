// A FormulaCall made ready to run: its inputs on the device, and its results allocated.
#pragma once

#include <deque>

#include "runtime/jit/request.hpp"
#include "tools/common/cuda.hpp"
#include "tools/formula/call.hpp"

namespace segfold::tools {

class FormulaJob {
 public:
  explicit FormulaJob(const FormulaCall& call);
  FormulaJob(const FormulaJob&) = delete;
  FormulaJob& operator=(const FormulaJob&) = delete;

  // Its code stays in this process for good.
  [[nodiscard]] const core::PreparedFormula& load(const jit::Compiled& compiled,
                                                  bool validate) const;

  // For one of the call's programs. It points into this job.
  [[nodiscard]] core::FormulaCall arguments(size_t program = 0) const;
  [[nodiscard]] void* on_device(size_t result) const;

  // All the programs' results, in host memory. After a run on CUDA it waits, and copies them back.
  const std::vector<HostTensor>& fetch_results();

 private:
  struct Lists {
    std::vector<const DLTensor*> inputs, results;
    std::vector<core::GivenGroups> groups;
  };

  const DLTensor* lend(const HostTensor& tensor, bool is_input);
  core::GivenGroups group(const HostTensor& ids, int64_t range);

  const FormulaCall& call_;
  std::vector<HostTensor> results_;
  std::vector<DeviceBuffer> buffers_;  // of the inputs, and then the results
  std::deque<MutableTensor> views_;
  std::deque<DLTensor> tensors_;
  std::deque<HostTensor> groups_;
  size_t first_result_ = 0;  // in `buffers_`
  std::vector<Lists> lists_;
};

}  // namespace segfold::tools

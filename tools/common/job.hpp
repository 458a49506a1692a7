// A Request made ready to run: its inputs on the device, and its outputs allocated.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "segfold/segfold.hpp"
#include "tools/common/cuda.hpp"
#include "tools/common/host_tensor.hpp"
#include "tools/common/request.hpp"

namespace segfold::tools {

DLDevice device_named(std::string_view name);

// That of --tuning, or else of SEGFOLD_TUNING.
std::optional<std::string> tuning_file(const Request& request);

// Says so on standard error unless an entry of the file chose, by the reason for a call's schedule.
void warn_if_untuned(const std::string& file, const std::string& reason);

class Job {
 public:
  // `inputs` stand for the request's files, with any indices and then any weights last.
  Job(Request request, std::vector<HostTensor> inputs);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // These point into this job. on_host() is the call on inputs() and fetch_outputs().
  [[nodiscard]] const segfold_call& call() const { return call_; }
  [[nodiscard]] const segfold_call& on_host() const { return on_host_; }
  [[nodiscard]] const segfold_options& options() const { return options_; }

  [[nodiscard]] segfold_explanation explain() const;
  void warn_if_untuned() const;
  [[nodiscard]] const std::vector<HostTensor>& inputs() const { return inputs_; }

  // The outputs in host memory. After a run on CUDA it waits, and copies them back.
  const std::vector<HostTensor>& fetch_outputs();

 private:
  const DLTensor* lend(const MutableTensor& view);
  void move_to(DLDevice device);

  Request request_;
  std::vector<HostTensor> inputs_, outputs_;
  std::vector<int> slots_;             // of the inputs, and then the outputs
  std::vector<DeviceBuffer> buffers_;  // the same
  std::deque<MutableTensor> views_;
  std::deque<DLTensor> tensors_;
  std::unique_ptr<Tuning> tuning_;
  segfold_call call_{}, on_host_{};
  segfold_options options_{};
};

}  // namespace segfold::tools

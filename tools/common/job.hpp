// A Request made ready to run: its inputs on the device, and its outputs allocated.
#pragma once

#include <memory>
#include <vector>

#include "segfold/segfold.hpp"
#include "tools/common/cuda.hpp"
#include "tools/common/host_tensor.hpp"
#include "tools/common/request.hpp"

namespace segfold::tools {

//   Job job(request, read_inputs(request));
//   run(job.call(), job.options());
//   use(job.fetch_outputs());
class Job {
 public:
  // `inputs` stand for the request's files, with any indices last.
  Job(const Request& request, std::vector<HostTensor> inputs);

  // Both point into this job.
  [[nodiscard]] const Call& call() const { return call_; }
  [[nodiscard]] const Options& options() const { return options_; }

  [[nodiscard]] const std::vector<HostTensor>& inputs() const { return inputs_; }

  // The outputs in host memory. After a run on CUDA it waits, and copies them back.
  const std::vector<HostTensor>& fetch_outputs();

 private:
  void move_to_cuda();

  std::vector<HostTensor> inputs_;
  std::vector<HostTensor> outputs_;
  std::vector<DeviceBuffer> device_inputs_;
  std::vector<DeviceBuffer> device_outputs_;
  std::unique_ptr<Tuning> tuning_;
  Call call_;
  Options options_;
};

}  // namespace segfold::tools

#include "tools/formula/job.hpp"

#include <algorithm>

#include "runtime/jit/loader.hpp"
#include "tools/common/job.hpp"

namespace segfold::tools {

// A gradient takes each result as its own upstream gradient.
FormulaJob::FormulaJob(const FormulaCall& call) : call_(call) {
  std::map<int, const DLTensor*> lent;
  std::vector<core::GivenGroups> groups;
  for (const int input : call.source.program.inputs) {
    const HostTensor& tensor = call.inputs[groups.size()];
    lent[input] = lend(tensor, true);
    const int range = call.source.program.tensors[input].range;
    groups.push_back(call.grouped[groups.size()] ? group(tensor, call.extents[range])
                                                 : core::GivenGroups());
  }
  first_result_ = buffers_.size();
  for (const formula::Program& program : call.programs) {
    Lists& lists = lists_.emplace_back(Lists{.groups = groups});
    lists.groups.resize(program.inputs.size());
    for (const int input : program.inputs)
      lists.inputs.push_back(
          lent.at(program.tensors[input].of < 0 ? input : program.tensors[input].of));
    for (const int result : program.results()) {
      Extents shape;
      for (const int extent : program.tensors[result].shape) shape.push_back(call.extents[extent]);
      lent[result] = lend(results_.emplace_back(program.tensors[result].type, shape), false);
      lists.results.push_back(lent[result]);
    }
  }
}

core::GivenGroups FormulaJob::group(const HostTensor& ids, int64_t range) {
  Request request{.op = "group_segments"};
  request.numbers["num_segments"] = range;
  if (call_.drops_large_ids) request.numbers["drop_large_ids"] = 1;
  Job job(request, {ids});
  segfold::detail::check(segfold_run(&job.call(), &job.options()));
  const HostTensor& order = groups_.emplace_back(job.fetch_outputs()[0]);
  const HostTensor& offsets = groups_.emplace_back(job.fetch_outputs()[1]);
  return {std::ranges::is_sorted(order.elements<int32_t>()) ? nullptr : lend(order, true),
          lend(offsets, true)};
}

// The tests' OpenCL device works on host memory.
const DLTensor* FormulaJob::lend(const HostTensor& tensor, bool is_input) {
  DLTensor& lent = tensors_.emplace_back(views_.emplace_back(tensor.view()).dlpack());
  lent.device = call_.device;
  if (call_.device.device_type != kDLCUDA) return &lent;
  const DeviceBuffer& buffer = buffers_.emplace_back(tensor.bytes().size());
  if (is_input) buffer.upload(tensor.bytes());
  lent.data = buffer.data();
  return &lent;
}

const core::PreparedFormula& FormulaJob::load(const jit::Compiled& compiled, bool validate) const {
  struct Loaded {
    Loaded(const jit::Compiled& compiled, DLDevice device, const segfold_options& options)
        : object(compiled.object),
          formula(compiled.recipe, object.entries(compiled.recipe), core::stock_registry(), device,
                  options) {}
    jit::LoadedObject object;
    core::PreparedFormula formula;
  };
  static auto& all = *new std::deque<Loaded>;
  segfold_options options{.size = sizeof options};
  options.validate = validate ? 1 : 0;
  options.drop_large_ids = call_.drops_large_ids ? 1 : 0;
  options.threads = call_.threads;
  return all.emplace_back(compiled, call_.device, options).formula;
}

core::FormulaCall FormulaJob::arguments(size_t program) const {
  const auto& [inputs, results, groups] = lists_[program];
  return {inputs, results, groups, call_.extents};
}

void* FormulaJob::on_device(size_t result) const { return buffers_[first_result_ + result].data(); }

const std::vector<HostTensor>& FormulaJob::fetch_results() {
  for (size_t i = first_result_; i < buffers_.size(); ++i)
    buffers_[i].download(results_[i - first_result_].bytes());
  return results_;
}

}  // namespace segfold::tools

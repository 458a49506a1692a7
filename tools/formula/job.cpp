#include "tools/formula/job.hpp"

#include "runtime/jit/loader.hpp"

namespace segfold::tools {

FormulaJob::FormulaJob(const FormulaCall& call) : call_(call) {
  for (const HostTensor& input : call.inputs) lend(input, true);
  for (const auto& result : std::span(call.outline.tensors).subspan(call.outline.inputs)) {
    Extents shape;
    for (const int extent : result.shape) shape.push_back(call.extents[extent]);
    lend(results_.emplace_back(result.type, shape), false);
  }
}

// The tests' OpenCL device works on host memory.
void FormulaJob::lend(const HostTensor& tensor, bool is_input) {
  DLTensor& lent = tensors_.emplace_back(views_.emplace_back(tensor.view()).dlpack());
  lent_.push_back(&lent);
  lent.device = call_.device;
  if (call_.device.device_type != kDLCUDA) return;
  const DeviceBuffer& buffer = buffers_.emplace_back(tensor.bytes().size());
  if (is_input) buffer.upload(tensor.bytes());
  lent.data = buffer.data();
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

core::FormulaCall FormulaJob::arguments() const {
  const size_t inputs = call_.inputs.size();
  return {.inputs = std::span(lent_).first(inputs),
          .results = std::span(lent_).subspan(inputs),
          .extents = call_.extents};
}

const std::vector<HostTensor>& FormulaJob::fetch_results() {
  for (size_t i = call_.inputs.size(); i < buffers_.size(); ++i) {
    buffers_[i].download(results_[i - call_.inputs.size()].bytes());
  }
  return results_;
}

}  // namespace segfold::tools

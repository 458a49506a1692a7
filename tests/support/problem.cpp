#include "tests/support/problem.hpp"

#include <algorithm>
#include <memory>
#include <sstream>

#include "tools/reference/reference.hpp"
#include "tools/reference/reference_parts.hpp"

namespace segfold::test {
namespace {

std::vector<DLTensor> on_host(const std::vector<HostTensor>& tensors) {
  std::vector<DLTensor> views;
  views.reserve(tensors.size());
  for (const HostTensor& tensor : tensors) views.push_back(tensor.dlpack());
  return views;
}

std::vector<HostTensor> extras_of(const Problem& problem) {
  std::vector<HostTensor> extras;
  for (const auto* extra : {&problem.weights, &problem.result, &problem.upstream}) {
    if (*extra) extras.push_back(**extra);
  }
  return extras;
}

segfold_call bind_call(const Problem& problem, std::span<const DLTensor> inputs,
                       std::span<const DLTensor> outputs, std::span<const DLTensor> extras = {}) {
  segfold_call call{};
  call.size = sizeof call;
  call.op = problem.op;
  for (size_t i = 0; i < inputs.size(); ++i) call.inputs[i] = &inputs[i];
  for (size_t i = 0; i < outputs.size(); ++i) (i < 2 ? call.outputs[i] : call.count) = &outputs[i];
  if (const DLTensor* extra = extras.data(); !extras.empty()) {
    if (problem.weights) call.weights = extra++;
    if (problem.result) call.result = extra++;
    if (problem.upstream) call.upstream = extra;
  }
  call.axis = problem.axis;
  call.batch_dims = problem.batch_dims;
  call.num_segments = problem.num_segments;
  call.axes = problem.axes.data();
  call.num_axes = static_cast<int32_t>(problem.axes.size());
  call.keep_dims = problem.keep_dims ? 1 : 0;
  return call;
}

std::vector<DLDataType> output_types(const Problem& problem) {
  using reference::Reducer;
  const DLDataType data = problem.inputs[0].type();
  if (problem.op == SEGFOLD_GROUP_SEGMENTS) return {kI32, kI32};
  if (problem.op == SEGFOLD_UNIQUE) return {data, kI32, kI32};
  if (!reference::has_segments(problem.op))
    return {problem.op < SEGFOLD_EQUAL_COUNT ? kBool : problem.count_type};
  if (reference::is_backward(problem.op)) {
    if (problem.weights) return {data, problem.weights->type()};
    return {data};
  }
  if (problem.out_type) return {*problem.out_type};
  switch (reference::reducer_of(problem.op)) {
    case Reducer::sum: return {data.code == kDLBool ? kI64 : data};
    case Reducer::cumsum: return {is_float(data) ? data : highest(data) > INT64_MAX ? kU64 : kI64};
    case Reducer::median:
    case Reducer::quantile:
    case Reducer::mean:
    case Reducer::var:
    case Reducer::stddev:
    case Reducer::logsumexp: return {is_float(data) ? data : kF64};
    case Reducer::argmin:
    case Reducer::argmax:
    case Reducer::rank:
    case Reducer::sizes: return {problem.count_type};
    default: return {data};
  }
}

}  // namespace

Problem Problem::dropping() const {
  Problem problem = *this;
  const bool is_of_ids = op == SEGFOLD_GROUP_SEGMENTS || op == SEGFOLD_SEGMENT_SIZES;
  if (!is_of_ids &&
      (!reference::has_segments(op) || reference::form_of(op) == reference::Form::csr))
    return problem;
  int64_t segments = num_segments;
  if (!is_of_ids && reference::reducer_of(op) == reference::Reducer::gather) {
    const Extents& shape = inputs[0].shape();
    segments = shape[axis == 0 ? batch_dims : (axis + std::ssize(shape)) % std::ssize(shape)];
  }
  const HostTensor& ids = inputs[is_of_ids ? 0 : 1];
  for (int64_t i = 0; i < ids.size() && !problem.options.drop_large_ids; ++i)
    problem.options.drop_large_ids = ids.get(i) >= segments;
  return problem;
}

Outputs Problem::blank_outputs() const {
  const std::vector<DLTensor> views = on_host(inputs);
  const segfold_call call = bind_call(*this, views, {});
  Outputs outputs;
  for (int index = 0; const DLDataType type : output_types(*this)) {
    outputs.emplace_back(type, reference::output_shape(call, index++), output_layout);
  }
  return outputs;
}

std::string Problem::check(const Outputs& outputs) const {
  if (!std::ranges::all_of(outputs, &HostTensor::gaps_are_untouched)) {
    return "a gap in the output was written";
  }
  const segfold_options c_options = options.get();
  return reference::check(
      bind_call(*this, on_host(inputs), on_host(outputs), on_host(extras_of(*this))), &c_options);
}

std::string Problem::describe() const {
  std::ostringstream text;
  text << segfold_operator_name(op) << "(";
  for (const HostTensor& input : inputs) text << input.describe() << ", ";
  for (const int32_t axis : axes) text << "axis " << axis << ", ";
  if (weights) text << "weights " << weights->describe() << ", ";
  if (axis != 0 || batch_dims != 0) text << "axis " << axis << " after " << batch_dims << ", ";
  text << "out " << blank_outputs()[0].describe() << ")" << (prepared ? " prepared" : "")
       << (options.skip_nan ? " skip_nan" : "") << (options.validate ? " validate" : "")
       << (options.drop_large_ids ? " drop_large_ids" : "")
       << (options.exclusive ? " exclusive" : "") << (options.reverse ? " reverse" : "")
       << (options.deterministic ? "" : " nondeterministic")
       << (options.empty_value.get().kind == SEGFOLD_SCALAR_NONE ? "" : " empty_value")
       << " threads " << options.threads;
  return text.str();
}

Staged::Staged(Device& device, const Problem& problem)
    : device_(device),
      problem_(problem),
      blanks_(problem.blank_outputs()),
      extras_(extras_of(problem)) {
  const auto stage = [&](const std::vector<HostTensor>& tensors, std::vector<Memory>& memory,
                         std::span<DLTensor> views) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      memory.push_back(device.allocate(tensors[i].storage().size(), problem.edge));
      device.write(memory[i].get(), tensors[i].storage());
      views[i] = tensors[i].dlpack(memory[i].get(), device.id());
    }
    return views.first(tensors.size());
  };
  call = bind_call(problem_, stage(problem_.inputs, input_memory_, inputs),
                   stage(blanks_, output_memory_, outputs), stage(extras_, extra_memory_, extras));
  options = problem_.options.get();
}

void Staged::poison_outputs() {
  for (size_t i = 0; i < blanks_.size(); ++i) {
    device_.write(output_memory_[i].get(), blanks_[i].storage());
  }
}

segfold_status Staged::run() {
  if (!problem_.prepared) {
    poison_outputs();
    return segfold_run(&call, &options);
  }
  try {
    const PreparedHandle prepared = prepare();
    return run(prepared.get(), workspace_size(prepared.get()));
  } catch (const Error& error) {
    return error.status();
  }
}

PreparedHandle Staged::prepare() const {
  segfold_prepared* prepared = nullptr;
  detail::check(segfold_prepare(&call, &options, &prepared));
  return {prepared, segfold_prepared_free};
}

size_t Staged::workspace_size(const segfold_prepared* prepared) const {
  size_t bytes = 0;
  detail::check(segfold_workspace_size(prepared, &call, &bytes));
  return bytes;
}

segfold_status Staged::run(const segfold_prepared* prepared, size_t workspace_bytes) {
  poison_outputs();
  const Memory workspace = device_.allocate(workspace_bytes, problem_.edge);
  device_.write(workspace.get(), std::vector(workspace_bytes, kPoison));
  const segfold_status status =
      segfold_run_prepared(prepared, &call, workspace.get(), workspace_bytes);
  device_.read({}, workspace.get());  // The workspace must outlast the launches.
  return status;
}

Outputs Staged::fetch() const {
  Outputs found = blanks_;
  for (size_t i = 0; i < found.size(); ++i)
    device_.read(found[i].storage(), output_memory_[i].get());
  return found;
}

bool Staged::holds(const std::vector<Memory>& memory,
                   const std::vector<HostTensor>& tensors) const {
  for (size_t i = 0; i < tensors.size(); ++i) {
    HostTensor found = tensors[i];
    device_.read(found.storage(), memory[i].get());
    if (!same_bytes(found, tensors[i])) return false;
  }
  return true;
}

bool Staged::inputs_are_untouched() const {
  return holds(input_memory_, problem_.inputs) && holds(extra_memory_, extras_);
}
bool Staged::outputs_are_untouched() const { return holds(output_memory_, blanks_); }

std::vector<std::string> variants(segfold_operator op, DLDataType type, DLDeviceType device) {
  std::vector<std::string> names;
  while (const char* name =
             segfold_variant_name(op, type, device, static_cast<int32_t>(names.size()), nullptr)) {
    names.emplace_back(name);
  }
  return names;
}

}  // namespace segfold::test

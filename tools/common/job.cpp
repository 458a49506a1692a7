#include "tools/common/job.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <sstream>
#include <utility>

namespace segfold::tools {
namespace {

// Ids of a wrong type count as none, so that the operator itself refuses them, under its own name.
int64_t default_num_segments(const HostTensor& ids) {
  return (core::info(ids.type()).bit() & core::kIntegerTypes) != 0 ? count_segments(ids.view()) : 0;
}

}  // namespace

DLDevice device_named(std::string_view name) {
  return {name == "cpu" ? kDLCPU : name == "cuda" ? kDLCUDA : kDLOpenCL, 0};
}

std::optional<std::string> tuning_file(const Request& request) {
  const char* variable = std::getenv("SEGFOLD_TUNING");  // NOLINT(concurrency-mt-unsafe)
  if (request.tuning || variable == nullptr || *variable == '\0') return request.tuning;
  return variable;
}

void warn_if_untuned(const std::string& file, const std::string& reason) {
  std::string skipped;
  std::istringstream lines(reason);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("tuning entry ")) continue;
    if (line.find(" is skipped: ") == std::string::npos) return;
    skipped += line + '\n';
  }
  fmt::print(stderr, "segfold: warning: no entry of {} matches, so the call gets the defaults\n{}",
             file, skipped);
}

Job::Job(Request request, std::vector<HostTensor> inputs)
    : request_(std::move(request)),
      inputs_(std::move(inputs)),
      tuning_(request_.tuning ? std::make_unique<Tuning>(*request_.tuning) : nullptr) {
  const core::Operator& op = operator_named(request_.op);
  const core::Type type = inputs_.at(0).type();
  on_host_ = {.size = sizeof on_host_,
              .op = core::number_of(op),
              .axes = request_.axes.data(),
              .num_axes = static_cast<int32_t>(request_.axes.size())};
  if (op.takes("axis") && !request_.axes.empty()) {
    request_.numbers["axis"] = request_.axes[0];
    on_host_.num_axes = 0;
  }
  const auto type_of = [&](int slot) {
    if (slot == core::kInputs && request_.out_type) return *core::find_type(*request_.out_type);
    return op.tensor(slot).shape == core::Rule::weights ? inputs_.back().type()
                                                        : op.default_type(slot, type);
  };
  options_ = {.size = sizeof options_, .tuning = tuning_ ? tuning_->get() : nullptr};
  if (!request_.variant.empty()) options_.variant = request_.variant.c_str();
  if (request_.empty_value)
    options_.empty_value = parse_empty_value(*request_.empty_value, type_of(core::kInputs)).get();
  request_.numbers["validate"] = request_.no_validate ? 0 : 1;
  if (auto& segments = request_.numbers["num_segments"]; !segments && op.takes("num_segments")) {
    segments = default_num_segments(inputs_.at(op.key_slot()));
  }
  set_options(request_.numbers, on_host_, options_);

  for (int slot = 0; slot < core::kInputs; ++slot) {
    if (op.has(slot) && !op.tensor(slot).optional) slots_.push_back(slot);
  }
  if (slots_.size() + (request_.weights ? 1 : 0) < inputs_.size()) slots_.push_back(core::kIndices);
  if (request_.weights) slots_.push_back(core::kWeights);
  for (size_t i = 0; i < inputs_.size(); ++i)
    core::tensor_at(on_host_, slots_[i]) = lend(inputs_[i].view());
  for (const int slot : output_slots(op, request_)) {
    int32_t rank = 0;
    Extents shape(SEGFOLD_MAX_RANK);
    segfold::detail::check(
        segfold_output_shape(&on_host_, slot - core::kInputs, &rank, shape.data()));
    shape.resize(rank);
    core::tensor_at(on_host_, slot) = lend(outputs_.emplace_back(type_of(slot), shape).view());
    slots_.push_back(slot);
  }
  call_ = on_host_;
  if (request_.device != "cpu") move_to(device_named(request_.device));
}

const DLTensor* Job::lend(const MutableTensor& view) {
  return &tensors_.emplace_back(views_.emplace_back(view).dlpack());
}

// The tests' OpenCL device works on host memory.
void Job::move_to(DLDevice device) {
  for (size_t i = 0; i < slots_.size(); ++i) {
    const DLTensor*& tensor = core::tensor_at(call_, slots_[i]);
    DLTensor& moved = tensors_.emplace_back(*tensor);
    tensor = &moved;
    moved.device = device;
    if (device.device_type != kDLCUDA) continue;
    const bool input = i < inputs_.size();
    const std::span<std::byte> bytes = (input ? inputs_[i] : outputs_[i - inputs_.size()]).bytes();
    const DeviceBuffer& buffer = buffers_.emplace_back(bytes.size());
    if (input) buffer.upload(bytes);
    moved.data = buffer.data();
  }
}

segfold_explanation Job::explain() const {
  segfold_explanation found{.size = sizeof found};
  segfold::detail::check(segfold_explain(&call_, &options_, &found));
  return found;
}

void Job::warn_if_untuned() const {
  const std::optional<std::string> file = tuning_file(request_);
  if (file && request_.variant.empty()) tools::warn_if_untuned(*file, explain().reason);
}

const std::vector<HostTensor>& Job::fetch_outputs() {
  for (size_t i = inputs_.size(); i < buffers_.size(); ++i) {
    buffers_[i].download(outputs_[i - inputs_.size()].bytes());
  }
  return outputs_;
}

}  // namespace segfold::tools

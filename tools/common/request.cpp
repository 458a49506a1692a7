#include "tools/common/request.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "tools/common/fail.hpp"
#include "tools/common/npy.hpp"

namespace segfold::tools {

using core::Type;

void set_options(const Numbers& numbers, segfold_call& call, segfold_options& options) {
  for (const core::Option& option : core::kOptions) {
    if (option.is_number() && numbers[option]) option.set(call, options, *numbers[option]);
  }
}

std::string flag_of(const core::Option& option) {
  std::string flag = option.kind == core::Option::Kind::axes ? "axis" : option.name;
  std::ranges::replace(flag, '_', '-');
  return "--" + flag;
}

const core::Operator& operator_named(std::string_view name) {
  if (const core::Operator* op = core::find_operator(name)) return *op;
  fail("there is no operator '{}'; `segfold list` names them all", name);
}

std::vector<std::string_view> required_names(std::span<const core::Argument> tensors) {
  std::vector<std::string_view> names;
  for (const core::Argument& tensor : tensors) {
    if (tensor.name != nullptr && !tensor.optional) names.emplace_back(tensor.name);
  }
  return names;
}

std::vector<int> output_slots(const core::Operator& op, const Request& request) {
  std::vector<int> slots;
  for (int slot = core::kInputs; slot < core::kTensors && op.has(slot); ++slot) {
    if (op.tensor(slot).shape != core::Rule::weights || request.weights) slots.push_back(slot);
  }
  return slots;
}

void check_flags(const Request& request) {
  const core::Operator& op = operator_named(request.op);
  const auto check = [&](std::string_view flag, bool given, bool taken) {
    if (given && !taken) fail("{} does not take {}", request.op, flag);
  };
  for (const core::Option& option : core::kOptions) {
    check(flag_of(option), request.numbers[option].has_value(), op.takes(option));
  }
  if (op.takes("q") && !request.numbers["q"]) fail("{} needs --q, from 0 to 1", request.op);
  check("--axis", !request.axes.empty(), op.takes("axes") || op.takes("axis"));
  if (op.takes("axis") && request.axes.size() > 1) fail("{} takes one --axis", request.op);
  check("--weights", request.weights.has_value(), op.has(core::kWeights));
  check("--empty-value", request.empty_value.has_value(), op.takes("empty_value"));
  check("--indices", request.indices.has_value(), op.has(core::kIndices));
  check("--out-type", request.out_type.has_value(), op.takes_out_type());
}

int64_t parse_real(const core::Option& option, std::string_view text) {
  const std::optional<double> value = parse_number<double>(text);
  if (!value) fail("{}: expected a number, but was given '{}'", flag_of(option), text);
  return std::bit_cast<int64_t>(*value);
}

Scalar parse_empty_value(std::string_view text, Type type) {
  if (core::info(type).is_float()) {
    if (const auto value = parse_number<double>(text)) return *value;
  } else if (const auto value = parse_number<long double>(text);  // a double rounds past 2^53
             value && *value >= INT64_MIN && *value <= UINT64_MAX && *value == std::trunc(*value)) {
    if (*value <= INT64_MAX) return static_cast<int64_t>(*value);
    return static_cast<uint64_t>(*value);
  }
  fail("--empty-value: expected a number that {} can hold, but was given '{}'",
       core::info(type).name, text);
}

std::vector<HostTensor> read_inputs(const Request& request) {
  check_flags(request);
  const auto names = required_names(operator_named(request.op).form.inputs);
  if (request.inputs.size() != names.size()) {
    fail("{} takes {} input file{} ({}), but was given {}", request.op, names.size(),
         names.size() == 1 ? "" : "s", fmt::join(names, ", "), request.inputs.size());
  }
  std::vector<HostTensor> inputs;
  inputs.reserve(names.size() + 2);
  for (const std::string& path : request.inputs) inputs.push_back(read_npy(path));
  if (request.indices) inputs.push_back(read_npy(*request.indices));
  if (request.weights) inputs.push_back(read_npy(*request.weights));
  return inputs;
}

}  // namespace segfold::tools

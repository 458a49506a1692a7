// A call as a user types it: `OPERATOR INPUT.npy... [flags]`.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/schema/operators.hpp"
#include "tools/common/host_tensor.hpp"

namespace segfold::tools {

template <class T>
struct PerOption {
  T& operator[](core::OptionId option) { return values[option.index]; }
  const T& operator[](core::OptionId option) const { return values[option.index]; }
  std::array<T, core::kOptions.size()> values{};
};

// The options that are flags or numbers, as core::Option sets them.
using Numbers = PerOption<std::optional<int64_t>>;
void set_options(const Numbers& numbers, segfold_call& call, segfold_options& options);

// Such as "--skip-nan".
std::string flag_of(const core::Option& option);

// Each member is the flag of that name. request_flags.hpp fills it from a command line.
struct Request {
  std::string op;
  std::vector<std::string> inputs;
  std::optional<std::string> indices, weights;
  std::string device = "cpu";
  Numbers numbers;
  Axes axes;
  std::optional<std::string> out_type;
  std::optional<std::string> empty_value;
  bool no_validate = false;
  std::string variant;
  std::optional<std::string> tuning;
};

// Throws for an unknown name.
const core::Operator& operator_named(std::string_view name);

// The names of the tensors that every call has among these.
std::vector<std::string_view> required_names(std::span<const core::Argument> tensors);

// All but the gradient of weights that are not given.
std::vector<int> output_slots(const core::Operator& op, const Request& request);

// Throws if the request gives a flag that its operator would ignore.
void check_flags(const Request& request);

// Reads the input files, and then any indices and weights, once the request has been checked.
std::vector<HostTensor> read_inputs(const Request& request);

// The value of --empty-value, for data of that type. An integer may be written as 3.0 or 1e3 too.
Scalar parse_empty_value(std::string_view text, core::Type type);

// The bits of a real option. Throws unless `text` is a number.
int64_t parse_real(const core::Option& option, std::string_view text);

// All of `text` as one decimal number that T can hold.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  if (error != std::errc() || end != last) return std::nullopt;
  return value;
}

}  // namespace segfold::tools

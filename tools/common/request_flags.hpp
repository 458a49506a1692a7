// The command line of a Request. CLI11 is slow to compile, so only a tool's main file includes
// this.
#pragma once

#include <CLI/CLI.hpp>
#include <limits>
#include <string>

#include "tools/common/request.hpp"

namespace segfold::tools {

// For Option::transform. On its own, CLI11 reads "010" as 8 and "" as 0, and clamps what overflows.
template <class Int>
CLI::Validator decimal(Int least = std::numeric_limits<Int>::min()) {
  const auto rewrite = [least](std::string& text) -> std::string {
    const std::optional<Int> value = parse_number<Int>(text);
    if (!value || *value < least) {
      return "expected a whole number from " + std::to_string(least) + " to " +
             std::to_string(std::numeric_limits<Int>::max()) + ", but was given '" + text + "'";
    }
    text = std::to_string(*value);
    return {};
  };
  return {rewrite, ""};
}

inline CLI::Option* add_option(CLI::App& app, const core::Option& option, Request& request) {
  using enum core::Option::Kind;
  const std::string name = flag_of(option);
  std::optional<int64_t>& number = request.numbers[option];
  switch (option.kind) {
    case flag:
      return app.add_flag_callback(
          name, [&number] { number = 1; }, option.about);
    case int32: return app.add_option(name, number, option.about)->transform(decimal<int32_t>(0));
    case int64: return app.add_option(name, number, option.about)->transform(decimal<int64_t>(0));
    case real:
      return app
          .add_option_function<std::string>(
              name, [&](const std::string& text) { number = parse_real(option, text); },
              option.about)
          ->type_name("NUMBER");
    case scalar:
      return app.add_option(name, request.empty_value, option.about)->type_name("NUMBER");
    case axes: break;
  }
  return app.add_option(name, request.axes, option.about)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->transform(decimal<int32_t>());
}

// Adds everything but -o, whose meaning is each tool's own.
inline void add_request_flags(CLI::App& app, Request& request) {
  app.add_option("operator", request.op, "Such as segment_max; see `segfold list`")->required();
  app.add_option("inputs", request.inputs, "The operator's inputs, as .npy files")
      ->type_name("FILE");
  app.add_option("--device", request.device, "Where to run (default: cpu)")
      ->check(CLI::IsMember({"cpu", "cuda"}));
  for (const core::Option& option : core::kOptions) {
    const core::OptionId id = option;
    if (id != "validate" && id != "axis") add_option(app, option, request);
  }
  app.get_option("--axis")->description(
      "Where the rows lie; for any and all, the axes to reduce, such as 0,2 (default: all)");
  app.get_option("--num-segments")->description("Rows of the result (default: the largest id + 1)");
  app.add_option("--indices", request.indices, "Reduce data[indices] without building it")
      ->type_name("FILE");
  app.add_option("--weights", request.weights, "Scale the rows of a sum or a mean")
      ->type_name("FILE");
  std::vector<std::string> types;
  for (const core::TypeInfo& type : core::kTypes) types.emplace_back(type.name);
  app.add_option("--out-type", request.out_type,
                 "Of counts and positions (default: int32), or what to add or multiply in")
      ->check(CLI::IsMember(types));
  app.add_flag("--no-validate", request.no_validate,
               "Trust a search table to be sorted, and on CUDA all ids, offsets and indices");
  app.add_option("--variant", request.variant, "Force a variant; see `segfold list OPERATOR`")
      ->type_name("NAME");
  app.add_option("--tuning", request.tuning, "A file written by `segfold tune`")->type_name("FILE");
}

}  // namespace segfold::tools

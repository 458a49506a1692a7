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

// Adds everything but -o, whose meaning is each tool's own.
inline void add_request_flags(CLI::App& app, Request& request) {
  app.add_option("operator", request.op, "Such as segment_max; see `segfold list`")->required();
  app.add_option("inputs", request.inputs, "The operator's inputs, as .npy files")
      ->type_name("FILE");
  app.add_option("--device", request.device, "Where to run (default: cpu)")
      ->check(CLI::IsMember({"cpu", "cuda"}));
  app.add_option("--num-segments", request.num_segments,
                 "Rows of the result (default: the largest id + 1)")
      ->transform(decimal<int64_t>(0));
  app.add_option("--indices", request.indices, "Reduce data[indices] without building it")
      ->type_name("FILE");
  app.add_option("--axis", request.axes, "The axes to reduce, such as 0,2 (default: all)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->transform(decimal<int32_t>());
  app.add_flag("--keep-dims", request.keep_dims, "Keep the reduced axes, with extent 1");
  app.add_option("--out-type", request.out_type,
                 "The type of counts and positions (default: int32)")
      ->check(CLI::IsMember({"int32", "int64"}));
  app.add_option("--empty-value", request.empty_value, "The result for an empty segment")
      ->type_name("NUMBER");
  app.add_flag("--skip-nan", request.skip_nan, "Ignore NaN in min and max");
  app.add_flag("--no-validate", request.no_validate,
               "Drop ids that are too large, and trust a search table to be sorted");
  app.add_flag("--nondeterministic", request.nondeterministic, "Permit float atomics");
  app.add_option("--threads", request.threads, "At most this many CPU threads (default: all)")
      ->transform(decimal<int>(0));
  app.add_option("--variant", request.variant, "Force a variant; see `segfold list OPERATOR`")
      ->type_name("NAME");
  app.add_option("--tuning", request.tuning, "A file written by `segfold tune`")->type_name("FILE");
}

}  // namespace segfold::tools

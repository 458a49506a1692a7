// The command line of FormulaFlags. As with request_flags.hpp, only a tool's main file includes it.
#pragma once

#include <CLI/CLI.hpp>

#include "tools/formula/source.hpp"

namespace segfold::tools {

// Call it after add_request_flags().
inline void add_formula_flags(CLI::App& app, FormulaFlags& flags) {
  app.get_option("operator")->description("Such as segment_max (see `segfold list`), or FILE.fold");
  app.get_option("inputs")->description("An operator's .npy files, or a formula's NAME=FILE.npy");
  app.add_option("--extents", flags.extents, "A formula's axes or ranges of ids, as in dst=1000")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--reducer", flags.reducers, "A reducer that the formula calls")
      ->type_name("NAME=FILE.cpp")
      ->allow_extra_args(false);
  app.add_option("--schedule", flags.schedule, "A formula's schedule")->type_name("FILE");
}

}  // namespace segfold::tools

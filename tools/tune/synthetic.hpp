// Inputs made from a shape and an id distribution, for a user who has no files yet.
#pragma once

#include "tools/bench/rows.hpp"

namespace segfold::tune {

// Each member is the flag of that name.
struct Synthetic {
  tools::Extents shape;
  std::optional<std::string> type;
  std::optional<bench::Ids> distribution;
  int64_t count = 0;
};

bench::Workload make_synthetic(tools::Request request, const Synthetic& synthetic);

}  // namespace segfold::tune

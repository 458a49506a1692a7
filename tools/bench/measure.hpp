// Times one benchmark row.
#pragma once

#include <optional>
#include <string>

#include "tools/bench/floor.hpp"
#include "tools/bench/rows.hpp"

namespace segfold::bench {

// Medians of runs that were interleaved with each other, with the result preallocated.
struct Measurement {
  std::string variant;
  double seconds = 0;
  double floor_seconds = 0;
  size_t bytes = 0;
  size_t scratch_bytes = 0;
  std::optional<double> std_seconds;  // a loop of std::upper_bound, on as many threads
};

// With `check`, throws unless the result is the reference's.
Measurement measure(const Row& row, const Workload& workload, const Bandwidth& bandwidth,
                    int rounds, bool check);

}  // namespace segfold::bench

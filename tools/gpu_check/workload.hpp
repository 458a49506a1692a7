// A benchmark row at its size for a GPU, in the terms that the peers need.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "segfold/segfold.h"

namespace segfold::peers {

enum class Ids : uint8_t { uniform, skewed, one };

struct Workload {
  std::string name;
  segfold_operator op{};
  DLDataType type{};
  // The first input is [rows, width]. For a search, each row is a table.
  int64_t rows = 1;
  int64_t width = 1;
  int64_t segments = 0;
  int64_t indices = 0;  // of a gather
  Ids ids = Ids::uniform;
  int axis = 0;
  double true_share = 0;  // of flags
  int64_t queries = 0;    // in each table
};

std::vector<Workload> workloads();

// One line of JSON, for framework_peers.py.
std::string to_json(const Workload& workload);

}  // namespace segfold::peers

// The benchmark rows, and their seeded inputs.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tools/common/host_tensor.hpp"
#include "tools/common/request.hpp"

namespace segfold::bench {

// How ids are drawn. Skewed is Zipf's law with exponent 1.1, over shuffled ids.
enum class Ids : uint8_t { uniform, skewed, one };

enum class Set : uint8_t {
  main,    // the rows that the headline figures are over
  nearby,  // awkward shapes beside those, and early exit
  real,    // flights and WordNet
  tiny,    // reference cases, timed as prepared calls
};

struct Row {
  std::string_view name;
  Set set;
  std::string_view op;
  core::Type type;
  tools::Extents shape;  // of the first input
  int64_t segments = 0;
  Ids ids = Ids::uniform;
  int64_t count = 0;     // indices to gather; or values to search for in each table
  int axis = -1;         // of reduce_any; -1 is all
  double trues = 0;      // the share of reduce_any's input; below 0, one in that share at the start
  bool streams = false;  // the input is read once and in order, so the floor can be approached
  bool scales = true;
};

const std::vector<Row>& rows();

// Throws for an unknown name.
const Row& find_row(std::string_view name);

struct Workload {
  tools::Request request;  // the default call: no validation, and no file names
  std::vector<tools::HostTensor> inputs;
};

// With `scale` times the rows or values, if the row scales.
Workload make_workload(const Row& row, int64_t scale = 1);

}  // namespace segfold::bench

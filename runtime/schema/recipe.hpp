// A compiled formula as plain data: its tensors, and the stages that fill them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/schema/registry.hpp"

namespace segfold::core {

// What a nest keeps for a block of rows is about this large, so that it stays in a core's cache.
inline constexpr int64_t kBlockBytes = 1 << 18;

struct Recipe {
  using Product = std::vector<int>;  // of extents

  struct Extent {
    std::string name;
    int64_t given = -1;  // what every call must have, unless it is -1
    int64_t least = 0;
  };

  enum class Hold : uint8_t {
    stored,
    forced,  // stored though it is large, as computing it again would cost more
    kept,    // only for the rows of one block
  };

  struct Tensor {
    std::string name;
    Type type = Type::f32;
    Product shape;
    int range = -1;          // an extent, if it is an id
    int row_axes = 0;        // a kernel reads it as rows, which this many leading axes number
    bool has_parts = false;  // an id whose parts are copied, and checked each against its own range
    Hold hold = Hold::stored;
  };

  // A main kernel or a lift takes every extent, its block's first row, its stage's `reads` and
  // parameters::Stage. A finish takes the planes of a state as well. A gather that follows a lift
  // takes parameters::Lifted, and the others are as an operator's.
  struct Kernel {
    std::string name;    // its entry point is NAME_argv
    std::string source;  // PTX or OpenCL C; empty for a CPU
  };

  enum class Kind : uint8_t {
    map,       // each element by itself
    dense,     // each item reduces all the rows
    segments,  // each item reduces the rows that have it as their key
  };

  // Loads, functions and steps of reducers, for each element of a product.
  struct Work {
    int64_t operations = 0;
    Product times;
  };

  // One way to run a stage. A call takes the first of each strategy whose needs it meets.
  struct Variant {
    std::string description;
    Strategy strategy = Strategy::gather;
    std::vector<Condition> needs;
    PlanKnobs knobs{};
    int main = 0;  // into `kernels`: it maps, accumulates or scatters
  };

  struct Stage {
    std::string text;  // the statement, for people
    Kind kind = Kind::map;
    int tensor = -1;
    Product items, columns, rows;
    int key = -1;  // the tensor of ids that groups the rows
    std::vector<int> reads;
    std::vector<Work> work;     // the first is over its elements, or its rows
    bool spans_blocks = false;  // a dense reduction whose rows are its nest's
    bool whole_rows = false;    // the kernels have the width built in
    bool is_plain = false;      // the state is the result
    bool finishes_flat = true;  // a result follows from its state, wherever it is
    StateLayout state{}, copy{};
    std::vector<Variant> variants;
    int lift = -1, merge = -1, collect = -1, finish = -1;  // into `kernels`
  };

  // The next few stages. If it has blocks, they run in turn on each block of its rows. Those are
  // the rows of a reduction, or else the first of a stage's items.
  struct Nest {
    int stages = 1;
    Product rows;
    int block = -1;  // the extent that is the most rows in a block
    int key = -1;    // the tensor of ids in whose order the rows come
  };

  Backend backend = Backend::baseline;
  std::vector<Extent> extents;
  std::vector<Tensor> tensors;  // the inputs, the results, and then scratch
  int inputs = 0, results = 0;
  std::vector<Stage> stages;
  std::vector<Nest> nests;
  std::vector<Kernel> kernels;
};

// How many a stage does in a call. size(extent) gives each.
double operations_of(const Recipe::Stage& stage, const auto& size) {
  double total = 0;
  for (const auto& [operations, times] : stage.work) {
    auto each = static_cast<double>(operations);
    for (const int extent : times) each *= static_cast<double>(size(extent));
    total += each;
  }
  return total;
}

// Bytes that only the same build need read again. Damaged ones throw std::runtime_error.
std::string serialize(Recipe recipe);
Recipe deserialize(std::string_view bytes);

}  // namespace segfold::core

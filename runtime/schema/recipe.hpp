// A compiled formula as plain data: its tensors, and the stages that fill them.
#pragma once

#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/schema/types.hpp"

namespace segfold::core {

// What a nest keeps for a block of rows is about this large, so that it stays in a core's cache.
inline constexpr int64_t kBlockBytes = 1 << 18;

struct Recipe {
  using Product = std::vector<int>;  // of extents

  struct Extent {
    std::string name;
    int64_t given = -1;  // what every call must have, unless it is -1
    int64_t least = 0;
    bool is_read_anyway = false;  // even if it is empty, through an id that no tensor holds
  };

  // An affine subscript. It must stay within int32, and below its range if it has one.
  struct Reach {
    struct Term {
      int extent = 0;
      int64_t step = 0;
      bool operator==(const Term&) const = default;
    };

    std::string name;
    int range = -1;
    int64_t constant = 0;
    std::vector<Term> terms;
    bool operator==(const Reach&) const = default;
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
  // takes parameters::Lifted, and the others are as an operator's. A scan's clear is as a lift, and
  // its main kernel takes parameters::Advance as well. One that completes takes what a finish does,
  // with the tails for the state, and their stride for `first`.
  struct Kernel {
    std::string name;    // its entry point is NAME_argv
    std::string source;  // PTX or OpenCL C; empty for a CPU
  };

  enum class Kind : uint8_t {
    map,       // each element by itself
    dense,     // each item reduces all the rows
    segments,  // each item reduces the rows that have it as their key
    // In these two an item is a group: the rows that have it as their key, or else an equal share.
    scan,  // each row gets the reduction of those up to it
    sort,  // each row gets its rank, or each item the elements of some ranks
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
    int main = 0;  // into `kernels`: it maps, accumulates, scatters or advances
    int complete = -1;
    std::string settings;  // that end its stage's `line`
  };

  struct Stage {
    std::string text;  // the statement, for people
    std::string line;  // of a schedule, unless it only serves another stage
    Kind kind = Kind::map;
    int tensor = -1;
    Product items, columns, rows;
    int key = -1;                                    // the tensor of ids that groups the rows
    bool is_exclusive = false, is_reversed = false;  // of a scan
    // A sort's tensors: its elements; any bools that say which count; any ranks that it selects.
    int sorted = -1, counted = -1, wanted = -1;
    std::vector<int> reads;
    std::vector<Work> work;     // the first is over its elements, or its rows
    bool spans_blocks = false;  // a dense reduction whose rows are its nest's
    bool whole_rows = false;    // the kernels have the width built in
    bool is_plain = false;      // the state is the result
    bool finishes_flat = true;  // a result follows from its state, wherever it is
    StateLayout state{}, copy{};
    std::vector<Variant> variants;
    int lift = -1, merge = -1, collect = -1, finish = -1, clear = -1;  // into `kernels`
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
  std::vector<Reach> reaches;
  std::vector<Tensor> tensors;  // the inputs, the results, and then scratch
  int inputs = 0, results = 0;
  std::vector<Stage> stages;
  std::vector<Nest> nests;
  std::vector<Kernel> kernels;
  std::string schedule;  // all that comes before the stages' lines; empty if it can have none
};

// The bytes, up to 16, of which a tensor's rows are a multiple in every call. A GPU's kernels load
// that many at once, if they are at least kWideAccess and the tensor is aligned.
inline constexpr int kWideAccess = 8;
inline int alignment_of(const Recipe& recipe, int number) {
  const Recipe::Tensor& tensor = recipe.tensors[number];
  const int64_t last = tensor.shape.empty() ? 1 : recipe.extents[tensor.shape.back()].given;
  return last > 1 ? static_cast<int>(std::gcd(last * info(tensor.type).bytes, 16)) : 1;
}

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

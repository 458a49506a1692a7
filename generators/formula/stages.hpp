// A typed program as nests of stages, each of which fills one tensor.
#pragma once

#include "generators/formula/graph/graph.hpp"
#include "generators/formula/schedule.hpp"
#include "runtime/schema/recipe.hpp"

namespace segfold::formula {

// Constant columns of more elements are treated as if they were not constant.
inline constexpr int64_t kWidestConstant = 1 << 20;

// The terms of a matrix product that are added in its own type.
inline constexpr int64_t kLongestProduct = 2048;
// The accumulators of a reduction inside an expression, on a CPU.
inline constexpr int kNestedLanes = 8;

// The direction in which a stage's reads lie side by side in memory.
enum class Along : uint8_t { columns, items, rows, nested };

// Those of a matrix product's result, in order. Only the term's right side varies along the
// columns.
struct ProductAxes {
  Axes others, lines, columns;
  bool shares = true;  // the lines all have the same right side
  int chunk = 0;       // of a reduction's rows, or the lines that a map makes at once
};

// It fills a tensor that is seen as items of columns. The items of a scan or a sort are its groups.
struct Stage {
  Id value = -1;  // beneath it, all that another stage or the caller has filled is `stored`
  std::vector<Id> reductions;  // that it runs: `value`, or else those that it is finished from
  Axes items, columns;
  Axes rows;   // a reduction runs over these, a chunk at a time...
  Axes inner;  // ...and for each row over these
  Along along = Along::columns;
  // Its segments' rows are too narrow for a vector. So a map lifts many at once, whatever their
  // segments, and a fold then reads those.
  bool lifts_first = false;
  bool may_scatter = false;
  // In a nest with blocks: its rows, and the axis that numbers a block's. What is kept has that one
  // in their place.
  Axes nest_rows;
  int block = -1;
  bool is_in_order = false;  // the nest's rows come by their segments
  std::optional<ProductAxes> product;
  bool is_compared = false;  // its bits decide winners or ties
  std::string name;          // in a schedule, unless it only serves another stage
  Settings asked;
};

// Where a value is.
struct Held {
  int place = kInline;
  bool is_shown = false;  // it has a stage, a line in the schedule, or a name from the user
  bool fits = false;      // if it were stored
};

struct Staged {
  Graph graph;
  bool on_cpu = true;
  std::vector<Stage> stages;
  std::map<std::string, Held> places;  // by the values' names
  bool compares = false;               // some value must have the same bits in every kernel
  bool compares_reductions = false;    // so must a reduction inside an expression
  core::Recipe recipe;                 // with the same stages, but nothing yet about their kernels
};

// Only a CPU has a kernel for matrix products. It heeds the lines' places where it can.
Staged cut_into_stages(const Program& typed, bool on_cpu = true, const Schedule::Lines& lines = {});

// The same, with what else the schedule asks of each stage.
Staged scheduled(const Program& typed, bool on_cpu, const Schedule& schedule);

// Why a stage cannot have a strategy or a knob, or "".
std::string why_not(const Staged& staged, size_t stage, Setting setting, int value);

// An axis of these that is last in something that the value reads, and that fills a vector.
std::optional<int> contiguous_axis(const Graph& graph, const Value& reduction, const Axes& axes);

// A GPU's accumulators for a reduction along an axis, inside an expression. Each takes `pack`
// neighbours at a time. They depend on the extent alone.
struct GpuLanes {
  int count, pack;
};
GpuLanes gpu_lanes(const Graph& graph, int axis);

// How many threads could share such a reduction, with a lane each. 1 unless it runs along memory.
int threads_for(const Graph& graph, const Value& reduction);

// How a map makes these values, as items of these columns.
Along direction(const Graph& graph, const std::vector<Id>& values, const Axes& columns);

// A recipe with only the extents, inputs and results, which is enough to work out shapes.
core::Recipe outline(const Program& program);

// The inputs whose values the results need.
std::vector<int> inputs_read(const Program& typed);

// The tensors that a gradient by these inputs should take from the formula, and not compute again:
// those of its results, and of what it stores anyway, that the gradient reads.
std::vector<std::string> worth_saving(const Program& typed, const std::string& inputs,
                                      const Schedule& schedule = {});

}  // namespace segfold::formula

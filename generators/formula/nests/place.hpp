// Decides where each value is: computed where it is used, kept for a block of rows, or stored.
#pragma once

#include "generators/formula/graph/graph.hpp"
#include "generators/formula/schedule.hpp"
#include "runtime/schema/recipe.hpp"

namespace segfold::formula {

// A value that a stage of its own fills.
struct Placed {
  Named named;  // with a tensor only if it is a result
  core::Recipe::Hold hold = core::Recipe::Hold::stored;
  bool is_copy = false;             // a result that reads the value from wherever else it is
  bool is_packed = false;           // bools, as bits along their last axis
  std::vector<Id> reductions = {};  // if it is a map: those over segments that it finishes
};

// Stages that run in turn on each block of rows. One that keeps nothing has no blocks.
struct Nest {
  Axes rows;
  std::vector<Id> keys;  // if there are any, the rows come in the order of their segments
  std::vector<Placed> stages;
};

// What a forward pass saves is chosen for any.
enum class Device : uint8_t { any, cpu, gpu };

// No two are the same, and none is a result's.
std::map<Id, std::string> names_of_values(const Graph& graph);

// kInline, kKept or kStored, for the values that a schedule places.
using Asked = std::map<Id, int>;
Asked asked_places(const std::map<Id, std::string>& names, const Schedule::Lines& lines);

// In an order in which they can run.
std::vector<Nest> place(Graph& graph, Device device, const Asked& asked);

void join_finishes(Graph& graph, std::vector<Nest>& nests, const Asked& asked);

// Whether a tensor of these axes is narrow, or like one that there is anyway.
bool fits(const Graph& graph, const Axes& axes);

// The axis along which a dense reduction is cut into chunks, if it is. That orders its elements,
// so it depends on nothing but the value.
std::optional<int> chunked_axis(const Graph& graph, const Value& value);

// What numbers a segment: the ids and axes in place of the first of the result's `axes`. Nothing,
// if those are not all first.
std::optional<std::vector<Id>> keys_of(Graph& graph, const Value& grouped, const Axes& axes);

}  // namespace segfold::formula

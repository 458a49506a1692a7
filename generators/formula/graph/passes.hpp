// From a typed program to its graph, and back to text.
#pragma once

#include <functional>
#include <set>

#include "generators/formula/graph/graph.hpp"

namespace segfold::formula {

// With its steps, and as it is compiled.
Graph graph_of(const Program& typed);
// With its steps, and as it was written.
Graph plain_graph(const Program& typed);

// Of the statements alone. Absence becomes conditions here.
Graph build(const Program& typed);

// The value of one of the program's inputs.
Named input_of(Graph& graph, int tensor);

// For each value so far, whether any of these inputs moves it.
std::vector<bool> moved_by(Graph& graph, const std::vector<int>& inputs);

// Replaces the results with those of a gradient or a tangent.
void differentiate(Graph& graph, const Step& step);

// Applies `rule` to all that the results need and that is not `done`, from the inputs up.
void rewrite(Graph& graph, const std::set<Id>& done, const std::function<Id(Id)>& rule);

// Rewrites what the results need. Each rewrite looks only beneath a value, and those in `done`
// stay, so a value is computed in the same way in a formula and in all its derivatives.
void simplify(Graph& graph, std::set<Id>& done);

// Multiplies out small powers, and rewrites prod_others as values that have no derivative.
void expand(Graph& graph);

// Rewrites each kth as a sum over ranks: all, or only where those ranks are needed anyway.
void select_by_ranks(Graph& graph, bool always);

// Makes one reduction of a softmax and the sums that it weighs, if nothing else needs it. The
// values in `kept` stay as they are.
void join_softmaxes(Graph& graph, const std::vector<Id>& kept);

// Marks the sums that are matrix products. The term of each is then one side times the other, and
// a side is 0 wherever a condition on a free axis leaves the term out.
void tile_products(Graph& graph);

// Whether a sum runs over rows and leaves only widths, as a weight's gradient does.
bool is_weight_like(const Graph& graph, const Value& sum);

// The program's statements, and then those that make the graph's results.
Program written_out(Graph graph);

// For people: how a value is made from those that have names.
std::string describe(Graph& graph, const std::string& name, const Named& named);

}  // namespace segfold::formula

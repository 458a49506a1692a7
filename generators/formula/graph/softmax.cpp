// A sum that a softmax weighs is one reduction, whose state carries its own greatest score.
#include "generators/formula/graph/passes.hpp"

namespace segfold::formula {
namespace {

// What a read takes back to each of a reduction's rows from its segment, or -1.
Id of_own_segment(Graph& graph, const Value& group, Id id) {
  const Value& read = graph[id];
  if (read.kind != Value::Kind::read) return -1;
  for (const auto& [axis, place] : graph.places_of(read)) {
    if (place != graph.axis(axis) && !contains(group.keys(), place)) return -1;
  }
  return read.operands[0];
}

// The scores of which `share` is the softmax, over just the rows of this sum. Else -1. tables.cpp
// has the pattern.
Id scores_of(Graph& graph, const Value& sum, Id share) {
  const auto operand = [&](Id id, Function function, int which) {
    return id >= 0 && graph[id].is(function) ? graph[id].operands[which] : -1;
  };
  const auto is_alike = [&](Id id, Reducer reducer, Id of, const Mask& mask) {
    const Value& value = graph[id];
    return value.kind == Value::Kind::reduce && value.reducer == reducer &&
           value.operands[0] == of && value.keys() == sum.keys() && value.over == sum.over &&
           is_subset(value.mask(), mask) && is_subset(mask, value.mask());
  };
  const Id power = operand(share, Function::divide, 0);
  const Id shifted = operand(power, Function::exp, 0), x = operand(shifted, Function::subtract, 0);
  if (x < 0) return -1;
  const Id divisor = of_own_segment(graph, sum, graph[share].operands[1]);
  const Id total = operand(divisor, Function::add, 0);
  const Id top =
      operand(of_own_segment(graph, sum, graph[shifted].operands[1]), Function::stop_gradient, 0);
  const Mask finite = joined(sum.mask(), {instantiate(graph, "x != -inf()", {{"x", x}})});
  Id is_none = operand(divisor, Function::add, 1);
  while (is_none >= 0 &&
         (graph[is_none].is(Function::promote) || graph[is_none].is(Function::cast)))
    is_none = graph[is_none].operands[0];
  if (total < 0 || top < 0 || operand(is_none, Function::equal, 0) != total) return -1;
  const Value& zero = graph[graph[is_none].operands[1]];
  const bool is_softmax = zero.kind == Value::Kind::number && to_double(*zero.number) == 0 &&
                          is_alike(total, Reducer::sum, power, sum.mask()) &&
                          !graph[total].number && is_alike(top, Reducer::max, x, finite) &&
                          graph[top].number;
  return is_softmax ? x : -1;
}

}  // namespace

void join_softmaxes(Graph& graph, const std::vector<Id>& kept) {
  Graph trial = graph;
  std::vector<Id> powers;
  rewrite(trial, {kept.begin(), kept.end()}, [&](Id id) {
    const Value& sum = trial[id];
    if (!is_plain_sum(sum) || !sum.is_grouped() || !trial[sum.operands[0]].is(Function::multiply))
      return id;
    const std::vector<Id>& sides = trial[sum.operands[0]].operands;
    for (const int k : {0, 1}) {
      const Id scores = scores_of(trial, sum, sides[k]);
      if (scores < 0 || trial[scores].type != sum.type) continue;
      powers.push_back(trial[sides[k]].operands[0]);
      return trial.reduce(sum, Reducer::softmax_sum, sides[1 - k], sum.mask(), scores);
    }
    return id;
  });
  if (!powers.empty() && !overlap(powers, trial.needed(trial.roots()))) graph = std::move(trial);
}

}  // namespace segfold::formula

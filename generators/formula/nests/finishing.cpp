// Makes one stage of a map and the segment reductions that only it reads. They then share one pass
// over the rows, and have no tensors.
#include <set>

#include "generators/formula/nests/place.hpp"

namespace segfold::formula {
namespace {

// The values that a stage finds in memory.
struct Loads {
  std::set<Id> at_own_element, elsewhere;
  bool reduces = false;
};

Loads loads_of(const Graph& graph, const Placed& stage, const std::set<Id>& held) {
  Loads loads;
  std::set<std::pair<Id, bool>> seen;
  for (std::vector open = {std::pair(stage.named.value, true)}; !open.empty();) {
    const auto [id, is_own] = open.back();
    open.pop_back();
    if (!seen.emplace(id, is_own).second || graph.saved.contains(id)) continue;
    if (held.contains(id) && (id != stage.named.value || stage.is_copy)) {
      (is_own ? loads.at_own_element : loads.elsewhere).insert(id);
      continue;
    }
    loads.reduces |= graph[id].kind == Value::Kind::reduce || graph[id].is_ordered();
    for (const Id operand : graph[id].operands)
      open.emplace_back(operand, is_own && graph[id].kind == Value::Kind::call);
  }
  return loads;
}

// The most values that its state may have.
int planes_of(const Value& reduction) {
  constexpr std::array kOfThree = {Reducer::var, Reducer::std, Reducer::softmax_sum};
  if (reduction.reducer == Reducer::user) return 5;
  return std::ranges::count(kOfThree, reduction.reducer) > 0 ? 3 : 2;
}

bool share_a_pass(const Value& a, const Value& b) {
  return a.keys() == b.keys() && a.over == b.over && a.into == b.into;
}

}  // namespace

void join_finishes(Graph& graph, std::vector<Nest>& nests, const Asked& asked) {
  std::set<Id> held, open;  // `open`: segment reductions that are alone in a nest, and no result
  for (const Nest& nest : nests) {
    for (const Placed& stage : nest.stages) {
      if (stage.is_copy || stage.hold == core::Recipe::Hold::kept) continue;
      held.insert(stage.named.value);
      if (nest.stages.size() == 1 && stage.named.tensor < 0 &&
          graph[stage.named.value].is_grouped() && !graph[stage.named.value].is_ordered())
        open.insert(stage.named.value);
    }
  }
  std::erase_if(open, [&](Id id) { return asked.contains(id) && asked.at(id) == kStored; });
  std::map<Id, int> readers;
  for (const Nest& nest : nests) {
    for (const Placed& stage : nest.stages) {
      const Loads loads = loads_of(graph, stage, held);
      for (const Id id : loads.at_own_element) ++readers[id];
      for (const Id id : loads.elsewhere) open.erase(id);
    }
  }

  std::set<Id> joined;
  for (Nest& nest : nests) {
    Placed& map = nest.stages[0];
    const Loads loads = loads_of(graph, map, held);
    if (nest.stages.size() > 1 || map.is_copy || loads.reduces) continue;
    int planes = 0;
    for (const Id id : loads.at_own_element) {
      const Value& value = graph[id];
      if (!open.contains(id) || readers[id] > 1 ||
          graph.constant_size(without(map.named.axes, value.axes)) != 1 ||
          !keys_of(graph, value, map.named.axes) || planes + planes_of(value) > core::kMaxPlanes ||
          (planes > 0 && !share_a_pass(value, graph[map.reductions[0]])))
        continue;
      planes += planes_of(value);
      map.reductions.push_back(id);
      joined.insert(id);
    }
  }
  std::erase_if(nests,
                [&](const Nest& nest) { return joined.contains(nest.stages[0].named.value); });
}

}  // namespace segfold::formula

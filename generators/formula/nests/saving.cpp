// What a forward pass saves for its gradient.
#include "generators/formula/graph/passes.hpp"
#include "generators/formula/nests/place.hpp"
#include "generators/formula/stages.hpp"

namespace segfold::formula {

std::vector<int> inputs_read(const Program& typed) {
  const Graph graph = graph_of(typed);
  std::vector<int> inputs;
  for (const Id id : graph.needed(graph.roots(), true)) {
    if (graph.saved.contains(id)) inputs.push_back(graph.saved.at(id).tensor);
    if (graph[id].kind == Value::Kind::input) inputs.push_back(graph[id].index);
  }
  return inputs;
}

std::vector<std::string> worth_saving(const Program& typed, const std::string& inputs,
                                      const Schedule& schedule) {
  Graph forward = graph_of(typed);
  select_by_ranks(forward, false);
  tile_products(forward);
  std::set<Id> stored;
  for (const Nest& nest :
       place(forward, Device::any,
             asked_places(names_of_values(forward), schedule.lines_for(typed)))) {
    for (const Placed& stage : nest.stages) {
      if (stage.hold == core::Recipe::Hold::stored) stored.insert(stage.named.value);
    }
  }
  std::string step = "gradient " + inputs + " / * /";
  for (const auto& [tensor, named] : forward.defined) {
    // A half type would be rounded, and so not be what the formula went on with.
    const bool is_held = contains(typed.returned, tensor) || stored.contains(named.value);
    if (is_held && !forward[named.value].operands.empty() && !is_half(typed.tensors[tensor].type))
      step += " " + typed.tensors[tensor].name;
  }
  const Program gradient = derive(typed, step);
  const std::vector<int> read = inputs_read(gradient);
  std::vector<std::string> names;
  for (const int tensor : gradient.steps.back().saved) {
    if (contains(read, tensor)) names.push_back(gradient.tensors[tensor].name);
  }
  return names;
}

}  // namespace segfold::formula

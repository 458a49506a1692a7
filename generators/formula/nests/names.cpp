// What values are called in a schedule, and by `explain`.
#include "generators/formula/nests/place.hpp"

namespace segfold::formula {

// A part is numbered before anything is placed, so its name does not depend on the schedule.
std::map<Id, std::string> names_of_values(const Graph& graph) {
  std::map<Id, std::string> given = graph.names, names;
  for (const auto& [id, name] : graph.names) {  // a count is held narrow
    if (graph[id].is(Function::promote) && graph[id].type == core::Type::i64)
      given.emplace(graph[id].operands[0], name);
  }
  std::set<std::string> taken;
  for (const Named& result : graph.results) taken.insert(graph.program.tensors[result.tensor].name);
  int parts = 0;
  // An id has the name of the value that it checks, and is the one that is stored.
  std::vector<Id> needed = graph.needed(graph.roots());
  std::ranges::stable_sort(needed, {}, [&](Id id) { return graph[id].kind != Value::Kind::id; });
  for (const Id id : needed) {
    if (graph[id].operands.empty()) continue;
    std::string name = given[id];
    if (graph[id].kind == Value::Kind::id && taken.contains(name)) name += "_id";
    while (name.empty() || !taken.insert(name).second) name = "part" + std::to_string(++parts);
    names[id] = name;
  }
  return names;
}

Asked asked_places(const std::map<Id, std::string>& names, const Schedule::Lines& lines) {
  Asked asked;
  for (const auto& [id, name] : names) {
    if (const int place = asked_of(lines, name, Setting::place)) asked[id] = place;
  }
  return asked;
}

}  // namespace segfold::formula

#include "generators/formula/extents.hpp"

#include <map>
#include <numeric>
#include <set>
#include <span>

#include "generators/formula/lexer.hpp"
#include "generators/formula/nodes.hpp"
#include "generators/formula/tables.hpp"

namespace segfold::formula {
namespace {

// An id, and where a read of it has constants, or else -1.
using Part = std::pair<int, std::vector<int64_t>>;

// Gives each axis, range and dimension an extent of its own, in the order in which they name one.
// Returns the ranges of the parts of each id.
std::map<int, std::vector<int>> separate(Program& program) {
  const auto add = [&](std::string name) {
    program.extents.push_back({std::move(name)});
    return static_cast<int>(program.extents.size()) - 1;
  };
  for (Axis& axis : program.axes) axis.extent = add("axis " + axis.name);
  std::map<Part, int> parts;
  std::map<int, std::vector<int>> ranges;
  for (Statement& statement : program.statements) {
    for_each_id(statement, [&](Node& id) {
      Part part{id.index, {}};
      for (const Node& subscript : id.operands)
        part.second.push_back(is_number(subscript) ? std::get<int64_t>(subscript.number) : -1);
      Tensor& tensor = program.tensors[id.index];
      if (!parts.contains(part))
        ranges[id.index].push_back(parts[part] = add("the range of " + tensor.name));
      id.range = parts[part];
      tensor.range = ranges[id.index][0];
    });
  }
  for (Tensor& tensor : program.tensors) {
    for (size_t d = 0; d < tensor.shape.size(); ++d) {
      tensor.shape[d] = add("dimension " + std::to_string(d) + " of " + tensor.name);
    }
  }
  return ranges;
}

// For each extent, the first that it must equal. With `has_parts`, an id's parts stay apart if an
// input shows the range of each.
std::vector<int> join_all(Program& program, const std::map<int, std::vector<int>>& ranges,
                          bool has_parts) {
  std::vector<int> parent(program.extents.size());
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](int extent) {
    while (parent[extent] != extent) extent = parent[extent] = parent[parent[extent]];
    return extent;
  };
  const auto join = [&](int a, int b) {
    const auto [first, second] = std::minmax({root(a), root(b)});
    parent[second] = first;
  };
  const auto subscript = [&](int tensor, const std::vector<Node>& subscripts) {
    for (size_t d = 0; d < subscripts.size(); ++d) {
      const Node& node = subscripts[d];
      const int dimension = program.tensors[tensor].shape[d];
      int64_t& least = program.extents[dimension].least;
      if (is_number(node)) least = std::max(least, std::get<int64_t>(node.number) + 1);
      if (is_axis(node)) join(dimension, program.axes[node.index].extent);
      if (is_read(node)) join(dimension, node.range);
    }
  };
  for (const Statement& statement : program.statements) {
    subscript(statement.tensor, statement.subscripts);
    walk_statement(statement, [&](const Node& node) {
      if (is_read(node)) subscript(node.index, node.operands);
    });
    if (!statement.reduction || !info(statement.reduction->reducer).gives_position() ||
        !ranges.contains(statement.tensor))
      continue;
    for (const int range : ranges.at(statement.tensor))
      join(range, program.axes[reduced_axes(statement)[0]].extent);
  }
  std::set<int> shown;
  for (const int input : program.inputs) {
    for (const int extent : program.tensors[input].shape) shown.insert(root(extent));
  }
  for (const auto& [id, parts] : ranges) {
    if (has_parts &&
        std::ranges::all_of(parts, [&](int range) { return shown.contains(root(range)); }))
      continue;
    for (const int range : parts) join(range, parts[0]);
  }
  for (size_t extent = 0; extent < parent.size(); ++extent) {
    parent[extent] = root(static_cast<int>(extent));
  }
  return parent;
}

// choose() gives its axis an extent.
void count_choices(Program& program) {
  for (const Statement& statement : program.statements) {
    walk_statement(statement, [&](const Node& node) {
      if (!is_call(node, Function::choose)) return;
      Extent& extent = program.extents[program.axes[node.operands[0].index].extent];
      const int64_t count = std::ssize(node.operands) - 1;
      if (extent.given.value_or(count) != count || count < extent.least) {
        fail(program.text, node.offset,
             "expected " + std::to_string(extent.given.value_or(extent.least)) + " values, as " +
                 extent.name + " has elsewhere, but found " + std::to_string(count));
      }
      extent.given = count;
    });
  }
}

// Whether it is only arithmetic on axes, as in a window or a shift.
bool is_of_axes(const Program& program, const Tensor& id) {
  if (!id.is_hidden) return false;
  bool reads = false;
  walk(program.statements[id.statement].value, [&](const Node& node) { reads |= is_read(node); });
  return !reads;
}

// Returns the short extents: those that lead no tensor of the user's, or that only move a result's
// rows in a subscript.
std::set<int> find_columns(Program& program) {
  std::set<int> leading, results, windows;
  for (int number = 0; const Tensor& tensor : program.tensors) {
    const bool is_result = contains(program.returned, number++);
    if (tensor.is_hidden || tensor.shape.empty()) continue;
    leading.insert(tensor.shape[0]);
    if (is_result) results.insert(tensor.shape[0]);
    for (const int extent : std::span(tensor.shape).subspan(1))
      program.extents[extent].is_column = true;
  }
  for (const Axis& axis : program.axes) {
    Extent& extent = program.extents[axis.extent];
    if (extent.given || (!leading.contains(axis.extent) && !extent.is_column))
      windows.insert(axis.extent);
  }
  const auto is_result = [&](int extent) { return results.contains(extent); };
  for (const Tensor& tensor : program.tensors) {
    if (tensor.range >= 0 && is_of_axes(program, tensor) &&
        std::ranges::any_of(tensor.shape, is_result))
      std::ranges::remove_copy_if(tensor.shape, std::inserter(windows, windows.end()), is_result);
  }
  for (const int extent : windows) program.extents[extent].is_column = true;
  return windows;
}

void classify(Program& program) {
  const std::set<int> windows = find_columns(program);
  for (const Statement& statement : program.statements) {
    for_each_id(statement, [&](const Node& id) {
      Tensor& tensor = program.tensors[id.index];
      if (is_of_axes(program, tensor)) return;
      std::vector<int> rows;
      walk(id, [&](const Node& node) {
        if (is_axis(node)) rows.push_back(program.axes[node.index].extent);
      });
      program.rows_of_ids.insert(rows);
      tensor.has_parts |= id.range != tensor.range;
      program.extents[id.range].is_column = false;
      program.extents[id.range].is_range = true;
      for (const int extent : tensor.shape) {
        if (tensor.is_hidden && windows.contains(extent)) continue;
        program.extents[extent].is_column = false;
        program.extents[extent].is_id_axis = true;
      }
    });
  }
}

}  // namespace

void unify_extents(Program& program) {
  const std::map<int, std::vector<int>> ranges = separate(program);
  const std::vector<int> first = join_all(program, ranges, true);

  // Stored graphs hold extents by their numbers, so those that only a part has come last.
  const std::vector<int> if_shared = join_all(program, ranges, false);
  std::vector<Extent> merged;
  std::vector<int> number(first.size());
  for (const bool is_of_part : {false, true}) {
    for (int e = 0; e < std::ssize(first); ++e) {
      if (first[e] != e || (if_shared[e] != e) != is_of_part) continue;
      number[e] = static_cast<int>(merged.size());
      merged.push_back(program.extents[e]);
    }
  }
  for (size_t e = 0; e < first.size(); ++e) {
    number[e] = number[first[e]];
    merged[number[e]].least = std::max(merged[number[e]].least, program.extents[e].least);
  }
  program.extents = std::move(merged);
  for (Axis& axis : program.axes) axis.extent = number[axis.extent];
  for (Tensor& tensor : program.tensors) {
    if (tensor.range >= 0) tensor.range = number[tensor.range];
    for (int& extent : tensor.shape) extent = number[extent];
  }
  for (Statement& statement : program.statements)
    for_each_id(statement, [&](Node& id) { id.range = number[id.range]; });
  count_choices(program);
  classify(program);
}

int find_extent(const Program& program, std::string_view name) {
  std::string known;
  for (const Axis& axis : program.axes) {
    if (axis.name == name) return axis.extent;
    known += ", " + axis.name;
  }
  for (const Tensor& tensor : program.tensors) {
    if (tensor.range < 0) continue;
    if (tensor.name == name) return tensor.range;
    known += ", " + tensor.name;
  }
  // As in inside(cell[p]), a tensor names the range of the subscripts that are made of it.
  std::set<int> ranges;
  for (const Tensor& id : program.tensors) {
    if (!id.is_hidden || id.range < 0) continue;
    walk(program.statements[id.statement].value, [&](const Node& node) {
      if (is_read(node) && program.tensors[node.index].name == name) ranges.insert(id.range);
    });
  }
  if (ranges.size() == 1) return *ranges.begin();
  throw Mistake("the formula has no axis or id called '" + std::string(name) + "'" +
                (known.empty() ? "" : "; it has" + known.substr(1)));
}

}  // namespace segfold::formula

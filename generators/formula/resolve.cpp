// Tells axes, inputs and defined tensors apart, and checks each statement's form.
#include <numeric>
#include <set>

#include "generators/formula/extents.hpp"
#include "generators/formula/graph/passes.hpp"
#include "generators/formula/lexer.hpp"
#include "generators/formula/nodes.hpp"
#include "generators/formula/syntax.hpp"

namespace segfold::formula {
namespace {

// For each name, whether it is an axis.
std::vector<bool> find_axes(const Syntax& syntax) {
  std::vector<bool> is_axis(syntax.names.size());
  const auto mark = [&](std::span<const Node> subscripts) {
    for (const Node& node : subscripts) {
      if (is_read(node) && node.operands.empty()) is_axis[node.index] = true;
    }
  };
  mark(syntax.declared);
  for (const Statement& statement : syntax.statements) {
    mark(statement.subscripts);
    walk_statement(statement, [&](const Node& node) {
      if (is_read(node)) mark(node.operands);
      if (is_call(node, Function::choose)) mark({node.operands.data(), 1});
      for (const Reduction& reduction : node.reduction) {
        mark(reduction.keys);
        mark(reduction.along);
      }
    });
  }
  return is_axis;
}

// The fewest letters to add, drop, change or swap.
size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<size_t> older, last(b.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    std::vector next(b.size() + 1, i);
    for (size_t j = 1; j <= b.size(); ++j) {
      next[j] = std::min({last[j] + 1, next[j - 1] + 1, last[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        next[j] = std::min(next[j], older[j - 2] + 1);
    }
    older = std::exchange(last, next);
  }
  return last.back();
}

class Resolver {
 public:
  Resolver(std::string_view text, Syntax syntax)
      : syntax_(std::move(syntax)),
        is_axis_(find_axes(syntax_)),
        meaning_(syntax_.names.size(), -1),
        taken_(syntax_.names.begin(), syntax_.names.end()) {
    program_.text = text;
  }

  Program run() {
    for (Statement& statement : syntax_.statements) add(std::move(statement));
    for (const Node& name : syntax_.declared) {
      if (meaning_[name.index] >= 0) program_.axes[meaning_[name.index]].is_declared = true;
    }
    choose_results();
    unify_extents(program_);
    return std::move(program_);
  }

 private:
  [[noreturn]] void refuse(int offset, const std::string& problem) const {
    fail(program_.text, offset, problem);
  }

  void require_tensor(int name, int offset) const {
    if (!is_axis_[name]) return;
    refuse(offset, syntax_.names[name] +
                       " stands bare in a subscript, so it is an axis; expected a tensor's name");
  }

  int add_tensor(int name, size_t rank) {
    meaning_[name] = static_cast<int>(program_.tensors.size());
    program_.tensors.push_back({.name = syntax_.names[name], .shape = std::vector(rank, -1)});
    return meaning_[name];
  }

  void resolve(Node& node) {
    if (!is_read(node)) return;
    const int name = node.index;
    if (is_axis_[name] && node.operands.empty()) {
      if (meaning_[name] < 0) {
        meaning_[name] = static_cast<int>(program_.axes.size());
        program_.axes.push_back({syntax_.names[name]});
      }
      node.kind = Node::Kind::axis;
      node.index = meaning_[name];
      return;
    }
    require_tensor(name, node.offset);
    if (meaning_[name] < 0) program_.inputs.push_back(add_tensor(name, node.operands.size()));
    node.index = meaning_[name];
    const size_t rank = program_.tensors[node.index].shape.size();
    if (rank != node.operands.size()) {
      refuse(node.offset, "expected " + std::to_string(rank) +
                              (rank == 1 ? " subscript for " : " subscripts for ") +
                              syntax_.names[name] + ", as before, but found " +
                              std::to_string(node.operands.size()));
    }
  }

  void add(Statement statement) {
    if (statement.tensor < 0) require_tensor(statement.value.index, statement.value.offset);
    walk_statement(statement, [&](Node& node) { resolve(node); });
    const int name = statement.tensor;
    if (name >= 0) check_new(name, statement.offset);
    statement.tensor = add_split(program_, statement, name >= 0 ? syntax_.names[name] : "", taken_);
    if (name >= 0) meaning_[name] = statement.tensor;
    program_.written.push_back(std::move(statement));
  }

  void check_new(int name, int offset) const {
    require_tensor(name, offset);
    if (meaning_[name] < 0) return;
    const bool is_input = program_.tensors[meaning_[name]].statement < 0;
    refuse(offset, syntax_.names[name] +
                       (is_input ? " is read before it is defined" : " is defined twice") +
                       "; expected a new name");
  }

  void choose_results() {
    for (const Node& name : syntax_.returned) {
      require_tensor(name.index, name.offset);
      const int tensor = meaning_[name.index];
      const std::string& text = syntax_.names[name.index];
      if (tensor < 0 || program_.tensors[tensor].statement < 0) {
        refuse(name.offset, text + (tensor < 0 ? " is not defined" : " is an input") +
                                "; expected a tensor that a statement defines");
      }
      if (contains(program_.returned, tensor)) {
        refuse(name.offset, text + " is returned twice; expected each result once");
      }
      program_.returned.push_back(tensor);
    }
    if (!program_.returned.empty()) return;
    int last = -1;
    for (const Statement& statement : program_.written) last = std::max(last, statement.tensor);
    if (last < 0) refuse(0, "the formula defines nothing; expected a line such as y[i] = 2 * x[i]");
    program_.returned = {last};
  }

  Syntax syntax_;
  std::vector<bool> is_axis_;
  std::vector<int> meaning_;  // of each name: into the axes or the tensors
  std::set<std::string> taken_;
  Program program_;
};

}  // namespace

Program parse(std::string_view text, const std::vector<std::string>& reducers, Origin origin) {
  text = plain_text(text, origin == Origin::user);
  Program program = Resolver(text, parse_syntax(text, reducers, origin)).run();
  if (!program.rows_of_ids.empty())
    program.tables = graph_of(with_assumed_types(program)).program.tables;
  return program;
}

std::string with_axes(std::string_view text, const std::vector<std::string>& names,
                      const std::vector<std::string>& reducers) {
  const Syntax syntax = parse_syntax(plain_text(text, true), reducers, Origin::user);
  std::vector<bool> is_other = find_axes(syntax);
  for (const Statement& statement : syntax.statements) {
    if (statement.tensor >= 0) is_other[statement.tensor] = true;
    walk_statement(statement, [&](const Node& node) {
      if (is_read(node) && !node.operands.empty()) is_other[node.index] = true;
    });
  }
  std::string line;
  for (size_t name = 0; name < is_other.size(); ++name) {
    if (!is_other[name] && contains(names, syntax.names[name]))
      line += (line.empty() ? "\n\naxis(" : ", ") + syntax.names[name];
  }
  return std::string(text) + (line.empty() ? "" : line + ")");
}

std::string hint_for(const Program& program, int input) {
  constexpr size_t kLongestName = 64;
  std::set<int> used(program.returned.begin(), program.returned.end());
  for (const Statement& statement : program.statements) {
    walk_statement(statement, [&](const Node& node) {
      if (is_read(node)) used.insert(node.index);
    });
  }
  const std::string& name = program.tensors[input].name;
  for (const Statement& statement : program.written) {
    if (statement.tensor < 0 || used.contains(statement.tensor) || name.size() > kLongestName)
      continue;
    const std::string& other = program.tensors[statement.tensor].name;
    if (other.size() <= kLongestName && edits_between(name, other) <= 1 + name.size() / 6)
      return " (" + other + " is defined and never read: is that what was meant?)";
  }
  return "";
}

}  // namespace segfold::formula

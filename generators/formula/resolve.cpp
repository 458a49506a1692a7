// Tells axes, inputs and defined tensors apart, and checks each statement's form.
#include <set>

#include "generators/formula/extents.hpp"
#include "generators/formula/graph/passes.hpp"
#include "generators/formula/lexer.hpp"
#include "generators/formula/nodes.hpp"
#include "generators/formula/syntax.hpp"
#include "generators/formula/tables.hpp"

namespace segfold::formula {
namespace {

class Resolver {
 public:
  Resolver(std::string_view text, Syntax syntax)
      : syntax_(std::move(syntax)),
        is_axis_(syntax_.names.size()),
        meaning_(syntax_.names.size(), -1) {
    program_.text = text;
  }

  Program run() {
    for (const Statement& statement : syntax_.statements) {
      for_each_id(statement, [&](const Node& subscript) {
        if (subscript.operands.empty()) is_axis_[subscript.index] = true;
      });
    }
    for (Statement& statement : syntax_.statements) add(std::move(statement));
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
    std::set<int> seen;
    walk_statement(statement, [&](const Node& node) {
      if (is_axis(node) && seen.insert(node.index).second) statement.axes.push_back(node.index);
    });
    if (statement.tensor >= 0) {
      define(statement);
      check_left(statement);
    }
    program_.statements.push_back(std::move(statement));
  }

  void define(Statement& statement) {
    const int name = statement.tensor;
    require_tensor(name, statement.offset);
    if (meaning_[name] >= 0) {
      const bool is_input = program_.tensors[meaning_[name]].statement < 0;
      refuse(statement.offset,
             syntax_.names[name] +
                 (is_input ? " is read before it is defined" : " is defined twice") +
                 "; expected a new name");
    }
    statement.tensor = add_tensor(name, statement.subscripts.size());
    program_.tensors.back().statement = static_cast<int>(program_.statements.size());
  }

  void check_subscripts(const std::vector<Node>& subscripts, bool may_have_ids) const {
    std::set<int> bare;
    for (const Node& subscript : subscripts) {
      if (is_number(subscript)) {
        refuse(subscript.offset, "expected an axis or an id here, but found an integer");
      }
      if (is_read(subscript) && !may_have_ids) {
        refuse(subscript.offset,
               "several rows may share an id on the left, so expected a reducer such as sum(...) "
               "on the right");
      }
      if (is_axis(subscript) && !bare.insert(subscript.index).second) {
        refuse(subscript.offset, "axis " + program_.axes[subscript.index].name +
                                     " is repeated here; expected another axis, as in "
                                     "out[i, j] = where(i == j, x[i], 0)");
      }
    }
  }

  void check_left(const Statement& statement) const {
    const bool reduces = statement.reduction && !has_reducer(statement, Reducer::prod_others);
    check_subscripts(statement.subscripts, reduces);
    if (statement.reduction) check_subscripts(statement.reduction->keys, true);
    const std::vector<int> reduced = reduced_axes(statement);
    if (!reduces && !reduced.empty()) {
      walk_statement(statement, [&](const Node& node) {
        if (!is_axis(node) || node.index != reduced[0]) return;
        refuse(node.offset, "axis " + program_.axes[node.index].name +
                                " is not on the left; expected it there, or a reducer such as "
                                "sum(...) around the right side");
      });
    }
    if (reduces && info(statement.reduction->reducer).gives_position() && reduced.size() != 1) {
      refuse(statement.offset, "expected one axis for " +
                                   std::string(info(statement.reduction->reducer).name) +
                                   " to run over, but found " + std::to_string(reduced.size()));
    }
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
    for (const Statement& statement : program_.statements) last = std::max(last, statement.tensor);
    if (last < 0) refuse(0, "the formula defines nothing; expected a line such as y[i] = 2 * x[i]");
    program_.returned = {last};
  }

  Syntax syntax_;
  std::vector<bool> is_axis_;
  std::vector<int> meaning_;  // of each name: into the axes or the tensors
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

}  // namespace segfold::formula

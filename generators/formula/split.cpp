// Gives each reducer, and each subscript that is an expression, a statement of its own. How a
// formula is cut into statements changes nothing, so no later pass knows of them.
#include <span>

#include "generators/formula/lexer.hpp"
#include "generators/formula/nodes.hpp"
#include "generators/formula/syntax.hpp"
#include "generators/formula/tables.hpp"

namespace segfold::formula {
namespace {

using Nodes = std::vector<Node>;

bool is_same(const Node& a, const Node& b) {
  return a.kind == b.kind && a.number == b.number && a.index == b.index &&
         a.function == b.function && a.type == b.type && (!is_reducer(a) || a.offset == b.offset) &&
         std::ranges::equal(a.operands, b.operands, is_same);
}

bool has(std::span<const Node> nodes, const Node& node) {
  return std::ranges::any_of(nodes, [&](const Node& each) { return is_same(each, node); });
}

// Each as it first appears, after those that are `found` already.
Nodes axes_in(std::span<const Node> nodes, Nodes found = {}) {
  for (const Node& node : nodes) {
    walk(node, [&](const Node& part) {
      if (is_axis(part) && !has(found, part)) found.push_back(part);
    });
  }
  return found;
}

Nodes but(Nodes nodes, std::span<const Node> others) {
  std::erase_if(nodes, [&](const Node& node) { return has(others, node); });
  return nodes;
}

bool reduces(const Node& node) {
  return is_reducer(node) && !info(node.reduction[0].reducer).is_within();
}

// One statement.
class Splitter {
 public:
  Splitter(Program& program, std::set<std::string>& taken, Statement statement, std::string name)
      : program_(program), taken_(taken), written_(std::move(statement)), name_(std::move(name)) {
    walk_statement(written_, [&](const Node& node) {
      reducers_ += reduces(node) ? 1 : 0;
      if (is_axis(node)) ++uses_[node.index];
    });
  }

  int run() && {
    for (const Node& node : written_.subscripts) left_.push_back(subscript(node, name_, {}));
    segments_ = left_;
    const Node& value = written_.value;
    if (name_.empty()) return add({.value = lower(value, {})}, "");
    const bool is_whole =
        is_reducer(value) && (value.reduction[0].reducer == Reducer::prod_others ||
                              (reduces(value) && is_by_segment(value)));
    if (is_whole) return add(statement_of(left_, arguments(value, {})), name_);
    const bool has_ids = !std::ranges::all_of(left_, is_axis);
    bool has_segments = false;
    walk(value, [&](const Node& node) { has_segments |= reduces(node) && is_by_segment(node); });
    if (has_ids && !has_segments) check_subscripts(left_, false);
    for (Node& node : segments_) {
      if (!is_read(node)) continue;
      program_.axes.push_back({fresh("n")});
      node = {.kind = Node::Kind::axis, .index = static_cast<int>(program_.axes.size()) - 1};
    }
    return add({.subscripts = segments_, .value = lower(value, {true, true})}, name_);
  }

 private:
  struct Place {
    bool has_segments = false;  // an id of the left side stands for its segment
    bool is_outermost = false;  // within no reducer
  };

  [[noreturn]] void refuse(int offset, const std::string& problem) const {
    fail(program_.text, offset, problem);
  }

  std::string fresh(const std::string& stem) {
    std::string name = stem;
    for (size_t count = 2; !taken_.insert(name).second;
         count = count < 9 ? count + 1 : std::max(count + 1, taken_.size()))
      name = stem + std::to_string(count);
    return name;
  }

  [[nodiscard]] const Node* on_left(const Node& node, Place place) const {
    for (size_t k = 0; k < segments_.size(); ++k) {
      if (is_read(left_[k]) && is_same(node, written_.subscripts[k]))
        return place.has_segments ? &segments_[k] : &left_[k];
    }
    return nullptr;
  }

  Node lower(Node node, Place place) {
    if (const Node* own = place.has_segments ? on_left(node, place) : nullptr) return *own;
    if (is_reducer(node)) return reduces(node) ? reducer(node, place) : within(node, place);
    if (is_call(node, Function::inside))
      refuse(node.offset, "expected inside() as a whole subscript, as in x[inside(i - 1)]");
    for (Node& operand : node.operands) {
      operand = is_read(node) ? subscript(std::move(operand),
                                          std::string(program_.tensors[node.index].name), place)
                              : lower(std::move(operand), place);
    }
    return node;
  }

  Node subscript(Node node, const std::string& of, Place place) {
    if (const Node* own = on_left(node, place)) return *own;
    const int offset = node.offset;
    const bool pads = is_call(node, Function::inside);
    node = lower(std::move(pads ? node.operands[0] : node), place);
    if (!pads && node.kind != Node::Kind::call) return node;
    node.offset = offset;
    Node id = held({.subscripts = axes_in({&node, 1}), .value = node}, of + "_id");
    program_.tensors[id.index].pads = pads;
    return id;
  }

  Node arguments(Node node, Place place) {
    Reduction& reduction = node.reduction[0];
    node.operands[0] = lower(std::move(node.operands[0]), place);
    if (reduction.second) reduction.second = lower(std::move(*reduction.second), place);
    for (Node& key : reduction.keys) key = subscript(std::move(key), name_, place);
    if (reduction.where) reduction.where = lower(std::move(*reduction.where), place);
    for (size_t k = 0; k < reduction.along.size(); ++k) {
      if (has(std::span(reduction.along).first(k), reduction.along[k]))
        refuse(reduction.along[k].offset, "expected each axis once in along=");
    }
    return node;
  }

  static Statement statement_of(Nodes left, const Node& reducer) {
    return {.subscripts = std::move(left),
            .value = reducer.operands[0],
            .reduction = reducer.reduction[0],
            .offset = reducer.offset};
  }

  [[nodiscard]] std::string name_for(const Node& reducer) const {
    const Reduction& own = reducer.reduction[0];
    return name_ + "_" +
           std::string(own.reducer == Reducer::user ? own.user_name : info(own.reducer).name);
  }

  // Whether an outermost reducer takes its segments from the left side. along= may say otherwise.
  [[nodiscard]] bool is_by_segment(const Node& reducer) const {
    const Nodes& along = reducer.reduction[0].along;
    const Nodes rows = but(axes_in(left_), left_);
    return along.empty() || (!rows.empty() && but(rows, along).empty());
  }

  Node reducer(const Node& written, Place place) {
    const bool is_outer = place.is_outermost && is_by_segment(written);
    const Node node = arguments(written, {place.has_segments && !is_outer});
    const Nodes own = axes_in({&node, 1});
    if (!is_outer) {
      std::map<int, int> uses;
      walk(written, [&](const Node& part) {
        if (is_axis(part)) ++uses[part.index];
      });
      Nodes along = node.reduction[0].along;
      for (const Node& axis : along.empty() ? own : Nodes()) {
        if (uses[axis.index] > 0 && uses[axis.index] == uses_[axis.index]) along.push_back(axis);
      }
      return held(statement_of(but(own, along), node), name_for(node));
    }
    // It is the same along the other axes of the left side.
    Nodes ids = left_, left, segments;
    std::erase_if(ids, is_axis);
    const Nodes used = axes_in(ids, own);
    for (size_t k = 0; k < left_.size(); ++k) {
      if (is_axis(left_[k]) && !has(used, left_[k])) continue;
      left.push_back(left_[k]);
      segments.push_back(segments_[k]);
    }
    Node result = held(statement_of(left, node), name_for(node));
    result.operands = std::move(segments);
    return result;
  }

  Node within(const Node& written, Place place) {
    Node node = arguments(written, place);
    Reduction& reduction = node.reduction[0];
    const ReducerInfo& row = info(reduction.reducer);
    if (reduction.along.empty() && reduction.reducer != Reducer::prod_others) {
      reduction.along = axes_in(reduction.keys);
      if (reduction.along.empty()) {
        refuse(node.offset,
               std::string(row.name) +
                   " needs a group; write within=id[e] for the positions that share an "
                   "id, or along=t for a whole axis");
      }
    }
    const Nodes axes = axes_in({&node, 1});
    // Its derivatives need the scan without each element, and so can take that from the formula.
    if (reduction.reducer == Reducer::logcumsumexp &&
        !std::exchange(reduction.is_exclusive, true)) {
      Node whole = call(Function::logaddexp, held(statement_of(axes, node), name_for(node)),
                        node.operands[0]);
      whole.offset = node.offset;
      return whole;
    }
    if (row.means.empty()) return held(statement_of(axes, node), name_for(node));

    Node x = call(Function::multiply, literal(1.0), node.operands[0]);
    if (reduction.where)
      x = call(Function::where, *reduction.where, x,
               literal(-std::numeric_limits<double>::infinity()));
    x.offset = node.offset;
    std::map<std::string, Node> meanings = {
        {"x", held({.subscripts = axes, .value = x}, name_ + "_x")}};
    Nodes group = reduction.keys;
    std::ranges::copy(but(axes, reduction.along), std::back_inserter(group));
    Syntax rule = parse_syntax(row.means, {}, Origin::rule);
    for (Statement& statement : rule.statements) {
      statement.subscripts = axes;
      statement.offset = node.offset;
      walk(statement.value, [&](Node& part) {
        if (is_reducer(part)) statement.subscripts = group;
      });
      substitute(statement.value, rule.names, meanings, node.offset);
      const std::string& own = rule.names[statement.tensor];
      meanings[own] =
          hide(Splitter(program_, taken_, statement, fresh(name_ + "_" + own)).run(), statement);
    }
    return meanings.at(rule.names[rule.statements.back().tensor]);
  }

  static void substitute(Node& node, const std::vector<std::string>& names,
                         const std::map<std::string, Node>& meanings, int offset) {
    const auto each = [&](Node& part) { substitute(part, names, meanings, offset); };
    std::ranges::for_each(node.operands, each);
    for (Reduction& reduction : node.reduction) for_each_argument(reduction, each);
    if (is_read(node)) node = meanings.at(names[node.index]);
    node.offset = offset;
  }

  // The read of a tensor that the statement defines.
  Node hide(int tensor, const Statement& statement) {
    program_.tensors[tensor].is_hidden = true;
    Node node = read(tensor, statement.subscripts);
    node.offset = statement.offset > 0 ? statement.offset : statement.value.offset;
    return node;
  }
  Node held(const Statement& statement, const std::string& stem) {
    if (statement.subscripts.size() > kMostRank)
      refuse(statement.value.offset, "this is past the limit of rank 8");
    return hide(add(statement, fresh(stem)), statement);
  }

  int add(Statement statement, const std::string& name) {
    if (name == name_ && reducers_ < 2) statement.offset = written_.offset;
    walk_statement(statement, [&](const Node& node) {
      if (is_axis(node) && !contains(statement.axes, node.index))
        statement.axes.push_back(node.index);
    });
    if (!name.empty()) {
      check(statement);
      statement.tensor = static_cast<int>(program_.tensors.size());
      program_.tensors.push_back({.name = name,
                                  .shape = std::vector(statement.subscripts.size(), -1),
                                  .statement = static_cast<int>(program_.statements.size())});
    }
    return program_.statements.emplace_back(std::move(statement)).tensor;
  }

  void check_subscripts(const Nodes& subscripts, bool may_have_ids) const {
    std::set<int> bare;
    for (const Node& subscript : subscripts) {
      if (is_number(subscript)) {
        refuse(subscript.offset,
               "expected an axis or an id here, but found an integer; to stack values, write "
               "out[i, c] = choose(c, a[i], b[i])");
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

  void check(const Statement& statement) const {
    const std::optional<Reduction>& reduction = statement.reduction;
    const bool is_reduced = reduction && !info(reduction->reducer).is_within();
    check_subscripts(statement.subscripts, is_reduced);
    if (reduction) check_subscripts(reduction->keys, true);
    const std::vector<int> reduced = reduced_axes(statement);
    const auto forbid = [&](const Node& part, const std::string& why) {
      walk(part, [&](const Node& node) {
        if (!is_axis(node) || !contains(reduced, node.index)) return;
        const bool is_row = why.empty() && has(axes_in(left_), node);
        refuse(node.offset,
               "axis " + program_.axes[node.index].name +
                   (!why.empty() ? why
                    : is_row     ? " is reduced, so outside a reducer expected it only in an id "
                                   "just as that stands on the left"
                                 : " is not on the left; expected it there, or a reducer such as "
                                   "sum(...) around the right side"));
      });
    };
    if (!is_reduced) return for_each_part(statement, [&](const Node& part) { forbid(part, ""); });

    const std::string name(reduction->reducer == Reducer::user ? reduction->user_name
                                                               : info(reduction->reducer).name);
    if (reduction->second)
      forbid(*reduction->second, " is reduced, so expected a share without it");
    if (reduced.empty() && reducers_ > 1) {
      refuse(statement.offset, name +
                                   " is left nothing to reduce; name the axes of the inner one, "
                                   "as in min(sum(d[i, j, f], along=f))");
    }
    if (!reduction->along.empty() && reduction->along.size() != reduced.size()) {
      refuse(reduction->along[0].offset,
             "expected along= to name all the axes that the left side does not tell apart");
    }
    if (info(reduction->reducer).gives_position() && reduced.size() != 1) {
      refuse(statement.offset, "expected one axis for " + name + " to run over, but found " +
                                   std::to_string(reduced.size()));
    }
  }

  Program& program_;
  std::set<std::string>& taken_;
  const Statement written_;
  const std::string name_;
  Nodes left_, segments_;    // its subscripts, split; and with an axis for each id
  std::map<int, int> uses_;  // of each axis
  int reducers_ = 0;
};

}  // namespace

int add_split(Program& program, Statement statement, const std::string& name,
              std::set<std::string>& taken) {
  return Splitter(program, taken, std::move(statement), name).run();
}

}  // namespace segfold::formula

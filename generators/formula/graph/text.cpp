// Values as statements. In a text a read through padding is absent, and in a graph it is only left
// out, so such a read is filled unless its statement leaves out the same elements.
#include "generators/formula/graph/passes.hpp"
#include "generators/formula/tables.hpp"

namespace segfold::formula {
namespace {

using Kind = Value::Kind;

constexpr int kLongestLine = 12;  // operations in a chain; more are cut into statements

class Writer {
 public:
  // For people, whatever has a name is known, and padding goes without saying.
  Writer(Graph& graph, bool is_for_people) : graph_(graph), is_for_people_(is_for_people) {
    for (const Axis& axis : graph.program.axes) taken_.insert(axis.name);
    for (const Tensor& tensor : graph.program.tensors) taken_.insert(tensor.name);
  }

  std::vector<Statement> statements;

  // The program's names, and those that this adds.
  Program names() {
    Program program{.axes = graph_.program.axes, .tensors = graph_.program.tensors};
    program.axes.insert(program.axes.end(), axes_.begin(), axes_.end());
    program.tensors.insert(program.tensors.end(), tensors_.begin(), tensors_.end());
    return program;
  }

  void know(const Named& named) {
    const Value& value = graph_[named.value];
    if (!value.operands.empty() && is_subset(named.axes, value.axes))
      known_.emplace(named.value, named);
  }

  int add_tensor(const std::string& name) {
    tensors_.push_back({.name = name});
    return static_cast<int>(graph_.program.tensors.size() + tensors_.size()) - 1;
  }

  // Writes what these need, and then each of them.
  void write(const std::vector<Named>& results) {
    std::map<Id, int> uses, depths;
    for (const Named& result : results) ++uses[result.value];
    const std::map<Id, int> roots = uses;
    for (auto at = uses.end(); at != uses.begin();) {
      const Id id = (--at)->first;
      if (is_for_people_ && !roots.contains(id) && graph_.names.contains(id))
        know({id, graph_[id].axes, add_tensor(graph_.names[id])});
      if (known_.contains(id)) continue;
      const Value& value = graph_[id];
      for (const Id operand : value.operands) ++uses[operand];
      if (value.kind == Kind::read) ++uses[value.operands[0]];
    }
    std::set<int> written;
    for (const auto& [id, count] : uses) {
      const Value& value = graph_[id];
      if (known_.contains(id) || value.operands.empty()) continue;
      for (const Id operand : value.operands)
        depths[id] = std::max(depths[id], depths[operand] + 1);
      const bool is_expression =
          value.kind == Kind::read || value.kind == Kind::valid ||
          (value.kind == Kind::call && depths[id] < kLongestLine && count == 1);
      if (is_expression) continue;
      const auto result = std::ranges::find(results, id, &Named::value);
      const bool is_result = result != results.end() && is_subset(result->axes, value.axes) &&
                             (value.kind != Kind::within || is_for_people_);
      Named named =
          is_result ? *result
                    : Named{id, value.axes,
                            add_tensor(fresh(graph_.names.contains(id) ? graph_.names[id] : "v"))};
      named.is_whole = value.kind != Kind::within;
      define(named);
      if (value.kind == Kind::id && !is_for_people_ && is_shown(value.index))
        statements.push_back(tie(shape_line(named).value, value.index));
      const auto is_unnamed = [&](Id key) { return graph_[key].axes.empty() || is_inline(key); };
      if (value.kind == Kind::reduce && !is_for_people_ &&
          std::ranges::any_of(value.keys(), is_unnamed))
        statements.push_back(shape_line(named));
      written.insert(named.tensor);
      known_[id] = named;
      depths[id] = 0;
    }
    for (const Named& result : results) {
      if (!written.contains(result.tensor))
        statements.push_back(
            {result.tensor, axis_nodes(result.axes), expression(result.value, true)});
    }
  }

  Statement shape_line(const Named& named) {
    return {.value = read(named.tensor, axis_nodes(named.axes))};
  }

  // A line for each new axis, which gives it its extent.
  std::vector<Statement> ties() {
    std::vector<Statement> lines;
    for (size_t k = 0; k < new_axes_.size(); ++k) {  // NOLINT(modernize-loop-convert): it grows
      const int extent = graph_.axes[new_axes_[k]].extent;
      const Node axis = axis_node(new_axes_[k]);
      if (is_shown(extent)) {
        lines.push_back(tie(axis, extent));
      } else if (const std::optional<int64_t> count = graph_.program.extents[extent].given) {
        lines.push_back({add_tensor(fresh("v")), {axis}, call(Function::choose, axis)});
        lines.back().value.operands.resize(1 + *count);
      }
    }
    return lines;
  }

 private:
  // The range of an id that only stands for a group is no tensor's extent.
  [[nodiscard]] bool is_shown(int extent) const {
    return std::ranges::any_of(graph_.program.tensors,
                               [&](const Tensor& t) { return contains(t.shape, extent); });
  }

  // Puts a subscript in a dimension of this extent, in one of the program's tensors.
  Statement tie(const Node& subscript, int extent) {
    const std::vector<Tensor>& tensors = graph_.program.tensors;
    const auto tensor =
        std::ranges::find_if(tensors, [&](const Tensor& t) { return contains(t.shape, extent); });
    Node line = read(static_cast<int>(tensor - tensors.begin()), {});
    const auto dimension = std::ranges::find(tensor->shape, extent) - tensor->shape.begin();
    for (const int axis : graph_.axes_for(tensor->shape))
      line.operands.push_back(std::ssize(line.operands) == dimension ? subscript : axis_node(axis));
    return {.value = line};
  }

  // An id that no tensor holds.
  [[nodiscard]] bool is_inline(Id id) const {
    const Value& value = graph_[id];
    return (value.kind == Kind::read ? graph_[value.operands[0]] : value).is(Function::inside);
  }

  Node id_node(Id id, Mask& through, bool& is_whole) {
    if (!is_inline(id)) return element(id, through, is_whole);
    return is_for_people_ ? expression(id, false) : call(Function::inside, expression(id, false));
  }

  // No text can name an extent, so it reads a tensor that has it.
  Node is_inside(Id id, int extent) {
    if (!truths_.contains(extent)) {
      const Node axis = axis_node(graph_.free_axis(extent, {}));
      truths_[extent] = add_tensor(fresh("v"));
      statements.push_back({truths_[extent], {axis}, literal(true)});
    }
    return call(Function::fill,
                read(truths_[extent], {call(Function::inside, expression(id, false))}),
                literal(false));
  }

  std::string fresh(const std::string& stem) {
    std::string name = stem;
    while (!taken_.insert(name).second) name = stem + "_" + std::to_string(++counts_[stem]);
    return name;
  }

  Node axis_node(int axis) {
    if (!numbers_.contains(axis)) {
      const std::string& name = graph_.axes[axis].name;
      numbers_[axis] = static_cast<int>(graph_.program.axes.size() + axes_.size());
      axes_.push_back({name.empty() ? fresh("n") : name});
      if (name.empty()) new_axes_.push_back(axis);
    }
    return {.kind = Node::Kind::axis, .index = numbers_[axis]};
  }

  std::vector<Node> axis_nodes(const Axes& axes) {
    std::vector<Node> nodes;
    for (const int axis : axes) nodes.push_back(axis_node(axis));
    return nodes;
  }

  // The read of a tensor, and the ids that it goes through.
  Node element(Id id, Mask& through, bool& is_whole) {
    const Value& value = graph_[id];
    const bool is_moved = value.kind == Kind::read && !known_.contains(id);
    const Id source = is_moved ? value.operands[0] : id;
    const Value& held = graph_[source];
    const Named named =
        held.kind == Kind::input ? Named{source, held.over, held.index} : known_.at(source);
    const Places places = is_moved ? graph_.places_of(value) : Places();
    is_whole &= named.is_whole;
    Node node = read(named.tensor, {});
    for (const int axis : named.axes) {
      const Id place = !contains(held.axes, axis) ? graph_.number(int64_t{0}, core::Type::i64)
                       : is_moved                 ? places.at(axis)
                                                  : graph_.axis(axis);
      const Kind kind = graph_[place].kind;
      const bool is_id = kind != Kind::axis && kind != Kind::number;
      if (is_id) through.push_back(graph_.valid(place, graph_.axes[axis].extent));
      node.operands.push_back(is_id ? id_node(place, through, is_whole) : expression(place, false));
    }
    return node;
  }

  // It is strict if the statement's value is absent wherever this is.
  Node expression(Id id, bool is_strict) {
    const Value& value = graph_[id];
    if (value.kind == Kind::number) return literal(*value.number);
    if (value.kind == Kind::axis) return axis_node(value.index);
    if (value.kind == Kind::extent)
      return read(add_tensor("the size of " + graph_.program.extents[value.index].name), {});
    if (known_.contains(id) || value.kind == Kind::input || value.kind == Kind::read) {
      Mask through;
      bool is_whole = true;
      Node node = element(id, through, is_whole);
      if (!is_for_people_ && !(is_whole && is_subset(through, left_out_)))
        return call(Function::fill, std::move(node), literal(false));  // which keeps any type
      if (is_strict) implied_ = joined(implied_, through);
      return node;
    }
    return operation(value, is_strict);
  }

  Node operation(const Value& value, bool is_strict) {
    if (value.kind == Kind::valid && is_inline(value.operands[0])) {
      if (is_for_people_) return call(Function::inside, expression(value.operands[0], false));
      if (is_shown(value.index)) return is_inside(value.operands[0], value.index);
    }
    if (value.kind == Kind::valid)
      return call(Function::greater_equal, expression(value.operands[0], is_strict), integer(0));
    if (value.kind == Kind::id || value.is(Function::inside))
      return expression(value.operands[0], is_strict);
    Node node{.kind = Node::Kind::call, .function = value.function, .type = value.type};
    if (value.is(Function::promote) && value.type == core::Type::boolean)
      node.function = Function::cast;
    for (const Id operand : value.operands)
      node.operands.push_back(expression(operand, is_strict && !value.is(Function::where)));
    const Typing typing = info(value.function).typing;
    for (Node& operand : node.operands) {
      if (is_call(operand, Function::fill) && typing != Typing::same && typing != Typing::bitwise)
        operand.operands[1] = integer(0);
    }
    if (!is_for_people_ && (value.is(Function::floor_divide) || value.is(Function::remainder)))
      return call(Function::fill, std::move(node), integer(0));
    return node;
  }

  void define(const Named& named) {
    const Value& value = graph_[named.value];
    Statement statement{named.tensor, axis_nodes(named.axes)};
    if (value.kind != Kind::reduce && value.kind != Kind::within) {
      statement.value = operation(value, true);
      return statements.push_back(std::move(statement));
    }
    Reduction& reduction = statement.reduction.emplace(Reduction{.reducer = value.reducer,
                                                                 .empty = value.number,
                                                                 .ddof = value.ddof,
                                                                 .is_exclusive = value.is_exclusive,
                                                                 .is_reversed = value.is_reversed});
    if (value.reducer == Reducer::user)
      reduction.user_name = graph_.program.statements[value.index].reduction->user_name;
    if (value.reducer == Reducer::prod_others) {
      reduction.ddof = 0;
      reduction.keys = axis_nodes(without(value.axes, value.over));
    } else if (value.kind == Kind::within) {
      reduction.along = axis_nodes(value.over);
    }
    Mask mask = joined(value.mask(), graph_.valid_keys(value));
    if (value.kind == Kind::reduce) left_out_ = graph_.take_along(mask, value.over);
    implied_.clear();
    for (const auto& [into, key] : Graph::places_by_key(value)) {
      bool is_whole = true;
      Node id = id_node(key, implied_, is_whole);
      const auto place = std::ranges::find(named.axes, into) - named.axes.begin();
      (value.kind == Kind::within ? reduction.keys.emplace_back() : statement.subscripts[place]) =
          std::move(id);
    }
    statement.value = expression(value.operands[0], true);
    if (value.has_second()) reduction.second = expression(value.operands.back(), false);
    const auto require = [&](const Node& condition) {
      reduction.where =
          reduction.where ? call(Function::bit_and, *reduction.where, condition) : condition;
    };
    for (const Id condition : without(value.mask(), implied_)) {
      if (!is_for_people_ || graph_[condition].kind != Kind::valid)
        require(expression(condition, false));
    }
    // An axis that nothing has is still run over.
    for (const int axis : without(value.over, graph_.axes_of(value.operands)))
      require(call(Function::greater_equal, axis_node(axis), integer(0)));
    left_out_.clear();
    statements.push_back(std::move(statement));
  }

  Graph& graph_;
  bool is_for_people_;
  std::map<Id, Named> known_;
  std::vector<Tensor> tensors_;
  std::vector<Axis> axes_;
  std::map<int, int> numbers_;  // of the graph's axes, among those that are printed
  Axes new_axes_;
  std::set<std::string> taken_;
  std::map<std::string, int> counts_;
  std::map<int, int> truths_;  // a tensor for each extent
  Mask left_out_, implied_;    // of the statement that is being written
};

}  // namespace

Program written_out(Graph graph) {
  select_by_ranks(graph, true);
  Writer writer(graph, false);
  for (const auto& [tensor, named] : graph.defined) writer.know(named);
  writer.write(graph.results);
  std::vector<Statement> shapes;
  for (const Step& step : graph.program.steps) {
    for (const int seed : step.seeds) shapes.push_back(writer.shape_line(input_of(graph, seed)));
  }
  const std::vector<Statement> ties = writer.ties();
  Program program = writer.names();
  for (const auto& lines : {graph.program.statements, ties, shapes, writer.statements})
    program.written.insert(program.written.end(), lines.begin(), lines.end());
  program.returned = graph.program.results();
  return program;
}

std::string describe(Graph& graph, const std::string& name, const Named& named) {
  Writer writer(graph, true);
  writer.write({{named.value, named.axes, writer.add_tensor(name)}});
  const Program names = writer.names();
  std::string text;
  for (const Statement& statement : writer.statements)
    text += (text.empty() ? "" : "; ") + print(names, statement);
  return text;
}

}  // namespace segfold::formula

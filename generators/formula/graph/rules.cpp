// Values from the text of a rule.
#include "generators/formula/graph/graph.hpp"
#include "generators/formula/syntax.hpp"
#include "generators/formula/tables.hpp"

namespace segfold::formula {
namespace {

using core::Type;

class Instance {
 public:
  Instance(Graph& graph, std::string_view rule, const Meanings& meanings, bool keeps_zero)
      : graph_(graph),
        syntax_(parse_syntax("_ = " + std::string(rule), {}, Origin::rule)),
        meanings_(meanings),
        usual_(graph[meanings.at(meanings.contains("d") ? "d" : "x")].type),
        keeps_zero_(keeps_zero) {}

  Id run() { return value_of(syntax_.statements[0].value); }

 private:
  [[nodiscard]] std::optional<double> constant(Id id) const {
    const Value& value = graph_[id];
    if (value.kind != Value::Kind::number) return std::nullopt;
    return to_double(*value.number);
  }

  // A float stays one when it is printed beside an integer.
  Id literal(Number number, Type type) {
    return graph_.number(is_float(type) ? to_double(number) : number, type);
  }

  Id value_of(const Node& node) {
    if (is_number(node)) return literal(node.number, usual_);
    if (is_read(node)) return meanings_.at(syntax_.names[node.index]);
    const Node& first = node.operands[0];
    if (node.function == Function::cast) {
      return is_number(first) ? literal(first.number, node.type)
                              : graph_.cast(value_of(first), node.type);
    }
    std::vector<Id> operands;
    for (const Node& operand : node.operands) operands.push_back(value_of(operand));
    const auto is_d = [&](const Node& each) {
      return is_read(each) && syntax_.names[each.index] == "d";
    };
    const bool is_flow = std::ranges::any_of(node.operands, is_d);
    const bool is_count = !is_float(graph_[operands.back()].type);  // which is finite, and not 0
    const Type type = is_flow ? usual_ : common_type(node, operands);
    for (size_t k = node.function == Function::where ? 1 : 0; k < operands.size(); ++k) {
      const Node& written = node.operands[k];
      if (node.function == Function::ldexp) break;
      operands[k] =
          is_number(written) ? literal(written.number, type) : graph_.convert(operands[k], type);
    }
    if (!is_flow || !keeps_zero_ || is_count || info(node.function).level != Level::product)
      return folded(node.function, operands);
    if (node.function == Function::divide) {
      if (std::isnormal(constant(operands[1]).value_or(0))) return folded(node.function, operands);
      operands[1] = graph_.call(Function::divide, {literal(1.0, type), operands[1]});
    }
    if (!is_d(first)) std::swap(operands[0], operands[1]);
    return folded(Function::scale, operands);
  }

  // That of the first float, or else of the first that is no whole number.
  [[nodiscard]] Type common_type(const Node& node, const std::vector<Id>& operands) const {
    std::optional<Type> type;
    for (size_t k = node.function == Function::where ? 1 : 0; k < operands.size(); ++k) {
      const Node& written = node.operands[k];
      if (is_number(written) && !std::holds_alternative<double>(written.number)) continue;
      const Type own = graph_[operands[k]].type;
      if (!type || (!is_float(*type) && is_float(own))) type = own;
    }
    return type.value_or(usual_);
  }

  Id folded(Function function, const std::vector<Id>& operands) {
    const std::optional<double> x = constant(operands.front());
    const std::optional<double> y = constant(operands.back());
    const Type type = graph_[operands[0]].type;
    if (function == Function::scale && x == 0) return literal(0.0, type);
    if (function == Function::scale && (x || std::isfinite(y.value_or(NAN))))
      function = Function::multiply;
    if (function == Function::multiply && x == 1) return operands[1];
    if ((function == Function::multiply || function == Function::power) && y == 1)
      return operands[0];
    if (function == Function::subtract && x && y && is_float(type)) return literal(*x - *y, type);
    return graph_.call(function, operands);
  }

  Graph& graph_;
  Syntax syntax_;
  const Meanings& meanings_;
  Type usual_;  // of numbers that meet nothing else
  bool keeps_zero_;
};

}  // namespace

Id instantiate(Graph& graph, std::string_view rule, const Meanings& meanings, bool keeps_zero) {
  return Instance(graph, rule, meanings, keeps_zero).run();
}

}  // namespace segfold::formula

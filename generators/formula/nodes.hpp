// Making and walking expressions as they were written.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "generators/formula/program.hpp"
#include "runtime/schema/types.hpp"

namespace segfold::formula {

inline Node literal(Number value) { return {.kind = Node::Kind::number, .number = value}; }
inline Node integer(int64_t value) { return literal(value); }
inline Node read(int tensor, std::vector<Node> subscripts) {
  return {.kind = Node::Kind::read, .index = tensor, .operands = std::move(subscripts)};
}

template <typename... Operands>
Node call(Function function, Operands&&... operands) {
  Node node{.kind = Node::Kind::call, .function = function};
  (node.operands.push_back(std::forward<Operands>(operands)), ...);
  return node;
}

inline bool is_number(const Node& node) { return node.kind == Node::Kind::number; }
inline bool is_axis(const Node& node) { return node.kind == Node::Kind::axis; }
inline bool is_read(const Node& node) { return node.kind == Node::Kind::read; }
inline bool is_reducer(const Node& node) { return node.kind == Node::Kind::reducer; }
inline bool is_call(const Node& node, Function function) {
  return node.kind == Node::Kind::call && node.function == function;
}

inline bool is_float(core::Type type) { return core::info(type).is_float(); }
// It is computed and held in float32.
inline bool is_half(core::Type type) { return is_float(type) && core::info(type).bytes == 2; }

inline double to_double(const Number& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

// Nothing, if no literal has that value.
inline std::optional<Number> negated(const Number& number) {
  if (const auto* real = std::get_if<double>(&number)) return std::isnan(*real) ? *real : -*real;
  const auto* whole = std::get_if<int64_t>(&number);
  if (whole != nullptr && *whole != std::numeric_limits<int64_t>::min()) return -*whole;
  return std::nullopt;
}

template <typename Range, typename Item>
bool contains(const Range& range, const Item& item) {
  return std::ranges::find(range, item) != range.end();
}

// Visits each of a reducer's expressions but its value, in the order in which they are printed.
template <typename AnyReduction, typename Visit>
void for_each_argument(AnyReduction& reduction, const Visit& visit) {
  if (reduction.second) visit(*reduction.second);
  for (auto& key : reduction.keys) visit(key);
  for (auto& axis : reduction.along) visit(axis);
  if (reduction.where) visit(*reduction.where);
}

// Visits each node before its operands, which is the order of names in the text.
template <typename AnyNode, typename Visit>
void walk(AnyNode& node, const Visit& visit) {
  visit(node);
  for (auto& operand : node.operands) walk(operand, visit);
  for (auto& reduction : node.reduction)
    for_each_argument(reduction, [&](auto& argument) { walk(argument, visit); });
}

// Visits each whole expression of a statement, in the order of the text.
template <typename AnyStatement, typename Visit>
void for_each_part(AnyStatement& statement, const Visit& visit) {
  for (auto& subscript : statement.subscripts) visit(subscript);
  visit(statement.value);
  if (statement.reduction) for_each_argument(*statement.reduction, visit);
}

template <typename AnyStatement, typename Visit>
void walk_statement(AnyStatement& statement, const Visit& visit) {
  for_each_part(statement, [&](auto& part) { walk(part, visit); });
}

// Visits each read that serves as an id, inner ones first.
template <typename AnyStatement, typename Visit>
void for_each_id(AnyStatement& statement, const Visit& visit) {
  const auto search = [&](const auto& self, auto& node, bool is_subscript) -> void {
    for (auto& operand : node.operands) self(self, operand, is_read(node));
    if (is_subscript && is_read(node)) visit(node);
  };
  for_each_part(statement, [&](auto& part) {
    const auto is_among = [&](const std::vector<Node>& nodes) {
      return std::ranges::any_of(nodes, [&](const Node& node) { return &node == &part; });
    };
    search(search, part,
           is_among(statement.subscripts) ||
               (statement.reduction && is_among(statement.reduction->keys)));
  });
}

// The axes that a statement runs over, and that do not stand bare on its left.
inline std::vector<int> reduced_axes(const Statement& statement) {
  std::vector<int> axes = statement.axes;
  for (const Node& subscript : statement.subscripts) {
    if (is_axis(subscript)) std::erase(axes, subscript.index);
  }
  return axes;
}

// Leaves out what typing added.
inline Node without_promotions(Node node) {
  walk(node, [](Node& part) {
    while (is_call(part, Function::promote)) part = Node(std::move(part.operands[0]));
  });
  return node;
}

}  // namespace segfold::formula

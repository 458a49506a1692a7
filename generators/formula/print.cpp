// Programs as text, with no more parentheses than they need.
#include <array>
#include <charconv>

#include "generators/formula/graph/passes.hpp"
#include "generators/formula/tables.hpp"
#include "runtime/schema/types.hpp"

namespace segfold::formula {
namespace {

constexpr size_t kLineWidth = 100;

Level level_of(const Node& node) {
  if (node.kind == Node::Kind::call) return info(node.function).level;
  const bool is_negative = is_number(node) && print(node.number)[0] == '-';
  return is_negative ? Level::unary : Level::atom;
}

class Printer {
 public:
  explicit Printer(const Program& program) : program_(program) {}

  std::string text;

  // In parentheses if it binds less tightly than `least`.
  void add(const Node& node, Level least = Level::comparison) {
    if (is_call(node, Function::promote)) return add(node.operands[0], least);
    const bool is_loose = level_of(node) < least;
    if (is_loose) text += '(';
    switch (node.kind) {
      case Node::Kind::number: text += print(node.number); break;
      case Node::Kind::axis: text += program_.axes[node.index].name; break;
      case Node::Kind::read: add_read(node.index, node.operands); break;
      case Node::Kind::call: add_call(node); break;
      case Node::Kind::reducer: add_reducer(node.operands[0], node.reduction[0]); break;
    }
    if (is_loose) text += ')';
  }

  void add(const Statement& statement) {
    if (statement.tensor >= 0) {
      add_read(statement.tensor, statement.subscripts);
      text += " = ";
    }
    statement.reduction ? add_reducer(statement.value, *statement.reduction) : add(statement.value);
  }

 private:
  void add_reducer(const Node& value, const Reduction& reduction) {
    text += reduction.reducer == Reducer::user ? reduction.user_name : info(reduction.reducer).name;
    text += '(';
    add(value);
    if (reduction.second) {
      text += info(reduction.reducer).is_scan() ? ", decay=" : ", ";
      add(*reduction.second);
    }
    const auto add_tuple = [&](const std::string& keyword, const std::vector<Node>& items) {
      add_subscripts(items.size() > 1 ? keyword + "(" : keyword, items,
                     items.size() > 1 ? ")" : "");
    };
    reduction.reducer == Reducer::prod_others ? add_subscripts(", ", reduction.keys, "")
                                              : add_tuple(", within=", reduction.keys);
    add_tuple(", along=", reduction.along);
    if (reduction.where) {
      text += ", where=";
      add(*reduction.where);
    }
    if (reduction.skip_nan) text += ", skip_nan=True";
    if (reduction.empty) text += ", empty=" + print(*reduction.empty);
    if (reduction.ddof != 0) text += ", ddof=" + std::to_string(reduction.ddof);
    if (reduction.is_exclusive) text += ", exclusive=True";
    if (reduction.is_reversed) text += ", reverse=True";
    text += ')';
  }

  // A bare name would be an axis.
  void add_subscripts(const std::string& opener, const std::vector<Node>& items,
                      const char* closer) {
    for (const Node& item : items) {
      text += &item == items.data() ? opener : ", ";
      const bool pads = is_read(item) && program_.tensors[item.index].pads;
      pads ? add(call(Function::inside, item)) : add(item);
      if (is_read(item) && item.operands.empty() && !pads) text += " + 0";
    }
    if (!items.empty()) text += closer;
  }

  void add_read(int tensor, const std::vector<Node>& subscripts) {
    text += program_.tensors[tensor].name;
    add_subscripts("[", subscripts, "]");
  }

  void add_call(const Node& node) {
    const FunctionInfo& row = info(node.function);
    if (row.level == Level::atom) {
      text += node.function == Function::cast ? core::info(node.type).name : row.name;
      for (const Node& operand : node.operands) {
        text += &operand == node.operands.data() ? "(" : ", ";
        add(operand);
      }
      text += ')';
      return;
    }
    if (row.level == Level::unary) {
      text += row.name;
      return add(node.operands[0], Level::unary);
    }
    const auto tighter = static_cast<Level>(static_cast<int>(row.level) + 1);
    const bool groups_left = row.level != Level::power && row.level != Level::comparison;
    add(node.operands[0], groups_left ? row.level : tighter);
    text.append(" ").append(row.name).append(" ");
    add(node.operands[1], row.level == Level::power ? Level::unary : tighter);
  }

  const Program& program_;
};

}  // namespace

std::string print(const Number& number) {
  if (const auto* truth = std::get_if<bool>(&number)) return *truth ? "True" : "False";
  if (const auto* whole = std::get_if<int64_t>(&number)) return std::to_string(*whole);
  const double real = std::get<double>(number);
  if (std::isnan(real)) return "nan()";
  if (std::isinf(real)) return real < 0 ? "-inf()" : "inf()";
  std::array<char, 32> digits{};
  const std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), real).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string print(const Program& program, const Statement& statement) {
  Printer printer(program);
  printer.add(statement);
  return std::move(printer.text);
}

std::string print(const Program& program) {
  if (!program.steps.empty()) return print(written_out(plain_graph(with_assumed_types(program))));
  std::string text;
  size_t shapes = 0;  // the length of the last line, if it only has shapes
  int last = -1;
  for (const Statement& statement : program.written) {
    const std::string line = print(program, statement);
    const bool is_shape = statement.tensor < 0;
    const bool joins = is_shape && shapes > 0 && shapes + 2 + line.size() <= kLineWidth;
    text += (joins ? "; " : text.empty() ? "" : "\n") + line;
    shapes = joins ? shapes + 2 + line.size() : is_shape ? line.size() : 0;
    if (!is_shape) last = statement.tensor;
  }
  for (const Axis& axis : program.axes) text += axis.is_declared ? "\naxis(" + axis.name + ")" : "";
  if (program.returned == std::vector{last}) return text;
  for (size_t r = 0; r < program.returned.size(); ++r) {
    text += (r == 0 ? "\nreturn " : ", ") + program.tensors[program.returned[r]].name;
  }
  return text;
}

}  // namespace segfold::formula

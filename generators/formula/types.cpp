// Promotion, and the types of literals.
#include "runtime/schema/types.hpp"

#include <set>
#include <span>

#include "generators/formula/lexer.hpp"
#include "generators/formula/nodes.hpp"
#include "generators/formula/tables.hpp"

namespace segfold::formula {
namespace {

using core::Type;

bool is_signed(Type type) { return core::info(type).code == kDLInt; }
std::string name_of(Type type) { return std::string(core::info(type).name); }

// The narrowest type for values of both, if there is one.
std::optional<Type> promoted(Type a, Type b) {
  if (a == b || b == Type::boolean) return a;
  if (a == Type::boolean) return b;
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (core::info(a).bytes < core::info(b).bytes) std::swap(a, b);
  const bool is_wider = core::info(a).bytes > core::info(b).bytes;
  if (is_float(a)) return is_wider ? a : Type::f32;
  if (is_wider && (is_signed(a) || !is_signed(b))) return a;
  return core::find_type(DLDataType{kDLInt, static_cast<uint8_t>(2 * core::info(a).bits()), 1});
}

// A float type holds what it can round to neither 0 nor infinity.
bool holds(Type type, const Number& number) {
  const double real = to_double(number);
  const double size = std::abs(real);
  if (is_float(type) && (size == 0 || !std::isfinite(size))) return true;
  switch (type) {
    case Type::f16: return size > 0x1p-25 && size < 0x1.ffep15;
    case Type::bf16: return size > 0x1p-134 && size < 0x1.ffp127;
    case Type::f32: return size > 0x1p-150 && size < 0x1.ffffffp127;
    case Type::f64: return true;
    case Type::boolean: return real == 0 || real == 1;
    default: break;
  }
  if (type == Type::i64 && std::holds_alternative<int64_t>(number)) return true;
  const double end = std::ldexp(1.0, core::info(type).bits() - (is_signed(type) ? 1 : 0));
  return real == std::floor(real) && real < end && real >= (is_signed(type) ? -end : 0);
}

class Typer {
 public:
  Typer(Program& program, bool is_assumed) : program_(program) {
    program.has_assumed_types = is_assumed;
    std::optional<Type> widest;
    for (const int input : program.inputs) {
      const Tensor& tensor = program.tensors[input];
      if (is_float(tensor.type) && tensor.of < 0 && !tensor.literal)
        widest = promoted(widest.value_or(tensor.type), tensor.type);
    }
    default_float_ = widest.value_or(Type::f64);
  }

  void run() {
    for (Statement& statement : program_.statements) visit(statement);
    for (int number = 0; number < std::ssize(program_.tensors); ++number) {
      Tensor& tensor = program_.tensors[number];
      if (tensor.of >= 0 && !contains(program_.inputs, number))
        tensor.type = program_.tensors[tensor.of].type;
    }
    for (const Step& step : program_.steps) {
      if (step.kind == Step::Kind::ids) {
        for (const int result : step.results) program_.tensors[result].type = Type::i64;
      }
      for (const int by : step.kind == Step::Kind::gradient ? step.results : step.seeds) {
        const Tensor& input = program_.tensors[program_.tensors[by].of];
        if (!is_float(input.type))
          throw Mistake(input.name + " is not a float, so it has no gradient");
      }
    }
  }

 private:
  void refuse(int offset, const std::string& problem) const {
    if (!program_.has_assumed_types) fail(program_.text, offset, problem);
  }

  void visit(Statement& statement) {
    for_each_part(statement, [&](Node& part) {
      part = without_promotions(std::move(part));
      visit(part);
    });
    for_each_id(statement, [&](const Node& id) {
      if (!is_float(id.type) && id.type != Type::boolean) return;
      const Tensor& tensor = program_.tensors[id.index];
      refuse(id.offset, (tensor.is_hidden ? "this" : tensor.name) +
                            " is used as an id, so expected an integer type, but it is " +
                            name_of(id.type) + "; divide with //, or cast, as in int32(floor(x))");
    });
    if (statement.tensor < 0) return;

    const Typing typing =
        statement.reduction ? info(statement.reduction->reducer).typing : Typing::same;
    Type& type = program_.tensors[statement.tensor].type;
    const Node written =
        statement.reduction && statement.reduction->second ? statement.value : Node();
    type = unify({&statement.value, 1}, typing, statement.value.offset);
    if (!statement.reduction) return;
    Reduction& reduction = *statement.reduction;
    if (reduction.second && reduction.reducer == Reducer::cumsum) {
      std::array both = {written, *reduction.second};
      type = unify(both, Typing::floating, statement.value.offset);
      std::tie(statement.value, reduction.second) = std::tie(both[0], both[1]);
    } else if (reduction.second) {
      convert(*reduction.second, Type::f64);
    }
    if (info(reduction.reducer).gives_position() || reduction.reducer == Reducer::rank)
      type = Type::i32;
    if (typing == Typing::truth) type = Type::boolean;
    if (reduction.where) convert(*reduction.where, Type::boolean);
    if (reduction.empty && !holds(type, *reduction.empty)) {
      refuse(reduction.empty_offset,
             program_.tensors[statement.tensor].name + " is " + name_of(type) +
                 ", so expected a value of that type for empty=; a cast of the value widens it");
    }
  }

  // The number that it is typed as, if any.
  [[nodiscard]] std::optional<Number> literal_of(const Node& node) const {
    if (is_number(node)) return node.number;
    if (is_read(node)) return program_.tensors[node.index].literal;
    if (!is_call(node, Function::negate)) return std::nullopt;
    const std::optional<Number> number = literal_of(node.operands[0]);
    return number ? negated(*number) : std::nullopt;
  }

  void visit(Node& node) {
    for (Node& operand : node.operands) visit(operand);
    switch (node.kind) {
      case Node::Kind::number: node.type = kLiteralTypes[node.number.index()]; break;
      case Node::Kind::axis: node.type = Type::i64; break;
      case Node::Kind::read: node.type = program_.tensors[node.index].type; break;
      default: visit_call(node); break;
    }
  }

  void visit_call(Node& node) {
    if (node.function == Function::cast) return;
    if (literal_of(node)) {
      node.type = node.operands[0].type;
      return;
    }
    const FunctionInfo& row = info(node.function);
    std::span<Node> operands = node.operands;
    if (node.function == Function::where) convert(operands[0], Type::boolean);
    if (node.function == Function::where || node.function == Function::choose)
      operands = operands.subspan(1);
    const bool is_reciprocal =
        node.function == Function::power && to_double(literal_of(operands[1]).value_or(false)) < 0;
    const Type type = unify(operands, is_reciprocal ? Typing::floating : row.typing, node.offset);
    if ((row.typing == Typing::bitwise || row.typing == Typing::whole) && is_float(type)) {
      refuse(node.offset,
             "expected bools or integers for this operator, but found " + name_of(type) +
                 (node.function == Function::bit_xor
                      ? "; a power is written '**'"
                      : "; a comparison beside it needs parentheses, as in (a < b) & c"));
    }
    node.type = row.gives_bool ? Type::boolean : type;
  }

  static void convert(Node& node, Type type) {
    if (node.type == type) return;
    if (!is_number(node) || type == Type::boolean) {
      const int offset = node.offset;
      node = call(Function::promote, std::move(node));
      node.offset = offset;
    }
    node.type = type;
  }

  [[nodiscard]] Type common(Type a, Type b, int offset) const {
    if (const std::optional<Type> both = promoted(a, b)) return *both;
    refuse(offset, "no type holds both " + name_of(a) + " and " + name_of(b) +
                       "; expected a cast of one, such as int64(...)");
    return a;
  }

  // Widens `type` until it can take the literal.
  [[nodiscard]] Type adapt(Type type, const Number& number, int offset) const {
    if (std::holds_alternative<bool>(number)) return type;
    if (is_float(type)) return holds(Type::f32, number) ? type : Type::f64;
    if (type == Type::boolean) return Type::i64;
    if (holds(type, number)) return type;
    for (const Type wider : {Type::i8, Type::i16, Type::i32}) {
      if (holds(wider, number)) return common(type, wider, offset);
    }
    return common(type, Type::i64, offset);
  }

  // Brings the operands to the type that they are worked on in.
  Type unify(std::span<Node> operands, Typing typing, int offset) const {
    Type type = Type::boolean;
    const bool needs_float =
        typing == Typing::floating || std::ranges::any_of(operands, [&](const Node& operand) {
          return std::holds_alternative<double>(literal_of(operand).value_or(false));
        });
    for (const Node& operand : operands) {
      if (literal_of(operand) || (needs_float && !is_float(operand.type))) continue;
      type = common(type, operand.type, offset);
    }
    if (needs_float && !is_float(type)) type = default_float_;
    for (const Node& operand : operands) {
      if (const auto number = literal_of(operand)) type = adapt(type, *number, operand.offset);
    }
    if ((typing == Typing::arithmetic || typing == Typing::whole) && type == Type::boolean)
      type = Type::i64;
    if (typing == Typing::total && !is_float(type) && type != Type::u64) type = Type::i64;
    for (Node& operand : operands) convert(operand, type);
    return type;
  }

  // Until they adapt, in the order of Number's alternatives.
  static constexpr std::array kLiteralTypes = {Type::boolean, Type::i64, Type::f64};

  Program& program_;
  Type default_float_;
};

}  // namespace

Program with_types(Program program, const std::vector<core::Type>& inputs) {
  if (inputs.size() != program.inputs.size()) {
    throw Mistake("expected the types of " + std::to_string(program.inputs.size()) +
                  " inputs, but found " + std::to_string(inputs.size()));
  }
  for (size_t i = 0; i < inputs.size(); ++i) program.tensors[program.inputs[i]].type = inputs[i];
  Typer(program, false).run();
  return program;
}

std::vector<int64_t> stretches_of(Program program, const std::vector<Type>& inputs, int input) {
  // Where it, or its negative, stops fitting a type.
  std::set<int64_t> ends = {std::numeric_limits<int64_t>::min() + 1, 0, 1};
  for (const int bits : {7, 8, 15, 16, 31, 32}) {
    const int64_t end = int64_t{1} << bits;
    ends.insert({-end, 1 - end, end, end + 1});
  }
  std::vector<int64_t> starts;
  std::vector<Type> before;
  for (const int64_t end : ends) {
    program.tensors[input].literal = end;
    std::vector<Type> types;
    try {
      for (const Statement& statement : with_types(program, inputs).statements)
        walk_statement(statement, [&](const Node& node) { types.push_back(node.type); });
    } catch (const Mistake&) {
      types.clear();  // which a call with such a number will be told
    }
    if (std::exchange(before, types) != types || starts.empty()) starts.push_back(end);
  }
  return starts;
}

Program with_assumed_types(Program program) {
  for (const int input : program.inputs) {
    Tensor& tensor = program.tensors[input];
    tensor.type = tensor.range >= 0 ? Type::i64 : Type::f64;
  }
  Typer(program, true).run();
  return program;
}

}  // namespace segfold::formula

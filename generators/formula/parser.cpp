// The grammar, by recursive descent.
#include <charconv>
#include <limits>
#include <map>
#include <numbers>

#include "generators/formula/lexer.hpp"
#include "generators/formula/nodes.hpp"
#include "generators/formula/syntax.hpp"
#include "generators/formula/tables.hpp"
#include "runtime/schema/types.hpp"

namespace segfold::formula {
namespace {

constexpr int kMostStatements = 256;
constexpr int kMostNesting = 64;
constexpr int kMostDepth = 1024;
constexpr int64_t kMostSubscript = std::numeric_limits<int32_t>::max() - 1;
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr double kDefaultSlope = 0.01;

std::string quoted(std::string_view text) { return "'" + std::string(text) + "'"; }

// What to write in place of a habit from Python or C.
std::string hint(std::string_view found) {
  if (found == "and" || found == "&&") return "; write (a) & (b)";
  if (found == "or" || found == "||") return "; write (a) | (b)";
  if (found == "not") return "; write ~(a)";
  if (found == "if") return "; write where(condition, a, b)";
  if (found == "//") return "; a comment starts with '#'";
  if (found == "for") return "; write sum(x[i]), which runs over i by itself";
  if (found == "+=") return "; write out[...] = sum(...)";
  if (found == "[") return "; subscripts follow a name, in one pair of brackets";
  return "";
}

std::optional<Number> named_number(std::string_view name) {
  if (name == "inf") return std::numeric_limits<double>::infinity();
  if (name == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (name == "pi") return std::numbers::pi;
  return std::nullopt;
}

const FunctionInfo* find_function(std::string_view name, Level level, bool internal = false) {
  if (level == Level::atom && core::find_type(name)) return &info(Function::cast);
  for (const FunctionInfo& row : functions()) {
    if (row.name == name && row.level == level && (internal || !row.is_internal) && !name.empty())
      return &row;
  }
  return nullptr;
}

const ReducerInfo* find_reducer(std::string_view name) {
  for (const ReducerInfo& row : reducers()) {
    if (row.name == name && !row.is_internal) return &row;
  }
  return nullptr;
}

std::string known_calls(const std::vector<std::string>& user_reducers) {
  std::string list = "a function (";
  for (const FunctionInfo& row : functions()) {
    if (row.level == Level::atom && !row.is_internal && !row.name.empty()) {
      list += std::string(row.name) + ", ";
    }
  }
  list += "or a type such as float32) or a reducer (";
  for (const ReducerInfo& row : reducers()) {
    if (!row.is_internal) list += std::string(row.name) + ", ";
  }
  for (const std::string& name : user_reducers) list += name + ", ";
  return list.substr(0, list.size() - 2) + ")";
}

std::vector<std::string_view> keywords_of(const ReducerInfo& row) {
  if (row.reducer == Reducer::prod_others) return {"where"};
  if (row.reducer == Reducer::cumsum)
    return {"within", "along", "where", "decay", "exclusive", "reverse"};
  if (row.is_scan()) return {"within", "along", "where", "exclusive", "reverse"};
  if (row.is_within()) return {"within", "along", "where"};
  std::vector<std::string_view> words = {"along", "where", "skip_nan", "empty"};
  if (row.reducer == Reducer::var || row.reducer == Reducer::std)
    words.insert(words.begin(), "ddof");
  if (row.reducer == Reducer::quantile) words.insert(words.begin(), "q");
  return words;
}

class Parser {
 public:
  Parser(std::string_view text, const std::vector<std::string>& user_reducers, Origin origin)
      : text_(text), tokens_(tokenize(text)), user_reducers_(user_reducers), origin_(origin) {}

  Syntax run() {
    int defined = 0;
    while (skip_separators()) {
      if (peek().text == "axis" && peek(1).text == "(") {
        ++at_;
        list(")", [&] { syntax_.declared.push_back(name().node); });
        if (!at_statement_end()) expected("the end of the line");
        continue;
      }
      if (!syntax_.returned.empty()) expected("the end of the formula after 'return'");
      if (peek().text == "return") {
        results();
        continue;
      }
      const int offset = peek().offset;
      syntax_.statements.push_back(statement());
      if (syntax_.statements.back().tensor >= 0 && ++defined > kMostStatements &&
          origin_ == Origin::user) {
        fail(text_, offset, "this is past the limit of 256 statements");
      }
    }
    return std::move(syntax_);
  }

 private:
  // An expression, and how deep its tree is.
  struct Tree {
    Node node;
    int depth = 1;
  };

  [[nodiscard]] const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  const Token& take() { return tokens_[at_++]; }
  bool accept(std::string_view symbol) {
    if (peek().text != symbol) return false;
    ++at_;
    return true;
  }
  [[nodiscard]] bool at_statement_end() const { return peek().kind >= Token::Kind::separator; }
  bool skip_separators() {
    while (peek().kind == Token::Kind::separator) ++at_;
    return peek().kind != Token::Kind::end;
  }

  [[noreturn]] void expected(const std::string& what) const {
    const Token& token = peek();
    const bool ends_line = at_statement_end() && token.text != ";";
    const bool follows_not = at_ > 0 && tokens_[at_ - 1].text == "not";
    fail(text_, token.offset,
         "expected " + what + ", but found " +
             (ends_line ? "the end of the line" : quoted(token.text)) +
             hint(follows_not ? "not" : token.text));
  }

  void open() {
    if (++nesting_ > (origin_ == Origin::user ? kMostNesting : kMostDepth)) {
      fail(text_, peek().offset, "this is past the limit of 64 levels of nesting");
    }
    ++at_;
  }

  // Reads a list from its opening bracket, which is next.
  template <typename Item>
  void list(std::string_view closer, const Item& item) {
    open();
    while (!accept(closer)) {
      item();
      if (!accept(",") && peek().text != closer) expected("an operator, ',' or " + quoted(closer));
    }
    --nesting_;
  }

  void check_depth(int depth, int offset) const {
    if (depth <= kMostDepth) return;
    fail(text_, offset,
         "this is past the limit of 1,024 operations in a chain; split it into statements");
  }

  void append(Tree& parent, Tree child) const {
    parent.depth = std::max(parent.depth, child.depth + 1);
    check_depth(parent.depth, parent.node.offset);
    parent.node.operands.push_back(std::move(child.node));
  }

  static Tree leaf(Node node, const Token& token) {
    node.offset = token.offset;
    return {std::move(node)};
  }

  void results() {
    ++at_;
    if (peek().text == "(") {
      list(")", [&] { syntax_.returned.push_back(name().node); });
    } else {
      do {
        syntax_.returned.push_back(name().node);
      } while (accept(",") && !at_statement_end());
    }
    if (syntax_.returned.empty()) fail(text_, peek().offset - 1, "expected a result's name");
    if (!at_statement_end()) expected("',' or the end of the line");
  }

  Statement statement() {
    if (peek(1).text == "(") expected("a tensor's name and '=' before the expression");
    Node left = tensor().node;
    if (at_statement_end()) return {.value = std::move(left)};
    if (!accept("=")) expected("'='");

    Statement result{.tensor = left.index, .subscripts = std::move(left.operands)};
    result.offset = left.offset;
    result.value = expression().node;
    if (!at_statement_end()) expected("an operator or the end of the line");
    return result;
  }

  static std::string two_values(std::string_view name) {
    if (name != "min" && name != "max") return "";
    return "; of two values, take " + std::string(name) + "imum(a, b)";
  }

  Tree reducer(const ReducerInfo& row) {
    const std::string_view name = peek().text;
    Tree result = leaf({.kind = Node::Kind::reducer}, take());
    Reduction reduction{row.reducer, std::string(row.reducer == Reducer::user ? name : "")};
    const auto argument = [&](Tree tree) {
      append(result, std::move(tree));
      Node node = std::move(result.node.operands.back());
      result.node.operands.pop_back();
      return node;
    };
    std::vector<std::string_view> keywords;
    list(")", [&] {
      const bool has_value = !result.node.operands.empty();
      if (peek().kind == Token::Kind::name && peek(1).text == "=") {
        if (!has_value) expected("the value to reduce before any keyword");
        if (contains(keywords, peek().text)) expected("each keyword once");
        keywords.push_back(peek().text);
        keyword(reduction, argument);
      } else if (!has_value) {
        append(result, expression());
      } else if (row.reducer == Reducer::prod_others && keywords.empty()) {
        check_rank(reduction.keys.size());
        reduction.keys.push_back(argument(subscript()));
      } else if (row.reducer == Reducer::quantile && keywords.empty()) {
        keywords.emplace_back("q");
        reduction.second = argument(expression());
      } else {
        fail(text_, peek().offset,
             std::string(name) + " takes one value; expected a keyword such as " +
                 (row.is_within() ? "within=" : "where=") + two_values(name));
      }
    });
    const int end = tokens_[at_ - 1].offset;
    if (result.node.operands.empty()) fail(text_, end, "expected a value to reduce");
    if (row.reducer == Reducer::quantile) check_share(reduction.second, end);
    result.node.reduction.push_back(std::move(reduction));
    return result;
  }

  void check_share(const std::optional<Node>& q, int end) const {
    if (!q || (is_number(*q) && !(to_double(q->number) >= 0 && to_double(q->number) <= 1)))
      fail(text_, q ? q->offset : end, "expected a share from 0 to 1, as in quantile(x[i], 0.9)");
  }

  // Whether the bracket that is next has a comma of its own.
  [[nodiscard]] bool at_tuple() const {
    int depth = 0;
    for (size_t ahead = 0; peek().text == "(" && (ahead == 0 || depth > 0); ++ahead) {
      const std::string_view text = peek(ahead).text;
      if (depth == 1 && text == ",") return true;
      depth += text == "(" || text == "[" ? 1 : text == ")" || text == "]" ? -1 : 0;
    }
    return false;
  }

  void keyword(Reduction& reduction, const auto& argument) {
    const std::string_view word = peek().text;
    if (const auto known = keywords_of(info(reduction.reducer)); !contains(known, word)) {
      std::string all;
      for (const std::string_view each : known)
        all += (all.empty() ? "" : each == known.back() ? " or " : ", ") + std::string(each) + "=";
      expected(all);
    }
    at_ += 2;
    const int offset = peek().offset;
    if (word == "where" || word == "q" || word == "decay") {
      (word == "where" ? reduction.where : reduction.second) = argument(expression());
      return;
    }
    if (word == "within" || word == "along") {
      std::vector<Node>& nodes = word == "along" ? reduction.along : reduction.keys;
      const auto item = [&] {
        check_rank(nodes.size());
        nodes.push_back(argument(subscript()));
        if ((word == "along") != (is_read(nodes.back()) && nodes.back().operands.empty()) ||
            is_number(nodes.back())) {
          fail(text_, nodes.back().offset,
               "expected an axis for along=, as in along=t, and an id for within=, as in "
               "within=g[n]");
        }
      };
      return at_tuple() ? list(")", item) : item();
    }
    const std::optional<Number> value = keyword_number();
    if (word == "empty") {
      if (!value) fail(text_, offset, "expected a number for empty=");
      reduction.empty = value;
      reduction.empty_offset = offset;
    } else if (word == "ddof") {
      if (!value || !std::holds_alternative<int64_t>(*value) || to_double(*value) < 0) {
        fail(text_, offset, "expected an integer of 0 or more for ddof=");
      }
      reduction.ddof = std::get<int64_t>(*value);
    } else {
      if (!value || !std::holds_alternative<bool>(*value))
        fail(text_, offset, "expected True or False for " + std::string(word) + "=");
      (word == "skip_nan"  ? reduction.skip_nan
       : word == "reverse" ? reduction.is_reversed
                           : reduction.is_exclusive) = std::get<bool>(*value);
    }
  }

  // No tensor can stand here, so inf and nan need no parentheses.
  std::optional<Number> keyword_number() {
    const size_t sign = peek().text == "-" ? 1 : 0;
    const std::optional<Number> named = named_number(peek(sign).text);
    if (named && peek(sign + 1).text != "(") {
      at_ += sign + 1;
      return sign == 1 ? negated(*named) : named;
    }
    const Node value = expression().node;
    return is_number(value) ? std::optional(value.number) : std::nullopt;
  }

  Tree expression(Level level = Level::comparison) {
    if (level == Level::unary) return unary();
    const auto tighter = static_cast<Level>(static_cast<int>(level) + 1);
    Tree left = expression(tighter);
    while (const FunctionInfo* row = find_function(peek().text, level)) {
      Tree joined = leaf(call(row->function), take());
      append(joined, std::move(left));
      append(joined, expression(tighter));
      left = std::move(joined);
      if (level == Level::comparison && find_function(peek().text, level) != nullptr) {
        fail(text_, peek().offset,
             "comparisons cannot be chained; join them with '&', each in parentheses, as in "
             "(a < b) & (b < c)");
      }
    }
    return left;
  }

  Tree unary() {
    while (accept("+")) {
    }
    const Token& token = peek();
    if (token.text == "-" && peek(1).text == "9223372036854775808" && peek(2).text != "**") {
      at_ += 2;
      return leaf(integer(kLowest), token);
    }
    check_depth(++chain_, token.offset);
    const FunctionInfo* row = find_function(token.text, Level::unary);
    Tree result;
    if (row == nullptr) {
      result = atom();
      if (peek().text == "**") {
        Tree power = leaf(call(Function::power), take());
        append(power, std::move(result));
        append(power, unary());
        result = std::move(power);
      }
    } else {
      result = leaf(call(row->function), take());
      append(result, unary());
      const Node& operand = result.node.operands[0];
      if (row->function == Function::negate && is_number(operand) && negated(operand.number)) {
        result = leaf(literal(*negated(operand.number)), token);
      }
    }
    --chain_;
    return result;
  }

  Tree atom() {
    const Token& token = peek();
    if (token.kind == Token::Kind::number) return leaf(literal(number(token)), take());
    if (token.text == "True" || token.text == "False") {
      return leaf(literal(token.text == "True"), take());
    }
    if (token.kind == Token::Kind::name) return peek(1).text == "(" ? function() : tensor();
    if (token.text != "(") expected("a value");
    open();
    Tree inner = expression();
    if (!accept(")")) expected("an operator or ')'");
    --nesting_;
    return inner;
  }

  Tree function() {
    const Token& token = peek();
    // A user's own comes first, so that a new name of the language breaks no formula.
    if (contains(user_reducers_, token.text)) return reducer(info(Reducer::user));
    if (const std::optional<Number> value = named_number(token.text)) {
      at_ += 2;
      if (!accept(")")) expected("')'");
      return leaf(literal(*value), token);
    }
    if (const ReducerInfo* row = find_reducer(token.text)) return reducer(*row);
    const FunctionInfo* row = find_function(token.text, Level::atom, origin_ == Origin::rule);
    if (row == nullptr) expected(known_calls(user_reducers_));

    Tree result = leaf(call(row->function), take());
    if (row->function == Function::cast) result.node.type = *core::find_type(token.text);
    list(")", [&] {
      if (peek(1).text == "=") expected("a value, as only reducers take keywords");
      append(result, expression());
    });
    const std::vector<Node>& operands = result.node.operands;
    if (row->function == Function::leaky_relu && operands.size() == 1)
      append(result, leaf(literal(kDefaultSlope), token));
    if (row->function == Function::elu && operands.size() == 1)
      append(result, leaf(integer(1), token));
    const auto given = static_cast<int>(operands.size());
    if (row->function == Function::choose) {
      if (given < 2 || !is_read(operands[0]) || !operands[0].operands.empty()) {
        fail(text_, token.offset,
             "expected an axis and values, as in choose(c, x[i], y[i]); to choose by data, write "
             "where(condition, a, b)");
      }
      check_depth(result.depth += given, token.offset);
    } else if (given != row->arity) {
      fail(text_, token.offset,
           "expected " + std::to_string(row->arity) +
               (row->arity == 1 ? " argument for " : " arguments for ") + std::string(token.text) +
               ", but found " + std::to_string(given));
    }
    return result;
  }

  Tree name() {
    const Token& token = peek();
    if (token.kind != Token::Kind::name || token.text == "True" || token.text == "False" ||
        token.text == "return") {
      expected("a tensor's name");
    }
    const auto [entry, is_new] = names_.emplace(token.text, static_cast<int>(names_.size()));
    if (is_new) syntax_.names.emplace_back(token.text);
    return leaf(read(entry->second, {}), take());
  }

  Tree tensor() {
    Tree result = name();
    if (peek().text != "[") return result;
    if (peek(1).text == "]") {
      fail(text_, peek(1).offset, "expected a subscript; a tensor of rank 0 has no brackets");
    }
    list("]", [&] {
      check_rank(result.node.operands.size());
      append(result, subscript());
    });
    return result;
  }

  void check_rank(size_t before) const {
    if (before == kMostRank) fail(text_, peek().offset, "this is past the limit of rank 8");
  }

  Tree subscript() {
    const int offset = peek().offset;
    Tree result = expression();
    if (!is_number(result.node)) return result;
    const auto* position = std::get_if<int64_t>(&result.node.number);
    if (position == nullptr)
      fail(text_, offset, "expected an axis, an id such as src[e], or an integer");
    if (*position < 0 || *position > kMostSubscript) {
      fail(text_, offset,
           "expected a subscript from 0 to " + std::to_string(kMostSubscript) +
               "; for the last of n, write x[n - 1] and give n as an input");
    }
    return result;
  }

  [[nodiscard]] Number number(const Token& token) const {
    const auto refuse = [&](const char* why) {
      fail(text_, token.offset, quoted(token.text) + why);
    };
    const std::string_view text = token.text;
    const int prefix = text.size() > 2 && text[0] == '0' ? text[1] | ' ' : 0;
    const int base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 10;
    const auto is_digit = [&](size_t i) {
      return i < text.size() && (base != 10 ? text[i] != '_' : text[i] >= '0' && text[i] <= '9');
    };
    std::string digits;
    for (size_t i = base == 10 ? 0 : 2; i < text.size(); ++i) {
      if (text[i] != '_' || !is_digit(i - 1) || !is_digit(i + 1)) digits += text[i];
    }

    const char* end = digits.data() + digits.size();
    const bool is_real = base == 10 && digits.find_first_of(".eE") != std::string::npos;
    int64_t whole = 0;
    double real = 0;
    const auto [stop, error] = is_real ? std::from_chars(digits.data(), end, real)
                                       : std::from_chars(digits.data(), end, whole, base);
    if (stop != end || whole < 0) refuse(" is not a number; expected one such as 12, 0.5 or 1e-3");
    if (error != std::errc()) {
      refuse(is_real ? " is outside the range of float64; infinity is inf()"
                     : " is outside the range of int64");
    }
    if (base == 10 && digits[0] == '0' && whole != 0) refuse(" must not start with 0");
    return is_real ? Number(real) : Number(whole);
  }

  std::string_view text_;
  std::vector<Token> tokens_;
  const std::vector<std::string>& user_reducers_;
  Origin origin_;
  size_t at_ = 0;
  int nesting_ = 0;
  int chain_ = 0;  // of unary operators and powers, which recurse without a bracket
  std::map<std::string_view, int> names_;
  Syntax syntax_;
};

}  // namespace

Syntax parse_syntax(std::string_view text, const std::vector<std::string>& user_reducers,
                    Origin origin) {
  return Parser(text, user_reducers, origin).run();
}

}  // namespace segfold::formula

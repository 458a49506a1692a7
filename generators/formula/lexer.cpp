#include "generators/formula/lexer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>

#include "generators/formula/program.hpp"

namespace segfold::formula {
namespace {

constexpr size_t kMostBytes = size_t{64} * 1024;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool continues_character(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80U; }

// One printable character for each of the line's.
std::string shown(std::string_view line) {
  std::string result;
  char previous = ' ';
  for (const char c : line) {
    const bool follows = continues_character(c) && static_cast<unsigned char>(previous) >= 0x80;
    if (!follows) result += c == '\t' ? ' ' : c >= ' ' && c <= '~' ? c : '?';
    previous = c;
  }
  return result;
}

std::string hex(const char* format, unsigned value) {
  std::array<char, 16> digits{};
  std::snprintf(digits.data(), digits.size(), format, value);
  return digits.data();
}

// Why no token starts like `rest`.
std::string stray(std::string_view rest) {
  const auto first = static_cast<unsigned char>(rest[0]);
  if (first >= 0x80) {
    const auto bytes = static_cast<size_t>(std::countl_one(first));
    const std::string_view tail = rest.substr(1, bytes - 1);
    if (bytes < 2 || bytes > 4 || tail.size() != bytes - 1 ||
        !std::ranges::all_of(tail, continues_character)) {
      return hex("the byte 0x%02X", first) + " is neither ASCII nor UTF-8; expected plain ASCII";
    }
    unsigned code = first & (0xFFU >> bytes);
    for (const char c : tail) code = code << 6U | (static_cast<unsigned char>(c) & 0x3FU);
    return (code == 0xA0 ? "a no-break space" : hex("U+%04X", code)) +
           " is not ASCII; expected plain ASCII outside comments, so type this character again";
  }
  if (first < ' ' || first > '~') {
    return hex("the byte 0x%02X", first) + " is a control character; expected plain text";
  }
  switch (first) {
    case '"':
    case '\'': return "a formula has no strings; infinity is inf() and NaN is nan()";
    case '!': return "there is no operator '!'; expected '~' or '!='";
    case '@': return "there is no operator '@'; write out[i, k] = sum(a[i, j] * b[j, k])";
    case ':':
      return "there are no slices; name the axis, as in x[i, f], or shift it, as in x[i + 1]";
    case '.': return "there are no attributes; call a function by its bare name, as in exp(x[i])";
    default: return std::string("'") + rest[0] + "' has no meaning in a formula";
  }
}

// A number runs on through letters, so that the parser sees all of a bad one.
size_t word_length(std::string_view rest, bool is_number) {
  const bool is_hex = rest.starts_with("0x") || rest.starts_with("0X");
  size_t size = 1;
  for (; size < rest.size(); ++size) {
    const char c = rest[size];
    const bool signs_exponent =
        (c == '+' || c == '-') && !is_hex && (rest[size - 1] == 'e' || rest[size - 1] == 'E');
    if (!is_letter(c) && !is_digit(c) && !(is_number && (c == '.' || signs_exponent))) break;
  }
  return size;
}

size_t symbol_length(std::string_view rest) {
  for (const std::string_view pair :
       {"**", "<=", ">=", "==", "!=", "//", "<<", ">>", "&&", "||", "+="}) {
    if (rest.starts_with(pair)) return 2;
  }
  return std::string_view("+-*/%<>=&|^~()[],").find(rest[0]) == std::string_view::npos ? 0 : 1;
}

void match_bracket(std::string_view text, const Token& token, std::vector<Token>& open) {
  if (token.text == "(" || token.text == "[") open.push_back(token);
  if (token.text != ")" && token.text != "]") return;
  const std::string found(token.text);
  if (open.empty()) fail(text, token.offset, "this '" + found + "' closes nothing");
  const std::string closer = open.back().text == "(" ? ")" : "]";
  if (found != closer) {
    fail(text, token.offset, "expected '" + closer + "', but found '" + found + "'");
  }
  open.pop_back();
}

}  // namespace

std::string_view plain_text(std::string_view text, bool is_limited, const std::string& what) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
      text.substr(0, 2).find('\0') != std::string_view::npos) {
    throw Mistake("the " + what + " seems to be UTF-16 or UTF-32; save it as UTF-8");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (is_limited && text.size() > kMostBytes) {
    throw Mistake("the " + what + " has " + std::to_string(text.size()) +
                  " bytes, and the limit is 64 KiB");
  }
  return text;
}

std::vector<Token> tokenize(std::string_view text) {
  std::vector<Token> tokens;
  std::vector<Token> open;
  for (size_t at = 0, size = 0; at < text.size(); at += size) {
    const std::string_view rest = text.substr(at);
    const auto add = [&](Token::Kind kind) {
      tokens.push_back({kind, rest.substr(0, size), static_cast<int>(at)});
    };
    const char c = rest[0];
    const char next = rest.size() > 1 ? rest[1] : ' ';
    size = 1;
    if (c == ' ' || c == '\t' || c == '\f') continue;
    if (c == '#') {
      size = std::min(rest.find_first_of("\r\n"), rest.size());
    } else if (c == '\\' && is_line_end(next)) {
      size = rest.starts_with("\\\r\n") ? 3 : 2;
    } else if (is_line_end(c) || c == ';') {
      if (open.empty() || c == ';') add(Token::Kind::separator);
    } else if (is_letter(c) || is_digit(c) || (c == '.' && is_digit(next))) {
      size = word_length(rest, !is_letter(c));
      add(is_letter(c) ? Token::Kind::name : Token::Kind::number);
    } else {
      size = symbol_length(rest);
      if (size == 0) fail(text, static_cast<int>(at), stray(rest));
      add(Token::Kind::symbol);
      match_bracket(text, tokens.back(), open);
    }
  }
  if (!open.empty()) {
    const bool is_round = open.back().text == "(";
    fail(text, open.back().offset,
         is_round ? "this '(' is never closed; expected ')'"
                  : "this '[' is never closed; expected ']'");
  }
  tokens.push_back({Token::Kind::end, {}, static_cast<int>(text.size())});
  return tokens;
}

void fail(std::string_view text, int offset, const std::string& problem) {
  const size_t at = std::min(static_cast<size_t>(offset), text.size());
  size_t start = 0;
  int line = 1;
  for (size_t i = 0; i < at; ++i) {
    if (!is_line_end(text[i])) continue;
    start = i + 1;
    if (!text.substr(i).starts_with("\r\n")) ++line;
  }
  const size_t column = shown(text.substr(start, at - start)).size();
  std::string excerpt = shown(text.substr(start, text.find_first_of("\r\n", at) - start));

  constexpr size_t kReach = 100;  // of a long line, on either side of the caret
  if (excerpt.size() > column + kReach) excerpt.replace(column + kReach, std::string::npos, "...");
  if (column > kReach) excerpt.replace(0, column - kReach + 3, "...");
  throw Mistake("line " + std::to_string(line) + ", column " + std::to_string(column + 1) + ": " +
                problem + "\n  " + excerpt + "\n  " + std::string(std::min(column, kReach), ' ') +
                "^");
}

}  // namespace segfold::formula

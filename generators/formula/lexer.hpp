// Cuts a formula into tokens, and shows where in it a mistake is.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace segfold::formula {

struct Token {
  // A separator is `;` or a line's end outside brackets. The last token is the end.
  enum class Kind : unsigned char { name, number, symbol, separator, end };

  Kind kind;
  std::string_view text;
  int offset;
};

// The text without a byte-order mark. Refuses one that is too long, or in a wide encoding.
std::string_view plain_text(std::string_view text, bool is_limited,
                            const std::string& what = "formula");

// Its brackets are balanced.
std::vector<Token> tokenize(std::string_view text);

// Throws a Mistake with the line, the column and a caret.
[[noreturn]] void fail(std::string_view text, int offset, const std::string& problem);

}  // namespace segfold::formula

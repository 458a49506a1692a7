// A formula as written, before its names are told apart.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "generators/formula/program.hpp"

namespace segfold::formula {

inline constexpr size_t kMostRank = 8;

// Every name is a read here. Node::index and Statement::tensor are into `names`.
struct Syntax {
  std::vector<std::string> names;
  std::vector<Statement> statements;
  std::vector<Node> returned;
  std::vector<Node> declared;  // as axes
};

Syntax parse_syntax(std::string_view text, const std::vector<std::string>& user_reducers,
                    Origin origin);

// Adds a statement whose names have been told apart, as several that are split. The names that it
// makes up are none of `taken`, and join those. It defines `name`, and returns that tensor.
int add_split(Program& program, Statement statement, const std::string& name,
              std::set<std::string>& taken);

}  // namespace segfold::formula

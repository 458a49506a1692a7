// The formula engine as C functions, for driver.py. Each returns a Status, and leaves its answer or
// its message to formula_answer().
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "generators/formula/program.hpp"

namespace segfold::test {

enum Status : int { kDone, kMistake, kRefused, kBroken };

// Lists are words with spaces between them.
struct Source {
  const char* text;
  size_t size;
  formula::Origin origin;
  const char* reducers;
  const char* types;  // for each input, or none
  const char* steps;  // for formula::derive()
};

std::vector<std::string> words_of(const char* list);
formula::Program program_of(const Source& source);
Status answer(const std::function<std::string()>& body);

}  // namespace segfold::test

// A formula as a command is given it: a file, and flags that speak of its names.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "generators/formula/schedule.hpp"
#include "runtime/schema/recipe.hpp"

namespace segfold::tools {

// Whether the word in an operator's place is a file. No operator has a dot or a slash.
bool names_a_formula(std::string_view word);

// The flags that `segfold run` and `segfold tune` have for formulas, as typed.
struct FormulaFlags {
  std::vector<std::string> extents, reducers;
  std::optional<std::string> schedule;
  std::vector<std::string> gradient, grouped;
  std::optional<std::string> saved;  // for the gradient, if not what a named kernel saves
};

// The words NAME=VALUE of one flag, by name. `form` is for messages, such as "NAME=FILE.npy".
using Assignments = std::map<std::string, std::string>;
Assignments read_assignments(const std::vector<std::string>& words, std::string_view flag,
                             std::string_view form);

struct FormulaSource {
  // `reducers` and `extents` are the words of --reducer and --extents. An extent may be "?".
  FormulaSource(const std::filesystem::path& path, const std::vector<std::string>& reducers,
                const std::vector<std::string>& extents);

  // Its place among Program::inputs. Throws, listing them, if it is none.
  [[nodiscard]] size_t input(std::string_view name, std::string_view flag) const;

  // For each input, whether it is one of these ids.
  [[nodiscard]] std::vector<bool> grouped(const std::vector<std::string>& ids) const;

  // Runs a step of the front end, and puts the file's name before any mistake that it finds.
  template <class Step>
  auto naming_the_file(const Step& step) const {
    try {
      return step();
    } catch (const formula::Mistake& mistake) {
      throw formula::Mistake(path.string() + ": " + mistake.what());
    }
  }

  std::filesystem::path path;
  Assignments reducers;  // their files
  std::vector<std::string> reducer_names;
  formula::Program program;    // without types
  std::vector<int64_t> given;  // one for each extent; -1 where --extents does not give it
};

formula::Schedule read_schedule(const std::filesystem::path& path);

// For formula::derive(). It takes a gradient for each float result, and by default those results.
std::string gradient_step(const core::Recipe& outline, const std::vector<std::string>& inputs,
                          const std::optional<std::string>& saved = {});

// The name by which --extents can give it: an axis's, or else an id's. Empty if it has none.
std::string extent_name(const formula::Program& program, int extent);

}  // namespace segfold::tools

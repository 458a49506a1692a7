// How a formula is to run, apart from what it computes. docs/tuning.md has the language.
#pragma once

#include <array>

#include "generators/formula/program.hpp"

namespace segfold::formula {

// The first two are words, and the others knobs.
enum class Setting : uint8_t { place, strategy, accumulators, prefetch, chunk, block };
inline constexpr int kInline = 1, kKept = 2, kStored = 3;
inline constexpr int kGather = 1, kScatter = 2;

// A setting that is 0, or is not there, is left to the compiler.
using Settings = std::map<Setting, int>;

inline int value_of(const Settings& settings, Setting setting) {
  return settings.contains(setting) ? settings.at(setting) : 0;
}

// Such as "stored" or "chunk=256"; several have a space before each.
std::string print(Setting setting, int value);
std::string print(const Settings& settings);

bool allows(Setting setting, int value);
// Those of a setting's values that a search tries.
std::vector<int> worth_trying(Setting setting);

inline constexpr const char* kForward = "formula";
inline constexpr const char* kEvery = "*";

// The heading of the lines that are for it: kForward, or such as "gradient a b". Other derivatives
// have none.
std::string heading_of(const Program& program);

struct Schedule {
  struct Line {
    Settings settings;
    int offset = 0;  // in the text, of its name and of each setting
    std::map<Setting, int> offsets = {};
  };
  using Lines = std::map<std::string, Line>;  // by the value's name, or kEvery

  // Without `is_strict`, as for a tuning file's, whatever cannot apply to a call is left out.
  static Schedule parse(std::string_view text, bool is_strict = true);

  [[nodiscard]] Lines lines_for(const Program& program) const;
  // With only those.
  [[nodiscard]] Schedule only_for(const Program& program) const;
  // On one line. It is "-" if nothing is set.
  [[nodiscard]] std::string print() const;
  [[noreturn]] void fail(int offset, const std::string& problem) const;

  std::map<std::string, Lines> sections;  // by their headings
  std::map<std::string, int> inputs;      // that the headings name, with their offsets
  std::string text;
  bool is_strict = false;
};

// What the lines ask of a value, apart from kEvery.
inline int asked_of(const Schedule::Lines& lines, const std::string& name, Setting setting) {
  return lines.contains(name) ? value_of(lines.at(name).settings, setting) : 0;
}

}  // namespace segfold::formula

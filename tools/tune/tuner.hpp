// One search: trials until the budget is spent, then a race of the best, then a second race that
// the winner must win too.
#pragma once

#include <filesystem>
#include <limits>

#include "tools/tune/candidates.hpp"
#include "tools/tune/journal.hpp"
#include "tools/tune/search.hpp"

namespace segfold::tune {

// Each member is the flag of that name.
struct Settings {
  double budget = 60;
  size_t trials = std::numeric_limits<size_t>::max();
  uint64_t seed = 0;
  Method search = Method::guided;
  std::filesystem::path work;
  bool no_compile = false;
  formula::Schedule schedule;
};

struct Finalist {
  Candidate candidate;
  double ratio;  // its time over the default's
  bool is_beyond_noise;
};

struct Outcome {
  tuning::Entry entry;
  std::vector<Finalist> finalists;  // of the race that decided, the fastest first
  std::string schedule;             // all of a formula's, as it won
  std::vector<Trial> trials;
  size_t schedules = 0;  // that could have been tried
};

// It reports its progress on standard error.
Outcome tune(const Subject& subject, const Settings& settings);

// Compiles every candidate for a machine that will tune with --no-compile.
void compile_all(const Subject& subject, const std::filesystem::path& work, std::string_view arch,
                 core::Backend backend);

}  // namespace segfold::tune

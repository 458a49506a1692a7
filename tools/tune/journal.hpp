// The finished trials of one search, each on disk before the next begins.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace segfold::tune {

struct Trial {
  std::string schedule;
  double seconds = 0;           // of the budget that were spent when it ended
  std::optional<double> ratio;  // its time over the default's, unless it failed
  std::string code = {};        // a hash of it
  std::string failure = {};
};

// A line for each trial: its members, between tabs.
class Journal {
 public:
  // Reads what is there, but for a line that a kill cut short. Throws if another tuner has it open.
  explicit Journal(std::filesystem::path path);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  [[nodiscard]] const std::vector<Trial>& trials() const { return trials_; }
  void append(Trial trial);

 private:
  std::filesystem::path path_;
  std::vector<Trial> trials_;
  int descriptor_;
};

}  // namespace segfold::tune

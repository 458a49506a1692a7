// Interleaved timings, and what may be concluded from them. A machine's speed drifts, so a
// candidate is only ever compared with the default in the same race.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

namespace segfold::tune {

// With fewer rounds than this, winning all of them could still be luck.
inline constexpr int kFewestRounds = 7;

struct Race {
  // Each candidate's time in each round. Number 0 is the default.
  std::map<size_t, std::vector<double>> ms;

  void append(const Race& later);

  // Its time over the default's. Each is the lower quartile, as interference only ever adds time.
  [[nodiscard]] double ratio(size_t candidate) const;
  [[nodiscard]] double default_ms() const;

  // Whether it is at least 2% faster, in so many rounds that chance would do it once in 100 races.
  [[nodiscard]] bool beats_default(size_t candidate) const;
};

}  // namespace segfold::tune

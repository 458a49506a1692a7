// The end of a search. The best of many noisy trials was partly lucky, so the leaders are raced
// again to pick a winner, and the winner once more to see whether it really beats the default.
#pragma once

#include "tools/tune/tuner.hpp"
#include "tools/tune/worker.hpp"

namespace segfold::tune {

class Finals {
 public:
  // It runs as many rounds as fit in the allowance, but never too few to tell. `patience`
  // multiplies the most.
  Finals(double default_ms, double allowed_seconds, int patience = 1);

  [[nodiscard]] double seconds() const { return seconds_; }

  // `ratios` are the trials' results. It fills in the finalists, and the entry's schedule and
  // times.
  [[nodiscard]] Outcome run(Worker& worker, const Candidates& candidates,
                            const std::map<size_t, double>& ratios) const;

 private:
  int picking_rounds_;
  int deciding_rounds_;
  double seconds_;
};

}  // namespace segfold::tune

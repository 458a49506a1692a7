// The process in which candidates run. It is replaced after any failure, as a bad kernel may have
// spoilt its memory or its GPU context.
#pragma once

#include <optional>
#include <random>
#include <stdexcept>

#include "tools/common/child.hpp"
#include "tools/tune/race.hpp"
#include "tools/tune/store.hpp"

namespace segfold::tune {

// A candidate was wrong, crashed or hung.
class Failure : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Worker {
 public:
  // Throws if the call is invalid, or if even the default fails.
  Worker(const Subject& subject, const Store& store, const Candidates& candidates);

  [[nodiscard]] const std::string& hardware() const { return hardware_; }

  // Checks a candidate's result, unless this process already has. Returns a hash of its code.
  // Throws Failure.
  std::string check(size_t candidate);

  // As in Rig, but as shares of the whole. These throw Failure.
  std::vector<double> nests(size_t candidate);
  std::string schedule(size_t candidate);

  // Checks the default and the rivals, then times them in turn. Throws Failure.
  Race race(const std::vector<size_t>& rivals, int rounds);

  // Nothing where it cannot be measured.
  std::optional<double> floor_ms();

 private:
  void start();
  void serve(tools::Channel& channel) const;
  std::string ask(const std::string& request, double seconds);

  const Subject& subject_;
  const Store& store_;
  const Candidates& candidates_;
  std::optional<tools::Child> child_;
  size_t known_ = 0;  // how many of the candidates the child has
  std::string hardware_;
  std::minstd_rand shuffler_;
  double patience_ = 0;  // seconds after which a candidate counts as hung
};

}  // namespace segfold::tune

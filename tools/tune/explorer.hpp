// Proposes a formula's schedules, of which there are too many to list. A sweep tries each value of
// one setting in every stage at once. The nests are timed apart, so each then takes its own best.
#pragma once

#include "generators/formula/schedule.hpp"
#include "tools/tune/subject.hpp"

namespace segfold::tune {

class Explorer {
 public:
  using Schedules = std::vector<formula::Schedule>;
  static constexpr int kSweeps = 6;  // one for each setting

  Explorer(const Subject& subject, bool on_cpu);

  // `ratio` is its time over the default's, and `shares` are the parts of that, for each nest.
  void observe(const formula::Schedule& schedule, double ratio, const std::vector<double>& shares);

  // The fastest so far, in which each nest has the settings that it was fastest with.
  [[nodiscard]] formula::Schedule combined() const;
  // That, and its neighbours in the next setting.
  Schedules sweep();

 private:
  struct Nest {
    std::string heading;
    std::vector<std::string> names;
    std::string places;  // with others it does other work
    auto operator<=>(const Nest&) const = default;
  };
  struct Timed {
    double ratio;
    formula::Schedule schedule;
  };

  [[nodiscard]] std::vector<Nest> nests_of(const formula::Schedule& schedule) const;
  [[nodiscard]] Schedules with_knob(const formula::Schedule& base, formula::Setting setting) const;
  [[nodiscard]] Schedules with_places(const formula::Schedule& base) const;

  std::span<const formula::Program> programs_;  // none, for an operator with a user's reducer
  bool on_cpu_;
  int sweeps_ = 0;
  Timed best_ = {1, {}};
  std::map<Nest, Timed> fastest_;
};

}  // namespace segfold::tune

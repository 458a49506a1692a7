// Decides what to measure next. A Gaussian process over the knobs predicts each schedule's time
// from the trials so far, and the one with the most expected improvement for its cost goes first.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "schedules/table/table.hpp"

namespace segfold::tune {

enum class Method : uint8_t { guided, random };

// Schedules of one strategy whose levels are near are expected to take about as long.
struct Place {
  core::Strategy strategy = {};
  std::vector<double> levels = {};  // one for each knob
};

Place place_of(const gen::VariantSpec& spec);

class Search {
 public:
  Search(const std::vector<Place>& schedules, Method method, uint64_t seed);

  // `ratio` is its time over the default's; nothing if it failed.
  void observe(size_t schedule, std::optional<double> ratio);

  // Those not yet observed, the most promising first. It follows from the seed and the
  // observations alone, so a resumed search goes on as it would have.
  [[nodiscard]] std::vector<size_t> ranking(const std::vector<bool>& compiled) const;

 private:
  // A schedule, and the belief about the logarithm of its ratio.
  struct Point : Place {
    double mean;
    double variance;
    std::vector<double> factor = {};  // its row of the covariance's Cholesky factor
    bool observed = false;
  };

  static double covariance(const Point& a, const Point& b);
  [[nodiscard]] double expected_improvement(const Point& point) const;

  std::vector<Point> points_;
  Method method_;
  uint64_t seed_;
  size_t observations_ = 0;
  double best_ = 0;
};

}  // namespace segfold::tune

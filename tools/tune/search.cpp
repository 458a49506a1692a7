#include "tools/tune/search.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>
#include <utility>

namespace segfold::tune {
namespace {

// Before any trial, a schedule is thought to take e^(0.2 +- 0.4) times as long as the default.
constexpr double kPriorMean = 0.2;
constexpr double kPriorVariance = 0.4 * 0.4;
constexpr double kNoiseVariance = 0.05 * 0.05;

// How much slower than this a schedule is, does not matter, and would drown the rest.
constexpr double kHopeless = 2.5;

// A trial that must compile costs about this many that need not.
constexpr double kCompileCost = 4;

// Every so many trials are drawn at random, in case the model is wrong.
constexpr size_t kExploreEvery = 10;

// Doubling a knob moves a schedule this far. Those of the plan usually matter less.
double level_of(int gen::Knobs::*member, int value) {
  const bool of_plan =
      member == &gen::Knobs::chunk || member == &gen::Knobs::batch || member == &gen::Knobs::grain;
  return (of_plan ? 0.03 : 0.2) * std::log2(1.0 + std::abs(value));
}

}  // namespace

Place place_of(const gen::VariantSpec& spec) {
  Place place{spec.strategy};
  for (const gen::KnobName& knob : gen::kKnobNames) {
    place.levels.push_back(level_of(knob.member, spec.knobs.*knob.member));
  }
  return place;
}

Search::Search(const std::vector<Place>& schedules, Method method, uint64_t seed)
    : method_(method), seed_(seed) {
  for (const Place& place : schedules) points_.push_back({place, kPriorMean, kPriorVariance});
}

double Search::covariance(const Point& a, const Point& b) {
  if (a.strategy != b.strategy) return 0;
  double apart = 0;
  for (size_t knob = 0; knob < a.levels.size(); ++knob) {
    apart += std::abs(a.levels[knob] - b.levels[knob]);
  }
  return kPriorVariance * std::exp(-apart);
}

// Conditions every belief on one more trial, by adding a column to the Cholesky factor.
void Search::observe(size_t schedule, std::optional<double> ratio) {
  Point& seen = points_.at(schedule);
  if (std::exchange(seen.observed, true)) return;
  ++observations_;
  const double value = std::log(std::clamp(ratio.value_or(kHopeless), 1e-6, kHopeless));
  const double spread = std::sqrt(seen.variance + kNoiseVariance);
  const double surprise = (value - seen.mean) / spread;
  best_ = std::min(best_, value);
  for (Point& point : points_) {
    if (point.observed) continue;
    const double known =
        std::inner_product(seen.factor.begin(), seen.factor.end(), point.factor.begin(), 0.0);
    const double weight = point.factor.emplace_back((covariance(point, seen) - known) / spread);
    point.mean += weight * surprise;
    point.variance = std::max(point.variance - weight * weight, 1e-9);
  }
}

double Search::expected_improvement(const Point& point) const {
  const double spread = std::sqrt(point.variance);
  const double z = (best_ - point.mean) / spread;
  const double below = std::erfc(-z / std::numbers::sqrt2) / 2;
  const double density = std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return spread * (z * below + density);
}

std::vector<size_t> Search::ranking(const std::vector<bool>& compiled) const {
  std::vector<size_t> order;
  std::vector<double> worth(points_.size());
  for (size_t i = 0; i < points_.size(); ++i) {
    if (points_[i].observed) continue;
    order.push_back(i);
    worth[i] = expected_improvement(points_[i]) / (compiled[i] ? 1 : kCompileCost);
  }
  std::seed_seq seeds{seed_, seed_ >> 32U, uint64_t{observations_}};
  std::ranges::shuffle(order, std::mt19937_64(seeds));
  if (method_ == Method::guided && (observations_ + 1) % kExploreEvery != 0) {
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return worth[i]; });
  }
  return order;
}

}  // namespace segfold::tune

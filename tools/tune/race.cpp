#include "tools/tune/race.hpp"

#include <algorithm>
#include <cmath>

namespace segfold::tune {
namespace {

// Of at least that many heads from a fair coin.
double chance_of(int heads, int tosses) {
  double sum = 0;
  double exactly = std::ldexp(1.0, -tosses);
  for (int tails = 0; tails <= tosses - heads; ++tails) {
    sum += exactly;
    exactly *= static_cast<double>(tosses - tails) / (tails + 1);
  }
  return sum;
}

double lower_quartile(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples.at(samples.size() / 4);
}

}  // namespace

void Race::append(const Race& later) {
  for (const auto& [candidate, times] : later.ms) {
    ms[candidate].insert(ms[candidate].end(), times.begin(), times.end());
  }
}

double Race::ratio(size_t candidate) const {
  return lower_quartile(ms.at(candidate)) / default_ms();
}

double Race::default_ms() const { return lower_quartile(ms.at(0)); }

bool Race::beats_default(size_t candidate) const {
  const std::vector<double>& own = ms.at(candidate);
  int wins = 0;
  for (size_t round = 0; round < own.size(); ++round) wins += own[round] < ms.at(0)[round] ? 1 : 0;
  return ratio(candidate) <= 0.98 && chance_of(wins, static_cast<int>(own.size())) <= 0.01;
}

}  // namespace segfold::tune

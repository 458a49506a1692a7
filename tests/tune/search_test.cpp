// The knob spaces, the search and the verdict, on made-up timings.
#include "tools/tune/search.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <set>

#include "schedules/table/space.hpp"
#include "schedules/table/strategies.hpp"
#include "tools/tune/race.hpp"

namespace segfold::tune {
namespace {

using Schedules = std::vector<gen::VariantSpec>;

Schedules schedules_of(core::Family family, core::Backend backend) {
  Schedules all;
  for (const auto& space : gen::spaces_of(family, backend == core::Backend::cuda)) {
    const Schedules some = gen::schedules_in(space, {.backend = backend, .family = family});
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

Search search_of(const Schedules& schedules, Method method, uint64_t seed) {
  Search search(method, seed);
  for (const gen::VariantSpec& spec : schedules) search.add(spec);
  return search;
}

TEST(Space, HoldsEachScheduleOnce) {
  using enum core::Family;
  for (const core::Family family : {extreme, sum, prod, truth, equal, search}) {
    for (const core::Backend backend : {core::Backend::avx2, core::Backend::cuda}) {
      std::set<std::tuple<core::Strategy, std::string, std::string>> seen;
      for (const gen::VariantSpec& spec : schedules_of(family, backend)) {
        const std::string knobs = gen::to_string(spec.knobs);
        EXPECT_EQ(gen::parse_knobs(knobs), spec.knobs) << knobs;
        EXPECT_TRUE(seen.emplace(spec.strategy, knobs, gen::to_string(spec.when)).second) << knobs;
      }
      EXPECT_FALSE(seen.empty());
    }
  }
}

// A bowl whose bottom, 0.5, is at gather tile=128,prefetch=16,batch=8.
double landscape(const gen::VariantSpec& spec) {
  const auto away = [](int value, int best) {
    return std::abs(std::log2(1.0 + value) - std::log2(1.0 + best));
  };
  const gen::Knobs& knobs = spec.knobs;
  return (spec.strategy == core::Strategy::gather ? 0.5 : 1.5) *
         (1 + 0.3 * away(knobs.tile, 128) + 0.15 * away(knobs.prefetch, 16) +
          0.05 * away(knobs.batch, 8));
}

std::vector<size_t> trials_until_best(Method method, uint64_t seed) {
  static const Schedules schedules = schedules_of(core::Family::sum, core::Backend::avx2);
  const std::vector<bool> compiled(schedules.size(), true);
  Search search = search_of(schedules, method, seed);
  std::mt19937_64 random(seed);
  std::lognormal_distribution<double> noise(0, 0.03);
  std::vector<size_t> trials;
  while (trials.empty() || landscape(schedules[trials.back()]) > 0.5) {
    const size_t next = trials.emplace_back(search.ranking(compiled).at(0));
    search.observe(next, landscape(schedules[next]) * noise(random));
  }
  return trials;
}

TEST(Search, LearnsFromItsTrials) {
  size_t guided = 0;
  size_t random = 0;
  for (uint64_t seed = 0; seed < 12; ++seed) {
    guided += trials_until_best(Method::guided, seed).size();
    random += trials_until_best(Method::random, seed).size();
  }
  EXPECT_LT(2 * guided, random);
}

TEST(Search, FollowsFromItsSeed) {
  EXPECT_EQ(trials_until_best(Method::guided, 1), trials_until_best(Method::guided, 1));
  EXPECT_NE(trials_until_best(Method::guided, 1), trials_until_best(Method::guided, 2));
}

TEST(Search, OffersEveryScheduleOnceThoughAllFail) {
  const Schedules schedules = schedules_of(core::Family::equal, core::Backend::avx2);
  const std::vector<bool> compiled(schedules.size(), false);
  Search search = search_of(schedules, Method::guided, 0);
  for (size_t left = schedules.size(); left > 0; --left) {
    const std::vector<size_t> ranking = search.ranking(compiled);
    ASSERT_EQ(ranking.size(), left);
    search.observe(ranking[0], std::nullopt);
  }
  EXPECT_TRUE(search.ranking(compiled).empty());
}

// The machine slows down in every round, which must not matter.
bool wins(const std::vector<double>& ratios) {
  Race race;
  double ms = 1;
  for (const double ratio : ratios) {
    ms *= 1.5;
    race.append({{{0, {ms}}, {1, {ms * ratio}}}});
  }
  return race.beats_default(1);
}

TEST(Race, TakesOnlyAWinBeyondNoise) {
  EXPECT_TRUE(wins(std::vector(kFewestRounds, 0.9)));
  EXPECT_FALSE(wins(std::vector(kFewestRounds - 1, 0.9)));
  EXPECT_FALSE(wins(std::vector(61, 0.99)));
  EXPECT_FALSE(wins({0.5, 1.1, 0.5, 1.1, 0.5, 1.1, 0.5, 0.5, 0.5}));
  EXPECT_TRUE(wins({0.9, 0.9, 0.9, 0.9, 0.9, 3.0, 0.9, 0.9, 0.9, 0.9, 0.9}));
}

}  // namespace
}  // namespace segfold::tune

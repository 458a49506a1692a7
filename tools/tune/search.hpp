// Decides what to measure next: the schedules that differ least from the fastest so far.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "schedules/table/table.hpp"

namespace segfold::tune {

enum class Method : uint8_t { guided, random };

class Search {
 public:
  Search(Method method, uint64_t seed) : method_(method), seed_(seed) {}

  // Schedules are numbered as they are added.
  void add(const gen::VariantSpec& schedule);

  // `ratio` is its time over the default's; nothing if it was not timed.
  void observe(size_t schedule, std::optional<double> ratio);

  // Those not yet observed, the most promising first. It follows from the seed and the
  // observations alone, so a resumed search goes on as it would have.
  [[nodiscard]] std::vector<size_t> ranking(const std::vector<bool>& compiled) const;

 private:
  std::vector<gen::VariantSpec> schedules_;
  std::set<size_t> open_;
  Method method_;
  uint64_t seed_;
  size_t best_ = 0;
  std::optional<double> least_;
};

}  // namespace segfold::tune

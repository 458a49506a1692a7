// The launches of one nest: its stages in turn, on all its rows or on each block of them.
#pragma once

#include <deque>

#include "runtime/formula/stage.hpp"

namespace segfold::core {

class NestPlan {
 public:
  // `stages` are its own. It gives `extents` the rows of its block.
  NestPlan(Planner& planner, std::span<const Recipe::Stage> stages, StagePlan::Setting setting,
           Extents& extents);

  // The blocks that are under way at once. What is kept has a copy for each, one after the other.
  [[nodiscard]] int slots() const { return slots_; }
  [[nodiscard]] const StagePlan& plan(size_t stage) const { return plans_[stage]; }
  [[nodiscard]] const StagePlan& last() const { return plans_.back(); }

  void run(const Bound& bound) const;

  const Recipe::Nest& nest;
  std::span<const Recipe::Stage> stages;

 private:
  [[nodiscard]] bool keeps(size_t stage) const {
    return recipe_.tensors[stages[stage].tensor].hold == Recipe::Hold::kept;
  }
  // Fills what is kept for these rows, and calls other(number, bound) for each other stage.
  void run_block(const Bound& whole, Part rows, int slot, const auto& other) const;
  void run_in_place(const Bound& bound) const;
  void run_by_segments(const Bound& bound) const;

  const Recipe& recipe_;
  int64_t rows_;
  int64_t step_, capacity_;  // rows from one block to the next, and the most that one has
  int64_t chunk_ = 1;
  int slots_ = 1;
  std::deque<StagePlan> plans_;
};

}  // namespace segfold::core

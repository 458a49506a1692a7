// The launches of one nest: its stages in turn, on all its rows or on each block of them.
#pragma once

#include "runtime/formula/stage.hpp"

namespace segfold::core {

class NestPlan {
 public:
  // `stages` are its own. It gives `extents` the rows of its block.
  NestPlan(const Planner& planner, const Recipe& recipe, const Recipe::Nest& nest,
           std::span<const Recipe::Stage> stages, Extents& extents);

  // The blocks that are under way at once. What is kept has a copy for each, one after the other.
  [[nodiscard]] int slots() const { return slots_; }
  // The tensor of ids that it needs grouped, or -1.
  [[nodiscard]] int key() const { return stages.back().scatters ? -1 : nest.key; }
  [[nodiscard]] int64_t segments() const { return plans_.back().items(); }
  [[nodiscard]] int64_t room_bytes() const { return rooms_.back(); }

  void run(const Bound& bound, Groups groups) const;

  const Recipe::Nest& nest;
  std::span<const Recipe::Stage> stages;

 private:
  [[nodiscard]] bool keeps(size_t stage) const {
    return recipe_.tensors[stages[stage].tensor].hold == Recipe::Hold::kept;
  }
  // Fills what is kept for these rows, and calls other(number, bound) for each other stage.
  void run_block(const Bound& whole, Groups groups, Part rows, int slot, const auto& other) const;
  void run_in_place(const Bound& bound) const;
  void run_by_segments(const Bound& bound, Groups groups) const;

  const Recipe& recipe_;
  int64_t rows_;
  int64_t step_, capacity_;  // rows from one block to the next, and the most that one has
  int slots_ = 1;
  std::vector<StagePlan> plans_;
  std::vector<int64_t> rooms_ = {0};  // where each stage's starts, and the last one's ends
};

}  // namespace segfold::core

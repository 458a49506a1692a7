// The launches of one stage of a formula. Over segments it is the lift of an operator's plans.
#pragma once

#include "runtime/formula/scan.hpp"
#include "runtime/formula/sort.hpp"
#include "runtime/plans/gather.hpp"
#include "runtime/plans/scatter.hpp"
#include "runtime/plans/sharing.hpp"

namespace segfold::core {

// The threads that this many of a recipe's operations are worth.
int threads_for(const Planner& planner, double operations);

class StagePlan {
 public:
  // What the stages of a nest share.
  struct Setting {
    const Recipe& recipe;
    const Recipe::Nest& nest;
    std::span<const Kernel> kernels;
    const Extents& extents;
    Causes key;     // how its key comes, and whether the tensors are aligned
    int slots = 0;  // if not 0, it is run in parts, that many at once
  };

  StagePlan(Planner& planner, const Recipe::Stage& stage, const Setting& setting);
  StagePlan(const StagePlan&) = delete;
  StagePlan& operator=(const StagePlan&) = delete;

  [[nodiscard]] int64_t items() const { return items_; }
  [[nodiscard]] bool is_empty() const { return items_ * width_ == 0; }
  [[nodiscard]] bool scatters() const { return scatter_ || (scan_ && scan_->has_slots()); }
  [[nodiscard]] std::string explain() const;
  // The variant that it prefers, and if that scatters the one for rows in order. Either may be
  // null.
  [[nodiscard]] const std::array<const Recipe::Variant*, 2>& rows() const { return chosen_; }

  void run(const Bound& bound) const;
  void scatter(const Bound& bound, const IdOperand& ids) const;

  // run() in parts, each on the calling thread. The items of a map or a dense reduction need
  // nothing else. Segments need their tails first, if they have any. A reduction that spans blocks
  // needs the tails of all its chunks, and then a finish.
  [[nodiscard]] const Gather& gather() const { return *gather_; }
  void run_tails(const Bound& bound, Part chunks) const;
  void run_items(const Bound& bound, Part items, bool has_tails = false) const;
  void finish(const Bound& bound) const;

 private:
  class Launcher;

  [[nodiscard]] int64_t tile_elements(int64_t rows_each) const;
  [[nodiscard]] StateRows copies(const Bound& bound, int64_t items) const;
  void run_items(const Launcher& launcher, Part items, int threads) const;
  void finish(const Launcher& launcher, Part items, int threads) const;

  const Recipe::Stage& stage_;
  bool on_gpu_;
  int64_t items_, width_, rows_;
  int64_t listed_;    // the rows in its groups
  int64_t cost_ = 1;  // of one element or row, in simple operations
  int threads_ = 1;
  Variant main_{}, scattering_{};
  std::array<const Recipe::Variant*, 2> chosen_{};
  std::optional<Gather> gather_;
  std::optional<Scatter> scatter_;
  std::optional<Sharing> sharing_;
  std::optional<ScanPlan> scan_;
  std::optional<SortPlan> sort_;
  // Where rows are lifted first, each slot has room for the states of a window of them.
  const Kernel* lift_ = nullptr;
  int64_t window_ = 0, window_capacity_ = 0;  // rows, and states
  Slice windows_;
  // Of a dense reduction.
  bool owns_copies_ = false;  // each slot has its own
  int64_t chunks_ = 0;
  int64_t batch_ = 0;     // of items at one time
  int64_t capacity_ = 0;  // of a batch's copies, or 0 if it needs none
  Slice copies_;
};

}  // namespace segfold::core

#include "tools/tune/search.hpp"

#include <algorithm>
#include <random>

namespace segfold::tune {
namespace {

// Every so many trials are drawn at random, as the best may be far away.
constexpr size_t kExploreEvery = 4;

int distance(const gen::VariantSpec& a, const gen::VariantSpec& b) {
  int apart = a.strategy != b.strategy ? 1 : 0;
  for (const gen::KnobName& knob : gen::kKnobNames)
    apart += a.knobs.*knob.member != b.knobs.*knob.member ? 1 : 0;
  return apart;
}

}  // namespace

void Search::add(const gen::VariantSpec& schedule) {
  open_.insert(schedules_.size());
  schedules_.push_back(schedule);
}

void Search::observe(size_t schedule, std::optional<double> ratio) {
  open_.erase(schedule);
  if (!ratio || (least_ && *ratio >= *least_)) return;
  best_ = schedule;
  least_ = ratio;
}

std::vector<size_t> Search::ranking(const std::vector<bool>& compiled) const {
  std::vector<size_t> order(open_.begin(), open_.end());
  // A formula's are already in the explorer's order.
  if (method_ == Method::guided && schedules_[0].strategy == core::Strategy::formula) return order;
  const size_t observed = schedules_.size() - open_.size();
  std::seed_seq seeds{seed_, seed_ >> 32U, uint64_t{observed}};
  std::ranges::shuffle(order, std::mt19937_64(seeds));
  if (method_ == Method::guided && (observed + 1) % kExploreEvery != 0) {
    std::ranges::stable_sort(order, {}, [&](size_t i) {
      return std::pair(distance(schedules_[i], schedules_[best_]), !compiled[i]);
    });
  }
  return order;
}

}  // namespace segfold::tune

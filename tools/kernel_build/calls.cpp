#include "tools/kernel_build/calls.hpp"

#include <algorithm>
#include <bit>

#include "runtime/internal.hpp"
#include "tools/kernel_build/shapes.hpp"

namespace segfold::build {
namespace {

using core::Causes;
using core::Plan;
using core::Role;

// Past every threshold of the table, and small enough that no cause overflows.
constexpr int64_t kWidest = int64_t{1} << 26;
constexpr std::optional<bool> kEither;

}  // namespace

template <class T>
void Calls::vary(T Causes::*member, std::optional<T> fixed, T most) {
  for (Causes& corner : corners_) corner.*member = fixed.value_or(most);
  if (fixed) return;
  for (Causes corner : std::vector(corners_)) {
    corner.*member = T{};
    corners_.push_back(corner);
  }
}

void Calls::vary(int64_t Causes::*member, int64_t fixed_or_free, int64_t most) {
  vary(member, fixed_or_free == kFree ? std::nullopt : std::optional(fixed_or_free), most);
}

// As SegmentPlan finds them.
void Calls::add_segments(const Spec& spec, int64_t most) {
  const Pattern& data = spec.shapes[0];
  const Pattern& ids = spec.shapes[1];
  const Pattern& indices = spec.shapes[core::kIndices];
  const bool unsorted = spec.op->keys() == Role::ids;
  const int64_t rows = spec.has(core::kIndices)           ? product(indices)
                       : spec.op->keys() == Role::offsets ? product(data, 0, 1)
                                                          : product(ids);
  const int64_t width = row_width(spec);
  const core::TypeInfo& type = core::info(spec.type);
  const bool exact = spec.op->family == core::Family::extreme || !type.is_float();
  const bool may_align = width == kFree || width * type.bytes % 16 == 0;
  vary(&Causes::width, width, kWidest);
  vary(&Causes::rows, rows, most);
  vary(&Causes::segments, spec.numbers["num_segments"], most);
  vary<bool>(&Causes::relaxed, exact ? true : std::optional<bool>(spec.numbers["nondeterministic"]),
             true);
  vary<bool>(&Causes::aligned, may_align ? kEither : false, true);
  vary(&Causes::dense, kEither, true);
  vary(&Causes::counted, kEither, true);
  const bool labelled = unsorted || (!spec.has(core::kIndices) && !spec.has_fixed_ids);
  for (const auto sampled : {&Causes::hot, &Causes::runs}) vary(sampled, labelled ? kFree : 0, 100);
  vary(&Causes::threads, kFree, core::kMaxThreads);
  for (Causes& corner : corners_) {
    corner.threads = std::max<int64_t>(corner.threads, 1);
    corner.length = corner.rows / std::max<int64_t>(corner.segments, 1);
    corner.unsorted = unsorted;
    corner.labelled = labelled;
    corner.indexed = spec.reads_through_index();
  }
}

void Calls::add_search(const Spec& spec, int64_t most) {
  const Pattern& table = spec.shapes[0];
  const Pattern& values = spec.shapes[1];
  vary(&Causes::width, product(values, table.rank - 1, values.rank), kWidest);
  vary(&Causes::rows, product(values), most);
  vary(&Causes::length, product(table, table.rank - 1, table.rank), most);
  vary(&Causes::segments, product(table, 0, table.rank - 1), most);
}

// Every pass, with each free extent either 2 or large.
void Calls::add_axis_passes(const Spec& spec) {
  const SampleCall sample(spec, 1);
  const Pattern& x = spec.shapes[0];
  const auto free = std::max<int>(1, static_cast<int>(std::ranges::count(x.extents, kFree)));
  const int spare_bits = 60 - std::bit_width<uint64_t>(sample.call().input(0).count);
  const int64_t large = int64_t{1} << std::clamp(spare_bits / free, 0, 30);
  corners_.clear();
  for (uint32_t choice = 0; choice < 1U << x.rank; ++choice) {
    core::Shape shape = sample.shape(0);
    for (int axis = 0; axis < x.rank; ++axis) {
      if (x.extents[axis] == kFree) shape.extents[axis] = (choice >> axis & 1U) != 0 ? large : 2;
    }
    const core::AxisPasses found = core::fold_axes(shape, sample.call().axes);
    for (const core::AxisPass& pass : std::span(found.passes).first(found.count)) {
      const auto [outer, length, width] = core::as_read(pass);
      corners_.push_back(
          {.width = width, .rows = outer * length, .length = length, .segments = outer});
    }
  }
}

Calls::Calls(const Spec& spec, int64_t most, bool usual) {
  const int64_t count = product(spec.shapes[0]);
  if (spec.op->reduces_segments()) {
    add_segments(spec, most);
    return;
  }
  if (spec.op->form.plan == Plan::search) {
    add_search(spec, most);
  } else if (spec.op->form.plan != Plan::truth) {
    vary(&Causes::rows, count, most);
    for (Causes& corner : corners_) corner.length = corner.rows;
  } else if (spec.axes && spec.shapes[0].rank != kFree && (usual || count != kFree)) {
    add_axis_passes(spec);
  } else {
    vary(&Causes::width, kFree, kWidest);
    vary(&Causes::rows, kFree, most);
    vary(&Causes::length, kFree, most);
    vary(&Causes::segments, kFree, most);
  }
  vary(&Causes::aligned, kEither, true);
}

Calls Calls::all(const Spec& spec) { return {spec, core::kMaxExtent, false}; }

Calls Calls::usual(const Spec& spec) { return {spec, int64_t{1} << 30, true}; }

Holds Calls::holds(const std::vector<core::Condition>& conditions,
                   const core::Variant& variant) const {
  Holds answer = Holds::always;
  for (const auto& [cause, least, most] : conditions) {
    int64_t low = corners_.front().value(cause, variant);
    int64_t high = low;
    for (const Causes& corner : corners_) {
      low = std::min(low, corner.value(cause, variant));
      high = std::max(high, corner.value(cause, variant));
    }
    if (high < least || low > most) return Holds::never;
    if (low < least || high > most) answer = Holds::sometimes;
  }
  return answer;
}

std::optional<int64_t> Calls::only(int64_t Causes::*member) const {
  const int64_t value = corners_.front().*member;
  const auto same = [&](const Causes& corner) { return corner.*member == value; };
  return std::ranges::all_of(corners_, same) ? std::optional(value) : std::nullopt;
}

}  // namespace segfold::build

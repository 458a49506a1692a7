#include "tools/kernel_build/shapes.hpp"

#include <algorithm>
#include <bit>

#include "tools/common/fail.hpp"

namespace segfold::build {
namespace {

using core::Rule;

constexpr Pattern kVector = {1, {kFree}};

// Two extents that differ are left for the library's check to refuse.
void tie(int64_t& a, int64_t& b) {
  if (a == kFree) a = b;
  if (b == kFree) b = a;
}

void tie_leading(Pattern& a, Pattern& b, int axes) {
  for (int axis = 0; axis < std::min({axes, a.rank, b.rank}); ++axis) {
    tie(a.extents[axis], b.extents[axis]);
  }
}

void default_to(Pattern& pattern, const Pattern& value) {
  if (pattern.rank == kFree) pattern = value;
}

void tie_offsets(Pattern& offsets, std::optional<int64_t>& segments) {
  int64_t& length = offsets.extents[std::max(offsets.rank - 1, 0)];
  if (length > 0 && segments && *segments != length - 1) {
    tools::fail("{} offsets make {} segments, not {}", length, length - 1, *segments);
  }
  if (length > 0) segments = length - 1;
  if (length == kFree && segments) length = std::min(*segments, core::kMaxExtent + 1) + 1;
}

void tie_batched_offsets(Spec& spec) {
  std::optional<int64_t>& segments = spec.numbers["num_segments"];
  if (spec.op->keys() != core::Role::offsets || !segments) return;
  const int64_t batch_dims = spec.numbers["batch_dims"].value_or(SEGFOLD_MAX_RANK);
  if (batch_dims >= SEGFOLD_MAX_RANK) {
    tools::fail("--num-segments fixes the shape of offsets, so --batch-dims must be from 0 to {}",
                SEGFOLD_MAX_RANK - 1);
  }
  Pattern any{.rank = static_cast<int>(batch_dims) + 1};
  std::fill_n(any.extents.begin(), any.rank, kFree);
  default_to(spec.shapes[1], any);
  tie_offsets(spec.shapes[1], segments);
}

// Any shape that suits the other inputs will do for one whose rank is free.
Pattern stand_in(const Spec& spec, int slot) {
  if (spec.shapes[slot].rank != kFree) return spec.shapes[slot];
  if (spec.op->takes("axes")) return {SEGFOLD_MAX_RANK, {1, 1, 1, 1, 1, 1, 1, 1}};
  const Pattern& other = spec.shapes[slot == 0 ? 1 : 0];
  return other.rank != kFree && spec.op->keys() != core::Role::offsets ? other : kVector;
}

bool knows_output_rank(const Spec& spec) {
  switch (spec.op->tensor(core::kInputs).shape) {
    case Rule::elements:
    case Rule::total: return true;
    case Rule::second: return spec.shapes[1].rank != kFree;
    default: return spec.shapes[0].rank != kFree && spec.axes && spec.numbers["keep_dims"];
  }
}

}  // namespace

int64_t product(const Pattern& pattern, int from, int to) {
  if (pattern.rank == kFree) return kFree;
  int64_t product = 1;
  for (int axis = from; axis < to; ++axis) {
    if (pattern.extents[axis] == kFree) return kFree;
    product *= pattern.extents[axis];
  }
  return product;
}

int64_t row_width(const Spec& spec) {
  const int row_axes = spec.op->keys() == core::Role::ids ? spec.shapes[1].rank : 1;
  return product(spec.shapes[0], row_axes, spec.shapes[0].rank);
}

void complete_shapes(Spec& spec) {
  if (spec.takes_steps) return tie_batched_offsets(spec);
  Pattern& first = spec.shapes[0];
  for (int slot = core::kInputs - 1; slot > 0; --slot) {
    if (!spec.has(slot)) continue;
    Pattern& shape = spec.shapes[slot];
    if (spec.op->tensor(slot).is_vector()) default_to(shape, kVector);
    switch (spec.op->tensor(slot).shape) {
      case Rule::prefix:
        if (first.rank != kFree) default_to(shape, first.rank > 0 ? kVector : first);
        tie_leading(first, shape, shape.rank);
        break;
      case Rule::positions:
        tie_leading(spec.has(core::kIndices) ? spec.shapes[core::kIndices] : first, shape, 1);
        break;
      case Rule::bounds: tie_offsets(shape, spec.numbers["num_segments"]); break;
      case Rule::first:
        default_to(shape, first);
        tie_leading(first, shape, first.rank);
        break;
      case Rule::queries:
        if (first.rank > 1 && shape.rank == kFree) {
          shape = first;
          shape.extents[shape.rank - 1] = kFree;
        }
        tie_leading(first, shape, first.rank - 1);
        break;
      default: break;
    }
  }
}

bool has_fixed_shapes(const Spec& spec) {
  for (int slot = 0; slot < core::kInputs; ++slot) {
    if (spec.has(slot) && product(spec.shapes[slot]) == kFree) return false;
  }
  return spec.numbers["num_segments"] && spec.axes && spec.numbers["keep_dims"];
}

std::array<Pattern, 2> output_shapes(const Spec& spec) {
  std::array<Pattern, 2> patterns;
  if (spec.takes_steps || !knows_output_rank(spec)) return patterns;
  // An extent is fixed if it does not follow the free ones.
  const SampleCall one(spec, 1);
  const SampleCall two(spec, 2);
  for (int output = 0; output < 2; ++output) {
    const core::Shape& a = one.shape(core::kInputs + output);
    const core::Shape& b = two.shape(core::kInputs + output);
    patterns[output].rank = a.rank;
    for (int axis = 0; axis < a.rank; ++axis) {
      patterns[output].extents[axis] = a[axis] == b[axis] ? a[axis] : kFree;
    }
  }
  return patterns;
}

SampleCall::SampleCall(const Spec& spec, int64_t free) {
  for (int slot = 0; slot < core::kInputs && spec.has(slot); ++slot) {
    const Pattern pattern = stand_in(spec, slot);
    shapes_[slot].rank = pattern.rank;
    std::ranges::replace_copy(pattern.extents, shapes_[slot].extents.begin(), int64_t{kFree}, free);
    raw_.inputs[slot] = describe(slot, spec.types[slot]);
  }
  raw_.num_segments = spec.numbers["num_segments"].value_or(free);
  raw_.keep_dims = spec.numbers["keep_dims"] == 1 ? 1 : 0;
  if (spec.axes) {
    raw_.axes = spec.axes->data();
    raw_.num_axes = static_cast<int32_t>(spec.axes->size());
  }
  const core::Signature signature = core::read_signature(*spec.op, raw_, core::kInputs);
  const core::OutputShapes outputs = core::read_inputs(*spec.op, signature, raw_, call_);
  for (int slot = core::kInputs; slot < core::kTensors && spec.has(slot); ++slot) {
    shapes_[slot] = outputs[slot - core::kInputs];
    raw_.outputs[slot - core::kInputs] = describe(slot, spec.types[slot]);
  }
  core::read_call(*spec.op, core::read_signature(*spec.op, raw_), raw_, call_);
}

const DLTensor* SampleCall::describe(int slot, uint32_t types) {
  tensors_[slot] = {.device = {kDLCPU, 0},
                    .ndim = shapes_[slot].rank,
                    .dtype = core::kTypes[std::bit_width(types) - 1].dlpack(),
                    .shape = shapes_[slot].extents.data()};
  return &tensors_[slot];
}

}  // namespace segfold::build

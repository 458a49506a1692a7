#include "generators/algorithms/ordered.hpp"

#include "generators/algorithms/elements.hpp"
#include "runtime/schema/parameters.hpp"

namespace segfold::gen {
namespace {

using Halide::cast;
using Halide::Expr;
using Halide::RDom;

State chosen(const Expr& condition, State yes, const State& no) {
  for (size_t k = 0; k < yes.size(); ++k) yes[k] = select(condition, yes[k], no[k]);
  return yes;
}

InPlace in_place(const State& like) {
  InPlace kernel;
  State untouched;
  for (const Expr& plane : like) untouched.push_back(Halide::undef(plane.type()));
  define(kernel.output(kernel.x, kernel.item), untouched);
  return kernel;
}

// Halide wants bounds for every place, though nothing checks them.
Expr somewhere(const Expr& place) {
  return unsafe_promise_clamped(place, 0, Halide::Int(32).max() - 1);
}

// Unsigned, in the order of a rank: -0 equals 0, and NaN is last.
Expr code_of(const Expr& bits, core::Type type) {
  const Elements elements(type, Expr(), false);
  const Halide::Type word = bits.type();
  const Expr code = core::info(type).is_float()
                        ? select(elements.is_nan(bits), word.max(), elements.is_zero(bits), 0,
                                 elements.ordered(bits))
                        : bits;
  return cast(Halide::UInt(word.bits()), code ^ word.min());
}

}  // namespace

Expr group_of(const Sources& sources, const formula::Stage& stage,
              const core::Recipe::Stage& launched, const Expr& row) {
  if (stage.items.empty()) return 0;
  if (launched.key < 0) {
    const Expr length = max(
        sources.product(sources.graph().extents_of(formula::without(stage.rows, stage.items))), 1);
    // No vector divides integers, and for these a float64 is exact.
    return is_const(Halide::Internal::simplify(length))
               ? row / length
               : cast<int32_t>(cast<double>(row) / cast<double>(length));
  }
  const Expr key = sources.tensors.at(launched.key)(row, 0);
  const Halide::Type wide = Halide::UInt(key.type().bits());
  return cast<int32_t>(min(cast(wide, key), cast(wide, sources.product(launched.items))));
}

Reducer labelled(const Reducer& reducer) {
  Reducer made;
  made.identity = reducer.identity;
  made.identity.emplace_back(-1);
  made.combine = [reducer](State a, State b) {
    const Expr first = a.back(), second = b.back();
    a.pop_back();
    b.pop_back();
    State both = reducer.combine(chosen(first >= second, a, reducer.identity),
                                 chosen(second >= first, b, reducer.identity));
    both.push_back(max(first, second));
    return both;
  };
  return made;
}

// With a constant stride, LLVM keeps the state in a register.
InPlace advance_in_order(const Reducer& reducer, const Steps& steps) {
  InPlace kernel = in_place(reducer.identity);
  for (const int stride : {1, -1}) {
    const RDom step(0, select(steps.stride == stride, steps.steps, 0));
    const auto at = [&](int ahead) {
      return kernel.output(kernel.x, steps.first + (step + ahead) * stride);
    };
    define(at(1), reducer.combine(values(at(0)), values(at(1))));
    kernel.steps.push_back(step);
  }
  return kernel;
}

InPlace advance_in_lanes(const Reducer& reducer, const Steps& steps) {
  constexpr int kLanes = core::parameters::kScanLanes;
  InPlace kernel = in_place(reducer.identity);
  kernel.has_lanes = true;
  for (const int stride : {1, -1}) {
    const Expr is_taken = steps.stride == stride;
    const Expr blocks = select(is_taken, pieces(steps.steps, kLanes), 0);
    const auto at = [&](const Expr& block, const Expr& lane, int back) {
      const Expr first = steps.first + (block * kLanes - back) * stride;
      return kernel.output(0, first + (stride > 0 ? 1 : -kLanes) + lane);
    };
    const RDom spare(0, kLanes, 0, select(is_taken, 1, 0));
    define(at(spare.y - 1, spare.x, 1), reducer.identity);
    kernel.steps.push_back(spare);
    for (int back = 1; back <= kLanes; back *= 2) {
      const RDom step(0, kLanes, 0, blocks);
      const Expr block = back < kLanes ? blocks - 1 - step.y : step.y;
      define(at(block, step.x, 0),
             reducer.combine(values(at(block, step.x, back)), values(at(block, step.x, 0))));
      kernel.steps.push_back(step);
    }
  }
  return kernel;
}

// One update makes both stores, as two would not take turns.
InPlace advance_by_slots(const Reducer& reducer, const Steps& steps) {
  InPlace kernel = in_place(labelled(reducer).identity);
  const auto at = [&](const Expr& row) { return kernel.output(kernel.x, somewhere(row)); };
  for (const int choice : {0, 1, 2}) {
    const RDom step(0, choice < 2 ? 2 : 1, 0, select(steps.choice == choice, steps.steps, 0));
    const Expr row = steps.first + (step.y + 1) * steps.stride;
    const Expr slot = steps.slots(somewhere(row - steps.start));
    const int lag = choice % 2;
    const Expr takes = step.x == lag;
    State held = values(at(slot)), own = values(at(row));
    const Expr label = own.back();
    held.pop_back();
    own.pop_back();
    State made = chosen(takes, reducer.combine(held, own), held);
    made.push_back(label);
    define(at(select(takes, slot, row - lag * steps.stride)), made);
    kernel.steps.push_back(step);
  }
  return kernel;
}

InPlace advance_in_runs(const Reducer& reducer, const Steps& steps, const Expr& width) {
  using core::parameters::kRun;
  InPlace kernel = in_place(reducer.identity);
  RDom step(0, kRun - 1, 0, pieces(steps.steps, kRun) * width);
  const Expr before = step.y / width * kRun;
  step.where(before + step.x < steps.steps);
  const auto at = [&](const Expr& ahead) {
    return kernel.output(somewhere(step.y % width),
                         somewhere(steps.first + (before + ahead) * steps.stride));
  };
  define(at(step.x + 1),
         reducer.combine(values(at(step.x * steps.choice)), values(at(step.x + 1))));
  kernel.steps = {step};
  return kernel;
}

InPlace put_rows(const std::function<Expr(const Expr&, const Expr&)>& value,
                 const std::function<Expr(const Expr&)>& row_at, const Expr& rows,
                 const Expr& width) {
  const RDom step(0, rows * width);
  const Expr x = somewhere(step % width), position = somewhere(step / width);
  const Expr made = value(x, position);
  InPlace kernel = in_place({made});
  kernel.output(x, row_at(position)) = made;
  kernel.steps = {step};
  return kernel;
}

Map sort_keys(const Sources& sources, size_t stage, const Rows& order, const Expr& shift) {
  const core::Recipe& recipe = sources.staged.recipe;
  const core::Recipe::Stage& launched = recipe.stages[stage];
  Map map;
  const Expr element = order.at(map.x), width = sources.product(launched.columns);
  const Expr code = code_of(sources.tensors.at(launched.sorted)(element, 0),
                            recipe.tensors[launched.sorted].type);
  const Expr digit = cast<int32_t>((code >> cast(code.type(), max(shift, 0))) &
                                   ((1 << core::parameters::kDigitBits) - 1));
  const Expr groups = sources.product(launched.items);
  Expr group =
      group_of(sources, sources.staged.stages[stage], launched, somewhere(element / width));
  if (launched.counted >= 0)
    group = select(sources.tensors.at(launched.counted)(element, 0) != 0, group, groups);
  define(map.output(map.x, map.item),
         {select(shift < 0, min(group * width + element % width, groups * width), digit), element});
  return map;
}

}  // namespace segfold::gen

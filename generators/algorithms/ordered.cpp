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
  if (launched.key < 0)
    return row / max(sources.product(
                         sources.graph().extents_of(formula::without(stage.rows, stage.items))),
                     1);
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

// One update makes both stores, as two would not take turns.
InPlace advance_by_slots(const Reducer& reducer, const Steps& steps) {
  InPlace kernel = in_place(reducer.identity);
  const auto at = [&](const Expr& row) { return kernel.output(kernel.x, somewhere(row)); };
  for (const int lag : {0, 1}) {
    const RDom step(0, 2, 0, select(steps.choice == lag, steps.steps, 0));
    const Expr row = steps.first + (step.y + 1) * steps.stride;
    const Expr slot = steps.slots(somewhere(row - steps.start));
    const Expr takes = step.x == lag;
    define(at(select(takes, slot, row - lag * steps.stride)),
           chosen(takes, reducer.combine(values(at(slot)), values(at(row))), values(at(slot))));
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

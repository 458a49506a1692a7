#include "generators/algorithms/fold.hpp"

#include <string>

#include "generators/algorithms/elements.hpp"
#include "generators/algorithms/threads.hpp"

namespace segfold::gen {

using Halide::Expr;
using Halide::Func;
using Halide::RDom;

State values(const Halide::FuncRef& call) {
  return call.size() == 1 ? State{Expr(call)} : Halide::Tuple(call).as_vector();
}

void define(Halide::FuncRef call, const State& state) { call = Halide::Tuple(state); }

Range clamped_range(const Expr& begin, const Expr& end, const Expr& limit) {
  const Expr first = clamp(begin, 0, limit);
  return {first, max(min(end, limit), first) - first};
}

// As unsigned numbers, negative ones are large.
Expr inside(const Expr& index, const Expr& count) {
  const Halide::Type wide = Halide::UInt(std::max(32, index.type().bits()));
  const Expr last = max(count, 1) - 1;
  return unsafe_promise_clamped(Halide::cast<int32_t>(min(cast(wide, index), cast(wide, last))), 0,
                                last);
}

Expr branch(const Expr& condition, const Expr& yes, const Expr& no) {
  using Halide::Internal::Call;
  return Call::make(yes.type(), Call::if_then_else, {condition, yes, no}, Call::PureIntrinsic);
}

namespace {

constexpr int kLongRange = 64;  // steps

State select_state(const Expr& condition, const State& yes, const State& no) {
  State chosen;
  for (size_t i = 0; i < yes.size(); ++i) chosen.push_back(select(condition, yes[i], no[i]));
  return chosen;
}

Range range_of(const FoldProblem& problem, const Lanes& lanes, const Fold& fold) {
  const State range = values(fold.ranges(fold.item));
  if (!lanes.stores_ranges) return {range[0], range[1]};
  return {unsafe_promise_clamped(range[0], 0, problem.positions),
          unsafe_promise_clamped(range[1], 0, problem.positions)};
}

// The state of one lane over the rows that are left after the last whole set of lanes.
State ragged_rows(const FoldProblem& problem, const Lanes& lanes, const Fold& fold) {
  const Range range = range_of(problem, lanes, fold);
  const Expr left = range.count % lanes.count;
  const Expr start = range.first + (range.count - left);
  if (!lanes.dense_window) {
    const Expr position =
        start + (lanes.has_room ? fold.lane : min(fold.lane, problem.positions - 1 - start));
    return select_state(fold.lane < left, problem.read(fold.x, position, fold.item),
                        problem.reducer.identity);
  }
  const Expr window = min(start, problem.positions - lanes.count);
  const State lifted = problem.read(fold.x, window + fold.lane, fold.item);
  // A mask as wide as the state, and no wider, fills the same vector registers.
  const int bits = std::clamp(lifted[0].type().bits(), lanes.count > 128 ? 16 : 8, 32);
  const auto narrow = [bits](const Expr& e) { return cast(Halide::UInt(bits), e); };
  const Expr inside = narrow(fold.lane) - narrow(start - window) < narrow(left);
  return select_state(inside, lifted, problem.reducer.identity);
}

void accumulate_lanes(const FoldProblem& problem, const Lanes& lanes, Fold& fold) {
  const auto partial = [&] { return fold.partial(fold.x, fold.lane, fold.item); };
  define(partial(),
         lanes.count == 1 ? problem.reducer.identity : ragged_rows(problem, lanes, fold));

  // An RDom's bounds cannot be loaded, but Halide trims the loop to a `where` that bounds it.
  const Range range = range_of(problem, lanes, fold);
  const Expr own = own_thread(fold.item, lanes.threads);
  // Halide would move a division to the other side of the `where`. It leaves an xor alone.
  const Expr steps = lanes.threads == 1
                         ? range.count / lanes.count
                         : ((range.count + (lanes.threads - 1) - own) / lanes.threads) ^ 0;
  const Expr each =
      lanes.parts == 1 ? steps : select(steps < kLongRange, steps, pieces(steps, lanes.parts));
  const bool fixed = lanes.fixed_length > 0;
  RDom domain(0, lanes.parts, 0, (fixed ? lanes.fixed_length : problem.positions) / lanes.count,
              "step");
  fold.part = domain.x;
  fold.step = domain.y;
  const Expr step = fold.part * each + fold.step;
  if (!fixed) domain.where(fold.step < each);
  if (lanes.parts > 1) domain.where(step < steps);
  if (problem.counts) domain.where(problem.counts(range.first + step, fold.item));
  const Expr position = range.first + own + step * (lanes.count * lanes.threads) + fold.lane;
  define(partial(),
         problem.reducer.combine(values(partial()), problem.read(fold.x, position, fold.item)));
  for (int bit = lanes.threads / 2; bit > 0; bit /= 2) {
    const State held = values(partial());
    define(partial(), problem.reducer.combine(held, of_other_thread(held, bit)));
  }
}

void join_lanes(const Reducer& reducer, Fold& fold) {
  for (int lanes = fold.lanes; lanes >= 1; lanes /= 2) {
    const Func below = fold.tree.empty() ? fold.partial : fold.tree.back();
    const auto at = [&](const Expr& lane) { return values(below(fold.x, lane, fold.item)); };
    const Func level("lanes" + std::to_string(lanes));
    define(
        level(fold.x, fold.lane, fold.item),
        fold.tree.empty() ? at(fold.lane) : reducer.combine(at(fold.lane), at(fold.lane + lanes)));
    fold.tree.push_back(level);
  }
}

}  // namespace

Fold fold(const FoldProblem& problem, const Lanes& lanes) {
  Fold fold;
  fold.lanes = lanes.count;
  fold.indirect = problem.indirect;
  const Range range = problem.range(fold.item);
  // Halide would clamp each load of them to the bounds that it knows. It knows none for an xor.
  define(fold.ranges(fold.item), lanes.stores_ranges ? State{range.first ^ 0, range.count ^ 0}
                                                     : State{range.first, range.count});
  accumulate_lanes(problem, lanes, fold);
  if (lanes.count > 1) join_lanes(problem.reducer, fold);
  const Func joined = fold.tree.empty() ? fold.partial : fold.tree.back();
  define(fold.output(fold.x, fold.item),
         problem.emit(values(joined(fold.x, 0, fold.item)), fold.x, fold.item));
  return fold;
}

}  // namespace segfold::gen

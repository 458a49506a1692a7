#include "generators/algorithms/stage.hpp"

#include "generators/algorithms/elements.hpp"
#include "generators/algorithms/functions.hpp"

namespace segfold::gen {
namespace {

using formula::Along;
using Halide::Expr;
using Kind = core::Recipe::Kind;

State as_it_is(const State& state, const Expr& /*x*/, const Expr& /*item*/) { return state; }

State state_at(const Planes& planes, const Expr& x, const Expr& row) {
  State state;
  for (const Halide::Func& plane : planes) state.push_back(plane(x, row));
  return state;
}

void take(StageKernel& kernel, const FoldProblem& problem) {
  kernel.fold = fold(problem, {});
  static_cast<Map&>(kernel) = {kernel.fold->x, kernel.fold->item, kernel.fold->output};
}

}  // namespace

StageAlgorithm::StageAlgorithm(const Sources& sources, size_t number, const StageForm& form,
                               StageInput input)
    : sources_(sources),
      stage_(sources.staged.stages[number]),
      value_(sources.graph()[stage_.value]),
      launched_(sources.staged.recipe.stages[number]),
      form_(form),
      input_(std::move(input)),
      rows_(sources.product(stage_.is_in_order ? sources.graph().extents_of(stage_.nest_rows)
                                               : launched_.rows)) {}

FormulaReducer StageAlgorithm::own_reducer(bool long_chain) const {
  return reducer_of(sources_, value_, stage_.inner, long_chain);
}

Reducer StageAlgorithm::reducer(bool long_chain) const {
  const FormulaReducer own = own_reducer(long_chain);
  return {.identity = own.identity, .combine = own.combine};
}

bool StageAlgorithm::is_plain() const {
  const core::Type type = sources_.staged.recipe.tensors[launched_.tensor].type;
  return own_reducer(false).is_plain && type == value_.type;
}

Expr StageAlgorithm::stored(const Expr& value) const {
  const core::Type type = sources_.staged.recipe.tensors[launched_.tensor].type;
  return Halide::Internal::common_subexpression_elimination(
      type == core::Type::boolean ? Halide::cast<int8_t>(value)
                                  : Elements(type, Expr(), sources_.native_half).to_bits(value));
}

Scope StageAlgorithm::scope(StageKernel& kernel, const Expr& x, const Expr& item, int lanes) const {
  Scope scope(sources_, stage_, lanes, kernel.nested);
  scope.bind(stage_.columns, x);
  scope.bind(stage_.items, item);
  return scope;
}

void StageAlgorithm::take_row(Scope& here, const Expr& row) const {
  here.bind(stage_.rows, row);
  here.assume(value_);
}

// Any position will do, for the sake of schedules that look ahead.
Expr StageAlgorithm::row_at(const Expr& position) const {
  const Expr at = inside(position, rows_);
  const Expr listed = input_.order(unsafe_promise_clamped(at * input_.indexed, 0, rows_));
  return select(input_.indexed != 0, inside(listed, rows_), at);
}

Range StageAlgorithm::positions_of(const Expr& segment) const {
  return clamped_range(input_.offsets(segment), input_.offsets(segment + 1), rows_);
}

Expr StageAlgorithm::tails_of_each() const { return max(pieces(rows_, form_.chunk), 1); }

StageKernel StageAlgorithm::main() const {
  if (launched_.kind == Kind::map) return map();
  return launched_.kind == Kind::segments ? over_segments() : over_rows();
}

StageKernel StageAlgorithm::map() const {
  StageKernel kernel;
  Scope here = scope(kernel, kernel.x, kernel.item, form_.lanes);
  if (formula::contains(stage_.items, stage_.block)) {
    const Expr position = sources_.first_row + here.position(stage_.block);
    here.bind(stage_.nest_rows, stage_.is_in_order ? row_at(position) : position);
  }
  kernel.output(kernel.x, kernel.item) = stored(here.value(stage_.value));
  return kernel;
}

// An item is a segment, or with input.tails a chunk, which belongs to its first row's segment.
StageKernel StageAlgorithm::over_segments() const {
  StageKernel kernel;
  const Expr is_tail = input_.tails != 0;
  const Expr segments = sources_.product(launched_.items);
  const auto start_of = [&](const Expr& item) { return select(is_tail, item, 0) * form_.chunk; };
  const Expr key = sources_.tensors.at(launched_.key)(0, row_at(start_of(kernel.item)));
  kernel.owner(kernel.item) = select(is_tail, inside(key, segments), kernel.item);
  const auto segment_of = [&](const Expr& item) {
    return unsafe_promise_clamped(kernel.owner(item), 0, segments - 1);
  };

  const auto range = [&](const Expr& item) {
    const Range whole = positions_of(segment_of(item));
    const Expr head = min(whole.count, 2 * form_.chunk - whole.first % form_.chunk);
    const Expr tail = select(item < first_tail(whole.first, form_.chunk), 0,
                             clamp(whole.first + whole.count - start_of(item), 0, form_.chunk));
    return Range{select(is_tail, start_of(item), whole.first), select(is_tail, tail, head)};
  };
  const auto at = [&](const Expr& x, const Expr& position, const Expr& item) {
    Scope here = scope(kernel, x, segment_of(item), form_.lanes);
    take_row(here, row_at(position));
    // Offsets that are not in order could lead outside the block.
    if (stage_.block >= 0) {
      const Expr most = sources_.product(sources_.graph().extents_of({stage_.block}));
      here.bind({stage_.block}, inside(position - sources_.first_row, most));
    }
    return here;
  };
  formula::Mask skipped = form_.skips_rows ? value_.mask() : formula::Mask();
  std::erase_if(skipped, [&](formula::Id id) {
    const formula::Value& condition = sources_.graph()[id];
    return condition.kind != formula::Value::Kind::valid ||
           !formula::is_subset(condition.axes, stage_.rows);
  });
  formula::Value rest = value_;
  rest.operands.resize(1 + rest.into.size());
  std::ranges::copy(formula::without(value_.mask(), skipped), std::back_inserter(rest.operands));
  const auto read = [&](const Expr& x, const Expr& position, const Expr& item) {
    return once_for_each(position, at(x, position, item).reduce(rest, stage_.inner));
  };
  const auto counts = [&](const Expr& position, const Expr& item) {
    return at(0, position, item).holds(skipped);
  };
  take(kernel,
       {reducer(false), 2 * form_.chunk, range, read, as_it_is, input_.indexed != 0, counts});
  return kernel;
}

// An item is a tail. The first is the first of input.base.
StageKernel StageAlgorithm::over_rows() const {
  StageKernel kernel;
  const Expr each = tails_of_each();
  kernel.owner(kernel.item) =
      input_.base +
      Halide::cast<int32_t>(Halide::cast<uint32_t>(kernel.item) / Halide::cast<uint32_t>(each));
  const auto owner_of = [&](const Expr& item) {
    return unsafe_promise_clamped(kernel.owner(item), 0, sources_.product(launched_.items) - 1);
  };
  const auto tail_of = [&](const Expr& item) {
    return item - (owner_of(item) - input_.base) * each;
  };
  const auto range = [&](const Expr& item) {
    if (form_.interleaved) return Range{0, pieces(rows_ - tail_of(item), each)};
    const Expr first = tail_of(item) * form_.chunk;
    return Range{first, min(rows_ - first, form_.chunk)};
  };
  if (stage_.along == Along::rows && form_.lanes > 1) {
    const Scope here = scope(kernel, kernel.x, owner_of(kernel.item), form_.lanes);
    define(kernel.output(kernel.x, kernel.item),
           here.reduce(value_, formula::joined(stage_.rows, stage_.inner), range(kernel.item),
                       form_.chunk));
    return kernel;
  }
  const auto read = [&](const Expr& x, const Expr& position, const Expr& item) {
    Scope here = scope(kernel, x, owner_of(item), form_.lanes);
    here.bind(stage_.rows,
              inside(form_.interleaved ? position * each + tail_of(item) : position, rows_));
    return once_for_each(position, here.reduce(value_, stage_.inner));
  };
  take(kernel, {reducer(false), form_.chunk, range, read, as_it_is});
  return kernel;
}

StageKernel StageAlgorithm::scatter() const {
  StageKernel kernel;
  const Reducer wide = reducer(true);
  const Expr segments = sources_.product(launched_.items);
  const Halide::RDom step(0, input_.tails);
  const Expr row = unsafe_promise_clamped(input_.base + step, 0, rows_ - 1);
  const Expr slot = inside(sources_.tensors.at(launched_.key)(0, row), segments + 1);
  Scope here = scope(kernel, kernel.x, inside(slot, segments), 1);
  take_row(here, row);
  const State offered = cast_like(here.reduce(value_, stage_.inner), wide.identity);
  define(kernel.output(kernel.x, kernel.item), wide.identity);
  define(kernel.output(kernel.x, slot),
         wide.combine(values(kernel.output(kernel.x, slot)), offered));
  return kernel;
}

StageKernel StageAlgorithm::collect(const Planes& copies) const {
  StageKernel kernel;
  const auto read = [&](const Expr& x, const Expr& copy, const Expr& item) {
    return state_at(copies, x, copy * (sources_.product(launched_.items) + 1) + item);
  };
  const auto emit = [&](const State& state, const Expr&, const Expr&) {
    return State{stored(own_reducer(true).finish(state))};
  };
  take(kernel, {reducer(true), input_.tails,
                [&](const Expr&) {
                  return Range{0, input_.tails};
                },
                read, emit});
  return kernel;
}

StageKernel StageAlgorithm::merge(const Planes& tails) const {
  StageKernel kernel;
  const auto range = [](const Expr& item) {
    return Range{item * core::kBlockOfTails, core::kBlockOfTails};
  };
  const auto read = [&](const Expr& x, const Expr& tail, const Expr&) {
    return state_at(tails, x, tail);
  };
  take(kernel, {reducer(false), core::kBlockOfTails, range, read, as_it_is});
  return kernel;
}

StageKernel StageAlgorithm::finish(const Planes& heads, const Planes& tails,
                                   const Expr& held) const {
  StageKernel kernel;
  const FormulaReducer wide = own_reducer(true);
  const bool has_heads = launched_.kind == Kind::segments;
  // Some tails, some whole blocks, and the remaining tails.
  struct Parts {
    Expr first, before, blocks, count;
  };
  const auto parts_of = [&](const Expr& item) {
    Range own{(item - input_.base) * tails_of_each(), tails_of_each()};
    if (has_heads) {
      const Range whole = positions_of(item);
      own = clamped_range(first_tail(whole.first, form_.chunk),
                          pieces(whole.first + whole.count, form_.chunk), input_.tails);
    }
    if (!form_.has_blocks) return Parts{own.first, own.count, 0, own.count};
    const Expr before = min(own.count, -own.first % core::kBlockOfTails);
    const Expr blocks = (own.count - before) / core::kBlockOfTails;
    return Parts{own.first, before, blocks, own.count - blocks * (core::kBlockOfTails - 1)};
  };
  const auto read = [&](const Expr& x, const Expr& step, const Expr& item) {
    const auto [first, before, blocks, count] = parts_of(item);
    const Expr block = input_.tails + (first + before) / core::kBlockOfTails + (step - before);
    const Expr row = !form_.has_blocks
                         ? first + step
                         : select(step < before, first + step, step < before + blocks, block,
                                  first + step + blocks * (core::kBlockOfTails - 1));
    return cast_like(state_at(tails, x, inside(row, held)), wide.identity);
  };
  const auto emit = [&](State state, const Expr& x, const Expr& item) {
    if (has_heads) state = wide.combine(cast_like(state_at(heads, x, item), state), state);
    return State{stored(wide.finish(state))};
  };
  take(kernel, {reducer(true), held,
                [&](const Expr& item) {
                  return Range{0, parts_of(item).count};
                },
                read, emit});
  return kernel;
}

}  // namespace segfold::gen

#include "generators/algorithms/stage.hpp"

#include "generators/algorithms/elements.hpp"
#include "generators/algorithms/functions.hpp"

namespace segfold::gen {
namespace {

using formula::Along;
using Halide::Expr;
using Kind = core::Recipe::Kind;

constexpr int kInnerLanes = 8;

void take(StageKernel& kernel, const FoldProblem& problem, const Lanes& lanes) {
  kernel.fold = fold(problem, lanes);
  static_cast<Map&>(kernel) = {kernel.fold->x, kernel.fold->item, kernel.fold->output};
}

}  // namespace

StageAlgorithm::StageAlgorithm(const Sources& sources, size_t number, StageInput input)
    : sources_(sources),
      stage_(sources.staged.stages[number]),
      value_(sources.graph()[stage_.value]),
      launched_(sources.staged.recipe.stages[number]),
      input_(std::move(input)) {
  const Expr count = sources.product(
      stage_.is_in_order ? sources.graph().extents_of(stage_.nest_rows) : launched_.rows);
  rows_ = {count, input_.index, input_.indexed, count};
}

// Counts along further axes may pass 2^31.
FormulaReducer StageAlgorithm::own_reducer(bool long_chain) const {
  const FormulaReducer own = reducer_of(sources_, value_, stage_.inner, long_chain);
  return own.counts && !stage_.inner.empty() ? reducer_of(sources_, value_, stage_.inner, true)
                                             : own;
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

Scope StageAlgorithm::scope(StageKernel& kernel, const StageForm& form, const Expr& x,
                            const Expr& item) const {
  Scope scope(sources_, stage_, form.in_step ? 1 : kInnerLanes, kernel.nested);
  scope.bind(stage_.columns, x);
  scope.bind(stage_.items, item);
  return scope;
}

void StageAlgorithm::take_row(Scope& here, const Expr& row) const {
  here.bind(stage_.rows, row);
  here.assume(value_);
}

StageKernel StageAlgorithm::main(const StageForm& form) const {
  if (launched_.kind == Kind::map) return map(form);
  return launched_.kind == Kind::segments ? over_segments(form) : over_rows(form);
}

StageKernel StageAlgorithm::map(const StageForm& form) const {
  StageKernel kernel;
  Scope here = scope(kernel, form, kernel.x, kernel.item);
  if (formula::contains(stage_.items, stage_.block)) {
    const Expr position = sources_.first_row + here.position(stage_.block);
    here.bind(stage_.nest_rows, stage_.is_in_order ? rows_.at(position) : position);
  }
  kernel.output(kernel.x, kernel.item) = stored(here.value(stage_.value));
  return kernel;
}

// An item is a segment, or a tail.
StageKernel StageAlgorithm::over_segments(const StageForm& form) const {
  StageKernel kernel;
  const auto at = [&](const Expr& x, const Expr& position, const Expr& item) {
    const Expr segment = select(input_.count != 0, input_.ids(item), item);
    Scope here = scope(kernel, form, x,
                       unsafe_promise_clamped(segment, 0, sources_.product(launched_.items) - 1));
    take_row(here, rows_.at(position));
    // Offsets that are not in order could lead outside the block.
    if (stage_.block >= 0) {
      const Expr most = sources_.product(sources_.graph().extents_of({stage_.block}));
      here.bind({stage_.block}, inside(position - sources_.first_row, most));
    }
    return here;
  };
  // A row that is padding is branched past.
  formula::Mask skipped = form.in_step || form.lanes.count > 1 ? formula::Mask() : value_.mask();
  std::erase_if(skipped, [&](formula::Id id) {
    const formula::Value& condition = sources_.graph()[id];
    return condition.kind != formula::Value::Kind::valid ||
           !formula::is_subset(condition.axes, stage_.rows);
  });
  formula::Value rest = value_;
  rest.operands.resize(1 + rest.into.size());
  std::ranges::copy(formula::without(value_.mask(), skipped), std::back_inserter(rest.operands));
  const Reducer own = reducer();
  const auto read = [&](const Expr& x, const Expr& position, const Expr& item) {
    return once_for_each(position,
                         cast_like(at(x, position, item).reduce(rest, stage_.inner), own.identity));
  };
  FoldProblem problem = accumulate(own, rows_, read, {input_.begin, input_.end}, form.chunk);
  // Fewer rows than lanes come with a longer index.
  if (form.lanes.count > 1) problem.positions = max(rows_.count, form.lanes.count);
  if (!skipped.empty()) {
    problem.counts = [&](const Expr& position, const Expr& item) {
      return at(0, position, item).holds(skipped);
    };
  }
  take(kernel, problem, form.lanes);
  return kernel;
}

// The items are a copy for each chunk, of input.count results from input.first.
StageKernel StageAlgorithm::over_rows(const StageForm& form) const {
  StageKernel kernel;
  const Expr rows = rows_.count;
  const Expr chunks = max(pieces(rows, form.chunk), 1);
  const auto chunk_of = [&](const Expr& item) {
    const Expr chunk = Halide::cast<uint32_t>(item) / Halide::cast<uint32_t>(input_.count);
    return unsafe_promise_clamped(Halide::cast<int32_t>(chunk), 0, chunks - 1);
  };
  const auto owner_of = [&](const Expr& item) {
    return unsafe_promise_clamped(input_.first + item - chunk_of(item) * input_.count, 0,
                                  sources_.product(launched_.items) - 1);
  };
  const auto range = [&](const Expr& item) {
    if (form.in_step) return Range{0, pieces(rows - chunk_of(item), chunks)};
    const Expr first = chunk_of(item) * form.chunk;
    return Range{first, min(rows - first, form.chunk)};
  };
  const Reducer own = reducer();
  if (stage_.along == Along::rows && !form.in_step) {
    const Scope here = scope(kernel, form, kernel.x, owner_of(kernel.item));
    const State state = here.reduce(value_, formula::joined(stage_.rows, stage_.inner),
                                    range(kernel.item), form.chunk);
    define(kernel.output(kernel.x, kernel.item), cast_like(state, own.identity));
    return kernel;
  }
  const auto read = [&](const Expr& x, const Expr& position, const Expr& item) {
    Scope here = scope(kernel, form, x, owner_of(item));
    const Expr row = form.in_step ? position * chunks + chunk_of(item) : position;
    here.bind(stage_.rows, unsafe_promise_clamped(row, 0, rows - 1));
    return once_for_each(position, cast_like(here.reduce(value_, stage_.inner), own.identity));
  };
  const auto emit = [](const State& state, const Expr&, const Expr&) { return state; };
  take(kernel, {own, form.chunk, range, read, emit}, {});
  return kernel;
}

StageKernel StageAlgorithm::scatter(const StageForm& form) const {
  StageKernel kernel;
  const Reducer wide = reducer(true);
  const Expr segments = sources_.product(launched_.items);
  const auto lifted = [&](const Expr& x, const Expr& row) {
    Scope here = scope(kernel, form, x, inside(input_.ids(row), segments));
    take_row(here, unsafe_promise_clamped(input_.first + row, 0, rows_.count - 1));
    return cast_like(here.reduce(value_, stage_.inner), wide.identity);
  };
  kernel.scatter = gen::scatter(
      wide, {lifted, input_.ids, input_.count, 0, segments, input_.fresh != 0}, form.scatter);
  kernel.output = kernel.scatter->output;
  return kernel;
}

Map StageAlgorithm::finish(const Planes& states) const {
  Map map;
  map.output(map.x, map.item) =
      stored(own_reducer(false).finish(state_at(states, map.x, map.item)));
  return map;
}

}  // namespace segfold::gen

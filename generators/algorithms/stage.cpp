#include "generators/algorithms/stage.hpp"

#include "generators/algorithms/elements.hpp"
#include "generators/algorithms/functions.hpp"
#include "generators/algorithms/ordered.hpp"
#include "generators/algorithms/threads.hpp"

namespace segfold::gen {
namespace {

using formula::Along;
using Halide::Expr;
using Kind = core::Recipe::Kind;

void append(State& state, const State& more) {
  state.insert(state.end(), more.begin(), more.end());
}

State part_of(const State& all, size_t first, const FormulaReducer& reducer) {
  const std::span part = std::span(all).subspan(first, reducer.identity.size());
  return {part.begin(), part.end()};
}

void take(StageKernel& kernel, const FoldProblem& problem, const Lanes& lanes) {
  kernel.fold = fold(problem, lanes);
  static_cast<Map&>(kernel) = {kernel.fold->x, kernel.fold->item, kernel.fold->output};
}

}  // namespace

StageAlgorithm::StageAlgorithm(const Sources& sources, size_t number, StageInput input)
    : sources_(sources),
      stage_(sources.staged.stages[number]),
      value_(sources.graph()[stage_.reductions.empty() ? stage_.value : stage_.reductions[0]]),
      launched_(sources.staged.recipe.stages[number]),
      input_(std::move(input)) {
  Expr count = sources.product(stage_.is_in_order ? sources.graph().extents_of(stage_.nest_rows)
                                                  : launched_.rows);
  if (launched_.key >= 0 && !stage_.rows.empty()) count = sources.as_bound(count);
  // A CPU scans the rows where they lie.
  const bool is_direct = launched_.kind == Kind::scan && !sources.in_step;
  rows_ = {count, input_.index, is_direct ? 0 : input_.indexed, count, sources.in_step};
}

// A GPU's thread needs lanes only to add in the order that several threads would.
int StageAlgorithm::nested_lanes() const {
  return sources_.in_step && !sources_.staged.compares_reductions ? 1 : formula::kNestedLanes;
}

// A softmax's part of a state is often the same for all of a thread's columns.
Reducer StageAlgorithm::in_vectors(Reducer reducer) const {
  if (value_.reducer != formula::Reducer::softmax_sum || stage_.columns.empty() ||
      formula::contains(sources_.graph()[value_.operands.back()].axes, stage_.columns.back()))
    return reducer;
  reducer.combine = [combine = reducer.combine](State a, const State& b) {
    for (const int plane : {1, 2}) a[plane] = same_in_vector(a[plane]);
    return combine(a, b);
  };
  return reducer;
}

// Counts along further axes may pass 2^31.
FormulaReducer StageAlgorithm::own_reducer(formula::Id id, bool long_chain) const {
  const formula::Value& reduction = sources_.graph()[id];
  const FormulaReducer own = reducer_of(sources_, reduction, stage_.inner, long_chain);
  return own.counts && !stage_.inner.empty() ? reducer_of(sources_, reduction, stage_.inner, true)
                                             : own;
}

Reducer StageAlgorithm::reducer(bool long_chain) const {
  std::vector<FormulaReducer> parts;
  Reducer all;
  for (const formula::Id id : stage_.reductions)
    append(all.identity, parts.emplace_back(own_reducer(id, long_chain)).identity);
  all.combine = [parts](const State& a, const State& b) {
    State joined;
    for (const FormulaReducer& part : parts)
      append(joined,
             part.combine(part_of(a, joined.size(), part), part_of(b, joined.size(), part)));
    return joined;
  };
  return all;
}

State StageAlgorithm::lifted(const Scope& here, const formula::Mask& but) const {
  State all;
  for (const formula::Id id : stage_.reductions) {
    formula::Value rest = sources_.graph()[id];
    const auto mask = rest.operands.begin() + 1 + std::ssize(rest.into);
    const auto is_left = [&](formula::Id condition) { return formula::contains(but, condition); };
    rest.operands.erase(std::remove_if(mask, rest.operands.end(), is_left), rest.operands.end());
    append(all, here.reduce(rest, stage_.inner));
  }
  return cast_like(all, reducer().identity);
}

bool StageAlgorithm::is_plain() const {
  const core::Type type = sources_.staged.recipe.tensors[launched_.tensor].type;
  return stage_.reductions[0] == stage_.value && own_reducer(stage_.value).is_plain &&
         type == value_.type;
}

Expr StageAlgorithm::stored(const Expr& value) const {
  const core::Type type = sources_.staged.recipe.tensors[launched_.tensor].type;
  return Halide::Internal::common_subexpression_elimination(
      type == core::Type::boolean ? Halide::cast<int8_t>(value)
                                  : Elements(type, Expr(), sources_.native_half).to_bits(value));
}

Scope StageAlgorithm::scope(StageKernel& kernel, const Expr& x, const Expr& item) const {
  Scope scope(sources_, stage_, nested_lanes(), kernel.nested);
  scope.bind(stage_.columns, x);
  scope.bind(stage_.items, item);
  return scope;
}

void StageAlgorithm::take_position(Scope& here, const Expr& position) const {
  here.bind(stage_.rows, rows_.at(position));
  if (stage_.block < 0) return;
  // Offsets that are not in order could lead outside the block.
  const Expr most = sources_.product(sources_.graph().extents_of({stage_.block}));
  here.bind({stage_.block}, inside(position - sources_.first_row, most));
}

StageKernel StageAlgorithm::main(const StageForm& form) const {
  if (launched_.kind == Kind::map) return map(form.lanes.threads);
  return launched_.kind == Kind::segments ? over_segments(form, true) : over_rows(form);
}

StageKernel StageAlgorithm::complete(const StageForm& form, const Planes& tails,
                                     const Expr& count) const {
  StageKernel kernel = over_segments(form, false);
  const Update merged = merge(reducer(), tails, count, {input_.begin, input_.end}, form.chunk,
                              input_.first, kernel.output);
  gen::complete(*kernel.fold, merged, [&](const Planes& states) -> Map { return finish(states); });
  kernel.output = kernel.fold->output;
  return kernel;
}

StageKernel StageAlgorithm::map(int threads) const {
  StageKernel kernel;
  Scope here = scope(kernel, kernel.x, kernel.item);
  here.share(threads, own_thread(kernel.item, threads));
  if (formula::contains(stage_.items, stage_.block)) {
    const Expr position = sources_.first_row + here.position(stage_.block);
    here.bind(stage_.nest_rows, stage_.is_in_order ? rows_.at(position) : position);
  }
  if (value_.kind == formula::Value::Kind::reduce && value_.reducer == formula::Reducer::bits) {
    const Expr first = here.position(stage_.columns.back()) * formula::kWordBits;
    const Expr left = sources_.product(sources_.graph().extents_of(value_.over)) - first;
    define(kernel.output(kernel.x, kernel.item),
           here.reduce(value_, value_.over, Range{first, min(left, formula::kWordBits)},
                       formula::kWordBits));
    return kernel;
  }
  kernel.output(kernel.x, kernel.item) = stored(here.value(stage_.value));
  return kernel;
}

// An item is a segment, or a tail.
StageKernel StageAlgorithm::over_segments(const StageForm& form, bool may_be_tail) const {
  StageKernel kernel;
  const auto at = [&](const Expr& x, const Expr& position, const Expr& item) {
    const Expr segment = may_be_tail ? select(input_.count != 0, input_.ids(item), item) : item;
    Scope here = scope(kernel, x, unsafe_promise_clamped(segment, 0, segments() - 1));
    take_position(here, position);
    here.assume(value_);
    return here;
  };
  // A row that is padding is branched past.
  formula::Mask skipped = sources_.in_step ? formula::Mask() : value_.mask();
  std::erase_if(skipped, [&](formula::Id id) {
    const formula::Value& condition = sources_.graph()[id];
    const auto heeds = [&](formula::Id own) {
      return formula::contains(sources_.graph()[own].mask(), id);
    };
    return condition.kind != formula::Value::Kind::valid ||
           !formula::is_subset(condition.axes, stage_.rows) ||
           !std::ranges::all_of(stage_.reductions, heeds);
  });
  const auto read = [&](const Expr& x, const Expr& position, const Expr& item) {
    return once_for_each(position, lifted(at(x, position, item), skipped));
  };
  FoldProblem problem =
      accumulate(in_vectors(reducer()), rows_, read, {input_.begin, input_.end}, form.chunk);
  if (!skipped.empty()) {
    problem.counts = [&](const Expr& position, const Expr& item) {
      return at(0, position, item).holds(skipped);
    };
  }
  take(kernel, problem, form.lanes);
  return kernel;
}

// It knows no segment, so it reads the keys that it needs.
StageKernel StageAlgorithm::lift() const {
  StageKernel kernel;
  Scope here(sources_, stage_, nested_lanes(), kernel.nested);
  here.bind(stage_.columns, kernel.x);
  take_position(here, kernel.item);
  define(kernel.output(kernel.x, kernel.item), lifted(here));
  kernel.indirect = input_.indexed != 0;
  return kernel;
}

// The groups are numbered in the order in which a scan meets them.
Expr StageAlgorithm::label_of(const Expr& row) const {
  const Expr group = group_of(sources_, stage_, launched_, row);
  const Expr count = sources_.product(launched_.items);
  return select(group == count, -1, input_.fresh != 0, count - 1 - group, group);
}

StageKernel StageAlgorithm::scan_lift() const {
  StageKernel kernel;
  Scope here(sources_, stage_, nested_lanes(), kernel.nested);
  here.bind(stage_.columns, kernel.x);
  take_position(here, kernel.item);
  State state = lifted(here);
  state.push_back(label_of(rows_.at(kernel.item)));
  define(kernel.output(kernel.x, kernel.item), state);
  return kernel;
}

Expr StageAlgorithm::scanned(const Planes& states, const Expr& x, const Expr& position) const {
  const FormulaReducer own = own_reducer(stage_.value);
  State state = state_at(states, x, position);
  const Expr is_own = state.back() == label_of(rows_.at(position)) && state.back() >= 0;
  state.pop_back();
  for (size_t k = 0; k < state.size(); ++k) state[k] = select(is_own, state[k], own.identity[k]);
  return stored(own.finish(state));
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
    if (sources_.in_step) return Range{0, pieces(rows - chunk_of(item), chunks)};
    const Expr first = chunk_of(item) * form.chunk;
    return Range{first, min(rows - first, form.chunk)};
  };
  const Reducer own = reducer();
  if (stage_.along == Along::rows && !sources_.in_step) {
    const Scope here = scope(kernel, kernel.x, owner_of(kernel.item));
    const State state = here.reduce(value_, formula::joined(stage_.rows, stage_.inner),
                                    range(kernel.item), form.chunk);
    define(kernel.output(kernel.x, kernel.item), cast_like(state, own.identity));
    return kernel;
  }
  const auto read = [&](const Expr& x, const Expr& position, const Expr& item) {
    Scope here = scope(kernel, x, owner_of(item));
    const Expr row = sources_.in_step ? position * chunks + chunk_of(item) : position;
    here.bind(stage_.rows, unsafe_promise_clamped(row, 0, rows - 1));
    return once_for_each(position, lifted(here));
  };
  const auto emit = [](const State& state, const Expr&, const Expr&) { return state; };
  take(kernel, {own, form.chunk, range, read, emit}, {});
  return kernel;
}

StageKernel StageAlgorithm::scatter(const StageForm& form) const {
  StageKernel kernel;
  const Reducer wide = reducer(true);
  const auto read = [&](const Expr& x, const Expr& row) {
    Scope here = scope(kernel, x, inside(input_.ids(row), segments()));
    here.bind(stage_.rows, unsafe_promise_clamped(input_.first + row, 0, rows_.count - 1));
    here.assume(value_);
    return cast_like(lifted(here), wide.identity);
  };
  kernel.scatter = gen::scatter(
      wide, {read, input_.ids, input_.count, 0, segments(), input_.fresh != 0}, form.scatter);
  kernel.output = kernel.scatter->output;
  return kernel;
}

StageKernel StageAlgorithm::finish(const Planes& states) const {
  StageKernel kernel;
  Scope here = scope(kernel, kernel.x, kernel.item);
  const State all = state_at(states, kernel.x, kernel.item);
  for (size_t first = 0; const formula::Id id : stage_.reductions) {
    const FormulaReducer own = own_reducer(id);
    here.give(id, own.finish(part_of(all, first, own)));
    first += own.identity.size();
  }
  kernel.output(kernel.x, kernel.item) = stored(here.value(stage_.value));
  return kernel;
}

}  // namespace segfold::gen

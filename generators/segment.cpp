#include "generators/segment.hpp"

#include "generators/elements.hpp"

namespace segfold::gen {

using Halide::Expr;
using Halide::RDom;

namespace {

State read(const Planes& planes, const Expr& x, const Expr& row) {
  State state;
  for (const Halide::Func& plane : planes) state.push_back(plane(x, row));
  return state;
}

// The first definition of a function that is updated in place.
State untouched(const Reducer& reducer) {
  State state;
  for (const Expr& value : reducer.identity) state.push_back(Halide::undef(value.type()));
  return state;
}

Range range_of(const Bounds& bounds, const Expr& item, const Expr& limit) {
  return clamped_range(bounds.begin(item), bounds.end(item), limit);
}

Expr row_at(const Rows& rows, const Expr& position) {
  if (Halide::Internal::is_const_zero(rows.indexed)) return position;
  // Without indices this reads index(0), which is cheaper than a branch or a second kernel. The
  // position is clamped for the sake of schedules that look ahead.
  const Expr at = select(rows.indexed != 0, min(position, rows.positions - 1), 0);
  // As unsigned numbers, negative indices are large ones.
  const Expr row =
      min(Halide::cast<uint32_t>(rows.index(at)), Halide::cast<uint32_t>(rows.count - 1));
  return select(rows.indexed != 0, Halide::cast<int32_t>(row), position);
}

}  // namespace

Expr first_tail(const Expr& first, const Expr& chunk) { return first / chunk + 2; }

FoldProblem accumulate(const Reducer& reducer, const Rows& rows, const Bounds& bounds,
                       const Expr& chunk) {
  return {
      .reducer = reducer,
      .positions = rows.positions,
      .range =
          [=](const Expr& item) {
            const Range whole = range_of(bounds, item, rows.positions);
            return Range{whole.first, min(whole.count, 2 * chunk - (whole.first & (chunk - 1)))};
          },
      .read =
          [=](const Expr& x, const Expr& position, const Expr&) {
            const Expr row = unsafe_promise_clamped(row_at(rows, position), 0, rows.count - 1);
            return reducer.lift(rows.data(x, row));
          },
      .emit = [](const State& state, const Expr&, const Expr&) { return state; },
      .indirect = Halide::Internal::is_const(rows.indexed) ? Expr() : rows.indexed != 0,
  };
}

FoldProblem restate(FoldProblem problem, const Reducer& reducer) {
  problem.emit = [reducer, own = problem.reducer, range = problem.range](
                     const State& state, const Expr&, const Expr& item) {
    const Expr count = range(item).count;
    return State{
        select(count == 0, reducer.identity[0], reducer.lift(own.finish(state, count))[0])};
  };
  return problem;
}

Update merge(const Reducer& reducer, const Planes& source, const Expr& source_rows,
             const Bounds& bounds, const Expr& stride) {
  Update merge;
  const auto output = [&] { return merge.output(merge.x, merge.item); };
  const Range range = range_of(bounds, merge.item, source_rows);
  merge.step = RDom(0, source_rows, "step");
  merge.step.where(merge.step < pieces(range.count, stride));
  const Expr row = unsafe_promise_clamped(range.first + merge.step * stride, 0, source_rows - 1);
  define(output(), untouched(reducer));
  define(output(), reducer.combine(values(output()), read(source, merge.x, row)));
  return merge;
}

Map finish(const Reducer& reducer, const Planes& state, const Bounds& bounds, const Expr& positions,
           const Expr& fill, const Expr& filled) {
  Map finish;
  const State reduced = read(state, finish.x, finish.item);
  const Expr count = range_of(bounds, finish.item, positions).count;
  const Expr empty = reducer.is_empty ? reducer.is_empty(reduced) : count == 0;
  finish.output(finish.x, finish.item) =
      select(empty && filled, fill, reducer.finish(reduced, count));
  return finish;
}

Scatter scatter(const Reducer& reducer, const ScatterInput& input, bool spare_slot) {
  Scatter scatter;
  const Expr slots = input.segments + (spare_slot ? 1 : 0);
  define(scatter.lifted(scatter.x, scatter.item),
         reducer.lift(input.data(scatter.x, scatter.item)));
  define(scatter.output(scatter.x, scatter.item), untouched(reducer));

  scatter.clear = RDom(0, input.width, 0, select(input.fresh, slots, 0), "clear");
  define(scatter.output(scatter.clear.x, scatter.clear.y), reducer.identity);

  RDom& rows = scatter.rows = RDom(0, input.width, 0, input.rows, "rows");
  // As unsigned numbers, negative ids are large ones.
  const Expr limit = Halide::cast<uint32_t>(input.segments);
  const Expr id = Halide::cast<uint32_t>(input.ids(scatter.item));
  scatter.slot(scatter.item) = Halide::cast<int32_t>(min(id, limit));
  // A `where` is tested before the guard of a split loop, so it must be safe past the last row.
  if (!spare_slot) rows.where(scatter.slot(min(rows.y, input.rows - 1)) < input.segments);
  const Expr slot = unsafe_promise_clamped(scatter.slot(rows.y), 0, slots - 1);
  define(scatter.output(rows.x, slot), reducer.combine(values(scatter.output(rows.x, slot)),
                                                       values(scatter.lifted(rows.x, rows.y))));
  return scatter;
}

FoldProblem collect(const Reducer& wide, const Reducer& narrow, const Planes& copies,
                    const Expr& count) {
  return {
      .reducer = wide,
      .positions = count,
      .range =
          [=](const Expr&) {
            return Range{0, count};
          },
      .read = [=](const Expr& x, const Expr& copy, const Expr&) { return read(copies, x, copy); },
      .emit =
          [=](State state, const Expr&, const Expr&) {
            for (size_t i = 0; i < state.size(); ++i) {
              state[i] = cast(narrow.identity[i].type(), state[i]);
            }
            return state;
          },
  };
}

}  // namespace segfold::gen

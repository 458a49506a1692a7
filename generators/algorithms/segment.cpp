#include "generators/algorithms/segment.hpp"

#include "generators/algorithms/elements.hpp"

namespace segfold::gen {

using Halide::Expr;
using Halide::RDom;

namespace {

// The first definition of a function that is updated in place.
State untouched(const Reducer& reducer) {
  State state;
  for (const Expr& value : reducer.identity) state.push_back(Halide::undef(value.type()));
  return state;
}

Range range_of(const Bounds& bounds, const Expr& item, const Expr& limit) {
  return clamped_range(bounds.begin(item), bounds.end(item), limit);
}

void scatter_by_chunks(const Reducer& reducer, const ScatterInput& input, int chunk,
                       Scatter& scatter) {
  const Halide::Var& x = scatter.x;
  const auto copy = [&](const Expr& slot, const Expr& number) {
    return scatter.copies(x, slot, number);
  };
  define(scatter.copies(x, scatter.item, scatter.chunk), reducer.identity);
  scatter.rows = RDom(0, chunk, "rows");
  const Expr position = scatter.chunk * chunk + scatter.rows;
  const Expr row = min(position, input.rows - 1);
  scatter.rows.where(position < input.rows && scatter.slot(row) < input.segments);
  // The id may have changed since the `where` read it.
  const Expr last = input.segments - 1;
  const Expr slot = unsafe_promise_clamped(min(scatter.slot(row), last), 0, last);
  define(copy(slot, scatter.chunk),
         reducer.combine(values(copy(slot, scatter.chunk)), values(scatter.lifted(x, row))));

  const RDom& flush = scatter.flush =
      RDom(0, input.segments, 0, pieces(input.rows, chunk), "flush");
  define(scatter.output(x, flush.x),
         reducer.combine(values(scatter.output(x, flush.x)), values(copy(flush.x, flush.y))));
}

}  // namespace

State state_at(const Planes& planes, const Expr& x, const Expr& row) {
  State state;
  for (const Halide::Func& plane : planes) state.push_back(plane(x, row));
  return state;
}

// On a CPU, reading index(0) is cheaper than a branch or a second kernel. Halide believes that its
// bounds of each read fit the buffer, and drops code where they cannot. So the promises are needed.
Expr Rows::at(const Expr& position) const {
  const auto listed = [&](const Expr& place) {
    return inside(index(unsafe_promise_clamped(place, 0, max(positions, 1) - 1)), count);
  };
  const Expr row = Halide::Internal::is_const_zero(indexed) ? position
                   : branches
                       ? branch(indexed != 0, listed(position), position)
                       : select(indexed != 0, listed(select(indexed != 0, position, 0)), position);
  return unsafe_promise_clamped(row, 0, max(count, 1) - 1);
}

Expr first_tail(const Expr& first, const Expr& chunk) { return first / chunk + 2; }

FoldProblem accumulate(const Reducer& reducer, const Rows& rows, const Read& read,
                       const Bounds& bounds, const Expr& chunk) {
  return {
      .reducer = reducer,
      .positions = rows.positions,
      .range =
          [=](const Expr& item) {
            const Range whole = range_of(bounds, item, rows.positions);
            return Range{whole.first, min(whole.count, 2 * chunk - (whole.first & (chunk - 1)))};
          },
      .read = read,
      .emit = [](const State& state, const Expr&, const Expr&) { return state; },
      .indirect = Halide::Internal::is_const_zero(rows.indexed) ? Expr() : rows.indexed != 0,
  };
}

FoldProblem accumulate(const Reducer& reducer, const Planes& lifted, const Range& window,
                       const Bounds& bounds, const Expr& chunk) {
  const auto read = [=](const Expr& x, const Expr& row, const Expr&) {
    return state_at(lifted, x, row);
  };
  FoldProblem problem =
      accumulate(reducer, {{}, {}, 0, window.first + window.count}, read, bounds, chunk);
  problem.range = [=, head = problem.range](const Expr& item) {
    const Expr first = max(head(item).first - window.first, 0);
    return Range{first, min(head(item).count, window.count - first)};
  };
  return problem;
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
             const Bounds& bounds, const Expr& chunk, const Expr& stride,
             const Halide::Func& heads) {
  Update merge;
  const auto output = [&] { return merge.output(merge.x, merge.item); };
  const Range rows = range_of(bounds, select(chunk > 0, merge.item, 0), Halide::Int(32).max());
  const Range range = clamped_range(
      select(chunk > 0, first_tail(rows.first, chunk), 0),
      select(chunk > 0, pieces(rows.first + rows.count, chunk), source_rows), source_rows);
  merge.step = RDom(0, source_rows, "step");
  const Expr steps = pieces(range.count, stride);
  merge.step.where(merge.step < (heads.defined() ? branch(rows.count > chunk, steps, 0) : steps));
  const Expr row = unsafe_promise_clamped(range.first + merge.step * stride, 0, source_rows - 1);
  define(output(), heads.defined() ? values(heads(merge.x, merge.item)) : untouched(reducer));
  define(output(), reducer.combine(values(output()), state_at(source, merge.x, row)));
  return merge;
}

Map finish(const Reducer& reducer, const Planes& state, const Bounds& bounds, const Expr& positions,
           const Expr& fill, const Expr& filled) {
  Map finish;
  const State reduced = state_at(state, finish.x, finish.item);
  const Expr count = range_of(bounds, finish.item, positions).count;
  const Expr empty = reducer.is_empty ? reducer.is_empty(reduced) : count == 0;
  finish.output(finish.x, finish.item) =
      select(empty && filled, fill, reducer.finish(reduced, count));
  return finish;
}

void complete(Fold& heads, const Update& merged, const std::function<Map(const Planes&)>& finish) {
  Planes planes;
  for (const Expr& value : values(merged.output(merged.x, merged.item)))
    planes.emplace_back()(merged.x, merged.item) = value;
  heads.merged = merged.output;
  heads.merging = merged.step;
  heads.result = finish(planes).output;
  heads.output = Halide::Func("output");
  heads.output(heads.x, heads.item) = heads.result(heads.x, heads.item);
}

Scatter scatter(const Reducer& reducer, const ScatterInput& input, const ScatterForm& form) {
  Scatter scatter;
  const Halide::Var& x = scatter.x;
  const Expr pitch = input.segments + 1 + core::kCopyGap;
  const Expr slots = (form.spread - 1) * pitch + input.segments + (form.spare_slot ? 1 : 0);
  const auto lifted = [&](const Expr& row) { return input.lifted(x, row); };
  const auto slot_of = [&](const Expr& row) {
    // As unsigned numbers, ids below the base are large ones.
    const Expr id = Halide::cast<uint32_t>(input.ids(row)) - Halide::cast<uint32_t>(input.base);
    return Halide::cast<int32_t>(min(id, Halide::cast<uint32_t>(input.segments))) +
           row % form.spread * pitch;
  };
  const auto combine = [&](RDom& domain, const Expr& slot, const State& offered) {
    const auto held = [&] { return scatter.output(x, unsafe_promise_clamped(slot, 0, slots - 1)); };
    if (form.filter) domain.where(offered[0] < values(held())[0]);
    define(held(), form.filter ? offered : reducer.combine(values(held()), offered));
  };
  define(scatter.lifted(x, scatter.item), lifted(scatter.item));
  scatter.slot(scatter.item) = slot_of(scatter.item);
  define(scatter.output(x, scatter.item), untouched(reducer));

  scatter.clear = RDom(0, select(input.fresh, slots, 0), "clear");
  define(scatter.output(x, scatter.clear), reducer.identity);

  if (form.chunk > 0) {
    scatter_by_chunks(reducer, input, form.chunk, scatter);
    return scatter;
  }

  const int step = form.parts * form.block;
  const Expr each = input.rows / step * form.block;
  RDom& rows = scatter.rows = RDom(0, form.parts, 0, each, "rows");
  const Expr row = form.parts == 1 ? rows.y : rows.x * each + rows.y;
  // A `where` is tested before the guard of a split loop, so it must be safe past the last row.
  if (!form.spare_slot) rows.where(scatter.slot(min(row, input.rows - 1)) < input.segments);
  combine(rows, scatter.slot(row), values(scatter.lifted(x, row)));
  if (step == 1) return scatter;
  RDom rest(each * form.parts, input.rows % step, "rest");
  combine(rest, slot_of(rest), lifted(rest));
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
      .read = [=](const Expr& x, const Expr& copy,
                  const Expr&) { return state_at(copies, x, copy); },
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

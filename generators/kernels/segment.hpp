// The kernels of the segment reductions. runtime/plans/{gather,scatter}.cpp launch them.
#pragma once

#include "generators/kernels/generator.hpp"

namespace segfold::gen {

template <class Self, template <template <class> class> class Parameters>
class RowGenerator : public KernelGenerator<Self, Parameters> {
 protected:
  // CPU lanes run along a single column.
  [[nodiscard]] bool is_one_column() const { return !this->on_gpu() && this->knobs().lanes > 1; }

  // Promises what the schedule needs of a buffer of rows, and returns their width.
  Halide::Expr rows_of(Halide::OutputImageParam rows, bool is_data = false) const {
    this->align(rows, 1);
    const bool is_strided = is_data && takes_strides(this->subject.variant);
    if (is_strided) rows.dim(0).set_stride(Halide::Expr());
    if (!is_one_column()) return this->width_of(rows);
    if (is_data && !is_strided) rows.dim(1).set_stride(1);
    rows.dim(0).set_extent(1);
    return 1;
  }
};

// With parameters::Complete, it goes on to the results.
template <template <template <class> class> class Parameters>
struct HeadGenerator : RowGenerator<HeadGenerator<Parameters>, Parameters> {
  Halide::Func join(Parameters<Declared>& in) {
    using Halide::Expr;
    const Subject& subject = this->subject;
    const std::optional<bool> known = this->is_one_column() ? false : this->fixed().indexed;
    const Expr indexed = known ? Expr(*known ? 1 : 0) : in.indexed;
    const Expr count = in.data.dim(1).extent();
    const Rows rows{count, in.index, indexed, select(indexed != 0, in.index.dim(0).extent(), count),
                    this->on_gpu()};
    const Reducer reducer = subject.reducer();
    Schedule& how = this->schedule_for(this->rows_of(in.data, true), bytes_of(reducer));
    const Elements elements = subject.elements();
    const bool restated = how.lifts_widely() && subject.variant.family == core::Family::extreme &&
                          elements.info().is_float();
    const Reducer own = restated ? extreme_of_some(elements) : reducer;
    const auto read = [&](const Expr& x, const Expr& position, const Expr&) {
      return own.lift(in.data(x, rows.at(position)));
    };
    const Bounds bounds{in.begin, in.end};
    const FoldProblem problem = accumulate(own, rows, read, bounds, in.chunk);
    Fold heads = fold(restated ? restate(problem, reducer) : problem, how.lanes());
    if constexpr (requires { in.tails; }) {
      const Update merged =
          merge(reducer, {in.tails.begin(), in.tails.end()}, in.tails[0].dim(1).extent(), bounds,
                in.chunk, in.stride, heads.output);
      complete(heads, merged, [&](const Planes& states) {
        return finish(reducer, states, bounds, rows.positions, cast(elements.bits_type(), in.fill),
                      !elements.has(core::kNoFill));
      });
    }
    this->rows_of(heads.output.output_buffers()[0]);
    for (const auto& plane : heads.output.output_buffers()) this->align(plane, 1);
    how.fold(heads);
    return heads.output;
  }
};

// The states are updated in place. It serves rows of any width.
struct MergeGenerator : KernelGenerator<MergeGenerator, parameters::Merge> {
  Func join(Inputs& in) {
    Update merged = merge(subject.reducer(), {in.source.begin(), in.source.end()},
                          in.source[0].dim(1).extent(), {in.begin, in.end}, in.chunk, in.stride);
    schedule_for(in.source[0].dim(0).extent(), bytes_of(subject.reducer())).merge(merged);
    return merged.output;
  }
};

struct FinishGenerator : KernelGenerator<FinishGenerator, parameters::Finish> {
  Func join(Inputs& in) {
    const Elements elements = subject.elements();
    Map result =
        finish(subject.reducer(), {in.state.begin(), in.state.end()}, {in.begin, in.end},
               in.positions, cast(elements.bits_type(), in.fill), !elements.has(core::kNoFill));
    const Expr width = width_of(result.output.output_buffer());
    for (Halide::ImageParam& plane : in.state) plane.dim(1).set_stride(width);
    schedule_for(width, bytes_of(subject.reducer())).map(result);
    return result.output;
  }
};

// The copy, or the states, are updated in place.
struct ScatterGenerator : RowGenerator<ScatterGenerator, parameters::Scatter> {
  Func join(Inputs& in) {
    const Reducer reducer = is(core::Stage::scatter) ? subject.copy_reducer() : subject.reducer();
    const Expr width = rows_of(in.data, true);
    Schedule& how = schedule_for(width, bytes_of(reducer));
    const auto lifted = [&](const Expr& x, const Expr& row) {
      return reducer.lift(in.data(x, row));
    };
    Scatter copy = scatter(
        reducer, {lifted, in.ids, in.data.dim(1).extent(), in.base, in.segments, in.fresh != 0},
        how.scatter_form());
    rows_of(copy.output.output_buffer());
    copy.output.output_buffer().dim(0).set_extent(width).dim(1).set_stride(width);
    how.scatter(copy);
    return copy.output;
  }
};

// Both sides are flat: a row of `copies` is a stretch of one whole copy.
struct CollectGenerator : KernelGenerator<CollectGenerator, parameters::Collect> {
  Func join(Inputs& in) {
    Schedule& how = schedule_for(in.copies[0].dim(0).extent(), bytes_of(subject.copy_reducer()));
    Fold state = fold(collect(subject.copy_reducer(), subject.reducer(),
                              {in.copies.begin(), in.copies.end()}, in.copies[0].dim(1).extent()),
                      how.lanes());
    how.fold(state);
    return state.output;
  }
};

}  // namespace segfold::gen

// A formula's stage as the lift of the algorithms in segment.hpp. Each kernel makes output(x, item)
// for any part of the items.
//
// A dense reduction is cut at the multiples of a chunk, and each chunk makes a copy of the states.
#pragma once

#include "generators/algorithms/expression.hpp"
#include "generators/algorithms/segment.hpp"

namespace segfold::gen {

// What a schedule asks of the algorithms.
struct StageForm {
  int chunk;
  Lanes lanes;          // of a fold, but its threads are a map's too
  ScatterForm scatter;  // of a scatter
};

// core::parameters::Stage says what these are.
struct StageInput {
  Halide::Func index, begin, end, ids;
  Halide::Expr indexed, count, first, fresh;
};

// A map, unless it has one of the others.
struct StageKernel : Map {
  std::optional<Fold> fold;
  std::optional<Scatter> scatter;
  std::vector<Nested> nested;
};

class StageAlgorithm {
 public:
  StageAlgorithm(const Sources& sources, size_t number, StageInput input);

  // A map's elements, or the states of heads, tails or chunks.
  [[nodiscard]] StageKernel main(const StageForm& form) const;
  // The results of segments, whose tails have these states.
  [[nodiscard]] StageKernel complete(const StageForm& form, const Planes& tails,
                                     const Halide::Expr& count) const;
  [[nodiscard]] StageKernel scatter(const StageForm& form) const;
  // The state of each position, as an item.
  [[nodiscard]] StageKernel lift() const;
  // The results of any states.
  [[nodiscard]] StageKernel finish(const Planes& states) const;

  // Of a scan: each position's labelled state, and its result once that has advanced. A state with
  // another label counts as none.
  [[nodiscard]] StageKernel scan_lift() const;
  [[nodiscard]] Halide::Expr scanned(const Planes& states, const Halide::Expr& x,
                                     const Halide::Expr& position) const;

  // With `long_chain`, for a scatter's copies.
  [[nodiscard]] Reducer reducer(bool long_chain = false) const;
  [[nodiscard]] Halide::Expr row_at(const Halide::Expr& position) const {
    return rows_.at(position);
  }
  // Whether a state is the result.
  [[nodiscard]] bool is_plain() const;

 private:
  [[nodiscard]] FormulaReducer own_reducer(formula::Id id, bool long_chain = false) const;
  // The states of all its reductions, one after the other, without these conditions.
  [[nodiscard]] State lifted(const Scope& here, const formula::Mask& but = {}) const;
  [[nodiscard]] Halide::Expr stored(const Halide::Expr& value) const;
  [[nodiscard]] Scope scope(StageKernel& kernel, const Halide::Expr& x,
                            const Halide::Expr& item) const;
  [[nodiscard]] Halide::Expr segments() const {
    return sources_.as_bound(sources_.product(launched_.items));
  }
  [[nodiscard]] Halide::Expr label_of(const Halide::Expr& row) const;
  void take_position(Scope& here, const Halide::Expr& position) const;
  [[nodiscard]] StageKernel map(int threads) const;
  [[nodiscard]] StageKernel over_segments(const StageForm& form, bool may_be_tail) const;
  [[nodiscard]] Reducer in_vectors(Reducer reducer) const;
  [[nodiscard]] int nested_lanes() const;
  [[nodiscard]] StageKernel over_rows(const StageForm& form) const;

  const Sources& sources_;
  const formula::Stage& stage_;
  const formula::Value& value_;  // its first reduction, if it has any
  const core::Recipe::Stage& launched_;
  StageInput input_;
  Rows rows_;
};

}  // namespace segfold::gen

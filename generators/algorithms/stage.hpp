// The kernels of a formula's stage. Each makes output(x, item) for any part of the items.
//
// A reduction is cut at the multiples of a chunk. A segment has a head and tails, as in
// segment.hpp. A dense reduction has only tails: the same number for each item.
#pragma once

#include "generators/algorithms/expression.hpp"
#include "generators/algorithms/segment.hpp"

namespace segfold::gen {

// What a schedule asks of the algorithms.
struct StageForm {
  int chunk;
  int lanes = 1;             // of a nested reduction
  bool interleaved = false;  // a dense reduction's tails take rows in turn, and not a stretch each
  bool skips_rows = false;   // a row that is padding is branched past, and not masked
  bool has_blocks = false;   // tails are merged core::kBlockOfTails at a time before the finish
};

// core::parameters::Stage says what these are.
struct StageInput {
  Halide::Func offsets, order;
  Halide::Expr indexed, tails, base;
};

struct StageKernel : Map {
  std::optional<Fold> fold;     // if it has one, that has the variables and the output
  Halide::Func owner{"owner"};  // (item): the segment or result that it is a part of
  std::vector<Nested> nested;
};

class StageAlgorithm {
 public:
  StageAlgorithm(const Sources& sources, size_t number, const StageForm& form, StageInput input);

  // A map's elements, or the states of heads or tails.
  [[nodiscard]] StageKernel main() const;
  // The state of each block of tails.
  [[nodiscard]] StageKernel merge(const Planes& tails) const;
  // The blocks follow the tails, of which there are input.tails, or else none.
  [[nodiscard]] StageKernel finish(const Planes& heads, const Planes& tails,
                                   const Halide::Expr& held) const;

  // In place of those: the states that input.tails rows from input.base make, with one more item
  // for dropped rows; and the result of input.tails such copies.
  [[nodiscard]] StageKernel scatter() const;
  [[nodiscard]] StageKernel collect(const Planes& copies) const;

  // Whether a head, or an item's only tail, needs no finish.
  [[nodiscard]] bool is_plain() const;
  [[nodiscard]] State identity(bool long_chain = false) const {
    return reducer(long_chain).identity;
  }
  [[nodiscard]] Halide::Expr row_at(const Halide::Expr& position) const;

 private:
  [[nodiscard]] FormulaReducer own_reducer(bool long_chain) const;
  [[nodiscard]] Reducer reducer(bool long_chain) const;
  [[nodiscard]] Halide::Expr stored(const Halide::Expr& value) const;
  [[nodiscard]] Scope scope(StageKernel& kernel, const Halide::Expr& x, const Halide::Expr& item,
                            int lanes) const;
  void take_row(Scope& here, const Halide::Expr& row) const;
  [[nodiscard]] Range positions_of(const Halide::Expr& segment) const;
  [[nodiscard]] Halide::Expr tails_of_each() const;
  [[nodiscard]] StageKernel map() const;
  [[nodiscard]] StageKernel over_segments() const;
  [[nodiscard]] StageKernel over_rows() const;

  const Sources& sources_;
  const formula::Stage& stage_;
  const formula::Value& value_;
  const core::Recipe::Stage& launched_;
  StageForm form_;
  StageInput input_;
  Halide::Expr rows_;
};

}  // namespace segfold::gen

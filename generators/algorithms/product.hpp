// The kernel of a stage that is a matrix product. Each element adds its terms in order, by fused
// multiply-adds, so its bits follow from no tile.
#pragma once

#include "generators/algorithms/expression.hpp"

namespace segfold::gen {

// The accumulators that are in registers at once. A tile that would pass an end is moved back.
struct ProductTile {
  int lanes, vectors, lines;
};

struct ProductInput {
  // Of a nest whose rows come by their segments: the row at a position.
  std::function<Halide::Expr(const Halide::Expr& position)> row_at;
  Halide::Type state;  // of a reduction's chunk
  bool fuses;          // the processor can
};

// What makes the result with one size of tile.
struct ProductPass {
  ProductTile tile;
  Halide::RDom place;  // of its update of the output: lane, vector and line, and then the tile
  Halide::Func sum;    // (lane, vector, line, ...), with one update over `steps`
  Halide::RDom steps;
  // Where a term that is left out could spoil a sum, a tile that has a NaN is made again.
  Halide::Func has_nan, careful;
  Halide::RDom probe, careful_steps;
  // A sum that may be long is cut into pieces, which are added in float64.
  Halide::Func total;
  Halide::RDom pieces;
};

struct ProductKernel {
  Halide::Var lane{"lane"}, vector{"vector"}, line{"line"};
  Halide::Func output{"output"};  // (x, item), with an update for each pass
  std::vector<ProductPass> passes;
};

// It makes whole rows: a map's elements, or the sums of a dense reduction's chunks. The first of
// the tiles that the columns fill serves a call.
ProductKernel product(const Sources& sources, size_t stage, const ProductInput& input,
                      const std::vector<ProductTile>& tiles);

}  // namespace segfold::gen

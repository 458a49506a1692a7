#include "schedules/cpu/product.hpp"

#include "generators/algorithms/functions.hpp"

namespace segfold::gen {
namespace {

using Halide::MemoryType;

constexpr int kMostTileLines = 8;  // each may need a register for its address
constexpr int kSumsInFlight = 8;   // that hide the latency of a multiply-add
constexpr int64_t kManyLines = 840;

struct ProductShape {
  std::optional<int64_t> lines, columns;  // if they are constants
  bool shares;
  Halide::Type type;
};

// The one with the fewest cycles. A core does as many loads in a cycle as multiply-adds.
ProductTile best_tile(const ProductShape& shape, int lanes, int64_t columns, int registers) {
  const auto count = [](int64_t total, int size) { return (total + size - 1) / size; };
  ProductTile best{};
  std::pair<int64_t, int64_t> least(INT64_MAX, 0);
  for (int vectors = 1; vectors <= 4; ++vectors) {
    for (int lines = 1; lines <= kMostTileLines && (lines + 1) * vectors < registers; ++lines) {
      const int64_t tiles =
          count(columns, lanes * vectors) * count(shape.lines.value_or(kManyLines), lines);
      const int loads = lines + vectors * (shape.shares ? 1 : lines);
      const std::pair cost(tiles * std::max({lines * vectors, loads, kSumsInFlight}),
                           tiles * loads);
      if (cost < least) std::tie(least, best) = std::pair(cost, ProductTile{lanes, vectors, lines});
    }
  }
  return best;
}

std::vector<ProductTile> tiles_for(const ProductShape& shape, const Halide::Target& target) {
  int lanes = target.natural_vector_size(shape.type);
  const int registers = target.natural_vector_size<uint8_t>() == 64 ? 32 : 16;
  if (!shape.columns)
    return {best_tile(shape, lanes, int64_t{2} * lanes, registers), best_tile(shape, 1, 1, 16)};
  while (lanes > *shape.columns) lanes /= 2;
  return {best_tile(shape, lanes, *shape.columns, registers)};
}

void schedule_pass(ProductKernel& kernel, int number) {
  ProductPass& pass = kernel.passes[number];
  const auto in_registers = [&](Halide::Stage stage, const auto& lane, const auto& vector,
                                const auto& line) {
    stage.vectorize(lane).unroll(vector).unroll(line).never_partition_all();
  };
  const auto hold = [&](Halide::Func& tile, const Halide::LoopLevel& level,
                        const Halide::RDom& steps) {
    tile.compute_at(level)
        .bound(kernel.lane, 0, pass.tile.lanes)
        .bound(kernel.vector, 0, pass.tile.vectors)
        .bound(kernel.line, 0, pass.tile.lines)
        .store_in(MemoryType::Stack);
    in_registers(tile, kernel.lane, kernel.vector, kernel.line);
    std::vector<Halide::VarOrRVar> order = {kernel.lane, kernel.vector, kernel.line};
    for (int d = 0; d < steps.dimensions(); ++d) order.emplace_back(steps[d]);
    return order;
  };
  in_registers(kernel.output.update(number).allow_race_conditions(), pass.place[0], pass.place[1],
               pass.place[2]);
  Halide::LoopLevel level(kernel.output, pass.place[3]);
  if (pass.total.defined()) {
    const auto order = hold(pass.total, level, pass.pieces);
    in_registers(pass.total.update().reorder(order), kernel.lane, kernel.vector, kernel.line);
    level = Halide::LoopLevel(pass.total, pass.pieces.x);
  }
  const auto order = hold(pass.sum, level, pass.steps);
  in_registers(pass.sum.update().reorder(order), kernel.lane, kernel.vector, kernel.line);
  if (!pass.careful.defined()) return;
  pass.has_nan.compute_at(level).update().atomic().vectorize(pass.probe.x);
  auto careful = hold(pass.careful, level, pass.careful_steps);
  pass.careful.update().reorder(careful).vectorize(kernel.lane).never_partition_all();
}

}  // namespace

Halide::Func tiled_product(const Sources& sources, size_t stage, ProductInput input,
                           const Halide::Target& target) {
  input.fuses = target.arch != Halide::Target::X86 || target.natural_vector_size<float>() > 4;
  const formula::Graph& graph = sources.graph();
  const formula::Stage& own = sources.staged.stages[stage];
  const ProductShape shape{graph.constant_size(own.product->lines),
                           graph.constant_size(own.product->columns), own.product->shares,
                           value_type(graph[own.value].type)};
  ProductKernel kernel = product(sources, stage, input, tiles_for(shape, target));
  for (int pass = 0; pass < std::ssize(kernel.passes); ++pass) schedule_pass(kernel, pass);
  return kernel.output;
}

}  // namespace segfold::gen

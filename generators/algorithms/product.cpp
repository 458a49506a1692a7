#include "generators/algorithms/product.hpp"

#include "generators/algorithms/elements.hpp"
#include "generators/algorithms/functions.hpp"

namespace segfold::gen {
namespace {

using formula::Axes;
using Halide::Expr;
using Halide::Func;
using Halide::RDom;
using Halide::Var;

class ProductAlgorithm {
 public:
  ProductAlgorithm(const Sources& sources, size_t number)
      : sources_(sources),
        graph_(sources.graph()),
        stage_(sources.staged.stages[number]),
        launched_(sources.staged.recipe.stages[number]),
        sum_(graph_[stage_.value]),
        term_(graph_[sum_.operands[0]]),
        others_(stage_.product->others),
        lines_(stage_.product->lines),
        columns_(stage_.product->columns) {}

  ProductKernel run(const ProductInput& input, const std::vector<ProductTile>& tiles) && {
    input_ = input;
    const core::Type type = sources_.staged.recipe.tensors[launched_.tensor].type;
    const Elements elements(type, Expr(), sources_.native_half);
    const Var x("x"), item("item");
    kernel_.output(x, item) = Halide::undef(is_map() ? elements.bits_type() : input.state);
    const auto items = kernel_.output.output_buffer().dim(1);
    // A map's items are its lines. A chunk has all of them.
    first_ = is_map() ? items.min() : 0;
    count_ = is_map() ? items.extent() : size(others_) * size(lines_);
    Expr is_served = Halide::Internal::const_false();
    for (const ProductTile& tile : tiles) {
      const Expr fills = size(columns_) >= tile.lanes;
      const Expr first = first_ / size(lines_);
      ProductPass& pass = kernel_.passes.emplace_back(ProductPass{tile});
      pass.place = RDom({{0, tile.lanes},
                         {0, tile.vectors},
                         {0, tile.lines},
                         {0, pieces(size(columns_), tile.lanes * tile.vectors)},
                         {0, pieces(min(count_, size(lines_)), tile.lines)},
                         {others_.empty() ? 0 : first,
                          others_.empty() ? 1 : (first_ + count_ - 1) / size(lines_) + 1 - first},
                         {is_map() ? 0 : items.min(),
                          Halide::Internal::simplify(
                              select(fills && !is_served, is_map() ? 1 : items.extent(), 0))}});
      is_served = is_served || fills;
      std::vector<Expr> at;
      for (int d = 0; d < pass.place.dimensions(); ++d) at.emplace_back(pass.place[d]);
      const Expr value = total(pass, at);
      const auto [column, line] = element(tile, at);
      const Expr row = at[kOther] * size(lines_) + line;
      if (is_map()) {
        kernel_.output(column, row) = elements.to_bits(cast(value_type(sum_.type), value));
      } else {
        kernel_.output(row * size(columns_) + column, at[kChunk]) = cast(input.state, value);
      }
    }
    return std::move(kernel_);
  }

 private:
  // What names an accumulator.
  enum Coordinate : uint8_t { kLane, kVector, kLine, kAcross, kDown, kOther, kChunk, kPiece };

  [[nodiscard]] bool is_map() const { return stage_.rows.empty(); }
  [[nodiscard]] Expr size(const Axes& axes) const {
    return sources_.product(graph_.extents_of(axes));
  }

  // Its column and its line.
  [[nodiscard]] std::pair<Expr, Expr> element(const ProductTile& tile,
                                              const std::vector<Expr>& at) const {
    const Expr start = (at[kAcross] * tile.vectors + at[kVector]) * tile.lanes;
    const Expr before = first_ - at[kOther] * size(lines_);
    const Expr begin = others_.empty() ? before : max(before, 0);
    const Expr end = min(before + count_, size(lines_));
    return {min(start, size(columns_) - tile.lanes) + at[kLane],
            begin + min(at[kDown] * tile.lines + at[kLine], end - begin - 1)};
  }

  // The one reduced axis, beside the rows, that may be long. A piece has this many of it.
  [[nodiscard]] std::optional<std::pair<int, int>> long_axis() const {
    const Axes inner = formula::without(sum_.over, stage_.rows);
    const std::optional<int> axis = graph_.long_axis(inner);
    if (!axis) return std::nullopt;
    const int64_t beside = graph_.constant_size(formula::without(inner, {*axis})).value() *
                           (is_map() ? 1 : stage_.product->chunk);
    return {{*axis, static_cast<int>(std::max<int64_t>(formula::kLongestProduct / beside, 1))}};
  }

  // Gives `sum` its terms, or with `is_wanted` only those that count, and only where that holds.
  RDom add_terms(Func& sum, const ProductTile& tile, const std::vector<Var>& names,
                 const Expr& is_wanted = {}) {
    const std::vector<Expr> at(names.begin(), names.end());
    const auto [column, line] = element(tile, at);
    Scope here(sources_, stage_, formula::kNestedLanes, nested_);
    here.bind(columns_, column);
    here.bind(others_, at[kOther]);
    here.bind(lines_, line);
    if (formula::contains(stage_.items, stage_.block)) {
      const Expr position = sources_.first_row + here.position(stage_.block);
      here.bind(stage_.nest_rows, stage_.is_in_order ? input_.row_at(position) : position);
    }

    // The last axis runs fastest.
    const Axes axes(sum_.over.rbegin(), sum_.over.rend());
    const auto cut = long_axis();
    Halide::Region region;
    std::vector<Expr> firsts;
    for (const int axis : axes) {
      const bool is_chunked = formula::contains(stage_.rows, axis);
      const bool is_cut = cut && cut->first == axis;
      const int most = is_chunked ? stage_.product->chunk : is_cut ? cut->second : 0;
      region.emplace_back(0, most > 0 ? most : size({axis}));
      firsts.push_back(at[is_chunked ? kChunk : kPiece] * most);
    }
    RDom steps(region);
    for (int d = 0; d < steps.dimensions(); ++d) {
      if (!is_const_zero(Halide::Internal::simplify(firsts[d])))
        steps.where(steps[d] < size({axes[d]}) - firsts[d]);
      here.bind({axes[d]}, unsafe_promise_clamped(firsts[d] + steps[d], 0, size({axes[d]}) - 1));
    }
    formula::Mask skips = sum_.mask();
    const formula::Mask zeros = graph_.take_along(skips, sum_.axes);
    if (is_wanted.defined()) steps.where(is_wanted);
    if (!skips.empty()) steps.where(here.holds(skips));

    const Expr a = here.value(term_.operands[0]);
    const Expr b = here.value(term_.operands[1]);
    sum(names) = Halide::Internal::make_zero(a.type());
    const Expr before = sum(names);
    Expr after = input_.fuses
                     ? Halide::Internal::Call::make(
                           a.type(), a.type().bits() == 64 ? "llvm.fma.f64" : "llvm.fma.f32",
                           {a, b, before}, Halide::Internal::Call::PureExtern)
                     : a * b + before;
    if (is_wanted.defined()) {
      const Expr counts = here.holds(zeros);
      after = select(term_.is(formula::Function::scale) ? counts && a != 0 : counts, after, before);
    }
    sum(names) = Halide::Internal::common_subexpression_elimination(after);
    return steps;
  }

  // A term that is left out has a factor of 0, so it changes a sum only by making it NaN, or by
  // making -0 of it +0.
  Expr piece(ProductPass& pass, const std::vector<Expr>& at) {
    std::vector<Var> names = {kernel_.lane, kernel_.vector, kernel_.line};
    names.resize(at.size());
    pass.sum = Func("sum");
    pass.steps = add_terms(pass.sum, pass.tile, names);
    if (term_.is(formula::Function::multiply) &&
        !formula::overlap(graph_.axes_of(sum_.mask()), sum_.axes))
      return pass.sum(at);

    const std::vector<Var> whole(names.begin() + kAcross, names.end());
    std::vector<Expr> each(names.begin(), names.end());
    each[kLane] = pass.probe = RDom(0, pass.tile.lanes);
    Expr all;
    for (int k = 0; k < pass.tile.vectors * pass.tile.lines; ++k) {
      each[kVector] = k % pass.tile.vectors;
      each[kLine] = k / pass.tile.vectors;
      all = all.defined() ? all + pass.sum(each) : pass.sum(each);
    }
    pass.has_nan = Func("has_nan");
    pass.has_nan(whole) = 0;
    pass.has_nan(whole) = max(pass.has_nan(whole), select(all != all, 1, 0));
    pass.careful = Func("careful");
    pass.careful_steps = add_terms(pass.careful, pass.tile, names, pass.has_nan(whole) != 0);
    const Expr value = select(pass.has_nan(std::vector(at.begin() + kAcross, at.end())) != 0,
                              pass.careful(at), pass.sum(at));
    return select(value == 0, Halide::Internal::make_zero(value.type()), value);
  }

  Expr total(ProductPass& pass, std::vector<Expr> at) {
    const auto cut = long_axis();
    if (!cut) {
      at.emplace_back(0);
      return piece(pass, at);
    }
    std::vector<Var> names = {kernel_.lane, kernel_.vector, kernel_.line};
    names.resize(at.size());
    pass.pieces = RDom(0, pieces(size({cut->first}), cut->second));
    std::vector<Expr> each(names.begin(), names.end());
    each.emplace_back(pass.pieces);
    pass.total = Func("total");
    pass.total(names) = Expr(0.0);
    pass.total(names) = pass.total(names) + Halide::cast<double>(piece(pass, each));
    return pass.total(at);
  }

  const Sources& sources_;
  const formula::Graph& graph_;
  const formula::Stage& stage_;
  const core::Recipe::Stage& launched_;
  const formula::Value& sum_;
  const formula::Value& term_;
  Axes others_, lines_, columns_;
  ProductInput input_;
  Expr first_, count_;  // of the lines that a launch makes, over all the other axes
  std::vector<Nested> nested_;
  ProductKernel kernel_;
};

}  // namespace

ProductKernel product(const Sources& sources, size_t stage, const ProductInput& input,
                      const std::vector<ProductTile>& tiles) {
  return ProductAlgorithm(sources, stage).run(input, tiles);
}

}  // namespace segfold::gen

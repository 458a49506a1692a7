// Finds the sums that are matrix products, and writes each as a sum of one product of two values.
#include "generators/formula/graph/passes.hpp"

namespace segfold::formula {
namespace {

// Less than this leaves a tile of registers too little to share.
constexpr double kLeastSide = 4, kLeastArea = 64, kLeastTerms = 8;
constexpr int64_t kMostTermsForEachRow = 64;
constexpr size_t kMostFactors = 32;

class ProductFinder {
 public:
  ProductFinder(Graph& graph, Id id)
      : graph_(graph), sum_(graph[id]), term_(sum_.operands[0]), mask_(sum_.mask()) {}

  std::optional<Id> run() && {
    take_inner_sum();
    if (graph_.typical_size(sum_.over) < kLeastTerms || !find_sides()) return std::nullopt;
    Value term = graph_[term_];
    if (term.is(Function::multiply)) {
      Sides sides = {-1, -1};
      if (!split(term_, sides) || contains(sides, -1)) return std::nullopt;
      term.operands.assign(sides.begin(), sides.end());
    }
    const auto right = std::ranges::find_if(term.operands, [&](Id id) { return has(id, right_); });
    if (right == term.operands.end()) return std::nullopt;
    const auto left = term.operands.begin() + (right == term.operands.begin());
    if (has(*right, left_) || has(*left, right_)) return std::nullopt;
    // A condition on the reduced axes alone skips a step. Any other puts zeros in one side.
    std::map<Id*, Mask> zeros;
    for (const Id condition : mask_) {
      const bool is_right = has(condition, right_);
      if (is_right && has(condition, left_)) return std::nullopt;
      if (!is_subset(graph_[condition].axes, sum_.over))
        zeros[&*(is_right ? right : left)].push_back(condition);
    }
    for (Id* side : {&*left, &*right}) *side = with_zeros(*side, zeros[side]);
    term.is_tiled = sum_.is_tiled = true;
    sum_.operands = joined({graph_.add(term)}, mask_);
    return graph_.add(sum_);
  }

 private:
  using Sides = std::array<Id, 2>;

  [[nodiscard]] bool has(Id id, const Axes& axes) const { return overlap(graph_[id].axes, axes); }

  // A sum over rows of a sum for each row, as a weight's gradient is where rows have parts.
  void take_inner_sum() {
    const Value& inner = graph_[term_];
    if (!is_plain_sum(inner) || inner.is_grouped() || !graph_.long_axis(sum_.over) ||
        overlap(inner.over, joined(sum_.over, graph_.axes_of(mask_))))
      return;
    const std::optional<int64_t> terms = graph_.constant_size(inner.over);
    if (terms ? *terms > kMostTermsForEachRow : !is_weight_like(graph_, sum_)) return;
    if (!terms && inner.over.size() > 1) return;
    sum_.over = joined(sum_.over, inner.over);
    mask_ = joined(mask_, inner.mask());
    term_ = inner.operands[0];
  }

  // The right side is what varies along the last axis. The left has the axes that it lacks.
  bool find_sides() {
    const Value& term = graph_[term_];
    if (!term.is(Function::multiply) && !term.is(Function::scale)) return false;
    std::vector<Id> open = term.operands, left, right;
    for (size_t k = 0; k < open.size(); ++k) {
      const Value& factor = graph_[open[k]];
      if (!has(open[k], {sum_.axes.back()})) {
        left.push_back(open[k]);
      } else if (factor.is(Function::multiply) && open.size() < kMostFactors) {
        open = joined(open, factor.operands);
      } else {
        right.push_back(open[k]);
      }
    }
    for (const Id condition : mask_) {
      if (!is_subset(graph_[condition].axes, sum_.over))
        (has(condition, {sum_.axes.back()}) ? right : left).push_back(condition);
    }
    left_ = without(graph_.axes_of(left), joined(graph_.axes_of(right), sum_.over));
    right_ = without(graph_.axes_of(right), joined(graph_.axes_of(left), sum_.over));
    if (!is_subset(sum_.over, graph_.axes_of(left)) ||
        !is_subset(sum_.over, graph_.axes_of(right)) || !contains(right_, sum_.axes.back()))
      return false;
    const double rows = graph_.typical_size(left_);
    const double columns = graph_.typical_size(right_);
    if (left_.empty()) return right.size() == 1 && is_chosen(right[0]) && columns >= kLine;
    return std::min(rows, columns) >= kLeastSide && rows * columns >= kLeastArea;
  }

  // A matrix from a table, which an id picks for the whole sum.
  [[nodiscard]] bool is_chosen(Id id) const {
    const Value& value = graph_[id];
    if (value.kind != Value::Kind::read) return false;
    std::vector<Id> ids(value.operands.begin() + 1, value.operands.end());
    std::erase_if(ids, [&](Id place) { return graph_[place].kind == Value::Kind::axis; });
    const Axes rows = graph_.axes_of(ids);
    return !rows.empty() && !overlap(rows, joined(right_, sum_.over));
  }

  // It opens no product that can stay whole, as other values may share that.
  bool split(Id id, Sides& sides, size_t depth = 0) {
    const bool is_right = has(id, right_);
    const bool is_mixed = left_.empty() ? graph_[id].is(Function::multiply) : has(id, left_);
    if (is_right && is_mixed) {
      return graph_[id].is(Function::multiply) && depth < kMostFactors &&
             split(graph_[id].operands[0], sides, depth + 1) &&
             split(graph_[id].operands[1], sides, depth + 1);
    }
    Id& side = sides.at(is_right);
    side = side < 0 ? id : graph_.call(Function::multiply, {side, id});
    return true;
  }

  // An inner sum that was a product has them already.
  Id with_zeros(Id side, const Mask& mask) {
    const Value& value = graph_[side];
    const bool has_them =
        value.is(Function::where) && graph_.masked(value.operands[1], mask) == side;
    return has_them ? side : graph_.masked(side, mask);
  }

  Graph& graph_;
  Value sum_;
  Id term_;
  Mask mask_;
  Axes left_, right_;  // the result's axes that only one side has
};

}  // namespace

bool is_weight_like(const Graph& graph, const Value& sum) {
  return !graph.extent_of(sum.over[0]).is_column &&
         std::ranges::all_of(sum.axes, [&](int axis) { return graph.extent_of(axis).is_column; });
}

void tile_products(Graph& graph) {
  rewrite(graph, {}, [&](Id id) {
    const Value& value = graph[id];
    if (!is_plain_sum(value) || value.is_grouped() || !is_float(value.type) || value.axes.empty())
      return id;
    return ProductFinder(graph, id).run().value_or(id);
  });
}

}  // namespace segfold::formula

#include "generators/search.hpp"

namespace segfold::gen {

using Halide::cast;
using Halide::Expr;
using Halide::RDom;

Expr SearchOrder::key(const Expr& entry) const {
  if (!elements_.info().is_float()) return elements_.ordered(entry);
  // Moving the keys down by the number of negative NaNs wraps those round to the top.
  const Expr nans = elements_.bits_type().max() ^ elements_.infinity();
  return wrapping_sub(elements_.ordered(entry), nans);
}

Expr SearchOrder::last_equal(const Expr& query) const {
  if (!elements_.info().is_float()) return key(query);
  const Halide::Type type = elements_.bits_type();
  return select(elements_.is_nan(query), type.max(),
                key(select(elements_.is_zero(query), cast(type, 0), query)));
}

Expr SearchOrder::first_equal(const Expr& query) const {
  if (!elements_.info().is_float()) return key(query);
  const Expr negative_zero = elements_.bits_type().min();
  return key(select(elements_.is_nan(query), elements_.infinity() | 1, elements_.is_zero(query),
                    negative_zero, query));
}

Expr SearchOrder::threshold(const Expr& query) const {
  const Expr below = wrapping_sub(first_equal(query), cast(elements_.bits_type(), 1));
  return select(elements_.has(core::kReversed), below, last_equal(query));
}

Expr SearchOrder::is_first(const Expr& query) const {
  return elements_.has(core::kReversed) && key(query) == elements_.bits_type().min();
}

void count_by_halving(Halide::FuncRef before, RDom& step, const Expr& length,
                      const std::function<Expr(const Expr& entry)>& probe) {
  // After k steps the answer is at most ceil(length / 2^k) past `before`; the last step settles it.
  step = RDom(0, select(length > 0, 33 - count_leading_zeros(length - 1), 0), "step");
  const Expr half = max((((length - 1) >> cast<uint32_t>(step)) + 1) / 2, 1);
  before = 0;
  const Expr entry = unsafe_promise_clamped(before + (half - 1), 0, length - 1);
  before += select(probe(entry), half, 0);
}

namespace {

template <class Count>
Search search_by(const SearchOrder& order, const SearchInput& input, Count count) {
  Search search;
  const Halide::Var &x = search.x, &item = search.item;
  search.threshold(x, item) = order.threshold(input.queries(x, item));
  count(search.before(x, item), search.step, input.length, [&](const Expr& entry) {
    return order.key(input.table(entry, item)) <= search.threshold(x, item);
  });
  search.output(x, item) =
      cast(input.result, select(order.is_first(input.queries(x, item)), 0, search.before(x, item)));
  return search;
}

void count_each(Halide::FuncRef before, RDom& step, const Expr& length,
                const std::function<Expr(const Expr& entry)>& probe) {
  // Counting down from the length takes one comparison and one addition of its mask.
  step = RDom(0, length, "step");
  before = length;
  before += select(probe(step), 0, -1);
}

}  // namespace

Search bisect(const SearchOrder& order, const SearchInput& input) {
  return search_by(order, input, count_by_halving);
}

Search compare(const SearchOrder& order, const SearchInput& input) {
  return search_by(order, input, count_each);
}

}  // namespace segfold::gen

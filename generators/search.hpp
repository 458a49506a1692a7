// Sorted search. The answer is always the number of table entries that stand before the query.
#pragma once

#include "generators/elements.hpp"
#include "generators/segment.hpp"

namespace segfold::gen {

// The order of search: NaN last, and -0 equal to +0. All the care goes into the query's threshold,
// which is made once, so that each probe costs little.
class SearchOrder {
 public:
  explicit SearchOrder(Elements elements) : elements_(std::move(elements)) {}

  [[nodiscard]] Halide::Expr key(const Halide::Expr& entry) const;
  // The greatest key of an entry equal to the query.
  [[nodiscard]] Halide::Expr last_equal(const Halide::Expr& query) const;
  // An entry stands before the query if its key is at most this...
  [[nodiscard]] Halide::Expr threshold(const Halide::Expr& query) const;
  // ...unless no entry can, which no threshold expresses.
  [[nodiscard]] Halide::Expr is_first(const Halide::Expr& query) const;

 private:
  [[nodiscard]] Halide::Expr first_equal(const Halide::Expr& query) const;

  Elements elements_;
};

struct SearchInput {
  Halide::Func table;  // (entry, item)
  Halide::Expr length;
  Halide::Func queries;  // (x, item)
  Halide::Type result;
};

struct Search : Update {
  Halide::Func threshold{"threshold"};
  Halide::Func before{"before"};  // has the update over `step`
};

// Halves the range of every query together, a level at a time and without a branch. It stays inside
// the table even if that is not sorted.
Search bisect(const SearchOrder& order, const SearchInput& input);

// Compares with every entry.
Search compare(const SearchOrder& order, const SearchInput& input);

// Evaluates `before` for a bisection of `length` entries, of which `probe` says if one counts.
void count_by_halving(Halide::FuncRef before, Halide::RDom& step, const Halide::Expr& length,
                      const std::function<Halide::Expr(const Halide::Expr& entry)>& probe);

}  // namespace segfold::gen

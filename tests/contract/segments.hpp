// One segment reduction, asked for in each of the ways that the operators offer.
#pragma once

#include <array>
#include <vector>

#include "tests/support/problem.hpp"
#include "tests/support/random.hpp"

namespace segfold::test {

using reference::operator_of;

struct Way {
  Form form;
  bool gather = false;  // through indices
};

inline constexpr std::array<Way, 5> kWays = {
    {{Form::unsorted}, {Form::sorted}, {Form::csr}, {Form::sorted, true}, {Form::csr, true}}};
inline constexpr std::array kReducers = {Reducer::min, Reducer::max, Reducer::sum, Reducer::prod,
                                         Reducer::mean};
inline constexpr std::array kExtremes = {Reducer::min, Reducer::max};

// How consecutive rows divide into segments. The first `before` and last `after` belong to none.
struct Division {
  Extents lengths;
  int64_t before = 0;
  int64_t after = 0;

  [[nodiscard]] int64_t rows() const;
};

// `count` random lengths that add up to `rows`.
Extents cut(int64_t rows, int64_t count, Random& random);

// The rows are moved about as the way allows, but each segment's keep their order. Ids, offsets and
// indices each get either of their types.
Problem segment_problem(Way way, Reducer reducer, const HostTensor& data, const Division& division,
                        Random& random);

}  // namespace segfold::test

// What the reference's two halves share.
#pragma once

#include <cstdint>
#include <iomanip>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "segfold/segfold.h"
#include "tools/reference/element.hpp"

namespace segfold::reference {

// The first segment operators are numbered as five reducers in each of three forms. The later ones,
// and all gradients, are numbered as three forms of each reducer.
enum class Reducer : uint8_t {
  min,
  max,
  sum,
  prod,
  mean,
  var,
  stddev,
  logsumexp,
  first,
  last,
  softmax,
  log_softmax,
  argmin,
  argmax,
  median,
  quantile,
  cumsum,
  rank,
  sizes,
  gather,
};
enum class Form : uint8_t { unsorted, sorted, csr };

inline constexpr std::array kLaterReducers = {
    Reducer::var,    Reducer::stddev, Reducer::logsumexp, Reducer::first,      Reducer::last,
    Reducer::argmin, Reducer::argmax, Reducer::softmax,   Reducer::log_softmax};

// One of the first fifteen.
constexpr bool is_segment_reduction(int32_t op) { return op < SEGFOLD_GROUP_SEGMENTS; }
constexpr bool is_backward(int32_t op) {
  return op >= SEGFOLD_UNSORTED_SEGMENT_MIN_BACKWARD &&
         (op < SEGFOLD_UNSORTED_SEGMENT_MEDIAN || op > SEGFOLD_CSR_SEGMENT_RANK);
}
// Whether reducer_of() and form_of() take it.
constexpr bool has_segments(int32_t op) {
  return is_segment_reduction(op) || (op > SEGFOLD_LOWER_BOUND && op != SEGFOLD_UNIQUE);
}

constexpr Reducer reducer_of(int32_t op) {
  if (is_segment_reduction(op)) return static_cast<Reducer>((op - 1) % 5);
  if (op == SEGFOLD_SEGMENT_SIZES) return Reducer::sizes;
  if (op == SEGFOLD_GATHER_SEGMENTS || op == SEGFOLD_GATHER_SEGMENTS_BACKWARD)
    return Reducer::gather;
  if (op >= SEGFOLD_UNSORTED_SEGMENT_MEDIAN) {
    return static_cast<Reducer>(static_cast<int>(Reducer::median) +
                                (op - SEGFOLD_UNSORTED_SEGMENT_MEDIAN) / 3 % 4);
  }
  if (!is_backward(op)) return kLaterReducers.at((op - SEGFOLD_UNSORTED_SEGMENT_VAR) / 3);
  return static_cast<Reducer>((op - SEGFOLD_UNSORTED_SEGMENT_MIN_BACKWARD) / 3);
}

constexpr Form form_of(int32_t op) {
  if (is_segment_reduction(op)) return static_cast<Form>((op - 1) / 5);
  if (reducer_of(op) >= Reducer::sizes) return Form::unsorted;
  const bool is_ordered = reducer_of(op) >= Reducer::median;
  return static_cast<Form>(
      (op - (is_ordered ? SEGFOLD_UNSORTED_SEGMENT_MEDIAN : SEGFOLD_UNSORTED_SEGMENT_VAR)) % 3);
}

constexpr segfold_operator operator_of(Form form, Reducer reducer, bool backward = false) {
  for (int32_t op = 1; op <= SEGFOLD_CSR_SEGMENT_CUMSUM_BACKWARD; ++op) {
    if (has_segments(op) && reducer_of(op) == reducer && form_of(op) == form &&
        is_backward(op) == backward) {
      return static_cast<segfold_operator>(op);
    }
  }
  throw std::invalid_argument("there is no such operator");
}

constexpr bool is_for_each_row(Reducer reducer) {
  return reducer == Reducer::softmax || reducer == Reducer::log_softmax ||
         reducer == Reducer::cumsum || reducer == Reducer::rank || reducer == Reducer::gather;
}
constexpr bool is_quantile(Reducer reducer) {
  return reducer == Reducer::median || reducer == Reducer::quantile;
}

// Ends a check. `position` counts the output's elements in row-major order.
[[noreturn]] inline void mismatch(const char* output, int64_t position, Number found, Number least,
                                  Number most) {
  std::ostringstream text;
  text << std::setprecision(20) << output << " element " << position << " is " << found
       << ", expected " << least;
  if (!identical(least, most)) text << " to " << most;
  throw std::runtime_error(text.str());
}

template <class Value>
void expect_exactly(const char* output, int64_t position, Value found, Value expected) {
  if (!identical(found, expected)) mismatch(output, position, found, expected, expected);
}

void check_segment_reduction(const segfold_call& call, const segfold_options& options);
void check_grouping(const segfold_call& call);

// Any call with segments, more slowly, and with wider bounds.
void check_columns(const segfold_call& call, const segfold_options& options);
std::vector<int64_t> segments_shape(const segfold_call& call, int index);
void check_unique(const segfold_call& call);

}  // namespace segfold::reference

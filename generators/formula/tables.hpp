// The language's functions and reducers: their names, types and derivatives.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "generators/formula/program.hpp"

namespace segfold::formula {

// Python's precedence, from the loosest.
enum class Level : uint8_t {
  comparison,
  bit_or,
  bit_xor,
  bit_and,
  shift,
  sum,
  product,
  unary,
  power,
  atom
};

// What the common type of the operands becomes.
enum class Typing : uint8_t {
  same,
  arithmetic,  // bool becomes int64
  total,       // bool and integers become int64, but for uint64
  floating,    // bool and integers become the default float
  bitwise,     // a float is a mistake
  whole,       // the same, and bool becomes int64
  truth,       // as `same`, but the result is bool
};

// What an operand gets of the gradient `d`, and so too what its tangent `d` adds to the result's.
// The operands are x, y and z, and the result is r.
struct Partial {
  std::string_view rule = {};  // empty for nothing; `d` stands once
  std::string_view when = {};  // where this is false it is exactly 0
};

struct FunctionInfo {
  Function function;
  std::string_view name;  // empty for a cast, which has its type's
  Level level;            // atom for all that is written as a call
  int arity;              // 0 for any
  Typing typing;
  int cost;  // in additions
  std::array<Partial, 3> partials = {};
  bool gives_bool = false;
  bool is_internal = false;  // no text can name it
};

struct ReducerInfo {
  Reducer reducer;
  std::string_view name;
  Typing typing;
  // What an element x gets, where r is the result. Of the same elements, `centre` is the mean and
  // `top` the greatest, and `others` is the product without x.
  Partial partial = {};
  // What is done to `d` once for each result. `tally` is the sum of that expression over the
  // elements that get anything.
  std::string_view share = {};
  std::string_view tally = {};
  bool skips_to_nan = false;  // under skip_nan, a float result of no elements is NaN
  bool is_internal = false;
  // A scan's derivative is a cumsum of the partials, with this decay. There, r is the scan up to
  // and with x, `before` that without it, and `ties` counts the elements that equal r.
  std::string_view decay = {};
  // Or else it is written out as these statements. One with a reducer is for each group.
  std::string_view means = {};

  [[nodiscard]] bool is_within() const {
    return reducer >= Reducer::softmax && reducer <= Reducer::decayed_sum;
  }
  [[nodiscard]] bool is_scan() const {
    return (reducer >= Reducer::cumsum && reducer <= Reducer::logcumsumexp) ||
           reducer == Reducer::decayed_sum;
  }
  [[nodiscard]] bool gives_position() const {
    return reducer == Reducer::argmin || reducer == Reducer::argmax;
  }
};

std::span<const FunctionInfo> functions();
std::span<const ReducerInfo> reducers();

inline const FunctionInfo& info(Function function) {
  return functions()[static_cast<size_t>(function)];
}
inline const ReducerInfo& info(Reducer reducer) { return reducers()[static_cast<size_t>(reducer)]; }

}  // namespace segfold::formula

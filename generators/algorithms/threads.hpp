// Lets several threads of a GPU share one element of a kernel's output. Halide takes these marks
// for functions that it does not know, and schedules/cuda/ replaces them.
#pragma once

#include "segfold/reducer.hpp"

namespace segfold::gen {

inline constexpr const char* kOwnThread = "segfold_own_thread";
inline constexpr const char* kOfOtherThread = "segfold_of_other_thread";
inline constexpr const char* kSameInVector = "segfold_same_in_vector";
inline constexpr const char* kPowerOfTwo = "exp2";  // as OpenCL calls it

inline Halide::Expr mark(const char* name, const std::vector<Halide::Expr>& arguments) {
  using Halide::Internal::Call;
  return Call::make(arguments[0].type(), name, arguments, Call::PureExtern);
}

// This thread's number among those that share the item. The item keeps it inside their loop.
inline Halide::Expr own_thread(const Halide::Expr& item, int threads) {
  return threads == 1 ? 0 : unsafe_promise_clamped(mark(kOwnThread, {item}), 0, threads - 1);
}

// What the thread has whose number differs in this bit. All must ask.
inline State of_other_thread(State state, int bit) {
  for (Halide::Expr& value : state) value = mark(kOfOtherThread, {value, bit});
  return state;
}

// The value, which is the same for all the columns of a thread. What follows from it is then
// computed once.
inline Halide::Expr same_in_vector(const Halide::Expr& value) {
  return mark(kSameInVector, {value});
}

}  // namespace segfold::gen

#include "generators/algorithms/reducers.hpp"

namespace segfold::gen {

using Halide::cast;
using Halide::Expr;
using Halide::select;

namespace {

template <class Combine>
Reducer monoid(const Expr& identity, Combine combine) {
  return {
      .identity = {identity},
      .lift = [=](const Expr& value) { return State{cast(identity.type(), value)}; },
      .combine = [=](const State& a, const State& b) { return State{combine(a[0], b[0])}; },
      .finish = [](const State& state, const Expr&) { return state[0]; },
  };
}

// Unsigned integers wrap, with the same bits as signed ones would have.
Halide::Type arithmetic_type(const Elements& elements) {
  return elements.info().is_float() ? elements.value_type() : Halide::UInt(elements.info().bits());
}

// An integer that is least for the least element, or when the mode is reversed for the greatest.
Expr key_of(const Elements& elements, const Expr& bits) {
  const Expr reverse = elements.mask(core::kReversed);
  if (!elements.info().is_float()) return elements.ordered(bits) ^ reverse;
  // The same, as one blend and one exclusive or.
  return bits ^ select(bits < 0, wrapping_sub(bits.type().max(), reverse), reverse);
}

Reducer on_bits(const Reducer& of_values, const Elements& elements) {
  Reducer reducer = of_values;
  reducer.lift = [=](const Expr& bits) { return of_values.lift(elements.to_value(bits)); };
  reducer.finish = [=](const State& state, const Expr& count) {
    return elements.to_bits(of_values.finish(state, count));
  };
  return reducer;
}

}  // namespace

Reducer total(Halide::Type type) { return monoid(cast(type, 0), std::plus<Expr>()); }

Reducer least(Halide::Type type) {
  return monoid(type.max(), [](const Expr& a, const Expr& b) { return min(a, b); });
}

// The least of ordered integer keys. Complementing the keys turns it into the greatest.
Reducer extreme(const Elements& elements) {
  const Halide::Type type = elements.bits_type();
  const Expr reverse = elements.mask(core::kReversed);
  Reducer reducer = least(type);
  reducer.lift = [=](const Expr& bits) {
    const Expr key = key_of(elements, bits);
    if (!elements.info().is_float()) return State{key};
    // NaN beats every key, or when skipped loses to every key.
    return State{select(elements.is_nan(bits), type.min() ^ elements.mask(core::kSkipNan), key)};
  };
  reducer.finish = [=](const State& state, const Expr&) {
    return elements.ordered(state[0] ^ reverse);
  };
  // No number's key is the identity, so floats need no count.
  if (elements.info().is_float()) {
    reducer.is_empty = [=](const State& state) { return state[0] == type.max(); };
  }
  return reducer;
}

// The NaNs' keys lie at both ends. Moving all keys by the number at one end wraps them together: at
// the bottom, or when skipped at the top.
Reducer extreme_of_some(const Elements& elements) {
  const Expr nans = elements.bits_type().max() ^ elements.infinity();
  const Expr shift = (nans ^ elements.mask(core::kSkipNan)) - elements.mask(core::kSkipNan);
  Reducer reducer = least(elements.bits_type());
  reducer.lift = [=](const Expr& bits) {
    return State{wrapping_add(key_of(elements, bits), shift)};
  };
  reducer.finish = [=](const State& state, const Expr& count) {
    return extreme(elements).finish({wrapping_sub(state[0], shift)}, count);
  };
  return reducer;
}

Reducer sum(const Elements& elements, bool wide) {
  if (!elements.info().is_float()) return on_bits(total(arithmetic_type(elements)), elements);
  const Halide::Type type = wide ? Halide::Float(64) : elements.value_type();
  Reducer reducer = total(type);
  reducer.finish = [=](const State& state, const Expr& count) {
    return select(elements.has(core::kMean), state[0] / cast(type, count), state[0]);
  };
  return on_bits(reducer, elements);
}

Reducer product(const Elements& elements) {
  return on_bits(monoid(cast(arithmetic_type(elements), 1), std::multiplies<Expr>()), elements);
}

// Any is the greatest byte and all the least, and either is true unless it is zero.
Reducer truth(const Elements& elements) {
  const Expr reverse = cast<uint8_t>(elements.mask(core::kReversed));
  Reducer reducer =
      monoid(cast<uint8_t>(0), [](const Expr& a, const Expr& b) { return max(a, b); });
  reducer.lift = [=](const Expr& bits) { return State{cast<uint8_t>(bits) ^ reverse}; };
  reducer.finish = [=](const State& state, const Expr&) {
    return cast<int8_t>(min(state[0] ^ reverse, 1));
  };
  return reducer;
}

}  // namespace segfold::gen

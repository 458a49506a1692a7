// A plane's new value reads only that plane and later ones, so that a state is right even where it
// is updated in place, plane by plane.
#include "generators/algorithms/formula_reducers.hpp"

#include <cmath>
#include <limits>
#include <numbers>
#include <stdexcept>

#include "generators/algorithms/elementary.hpp"
#include "generators/algorithms/elements.hpp"
#include "generators/algorithms/functions.hpp"
#include "generators/algorithms/threads.hpp"

namespace segfold::gen {
namespace {

using formula::Function;
using Halide::cast;
using Halide::Expr;
using Halide::select;
using Halide::Internal::make_const;

// A reducer before its keywords.
struct Draft : FormulaReducer {
  // Null unless the state shows it.
  std::function<Expr(const State& state)> is_empty = nullptr;
  // The result for nothing. Undefined where the identity finishes as that.
  Expr fill{};
};

// States are stored, and bools cannot be.
Expr storable(const Expr& x) { return x.type().is_bool() ? cast<uint8_t>(x) : x; }

// One plane, which holds a value.
Draft folded(const Expr& identity, const std::function<Expr(const Expr&, const Expr&)>& join) {
  return {{
      .identity = {identity},
      .lift = [=](const Expr& x, const Expr&) { return State{cast(identity.type(), x)}; },
      .combine = [=](const State& a, const State& b) { return State{join(a[0], b[0])}; },
      .finish = [](const State& state) { return state[0]; },
      .is_plain = true,
  }};
}

Draft arithmetic(Function function, int identity, core::Type type) {
  const core::Type held = type == core::Type::boolean ? core::Type::u64 : type;
  return folded(make_const(value_type(held), identity), [=](const Expr& a, const Expr& b) {
    return apply(function, {a, b}, held);
  });
}

// With a last plane that counts the elements.
Draft counted(const Draft& inner, bool long_chain) {
  const Halide::Type type = long_chain ? Halide::Float(64) : Halide::Int(32);
  const auto with = [](State state, const Expr& count) {
    state.push_back(count);
    return state;
  };
  const auto without = [](const State& state) { return State(state.begin(), state.end() - 1); };
  Draft draft = inner;
  draft.identity = with(inner.identity, make_const(type, 0));
  draft.lift = [=](const Expr& x, const Expr& at) {
    return with(inner.lift(x, at), make_const(type, 1));
  };
  draft.combine = [=](const State& a, const State& b) {
    return with(inner.combine(without(a), without(b)), a.back() + b.back());
  };
  draft.finish = [=](const State& state) { return inner.finish(without(state)); };
  draft.is_plain = false;
  draft.counts = true;
  draft.is_empty = [](const State& state) { return state.back() == 0; };
  return draft;
}

Draft mean_of(core::Type type, bool long_chain) {
  Draft draft = counted(arithmetic(Function::add, 0, type), long_chain);
  draft.finish = [](const State& state) { return state[0] / cast(state[0].type(), state[1]); };
  draft.fill = 0;
  return draft;
}

// The least or greatest of integer keys that order as the values do. A NaN's key beats all others,
// and no float has the identity as its key.
Draft extreme_of(bool greatest, core::Type value, core::Type result) {
  const Halide::Type type = value_type(value);
  const auto join = [=](const Expr& a, const Expr& b) { return greatest ? max(a, b) : min(a, b); };
  if (!type.is_float()) return folded(storable(greatest ? type.min() : type.max()), join);

  const Elements floats(type.bits() == 64 ? core::Type::f64 : core::Type::f32, Expr(), false);
  const Halide::Type keys = floats.bits_type();
  const Expr best = greatest ? keys.max() : keys.min();
  const Expr worst = greatest ? keys.min() : keys.max();
  Draft draft = folded(worst, join);
  draft.lift = [=](const Expr& x, const Expr&) {
    return State{select(x != x, best, floats.ordered(floats.to_bits(x)))};
  };
  draft.finish = [=](const State& state) { return floats.to_value(floats.ordered(state[0])); };
  draft.is_plain = false;
  draft.is_empty = [=](const State& state) { return state[0] == worst; };
  const core::TypeInfo& info = core::info(result);
  if (info.is_float()) {
    const int bias = (1 << (info.bits() - info.mantissa_bits - 2)) - 1;
    const double largest = std::ldexp(2 - std::ldexp(1.0, -info.mantissa_bits), bias);
    draft.fill = constant(greatest ? -largest : largest, result);
  }
  return draft;
}

// The position, and its key.
Draft position_of(bool greatest, core::Type value) {
  const Draft keys = extreme_of(greatest, value, value);
  const Expr nowhere = Halide::Int(32).max();
  Draft draft;
  draft.identity = {nowhere, keys.identity[0]};
  draft.lift = [=](const Expr& x, const Expr& at) { return State{at, keys.lift(x, at)[0]}; };
  draft.combine = [=](const State& a, const State& b) {
    const Expr better = greatest ? b[1] > a[1] : b[1] < a[1];
    return State{select(better || (a[1] == b[1] && b[0] < a[0]), b[0], a[0]),
                 keys.combine({a[1]}, {b[1]})[0]};
  };
  draft.finish = [](const State& state) { return state[0]; };
  draft.is_empty = [=](const State& state) { return state[0] == nowhere; };
  draft.fill = -1;
  return draft;
}

Draft truth_of(bool any) {
  Draft draft = extreme_of(any, core::Type::boolean, core::Type::boolean);
  draft.lift = [](const Expr& x, const Expr&) { return State{storable(storable(x) != 0)}; };
  return draft;
}

Draft bits_of() {
  Draft draft = folded(0, std::bit_or<>());
  draft.lift = [](const Expr& x, const Expr& at) { return State{select(x, bit_at(at), 0)}; };
  return draft;
}

// Chan's update of the sum of squared deviations, the mean and the count.
Draft variance_of(int64_t ddof) {
  const Expr zero = make_const(Halide::Float(64), 0);
  Draft draft;
  draft.identity = {zero, zero, zero};
  draft.lift = [=](const Expr& x, const Expr&) {
    const Expr wide = cast<double>(x);
    return State{wide - wide, wide, make_const(Halide::Float(64), 1)};  // an infinity gives NaN
  };
  draft.combine = [=](const State& a, const State& b) {
    const Expr count = a[2] + b[2];
    const Expr distance = b[1] - a[1];
    const Expr step = distance * select(b[2] == 0, zero, b[2] / count);
    const Expr spread = select(a[2] == 0 || b[2] == 0, zero, step * distance * a[2]);
    return State{a[0] + b[0] + spread, a[1] + step, count};
  };
  draft.finish = [=](const State& state) {
    const Expr freedom = state[2] - constant(ddof, core::Type::f64);
    return select(freedom > 0, state[0] / freedom,
                  constant(std::numeric_limits<double>::quiet_NaN(), core::Type::f64));
  };
  draft.is_empty = [](const State& state) { return state[2] == 0; };
  draft.fill = 0;
  return draft;
}

Draft with_root(Draft draft) {
  draft.finish = [inner = draft.finish](const State& state) { return sqrt(inner(state)); };
  draft.is_plain = false;
  return draft;
}

Draft squares_of(core::Type type) {
  Draft draft = arithmetic(Function::add, 0, type);
  draft.lift = [=](const Expr& x, const Expr&) {
    return State{cast(value_type(type), x) * cast(value_type(type), x)};
  };
  return draft;
}

// What some elements add, and what they leave of the sum before them. Nothing spoils a 0.
Draft decayed_sum_of(core::Type type) {
  const Expr zero = constant(0.0, type);
  const auto times = [=](const Expr& a, const Expr& b) {
    return select(a == 0 || b == 0, zero, a * b);
  };
  Draft draft;
  draft.identity = {zero, constant(1.0, type)};
  draft.lift = [=](const Expr& x, const Expr& decay) {
    return State{cast(zero.type(), x), cast(zero.type(), decay)};
  };
  draft.combine = [=](const State& a, const State& b) {
    return State{times(a[0], b[1]) + b[0], times(a[1], b[1])};
  };
  draft.finish = [](const State& state) { return state[0]; };
  return draft;
}

// The sum of e^(x - top), and the greatest element, top. A NaN stays in the sum.
Draft logsumexp_of(core::Type type) {
  const Expr zero = constant(0.0, type);
  const Expr one = constant(1.0, type);
  Draft draft;
  draft.identity = {zero, constant(-std::numeric_limits<double>::infinity(), type)};
  draft.lift = [=](const Expr& x, const Expr&) { return State{one, cast(zero.type(), x)}; };
  draft.combine = [=](const State& a, const State& b) {
    const Expr rises = a[1] < b[1];
    const Expr top = select(rises, b[1], a[1]);
    // Equal infinities have no difference.
    const Expr fall = select(a[1] == b[1], zero, select(rises, a[1], b[1]) - top);
    const Expr lower = select(rises, a[0], b[0]) * elementary::exponential(fall);
    return State{select(rises, b[0], a[0]) + lower, top};
  };
  draft.finish = [](const State& state) { return state[1] + elementary::logarithm(state[0]); };
  draft.is_empty = [](const State& state) { return state[0] == 0; };
  return draft;
}

// A sum of values, each times e^(x - top), before the state of the scores' logsumexp. A score of
// -inf weighs nothing, and one of inf gives NaN.
Draft softmax_sum_of(core::Type type) {
  const Expr zero = constant(0.0, type), one = constant(1.0, type);
  const Expr least = constant(-std::numeric_limits<double>::infinity(), type);
  Draft draft;
  draft.identity = {zero, zero, least};
  draft.lift = [=](const Expr& value, const Expr& x) {
    const Expr weight = select(x == least, zero, x - x + one);
    return State{value, weight, x};
  };
  draft.combine = [=](const State& a, const State& b) {
    const Expr rises = a[2] < b[2];
    const Expr fall = select(a[2] == b[2], zero, -elementary::magnitude(a[2] - b[2]));
    // A GPU's own power errs by no more than the rounding of that difference does.
    const Expr lower = fall.type().bits() == 32
                           ? mark(kPowerOfTwo, {fall * std::numbers::log2e_v<float>})
                           : elementary::exponential(fall);
    const Expr of_a = select(rises, lower, one), of_b = select(rises, one, lower);
    return State{a[0] * of_a + b[0] * of_b, a[1] * of_a + b[1] * of_b, select(rises, b[2], a[2])};
  };
  draft.finish = [=](const State& state) {
    return state[0] * select(state[1] == 0, zero, one / state[1]);
  };
  return draft;
}

// A logsumexp in float64, with a top that is a multiple of 128. Then only the lift takes a power,
// and a scan, which combines each element several times, takes no more. The sums fit in float32.
Draft coarse_logsumexp(core::Type type) {
  const auto real = [](double value) { return constant(value, core::Type::f64); };
  const Halide::Type own = value_type(type);
  Draft draft = logsumexp_of(core::Type::f64);
  draft.lift = [=](const Expr& x, const Expr&) {
    const Expr top = elementary::rounded(x * make_const(own, 0x1p-7)) * 128;
    const Expr power = elementary::exponential(select(x == top, make_const(own, 0), x - top));
    return State{cast<double>(power), cast<double>(top)};
  };
  draft.combine = [=](const State& a, const State& b) {
    const Expr top = select(a[1] < b[1], b[1], a[1]);
    const auto share = [&](const State& each) {
      const Expr below = select(top - each[1] == real(128), real(std::exp(-128.0)), real(0));
      return each[0] * select(each[1] == top, real(1), below);
    };
    return State{share(a) + share(b), top};
  };
  draft.finish = [=](const State& state) {
    return cast(own, state[1]) + elementary::logarithm(cast(own, state[0]));
  };
  return draft;
}

// A product's exponent and mantissa, of which it finishes as one.
Draft split_product(int plane, core::Type type) {
  Draft draft;
  draft.identity = {make_const(Halide::Int(64), 0), constant(1.0, type)};
  draft.lift = [](const Expr& x, const Expr&) {
    return State{elementary::exponent(x), elementary::mantissa(x)};
  };
  draft.combine = [](const State& a, const State& b) {
    const Expr product = a[1] * b[1];
    const Expr carry = elementary::magnitude(product) >= 2;
    return State{a[0] + b[0] + cast<int64_t>(carry), select(carry, product * 0.5F, product)};
  };
  draft.finish = [=](const State& state) { return state[plane]; };
  return draft;
}

Draft adapted(const Reducer& user, bool long_chain) {
  const auto stored = [=](State state) {
    for (Expr& plane : state) plane = storable(plane);
    return state;
  };
  const auto loaded = [=](State state) {
    state.resize(user.identity.size());
    for (size_t i = 0; i < state.size(); ++i) {
      if (user.identity[i].type().is_bool()) state[i] = state[i] != 0;
    }
    return state;
  };
  Draft draft;
  draft.identity = stored(user.identity);
  draft.lift = [=](const Expr& x, const Expr&) { return stored(user.lift(storable(x))); };
  draft.combine = [=](const State& a, const State& b) {
    return stored(user.combine(loaded(a), loaded(b)));
  };
  draft = counted(draft, long_chain);
  draft.finish = [=](const State& state) {
    return user.finish(loaded(state), apply(Function::cast, {state.back()}, core::Type::i32));
  };
  if (user.is_empty) {
    draft.is_empty = [=](const State& state) { return user.is_empty(loaded(state)); };
  }
  return draft;
}

Draft draft_of(const formula::Reduction& reduction, core::Type value, core::Type result,
               bool long_chain, const UserReducers& users) {
  using Kind = formula::Reducer;
  const core::Type wide = long_chain && core::info(value).is_float() ? core::Type::f64 : value;
  switch (reduction.reducer) {
    case Kind::sum:
    case Kind::cumsum: return arithmetic(Function::add, 0, wide);
    case Kind::prod: return arithmetic(Function::multiply, 1, value);
    case Kind::cumprod: return arithmetic(Function::multiply, 1, wide);
    case Kind::min:
    case Kind::cummin: return extreme_of(false, value, result);
    case Kind::max:
    case Kind::cummax: return extreme_of(true, value, result);
    case Kind::decayed_sum: return decayed_sum_of(wide);
    case Kind::mean: return mean_of(wide, long_chain);
    case Kind::var: return variance_of(reduction.ddof);
    case Kind::std: return with_root(variance_of(reduction.ddof));
    case Kind::norm: return with_root(squares_of(wide));
    case Kind::logsumexp: return logsumexp_of(wide);
    case Kind::logcumsumexp: return coarse_logsumexp(value);
    case Kind::argmin: return position_of(false, value);
    case Kind::argmax: return position_of(true, value);
    case Kind::any: return truth_of(true);
    case Kind::all: return truth_of(false);
    case Kind::prod_exponent: return split_product(0, value);
    case Kind::prod_mantissa: return split_product(1, value);
    case Kind::softmax_sum: return softmax_sum_of(value);
    case Kind::bits: return bits_of();
    case Kind::user: {
      const Halide::Type type = value_type(value);
      return adapted(users.at(reduction.user_name)(type.is_bool() ? Halide::UInt(8) : type),
                     long_chain);
    }
    default: throw std::logic_error("a stage has a reducer that only a graph may");
  }
}

}  // namespace

Expr bit_at(const Expr& position) {
  // Halide's bounds of a shifted 1 recurse for ever. It has none for an xor.
  return cast<int32_t>(cast<uint32_t>(1) << (cast<uint32_t>(position % formula::kWordBits) ^ 0));
}

FormulaReducer formula_reducer(const formula::Reduction& reduction, core::Type value,
                               core::Type result, bool long_chain, const UserReducers& users) {
  Draft draft = draft_of(reduction, value, result, long_chain, users);
  if (reduction.empty) draft.fill = constant(*reduction.empty, result);
  if (draft.fill.defined() && !draft.is_empty) draft = counted(draft, long_chain);

  FormulaReducer reducer = static_cast<const FormulaReducer&>(draft);
  reducer.finish = [=](const State& state) {
    const auto as_result = [&](const Expr& x) { return apply(Function::promote, {x}, result); };
    Expr finished = as_result(draft.finish(state));
    if (!draft.fill.defined()) return finished;
    return select(draft.is_empty(state), as_result(draft.fill), finished);
  };
  const Halide::Type plane = draft.identity[0].type();
  reducer.is_plain =
      draft.is_plain && plane == value_type(result) && plane.bits() == core::info(result).bits();
  return reducer;
}

}  // namespace segfold::gen

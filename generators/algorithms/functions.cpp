#include "generators/algorithms/functions.hpp"

#include <cmath>
#include <stdexcept>

#include "generators/algorithms/elementary.hpp"
#include "generators/algorithms/elements.hpp"

namespace segfold::gen {
namespace {

using elementary::is_at_most;
using formula::Function;
using Halide::cast;
using Halide::Expr;
using Halide::select;
using Halide::Internal::make_const;

// Unsigned integers wrap, where Halide takes signed ones never to overflow.
Expr wrapping(const Expr& x) { return cast(Halide::UInt(std::max(8, x.type().bits())), x); }

// Floats go to the nearest integer towards 0 that the type has, and NaN to 0. Integers wrap.
Expr converted(const Expr& x, Halide::Type type) {
  if (x.type() == type) return x;
  if (type.is_bool()) return x != 0;
  if (type.is_float() || !x.type().is_float()) return cast(type, x);
  const double past = std::ldexp(1.0, type.bits() - (type.is_int() ? 1 : 0));
  const Expr too_high = is_at_most(elementary::number(x.type(), past), x);
  const Expr too_low = is_at_most(x, elementary::number(x.type(), type.is_int() ? -past : 0));
  const Expr inside = select(too_high || too_low || x != x, make_const(x.type(), 0), x);
  return select(too_high, type.max(), too_low, type.min(), cast(type, inside));
}

// Halide's bounds for a product are eight times as long as its factors'. It has none for an xor.
Expr whole_product(const Expr& x, const Expr& y) { return (wrapping(x) * wrapping(y)) ^ 0; }

// As in PyTorch, a negative exponent gives 0 unless the base is 1 or -1.
Expr integer_power(const Expr& x, const Expr& y) {
  Expr square = wrapping(x);
  Expr product = make_const(square.type(), 1);
  for (int bit = 0; bit < square.type().bits(); ++bit) {
    product = whole_product(
        product, select(((wrapping(y) >> bit) & 1) != 0, square, make_const(square.type(), 1)));
    square = whole_product(square, square);
  }
  return y.type().is_int() ? select(y < 0 && x != 1 && x != -1, 0, product) : product;
}

// As Python's divmod, and 0 by 0. Halide's own rounds so that no remainder is negative.
std::pair<Expr, Expr> integer_division(const Expr& x, const Expr& y) {
  if (y.type().is_uint() || Halide::Internal::is_positive_const(y)) return {x / y, x % y};
  const auto size = [](const Expr& e) { return select(e < 0, 0 - wrapping(e), wrapping(e)); };
  const Expr whole = size(x) / size(y), rest = size(x) % size(y);
  const Expr is_across = (x < 0) != (y < 0) && rest != 0;
  const Expr remainder = select(is_across, size(y) - rest, rest);
  return {select(is_across, ~whole, (x < 0) != (y < 0), 0 - whole, whole),
          select(y < 0, 0 - remainder, remainder)};
}

// As in NumPy, a count that is negative or past the width shifts everything out.
Expr shifted(bool is_left, const Expr& x, const Expr& y) {
  const int last = x.type().bits() - 1;
  const Expr count = min(wrapping(y), last) ^ 0;  // see bit_at()
  const Expr moved = is_left ? wrapping(x) << count : wrapping(x >> count);
  return !is_left && x.type().is_int() ? moved : select(wrapping(y) > last, 0, moved);
}

// Inside a select's condition Halide takes a product with a literal 0 to be 0, even under strict
// floats. So it is not shown that 0.
Expr times(const Expr& x, const Expr& y) {
  const auto hidden = [](const Expr& e) {
    const Expr bits = make_const(Halide::UInt(e.type().bits()), 0);
    return Halide::Internal::is_const_zero(e) ? reinterpret(e.type(), bits) : e;
  };
  return hidden(x) * hidden(y);
}

// What differs for floats, or only floats have.
Expr of_floats(Function function, const Expr& x, const Expr& y) {
  const Expr zero = make_const(x.type(), 0);
  switch (function) {
    case Function::add: return x + y;
    case Function::subtract: return x - y;
    case Function::multiply: return times(x, y);
    case Function::divide: return x / y;
    case Function::floor_divide: return elementary::quotient_and_remainder(x, y).first;
    case Function::remainder: return elementary::quotient_and_remainder(x, y).second;
    case Function::power: return elementary::power(x, y);
    case Function::negate: return elementary::negative(x);
    case Function::minimum: return elementary::minimum(x, y);
    case Function::maximum: return elementary::maximum(x, y);
    case Function::abs: return elementary::magnitude(x);
    // On CUDA Halide's floor flushes a float32 subnormal to 0.
    case Function::floor:
      if (x.type().bits() == 64) return floor(x);
      return select(x < 0 && x > -1, make_const(x.type(), -1), floor(x));
    case Function::ceil:
      return elementary::negative(of_floats(Function::floor, elementary::negative(x), y));
    case Function::round: return elementary::rounded(x);
    case Function::sign: return select(x > 0, zero + 1, x < 0, zero - 1, elementary::magnitude(x));
    case Function::sqrt: return sqrt(x);
    case Function::rsqrt: return 1 / sqrt(x);
    case Function::exp: return elementary::exponential(x);
    case Function::expm1: return elementary::exponential_minus_one(x);
    case Function::log: return elementary::logarithm(x);
    case Function::log1p: return elementary::logarithm_of_one_plus(x);
    case Function::sin: return elementary::sine(x);
    case Function::cos: return elementary::cosine(x);
    case Function::acos: return elementary::arc_tangent(sqrt((1 - x) * (1 + x)), x);
    case Function::atan2: return elementary::arc_tangent(x, y);
    case Function::tanh: return elementary::hyperbolic_tangent(x);
    case Function::erf: return elementary::error_function(x);
    case Function::erfc: return elementary::complementary_error_function(x);
    case Function::sigmoid: return elementary::sigmoid(x);
    case Function::relu: return select(x < 0, zero, x);
    case Function::leaky_relu: return select(x > 0, x, times(x, y));
    case Function::elu: return select(x > 0, x, times(elementary::exponential_minus_one(x), y));
    case Function::gelu: return elementary::gelu(x);
    case Function::silu: return elementary::silu(x);
    case Function::softplus: return elementary::softplus(x);
    case Function::logaddexp:  // equal infinities have no difference
      return select(x > y, x, y) + elementary::softplus(elementary::negative(
                                       elementary::magnitude(select(x == y, zero, x - y))));
    case Function::scale: return select(x == 0, zero, times(x, y));
    case Function::mantissa: return elementary::mantissa(x);
    case Function::exponent: return elementary::exponent(x);
    case Function::ldexp: return elementary::times_power_of_two(x, y);
    default: throw std::logic_error("a function of integers was given floats");
  }
}

// The result has the operands' width, and any signedness.
Expr of_integers(Function function, const Expr& x, const Expr& y) {
  switch (function) {
    case Function::add: return wrapping(x) + wrapping(y);
    case Function::subtract: return wrapping(x) - wrapping(y);
    case Function::multiply:
    case Function::scale: return whole_product(x, y);
    case Function::floor_divide: return integer_division(x, y).first;
    case Function::remainder: return integer_division(x, y).second;
    case Function::power: return integer_power(x, y);
    case Function::negate: return 0 - wrapping(x);
    case Function::bit_and: return x & y;
    case Function::bit_or: return x | y;
    case Function::bit_xor: return x ^ y;
    case Function::shift_left:
    case Function::shift_right: return shifted(function == Function::shift_left, x, y);
    case Function::bit_not: return ~x;
    case Function::minimum: return min(x, y);
    case Function::maximum: return max(x, y);
    case Function::abs: return select(x < 0, 0 - wrapping(x), wrapping(x));
    case Function::sign: return cast(x.type(), x > 0) - cast(x.type(), x < 0);
    case Function::floor:
    case Function::ceil:
    case Function::round: return x;
    case Function::relu: return max(x, 0);
    default: throw std::logic_error("a function of floats was given integers");
  }
}

}  // namespace

Halide::Type value_type(core::Type type) {
  return type == core::Type::boolean ? Halide::Bool() : Elements(type, Expr(), false).value_type();
}

Expr constant(const formula::Number& number, core::Type type) {
  const Halide::Type wanted = value_type(type);
  const double real = std::visit([](auto value) { return static_cast<double>(value); }, number);
  if (wanted.is_float()) return elementary::number(wanted, real);
  if (wanted.is_bool()) return make_const(wanted, real != 0);
  if (const auto* whole = std::get_if<int64_t>(&number)) return make_const(wanted, *whole);
  return converted(elementary::number(Halide::Float(64), real), wanted);
}

Expr apply(Function function, const std::vector<Expr>& operands, core::Type type) {
  const Halide::Type wanted = value_type(type);
  const Expr& x = operands.front();
  const Expr& y = operands.back();
  // Halide neither orders bools nor computes with them.
  const auto plain = [](const Expr& e) { return e.type().is_bool() ? cast<uint8_t>(e) : e; };
  switch (function) {
    case Function::less: return plain(x) < plain(y);
    case Function::less_equal: return is_at_most(plain(x), plain(y));
    case Function::greater: return plain(x) > plain(y);
    case Function::greater_equal: return is_at_most(plain(y), plain(x));
    case Function::equal: return plain(x) == plain(y);
    case Function::not_equal: return plain(x) != plain(y);
    case Function::isnan: return plain(x) != plain(x);
    case Function::where: {
      const Expr holds = converted(x, Halide::Bool());
      // LLVM would blend bools as bytes.
      if (y.type().is_bool()) return (holds && operands[1]) || (!holds && y);
      return select(holds, operands[1], y);
    }
    case Function::clamp:
      return apply(Function::minimum, {apply(Function::maximum, {x, operands[1]}, type), y}, type);
    case Function::inside:
    case Function::stop_gradient: return x;
    case Function::promote: return converted(x, wanted);
    case Function::cast: {
      if (core::info(type).bits() >= wanted.bits()) return converted(x, wanted);
      const Elements half(type, Expr(), false);
      return half.to_value(half.to_bits(converted(x, wanted)));
    }
    default: break;
  }
  if (x.type().is_float()) return of_floats(function, x, y);
  if (x.type().is_bool()) {
    if (function == Function::bit_and) return x && y;
    if (function == Function::bit_or) return x || y;
    if (function == Function::bit_not) return !x;
  }
  return converted(of_integers(function, plain(x), plain(y)), wanted);
}

}  // namespace segfold::gen

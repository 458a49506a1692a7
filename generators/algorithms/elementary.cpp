// The polynomials are minimax fits, weighted by their share of the result's relative error. The
// highest power comes first.
#include "generators/algorithms/elementary.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

namespace segfold::gen::elementary {
namespace {

using Halide::cast;
using Halide::Expr;
using Halide::reinterpret;
using Halide::select;
using Halide::Internal::make_const;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// A float type, with its bits as an unsigned integer.
struct Format {
  explicit Format(const Expr& x) : type(x.type()) {}

  Expr operator()(double value) const { return number(type, value); }
  [[nodiscard]] Expr word(uint64_t value) const { return make_const(unsigned_type, value); }
  [[nodiscard]] Expr bits(const Expr& x) const { return reinterpret(unsigned_type, x); }
  [[nodiscard]] Expr real(const Expr& bits) const { return reinterpret(type, bits); }
  [[nodiscard]] Expr sign(const Expr& x) const { return bits(x) & word(sign_bit); }

  Halide::Type type;
  Halide::Type unsigned_type = Halide::UInt(type.bits());
  bool single = type.bits() == 32;
  int digits = single ? 23 : 52;  // stored ones
  int bias = single ? 127 : 1023;
  uint64_t sign_bit = uint64_t{1} << (type.bits() - 1);
  uint64_t digit_mask = (uint64_t{1} << digits) - 1;
  // Adding it rounds to an integer, which is then in the lowest bits.
  double rounder = std::ldexp(1.5, digits);
  // An exponent times the first part is exact.
  double ln2_high = single ? 0x1.62ep-1 : 0x1.62e42feep-1;
  double ln2_low = single ? 0x1.0bfbe8e7bcd5ep-15 : 0x1.a39ef35793c76p-33;
  // Below it, even x * e^x is 0.
  double underflow = single ? -110 : -755;
};

Expr polynomial(const Expr& x, const std::vector<double>& coefficients) {
  Expr sum;
  for (const double coefficient : coefficients) {
    sum = sum.defined() ? sum * x + number(x.type(), coefficient) : number(x.type(), coefficient);
  }
  return sum;
}

// These keep NaN, and are one instruction on x86.
Expr at_least(const Expr& x, const Expr& bound) { return select(x < bound, bound, x); }
Expr at_most(const Expr& x, const Expr& bound) { return select(x > bound, bound, x); }

// e^x as (1 + excess) * 2^n. The power has two factors, so that it reaches past both ends of the
// normal range.
struct Exponential {
  explicit Exponential(const Expr& x) {
    const Format f(x);
    const Expr rounder = f(f.rounder + 2 * f.bias);
    const Expr rounded = x * f(std::numbers::log2e) + rounder;
    const Expr n = rounded - rounder;
    const Expr r = (x - n * f(f.ln2_high)) - n * f(f.ln2_low);
    const Expr series =
        f.single
            ? polynomial(r, {0.00139464741, 0.00836660061, 0.0416662805, 0.166665435, 0.5})
            : polynomial(r, {2.5114508943465493e-08, 2.7626362756267243e-07, 2.7557227849575252e-06,
                             2.480150435911346e-05, 0.00019841269903134577, 0.0013888888932446905,
                             0.00833333333331455, 0.04166666666657343, 0.16666666666666685,
                             0.5000000000000006});
    excess = r + r * r * series;
    const Expr half = (f.bits(rounded) >> 1) << f.digits;
    first = f.real(half);
    second = f.real((f.bits(rounded) << f.digits) - half);
  }

  [[nodiscard]] Expr value() const { return (excess + 1) * first * second; }
  [[nodiscard]] Expr times(const Expr& x) const { return x * (excess + 1) * first * second; }
  // Only where 2^n is finite.
  [[nodiscard]] Expr minus_one() const { return first * second * excess + (first * second - 1); }

  Expr excess, first, second;
};

// e^-|x|.
Exponential decay(const Expr& x) {
  const Format f(x);
  return Exponential(at_least(f.real(f.bits(x) | f.word(f.sign_bit)), f(f.underflow)));
}

// A finite x but 0 as normal * 2^shift.
struct Normalized {
  explicit Normalized(const Expr& x) {
    const Format f(x);
    const Expr subnormal = magnitude(x) < f(std::ldexp(1.0, 1 - f.bias));
    normal = x * select(subnormal, f(std::ldexp(1.0, f.digits)), f(1));
    shift = select(subnormal, -f.digits, 0);
  }

  Expr normal, shift;
};

// log(x * 2^shift) + small, for a positive and normal x.
Expr log_of_normal(const Expr& x, const Expr& shift, const Expr& small = Expr()) {
  const Format f(x);
  // x is (1 + m) * 2^n, where 1 + m is within a factor of sqrt(2) of 1.
  const Expr least = f.bits(f(std::numbers::sqrt2 / 2));
  const Expr moved = f.bits(x) + (f.bits(f(1)) - least);
  const Expr n = cast(f.type, cast<int32_t>(moved >> f.digits) + (shift - f.bias));
  const Expr m = f.real((moved & f.word(f.digit_mask)) + least) - 1;
  // log(1 + m) is 2 atanh(s), and 2s is m - sm.
  const Expr s = m / (m + 2);
  const Expr z = s * s;
  const Expr series =
      f.single ? polynomial(z, {0.298718452, 0.399775386, 0.666667759})
               : polynomial(z, {0.14796089009175037, 0.1531403744439895, 0.18183564804413588,
                                0.2222219856468955, 0.28571428742462823, 0.39999999999414376,
                                0.6666666666666734});
  const Expr low = small.defined() ? n * f(f.ln2_low) + small : n * f(f.ln2_low);
  return n * f(f.ln2_high) + (m - (s * (m - z * series) - low));
}

// log(1 + x), for a finite x above -1. The quotient makes up for the rounding of the sum.
Expr log_near_one(const Expr& x) {
  const Expr sum = x + 1;
  return log_of_normal(sum, 0, (x - (sum - 1)) / sum);
}

// `usual` where x is positive and finite, and elsewhere the logarithm of x.
Expr or_special_log(const Expr& x, const Expr& usual) {
  const Format f(x);
  return select(x > 0 && x < f(kInfinity), usual, x == 0, f(-kInfinity), x < 0, f(kNan), x);
}

// sin(|x| + pi * phase) for any float32, in float64.
Expr sine_of_magnitude(const Expr& x, double phase) {
  // 1 / pi in pieces of 29 bits, whose products with x are exact, and the rest after each piece.
  constexpr std::array<double, 5> kPieces = {0x1.45f306cp-2, 0x1.c9c882ap-30, 0x1.4fe13aap-60,
                                             0x1.e8fa9a6p-88, 0x1.dc0db62p-117};
  constexpr std::array<double, 4> kRests = {0x1.4fe13abe8fa9ap-60, 0x1.e8fa9a6ee06dbp-88,
                                            0x1.dc0db6295993cp-117, 0x1.2b3278872084p-146};
  const Expr wide = cast<double>(magnitude(x));
  const Format f(wide);
  // For a large x the first pieces only add whole turns, so it starts further on.
  const auto times = [&](const double* factors) {
    return wide * select(wide < f(0x1p53), f(factors[0]), wide < f(0x1p82), f(factors[1]),
                         wide < f(0x1p111), f(factors[2]), f(factors[3]));
  };
  const Expr whole = times(kPieces.data());
  const Expr high = whole - ((whole + f(0x1p53)) - f(0x1p53));  // less a multiple of 2
  const Expr middle = times(&kPieces[1]);
  const Expr low = times(kRests.data());
  const Expr start = phase == 0 ? high : high + f(phase);
  const Expr rounded = (start + (middle + low)) + f(f.rounder);
  // The whole half turns go first, so that what cancels is exact.
  const Expr r = (((start - (rounded - f(f.rounder))) + middle) + low) * f(std::numbers::pi);
  const Expr series = polynomial(r * r, {2.6057047636696404e-06, -0.00019809570552164257,
                                         0.008333065834861694, -0.16666659535771897});
  return f.real(f.bits(r + r * (r * r) * series) ^ (f.bits(rounded) << 63));
}

// A float32 power. The exponent magnifies the logarithm's error, which float64 has room for.
Expr general_power(const Expr& x, const Expr& y) {
  const Format f(x);
  const Expr base = cast<double>(magnitude(x));
  const Expr product = cast<double>(y) * or_special_log(base, log_of_normal(base, 0));
  const Format wide(base);
  const Expr size =
      cast<float>(Exponential(at_most(at_least(product, wide(-110)), wide(90))).value());
  const Expr whole = floor(y) == y;
  const Expr odd = whole && floor(y * 0.5F) != y * 0.5F;
  return select(x == 1 || y == 0 || (x == -1 && magnitude(y) == f(kInfinity)), f(1),
                x < 0 && x > f(-kInfinity) && !whole, f(kNan), odd,
                f.real(f.bits(size) ^ f.sign(x)), size);
}

Expr is_ordinary(const Expr& x) { return x != 0 && magnitude(x) < number(x.type(), kInfinity); }

// A float64, and what its roundings have lost.
struct Compensated {
  Expr value, error;

  // The halves' products are exact, which gives that of the rounding.
  Compensated operator*(const Compensated& other) const {
    const Format f(value);
    const auto halves = [&](const Expr& x) {
      const Expr high = f.real((f.bits(x) + f.word(1U << 26U)) & f.word(~uint64_t{0} << 27));
      return std::pair(high, x - high);
    };
    const auto [a, a_low] = halves(value);
    const auto [b, b_low] = halves(other.value);
    const Expr product = value * other.value;
    return {product, a * b - product + a * b_low + a_low * b + a_low * b_low +
                         (value * other.error + error * other.value)};
  }
};

template <class Number>
Number raised(const Number& x, int exponent) {
  if (exponent == 1) return x;
  const Number even = raised(x * x, exponent / 2);
  return exponent % 2 == 1 ? even * x : even;
}

// Each product adds half a unit of error, so they need more digits than x has.
Expr whole_power(const Expr& x, int exponent) {
  const Expr wide = cast<double>(x);
  const Format f(wide);
  Compensated base{exponent < 0 ? 1 / wide : wide, f(0)};
  if (Format(x).single) return cast<float>(raised(base.value, std::abs(exponent)));
  if (exponent < 0) {
    const Compensated one = base * Compensated{x, f(0)};
    base.error = (1 - one.value - one.error) * base.value;
  }
  const auto [value, error] = raised(base, std::abs(exponent));
  return select(is_ordinary(value), value + error, value);
}

// erfc(size), for a size from 0 whose square is `half` times that of x. The square is taken in two
// parts, as exp magnifies its error.
Expr tail_of_normal(const Expr& size, const Expr& x, double half) {
  const Format f(x);
  // (1 + 2s) e^(s^2) erfc(s) - 1, in (s - k) / (s + k).
  const Expr k = f(f.single ? 2 : 4), t = (size - k) / (size + k);
  const Expr series =
      f.single
          ? polynomial(
                t, {-0.000420062296, -0.00125541392, 0.00133004456, 0.00865847001, -0.0080638744,
                    -0.0542132211, 0.164055616, -0.166030462, -0.0927639847, 0.276978377})
          : polynomial(t, {-8.85115922344989e-09,  -9.297814102078907e-09,  1.0181275012136232e-07,
                           5.845493461944841e-08,  -8.189831956867985e-07,  3.103102566197293e-07,
                           5.707145040289054e-06,  -1.1232269801279568e-05, -2.4398824898573882e-05,
                           0.00015062572040252812, -0.00019925661348791846, -0.000757774311953688,
                           0.0050319699333652435,  -0.016197733896081708,   0.03716751554495891,
                           -0.06633036582719405,   0.09373283499780011,     -0.10103906603558883,
                           0.06809705425470826,    0.015379652102606335,    -0.1396211168405626,
                           0.23299511862555256});
  const Expr high =
      f.real(f.bits(x) &
             f.word(~f.digit_mask | (f.digit_mask >> (f.digits / 2 + 1) << (f.digits / 2 + 1))));
  const Expr rest = (high - x) * (high + x) * f(half);
  const Expr scaled = (series + 1) / (size * 2 + 1);
  const Expr excess = rest * polynomial(rest, {1.0 / 24, 1.0 / 6, 0.5, 1});
  return Exponential(high * high * f(-half)).times(scaled + scaled * excess);
}

// Takes a whole multiple of y from x, exactly, which leaves at most y or 2^-52 of x.
Expr nearer_zero(const Expr& x, const Expr& y) {
  const Format f(x);
  const auto [product, error] = Compensated{rounded(x / y), f(0)} * Compensated{y, f(0)};
  return select(magnitude(x) < magnitude(y), x, x - product - error);
}

}  // namespace

Expr number(Halide::Type type, double value) {
  const double held = static_cast<float>(value);
  const bool is_whole = type.bits() == 32 ? !std::isnan(held) : held == value;
  if (is_whole && (held != 0 || !std::signbit(held))) return make_const(type, held);
  const uint64_t bits = type.bits() == 32 ? std::bit_cast<uint32_t>(static_cast<float>(value))
                                          : std::bit_cast<uint64_t>(value);
  return reinterpret(type, make_const(Halide::UInt(type.bits()), bits));
}

Expr magnitude(const Expr& x) {
  const Format f(x);
  return f.real(f.bits(x) & f.word(f.sign_bit - 1));
}

Expr negative(const Expr& x) {
  const Format f(x);
  if (const auto known = Halide::Internal::as_const_float(x)) return f(-*known);
  return f.real(f.bits(x) ^ f.word(f.sign_bit));
}

Expr is_at_most(const Expr& a, const Expr& b) {
  return a.type().is_float() ? a < b || a == b : a <= b;
}

Expr minimum(const Expr& a, const Expr& b) {
  if (Halide::Internal::as_const_float(b)) return at_most(a, b);
  if (Halide::Internal::as_const_float(a)) return at_most(b, a);
  // The two differ only for zeros and NaN, and then the union of their bits is right.
  const Format f(a);
  return f.real(f.bits(at_most(a, b)) | f.bits(at_most(b, a)));
}

Expr maximum(const Expr& a, const Expr& b) {
  if (Halide::Internal::as_const_float(b)) return select(is_at_most(a, b), b, a);
  if (Halide::Internal::as_const_float(a)) return select(is_at_most(b, a), a, b);
  return negative(minimum(negative(a), negative(b)));
}

Expr exponential(const Expr& x) {
  const Format f(x);
  return Exponential(at_most(at_least(x, f(f.underflow)), f(f.single ? 89 : 710))).value();
}

Expr exponential_minus_one(const Expr& x) {
  const Format f(x);
  const Exponential e(at_most(at_least(x, f(-40)), f(f.single ? 89 : 710)));
  return select(x == 0, x, x > 40, e.value(), e.minus_one());
}

Expr logarithm(const Expr& x) {
  const Normalized parts(x);
  return or_special_log(x, log_of_normal(parts.normal, parts.shift));
}

Expr logarithm_of_one_plus(const Expr& x) {
  return select(x == 0, x, or_special_log(x + 1, log_near_one(x)));
}

Expr sine(const Expr& x) {
  const Format f(x);
  if (!f.single) return sin(x);
  return f.real(f.bits(cast<float>(sine_of_magnitude(x, 0))) ^ f.sign(x));
}

Expr cosine(const Expr& x) {
  return Format(x).single ? cast<float>(sine_of_magnitude(x, 0.5)) : cos(x);
}

Expr arc_tangent(const Expr& y, const Expr& x) {
  const Format f(x);
  const Expr a = magnitude(y), b = magnitude(x), is_steep = a > b;
  const Expr t =
      select(a == b, select(a == 0, f(0), f(1)), select(is_steep, b, a) / select(is_steep, a, b));
  // (atan(t) / t - 1) / t^2, in t^2.
  const Expr series =
      f.single
          ? polynomial(t * t, {-0.00238699732, 0.0135077714, -0.035871539, 0.0625016944,
                               -0.0865688043, 0.110337641, -0.142785687, 0.199997393, -0.333333317})
          : polynomial(t * t,
                       {1.806195461861215e-05,  -0.00019996189377901382, 0.0010496035084968515,
                        -0.0034958859739163094, 0.008368931178450162,    -0.015535152475414177,
                        0.023696731580048622,   -0.031277189066996385,   0.03749486812535247,
                        -0.04260356632601652,   0.04737749579527779,     -0.052579733342841106,
                        0.05881506877793656,    -0.06666564699289104,    0.07692298971033217,
                        -0.09090908590891934,   0.11111111093490827,     -0.14285714285384132,
                        0.1999999999999753,     -0.3333333333333333});
  const Expr flat = t + t * (t * t * series);
  const Expr right = select(is_steep, f(std::numbers::pi / 2) - flat, flat);
  return f.real(f.bits(magnitude(select(f.sign(x) != 0, f(std::numbers::pi) - right, right))) |
                f.sign(y));
}

Expr hyperbolic_tangent(const Expr& x) {
  const Format f(x);
  const Expr grown = Exponential(at_most(magnitude(x), f(20)) * 2).minus_one();
  return f.real(f.bits(grown / (grown + 2)) | f.sign(x));
}

Expr error_function(const Expr& x) {
  const Format f(x);
  const Expr size = at_most(magnitude(x), f(f.single ? 4 : 6));
  // erf(x) / x - 1, in x^2.
  const Expr near =
      f.single
          ? polynomial(size * size, {7.88913167e-05, -0.000802084396, 0.00518953567, -0.0268544443,
                                     0.112836003, -0.37612626, 0.128379166})
          : polynomial(size * size,
                       {-7.801187568010668e-10, 1.3722974371390673e-08, -1.620917515547855e-07,
                        1.6447517530877445e-06, -1.4924744646838985e-05, 0.00012055295319351913,
                        -0.0008548325989646998, 0.005223977607422121, -0.026866170643276,
                        0.11283791670945251, -0.3761263890318355, 0.12837916709551256});
  // log(1 - erf(x)), in x - 1.
  const Expr far =
      f.single
          ? polynomial(size - 1, {0.000185570156, -0.00182614964, 0.00989087578, -0.0415006801,
                                  -0.84311831, -2.6389668, -1.84960556})
          : polynomial(size - 1,
                       {1.381339501188523e-14,   -5.410110080067038e-13, 9.869632567462195e-12,
                        -1.1155060944948889e-10, 8.750989842619589e-10,  -5.03777964230637e-09,
                        2.1702353141484586e-08,  -6.786419589212071e-08, 1.2543747363358894e-07,
                        1.0548467052907203e-07,  -2.021643877867628e-06, 9.579503812974684e-06,
                        -2.714218139700965e-05,  2.6270727955877382e-05, 0.00023732463237235307,
                        -0.00197790301151844,    0.010033825433628527,   -0.04156109804650146,
                        -0.8431072563584857,     -2.6389675142347913,    -1.8496055099332482});
  const Expr result = select(size < 1, size + size * near, 1 - Exponential(far).value());
  return f.real(f.bits(result) | f.sign(x));
}

Expr complementary_error_function(const Expr& x) {
  const Format f(x);
  const Expr size = at_most(magnitude(x), f(f.single ? 10.5 : 27.5));
  const Expr tail = tail_of_normal(size, size, 1);
  return select(x < 0, 2 - tail, tail);
}

Expr gelu(const Expr& x) {
  const Format f(x);
  const Expr size = at_most(magnitude(x), f(f.single ? 14.75 : 38.75));
  const Expr tail = tail_of_normal(size * f(std::numbers::sqrt2 / 2), size, 0.5);
  return select(x < 0, size * f(-0.5) * tail, x * (1 - tail * f(0.5)));
}

Expr sigmoid(const Expr& x) {
  const Expr small = decay(x).value();
  return select(x < 0, small, number(x.type(), 1)) / (small + 1);
}

Expr silu(const Expr& x) {
  const Format f(x);
  const Exponential small = decay(x);
  return select(x < 0, small.times(at_least(x, f(f.underflow))), x) / (small.value() + 1);
}

Expr softplus(const Expr& x) {
  return at_least(x, number(x.type(), 0)) + log_near_one(decay(x).value());
}

Expr power(const Expr& x, const Expr& y) {
  const Format f(x);
  if (const auto known = Halide::Internal::as_const_float(y)) {
    const double n = *known;
    if (std::abs(n) == 0.5) return n > 0 ? sqrt(x) : 1 / sqrt(x);
    if (n == std::floor(n) && n != 0 && std::abs(n) <= 1024)
      return whole_power(x, static_cast<int>(n));
  }
  return f.single ? general_power(x, y) : pow(x, y);
}

Expr rounded(const Expr& x) {
  const Format f(x);
  const Expr whole = f(std::ldexp(1.0, f.digits));
  return select(magnitude(x) < whole, f.real(f.bits(magnitude(x) + whole - whole) | f.sign(x)), x);
}

std::pair<Expr, Expr> quotient_and_remainder(const Expr& x, const Expr& y) {
  const Expr a = cast<double>(x), b = cast<double>(y);
  const Format f(a);
  const Expr rest = nearer_zero(nearer_zero(a, b), b);
  const Expr is_known = magnitude(rest) < magnitude(b);
  const Expr is_across = rest != 0 && f.sign(rest) != f.sign(b);
  const Expr remainder = select(is_known, select(is_across, rest + b, rest), f(kNan));
  const Expr whole = rounded((a - rest) / b) - select(is_across, f(1), f(0));
  const Expr quotient =
      select(is_known, whole, magnitude(a) == f(kInfinity) && b != 0, f(kNan), a / b);
  return {cast(x.type(), f.real(f.bits(magnitude(quotient)) | (f.sign(a) ^ f.sign(b)))),
          cast(x.type(), f.real(f.bits(magnitude(remainder)) | f.sign(b)))};
}

Expr mantissa(const Expr& x) {
  const Format f(x);
  const Expr kept = f.bits(Normalized(x).normal) & f.word(f.sign_bit | f.digit_mask);
  return select(is_ordinary(x), f.real(kept | f.bits(f(1))), x);
}

Expr exponent(const Expr& x) {
  const Format f(x);
  const Normalized parts(x);
  const Expr biased = cast<int32_t>(f.bits(magnitude(parts.normal)) >> f.digits);
  return cast<int64_t>(select(is_ordinary(x), biased - f.bias + parts.shift, 0));
}

Expr times_power_of_two(const Expr& x, const Expr& exponent) {
  const Format f(x);
  // Four normal factors take any number past either end of the range.
  const int most = 4 * (f.bias - 1);
  const Expr n = cast<int32_t>(clamp(cast<int64_t>(exponent), -most, most));
  Expr product = x;
  for (int i = 0; i < 4; ++i) {
    product = product * f.real(cast(f.unsigned_type, ((n + i) >> 2) + f.bias) << f.digits);
  }
  return product;
}

}  // namespace segfold::gen::elementary

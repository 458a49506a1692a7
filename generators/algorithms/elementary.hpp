// Elementary functions of float32 and float64, as expressions that vectorise. Halide's own are
// of libm, or wrong for infinities and subnormals. These need strict_float.
#pragma once

#include <Halide.h>

namespace segfold::gen::elementary {

// Halide's constants cannot hold NaN or -0, which its simplifier takes to equal others. Its
// OpenCL C has only the constants of float32.
Halide::Expr number(Halide::Type type, double value);

// Halide's abs and unary minus lose the sign of a zero.
Halide::Expr magnitude(const Halide::Expr& x);
Halide::Expr negative(const Halide::Expr& x);

// False if either is NaN, where Halide's <= and >= are true.
Halide::Expr is_at_most(const Halide::Expr& a, const Halide::Expr& b);

// NaN if either is, and -0 is below +0.
Halide::Expr minimum(const Halide::Expr& a, const Halide::Expr& b);
Halide::Expr maximum(const Halide::Expr& a, const Halide::Expr& b);

Halide::Expr exponential(const Halide::Expr& x);
Halide::Expr exponential_minus_one(const Halide::Expr& x);
Halide::Expr logarithm(const Halide::Expr& x);
Halide::Expr logarithm_of_one_plus(const Halide::Expr& x);
Halide::Expr sine(const Halide::Expr& x);
Halide::Expr cosine(const Halide::Expr& x);
Halide::Expr arc_tangent(const Halide::Expr& y, const Halide::Expr& x);
Halide::Expr hyperbolic_tangent(const Halide::Expr& x);
Halide::Expr error_function(const Halide::Expr& x);
Halide::Expr complementary_error_function(const Halide::Expr& x);
Halide::Expr gelu(const Halide::Expr& x);
Halide::Expr sigmoid(const Halide::Expr& x);
Halide::Expr silu(const Halide::Expr& x);
Halide::Expr softplus(const Halide::Expr& x);

Halide::Expr power(const Halide::Expr& x, const Halide::Expr& y);

// To the nearest whole number, and from a half to the even one.
Halide::Expr rounded(const Halide::Expr& x);
// As Python's divmod, but by 0 as NumPy's. The remainder is NaN if a quotient past 2^104 leaves it
// in doubt.
std::pair<Halide::Expr, Halide::Expr> quotient_and_remainder(const Halide::Expr& x,
                                                             const Halide::Expr& y);

// x is mantissa(x) * 2 ** exponent(x). Zeros, infinities and NaN are their own mantissas.
Halide::Expr mantissa(const Halide::Expr& x);
Halide::Expr exponent(const Halide::Expr& x);
Halide::Expr times_power_of_two(const Halide::Expr& x, const Halide::Expr& exponent);

}  // namespace segfold::gen::elementary

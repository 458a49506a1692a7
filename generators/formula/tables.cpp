#include "generators/formula/tables.hpp"

#include <algorithm>

namespace segfold::formula {
namespace {

using F = Function;
using L = Level;
using R = Reducer;
using T = Typing;

// clang-format off
constexpr auto kFunctions = std::to_array<FunctionInfo>({
    {F::add,           "+",  L::sum,        2, T::arithmetic, 1, {{{"d"}, {"d"}}}},
    {F::subtract,      "-",  L::sum,        2, T::arithmetic, 1, {{{"d"}, {"-d"}}}},
    {F::multiply,      "*",  L::product,    2, T::arithmetic, 1, {{{"d * y"}, {"x * d"}}}},
    {F::divide,        "/",  L::product,    2, T::floating,   6, {{{"d / y"}, {"-(d * (r / y))"}}}},
    {F::floor_divide,  "//", L::product,    2, T::arithmetic, 30},
    {F::remainder,     "%",  L::product,    2, T::arithmetic, 30, {{{"d"}, {"-(d * (x // y))"}}}},
    {F::power,         "**", L::power,      2, T::arithmetic, 60,
     {{{"d * scale(y, x ** (y - 1))"}, {"d * (r * log(x))", "~((x == 0) & (y >= 0))"}}}},
    {F::negate,        "-",  L::unary,      1, T::arithmetic, 1, {{{"-d"}}}},
    {F::less,          "<",  L::comparison, 2, T::same, 1, {}, true},
    {F::less_equal,    "<=", L::comparison, 2, T::same, 1, {}, true},
    {F::greater,       ">",  L::comparison, 2, T::same, 1, {}, true},
    {F::greater_equal, ">=", L::comparison, 2, T::same, 1, {}, true},
    {F::equal,         "==", L::comparison, 2, T::same, 1, {}, true},
    {F::not_equal,     "!=", L::comparison, 2, T::same, 1, {}, true},
    {F::bit_and,       "&",  L::bit_and,    2, T::bitwise, 1},
    {F::bit_or,        "|",  L::bit_or,     2, T::bitwise, 1},
    {F::bit_xor,       "^",  L::bit_xor,    2, T::bitwise, 1},
    {F::shift_left,    "<<", L::shift,      2, T::whole, 2},
    {F::shift_right,   ">>", L::shift,      2, T::whole, 2},
    {F::bit_not,       "~",  L::unary,      1, T::bitwise, 1},
    {F::where,      "where",      L::atom, 3, T::same, 1, {{{}, {"d", "x"}, {"d", "~x"}}}},
    {F::choose,     "choose",     L::atom, 0, T::same, 0},
    {F::minimum,    "minimum",    L::atom, 2, T::same, 3,
     {{{"d * where(x == y, 0.5, 1)", "~(x > y)"}, {"d * where(x == y, 0.5, 1)", "~(x < y)"}}}},
    {F::maximum,    "maximum",    L::atom, 2, T::same, 3,
     {{{"d * where(x == y, 0.5, 1)", "~(x < y)"}, {"d * where(x == y, 0.5, 1)", "~(x > y)"}}}},
    {F::clamp,      "clamp",      L::atom, 3, T::same, 4,
     {{{"d", "~((x < y) | (x > z))"}, {"d", "(x < y) & (y <= z)"}, {"d", "(x > z) | (y > z)"}}}},
    {F::abs,        "abs",        L::atom, 1, T::arithmetic, 1,
     {{{"d * where(x > 0, 1, where(x < 0, -1, 0))"}}}},
    {F::sign,       "sign",       L::atom, 1, T::arithmetic, 3},
    {F::floor,      "floor",      L::atom, 1, T::arithmetic, 2},
    {F::ceil,       "ceil",       L::atom, 1, T::arithmetic, 3},
    {F::round,      "round",      L::atom, 1, T::arithmetic, 4},
    {F::isnan,      "isnan",      L::atom, 1, T::floating, 1, {}, true},
    {F::sqrt,       "sqrt",       L::atom, 1, T::floating, 6,  {{{"d / (2 * r)"}}}},
    {F::rsqrt,      "rsqrt",      L::atom, 1, T::floating, 12, {{{"d * (-0.5 * r ** 3)"}}}},
    {F::exp,        "exp",        L::atom, 1, T::floating, 30, {{{"d * r"}}}},
    {F::expm1,      "expm1",      L::atom, 1, T::floating, 30, {{{"d * exp(x)"}}}},
    {F::log,        "log",        L::atom, 1, T::floating, 40, {{{"d / x"}}}},
    {F::log1p,      "log1p",      L::atom, 1, T::floating, 40, {{{"d / (1 + x)"}}}},
    {F::sin,        "sin",        L::atom, 1, T::floating, 60, {{{"d * cos(x)"}}}},
    {F::cos,        "cos",        L::atom, 1, T::floating, 60, {{{"-(d * sin(x))"}}}},
    {F::acos,       "acos",       L::atom, 1, T::floating, 50,
     {{{"-(d * rsqrt((1 - x) * (1 + x)))"}}}},
    {F::atan2,      "atan2",      L::atom, 2, T::floating, 40,
     {{{"d * (y / (x * x + y * y))", "(x != 0) | (y != 0)"},
       {"-(d * (x / (x * x + y * y)))", "(x != 0) | (y != 0)"}}}},
    {F::tanh,       "tanh",       L::atom, 1, T::floating, 40, {{{"d * (1 - r * r)"}}}},
    {F::erf,        "erf",        L::atom, 1, T::floating, 60,
     {{{"d * (1.1283791670955126 * exp(-1 * x * x))"}}}},
    {F::erfc,       "erfc",       L::atom, 1, T::floating, 70,
     {{{"d * (-1.1283791670955126 * exp(-1 * x * x))"}}}},
    {F::sigmoid,    "sigmoid",    L::atom, 1, T::floating, 40, {{{"d * (r * (1 - r))"}}}},
    {F::relu,       "relu",       L::atom, 1, T::arithmetic, 1, {{{"d", "~(x <= 0)"}}}},
    {F::leaky_relu, "leaky_relu", L::atom, 2, T::floating, 3,
     {{{"d * where(x > 0, 1, y)"}, {"d * where(x > 0, 0, x)"}}}},
    {F::elu,        "elu",        L::atom, 2, T::floating, 30,
     {{{"d * where(x > 0, 1, y * exp(x))"}, {"d * expm1(x)", "~(x > 0)"}}}},
    {F::gelu,       "gelu",       L::atom, 1, T::floating, 70,
     {{{"d * (0.5 * erfc(-0.7071067811865476 * x) + scale(0.3989422804014327 * exp(-0.5 * x * x), x))"}}}},
    {F::silu,       "silu",       L::atom, 1, T::floating, 40,
     {{{"d * (sigmoid(x) + r * (1 - sigmoid(x)))"}}}},
    {F::softplus,   "softplus",   L::atom, 1, T::floating, 70, {{{"d * sigmoid(x)"}}}},
    {F::logaddexp,  "logaddexp",  L::atom, 2, T::floating, 70,
     {{{"d * sigmoid(x - y)", "x != -inf()"}, {"d * sigmoid(y - x)", "y != -inf()"}}}},
    {F::stop_gradient, "stop_gradient", L::atom, 1, T::same, 0},
    {F::scale_gradient, "scale_gradient", L::atom, 2, T::floating, 0, {{{"d * y"}}}},
    {F::scale,      "scale",      L::atom, 2, T::arithmetic, 2,
     {{{"d * y"}, {"scale(x, d)", "(d != 0) | (abs(x) < inf())"}}}},
    {F::fill,       "fill",       L::atom, 2, T::same, 0},
    {F::inside,     "inside",     L::atom, 1, T::same, 0},
    {F::cast,       "",           L::atom, 1, T::same, 1, {{{"d"}}}},
    {F::promote,    "promote",    L::atom, 1, T::same, 0, {{{"d"}}}, false, true},
    {F::mantissa,   "mantissa",   L::atom, 1, T::floating, 6, {}, false, true},
    {F::exponent,   "exponent",   L::atom, 1, T::floating, 6, {}, false, true},
    {F::ldexp,      "ldexp",      L::atom, 2, T::floating, 16, {}, false, true},
});

// A NaN result ties with every NaN.
constexpr Partial kTied = {"d", "(x == r) | isnan(x)"};
constexpr std::string_view kEqually = "d / maximum(tally, 1)";

constexpr Partial kTiedSoFar = {"d / ties", kTied.when};
constexpr std::string_view kUntilBeaten =
    "where((before == r) | isnan(before), 1 - ((x == r) | isnan(x)) / ties, 0)";

// The shift changes no result, and is 0 in a group of only -inf.
#define SEGFOLD_SHIFTED \
    "top = stop_gradient(max(x, where=x != -inf(), empty=0)); p = exp(x - top); " \
    "total = sum(p) + (sum(p) == 0); "

constexpr auto kReducers = std::to_array<ReducerInfo>({
    {R::sum,       "sum",       T::total,    {"d"}},
    {R::prod,      "prod",      T::total,    {"d * others"}},
    {R::min,       "min",       T::same,     kTied, kEqually, "int64(1)", true},
    {R::max,       "max",       T::same,     kTied, kEqually, "int64(1)", true},
    {R::mean,      "mean",      T::floating, {"d"}, kEqually, "int64(1)", true},
    {R::var,       "var",       T::floating, {"d * (float64(x) - centre)"},
     "d * (2.0 / maximum(tally - ddof, 0))", "int64(1)", true},
    {R::std,       "std",       T::floating, {"d * ((float64(x) - centre) / r)", "r != 0"},
     "d * (1.0 / maximum(tally - ddof, 0))", "int64(1)", true},
    {R::norm,      "norm",      T::floating, {"d * (x / r)", "r != 0"}},
    // The result is rounded at the size of the greatest element, so it is not read.
    {R::logsumexp, "logsumexp", T::floating, {"d * exp(x - top)", "top != -inf()"},
     "d / tally", "exp(x - top)"},
    {R::median,    "median",    T::floating},
    {R::quantile,  "quantile",  T::floating},
    {R::argmin,    "argmin",    T::same},
    {R::argmax,    "argmax",    T::same},
    {R::any,       "any",       T::truth},
    {R::all,       "all",       T::truth},
    {R::user,      "",          T::same, {}, {}, {}, false, true},
    {.reducer = R::softmax, .name = "softmax", .typing = T::floating,
     .means = SEGFOLD_SHIFTED "share = p / total"},
    {.reducer = R::log_softmax, .name = "log_softmax", .typing = T::floating,
     .means = SEGFOLD_SHIFTED "size = log(total); share = x - top - size"},
    {R::cumsum,    "cumsum",    T::total,    {"d"}},
    {.reducer = R::cumprod, .name = "cumprod", .typing = T::total, .partial = {"d * before"}, .decay = "x"},
    {.reducer = R::cummin, .name = "cummin", .typing = T::same, .partial = kTiedSoFar, .decay = kUntilBeaten},
    {.reducer = R::cummax, .name = "cummax", .typing = T::same, .partial = kTiedSoFar, .decay = kUntilBeaten},
    {.reducer = R::logcumsumexp, .name = "logcumsumexp", .typing = T::floating,
     .partial = {"d * sigmoid(x - before)", "x != -inf()"},
     .decay = "where(x == -inf(), 1, sigmoid(before - x))"},
    {R::rank,      "rank",      T::same},
    {R::prod_others,   "prod_others",   T::floating},
    {R::decayed_sum,   "cumsum",        T::floating, {"d"}, {}, {}, false, true, "y"},
    {R::kth,           "kth",           T::same,     {"d", "rank == y"}, {}, {}, false, true},
    {R::prod_mantissa, "prod_mantissa", T::floating, {}, {}, {}, false, true},
    {R::prod_exponent, "prod_exponent", T::floating, {}, {}, {}, false, true},
    {R::softmax_sum,   "softmax_sum",   T::floating, {}, {}, {}, false, true},
    {R::bits,          "bits",          T::same,     {}, {}, {}, false, true},
});
// clang-format on

#undef SEGFOLD_SHIFTED

static_assert(std::ranges::is_sorted(kFunctions, {}, &FunctionInfo::function) &&
              kFunctions.size() == static_cast<size_t>(F::ldexp) + 1);
static_assert(std::ranges::is_sorted(kReducers, {}, &ReducerInfo::reducer) &&
              kReducers.size() == static_cast<size_t>(R::bits) + 1);

}  // namespace

std::span<const FunctionInfo> functions() { return kFunctions; }
std::span<const ReducerInfo> reducers() { return kReducers; }

}  // namespace segfold::formula

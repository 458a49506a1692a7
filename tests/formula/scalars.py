"""The language's types, functions and reducers on single values, as docs/formulas.md has them.

A value is a pair: a number, and how far from it a right kernel may be. That is infinite where
rounding may decide a comparison, so no test has a tolerance of its own.
"""

import itertools
import math
import operator

import ml_dtypes
import numpy as np

INF, NAN = math.inf, math.nan
UNKNOWN = (0, INF)
FLOATS = ("float16", "bfloat16", "float32", "float64")
SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
TYPES = ("bool", *SIGNED, *UNSIGNED, *FLOATS)
BOUNDS = {name: (int(np.iinfo(name).min), int(np.iinfo(name).max)) for name in SIGNED + UNSIGNED}
BOUNDS["bool"] = (0, 1)
EPSILON = {"float32": 2.0**-23, "float64": 2.0**-52}
SMALLEST = {"float32": 2.0**-149, "float64": 2.0**-1074}
LARGEST = {name: float(ml_dtypes.finfo(name).max) for name in FLOATS}

# The most that a function errs by, in units in the last place.
ULPS = {
    "sqrt": 0.5,
    "rsqrt": 2,
    "exp": 2,
    "expm1": 3,
    "log": 2,
    "log1p": 2,
    "sin": 2,
    "cos": 2,
    "acos": 3,
    "atan2": 3,
    "tanh": 4,
    "erf": 2,
    "erfc": 6,
    "gelu": 6,
    "elu": 4,
    "sigmoid": 4,
    "silu": 4,
    "softplus": 3,
    "**": 4,
}


def working(kind):
    """The type that values of this one are computed in."""
    return "float32" if kind in FLOATS[:2] else kind


def holds(kind, number):
    if kind not in FLOATS:
        low, high = BOUNDS[kind]
        return low <= number <= high and number == int(number)
    return not 0 < abs(number) < INF or 0 < abs(rounded(number, kind)) < INF


def promote(a, b):
    if (a in FLOATS) != (b in FLOATS):
        return a if a in FLOATS else b
    if a in FLOATS:
        return "float32" if {a, b} == set(FLOATS[:2]) else max(a, b, key=FLOATS.index)
    for kind in sorted(BOUNDS, key=lambda name: BOUNDS[name][1]):
        if all(holds(kind, end) for end in BOUNDS[a] + BOUNDS[b]):
            return kind
    raise TypeError(f"no type holds {a} and {b}")


def rounded(x, kind):
    if kind == "float64":
        return float(x)
    single = np.float32(x)
    return float(single if kind == "float32" else single.astype(kind))


def wrapped(x, kind):
    low, high = BOUNDS[kind]
    return (x - low) % (high - low + 1) + low


def is_same(a, b):
    return a == b or (a != a and b != b)


def spread(function, values):
    """The function's value, and the most that the operands' errors move it."""
    centre = function(*[x for x, _ in values])
    if not any(error for _, error in values):
        return centre, 0
    if any(error == INF for _, error in values):
        return UNKNOWN
    most = 0
    for corner in itertools.product(*[(x - e, x + e) if e else (x,) for x, e in values]):
        other = function(*corner)
        if not is_same(other, centre):
            distance = abs(other - centre)
            most = max(most, distance) if distance == distance else INF
    return centre, most


def settle(x, error, kind, ulps):
    """Rounds a float. What is exact in float32 costs an operation of half a unit nothing."""
    if error == INF or (error and not abs(x) + error < LARGEST[kind]):
        return (math.copysign(INF, x), 0) if abs(x) - 2 * error > LARGEST[kind] else UNKNOWN
    result = rounded(x, kind)
    if not math.isfinite(result) or x == 0:
        return result, error
    if ulps <= 0.5 and not error and rounded(x, "float32") == x:
        return result, 0
    # This side rounds too.
    return result, error + (ulps + 1) * (abs(result) * EPSILON[kind] + SMALLEST[kind])


def convert(value, source, target):
    """As a cast does. To a half type it rounds."""
    x, error = value
    if error == INF:
        return UNKNOWN
    if target == "bool":
        return UNKNOWN if error and abs(x) <= error else (int(x != 0), 0)
    if target in FLOATS:
        result, moved = spread(lambda each: rounded(each, target), [value])
        return (result, moved) if moved < INF else UNKNOWN
    if source not in FLOATS:
        return wrapped(x, target), 0
    low, high = BOUNDS[target]
    result, moved = spread(
        lambda each: int(min(max(each, low), high)) if each == each else 0, [value]
    )
    return UNKNOWN if moved else (result, 0)


def order(x):
    return x, math.copysign(1, x)


def minimum(*xs):
    return NAN if any(x != x for x in xs) else min(xs, key=order)


def maximum(*xs):
    return NAN if any(x != x for x in xs) else max(xs, key=order)


def divide(a, b):
    return a / b if b else float(np.divide(a, b))


def power(a, b):
    return float(np.float_power(a, b))


def sigmoid(x):
    small = math.exp(-abs(x))
    return (small if x < 0 else 1) / (1 + small)


def of_numpy(function):
    return lambda x: float(function(x))


def whole(function):
    return lambda x: x if isinstance(x, int) else float(function(x))


def dividing(k):
    """Python's, which NumPy extends to a float divisor of 0."""
    return lambda a, b: divmod(a, b)[k] if isinstance(a, int) else float(np.divmod(a, b)[k])


def integer_power(a, b):
    return pow(a, abs(b), 2**64) if b >= 0 or abs(a) == 1 else 0


COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor, "~": operator.invert}
# These keep any type.
CHOICES = {
    "minimum": minimum,
    "maximum": maximum,
    "clamp": lambda x, low, high: minimum(maximum(x, low), high),
    "stop_gradient": lambda x: x,
}
# These make int64 of bools.
ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "**": power,
    "negate": operator.neg,
    "abs": abs,
    "//": dividing(0),
    "%": dividing(1),
    "<<": lambda x, count: x << count if 0 <= count < 64 else 0,
    ">>": lambda x, count: x >> (count if 0 <= count < 64 else 64),
    "floor": whole(np.floor),
    "ceil": whole(np.ceil),
    "round": whole(np.rint),
    "sign": lambda x: type(x)((x > 0) - (x < 0)) if x == x else x,
    "relu": lambda x: type(x)(0) if x < 0 else x,
    "scale": lambda d, x: type(d)(0) if d == 0 else d * x,
}
# These need floats.
REAL = {
    "/": divide,
    "isnan": math.isnan,
    "sqrt": of_numpy(np.sqrt),
    "rsqrt": lambda x: divide(1, float(np.sqrt(x))),
    "exp": of_numpy(np.exp),
    "expm1": of_numpy(np.expm1),
    "log": of_numpy(np.log),
    "log1p": of_numpy(np.log1p),
    "sin": of_numpy(np.sin),
    "cos": of_numpy(np.cos),
    "acos": of_numpy(np.arccos),
    "atan2": math.atan2,
    "tanh": math.tanh,
    "erf": math.erf,
    "erfc": math.erfc,
    "gelu": lambda x: -0.0 if x == -INF else x * (math.erfc(-x / math.sqrt(2)) / 2),
    "elu": lambda x, alpha: x if x > 0 else alpha * math.expm1(x),
    "sigmoid": sigmoid,
    "leaky_relu": lambda x, slope: x if x > 0 else x * slope,
    "silu": lambda x: -0.0 if x == -INF else x * sigmoid(x),
    "scale_gradient": lambda x, _: x,
    "logaddexp": lambda a, b: float(np.logaddexp(a, b)),
    "softplus": lambda x: max(x, 0) + math.log1p(math.exp(-abs(x))),
}
FUNCTIONS = COMPARISONS | BITWISE | CHOICES | ARITHMETIC | REAL
EXACT = (*CHOICES, "negate", "abs", "floor", "ceil", "round", "sign", "relu", "scale_gradient")
# The operand that must stay clear of 0 for its error to bound the result's.
POLES = {"/": 1, "//": 1, "%": 1, "atan2": 0, "rsqrt": 0, "log": 0, "**": 0, "scale": 0}


def overlap(a, b):
    """Whether rounding may decide their order. Equal pairs are taken to be one computation."""
    return a[1] + b[1] > 0 and a != b and abs(a[0] - b[0]) <= a[1] + b[1]


def apply(name, kind, values):
    """`kind` is the type of all the operands."""
    function = FUNCTIONS[name]
    if name == "scale" and values[0] == (0, 0):
        return abs(values[0][0]), 0
    for _, error in values:
        if error == INF:
            return UNKNOWN
    if name in COMPARISONS or name == "isnan":
        is_close = len(values) == 2 and overlap(*values)
        return UNKNOWN if is_close else (int(function(*[x for x, _ in values])), 0)
    if kind not in FLOATS:
        function = integer_power if name == "**" else function
        return wrapped(function(*[x for x, _ in values]), kind), 0
    x, error = values[POLES.get(name, 0)]
    if error and abs(x) <= error and name in POLES:
        is_smooth = name == "scale" and math.isfinite(values[1][0])
        if not is_smooth and not (name == "**" and values[1][0] >= 1):
            return UNKNOWN
    result, moved = spread(function, values)
    if name in ("//", "%") and abs(divide(values[0][0], x)) > 1e30:
        return UNKNOWN
    if name == "%" and spread(FUNCTIONS["//"], values)[1]:
        return UNKNOWN
    if name in ("sin", "cos", "silu", "gelu"):
        moved += error * error  # It may turn between the ends.
    if name == "logaddexp" and math.isfinite(result):
        moved += 3 * EPSILON[kind]  # It may cancel.
    if name in EXACT:
        return (result, moved) if moved < INF else UNKNOWN
    return settle(result, moved, kind, ULPS.get(name, 0.5))


def total(values, kind):
    xs = [x for x, _ in values]
    if kind not in FLOATS:
        return wrapped(sum(xs), kind), 0
    size = sum(abs(x) for x in xs if math.isfinite(x))
    if size > LARGEST[kind] / 2:
        return UNKNOWN
    if not all(map(math.isfinite, xs)):
        return sum(xs), 0
    error = sum(error for _, error in values)
    if size > 2**17 or not all((64 * x).is_integer() for x in xs):
        error += size * min(sum(x != 0 for x in xs) - 1, 2**11) * EPSILON[kind] / 2
    return settle(math.fsum(xs) + 0.0, error, kind, 0.5) if error else (math.fsum(xs) + 0.0, 0)


def product(values, kind):
    if kind in FLOATS:
        sizes = [math.log2(abs(x)) for x, _ in values if 0 < abs(x) < INF]
        # In some order it would leave the range.
        if max(sum(s for s in sizes if s > 0), -sum(s for s in sizes if s < 0)) > 0.9 * math.log2(
            LARGEST[kind]
        ):
            return UNKNOWN
    result = values[0]
    for value in values[1:]:
        result = apply("*", kind, [result, value])
    return result


def extreme(values, greatest):
    """The first position of the least or greatest, and those that rounding might put there."""
    for at, (x, _) in enumerate(values):
        if x != x:
            return at, []
    best = (max if greatest else min)(range(len(values)), key=lambda at: order(values[at][0]))
    return best, [value for value in values if overlap(value, values[best])]


def variance(values, kind, ddof):
    xs = [x for x, _ in values]
    if len(xs) <= ddof or not all(map(math.isfinite, xs)):
        return NAN, 0
    if max(map(abs, xs)) > 1e150:
        return UNKNOWN
    centre = math.fsum(xs) / len(xs)
    slip = 2 * max(e + len(xs) * EPSILON["float64"] * abs(x) for x, e in values)
    squares = math.fsum((x - centre) ** 2 for x in xs)
    error = math.fsum(slip * (2 * abs(x - centre) + slip) for x in xs)
    return settle(squares / (len(xs) - ddof), error / (len(xs) - ddof), kind, 4)


def logsumexp(values, kind):
    top = maximum(*[x for x, _ in values])
    if not math.isfinite(top):
        return top, 0
    error = max(e for _, e in values) + min(3 * len(values), 2**12) * EPSILON[kind]
    return settle(top + math.log(math.fsum(math.exp(x - top) for x, _ in values)), error, kind, 2)


def ranks(values):
    """Ascending, with ties by position and NaN last."""
    if UNKNOWN in values:
        return [UNKNOWN] * len(values)
    xs = [x for x, _ in values]
    ordered = sorted(range(len(xs)), key=lambda k: (1, 0) if xs[k] != xs[k] else (0, xs[k]))
    found = {k: rank for rank, k in enumerate(ordered)}
    is_exact = not any(error for _, error in values)
    return [
        (found[k], 0) if is_exact or not any(overlap(a, b) for b in values) else UNKNOWN
        for k, a in enumerate(values)
    ]


def quantile(values, kind, share):
    if any(x != x for x, _ in values):
        return NAN, 0
    xs, at = sorted(x for x, _ in values), share * (len(values) - 1)
    low, high, t = xs[math.floor(at)], xs[math.ceil(at)], at % 1
    error = max(e for _, e in values)
    if not t or not math.isfinite(low + high):
        return low + high if t else low, error
    return settle(low + t * (high - low), error + 4e-16 * (abs(low) + abs(high)), kind, 1)


def reduce(name, kind, values, positions, setting):
    """Of one value or more, in the order of their positions."""
    if any(error == INF for _, error in values):
        return UNKNOWN
    match name:
        case "sum":
            return total(values, kind)
        case "prod":
            return product(values, kind)
        case "mean":
            return apply("/", kind, [total(values, kind), (float(len(values)), 0)])
        case "var":
            return variance(values, kind, setting)
        case "std":
            return apply("sqrt", kind, [variance(values, kind, setting)])
        case "norm":
            squares = [apply("*", kind, [value, value]) for value in values]
            return apply("sqrt", kind, [reduce("sum", kind, squares, positions, 0)])
        case "median" | "quantile":
            return quantile(values, kind, 0.5 if name == "median" else setting)
        case "logsumexp":
            return logsumexp(values, kind)
        case "any" | "all":
            truths = [convert(value, kind, "bool") for value in values]
            return UNKNOWN if UNKNOWN in truths else (max if name == "any" else min)(truths)
    best, rivals = extreme(values, name.endswith("max"))
    if name.startswith("arg"):
        return UNKNOWN if rivals else (positions[best], 0)
    return values[best][0], max(error for _, error in [values[best], *rivals])


def nothing(name, kind, skips_nan):
    """A reducer's result for no elements."""
    if name in ("median", "quantile"):
        return NAN
    if skips_nan and kind in FLOATS and name in ("min", "max", "mean", "var", "std"):
        return NAN
    low, high = (-LARGEST[kind], LARGEST[kind]) if kind in FLOATS else BOUNDS[kind]
    fills = {"prod": 1, "all": 1, "min": high, "max": low, "logsumexp": -INF}
    return -1 if name.startswith("arg") else fills.get(name, 0)

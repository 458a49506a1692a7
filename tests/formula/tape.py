"""The interpreter's own derivatives: each step notes its slopes, which are chained in either order.

A slope is a pair like a value: a number, and how far from it a right kernel may be. Where a step
selects, what it passes over has no slope at all, and so gets exactly 0 whatever else is NaN.
"""

import math
from collections import defaultdict

import scalars
from scalars import EPSILON, INF, NAN, UNKNOWN, power, sigmoid, spread, working

ONE = (1.0, 0)
# Beyond these sizes the order of a derivative's factors may decide whether it overflows.
TINY, HUGE = 1e-12, 1e12
# The relative and the absolute error of a rounding, and the greatest safe size.
ROUNDING = {
    "float16": (2.0**-10, 2.0**-24, 3e4),
    "bfloat16": (2.0**-7, 1e-20, HUGE),
    "float32": (EPSILON["float32"], 1e-20, HUGE),
    "float64": (EPSILON["float64"], 1e-200, 1e100),
}

# Each function's slope along each operand.
LINEAR = {"+": (1.0, 1.0), "-": (1.0, -1.0), "negate": (-1.0,)}
SELECTING = {
    "relu": [lambda x: 1.0 * (x > 0)],
    "minimum": [lambda a, b: (a < b) + (a == b) / 2, lambda a, b: (b < a) + (a == b) / 2],
    "maximum": [lambda a, b: (a > b) + (a == b) / 2, lambda a, b: (b > a) + (a == b) / 2],
    "clamp": [
        lambda x, low, high: 1.0 * (low <= x <= high),
        lambda x, low, high: 1.0 * (x < low <= high),
        lambda x, low, high: 1.0 * (high < max(x, low)),
    ],
}
SMOOTH = {
    "%": [lambda a, b: 1.0, lambda a, b: -(a // b)],
    "*": [lambda a, b: b, lambda a, b: a],
    "scale": [lambda a, b: b, lambda a, b: a],
    "/": [lambda a, b: 1 / b, lambda a, b: -a / b / b],
    "**": [lambda a, b: b and b * power(a, b - 1), lambda a, b: power(a, b) * math.log(a)],
    "abs": [lambda x: 1.0 * (x > 0) - (x < 0)],
    "leaky_relu": [lambda x, slope: 1.0 if x > 0 else slope, lambda x, slope: min(x, 0.0)],
    "sqrt": [lambda x: 0.5 / math.sqrt(x)],
    "rsqrt": [lambda x: -0.5 / x / math.sqrt(x)],
    "exp": [math.exp],
    "expm1": [math.exp],
    "log": [lambda x: 1 / x if x > 0 else NAN],
    "log1p": [lambda x: 1 / (1 + x) if x > -1 else NAN],
    "sin": [math.cos],
    "cos": [lambda x: -math.sin(x)],
    "tanh": [lambda x: 1 - math.tanh(x) ** 2],
    "erf": [lambda x: 2 / math.sqrt(math.pi) * math.exp(-x * x)],
    "erfc": [lambda x: -2 / math.sqrt(math.pi) * math.exp(-x * x)],
    "acos": [lambda x: -1 / math.sqrt(1 - x * x)],
    "atan2": [lambda y, x: x / (x * x + y * y), lambda y, x: -y / (x * x + y * y)],
    "elu": [lambda x, a: 1.0 if x > 0 else a * math.exp(x), lambda x, a: math.expm1(min(x, 0))],
    "gelu": [lambda x: math.erfc(-x / 2**0.5) / 2 + x * math.exp(-x * x / 2) / math.tau**0.5],
    "sigmoid": [lambda x: sigmoid(x) * sigmoid(-x)],
    "silu": [lambda x: sigmoid(x) * (1 + x * sigmoid(-x))],
    "softplus": [sigmoid],
    "logaddexp": [lambda a, b: sigmoid(a - b), lambda a, b: sigmoid(b - a)],
}
# These slopes may be made of the function's own rounded value.
FROM_THE_VALUE = ("expm1", "tanh", "sigmoid", "silu", "gelu")


def is_tame(pairs):
    return all(x == 0 or TINY < abs(x) < HUGE for x, _ in pairs)


def slope(name, kind, pairs, k):
    """Along operand `k`, or None."""
    if name in LINEAR:
        return LINEAR[name][k], 0
    if name == "scale_gradient":
        return None if k else pairs[1] if is_tame(pairs[1:]) else UNKNOWN
    if name in SELECTING:
        found = spread(SELECTING[name][k], pairs)
        return UNKNOWN if any(x != x for x, _ in pairs) else None if found == (0, 0) else found
    if not is_tame(pairs):
        return UNKNOWN
    x, error = pairs[k]
    error += 2 * EPSILON[kind] * abs(x)
    try:
        found, moved = spread(SMOOTH[name][k], [*pairs[:k], (x, error), *pairs[k + 1 :]])
    except (ArithmeticError, ValueError):
        return UNKNOWN
    size = abs(found) + (name in FROM_THE_VALUE) * (1 + abs(x))
    return found, moved + error * error + 8 * EPSILON[kind] * size


def slopes_of_quantile(kind, pairs, share):
    at, ranks = share * (len(pairs) - 1), scalars.ranks(pairs)
    weights = {math.ceil(at): at % 1, math.floor(at): 1 - at % 1}
    if not is_tame(pairs) or not all((rank, 0) in ranks for rank in weights):
        return [UNKNOWN] * len(pairs)
    return [(weights[r], EPSILON[kind]) if r in weights and not e else None for r, e in ranks]


def slopes_of_root(name, kind, pairs, ddof):
    """They are 0 where it is."""
    root, error = scalars.reduce(name, kind, pairs, None, ddof)
    if not is_tame([*pairs, (root, 0)]) or 4 * error > root:
        return [UNKNOWN] * len(pairs)
    if root == 0:
        return [None] * len(pairs)
    slopes = slopes_of_reducer("var", kind, pairs, ddof) if name == "std" else pairs
    by = (0.5 if name == "std" else 1) / root
    slip = 2 * error / root + 4 * EPSILON[kind]
    return [(x * by, (2 * e + abs(x) * slip) * by) for x, e in slopes]


def slopes_of_reducer(name, kind, pairs, setting):
    """Along each element. A product is noted as a chain of multiplications instead."""
    xs, count = [x for x, _ in pairs], len(pairs)
    if name in ("sum", "mean"):
        return [(1 / count, EPSILON[kind] / count) if name == "mean" else ONE] * count
    if any(x != x for x in xs):
        return [UNKNOWN] * count
    if name in ("median", "quantile"):
        return slopes_of_quantile(kind, pairs, 0.5 if name == "median" else setting)
    if name in ("std", "norm"):
        return slopes_of_root(name, kind, pairs, setting)
    if name in ("min", "max"):
        best, _ = scalars.extreme(pairs, name == "max")
        top = pairs[best]
        near = [x == top[0] or scalars.overlap((x, error), top) for x, error in pairs]
        tied = {
            (*scalars.order(x), e) for (x, e), is_near in zip(pairs, near, strict=True) if is_near
        }
        share = (1 / sum(near), EPSILON[kind]) if len(tied) == 1 else UNKNOWN
        return [share if is_near else None for is_near in near]
    slip = 2 * max(error for _, error in pairs)
    if name == "var":
        if count <= setting or not is_tame(pairs):
            return [UNKNOWN] * count
        centre = math.fsum(xs) / count
        slip += count * EPSILON["float64"] * max(map(abs, xs))
        slip += 4 * EPSILON[kind] * max(abs(x - centre) for x in xs)
        return [(2 * (x - centre) / (count - setting), 2 * slip / (count - setting)) for x in xs]
    top = max(xs)
    if top == INF or slip > 0.1:
        return [UNKNOWN] * count
    if top == -INF:
        return [(0.0, 0)] * count
    total = math.fsum(math.exp(x - top) for x in xs)
    slip += EPSILON[kind] * (8 + min(count, 2**11))
    shares = [math.exp(x - top) / total for x in xs]
    return [
        (share, share and 2 * share * (slip + EPSILON[kind] * (top - x)))
        for x, share in zip(xs, shares, strict=True)
    ]


def times(term, factor):
    """A term is a number, the sum of the sizes of all that was added to make it, and its error."""
    (x, size, error), (by, slip) = term, factor
    if not (error < INF and slip < INF and abs(by) < HUGE):
        return 0, 0, INF
    return x * by, size * abs(by), error * abs(by) + slip * (size + error)


def added(terms, kind):
    x, size, error = map(sum, zip(*terms, strict=True))
    relative, absolute, most = ROUNDING[kind]
    error += size * (4 * relative + min(len(terms), 2**11) * EPSILON[working(kind)]) + absolute
    return (x, size, error) if size + error < most else (0, 0, INF)


class Tape:
    def __init__(self):
        self.steps = []

    def note(self, kind, edges=()):
        """A new step's number. An edge is an earlier step's, and the slope along it."""
        self.steps.append((kind, edges))
        return len(self.steps) - 1

    def forward(self, starts):
        """Each step's derivative as a pair, from pairs of a step and its own."""
        found = {step: (x, abs(x), 0) for step, x in starts}
        for step, (kind, edges) in enumerate(self.steps):
            if terms := [times(found[source], by) for source, by in edges if source in found]:
                found[step] = added(terms, kind)
        return {step: (x, error) for step, (x, _, error) in found.items()}

    def backward(self, starts):
        terms, found = defaultdict(list), {}
        for step, x in starts:
            terms[step].append((x, abs(x), 0))
        for step, (kind, edges) in reversed(list(enumerate(self.steps))):
            if step in terms:
                term = added(terms.pop(step), kind)
                found[step] = term[0], term[2]
                for source, by in edges:
                    terms[source].append(times(term, by))
        return found

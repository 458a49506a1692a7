"""Each function's error, and sums that repeat and do not stall."""

import driver
import mpmath
import numpy as np
import pytest
import scalars
from scalars import ULPS

EXACT = {
    "rsqrt": lambda x: 1 / mpmath.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + mpmath.exp(-x)),
    "silu": lambda x: x / (1 + mpmath.exp(-x)),
    "gelu": lambda x: x * mpmath.erfc(-x / mpmath.sqrt(2)) / 2,
    "elu": lambda x, alpha: x if x > 0 else alpha * mpmath.expm1(x),
    "softplus": lambda x: mpmath.log1p(mpmath.exp(x)),
}
CALLS = {name: f"{name}(x[i])" for name in ULPS if name not in ("**", "atan2", "elu")}
EXPONENTS = (-3, -2, -1, 2, 3, 4, 7, -12, 63, 2.5)
COUNT = 1500


def samples(kind):
    """Every magnitude, the usual ones densely, both ends of exp, and the awkward values."""
    random, info = np.random.default_rng(0), np.finfo(kind)
    ends = [0, np.inf, np.nan, 1, info.max, info.tiny, info.smallest_subnormal, np.pi, np.pi / 2]
    x = np.concatenate(
        [
            2 ** random.uniform(info.minexp - info.nmant, info.maxexp - 1, COUNT // 4),
            2 ** random.uniform(-8, 4, COUNT),
            np.log(info.max) * random.uniform(0.9, 1.25, COUNT // 8),
        ]
    )
    signs = random.choice([-1, 1], x.size)
    return np.concatenate([x * signs, ends, np.negative(ends)]).astype(kind)


def worst_error(name, operands, results):
    """In units in the last place. Zeros, infinities and NaN must be exactly right."""
    info, worst = np.finfo(results.dtype), 0
    exact = EXACT.get(name) or getattr(mpmath, name, mpmath.power)
    for *xs, result in zip(*[x.tolist() for x in operands], results.tolist(), strict=True):
        rough = scalars.rounded(scalars.FUNCTIONS[name](*xs), results.dtype.name)
        is_ordinary = all(0 < abs(x) < np.inf for x in xs) and np.isfinite(rough)
        if not np.isfinite(rough) or (rough == 0 and (not is_ordinary or abs(xs[0]) > 1000)):
            assert repr(result) == repr(rough), (name, xs)
            continue
        with mpmath.workprec(100):
            true = (
                exact(*map(mpmath.mpf, xs))
                if (is_ordinary and abs(xs[0]) < 1e5) or name in ("sin", "cos")
                else rough
            )
            unit = max(
                mpmath.ldexp(1, mpmath.frexp(true)[1] - info.nmant - 1) if true else 0,
                float(info.smallest_subnormal),
            )
            error = float(abs(result - true) / unit)
        assert error == error, (name, xs)
        worst = max(worst, error)
    return worst


@pytest.mark.parametrize("kind", ["float32", "float64"])
def test_each_function_is_within_its_units_in_the_last_place(backend, kind):
    x = samples(kind)
    y = np.random.default_rng(1).normal(0, 8, x.size).astype(kind)
    y[::3] = np.round(y[::3])
    awkward = np.array([0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, np.inf, -np.inf, np.nan], kind)
    a, b = [
        np.append(usual, pairs)
        for usual, pairs in zip((x, y), np.meshgrid(awkward, awkward), strict=True)
    ]
    cases = [(name, f"{name}(x[i])", [x]) for name in CALLS]
    cases += [("**", f"x[i] ** {n}", [x, np.full_like(x, n)]) for n in EXPONENTS]
    lines = [f"y{k}[i] = {call}" for k, (_, call, _) in enumerate(cases)] + [
        "power[j] = a[j] ** b[j]",
        "angle[j] = atan2(a[j], b[j])",
        "unit[j] = elu(a[j], b[j])",
    ]
    cases += [(name, name, [a, b]) for name in ("**", "atan2", "elu")]
    text = "\n".join([*lines, "return " + ", ".join(line.split("[")[0] for line in lines)])
    results = driver.run(backend, text, {"x": x, "a": a, "b": b}).values()
    with np.errstate(all="ignore"):
        errors = {
            (name, call): worst_error(name, operands, result)
            for (name, call, operands), result in zip(cases, results, strict=True)
        }
    print({call: round(error, 2) for (_, call), error in errors.items()})
    assert {key: error for key, error in errors.items() if error > ULPS[key[0]]} == {}


SUMS = """
a[k[e], f] = sum(w[e] * x[e, f])
b[f] = sum(x[e, f])
c = sum(w[e] * w[e])
d[k[e]] = mean(w[e])
g[k[e]] = logsumexp(w[e])
return a, b, c, d, g
"""


def test_sums_and_their_gradients_repeat_bit_for_bit_on_any_threads(backend):
    random, rows = np.random.default_rng(0), 200_000 if backend not in driver.GPUS else 3000
    inputs = {
        "k": np.minimum(random.zipf(1.3, rows), 500).astype("int32") - 1,
        "w": random.normal(size=rows).astype("float32"),
        "x": random.normal(size=(rows, 12)).astype("float32"),
    }
    fused = "y[k[e], f] = sum(w[e] * v[j[e], f] * u[f])"
    more = {
        "j": inputs["k"][::-1],
        "u": inputs["x"][0],
        "v": inputs["x"][:500],
        "d_y": inputs["x"][500:1000],
    }
    for text in (SUMS, driver.gradient(fused, ["w", "v", "u"])):
        runs = [
            driver.run(backend, text, inputs | more, {"k": 500}, threads=n) for n in (1, 2, 3, 16)
        ]
        assert len({b"".join(x.tobytes() for x in results.values()) for results in runs}) == 1


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("y = sum(x[i])", [-1]),
        ("y[f] = sum(x[i, f])", [-1, 4]),
        ("y[i] = sum(x[i, f])", [1, -1]),
        ("y = sum(x[i, f])", [2, -1]),
        ("y[k[i]] = sum(x[i])", [-1]),
        ("y[k[i]] = mean(x[i, f])", [2, -1]),
    ],
)
def test_a_long_sum_keeps_its_bound(backend, text, shape):
    x = np.full(2**22 if backend not in driver.GPUS else 2**18, 0.1, "float32").reshape(shape)
    inputs = {"x": x, "k": np.zeros(len(x), "int32")}
    y = driver.run(backend, text, inputs, {"k": 1} if "k" in text else {})["y"]
    np.testing.assert_allclose(y, 0.1 if "mean" in text else 0.1 * x.size / y.size, rtol=2**-12)

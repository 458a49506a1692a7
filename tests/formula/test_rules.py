"""Cases whose answers are worked out by hand. Both the interpreter and a backend must give them."""

import driver
import numpy as np
import pytest
from interpreter import Formula

INF, NAN, TOP = np.inf, np.nan, float(np.finfo("float32").max)


def arrays(lists):
    """Lists of floats become float32."""
    plain = {name: np.asarray(x) for name, x in lists.items()}
    return {
        name: x.astype("float32") if x.dtype == float and isinstance(lists[name], list) else x
        for name, x in plain.items()
    }


def expect(backend, text, inputs, extents, expected):
    """The interpreter runs a derivative as it is printed."""
    printed = driver.printed(text) if isinstance(text, driver.Derived) else text
    sides = [{name: x.values for name, x in Formula(printed).evaluate(inputs, extents).items()}]
    sides.append(driver.run(backend, text, inputs, extents))
    for name, values in expected.items():
        for actual in (side[name].astype(float) for side in sides):
            np.testing.assert_allclose(
                actual, np.array(values, float), rtol=1e-6, err_msg=printed, strict=False
            )
            assert actual.shape == np.shape(values)


# A formula; its inputs and extents; its results.
VALUES = {
    "empty segments": (
        "a[k[i]] = min(x[i]); b[k[i]] = max(x[i]); c[k[i]] = prod(x[i]); d[k[i]] = mean(x[i])\n"
        "e[k[i]] = logsumexp(x[i]); f[k[i]] = argmax(x[i]); g[k[i]] = all(x[i] < 0)\n"
        "h[k[i]] = min(x[i], empty=7); return a, b, c, d, e, f, g, h",
        {"x": [INF], "k": [0]},
        {"k": 2},
        {
            "a": [INF, TOP],
            "b": [INF, -TOP],
            "c": [INF, 1],
            "d": [INF, 0],
            "e": [INF, -INF],
            "f": [0, -1],
            "g": [0, 1],
            "h": [INF, 7],
        },
    ),
    "an id outside a reducer stands for its segment": (
        "y[k[i]] = b[k[i]] + sum(x[i]) / maximum(sum(1), 1)",
        {"x": [1.0, 3, 8], "k": [2, 2, -1], "b": [10.0, 20, 30]},
        {},
        {"y": [10, 20, 32]},
    ),
    "a reducer inside another": (
        "y[i] = min(sum((a[i, f] - b[j, f]) ** 2, along=f)); z = max(w[i] * norm(a[i, f]))\n"
        "return y, z",
        {"a": [[0.0, 0], [3, 4]], "b": [[1.0, 0], [3, 2]], "w": [9.0, 2]},
        {},
        {"y": [1, 4], "z": 10},
    ),
    "functions over a group pass over what is absent": (
        "a[i] = cumsum(x[j[i]], within=k[i]); b[i] = fill(rank(-x[j[i]], within=k[i]), -1)\n"
        "c[i] = softmax(0 * x[j[i]], within=k[i])\n"
        "d[i] = cumprod(x[j[i]], along=i, exclusive=True)\n"
        "return a, b, c, d",
        {"x": [2.0, 5], "j": [0, -1, 1, 1, 0], "k": [1, 1, -1, 1, 0]},
        {"k": 2},
        {
            "a": [2, 0, 0, 7, 2],
            "b": [1, -1, -1, 0, 0],
            "c": [0.5, 0, 0, 0.5, 1],
            "d": [1, 0, 2, 10, 50],
        },
    ),
    "arithmetic in a subscript": (
        "a[i] = mean(x[inside(i + k - 1)]); b[i] = x[i] - x[i - 1]; c[i // 2] = sum(x[i])\n"
        "c[n]; axis(k); return a, b, c",
        {"x": [1.0, 2, 6]},
        {"k": 3, "n": 2},
        {"a": [1.5, 3, 4], "b": [0, 1, 4], "c": [3, 6]},
    ),
    "whole numbers divide as in Python": (
        "q[i] = fill(a[i] // b[i], 99); r[i] = a[i] % b[i]; s[i] = (a[i] << 2 ^ 1) >> 1\n"
        "t[i] = big[i] // 3 - 2 ** 60; return q, r, s, t",
        {"a": [7, -7, 7, 5], "b": [-2, 2, 2, 0], "big": [3 * 2**60 + k for k in (0, 2, 3, -1)]},
        {},
        {"q": [-4, -4, 3, 99], "r": [-1, 1, 1, 0], "s": [14, -14, 14, 10], "t": [0, 0, 1, -1]},
    ),
    "a quantile of nothing, or of any NaN": (
        "a[k[i]] = median(x[i]); b[k[i]] = quantile(x[i], 0.25, skip_nan=True); return a, b",
        {"x": [4, 1, 3, NAN, 7, INF], "k": [0, 0, 1, 1, 1, 3]},
        {"k": 4},
        {"a": [2.5, NAN, NAN, INF], "b": [1.75, 4, NAN, INF]},
    ),
    "NaN": (
        "a[k[i]] = min(x[i]); b[k[i]] = mean(x[i], skip_nan=True); c[k[i]] = argmin(x[i])\n"
        "d[k[i]] = any(x[i], skip_nan=True); e[k[i]] = any(x[i]); return a, b, c, d, e",
        {"x": [2, NAN, 6, NAN], "k": [0, 0, 0, 1]},
        {"k": 2},
        {"a": [NAN, NAN], "b": [4, NAN], "c": [1, 3], "d": [1, 0], "e": [1, 1]},
    ),
    "NaN is in no order": (
        "a[i] = x[i] <= 1; b[i] = x[i] >= 1; c[i] = maximum(x[i], 0); d[i] = int8(x[i] * 200)\n"
        "return a, b, c, d",
        {"x": [NAN, 1, -INF]},
        {},
        {"a": [0, 1, 1], "b": [0, 1, 0], "c": [NAN, 1, 0], "d": [0, 127, -128]},
    ),
    "no step assumes that a number is finite": (
        "a[i] = isnan(float64(x[i])); b[i] = float32(y[i]) * 0; c[i] = float64(x[i]) < inf()\n"
        "d[k[i]] = var(x[i]); return a, b, c, d",
        {"x": [NAN, INF, 1], "y": np.array([NAN, 1e300, 1]), "k": [0, 1, 2]},
        {"k": 3},
        {"a": [1, 0, 0], "b": [NAN, NAN, 0], "c": [0, 0, 1], "d": [NAN, NAN, 0]},
    ),
    "nor that a product with 0 is 0, or a subnormal is": (
        "a[i] = where(isnan(0 * x[i]), 7, x[i]); b[i] = floor(x[i])\n"
        "c[i] = where(leaky_relu(x[i], 0) == 0, 1, 2); return a, b, c",
        {"x": [NAN, -INF, -(2.0**-140)]},
        {},
        {"a": [7, 7, -(2.0**-140)], "b": [NAN, -INF, -1], "c": [2, 2, 1]},
    ),
    "signed zeros": (
        "low = min(x[i]); high = max(x[i]); a = 1 / low; b = 1 / high; return a, b",
        {"x": [0.0, -0.0, 0.0]},
        {},
        {"a": -INF, "b": INF},
    ),
    "counts": (
        "a[k[i]] = sum(1); b = sum(2, where=x[j, j] > 0); one[i] = 1; c = sum(one[i])\n"
        "return a, b, c",
        {"k": [2, 0, 2, -1], "x": [[1.0]]},
        {"k": 3},
        {"a": [1, 0, 2], "b": 2, "c": 4},
    ),
    "a variance does not cancel": (
        "a = var(x[i]); b = var(x[i], ddof=1); c = var(x[i], ddof=3); return a, b, c",
        {"x": [2.0**23 + 1, 2.0**23 + 2, 2.0**23 + 6]},
        {},
        {"a": 14 / 3, "b": 7, "c": NAN},
    ),
    "half types round once": (
        "a = sum(x[i]); b[i] = x[i] * 60000 * 4 / 8; c = max(b[i]); return a, c",
        {"x": np.ones(3000, "float16")},
        {},
        {"a": 3000, "c": 30000},
    ),
    "skip_nan leaves NaN": (
        "a[k[i]] = min(x[i], skip_nan=True); b[k[i]] = max(x[i], skip_nan=True, empty=7)\n"
        "c[k[i]] = var(x[i], skip_nan=True); d[k[i]] = prod(x[i], skip_nan=True)\n"
        "e[k[i]] = logsumexp(x[i], skip_nan=True); f[k[i]] = max(int8(x[i]), skip_nan=True)\n"
        "g[k[i]] = sum(x[i], skip_nan=True); return a, b, c, d, e, f, g",
        {"x": [2, NAN, NAN], "k": [0, 0, 1]},
        {"k": 3},
        {
            "a": [2, NAN, NAN],
            "b": [2, 7, 7],
            "c": [0, NAN, NAN],
            "d": [2, 1, 1],
            "e": [2, -INF, -INF],
            "f": [2, 0, -128],
            "g": [2, 0, 0],
        },
    ),
    "integers wrap, but their totals have 64 bits": (
        "a = sum(x[i]); b = sum(x[i] + x[i]); c = m ** n; d[i] = (-1) ** x[i]; e = prod(x[i])\n"
        "f = sum(u[i]); g = sum(uint8(x[i]) * 2); return a, b, c, d, e, f, g",
        {"x": np.int8([100, 100, 101]), "m": -3, "n": 39, "u": np.uint64([2**62] * 3)},
        {},
        {"a": 301, "b": -166, "c": -(3**39), "d": [1, 1, -1], "e": 1010000}
        | {"f": 3 * 2**62, "g": 602},
    ),
    "padding reaches only what reads it": (
        "t[j[i]]; a = sum(x[i]); b[i] = x[i] + 1; c[i] = prod(x[i])\n"
        "d[k[i], i] = max(x[i], empty=9); e = sum(x[i], where=k[i] >= 0); return a, b, c, d, e",
        {"x": [1.0, 2, 4], "k": [0, -1, 1], "t": [0.0], "j": [-1, 0, 0]},
        {"k": 2},
        {"a": 7, "b": [2, 3, 5], "c": [1, 2, 4], "d": [[1, 9, 9], [9, 9, 4]], "e": 5},
    ),
    "absence passes a sum that it does not vary in, and later statements": (
        "r[e] = sum(p[j[e], c] ** 2); a[e] = r[e] + 1; b = min(a[e]); d = mean(r[e])\n"
        "f[e] = fill(r[e], 7); g[e] = argmax(p[j[e], c]); h = sum(1, where=r[e] < 99)\n"
        "m[e] = max(p[j[e], c], where=p[0, c] > 9, empty=3); return r, a, b, d, f, g, h, m",
        {"p": [[1.0, 2], [3, 4]], "j": [0, -1, 1]},
        {},
        {"r": [5, 0, 25], "a": [6, 0, 26], "b": 6, "d": 15, "f": [5, 7, 25], "g": [1, 0, 1]}
        | {"h": 2, "m": [3, 0, 3]},
    ),
    "absence that varies is left out": (
        "s[b] = sum(t[k[b, p]] * t[j[b]]); u[b] = fill(s[b], -1); v[b] = prod(t[k[b, p]])\n"
        "w[j[b]] = sum(t[k[b, p]]); x[n] = fill(w[n], -1); return u, v, x",
        {"t": [2.0, 3], "k": [[0, 1], [-1, -1], [1, -1]], "j": [0, 1, -1]},
        {},
        {"u": [10, 0, -1], "v": [6, 1, 3], "x": [5, 0]},
    ),
    "where and fill take absence from what they take": (
        "a[i] = where(m[i], t[j[i]], 5) + 1; b[i] = where(t[j[i]] > 0, 1, 2)\n"
        "c[i] = fill(t[j[i]], t[k[i]]) + 1; d[i] = sum(where(m[f], t[j[i]], 1))\n"
        "e[i] = sum(where(m[f], t[j[i]], -t[j[i]])); g[i] = fill(e[i], 9); return a, b, c, d, g",
        {"t": [2.0, 3], "m": [True, True, False], "j": [0, -1, -1], "k": [1, 1, -1]},
        {},
        {"a": [3, 0, 6], "b": [1, 0, 0], "c": [3, 4, 0], "d": [5, 1, 1], "g": [2, 9, 9]},
    ),
    "a computed id pads where it is negative or absent": (
        "k[i] = where(x[i] > 1, 0, -1); a = sum(x[i]); b[k[i]] = sum(x[i])\n"
        "n[i] = g[j[i]] * 0; c[n[i]] = sum(x[i]); d[i] = fill(b[n[i]], -1); return a, b, c, d",
        {"x": [1.0, 2, 4], "g": [5], "j": [0, 0, -1]},
        {"k": 1},
        {"a": 7, "b": [6], "c": [3], "d": [6, 6, -1]},
    ),
    "NaN is in no bin": (
        "k[i] = int32(x[i]); a[k[i]] = sum(1); j[i] = 2 - minimum(k[i], 1) * 2; b[i] = a[j[i]]\n"
        "w[i] = where(isnan(x[i]), 2, k[i]); c[w[i]] = sum(1); far[i] = k[i] + 9 * isnan(x[i])\n"
        "d[far[i]] = sum(1); flat[i] = sum(k[i], where=m[f]); e[i] = fill(a[flat[i]], -1)\n"
        "return k, a, b, c, d, e",
        {"x": [0.5, NAN, 1.5, 2.5, 2], "m": [True, False]},
        {"k": 3, "w": 3, "far": 3},
        {"k": [0, 0, 1, 2, 2], "a": [1, 1, 2], "b": [2, 0, 1, 1, 1], "c": [1, 1, 3]}
        | {"d": [1, 1, 2], "e": [1, -1, 1, 2, 2]},
    ),
    "constants in an id have a range each, or else share one": (
        "a[ei[1, e]] = sum(x[ei[0, e]] * y[ei[1, e]]); b[same[1, e]] = sum(x[same[0, e]])\n"
        "return a, b",
        {"x": [1.0, 2, 4], "y": [1.0, 10], "ei": [[2, 0, 1], [0, 1, 1]]}
        | {"same": [[2, 0, 1], [0, 1, 1]]},
        {},
        {"a": [4, 30], "b": [4, 3, 0]},
    ),
    "a constant that leaves a sum changes nothing": (
        "a[k[i]] = sum(x[i] / t[k[i]]); b[k[i]] = sum(x[i] * u[k[i]]); c = sum(x[i] * u[0])\n"
        "d[n] = sum(x[i] * u[n], where=x[i] > 9); return a, b, c, d",
        {"x": [1.0, -2, 3], "k": [0, 0, 1], "t": [0.0, 2, 0], "u": [INF, 2, NAN]},
        {},
        {"a": [NAN, 1.5, 0], "b": [NAN, 6, 0], "c": NAN, "d": [0, 0, 0]},
    ),
    "a named value has one set of bits, and fuses with nothing": (
        "p[i] = a[i] * s; t[i] = p[i] + b[i]; top[k[i]] = max(t[i]); hit[i] = t[i] == top[k[i]]\n"
        "u[i] = a[i] * s + b[i]; return hit, top, u",
        {"a": [0.1, 0.2], "s": np.float32(10), "b": [-1.0, -2], "k": [0, 1]},
        {"k": 2},
        {"hit": [1, 1], "top": [0, 0], "u": [0, 0]},
    ),
    "a nested id pads its rows": (
        "y[i] = t[kind[src[i]]]",
        {"t": [5.0, 7], "kind": [1, -1, 0], "src": [0, 1, 2, -1]},
        {},
        {"y": [7, 0, 5, 0]},
    ),
    "batches stay apart": (
        "y[b, k[b, i]] = sum(x[b, i])",
        {"x": [[1.0, 2, 4], [8, 16, 32]], "k": [[0, -1, 1], [-1, 1, 1]]},
        {"k": 2},
        {"y": [[1, 4], [0, 48]]},
    ),
    "the product of the others": (
        "t[i] = prod_others(x[j[i]], k[i]); y[i] = fill(t[i], 9)",
        {"x": [3, 0, 5, 0, 0, 7, -2, INF], "k": [0, 0, 0, 1, 1, 1, 2, 2, 0, -1]}
        | {"j": [*range(8), -1, 0]},
        {"k": 3},
        {"y": [0, 15, 0, 0, 0, 0, INF, -2, 9, 9]},
    ),
}

# A formula that ends in y; its inputs, with d_y; the gradient of x.
GRADIENTS = {
    "a dropped row": (
        "y[k[i]] = max(x[i])",
        {"x": [1, NAN, 4, 8], "k": [0, -1, 1, -1], "d_y": [3.0, 5]},
        [3, 0, 5, 0],
    ),
    "ties share": (
        "y = max(x[i], empty=0)",
        {"x": [0.0, 0, -2], "d_y": np.float32(-6)},
        [-3, -3, 0],
    ),
    "an empty segment": (
        "y[k[i]] = mean(x[i])",
        {"x": [1.0, 2], "k": [0, 0], "d_y": [1, INF]},
        [0.5, 0.5],
    ),
    "a product with zeros": (
        "y[k[i]] = prod(x[i])",
        {"x": [3.0, 0, 5, 0, 0, 7], "k": [0, 0, 0, 1, 1, 1], "d_y": [1.0, 1]},
        [0, 15, 0, 0, 0, 0],
    ),
    "a product that underflows": (
        "y = prod(x[i])",
        {"x": [2.0**-100] * 2, "d_y": np.float32(2.0**100)},
        [1, 1],
    ),
    "only -inf": ("y = logsumexp(x[i])", {"x": [-INF, -INF], "d_y": np.float32(1)}, [0, 0]),
    "relu and abs": (
        "y[i] = relu(x[i]) + 2 * abs(x[i])",
        {"x": [-1.0, 0, 1], "d_y": [1.0] * 3},
        [-2, 0, 3],
    ),
    "leaky_relu": (
        "y[i] = leaky_relu(x[i], 0.25)",
        {"x": [-1.0, 0, 1], "d_y": [1.0] * 3},
        [0.25, 0.25, 1],
    ),
    "minimum and maximum": (
        "y[i] = minimum(x[i], 1) + 4 * maximum(1, x[i])",
        {"x": [0.0, 1, 2], "d_y": [1.0] * 3},
        [1, 2.5, 4],
    ),
    "powers at 0": (
        "y[i] = x[i] ** p[i]",
        {"x": [0.0] * 3, "p": [0.0, 1, 2], "d_y": [1.0] * 3},
        [0, 1, 0],
    ),
    "stop_gradient": ("y[i] = x[i] * stop_gradient(x[i])", {"x": [3.0], "d_y": [1.0]}, [3]),
    "a branch not taken": (
        "y[i] = where(x[i] > 0, sqrt(x[i]), 0)",
        {"x": [-1, 0, 4, NAN], "d_y": [1.0] * 4},
        [0, 0, 0.25, 0],
    ),
    "a branch not taken, of an earlier statement": (
        "a[i] = log(x[i]); b[i] = a[i] * a[i] / 2; y[i] = where(x[i] > 0, b[i], 0)",
        {"x": [-1, 0, np.e], "d_y": [1.0] * 3},
        [0, 0, 1 / np.e],
    ),
    "a branch not taken, under an infinite gradient": (
        "a[i] = relu(x[i]); y[i] = sqrt(a[i])",
        {"x": [-1.0, 4], "d_y": [1.0, 1]},
        [0, 0.25],
    ),
    "an element left out, of an earlier statement": (
        "a[i] = sqrt(x[i]); y = sum(a[i], where=x[i] != 0, skip_nan=True)",
        {"x": [-1.0, 0, 4], "d_y": np.float32(1)},
        [0, 0, 0.25],
    ),
    "a segment left out": (
        "a[k[i]] = var(x[i]); b[k[i]] = prod(x[i]); y = sum(a[n] + b[n], where=m[n])",
        {"x": [NAN, 1, 2, 4], "k": [0, 0, 1, 1], "m": [False, True], "d_y": np.float32(1)},
        [0, 0, 3, 3],
    ),
    "a factor outside the branch": (
        "y[i, f] = where(m[i], sqrt(x[f]) * w[i, f], 0)",
        {"m": [False], "x": [-1.0], "w": [[NAN]], "d_y": [[INF]]},
        [0],
    ),
    "an absent term adds nothing to a present one": (
        "a[i] = x[i] * t[j[i]]; b = sum(sqrt(a[i])); c = sum(x[i] * x[i]); y = b + c",
        {"x": [1.0, -3], "t": [4.0], "j": [0, -1], "d_y": np.float32(1)},
        [3, -6],
    ),
    "an absent result passes nothing on": (
        "r[e] = sum(x[j[e], c] * x[0, c]); y[e] = rsqrt(r[e]) + fill(r[e], x[0, 0])",
        {"x": [[1.0, 0]], "j": [0, -1], "d_y": [1, INF]},
        [[1, 0]],
    ),
    "fill": (
        "y[i] = fill(x[j[i]], 10 * x[0])",
        {"x": [1.0, 2], "j": [1, -1], "d_y": [1.0, 2]},
        [20, 1],
    ),
    "a literal subscript and a diagonal": (
        "y[i] = x[i, i] + x[0, i]",
        {"x": [[1.0, 2], [3, 4]], "d_y": [1.0, 10]},
        [[2, 10], [0, 10]],
    ),
}


@pytest.mark.parametrize("name", VALUES)
def test_values(backend, name):
    text, inputs, extents, expected = VALUES[name]
    expect(backend, text, arrays(inputs), extents, expected)


@pytest.mark.parametrize("name", GRADIENTS)
def test_gradients(backend, name):
    text, inputs, expected = GRADIENTS[name]
    expect(backend, driver.gradient(text, ["x"]), arrays(inputs), {}, {"d_x": expected})


@pytest.mark.parametrize("name", GRADIENTS)
def test_a_printed_tangent_is_the_gradient_transposed(name):
    text, inputs, expected = GRADIENTS[name]
    inputs, formula = arrays(inputs), Formula(driver.printed(driver.tangent(text, ["x"])))
    for at in np.ndindex(inputs["x"].shape):
        seed = np.zeros_like(inputs["x"])
        seed[at] = 1
        extents = {"k": len(inputs["d_y"])} if "y[k" in text else {"k": 2} if "k" in inputs else {}
        moves = formula.evaluate(inputs | {"t_x": seed}, extents)["t_y"].values
        found = np.sum(moves[moves != 0] * inputs["d_y"][moves != 0])
        np.testing.assert_allclose(found, np.array(expected)[at], rtol=1e-6)


def test_a_tangent_that_was_selected_away_stays_zero(backend):
    text = (
        "r[i] = relu(x[i]); a[i] = sqrt(r[i]); s[k[i]] = sum(x[i]); b[n] = s[n] * u[n]\n"
        "c[i] = where(x[i] > 0, x[i], 1) * v[i]; top[k[i]] = max(x[i], empty=0)\n"
        "d[n] = sqrt(top[n]); e[i] = x[i] + fill(x[j[i]] * v[i], 0); return a, b, c, d, e"
    )
    inputs = {"x": [-1.0, 4], "t_x": [1.0, 2], "k": [0, 0], "j": [-1, 0]}
    inputs |= {"u": [1, NAN], "v": [NAN, 3]}
    expected = {"t_a": [0, 0.5], "t_b": [3, 0], "t_c": [0, 6], "t_d": [0.5, 0], "t_e": [1, 5]}
    expect(backend, driver.tangent(text, ["x"]), arrays(inputs), {}, expected)


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([2, 3, 5], [350, 205, 23]),
        ([2, 0, 5], [50, 205, 20]),
        ([0, 0, 5], [50, 5, 0]),
        ([0, 0, 0], [0, 0, 0]),
    ],
)
def test_a_product_is_right_with_zeros_to_second_order(backend, x, expected):
    second = driver.gradient(driver.gradient("y = prod(x[i])", ["x"]), ["x"])
    inputs = {"x": np.float32(x), "d_y": np.float32(1), "d2_d_x": np.float32([1, 10, 100])}
    expect(backend, second, inputs, {}, {"d2_x": expected})


def test_a_branch_not_taken_has_no_second_derivative(backend):
    first = driver.gradient(
        "a[i] = sqrt(x[i]); b[i] = log(a[i]); y[i] = where(x[i] > 0, b[i], 0)", ["x"]
    )
    inputs = arrays({"x": [-1.0, 0, 4], "d_y": [1.0] * 3, "d2_d_x": [1.0] * 3})
    expected = {"d2_x": [0, 0, -1 / 32], "d2_d_y": [0, 0, 1 / 8]}
    expect(backend, driver.gradient(first, ["x", "d_y"]), inputs, {}, expected)


@pytest.mark.parametrize(
    "value",
    [
        "tanh(s[e]) * w[e, h] + x[e, h]",
        "w[e, h] * w[e, h] + x[e, h] * s[e]",
        "exp(x[e, h] * w[e, h]) * (x[e, h] * w[e, h] + x[e, h] * s[e] + 9)",
    ],
)
def test_a_tie_is_found_again_where_the_value_is_computed_twice(backend, value):
    """The gradient of each maximum reaches exactly one row, whatever the rounding."""
    text = f"s[e] = sum(q[k[e], f] * v[e, f]); y[k[e], h] = max({value})"
    random = np.random.default_rng(0)
    shapes = {"q": (5, 37), "v": (200, 37), "w": (200, 9), "x": (200, 9)}
    inputs = {
        name: random.normal(0, 0.3, shape).astype("float32") for name, shape in shapes.items()
    }
    inputs |= {"k": np.arange(200) % 5, "d_y": np.ones((5, 9), "float32")}
    d_x = driver.run(backend, driver.gradient(text, ["x"]), inputs)["d_x"]
    assert np.array_equal(np.count_nonzero(d_x.reshape(40, 5, 9), axis=0), inputs["d_y"])


def test_a_condition_that_is_the_same_for_a_whole_call_allocates_nothing(backend):
    text = "y[ids[k], f, n] = sum(x[inside(k - k), k], where=on[n, k, f])"
    inputs = {"ids": np.array([1, 0]), "x": np.array([[3.0, 4.0]]), "on": np.ones((5, 2, 8), bool)}
    assert driver.run(backend, text, inputs, {"ids": 2})["y"][:, 7, 4].tolist() == [4, 3]

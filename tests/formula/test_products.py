"""Sums that are matrix products, at sizes that no tile divides, against NumPy in float64."""

import driver
import numpy as np
import pytest
from numpy.testing import assert_allclose

LAYER = "y[e, f] = sum(a[e, k] * w[k, f])"
EDGES = "m[e, f] = sum(tanh(x[src[e], k]) * w[k, f]); y[dst[e], f] = sum(m[e, f] * m[e, f])"


def normal(dtype="float32", **shapes):
    random = np.random.default_rng(0)
    return {name: random.normal(size=shape).astype(dtype) for name, shape in shapes.items()}


def check(backend, text, inputs, wanted, extents=None):
    """Guard pages lie after the tensors, and then before them."""
    one, two = [driver.run(backend, text, inputs, extents, threads=n, edge=n - 1) for n in (1, 2)]
    for name, value in wanted.items():
        scale = abs(value[np.isfinite(value)]).max(initial=1)
        assert_allclose(one[name], value, rtol=0, atol=300 * np.finfo(one[name].dtype).eps * scale)
        assert one[name].tobytes() == two[name].tobytes()
    plan = driver.explain(backend, text, inputs, extents)
    assert ("a matrix product" in plan) == (backend not in driver.GPUS)


@pytest.mark.parametrize(
    ("subscripts", "lengths", "dtype"),
    [
        ("ek,kf->ef", {"e": 1003, "k": 9, "f": 21}, "float32"),
        ("ek,fk->ef", {"e": 5, "k": 33, "f": 7}, "float64"),
        ("ek,ef->kf", {"e": 2500, "k": 13, "f": 19}, "float32"),
        ("eck,ecf->fk", {"e": 700, "c": 3, "k": 10, "f": 11}, "float64"),
        ("ekl,klsf->esf", {"e": 50, "k": 3, "l": 5, "s": 3, "f": 6}, "float32"),
        ("nik,nkj->nij", {"n": 77, "i": 7, "k": 8, "j": 17}, "float32"),
        ("eik,kf->efi", {"e": 30, "i": 3, "k": 8, "f": 17}, "float32"),
        # Widths that calls decide.
        ("ik,kj->ij", {"i": 7, "k": 4500, "j": 1031}, "float32"),
        ("ek,ef->kf", {"e": 1100, "k": 1025, "f": 1027}, "float32"),
        ("ik,jk->ij", {"i": 300, "k": 12, "j": 5}, "float64"),
    ],
)
def test_a_product_equals_einsum(backend, subscripts, lengths, dtype):
    left, right, result = subscripts.replace("->", ",").split(",")
    text = "y[{}] = sum(a[{}] * b[{}])".format(*map(", ".join, (result, left, right)))
    for first in (lengths[left[0]], 0):
        sizes = lengths | {left[0]: first}
        inputs = normal(dtype, a=[sizes[c] for c in left], b=[sizes[c] for c in right])
        wanted = np.einsum(subscripts, *(x.astype(float) for x in inputs.values()), optimize=True)
        check(backend, text, inputs, {"y": wanted})


def test_nan_and_infinity_pass_through(backend):
    a, w = normal(a=(20, 9), w=(9, 19)).values()
    a[3, 2], a[7, 1], a[8], w[4, 5], w[6, 18] = np.nan, np.inf, 0, -np.inf, np.nan
    with np.errstate(invalid="ignore"):
        check(backend, LAYER, {"a": a, "w": w}, {"y": (a[:, :, None] * w.astype(float)).sum(1)})


def test_a_term_that_is_left_out_spoils_nothing(backend):
    """And changes no bit of the sums that share its tile."""
    text = """
    y[e, f] = sum(a[e, k] * w[k, f], where=a[e, k] > -1)
    z[e, f] = sum(scale(a[e, k], w[k, f]))
    return y, z"""
    a, w = normal(a=(20, 9), w=(9, 19)).values()
    a[::2, 4], a[1::4, 4], a[3, 2] = -2, 0, np.nan
    clean = driver.run(backend, text, {"a": a, "w": w})
    w[4, 5] = np.inf
    with np.errstate(invalid="ignore"):
        terms = a[:, :, None] * w.astype(float)
    masks = {"y": a > -1, "z": a != 0}
    wanted = {name: np.where(mask[:, :, None], terms, 0).sum(1) for name, mask in masks.items()}
    check(backend, text, {"a": a, "w": w}, wanted)
    for name, found in driver.run(backend, text, {"a": a, "w": w}).items():
        assert np.delete(found, 5, 1).tobytes() == np.delete(clean[name], 5, 1).tobytes()


def test_the_gradients_of_padded_edges(backend):
    """Only padding reads the NaNs."""
    inputs = normal(x=(3000, 9), w=(9, 19), d_y=(50, 19))
    random = np.random.default_rng(1)
    src, dst = random.integers(-300, 2999, 2500, "int32"), random.integers(-5, 49, 2500, "int32")
    inputs["x"][-1] = inputs["d_y"][-1] = np.nan
    kept = (src >= 0) & (dst >= 0)
    hidden, w = np.tanh(inputs["x"][src[kept]].astype(float)), inputs["w"]
    d_m = 2 * (hidden @ w) * inputs["d_y"][dst[kept]]
    d_x = np.zeros((3000, 9))
    np.add.at(d_x, src[kept], d_m @ w.T * (1 - hidden**2))
    inputs |= {"src": src, "dst": dst}
    wanted = {"d_w": hidden.T @ d_m, "d_x": d_x}
    check(backend, driver.gradient(EDGES, ["x", "w"]), inputs, wanted, {"dst": 50})


def test_a_weight_that_an_id_chooses(backend):
    text = "y[e, o] = sum(x[e, f] * w[kind[e], f, o])"
    inputs = normal(x=(2501, 17), w=(5, 17, 19), d_y=(2501, 19))
    kind = np.random.default_rng(1).integers(-1, 4, 2501, "int32")
    picks = np.float64(kind[:, None] == np.arange(5))
    x, w, d_y = inputs.values()
    inputs["kind"] = kind
    check(backend, text, inputs, {"y": np.einsum("er,ef,rfo->eo", picks, x, w)})
    wanted = {
        "d_x": np.einsum("er,eo,rfo->ef", picks, d_y, w),
        "d_w": np.einsum("er,ef,eo->rfo", picks, x, d_y),
    }
    check(backend, driver.gradient(text, ["x", "w"]), inputs, wanted)


def test_a_maximum_of_products_finds_its_winners(backend):
    """Its gradient makes them again in other nests, and compares."""
    text = "m[n, k, f] = sum(tanh(x[near[n, k], h] + x[n, h]) * w[h, f]); y[n, f] = max(m[n, k, f])"
    inputs = normal(x=(301, 9), w=(9, 21), d_y=(301, 21))
    x, w, d_y = inputs.values()
    near = np.int32((np.arange(301)[:, None] + [1, 5, 9, 77, 100]) % 301)
    hidden = np.tanh(x[near].astype(float) + x[:, None])
    d_m = d_y[:, None] * ((hidden @ w).argmax(1)[:, None] == np.arange(5)[:, None])
    d_sum = d_m @ w.T * (1 - hidden**2)
    d_x = d_sum.sum(1)
    np.add.at(d_x, near, d_sum)
    wanted = {"d_x": d_x, "d_w": np.einsum("nkh,nkf->hf", hidden, d_m)}
    check(backend, driver.gradient(text, ["x", "w"]), inputs | {"near": near}, wanted)

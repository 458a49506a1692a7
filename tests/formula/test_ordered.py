"""Scans and sorts, at sizes past their windows, parts and buckets, however the ids come."""

import driver
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

GROUPS = 40


def sizes(backend):
    return (0, 1, 17, 300, 4200) if backend in driver.GPUS else (0, 1, 9, 97, 2049, 300_001)


def tables(backend, width, kind="float32"):
    """Half the rows have one id, some are padding, values are tied, and the last group is empty."""
    for rows in sizes(backend):
        random = np.random.default_rng(rows)
        x = np.round(random.normal(size=(rows, width)) * 300).astype(kind)
        ids = np.where(random.random(rows) < 0.5, 7, random.integers(-2, GROUPS - 1, rows))
        for how in ("unsorted", "sorted", "offsets", "order"):
            inputs = {"x": x, "k": np.int32(np.sort(ids) if how in ("sorted", "offsets") else ids)}
            if how in ("offsets", "order"):
                inputs["k.offsets"] = np.int32(np.sort(ids).searchsorted(range(GROUPS + 1)))
            if how == "order":
                inputs["k.order"] = np.int32(ids.argsort(stable=True))
            yield inputs


def run(backend, text, inputs):
    """It has the same bits on one thread and on three."""
    one, three = [
        driver.run(backend, text, inputs, {"k": GROUPS}, threads=n, edge=n // 3) for n in (1, 3)
    ]
    assert all(one[name].tobytes() == three[name].tobytes() for name in one)
    return one


def in_groups(inputs, function, step=1):
    found = np.zeros(inputs["x"].shape)
    for group in range(GROUPS):
        rows = np.flatnonzero(inputs["k"] == group)[::step]
        found[rows] = function(inputs["x"][rows].astype(float))
    return found


@pytest.mark.parametrize("width", [1, 5])
def test_scans(backend, width):
    text = """
    a[i, f] = cumsum(x[i, f], within=k[i])
    b[i, f] = cumsum(x[i, f], within=k[i], exclusive=True, reverse=True)
    c[i, f] = cummax(x[i, f], within=k[i], reverse=True)
    d[i, f] = logcumsumexp(x[i, f], within=k[i])
    e[i, f] = cumsum(x[i, f], along=i, decay=-1)
    return a, b, c, d, e"""
    for inputs in tables(backend, width):
        found, x = run(backend, text, inputs), inputs["x"]
        assert_array_equal(found["a"], in_groups(inputs, lambda x: x.cumsum(0)))
        assert_array_equal(found["b"], in_groups(inputs, lambda x: x.cumsum(0) - x, -1))
        assert_array_equal(found["c"], in_groups(inputs, np.maximum.accumulate, -1))
        assert_allclose(found["d"], in_groups(inputs, np.logaddexp.accumulate), 1e-6, 1e-6)
        signs = (-1.0) ** np.arange(len(x))[:, None]
        assert_array_equal(found["e"], signs * (signs * x).cumsum(0))


@pytest.mark.parametrize(("width", "kind"), [(1, "float32"), (3, "int64")])
def test_ranks_and_quantiles(backend, width, kind):
    text = """
    a[i, f] = rank(x[i, f], within=k[i])
    b[k[i], f] = median(x[i, f])
    c[k[i], f] = quantile(x[i, f] + 1, 0.9)
    return a, b, c"""
    for inputs in tables(backend, width, kind):
        found = run(backend, text, inputs)
        assert_array_equal(
            found["a"], in_groups(inputs, lambda x: x.argsort(0, stable=True).argsort(0))
        )
        groups = pd.DataFrame(inputs["x"]).groupby(inputs["k"])
        assert_array_equal(found["b"], groups.median().reindex(range(GROUPS)))
        assert_allclose(found["c"], groups.quantile(0.9).reindex(range(GROUPS)) + 1, 1e-6, 1e-6)


@pytest.mark.parametrize("kind", ["float16", "float32", "float64", "int8", "int64", "uint64"])
def test_a_rank_orders_every_value(backend, kind):
    if "float" in kind:
        info = np.finfo(kind)
        ends = [
            np.nan,
            -np.nan,
            np.inf,
            -np.inf,
            0,
            -0.0,
            info.smallest_subnormal,
            info.max,
            info.min,
        ]
    else:
        ends = [np.iinfo(kind).min, np.iinfo(kind).max, np.iinfo(kind).max - 1, 0, 1]
    random = np.random.default_rng(0)
    x = random.permutation(
        np.append(np.array(ends * 40, kind), random.integers(99, size=500).astype(kind))
    )
    found = driver.run(backend, "y[i] = rank(x[i], along=i)", {"x": x})["y"]
    assert_array_equal(found, x.argsort(stable=True).argsort())


def test_a_long_running_sum_keeps_its_bound(backend):
    x = np.full(2**22 if backend not in driver.GPUS else 2**14, 0.1, "float32")
    found = driver.run(backend, "y[i] = cumsum(x[i], along=i)", {"x": x})["y"]
    assert_allclose(found, 0.1 * np.arange(1, len(x) + 1), rtol=1e-6)

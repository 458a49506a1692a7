"""Each way to run a segment reduction, however its ids come, and the stages that share a pass."""

import re

import driver
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

SEGMENTS, NODES = 700, 90
PRODUCT = "y[k[e], f] = sum(w[e] * x[src[e], f])"


def graph(rows, width, how):
    """A third of the rows have one id, some are padding, and the last segment is empty."""
    random = np.random.default_rng(rows + width)
    ids = random.integers(-3, SEGMENTS - 1, rows, "int32")
    ids = np.where(random.random(rows) < 0.3, 7, ids)
    ids = np.sort(ids) if how in ("sorted", "offsets") else ids
    inputs = {
        "k": ids,
        "src": random.integers(-1, NODES, rows, "int32"),
        "w": np.float32(random.normal(size=rows)),
        "x": np.float32(random.normal(size=(NODES, width))),
    }
    if how in ("offsets", "order"):
        inputs["k.offsets"] = np.int32(np.searchsorted(np.sort(ids), np.arange(SEGMENTS + 1)))
    if how == "order":
        inputs["k.order"] = np.int32(np.argsort(ids, kind="stable"))
    return inputs


def added(ids, rows):
    total = np.zeros((SEGMENTS, *rows.shape[1:]))
    np.add.at(total, ids[ids >= 0], rows[ids >= 0])
    return total


def messages(k, src, w, x, **_):
    return np.where(src >= 0, k, -1), w[:, None].astype(float) * x[src]


def stages(text, inputs):
    explained = driver.explain("cpu", text, inputs, {"k": SEGMENTS})
    return re.findall(r"^stage \d+, (.*?):", explained, re.M), explained


@pytest.mark.parametrize("width", [1, 3, 4, 7, 40])
def test_a_sum_is_right_and_repeats_however_its_ids_come(backend, width):
    for how in ("unsorted", "sorted", "offsets", "order"):
        # Around the lanes of a lift, and past a window, a chunk and a part.
        for rows in (0, 1, 15, 16, 17, 33, 4097, 70_001):
            inputs = graph(rows, width, how)
            one, three = [
                driver.run(backend, PRODUCT, inputs, {"k": SEGMENTS}, threads=n, edge=n // 3)["y"]
                for n in (1, 3)
            ]
            assert_allclose(one, added(*messages(**inputs)), rtol=1e-4, atol=1e-3)
            assert one.tobytes() == three.tobytes(), (how, rows)


def test_narrow_rows_need_no_sort():
    assert "k needs no sort" in stages(PRODUCT, graph(9000, 1, "unsorted"))[1]


def test_a_sum_that_an_extreme_compares_is_never_scattered():
    text = PRODUCT + "; top[f] = max(y[s, f])"
    assert "scatter" not in stages(text, graph(9000, 1, "unsorted"))[1]


@pytest.mark.parametrize("width", [1, 3, 20])
def test_reductions_that_one_map_reads_share_its_stage(backend, width):
    text = """
m[e, f] = w[e] * x[src[e], f]
total[k[e], f] = sum(m[e, f])
squares[k[e], f] = sum(m[e, f] ** 2)
rises[k[e], f] = any(m[e, f] > 2)
y[s, f] = where(rises[s, f], total[s, f], squares[s, f]) + bias[s] * f"""
    for how in ("unsorted", "offsets", "order"):
        inputs = graph(9001, width, how) | {"bias": np.arange(SEGMENTS, dtype="float32")}
        ids, m = messages(**inputs)
        wanted = np.where(added(ids, m > 2) > 0, added(ids, m), added(ids, m * m))
        found = driver.run(backend, text, inputs, {"k": SEGMENTS})["y"]
        assert_allclose(found, wanted + np.outer(inputs["bias"], range(width)), 1e-4, 1e-3)
    assert stages(text, inputs)[0] == ["a segment reduction"]


def test_a_reduction_that_is_read_elsewhere_keeps_its_tensor(backend):
    text = "t[k[e], f] = sum(w[e] * x[src[e], f]); y[s, f] = t[s, f] - t[s, 0]"
    inputs = graph(500, 3, "unsorted")
    total = added(*messages(**inputs))
    found = driver.run(backend, text, inputs, {"k": SEGMENTS})["y"]
    assert_allclose(found, total - total[:, :1], atol=1e-4)


@pytest.mark.parametrize("width", [17, 32, 72, 100])
def test_an_extremes_winners_are_bits(backend, width):
    """The values are few, so ties are many."""
    text = driver.gradient("y[k[e], f] = max(relu(x[src[e], f] + b[k[e], f]), empty=0)", ["x", "b"])
    inputs = graph(3000, width, "unsorted")
    random = np.random.default_rng(0)
    x = inputs["x"] = inputs["x"].round()
    b = inputs["b"] = np.float32(random.integers(-3, 2, (SEGMENTS, width)))
    d_y = inputs["d_y"] = np.float32(random.normal(size=(SEGMENTS, width)))
    counts = (inputs["k"] >= 0) & (inputs["src"] >= 0)
    k, src = inputs["k"][counts], inputs["src"][counts]
    value, top = np.maximum(x[src] + b[k], 0), np.zeros_like(b)
    np.maximum.at(top, k, value)
    won = (value == top[k]) & (value > 0)
    share = np.where(won, d_y[k] / np.maximum(added(k, won), 1)[k], 0)

    found = driver.run(backend, text, inputs, {"k": SEGMENTS})
    assert_allclose(found["d_b"], added(k, share), atol=1e-4)
    assert_allclose(found["d_x"], added(src, share)[:NODES], atol=1e-4)
    assert_array_equal(found["d_b"] == 0, top == 0)
    assert f"int32[3000, {-(-width // 32)}]" in stages(text, inputs)[1]

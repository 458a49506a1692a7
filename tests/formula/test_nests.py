"""Nests that span several blocks of rows: their values, their bits, and their safety."""

import driver
import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_hostile import wild

LAYERS = """
a[e, g] = sum(x[e, f] * w1[f, g])
b[e, h] = sum(tanh(a[e, g]) * w2[g, h])
"""
UNKEYED, KEYED = LAYERS + "y[e] = sum(b[e, h] * b[e, h])", LAYERS + "y[k[e], h] = sum(b[e, h])"
SEGMENTS = 300


def inputs_of(rows):
    """Half of the rows have one id, and some are padding. The last segment is empty."""
    random = np.random.default_rng(0)
    shapes = {"x": (rows, 17), "w1": (17, 20), "w2": (20, 18), "d_y": (SEGMENTS, 18)}
    inputs = {name: np.float32(random.normal(0, 0.5, shape)) for name, shape in shapes.items()}
    ids = random.integers(-5, SEGMENTS - 1, rows, "int32")
    return inputs | {"k": np.where(random.random(rows) < 0.5, 7, ids)}


def expected(x, w1, w2, d_y, k):
    hidden = np.tanh(x.astype(float) @ w1)
    members = k == np.arange(SEGMENTS)[:, None]
    d_b = members.T @ d_y.astype(float)
    d_a = d_b @ w2.T * (1 - hidden**2)
    return {
        "unkeyed": {"y": np.sum((hidden @ w2) ** 2, 1)},
        "keyed": {"y": members @ hidden @ w2},
        "gradient": {"d_x": d_a @ w1.T, "d_w1": x.T @ d_a, "d_w2": hidden.T @ d_b},
    }


@pytest.mark.parametrize("name", ["unkeyed", "keyed", "gradient"])
def test_a_nest_is_right_and_repeats_on_any_threads(backend, name):
    gradient = driver.gradient(KEYED, ["x", "w1", "w2"])
    text = {"unkeyed": UNKEYED, "keyed": KEYED, "gradient": gradient}[name]
    extents = {} if name == "unkeyed" else {"k": SEGMENTS}
    for rows in (9001, 1, 0):
        inputs = inputs_of(rows)
        one, two = [
            driver.run(backend, text, inputs, extents, threads=n, edge=n - 1) for n in (1, 2)
        ]
        for result, wanted in expected(**inputs)[name].items():
            assert_allclose(one[result], wanted, atol=2e-5 * abs(wanted).max(initial=1))
            assert one[result].tobytes() == two[result].tobytes()
    assert backend in driver.GPUS or "are a nest" in driver.explain(backend, text, inputs, extents)


def test_wild_groups_stay_inside_a_keyed_nest(backend):
    random, inputs = np.random.default_rng(1), inputs_of(5000)
    for trial in range(6):
        offsets = wild(random, SEGMENTS + 1, 5000)
        groups = {"k.offsets": np.sort(offsets) if trial >= 4 else offsets}
        groups |= {"k.order": wild(random, 5000, 5000)} if trial % 3 else {}
        found = driver.run(backend, KEYED, inputs | groups, {"k": SEGMENTS}, edge=trial % 2)
        assert found["y"].shape == (SEGMENTS, 18)

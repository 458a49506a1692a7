"""docs/formulas.md: its recipes against NumPy, and its tables against the language."""

import re
from functools import partial
from pathlib import Path

import driver
import numpy as np
import pytest
from interpreter import Formula
from numpy.testing import assert_allclose
from scalars import ULPS

MANUAL = (Path(__file__).parents[2] / "docs/formulas.md").read_text()
RECIPES = {
    Formula(text).results[-1]: text
    for text in re.findall(r"```python fold\n(.*?)```", MANUAL, re.S)
}
# test_jobs.py has these, against PyTorch and pandas.
for name in ("colour", "loss", "pooled", "image", "laplacian", "middle", "so_far", "place"):
    del RECIPES[name]
EXTENTS = {"ids": 5, "dst": 9, "row": 3, "col": 4, "dest": 5}
TOP = np.finfo("float32").max
random = np.random.default_rng(0)


def normal(*shape):
    return random.normal(size=shape).astype("float32")


def below(bound, *shape):
    return random.integers(bound, size=shape, dtype="int32")


# The last segment, and the last node, have no rows.
ids, src, dst = below(4, 40), below(9, 60), below(8, 60)
data, gain, flags = normal(40, 6), normal(6), normal(40, 6) > 1
left, right, table, values = below(3, 40), below(3, 40), np.sort(normal(7)), normal(11)
x, a, b, v = normal(9, 6), normal(9, 2), normal(9, 2), normal(9, 2, 4)
token, weight, embedding = below(10, 5, 4) - 1, normal(5, 4), normal(9, 6)
points, row, col, centres = normal(30, 3), below(3, 30), below(4, 30), normal(4, 3)
pos = np.float32(np.arange(5)[:, None] + 0.1 * normal(5, 3))
dest, delay = ids, np.where(flags[:, 0], np.nan, data[:, 0])
first, second = np.triu_indices(5, 1)


def by(keys, count, reduce, rows, fill=0):
    groups = [rows[keys == key] for key in range(count)]
    return np.array([reduce(g, axis=0) if len(g) else np.full(g.shape[1:], fill) for g in groups])


def attention():
    score = a[src] + b[dst]
    p = np.exp(np.maximum(score, 0.2 * score))
    return by(dst, 9, np.sum, (p / by(dst, 9, np.sum, p)[dst])[..., None] * v[src])


def lennard_jones(at):
    r = np.linalg.norm(at[first] - at[second], axis=1)
    return np.sum(4 * (r**-12 - r**-6))


degree = np.bincount(dst, minlength=9)
grid = by(row * 4 + col, 12, np.max, points).reshape(3, 4, 3)
nearest = np.linalg.norm(points[:, None] - centres, axis=2).argmin(1)
deviation = np.sqrt(by(ids, 5, np.var, data) + 1e-5)
EXPECTED = {
    "lowest": by(ids, 5, np.min, data, TOP),
    "highest": by(ids, 5, np.max, data, -TOP),
    "some": flags.any(1),
    "count": np.sum(left == right),
    "bound": np.searchsorted(table, values, "right"),
    "gcn": by(dst, 9, np.sum, x[src] / np.sqrt(np.maximum(degree[src] * degree[dst], 1))[:, None]),
    "sage": by(dst, 9, np.mean, x[src]),
    "strongest": by(dst, 9, np.max, np.maximum(x[src] - x[dst], 0)),
    "attended": attention(),
    "bag": np.einsum("bp,bpf->bf", weight * (token >= 0), embedding[token]),
    "grid": grid,
    "context": grid[row, col],
    "energy": lennard_jones(pos),
    "normal": gain * (data - by(ids, 5, np.mean, data)[ids]) / deviation[ids],
    "nearest": nearest,
    "moved": by(nearest, 4, np.mean, points),
    "usual": by(dest, 5, np.nanmedian, delay, np.nan),
    "bad": by(dest, 5, partial(np.nanquantile, q=0.9), delay, np.nan),
    "worst": by(dest, 5, lambda rows, axis: -np.sort(-rows)[:3].mean(), delay, np.nan),
}


def test_no_recipe_is_lost():
    assert [name for text in RECIPES.values() for name in Formula(text).results] == list(EXPECTED)


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe(backend, name):
    text = RECIPES[name]
    extents = {key: n for key, n in EXTENTS.items() if key in Formula(text).inputs}
    for result, found in driver.run(backend, text, globals(), extents).items():
        assert found.shape == EXPECTED[result].shape
        assert_allclose(found, EXPECTED[result], rtol=1e-5, atol=1e-5, err_msg=result)


# What each holds beside its results. Nothing has rows by features, or is of all pairs.
SCRATCH = {
    "bound": ["int32[]", "int32[11]"],
    "gcn": ["degree, int32[9]"],
    "attended": [
        "attended_top_max, float32[9, 2]",
        "attended_p, float32[60, 2]",
        "attended_total_sum, float32[9, 2]",
        "attended_share, float32[60, 2]",
    ],
    "context": ["each row's segment, int32[30]"],
    "normal": ["centre, float32[5, 6]", "spread, float32[5, 6]"],
    "moved": ["nearest, int32[30]"],
    "worst": [
        "float64[5]",
        *["int32[5, 2]", "float32[5, 2]"] * 2,
        "worst_rank's elements, float32[40]",
        "worst_rank, int32[40]",
    ],
}


@pytest.mark.parametrize("name", RECIPES)
def test_what_a_recipe_stores(name):
    text = RECIPES[name]
    extents = {key: n for key, n in EXTENTS.items() if key in Formula(text).inputs}
    explained = driver.explain("cpu", text, globals(), extents)
    held = re.findall(r"^  (?:stores|keeps) (?:part\d+, )?(.*?\])(?!, a result),", explained, re.M)
    assert held == SCRATCH.get(name, []), explained
    assert re.search(r"^scratch: \d+ bytes$", explained, re.M)


def test_the_forces(backend):
    inputs = {"pos": pos, "first": first, "second": second, "d_energy": np.float32(-1)}
    forces = driver.run(backend, driver.gradient(RECIPES["energy"], ["pos"]), inputs)["d_pos"]
    steps = 1e-6 * np.eye(pos.size).reshape(-1, *pos.shape)
    slopes = [(lennard_jones(pos - step) - lennard_jones(pos + step)) / 2e-6 for step in steps]
    assert_allclose(forces.ravel(), slopes, rtol=1e-4, atol=1e-6)


def test_every_function_and_reducer_is_described():
    with pytest.raises(driver.MistakeError) as refusal:
        driver.printed("y = unknown(x)")
    functions, reducers = re.findall(r"\((\w+, .*?)(?:, or a type.*?)?\)", str(refusal.value))
    assert [name for name in functions.split(", ") if f"`{name}(" not in MANUAL] == []
    assert [name for name in reducers.split(", ") if f"`{name}`" not in MANUAL] == []


def test_the_stated_accuracy_is_the_tested_one():
    rows = re.findall(r"^\| ([\d.]+) \| `(.*)` \|$", MANUAL, re.M)
    assert {name: float(ulps) for ulps, names in rows for name in names.split("`, `")} == ULPS

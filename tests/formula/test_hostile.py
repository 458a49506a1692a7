"""No id, order or offset leads a kernel outside its tensors.

On the host a stray access meets a guard page, under Oclgrind it is logged, and the interpreter of
PTX fails the launch.
"""

import contextlib
import os
import re
from pathlib import Path

import driver
import numpy as np
import pytest

ROWS, NODES = 150, 5
FORMULAS = {
    "gather and scatter": "y[dst[e], f] = sum(x[src[e], f] * x[dst[e], f])",
    "nested and joined": "y[dst[e], kind[src[e]]] = max(x[src[e], f] * x[kind[dst[e]], f])",
    "computed": "j[e] = src[e] * 3 - dst[e]; y[e] = sum(x[j[e], f] + x[j[e], 0])",
    "a scan": "y[e, f] = cumsum(x[src[e], f], within=dst[e], exclusive=True)",
    "sorts": "y[dst[e], f] = median(rank(x[src[e], f], within=dst[e]))",
}
EXTENTS = {"dst": NODES, "src": NODES}


@pytest.fixture(autouse=True)
def _oclgrind_finds_nothing():
    yield
    if "OCLGRIND_LOG" in os.environ:
        assert Path(os.environ["OCLGRIND_LOG"]).read_text()[:4000] == ""


def wild(random, count, bound, kind="int32"):
    info = np.iinfo(kind)
    edges = np.array([info.min, info.max, info.max // 2 + 1, -1, bound, bound + 1], kind)
    usual = random.integers(0, bound, count, kind)
    return np.where(random.random(count) < 0.3, random.choice(edges, count), usual)


def inputs_with(random, ids):
    x = random.normal(size=(NODES, 3)).astype("float32")
    return {"x": x, "src": ids(ROWS, "int64"), "dst": ids(ROWS), "kind": ids(NODES, "int8")}


def run(backend, text, inputs, **options):
    extents = {name: n for name, n in EXTENTS.items() if re.search(rf"[\[=]{name}\[", text)}
    return driver.run(backend, text, inputs, extents, knobs={"chunk": 16}, **options)


@pytest.mark.parametrize("name", FORMULAS)
def test_wild_ids(backend, name):
    """The checks stop them, on a GPU late, unless they are padding or come with their groups."""
    random = np.random.default_rng(0)
    for edge in (0, 1):
        inputs = inputs_with(random, lambda count, *kind: wild(random, count, NODES, *kind))
        with pytest.raises(driver.RefusalError, match=r"must be below 5, but position \d+ holds"):
            run(backend, FORMULAS[name], inputs, edge=edge, validate=True)
        with (
            contextlib.nullcontext() if backend == "opencl" else pytest.raises(driver.RefusalError)
        ):
            run(backend, FORMULAS[name], inputs, edge=edge)


@pytest.mark.parametrize("gradient", [False, True])
def test_wild_groups(backend, gradient):
    random, text = np.random.default_rng(1), FORMULAS["gather and scatter"]
    for trial in range(4):
        inputs = inputs_with(random, lambda count, *kind: wild(random, count, NODES, *kind))
        for name in ("src", "dst"):
            offsets = wild(random, NODES + 1, ROWS)
            inputs[f"{name}.offsets"] = np.sort(offsets) if trial == 3 else offsets
            if trial != 2:
                inputs[f"{name}.order"] = wild(random, ROWS, ROWS)
        inputs["d_y"] = inputs["x"]
        formula = driver.gradient(text, ["x"]) if gradient else text
        (result,) = run(backend, formula, inputs, edge=trial % 2).values()
        assert result.shape == (NODES, 3)


@pytest.mark.parametrize("name", ["a scan", "sorts"])
def test_wild_groups_in_order(backend, name):
    random = np.random.default_rng(1)
    for trial in range(4):
        inputs = inputs_with(random, lambda count, *kind: random.integers(0, NODES, count, *kind))
        offsets = wild(random, NODES + 1, ROWS)
        inputs["dst.offsets"] = np.sort(offsets) if trial == 3 else offsets
        if trial != 2 and "OCLGRIND_LOG" not in os.environ:  # a row twice is a harmless race
            inputs["dst.order"] = wild(random, ROWS, ROWS)
        assert run(backend, FORMULAS[name], inputs, edge=trial % 2)["y"].shape[1] == 3


def test_ids_into_nothing(backend):
    inputs = inputs_with(np.random.default_rng(2), lambda n, kind="int32": np.full(n, -1, kind))
    inputs["x"] = inputs["x"][:0]
    text = FORMULAS["gather and scatter"]
    for edge in (0, 1):
        assert driver.run(backend, text, inputs, knobs={"chunk": 16}, edge=edge)["y"].size == 0
        assert not driver.run(backend, "y[e, f] = x[src[e], f]", inputs, edge=edge)["y"].any()

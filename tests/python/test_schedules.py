"""Schedules as text, and Formula.tune."""

import json
import pickle
import re

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from segfold import Formula, FormulaError, Segments

TEXT = """m[e, f] = tanh(x[src[e], f]) * w[e]
out[dst[e], f] = sum(m[e, f])"""
RANDOM = np.random.default_rng(0)
X, W = RANDOM.normal(size=(40, 32)), RANDOM.normal(size=3000)
SRC, DST = RANDOM.integers(40, size=(2, 3000))
INPUTS = {"x": X, "w": W, "src": SRC, "dst": DST}
OUT = np.eye(40)[DST].T @ (np.tanh(X[SRC]) * W[:, None])


def schedule_of(formula, **inputs):
    return formula.explain(**inputs).split("\n\n")[1]


@pytest.mark.parametrize(
    "lines",
    [
        ["m: inline", "out: stored scatter prefetch=4 chunk=64"],
        ["m: kept prefetch=2", "out: stored gather accumulators=2 prefetch=-1 chunk=16"],
        ["m: stored prefetch=8", "out: stored gather accumulators=4 prefetch=3 chunk=1024"],
    ],
)
def test_a_schedule_is_followed_and_explained_as_it_was_written(lines):
    formula = Formula(TEXT, schedule="\ufeff# mine\r\n" + "\r\n".join(lines))
    assert_allclose(formula(**INPUTS), OUT, atol=1e-12)
    assert {*lines} <= {line.strip() for line in schedule_of(formula, **INPUTS).splitlines()}


def test_the_chosen_schedule_reads_back_and_serves_training(tmp_path):
    plain, given = Formula(TEXT), {**INPUTS, "d_out": np.ones_like(OUT)}
    chosen = schedule_of(plain, **INPUTS), schedule_of(plain.gradient("x", "w"), **given)
    assert chosen[1].startswith("gradient w x:\n")
    (tmp_path / "file").write_text("".join(chosen))
    again = pickle.loads(pickle.dumps(Formula(TEXT, schedule=tmp_path / "file")))
    assert chosen == (schedule_of(again, **INPUTS), schedule_of(again.gradient("x", "w"), **given))

    x, w = (torch.tensor(array, requires_grad=True) for array in (X, W))
    again(x=x, w=w, src=SRC, dst=DST).sum().backward()
    assert_allclose(w.grad, np.tanh(X[SRC]).sum(1))


@pytest.mark.parametrize(
    ("schedule", "culprit", "problem"),
    [
        ("out gather", "out", "after 'NAME:' come inline"),
        ("out: chunk=100", "100", "a power of two from 16 to 1024"),
        ("out: gather scatter", "scatter", "its strategy twice"),
        ("*: stored", "stored", "a place is for one value"),
        ("gradient x:; chunk=16", "chunk", "give it there"),
        ("message: stored", "message", "The values are: m out"),
        ("gradient y:", "y", "no such input"),
        ("out: inline", "inline", "it is a result"),
        ("out: block=64", "block", "that is for a GPU"),
        ("m: stored scatter", "scatter", "it has no segments"),
        ("m: inline prefetch=4", "prefetch", "no loop of its own"),
        ("m: kept; out: scatter", "scatter", "its nest keeps a value"),
    ],
)
def test_what_cannot_apply_has_a_caret(schedule, culprit, problem):
    with pytest.raises(ValueError, match=re.escape(problem)) as caught:
        Formula(TEXT, schedule=schedule)(**INPUTS)
    assert str(caught.value).endswith(f"\n  {schedule}\n  {' ' * schedule.index(culprit)}^")


def test_a_sum_that_decides_winners_keeps_its_order():
    text = "s[dst[e]] = sum(w[e])\nbest = max(s[n])"
    with pytest.raises(ValueError, match="a gradient must find its very bits"):
        Formula(text, schedule="s: chunk=16")(w=W, dst=DST)
    gradient = Formula(text, schedule="*: chunk=16").gradient("w")
    assert "*: chunk=16" in schedule_of(gradient, w=W, dst=DST, d_best=np.float64(1))


def test_tune_takes_the_call_as_it_comes(tmp_path):
    x, file = torch.tensor(X, requires_grad=True), tmp_path / "tuning.json"
    inputs = {"x": x, "w": W, "src": SRC, "dst": Segments(DST, 40), "k": 2}
    tuned = Formula(TEXT.replace("w[e]", "w[e] * k")).tune(4, None, file, **inputs)
    assert "tuning entry 1 chose" in tuned.explain(**inputs)
    out = tuned(**inputs)
    assert_allclose(out.detach(), 2 * OUT, atol=1e-12)
    out.sum().backward()
    assert_allclose(x.grad, 2 * np.bincount(SRC, W)[:, None] / np.cosh(X) ** 2, atol=1e-12)
    assert json.loads(file.read_text())["entries"][0]["tensors"]["out"]["shape"] == [40, 32]


def test_tune_refuses_what_a_call_would():
    with pytest.raises(FormulaError, match="no input called 'y'"):
        Formula(TEXT).tune(1, ["y"], **INPUTS)
    with pytest.raises(RuntimeError, match="dst must be below 5"):
        Formula(TEXT, extents={"dst": 5}).tune(1, **INPUTS)

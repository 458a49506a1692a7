"""Users' reducers. Each test compiles Halide.h once, which takes most of its time."""

from pathlib import Path

import numpy as np
import pytest
from kernel import OPENCL, SOURCE, Kernel, Scalar, reduce_by_id, refusal
from numpy.testing import assert_allclose

# Three values of two sizes: the range, and the mean in float64.
SPREAD = """
#include <segfold/reducer.hpp>
segfold::Reducer segfold::make_reducer(Halide::Type type) {
  using Halide::Expr;
  return {{type.max(), Expr(0.0), type.min()},
          [](const Expr& x) { return State{x, Halide::cast<double>(x), x}; },
          [](const State& a, const State& b) {
            return State{min(a[0], b[0]), a[1] + b[1], max(a[2], b[2])};
          },
          [](const State& s, const Expr& count) { return s[2] - s[0] + s[1] / count; }};
}
"""

WRONG = """
#include <segfold/reducer.hpp>
segfold::Reducer segfold::make_reducer(Halide::Type type) {
  using Halide::Expr;
  return {{IDENTITY}, [](const Expr& x) { return State{x}; },
          [](const State& s, const State& t) { Expr a = s[0], b = t[0]; return State{COMBINE}; },
          [](const State& s, const Expr&) { return s[0]; }};
}
"""


def log_sum_exp(rows, axis):
    return np.logaddexp.reduce(rows.astype("float64"), axis=axis)


def spread(rows, axis):
    return np.ptp(rows, axis=axis) + rows.mean(axis=axis, dtype="float64")


@pytest.mark.parametrize(
    ("shape", "row", "target"), [("?", (), ""), ("?,?", (70,), ""), ("?,3", (3,), OPENCL)]
)
def test_a_tuple_state(random, shape, row, target):
    reducer = SOURCE / "examples/named/logsumexp.cpp"
    kernel = Kernel(f"segment --type float32 --shape {shape} {target}", "--reducer", reducer)
    for rows, segments in [(0, 2), (40, 60), (30000, 2)]:
        data = random.normal(500, 3, (rows, *row)).astype("float32")
        ids = np.sort(random.integers(-1, segments, rows))
        out = np.zeros((segments, *row), "float32")
        kernel(data, ids, out, segments)
        assert_allclose(out, reduce_by_id(log_sum_exp, data, ids, segments, -np.inf), rtol=1e-6)


@pytest.mark.parametrize(
    ("form", "row", "target"),
    [("segment", (), ""), ("unsorted_segment", (40,), ""), ("csr_segment", (3,), OPENCL)],
)
def test_a_state_whose_values_read_each_other(random, form, row, target):
    shape = ",".join(["?", *map(str, row)])
    reducer = SOURCE / "examples/named/variance.cpp"
    kernel = Kernel(f"{form} --type float32 --shape {shape} {target}", "--reducer", reducer)
    lengths = [2, 100, 0, 1, 30000]  # the last is cut into chunks, which are merged
    values = np.concatenate([[1, 3], np.arange(1, 101), random.normal(50, 3, 30001)])
    data = np.multiply.outer(values, np.ones(row)).astype("float32")
    ids = np.repeat(np.arange(5), lengths)
    out = np.zeros((5, *row), "float32")
    if form == "csr_segment":
        kernel(data, np.cumsum([0, *lengths]), out)
    else:
        order = random.permutation(len(ids)) if form == "unsorted_segment" else slice(None)
        kernel(data[order], ids[order], out, 5)
    expected = [1, 833.25, np.nan, 0, values[103:].var()]
    assert_allclose(out, np.multiply.outer(expected, np.ones(row)), rtol=1e-4)


def test_values_of_several_types_with_a_count_and_a_fill(random):
    Path("my spread.cpp").write_text(SPREAD)
    kernel = Kernel(
        "unsorted_segment --reducer 'my spread.cpp' --type float16 --shape ?,21 --empty-value -1"
    )
    data = random.normal(size=(9000, 21)).astype("float16")
    ids = random.choice([0, 2, 3], 9000, p=[0.9, 0.098, 0.002])
    out = np.zeros((5, 21), "float16")
    kernel(data, ids, out, 5)
    assert_allclose(out, reduce_by_id(spread, data, ids, 5, -1), rtol=2e-3)


def test_fixed_ids_a_free_fill_and_the_size_of_the_workspace(random):
    data = random.integers(-9, 9, (3000, 5), dtype="int16")
    ids = random.choice([-1, 0, 2, 3], 3000)
    np.save("ids.npy", ids)
    Path("range.cpp").write_text(SPREAD.replace(" + s[1] / count", ""))
    kernel = Kernel(
        "unsorted_segment --reducer range.cpp --type int16 --shape 3000,5 --ids ids.npy "
        "--empty-value=?"
    )
    out, fill = np.zeros((4, 5), "int16"), Scalar(2, 2**64 - 7)
    kernel(data, out, fill)
    assert np.array_equal(out, reduce_by_id(np.ptp, data, ids, 4, -7))
    assert kernel.manifest["workspace"]["bytes"] == kernel.workspace_size(data, out, fill)


def test_a_state_has_at_most_four_values():
    five = WRONG.replace("IDENTITY", ", ".join(["0.0F"] * 5)).replace("COMBINE", "a + b")
    Path("five.cpp").write_text(five)
    assert "has 5 values; it must have 1 to 4" in refusal(
        "segment --reducer five.cpp --type float32"
    )


@pytest.mark.parametrize(
    ("identity", "combine", "message"),
    [
        ("0.0F", "a - b", "not commutative: combine(2, 1) finishes as 1, but combine(1, 2) as -1"),
        ("0.0F", "(a + b) / 2", "not associative: combine(combine(2, 1), 1) finishes as 1.25"),
        ("0.0F", "max(a, b)", "combine(identity, -1) finishes as 0, but -1 alone as -1"),
        ("0", "a + b", "lift gives {float32}, but its identity is {int32}"),
    ],
)
def test_a_wrong_reducer_is_refused(identity, combine, message):
    Path("wrong.cpp").write_text(WRONG.replace("IDENTITY", identity).replace("COMBINE", combine))
    assert message in refusal("segment --reducer wrong.cpp --type float32")
    assert not Path("libk.a").exists()


@pytest.mark.parametrize(
    ("text", "message"), [("int x;", "must define"), ("int x", "failed to compile wrong.cpp")]
)
def test_a_file_that_is_no_reducer(text, message):
    Path("wrong.cpp").write_text(text)
    assert message in refusal("segment --reducer wrong.cpp --type float32")

"""Formula and Segments on real arrays."""

import copy
import json
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import layers
import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import segfold
from layers import CONV, DST, NODES, SRC, W, X
from numpy.testing import assert_allclose, assert_array_equal
from segfold import Formula, FormulaError, Segments

INPUTS = {"x": X, "w": W, "src": SRC, "dst": DST}
SCALE = Formula("y[i] = k * w[i]")


def test_every_framework_answers_in_kind(framework):
    arrays = {name: framework.array(value) for name, value in INPUTS.items()}
    grouped = {name: Segments(arrays[name], NODES) for name in ("src", "dst")}
    for inputs in (arrays, arrays | grouped):
        result = CONV(**inputs)
        assert type(result) is type(arrays["x"])
        assert_allclose(framework.numpy(result), layers.conv())
    assert_array_equal(framework.numpy(SCALE(w=arrays["w"], k=0.5)), W / 2, strict=True)


def test_any_layout_and_no_rows():
    strided = {"x": np.asfortranarray(X), "w": W[::-1].copy()[::-1], "dst": DST.repeat(2)[::2]}
    assert_allclose(CONV(**INPUTS | strided), layers.conv())
    assert CONV(x=X, w=W[:0], src=SRC[:0], dst=DST[:0]).shape == (0, 3)
    assert CONV(x=X, w=W[:0], src=SRC[:0], dst=Segments(DST[:0], 2)).tolist() == [[0] * 3] * 2


def test_inputs_may_have_any_name():
    formula = Formula("a[i] = self[i] - 2 * int[i]; b = sum(out * a[i]); return b, a")
    total, each = formula(self=np.array([5.0, 7]), int=np.array([1.0, 3]), out=10)
    assert (total.shape, total.item(), each.tolist()) == ((), 40, [3, 1])


@pytest.mark.parametrize(
    ("w", "k", "result"),
    [("float32", 0.5, "float32"), ("int32", 0.5, "float64"), ("int32", 2**40, "int64")],
)
def test_a_number_adapts(w, k, result):
    assert_array_equal(SCALE(w=np.array([3], w), k=k), np.array([3 * k], result), strict=True)


@pytest.mark.parametrize(
    ("kind", "number"),
    [
        *[("float16", 1e-8), ("bfloat16", 0.1), ("float32", 1e-60), ("float32", 3)],
        *[("int8", 3), ("int8", 300), ("uint8", 3), ("int8", 0.1), ("bool", True)],
    ],
)
def test_a_number_gives_what_the_same_literal_would(kind, number):
    text = "a[i] = x[i] * {0} + {0}; b[i] = x[i] * rsqrt(x[i] * x[i] + {0}); return a, b"
    text = text.replace("x[i] * {0}", "x[i] * -{0}") if kind != "bool" else text
    x = np.array([0, 1, 100]).astype(getattr(ml_dtypes, kind, kind))
    pairs = zip(
        Formula(text.format("k"))(x=x, k=number), Formula(text.format(number))(x=x), strict=True
    )
    for found, wanted in pairs:
        assert_array_equal(found, wanted, strict=True)
        assert found[0] == found[0]


def test_a_new_number_compiles_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("SEGFOLD_CACHE_DIR", str(tmp_path))
    formula, x = Formula("y[i] = x[i] ** p + k"), np.float32([2])
    assert formula(x=x, p=3.0, k=0.25) == 8.25
    compiled = sorted(tmp_path.rglob("*"))
    for p, k in [(2.0, 0.0), (0.5, -1.0), (-1.0, 1e-8), (1.0, np.inf)]:
        assert_allclose(formula(x=x, p=p, k=k), 2**p + k, rtol=1e-6)
    assert compiled == sorted(tmp_path.rglob("*")) != []


def test_an_id_past_its_range_is_an_error_unless_it_is_dropped():
    text = "j[i] = k[i] + 1; a[k[i]] = sum(x[i]); b[i] = fill(x[j[i]], 7); return a, b"
    inputs = {"x": np.array([1.0, 2, 4]), "k": np.array([0, 2, 2**32])}
    with pytest.raises(ValueError, match=r"must be below \d, but position 1 .*drop_large_ids"):
        Formula(text, extents={"k": 2})(**inputs)
    formula = pickle.loads(pickle.dumps(Formula(text, extents={"k": 2}, drop_large_ids=True)))
    assert [y.tolist() for y in formula(**inputs)] == [[1, 0], [2, 7, 7]]
    gradient = formula.gradient("x")(**inputs, d_a=np.array([3.0, 5]), d_b=np.full(3, 10.0))
    assert gradient.tolist() == [3, 10, 0]


def test_a_bipartite_graph_in_one_array():
    formula = Formula("y[ei[1, e]] = sum(a[ei[0, e]] * b[ei[1, e]])")
    a, b, ei = np.array([1.0, 2, 4]), np.array([1.0, 10]), np.array([[2, 0, 1], [0, 1, 1]])
    assert formula(a=a, b=b, ei=ei).tolist() == [4, 30]
    gradients = formula.gradient("a", "b")(a=a, b=b, ei=ei, d_y=np.ones(2))
    assert [x.tolist() for x in gradients] == [[10, 10, 1], [4, 3]]
    with pytest.raises(ValueError, match="must be below 2, but"):
        formula(a=a, b=b, ei=ei[::-1])


def test_a_tangent_is_a_formula():
    tangent = pickle.loads(pickle.dumps(CONV.tangent("x", "w")))
    t_x, t_w = X[::-1], W[::-1]
    for formula in (tangent, Formula(str(tangent))):
        found = formula(**INPUTS, t_x=t_x, t_w=t_w)
        assert_allclose(found, layers.conv(x=t_x) + layers.conv(w=t_w))


def test_an_open_range_is_the_largest_id_and_one():
    assert_allclose(CONV(**INPUTS | {"dst": DST + 2})[2:], layers.conv())
    histogram = Formula("bin[i] = int32(x[i] * 4); total[bin[i]] = sum(x[i])")
    assert histogram(x=np.array([0.125, 0.5, -1, 0.625])).tolist() == [0.125, 0, 1.125]


def test_extents_reach_the_gradient_and_a_pickle():
    formula = Formula(str(CONV), extents={"dst": np.int64(6)}, threads=1)
    for same in (formula, pickle.loads(pickle.dumps(formula)), copy.deepcopy(formula)):
        assert_allclose(same(**INPUTS), np.pad(layers.conv(), [(0, 2), (0, 0)]))
    gradient = pickle.loads(pickle.dumps(formula.gradient("x")))
    assert str(gradient).endswith("\nd_x[src[e], f] = sum(w[e] * d_out[dst[e], f])")
    seed = np.arange(18.0).reshape(6, 3)
    assert_allclose(gradient(**INPUTS, d_out=seed), layers.conv(seed[:4], src=DST, dst=SRC))
    with pytest.raises(FormulaError, match="dst is 6 in the extents but 4 in d_out"):
        gradient(**INPUTS, d_out=X)


def test_extents_for_one_call_compile_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("SEGFOLD_CACHE_DIR", str(tmp_path))
    counts = Formula("y[k[i], f] = sum(3 * x[i, f])", extents={"f": None})
    for segments, width in [(4, 2), (6, 5), (2, 70)]:
        found = counts.with_extents(k=segments)(x=np.ones((3, width)), k=[1, 1, 0])
        assert found.shape == (segments, width)
        assert found[:2, -1].tolist() == [3, 6]
    assert (
        len([path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size]) == 1
    )
    assert counts(x=np.ones((1, 1)), k=[2]).shape == (3, 1)


def test_a_name_among_the_extents_is_an_axis():
    text, x = "blur[i] = mean(x[inside(i + k - 1)])", np.array([1.0, 2, 6])
    for blur in (Formula(text, extents={"i": 3, "k": 3}), Formula(text).with_extents(i=3, k=3)):
        for each in (
            blur,
            pickle.loads(pickle.dumps(blur)),
            Formula(str(blur)).with_extents(i=3, k=3),
        ):
            assert each(x=x).tolist() == [1.5, 3, 4]
        assert_allclose(blur.gradient("x")(x=x, d_blur=np.full(3, 6.0)), [5, 8, 5])


def test_the_range_of_a_computed_subscript():
    x = np.array([1.0, 2, 6])
    assert Formula("y[i // 2] = sum(x[i])")(x=x).tolist() == [3, 6]
    assert Formula("y[2 * i + 1] = sum(x[i])")(x=x).tolist() == [0, 1, 0, 2, 0, 6]
    assert Formula("y[inside(k[i])] = sum(x[i])", extents={"k": 2})(x=x, k=[1, 7, 1]).tolist() == [
        0,
        7,
    ]
    with pytest.raises(ValueError, match=r"i \+ 1 must be below 3, but reaches 3; write inside"):
        Formula("y[i] = x[i + 1] - x[i]")(x=x)
    with pytest.raises(ValueError, match="must be below 3, but position 1 holds 4"):
        Formula("y[i] = x[2 * k[i]]")(x=x, k=[1, 2])


def test_columns_and_lists_are_inputs(framework):
    frame = pd.DataFrame({"x": [1.0, 2, 6], "k": [1, 0, 1]})
    middle = Formula("y[k[i]] = median(x[i])")
    assert middle(x=frame.x, k=frame.k).tolist() == [2, 3.5]
    assert framework.numpy(middle(x=framework.array(np.array(frame.x)), k=[1, 0, 1])).tolist() == [
        2,
        3.5,
    ]
    with pytest.raises(ValueError, match="index"):
        middle(x=frame.x[::-1], k=frame.k)


def test_a_slip_in_a_name_gets_a_hint():
    with pytest.raises(TypeError, match=r"scroe is missing \(score is defined and never read"):
        Formula("score[i] = 2 * x[i]; y = sum(scroe[i])")(x=W)


def test_a_saved_file_reads_as_a_clean_one():
    assert str(Formula("\ufeff# é\r\ny[i]\t= k * w[i]\r\n")) == str(SCALE) == "y[i] = k * w[i]"


def test_explain():
    text = CONV.explain(**INPUTS | {"dst": Segments(DST, NODES)})
    assert re.search(
        r"stage 1.*stores out, float64\[4, 3\].*dst comes grouped.*scratch", text, re.S
    )


@pytest.mark.parametrize(
    ("text", "options", "error", "message"),
    [
        ("y[i] = x[i] +", {}, FormulaError, r"line 1.*\n.*\n *\^"),
        ("y[i] = x[i] \udcff", {}, FormulaError, "line 1"),
        ("y[i] = x[i]\0", {}, FormulaError, "line 1|encoding|UTF"),
        ("y = x\n" + "#" * 2**16, {}, FormulaError, "64 KiB"),
        (b"y = x", {}, TypeError, "text must be a str"),
        ("y[i] = x[i]", {"extents": {"j": 1}}, FormulaError, "no axis or id called 'j'; it has i"),
        ("y[i] = x[i]", {"extents": {"i": -1}}, ValueError, "extent of i must be from 0"),
        ("y[i] = x[i]", {"extents": {"i": 1.5}}, TypeError, "extent of i must be an integer"),
        ("y[i] = x[i] + x[k[i]]", {"extents": {"i": 1, "k": 2}}, FormulaError, "both 1 and 2"),
        ("y[i] = x[i] + x[3]", {"extents": {"i": 2}}, FormulaError, "at least 4"),
        ("y = x", {"threads": -1}, ValueError, "threads"),
        ("y = x", {"tuning": "tuning.json"}, TypeError, "tuning must be a Tuning"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_mistake_is_found_at_once(text, options, error, message):
    with pytest.raises(error, match=message):
        Formula(text, **options)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"w": W[1:]}, FormulaError, "axis e is 7 in dst but 6 in w"),
        ({"x": W}, FormulaError, "x must have rank 2, but has rank 1"),
        ({"src": Segments(SRC, 5)}, FormulaError, "is 4 in x but 5 in src"),
        ({"src": W}, FormulaError, "src is used as an id, so expected an integer"),
        ({"src": SRC + 1}, ValueError, "src must be below 4, but position 1 holds 4"),
        ({"w": {1.0}}, TypeError, "w must be an array, a list or a number, but is set"),
        ({"w": W + 0j}, TypeError, "w has an unsupported type: complex128"),
        ({"w": np.ma.array(W)}, TypeError, "w is a masked array"),
        ({"w": Segments(SRC)}, TypeError, "w is no id"),
        ({"threads": 1}, TypeError, "its inputs are dst, w, x, src, but threads is not one"),
    ],
)
def test_a_wrong_call_is_refused(changes, error, message):
    with pytest.raises(error, match=message):
        CONV(**INPUTS | changes)


def test_what_is_missing_is_named():
    with pytest.raises(TypeError, match="but k is missing"):
        SCALE(w=W)
    with pytest.raises(FormulaError, match=r"no input shows axis j.*extents=\{'j': n\}"):
        Formula("y[i, j] = w[i] * j")(w=W)
    with pytest.raises(FormulaError, match="no input called 'z'"):
        CONV.gradient("z")


def test_threads_share_a_new_formula():
    formula = Formula(str(CONV), validate=True)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda k: formula(**INPUTS | {"w": k * W}), range(16)))
    assert_allclose(results, [k * layers.conv() for k in range(16)])


def test_a_tuning_chooses_the_knobs(tmp_path, monkeypatch):
    processor = re.search(r"model name\s*: (.*\S)", Path("/proc/cpuinfo").read_text())
    if processor is None:
        pytest.skip("this processor has no model name")
    tensors = (INPUTS | {"out": X}).items()
    entry = {
        "formula": str(CONV),
        "tensors": {name: {"type": a.dtype.name, "shape": a.shape} for name, a in tensors},
        "device": "cpu",
        "hardware": processor[1],
        "threads": 1,
        "schedule": {"strategy": "formula", "knobs": "chunk=16", "ms": 1},
        "default": {"variant": "formula", "ms": 2},
        "stock": [],
    }
    path = tmp_path / "tuning.json"
    path.write_text(json.dumps({"format": "segfold-tuning", "version": 2, "entries": [entry]}))
    given = pickle.dumps(Formula(str(CONV), tuning=segfold.Tuning(path)))
    monkeypatch.setenv("SEGFOLD_TUNING", str(path))
    for formula in (pickle.loads(given), Formula(str(CONV))):
        assert "chose the knobs: chunk=16" in formula.explain(**INPUTS)
        assert_allclose(formula(**INPUTS), layers.conv())
        assert "not within a factor of two" in formula.explain(**INPUTS | {"x": X.repeat(3, 0)})


def test_a_formula_imports_no_framework():
    script = (
        "import sys, segfold; segfold.Formula('y = 2 * x').gradient('x');"
        "assert not {'numpy', 'torch', 'jax', 'halide'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_segments_copy_their_ids_and_can_drop_those_out_of_range(dtype):
    ids = DST.astype(dtype)
    ids[:2] = np.iinfo(dtype).max, 2**32 + 1 if ids.itemsize == 8 else NODES
    segments = Segments(ids, NODES, drop_large_ids=True)
    ids[:] = 0
    assert_allclose(CONV(**INPUTS | {"dst": segments}), layers.conv(dst=np.r_[-1, -1, DST[2:]]))
    assert Segments(DST.astype(dtype)).num_segments == NODES


def test_segments_notice_sorted_ids_and_pickle():
    assert Segments(np.int32([0, 0, 2, -1]))._order is None
    segments = pickle.loads(pickle.dumps(Segments(DST)))
    assert_allclose(CONV(**INPUTS | {"dst": segments}), layers.conv())


@pytest.mark.parametrize(
    ("offsets", "ids"),
    [([0, 2, 2, 3, 7], [0, 0, 2, 3, 3, 3, 3]), ([1, 2, 4, 6, 6], [-1, 0, 1, 1, 2, 2, -1])],
)
def test_segments_from_offsets(framework, offsets, ids):
    segments = Segments.from_offsets(framework.array(np.array(offsets)))
    arrays = {name: framework.array(value) for name, value in INPUTS.items()}
    assert_allclose(framework.numpy(CONV(**arrays | {"dst": segments})), layers.conv(dst=ids))
    total = framework.numpy(segfold.unsorted_segment_sum(arrays["w"], segments))
    assert_allclose(total, np.equal(ids, np.arange(NODES)[:, None]) @ W)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Segments(W), TypeError, "ids must be integers, but is float64"),
        (lambda: Segments({0}), TypeError, "ids must be an array"),
        (lambda: Segments(DST, 2**31), ValueError, "limit"),
        (lambda: Segments(np.int64([2**31])), ValueError, "limit"),
        (lambda: Segments.from_offsets(np.int32([0, 3, 1])), ValueError, "position 2 go from 3"),
        (lambda: Segments.from_offsets(np.int32([-1, 3])), ValueError, "first offset"),
        (lambda: Segments.from_offsets(np.int64([0, 2**32])), ValueError, "limit"),
        (lambda: Segments.from_offsets(DST[:0]), ValueError, r"shape \[segments \+ 1\]"),
        (lambda: segfold.unsorted_segment_sum(W, Segments(DST), 9), ValueError, "has 4"),
        (lambda: segfold.unsorted_segment_sum(W, Segments(np.sort(DST)[1:])), ValueError, "ids"),
    ],
)
def test_bad_segments_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize("reducer", ["min", "max", "sum", "prod", "mean"])
@pytest.mark.parametrize("ids", [[4, -1, 0, 9, 0, 2], [0, 0, 2, 2, 4, 9], [[1, 0], [9, 1]], 3])
@pytest.mark.parametrize("row", [(), (32,)])
def test_the_unsorted_operators_take_segments(reducer, ids, row):
    ids, reduce = np.array(ids), getattr(segfold, f"unsorted_segment_{reducer}")
    data = np.random.default_rng(0).integers(1, 9, ids.shape + row) * np.ones((), "float32")
    data = np.asarray(data)
    wanted = reduce(data, ids, 5, empty_value=-7, drop_large_ids=True)
    segments = Segments(ids, 5, drop_large_ids=True)
    assert_array_equal(reduce(data, segments, empty_value=-7), wanted, strict=True)


ROWS = np.array([[1, np.nan], [2, 3], [-4, 5]])
FLAGS = np.arange(8).reshape(2, 2, 2) == 1
KEYS = np.int32([2, 0, 2])
SKIPPED = "y[k[i], f] = max(x[i, f], skip_nan=True, empty=-7)"


@pytest.mark.parametrize(
    ("text", "inputs", "result"),
    [
        (SKIPPED, (KEYS, ROWS), [[2, 3], [-7, -7], [1, 5]]),
        (SKIPPED, (Segments(KEYS), ROWS), [[2, 3], [-7, -7], [1, 5]]),
        (SKIPPED, (Segments(np.int32([0, 1, 1])), ROWS), [[1, -7], [2, 5]]),
        (
            "y[k[i], f] = sum(x[i, f], skip_nan=True)",
            (KEYS // 2, ROWS),
            [[2, 3], [-3, 5]],
        ),
        ("y[k[i], f] = sum(x[f, i])", (KEYS[:2] // 2, ROWS[1:]), [[3, 5], [2, -4]]),
        (
            "y[k[i]] = mean(x[i])",
            (KEYS // 2, np.int32([1, 4, 2])),
            [4, 1.5],
        ),
        ("y[i, j] = any(x[i, n, j])", (FLAGS,), [[False, True], [False, False]]),
        ("y[j, i] = any(x[i, n, j])", (FLAGS,), [[False, False], [True, False]]),
        ("y = sum(k[i, j] == x[i, j])", (ROWS[1:], ROWS[1:]), 4),
        ("y = sum(k[i, j] == x[j, i])", (ROWS[1:], ROWS[1:]), 2),
    ],
)
def test_what_a_stock_operator_says_too(text, inputs, result):
    named = dict(zip("kx"[-len(inputs) :], inputs, strict=True))
    assert Formula(text)(**named).tolist() == result


def test_it_refuses_an_id_past_its_range():
    with pytest.raises(ValueError, match=r"^formula: k must be below 2, but position 0 holds 2"):
        Formula(SKIPPED, extents={"k": 2})(k=KEYS, x=ROWS)

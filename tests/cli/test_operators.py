"""Every operator and flag of `segfold run`, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

# Small whole numbers in segments of 2 and 4 rows, so that every result is exact.
DATA = np.random.default_rng(0).integers(-4, 5, (8, 3)).astype(np.float32)
IDS = np.array([2, 0, 1, 2, 2, 0, 1, 2])
ORDER = np.argsort(IDS, kind="stable")
OFFSETS = np.array([0, 2, 4, 8])


REDUCERS = {
    **{name: getattr(np, name) for name in ("min", "max", "sum", "prod", "mean", "var", "std")},
    "logsumexp": np.logaddexp.reduce,
    "median": np.median,
    "first": lambda rows, axis: rows[0],
    "last": lambda rows, axis: rows[-1],
}
FORMS = [
    ("unsorted_segment", [DATA, IDS]),
    ("segment", [DATA[ORDER], IDS[ORDER]]),
    ("segment", [DATA, IDS[ORDER], "--indices", ORDER]),
    ("csr_segment", [DATA[ORDER], OFFSETS]),
    ("csr_segment", ["--indices", ORDER, DATA, OFFSETS]),
]


def by_segment(reduce, data=DATA, **options):
    return np.stack([reduce(data[i == IDS], axis=0, **options) for i in range(3)])


@pytest.mark.parametrize("reducer", REDUCERS)
@pytest.mark.parametrize(("form", "arguments"), FORMS)
def test_segments(segfold, reducer, form, arguments):
    result = segfold.result(f"{form}_{reducer}", *arguments)
    slack = 1e-6 if reducer in ("std", "logsumexp") else 0
    assert_allclose(result, by_segment(REDUCERS[reducer]), slack, slack, strict=True)


@pytest.mark.parametrize(("form", "arguments"), FORMS)
def test_quantiles_totals_and_ranks(segfold, form, arguments):
    rows = np.arange(8) if form == "unsorted_segment" else ORDER
    data, ids = DATA[rows], IDS[rows]
    found = segfold.result(f"{form}_quantile", *arguments, "--q", "0.3")
    assert_allclose(found, by_segment(np.quantile, q=0.3), atol=1e-6)
    assert "--q" in segfold.error("run", f"{form}_median", "a.npy", "b.npy", "--q", "0.3")
    totals = segfold.result(f"{form}_cumsum", *arguments, "--exclusive", "--reverse")
    ranks = segfold.result(f"{form}_rank", *arguments)
    for own in (ids == i for i in range(3)):
        assert_allclose(totals[own], data[own].sum(0) - data[own].cumsum(0))
        assert_array_equal(ranks[own], data[own].argsort(0, stable=True).argsort(0))


@pytest.mark.parametrize(("form", "arguments"), FORMS)
def test_positions_and_softmax(segfold, form, arguments):
    rows = np.arange(8) if form == "unsorted_segment" else ORDER
    data, ids = DATA[rows], IDS[rows]
    for name, sign, dtype in [("argmax", 1, "int32"), ("argmin", -1, "int64")]:
        expected = [np.where((ids == i)[:, None], sign * data, -9).argmax(0) for i in range(3)]
        result = segfold.result(f"{form}_{name}", *arguments, "--out-type", dtype)
        assert_array_equal(result, np.array(expected, dtype), strict=True)
    logs = data - by_segment(np.logaddexp.reduce)[ids]
    assert_allclose(segfold.result(f"{form}_log_softmax", *arguments), logs, atol=1e-6)
    assert_allclose(segfold.result(f"{form}_softmax", *arguments), np.exp(logs), atol=1e-6)


def test_sizes_gather_and_unique(segfold):
    assert_array_equal(segfold.result("segment_sizes", IDS), np.int32([2, 2, 4]), strict=True)
    assert_array_equal(segfold.result("gather_segments", DATA, IDS), DATA[IDS], strict=True)
    printed = segfold.output("run", "unique", np.array([[7, 1], [2, 5], [7, 1]]))
    assert printed == "out: [[2, 5],\n [7, 1]]\nids: [1, 0, 1]\n"


def test_weights_and_ddof(segfold):
    weights = np.arange(1, 9, dtype=np.float32)
    totals = by_segment(np.sum, DATA * weights[:, None])
    assert_array_equal(
        segfold.result("unsorted_segment_sum", DATA, IDS, "--weights", weights), totals
    )
    bag = ["csr_segment_mean", DATA, OFFSETS, "--weights", weights[ORDER], "--indices", ORDER]
    assert_allclose(segfold.result(*bag), totals / by_segment(np.sum, weights)[:, None], 1e-6)
    result = segfold.result("unsorted_segment_var", DATA, IDS, "--ddof", 1)
    assert_allclose(result, by_segment(np.var, ddof=1), 1e-6)


def test_an_axis_and_batches(segfold):
    for axis in (1, -1):
        result = segfold.result("unsorted_segment_max", DATA.T, IDS, f"--axis={axis}")
        assert_array_equal(result, by_segment(np.max).T)
    data, ids = np.int32([[1, 2, 4], [8, 16, 32]]), np.int8([[0, -1, 1], [-1, 1, 1]])
    result = segfold.result("unsorted_segment_sum", data, ids, "--batch-dims", 1)
    assert result.tolist() == [[1, 4], [0, 48]]


@pytest.mark.parametrize(
    ("op", "data", "flags", "expected"),
    [
        ("segment_sum", np.ones(300, bool), [], np.int64([-1, 300])),
        ("segment_sum", np.full(300, 32627, "int16"), [], np.int64([-1, 9788100])),
        ("segment_sum", np.uint32([2**31, 2**31]), [], np.int64([-1, 2**32])),
        ("segment_sum", np.int8([100, 100, 101]), ["--out-type=int8"], np.int8([-1, 45])),
        ("segment_prod", np.int8([100, -100]), [], np.int64([-1, -10000])),
        ("segment_prod", np.int8([100, -100]), ["--out-type=int16"], np.int16([-1, -10000])),
        ("segment_mean", np.uint8([1, 2]), [], np.float64([-1, 1.5])),
        ("segment_mean", np.float16([2, np.nan, 6]), ["--skip-nan"], np.float16([-1, 4])),
    ],
)
def test_result_types(segfold, op, data, flags, expected):
    result = segfold.result(op, data, np.ones(len(data), "uint8"), "--empty-value=-1", *flags)
    assert_array_equal(result, expected, strict=True)


def test_a_sum_of_uint64_keeps_its_type(segfold):
    result = segfold.result("segment_sum", np.uint64([2**63, 1]), np.array([0, 0]))
    assert_array_equal(result, np.uint64([2**63 + 1]), strict=True)


def test_gradients(segfold):
    data, ids, upstream = np.float32([1, 2, 4, 8]), np.array([0, -1, 1, 1]), np.float32([3, 5])
    result = segfold.result("unsorted_segment_max_backward", data, ids, data[::3], upstream)
    assert result.tolist() == [3, 0, 0, 5]
    call = ["run", "unsorted_segment_sum_backward", data, ids, upstream]
    assert segfold.output(*call) == "[3, 0, 5, 5]\n"
    printed = segfold.output(*call, "--weights", 2 * data)
    assert printed == "d_data: [6, 0, 40, 80]\nd_weights: [3, 0, 20, 40]\n"


def test_group_segments(segfold):
    segfold.output("run", "group_segments", "-o", "order.npy", "-o", "offsets.npy", IDS)
    assert_array_equal(np.load("order.npy"), ORDER.astype(np.int32), strict=True)
    assert_array_equal(np.load("offsets.npy"), OFFSETS.astype(np.int32), strict=True)


@pytest.mark.parametrize("name", ["any", "all"])
@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (["--axis", "0,2"], {"axis": (0, 2)}),
        (["--axis", "-1,0"], {"axis": (-1, 0)}),
        (["--axis", "1", "--axis=-1"], {"axis": (1, 2)}),
        (["--keep-dims", "--axis", "-2"], {"axis": 1, "keepdims": True}),
    ],
)
def test_axes(segfold, name, flags, options):
    x = (np.random.default_rng(1).random((2, 3, 2)) < 0.2) ^ (name == "all")
    expected = getattr(np, name)(x, **options)
    assert_array_equal(segfold.result(f"reduce_{name}", *flags, x), expected, strict=True)


@pytest.mark.parametrize(("flags", "dtype"), [([], np.int32), (["--out-type", "int64"], np.int64)])
def test_counts_and_positions(segfold, flags, dtype):
    table, values = np.float16([0, 3, 9, 9]), np.float16([2, 3, 9, np.nan])
    for op, expected in [
        ("equal_count", [2]),
        ("lower_bound", [1, 1, 2, 4]),
        ("upper_bound", [1, 2, 4, 4]),
    ]:
        assert_array_equal(segfold.result(op, table, values, *flags), dtype(expected), strict=True)


def test_num_segments(segfold):
    arguments = ["unsorted_segment_sum", np.int32([1, 2, 4]), np.int32([3, -1, 0])]
    assert segfold.result(*arguments).tolist() == [4, 0, 0, 1]
    assert segfold.result(*arguments, "--num-segments", "010").shape == (10,)
    for flags in ([], ["--no-validate"]):
        assert "position 0 holds 3" in segfold.error("run", *arguments, "--num-segments", 2, *flags)
    assert segfold.result(*arguments, "--num-segments", 2, "--drop-large-ids").tolist() == [4, 0]
    assert segfold.result(*arguments, "--num-segments", 0, "--drop-large-ids").tolist() == []


def test_a_huge_id_is_refused_before_allocating(segfold):
    message = segfold.error("run", "unsorted_segment_sum", np.ones(1), np.array([2**40]))
    assert "num_segments" in message


def test_an_unsorted_table_is_reported(segfold):
    assert "sorted" in segfold.error("run", "upper_bound", np.array([3, 1]), np.array([2]))


def test_skip_nan(segfold):
    arguments = ["segment_max", np.float32([1, np.nan, np.nan]), np.array([0, 0, 1])]
    assert np.isnan(segfold.result(*arguments)).all()
    assert_array_equal(segfold.result(*arguments, "--skip-nan"), [1, np.nan])
    assert segfold.result(*arguments, "--skip-nan", "--empty-value", -1).tolist() == [1, -1]


@pytest.mark.parametrize(
    ("dtype", "text"),
    [
        (np.float16, "-65504"),
        (np.float32, "-inf"),
        (np.float32, "nan"),
        (np.float32, "-0"),
        (np.float64, "+1e-3"),
        (np.int8, "-128"),
        (np.int64, "-9007199254740993"),
        (np.uint64, "18446744073709551615"),
    ],
)
def test_empty_value(segfold, dtype, text):
    result = segfold.result("segment_min", dtype([1]), np.array([1]), "--empty-value", text)
    assert result.tobytes() == np.array([dtype(text), 1], dtype).tobytes()


@pytest.mark.parametrize(
    ("dtype", "text"),
    [
        (np.float32, "1,5"),
        (np.float32, ""),
        (np.int32, "1.5"),
        (np.uint8, "256"),
        (np.int64, "-9223372036854775809"),
    ],
)
def test_bad_empty_value(segfold, dtype, text):
    message = segfold.error("run", "segment_min", dtype([1]), np.array([1]), "--empty-value", text)
    assert "empty" in message
    assert np.dtype(dtype).name in message


def test_threads_and_nondeterministic(segfold):
    ids = np.random.default_rng(2).integers(0, 50, 300_000)
    arguments = ["unsorted_segment_sum", np.ones(len(ids), np.float32), ids]
    for flags in (["--threads", 1], ["--threads", 3, "--nondeterministic"]):
        assert_array_equal(segfold.result(*arguments, *flags), np.bincount(ids))


def test_a_wrong_type_names_the_operator_and_argument(segfold):
    message = segfold.error("run", "segment_max", DATA, IDS.astype(np.float64))
    assert message.startswith("segfold: segment_max: ids")
    assert "float64" in message

"""Every operator and type, in every framework, against NumPy."""

import functools

import ml_dtypes
import numpy as np
import pytest
import segfold
from calls import OPERATORS, call_of
from numpy.testing import assert_allclose, assert_array_equal

FLOATS = ["float16", "bfloat16", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
REDUCERS = {"min": np.min, "max": np.max, "sum": np.sum, "prod": np.prod, "mean": np.mean}
IDS = np.array([3, 0, 3, -1, 1, 0, 3, 9, 3], np.int32)  # 2 and 4 are empty; -1 and 9 are dropped
DROP = {"drop_large_ids": True}


def small_numbers(shape, dtype, seed=0):
    return np.random.default_rng(seed).integers(1, 4, shape).astype(dtype)


def expected_segments(reducer, data, ids, count):
    limits = (ml_dtypes.finfo if data.dtype.name in FLOATS else np.iinfo)(data.dtype)
    fill = {"min": limits.max, "max": limits.min, "prod": 1}.get(reducer, 0)
    result = np.full((count, *data.shape[1:]), fill, data.dtype)
    for segment in set(ids) & set(range(count)):
        result[segment] = REDUCERS[reducer](data[ids == segment].astype(np.float64), axis=0)
    return result


def check(framework, operator, arrays, expected, **keywords):
    given = [framework.array(array) for array in arrays]
    result = getattr(segfold, operator)(*given, **keywords)
    assert type(result) is type(given[0])
    assert result.device == given[0].device
    assert_array_equal(framework.numpy(result), expected, strict=True)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
@pytest.mark.parametrize("reducer", REDUCERS)
def test_segments(framework, reducer, dtype):
    data = small_numbers((len(IDS), 2, 3), dtype)
    wide = dtype
    if dtype in INTEGERS and reducer not in ("min", "max"):
        wide = "float64" if reducer == "mean" else "uint64" if dtype == "uint64" else "int64"
    expected = expected_segments(reducer, data.astype(wide), IDS, 5)
    order = np.argsort(IDS, kind="stable")
    ids = IDS[order].astype(np.int64)
    offsets = np.searchsorted(ids, range(6))
    check(framework, f"unsorted_segment_{reducer}", [data, IDS], expected, num_segments=5, **DROP)
    for rows, more in [(data[order], {}), (data, {"indices": framework.array(order)})]:
        check(
            framework, f"segment_{reducer}", [rows, ids], expected, num_segments=5, **DROP, **more
        )
        check(framework, f"csr_segment_{reducer}", [rows, offsets], expected, **more)


@pytest.mark.parametrize("operator", ["unsorted_segment_sum", "segment_sum"])
@pytest.mark.parametrize(
    ("ids", "expected"), [([0, 2, 2], [1.0, 0, 2]), ([-2, -1, -1], []), ([], [])]
)
def test_num_segments_is_the_largest_id_plus_one(framework, operator, ids, expected):
    check(framework, operator, [np.ones(len(ids)), np.array(ids, np.int32)], np.array(expected))


@pytest.mark.parametrize("form", ["unsorted_", "", "csr_"])
@pytest.mark.parametrize("reducer", ["min", "max"])
def test_skip_nan_and_empty_value(framework, form, reducer):
    operator = f"{form}segment_{reducer}"
    arrays = [np.array([np.nan, 4, np.nan]), np.array([0, 2, 3] if form == "csr_" else [0, 0, 1])]
    check(framework, operator, arrays, np.array([np.nan, np.nan]), empty_value=-7)
    check(framework, operator, arrays, np.array([4.0, -7]), empty_value=-7, skip_nan=True)


def log_sum_exp(rows):
    return np.log(np.exp(rows).sum(0))


# Of a segment's rows, their positions and their weights.
MEANINGS = {
    "min": lambda rows, *_: rows.min(0),
    "max": lambda rows, *_: rows.max(0),
    "prod": lambda rows, *_: rows.prod(0),
    "sum": lambda rows, _, weights: np.tensordot(weights, rows, 1),
    "mean": lambda rows, _, weights: np.average(rows, 0, weights),
    "var": lambda rows, *_: rows.var(0),
    "std": lambda rows, *_: rows.std(0),
    "logsumexp": lambda rows, *_: log_sum_exp(rows),
    "first": lambda rows, *_: rows[0],
    "last": lambda rows, *_: rows[-1],
    "argmin": lambda rows, positions, _: positions[rows.argmin(0)],
    "argmax": lambda rows, positions, _: positions[rows.argmax(0)],
    "median": lambda rows, *_: np.median(rows, 0),
    "quantile": lambda rows, *_: np.quantile(rows, 0.3, 0),
    "cumsum": lambda rows, *_: rows.cumsum(0),
    "rank": lambda rows, *_: rows.argsort(0, stable=True).argsort(0),
    "softmax": lambda rows, *_: np.exp(rows - log_sum_exp(rows)),
    "log_softmax": lambda rows, *_: rows - log_sum_exp(rows),
}


@pytest.mark.parametrize("form", ["unsorted_", "", "csr_"])
@pytest.mark.parametrize("reducer", MEANINGS)
def test_batches_axis_indices_and_weights(framework, form, reducer):
    call = call_of(f"{form}segment_{reducer}", rich=True)
    given = dict(zip(call.names, call.arrays, strict=True))
    result = framework.numpy(call.function()(*map(framework.array, call.arrays)))
    for batch, found in enumerate(np.moveaxis(result, 2, 1)):
        part = {name: array[batch] for name, array in given.items()}
        rows = np.moveaxis(part["data"], 1, 0)[part.get("indices", np.arange(7))]
        ids = part["ids"] if "ids" in part else part["offsets"].searchsorted(range(7), "right") - 1
        dropped = {"softmax": 0, "log_softmax": -np.inf, "cumsum": 0, "rank": -1}
        rest = dropped.get(reducer, -1 if "arg" in reducer else -3)
        wanted = np.full((7 if reducer in dropped else 4, 2, 2), rest, float)
        for segment in {*ids} & {0, 1, 2, 3}:
            (at,) = np.nonzero(ids == segment)
            value = MEANINGS[reducer](rows[at], at, part.get("weights", np.ones(7))[at])
            wanted[at if reducer in dropped else segment] = value
        assert_allclose(found, wanted, atol=1e-14)


def test_ddof_and_ids_of_any_integer_type(framework):
    for dtype in INTEGERS:
        arrays = [np.float32([1, 2, 6, 9]) + 2**23, np.array([0, 0, 0, np.iinfo(dtype).max], dtype)]
        check(framework, "segment_var", arrays, np.float32([7]), num_segments=1, ddof=1, **DROP)


def test_sizes_gather_and_unique(framework):
    sizes = np.int64([2, 1, 0, 4])
    check(framework, "segment_sizes", [IDS], sizes, num_segments=4, out_type=int, **DROP)
    check(
        framework, "gather_segments", [np.int8([5, 6]), IDS[:5]], np.int8([0, 5, 0, 0, 6]), **DROP
    )
    for keys in (IDS, IDS[:8].reshape(4, 2) % 3, IDS[:0]):
        distinct, ids = map(framework.numpy, segfold.unique(framework.array(keys)))
        assert_array_equal(distinct, np.unique(keys, axis=0), strict=True)
        assert_array_equal(distinct[ids], keys)
    for size, wanted in [(2, [-1, 0]), (7, [-1, 0, 1, 3, 9, 9, 9])]:
        assert segfold.unique(framework.array(IDS), size=size)[0].tolist() == wanted
    assert segfold.unique(framework.array(IDS[:0]), size=1)[0].tolist() == [0]


GROUPINGS = {
    "unsorted": lambda: (segfold.Segments(IDS, 5, **DROP), IDS),
    "sorted": lambda: (segfold.Segments(np.sort(IDS % 10), 5, **DROP), np.sort(IDS % 10)),
    "offsets": lambda: (
        segfold.Segments.from_offsets([2, 2, 5, 6, 6, 8]),
        [-1, -1, 1, 1, 1, 2, 4, 4, -1],
    ),
}


@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize("name", [name for name in OPERATORS if name.startswith("unsorted")])
def test_segments_stand_for_ids(name, grouping):
    (segments, ids), reduce = GROUPINGS[grouping](), getattr(segfold, name)
    reduce = functools.partial(reduce, q=0.3) if "quantile" in name else reduce
    weights = [{"weights": np.arange(9.0)}] * name.endswith(("_sum", "mean"))
    for shape, axis in [((9,), 0), ((9, 16), 0), ((2, 9, 16), -2), ((9, 9), 1)]:
        data = np.random.default_rng(0).normal(size=shape)
        for more in [{}, *weights]:
            wanted = reduce(data, ids, 5, axis=axis, **DROP, **more)
            assert_allclose(reduce(data, segments, axis=axis, **more), wanted, strict=True)


@pytest.mark.parametrize("grouping", GROUPINGS)
def test_segments_have_sizes_and_gather(grouping):
    segments, ids = GROUPINGS[grouping]()
    for more in ({}, {"out_type": "int64"}, {"threads": 1}):
        wanted = segfold.segment_sizes(ids, 5, **DROP, **more)
        assert_array_equal(segfold.segment_sizes(segments, **more), wanted, strict=True)
    rows = 8 if grouping == "offsets" else 9
    wanted = segfold.gather_segments(range(1, 6), ids[:rows], **DROP)
    assert_array_equal(segfold.gather_segments(range(1, 6), segments), wanted)


def test_group_segments(framework):
    order, offsets = map(framework.numpy, segfold.group_segments(framework.array(IDS), 5, **DROP))
    assert_array_equal(order, np.int32([1, 5, 4, 0, 2, 6, 8, 3, 7]), strict=True)
    assert_array_equal(offsets, np.int32([0, 2, 3, 3, 7, 7]), strict=True)
    assert segfold.group_segments(framework.array(IDS))[1].shape == (11,)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8"])
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), (2, 1, 0), ()])
@pytest.mark.parametrize("keepdims", [False, True])
def test_any_and_all(framework, dtype, axis, keepdims):
    x = (2 * (small_numbers((2, 3, 2), "int8") - 1)).astype(dtype)
    for name in ("any", "all"):
        expected = getattr(np, name)(x, axis, keepdims=keepdims)
        check(framework, f"reduce_{name}", [x], expected, axis=axis, keepdims=keepdims)


@pytest.mark.parametrize("shape", [(), (0,), (2,) * 7, (2,) * 8, (0,) + (2,) * 7])
def test_no_axis_reduces_nothing_at_any_rank(framework, shape):
    x = np.asarray(small_numbers(shape, "uint8") - 1).T
    check(framework, "reduce_any", [x], x != 0, axis=())


@pytest.mark.parametrize("dtype", ["bool", *FLOATS, *INTEGERS])
@pytest.mark.parametrize("out_type", ["int32", "int64"])
def test_equal_count(framework, dtype, out_type):
    a, b = (small_numbers((2, 5, 7), "int8") - 1).astype(dtype)
    expected = np.array([np.sum(a == b)], out_type)
    check(framework, "equal_count", [a, b], expected, out_type=out_type)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_search(framework, dtype):
    table = np.array([[0, 3, 9, 9, 10], [1, 2, 3, 4, 5]], dtype)
    values = np.array([[2, 4, 9], [0, 2, 6]], dtype)
    check(framework, "upper_bound", [table, values], np.int32([[1, 2, 4], [0, 2, 5]]))
    expected = np.int64([[1, 2, 2], [0, 1, 2]])
    check(framework, "lower_bound", [table[0], values], expected, out_type="int64")


def test_errors_carry_the_librarys_message(framework):
    data, ids = framework.array(np.ones(4)), framework.array(np.array([0, 3, 1, 4]))
    with pytest.raises(ValueError, match=r"^csr_segment_sum: .*offsets.* position 2"):
        segfold.csr_segment_sum(data, ids, validate=True)
    with pytest.raises(TypeError, match=r"^segment_max: ids must be of an integer type, but"):
        segfold.segment_max(data, data)
    with pytest.raises(ValueError, match=r"^equal_count: b must have the shape of a"):
        segfold.equal_count(data, data[:3])


def test_out_is_written_in_place(framework):
    data, ids = framework.array(np.array([1.0, 2, 4])), framework.array(np.array([2, 0, 2]))
    whole = framework.array(np.full(6, -1.0))
    out = whole[::2]
    if framework.name.startswith("jax"):
        with pytest.raises(TypeError, match="out cannot be a JAX array"):
            segfold.unsorted_segment_sum(data, ids, out=out)
        return
    assert segfold.unsorted_segment_sum(data, ids, out=out) is out
    assert framework.numpy(whole).tolist() == [2, -1, 0, -1, 5, -1]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32"])
@pytest.mark.parametrize("columns", [(), (3,), (9,), (70,)])
def test_narrow_integers_are_widened_as_they_are_added(dtype, columns):
    random = np.random.default_rng(0)
    data = random.integers(-(2**40), 2**40, (5000, *columns))
    data = data > 0 if dtype == "bool" else data.astype(dtype)
    ids = np.sort(random.integers(-1, 40, 5000))
    wanted = np.stack([data[ids == k].sum(0, "int64") for k in range(41)])
    order = random.permutation(5000)
    for found in (
        segfold.unsorted_segment_sum(data[order], ids[order], 41),
        segfold.segment_sum(data, ids, 41),
        segfold.csr_segment_sum(data, np.searchsorted(ids, range(42))),
    ):
        assert found.dtype == "int64"
        assert np.array_equal(found, wanted)


def test_a_sum_of_bytes_passes_32_bits():
    data = np.broadcast_to(np.uint8(255), (2**23 + 2**16, 2)).copy()
    found = segfold.csr_segment_sum(data, np.int32([0, len(data)]))
    assert found.tolist() == [[255 * len(data)] * 2]

"""Every operator and type, in every framework, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
import segfold
from numpy.testing import assert_array_equal

FLOATS = ["float16", "bfloat16", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
REDUCERS = {"min": np.min, "max": np.max, "sum": np.sum, "prod": np.prod, "mean": np.mean}
IDS = np.array([3, 0, 3, -1, 1, 0, 3, 9, 3], np.int32)  # 2 and 4 are empty; -1 and 9 are dropped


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
    if reducer == "mean" and dtype in INTEGERS:
        with pytest.raises(TypeError, match="cast it to float32"):
            segfold.unsorted_segment_mean(framework.array(data), framework.array(IDS))
        return
    expected = expected_segments(reducer, data, IDS, 5)
    order = np.argsort(IDS, kind="stable")
    ids = IDS[order].astype(np.int64)
    offsets = np.searchsorted(ids, range(6))
    check(framework, f"unsorted_segment_{reducer}", [data, IDS], expected, num_segments=5)
    for rows, more in [(data[order], {}), (data, {"indices": framework.array(order)})]:
        check(framework, f"segment_{reducer}", [rows, ids], expected, num_segments=5, **more)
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


def test_group_segments(framework):
    order, offsets = map(framework.numpy, segfold.group_segments(framework.array(IDS), 5))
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
    with pytest.raises(TypeError, match=r"^segment_max: ids must be int32 or int64, but is float"):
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

"""Named kernels compute what the library does, whatever is fixed."""

import ctypes

import numpy as np
import pytest
from kernel import OPENCL, CallError, Kernel, Scalar, reduce_by_id
from numpy.testing import assert_allclose, assert_array_equal

# No rows, one, short segments, and segments that are cut into chunks for several threads.
SIZES = [(0, 3), (1, 1), (50, 70), (700, 9), (40000, 3)]


def whole_numbers(random, shape, dtype):
    """Their sums are exact in any order."""
    return random.integers(-8, 9, shape).astype(dtype)


@pytest.mark.parametrize(
    ("op", "dtype", "row", "target"),
    [
        ("segment_max", "float32", (3,), ""),
        ("segment_sum", "float16", (5, 10), ""),
        ("segment_min", "int8", (), ""),
        ("segment_sum", "float64", (2000,), ""),
        ("unsorted_segment_sum", "float32", (6,), ""),
        ("unsorted_segment_max", "int64", (), ""),
        ("unsorted_segment_min", "float32", (20,), OPENCL),
    ],
)
def test_a_fixed_width(random, op, dtype, row, target):
    shape = ",".join(map(str, ["?", *row]))
    kernel = Kernel(
        f"{op} --type {dtype} --shape {shape} --empty-value 7 --drop-large-ids {target}"
    )
    reduce = getattr(np, op[-3:])
    for rows, segments in SIZES[: 4 if row == (2000,) else 5]:
        ids = random.integers(-1, segments + 1, rows)
        ids = ids if op.startswith("unsorted") else np.sort(ids).astype("int32")
        dense = whole_numbers(random, (rows, *row), dtype)
        exact = dense.astype("float32") if dtype == "float16" else dense
        expected = reduce_by_id(reduce, exact, ids, segments, 7).astype(dtype)
        for data in (dense, np.asfortranarray(dense), np.repeat(dense, 2, axis=0)[::2]):
            out = np.zeros_like(expected)
            kernel(data, ids, out, segments)
            assert_array_equal(out, expected)


def test_indices(random):
    kernel = Kernel("csr_segment_mean --type float32 --shape ?,12 --indices --num-segments 2")
    data = whole_numbers(random, (9, 12), "float32")
    out = np.ones((2, 12), "float32")
    indices = random.integers(0, 9, 4096)
    kernel(data, np.array([0, 0, 4096]), indices, out)
    assert_array_equal(out, [np.zeros(12), data[indices].mean(axis=0)])

    kernel(data[:0], np.array([0, 0, 0]), indices[:0], out)
    assert not out.any()
    with pytest.raises(CallError, match=r"^1 k \(csr_segment_mean\): indices is null"):
        kernel(data, np.array([0, 0, 0]), None, out)
    with pytest.raises(CallError, match=r"^1 .* offsets must have shape \[3\], but has \[2\]"):
        kernel(data, np.array([0, 0]), indices, out)
    with pytest.raises(CallError, match=r"^3 .* position 2"):
        kernel(data, np.array([0, 3, 1]), indices, out)


@pytest.mark.parametrize(
    ("flags", "strategy"),
    [("--variant gather", "gather"), ("", "scatter"), (OPENCL, "gather")],
)
def test_fixed_unsorted_ids(random, flags, strategy):
    ids = np.asfortranarray(random.integers(-1, 6, (300, 20)))
    ids[0, 1] = 2**32  # dropped, not truncated
    np.save("ids.npy", ids)
    kernel = Kernel(
        f"unsorted_segment_sum --type int32 --out-type int32 --shape ?,?,2 --ids ids.npy"
        f" --num-segments 5 --drop-large-ids {flags}"
    )
    assert kernel.manifest["schedule"][0]["strategy"] == strategy
    data = whole_numbers(random, (300, 20, 2), "int32")
    out = np.zeros((5, 2), "int32")
    size = kernel.workspace_size(data, out)
    kernel.with_workspace(size, data, out)
    assert_array_equal(out, reduce_by_id(np.sum, data, ids, 5, 0))
    if kernel.device == "cpu":
        assert kernel.manifest["workspace"]["bytes"] == size
    with pytest.raises(CallError, match=r"data must have shape \[300, 20, 2\]"):
        kernel(data[1:], out)


def test_free_options_become_parameters():
    kernel = Kernel(
        "segment_max --type float32 --shape ?,2 --empty-value ? --skip-nan=? --drop-large-ids=?"
        " --threads ?"
    )
    names = [parameter["name"] for parameter in kernel.manifest["parameters"]]
    assert names[3:] == ["num_segments", "empty_value", "skip_nan", "drop_large_ids", "threads"]
    data = np.array([[1, np.nan], [2, 3], [4, 4]], "float32")
    ids = np.array([0, 0, 2])
    out = np.zeros((2, 2), "float32")
    kernel(data, ids, out, 2, Scalar(), 0, 1, 1)
    assert_array_equal(out, [[2, np.nan], [np.finfo("float32").min] * 2])
    kernel(data, ids, out, 2, Scalar(), 1, 1, 1)
    assert_array_equal(out, [[2, 3], [np.nan] * 2])
    kernel(data, ids, out, 2, Scalar(2, 9), 1, 1, 1)
    assert_array_equal(out, [[2, 3], [9, 9]])
    with pytest.raises(CallError, match=r"^3 .* position 2 holds 2"):
        kernel(data, ids, out, 2, Scalar(), 0, 0, 1)


def test_a_wrong_call_gets_a_status_and_writes_nothing():
    kernel = Kernel("segment_max --type float32 --shape 4,256 --num-segments 5 --id-type int32")
    assert len(kernel.variants) == 1
    data, ids = np.ones((4, 256), "float32"), np.zeros(4, "int32")
    out = np.zeros((5, 256), "float32")
    for arguments, message in [
        ((data[:, 1:], ids, out), r"1 .* data must have shape \[4, 256\], but has \[4, 255\]"),
        ((data[0], ids, out), r"1 .* data must have shape \[4, 256\], but has \[256\]"),
        ((data, ids, out[1:]), r"1 .* out must have shape \[5, 256\]"),
        ((data.view("int32"), ids, out), "2 .* data must be float32, but is int32"),
        ((data, ids.astype("int64"), out), "2 .* ids must be int32, but is int64"),
        ((None, ids, out), "1 .* data is null"),
        ((out[:4], ids, out), "1 .* out overlaps data"),
    ]:
        with pytest.raises(CallError, match="^" + message):
            kernel(*arguments)
    with pytest.raises(CallError, match="the workspace must have"):
        kernel.with_workspace(8, data, ids, out)
    kernel.device = "cuda"
    with pytest.raises(CallError, match="data must be on the CPU"):
        kernel(data, ids, out)
    assert not out.any()


@pytest.mark.parametrize(("shape", "axis"), [("?,11", "1"), ("?,?,40", "0,2")])
def test_any_with_free_extents(random, shape, axis):
    kernel = Kernel(f"reduce_any --type bool --shape {shape} --axis {axis}")
    for free in (0, 1, 2, 300):
        x = random.random([int(extent.replace("?", str(free))) for extent in shape.split(",")])
        x = x < 1 / (1 + x.size // max(free, 1))
        expected = x.any(axis=tuple(map(int, axis.split(","))))
        out = ~expected
        kernel(x, out)
        assert_array_equal(out, expected)


def test_all_with_free_axes(random):
    kernel = Kernel("reduce_all --type uint8 --axis ? --keep-dims=? --variant scalar")
    x = random.integers(0, 9, (4, 5, 6), "uint8")
    out = np.zeros((4, 1, 6), "bool")
    kernel(x, out, (ctypes.c_int32 * 1)(-2), 1, 1)
    assert_array_equal(out, x.all(axis=1, keepdims=True))


@pytest.mark.parametrize(("length", "queries"), [(7, 100), (1000, 3)])
def test_search(random, length, queries):
    kernel = Kernel(f"lower_bound --type float32 --shape ?,{length} --shape ?,{queries}")
    table = np.sort(whole_numbers(random, (3, length), "float32"))
    values = whole_numbers(random, (3, queries), "float32")
    for dtype in ("int32", "int64"):
        out = np.zeros(values.shape, dtype)
        kernel(table, values, out)
        assert_array_equal(out, list(map(np.searchsorted, table, values)))


def test_group_segments():
    kernel = Kernel("group_segments --type int64 --shape 4 --num-segments 3")
    order, offsets = np.zeros((2, 4), "int32")
    kernel(np.array([2, -1, 0, 2]), order, offsets)
    assert (order.tolist(), offsets.tolist()) == ([2, 0, 3, 1], [0, 1, 1, 3])


def test_fixed_ids_of_any_integer_type():
    for ids in (np.int8([1, -1, 0]), np.uint64([1, 2**63 + 1, 0]), np.uint8([1, 255, 0])):
        np.save("ids.npy", ids)
        flags = "unsorted_segment_max --type int32 --shape 3 --ids ids.npy --num-segments 2"
        out = np.zeros(2, "int32")
        Kernel(flags, "--drop-large-ids", name=f"k_{ids.dtype}")(np.int32([1, 2, 4]), out)
        assert out.tolist() == [4, 1]


def test_a_variance_with_a_free_ddof(random):
    kernel = Kernel("csr_segment_std --type float64 --shape ?,3 --ddof ? --num-segments 2")
    data, out = random.normal(size=(9, 3)), np.zeros((2, 3))
    for ddof in (0, 2):
        kernel(data, np.array([0, 4, 9]), out, ddof)
        assert_allclose(out, [data[:4].std(0, ddof=ddof), data[4:].std(0, ddof=ddof)])
    with pytest.raises(CallError, match=r"offsets must have shape \[3\], but has \[2\]"):
        kernel(data, np.array([0, 4]), out[:1], 0)


def test_an_axis_batches_narrow_ids_and_a_wider_result():
    kernel = Kernel(
        "unsorted_segment_sum --type int8 --out-type int32 --id-type uint8 --batch-dims 1 --axis ?"
    )
    data, out = np.int8([[[100, 101, 4]], [[8, 16, 32]]]), np.zeros((2, 1, 2), "int32")
    arguments = data, np.uint8([[0, 0, 1], [1, 1, 1]]), out, 2, -1
    kernel.with_workspace(kernel.workspace_size(*arguments), *arguments)
    assert out.tolist() == [[[201, 4]], [[0, 56]]]


def test_an_integer_product_has_64_bits():
    out = np.zeros(1, "int64")
    Kernel("segment_prod --type int16")(np.int16([30000, -30000, 9]), np.zeros(3, "int32"), out, 1)
    assert out.tolist() == [-8_100_000_000]


def test_both_gradients_of_a_weighted_sum():
    kernel = Kernel("segment_sum_backward --type float64 --weights --num-segments 2")
    names = [parameter["name"] for parameter in kernel.manifest["parameters"]]
    assert names == ["data", "ids", "weights", "upstream", "d_data", "d_weights"]
    data, d_data, d_weights = np.array([1.0, 2, 4]), np.zeros(3), np.zeros(3)
    kernel(data, np.array([0, 1, 1]), 2 * data, np.array([3.0, 5]), d_data, d_weights)
    assert (d_data.tolist(), d_weights.tolist()) == ([6, 20, 40], [3, 10, 20])


def test_unique():
    out, ids, count = np.zeros(4, "int16"), np.zeros(4, "int32"), np.zeros(1, "int32")
    Kernel("unique --type int16")(np.int16([7, -2, 7, 3]), out, ids, count)
    assert (out[: count[0]].tolist(), ids.tolist()) == ([-2, 3, 7], [2, 0, 2, 1])

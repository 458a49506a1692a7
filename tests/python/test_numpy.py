"""NumPy's layouts and types, and the arguments that are the same in every framework."""

import inspect
import pickle
import re
import subprocess
import sys
import threading
import tracemalloc
import typing
import weakref

import ml_dtypes
import numpy as np
import pytest
import segfold
from calls import OPERATORS, call_of
from numpy.testing import assert_array_equal
from segfold import _declared

DATA = np.array([5.0, 1, 7, 2, 4], np.float32)
IDS = np.array([2, 0, 2, 0, 1])


def read_only(x):
    x.flags.writeable = False
    return x


def unaligned(x):
    return np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


def packed_field(x):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


class Subclass(np.ndarray):
    pass


LAYOUTS = {
    "read-only": read_only,
    "broadcast": lambda x: np.broadcast_to(x[:1], x.shape),
    "reversed": lambda x: x[::-1, ::-1],
    "transposed": np.asfortranarray,
    "strided": lambda x: x[:, ::2],
    "unaligned": unaligned,
    "subclass": lambda x: x.view(Subclass),
}


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize("layout", [*LAYOUTS.values(), packed_field], ids=[*LAYOUTS, "packed"])
def test_layouts_give_the_dense_result(layout, dtype):
    data = layout(np.arange(30).reshape(5, 6).astype(dtype))
    expected = np.stack([np.array(data)[segment == IDS].max(0) for segment in range(3)])
    assert_array_equal(segfold.unsorted_segment_max(data, IDS), expected, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_numpy_makes_no_copy(layout, dtype):
    data = LAYOUTS[layout](np.ones((1000, 1000), dtype))
    tracemalloc.start()
    count = segfold.equal_count(data, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count[0] == data.size
    assert peak < 100_000


@pytest.mark.parametrize(
    "own",
    [
        *("__array_function__", "__array_ufunc__", "__eq__", "__lt__", "__add__", "sum"),
        *("mask", "unit", "units"),
    ],
)
def test_a_subclass_with_its_own_meaning_is_refused(own):
    parent = type("Parent", (np.ndarray,), {own: lambda *_: NotImplemented})
    kilometres = DATA.view(type("Quantity", (parent,), {}))
    for name, a, b, out in [
        ("a", kilometres, DATA, None),
        ("b", DATA, kilometres, None),
        ("out", DATA, DATA, np.zeros(1, np.int32).view(type(kilometres))),
    ]:
        with pytest.raises(TypeError, match=f"^equal_count: {name} is a Quantity, .* own {own};"):
            segfold.equal_count(a, b, out=out)


def test_units_on_one_array_or_scalar_are_refused():
    for value in (DATA.view(Subclass), type("Scalar", (np.float32,), {})(4)):
        value.units = None
        assert segfold.upper_bound(DATA[:1], value).shape == value.shape
        value.units = "km"
        with pytest.raises(TypeError, match=r"values is a .* own units"):
            segfold.upper_bound(DATA[:1], value)


@pytest.mark.parametrize("kind", [np.matrix, np.memmap, np.recarray])
def test_numpys_own_subclasses_are_plain(kind):
    assert segfold.unsorted_segment_max(DATA[:, None].view(kind), IDS).tolist() == [[2], [4], [7]]


@pytest.mark.parametrize("kind", [bool, np.int8, np.longlong, np.float64, ml_dtypes.bfloat16])
def test_scalars_are_plain(kind):
    one = np.ones(1, kind)[0]
    assert segfold.equal_count(one, one)[0] == 1


def test_scalars_and_mapped_files(tmp_path):
    np.save(tmp_path / "table.npy", np.sort(DATA))
    table = np.load(tmp_path / "table.npy", mmap_mode="r")
    assert_array_equal(segfold.upper_bound(table, np.float32(4)), np.int32(3), strict=True)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (None, TypeError, "must be an array, a list or a number, but is NoneType"),
        (DATA.astype(">f4"), TypeError, "is not in this machine's byte order"),
        (DATA.astype(complex), TypeError, "has an unsupported type: complex128"),
        (DATA.astype(np.longdouble), TypeError, "has an unsupported type: float128"),
        (DATA.astype(ml_dtypes.float8_e4m3b11fnuz), TypeError, "has an unsupported type: float8"),
        (DATA.astype(object), TypeError, "has an unsupported type: object"),
        (DATA.astype("S1"), TypeError, "has an unsupported type"),
        (IDS.astype(">M8[s]"), TypeError, "is not in this machine's byte order"),
        (np.zeros(5, [("x", "f4")]), TypeError, "has an unsupported type"),
        (np.zeros(5, []), TypeError, "has an unsupported type"),
        (np.ma.masked_less(DATA, 3), TypeError, "is a masked array"),
        (np.ones((5,) + (1,) * 20), ValueError, "has rank 21; the limit is 8"),
    ],
)
def test_bad_arrays(data, error, message):
    with pytest.raises(error, match=f"^unsorted_segment_min: data {message}"):
        segfold.unsorted_segment_min(data, IDS)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"num_segments": 2.0}, TypeError, "num_segments must be an integer, but is 2.0"),
        ({"num_segments": -1}, ValueError, "num_segments must not be negative"),
        ({"num_segments": 2**40}, ValueError, "the limit is 2147483647"),
        ({"num_segments": 2**70}, ValueError, "num_segments must be within 64 bits"),
        ({"num_segments": 2, "validate": True}, ValueError, "position 0"),
        ({"empty_value": "0"}, TypeError, "empty_value must be a number"),
        ({"empty_value": 1e39}, ValueError, "that float32 can hold"),
        ({"empty_value": 10**400}, ValueError, "empty_value must be a number"),
        ({"threads": -1}, ValueError, "threads"),
        ({"threads": 2**32}, ValueError, "threads must be within 32 bits"),
        ({"variant": "unheard-of"}, ValueError, "unheard-of"),
        ({"variant": 1}, TypeError, "variant must be a name"),
        ({"tuning": "file.json"}, TypeError, "tuning must be a Tuning"),
        ({"indices": IDS}, TypeError, "unexpected keyword argument 'indices'"),
        ({"out": np.zeros(4, np.float32)}, ValueError, r"out must have shape \[3\]"),
        ({"out": np.zeros(3)}, TypeError, "out must be float32, but is float64"),
        ({"out": read_only(np.zeros(3, np.float32))}, ValueError, "out is read-only"),
        ({"out": packed_field(DATA[:3])}, ValueError, "not whole elements"),
        ({"out": DATA[:3]}, ValueError, "out overlaps data"),
    ],
)
def test_bad_keywords(keywords, error, message):
    with pytest.raises(error, match=f"^unsorted_segment_min.*{message}"):
        segfold.unsorted_segment_min(DATA, IDS, **keywords)


@pytest.mark.parametrize(
    ("keywords", "error"),
    [
        ({"axis": 2}, ValueError),
        ({"axis": (0, -2)}, ValueError),
        ({"axis": 2**32}, ValueError),
        ({"axis": 0.0}, TypeError),
        ({"axis": True}, TypeError),
    ],
)
def test_bad_axes(keywords, error):
    with pytest.raises(error, match=r"^reduce_all: .*axis"):
        segfold.reduce_all(np.ones((2, 3), bool), **keywords)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("int64", -(2**63)), ("uint64", 2**64 - 1), ("int8", np.int64(3)), ("float32", np.float16(2))],
)
def test_empty_value_is_exact(dtype, value):
    assert segfold.unsorted_segment_sum(IDS.astype(dtype), IDS, 4, empty_value=value)[3] == value


def test_no_axis_at_the_largest_rank():
    shape = (2**40, 0, 1, 1, 1, 1, 1, 1)
    assert segfold.reduce_any(np.zeros(shape, bool), axis=()).shape == shape
    x = np.arange(256).reshape((2,) * 8)
    out = np.empty(x.shape, bool)
    assert_array_equal(segfold.reduce_any(x, axis=(), out=out[::-1]), x != 0)
    with pytest.raises(ValueError, match="out must have shape"):
        segfold.reduce_any(x, axis=(), out=out[0])


@pytest.mark.parametrize("data", [DATA, DATA.tolist()])
def test_arguments_bind_as_the_signature_says(data):
    total = segfold.unsorted_segment_sum
    assert total(ids=IDS, num_segments=4, data=data).tolist() == total(data, IDS, 4).tolist()
    for arguments, keywords, message in [
        ((data,), {}, "missing the argument 'ids'"),
        ((data, IDS, 2, 0), {}, "at most 3 positional arguments"),
        ((data, IDS), {"ids": IDS}, "multiple values for argument 'ids'"),
        ((data, IDS, 2), {"num_segments": 2}, "multiple values for argument 'num_segments'"),
        ((data, IDS), {"ddof": 1}, "unexpected keyword argument 'ddof'"),
        ((data, IDS), {"outputs": ()}, "unexpected keyword argument 'outputs'"),
    ]:
        with pytest.raises(TypeError, match=f"^unsorted_segment_sum.*{message}"):
            total(*arguments, **keywords)
    with pytest.raises(ValueError, match="axis must be after the batch_dims"):
        total([data], [IDS], axis=0, batch_dims=1)


def test_out_type():
    for name in ("int64", np.int64, np.dtype("int64")):
        assert segfold.equal_count(IDS, IDS, out_type=name).dtype == np.int64
    assert segfold.equal_count(IDS, IDS, out=np.zeros(1, np.int64))[0] == 5
    with pytest.raises(TypeError, match="out must be int64"):
        segfold.equal_count(IDS, IDS, out_type="int64", out=np.zeros(1, np.int32))
    with pytest.raises(TypeError, match="out_type must be int32 or int64"):
        segfold.equal_count(IDS, IDS, out_type="float32")
    small, ids = np.int8([100, 100, 101]), np.zeros(300, "int8")
    assert segfold.segment_sum(small, ids[:3], out_type=int).tolist() == [301]
    assert segfold.segment_sum(small, ids[:3], out=np.zeros(1, "int16")).tolist() == [301]
    assert_array_equal(segfold.segment_sum(ids == 0, ids), np.int64([300]), strict=True)
    with pytest.raises(TypeError, match="out_type must be float32 or float64, but is float16"):
        segfold.segment_sum(DATA, IDS, out_type=np.float16)


def test_group_segments_fills_a_pair():
    order, offsets = np.zeros(5, np.int32), np.zeros(4, np.int32)
    assert segfold.group_segments(IDS, out=(order, offsets))[1] is offsets
    assert (order.tolist(), offsets.tolist()) == ([1, 3, 4, 0, 2], [0, 2, 3, 5])
    with pytest.raises(TypeError, match="pair"):
        segfold.group_segments(IDS, out=order)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_arrays_are_let_go(dtype):
    data = DATA.astype(dtype)
    references = [weakref.ref(data), weakref.ref(segfold.unsorted_segment_sum(data, IDS))]
    with pytest.raises(ValueError, match="shape"):
        segfold.unsorted_segment_sum(data, IDS[:2])
    del data
    assert [reference() for reference in references] == [None, None]


def test_other_threads_run_during_a_call():
    table = np.arange(1 << 16, dtype=np.float32)
    values = np.tile(table, 16)
    go, ran = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: go.wait() and ran.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that only a call can hand the GIL over
    try:
        thread.start()
        out = np.empty(len(values), np.int32)
        go.set()
        for _ in range(500):
            if not ran.is_set():
                segfold.upper_bound(table, values, out=out, threads=1)
        assert ran.is_set()
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_threads_can_be_set():
    default = segfold.get_threads()
    segfold.set_threads(3)
    assert segfold.get_threads() == 3
    segfold.set_threads(0)
    assert segfold.get_threads() == default


def test_importing_brings_in_no_framework():
    program = "import segfold, sys; print({'numpy', 'torch', 'jax', 'cupy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize("name", OPERATORS)
def test_every_argument_is_documented_and_declared(name):
    function = getattr(segfold, name)
    assert pickle.loads(pickle.dumps(function)) is function
    assert not function.__doc__.startswith("The operator")
    parameters = inspect.signature(function).parameters
    for argument in parameters:
        assert re.search(rf"^{argument}: \w|^{argument}: \[", function.__doc__, re.MULTILINE)

    _, *declared, more = inspect.signature(
        _declared.__annotations__[name].__call__
    ).parameters.values()
    for ours, theirs in zip(parameters.values(), declared, strict=False):
        if theirs.kind == theirs.POSITIONAL_OR_KEYWORD:
            assert theirs.replace(annotation=theirs.empty) == ours
    (keywords,) = typing.get_args(more.annotation)
    assert {*parameters} <= {"options", *(p.name for p in declared), *keywords.__annotations__}


def test_the_defaults_in_a_signature_are_the_real_ones():
    for name in OPERATORS:
        function, call = getattr(segfold, name), call_of(name)
        needed = {"q": 0.3} if "q" in call.options else {}
        bound = inspect.signature(function).bind(**call.floats, **call.others, **needed)
        wanted = function(*bound.args, **bound.kwargs)
        bound.apply_defaults()
        np.testing.assert_equal(function(*bound.args, **bound.kwargs), wanted)

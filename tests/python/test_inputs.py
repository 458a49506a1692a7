"""What Python takes beyond the library's tensors."""

import array
import datetime
import itertools
import subprocess
import sys
import tracemalloc
from fractions import Fraction

import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import segfold
from numpy.testing import assert_array_equal

NAN = np.nan


class OnlyDlpack:
    def __init__(self, values, device=1):
        self.array, self.device = np.asarray(values), device

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.device, 0


def tensorflow(values):
    return pytest.importorskip("tensorflow").constant(np.array(values))


COLUMNS = {
    "list": list,
    "tuple": tuple,
    "series": pd.Series,
    "index": pd.Index,
    "nullable": lambda values: pd.Series(values, dtype="Int64"),
    "categorical": pd.Categorical,
    "arrow in pandas": lambda values: pd.Series(values, dtype="int64[pyarrow]"),
    "arrow": pa.array,
    "arrow slice": lambda values: pa.array([None, *values])[1:],
    "chunked": lambda values: pa.chunked_array([values[:1], values[1:]]),
    "buffer": lambda values: array.array("q", values),
    "dlpack": OnlyDlpack,
    "tensorflow": tensorflow,
}


@pytest.mark.filterwarnings("ignore")  # TensorFlow's own
@pytest.mark.parametrize("kind", COLUMNS)
def test_columns_serve_for_every_input(kind):
    column = COLUMNS[kind]
    data, ids = column([1, 2, 4]), column([1, 0, 1])
    assert_array_equal(segfold.unsorted_segment_sum(data, ids), np.int64([2, 5]), strict=True)
    assert segfold.unsorted_segment_sum(data, segfold.Segments(ids)).tolist() == [2, 5]
    bag = segfold.csr_segment_mean(data, column([0, 3]), indices=ids, weights=data)
    assert bag.tolist() == [12 / 7]
    assert segfold.upper_bound(data, ids).tolist() == [1, 0, 1]


def test_columns_are_not_copied():
    values = np.ones(3)
    for column in (pd.Series(values, copy=False), pa.array(values), OnlyDlpack(values)):
        with pytest.raises(ValueError, match="out overlaps data"):
            segfold.segment_sum(column, range(3), out=values)


def test_lists_go_with_any_framework(framework):
    data = framework.array(np.float32([1, 2, 4]))
    result = segfold.unsorted_segment_sum(data, [1, 0, 1], weights=[0.1, 2, 3])
    assert type(result) is type(data)
    assert_array_equal(framework.numpy(result), np.float32([4, 12.1]), strict=True)
    assert framework.numpy(segfold.equal_count(data, [1, 2, 5])).tolist() == [2]
    assert framework.numpy(segfold.lower_bound(data, 2.5)).tolist() == 2
    assert framework.numpy(segfold.lower_bound(data, 2**63 + 1)).tolist() == 3
    assert framework.numpy(segfold.segment_sum(data[:0], [], 1)).tolist() == [0]
    with pytest.raises(TypeError, match="b must be float32"):
        segfold.equal_count(data, [0.1, 2, 4])


def test_weights_are_widened_and_never_rounded():
    data, ids = np.float32([1, 2, 4]), np.int8([0, 0, 1])
    for kind in ("float16", "int8", "bool"):
        assert segfold.segment_sum(data, ids, weights=np.ones(3, kind)).tolist() == [3, 4]
    assert segfold.segment_mean(ids, ids, weights=ids).tolist() == [0, 1]
    assert segfold.segment_sum(ids, ids, weights=[1, 1, 100], out_type="int8").dtype == np.int8
    for weights in (np.ones(3), np.ones(3, "int32")):
        with pytest.raises(TypeError, match="weights"):
            segfold.segment_sum(data, ids, weights=weights)
    with pytest.raises(TypeError, match="weights"):
        segfold.segment_sum(ids, ids, weights=[1, 1, 300], out_type="int8")


def test_null_floats_are_nan_and_a_frame_is_rows():
    values = [2.0, None, 6, None]
    columns = [pd.Series(values, dtype="Float64"), pa.array(values), pa.array(values, "f4")]
    columns += [pd.Categorical(values), pa.table({"a": pa.array(values).dictionary_encode()})]
    for column in columns:
        assert_array_equal(segfold.segment_mean(column, [0, 0, 0, 1], skip_nan=True).flat, [4, NAN])
    frame = pd.DataFrame({"units": [1, 2], "mask": [NAN, 0.5]})
    for table in (frame, pa.table(frame)):
        assert segfold.segment_sum(table, [0, 0], skip_nan=True).tolist() == [[3, 0.5]]


def ordered(values):
    return pa.DictionaryArray.from_arrays([0, 1], values, ordered=True)


def in_pandas(column):
    return pd.Series(column, dtype=pd.ArrowDtype(column.type))


LATE, FINE = np.datetime64("9999-01-01", "s"), np.datetime64("2020-01-01", "ns")
TWO_UNITS = {"a": np.array([LATE] * 2), "b": np.array([FINE] * 2)}


class Metres:
    units = "m"

    def __array__(self, dtype=None, copy=None):
        return np.ones(2)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: pd.Series([1, None], dtype="Int64"), ValueError, "has nulls"),
        (lambda: pd.Series([True, None], dtype="boolean"), ValueError, "has nulls"),
        (lambda: pa.array([1, None]), ValueError, "has nulls"),
        (lambda: pa.chunked_array([[True, None]]), ValueError, "has nulls"),
        (lambda: pa.table({"a": [1, None], "b": [0.5, 1]}), ValueError, "has nulls"),
        (lambda: [1, None], ValueError, "has nulls"),
        (lambda: pd.DataFrame({"a": [2**53 + 1, 0], "b": [0.5, 1]}), ValueError, "would round"),
        (lambda: [2**53 + 1, 0.5], ValueError, "no one type can hold"),
        (lambda: [2**63 + 1, -1], ValueError, "no one type can hold"),
        (lambda: [10**30, 1], TypeError, "unsupported type: objects, of int"),
        (lambda: [[1], [2, 3]], ValueError, "rows of one length"),
        (lambda: [np.ma.masked_less([1, 2], 2)] * 2, TypeError, "masked array"),
        (lambda: [Metres()] * 2, TypeError, "holds a Metres"),
        (Metres, TypeError, "is a Metres, which has its own units"),
        (type("Lazy", (), {"__array_function__": 0}), TypeError, "is a Lazy, which has its own"),
        (lambda: pd.Categorical([1, 2], [2, 1], ordered=True), TypeError, "an order"),
        (lambda: ordered([2, 1]), TypeError, "an order"),
        (lambda: in_pandas(ordered([2, 1])), TypeError, "an order"),
        (lambda: pa.table({"a": ordered([2, 1])}), TypeError, "an order"),
        (lambda: pd.DataFrame({"a": in_pandas(ordered([2, 1]))}), TypeError, "an order"),
        (lambda: pa.table({"a": pa.array([1, None]).dictionary_encode()}), ValueError, "has nulls"),
        (lambda: pd.DataFrame(TWO_UNITS), ValueError, "beyond the range"),
        (lambda: pa.table(TWO_UNITS), ValueError, "beyond the range"),
        (lambda: [LATE, FINE], ValueError, "beyond the range"),
        (lambda: list(TWO_UNITS.values()), ValueError, "beyond the range"),
        (lambda: [datetime.date.max, pd.Timestamp(FINE)], ValueError, "beyond the range"),
        (lambda: pd.DataFrame({"a": [FINE] * 2, "b": [FINE - FINE] * 2}), TypeError, "columns of"),
        (lambda: pd.date_range("2020", periods=2, tz="UTC"), TypeError, "time zone"),
        (lambda: pa.array([0, 1], pa.timestamp("s", "UTC")).dictionary_encode(), TypeError, "zone"),
        (lambda: in_pandas(pa.array([0, 1], pa.timestamp("s", "UTC"))), TypeError, "time zone"),
        (lambda: pa.array([0, 1], pa.timestamp("s", "UTC")), TypeError, "time zone"),
        (lambda: [datetime.datetime.now(datetime.UTC)] * 2, TypeError, "time zone"),
        (lambda: OnlyDlpack([1, 2], device=2), TypeError, "is a OnlyDlpack on a GPU"),
        (lambda: pd.Series(["a", "b"]), TypeError, "unsupported type"),
        (lambda: {1, 2}, TypeError, "must be an array, a list or a number, but is set"),
    ],
)
def test_what_would_be_lost_is_refused(make, error, message):
    with pytest.raises(error, match=f"^segment_max: data .*{message}"):
        segfold.segment_max(make(), [0, 0])


def test_columns_with_other_indexes_are_not_paired():
    frame = pd.DataFrame({"x": [4, 1, 2], "key": [1, 0, 1]})
    x, key, by_x = frame["x"], frame["key"], frame.sort_values("x")
    for call in [
        lambda: segfold.unsorted_segment_sum(by_x["x"], key),
        lambda: segfold.unsorted_segment_sum(by_x, segfold.Segments(key)),
        lambda: segfold.unsorted_segment_sum(by_x.T, key, axis=-1),
        lambda: segfold.unsorted_segment_sum(x.to_numpy(), key, weights=by_x["x"]),
        lambda: segfold.unsorted_segment_sum(frame, by_x * 0, batch_dims=1),
        lambda: segfold.csr_segment_sum(x, [0, 3], weights=by_x["x"]),
        lambda: segfold.csr_segment_sum(x, [0, 3], indices=key, weights=by_x["x"]),
        lambda: segfold.equal_count(frame, frame[["key", "x"]]),
        lambda: segfold.lower_bound(frame[["key", "x"]], by_x),
    ]:
        with pytest.raises(ValueError, match="have different indexes"):
            call()
    assert segfold.unsorted_segment_sum(by_x["x"], by_x["key"].copy()).tolist() == [1, 6]
    # None of these pairs the two.
    assert segfold.csr_segment_sum(by_x["x"], pd.Series([0, 1, 3])).tolist() == [1, 6]
    assert segfold.segment_sum(by_x["x"], key * 0, indices=key).tolist() == [5]
    assert segfold.gather_segments(by_x["x"], key).tolist() == [2, 1, 2]
    assert segfold.lower_bound(by_x["x"], x).tolist() == [2, 0, 1]


@pytest.mark.filterwarnings("ignore")  # TensorFlow's own
def test_a_tape_that_would_miss_the_call_gets_an_error():
    tf = pytest.importorskip("tensorflow")
    variable, constant = tf.Variable([1.0, 2]), tf.constant([1.0, 2])
    for tape in (tf.GradientTape(), tf.autodiff.ForwardAccumulator(variable, constant)):
        with tape:
            for data, weights in [(variable, None), (2 * variable, None), (constant, variable)]:
                with pytest.raises(TypeError, match="watched by a TensorFlow tape"):
                    segfold.segment_sum(data, [0, 0], weights=weights)
            assert segfold.segment_argmax(variable, [0, 0]).tolist() == [1]
            for data in (constant, tf.stop_gradient(variable)):
                assert segfold.segment_sum(data, [0, 0]).tolist() == [3]
    assert segfold.segment_sum(variable, [0, 0]).tolist() == [3]


def scrambled(values):
    """Its categories are out of order, repeated, null and unused, and differ between chunks."""
    present = [value for value in values if value is not None]
    categories = [None, *present, *present, present[0] * 9]
    codes = [None if v is None and k > 1 else categories.index(v) for k, v in enumerate(values)]
    head = pa.DictionaryArray.from_arrays(pa.array(codes, "uint8"), categories)
    return pa.chunked_array([head[:4], pa.array(values[4:]).dictionary_encode().cast(head.type)])


KEYS = {
    "list": list,
    "objects": lambda values: np.array(values, object),
    "series of objects": lambda values: pd.Series(values, dtype=object),
    "pandas": lambda values: pd.Series(pd.array(values)),
    "categorical": lambda values: pd.Categorical(
        values, [*dict.fromkeys(v for v in [values[0] * 9, *values] if v is not None)]
    ),
    "sorted categorical": lambda values: pd.Categorical(pd.array(values)),
    "arrow": pa.array,
    "chunked": lambda values: pa.chunked_array([values[:4], values[4:]]),
    "dictionary": lambda values: pa.array(values).dictionary_encode(),
    "scrambled": scrambled,
    "dictionary in pandas": lambda values: in_pandas(pa.array(values).dictionary_encode()),
}
WORDS = ["b", "", "ab", "é", "b", "a"]


def in_order(rows):
    return sorted(set(rows), key=lambda row: [(1, 0) if v is None else (0, v) for v in row])


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize(
    "values",
    [
        WORDS,
        ["a\0b", None, "\U0001f600", "a", "a\0c", None, "a\0", "\uffff"],
        [b"\x01\x00", b"\x01", None, b"\xff", b"\x01", b""],
        [7, None, 2**60 + 1, None, 2**60, -3],
    ],
)
def test_keys_are_numbered_in_order_with_one_null_last(kind, values):
    distinct, ids = segfold.unique(KEYS[kind](values))
    wanted = [key for (key,) in in_order(zip(values))]
    assert distinct.tolist() == wanted
    assert_array_equal(ids, np.int32([*map(wanted.index, values)]), strict=True)


@pytest.mark.parametrize(
    "column",
    [
        np.array,
        pd.Series,
        pd.Index,
        lambda w: np.array(w, "T"),
        lambda w: pa.array(w, "string_view"),
    ],
)
def test_text_is_a_key(column):
    distinct, ids = segfold.unique(column(WORDS))
    assert (distinct.tolist(), ids.tolist()) == (["", "a", "ab", "b", "é"], [3, 0, 2, 4, 3, 1])
    assert segfold.unique(column(WORDS), size=2)[0].tolist() == ["", "a"]
    with pytest.raises(ValueError, match=r"^unique: threads"):
        segfold.unique(column(WORDS), threads=-1)
    assert segfold.unique(column(WORDS[:1]), size=2)[0].tolist() == ["b", "b"]
    assert [len(part) for part in segfold.unique(column(WORDS)[:0])] == [0, 0]


@pytest.mark.parametrize("count", [0, 5, 400])
def test_rows_of_mixed_keys(count):
    random = np.random.default_rng(0)
    choices = {"text": ["x", "", None], "category": ["q", "p", None], "large": [2**60 + 1, 2**60]}
    choices["float"] = [0.5, -1.0]
    columns = {k: [v[i] for i in random.integers(len(v), size=count)] for k, v in choices.items()}
    rows = list(zip(*columns.values(), strict=True))
    frame, wanted = pd.DataFrame(columns).astype({"category": "category"}), in_order(rows)
    for table in (frame, pa.table(frame), rows):
        distinct, ids = segfold.unique(table)
        assert [*map(tuple, distinct.tolist())] == wanted
        assert ids.tolist() == [*map(wanted.index, rows)]


def test_keys_keep_a_type_that_holds_them():
    def narrow(values):
        return pa.DictionaryArray.from_arrays(np.arange(100, dtype="int8"), list(values))

    rows = np.array([[b"ab", b""], [b"a", b"b"], [b"ab", b""]])
    day = datetime.date(2020, 1, 1)
    for keys, wanted in [
        (rows, rows[[1, 0]]),
        (pa.chunked_array([narrow(range(100)), narrow(range(100, 200))]), np.arange(200)),
        (pa.DictionaryArray.from_arrays([0, None, 2, 3], [5.0, 1, None, 5]), np.array([5, NAN])),
        (pd.Categorical([7, 3], [9, 7, 3]), np.int64([3, 7])),
        (pa.array([NAN, None, 0.5]).dictionary_encode(), np.array([0.5, NAN])),
        (pd.DataFrame({"a": [2, 1], "b": [0.5, 1]}), np.array([[1, 1], [2, 0.5]])),
        ([None, day], np.array([day, "NaT"], "M8[D]")),
        (pd.DataFrame(TWO_UNITS), np.array([[LATE, FINE]], object)),
        (["a", NAN, 1.5, None], np.array([1.5, "a", None], object)),
    ]:
        assert_array_equal(segfold.unique(keys)[0], wanted, strict=True)
    for keys in (ordered(["b", "a"]), in_pandas(ordered(["b", "a"]))):
        with pytest.raises(TypeError, match=r"unique: keys .* an order"):
            segfold.unique(keys)
    with pytest.raises(TypeError, match="unique: keys has an unsupported type"):
        segfold.unique(pd.Series([frozenset({1}), frozenset({2})]))


@pytest.mark.parametrize("column", [list, pd.Series, pd.Categorical, pa.array])
def test_one_long_key_widens_no_other(column):
    keys = column(["x" * 5000, *map(str, range(2000))])
    segfold.unique(keys[:1])
    tracemalloc.start()
    assert len(segfold.unique(keys)[0]) == 2001
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


def test_lists_and_numpys_text_need_no_other_library():
    script = """
import sys
sys.modules.update(pandas=None, pyarrow=None)
import numpy, segfold
print(*segfold.unique(["b", None, "a"]), *segfold.unique(numpy.array(["b", "a"])))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "['a' 'b' None] [1 2 0] ['a' 'b'] [1 0]\n"


TIME_IDS = np.array([1, 0, 1, 4, 1, 0, 3, 4, -1, 4])  # 2 is empty
NAT = np.iinfo("int64").min


def times(kind):
    """Two columns, whose values no float64 holds."""
    ticks = np.int64([[NAT, 7, 3, -5, 3, 12, NAT, 9, 1, NAT], [4, 2, 6, NAT, -9, 2, 5, 1, 8, 1]]).T
    return np.where(ticks == NAT, NAT, ticks * 1001 + 2**60).view(kind), ticks


@pytest.mark.parametrize("skip_nan", [False, True])
@pytest.mark.parametrize("kind", ["M8[ns]", "m8[s]"])
@pytest.mark.parametrize(
    "reducer", ["min", "max", "first", "last", "mean", "std", "sum", "argmin", "argmax"]
)
def test_nat_behaves_as_nan(reducer, kind, skip_nan):
    (data, small), reduce = times(kind), getattr(segfold, f"unsorted_segment_{reducer}")
    floats = np.where(small == NAT, NAN, small * 1001.0)
    if (reducer, kind) == ("sum", "M8[ns]"):
        with pytest.raises(TypeError, match=r"data is datetime64\[ns\], for which"):
            reduce(data, TIME_IDS)
        return
    options = {"skip_nan": skip_nan} | ({} if "arg" in reducer else {"empty_value": NAN})
    found, wanted = reduce(data, TIME_IDS, **options), reduce(floats, TIME_IDS, **options)
    if "arg" not in reducer:
        rows = segfold.unsorted_segment_sum(small != NAT, TIME_IDS)
        start = {"sum": rows, "std": 0}.get(reducer, 1) * 2**60
        whole = (np.round if reducer == "std" else np.floor)(np.nan_to_num(wanted)).astype("int64")
        wanted = np.where(np.isnan(wanted), NAT, whole + start)
        wanted = wanted.view(kind.lower() if reducer == "std" else kind)
    assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize("reducer", ["min", "max", "first", "last", "mean", "std", "sum"])
def test_with_skip_nan_no_times_give_nat(reducer):
    reduce = getattr(segfold, f"segment_{reducer}")
    found = reduce(np.array([5, "NaT"], "m8[s]"), [0, 1], 3, skip_nan=True)
    assert found.view("int64")[1:].tolist() == [0 if reducer == "sum" else NAT] * 2


def test_the_deviation_of_times_far_from_the_others():
    starts = np.int64([0, 18 * 10**17, 2**60 - 40, 2**60 + 2**51 - 40])
    ticks = np.append(starts[:, None] + [0, 30, 60, 90], [0, 2**60]).view("M8[ns]")
    assert segfold.segment_std(ticks, np.arange(18) // 4).tolist() == [34] * 4 + [2**59]


def test_empty_segments_of_times():
    days, ids = np.array(["2020-01-05"], "M8[D]"), [0]
    assert segfold.segment_min(days, ids, 2).view("int64")[1] == -NAT - 1
    assert segfold.segment_max(days, ids, 2).view("int64")[1] == NAT + 1
    date = datetime.date(1999, 1, 1)
    assert segfold.segment_last(days, ids, 2, empty_value=date).tolist()[1] == date
    assert np.isnat(segfold.segment_min(days, ids, 2, empty_value=pd.NaT)[1])
    with pytest.raises(ValueError, match="empty_value must be a time that"):
        segfold.segment_min(days, ids, empty_value=datetime.datetime(1999, 1, 1, 12))
    with pytest.raises(TypeError, match="takes no weights"):
        segfold.segment_mean(days, ids, weights=[1])


@pytest.mark.parametrize("rows", [3, 5])
@pytest.mark.parametrize("units", [("D", "h"), ("h", "D"), ("ns", "ns")])
def test_times_are_searched_counted_and_told_apart(units, rows):
    table = np.array(["1969-12-30", "2020-01-02", "2020-01-02", "NaT", "NaT"], f"M8[{units[0]}]")[
        :rows
    ]
    values = np.array(
        ["1969-12-29T23", "2020-01-02T05", "2020-01-02", "NaT", "2021"], f"M8[{units[1]}]"
    )
    assert_array_equal(segfold.lower_bound(table, values), np.searchsorted(table, values))
    assert_array_equal(segfold.upper_bound(table, values), np.searchsorted(table, values, "right"))
    assert segfold.equal_count(table, values[:rows])[0] == (table == values[:rows]).sum()
    distinct, ids = segfold.unique(table[::-1])
    assert_array_equal(distinct, np.unique(table), strict=True)
    assert_array_equal(segfold.gather_segments(distinct, ids), table[::-1], strict=True)


def test_times_of_other_libraries_and_beyond_a_unit():
    column = pd.Series(pd.to_datetime(["2020-01-01 00:00:00.000000001", None]))
    for given in (column, pa.array(column)):
        assert segfold.segment_max(given, [0, 0], skip_nan=True)[0] == column[0].to_numpy()
    assert segfold.upper_bound(column, column[0]) == 1
    assert segfold.upper_bound(column, datetime.date(2020, 1, 1)) == 0
    with pytest.raises(ValueError, match="beyond the range of datetime64"):
        segfold.upper_bound(column, datetime.date(9999, 1, 1))
    with pytest.raises(TypeError, match=r"values must be datetime64\[ns\], but is int64"):
        segfold.upper_bound(column, 3)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_sums_and_means(framework, dtype):
    rows = np.array([[1 + 2j, complex(5, NAN), 3 - 4j, complex(0, np.inf)]], dtype)
    data, ids = framework.array(rows), [0, 0, 0, 2]
    total = segfold.segment_sum(data, ids, axis=-1, skip_nan=True, empty_value=7 - 1j)
    assert_array_equal(
        framework.numpy(total), np.array([[4 - 2j, 7 - 1j, rows[0, 3]]], dtype), strict=True
    )
    mean = segfold.csr_segment_mean(
        data[0], [0, 2], indices=[0, 2], weights=[3, 1], out_type=complex
    )
    assert_array_equal(framework.numpy(mean), np.complex128([1.5 + 0.5j]), strict=True)
    with pytest.raises(TypeError, match="data has an unsupported type"):
        segfold.segment_max(data[0], ids)


TYPES = ["float16", "bfloat16", "float32", "float64"]
TYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def edges(dtype):
    """In order, the values of a type around the ends of every type's range and precision."""
    near = [
        s * 2**p + d
        for s in (1, -1)
        for p in (0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64)
        for d in (-1, 0, 1)
    ]
    if "int" in dtype:
        limits = np.iinfo(dtype)
        return np.array(sorted({n for n in near if limits.min <= n <= limits.max}), dtype)
    limits = ml_dtypes.finfo(dtype)
    more = [
        0.1,
        -0.5,
        127.5,
        65520,
        limits.max,
        limits.min,
        limits.smallest_normal,
        np.inf,
        -np.inf,
    ]
    with np.errstate(over="ignore"):
        rounded = np.array([*map(float, near), *map(float, more)]).astype(dtype).astype(float)
    return np.append(np.unique(rounded), NAN).astype(dtype)


def exactly(values):
    """NaN comes last."""
    numbers = values.tolist() if values.dtype.kind in "iu" else values.astype(float).tolist()
    return [(1, 0) if n != n else (0, Fraction(n) if abs(n) < np.inf else n) for n in numbers]


def check_search(table, values, convert=np.asarray, back=np.asarray):
    entries, queries = exactly(table), exactly(values)
    lower, upper = (
        back(f(convert(table), convert(values))) for f in (segfold.lower_bound, segfold.upper_bound)
    )
    assert lower.tolist() == [sum(entry < query for entry in entries) for query in queries]
    assert upper.tolist() == [sum(entry <= query for entry in entries) for query in queries]


@pytest.mark.parametrize("dtype", TYPES)
def test_a_search_of_two_types_is_exact(dtype):
    for other in TYPES:
        check_search(edges(dtype), edges(other))


@pytest.mark.parametrize("pair", [*itertools.permutations(["int64", "uint64", "float32"], 2)])
def test_it_is_exact_in_every_framework(framework, pair):
    check_search(*map(edges, pair), framework.array, framework.numpy)


def test_a_number_as_the_key_does_not_convert_the_table():
    assert segfold.lower_bound(np.int8([-5, 44, 100]), 300) == 3
    table = np.zeros(10**6, "int8")
    tracemalloc.start()
    assert segfold.lower_bound(table, 0.5) == len(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000
    out = np.zeros(2, "int64")
    assert segfold.upper_bound(np.float32([0.1]), [0.1, 1], out=out) is out
    assert out.tolist() == [0, 1]

"""The stock operators in ONNX's standard nodes, for segfold.onnx.translations(portable=True)."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy
from onnxscript import ir, opset18

op: Any = opset18  # whose annotations are for scripts, and not for the exporter's values
Value = Any  # of the graph
Type = ir.DataType
Options = Mapping[str, Any]  # by their names in C

_checks = itertools.count(1)  # no two nodes may have one name


def translate(
    name: str, arrays: Sequence[Value], count: Value, options: Options, types: Sequence[Type]
) -> list[Value]:
    """The arrays are in their slots, and `count` is num_segments. `types` are the results'."""
    function = getattr(_Rows, name.partition("segment_")[2], None) or _OTHERS.get(name)
    reason = " on uint64" if Type.UINT64 in (arrays[0].dtype, types[0]) else ""
    reason = " with validate" if options.get("validate") else reason
    if function is None or reason:
        raise NotImplementedError(
            f"{name}: standard ONNX nodes cannot say this operator{reason}; export "
            "with segfold.onnx.translations(), and load segfold.onnx.library_path()"
        )
    if name in _OTHERS:
        results = function(arrays, count, options)
    else:
        results = [function(_Rows(name, arrays, count, options, types[0]))]
    return [op.Cast(result, to=kind) for result, kind in zip(results, types, strict=True)]


def _constant(value: Any, kind: Type = Type.INT64) -> Value:
    return op.Constant(value=ir.tensor(numpy.array(value, kind.numpy())))


def _working(kind: Type) -> Type:
    """A type that holds it, and that runtimes have kernels for."""
    if kind.is_floating_point():
        return Type.DOUBLE if kind == Type.DOUBLE else Type.FLOAT
    return Type.INT64


def _long(value: Value) -> Value:
    return op.Cast(value, to=Type.INT64)


def _shaped(value: Value, *parts: Value) -> Value:
    return op.Reshape(value, op.Concat(*parts, axis=0), allowzero=1)


def _size(value: Value, start: int, end: int) -> Value:
    """The product of some extents, in shape [1]."""
    extents = op.Concat(_constant([1]), op.Shape(value, start=start, end=end), axis=0)
    return op.ReduceProd(extents, keepdims=1)


def _range(length: Value) -> Value:
    return op.Range(_constant(0), op.Squeeze(length), _constant(1))


def _checked(value: Value, is_bad: Value, rule: str) -> Value:
    """The int64 value, or a failed run if any is bad. No standard node asserts, but it is an error
    to gather past the end, and a runtime names the node that did."""
    zero = op.Gather(_constant([0]), _count_of(is_bad, {}))
    zero.producer().name = f"segfold: {rule} (check {next(_checks)})"
    return op.Add(value, zero)


def _keys(keys: Value, batch_dims: int) -> Value:
    """As int64, in shape [batches, 1, positions, 1]. A large one does not turn negative."""
    lined = _long(_lined(keys, batch_dims))
    if keys.dtype != Type.UINT64:
        return lined
    return op.Where(op.Less(lined, _constant(0)), _constant(2**62), lined)


def _ids(ids: Value, count: Value, options: Options) -> tuple[Value, Value]:
    """They, and num_segments. By default that is the largest id + 1."""
    ids = _keys(ids, options.get("batch_dims", 0))
    if count is None:
        every = op.Concat(op.Reshape(ids, _constant([-1])), _constant([-1]), axis=0)
        return ids, op.Add(op.ReduceMax(every, keepdims=0), _constant(1))
    if options.get("drop_large_ids"):
        return ids, count
    rule = "ids must be below num_segments, unless drop_large_ids"
    return _checked(ids, op.GreaterOrEqual(ids, count), rule), count


def _within(keys: Value, end: Value, rule: str) -> Value:
    return _checked(keys, op.Or(op.Less(keys, _constant(0)), op.GreaterOrEqual(keys, end)), rule)


def _sorted(keys: Value, name: str) -> Value:
    earlier, later = (
        op.Slice(keys, _constant([start]), _constant([end]), _constant([2]))
        for start, end in [(0, -1), (1, Type.INT64.max)]
    )
    return _checked(keys, op.Less(later, earlier), f"{name} must not decrease")


class _Segments:
    """Reduces axis 2 of [batches, outer, positions, width], by ids [batches, 1, positions, 1].

    There is one more segment, for the dropped rows.
    """

    def __init__(self, ids: Value, count: Value, like: Value) -> None:
        self.count = op.Reshape(count, _constant([1]))
        self.is_inside = op.And(op.GreaterOrEqual(ids, _constant(0)), op.Less(ids, self.count))
        self.slots = op.Expand(op.Where(self.is_inside, ids, self.count), op.Shape(like))
        more = op.Add(self.count, _constant(1))
        self.shape = op.Concat(op.Shape(like, end=2), more, op.Shape(like, start=3), axis=0)

    def fold(self, values: Value, reduction: str, start: Value) -> Value:
        values = op.Expand(values, op.Shape(self.slots))
        starts = op.Expand(start, self.shape)
        return op.ScatterElements(starts, self.slots, values, axis=2, reduction=reduction)

    def tally(self, flags: Value) -> Value:
        return self.fold(_long(flags), "add", _constant(0))

    def spread(self, values: Value) -> Value:
        return op.GatherElements(values, self.slots, axis=2)

    def trim(self, values: Value) -> Value:
        return op.Slice(values, _constant([0]), self.count, _constant([2]))


def _lined(keys: Value, batch_dims: int) -> Value:
    one = _constant([1])
    positions = _size(keys, batch_dims, len(keys.shape))
    return _shaped(keys, _size(keys, 0, batch_dims), one, positions, one)


def _folded(data: Value, batch_dims: int, axis: int, end: int) -> Value:
    ends = [0, batch_dims, axis, end, len(data.shape)]
    return _shaped(data, *[_size(data, *ends[k : k + 2]) for k in range(4)])


def _padded(values: Value) -> Value:
    """With one more row, of zeros."""
    return op.Pad(values, _constant([0, 0, 0, 0, 0, 0, 1, 0]))


def _row_axis(data: Value, options: Options) -> tuple[int, int]:
    batch_dims, axis = options.get("batch_dims", 0), options.get("axis", 0)
    return batch_dims, axis % len(data.shape) if axis else batch_dims


class _Rows:
    """One call of a segment operator. Each public method is the reducer of that name."""

    def __init__(
        self, name: str, arrays: Sequence[Value], count: Value, options: Options, out: Type
    ) -> None:
        data, keys, indices, weights = arrays[:4]
        batch_dims, axis = _row_axis(data, options)
        end = axis + (len(keys.shape) - batch_dims if name.startswith("unsorted") else 1)
        self._options, self._out = options, out
        self._type = _working(data.dtype if "arg" in name else out)
        self._before, self._after = op.Shape(data, end=axis), op.Shape(data, start=end)
        self._positions = op.Shape(data, start=axis, end=end)

        x = op.Cast(_folded(data, batch_dims, axis, end), to=_working(data.dtype))
        if indices is not None:
            self._positions = op.Shape(indices, start=batch_dims)
            shape = op.Concat(op.Shape(x, end=2), self._positions, op.Shape(x, start=3), axis=0)
            rows = op.Shape(x, start=2, end=3)
            at = _within(_keys(indices, batch_dims), rows, "indices must be rows of data")
            x = op.GatherElements(x, op.Expand(at, shape), axis=2)
        self._length = op.Shape(x, start=2, end=3)
        if name.startswith("csr"):
            count = op.Sub(op.Shape(keys, start=batch_dims), _constant(1))
            past, rule = op.Add(self._length, _constant(1)), "offsets must be from 0 to the rows"
            offsets = _sorted(_within(_keys(keys, batch_dims), past, rule), "offsets")
            starts = _Segments(offsets, self._length, offsets)
            ids = op.CumSum(starts.trim(starts.tally(_constant(1))), _constant(2))
            ids = op.Sub(ids, _constant(1))
        else:
            ids, count = _ids(keys, count, options)
            ids = ids if name.startswith("unsorted") else _sorted(ids, "ids")
        self._integers = None if data.dtype.is_floating_point() else x
        self._x = x = op.Cast(x, to=self._type)
        self._segments = _Segments(ids, count, x)

        self._weights = self._number(1)
        if weights is not None:
            self._weights = op.Cast(_lined(weights, batch_dims), to=self._type)
        self._is_nan = _constant(False, Type.BOOL)
        if self._type.is_floating_point():
            self._is_nan = op.IsNaN(x)
        self._kept = self._segments.is_inside
        if options.get("skip_nan"):
            self._kept = op.And(self._kept, op.Not(self._is_nan))
        self._rows = self._segments.tally(self._kept)

    def _number(self, value: float) -> Value:
        return _constant(value, self._type)

    def _fold(self, values: Value, reduction: str, neutral: Any, where: Value = None) -> Value:
        start = self._number(neutral)
        values = op.Where(self._kept if where is None else where, values, start)
        if reduction != "add" or self._type != Type.FLOAT:
            return self._segments.fold(values, reduction, start)
        # A scatter adds one row at a time, and so in float32 a long sum would stall.
        wide = self._segments.fold(
            op.Cast(values, to=Type.DOUBLE), "add", _constant(0, Type.DOUBLE)
        )
        return op.Cast(wide, to=Type.FLOAT)

    def _result(self, values: Value, empty: Any = 0) -> Value:
        empty = numpy.array(self._options.get("empty_value", empty), self._out.numpy()).item()
        fill = op.CastLike(_constant(empty, _working(self._out)), values)
        values = op.Where(op.Equal(self._rows, _constant(0)), fill, values)
        return _shaped(self._segments.trim(values), self._before, self._segments.count, self._after)

    def _best(self, reduction: str) -> Value:
        """The standard does not say what a scatter makes of NaN."""
        sign = 1 if reduction == "min" else -1
        if not self._type.is_floating_point():
            return self._fold(self._x, reduction, Type.INT64.max if sign > 0 else Type.INT64.min)
        is_number = op.And(self._kept, op.Not(self._is_nan))
        best = self._fold(self._x, reduction, sign * math.inf, is_number)
        is_clean = op.Equal(self._segments.tally(is_number), self._rows)
        return op.Where(is_clean, best, self._number(math.nan))

    def _nan_or(self, empty: Any) -> Any:
        is_nan = self._options.get("skip_nan") and self._out.is_floating_point()
        return math.nan if is_nan else empty

    def _position(self, where: Value, reduction: str = "min") -> Value:
        none = self._length if reduction == "min" else _constant(-1)
        places = op.Reshape(_range(self._length), _constant([-1, 1]))
        return self._segments.fold(op.Where(where, places, none), reduction, none)

    def _argbest(self, reduction: str) -> Value:
        wins = op.Or(op.Equal(self._x, self._segments.spread(self._best(reduction))), self._is_nan)
        return self._result(self._position(op.And(self._kept, wins)), -1)

    def _end(self, reduction: str) -> Value:
        at = self._position(self._kept, reduction)
        return self._result(op.GatherElements(_padded(self._x), at, axis=2), self._nan_or(0))

    def _variance(self) -> Value:
        self._type = Type.DOUBLE
        x, rows = op.Cast(self._x, to=self._type), op.Cast(self._rows, to=self._type)
        if self._integers is not None:  # counted from each segment's least, before any rounding
            least = self._segments.fold(self._integers, "min", _constant(Type.INT64.max))
            x = op.Cast(op.Sub(self._integers, self._segments.spread(least)), to=self._type)
            x = op.Where(op.Less(x, self._number(0)), op.Add(x, self._number(2.0**64)), x)
        apart = op.Sub(x, self._segments.spread(op.Div(self._fold(x, "add", 0), rows)))
        freedom = op.Sub(rows, self._number(self._options.get("ddof", 0)))
        freedom = op.Where(op.Greater(freedom, self._number(0)), freedom, self._number(math.nan))
        return op.Div(self._fold(op.Mul(apart, apart), "add", 0), freedom)

    def _exponentials(self) -> tuple[Value, Value, Value]:
        """Each segment's maximum, the rows less that, and the sums of their exponentials."""
        top = self._best("max")
        shifted = op.Sub(self._x, self._segments.spread(top))
        return top, shifted, self._fold(op.Exp(shifted), "add", 0)

    def _shares(self, log: bool) -> Value:
        top, shifted, total = self._exponentials()
        spread = self._segments.spread
        share = (
            op.Sub(shifted, spread(op.Log(total)))
            if log
            else op.Div(op.Exp(shifted), spread(total))
        )
        counts = op.And(self._kept, op.Not(op.Equal(spread(top), self._number(-math.inf))))
        share = op.Where(counts, share, self._number(-math.inf if log else 0))
        return _shaped(share, self._before, self._positions, self._after)

    def sum(self) -> Value:
        return self._result(self._fold(op.Mul(self._x, self._weights), "add", 0))

    def mean(self) -> Value:
        total = self._fold(op.Mul(self._x, self._weights), "add", 0)
        mass, zero = self._fold(self._weights, "add", 0), self._number(0)
        return self._result(
            op.Where(op.Equal(mass, zero), zero, op.Div(total, mass)), self._nan_or(0)
        )

    def prod(self) -> Value:
        return self._result(self._fold(self._x, "mul", 1), 1)

    def min(self) -> Value:
        return self._result(self._best("min"), self._nan_or(self._out.max))

    def max(self) -> Value:
        return self._result(self._best("max"), self._nan_or(self._out.min))

    def argmin(self) -> Value:
        return self._argbest("min")

    def argmax(self) -> Value:
        return self._argbest("max")

    def first(self) -> Value:
        return self._end("min")

    def last(self) -> Value:
        return self._end("max")

    def var(self) -> Value:
        return self._result(self._variance(), self._nan_or(0))

    def std(self) -> Value:
        return self._result(op.Sqrt(self._variance()), self._nan_or(0))

    def logsumexp(self) -> Value:
        top, _, total = self._exponentials()
        is_infinite = op.Equal(op.Abs(top), self._number(math.inf))
        return self._result(op.Where(is_infinite, top, op.Add(top, op.Log(total))), -math.inf)

    def softmax(self) -> Value:
        return self._shares(log=False)

    def log_softmax(self) -> Value:
        return self._shares(log=True)


def _sizes(arrays: Sequence[Value], count: Value, options: Options) -> list[Value]:
    batch_dims = options.get("batch_dims", 0)
    ids, count = _ids(arrays[0], count, options)
    segments = _Segments(ids, count, ids)
    sizes = segments.trim(segments.tally(_constant(1)))
    return [_shaped(sizes, op.Shape(arrays[0], end=batch_dims), segments.count)]


def _gather(arrays: Sequence[Value], count: Value, options: Options) -> list[Value]:
    values, keys = arrays[:2]
    batch_dims, axis = _row_axis(values, options)
    table = op.Cast(_folded(values, batch_dims, axis, axis + 1), to=_working(values.dtype))
    ids, count = _ids(keys, op.Shape(table, start=2, end=3), options)
    shape = [op.Shape(table, end=2), op.Shape(ids, start=2, end=3), op.Shape(table, start=3)]
    like = op.Expand(ids, op.Concat(*shape, axis=0))
    rows = _Segments(ids, count, like).spread(_padded(table))
    around = op.Shape(values, end=axis), op.Shape(values, start=axis + 1)
    return [_shaped(rows, around[0], op.Shape(keys, start=batch_dims), around[1])]


def _group(arrays: Sequence[Value], count: Value, options: Options) -> list[Value]:
    """TopK keeps ties in order."""
    (ids, count), flat = _ids(arrays[0], count, options), _constant([-1])
    segments = _Segments(ids, count, ids)
    slots = op.Reshape(segments.slots, flat)
    sizes = op.Reshape(segments.tally(_constant(1)), flat)
    order = op.TopK(slots, op.Shape(slots), largest=0)[1]
    return [order, op.CumSum(sizes, _constant(0), exclusive=1)]


def _count_of(flags: Value, options: Options) -> Value:
    axes = _constant(options["axes"]) if "axes" in options else None
    return op.ReduceSum(_long(flags), axes, keepdims=int(options.get("keep_dims", 0)))


def _any(arrays: Sequence[Value], count: Value, options: Options) -> list[Value]:
    return [_count_of(op.Cast(arrays[0], to=Type.BOOL), options)]


def _all(arrays: Sequence[Value], count: Value, options: Options) -> list[Value]:
    return [op.Equal(_count_of(op.Not(op.Cast(arrays[0], to=Type.BOOL)), options), _constant(0))]


def _equal_count(arrays: Sequence[Value], count: Value, options: Options) -> list[Value]:
    a, b = (op.Cast(array, to=_working(array.dtype)) for array in arrays[:2])
    return [op.Reshape(_count_of(op.Equal(a, b), {}), _constant([1]))]


def _search(arrays: Sequence[Value], upper: bool) -> list[Value]:
    """A binary search, with a step for each bit of the table's length."""
    rank, known = len(arrays[0].shape), arrays[0].shape[-1]
    kind, length = _working(arrays[0].dtype), op.Shape(arrays[0], start=-1)
    table = op.Pad(op.Cast(arrays[0], to=kind), _constant([0] * (rank - 1) + [1] + [0] * rank))
    values = op.Cast(arrays[1], to=kind)
    found = op.Expand(_constant(0), op.Shape(values))
    for bit in reversed(range(known.bit_length() if isinstance(known, int) else 31)):
        further = op.Add(found, _constant(1 << bit))
        is_inside = op.LessOrEqual(further, length)
        at = op.Where(is_inside, further, _constant(0))
        entry = op.Gather(table, at) if rank == 1 else op.GatherElements(table, at, axis=-1)
        passes = (op.LessOrEqual if upper else op.Less)(entry, values)
        if kind.is_floating_point():  # NaN is last
            is_last = op.IsNaN(values)
            passes = op.Or(passes, is_last if upper else op.And(is_last, op.Not(op.IsNaN(entry))))
        found = op.Where(op.And(is_inside, passes), further, found)
    return [found]


_OTHERS: dict[str, Any] = {
    "segment_sizes": _sizes,
    "gather_segments": _gather,
    "group_segments": _group,
    "reduce_any": _any,
    "reduce_all": _all,
    "equal_count": _equal_count,
    "upper_bound": lambda arrays, *_: _search(arrays, upper=True),
    "lower_bound": lambda arrays, *_: _search(arrays, upper=False),
}

"""The derivatives that the library lacks: forward mode, and those of the *_backward operators.

They are composed of stock operators and the framework's arithmetic, so they have derivatives in
turn. With x for the data, u for upstream and v for a direction, each rule gives the operator's
slope along v, and its curves: the Hessian of u . result, times v. As a Hessian is symmetric, those
serve both modes. They count `result` as a function of x, so it has no derivative of its own.
"""

import math
from collections.abc import Callable
from typing import Any

from segfold._frameworks import name_of, toolkit
from segfold._operations import Arrays, Sizes
from segfold._options import Array
from segfold._schemas import DATA, INDICES, KEYS, RESULT, SCHEMAS, UPSTREAM, WEIGHTS, Schema
from segfold._stock import Given, rows_of, run

Curves = dict[int, Array]  # by the input's place
Rule = tuple[Array, Callable[[], Curves]]


def differentiate(
    schema: Schema, options: Given, arrays: Arrays, sizes: Sizes, v: Array | None, dw: Array | None
) -> Rule:
    """The arrays are in the places of the *_backward operator's. v and dw are the directions of
    the data and the weights."""
    rows = _Rows(schema, options, arrays, sizes, v)
    if arrays[WEIGHTS] is not None:
        along, curves = _weighted(rows, arrays[WEIGHTS], dw)
    else:
        along, curves = _RULES[rows.reducer](rows)
    return along, lambda: {
        k: rows.put_back(rows.select(curve)) if k == DATA else curve
        for k, curve in curves().items()
    }


class _Rows:
    """A call of any form as an unsorted one, in at least float32. x and v are 0 in the rows that
    are dropped or skipped."""

    def __init__(
        self, schema: Schema, options: Given, arrays: Any, sizes: Sizes, v: Array | None
    ) -> None:
        data, upstream, result = arrays[DATA], arrays[UPSTREAM], arrays[RESULT]
        self.kit = toolkit(upstream)
        self.xp = self.kit.arrays
        self.reducer = schema.reducer.removesuffix("_backward")
        self.options = options
        self.type = "float64" if name_of(upstream.dtype) == "float64" else "float32"
        self.batch, self.axis = rows_of(options, data.ndim)
        self.place = {
            "batch_dims": self.batch,
            "axis": self.axis if self.axis > self.batch else None,
            "drop_large_ids": True,  # the operator itself has refused them, if it should
        }
        self.indices, self.data_shape = arrays[INDICES], data.shape
        self.raw = self._take(data)
        self.ids, self.count = arrays[KEYS], sizes[0] if sizes else None
        if schema.slots[KEYS] == "offsets":
            self.ids, self.count = self._ids_of(arrays[KEYS]), arrays[KEYS].shape[-1] - 1
        self.u = self.wide(upstream)
        self.result = None if result is None else self.wide(result)
        fixed = self.kit.detach(self.raw)
        self.ones = self.xp.ones_like(self.total(fixed))
        self.kept = self.slope("sum", fixed, outputs=("d_data",)) != 0
        self.x = self.select(self.raw)
        self.v = self.xp.zeros_like(self.x) if v is None else self.select(self._take(v))

    def wide(self, array: Array) -> Array:
        return self.kit.convert(array, self.type)

    def _take(self, array: Array) -> Array:
        array = self.wide(array)
        return array if self.indices is None else self.spread(array, self.indices)

    def put_back(self, rows: Array) -> Array:
        if self.indices is None:
            return rows
        return self.fold("sum", rows, ids=self.indices, num_segments=self.data_shape[self.axis])

    def _ids_of(self, offsets: Array) -> Array:
        count = self.raw.shape[self.axis]
        positions = self.kit.create(offsets, "arange", (count,), "int32")
        given = {
            "sorted": self.kit.convert(offsets, "int32"),
            "values": self.xp.broadcast_to(positions, (*offsets.shape[:-1], count)),
        }
        return run("upper_bound", given)[0] - 1

    def fold(self, reducer: str, rows: Array, **more: Any) -> Array:
        given = {"data": rows, "ids": self.ids, "num_segments": self.count}
        return run("unsorted_segment_" + reducer, given | self.place | more)[0]

    def total(self, rows: Array) -> Array:
        return self.fold("sum", rows)

    def spread(self, segments: Array, ids: Array | None = None) -> Array:
        given = {"values": segments, "ids": self.ids if ids is None else ids}
        return run("gather_segments", given | self.place)[0]

    def around(self, rows: Array) -> Array:
        """For each row, the total of its segment."""
        return self.spread(self.total(rows))

    def slope(self, reducer: str, rows: Array, **more: Any) -> Array:
        """The derivative of each segment's result by each of its rows."""
        name = f"unsorted_segment_{reducer}_backward"
        given = {
            k: v
            for k, v in self.chosen("skip_nan", "ddof", "q").items()
            if k in SCHEMAS[name].keywords
        }
        if "result" in SCHEMAS[name].required:
            given["result"] = self.result
        return self.fold(f"{reducer}_backward", rows, **(given | {"upstream": self.ones} | more))

    def chosen(self, *names: str) -> Given:
        return {name: self.options[name] for name in names if name in self.options}

    def select(self, rows: Array) -> Array:
        return self.xp.where(self.kept, rows, 0)

    def upstream(self) -> Array:
        return self.select(self.spread(self.u))

    def sizes(self) -> Array:
        return self.around(self.wide(self.kept))

    def ratio(self, a: Array, b: Array) -> Array:
        """0 where b is."""
        return self.xp.where(b == 0, 0, a / self.xp.where(b == 0, 1, b))


def _piecewise_linear(rows: _Rows) -> Rule:
    outputs = {"outputs": ("d_data",)} if rows.reducer in ("sum", "mean") else {}
    slope = rows.kit.detach(rows.slope(rows.reducer, rows.raw, **outputs))
    return rows.total(rows.xp.where(slope == 0, 0, rows.v) * slope), dict


def _weighted(rows: _Rows, weights: Array, direction: Array | None) -> Rule:
    xp, x, v = rows.xp, rows.x, rows.v
    batch, end = rows.batch, rows.axis + weights.ndim - rows.batch
    shared = (*range(batch, rows.axis), *range(end, x.ndim))

    def for_rows(array: Array) -> Array:
        shape = [1 if axis in shared else extent for axis, extent in enumerate(x.shape)]
        return rows.select(rows.wide(array).reshape(shape))

    w = for_rows(weights)
    dw = xp.zeros_like(w) if direction is None else for_rows(direction)
    if rows.reducer == "sum":
        along = rows.total(w * v + dw * x)
    else:
        mass = rows.total(w)
        centred = x - rows.spread(rows.ratio(rows.total(w * x), mass))
        along = rows.ratio(rows.total(w * v + dw * centred), mass)

    def curves() -> Curves:
        u = rows.upstream()
        if rows.reducer == "sum":
            d_x, d_w = u * dw, u * v
        else:
            growth = rows.spread(rows.ratio(rows.total(dw), mass))
            u = rows.ratio(u, rows.spread(mass))
            d_x, d_w = u * (dw - w * growth), u * (v - growth * centred - rows.spread(along))
        return {DATA: d_x, WEIGHTS: rows.select(d_w).sum(shared) if shared else rows.select(d_w)}

    return along, curves


def _prod(rows: _Rows) -> Rule:
    return rows.total(rows.slope("prod", rows.raw) * rows.v), lambda: _curves_of_prod(rows)


def _curves_of_prod(rows: _Rows) -> Curves:
    """Each segment's least factor is set apart, as dividing by it could be dividing by 0."""
    xp, v = rows.xp, rows.v
    x = xp.where(rows.kept, rows.x, 1)
    size = rows.kit.detach(abs(x))
    ties = xp.where(size == rows.spread(rows.fold("min", size)), size, math.nan)
    is_least = rows.slope("first", ties, skip_nan=True) != 0
    least, least_v = (rows.around(xp.where(is_least, array, 0)) for array in (x, v))
    rest, rest_v = xp.where(is_least, 1, x), xp.where(is_least, 0, v)
    others = rows.slope("prod", rest, skip_nan=False, is_last=True)
    growth = rows.ratio(rest_v, rest)
    curve = xp.where(
        is_least,
        rows.around(rest_v * others),
        others * (least_v + least * (rows.around(growth) - growth)),
    )
    return {DATA: rows.upstream() * curve}


def _var_or_std(rows: _Rows) -> Rule:
    slope, sizes = rows.slope(rows.reducer, rows.raw), rows.sizes()
    centred = rows.select(rows.v - rows.ratio(rows.around(rows.v), sizes))
    along = rows.total(slope * centred)

    def curves() -> Curves:
        curve = rows.ratio(centred, sizes - rows.options.get("ddof", 0))
        if rows.reducer == "var":
            curve = 2 * curve
        else:
            curve = rows.ratio(curve - slope * rows.spread(along), rows.spread(rows.result))
        return {DATA: rows.upstream() * curve}

    return along, curves


def _logsumexp(rows: _Rows) -> Rule:
    shares = rows.slope("logsumexp", rows.raw)
    along = rows.total(shares * rows.v)
    return along, lambda: {DATA: rows.upstream() * shares * (rows.v - rows.spread(along))}


def _softmax(rows: _Rows) -> Rule:
    y = rows.result

    def centred(array: Array) -> Array:
        return array - rows.around(y * array)

    v = centred(rows.v)
    return y * v, lambda: {DATA: y * centred(v * centred(rows.select(rows.u)))}


def _log_softmax(rows: _Rows) -> Rule:
    counts = rows.kept & (rows.around(rows.wide(rows.result != -math.inf)) > 0)
    v, u = (rows.xp.where(counts, array, 0) for array in (rows.v, rows.u))
    shares = rows.xp.exp(rows.result)
    along = rows.xp.where(counts, v - rows.around(shares * v), 0)
    return along, lambda: {DATA: -shares * along * rows.around(u)}


def _cumsum(rows: _Rows) -> Rule:
    return rows.select(rows.fold("cumsum", rows.v, **rows.chosen("exclusive", "reverse"))), dict


_RULES = {
    **dict.fromkeys(("min", "max", "sum", "mean", "first", "last"), _piecewise_linear),
    **dict.fromkeys(("median", "quantile"), _piecewise_linear),
    "cumsum": _cumsum,
    "prod": _prod,
    "var": _var_or_std,
    "std": _var_or_std,
    "logsumexp": _logsumexp,
    "softmax": _softmax,
    "log_softmax": _log_softmax,
}

"""NumPy's dates and durations, as the integers that the library reads.

NaT is the least int64. Taking 1 from every time wraps it around to the greatest, and keeps the
order of the others.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy

from segfold._inputs import as_array
from segfold._options import Array
from segfold._schemas import Schema
from segfold._search import among_neighbours
from segfold._stock import Given, run

_NAT, _LATEST = -(2**63), 2**63 - 1
_LOW = 2**32 - 1
_TURN = 2**52
_EXTREMES = ("min", "max", "argmin", "argmax")
_SHARES = ("median", "quantile")


def compute(schema: Schema, given: Given) -> Sequence[Array]:
    name, slot = schema.name, schema.slots[0]
    first = given[slot]
    if first.dtype.kind not in "Mm":
        return run(name, given)
    if not first.dtype.isnative:
        raise TypeError(f"{name}: {slot} is not in this machine's byte order")
    ticks, is_duration = first.view("int64"), first.dtype.kind == "m"
    if schema.reducer in (
        *_EXTREMES,
        "first",
        "last",
        "mean",
        "std",
        *_SHARES,
        *["sum"] * is_duration,
    ):
        return [_reduce(schema, given)]
    if schema.reducer in ("rank", *["cumsum"] * is_duration):
        return [_for_each_row(schema, given)]
    match name:
        case "unique":
            distinct, *rest = run(name, given | {slot: ticks - 1})
            return [(distinct + 1).view(first.dtype), *rest]
        case "gather_segments":
            return [run(name, given | {slot: ticks})[0].view(first.dtype)]
        case "reduce_any" | "reduce_all" if is_duration:
            return run(name, given | {slot: ticks})
        case "equal_count":
            near = _in_unit(name, "b", given["b"], first.dtype)
            other = near.view("int64")
            if near.shape == first.shape:
                other = numpy.where(near != given["b"], ~ticks, other)
            return run(name, {**given, "a": ticks, "b": other})
        case "upper_bound" | "lower_bound":
            return [_search(name, given)]
    raise TypeError(f"{name}: {slot} is {first.dtype}, for which this operator has no meaning")


def _in_unit(subject: str, name: str, times: Array, dtype: Any) -> Array:
    """Rounded down."""
    kind = getattr(times.dtype, "kind", "")
    if kind != dtype.kind or not numpy.can_cast(times.dtype, dtype, "same_kind"):
        raise TypeError(f"{subject}: {name} must be {dtype}, but is {times.dtype}")
    try:
        near = times.astype(dtype, copy=False)
        is_exact = numpy.can_cast(times.dtype, dtype)
        if is_exact and not numpy.array_equal(near.astype(times.dtype), times, equal_nan=True):
            raise OverflowError
    except OverflowError:
        raise ValueError(f"{subject}: {name} has times beyond the range of {dtype}") from None
    return near


def _search(name: str, given: Given) -> Array:
    table, values = given["sorted"], given["values"]
    near = _in_unit(name, "values", values, table.dtype)
    is_missing, ticks = numpy.isnat(near), table.view("int64")
    is_less, near = near < values, near.view("int64")
    if table.ndim == 0 or given.get("validate") or numpy.isnat(table[..., -1:]).any():
        ticks, near = ticks - 1, numpy.subtract(near, 1)
    else:  # the table is left as it is, and NaT is past its end
        is_less, near = is_less | is_missing, numpy.where(is_missing, _LATEST, near)
    neighbours = numpy.asarray(near), is_less, numpy.False_
    return among_neighbours(name, {**given, "sorted": ticks}, neighbours)


def _reduce(schema: Schema, given: Given) -> Array:
    name, reducer, data = schema.name, schema.reducer, given["data"]
    for keyword in ("weights", *["out_type"] * (not reducer.startswith("arg"))):
        if given.get(keyword) is not None:
            raise TypeError(f"{name}: data is {data.dtype}, which takes no {keyword}")
    skips = bool(given.get("skip_nan"))
    own = {k: given[k] for k in ("ddof", "q", "out_type") if k in given}
    shared = {k: v for k, v in given.items() if k not in (*own, "skip_nan", "empty_value")}

    def fold(reducer: str, values: Array, **more: Any) -> Array:
        return run(schema.form + reducer, shared | {**more, "data": numpy.asarray(values)})[0]

    ticks, is_missing = data.view("int64"), numpy.isnat(data)
    present, missing = fold("sum", ~is_missing), fold("sum", is_missing)
    is_empty = present == 0 if skips else present + missing == 0
    dtype, empty = data.dtype, {"min": _LATEST, "max": _NAT + 1}.get(reducer, 0)
    if (skips and reducer != "sum") or reducer in _SHARES:
        empty = _NAT
    if reducer in _EXTREMES:
        shift = int(reducer.endswith("min") == skips)
        result = fold(reducer, numpy.subtract(ticks, shift), **own)
        if reducer.startswith("arg"):
            return numpy.where(is_empty, -1, result)
        result += shift
    elif reducer in ("first", "last"):  # by halves, which floats hold exactly
        halves = [
            numpy.where(is_missing & skips, numpy.nan, h) for h in (ticks >> 32, ticks & _LOW)
        ]
        high, low = (
            fold(reducer, half, skip_nan=True, empty_value=0).astype("int64") for half in halves
        )
        result = high << 32 | low
    elif reducer == "std":
        spread = _deviation(functools.partial(fold, "std", skip_nan=True, **own), ticks, is_missing)
        result = numpy.where(numpy.isnan(spread), _NAT, spread.round()).astype("int64")
        dtype = (data - data).dtype
    elif reducer in _SHARES:  # in floats, as pandas does, but counted from the earliest
        least = ticks.min(where=~is_missing, initial=_LATEST)
        since = numpy.where(is_missing, numpy.nan, numpy.subtract(ticks, least).view("uint64"))
        share = fold(reducer, since, skip_nan=True, empty_value=0, **own)
        result = share.round().clip(max=2.0**64 - 2048).astype("uint64").view("int64") + least
    else:
        known = numpy.where(is_missing, 0, ticks)
        result = fold("sum", known) if reducer == "sum" else _mean(fold, known, present)
    if not skips and reducer not in ("first", "last"):
        result[missing > 0] = _NAT
    if given.get("empty_value") is not None:
        empty = _ticks_of(name, given["empty_value"], dtype)
    result[is_empty] = empty
    return result.view(dtype)


def _for_each_row(schema: Schema, given: Given) -> Array:
    data, skips = given["data"], given.get("skip_nan")
    ticks, is_missing = data.view("int64"), numpy.isnat(data)
    if schema.reducer == "cumsum" and given.get("out_type") is not None:
        raise TypeError(f"{schema.name}: data is {data.dtype}, which takes no out_type")

    def total(values: Array, **more: Any) -> Array:
        return run(schema.form + "cumsum", {**given, "data": values, "out_type": None} | more)[0]

    # Each row's own mark, in the result's shape.
    is_own = total(is_missing, exclusive=False) > total(is_missing, exclusive=True)
    if schema.reducer == "rank":
        return numpy.where(
            is_own & bool(skips), -1, run(schema.name, {**given, "data": ticks - 1})[0]
        )
    result = total(numpy.where(is_missing, 0, ticks))
    result[is_own if skips else total(is_missing) > 0] = 0 if skips else _NAT
    return result.view(data.dtype)


def _mean(fold: Any, ticks: Array, counts: Array) -> Array:
    """Rounded down. The halves are added apart, as the sum of a few dates overflows."""
    counts = numpy.maximum(counts, 1)
    high, carry = numpy.divmod(fold("sum", ticks >> 32), counts)
    low = (carry << 32).view("uint64") + fold("sum", ticks & _LOW).view("uint64")
    return (high << 32) + (low // counts.view("uint64")).view("int64")


def _deviation(std: Any, ticks: Array, is_missing: Array) -> Array:
    """In floats, which can be skipped. Where those would round away a narrow spread, the low bits
    alone tell it, unless they wrap within the segment. Half a turn later they do not."""
    since = numpy.subtract(ticks, ticks.min(where=~is_missing, initial=_LATEST)).view("uint64")

    def of(values: Array) -> Array:
        return std(numpy.where(is_missing, numpy.nan, values))

    coarse = of(since)
    if since.max(where=~is_missing, initial=0) < _TURN:
        return coarse
    fine = numpy.minimum(of(since % _TURN), of((since + _TURN // 2) % _TURN))
    return numpy.where(coarse < 2**34, fine, coarse)  # then 2^31 rows span less than half a turn


def _ticks_of(subject: str, value: Any, dtype: Any) -> int:
    if value != value:  # NaN, or any NaT
        return _NAT
    time = as_array(subject, "empty_value", value)
    near = _in_unit(subject, "empty_value", time, dtype)
    if near.ndim > 0 or near != time:
        raise ValueError(f"{subject}: empty_value must be a time that {dtype} can hold")
    return int(near.view("int64"))

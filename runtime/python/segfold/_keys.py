"""Numbers the keys that the library cannot read: text, categories, nulls and mixed columns.

Each column becomes its distinct values in order, with one null last, and each row's place among
them. Whichever library holds a column finds its distinct values, and only those are converted.
"""

import collections
import itertools
import numbers
from decimal import Decimal
from typing import Any, NamedTuple

import numpy

from segfold import _encoded
from segfold._columns import bare, is_arrow, is_pandas
from segfold._inputs import Keys, as_plain, from_objects, joined, named
from segfold._options import Array
from segfold._schemas import SCHEMAS
from segfold._stock import Given, run

_IN_ORDER = ((numbers.Real, Decimal, numpy.bool_), str, bytes)  # where one column has several


class _Numbered(NamedTuple):
    distinct: Array
    ids: Array


def number(keys: Keys, threads: int | None) -> tuple[Array, Array]:
    """What `unique` gives."""
    options = {} if threads is None else {"threads": threads}
    try:
        first, *others = (_number(options, column) for column in keys.columns)
    except (TypeError, ValueError) as error:
        raise named("unique", "keys", error) from error.__cause__
    if not keys.is_table:
        return first
    columns, ids = [first.distinct], first.ids
    for other in others:
        count, base = len(columns[0]) * len(other.distinct), max(len(other.distinct), 1)
        pairs = ids.astype("int64") * base + other.ids
        if count <= len(pairs):
            used, ids = _picked(options, _Numbered(numpy.arange(count), numpy.arange(count)), pairs)
        else:
            used, ids = _number(options, pairs)
        columns = [*(column[used // base] for column in columns), other.distinct[used % base]]
    try:
        return joined(numpy, columns), ids
    except (TypeError, ValueError):  # no one type holds them
        return numpy.stack([_objects(column) for column in columns], -1), ids


def _number(options: Given, column: Any) -> _Numbered:
    column = bare(column)
    if is_arrow(column) and (numbered := _in_arrow(options, column)) is not None:
        return numbered
    if is_pandas(column) and (numbered := _in_pandas(options, column)) is not None:
        return numbered
    array = as_plain(numpy, column)
    if array.ndim != 1:
        raise ValueError(f"has a column of shape {list(array.shape)}")
    if array.dtype.kind in "OT":
        return _in_python(options, array.tolist())
    if array.dtype.kind not in "US":
        return _Numbered(*_encoded.compute(SCHEMAS["unique"], {**options, "keys": array}))
    # NumPy's text of one width is already rows of numbers.
    letters = numpy.ascontiguousarray(array, array.dtype.newbyteorder("="))[:, None]
    codes = letters.view("uint8" if array.dtype.kind == "S" else "uint32")
    distinct, ids = run("unique", {**options, "keys": codes})
    return _Numbered(distinct.view(letters.dtype)[:, 0], ids)


def _in_pandas(options: Given, column: Any) -> _Numbered | None:
    """None if NumPy has a type for it."""
    if hasattr(type(column), "categories"):
        names = column.categories
        if names.inferred_type == "string" and names.is_monotonic_increasing:  # as is usual
            return _picked(
                options, _Numbered(names.to_numpy(object), numpy.arange(len(names))), column.codes
            )
        return _picked(options, _number(options, names), column.codes)
    kind = column.dtype.kind
    if kind != "O" and not (kind in "iub" and column.isna().any()):
        return None
    codes, values = column.factorize()
    return _picked(
        options,
        _in_order(options, values.tolist()) if kind == "O" else _number(options, values),
        codes,
    )


def _in_arrow(options: Given, column: Any) -> _Numbered | None:
    """None if NumPy has a type for it."""
    import pyarrow
    from pyarrow import compute, types

    kind = column.type
    is_text = any(word in str(kind).partition("<")[0] for word in ("string", "binary"))
    is_whole = types.is_integer(kind) or types.is_boolean(kind)
    if not (types.is_dictionary(kind) or is_text or (is_whole and column.null_count)):
        return None
    if not types.is_dictionary(kind):
        column = column.dictionary_encode()
    if isinstance(column, pyarrow.ChunkedArray):
        if any(chunk.dictionary.null_count for chunk in column.chunks):  # which Arrow cannot unify
            return _number(options, column.cast(kind.value_type))
        column = column.cast(pyarrow.dictionary("int32", column.type.value_type)).combine_chunks()
    values, codes = column.dictionary, column.indices
    codes = (codes.cast("int32").fill_null(-1) if codes.null_count else codes).to_numpy()
    if not is_text:
        return _picked(options, _number(options, values), codes)
    values = values.cast("large_string" if "string" in str(kind) else "large_binary")  # not views
    order = compute.sort_indices(values).to_numpy()
    ranks = _spread(numpy.arange(len(order)), order, len(order))
    return _picked(
        options, _Numbered(values.take(order).to_numpy(zero_copy_only=False), ranks), codes
    )


def _in_python(options: Given, items: list[Any]) -> _Numbered:
    places: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
    try:
        codes = numpy.fromiter(map(places.__getitem__, items), "int32", len(items))
    except TypeError as error:
        raise TypeError(f"has an unsupported type, or rows of several lengths: {error}") from None
    return _picked(options, _in_order(options, list(places)), codes)


def _in_order(options: Given, values: list[Any]) -> _Numbered:
    """Of distinct objects. A null gets the id -1."""
    places, objects = range(len(values)), _objects(values)
    if {*map(type, values)} == {str}:
        order = sorted(places, key=values.__getitem__)
    else:
        present = [k for k in places if not _is_null(values[k])]
        kinds = [[k for k in present if isinstance(values[k], kind)] for kind in _IN_ORDER]
        if sum(map(len, kinds)) < len(present):
            distinct, ids = _number(options, from_objects(numpy, objects[present]))
            return _Numbered(distinct, _spread(ids, present, len(values)))
        order = [k for alike in kinds for k in sorted(alike, key=values.__getitem__)]
    rows = numpy.array(order, "intp")
    return _Numbered(objects[rows], _spread(numpy.arange(len(rows)), rows, len(values)))


def _spread(ids: Array, places: Any, count: int) -> Array:
    spread = numpy.full(count, -1)
    spread[places] = ids
    return spread


def _is_null(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _objects(values: Any) -> Array:
    """Times stay NumPy's, as Python's have no nanoseconds."""
    if isinstance(values, numpy.ndarray) and values.dtype.kind not in "Mm":
        return values.astype(object)
    return numpy.fromiter(values, object, len(values))


def _picked(options: Given, values: _Numbered, codes: Array) -> _Numbered:
    """The column whose rows are values[codes]. Some may be unused, and -1 stands for a null."""
    distinct = values.distinct
    null = len(distinct) - (len(distinct) > 0 and _is_null(distinct[-1]))
    ranks = numpy.where(values.ids < 0, null, values.ids)
    (sizes,) = run("segment_sizes", {**options, "ids": codes, "num_segments": len(ranks)})
    is_kept = numpy.zeros(null + 1, bool)
    is_kept[null] = sizes.sum() < len(codes)
    is_kept[ranks[sizes > 0]] = True
    if is_kept[null] and null == len(distinct):
        distinct = distinct if distinct.dtype.kind in "fcMm" else _objects(distinct)
        distinct = numpy.append(distinct, numpy.array([None]).astype(distinct.dtype))
    places = is_kept.cumsum(dtype="int32") - 1
    shift = places[null] * is_kept[null]  # a code of -1 gathers 0
    (ids,) = run("gather_segments", {**options, "values": places[ranks] - shift, "ids": codes})
    if shift:
        ids += shift
    return _Numbered(distinct[is_kept[: len(distinct)]], ids)

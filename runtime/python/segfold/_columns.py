"""What pandas' and Arrow's columns and tables say of themselves. Neither library is imported."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from segfold._schemas import Schema

_PLAIN = ("Tensor", "Parameter", "ndarray", "Segments", "NoneType", "list", "tuple", "int", "float")


def _has(value: Any, name: str) -> bool:
    """On its class. PyTorch 2.6 cannot trace that question, so what it may meet is named."""
    return type(value).__name__ not in _PLAIN and hasattr(type(value), name)


def is_arrow(value: Any) -> bool:
    return _has(value, "dictionary_encode")


def is_pandas(value: Any) -> bool:
    """Whether it is one of its columns: a series, an index, or one of its own kinds of array."""
    return _has(value, "factorize")


def bare(column: Any) -> Any:
    """Arrow's column, or pandas' own kind of array, if a series or an index only wraps that."""
    if not (is_pandas(column) and hasattr(column.dtype, "na_value")):
        return column
    array = getattr(column, "array", column)
    return array.__arrow_array__() if getattr(array.dtype, "storage", "") == "pyarrow" else array


def columns_of(value: Any) -> list[Any] | None:
    """None unless it is a table whose columns have to be read apart: its library would bring them
    to one type without a check."""
    kind = type(value)
    if hasattr(kind, "itercolumns"):
        return list(value.itercolumns()) or None
    if not (hasattr(kind, "columns") and hasattr(kind, "dtypes")):
        return None
    types = {*value.dtypes}
    if len(types) < 2 and all(hasattr(dtype, "byteorder") for dtype in types):
        return None
    if hasattr(kind, "items"):  # whose names may repeat
        return [column for _, column in value.items()]
    return [value[name] for name in value.columns]


def declared_types(column: Any) -> Iterator[Any]:
    """Its type, and then those within that, such as that of its categories."""
    name = next((name for name in ("dtype", "type") if hasattr(type(column), name)), None)
    declared: Any = name and getattr(column, name)
    while declared is not None:
        yield declared
        if hasattr(declared, "categories"):
            declared = getattr(declared.categories, "dtype", None)
        else:
            within = ("pyarrow_dtype", "value_type", "storage_type")
            declared = next((getattr(declared, n) for n in within if hasattr(declared, n)), None)


def labels_of(value: Any) -> Sequence[Any]:
    """pandas' index for each axis. A Segments keeps those of its ids."""
    labels: Sequence[Any] = value._labels if type(value).__name__ == "Segments" else ()
    return value.axes if _has(value, "iloc") else labels


def check_labels(schema: Schema, given: Mapping[str, Any]) -> None:
    axes = []
    for tensor in schema.inputs:
        labels = labels_of(given.get(tensor.name))
        axes += [
            (tensor.name, _place(tensor.name, axis, len(labels), given), index)
            for axis, index in enumerate(labels)
        ]
    check_paired(schema.name, axes)


def check_paired(subject: str, axes: Sequence[tuple[str, int | None, Any]]) -> None:
    """pandas pairs rows by their labels, and Segfold by their positions. Each axis has its input's
    name, a place that those it is paired with share, and its index."""
    seen: dict[int | None, tuple[str, Any]] = {}
    for own, place, index in axes:
        name, other = seen.setdefault(place, (own, index))
        if place is not None and len(index) == len(other) and not index.equals(other):
            raise ValueError(
                f"{subject}: {name} and {own} have different indexes, but would be "
                "paired by position; align them with reindex(), or drop one with to_numpy()"
            )


def _place(name: str, axis: int, rank: int, given: Mapping[str, Any]) -> int | None:
    """Axes with the same place are paired. The batches come first, and then the rows."""
    if name == "sorted":
        return axis if axis < rank - 1 else None
    batches = operator.index(given.get("batch_dims") or 0)
    if axis < batches or "sorted" in given or name in ("a", "b", "ids", "indices", "weights"):
        return axis
    if name != "data" or given.get("indices") is not None:
        return None
    rows = operator.index(given["axis"]) % rank if given.get("axis") else batches
    return batches + axis - rows if axis >= rows else None

"""The operators that take no segments: any and all, equal_count, and sorted search."""

from typing import Any, Unpack

from segfold._native import count, reduce_truth
from segfold._options import Array, Options, documented

Axes = int | tuple[int, ...] | list[int] | None

_TRUTH = """\
x: bool, int8 or uint8.
axis: One axis or several; negative ones count from the end. None reduces all, and () none.
keepdims: Keep the reduced axes, with extent 1."""
_SEARCH = """\
sorted: Ascending along its last axis, with NaN last.
values: Of the same type. Of any shape if sorted is 1-D, or else with the same leading axes."""
_OUT_TYPE = """\
out_type: "int32" or "int64", or a framework's type of that name. An int64 out implies it."""


def _is_int64(operator: str, out_type: Any) -> bool:
    name = getattr(out_type, "__name__", None) or str(out_type).removeprefix("torch.")
    if name not in ("int32", "int64"):
        raise TypeError(f"{operator}: out_type must be int32 or int64, but is {out_type!r}")
    return name == "int64"


@documented(_TRUTH)
def reduce_any(
    x: Array,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    out: Array | None = None,
    **options: Unpack[Options],
) -> Array:
    """Whether any element along the axes is non-zero, as bool. Of no elements, it is False."""
    return reduce_truth("reduce_any", x, axis, keepdims, out, options)


@documented(_TRUTH)
def reduce_all(
    x: Array,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    out: Array | None = None,
    **options: Unpack[Options],
) -> Array:
    """Whether every element along the axes is non-zero, as bool. Of no elements, it is True."""
    return reduce_truth("reduce_all", x, axis, keepdims, out, options)


@documented("a, b: Of one shape and type.", _OUT_TYPE)
def equal_count(
    a: Array,
    b: Array,
    *,
    out_type: Any = "int32",
    out: Array | None = None,
    **options: Unpack[Options],
) -> Array:
    """How many elements of a equal those of b, in an array of shape [1]. NaN equals nothing."""
    wide = out_type != "int32" and _is_int64("equal_count", out_type)
    return count("equal_count", a, b, wide, out, options)


@documented(_SEARCH, _OUT_TYPE)
def upper_bound(
    sorted: Array,
    values: Array,
    *,
    out_type: Any = "int32",
    out: Array | None = None,
    **options: Unpack[Options],
) -> Array:
    """For each value, how many entries are at or below it: searchsorted with side="right"."""
    wide = out_type != "int32" and _is_int64("upper_bound", out_type)
    return count("upper_bound", sorted, values, wide, out, options)


@documented(_SEARCH, _OUT_TYPE)
def lower_bound(
    sorted: Array,
    values: Array,
    *,
    out_type: Any = "int32",
    out: Array | None = None,
    **options: Unpack[Options],
) -> Array:
    """For each value, how many entries are below it: searchsorted with side="left"."""
    wide = out_type != "int32" and _is_int64("lower_bound", out_type)
    return count("lower_bound", sorted, values, wide, out, options)

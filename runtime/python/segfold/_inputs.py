"""Python's numbers, and other libraries' columns and tensors, as NumPy's arrays.

It goes by their protocols. What those would lose on the way is refused.
"""

import contextlib
import datetime
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from segfold._columns import bare, check_labels, columns_of, declared_types, is_arrow, is_pandas
from segfold._frameworks import find_framework, subclass_error, toolkit
from segfold._options import Array
from segfold._schemas import SCHEMAS, Schema

_NUMBERS = (bool, int, float, complex)
_SEQUENCES = (list, tuple, range)
_TIMES = (datetime.date, datetime.timedelta)
_TEXT = (str, bytes)
_EXACT = 2**53  # float64 has every integer up to this
_HOST_MEMORY = (1, 3)  # DLPack's kDLCPU and kDLCUDAHost


class Keys(NamedTuple):
    """Those of `unique`, where the library cannot read them. segfold._keys numbers them."""

    columns: list[Any]
    is_table: bool


def is_literal(value: Any) -> bool:
    """Whether it is of Python's own numbers, which have no type that must be kept."""
    return type(value) in _NUMBERS or type(value) in _SEQUENCES


def as_array(subject: str, name: str, value: Any, is_key: bool = False) -> Array:
    """A framework's array is returned as it is."""
    return _read(subject, name, value, is_key, _as_numbers)


def as_keys(subject: str, name: str, value: Any, is_key: bool = False) -> Array | Keys:
    return _read(subject, name, value, is_key, _as_keys)


def check_inputs(schema: Schema, given: Mapping[str, Any]) -> None:
    """Refuses a call that would lose what relates its inputs to each other, or to a tape."""
    if sys.modules.get("pandas") is not None:
        check_labels(schema, given)
    if sys.modules.get("tensorflow") is not None and _has_gradient(schema):
        for tensor in schema.inputs:
            if _is_on_tape(given.get(tensor.name)):
                raise TypeError(
                    f"{schema.name}: {tensor.name} is watched by a TensorFlow tape, which would "
                    "miss this call; if it needs no gradient, pass tf.stop_gradient() of it"
                )


def _has_gradient(schema: Schema) -> bool:
    return schema.name + "_backward" in SCHEMAS or schema.is_counted


def _is_on_tape(value: Any) -> bool:
    kind = type(value)
    if not (kind.__module__.startswith("tensorflow.") or hasattr(kind, "__tf_tensor__")):
        return False
    tensor = sys.modules["tensorflow"].convert_to_tensor(value)  # a tape sees a variable read
    gradients = importlib.import_module("tensorflow.python.ops.gradients_util")
    return bool(gradients.PossibleTapeGradientTypes([tensor]))


def named(subject: str, name: str, error: Exception) -> Exception:
    """The messages in this file continue an argument's name."""
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"{subject}: {name} {error}")


def _read(subject: str, name: str, value: Any, is_key: bool, convert: Callable[..., Any]) -> Array:
    torch = sys.modules.get("torch")
    if torch is not None:
        if type(value) is torch.Tensor:
            return value
        if torch.compiler.is_dynamo_compiling():
            return _in_graph(torch, value, is_key)
        if isinstance(value, torch.Tensor) and toolkit(value).is_stand_in(value):
            return value
    try:
        framework = find_framework(value)
        if framework is not None and framework.module_name != "numpy":
            return value
        numpy = importlib.import_module("numpy") if framework is None else framework.module
        array = convert(numpy, value if framework is None else framework.plain(value))
    except (TypeError, ValueError) as error:
        raise named(subject, name, error) from error.__cause__
    return array.astype("int64") if is_key and is_literal(value) and array.size == 0 else array


def _in_graph(torch: Any, value: Any, is_key: bool) -> Array:
    if not is_literal(value):
        return value
    tensor = torch.tensor(value)
    if not tensor.is_floating_point():
        return tensor
    return torch.tensor(
        value, dtype=torch.int64 if is_key and not tensor.numel() else torch.float64
    )


def _as_numbers(numpy: Any, value: Any) -> Array:
    if type(value) is not numpy.ndarray and (columns := columns_of(value)):
        return joined(numpy, [_as_numbers(numpy, column) for column in columns])
    array = as_plain(numpy, value)
    return from_objects(numpy, array) if array.dtype.kind == "O" else array


def _as_keys(numpy: Any, value: Any) -> Array | Keys:
    columns = columns_of(value)
    if columns or is_arrow(value) or is_pandas(value):
        for column in columns or [value]:
            _check_meaning(column)
        return Keys(columns or [value], columns is not None)
    array = as_plain(numpy, value)
    if array.dtype.kind not in "OUST":
        return array
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(f"must have rank 1 or 2 and a column, but has shape {list(array.shape)}")
    return Keys([array] if array.ndim == 1 else list(array.T), array.ndim == 2)


def as_plain(numpy: Any, value: Any) -> Array:
    """NumPy's array, which may be of objects."""
    if type(value) is numpy.ndarray:
        return value
    if isinstance(value, (*_NUMBERS, *_SEQUENCES, *_TIMES)):
        return _from_python(numpy, value)
    _check_meaning(value)
    value = bare(value)
    if is_arrow(value) and hasattr(value.type, "index_type"):  # whose nulls would take a category
        value = value.cast(value.type.value_type)
    array = _through_protocol(numpy, value)
    if array.dtype.kind == "f":  # which integers turn to, if they have nulls
        for declared in [*declared_types(value)][-1:]:
            is_float = any(word in str(declared).lower() for word in ("float", "double"))
            if not is_float and numpy.isnan(array).any():
                raise ValueError(
                    f"has nulls, which {declared} cannot hold; fill them, or make it float"
                )
    return array


def joined(numpy: Any, columns: list[Array]) -> Array:
    """Side by side, in a type that holds them all."""
    kinds = {"n" if column.dtype.kind in "biufc" else column.dtype.kind for column in columns}
    if len(kinds) > 1:
        names = " and ".join(sorted({str(column.dtype) for column in columns}))
        raise TypeError(f"has an unsupported type: columns of {names}")
    common = numpy.result_type(*{column.dtype for column in columns})
    for column in columns:
        if column.dtype.kind in "iu" and common.kind in "fc":
            _check_rounding(
                numpy, column[(column >= _EXACT) | (column <= -_EXACT)].tolist(), common
            )
        elif column.dtype.kind in "Mm":
            _check_range(numpy, column, common)
    return numpy.stack(columns, -1, dtype=common)


def _check_rounding(numpy: Any, numbers: Any, dtype: Any) -> None:
    if any(isinstance(n, int | numpy.integer) and int(n) != int(float(n)) for n in numbers):
        raise ValueError(f"has numbers that no one type can hold: {dtype} would round some")


def _check_range(numpy: Any, times: Array, dtype: Any) -> None:
    """In a finer unit, NumPy would let them wrap around."""
    if times.dtype == dtype:
        return
    with contextlib.suppress(OverflowError):
        if numpy.array_equal(times.astype(dtype).astype(times.dtype), times, equal_nan=True):
            return
    raise ValueError(f"has times beyond the range of {dtype}, which others among them need")


def _from_python(numpy: Any, value: Any) -> Array:
    items = [*_unusual_items(value)]
    # NumPy would pad all text to the longest, and write out any numbers among it.
    is_text = any(isinstance(item, _TEXT) or item.dtype.kind in "US" for item in items)
    try:
        array = numpy.asarray(value, object if is_text else None)
    except ValueError as error:
        raise ValueError("must have rows of one length") from error
    if array.dtype.kind in "Mm":
        for item in items:
            _check_range(numpy, item, array.dtype)
    if array.dtype.kind in "fc" and (large := abs(array) >= _EXACT).any():
        _check_rounding(numpy, numpy.asarray(value, object)[large], array.dtype)
    # NumPy has two names for uint64, and PyTorch knows only this one.
    return array.view("uint64") if array.dtype.char == "Q" else array


def _unusual_items(value: Any) -> Iterator[Any]:
    """NumPy's arrays and scalars within a list, and some of its text."""
    if not isinstance(value, (list, tuple)):
        return
    kinds = {*map(type, value)}
    if all(kind in _NUMBERS or issubclass(kind, (*_TIMES, *_TEXT, type(None))) for kind in kinds):
        yield from ("" for kind in kinds if issubclass(kind, _TEXT))
        return
    for item in value:
        framework = find_framework(item)
        if isinstance(item, _TEXT):
            yield item
        elif framework is not None and framework.module_name == "numpy":
            yield framework.plain(item)
        elif isinstance(item, (*_NUMBERS, *_SEQUENCES, *_TIMES, type(None))):
            yield from _unusual_items(item)
        else:
            raise TypeError(f"holds a {type(item).__name__}; make it one array first")


def _check_meaning(value: Any) -> None:
    kind = type(value)
    if hasattr(kind, "__array_function__"):
        raise subclass_error(kind, "__array_function__")
    for declared in declared_types(value):
        for name, meaning in [("units", "units"), ("tz", "a time zone"), ("ordered", "an order")]:
            if getattr(declared, name, None) not in (None, False):
                raise TypeError(f"is of type {declared}, and has {meaning} that would be ignored")
    # Not by getattr, by which a data frame gives its columns.
    if inspect.getattr_static(value, "units", None) is not None:
        raise subclass_error(kind, "units")


def _through_protocol(numpy: Any, value: Any) -> Array:
    kind = type(value)
    device = _HOST_MEMORY[0]
    with contextlib.suppress(Exception):  # Arrow names none for a column with nulls
        device = kind.__dlpack_device__(value)[0]
    if device not in _HOST_MEMORY:
        raise TypeError(f"is a {kind.__name__} on a GPU, where it must be of PyTorch, JAX or CuPy")
    try:
        if hasattr(kind, "__array__") or inspect.getattr_static(value, "__array_interface__", None):
            return numpy.asarray(value)
        if hasattr(kind, "__dlpack__"):
            return numpy.from_dlpack(value)
    except Exception as error:
        raise TypeError(f"is a {kind.__name__} that cannot be read: {error}") from error
    try:
        return numpy.asarray(memoryview(value))
    except TypeError:
        raise TypeError(f"must be an array, a list or a number, but is {kind.__name__}") from None


def from_objects(numpy: Any, array: Array) -> Array:
    """Of objects, only times have a type that the library can be given."""
    kinds = {*map(type, array.flat)}
    for time, scalar in zip(_TIMES, (numpy.datetime64, numpy.timedelta64), strict=True):
        if all(issubclass(kind, (time, scalar)) for kind in kinds):
            if any(getattr(item, "tzinfo", None) for item in array.flat):
                raise TypeError("has a time zone that would be ignored")
            # Those of pandas have nanoseconds, which only they know of.
            times = [t.to_numpy() if hasattr(t, "to_numpy") else scalar(t) for t in array.flat]
            return _from_python(numpy, times).reshape(array.shape)
    if kinds & {type(None)} or any(kind.__name__ == "NAType" for kind in kinds):
        raise ValueError("has nulls; fill them, or make it float")
    names = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise TypeError(f"has an unsupported type: objects, of {names}")

"""Python's numbers, and other libraries' columns and tensors, as NumPy's arrays.

It goes by their protocols. What those would lose on the way is refused.
"""

import contextlib
import datetime
import importlib
import inspect
import sys
from typing import Any

from segfold._frameworks import find_framework, subclass_error, toolkit
from segfold._options import Array

_NUMBERS = (bool, int, float, complex)
_SEQUENCES = (list, tuple, range)
_TIMES = (datetime.date, datetime.timedelta)
_EXACT = 2**53  # float64 has every integer up to this
_HOST_MEMORY = (1, 3)  # DLPack's kDLCPU and kDLCUDAHost


def is_literal(value: Any) -> bool:
    """Whether it is of Python's own numbers, which have no type that must be kept."""
    return type(value) in _NUMBERS or type(value) in _SEQUENCES


def as_array(subject: str, name: str, value: Any, is_key: bool = False) -> Array:
    """A framework's array is returned as it is."""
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
        if framework is None:
            return _convert(importlib.import_module("numpy"), value, is_key)
        if framework.module_name != "numpy":
            return value
        array = framework.plain(value)
        return _from_objects(framework.module, array) if array.dtype.kind == "O" else array
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{subject}: {name} {error}") from error.__cause__


def _in_graph(torch: Any, value: Any, is_key: bool) -> Array:
    if not is_literal(value):
        return value
    tensor = torch.tensor(value)
    if not tensor.is_floating_point():
        return tensor
    return torch.tensor(
        value, dtype=torch.int64 if is_key and not tensor.numel() else torch.float64
    )


def _convert(numpy: Any, value: Any, is_key: bool) -> Array:
    if isinstance(value, (*_NUMBERS, *_SEQUENCES, *_TIMES)):
        array = _from_python(numpy, value)
        if is_key and array.size == 0:
            return array.astype("int64")
    else:
        _check_meaning(value)
        array = _through_protocol(numpy, value)
        _check_columns(numpy, value, array)
    return _from_objects(numpy, array) if array.dtype == object else array


def _from_python(numpy: Any, value: Any) -> Array:
    _check_items(value)
    try:
        array = numpy.asarray(value)
    except ValueError as error:
        raise ValueError("must have rows of one length") from error
    if array.dtype.kind in "US":  # NumPy would write out any numbers among the text
        return numpy.asarray(value, object)
    if array.dtype.kind in "fc" and (large := abs(array) >= _EXACT).any():
        given = numpy.asarray(value, object)[large]
        if any(isinstance(n, int | numpy.integer) and int(n) != int(float(n)) for n in given):
            raise ValueError("has numbers that no one type can hold")
    # NumPy has two names for uint64, and PyTorch knows only this one.
    return array.view("uint64") if array.dtype.char == "Q" else array


def _check_items(value: Any) -> None:
    if not isinstance(value, list | tuple) or {*map(type, value)}.issubset(_NUMBERS):
        return
    for item in value:
        framework = find_framework(item)
        if framework is not None and framework.module_name == "numpy":
            framework.plain(item)
        elif isinstance(item, (*_NUMBERS, *_SEQUENCES, *_TIMES, str, bytes, type(None))):
            _check_items(item)
        else:
            raise TypeError(f"holds a {type(item).__name__}; make it one array first")


def _check_meaning(value: Any) -> None:
    kind = type(value)
    if hasattr(kind, "__array_function__"):
        raise subclass_error(kind, "__array_function__")
    for declared in _declared_types(value):
        for name, meaning in [("units", "units"), ("tz", "a time zone"), ("ordered", "an order")]:
            if getattr(declared, name, None) not in (None, False):
                raise TypeError(f"is of type {declared}, and has {meaning} that would be ignored")
    # Not by getattr, by which a data frame gives its columns.
    if inspect.getattr_static(value, "units", None) is not None:
        raise subclass_error(kind, "units")


def _declared_types(value: Any) -> list[Any]:
    """Those of an array, or of each column of a table."""
    for name in ("dtype", "type", "dtypes", "schema"):
        if hasattr(type(value), name):
            declared = getattr(value, name)
            if name == "schema":
                return list(getattr(declared, "types", ()))
            return list(declared) if name == "dtypes" else [declared]
    return []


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


def _check_columns(numpy: Any, value: Any, array: Array) -> None:
    """Integers turn to floats if they have nulls, or floats beside them."""
    if array.dtype.kind != "f":
        return
    types = _declared_types(value)
    for column, declared in enumerate(types):
        if any(word in str(declared).lower() for word in ("float", "double")):
            continue
        numbers = array[..., column] if len(types) > 1 else array
        if numpy.isnan(numbers).any():
            raise ValueError(
                f"has nulls, which {declared} cannot hold; fill them, or make it float"
            )
        if len(types) > 1 and (abs(numbers) >= _EXACT).any():
            raise ValueError(
                f"has a column of {declared} that float64, like the others, would round"
            )


def _from_objects(numpy: Any, array: Array) -> Array:
    kinds = {*map(type, array.flat)}
    for text in (str, bytes):
        if all(issubclass(kind, text) for kind in kinds):
            return array.astype(text)
    for time, scalar in zip(_TIMES, (numpy.datetime64, numpy.timedelta64), strict=True):
        if all(issubclass(kind, time) for kind in kinds):
            if any(getattr(item, "tzinfo", None) for item in array.flat):
                raise TypeError("has a time zone that would be ignored")
            # Those of pandas have nanoseconds, which only they know of.
            times = [t.to_numpy() if hasattr(t, "to_numpy") else scalar(t) for t in array.flat]
            return numpy.array(times).reshape(array.shape)
    if kinds & {type(None)} or any(kind.__name__ == "NAType" for kind in kinds):
        raise ValueError("has nulls; fill them, or make it float")
    if kinds == {str, float}:
        raise ValueError("has nulls or numbers among its text")
    names = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise TypeError(f"has an unsupported type: objects, of {names}")

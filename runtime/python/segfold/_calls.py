"""An operator's call on whatever Python holds, brought to calls on what the library reads.

torch.compile traces all of this.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any

from segfold._frameworks import name_of, toolkit, type_name
from segfold._grouping import Segments, check_count, sizes_of, without_segments
from segfold._inputs import Keys, as_array, as_keys, check_inputs, is_literal
from segfold._operations import FLOATS, lacks_64_bits, narrowed, read_count, watcher
from segfold._options import Array
from segfold._schemas import WIDER, Schema
from segfold._search import search
from segfold._stock import Given, run, run_directly

_HALVES = ("float16", "bfloat16")


def call(schema: Schema, arguments: tuple[Any, ...], keywords: Given) -> Any:
    given = _bind(schema, arguments, keywords)
    if given.get("out_type") is not None:
        given["out_type"] = name_of(given["out_type"])
    _read_inputs(schema, given)
    if type(given.get("keys")) is Keys:
        return _unique_of_columns(schema, given)
    if type(given.get("ids")) is Segments:
        check_count(schema, given["ids"], given)
        sizes = sizes_of(given["ids"], given) if schema.name == "segment_sizes" else None
        if sizes is not None:
            return sizes
        schema, given = without_segments(schema, given)
    out = given.get("out")
    if _is_ordinary(schema, given) and watcher([*given.values()]) is None:
        results = run_directly(schema, given)
    elif out is None:
        results = _compute(schema, given)
    else:
        results = _compute_into(schema, given, out)
    return results[0] if len(results) == 1 else tuple(results)


def _bind(schema: Schema, arguments: tuple[Any, ...], keywords: Given) -> Given:
    name, places = schema.name, schema.positional
    if len(arguments) > len(places):
        raise TypeError(
            f"{name}() takes at most {len(places)} positional arguments, but got {len(arguments)}"
        )
    given = {places[k]: argument for k, argument in enumerate(arguments)}
    for keyword, value in keywords.items():
        if keyword in given:
            raise TypeError(f"{name}() got multiple values for argument {keyword!r}")
        if keyword not in schema.keywords:
            raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}")
        if value is not None or keyword in schema.required:
            given[keyword] = value
    for required in schema.required:
        if required not in given:
            raise TypeError(f"{name}() is missing the argument {required!r}")
    return given


def _read_inputs(schema: Schema, given: Given) -> None:
    check_inputs(schema, given)
    first, read = None, as_keys if schema.is_counted else as_array
    for tensor in schema.inputs:
        value = given.get(tensor.name)
        if (value is None and tensor.is_optional) or (
            type(value) is Segments and tensor.name == "ids"
        ):
            continue
        array = read(schema.name, tensor.name, value, tensor.is_key)
        if first is None:
            first = array
        elif array is not value and _kind(array) not in "MmUST":
            kit = toolkit(first)
            if is_literal(value) and not tensor.is_key:
                array = _as_fits(schema, given, array, tensor.name == "weights")
            if is_literal(value) or (not kit.is_traced(first) and kit.on_gpu(first)):
                array = kit.adopt(first, array)
        given[tensor.name] = array


def _as_fits(schema: Schema, given: Given, numbers: Array, may_round: bool) -> Array:
    """Python's numbers take the type that is needed, if it holds them. Weights are rounded."""
    first = given[schema.slots[0]]
    wanted = _type_of_weights(schema, given) if may_round else name_of(first.dtype)
    if wanted not in WIDER or wanted == "bfloat16" or name_of(numbers.dtype) not in WIDER:
        return numbers
    kit = toolkit(numbers)
    with kit.exact():
        fitted = kit.convert(numbers, wanted)
    if may_round and wanted in FLOATS:
        return fitted
    is_same = not kit.is_traced(numbers) and fitted.tolist() == numbers.tolist()
    return fitted if is_same else numbers


def _type_of_weights(schema: Schema, given: Given) -> str:
    """That in which the rows are added up."""
    asked = given.get("out_type") or getattr(given.get("out"), "dtype", None)
    kind = name_of(given["data"].dtype if asked is None else asked)
    kind = {"complex64": "float32", "complex128": "float64"}.get(kind, kind)
    if asked is None and kind not in (*FLOATS, "uint64"):
        kind = "int64"
    if kind not in FLOATS and schema.outputs[0].type == "float":
        return "float64"
    return "float32" if kind in _HALVES else kind


def _kind(array: Array) -> str:
    """NumPy's letter for its type. A tensor's is "c" or "f"."""
    dtype = array.dtype
    return getattr(dtype, "kind", None) or ("c" if getattr(dtype, "is_complex", False) else "f")


def _has_no_axes(given: Given) -> bool:
    return isinstance(given.get("axis"), (tuple, list)) and len(given["axis"]) == 0


def _is_narrowed(schema: Schema, given: Given) -> bool:
    """Whether the default type has 64 bits, and JAX has none such."""
    if schema.outputs[0].type not in ("sum", "float") or "out_type" in given:
        return False
    data = given["data"]
    if _kind(data) not in "biu" or not lacks_64_bits([*given.values()]):
        return False
    return toolkit(data).module_name == "jax" or watcher([*given.values()]) is not None


def _is_ordinary(schema: Schema, given: Given) -> bool:
    """Whether the library can take it as it is."""
    first = given[schema.slots[0]]
    if _kind(first) in "cMmUST" or "size" in given or _has_no_axes(given):
        return False
    if "weights" in given:
        return _weights_to(schema, given) is None and not _is_narrowed(schema, given)
    if "sorted" in given:
        return bool(first.dtype == given["values"].dtype)
    return not _is_narrowed(schema, given)


def _weights_to(schema: Schema, given: Given) -> str | None:
    """The type to widen the weights to, if any. Under autocast they may be narrower than data."""
    kind, wanted = name_of(given["weights"].dtype), _type_of_weights(schema, given)
    if (
        kind not in WIDER
        or kind == wanted
        or (kind in FLOATS and kind == name_of(given["data"].dtype))
    ):
        return None
    return wanted if wanted == "float64" or wanted in WIDER[kind] else None


def _compute(schema: Schema, given: Given) -> Sequence[Array]:
    first = given[schema.slots[0]]
    if "size" in given:
        return _unique_of_size(schema, given)
    if _has_no_axes(given) and not schema.reducer and "keepdims" in schema.keywords:
        # To the library no axes are all of them, so each element gets one of its own.
        rows = {"x": first.reshape(math.prod(first.shape), 1), "axis": 1, "keepdims": False}
        return [_compute(schema, {**given, **rows})[0].reshape(first.shape)]
    if _kind(first) in "MmUST":
        from segfold import _encoded

        return _encoded.compute(schema, given)
    if _kind(first) == "c" and schema.reducer in ("sum", "mean"):
        return [_complex(schema, given)]
    if "sorted" in given and name_of(first.dtype) != name_of(given["values"].dtype):
        return [search(schema.name, given)]
    if _is_narrowed(schema, given):
        return narrowed(schema.name, lambda: _compute(schema, given))
    wanted = _weights_to(schema, given) if "weights" in given else None
    if wanted is not None:
        given = {**given, "weights": toolkit(given["weights"]).convert(given["weights"], wanted)}
    return run(schema.name, given)


def _compute_into(schema: Schema, given: Given, out: Any) -> Sequence[Array]:
    """By way of new arrays, as an operator that writes to its argument has no gradient."""
    name, count = schema.name, len(schema.outputs)
    if count > 1 and not (isinstance(out, (tuple, list)) and len(out) == count):
        raise TypeError(f"{name}: out must be a pair of arrays")
    outs = list(out) if count > 1 else [out]
    for array in outs:
        if not hasattr(array, "dtype") or toolkit(array).module_name == "jax":
            kind = "a JAX array, as those are immutable" if hasattr(array, "dtype") else "that"
            raise TypeError(f"{name}: out cannot be {kind}")
        as_array(name, "out", array)
    given = {keyword: value for keyword, value in given.items() if keyword != "out"}
    is_open = given.get("out_type") in (
        None,
        "int32" if schema.outputs[0].type == "index" else None,
    )
    if schema.takes_out_type and is_open and _kind(out) not in "Mm":
        given["out_type"] = name_of(out.dtype)
    for array, result in zip(outs, _compute(schema, given), strict=True):
        wanted, kit = name_of(result.dtype), toolkit(result)
        if type(toolkit(array)) is not type(kit):
            raise TypeError(f"{name}: out must be from {kit.module_name}, as the result is")
        if name_of(array.dtype) != wanted:
            raise TypeError(f"{name}: out must be {wanted}, but is {name_of(array.dtype)}")
        if tuple(array.shape) != tuple(result.shape):
            raise ValueError(
                f"{name}: out must have shape {list(result.shape)}, but has {list(array.shape)}"
            )
        array[...] = result
    return outs


def _complex(schema: Schema, given: Given) -> Array:
    data = given["data"]
    empty: Any = given.get("empty_value")
    parts = {"complex64": "float32", "complex128": "float64"}
    if "out_type" in given:
        if given["out_type"] not in parts:
            raise TypeError(f"{schema.name}: out_type must be complex, but is {given['out_type']}")
        given = {**given, "out_type": parts[given["out_type"]]}
    kit = toolkit(data)
    if name_of(data.dtype) not in parts:
        type_name(data, "data", schema.name)
    if given.get("skip_nan"):  # in either part
        data = kit.arrays.where(kit.arrays.isnan(data), complex(math.nan, math.nan), data)
    fills = (empty.real, empty.imag) if hasattr(empty, "imag") else (empty, None)
    real, imaginary = (
        _compute(schema, {**given, "data": part, "empty_value": fill})[0]
        for part, fill in zip((data.real, data.imag), fills, strict=True)
    )
    return toolkit(real).complex(real, imaginary)


def _unique_of_columns(schema: Schema, given: Given) -> tuple[Array, Array]:
    from segfold import _keys

    numpy = sys.modules["numpy"]
    _compute(schema, {**given, "keys": numpy.arange(0)})  # refuses a bad option
    distinct, ids = _keys.number(given["keys"], given.get("threads"))
    if "size" not in given:
        return distinct, ids
    rows = _compute(schema, {**given, "keys": numpy.arange(len(distinct))})[0]
    if len(distinct):
        return distinct[rows], ids
    return numpy.zeros((len(rows), *distinct.shape[1:]), distinct.dtype), ids


def _unique_of_size(schema: Schema, given: Given) -> Sequence[Array]:
    keys, size = given["keys"], given["size"]
    if not toolkit(keys).is_symbolic(size):
        size = read_count(schema.name, "size", size)
    rest = {keyword: value for keyword, value in given.items() if keyword != "size"}
    distinct, ids, count = _compute(schema, {**rest, "padded": True})
    kit = toolkit(ids)
    rows = kit.arrays.minimum(kit.create(ids, "arange", (size,), "int32"), count - 1)
    if kit.module_name == "numpy" and len(distinct):  # which may be times
        return distinct[rows], ids
    if kit.module_name == "numpy":
        return kit.arrays.zeros((size, *distinct.shape[1:]), distinct.dtype), ids
    return run("gather_segments", {"values": distinct, "ids": rows})[0], ids

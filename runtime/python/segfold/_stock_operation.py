"""A stock operator as an Operation: its key, its shapes and its derivatives."""

import functools
import json
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

from segfold import _native
from segfold._derivatives import differentiate
from segfold._frameworks import name_of, toolkit, type_name
from segfold._native import Tuning
from segfold._operations import (
    FLOATS,
    KINDS,
    Arrays,
    Layout,
    Operation,
    Positions,
    Sizes,
    apply,
    operation_of,
)
from segfold._options import Array
from segfold._schemas import DATA, INDICES, KEYS, RESULT, SCHEMAS, UPSTREAM, WEIGHTS
from segfold._stock import Given, for_library, rows_of, run, run_directly

VERSION = 2  # of keys. _stored_keys.py reads the older ones
_MAX_RANK = 8
_LINEAR = ("sum", "mean", "first", "last", "cumsum", "gather_segments")
_tunings: dict[int, Tuning] = {}  # those in keys. Without one, a call is only slower


def key_of(name: str, options: Given) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, Tuning):
            _tunings[value._digest] = value
            return value._digest
        if hasattr(value, "__array_interface__") and value.ndim == 0:
            return value.item()
        raise TypeError(f"{name}: an option must be a plain number here, but one is {value!r}")

    if not isinstance(options.get("tuning"), Tuning | None):
        raise TypeError(f"{name}: tuning must be a Tuning, but is {options['tuning']!r}")
    return json.dumps(["stock", name, options, VERSION], sort_keys=True, default=plain)


def stock_of(name: str, options: Given) -> Operation:
    return operation_of(key_of(name, options))


class Stock(Operation):
    """Its arrays are in the schema's places. Its one size is num_segments, unless that is left to
    the ids. Two options are Python's own: `padded` leaves unique's results as the library gives
    them, and `is_last` refuses a gradient."""

    def __init__(self, name: str, options: Given, version: int = VERSION) -> None:
        if version != VERSION:
            raise ValueError(f"{name}: this call was stored by a later release of Segfold")
        self.key = json.dumps(["stock", name, options, version], sort_keys=True)
        self.name, self.options, self.schema = name, options, SCHEMAS[name]
        self.array_names = self.schema.slots
        self.keywords = dict(for_library(options))
        if "tuning" in options:
            self.keywords["tuning"] = _tunings.get(options["tuning"])
        self.runner: _native.StockRunner = _native.StockRunner(self.schema.number, self.keywords)
        self.is_cut = self.schema.is_counted and not options.get("padded")
        chosen = options.get("outputs", ())
        outputs = [t for t in self.schema.outputs if not t.is_optional or t.name in chosen]
        self.outputs = outputs[:-1] if self.is_cut else outputs
        self.result_count = len(self.outputs)
        self.is_backward = bool(self.schema.slots[UPSTREAM])
        self.family = (self.schema.reducer or name).removesuffix("_backward")

    def run(self, arrays: Arrays, sizes: Sizes) -> Sequence[Array]:
        given = {name: array for name, array in zip(self.array_names, arrays, strict=True) if name}
        if sizes:
            given["num_segments"] = sizes[0]
        return run_directly(self.schema, given | self.options | self.keywords)

    def layout(self, arrays: Arrays, sizes: Sizes) -> Layout:
        shapes: list[Any] = [None if array is None else tuple(array.shape) for array in arrays]
        types = self._check(arrays, shapes, sizes)
        found = [self._shape(tensor.shape, shapes, sizes) for tensor in self.outputs]
        if self.is_cut:
            found[0] = (None, *found[0][1:])
        return Layout(list(zip(found, types, strict=False)), sizes)

    def _check(self, arrays: Arrays, shapes: list[Any], sizes: Sizes) -> list[str]:
        """Gives the results' types. Extents that are symbols are checked when the graph runs."""
        extents = [extent for shape in shapes if shape for extent in shape]
        count = sizes[0] if sizes else 0
        is_open = not sizes and "num_segments" in self.schema.keywords and shapes[UPSTREAM]
        if is_open or any(type(extent) is not int for extent in [count, *extents]):
            count, shapes = 1, [shape and (1,) * len(shape) for shape in shapes]
            if self.array_names[KEYS] == "offsets" and shapes[KEYS]:
                shapes[KEYS] = (*shapes[KEYS][:-1], 2)
        inputs = [
            None if array is None else (shape, type_name(array, name, self.name))
            for name, array, shape in zip(self.array_names, arrays, shapes, strict=True)
        ]
        return self.runner.result_types(inputs, count)

    def _shape(self, rule: str, shapes: list[Any], sizes: Sizes) -> tuple[Any, ...]:
        first: tuple[Any, ...] = shapes[DATA]
        count = sizes[0] if sizes else None
        match rule:
            case "first" | "second" | "weights":
                return tuple(shapes[{"first": DATA, "second": KEYS, "weights": WEIGHTS}[rule]])
            case "one":
                return (1,)
            case "entries":
                return first[:1]
            case "elements":
                return (math.prod(first),)
            case "bounds":
                return (None if count is None else count + 1,)
            case "reduced":
                axes = self.options.get("axis", [*range(len(first))])
                axes = [axis % len(first) for axis in (axes if isinstance(axes, list) else [axes])]
                keeps = self.options.get("keepdims")
                return tuple(
                    1 if k in axes else n for k, n in enumerate(first) if keeps or k not in axes
                )
        batch, axis = rows_of(self.options, len(first))
        if self.schema.inputs[0].is_key:
            return (*first[:batch], count)
        keys = self.schema.inputs[KEYS]
        positions = shapes[KEYS][batch:]
        rest = first[axis + (len(positions) if keys.shape == "prefix" else 1) :]
        if keys.name == "offsets":
            count = positions[0] - 1
            positions = (shapes[INDICES][batch] if shapes[INDICES] else first[axis],)
        return (*first[:axis], *{"segments": (count,), "gathered": positions}[rule], *rest)

    def unknown(self) -> Exception:
        if self.is_cut:
            return ValueError(f"{self.name}: here the result's length must be known; give size")
        return ValueError(
            f"{self.name}: here num_segments cannot default to the largest id + 1; give it"
        )

    def batched(self, arrays: Arrays) -> Operation | None:
        if "batch_dims" not in self.schema.keywords:
            return None
        ranks = [array.ndim for array in arrays if array is not None]
        ranks += [len(shape) for shape, _ in self.layout(arrays, []).results]
        if max(ranks) == _MAX_RANK:
            return None
        options = self.options | {"batch_dims": self.options.get("batch_dims", 0) + 1}
        axis = options.pop("axis", 0)
        if axis != 0:
            options["axis"] = axis + (axis > 0)
        return self._with(options)

    def _with(self, options: Given) -> Operation:
        return operation_of(json.dumps(["stock", self.name, options, VERSION], sort_keys=True))

    def for_training(
        self, arrays: Arrays, sizes: Sizes, wanted: Positions
    ) -> tuple[Operation, Positions]:
        if self.schema.is_counted:
            return self, (1,)
        backward = SCHEMAS.get(self.name + "_backward")
        return self, (0,) if backward and "result" in backward.required else ()

    def unread(self, arrays: Arrays) -> Positions:
        is_plain = arrays[WEIGHTS] is None and not self.options.get("skip_nan")
        return (DATA,) if self.family in _LINEAR and is_plain else ()

    def is_linear(self, arrays: Arrays, wanted: Positions) -> bool:
        if self.is_backward:
            return {*wanted} <= {UPSTREAM, *self.unread(arrays)}
        if self.family not in _LINEAR or self.options.get("skip_nan"):
            return False
        return wanted == (DATA,) or (wanted == (WEIGHTS,) and self.family == "sum")

    def tangent(
        self, arrays: Arrays, sizes: Sizes, tangents: Mapping[int, Array]
    ) -> Sequence[Array | None]:
        self._check_order()
        if self.schema.is_counted:  # equal keys share it, as tied minima do
            distinct, ids, *_ = apply(self, arrays, sizes)
            given = {"data": tangents[DATA], "ids": ids, "num_segments": distinct.shape[0]}
            return [*run("unsorted_segment_mean", given), *[None] * (self.result_count - 1)]
        idle = (RESULT, *self.unread(arrays)) if self.is_backward else ()
        moved = {k: tangent for k, tangent in tangents.items() if k not in idle}
        terms: list[Sequence[Array | None]] = []
        for k in [k for k in moved if self.is_linear(arrays, (k,))]:
            unfilled = self._with({n: v for n, v in self.options.items() if n != "empty_value"})
            terms.append(apply(unfilled, [*arrays[:k], moved.pop(k), *arrays[k + 1 :]], sizes))
        if moved:
            terms.append(self._curved(arrays, sizes, moved.get(DATA), moved.get(WEIGHTS)))
        each = [[t[k] for t in terms if t[k] is not None] for k in range(self.result_count)]
        return [functools.reduce(operator.add, parts) if parts else None for parts in each]

    def _curved(self, arrays: Arrays, sizes: Sizes, v: Array, dw: Array) -> list[Array | None]:
        """The tangents along data and weights in which it is not linear."""
        if not self.is_backward:
            (result,) = apply(self, arrays, sizes)
            arrays = [*arrays[:RESULT], result, result]
        along, curves = differentiate(self.schema, self.keywords, arrays, sizes, v, dw)
        if not self.is_backward:
            return [_like(result, along)]
        found = curves()
        places = [WEIGHTS if output.name == "d_weights" else DATA for output in self.outputs]
        return [_like(arrays[k], found[k]) if k in found else None for k in places]

    def _check_order(self) -> None:
        if self.options.get("is_last"):
            raise NotImplementedError("a segment product has derivatives only to the second order")

    def backward(
        self,
        arrays: Arrays,
        sizes: Sizes,
        saved: Mapping[int, Array],
        seeds: Mapping[int, Array],
        wanted: Positions,
    ) -> Sequence[Array | None]:
        self._check_order()
        if self.is_backward and not self.schema.reducer:  # that of gather_segments is a sum
            given = self.keywords | {"values": seeds[0], "ids": arrays[KEYS]}
            found = {UPSTREAM: run("gather_segments", given)[0]}
        elif self.is_backward:
            named = {self.outputs[k].name: seed for k, seed in seeds.items()}
            directions = named.get("d_data"), named.get("d_weights")
            along, curves = differentiate(self.schema, self.keywords, arrays, sizes, *directions)
            found = {UPSTREAM: along} | (curves() if DATA in wanted or WEIGHTS in wanted else {})
        elif self.schema.is_counted:  # equal keys share a gradient, as tied minima do
            given = {"data": arrays[DATA], "ids": saved[1], "upstream": seeds[0]}
            given |= {"num_segments": seeds[0].shape[0], "outputs": ("d_data",)}
            found = {DATA: run("unsorted_segment_mean_backward", given)[0]}
        else:
            found = self._first_order(arrays, sizes, saved.get(0), seeds[0], wanted)
        return [_like(arrays[k], found[k]) if k in found else None for k in wanted]

    def _first_order(
        self,
        arrays: Sequence[Array],
        sizes: Sizes,
        result: Array,
        upstream: Array,
        wanted: Positions,
    ) -> dict[int, Array]:
        schema = SCHEMAS[self.name + "_backward"]
        given = {
            keyword: value
            for keyword, value in self.keywords.items()
            if keyword in schema.keywords
            and keyword not in ("out_type", "empty_value", "variant", "tuning")
        }
        arrays = [*arrays[:RESULT], result, upstream]
        if name_of(arrays[DATA].dtype) not in FLOATS:  # only the weights have a gradient
            arrays[DATA], arrays[WEIGHTS] = (_like(upstream, arrays[k]) for k in (DATA, WEIGHTS))
        given |= {name: array for name, array in zip(schema.slots, arrays, strict=True) if name}
        if "num_segments" in schema.keywords:
            if self.outputs[0].shape == "segments":
                sizes = [upstream.shape[rows_of(self.options, given["data"].ndim)[1]]]
            given["num_segments"] = sizes[0] if sizes else None
        if schema.slots[WEIGHTS]:
            given["outputs"] = tuple("d_" + schema.slots[k] for k in wanted)
        return dict(zip(wanted, run(schema.name, given), strict=True))


def _like(model: Array, array: Array) -> Array:
    if array.dtype == model.dtype:
        return array
    return toolkit(array).convert(array, name_of(model.dtype))


KINDS["stock"] = Stock

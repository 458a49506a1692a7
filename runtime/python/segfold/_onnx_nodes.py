"""What the exporter makes of segfold::run. docs/onnx.md describes the node."""

from collections.abc import Sequence
from typing import Any

import numpy
import onnx
import onnxscript
from onnxscript import ir

import segfold.torch  # noqa: F401  (it registers the operator)
from segfold import _onnx_portable
from segfold._onnx_portable import Value, op
from segfold._operations import operation_of
from segfold._schemas import KEYS
from segfold._stock_operation import Stock
from segfold._stored_keys import upgraded

_DOMAIN = onnxscript.values.Opset("segfold", 2)
# Python's keywords that are no attributes: they choose outputs, or only change the speed.
_LEFT_OUT = ("is_last", "out_type", "outputs", "padded", "tuning", "variant")


def custom_node(key: str, arrays: Sequence[Value], sizes: Sequence[Value]) -> list[Value]:
    stock = _stock(key, arrays)
    names = [tensor.name for tensor in stock.schema.outputs]
    wanted = [tensor.name for tensor in stock.outputs]
    if not stock.is_cut:  # a node cannot skip an output
        names = names[: names.index(wanted[-1]) + 1]
    chosen = {"outputs": names} if "outputs" in stock.options else {}
    types = _types(Stock(stock.name, stock.options | chosen), arrays)

    # ONNX Runtime tells the library no version, and merges nodes that differ only in their types.
    attributes = _attributes(stock, types) | {"version": _DOMAIN.version, "out_type": int(types[0])}
    outputs = _node(stock.name, [*arrays, _count(sizes)], attributes, len(names))
    for output, kind in zip(outputs, types, strict=True):
        output.dtype = kind  # the library reads it
    found = dict(zip(names, outputs, strict=True))
    if stock.is_cut:
        end = op.Cast(found["count"], to=ir.DataType.INT64)
        found[names[0]] = op.Slice(outputs[0], op.Constant(value_ints=[0]), end)
    return [found[name] for name in wanted]


def standard_nodes(key: str, arrays: Sequence[Value], sizes: Sequence[Value]) -> list[Value]:
    stock = _stock(key, arrays)
    types = _types(stock, arrays)
    options = _attributes(stock, types)
    return _onnx_portable.translate(stock.name, arrays, _count(sizes), options, types)


def _stock(key: str, arrays: Sequence[Value]) -> Stock:
    operation = operation_of(upgraded(key, arrays[0].dtype.numpy().name))
    if not isinstance(operation, Stock):
        names = ", ".join(name for name in operation.array_names if name.isidentifier())
        raise NotImplementedError(
            f"the segfold.Formula of {names} cannot be exported to ONNX, as only stock operators "
            "can; write that step with those and PyTorch's"
        )
    return operation


def _count(sizes: Sequence[Value]) -> Value:
    if not sizes:
        return None
    return op.Constant(value_int=sizes[0]) if isinstance(sizes[0], int) else sizes[0]


def _types(stock: Stock, arrays: Sequence[Value]) -> list[ir.DataType]:
    """Those of all the library's outputs, from a call with one row and one segment."""
    inputs = [
        None if array is None else ([1] * len(array.shape), array.dtype.numpy().name)
        for array in arrays
    ]
    if stock.array_names[KEYS] == "offsets" and (offsets := inputs[KEYS]):
        offsets[0][-1] = 2
    names = stock.runner.result_types(inputs, int("num_segments" in stock.schema.keywords))
    return [ir.DataType.from_numpy(numpy.dtype(name)) for name in names]


def _attributes(stock: Stock, types: Sequence[ir.DataType]) -> dict[str, Any]:
    """The options, by their names in C."""
    found = {name: value for name, value in stock.options.items() if name not in _LEFT_OUT}
    if "deterministic" in found:
        found["nondeterministic"] = not found.pop("deterministic")
    if "keepdims" in found:
        found["keep_dims"] = found.pop("keepdims")
    if "axis" in found and "keepdims" in stock.schema.keywords:
        found["axes"] = numpy.ravel(found.pop("axis")).tolist()
    # ONNX Runtime may run a float16 node in float32, whose default would then round to infinity.
    is_extreme = stock.schema.reducer in ("min", "max") and not found.get("skip_nan")
    if is_extreme and types[0] == ir.DataType.FLOAT16:
        found.setdefault("empty_value", types[0].max if "min" in stock.name else types[0].min)
    return found


def _attribute(value: Any) -> tuple[Any, onnx.defs.OpSchema.AttrType]:
    kinds = onnx.defs.OpSchema.AttrType
    if isinstance(value, list):
        return value, kinds.INTS
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return int(value), kinds.INT
    is_unsigned = isinstance(value, int) and 0 <= value < 2**64
    return ir.tensor(numpy.array(value, "uint64" if is_unsigned else "float64")), kinds.TENSOR


def _node(name: str, inputs: list[Value], options: dict[str, Any], outputs: int) -> list[Value]:
    """The exporter records only operators that have a schema."""
    schema, every_type = onnx.defs.OpSchema, onnx.defs.get_schema("Identity", 13)
    attributes = {keyword: _attribute(value) for keyword, value in options.items()}
    names = [f"T{k}" for k in range(len(inputs) + outputs)]
    optional = schema.FormalParameterOption.Optional
    tensors = [schema.FormalParameter(each, each, param_option=optional) for each in names]
    declared = schema(
        name,
        _DOMAIN.domain,
        _DOMAIN.version,
        inputs=tensors[: len(inputs)],
        outputs=tensors[len(inputs) :],
        type_constraints=[(t, every_type.type_constraints[0].allowed_type_strs, "") for t in names],
        attributes=[schema.Attribute(key, kind) for key, (_, kind) in attributes.items()],
    )
    values = {keyword: value for keyword, (value, _) in attributes.items()}
    made = onnxscript.values.Op(_DOMAIN, name, declared)(*inputs, **values)
    return [made] if outputs == 1 else list(made)

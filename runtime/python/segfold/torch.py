"""Registers the PyTorch operator segfold::run, which stands for Segfold's calls in a graph.

Segfold imports this when it first needs to. Import it yourself for explain(), and before loading a
saved graph.
"""

import inspect
import itertools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch

from segfold import _calls, _grouping, _native, _programs
from segfold import _torch_private as private
from segfold._frameworks import check_readable, name_of
from segfold._operations import SHORTCUTS, Arrays, Operation, Positions, Sizes, operation_of
from segfold._schemas import SCHEMAS
from segfold._stock import Given
from segfold._stock_operation import key_of, stock_of
from segfold._stored_keys import upgraded
from segfold._torch_arrays import Torch

_KIT = Torch(torch)
_KIT.check_release()
_TRACES_GUARDS = torch.__version__ >= "2.7"
_library = torch.library.Library("segfold", "DEF")
_library.define("run(str key, Tensor?[] arrays, SymInt[] sizes) -> Tensor[]")
_run = torch.ops.segfold.run.default

# Where torch.compile breaks its graph at a call, it would go on to compile each function of ours.
private.never_compile(torch, _calls.call)
private.run_while_compiling(_programs.stretches_of)
private.run_while_compiling(_programs.with_steps)


def explain(model: Callable[..., Any], /, *inputs: Any, **named: Any) -> str:
    """Calls the model once, as torch.compile(model, backend="segfold") would run it. Prints and
    returns each formula that is found, and what keeps each remaining array of edges x features."""
    backend = private.find_backend(torch, "segfold")
    text: str = sys.modules[backend.__module__].explained(model, inputs, named)
    print(text)
    return text


def _stock(name: str, options: Given, arrays: Arrays, sizes: Sizes) -> Sequence[torch.Tensor]:
    options = {keyword: _constant(value) for keyword, value in options.items()}
    if not torch.compiler.is_dynamo_compiling():
        operation = stock_of(name, options)
        return _eagerly(operation, arrays, sizes) or _apply(operation, arrays, sizes)
    named = zip(SCHEMAS[name].slots, arrays, strict=True)
    tensors = [_as_tensor(name, slot, array) for slot, array in named]
    return list(_run(_key_in_graph(name, **options), tensors, sizes))


@private.run_while_compiling
def _key_in_graph(name: str, /, **options: Any) -> str:
    return key_of(name, options)


def _constant(value: Any) -> Any:
    """An option is a part of the graph, even if a tracer would take it for a free number."""
    if isinstance(value, (tuple, list)):
        return tuple([_constant(item) for item in value])
    if not (_KIT.is_symbolic(value) or isinstance(value, (float, torch.SymFloat))):
        return value
    if not torch.compiler.is_dynamo_compiling() and isinstance(value, float):
        return value
    if _TRACES_GUARDS or not torch.compiler.is_dynamo_compiling():
        return torch.fx.experimental.symbolic_shapes.guard_scalar(value)
    return value if isinstance(value, (bool, float)) else operator.index(value)


def _apply(operation: Operation, arrays: Arrays, sizes: Sizes) -> Sequence[torch.Tensor]:
    named = zip(operation.array_names, arrays, strict=True)
    tensors = [_as_tensor(operation.name, name, array) for name, array in named]
    if torch.compiler.is_dynamo_compiling():
        return list(_run(operation.key, tensors, sizes))
    if private.in_torchscript(torch):
        raise TypeError(
            f"{operation.name}: torch.jit and the TorchScript ONNX exporter cannot record this "
            "call; use torch.export"
        )
    if any(t is not None and private.is_in_old_batch(torch, t) for t in tensors):
        return _in_old_batch(operation, tensors, sizes)
    if _KIT.tracer():
        operation.layout(tensors, sizes)  # refuses a size that the graph would take for fixed
        if not _KIT.transforms():
            return list(_run(operation.key, tensors, sizes))
    return _differentiable(operation, tensors, sizes)


def _as_tensor(subject: str, name: str, array: Any) -> torch.Tensor | None:
    if array is None or type(array) is torch.Tensor:
        return array
    if not torch.compiler.is_dynamo_compiling():
        check_readable(subject, name, array)
        if not isinstance(array, torch.Tensor):
            array = sys.modules["numpy"].require(array, requirements="CWAE")
    return array if isinstance(array, torch.Tensor) else torch.as_tensor(array)


def _differentiable(operation: Operation, tensors: Arrays, sizes: Sizes) -> Sequence[torch.Tensor]:
    """Forward mode goes through _Call too. The bare operator would give zeros."""
    wanted: Positions = ()
    if torch.is_grad_enabled():
        wanted = tuple(k for k, t in enumerate(tensors) if t is not None and t.requires_grad)
    if not (wanted or _KIT.transforms() or any(map(_has_tangent, tensors))):
        return _below_autograd(operation, tensors, sizes)
    forward, saved = operation.for_training(tensors, sizes, wanted)
    results = _Call.apply(_Plan(forward, sizes, saved), *tensors)
    return list(results[: operation.result_count])


def _eagerly(operation: Operation, arrays: Arrays, sizes: Sizes) -> Sequence[torch.Tensor] | None:
    """None unless all are plain tensors, and at most autograd watches them."""
    if private.transforms(torch) or private.records(torch):
        return None
    if (wanted := _native.wanted_of(arrays)) is None:
        return None
    if not (wanted and torch.is_grad_enabled()):
        return operation.run(arrays, sizes)
    sizes = operation.measured(arrays, sizes)
    forward, saved = operation.for_training(arrays, sizes, wanted)
    results: Sequence[torch.Tensor] = _EagerCall.apply(_Plan(forward, sizes, saved), *arrays)
    return results[: operation.result_count]


SHORTCUTS.append(_eagerly)
private.never_compile(torch, _eagerly)


def _unpack(tensor: torch.Tensor) -> Any:
    """A graph enters forward mode's one level without telling Python."""
    return torch.autograd.forward_ad.unpack_dual(tensor, level=0)


def _has_tangent(tensor: torch.Tensor | None) -> bool:
    return tensor is not None and tensor.is_floating_point() and _unpack(tensor).tangent is not None


def _below_autograd(operation: Operation, tensors: Arrays, sizes: Sizes) -> Sequence[torch.Tensor]:
    with private.below_autograd(torch):
        return list(_run(operation.key, list(tensors), sizes))


class _Plan:
    """Not a tuple, which torch.func would take apart."""

    def __init__(self, operation: Operation, sizes: Sizes, saved: Positions) -> None:
        self.operation, self.sizes, self.saved = operation, sizes, saved


class _Call(torch.autograd.Function):
    """torch.compile refuses a Function with a jvp, but it sees only the operator."""

    @staticmethod
    def forward(plan: _Plan, *tensors: Any) -> tuple[torch.Tensor, ...]:
        if _KIT.watches(tensors):
            return tuple(_below_autograd(plan.operation, tensors, plan.sizes))
        return tuple(plan.operation.run(tensors, plan.sizes))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Sequence[torch.Tensor]) -> None:
        ctx.plan, *tensors = inputs
        ctx.set_materialize_grads(False)
        for k in ctx.plan.operation.unread(tensors):  # so that it may be freed, or overwritten
            tensors[k] = tensors[k].new_zeros(()).expand(tensors[k].shape)
        ctx.save_for_backward(*map(output.__getitem__, ctx.plan.saved), *tensors)
        ctx.save_for_forward(*output, *tensors)  # only until the call returns

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> tuple[torch.Tensor | None, ...]:
        moved = {k: tangent for k, tangent in enumerate(tangents) if tangent is not None}
        # PyTorch turns forward mode off here, so that an outer jvp would get zeros.
        with private.with_forward_mode(torch):
            results, held = ctx.saved_tensors[: -len(tangents)], ctx.saved_tensors[-len(tangents) :]
            tensors = [t if t is None else _unpack(t).primal for t in held]
            found = ctx.plan.operation.tangent(tensors, ctx.plan.sizes, moved)
        return tuple(
            torch.zeros_like(result) if tangent is None and result.is_floating_point() else tangent
            for result, tangent in zip(results, found, strict=True)
        )

    @staticmethod
    def vmap(info: Any, axes: Any, plan: _Plan, *tensors: Any) -> tuple[Any, int]:
        results = _in_batch(plan.operation, info.batch_size, tensors, axes[1:], plan.sizes)
        return tuple(results), 0

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        plan, held = ctx.plan, ctx.saved_tensors
        saved, tensors = dict(zip(plan.saved, held, strict=False)), held[len(plan.saved) :]
        seeds = {k: gradient for k, gradient in enumerate(gradients) if gradient is not None}
        wanted = tuple(itertools.compress(itertools.count(-1), ctx.needs_input_grad))
        found: list[torch.Tensor | None] = [None] * len(tensors)
        if seeds and wanted:
            results = plan.operation.backward(tensors, plan.sizes, saved, seeds, wanted)
            for k, result in zip(wanted, results, strict=True):
                found[k] = result
        return None, *found


class _EagerCall(torch.autograd.Function):
    """With a setup_context, which only torch.func needs, PyTorch binds a signature in each call."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[torch.Tensor, ...]:
        results = tuple(inputs[0].operation.run(inputs[1:], inputs[0].sizes))
        _Call.setup_context(ctx, inputs, results)
        return results

    jvp = staticmethod(_Call.jvp)
    backward = staticmethod(_Call.backward)


private.never_compile(torch, _Call.backward)  # which a compiled function's grad() may start
# Function.apply asks for it in every call.
_Call.forward.__signature__ = inspect.signature(_Call.forward)  # type: ignore[attr-defined]


def _shapes(operation: Operation, tensors: Sequence[Any], sizes: Sizes) -> list[torch.Tensor]:
    def unknown() -> Any:
        if not _KIT.is_stand_in(tensors[0]):
            raise operation.unknown()
        return torch.library.get_ctx().new_dynamic_size()

    return [
        tensors[0].new_empty(
            [unknown() if extent is None else extent for extent in shape],
            dtype=getattr(torch, dtype),
        )
        for shape, dtype in operation.layout(tensors, sizes).results
    ]


def _in_batch(
    operation: Operation, count: int, tensors: Sequence[Any], axes: Any, sizes: Sizes
) -> list[torch.Tensor]:
    """The results have the members along their first axis."""
    pairs = list(zip(tensors, axes, strict=True))

    def member(k: int) -> list[Any]:
        return [t if axis is None else t.select(axis, k) for t, axis in pairs]

    if count == 0:
        members = [t if axis is None else t.sum(axis, dtype=t.dtype) for t, axis in pairs]
        return [t.new_empty((0, *t.shape)) for t in _shapes(operation, members, sizes)]
    # Data that the members share, such as an embedding table, is not worth repeating.
    if axes[0] is not None and (whole := operation.batched(member(0))):
        repeated = [
            t.movedim(axis, 0)
            if axis is not None
            else t
            if t is None
            else t.expand(count, *t.shape)
            for t, axis in pairs
        ]
        return list(_apply(whole, repeated, sizes))
    each = list(zip(*[_apply(operation, member(k), sizes) for k in range(count)], strict=True))
    if any(t.shape != alike[0].shape for alike in each for t in alike):
        raise operation.unknown()
    return [torch.stack(alike) for alike in each]


def _in_old_batch(operation: Operation, tensors: Arrays, sizes: Sizes) -> list[torch.Tensor]:
    """Takes off one level. A tensor does not tell which it has."""
    for level in itertools.count(1):
        found = [t if t is None else private.out_of_old_batch(torch, t, level) for t in tensors]
        if counts := [len(members) for members in found if members is not None]:
            break
    axes = [None if members is None else 0 for members in found]
    tensors = [t if members is None else members for t, members in zip(tensors, found, strict=True)]
    results = _in_batch(operation, counts[0], tensors, axes, sizes)
    return [private.into_old_batch(torch, result, level) for result in results]


def _real(operation: Operation, tensors: Arrays, sizes: Sizes) -> Sequence[torch.Tensor]:
    with torch.no_grad():
        return list(operation.run(tensors, sizes))


def _by_key(function: Callable[..., Sequence[torch.Tensor]]) -> Callable[..., Any]:
    def implementation(key: str, tensors: Any, sizes: Sizes) -> Sequence[torch.Tensor]:
        operation = operation_of(upgraded(key, name_of(tensors[0].dtype)))  # it may be stored
        return function(operation, tensors, sizes)

    return implementation


_library.impl("run", _by_key(_real), "CompositeExplicitAutograd")
_library.impl("run", _by_key(_differentiable), "Autograd")
# Before torch.func takes a call apart, as it can then no longer run a Function.
_library.impl("run", _by_key(_differentiable), private.BEFORE_TRANSFORMS)
torch.library.register_fake(_run, _by_key(_shapes), lib=_library)


def _flatten(segments: _grouping.Segments) -> tuple[list[Any], bool]:
    arrays, is_from_offsets = _grouping._take_apart(segments)
    return list(arrays), is_from_offsets


def _flatten_with_keys(segments: _grouping.Segments) -> tuple[list[Any], bool]:
    arrays, is_from_offsets = _flatten(segments)
    keys = map(private.pytree(torch).GetAttrKey, ("_ids", "_order", "_offsets"))
    return list(zip(keys, arrays, strict=True)), is_from_offsets


private.pytree(torch).register_pytree_node(
    _grouping.Segments,
    _flatten,
    _grouping._assemble,
    serialized_type_name="segfold.Segments",
    flatten_with_keys_fn=_flatten_with_keys,
)
private.flatten_by_spec(_grouping.Segments, lambda segments: _flatten(segments)[0])

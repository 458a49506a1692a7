"""Operations under JAX's tracers, as two primitives.

`segfold` is a call, which XLA runs through jax.ffi. Its derivative is `segfold_tangent`, which is
linear in the tangents. Reverse mode transposes that, to the Operation's own backward() with what
was saved for it. Anything else expands it to the Operation's tangent().
"""

import dataclasses
import functools
import hashlib
import importlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, xla

from segfold import _grouping, _native
from segfold._frameworks import check_readable, name_of
from segfold._jax_arrays import Jax
from segfold._operations import FLOATS, MOST, Arrays, Operation, Positions, Sizes, apply
from segfold._schemas import SCHEMAS
from segfold._stock import Given
from segfold._stock_operation import stock_of

_KIT = Jax(jax)
_KIT.check_release()

jax.tree_util.register_pytree_node(
    _grouping.Segments,
    _grouping._take_apart,
    lambda flag, arrays: _grouping._assemble(arrays, flag),
)


@functools.cache
def _register() -> None:
    """Only once something is traced, so that real arrays never depend on XLA's interface."""
    for target, platform, handler in _native.xla_handlers():
        jax.ffi.register_ffi_target(target, handler, platform=platform)


def _stock(name: str, options: Given, arrays: Arrays, sizes: Sizes) -> Sequence[jax.Array]:
    ids: Any = dict(zip(SCHEMAS[name].slots, arrays, strict=True)).get("ids")
    is_open = not sizes and "num_segments" in SCHEMAS[name].keywords
    if is_open and not isinstance(ids, jax.core.Tracer) and "int" in name_of(ids.dtype):
        sizes = [_native.count_segments(ids)]
    return _apply(stock_of(name, options), arrays, sizes)


def _apply(operation: Operation, arrays: Arrays, sizes: Sizes) -> Sequence[jax.Array]:
    _register()
    named = zip(operation.array_names, arrays, strict=True)
    arrays = [_as_array(operation.name, name, array) for name, array in named]
    layout = operation.layout(arrays, sizes)
    if any(None in shape for shape, _ in layout.results):
        raise operation.unknown()
    try:
        results = tuple((shape, _KIT.exact_type(kind)) for shape, kind in layout.results)
    except TypeError as error:
        raise TypeError(f"{operation.name}: the result {error}") from None
    present = tuple(k for k, array in enumerate(arrays) if array is not None)
    call = _Call(operation, present, (*sizes,), (*layout.sizes,), results, _KIT.has_64_bits())
    made: Sequence[jax.Array] = _run.bind(*_alike([arrays[k] for k in present]), call=call)
    return made


def _as_array(subject: str, name: str, array: Any) -> Any:
    if array is None or isinstance(array, jax.Array):
        return array
    check_readable(subject, name, array)
    array = numpy.asarray(array)
    held = jax.dtypes.canonicalize_dtype(array.dtype)
    # Before JAX 0.8, a constant is lowered as the caller's settings have it, and not as it is.
    is_key = name in ("ids", "offsets", "indices") and array.dtype == "int64"
    if is_key and not hasattr(jax, "enable_x64") and (array.astype("int32") == array).all():
        return jax.numpy.asarray(array.astype("int32"))
    if array.dtype.kind in "iu" and held != array.dtype and (array.astype(held) != array).any():
        if name != "ids":
            raise ValueError(f"{subject}: {name} needs 64 bits, and so jax_enable_x64")
        array = array.clip(-1, MOST)  # still padding, or still too large
    return jax.numpy.asarray(array)


def _varying(array: Any) -> frozenset[Any]:
    kind = jax.typeof(array)
    return frozenset(
        kind.manual_axis_type.varying if hasattr(kind, "manual_axis_type") else kind.vma
    )


def _alike(arrays: Sequence[Any]) -> list[Any]:
    """Under shard_map, all vary over each mesh axis that one does; the gradient of that cast adds
    up the devices' shares. Outside it, each device has all of each."""
    varying = {axis for array in arrays for axis in _varying(array)}

    def cast(array: Any) -> Any:
        if any((sharding := jax.typeof(array).sharding).spec):
            reshard = getattr(jax.sharding, "reshard", None)  # JAX 0.6 has it elsewhere
            reshard = reshard or importlib.import_module("jax.experimental.shard").reshard
            array = reshard(array, _KIT.replicated(sharding))
        lacking = tuple(sorted(varying - _varying(array), key=str))
        if hasattr(jax.lax, "pcast"):
            return jax.lax.pcast(array, lacking, to="varying")
        return jax.lax.pvary(array, lacking)  # type: ignore[attr-defined,unused-ignore]

    return [cast(array) for array in arrays]


def fail_if(is_wrong: jax.Array, message: str) -> jax.Array:
    """Fails when the program runs, or gives False. The caller must use that, or XLA drops it."""
    _register()
    fail = jax.ffi.ffi_call("segfold_fail", is_wrong, vmap_method="broadcast_all")
    # Under vmap a cond would take both branches, but a loop runs only if some member needs it.
    return jax.lax.while_loop(lambda flag: flag, lambda flag: fail(flag, message=message), is_wrong)


@dataclasses.dataclass(frozen=True)
class _Call:
    """What is fixed of a call. The operands are the arrays that are present."""

    operation: Operation
    present: Positions
    sizes: tuple[int, ...]
    sizes_for_runner: tuple[int, ...]
    results: tuple[tuple[tuple[int, ...], Any], ...]
    has_x64: bool  # JAX may call the rules after the caller has left a block with 64-bit types

    def __repr__(self) -> str:
        return self.operation.name

    def arrays(self, operands: Iterable[Any]) -> Arrays:
        # JAX hands its rules some constants in a NumPy class of its own.
        given = dict(zip(self.present, map(jax.numpy.asarray, operands), strict=False))
        return [given.get(k) for k in range(len(self.operation.array_names))]

    @property
    def floats(self) -> list[int]:
        """The results that have tangents."""
        return [k for k, (_, dtype) in enumerate(self.results) if dtype.name in FLOATS]

    def types(self, operands: Sequence[Any]) -> list[Any]:
        """Of the results, on the operands' mesh, and varying as they do."""
        like = next((kind for kind in operands if not kind.sharding.mesh.empty), operands[0])
        whole = _KIT.replicated(like.sharding)
        return [
            like.update(shape=shape, dtype=dtype, weak_type=False, sharding=whole)
            for shape, dtype in self.results
        ]


@dataclasses.dataclass(frozen=True)
class _Derivative:
    """Its operands are the call's, the saved results of `trained`, and the wanted arrays' tangents.
    Its results are the tangents of the call's floats."""

    trained: Operation
    saved: Positions
    wanted: Positions

    def __repr__(self) -> str:
        return str(self.wanted)


_run, _tangent = Primitive("segfold"), Primitive("segfold_tangent")


def _as_when_called(rule: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(rule)
    def within(*arguments: Any, call: _Call, **more: Any) -> Any:
        with _KIT.exact(call.has_x64):
            return rule(*arguments, call=call, **more)

    return within


def _lower(context: Any, *operands: Any, call: _Call) -> Any:
    runner = hashlib.sha256(call.operation.key.encode()).hexdigest()
    _native.remember_for_xla(runner, call.operation.runner)
    slots = numpy.full(len(call.operation.array_names), -1, "int64")
    slots[[*call.present]] = range(len(operands))
    sizes = numpy.array(call.sizes_for_runner, "int64")
    lower = jax.ffi.ffi_lowering("segfold_run")
    return lower(context, *operands, runner=runner, slots=slots, sizes=sizes)


def _run_in_turn(operands: Sequence[Any], axes: Sequence[Any], call: _Call) -> tuple[Any, Any]:
    batched = {
        k: jax.numpy.moveaxis(operands[k], axis, 0)
        for k, axis in enumerate(axes)
        if axis is not None
    }

    def member(own: Mapping[int, Any]) -> Any:
        return _run.bind(*[own.get(k, shared) for k, shared in enumerate(operands)], call=call)

    return jax.lax.map(member, batched), [0] * len(call.results)


def _differentiate(operands: Sequence[Any], tangents: Any, call: _Call) -> tuple[Any, Any]:
    moved = {k: t for k, t in zip(call.present, tangents, strict=True) if not _is_zero(t)}
    arrays, wanted = call.arrays(operands), (*moved,)
    if not (moved and call.floats):
        results, found = _run.bind(*operands, call=call), {}
    else:
        trained, saved = call.operation.for_training(arrays, call.sizes, wanted)
        results = apply(trained, arrays, call.sizes)
        given = [*operands, *[results[k] for k in saved], *moved.values()]
        made = _tangent.bind(*given, call=call, derivative=_Derivative(trained, saved, wanted))
        results, found = results[: len(call.results)], dict(zip(call.floats, made, strict=True))
    return results, [
        found[k] if k in found else ad.Zero(jax.typeof(result).to_tangent_aval())
        for k, result in enumerate(results)
    ]


def _transpose_run(cotangents: Sequence[Any], *operands: Any, call: _Call) -> list[Any]:
    pairs = list(zip(call.present, operands, strict=True))
    wanted = tuple(k for k, operand in pairs if ad.is_undefined_primal(operand))
    arrays = call.arrays(ad.zeros_like_aval(x.aval) if k in wanted else x for k, x in pairs)
    if not call.operation.is_linear(arrays, wanted):
        names = " and ".join(call.operation.array_names[k] for k in wanted)
        raise TypeError(f"{call.operation.name}: it is not linear in {names}, so has no transpose")
    seeds = {k: cotangents[k] for k in call.floats}
    found = _gradients(call, _Derivative(call.operation, (), wanted), arrays, [], seeds)
    return [found.get(k) for k in call.present]


def _transpose_tangent(
    cotangents: Sequence[Any], *operands: Any, call: _Call, derivative: _Derivative
) -> list[Any]:
    fixed = operands[: -len(derivative.wanted)]
    seeds = dict(zip(call.floats, cotangents, strict=True))
    found = _gradients(call, derivative, call.arrays(fixed), fixed[len(call.present) :], seeds)
    return [None] * len(fixed) + [
        found.get(k) if ad.is_undefined_primal(tangent) else None
        for k, tangent in zip(derivative.wanted, operands[len(fixed) :], strict=True)
    ]


def _gradients(
    call: _Call, derivative: _Derivative, arrays: Arrays, saved: Any, seeds: Mapping[int, Any]
) -> dict[int, Any]:
    seeds = {k: jax.numpy.asarray(seed) for k, seed in seeds.items() if not _is_zero(seed)}
    if not seeds:
        return {}
    saved = dict(zip(derivative.saved, map(jax.numpy.asarray, saved), strict=True))
    found = derivative.trained.backward(arrays, call.sizes, saved, seeds, derivative.wanted)
    return dict(zip(derivative.wanted, found, strict=True))


@_as_when_called
def _expand(*operands: Any, call: _Call, derivative: _Derivative) -> list[Any]:
    moved = map(jax.numpy.asarray, operands[-len(derivative.wanted) :])
    tangents = dict(zip(derivative.wanted, moved, strict=True))
    found = call.operation.tangent(call.arrays(operands), call.sizes, tangents)
    types = call.types([jax.typeof(operand) for operand in operands])
    return [ad.zeros_like_aval(types[k]) if found[k] is None else found[k] for k in call.floats]


def _expand_in_batch(operands: Sequence[Any], axes: Any, **fixed: Any) -> tuple[Any, Any]:
    results = jax.vmap(functools.partial(_expand, **fixed), tuple(axes))(*operands)
    return results, [0] * len(results)


def _expand_along(operands: Sequence[Any], tangents: Sequence[Any], **fixed: Any) -> Any:
    moved = {k: tangent for k, tangent in enumerate(tangents) if not _is_zero(tangent)}

    def expand(own: Mapping[int, Any]) -> Any:
        return _expand(*[own.get(k, operand) for k, operand in enumerate(operands)], **fixed)

    return jax.jvp(expand, [{k: operands[k] for k in moved}], [moved])


def _types_of_tangents(*operands: Any, call: _Call, derivative: _Derivative) -> list[Any]:
    types = call.types(operands)
    return [types[k] for k in call.floats]


def _is_zero(tangent: Any) -> bool:
    return isinstance(tangent, ad.Zero) or name_of(tangent.dtype) not in FLOATS


_run.multiple_results = _tangent.multiple_results = True

_run.def_impl(_as_when_called(functools.partial(xla.apply_primitive, _run)))
_run.def_abstract_eval(lambda *operands, call: call.types(operands))
mlir.register_lowering(_run, _lower)
batching.primitive_batchers[_run] = _as_when_called(_run_in_turn)
ad.primitive_jvps[_run] = _as_when_called(_differentiate)
ad.primitive_transposes[_run] = _as_when_called(_transpose_run)

_tangent.def_impl(_expand)
_tangent.def_abstract_eval(_types_of_tangents)
mlir.register_lowering(_tangent, mlir.lower_fun(_expand))
batching.primitive_batchers[_tangent] = _as_when_called(_expand_in_batch)
ad.primitive_jvps[_tangent] = _as_when_called(_expand_along)
ad.primitive_transposes[_tangent] = _as_when_called(_transpose_tangent)

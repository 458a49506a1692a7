"""Operations under JAX's tracers: a call through jax.ffi, inside a custom_vjp."""

import functools
import hashlib
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy

from segfold import _grouping, _native, _operations
from segfold._frameworks import check_readable, name_of
from segfold._jax_arrays import Jax
from segfold._operations import Arrays, Operation, Sizes
from segfold._schemas import SCHEMAS
from segfold._stock import Given
from segfold._stock_operation import key_of

_TARGET = "segfold_run"

jax.tree_util.register_pytree_node(
    _grouping.Segments,
    _grouping._take_apart,
    lambda flag, arrays: _grouping._assemble(arrays, flag),
)


@functools.cache
def _register() -> None:
    """Only once something is traced, so that real arrays never depend on XLA's interface."""
    for platform, handler in _native.xla_handlers().items():
        jax.ffi.register_ffi_target(_TARGET, handler, platform=platform)


def _as_array(subject: str, name: str, array: Any) -> Any:
    if array is None or isinstance(array, jax.Array):
        return array
    check_readable(subject, name, array)
    array = numpy.asarray(array)
    held = jax.dtypes.canonicalize_dtype(array.dtype)
    if array.dtype.kind in "iu" and held != array.dtype and (array.astype(held) != array).any():
        if name != "ids":
            raise ValueError(f"{subject}: {name} needs 64 bits, and so jax_enable_x64")
        array = numpy.where(array.astype(held) == array, array, _operations.MOST)  # still dropped
    return jax.numpy.asarray(array)


def _call(operation: Operation, arrays: Arrays, sizes: Sizes) -> tuple[jax.Array, ...]:
    _register()
    layout = operation.layout(arrays, sizes)
    if any(None in shape for shape, _ in layout.results):
        raise operation.unknown()
    try:
        results = [jax.ShapeDtypeStruct(s, Jax(jax).exact_type(t)) for s, t in layout.results]
    except TypeError as error:
        raise TypeError(f"{operation.name}: the result {error}") from None
    runner = hashlib.sha256(operation.key.encode()).hexdigest()
    _native.remember_for_xla(runner, operation.runner)
    present = numpy.array([array is not None for array in arrays])
    call = jax.ffi.ffi_call(_TARGET, results, vmap_method="sequential")
    return tuple(
        call(
            *[array for array in arrays if array is not None],
            runner=runner,
            slots=numpy.where(present, present.cumsum() - 1, -1),
            sizes=numpy.array(layout.sizes, "int64"),
        )
    )


def _stock(name: str, options: Given, arrays: Arrays, sizes: Sizes) -> Sequence[jax.Array]:
    ids: Any = dict(zip(SCHEMAS[name].slots, arrays, strict=True)).get("ids")
    is_open = not sizes and "num_segments" in SCHEMAS[name].keywords
    if is_open and not isinstance(ids, jax.core.Tracer) and "int" in name_of(ids.dtype):
        sizes = [_native.count_segments(ids)]
    return _apply(_operations.operation_of(key_of(name, options)), arrays, sizes)


def _apply(operation: Operation, arrays: Arrays, sizes: Sizes) -> Sequence[jax.Array]:
    # JAX may call the rules after the caller has left a block with 64-bit types.
    has_x64 = jax.enable_x64.value

    def as_now(rule: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            with jax.enable_x64(has_x64):
                return rule(*arguments)

        return call

    @jax.custom_vjp
    def call(*arrays: Any) -> tuple[jax.Array, ...]:
        return _call(operation, arrays, sizes)

    def forward(*primals: Any) -> tuple[tuple[jax.Array, ...], Any]:
        # JAX hands its rules some constants in a NumPy class of its own.
        arrays = [primal and jax.numpy.asarray(primal.value) for primal in primals]
        wanted = tuple(
            k for k, p in enumerate(primals) if p and p.perturbed and _is_float(p.value.dtype)
        )
        trained, positions = operation.for_training(arrays, sizes, wanted)
        results = _operations.apply(trained, arrays, sizes)

        def backward(arrays: Arrays, saved: Any, gradients: Sequence[Any]) -> tuple[Any, ...]:
            seeds = {
                k: jax.numpy.asarray(gradient)
                for k, gradient in enumerate(gradients)
                if not isinstance(gradient, jax.custom_derivatives.SymbolicZero)
                and _is_float(gradient.dtype)
            }
            found = {}
            if seeds and wanted:
                results = trained.backward(arrays, sizes, saved, seeds, wanted)
                found = dict(zip(wanted, results, strict=True))
            return tuple(found.get(k) for k in range(len(arrays)))

        kept = jax.tree_util.Partial(backward, arrays, {k: results[k] for k in positions})
        return tuple(results[: operation.result_count]), kept

    call.defvjp(as_now(forward), as_now(operator.call), symbolic_zeros=True)
    named = zip(operation.array_names, arrays, strict=True)
    return call(*[_as_array(operation.name, name, array) for name, array in named])


def _is_float(dtype: Any) -> bool:
    return jax.numpy.issubdtype(dtype, jax.numpy.floating)

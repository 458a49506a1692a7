"""What the frameworks' tracers see: an operation on a flat list of arrays and a list of sizes.

segfold.torch and _jax_tracing each register one entry point, which serves every Operation.
"""

import functools
import json
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from segfold import _native
from segfold._frameworks import imported, toolkit, tracing_of
from segfold._options import Array

Arrays = Sequence[Array | None]  # None for an optional one that is absent
Sizes = Sequence[Any]  # integers, which under a tracer may be symbolic
Positions = tuple[int, ...]

FLOATS = ("float16", "bfloat16", "float32", "float64")
MOST = 2**31 - 1  # rows, or segments
TRACERS = ("torch", "jax")


class Layout(NamedTuple):
    """What a call will give, from its shapes and types alone."""

    results: list[tuple[tuple[Any, ...], str]]  # each one's shape and type; see unknown()
    sizes: Sizes  # for the runner


class Operation:
    """Immutable, and made again from its key in any process."""

    key: str
    name: str  # starts messages
    array_names: Sequence[str]
    result_count: int
    runner: _native.Runner  # for XLA

    def layout(self, arrays: Arrays, sizes: Sizes) -> Layout:
        raise NotImplementedError

    def run(self, arrays: Arrays, sizes: Sizes) -> Sequence[Array]:
        """On real arrays, unseen by any framework."""
        raise NotImplementedError

    def measured(self, arrays: Arrays, sizes: Sizes) -> Sizes:
        """From real arrays, sizes that spare this call and its derivatives from finding them."""
        return sizes

    def unknown(self) -> Exception:
        """For a tracer that cannot serve a layout with None for an extent that values decide."""
        raise NotImplementedError

    def batched(self, arrays: Arrays) -> "Operation | None":
        """What does the same for many calls like this one, along a new first axis of each array."""
        return None

    def for_training(
        self, arrays: Arrays, sizes: Sizes, wanted: Positions
    ) -> tuple["Operation", Positions]:
        """What to run in its place if the wanted arrays will need gradients, and which of that
        one's results to save. They start with this one's."""
        return self, ()

    def unread(self, arrays: Arrays) -> Positions:
        """The arrays of which no derivative needs more than the shape and type."""
        return ()

    def is_linear(self, arrays: Arrays, wanted: Positions) -> bool:
        """Whether the gradients of the wanted arrays are the same whatever values those hold."""
        return False

    def tangent(
        self, arrays: Arrays, sizes: Sizes, tangents: Mapping[int, Array]
    ) -> Sequence[Array | None]:
        """Each result's tangent, given those of some arrays. None is for zeros, or for no float.
        It goes through apply(), so that it can be traced and differentiated in turn."""
        raise NotImplementedError

    def backward(
        self,
        arrays: Arrays,
        sizes: Sizes,
        saved: Mapping[int, Array],
        seeds: Mapping[int, Array],
        wanted: Positions,
    ) -> Sequence[Array | None]:
        """The wanted arrays' gradients, given those of some results. It goes through apply() too.
        Nothing need be saved if it is linear in them."""
        raise NotImplementedError


KINDS: dict[str, type[Operation]] = {}
# segfold.torch's way to run an ordinary call with few questions. It gives None for any other.
SHORTCUTS: list[Callable[[Operation, Arrays, Sizes], Sequence[Array] | None]] = []


@functools.lru_cache(maxsize=256)
def operation_of(key: str) -> Operation:
    """A key is a JSON list: a kind, and the arguments of its class."""
    kind, *arguments = json.loads(key)
    return KINDS[kind](*arguments)


def watcher(arrays: Arrays) -> Any:
    """The module for the framework that has to see a call on these, or None."""
    for name in TRACERS:
        kit = imported(name)
        if kit is not None and kit.watches(arrays):
            return tracing_of(kit)
    return None


def apply(operation: Operation, arrays: Arrays, sizes: Sizes) -> Sequence[Array]:
    """Runs it directly, unless a framework has to see the call."""
    torch = sys.modules.get("torch")
    if torch is not None and not torch.compiler.is_dynamo_compiling():
        for shortcut in SHORTCUTS:
            if (found := shortcut(operation, arrays, sizes)) is not None:
                return found
    module = watcher(arrays)
    results: Sequence[Array] = (
        operation.run(arrays, sizes) if module is None else module._apply(operation, arrays, sizes)
    )
    return results


def lacks_64_bits(arrays: Arrays) -> bool:
    """Whether the results will be JAX's, and its 64-bit types are turned off."""
    for array in arrays:
        if hasattr(array, "weak_type"):
            return not toolkit(array).has_64_bits()
    return False


def narrowed(subject: str, compute: Callable[[], Sequence[Array]]) -> Sequence[Array]:
    """For that case, computes with 64 bits and gives 32. An integer must fit."""
    kit: Any = imported("jax")
    with kit.exact():
        return [kit.narrowed(subject, result) for result in compute()]


def read_count(subject: str, name: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(type(value), "__index__"):
        raise TypeError(f"{subject}: {name} must be an integer, but is {value!r}")
    count = operator.index(value)
    if not 0 <= count <= MOST:
        raise ValueError(f"{subject}: {name} must be from 0 to the limit, {MOST}, but is {count}")
    return count

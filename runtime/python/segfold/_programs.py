"""A formula as an Operation: its shapes, its direct call and its derivatives."""

import json
import operator
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from segfold import _native
from segfold._frameworks import leader, type_name
from segfold._native import FormulaError, count_segments
from segfold._operations import (
    FLOATS,
    KINDS,
    MOST,
    Arrays,
    Layout,
    Operation,
    Positions,
    Sizes,
    apply,
    operation_of,
)
from segfold._options import Array

OPEN = -1  # a size that is left to the arrays
_DTYPE = operator.attrgetter("dtype")
_WORKER = Path(_native.__file__).with_name("libexec") / "segfold" / "segfold-kernels"

# For a program with the option bad_ids, the backend's way to check and group its arrays of ids.
GROUPERS: list[Callable[["Program", Arrays, Sizes], Arrays]] = []


class Tensor(NamedTuple):
    name: str
    shape: list[int]  # extents
    range: int  # an extent if it is an id, or else -1
    of: int  # the tensor that it is a copy or a derivative of, or else -1
    type: str


class _Measured(list[int]):
    """Every size of a call on real arrays, which have been checked against them."""


def program_of(text: str, options: Mapping[str, Any], tuned: str, *steps: str) -> "Program":
    return cast(Program, operation_of(json.dumps(["formula", text, options, tuned, *steps])))


class Program(Operation):
    """Its arrays are the inputs, and then an order and offsets for each that is an id. It has a
    size for each extent. `tuned` is the text of a tuning file, or empty. The steps are those of
    derive() in generators/formula/program.hpp."""

    name = "formula"
    runner: _native.FormulaRunner

    def __init__(self, text: str, options: Mapping[str, Any], tuned: str, *steps: str) -> None:
        self.key = json.dumps(["formula", text, options, tuned, *steps])
        self.text, self.options, self.tuned, self.steps = text, options, tuned, steps
        written = _native.Program(text.encode(errors="surrogatepass"), False)
        self.parsed = written.derived("\n".join(steps))
        self.tensors = [Tensor(*fields) for fields in self.parsed.tensors]
        self.inputs = [self.tensors[number] for number in self.parsed.inputs]
        self.results = [self.tensors[number] for number in self.parsed.results]
        self.result_count = len(self.results)
        self.ids = [tensor for tensor in self.inputs if tensor.range >= 0]
        # With their places among the inputs, and then those that are computed.
        self._all_ids: list[tuple[Tensor, int | None]] = [
            (t, self.inputs.index(t)) for t in self.ids
        ]
        self._all_ids += [(t, None) for t in self.tensors if t.range >= 0 and t not in self.ids]
        self._ranges = {tensor.range for tensor in self.tensors}
        self.extents = [extent[:3] for extent in self.parsed.extents]
        self.sizes = [extent[3] for extent in self.parsed.extents]  # that the text gives, or OPEN
        self.hints = [self.parsed.hint_for(number) for number in written.inputs]
        self.columns = [k for k, (_, _, is_column) in enumerate(self.extents) if is_column]
        self.is_written = all(step.startswith(("number", "free")) for step in steps)
        self.named = self.parsed.axes | {t.name: t.range for t in self.tensors if t.range >= 0}
        self.array_names = [tensor.name for tensor in self.inputs]
        for tensor in self.ids:
            self.array_names += f"the order of {tensor.name}", f"the offsets of {tensor.name}"
        # Those that choose the results' framework: the data, or else the ids.
        numbers = range(len(self.inputs))
        self.leading = [k for k in numbers if self.inputs[k].range < 0] or list(numbers)
        self._schedule = _native.Schedule(options.get("schedule", "").encode(errors="replace"))
        import_path = [os.fsencode(Path(folder).absolute()) for folder in sys.path]
        self.runner = _native.FormulaRunner(
            self.parsed,
            {k: v for k, v in options.items() if k not in ("bad_ids", "schedule")},
            tuned,
            self._schedule,
            os.fsencode(_WORKER),
            import_path,
        )
        self._known: dict[object, Any] = {}
        self._caller = _native.FormulaCaller(self.parsed, self.runner)

    def __reduce__(self) -> tuple[Any, ...]:
        return operation_of, (self.key,)

    def then(self, *steps: str) -> "Program":
        arguments = self.text, self.options, self.tuned, *self.steps, *steps
        program: Program = self._once(steps, program_of, *arguments)
        return program

    def layout(self, arrays: Arrays, sizes: Sizes) -> Layout:
        types = self.result_types(arrays)
        sizes = self._measure(arrays, sizes)
        for extent, size in enumerate(sizes):
            if _is_open(size):
                raise self._unknown(extent)
        shapes = [tuple([sizes[extent] for extent in result.shape]) for result in self.results]
        return Layout(list(zip(shapes, types, strict=True)), sizes)

    def run(self, arrays: Arrays, sizes: Sizes) -> Sequence[Array]:
        if "bad_ids" in self.options:
            arrays = GROUPERS[0](self, arrays, sizes)
        return self._caller.run(self, arrays, sizes)

    def explain(self, arrays: Arrays, sizes: Sizes) -> str:
        return self._caller.explain(self, arrays, sizes)

    def leader(self, arrays: Arrays) -> tuple[str, Array]:
        """The name and the array that decide the results' framework."""
        if not self.leading:
            return "", __import__("numpy").empty(0)
        first = self.leading[0]
        if hasattr(arrays[first], "__array_interface__"):
            first = self.leading[leader([arrays[k] for k in self.leading])]
        return self.array_names[first], arrays[first]

    def measured(self, arrays: Arrays, sizes: Sizes) -> Sizes:
        found: Sizes = self._caller.measure(arrays, sizes) or self._measure(arrays, sizes)
        if OPEN in found:
            self.result_types(arrays)  # refuses ids that are no integers
            found = self._count_ranges(arrays, found)
        return _Measured(found)

    def _once(self, key: object, make: Callable[..., Any], *arguments: Any) -> Any:
        known = self._known.get(key)
        if known is None:
            known = self._known[key] = make(*arguments)
        return known

    def _types(self, arrays: Arrays) -> tuple[str, ...]:
        return tuple([type_name(arrays[k], t.name) for k, t in enumerate(self.inputs)])

    def result_types(self, arrays: Sequence[Array]) -> list[str]:
        dtypes = tuple(map(_DTYPE, arrays[: len(self.inputs)]))
        types: list[str] = self._once(dtypes, self._types_given, arrays)
        return types

    def _types_given(self, arrays: Arrays) -> list[str]:
        typed = self.parsed.specialised(self._types(arrays), [])
        tensors = typed.tensors
        return [Tensor(*tensors[number]).type for number in typed.results]

    def _measure(self, arrays: Sequence[Array], given: Sizes) -> list[Any]:
        """Adds the sizes that the arrays show."""
        sizes = [*given, *[OPEN] * (len(self.extents) - len(given))]
        sources = ["the extents"] * len(sizes)
        shown = []
        for tensor, array in zip(self.inputs, arrays, strict=False):
            shape = array.shape
            if len(shape) != len(tensor.shape):
                raise FormulaError(
                    f"{tensor.name} must have rank {len(tensor.shape)}, but has rank {len(shape)}"
                )
            shown += [(tensor.name, *pair) for pair in zip(tensor.shape, shape, strict=True)]
        for tensor, offsets in zip(self.ids, arrays[len(self.inputs) + 1 :: 2], strict=True):
            if offsets is not None:
                shown.append((tensor.name, tensor.range, offsets.shape[0] - 1))
        for source, extent, size in shown:
            name, least, _ = self.extents[extent]
            if _is_open(sizes[extent]):
                sizes[extent], sources[extent] = size, source
            elif sizes[extent] != size:
                raise FormulaError(
                    f"{name} is {sizes[extent]} in {sources[extent]} but {size} in {source}"
                )
            if type(size) is int and not least <= size <= MOST:
                bound = f"at least {least}" if size < least else f"within the limit, {MOST}"
                raise FormulaError(f"{name} must be {bound}, but is {size} in {source}")
        return sizes

    def _unknown(self, extent: int) -> FormulaError:
        names = [name for name, number in self.named.items() if number == extent]
        ids = [tensor.name for tensor in self.tensors if tensor.range == extent]
        how = f"give it as Formula(..., extents={{{(ids or names)[0]!r}: n}})"
        if any(tensor.range == extent for tensor in self.ids):
            how += f", or pass {ids[0]} as Segments(ids, n)"
        why = ", and under a tracer it cannot default to the largest id + 1" if ids else ""
        return FormulaError(f"no input shows {self.extents[extent][0]}{why}; {how}")

    def _count_ranges(self, arrays: Arrays, given: Sizes) -> list[int]:
        """An open range is the largest id + 1. A computed id takes a call of its own, with the
        ranges that are known by then."""
        counted = list(given)
        for extent, size in enumerate(given):
            if size == OPEN:
                if extent not in self._ranges:
                    raise self._unknown(extent)
                counted[extent] = self.extents[extent][1]
        for tensor, position in self._all_ids:
            if given[tensor.range] != OPEN:
                continue
            if position is not None:
                values = arrays[position]
            else:
                numbers = [step for step in self.steps if step.startswith("number")]
                options = {**self.options, "drop_large_ids": True}
                alone = program_of(self.text, options, "", *numbers, f"ids {tensor.name}")
                (values,) = alone.run(alone._arrays_of(self, arrays, []), counted)
            counted[tensor.range] = max(counted[tensor.range], count_segments(values))
        return counted

    def _arrays_of(self, other: "Program", arrays: Arrays, more: Sequence[Array]) -> Arrays:
        """From those of a call of one that has the same text, and the inputs that follow its."""
        count = len(other.inputs)
        return [*[*arrays[:count], *more][: len(self.inputs)], *arrays[count:]]

    def for_training(
        self, arrays: Arrays, sizes: Sizes, wanted: Positions
    ) -> tuple[Operation, Positions]:
        """A derivative saves nothing: its own takes what it took."""
        if not (wanted and self.is_written):
            return self, ()
        if type(sizes) is not _Measured:
            sizes = [size if type(size) is int else 0 for size in self._measure(arrays, sizes)]
        key = (
            wanted,
            *map(_DTYPE, arrays[: len(self.inputs)]),
            *map(sizes.__getitem__, self.columns),
        )
        trained, saved = self._once(key, self._plan_training, arrays, sizes, wanted)
        return trained, saved

    def _plan_training(
        self, arrays: Arrays, sizes: Sizes, wanted: Positions
    ) -> tuple[Operation, Positions]:
        types = self._types(arrays)
        columns = [max(size, 0) if k in self.columns else 0 for k, size in enumerate(sizes)]
        typed = self.parsed.specialised(types, columns)
        kinds = {tensor.name: tensor.type for tensor in map(Tensor._make, typed.tensors)}
        # Without x64, JAX has no 64 bits to save a value in.
        names = [
            name
            for name in typed.worth_saving(_words(self.inputs, wanted), self._schedule)
            if not kinds[name].endswith("64") or "float64" in types
        ]
        trained = self.then(f"saving {' '.join(names)}")
        saved = tuple(k for k, result in enumerate(trained.results) if result.name in names)
        return trained if trained.result_count > self.result_count else self, saved

    def _origin(self) -> "Program":
        """Without what it saves. That is only a faster way to values that follow from the inputs,
        so derivatives pass through those, and none through it."""
        if not (self.steps and self.steps[-1].startswith("saving")):
            return self
        return program_of(self.text, self.options, self.tuned, *self.steps[:-1])

    def _is_moved(self, position: int) -> bool:
        tensor = self.inputs[position]
        return tensor.of < 0 or self.tensors[tensor.of].name != tensor.name

    def is_linear(self, arrays: Arrays, wanted: Positions) -> bool:
        origin, types = self._origin(), self._types(arrays)
        results = origin.result_types(arrays)
        floats = [k for k, kind in enumerate(results) if kind in FLOATS]
        step = f"gradient {_words(self.inputs, wanted)} / {_words(self.results, floats)}"
        typed = origin.parsed.derived(step).specialised([*types, *[results[k] for k in floats]], [])
        return not {typed.inputs[k] for k in wanted} & {*typed.inputs_read()}

    def tangent(
        self, arrays: Arrays, sizes: Sizes, tangents: Mapping[int, Array]
    ) -> Sequence[Array | None]:
        origin, moved = self._origin(), [k for k in tangents if self._is_moved(k)]
        floats = [k for k, kind in enumerate(origin.result_types(arrays)) if kind in FLOATS]
        found = {}
        if moved and floats:
            step = f"tangent {_words(self.inputs, moved)} / {_words(self.results, floats)}"
            program, more = origin.then(step), [tangents[k] for k in moved]
            results = apply(program, program._arrays_of(self, arrays, more), sizes)
            found = dict(zip(floats, results, strict=True))
        return [found.get(k) for k in range(self.result_count)]

    def backward(
        self,
        arrays: Arrays,
        sizes: Sizes,
        saved: Mapping[int, Array],
        seeds: Mapping[int, Array],
        wanted: Positions,
    ) -> Sequence[Array | None]:
        key = tuple(saved), tuple(seeds), wanted
        gradient, seeded, moved = self._once(key, self._plan_gradient, *key)
        if gradient is None:
            return [None] * len(wanted)
        more = [*saved.values(), *map(seeds.__getitem__, seeded)]
        results = apply(gradient, gradient._arrays_of(self, arrays, more), sizes)
        if moved == wanted:
            return results
        return [results[moved.index(k)] if k in moved else None for k in wanted]

    def _plan_gradient(
        self, saved: Positions, seeds: Positions, wanted: Positions
    ) -> tuple["Program | None", list[int], Positions]:
        """With the results whose gradients it takes, and the inputs whose gradients it gives."""
        origin, moved = self._origin(), tuple(filter(self._is_moved, wanted))
        seeded = [k for k in seeds if k < origin.result_count]
        lists = _words(self.inputs, moved), *[_words(self.results, k) for k in (seeded, saved)]
        gradient = origin.then("gradient " + " / ".join(lists)) if moved and seeded else None
        return gradient, seeded, moved


def _words(tensors: Sequence[Tensor], positions: Iterable[int]) -> str:
    return " ".join([tensors[k].name for k in positions])


KINDS["formula"] = Program


def _is_open(size: Any) -> bool:
    return type(size) is int and size == OPEN


# torch.compile runs these two as it traces, and keeps what they give.


def stretches_of(key: str, types: tuple[str, ...], position: int) -> tuple[int, ...]:
    """For an input that is a whole number, the least value of each stretch of the same types."""
    program = cast(Program, operation_of(key))
    number = program.parsed.inputs[position]
    return tuple(program._once((types, position), program.parsed.stretches, types, number))


def with_steps(key: str, *steps: str) -> Program:
    return cast(Program, operation_of(key)).then(*steps)

"""Formula: the public face of a Program."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import NoneType
from typing import Any

from segfold import _native
from segfold._columns import check_paired, labels_of
from segfold._frameworks import leader, toolkit, type_name
from segfold._grouping import Segments
from segfold._inputs import as_array, is_literal
from segfold._native import FormulaError, Tuning
from segfold._operations import Arrays, apply, lacks_64_bits, narrowed, read_count, watcher
from segfold._options import Array
from segfold._programs import OPEN, Program, program_of, stretches_of, with_steps

# By name, as PyTorch's symbolic numbers are among them.
_NUMBERS = {"bool": "bool", "int": "int64", "float": "float64"}
_NUMBERS |= {"SymInt": "int64", "SymFloat": "float64"}
_AS_THEY_ARE = (*_NUMBERS, "ndarray", "Tensor", "Parameter", "Segments")
# Between these, float32 rounds to neither 0 nor infinity.
_TINY, _HUGE = 2.0**-150, (2 - 2**-24) * 2**127


class Formula:
    """A computation in index notation, as fused kernels. docs/formulas.md has the language.

        >>> conv = Formula("out[dst[e], f] = sum(w[e] * x[src[e], f])")
        >>> y = conv(x=x, w=w, src=src, dst=dst)

    The text is checked here, and a mistake raises FormulaError. The first call for a set of types
    compiles, which needs segfold[compile], or reads the cache.

    extents: The lengths of axes and the ranges of ids, by name, where no input shows them. None
        keeps a width from being built into the kernels, so that a new one compiles nothing.
    drop_large_ids: An id past its range is padding, and no error.
    schedule: How it is to run, as text or a Path. docs/tuning.md has the language.
    threads, deterministic, validate, tuning: See segfold.Options.
    """

    def __init__(
        self,
        text: str,
        *,
        extents: Mapping[str, int | None] | None = None,
        drop_large_ids: bool = False,
        schedule: str | os.PathLike[str] | None = None,
        threads: int | None = None,
        deterministic: bool = True,
        validate: bool = False,
        tuning: Tuning | None = None,
    ) -> None:
        if not isinstance(text, str):
            raise TypeError(f"Formula: text must be a str, but is {type(text).__name__}")
        if not isinstance(extents, (Mapping, NoneType)):
            raise TypeError(f"Formula: extents must be a dict, but is {type(extents).__name__}")
        if not isinstance(tuning, (Tuning, NoneType)):
            raise TypeError(f"Formula: tuning must be a Tuning, but is {type(tuning).__name__}")
        extents = {str(name): size for name, size in (extents or {}).items()}
        text = with_axes(text, extents)
        parsed = _native.Program(text.encode(errors="surrogatepass"), True)
        if not isinstance(schedule, (str, os.PathLike, NoneType)):
            raise TypeError(f"Formula: schedule must be a str, but is {type(schedule).__name__}")
        if schedule is not None and tuning is not None:
            raise ValueError("Formula: give a schedule or a tuning, but not both")
        if isinstance(schedule, os.PathLike):
            schedule = Path(schedule).read_text(encoding="utf-8")
        if schedule is None and tuning is None and os.environ.get("SEGFOLD_TUNING"):
            tuning = Tuning(os.environ["SEGFOLD_TUNING"])
        options: dict[str, Any] = {
            "threads": None if threads is None else read_count("Formula", "threads", threads),
            "deterministic": bool(deterministic),
            "validate": bool(validate),
        }
        if drop_large_ids:
            options["drop_large_ids"] = True
        if schedule:
            options["schedule"] = schedule
        tuned = _native.entries_for(parsed, tuning) if tuning else ""
        self._program = program_of(text, options, tuned)
        self._sizes = list(self._program.sizes)
        self._give(extents)

    def with_extents(self, /, **extents: int | None) -> "Formula":
        """The same formula with these extents too, for one call or many. It shares the kernels."""
        formula = Formula.__new__(Formula)
        formula._program, formula._sizes = self._program, list(self._sizes)
        program = self._program
        if any(name not in program.named for name in extents):
            text = with_axes(program.text, extents)
            formula._program = program_of(text, program.options, program.tuned, *program.steps)
            formula._sizes = list(formula._program.sizes)
            sizes = {name: self._sizes[extent] for name, extent in program.named.items()}
            formula._give({name: size for name, size in sizes.items() if size != OPEN})
        formula._give(extents)
        return formula

    def _give(self, extents: Mapping[str, Any]) -> None:
        program = self._program
        seen: dict[int, Any] = {}
        for name, given in extents.items():
            extent = (
                program.named[name] if name in program.named else program.parsed.find_extent(name)
            )
            title, least, is_width = program.extents[extent]
            if given is None:
                self._sizes[extent] = seen.get(extent, program.sizes[extent])
                if is_width:
                    self._program = with_steps(self._program.key, f"free {name}")
                continue
            size = given
            if type(given).__name__ != "SymInt":
                size = read_count("Formula", f"the extent of {name}", given)
            other = seen.get(extent, program.sizes[extent])
            if other != OPEN and other != size:
                raise FormulaError(f"{title} is given as both {other} and {size}")
            if least > 0 and size < least:
                raise FormulaError(f"{title} must be at least {least}, but is given as {size}")
            self._sizes[extent] = seen[extent] = size

    def __call__(self, /, **inputs: Array | Segments | float) -> Any:
        """The result, or a tuple of several. An id may be a Segments, and a rank-0 input a number.

        Results are in the inputs' framework, on their device and current stream.
        """
        program, arrays = self._call(inputs)
        # torch.compile may have made any of them a symbol.
        sizes = [OPEN if size == OPEN else size for size in self._sizes]
        if lacks_64_bits(arrays) and any("int64" in kind for kind in program.result_types(arrays)):
            results = narrowed("formula", lambda: apply(program, arrays, sizes))
        else:
            results = apply(program, arrays, sizes)
        return results[0] if len(results) == 1 else tuple(results)

    def explain(self, /, **inputs: Array | Segments | float) -> str:
        """The stages that this call would run, what each stores and costs, and the scratch. Then,
        after an empty line, the schedule that it has."""
        program, arrays = self._call(inputs)
        arrays = [
            array.detach() if getattr(array, "requires_grad", False) else array  # type: ignore[union-attr]
            for array in arrays
        ]
        return program.explain(arrays, self._sizes)

    def tune(
        self,
        budget: float = 60,
        gradient: Sequence[str] | None = None,
        file: str | os.PathLike[str] | None = None,
        /,
        **inputs: Array | Segments | float,
    ) -> "Formula":
        """The same formula, with the schedule that was fastest for this call in `budget` seconds.

        The call includes the gradient by the inputs in `gradient`, which by default are those that
        require one. The result is also added to the tuning `file`, if one is given.
        """
        from segfold._tune import tuned_entries

        program, arrays = self._call(inputs)
        if not program.is_written:
            raise FormulaError("a derivative is tuned with its formula: tune(budget, [names])")
        if gradient is None:
            gradient = [name for name, x in inputs.items() if getattr(x, "requires_grad", False)]
        gradient = [gradient] if isinstance(gradient, str) else [*gradient]
        if gradient:
            self.gradient(*gradient)  # which refuses what has none
        numbers = {name: x for name, x in inputs.items() if type(x) in (bool, int, float)}
        tuned = tuned_entries(program, arrays, self._sizes, numbers, gradient, budget, file)
        options = {key: value for key, value in program.options.items() if key != "schedule"}
        formula = Formula.__new__(Formula)
        formula._program = program_of(program.text, options, tuned, *self._program.steps)
        formula._sizes = self._sizes
        return formula

    def gradient(self, *names: str) -> "Formula":
        """The formula for d_NAME of each of these inputs. It takes the same inputs as this one,
        and d_RESULT for each result that they move."""
        return self._derivative("gradient", names)

    def tangent(self, *names: str) -> "Formula":
        """The formula for t_RESULT of each float result: how it moves as these inputs do. It takes
        the same inputs as this one, and t_NAME for each of these."""
        return self._derivative("tangent", names)

    def _derivative(self, mode: str, names: tuple[str, ...]) -> "Formula":
        for name in names:
            if name not in [tensor.name for tensor in self._program.inputs]:
                raise FormulaError(f"the formula has no input called {str(name)!r}")
        formula = Formula.__new__(Formula)
        formula._program, formula._sizes = self._program.then(" ".join([mode, *names])), self._sizes
        return formula

    def __str__(self) -> str:
        return str(self._program.parsed)

    def __repr__(self) -> str:
        return f"Formula({str(self)!r})"

    def _call(self, inputs: dict[str, Any]) -> tuple[Program, Arrays]:
        """What to run, and its arrays. torch.compile traces this, so it calls nothing native."""
        tensors = self._program.inputs
        names = self._program.array_names[: len(tensors)]
        if {*inputs} != {*names}:
            hints = dict(zip(names, self._program.hints, strict=False))
            faults = [f"{n} is missing{hints.get(n, '')}" for n in names if n not in inputs]
            faults += [f"{name} is not one of them" for name in inputs if name not in names]
            raise TypeError(f"formula: its inputs are {', '.join(names)}, but {', '.join(faults)}")
        if any(_kind_of(value) not in _AS_THEY_ARE for value in inputs.values()):
            inputs = self._read(inputs)
        arrays: list[Any] = []
        groups, numbers = [], []
        for tensor in tensors:
            value, group = inputs[tensor.name], [None, None]
            if isinstance(value, Segments):
                if tensor.range < 0:
                    raise TypeError(f"formula: {tensor.name} is no id, so it cannot be a Segments")
                if value._is_from_offsets and len(tensor.shape) == 1:
                    value = value._for_rows(self._length(tensor.shape[0], inputs), tensor.name)
                value, group = value._ids, [value._order, value._offsets]
            elif not _is_array(value) or _is_weak(value):
                numbers.append(len(arrays))
            arrays.append(value)
            if tensor.range >= 0:
                groups += group
        program = self._take_numbers(arrays, numbers) if numbers else self._program
        return program, arrays + groups

    def _read(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """With lists, columns and other libraries' tensors as arrays."""
        read, axes, like = dict(inputs), [], None
        for tensor in self._program.inputs:
            name, value = tensor.name, inputs[tensor.name]
            axes += [(name, *pair) for pair in zip(tensor.shape, labels_of(value))]  # noqa: B905
            if _kind_of(value) not in _AS_THEY_ARE:
                read[name] = as_array("formula", name, value, tensor.range >= 0)
            if like is None and read[name] is value and hasattr(value, "dtype"):
                like = value
        check_paired("formula", axes)
        for name, value in inputs.items():
            if like is not None and read[name] is not value and is_literal(value):
                read[name] = toolkit(like).adopt(like, read[name])
        return read

    def _length(self, extent: int, inputs: dict[str, Any]) -> Any:
        """What the extents or another input say, or None."""
        for tensor in self._program.inputs:
            value = inputs[tensor.name]
            if isinstance(value, Segments) and not value._is_from_offsets:
                value = value._ids
            for axis, size in zip(tensor.shape, getattr(value, "shape", ())):  # noqa: B905
                if axis == extent:
                    return size
        return None if self._sizes[extent] == OPEN else self._sizes[extent]

    def _take_numbers(self, values: list[Any], numbers: list[int]) -> Program:
        """Makes each an array, and returns the Program in which it is typed as a literal. Values
        that would give the same types share one. jax.jit has made its numbers arrays already."""
        program, given = self._program, list(values)
        others = [k for k in range(len(values)) if k not in numbers]
        traced = [k for k in numbers if _is_array(values[k])]
        arrays = [values[k] for k in program.leading if k in others]
        arrays = arrays or [values[k] for k in others + traced] or [__import__("numpy").empty(0)]
        like = arrays[leader(arrays)]
        for k in numbers:
            kind = _kind_of(values[k])
            if kind in _NUMBERS:
                values[k] = toolkit(like).scalar(like, values[k], _NUMBERS[kind])
            elif k not in traced:
                raise TypeError(
                    f"formula: {program.array_names[k]} must be a NumPy, PyTorch, JAX or CuPy "
                    f"array, or a number, but is {kind}"
                )
        watcher(values)  # which tells torch.compile what it is to run, and not trace
        types = tuple([type_name(value, program.array_names[k]) for k, value in enumerate(values)])
        steps = []
        for k in numbers:
            if program.inputs[k].of >= 0 or types[k] == "bool":
                continue
            value = 1 if k in traced else given[k]
            if "int" in types[k]:
                literal = str(_last_up_to(stretches_of(program.key, types, k), value))
            else:
                size = abs(value)
                literal = "1e300" if 0 < size <= _TINY or _HUGE <= size < math.inf else "1.0"
            steps.append(f"number {program.array_names[k]} {literal}")
        return with_steps(program.key, *steps)


def with_axes(text: str, extents: Mapping[str, Any]) -> str:
    """A name that the extents give is an axis."""
    if not extents:
        return text
    return text + _native.axis_line(text.encode(errors="surrogatepass"), [*extents])


def _kind_of(value: Any) -> str:
    """Its class's name, which older releases of PyTorch cannot trace for a number."""
    if type(value) is float or type(value) is int:
        return "float" if type(value) is float else "int"
    return type(value).__name__


def _is_array(value: Any) -> bool:
    return _kind_of(value) not in _NUMBERS and hasattr(value, "dtype")


def _is_weak(array: Any) -> bool:
    """Whether jax.jit has made it of a Python number."""
    return getattr(array, "weak_type", False) and array.ndim == 0


def _last_up_to(starts: tuple[int, ...], value: int) -> int:
    for start in starts[:0:-1]:
        if start <= value:
            return start
    return starts[0]

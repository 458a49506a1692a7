"""A formula that is being written from PyTorch's operators: its axes, its values and its text."""

import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from segfold._frameworks import name_of

_LONGEST_EXPRESSION = 160  # characters; a longer one gets a statement
_HALVES = (torch.float16, torch.bfloat16)


class UnfitError(Exception):
    """No formula is known to mean the same."""


def require(condition: object) -> None:
    if not condition:
        raise UnfitError


def is_same(a: Any, b: Any) -> bool:
    """Of sizes, whatever values their symbols take. It adds no guard."""
    return bool(statically_known_true(a == b))


class Axis:
    """A tensor's dimension. It is a product of *atoms*, which are the formula's axes, so a view
    that splits or joins dimensions changes no subscript. One of size 1 has no atom."""

    def __init__(self, size: Any) -> None:
        self.size = size
        self.parts: list[Axis] | None = [] if is_same(size, 1) else None
        self.letters = "fghcdabuvw"
        self.is_whole = False  # a subscript of it is an id or arithmetic, so it cannot be split

    def atoms(self) -> list["Axis"]:
        return [self] if self.parts is None else atoms_of(self.parts)

    def whole(self, letters: str = "") -> "Axis":
        require(len(atoms := self.atoms()) == 1)
        atoms[0].is_whole, atoms[0].letters = True, letters or atoms[0].letters
        return self


def atoms_of(axes: Iterable[Axis]) -> list[Axis]:
    return [atom for axis in axes for atom in axis.atoms()]


def match(first: Sequence[Axis], second: Sequence[Axis]) -> None:
    """Gives both the same atoms."""
    while (first := atoms_of(first)) and (second := atoms_of(second)):
        a, b = first[0], second[0]
        if not is_same(a.size, b.size):
            a, b = (a, b) if is_same(a.size % b.size, 0) else (b, a)
            require(is_same(a.size % b.size, 0) and not a.is_whole)
            a.parts = [Axis(b.size), Axis(a.size // b.size)]
            continue
        if a is not b:
            a.is_whole |= b.is_whole
            a.letters, b.parts = min(a.letters, b.letters, key=len), [a]
        first, second = first[1:], second[1:]
    require(not first and not atoms_of(second))


@dataclasses.dataclass
class Value:
    """A tensor, as the text of one element."""

    axes: list[Axis]
    dtype: torch.dtype
    at: Callable[[Sequence[str]], str]  # of a subscript for each axis
    name: str = ""  # if it is just a tensor of the formula, whose atoms are in this order
    number: float | None = None  # if every element is this
    # If it is an input under views: that one, and its dimension for each axis, or None.
    source: tuple["Input", list[int | None]] | None = None
    # If it is gathered rows, or a sum or a difference of such: each with its sign.
    summands: list[tuple[str, "Value"]] = dataclasses.field(default_factory=list)
    pieces: list["Value"] = dataclasses.field(default_factory=list)  # of a cat along its last axis

    @property
    def shape(self) -> list[Any]:
        return [axis.size for axis in self.axes]


@dataclasses.dataclass
class Input:
    origin: Any  # what the graph has
    stem: str
    dtype: torch.dtype
    axes: list[Axis]
    window: tuple[int, int, int] | None = None  # the arguments of narrow()
    bad_ids: str = ""  # of an id: what one below 0 does, which is "raise", "wrap" or "pad"
    range: Axis | None = None
    name: str = ""


def literal(number: Any) -> str:
    if isinstance(number, float) and not math.isfinite(number):
        return f"({number}())"
    require(isinstance(number, float) or (isinstance(number, int) and abs(number) < 2**63))
    return f"({number!r})"


def cast(text: str, dtype: torch.dtype) -> str:
    return f"{name_of(dtype)}({text})"


def rounded(text: str, dtype: torch.dtype, computed: torch.dtype | None = None) -> str:
    """As PyTorch stores it. A formula would keep a half type in float32."""
    return cast(text, dtype) if dtype in _HALVES or computed not in (None, dtype) else f"({text})"


class Draft:
    """Until the end a subscript is a number in braces, as its axis may yet be split, and a name is
    @ and a number, as it may never be read."""

    def __init__(self) -> None:
        self.inputs: dict[Hashable, Input] = {}
        self.stem = "t"  # for the names of statements
        self._statements: dict[str, str] = {}
        self._subscripts: list[Axis] = []
        self._stems: dict[str, str] = {}
        self._taken = {"return", "True", "False"}

    def _name(self, stem: str) -> str:
        self._stems[name := f"@{len(self._stems)}"] = stem
        return name

    def _fresh(self, stems: Iterable[str]) -> str:
        names = (f"{stem}{k if k > 1 else ''}" for k in itertools.count(1) for stem in stems)
        self._taken.add(name := next(name for name in names if name not in self._taken))
        return name

    def subscripts(self, axes: Iterable[Axis]) -> list[str]:
        made = []
        for axis in axes:
            made.append(f"{{{len(self._subscripts)}}}")
            self._subscripts.append(axis)
        return made

    def named(self, name: str, axes: list[Axis], dtype: torch.dtype) -> Value:
        def at(subscripts: Sequence[str]) -> str:
            kept = [each for each, axis in zip(subscripts, axes, strict=True) if axis.atoms()]
            return f"{name}[{', '.join(kept)}]" if kept else name

        return Value(axes, dtype, at, name)

    def read(self, key: Hashable, given: Input) -> Value:
        given = self.inputs.setdefault(key, given)
        given.name = given.name or self._name(given.stem)
        value = self.named(given.name, given.axes, given.dtype)
        return dataclasses.replace(value, source=(given, [*range(len(given.axes))]))

    def define(self, axes: list[Axis], dtype: torch.dtype, left: list[str], right: str) -> Value:
        value = self.named(name := self._name(self.stem), axes, dtype)
        self._statements[name] = f"{value.at(left)} = {right}"
        return value

    def stored(self, value: Value, is_result: bool = False) -> Value:
        """With a name of its own."""
        if value.name in self._statements or (value.name and not is_result):
            return value
        left = self.subscripts(value.axes)
        made = self.define(value.axes, value.dtype, left, value.at(left))
        return dataclasses.replace(value, at=made.at, name=made.name, source=None)

    def shortened(self, value: Value) -> Value:
        is_long = len(value.at(["_"] * len(value.axes))) > _LONGEST_EXPRESSION
        return self.stored(value) if is_long else value

    def finish(self, results: list[Value]) -> tuple[str, list[Input], dict[str, Any]]:
        """The text, the inputs that it reads, and the size of each axis and range by name."""
        needed = [result.name for result in results]
        for name, statement in reversed(self._statements.items()):
            needed += re.findall(r"@\d+", statement) if name in needed else []
        inputs = [given for given in self.inputs.values() if given.name in needed]
        names: dict[Axis, list[str]] = {}

        def written(statement: str) -> str:
            turns: dict[Axis, int] = {}
            texts = {}
            for number in dict.fromkeys(re.findall(r"{(\d+)}", statement)):
                own = []
                for atom in self._subscripts[int(number)].atoms():
                    turns[atom] = turn = turns.get(atom, -1) + 1
                    if turn == len(names.setdefault(atom, [])):
                        names[atom].append(self._fresh(atom.letters))
                    own.append(names[atom][turn])
                texts[number] = ", ".join(own) or "0"
            return re.sub(r"{(\d+)}", lambda found: texts[found[1]], statement)

        lines = [written(text) for name, text in self._statements.items() if name in needed]
        lines.append("return " + ", ".join(result.name for result in results))
        final = {name: self._fresh([stem]) for name, stem in self._stems.items() if name in needed}
        for given in inputs:
            given.name = final[given.name]
        text = re.sub(r"@\d+", lambda found: final[found[0]], "\n".join(lines))
        sizes = {name: atom.size for atom, own in names.items() for name in own}
        return text, inputs, sizes | {i.name: i.range.size for i in inputs if i.range}

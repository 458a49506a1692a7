"""Segments: ids that are grouped once, for many calls."""

from typing import Any

from segfold._columns import labels_of
from segfold._frameworks import imported, name_of, toolkit, tracing_of, type_name
from segfold._inputs import as_array
from segfold._native import count_segments
from segfold._operations import MOST, TRACERS, read_count, watcher
from segfold._options import Array
from segfold._schemas import SCHEMAS, Schema
from segfold._stock import Given, run

_OF_IDS = ("ids", "num_segments", "drop_large_ids")
_BARE: Any = "for _assemble, as PyTorch 2.6 cannot trace __new__"


def _signed(name: str, array: Array) -> Array:
    """As int32 or int64. What neither can hold becomes negative."""
    kind = type_name(array, name, "Segments")
    if "int" not in kind:
        raise TypeError(f"Segments: {name} must be integers, but is {kind}")
    return toolkit(array).convert(array, "int64" if kind.endswith("64") else "int32")


def _tell_frameworks() -> None:
    """A Segments may be the argument of a traced function, so it must be known before one runs."""
    for name in TRACERS:
        if (kit := imported(name)) is not None:
            try:
                tracing_of(kit)
            except ImportError:  # it is too old, which is said when one of its arrays comes
                continue


class Segments:
    """Ids, grouped once. It stands for them in a Formula and in the operators.

    ids: Integers of any shape. They are copied. One below 0 is padding.
    num_segments: The default is the largest id + 1. Under a tracer it must be given.
    drop_large_ids: An id at or above num_segments is padding too, and no error.
    """

    _ids: Array  # int32, with -1 for padding; None until traced offsets meet their rows
    _order: Array | None  # None if the rows are in order
    _offsets: Array
    _is_from_offsets: bool
    _labels: Any = ()  # pandas' index of the ids

    def __init__(
        self, ids: Array, num_segments: int | None = None, *, drop_large_ids: bool = False
    ) -> None:
        if isinstance(ids, str) and ids == _BARE:
            return
        _tell_frameworks()
        self._labels = labels_of(ids)
        ids = as_array("Segments", "ids", ids, is_key=True)
        wide = _signed("ids", ids)
        kit = toolkit(wide)
        if num_segments is None:
            if kit.is_traced(ids):
                raise ValueError(
                    "Segments: under a tracer num_segments cannot default to the largest id + 1; "
                    "give it as Segments(ids, num_segments)"
                )
            num_segments = count_segments(ids)
        elif not kit.is_symbolic(num_segments):
            num_segments = read_count("Segments", "num_segments", num_segments)
        if name_of(ids.dtype).startswith("u"):
            wide = kit.arrays.where(wide < 0, MOST, wide)
        # A large id stays large, as a compiler drops the grouping where only the ids are used.
        kept = kit.arrays.clip(wide, -1, MOST)
        if drop_large_ids:
            kept = kit.arrays.where(kept < num_segments, kept, -1)
        self._ids = kit.convert(kept, "int32")
        self._is_from_offsets = False
        grouped = {"ids": self._ids if drop_large_ids else ids, "num_segments": num_segments}
        order, self._offsets = run("group_segments", grouped)
        is_sorted = not kit.is_traced(order) and bool((order[1:] > order[:-1]).all())
        self._order = None if is_sorted else order

    @classmethod
    def from_offsets(cls, offsets: Array) -> "Segments":
        """Segment i is rows offsets[i] to offsets[i + 1] - 1. Any other row is padding."""
        _tell_frameworks()
        wide = _signed("offsets", as_array("Segments", "offsets", offsets, is_key=True))
        kit = toolkit(wide)
        if len(wide.shape) != 1 or wide.shape[0] == 0:
            raise ValueError(
                f"Segments: offsets must have shape [segments + 1], but have {list(wide.shape)}"
            )
        narrow = kit.convert(kit.arrays.clip(wide, 0, MOST), "int32")
        self = _assemble((None, None, narrow), True)
        if kit.is_traced(wide) or kit.is_traced(narrow):
            return self
        if bool((falls := wide[1:] < wide[:-1]).any()):
            at = int(kit.convert(falls, "int8").argmax()) + 1
            raise ValueError(
                f"Segments: offsets must not decrease, but at position {at} go from "
                f"{int(wide[at - 1])} to {int(wide[at])}"
            )
        read_count("Segments", "the first offset", int(wide[0]))
        self._ids = self._ids_of(read_count("Segments", "the last offset", int(wide[-1])))
        return self

    @property
    def num_segments(self) -> int:
        count: int = self._offsets.shape[0] - 1
        return count

    def __repr__(self) -> str:
        return f"<Segments: {self.num_segments} segments>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, _take_apart(self)

    def _ids_of(self, rows: Any) -> Array:
        kit = toolkit(self._offsets)
        positions = kit.create(self._offsets, "arange", (rows,), "int32")
        ids = kit.arrays.searchsorted(self._offsets, positions, side="right") - 1
        return kit.convert(kit.arrays.where(ids < self.num_segments, ids, -1), "int32")

    def _for_rows(self, rows: Any, name: str) -> "Segments":
        """Offsets do not say how many rows follow the last segment. None is for no such rows."""
        if self._ids is not None and (rows is None or rows <= self._ids.shape[0]):
            return self
        if rows is None:
            raise ValueError(
                f"{name} comes from traced offsets, and no other input shows its length; give "
                "that of its axis as Formula(..., extents=...)"
            )
        return Segments(self._ids_of(rows), self.num_segments)


def _take_apart(segments: Segments) -> tuple[tuple[Any, ...], bool]:
    return (segments._ids, segments._order, segments._offsets), segments._is_from_offsets


def _assemble(arrays: Any, is_from_offsets: bool) -> Segments:
    segments = Segments(_BARE)
    segments._ids, segments._order, segments._offsets = arrays
    segments._is_from_offsets = is_from_offsets
    return segments


def _restore(arrays: Any, is_from_offsets: bool) -> Segments:
    _tell_frameworks()
    return _assemble(arrays, is_from_offsets)


def sizes_of(segments: Segments, given: Given) -> Array | None:
    """segment_sizes, if the offsets alone can tell."""
    kind = "int32" if given.get("out_type") is None else name_of(given["out_type"])
    others = [name for name in given if name not in (*_OF_IDS, "out_type")]
    if kind not in ("int32", "int64") or any(given[name] is not None for name in others):
        return None
    offsets = segments._offsets
    return toolkit(offsets).convert(offsets[1:] - offsets[:-1], kind)


def check_count(schema: Schema, segments: Segments, given: Given) -> None:
    count, asked = segments.num_segments, given.get("num_segments")
    if asked is not None and not toolkit(segments._offsets).is_symbolic(asked):
        asked = read_count(schema.name, "num_segments", asked)
    if asked is not None and asked != count:
        raise ValueError(f"{schema.name}: num_segments is {asked}, but the Segments has {count}")


def without_segments(schema: Schema, given: Given) -> tuple[Schema, Given]:
    """A call that does the same with the arrays of the Segments that is given as ids."""
    segments: Segments = given["ids"]
    if schema.form == "unsorted_segment_" and _goes_by_offsets(schema, segments, given):
        rest = {name: value for name, value in given.items() if name not in _OF_IDS}
        arrays = {"offsets": segments._offsets, "indices": segments._order}
        return SCHEMAS["csr_segment_" + schema.reducer], {**rest, **arrays}
    if segments._ids is None:
        raise ValueError(f"{schema.name}: ids comes from traced offsets, whose rows are unknown")
    if "num_segments" in schema.keywords:
        given = {**given, "num_segments": segments.num_segments}
    return schema, {**given, "ids": segments._ids}


def _goes_by_offsets(schema: Schema, segments: Segments, given: Given) -> bool:
    data, ids, axis = given["data"], segments._ids, given.get("axis") or 0
    shape = tuple(data.shape)
    if given.get("batch_dims") or not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
        return False
    if segments._is_from_offsets:
        return ids is None or bool(shape[axis] >= ids.shape[0])
    if len(ids.shape) != 1 or ids.shape[0] != shape[axis]:
        return False
    if segments._order is None:
        return True
    # Positions, weights and a result for each row would be in the sorted order. A gradient would
    # sort that again, and narrow rows are scattered faster than they are gathered.
    result = schema.outputs[0]
    if result.shape != "segments" or result.type == "index" or given.get("weights") is not None:
        return False
    return watcher([data]) is None and axis % len(shape) < len(shape) - 1 and shape[-1] >= 16

"""A search whose values are not of the table's type. The table is never converted.

Each value is replaced by a neighbour in the table's type, with nothing of that type between them.
If the neighbour is less, the entries up to it are below the value, so both bounds are its upper
bound. If it is greater, they are its lower bound.
"""

from typing import Any

from segfold._frameworks import Framework, name_of, toolkit, type_name
from segfold._operations import FLOATS
from segfold._options import Array
from segfold._schemas import WIDER
from segfold._stock import Given, run

Neighbours = tuple[Array, Array, Array]  # they, where they are less, and where they are greater


def search(name: str, given: Given) -> Array:
    table, values = given["sorted"], given["values"]
    wanted, kind = type_name(table, "sorted", name), type_name(values, "values", name)
    if toolkit(values).module_name == "numpy":
        values = toolkit(table).adopt(table, values)
    kit = toolkit(values)
    with kit.exact():
        values = kit.detach(values)
        if wanted in WIDER[kind] or wanted == "bool":  # which the library refuses
            return run(name, {**given, "values": kit.convert(values, wanted)})[0]
        return among_neighbours(name, given, _neighbours(kit, values, kind, wanted))


def among_neighbours(name: str, given: Given, neighbours: Neighbours) -> Array:
    values, is_less, is_greater = neighbours
    given = {**given, "values": values}
    other, differs = (
        ("upper_bound", is_less) if name == "lower_bound" else ("lower_bound", is_greater)
    )
    found = run(name, given)[0]
    if toolkit(differs).module_name == "numpy" and not differs.any():
        return found
    kit = toolkit(found)
    return kit.arrays.where(kit.adopt(found, differs), run(other, given)[0], found)


def _neighbours(kit: Framework, values: Array, kind: str, wanted: str) -> Neighbours:
    if kind in ("float16", "bfloat16"):
        kind, values = "float32", kit.convert(values, "float32")
    if wanted not in FLOATS:
        near, is_above, is_below = _clamp(kit, values, kind, wanted)
        if kind not in FLOATS:
            return near, is_above, is_below
        back = kit.convert(near, kind)
        is_inside = ~(is_above | is_below)
        return (
            near,
            is_above | (is_inside & (back < values)),
            is_below | (is_inside & (back > values)),
        )
    near = kit.rounded(values, wanted)
    if kind in FLOATS:
        back = kit.convert(near, kind)
        return near, back < values, back > values
    wide = "float64" if wanted == "float64" else "float32"
    back, is_above, is_below = _clamp(kit, kit.convert(near, wide), wide, kind)
    return near, is_below | _less(kit, back, values), is_above | _less(kit, values, back)


def _less(kit: Framework, a: Array, b: Array) -> Array:
    """Of one type. PyTorch has no order for its wider unsigned types."""
    if name_of(a.dtype).startswith("u"):
        a, b = (kit.convert(array, "int64") ^ -(2**63) for array in (a, b))
    return a < b


def _limits(kind: str) -> tuple[int, int]:
    count = 2 ** int(kind.lstrip("uint"))
    return (0, count - 1) if kind.startswith("u") else (-count // 2, count // 2 - 1)


def _clamp(kit: Framework, values: Array, kind: str, wanted: str) -> tuple[Array, Array, Array]:
    """As integers, and where they were above and below the range of those. NaN is above."""

    def constant(number: Any, dtype: str) -> Array:
        return kit.create(values, "full", ((), number), dtype)

    def where(condition: Array, yes: Array, no: Array) -> Array:
        if name_of(no.dtype) not in ("uint16", "uint32", "uint64"):  # which older PyTorch lacks
            return kit.arrays.where(condition, yes, no)
        chosen = kit.arrays.where(condition, kit.convert(yes, "int64"), kit.convert(no, "int64"))
        return kit.convert(chosen, name_of(no.dtype))

    least, most = _limits(wanted)
    if kind in FLOATS:  # which hold these powers of 2
        is_above, is_below = ~(values < float(most + 1)), values < float(least)
    else:
        own_least, own_most = _limits(kind)
        is_above = _less(kit, constant(min(most, own_most), kind), values)
        is_below = _less(kit, values, constant(max(least, own_least), kind))
    inside = kit.convert(where(is_above | is_below, constant(0, kind), values), wanted)
    clamped = where(is_below, constant(least, wanted), inside)
    return where(is_above, constant(most, wanted), clamped), is_above, is_below

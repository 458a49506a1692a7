"""A stock operator on arrays that the library can read."""

from collections.abc import Sequence
from typing import Any

from segfold import _native
from segfold._frameworks import toolkit
from segfold._operations import read_count, watcher
from segfold._options import Array
from segfold._schemas import SCHEMAS, Schema

Given = dict[str, Any]  # a call's arrays and options, by name


def run(name: str, given: Given) -> Sequence[Array]:
    """Directly, unless a framework has to see the call. Then it takes no `out`."""
    schema = SCHEMAS[name]
    arrays = [given.get(slot) for slot in schema.slots]
    module = watcher(arrays)
    if module is None:
        return run_directly(schema, given)
    if not _has_gradient(schema):  # so that forward mode may pass by
        arrays = [array if array is None else toolkit(array).detach(array) for array in arrays]
    options = {
        keyword: value
        for keyword, value in given.items()
        if value is not None and keyword not in schema.slots and keyword != "num_segments"
    }
    count = given.get("num_segments")
    if count is not None and not any(
        toolkit(a).is_symbolic(count) for a in arrays if a is not None
    ):
        count = read_count(name, "num_segments", count)
    results: Sequence[Array] = module._stock(
        name, options, arrays, [] if count is None else [count]
    )
    return results


def run_directly(schema: Schema, given: Given) -> Sequence[Array]:
    results = _native.run(schema.number, for_library(given))
    if not schema.is_counted or given.get("padded"):
        return results
    first, *others, count = results
    return [toolkit(first).head(first, count.item()), *others]


def for_library(given: Given) -> Given:
    if "padded" not in given and "is_last" not in given:
        return given
    return {name: value for name, value in given.items() if name not in ("padded", "is_last")}


def _has_gradient(schema: Schema) -> bool:
    return schema.name + "_backward" in SCHEMAS or bool(schema.slots[-1]) or schema.is_counted


def rows_of(options: Given, rank: int) -> tuple[int, int]:
    """How many axes are batches, and where the rows lie."""
    batch = int(options.get("batch_dims", 0))
    return batch, int(options["axis"] % rank) if options.get("axis") else batch

"""A small call of every operator, for the tests of gradients and tracers."""

import inspect
from typing import Any, NamedTuple

import numpy as np
import segfold

OPERATORS = [name for name in segfold.__all__ if inspect.isfunction(getattr(segfold, name))]
WITHOUT_GRADIENT = ("arg", "rank", "sizes", "group", "reduce", "count", "bound")
SMOOTH = [name for name in OPERATORS if not any(part in name for part in WITHOUT_GRADIENT)]

# Segment 2 is empty, and -1 is dropped, as 7 is in a rich call.
IDS = np.int32([[3, 0, -1, 3, 1, 0, 3], [1, 1, 7, 0, 3, 0, 1]])
INDICES = np.int32([[4, 0, 1, 1, 5, 2, 3], [0, 6, 2, 3, 1, 4, 4]])


class Call(NamedTuple):
    name: str
    floats: dict[str, Any]
    others: dict[str, Any]  # arrays
    options: dict[str, Any]

    def function(self):
        """Of the floats and then the other arrays."""
        operator, names, options = getattr(segfold, self.name), self.names, self.options
        return lambda *arrays: operator(**dict(zip(names, arrays, strict=True)), **options)

    @property
    def names(self):
        return [*self.floats, *self.others]

    @property
    def arrays(self):
        return [*self.floats.values(), *self.others.values()]


def numbers(*shape, seed=0):
    """Far enough apart that a finite difference changes no order."""
    count = int(np.prod(shape))
    return (np.random.default_rng(seed).permutation(count) * 2 / count - 0.87).reshape(shape)


def call_of(name, rich=False):
    """A rich one has batches, a middle axis, and whatever else the operator takes."""
    takes = inspect.signature(getattr(segfold, name)).parameters
    pick = (lambda both: both) if rich else (lambda both: both[0])
    rows = numbers(2, 2, 7, 2) if rich else numbers(7, 2)
    ids = IDS if name.startswith(("unsorted", "gather", "group")) else np.sort(IDS)
    floats = {
        "data": rows,
        "values": rows[..., :4, :].copy(),
        "keys": rows.reshape(-1, 2),
        "x": rows.round(),
        "a": rows,
        "b": rows.clip(0),
        "sorted": np.sort(numbers(5)),
        **({"weights": pick(numbers(2, 7, seed=1) + 1)} if rich else {}),
    }
    others = {
        "ids": pick(ids),
        "offsets": pick(np.int32([[1, 3, 4, 4, 7], [0, 2, 5, 5, 6]])),
        **({"indices": INDICES} if rich else {}),
    }
    options = {"num_segments": 4, "drop_large_ids": rich, "q": 0.3}
    if name.endswith(("median", "quantile")):
        options["empty_value"] = 0.0  # in place of NaN
    if rich:
        options |= {"axis": -2, "batch_dims": 1, "keepdims": True, "skip_nan": True}
        options |= {"empty_value": -3.0}
    parts = [{k: v for k, v in part.items() if k in takes} for part in (floats, others, options)]
    return Call(name, *parts)


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)

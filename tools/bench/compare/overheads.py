"""What an option adds to a plain call, and what Segfold adds to a step on a few edges."""

from collections.abc import Callable
from functools import partial

import fused
import numpy as np
import segfold
from forms import Array
from measure_steps import agree, ours
from race import Contestant, race
from report import Result
from steps import Arrays, Size, eager_forms, in_torch
from training import M, segments

SMALL = {f"{row.name}-small": row for row in fused.ROWS}
FEW = Size(100 / fused.EDGES, nodes=25)
Calls = tuple[Callable[[], Array], Callable[[], Array], Array]  # with the option; plain; expected


def inputs(dtype: str, shape: tuple[int, ...], count: int = 1024) -> tuple[Array, Array, int]:
    x, ids = segments(shape, count, False).values()
    return (x if "float" in dtype else abs(30 * x)).astype(dtype), ids, count


def total(x: Array, ids: Array) -> Array:
    return np.stack([np.bincount(ids, column) for column in x.reshape(len(x), -1).T], 1)


def weights() -> Calls:
    x, ids, _ = given = inputs("float32", (4 * M,))
    plain, w = partial(segfold.unsorted_segment_sum, *given), x[::-1].copy()
    return partial(plain, weights=w), plain, total(w * x, ids)


def doubled() -> Calls:
    x, ids, count = given = inputs("float32", (4 * M,))
    formula = segfold.Formula("out[ids[i]] = sum(2 * x[i])", extents={"ids": count})
    plain = partial(segfold.unsorted_segment_sum, *given)
    return partial(formula, x=x, ids=ids), plain, total(2 * x, ids)


def skip_nan() -> Calls:
    x, ids, _ = given = inputs("float32", (2 * M, 2))
    x[x > 2] = np.nan
    plain = partial(segfold.unsorted_segment_sum, *given)
    return partial(plain, skip_nan=True), plain, total(np.nan_to_num(x), ids)


def widened(dtype: str, *shape: int) -> Calls:
    x, ids, _ = given = inputs(dtype, shape)
    add = partial(segfold.unsorted_segment_sum, *given)
    return partial(add, out_type="int64"), partial(add, out_type=dtype), total(x, ids)


def variance() -> Calls:
    x, ids, _ = given = inputs("float64", (10 * M,), 100_000)
    rows = np.bincount(ids)[:, None]
    expected = total(x * x, ids) / rows - (total(x, ids) / rows) ** 2
    mean = partial(segfold.unsorted_segment_mean, *given)
    return partial(segfold.unsorted_segment_var, *given), mean, expected


OPTIONS: dict[str, Callable[[], Calls]] = {
    "weights": weights,
    "twice-x": doubled,
    "skip-nan": skip_nan,
    "int32-to-int64": partial(widened, "int32", 4 * M),
    "uint8-to-int64": partial(widened, "uint8", 262144, 64),
    "variance-float64": variance,
}
SETS = {"options": [*OPTIONS], "small": [*SMALL]}


def ungrouped(name: str, given: Arrays) -> Callable[..., Array]:
    """As for a batch that is seen once: PyTorch's own ids, and no Segments."""
    formula = segfold.Formula(fused.FORMULAS[name], extents={"dst": FEW.nodes})
    return partial(formula, src=given["src"].long(), dst=given["dst"].long())


def measure(name: str) -> list[Result]:
    if name in OPTIONS:
        call, plain, expected = OPTIONS[name]()
        if not agree([expected.ravel()], [call().ravel()]):
            raise SystemExit("NumPy and Segfold disagree")
        peer = Contestant("the plain call", plain)
        raced = race(Contestant("Segfold", call), [peer], lambda *_: True)
        return [{"row": name, "set": "options"} | raced]
    row = SMALL[name]
    arrays = row.inputs(FEW)
    _, seed = ours(row, arrays, is_step=True)
    forms = {"Segfold": partial(ungrouped, row.name)} | eager_forms(row)
    step, *peers = (in_torch(title, form, row, arrays, seed) for title, form in forms.items())
    return [{"row": row.name, "set": "small"} | race(step, peers, agree)]

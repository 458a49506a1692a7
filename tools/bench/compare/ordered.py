"""The ordered rows: the manual's recipes with scans, ranks, medians and index arithmetic.

A row is a function of `scale`, which is 1 at the timed size, and of whether one segment has every
row. A row with leaves is a training step. Nobody prepares anything from the ids.
"""

import importlib
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from race import Contestant, race
from segfold import Formula

Array = Any
MANUAL = (Path(__file__).parents[3] / "docs/formulas.md").read_text()
RECIPES = re.findall(r"```python fold\n(.*?)```", MANUAL, re.S)
TOP = 8


class Torch:
    """What the plain forms need beyond the names that PyTorch and JAX share."""

    xp: Any = torch

    def add(self, rows: Array, ids: Array, count: int) -> Array:
        return rows.new_zeros(count, *rows.shape[1:]).index_add_(0, ids, rows)

    def take(self, x: Array, ids: Array) -> Array:
        return x.index_select(0, ids)

    def cast(self, x: Array, kind: str) -> Array:
        return x.to(getattr(torch, kind))

    def inverse(self, order: Array) -> Array:
        return torch.empty_like(order).scatter_(0, order, torch.arange(len(order)))

    def order(self, values: Array, ids: Array) -> Array:
        """By id, and then by value."""
        first = values.argsort(stable=True)
        return first[ids[first].argsort(stable=True)]

    def starts(self, ids: Array, count: int) -> Array:
        """Of each segment and the end, once the rows are in order."""
        sizes = self.add(self.xp.ones_like(ids), ids, count)
        return self.xp.concatenate([sizes[:1] * 0, sizes.cumsum(0)])

    def running(self, x: Array, ids: Array, count: int) -> Array:
        """For sorted ids: one long sum less each segment's start, which needs float64."""
        total = self.cast(x, "float64").cumsum(0)
        before = self.take(self.xp.concatenate([total[:1] * 0, total]), self.starts(ids, count))
        return self.cast(total - self.take(before, ids), "float32")

    def rank(self, values: Array, ids: Array, count: int) -> Array:
        return self.inverse(self.order(values, ids)) - self.take(self.starts(ids, count), ids)


class Jax(Torch):
    def __init__(self, scans: bool) -> None:
        self.jax, self.scans = importlib.import_module("jax"), scans
        self.xp = self.jax.numpy

    def add(self, rows: Array, ids: Array, count: int) -> Array:
        return self.jax.ops.segment_sum(rows, ids, count)

    def take(self, x: Array, ids: Array) -> Array:
        return x[ids]

    def cast(self, x: Array, kind: str) -> Array:
        return x.astype(kind)

    def inverse(self, order: Array) -> Array:
        return self.xp.zeros_like(order).at[order].set(self.xp.arange(len(order)))

    def order(self, values: Array, ids: Array) -> Array:
        return self.xp.lexsort((values, ids))

    def running(self, x: Array, ids: Array, count: int) -> Array:
        def joined(a: Array, b: Array) -> Array:
            return self.xp.where(a[1] == b[1], a[0] + b[0], b[0]), b[1]

        if self.scans:
            return self.jax.lax.associative_scan(joined, (x, ids))[0]
        return super().running(x, ids, count)


class Row(NamedTuple):
    result: str  # of the manual's recipe
    inputs: dict[str, Array]
    extents: dict[str, int]
    plain: Callable[..., Array]  # of a Torch or a Jax, and the inputs
    leaves: Sequence[str] = ()
    by_table: Callable[[Any], Array] | None = None  # of pandas' groups
    by_polars: Callable[[Any, Any], Array] | None = None  # of the module and a frame


def normal(*shape: int) -> Array:
    return np.random.default_rng(sum(shape)).standard_normal(shape, "float32")


def draw_ids(rows: int, length: int, is_long: bool) -> tuple[Array, int]:
    count = rows // length
    return np.random.default_rng(0).integers(1 if is_long else count, size=rows), count


def rays(scale: float, is_long: bool) -> Row:
    """2^20 samples, about 64 on a ray."""
    ray, count = draw_ids(n := int(2**20 * scale), 64, is_long)

    def plain(lib: Torch, sigma: Array, step: Array, ray: Array, rgb: Array) -> Array:
        depth = sigma * step
        weight = lib.xp.exp(depth - lib.running(depth, ray, count)) * -lib.xp.expm1(-depth)
        return lib.add(weight[:, None] * rgb, ray, count)

    step = np.full(n, 2 / n if is_long else 0.03, "float32")
    inputs = {"sigma": abs(normal(n)), "step": step, "ray": np.sort(ray), "rgb": normal(n, 3)}
    return Row("colour", inputs, {"ray": count}, plain, ["sigma", "rgb"])


def plackett_luce(scale: float, is_long: bool) -> Row:
    """2^20 items, in lists of about 32. The peers shift by no maximum."""
    query, count = draw_ids(n := int(2**20 * scale), 32, is_long)

    def plain(lib: Torch, score: Array, query: Array) -> Array:
        back, lists = lib.xp.flip(score, (0,)), count - 1 - lib.xp.flip(query, (0,))
        return (lib.xp.log(lib.running(lib.xp.exp(back), lists, count)) - back).sum()

    inputs = {"score": normal(n), "query": np.sort(query)}
    return Row("loss", inputs, {"query": count}, plain, ["score"])


def top_k(scale: float, is_long: bool) -> Row:
    """2^18 nodes of 32 features, in graphs of about 64."""
    graph, count = draw_ids(n := int(2**18 * scale), 64, is_long)

    def plain(lib: Torch, x: Array, score: Array, graph: Array) -> Array:
        starts = lib.starts(graph, count)
        places = starts[:-1, None] + lib.xp.arange(TOP)
        is_there = (places < starts[1:, None])[..., None]
        best = lib.take(lib.order(-score, graph), places.reshape(-1).clip(max=n - 1))
        rows = lib.take(x, best).reshape(count, TOP, -1)
        return (rows * is_there).sum(1) / is_there.sum(1).clip(min=1)

    inputs = {"x": normal(n, 32), "score": normal(n), "graph": np.sort(graph)}
    return Row("pooled", inputs, {"graph": count}, plain, ["x"])


def bilinear(scale: float, is_long: bool) -> Row:
    """2^18 points of 8 channels, into 256 x 256 pixels or into one."""
    n, side = int(2**18 * scale), 256

    def plain(lib: Torch, at: Array, value: Array) -> Array:
        base = lib.xp.floor(at)
        corners = lib.cast(base, "int32")[:, None] + lib.xp.asarray(
            [[0, 0], [0, 1], [1, 0], [1, 1]]
        )
        share = (1 - abs(at[:, None] - corners)) * ((corners >= 0) & (corners < side))
        row, col = corners.clip(0, side - 1).reshape(-1, 2).T
        rows = (share[..., :1] * share[..., 1:] * value[:, None]).reshape(4 * n, -1)
        return lib.add(rows, row * side + col, side * side).reshape(side, side, -1)

    random = np.random.default_rng(0)
    at = random.integers(-1, side, (n, 2)) * (not is_long) + random.uniform(0.01, 0.99, (n, 2))
    inputs = {"at": at.astype("float32"), "value": normal(n, 8)}
    return Row("image", inputs, {"h": side, "w": side}, plain, ["at", "value"])


def stencil(scale: float, is_long: bool) -> Row:
    """2,048 x 2,048 cells."""

    def plain(lib: Torch, u: Array) -> Array:
        p = torch.nn.functional.pad(u, (1,) * 4) if lib.xp is torch else lib.xp.pad(u, 1)
        return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u

    return Row("laplacian", {"u": normal(int(2048 * scale), 2048)}, {}, plain)


def table(scale: float, is_long: bool) -> tuple[dict[str, Array], dict[str, int]]:
    """2^21 rows in no order, about 128 in a group."""
    key, count = draw_ids(n := int(2**21 * scale), 128, is_long)
    return {"amount": normal(n), "key": key}, {"key": count}


def median(scale: float, is_long: bool) -> Row:
    inputs, extents = table(scale, is_long)

    def plain(lib: Torch, amount: Array, key: Array) -> Array:
        order, starts = lib.order(amount, key), lib.starts(key, extents["key"])
        twice = starts[:-1] + starts[1:]
        return (amount[order[(twice - 1) // 2]] + amount[order[twice // 2]]) / 2

    def by_polars(pl: Any, frame: Any) -> Array:
        return frame.group_by("key").agg(pl.col("amount").median()).sort("key")["amount"]

    return Row("middle", inputs, extents, plain, (), lambda groups: groups.median(), by_polars)


def running_total(scale: float, is_long: bool) -> Row:
    inputs, extents = table(scale, is_long)

    def plain(lib: Torch, amount: Array, key: Array) -> Array:
        order = key.argsort(stable=True)
        return lib.running(amount[order], key[order], extents["key"])[lib.inverse(order)]

    def by_polars(pl: Any, frame: Any) -> Array:
        return frame.select(pl.col("amount").cum_sum().over("key"))["amount"]

    return Row("so_far", inputs, extents, plain, (), lambda groups: groups.cumsum(), by_polars)


def rank(scale: float, is_long: bool) -> Row:
    inputs, extents = table(scale, is_long)

    def plain(lib: Torch, amount: Array, key: Array) -> Array:
        return lib.rank(amount, key, extents["key"])

    def by_polars(pl: Any, frame: Any) -> Array:
        return frame.select(pl.col("amount").rank("ordinal").over("key") - 1)["amount"]

    return Row("place", inputs, extents, plain, (), lambda by: by.rank("first") - 1, by_polars)


ROWS = {
    row.__name__.replace("_", "-"): row
    for row in (rays, plackett_luce, top_k, bilinear, stencil, median, running_total, rank)
}
SETS = {"ordered": list(ROWS)}


def in_torch(name: str, row: Row, form: Callable[..., Array]) -> Contestant:
    tensors = {key: torch.from_numpy(x) for key, x in row.inputs.items()}
    leaves = [tensors[key].requires_grad_() for key in row.leaves]
    seed = torch.from_numpy(normal(*form(**tensors).shape))

    def step() -> list[Array]:
        result = form(**tensors)
        return [result.detach(), *(torch.autograd.grad(result, leaves, seed) if leaves else ())]

    return Contestant(name, step)


def ours(row: Row) -> Contestant:
    (text,) = [text for text in RECIPES if re.search(rf"^{row.result}\b.* = ", text, re.M)]
    return in_torch("Segfold", row, Formula(text, extents=row.extents))


def plain_peers(row: Row) -> Iterator[Contestant]:
    yield in_torch("PyTorch", row, partial(row.plain, Torch()))
    if by_table := row.by_table:
        frame = pd.DataFrame(row.inputs)
        yield Contestant("pandas", lambda: [by_table(frame.groupby("key")["amount"])])


def in_jax(name: str, row: Row, lib: Jax) -> Contestant:
    def step(inputs: dict[str, Array], seed: Array) -> list[Array]:
        def of_leaves(*leaves: Array) -> Array:
            return row.plain(lib, **inputs | dict(zip(row.leaves, leaves, strict=True)))

        result, back = lib.jax.vjp(of_leaves, *[inputs[key] for key in row.leaves])
        return [result, *back(seed.astype(result.dtype))]

    with lib.jax.enable_x64(not lib.scans):
        inputs = {key: lib.xp.asarray(x) for key, x in row.inputs.items()}
        seed = lib.xp.asarray(normal(*lib.jax.eval_shape(partial(row.plain, lib), **inputs).shape))
    compiled = lib.jax.jit(step)

    def call() -> list[Array]:
        with lib.jax.enable_x64(not lib.scans):
            return list(compiled(inputs, seed))

    return Contestant(name, call, lib.jax.block_until_ready)


def other_peers(row: Row) -> Iterator[Contestant]:
    yield in_torch("PyTorch compiled", row, torch.compile(partial(row.plain, Torch())))
    yield in_jax("JAX", row, Jax(scans=True))
    yield in_jax("JAX in 64 bits", row, Jax(scans=False))
    if by_polars := row.by_polars:
        polars = importlib.import_module("polars")
        frame = polars.DataFrame(row.inputs)
        yield Contestant("Polars", lambda: [by_polars(polars, frame)])


def agree(found: Sequence[Array], theirs: Sequence[Array]) -> bool:
    pairs = [
        (np.asarray(a, float), np.asarray(b, float)) for a, b in zip(found, theirs, strict=True)
    ]
    return all(
        a.shape == b.shape and np.abs(a - b).max() <= 1e-3 * np.abs(b).max() for a, b in pairs
    )


def growth(name: str, is_long: bool) -> tuple[float, float]:
    """Of the time and the peak memory, at ten times the size."""
    small, large = (ours(ROWS[name](scale, is_long)) for scale in (1, 10))
    times = statistics.median(large.sample()[0] / small.sample()[0] for _ in range(5))
    return times, large.watched()[2] / small.watched()[2]


def measure(name: str, ten_times: bool) -> list[dict[str, Any]]:
    row = ROWS[name](1, False)
    result = race(own := ours(row), [*plain_peers(row), *other_peers(row)], agree)
    long = ours(ROWS[name](1, True))
    result["long"] = statistics.median(long.sample()[0] / own.sample()[0] for _ in range(7))
    if ten_times:
        result["growth"] = [growth(name, is_long) for is_long in (False, True)]
    return [{"row": name, "set": "ordered"} | result]

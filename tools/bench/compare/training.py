"""The training rows: stock operators that models use, four of them with their gradients."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas
import segfold
import torch
from forms import Array
from jax import numpy as jnp
from measure_steps import agree, ours
from race import Contestant, race
from report import Result
from steps import Arrays, Row, Size, peers

M = 2**20
BAGS, BAG = 65536, 16


def segments(shape: tuple[int, ...], count: int, is_sorted: bool, _: Size | None = None) -> Arrays:
    """No segment is empty, as the peers differ on those."""
    random = np.random.default_rng(0)
    ids = random.integers(count, size=shape[0], dtype=np.int32)
    ids[random.choice(len(ids), count, replace=False)] = np.arange(count)
    return {
        "x": random.standard_normal(shape, np.float32),
        "ids": np.sort(ids) if is_sorted else ids,
    }


def bags(_: Size) -> Arrays:
    random = np.random.default_rng(0)
    return {
        "x": random.standard_normal((131072, 64), np.float32),
        "w": random.standard_normal(M, np.float32),
        "indices": random.integers(131072, size=M, dtype=np.int32),
        "offsets": np.arange(0, M + 1, BAG, dtype=np.int32),
        "ids": np.arange(M, dtype=np.int32) // BAG,
    }


def stock(name: str, count: int, inputs: Arrays) -> Callable[..., Array]:
    return lambda x: getattr(segfold, name)(x, inputs["ids"], count)


def by_offsets(reducer: str, count: int, inputs: Arrays) -> Callable[..., Array]:
    def reduce(x: Array) -> Array:
        offsets = torch.searchsorted(inputs["ids"], torch.arange(count + 1, dtype=torch.int32))
        return torch.segment_reduce(x, reducer, offsets=offsets, unsafe=True)

    return reduce


def mean(on: Any, x: Array, ids: Array) -> Array:
    return on.reduce("sum", x, ids, 65536) / on.reduce(
        "sum", on.stop_gradient(x[:, :1]) * 0 + 1, ids, 65536
    )


def softmax(on: Any, x: Array, ids: Array) -> Array:
    p = on.exp(x - on.take(on.reduce("max", on.stop_gradient(x), ids, 262144), ids))
    return p / on.take(on.reduce("sum", p, ids, 262144), ids)


def bag(on: Any, x: Array, w: Array, indices: Array, ids: Array, offsets: Array) -> Array:
    return on.reduce("sum", w[:, None] * on.take(x, indices), ids, BAGS)


def our_bag(inputs: Arrays) -> Callable[..., Array]:
    reduce = partial(segfold.csr_segment_sum, indices=inputs["indices"])
    return lambda x, w: reduce(x, inputs["offsets"], weights=w)


def embedding_bag(inputs: Arrays) -> Callable[..., Array]:
    embed = partial(torch.nn.functional.embedding_bag, mode="sum", include_last_offset=True)
    return lambda x, w: embed(inputs["indices"], x, inputs["offsets"], per_sample_weights=w)


STEPS = [
    Row(
        "max-step",
        partial(segments, (M, 64), 65536, False),
        ("x",),
        partial(stock, "unsorted_segment_max", 65536),
        lambda on, x, ids: on.reduce("max", x, ids, 65536, is_sorted=False),
    ),
    Row(
        "mean-step",
        partial(segments, (M, 64), 65536, True),
        ("x",),
        partial(stock, "segment_mean", 65536),
        mean,
        {"segment_reduce": partial(by_offsets, "mean", 65536)},
    ),
    Row(
        "softmax-step",
        partial(segments, (4 * M, 4), 262144, True),
        ("x",),
        partial(stock, "segment_softmax", 262144),
        softmax,
    ),
    Row("bag-step", bags, ("x", "w"), our_bag, bag, {"embedding_bag": embedding_bag}),
]

# Each of the others yields Segfold's call, and then its peers'.
Calls = Iterator[Contestant]


def in_jax(name: str, function: Callable[..., Array], *arrays: Array) -> Contestant:
    call = partial(jax.jit(function), *jax.device_put(arrays))
    return Contestant(f"JAX {name}", call, jax.block_until_ready)


def argmax() -> Calls:
    x, ids = segments((M, 64), 32768, False).values()
    yield Contestant("Segfold", lambda: segfold.unsorted_segment_argmax(x, ids, 32768))

    def first_of_top(x: Array, ids: Array) -> Array:
        is_top = x == jax.ops.segment_max(x, ids, 32768)[ids]
        return jax.ops.segment_min(jnp.where(is_top, jnp.arange(M)[:, None], M), ids, 32768)

    def by_scatters(x: Array, ids: Array) -> Array:
        index, rows = ids.long()[:, None].expand_as(x), torch.arange(M, dtype=torch.int32)[:, None]
        top = x.new_full((32768, 64), -torch.inf).scatter_reduce_(0, index, x, "amax")
        rows = torch.where(x == top.index_select(0, ids), rows, M)
        return rows.new_full((32768, 64), M).scatter_reduce_(0, index, rows, "amin")

    yield in_jax("segment_max and segment_min", first_of_top, x, ids)
    yield Contestant(
        "PyTorch scatter_reduce", partial(by_scatters, *map(torch.from_numpy, (x, ids)))
    )


def variance() -> Calls:
    x, ids = segments((16 * M,), 1024, False).values()
    yield Contestant("Segfold", lambda: segfold.unsorted_segment_var(x, ids, 1024))

    def in_two_passes(add: Callable[..., Array], x: Array, ids: Array) -> Array:
        rows = add(x * 0 + 1, ids)
        return add((x - (add(x, ids) / rows)[ids]) ** 2, ids) / rows

    def index_add(x: Array, ids: Array) -> Array:
        return x.new_zeros(1024).index_add_(0, ids, x)

    series = pandas.Series(x)
    keys = pandas.Categorical.from_codes(ids, pandas.RangeIndex(1024))
    yield Contestant("pandas groupby", lambda: series.groupby(keys, observed=False).var(ddof=0))
    tensors = map(torch.from_numpy, (x, ids))
    yield Contestant("PyTorch index_add", partial(in_two_passes, index_add, *tensors))
    add = partial(jax.ops.segment_sum, num_segments=1024)
    yield in_jax("segment_sum", partial(in_two_passes, add), x, ids)


def middle_axis() -> Calls:
    x = np.random.default_rng(1).standard_normal((64, 16384, 64), np.float32)
    ids = segments((16384,), 1024, False)["ids"]
    yield Contestant("Segfold", lambda: segfold.unsorted_segment_sum(x, ids, 1024, axis=1))
    tensor, index = map(torch.from_numpy, (x, ids))
    blank = partial(torch.zeros, 64, 1024, 64)
    yield Contestant("PyTorch index_add", lambda: blank().index_add_(1, index, tensor))
    spread = index.long()[None, :, None].expand_as(tensor)
    yield Contestant("PyTorch scatter_add", lambda: blank().scatter_add_(1, spread, tensor))
    add = jax.vmap(partial(jax.ops.segment_sum, num_segments=1024), (0, None))
    yield in_jax("segment_sum", add, x, ids)


def unique() -> Calls:
    random = np.random.default_rng(0)
    keys = random.choice(random.integers(2**62, size=100_000), 8 * M)
    tensor = torch.from_numpy(keys)
    yield Contestant("Segfold", lambda: segfold.unique(keys)[1])
    yield Contestant("pandas factorize", lambda: pandas.factorize(keys, sort=True)[0])
    yield Contestant("PyTorch unique", lambda: torch.unique(tensor, return_inverse=True)[1])


def mean_by_key(dtype: str, count: int) -> Calls:
    """From a frame's columns, so the time includes numbering the keys."""
    x, ids = segments((M,), count, False).values()
    names = pandas.Series([f"key {k * 2654435761 % 2**32}" for k in range(count)], dtype=object)
    keys, values = names.take(ids).reset_index(drop=True).astype(dtype), pandas.Series(x)

    def mean() -> Array:
        distinct, ids = segfold.unique(keys)
        return segfold.unsorted_segment_mean(values, ids, len(distinct), skip_nan=True)

    yield Contestant("Segfold", mean)
    yield Contestant("pandas groupby", lambda: values.groupby(keys).mean())


KEYS: dict[str, Callable[[], Calls]] = {
    f"{dtype}-keys-{count}": partial(mean_by_key, dtype, count)
    for dtype in ("str", "object", "category")
    for count in (100, 100_000)
}
OTHERS = {"argmax": argmax, "variance": variance, "middle-axis": middle_axis, "unique": unique}
SETS = {"training": [*(row.name for row in STEPS), *OTHERS], "keys": [*KEYS]}


def measure(name: str) -> list[Result]:
    if name in OTHERS or name in KEYS:
        calls = (OTHERS | KEYS)[name]()
        raced = race(next(calls), calls, lambda a, b: agree([a], [b]))
    else:
        row = STEPS[SETS["training"].index(name)]
        inputs = row.inputs(Size())
        call, seed = ours(row, inputs, is_step=True)
        raced = race(call, peers(row, inputs, seed), agree)
    return [{"row": name, "set": "keys" if name in KEYS else "training"} | raced]

"""Times PyTorch or JAX on the benchmark rows, in each form that the framework offers.

    cub-peers --rows | python3 framework_peers.py torch

Prints a line for each form: row, framework, form, median milliseconds, and a verdict. With
--check it runs small rows on the CPU instead, and the verdict says whether NumPy agrees.
"""

import argparse
import json
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import forms
import numpy as np

Array = Any

ROUNDS = 11
HOPELESS_MS = 100


@dataclass(frozen=True)
class Row:
    """As in workload.hpp."""

    name: str
    op: str
    type: str
    rows: int
    width: int
    segments: int
    indices: int
    ids: str
    axis: int
    true_share: float
    queries: int

    @property
    def case(self) -> forms.Case:
        return forms.Case(self.op, self.segments, self.axis, self.width)

    def small(self) -> "Row":
        limits = {"rows": 500, "width": 32, "segments": 40, "indices": 900, "queries": 70}
        sizes: dict[str, Any] = {k: min(getattr(self, k), most) for k, most in limits.items()}
        return replace(self, **sizes)


class Torch(forms.Torch):
    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.xp.manual_seed(1)

    def normal(self, *shape: int) -> Array:
        return self.xp.randn(shape, device=self.device)

    def uniform(self, *shape: int) -> Array:
        return self.xp.rand(shape, device=self.device)

    def cast(self, array: Array, dtype: str) -> Array:
        return array.to(getattr(self.xp, dtype))

    def sort(self, array: Array) -> Array:
        return array.sort().values


class Jax(forms.Jax):
    seed = 0

    def key(self) -> Array:
        self.seed += 1
        return self.jax.random.key(self.seed)

    def normal(self, *shape: int) -> Array:
        return self.jax.random.normal(self.key(), shape)

    def uniform(self, *shape: int) -> Array:
        return self.jax.random.uniform(self.key(), shape)

    def cast(self, array: Array, dtype: str) -> Array:
        return array.astype(dtype)

    def sort(self, array: Array) -> Array:
        return self.xp.sort(array, stable=False)


Framework = Torch | Jax


def integers(fw: Framework, count: int, bound: int) -> Array:
    return fw.cast(fw.uniform(count) * bound, "int32").clip(0, bound - 1)


def segment_ids(fw: Framework, row: Row, count: int) -> Array:
    if row.ids == "skewed":
        weights = np.random.default_rng(1).permutation(np.arange(1.0, row.segments + 1) ** -1.1)
        shares = (weights.cumsum() / weights.sum()).astype(np.float32)
        cuts = fw.xp.asarray(shares[:-1], device=fw.device)
        ids = fw.cast(fw.xp.searchsorted(cuts, fw.uniform(count)), "int32")
    else:
        ids = integers(fw, count, 1 if row.ids == "one" else row.segments)
    return fw.sort(ids) if row.case.is_sorted else ids


def make_inputs(fw: Framework, row: Row) -> list[Array]:
    if row.op == "reduce_any":
        if row.true_share == 0:
            return [fw.xp.zeros((row.rows, row.width), dtype=fw.xp.bool, device=fw.device)]
        return [fw.uniform(row.rows, row.width) < row.true_share]
    if row.op == "equal_count":
        return [fw.cast(integers(fw, row.rows * row.width, 4), row.type) for _ in range(2)]
    if row.op == "upper_bound":
        return [fw.sort(fw.normal(row.rows, row.width)), fw.normal(row.rows, row.queries)]
    shape = [row.rows] if row.width == 1 else [row.rows, row.width]
    data = fw.cast(fw.normal(*shape), row.type)
    if not row.indices:
        return [data, segment_ids(fw, row, row.rows)]
    segments = fw.xp.arange(row.segments + 1, dtype=fw.xp.int32, device=fw.device)
    offsets = fw.xp.searchsorted(segment_ids(fw, row, row.indices), segments)
    return [data, fw.cast(offsets, "int32"), integers(fw, row.indices, row.rows)]


def numpy_result(row: Row, first: Array, second: Array = None, indices: Array = None) -> Array:
    if row.op == "reduce_any":
        return first.any(row.axis)
    if row.op == "equal_count":
        return (first == second).sum()
    if row.op == "upper_bound":
        return (first[:, None, :] <= second[:, :, None]).sum(-1)
    if row.indices:
        bags = np.split(first[indices], second[1:-1])
        return np.array([bag.sum(0) / max(len(bag), 1) for bag in bags])
    initial = forms.IDENTITY[row.case.reducer]
    groups = (first[second == segment].astype(float) for segment in range(row.segments))
    return np.array([getattr(group, row.case.reducer)(0, initial=initial) for group in groups])


def agrees(row: Row, inputs: list[Array], result: Array) -> bool:
    expected = numpy_result(row, *map(np.asarray, inputs))
    slack = (
        0 if row.case.reducer not in ("sum", "mean") else 0.05 if row.type == "float16" else 1e-3
    )
    found = np.asarray(result)
    return found.shape == expected.shape and np.allclose(found, expected, rtol=0, atol=slack)


def median_ms(fw: Framework, call: Callable[[], Array]) -> float:
    times: list[float] = []
    while len(times) < ROUNDS and min(times, default=0) < HOPELESS_MS:
        start = time.perf_counter()
        fw.wait(call())
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def run_row(fw: Framework, row: Row, check: bool) -> Iterator[tuple[str, float, str]]:
    inputs = make_inputs(fw, row)
    for name, form in fw.forms(row.case):
        if name == "segment_reduce" and row.ids == "one":
            continue  # One thread would walk every row.
        try:
            result = form(*inputs)
            fw.wait(result)
            verdict = "-" if not check else "ok" if agrees(row, inputs, result) else "differs"
            yield name, median_ms(fw, partial(form, *inputs)), verdict
        except RuntimeError as error:  # Out of memory, or no kernel for the type.
            print(f"{row.name}, {name}: {error}", file=sys.stderr)
            yield name, math.nan, "failed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=["torch", "jax"])
    parser.add_argument("--check", action="store_true")
    args = parser.parse_args()
    device = "cpu" if args.check else "cuda"
    fw = Torch(device) if args.framework == "torch" else Jax(device)
    status = 0
    rows = [Row(**json.loads(line)) for line in sys.stdin]
    # Atomics on a hot id can use up the time allowed, so those rows go last.
    for row in sorted(rows, key=lambda row: row.ids != "uniform"):
        for form, ms, verdict in run_row(fw, row.small() if args.check else row, args.check):
            print(row.name, args.framework, form, f"{ms:.5f}", verdict, sep="\t", flush=True)
            status |= verdict in ("differs", "failed")
    return status


if __name__ == "__main__":
    sys.exit(main())

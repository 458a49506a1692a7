"""Measures a row that has a gradient: its races, memory, skew, growth and time to compile."""

import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any

import fused
import numpy as np
import torch
from forms import Array
from race import Contestant, race
from report import Result
from steps import Arrays, Row, Size, in_torch, peers

ROWS = {row.name: row for row in fused.ROWS}
SETS = {"fused": [*ROWS]}


def ours(row: Row, inputs: Arrays, is_step: bool) -> tuple[Contestant, Array | None]:
    """Segfold's call, and the result's gradient if it is a step."""
    forward = in_torch("Segfold", row.ours, row, inputs, None)
    if not is_step:
        return forward, None
    seed = np.random.default_rng(1).standard_normal(forward.call()[0].shape, dtype=np.float32)
    return in_torch("Segfold", row.ours, row, inputs, seed), seed


def agree(expected: Array, results: Array) -> bool:
    """Each array is within a thousandth, in the Euclidean norm. A near tie may fall either way."""
    return all(
        np.linalg.norm(np.asarray(a) - np.asarray(b)) <= 1e-3 * np.linalg.norm(np.asarray(a))
        for a, b in zip(expected, results, strict=True)
    )


def first_calls(name: str) -> list[float]:
    """The seconds of a first forward call, and of the first step after it, on a few rows."""
    # PyTorch imports a great deal for its first gradient.
    torch.autograd.grad(one := torch.ones(1, requires_grad=True), one, one)
    row, seconds = ROWS[name], []
    few = row.inputs(Size(2**-16))
    for is_step in (False, True):
        call = ours(row, few, is_step)[0].call
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return seconds


def step_memory(name: str, size: Size) -> tuple[int, int]:
    """A first step's peak bytes beyond its inputs, results and their gradients; and the limit."""
    row = ROWS[name]
    call, seed = ours(row, row.inputs(Size(2**-16)), True)
    call.call()
    inputs = row.inputs(size)
    call = in_torch("Segfold", row.ours, row, inputs, seed)
    _, results, peak = call.watched()
    heads = results[0].shape[1] if results[0].ndim == 3 else 1
    return (
        peak - sum(result.nbytes for result in results),
        32 * len(inputs["dst"]) * heads + 4 * results[0].nbytes,
    )


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def slowdown(row: Row, size: Size) -> float:
    """A step's time at this size over that at the row's own, in turns."""
    steps = [ours(row, row.inputs(each), True)[0] for each in (size, Size())]
    return statistics.median(steps[0].sample()[0] / steps[1].sample()[0] for _ in range(5))


def measure(name: str, ten_times: bool) -> list[Result]:
    row = ROWS[name]
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SEGFOLD_CACHE_DIR"] = cache
        cold, cached = (in_new_process(first_calls, name) for _ in range(2))
        inputs, results = row.inputs(Size()), []
        for is_step in (False, True):
            call, seed = ours(row, inputs, is_step)
            results.append(
                {
                    "row": name,
                    "set": "fused step" if is_step else "fused forward",
                    "compile_seconds": sum(cold[: 1 + is_step]),
                    "cached_seconds": cached[is_step],
                }
                | race(call, peers(row, inputs, seed), agree)
            )
        step = results[1]
        step["bytes"], step["allowed_bytes"] = in_new_process(step_memory, name, Size())
        step["skewed"] = slowdown(row, Size(skewed=True))
        if ten_times:
            step["ten_times"] = slowdown(row, Size(10))
            step["ten_times_bytes"] = in_new_process(step_memory, name, Size(10))[0]
    return results

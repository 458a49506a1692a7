"""Checks the Python package on a framework's CUDA arrays, against the same calls on the CPU.

    python3 package_check.py torch|jax [--rehearse]

--rehearse puts the CPU in the GPU's place.
"""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import segfold

Array = Any

ROWS, NODES, WIDTH = 20_000, 300, 8
REDUCERS = [
    "min",
    "max",
    "sum",
    "prod",
    "mean",
    "var",
    "std",
    "logsumexp",
    "first",
    "last",
    "softmax",
    "log_softmax",
    "median",
    "cumsum",
]
OPERATORS = [getattr(segfold, f"unsorted_segment_{name}") for name in REDUCERS]
LAYER = segfold.Formula("out[dst[e], f] = sum(w[e] * w[e] * x[src[e], f])", extents={"dst": NODES})


def inputs() -> list[Array]:
    random = np.random.default_rng(0)
    x, w = (np.float32(1 + 0.1 * random.normal(size=shape)) for shape in [[ROWS, WIDTH], [ROWS]])
    return [x, w, *(random.integers(bound, size=ROWS, dtype=np.int32) for bound in (ROWS, NODES))]


def model(fuses: bool, x: Array, w: Array, src: Array, dst: Array) -> list[Array]:
    """The CPU's side has no formula, as none is compiled for its processor."""
    results = [operator(x, dst, NODES) for operator in OPERATORS]
    results.append(segfold.unsorted_segment_mean(x, dst, NODES, weights=w))
    if fuses:
        return [*results, LAYER(x=x, w=w, src=src, dst=dst)]
    return [*results, segfold.unsorted_segment_sum(x[src], dst, NODES, weights=w * w)]


def loss(results: Sequence[Array]) -> Array:
    """Each result counts for about the same."""
    return sum((y * y).mean() ** 0.5 / (1 + abs(y).mean()) for y in results)


def in_torch(rehearse: bool) -> Iterator[tuple[str, Sequence[Array]]]:
    import torch

    def step(function: Any, device: str) -> list[Array]:
        tensors = [torch.from_numpy(array).to(device) for array in inputs()]
        leaves = [tensor.requires_grad_() for tensor in tensors[:2]]
        results = function(*tensors)
        assert {y.device.type for y in results} == {device}
        gradients = torch.autograd.grad(loss(results), leaves)
        return [y.detach().cpu() for y in (*results, *gradients)]

    device = "cpu" if rehearse else "cuda"
    yield "cpu", step(partial(model, False), "cpu")
    yield "autograd", step(partial(model, True), device)
    with nullcontext() if rehearse else torch.cuda.stream(torch.cuda.Stream()):
        yield "a side stream", step(partial(model, True), device)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager" if rehearse else "inductor")
    yield "compiled", step(partial(compiled, True), device)


def in_jax(rehearse: bool) -> Iterator[tuple[str, Sequence[Array]]]:
    import jax

    def step(fuses: bool, x: Array, w: Array, *ids: Array) -> list[Array]:
        results, backward = jax.vjp(lambda x, w: model(fuses, x, w, *ids), x, w)
        return [*results, *backward(jax.grad(loss)(results))]

    cpu, device = jax.devices("cpu")[0], jax.devices("cpu" if rehearse else "gpu")[0]
    yield "cpu", jax.jit(partial(step, False))(*jax.device_put(inputs(), cpu))
    arrays = jax.device_put(inputs(), device)
    yield "jit", jax.jit(partial(step, True))(*arrays)
    yield "eager", step(True, *arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=["torch", "jax"])
    parser.add_argument("--rehearse", action="store_true")
    args = parser.parse_args()
    ways = (in_torch if args.framework == "torch" else in_jax)(args.rehearse)
    _, expected = next(ways)
    names = [*REDUCERS, "weighted mean", "formula", "d_x", "d_w"]
    for way, found in ways:
        for name, ours, right in zip(names, found, map(np.asarray, expected), strict=True):
            slack = 1e-4 * abs(right).max()
            np.testing.assert_allclose(ours, right, 1e-3, slack, err_msg=f"{way}: {name}")
        print(f"{way}: {len(names)} results agree", flush=True)


if __name__ == "__main__":
    main()

"""Trains one formula with its edges split in two: over JAX's devices, and over PyTorch's processes.

Each half sums its own edges into all the nodes. The halves are added before the loss, and so are
their gradients of the parameters, which both halves hold whole.
"""

import multiprocessing
import tempfile
from typing import Any

import numpy as np
import segfold

NODES, EDGES, WIDTH = 100, 1000, 4
STEPS, RATE = 30, 0.5

DIFFUSE = segfold.Formula(
    "out[dst[e], f] = sum(exp(-decay[f] * length[e]) * x[src[e], f])", extents={"dst": NODES}
)

Arrays = dict[str, Any]


def problem() -> tuple[Arrays, Arrays, Any]:
    """The parameters to start from, the edges, and what the nodes should receive."""
    random = np.random.default_rng(0)
    src, dst = random.integers(NODES, size=(2, EDGES), dtype=np.int32)
    edges = {"src": src, "dst": dst, "length": random.random(EDGES, np.float32)}
    x = random.standard_normal((NODES, WIDTH), np.float32)
    target = DIFFUSE(x=x, decay=np.linspace(1, 3, WIDTH, dtype=np.float32), **edges)
    return {"x": np.zeros_like(x), "decay": np.ones(WIDTH, np.float32)}, edges, target


def with_jax(devices: int) -> tuple[Arrays, float]:
    """The trained parameters, and the last loss."""
    import jax

    parameters, edges, target = problem()

    def share(parameters: Arrays, edges: Arrays) -> Any:
        out = jax.lax.psum(DIFFUSE(**parameters, **edges), "edges")
        return ((out - target) ** 2).mean()

    mesh = jax.sharding.Mesh(jax.devices()[:devices], "edges")
    loss = jax.shard_map(share, mesh=mesh, in_specs=(jax.P(), jax.P("edges")), out_specs=jax.P())
    step = jax.jit(jax.value_and_grad(loss))
    for _ in range(STEPS):
        value, gradients = step(parameters, edges)
        parameters = jax.tree.map(lambda p, g: p - RATE * g, parameters, gradients)
    return jax.device_get(parameters), float(value)


def in_process(rank: int, processes: int, meeting_place: str) -> tuple[Arrays, float]:
    import torch
    from torch import distributed

    distributed.init_process_group("gloo", meeting_place, world_size=processes, rank=rank)
    start, edges, target = problem()
    parameters = {name: torch.tensor(array, requires_grad=True) for name, array in start.items()}
    own = {name: torch.tensor(array).chunk(processes)[rank] for name, array in edges.items()}
    optimizer = torch.optim.SGD(parameters.values(), RATE)
    for _ in range(STEPS):
        share = DIFFUSE(**parameters, **own)
        out = share.detach().clone()
        distributed.all_reduce(out)
        loss = (out.requires_grad_() - torch.tensor(target)).square().mean()
        gradients = torch.autograd.grad(
            share, [*parameters.values()], torch.autograd.grad(loss, out)
        )
        for parameter, gradient in zip(parameters.values(), gradients, strict=True):
            distributed.all_reduce(gradient)
            parameter.grad = gradient
        optimizer.step()
    distributed.destroy_process_group()
    return {name: tensor.detach().numpy() for name, tensor in parameters.items()}, loss.item()


def with_pytorch(processes: int) -> tuple[Arrays, float]:
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, spawn.Pool(processes) as pool:
        ranks = [(rank, processes, f"file://{folder}/meet") for rank in range(processes)]
        return pool.starmap(in_process, ranks, chunksize=1)[0]


def main() -> None:
    import jax

    jax.config.update("jax_num_cpu_devices", 2)
    one, loss = with_jax(1)
    print(f"one device: loss {loss:.4f}")
    for name, (two, loss) in {
        "two devices": with_jax(2),
        "two processes": with_pytorch(2),
    }.items():
        apart = max(abs(two[key] - one[key]).max() for key in one)
        print(f"{name}: loss {loss:.4f}, parameters within {apart:.1e} of one device's")


if __name__ == "__main__":
    main()

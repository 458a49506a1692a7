"""The unchanged rows: PyG's own layers, and the jobs' plain forms, under backend="segfold"."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jobs
import models
import torch
from race import Contestant, race
from report import Result
from torch import Tensor

NODES, EDGES, WIDTH = 20_000, 320_000, 64
# Each takes PyG's module of layers. With it is the shape of what it takes for each edge.
LAYERS: dict[str, tuple[Callable[[Any], Any], list[int] | None]] = {
    "GraphConv": (lambda nn: nn.GraphConv(WIDTH, WIDTH), []),
    "APPNP": (lambda nn: nn.APPNP(3, 0.1, normalize=False), []),
    "GATv2Conv": (lambda nn: nn.GATv2Conv(WIDTH, WIDTH // 4, 4, add_self_loops=False), None),
    "GINEConv": (lambda nn: nn.GINEConv(torch.nn.Linear(WIDTH, WIDTH)), [WIDTH]),
    "ResGatedGraphConv": (lambda nn: nn.ResGatedGraphConv(WIDTH, WIDTH), None),
    "CGConv": (lambda nn: nn.CGConv(WIDTH, 16), [16]),
    "EdgeConv": (
        lambda nn: nn.EdgeConv(
            torch.nn.Sequential(torch.nn.Linear(2 * WIDTH, WIDTH), torch.nn.ReLU())
        ),
        None,
    ),
    "GENConv": (lambda nn: nn.GENConv(WIDTH, WIDTH), None),
}
SETS = {
    "unchanged": [f"pyg-{name}" for name in LAYERS],
    "resampled": [f"pyg-{name}-sampled" for name in LAYERS],
    "plain": [f"plain-{name}" for name in jobs.ROWS],
}


def agree(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> bool:
    """Beside the largest, as a batch norm makes some gradients mere rounding."""
    pairs = list(zip(ours, theirs, strict=True))
    least = 1e-5 * max(b.norm() for _, b in pairs)
    return all((a - b).norm() <= 2e-3 * b.norm() + least for a, b in pairs)


def stepper(run: Any, layer: Any, graphs: list[list[Tensor]]) -> Callable[[], list[Tensor]]:
    """A call is a step on each graph. Of several, each has its edges in an order that is new."""
    turns = itertools.count(1)

    def step(x: Tensor, edges: Tensor, *more: Tensor) -> list[Tensor]:
        if len(graphs) > 1:
            turn = next(turns)
            edges, *more = edges.roll(turn, 1), *[each.roll(turn, 0) for each in more]  # type: ignore[assignment]
        out = run(x, edges, *more)
        return [out.detach(), *torch.autograd.grad(out, [x, *layer.parameters()], x.detach())]

    return lambda: [step(*graph) for graph in graphs][0]  # noqa: RUF015


def contestants(name: str, is_sampled: bool) -> list[Contestant]:
    torch.manual_seed(0)
    make, per_edge = LAYERS[name]
    layer = make(models.libraries()[1])
    pairs = [(torch.randn(NODES, WIDTH), torch.randint(NODES, (2, EDGES)))]
    if is_sampled:
        pairs = [(graph.x, graph.edge_index) for graph in models.sampled()]
    graphs = [
        [
            x.clone().requires_grad_(),
            edges,
            *([] if per_edge is None else [torch.rand(edges.size(1), *per_edge)]),
        ]
        for x, edges in pairs
    ]
    runs = {"Segfold": torch.compile(layer, backend="segfold"), "eager": layer}
    runs |= {} if is_sampled else {"compiled": torch.compile(layer)}
    return [Contestant(label, stepper(run, layer, graphs)) for label, run in runs.items()]


def measure(name: str) -> list[Result]:
    torch.compiler.reset()
    kind, _, rest = name.partition("-")
    if kind == "plain":
        ours, *peers = jobs.steps(rest, by_backend=True)
        return [{"row": rest, "set": "plain"} | race(ours, peers, jobs.agree)]
    layer, _, is_sampled = rest.partition("-")
    ours, *peers = contestants(layer, bool(is_sampled))
    ours.call()
    return [
        {"row": layer, "set": "resampled" if is_sampled else "unchanged"} | race(ours, peers, agree)
    ]

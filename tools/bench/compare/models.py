"""The model rows: a training step of two of segfold.pyg's layers, against two of PyG's own."""

import functools
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from forms import Array
from measure_steps import agree
from race import Contestant, race
from report import Result
from torch import Tensor

WIDTH, HEADS = 64, 4
SEEDS, FANOUTS, BATCHES = 1024, (15, 10), 3
ROUNDS = 5
ENOUGH_SECONDS = 6  # a contestant whose samples add up to this gives no more

# Each takes the module of layers, and whether to cache the graph.
LAYERS: dict[str, Callable[[Any, bool], torch.nn.Module]] = {
    "GCNConv": lambda nn, cached: nn.GCNConv(WIDTH, WIDTH, cached=cached),
    "SAGEConv": lambda nn, _: nn.SAGEConv(WIDTH, WIDTH),
    "GINConv": lambda nn, _: nn.GINConv(torch.nn.Linear(WIDTH, WIDTH)),
    "GATConv": lambda nn, _: nn.GATConv(WIDTH, WIDTH // HEADS, HEADS),
    "GATv2Conv": lambda nn, _: nn.GATv2Conv(WIDTH, WIDTH // HEADS, HEADS),
    "TransformerConv": lambda nn, _: nn.TransformerConv(WIDTH, WIDTH // HEADS, HEADS),
}
MULTIPLY_MATRICES = ("GCNConv", "SAGEConv", "GINConv")
SETS = {
    "models": [name for name in LAYERS if name != "GINConv"],
    "sampled": [f"{name}-sampled" for name in LAYERS],
}


@dataclass(frozen=True)
class Graph:
    x: Tensor
    edge_index: Tensor
    labelled: Tensor
    labels: Tensor


@functools.cache
def libraries() -> tuple[Any, Any]:
    """Segfold's layers and PyG's, which still uses a function that PyTorch has made private."""
    jit: Any = torch.jit
    jit.script = jit._script.script
    import segfold.pyg
    import torch_geometric

    return segfold.pyg, torch_geometric.nn


@functools.cache
def wordnet() -> Graph:
    """Synsets and then words, joined both ways where a gloss uses a word. A tenth of the synsets
    are labelled with their lexicographer file."""
    lines = [
        line
        for part in ("noun", "verb", "adj", "adv")
        for line in Path(f"/usr/share/wordnet/data.{part}").read_text().splitlines()
        if "|" in line
    ]
    words: dict[str, int] = {}
    uses = [
        (synset, len(lines) + words.setdefault(word, len(words)))
        for synset, line in enumerate(lines)
        for word in dict.fromkeys(re.findall("[a-z]+", line.partition("|")[2].lower()))
    ]
    pairs = torch.from_numpy(np.array(uses).T)
    x = torch.randn(len(lines) + len(words), WIDTH, generator=torch.Generator().manual_seed(0))
    labels = torch.tensor([int(line.split()[1]) for line in lines[::10]])
    return Graph(x, torch.cat([pairs, pairs.flip(0)], 1), torch.arange(0, len(lines), 10), labels)


@functools.cache
def sampled() -> list[Graph]:
    """Neighbourhoods of labelled nodes, drawn as by PyG's NeighborLoader: the seeds come first."""
    whole, random = wordnet(), np.random.default_rng(0)
    src, dst = whole.edge_index.numpy()
    neighbours = np.split(src[np.argsort(dst, kind="stable")], np.cumsum(np.bincount(dst))[:-1])
    batches = []
    for _ in range(BATCHES):
        chosen = random.choice(len(whole.labelled), SEEDS, replace=False)
        numbers = {node: k for k, node in enumerate(whole.labelled[chosen].tolist())}
        edges, done = [], 0
        for fanout in FANOUTS:
            frontier, done = list(numbers)[done:], len(numbers)
            for node in frontier:
                around = neighbours[node]
                for other in random.choice(around, min(fanout, len(around)), False).tolist():
                    edges.append((numbers.setdefault(other, len(numbers)), numbers[node]))
        edge_index = torch.tensor(edges).T.contiguous()
        batches.append(
            Graph(whole.x[list(numbers)], edge_index, torch.arange(SEEDS), whole.labels[chosen])
        )
    return batches


class Model(torch.nn.Module):
    def __init__(self, layer: Callable[[], torch.nn.Module]) -> None:
        super().__init__()
        self.first, self.second = layer(), layer()

    def forward(self, x: Tensor, edges: Tensor) -> Any:
        return self.second(self.first(x, edges).relu(), edges)


def sparse_matrix(graph: Graph) -> Any:
    from torch_geometric.utils import to_torch_csr_tensor

    return to_torch_csr_tensor(graph.edge_index.flip(0), size=len(graph.x))


def trainer(
    model: Any, graphs: Sequence[Graph], edges_of: Callable[[Graph], Tensor]
) -> Callable[[], Array]:
    """A call is a step on each graph, and gives the first one's outputs and gradients. A lone
    graph's edges are prepared once, and those of several in each step."""
    optimizer = torch.optim.Adam(model.parameters())
    prepared = edges_of(graphs[0]) if len(graphs) == 1 else None

    def step(graph: Graph) -> Array:
        optimizer.zero_grad()
        out = model(graph.x, edges_of(graph) if prepared is None else prepared)[graph.labelled]
        torch.autograd.backward(torch.nn.functional.cross_entropy(out, graph.labels))
        optimizer.step()
        return out.detach(), torch.cat([each.grad.flatten() for each in model.parameters()])

    return lambda: [step(graph) for graph in graphs][0]  # noqa: RUF015


def contestants(layer: str, graphs: Sequence[Graph]) -> Iterator[Contestant]:
    """Segfold, and then each of PyG's forms."""
    ours, theirs = libraries()
    is_fixed = len(graphs) == 1

    def model(nn: Any) -> Model:
        torch.manual_seed(0)
        # Segfold's layers keep a graph's grouping anyway, and share it.
        return Model(lambda: LAYERS[layer](nn, is_fixed and nn is theirs))

    def edge_index(graph: Graph) -> Tensor:
        return graph.edge_index.clone()  # which no layer has seen

    yield Contestant("Segfold", trainer(model(ours), graphs, edge_index))
    yield Contestant("PyG edge_index", trainer(model(theirs), graphs, edge_index))
    if layer in MULTIPLY_MATRICES:
        yield Contestant("PyG sparse matrix", trainer(model(theirs), graphs, sparse_matrix))
    elif is_fixed:
        compiled = torch.compile(model(theirs), dynamic=False)
        yield Contestant("PyG compiled", trainer(compiled, graphs, edge_index))


def race_slowly(ours: Contestant, peers: list[Contestant]) -> Result:
    """As race(), with fewer samples of a slow step. Segfold's memory is that of its first step,
    which arranges the graph, and PyG's the least of its forms' last steps."""
    _, expected, our_bytes = ours.watched()
    for peer in peers:
        if not agree(expected, peer.sample()[1]):
            raise SystemExit(f"{peer.name} and Segfold disagree")
    peaks = {}
    for contestant in [ours, *peers] * ROUNDS:
        if contestant is ours or sum(contestant.samples) < ENOUGH_SECONDS:
            seconds, _, peaks[contestant.name] = contestant.watched()
            contestant.samples.append(seconds)
    times = {peer.name: statistics.median(peer.samples) for peer in peers}
    best = min(times, key=times.__getitem__)
    return {
        "python_seconds": statistics.median(ours.samples),
        "peer": best,
        "peer_seconds": times[best],
        "peers": times,
        "bytes": our_bytes,
        "peer_bytes": min(peaks[peer.name] for peer in peers),
        "peers_bytes": {peer.name: peaks[peer.name] for peer in peers},
    }


def measure(name: str) -> list[Result]:
    layer, _, is_sampled = name.partition("-")
    if not is_sampled:
        ours, *peers = contestants(layer, [wordnet()])
        return [{"row": name, "set": "model"} | race_slowly(ours, peers)]
    ours, *peers = contestants(layer, sampled())
    result = race(ours, peers, agree)
    result |= {
        "row": name,
        "set": "model sampling",
        "nodes": statistics.mean(len(graph.x) for graph in sampled()),
        "edges": statistics.mean(graph.edge_index.size(1) for graph in sampled()),
        "python_seconds": result["python_seconds"] / BATCHES,
        "peer_seconds": result["peer_seconds"] / BATCHES,
        "peers": {peer: seconds / BATCHES for peer, seconds in result["peers"].items()},
    }
    return [result]

"""Checks segfold.pyg and the torch.compile backend on a GPU against PyG, and times a step.

    python3 layers_check.py [--rehearse]

--rehearse puts the CPU in the GPU's place, and captures nothing.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import models
import segfold
import torch
from fused_rows import milliseconds
from torch import Tensor

NODES, EDGES = 20_000, 320_000
LAYERS = ("GCNConv", "SAGEConv", "GATConv", "TransformerConv")
Step = Callable[[], Sequence[Tensor]]


def step(run: Any, layer: Any, x: Tensor, edges: Tensor) -> Sequence[Tensor]:
    out = run(x, edges)
    return [out.detach(), *torch.autograd.grad(out.square().sum(), list(layer.parameters()))]


def captured(call: Step) -> Step:
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        call()
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        results = call()

    def replay() -> Sequence[Tensor]:
        graph.replay()
        return results

    return replay


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    device = "cpu" if parser.parse_args().rehearse else "cuda"
    from segfold._backend import backend  # which no entry point names here

    x = torch.randn(NODES, models.WIDTH, device=device)
    edges = torch.randint(NODES, (2, EDGES), device=device)
    print("| Layer | Form | ms |\n|---|---|--:|")
    for name in LAYERS:
        torch.compiler.reset()
        ours, theirs = (models.LAYERS[name](nn, False).to(device) for nn in models.libraries())
        ours.load_state_dict(theirs.state_dict())
        compiled = torch.compile(theirs, backend=backend, options={"rest": "eager"})
        steps: dict[str, Step] = {
            "PyG": partial(step, theirs, theirs, x, edges),
            "segfold.pyg": partial(step, ours, ours, x, edges),
            "the backend": partial(step, compiled, theirs, x, edges),
        }
        if device == "cuda":
            steps["captured"] = captured(steps["segfold.pyg"])
        for _ in range(2):  # the second graph is one that nothing has been told of
            wanted = steps["PyG"]()
            slack = 1e-5 * max(each.norm() for each in wanted)
            for form, call in steps.items():
                for found, right in zip(call(), wanted, strict=True):
                    if not torch.dist(found, right) <= 2e-3 * right.norm() + slack:
                        raise SystemExit(f"{name}: {form} and PyG disagree")
            edges.data.copy_(edges.roll(1, 1).flip(0))
        for form, call in steps.items():
            print(f"| {name} | {form} | {min(milliseconds(call) for _ in range(3)):.3f} |")
    segfold.check()


if __name__ == "__main__":
    main()

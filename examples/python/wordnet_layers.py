"""Trains wordnet_attention.py's network with PyG's own layers, with the backend and without it."""

import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from wordnet_attention import HEADS, WIDTH, network, read_graph, train

jit: Any = torch.jit
jit.script = jit._script.script  # PyG needs this function, which PyTorch has made private
from torch_geometric.nn import GATv2Conv, ResGatedGraphConv  # noqa: E402


class Residual(nn.Module):
    def __init__(self, conv: nn.Module, edge_index: Tensor) -> None:
        super().__init__()
        self.conv, self.edge_index = conv, edge_index

    def forward(self, x: Tensor) -> Any:
        return x + self.conv(x, self.edge_index)


def of_pygs_layers(edge_index: Tensor) -> nn.Module:
    torch.manual_seed(0)
    width = HEADS * WIDTH
    convs = GATv2Conv(width, WIDTH, HEADS), ResGatedGraphConv(width, width)
    return network(*[Residual(conv, edge_index) for conv in convs])


def main() -> None:
    *ends, files = read_graph(Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share/wordnet"))
    edge_index = torch.stack(ends)
    models: dict[str, Any] = {
        "Segfold": torch.compile(of_pygs_layers(edge_index), backend="segfold"),
        "PyTorch": of_pygs_layers(edge_index),
    }
    for name, model in models.items():
        accuracy, seconds = train(model, files)
        print(f"{name}: held-out accuracy {accuracy:.2%}, {1000 * seconds:.0f} ms a step")


if __name__ == "__main__":
    main()

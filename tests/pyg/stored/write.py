"""How layers.pickle was written, by a release whose GCNConv kept a cache of its own.

PYTHONPATH=build/python:tests/pyg python tests/pyg/stored/write.py
"""

import pickle
from pathlib import Path

import conftest  # noqa: F401
import torch
from cases import LAYERS, WIDTH, build, random_edges
from segfold import pyg

torch.manual_seed(0)
x, first, second = torch.randn(9, WIDTH), random_edges(9, 9, 20), random_edges(9, 9, 20)
layers = [build(pyg, name) for name in LAYERS]
for weights in (None, torch.rand(20)):
    layers.append(build(pyg, "GCNConv", cached=True))
    layers[-1](x, first, weights)
with torch.no_grad():
    results = [layer(x, second) for layer in layers]
for layer in layers:
    layer.inspector._source_dict.clear()  # PyG's text, which it reads again
Path(__file__).with_name("layers.pickle").write_bytes(pickle.dumps((layers, x, second, results)))

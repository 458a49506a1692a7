"""PyG's own layers under the backend, and the manual's table of how far each is fused."""

import random
import re
from pathlib import Path

import torch
from comparing import assert_same, explained
from torch.nn import Linear, ReLU, Sequential
from torch_geometric.nn import conv

NODES, EDGES, WIDTH = 37, 151, 16
METADATA = ["a"], [("a", "to", "a")]
# These need pyg-lib, torch-cluster, torch-sparse or dgNN, with or without torch.compile.
NEED_MORE = ["DynamicEdgeConv", "FusedGATConv", "GravNetConv", "PANConv", "SplineConv"]


def mlp(width, out=WIDTH):
    return Sequential(Linear(width, WIDTH), ReLU(), Linear(WIDTH, out))


def usual(*more, inputs="x edges", **named):
    return lambda: ((WIDTH, WIDTH, *more), named), inputs


def given(arguments, inputs="x edges", **named):
    return lambda: (arguments(), named), inputs


# Each one's arguments, and the names of its inputs. Any other is usual().
LAYERS = {
    "AGNNConv": given(tuple),
    "APPNP": given(lambda: (3, 0.1)),
    "CGConv": given(lambda: (WIDTH, 4), "x edges attr"),
    "ChebConv": usual(3),
    "DNAConv": given(lambda: (WIDTH, 2), "history edges"),
    "EGConv": usual(aggregators=["symnorm", "mean", "max"], num_heads=4),
    "EdgeConv": given(lambda: (mlp(2 * WIDTH),)),
    "FAConv": given(lambda: (WIDTH,), "x x edges"),
    "FastRGCNConv": usual(3, inputs="x edges kinds"),
    "FeaStConv": usual(2),
    "GATConv": usual(2),
    "GATv2Conv": usual(2),
    "GCN2Conv": given(lambda: (WIDTH, 0.1), "x x edges"),
    "GINConv": given(lambda: (mlp(WIDTH),)),
    "GINEConv": given(lambda: (mlp(WIDTH),), "x edges attr", edge_dim=4),
    "GMMConv": usual(4, 3, inputs="x edges attr"),
    "GatedGraphConv": given(lambda: (WIDTH, 2)),
    "GraphConv": usual(inputs="x edges weight"),
    "HANConv": usual(METADATA, 2, inputs="xs typed"),
    "HEATConv": usual(2, 3, 4, 4, 4, inputs="x edges node_kinds kinds attr"),
    "HGTConv": usual(METADATA, 2, inputs="xs typed"),
    "LGConv": given(tuple),
    "MeshCNNConv": usual(inputs="x mesh"),
    "NNConv": given(lambda: (WIDTH, 8, mlp(4, 8 * WIDTH)), "x edges attr"),
    "PDNConv": usual(4, 8, inputs="x edges attr"),
    "PNAConv": usual(["mean", "max", "std"], ["identity", "amplification"], torch.ones(9)),
    "PPFConv": given(lambda: (mlp(WIDTH + 4),), "x pos normal edges"),
    "PointGNNConv": given(lambda: (mlp(WIDTH, 3), mlp(WIDTH + 3), mlp(WIDTH)), "x pos edges"),
    "PointNetConv": given(lambda: (mlp(WIDTH + 3),), "x pos edges"),
    "PointTransformerConv": usual(inputs="x pos edges"),
    "RGATConv": usual(3, inputs="x edges kinds"),
    "RGCNConv": usual(3, inputs="x edges kinds"),
    "SSGConv": usual(0.1),
    "SignedConv": usual(True, inputs="x edges edges"),
    "SimpleConv": given(tuple),
    "TransformerConv": usual(2),
    "WLConvContinuous": given(tuple),
}
CLASSES = {getattr(conv, name) for name in conv.__all__} - {conv.MessagePassing}
NAMES = sorted({c.__name__ for c in CLASSES if issubclass(c, conv.MessagePassing)} - {*NEED_MORE})
MANUAL = (Path(__file__).parents[2] / "docs/torch-compile.md").read_text()
FUSED = {
    name: how
    for how, names in re.findall(r"^\| (Wholly|Partly|Not at all) \| (.*) \|$", MANUAL, re.M)
    for name in re.findall(r"`(\w+)`", names)
}


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        some = random.Random(0).sample(NAMES, 6)
        metafunc.parametrize("name", NAMES if metafunc.config.getoption("--all") else some)


def make(name):
    arguments, names = LAYERS.get(name, usual())
    positional, named = arguments()
    x, edges = torch.randn(NODES, WIDTH).requires_grad_(), torch.randint(NODES, (2, EDGES))
    around = torch.arange(NODES).repeat_interleave(4)
    inputs = {
        "x": x,
        "edges": edges,
        "xs": {"a": x},
        "typed": {METADATA[1][0]: edges},
        "mesh": torch.stack([torch.randint(NODES, around.shape), around]),
        "history": torch.randn(NODES, 3, WIDTH).requires_grad_(),
        "attr": torch.rand(EDGES, 4).requires_grad_(),
        "weight": torch.rand(EDGES).requires_grad_(),
        "kinds": torch.randint(3, (EDGES,)),
        "node_kinds": torch.randint(2, (NODES,)),
        "pos": torch.randn(NODES, 3),
        "normal": torch.randn(NODES, 3),
    }
    layer = getattr(conv, name)(*positional, **named)
    # Its training draws edges with Python's generator.
    return layer.train(name != "SuperGATConv"), [inputs[each] for each in names.split()]


def test_a_layer_gives_eagers_outputs_and_gradients(name, request):
    layer, inputs = make(name)
    assert_same(layer, *inputs, rest=request.config.getoption("--rest"), tolerance=2e-4)
    text = explained(layer, *inputs)
    print(text)
    how = "Not at all" if "# A formula" not in text else "Partly" if "remains" in text else "Wholly"
    assert how == FUSED.get(name)


def test_the_manual_has_every_layer():
    assert sorted(FUSED) == NAMES
    assert all(f"`{name}`" in MANUAL for name in NEED_MORE)

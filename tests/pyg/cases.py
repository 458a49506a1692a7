"""Random graphs, and the comparison of a layer with PyG's.

Each new width or type is a compile, so all tests send WIDTH or HEADS x WIDTH floats over an edge.
"""

import torch
import torch_geometric
from segfold import pyg
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map_only

WIDTH, HEADS = 4, 2
LAYERS = ["GCNConv", "SAGEConv", "GINConv", "GATConv", "GATv2Conv", "TransformerConv"]
ATTENTION = LAYERS[3:]


def random_edges(sources, targets, count):
    """With repeats and loops. The last node of each side is isolated."""
    ends = [torch.randint(max(nodes - 1, 1), (count,)) for nodes in (sources, targets)]
    return torch.stack(ends)


def build(module, name, inputs=WIDTH, outputs=WIDTH, **settings):
    if name == "GINConv":
        return module.GINConv(torch.nn.Linear(inputs, outputs), **settings)
    if name in ATTENTION:
        settings = {"heads": HEADS} | settings
    return getattr(module, name)(inputs, outputs, **settings)


# PyG generates a class's code for its first object, and one with an odd `aggr` spoils it for the
# rest. PyG's classes go first, as ours must not inherit that code.
for _module in (torch_geometric.nn, pyg):
    for _name in LAYERS:
        build(_module, _name)


def twins(name, *widths, **settings):
    """Ours and PyG's, with the same parameters, of which none is 0."""
    ours, theirs = (build(each, name, *widths, **settings) for each in (pyg, torch_geometric.nn))
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def step(layer, *arguments, **keywords):
    """The results, and the gradients of the float arguments and of the parameters."""

    def leaf(tensor):
        is_data = tensor.is_floating_point() and tensor.layout == torch.strided
        return tensor.detach().requires_grad_() if is_data else tensor

    arguments, keywords = tree_map_only(torch.Tensor, leaf, (arguments, keywords))
    results = tree_leaves(layer(*arguments, **keywords))
    given = [each for each in tree_leaves((arguments, keywords)) if torch.is_tensor(each)]
    leaves = [each for each in (*given, *layer.parameters()) if each.requires_grad]
    loss = sum(each.sin().sum() for each in results if each.is_floating_point())
    return results, torch.autograd.grad(loss, leaves, materialize_grads=True)


def assert_same(ours, theirs, *arguments, **keywords):
    found, wanted = (step(layer, *arguments, **keywords) for layer in (ours, theirs))
    assert_close(found, wanted, rtol=2e-4, atol=2e-4)


def forbid_pygs_code(layer):
    def refuse(*_, **__):
        raise AssertionError("the call was not fused")

    layer._check_input = refuse  # with which propagate starts
    return layer


class Model(torch.nn.Module):
    def __init__(self, module, names=LAYERS):
        super().__init__()
        torch.manual_seed(0)
        self.layers = torch.nn.ModuleList(
            build(module, name, **({"concat": False} if name in ATTENTION else {}))
            for name in names
        )

    def forward(self, x, edge_index):
        for layer in self.layers:
            x = x + layer(x, edge_index).tanh()
        return x

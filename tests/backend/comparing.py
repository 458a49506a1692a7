"""A function under the backend, against the same in eager PyTorch."""

import contextlib
import io

import segfold.torch
import torch
from torch.utils._pytree import tree_leaves, tree_map_only


def compiled(function, rest="eager", **options):
    return torch.compile(function, backend="segfold", options={"rest": rest}, **options)


def explained(function, *inputs):
    with contextlib.redirect_stdout(io.StringIO()):
        return segfold.torch.explain(function, *copies(inputs))


def copies(inputs):
    def copy(x):
        return x.detach().clone().requires_grad_(x.requires_grad)

    return tree_map_only(torch.Tensor, copy, inputs)


def step(function, inputs, parameters=()):
    """Its results, what it left in its inputs, and the gradients."""
    torch.manual_seed(1)
    inputs = copies(inputs)
    results = [x for x in tree_leaves(function(*inputs)) if isinstance(x, torch.Tensor)]
    given = [x for x in tree_leaves(inputs) if isinstance(x, torch.Tensor)]
    leaves = [x for x in [*given, *parameters] if x.requires_grad]
    moved, random = [x for x in results if x.requires_grad], torch.Generator().manual_seed(2)
    seeds = [torch.randn(x.shape, generator=random).to(x.dtype) for x in moved]
    gradients = ()
    if moved:
        gradients = torch.autograd.grad(moved, leaves, seeds, materialize_grads=True)
    return [[x.requires_grad for x in results], results, given, gradients]


def assert_same(function, *inputs, rest="eager", tolerance=None, **options):
    parameters = list(function.parameters()) if isinstance(function, torch.nn.Module) else []
    wanted = step(function, inputs, parameters)
    found = step(compiled(function, rest, **options), inputs, parameters)
    torch.testing.assert_close(found, wanted, rtol=tolerance, atol=tolerance, equal_nan=True)

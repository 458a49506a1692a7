"""What the backend finds, what it leaves alone, and what it keeps between calls."""

import gc
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import segfold
import torch
from comparing import assert_same, compiled, explained
from segfold import _reused_ids, torch_scatter
from torch._dynamo.utils import counters
from torch_geometric import nn


def graph(nodes=9, edges=40, width=5, dtype=torch.float32):
    x = torch.randn(nodes, width, dtype=dtype).requires_grad_()
    return x, *torch.randint(nodes, (2, edges))


def convolve(x, src, dst):
    return torch.zeros_like(x).index_add_(0, dst, (x[src] - x[dst]).tanh())


def test_it_needs_no_import_and_gives_the_rest_to_inductor():
    script = """
import torch
f = lambda x, i, j: torch.zeros_like(x).index_add_(0, i, x[j].sin()).relu().sum(1)
x, (i, j) = torch.randn(9, 5, requires_grad=True), torch.randint(9, (2, 40))
with torch.profiler.profile() as profile:
    y = torch.compile(f, backend="segfold")(x, i, j)
torch.testing.assert_close(*[(z, torch.autograd.grad(z.sum(), x)) for z in (y, f(x, i, j))])
assert {"segfold::run"} <= {event.name for event in profile.events()}
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_layer_under_inductor_with_free_sizes():
    layer = nn.GATv2Conv(5, 4, heads=2, add_self_loops=False)
    for nodes, edges in [(9, 40), (30, 77)]:
        x, *ids = graph(nodes, edges)
        assert_same(layer, x, torch.stack(ids), rest="inductor", dynamic=True, tolerance=1e-4)


@pytest.mark.parametrize("dynamic", [None, True])
def test_a_new_graph_compiles_nothing(dynamic, tmp_path, monkeypatch):
    """Unless it is told, torch.compile itself traces once more when a size first changes."""
    layer = compiled(nn.GCNConv(5, 7), dynamic=dynamic)

    def step(nodes, edges):
        x, *ids = graph(nodes, edges)
        layer(x, torch.stack(ids)).sum().backward()

    step(9, 40)
    monkeypatch.setenv("SEGFOLD_CACHE_DIR", str(tmp_path))
    for sizes in [(11, 50), (12, 56)] * (not dynamic):
        step(*sizes)
    traced = counters["stats"]["unique_graphs"]
    step(300, 2000)
    step(41, 170)
    assert (counters["stats"]["unique_graphs"], [*tmp_path.iterdir()]) == (traced, [])


def test_ids_are_grouped_once_and_any_edit_is_noticed(monkeypatch):
    groupings, make = [], segfold.Segments
    monkeypatch.setattr(segfold, "Segments", lambda *given: groupings.append(1) or make(*given))
    (x, src, dst), function = graph(edges=400), compiled(convolve)
    for _ in range(3):
        function(x, src.clone(), dst).sum().backward()
    assert len(groupings) == 3  # dst both wraps and raises
    for place, edited in enumerate([src, src.data, src.numpy()], 1):
        edited[place] = (edited[place] + 1) % 9
        torch.testing.assert_close(function(x, src, dst), convolve(x, src, dst))


def test_graphs_that_have_died_are_forgotten():
    function = compiled(convolve)
    for _ in range(30):
        function(*graph())
    gc.collect()
    assert len(_reused_ids._known) <= _reused_ids._MOST_ORPHANS


def test_a_model_trains_on_forces():
    def forces(x, src, dst):
        energy = compiled(convolve)(x, src, dst) if is_fused else convolve(x, src, dst)
        (force,) = torch.autograd.grad(energy.square().sum(), x, create_graph=True)
        return torch.autograd.grad(force.square().sum(), x)

    inputs, found = graph(dtype=torch.float64), []
    for is_fused in (True, False):  # noqa: B007
        found.append(forces(*inputs))
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("how", ["amax", "amin", "mean"])
@pytest.mark.parametrize("include_self", [False, True])
def test_nan_infinities_and_empty_segments(how, include_self):
    def reduce(x, src, dst):
        index = dst[:, None].expand(-1, 5)
        return x.scatter_reduce(0, index, 2 * x[src], how, include_self=include_self)

    x, src, dst = graph(20, 25)
    awkward = torch.tensor([np.nan, np.inf, -np.inf, 0, 1])[torch.randint(5, x.shape)]
    assert_same(reduce, torch.where(x > 0, x, awkward).detach(), src, dst)
    assert_same(reduce, x.detach().round().requires_grad_(), src, dst)


@pytest.mark.parametrize("rest", ["eager", "inductor"])
def test_types_and_autocast(rest):
    def mixed(x, half, weight, src, dst):
        with torch.autocast("cpu", torch.bfloat16):
            rows = (x[src] @ weight).relu() * half[dst] + torch.tensor(0.1, dtype=torch.float64)
            total = rows.new_zeros(len(x), 5).index_add(0, dst, rows)
        return total, torch.zeros_like(x).index_add_(
            0, dst, half[src] * x[dst] / (src[:, None] + 1)
        )

    x, src, dst = graph()
    inputs = x, x.detach().bfloat16(), torch.randn(5, 5), src, dst
    assert_same(mixed, *inputs, rest=rest, tolerance=0.1)
    assert explained(mixed, *inputs).count("# A formula") == 2


def test_what_it_does_not_know_keeps_its_meaning():
    class Reversed(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x * 1)
        backward = staticmethod(lambda _, upstream: -upstream)

    def function(x, out, src, dst):
        rows = x[src] * 2
        rows.register_hook(lambda upstream: upstream * 3)
        messages = torch.nn.functional.dropout(Reversed.apply(rows) * x[dst], 0.5)
        out[:, :5].index_add_(0, dst, messages.detach())
        return torch.zeros_like(x).index_add_(0, dst, messages * rows)

    x, src, dst = graph()
    assert_same(function, x, torch.ones(9, 6), src, dst)


def test_a_result_may_be_edited():
    def function(x, src, dst):
        out = torch.zeros_like(x).index_add_(0, dst, x[src].exp())
        view = out[1]
        view += 1
        return out.clamp_(max=3), view

    assert_same(function, *graph())


@pytest.mark.parametrize("reduce", ["sum", "mean"])
def test_the_drop_in_is_fused(reduce):
    def attend(x, src, dst):
        shares = torch_scatter.scatter_softmax((x[src] * x[dst]).sum(1), dst, 0, len(x))
        return torch_scatter.scatter(shares[:, None] * x[src], dst, 0, None, len(x), reduce)

    inputs = graph()
    assert_same(attend, *inputs, tolerance=1e-5)
    text = explained(attend, *inputs)
    assert "softmax(" in text
    assert "remains" not in text


def test_explain_names_what_keeps_an_array():
    def function(x, src, dst):
        return torch.zeros_like(x).index_add_(0, dst, (x[src] * x[dst]).sort(1).values)

    assert re.search(r"mul, \[40, 5\], remains: kept by sort", explained(function, *graph()))
    assert explained(torch.nn.Linear(5, 2), graph()[0]) == "# No formula was found.\n"


def test_a_printed_formula_is_a_named_kernel(tmp_path):
    x, *ids = graph()
    text = explained(nn.TransformerConv(5, 4, heads=2), x, torch.stack(ids))
    (tmp_path / "found.fold").write_text(text)
    program = Path(segfold.__file__).parents[2] / "bin/segfold"
    command = [program, "build", "./found.fold", "--name", "found", "--type", "float32", "-o", "."]
    subprocess.run(command, cwd=tmp_path, check=True, env=os.environ)
    assert (tmp_path / "libfound.a").exists()


def test_pygs_layers_learn_wordnets_verbs_as_without_it(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples/python")
    example = importlib.import_module("wordnet_layers")
    *ends, files = example.read_graph(Path("/usr/share/wordnet"), "v")
    ours, theirs = (example.of_pygs_layers(torch.stack(ends)) for _ in range(2))
    assert explained(ours, files).count("# A formula") >= 2
    accuracy = example.train(compiled(ours), files, 25)[0]
    assert accuracy == pytest.approx(example.train(theirs, files, 25)[0], abs=0.005)
    assert accuracy > 0.8  # the commonest file has 0.17


def test_a_wrong_option_is_refused():
    with pytest.raises(Exception, match="rest must be 'inductor' or 'eager'"):
        compiled(convolve, "lazy")(*graph())

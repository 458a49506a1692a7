"""Each layer's results and gradients are PyG's."""

import copy
import functools
import inspect
import random

import pytest
import torch
import torch_geometric
from cases import (
    ATTENTION,
    HEADS,
    LAYERS,
    WIDTH,
    assert_same,
    build,
    forbid_pygs_code,
    random_edges,
    twins,
)
from segfold import pyg
from torch.nn.utils import prune
from torch.testing import assert_close
from torch_geometric import EdgeIndex
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.utils import to_torch_csr_tensor

BOTH = (False, True)
ATTENDS = {"concat": BOTH, "bias": BOTH, "dropout": (0.0, 0.5), "edge_dim": (None, 1, 3)}
GRAPH_ATTENDS = ATTENDS | {
    "negative_slope": (0.2, 0.7),
    "add_self_loops": BOTH,
    "fill_value": ("mean", "add", "max", 0.5, torch.tensor([2.0])),
    "residual": BOTH,
}
REDUCERS = ("add", "mean", "min", "max")
SETTINGS = {
    "GCNConv": {
        "improved": BOTH,
        "cached": BOTH,
        "add_self_loops": (None, False),
        "normalize": (True, True, False),
        "bias": BOTH,
    },
    "SAGEConv": {
        "aggr": REDUCERS,
        "normalize": BOTH,
        "root_weight": BOTH,
        "project": BOTH,
        "bias": BOTH,
    },
    "GINConv": {"aggr": REDUCERS, "eps": (0.0, 0.3), "train_eps": BOTH},
    "GATConv": GRAPH_ATTENDS,
    "GATv2Conv": GRAPH_ATTENDS | {"share_weights": BOTH},
    "TransformerConv": ATTENDS | {"beta": BOTH, "root_weight": BOTH},
}

# On older releases PyTorch's own gather refuses int32, or misreads it.
NARROW = torch.int32 if torch.__version__ >= "2.10" else torch.int64


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def drop_by_value(alpha, p, training):
    """Ours draws for the edges in another order, so the two cannot share a random mask."""
    return alpha * (alpha > 0.21) / (1 - p) if training and p else alpha


def draw_case(name, choose):
    """The widths, the settings, and the arguments of a call."""
    settings = {key: choose(values) for key, values in SETTINGS[name].items()}
    is_pair = name != "GCNConv" and choose(BOTH)
    sources = choose((0, 1, 7, 7, 30, 30))
    targets = choose((1, 5, 40)) if is_pair else sources
    loops = settings.get("add_self_loops") and name in ATTENTION
    count = choose((0, 9, 60, 60)) if sources else 0
    count = min(count, 9 * sources * targets)  # a sine of many equal messages magnifies rounding
    edge_index = random_edges(sources, targets, count).to(choose((torch.int64, NARROW)))
    if not is_pair:
        settings["flow"] = choose(("source_to_target", "target_to_source"))

    # A wider input makes the product come before the edges.
    is_linear = name != "GINConv" and settings.get("aggr", "add") in ("add", "mean")
    inputs = choose((WIDTH, 6)) if is_linear and not is_pair else WIDTH
    call = {"x": torch.randn(sources, inputs), "edge_index": edge_index}
    if is_pair:
        is_shared = name == "GINConv" or settings.get("share_weights") or choose(BOTH)
        inputs = WIDTH if is_shared else (WIDTH, 5)
        call["x"] = call["x"], torch.randn(targets, WIDTH if is_shared else 5)
        if name in ("SAGEConv", "GINConv", "GATConv") and choose(BOTH):
            call["size"] = sources, targets
            # PyG's softmax takes the sources' count for that of targets which it is not given.
            if choose(BOTH) and (name != "GATConv" or targets <= sources):
                call["x"] = call["x"][0], None
    if name == "GCNConv" and choose(BOTH):
        call["edge_weight"] = torch.rand(count) + 0.1
    if width := settings.get("edge_dim"):
        is_flat = width == 1 and name != "TransformerConv"
        call["edge_attr"] = torch.randn(count) if is_flat else torch.randn(count, width)
        if loops and (is_flat or targets > sources):  # where PyG fails with the other kinds
            settings["fill_value"] = 0.5
    if name in ATTENTION:
        call["return_attention_weights"] = choose((None, False, True))
    return inputs, settings, call


@pytest.mark.parametrize("name", LAYERS)
def test_a_sweep_of_settings(name, monkeypatch):
    monkeypatch.setattr(torch.nn.functional, "dropout", drop_by_value)
    for seed in range(60):
        torch.manual_seed(seed)
        choose = random.Random(seed).choice
        inputs, settings, call = draw_case(name, choose)
        print(seed, inputs, settings)
        ours, theirs = twins(name, inputs, **settings)
        forbid_pygs_code(ours)
        for is_training in BOTH:
            assert_same(ours.train(is_training), theirs.train(is_training), **call)


@pytest.mark.parametrize("name", LAYERS)
def test_the_interface_is_pygs(name):
    ours, theirs = twins(name)
    assert isinstance(ours, type(theirs))
    assert repr(ours) == repr(theirs)
    found, wanted = (
        [(p.name, p.default) for p in inspect.signature(layer.forward).parameters.values()]
        for layer in (ours, theirs)
    )
    assert found == wanted
    assert list(ours.state_dict()) == list(theirs.state_dict())


@pytest.mark.parametrize("name", LAYERS)
def test_a_hub_an_edge_index_object_and_strided_input(name):
    ours, theirs = twins(name)
    edge_index = random_edges(50, 50, 3000).t().contiguous().t()
    edge_index[1, :2500] = 3
    x = torch.randn(WIDTH, 50).t() / (50 if name == "GINConv" else 1)
    assert_same(forbid_pygs_code(ours), theirs, x, edge_index)
    assert_close(ours(x, EdgeIndex(edge_index.contiguous())), ours(x, edge_index))


def test_dropout_is_random_and_scaled():
    layer = build(pyg, "GATConv", dropout=0.25)
    x, edge_index = torch.randn(50, WIDTH), random_edges(50, 50, 1000)
    _, (edges, whole) = layer.eval()(x, edge_index, return_attention_weights=True)
    out, (_, alpha) = layer.train()(x, edge_index, return_attention_weights=True)
    assert (alpha == 0).float().mean().item() == pytest.approx(0.25, abs=0.03)
    assert_close(alpha, whole * (alpha != 0) / 0.75)
    messages = alpha[..., None] * layer.lin(x).view(-1, HEADS, WIDTH)[edges[0]]
    assert_close(out, torch.zeros_like(out).index_add(0, edges[1], messages.flatten(1)))


@pytest.mark.parametrize("is_weighted", BOTH)
def test_cached_keeps_the_first_graph_until_a_reset(is_weighted):
    ours, theirs = twins("GCNConv", cached=True)
    x = torch.randn(9, WIDTH)
    for round in range(3):
        graph = random_edges(9, 9, 20), torch.rand(20) if is_weighted else None
        if round == 2:
            ours.reset_parameters()
            theirs.reset_parameters()
            ours.load_state_dict(theirs.state_dict())
        assert_close(ours(x, *graph), theirs(x, *graph))


@pytest.mark.parametrize("is_weighted", BOTH)
def test_the_cache_is_pygs(is_weighted):
    ours, theirs = twins("GCNConv", cached=True)
    x = torch.randn(9, WIDTH)
    forbid_pygs_code(ours)
    for _ in range(2):
        graph = random_edges(9, 9, 20), torch.rand(20) if is_weighted else None
        first = theirs(x, *graph)
        assert_close(ours(x, *graph), first)
        assert_close(ours._cached_edge_index, theirs._cached_edge_index)
        for tensor in graph[: 1 + is_weighted]:
            tensor.zero_()
        assert_close(ours(x, *graph), first)
        ours._cached_edge_index = theirs._cached_edge_index = None
    ours._cached_edge_index = theirs._cached_edge_index = random_edges(9, 9, 7), torch.rand(7)
    assert_same(ours, theirs, x, *graph)


def test_the_last_of_repeated_loops_keeps_its_weight():
    """They lie where the second of two threads would come to its own first."""
    ours, theirs = twins("GCNConv")
    x, edge_index = torch.randn(9, WIDTH), torch.tensor([[0], [1]]).repeat(1, 1_000_000)
    weights, loops = torch.zeros(1_000_000), [499_999, 500_000]
    edge_index[:, loops], weights[loops], weights[0] = 1, torch.tensor([50.0, 2.0]), 1
    wanted, threads = theirs(x, edge_index, weights), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        for _ in range(8):
            assert_close(ours(x, edge_index, weights), wanted)
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize(("dtype", "rows"), [(torch.float64, 3), (torch.float16, 50_001)])
def test_a_mean_is_rounded_once(dtype, rows):
    layer = forbid_pygs_code(pyg.GINConv(torch.nn.Identity(), aggr="mean"))
    x = torch.full((1, WIDTH), 3, dtype=dtype)
    assert layer((x, None), torch.zeros(2, rows).long()).tolist() == [[3] * WIDTH]


@pytest.mark.parametrize("name", [name for name in LAYERS if name != "GINConv"])
def test_lazy_and_pruned_linear_layers(name):
    x, edge_index = torch.randn(9, WIDTH), random_edges(9, 9, 20)
    ours, theirs = build(pyg, name, -1), build(torch_geometric.nn, name, -1)
    first = forbid_pygs_code(ours)(x, edge_index)
    theirs.load_state_dict(ours.state_dict())
    assert_close(first, theirs(x, edge_index))
    for module in (*ours.modules(), *theirs.modules()):
        if isinstance(module, torch_geometric.nn.Linear):
            prune.l1_unstructured(module, "weight", 0.5)
    assert_same(ours, theirs, x, edge_index)


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv"])
def test_autocast_gives_pygs_type(name):
    ours, theirs = twins(name, **({"bias": False} if name == "GCNConv" else {}))
    x, edge_index = torch.randn(9, WIDTH), random_edges(9, 9, 20)
    with torch.autocast("cpu"), torch.no_grad():
        found, wanted = forbid_pygs_code(ours)(x, edge_index), theirs(x, edge_index)
    assert_close(found, wanted, rtol=0.03, atol=0.03)


def test_edge_weights_of_other_types():
    ours, theirs = twins("GCNConv", normalize=False)
    x, edge_index = torch.randn(9, WIDTH), random_edges(9, 9, 20)
    for weights in (torch.arange(20), torch.rand(20).double()):
        assert_close(ours(x, edge_index, weights), theirs(x, edge_index, weights))


def test_large_products_and_frozen_parameters():
    x, edge_index = torch.randn(140_000, WIDTH), random_edges(140_000, 140_000, 1000)
    layers = twins("TransformerConv")
    for layer in layers:
        layer.lin_key.weight.requires_grad_(False)
        layer.lin_skip.requires_grad_(False)
    assert_same(*layers, x, edge_index)


def test_second_derivatives():
    def curvature(layer):
        (slope,) = torch.autograd.grad(layer(x, edge_index).sin().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), (x, *layer.parameters()))

    x, edge_index = torch.randn(9, WIDTH, requires_grad=True), random_edges(9, 9, 20)
    assert_close(*map(curvature, twins("GCNConv")))


@pytest.mark.filterwarnings("ignore:Sparse")
def test_what_cannot_be_fused_runs_pygs_code():
    x, edge_index = torch.randn(9, WIDTH), random_edges(9, 9, 20)
    assert_same(*twins("SAGEConv", aggr=["mean", "std"]), x, edge_index)
    assert_same(*twins("GCNConv", aggr="max"), x, edge_index)
    assert_same(*twins("GATConv", aggr="mean"), x, edge_index)
    assert_same(*twins("GCNConv"), torch.randn(3, 9, WIDTH), edge_index)
    assert_same(*twins("SAGEConv"), x, to_torch_csr_tensor(edge_index, size=9))
    assert_same(*twins("TransformerConv"), x, edge_index, torch.randn(20, HEADS, WIDTH))


@pytest.mark.parametrize("name", LAYERS)
def test_hooks_explainers_and_subclasses_see_the_messages(name):
    x, edge_index = torch.randn(9, WIDTH), random_edges(9, 9, 20)
    ours, theirs = twins(name)
    plain = ours(x, edge_index)

    class Doubled(type(ours)):
        def update(self, inputs):
            return 2 * inputs

    Doubled.__name__ += name  # by which PyG keeps a class's generated code
    doubled = build(type("module", (), {name: Doubled}), name)
    doubled.load_state_dict(ours.state_dict())
    hooks = [each.register_message_forward_hook(lambda *a: 2 * a[2]) for each in (ours, theirs)]
    assert_same(ours, theirs, x, edge_index)
    assert_close(doubled(x, edge_index), theirs(x, edge_index))
    for hook in hooks:
        hook.remove()

    mask = torch.randn(20)
    edge_index[1] = (edge_index[0] + 1) % 9
    for each in (ours, theirs):
        set_masks(each, mask, edge_index)
    assert_same(ours, theirs, x, edge_index)
    assert not torch.allclose(ours(x, edge_index), plain)


def double(owner, name):
    """A function with the same signature, from which PyG learns what to pass."""
    original = getattr(owner, name)
    return functools.wraps(original)(lambda *a, **k: 2 * original(*a, **k))


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATv2Conv"])
def test_what_is_replaced_or_watched_is_called(name, monkeypatch):
    def replace(owner, step):
        monkeypatch.setattr(owner, step, double(owner, step))

    def linears(layer):
        return [module for module in layer.modules() if type(module) is torch_geometric.nn.Linear]

    steps = ["propagate", "message", "aggregate", "update"] + ["edge_update"] * (name in ATTENTION)
    changes = [lambda layer, step=step: replace(layer, step) for step in steps] + [
        lambda layer: replace(layer.aggr_module, "forward"),
        lambda layer: [replace(linear, "forward") for linear in linears(layer)],
        lambda layer: layer.aggr_module.register_forward_hook(lambda *a: 2 * a[2]),
        lambda layer: layer.aggr_module.register_forward_pre_hook(lambda _, a: 2 * a[0]),
        lambda layer: layer.aggr_module.register_full_backward_hook(lambda _, g, __: (2 * g[0],)),
    ]
    x, edge_index = torch.randn(9, WIDTH), random_edges(9, 9, 20)
    for change in changes:
        layers = twins(name)
        for layer in layers:
            change(layer)
        assert_same(*layers, x, edge_index)

    ours, theirs = twins(name)
    with torch.nn.modules.module.register_module_forward_hook(lambda *a: 2 * a[2]):
        assert_same(ours, theirs, x, edge_index)
    ours.explain = True
    ours.explain = False
    assert_same(forbid_pygs_code(copy.deepcopy(ours)), theirs, x, edge_index)
    replace(type(theirs), "update")  # which ours inherits
    assert_same(ours, theirs, x, edge_index)


@pytest.mark.parametrize("name", LAYERS)
def test_bad_graphs_are_refused(name):
    layer, x = build(pyg, name), torch.randn(3, WIDTH)
    for bad in (-1, 3, 2**32):
        for edge in ([bad, 0], [0, bad]):
            with pytest.raises(IndexError, match=rf"edge_index .* \[0, 3\), but one is {bad}"):
                layer(x, torch.tensor(edge)[:, None])
    with pytest.raises((ValueError, RuntimeError, IndexError)):
        layer(x, torch.zeros(2, 4))


def test_wrong_sizes_are_refused():
    x, edge_index = torch.randn(3, WIDTH), random_edges(3, 3, 5)
    with pytest.raises(ValueError, match="expected size 4"):
        build(pyg, "SAGEConv")(x, edge_index, size=(3, 4))
    with pytest.raises(RuntimeError, match="size"):
        build(pyg, "TransformerConv", edge_dim=2)(x, edge_index, torch.randn(6, 2))

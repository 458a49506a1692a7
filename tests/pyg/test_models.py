"""Whole models: what is kept between steps, compilers, processes and files."""

import copy
import gc
import os
import pickle
import weakref
from pathlib import Path

import conftest  # noqa: F401 (a spawned process needs it before PyG)
import pytest
import segfold
import torch
import torch_geometric
from cases import WIDTH, Model, assert_same, forbid_pygs_code, random_edges, step
from segfold import pyg
from torch.autograd import forward_ad
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def graph(nodes=9, edges=20):
    return torch.randn(nodes, WIDTH), random_edges(nodes, nodes, edges)


def models(*names):
    return Model(pyg, *names), Model(torch_geometric.nn, *names)


@pytest.fixture
def sorts(monkeypatch):
    """A weak reference to the result of each."""
    made, group = [], segfold.group_segments

    def watched(*arguments):
        order, offsets = group(*arguments)
        made.append(weakref.ref(order))
        return order, offsets

    monkeypatch.setattr(segfold, "group_segments", watched)
    return made


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_a_graph_is_grouped_once_and_forgotten_with_its_tensor(sorts, dtype):
    model, (x, edge_index) = Model(pyg), graph()
    edge_index = edge_index.to(dtype)
    with torch.inference_mode():
        model(x, edge_index)
    for _ in range(2):
        step(model, x, edge_index)
    assert len(sorts) == 4  # by source and by target, with loops and without
    del edge_index
    gc.collect()
    assert not any(order() is not None for order in sorts)


def test_any_change_to_a_graph_is_seen():
    (ours, theirs), (x, edge_index) = models(), graph()
    for alias in (edge_index, edge_index.data, edge_index.numpy(), edge_index):
        assert_same(ours, theirs, x, edge_index)
        alias[1, 0] = (alias[1, 0] + 1) % 9
    assert_same(ours, theirs, torch.randn(12, WIDTH), edge_index)
    with torch.inference_mode():
        edge_index = edge_index.clone()
        ours(x, edge_index)
        edge_index[0] = 0
        assert_close(ours(x, edge_index), theirs(x, edge_index))


def test_a_new_graph_compiles_nothing():
    model, cache = Model(pyg), Path(os.environ["SEGFOLD_CACHE_DIR"])
    step(model, *graph())
    before = set(cache.rglob("*"))
    assert before
    for size in [(1, 0), (2, 1), (300, 10), (5, 4000)]:
        step(model, *graph(*size))
    assert set(cache.rglob("*")) == before


def train(model, graphs):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for each in graphs:
        optimizer.zero_grad()
        model(*each).square().mean().backward()
        optimizer.step()
    return [parameter.detach() for parameter in model.parameters()]


def test_one_compiled_graph_trains_on_any_graph(sorts):
    ours, theirs = models()
    graphs = [graph(9, 20), graph(17, 11), graph(30, 200)] * 2
    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend="aot_eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        assert_close(train(compiled, graphs), train(theirs, graphs))
    assert len(sorts) == 4 * 3


def test_inductor():
    torch.compiler.reset()
    ours, theirs = models(["GCNConv"])
    graphs = [graph()] * 3
    assert_close(train(torch.compile(ours, fullgraph=True), graphs), train(theirs, graphs))


def test_torch_func_and_export():
    (ours, theirs), (x, edge_index) = models(["GCNConv", "SAGEConv"]), graph()
    found, wanted = (
        torch.func.vmap(torch.func.grad(lambda x, m=model: m(x, edge_index).sin().sum()))(
            torch.stack([x, -x])
        )
        for model in (ours, theirs)
    )
    assert_close(found, wanted)
    free = torch.export.Dim.DYNAMIC
    exported = torch.export.export(ours, (x, edge_index), dynamic_shapes=[{0: free}, {1: free}])
    other = graph(14, 50)
    assert_close(exported.module()(*other), theirs(*other))


@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True)  # implied since PyTorch 2.10
def test_a_cached_layer_compiles():
    torch.compiler.reset()
    (ours, theirs), graphs = models(["GCNConv"]), [graph(), graph(), graph()]
    ours.layers[0].cached = theirs.layers[0].cached = True
    compiled = torch.compile(ours, fullgraph=True, backend="aot_eager")
    assert_close(train(compiled, graphs), train(theirs, graphs))


def test_vmap_over_graphs():
    (ours, theirs), graphs = models(["GCNConv", "SAGEConv"]), [graph(), graph()]
    found = torch.vmap(ours)(*map(torch.stack, zip(*graphs, strict=True)))
    assert_close(found, torch.stack([theirs(*each) for each in graphs]))


def test_batched_gradients():
    (ours, theirs), (x, edge_index) = models(["GCNConv", "TransformerConv"]), graph(4, 9)
    x.requires_grad_()
    seeds, out = torch.randn(3, *x.shape), ours(x, edge_index)
    (wanted,) = torch.autograd.grad(theirs(x, edge_index), x, seeds, is_grads_batched=True)
    (found,) = torch.vmap(lambda seed: torch.autograd.grad(out, x, seed, retain_graph=True))(seeds)
    assert_close(found, wanted)
    assert_close(torch.autograd.grad(out, x, seeds, is_grads_batched=True)[0], wanted)


def test_forward_mode():
    """With tangents for the parameters too, which pass the steps that are otherwise in place."""
    x, edge_index = graph()
    tangent = torch.randn_like(x)

    def pushed(model):
        def call(parameters, x):
            return torch.func.functional_call(model, parameters, (x, edge_index))

        parameters = {name: each.detach() for name, each in model.named_parameters()}
        with forward_ad.dual_level():
            dual = forward_ad.unpack_dual(model(forward_ad.make_dual(x, tangent), edge_index))
        return dual.tangent, torch.func.jvp(call, (parameters, x), (parameters, tangent))

    assert_close(*map(pushed, models()), rtol=2e-4, atol=2e-4)


def test_hessians():
    (x, edge_index), weights = graph(4, 9), torch.rand(9) + 0.1
    edge_index[:, 0], edge_index[1, 1:] = 1, (edge_index[0, 1:] + 1) % 4  # one loop

    def hessians(model):
        def loss(x, weights):
            first, second = model.layers
            return second(first(x, edge_index, weights), edge_index).sin().sum()

        vectorized = torch.autograd.functional.hessian(loss, (x, weights), vectorize=True)
        return vectorized, torch.func.hessian(loss, (0, 1))(x, weights)

    assert_close(*map(hessians, models(["GCNConv", "SAGEConv"])), rtol=2e-4, atol=2e-4)


@pytest.mark.skipif(torch.__version__ < "2.7", reason="that exporter does not make itself known")
def test_onnx_export_has_pygs_code():
    (ours, theirs), inputs = models(["SAGEConv", "TransformerConv"]), graph()
    ours.layers[0].aggr_module = pyg.Aggregation("mean")
    program = torch.onnx.export(ours.eval(), inputs, dynamo=True, verbose=False)
    assert {node.domain for node in program.model.graph} == {""}
    other = graph()
    assert_close(program(*other)[0], theirs(*other))


def test_pickle_and_copy():
    (ours, theirs), inputs = models(), graph()
    ours.layers[0].cached = True
    step(ours, *inputs)
    for twin in (pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
        assert_same(twin, theirs, *inputs)


def test_layers_that_an_earlier_release_pickled():
    stored = Path(__file__).with_name("stored") / "layers.pickle"
    layers, x, edge_index, results = pickle.loads(stored.read_bytes())
    for _ in range(2):
        assert_close([forbid_pygs_code(layer)(x, edge_index) for layer in layers], results)


def train_as(rank, model, graphs, folder):
    torch.set_num_threads(1)  # OpenMP's threads do not outlive a fork
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    train(torch.nn.parallel.DistributedDataParallel(model), [graphs[rank]] * 3)
    torch.save(model.state_dict(), folder / str(rank))
    torch.distributed.destroy_process_group()


def test_a_model_trains_on_two_processes(tmp_path, monkeypatch):
    (ours, theirs), graphs = models(), [graph(9, 20), graph(14, 50)]
    train(Model(pyg), graphs)  # or both would compile
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    # A fork saves the imports, but autograd refuses one where there is a GPU.
    method = "spawn" if torch.cuda.is_available() else "fork"
    torch.multiprocessing.start_processes(
        train_as, (ours, graphs, tmp_path), nprocs=2, start_method=method
    )

    optimizer = torch.optim.SGD(theirs.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        (sum(theirs(*each).square().mean() for each in graphs) / 2).backward()
        optimizer.step()
    for rank in "01":
        assert_close(torch.load(tmp_path / rank), theirs.state_dict())

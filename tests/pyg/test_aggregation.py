"""Aggregation gives what PyG's of the same name does."""

import pytest
import torch
from cases import WIDTH, assert_same, forbid_pygs_code, random_edges, twins
from segfold import torch_scatter
from segfold.pyg import Aggregation
from torch_geometric import EdgeIndex, nn
from torch_geometric.nn.resolver import aggregation_resolver

NAMES = ["sum", "add", "mean", "min", "max", "mul", "var", "std", "softmax"]


@pytest.mark.parametrize("name", NAMES)
def test_values_and_gradients(name):
    torch.manual_seed(0)
    ours, theirs = Aggregation(name), aggregation_resolver(name)
    ours.unfused = None
    for rows in (0, 1, 40):
        index = torch.randint(8, (rows,))
        for shape, dim in [((rows, 3), -2), ((rows,), 0), ((2, rows, 5), -2), ((rows, 2, 3), 0)]:
            x = torch.randn(shape, dtype=torch.float64)
            assert_same(ours, theirs, x, index, dim_size=11, dim=dim)
        x, index = torch.randn(rows, 3), index.sort().values
        ptr = torch.searchsorted(index, torch.arange(10))
        assert_same(ours, theirs, x, index)
        assert_same(ours, theirs, x)
        assert_same(ours, theirs, x, index, ptr)
        if name != "mul":  # for which PyG needs an index
            assert_same(ours, theirs, x, ptr=ptr)


@pytest.mark.parametrize("name", ["mean", "max", "std", "softmax"])
def test_forward_mode(name):
    torch.manual_seed(0)
    x, index = torch.randn(12, 2, dtype=torch.float64), torch.randint(4, (12,))
    found, wanted = (
        torch.func.jacfwd(each)(x, index, None, 5)
        for each in (Aggregation(name), aggregation_resolver(name))
    )
    torch.testing.assert_close(found, wanted)


def test_in_other_layers():
    torch.manual_seed(0)
    x, edge_index = torch.randn(9, WIDTH), random_edges(9, 9, 30)
    names = ["mean", "max", "std"]
    ours = nn.SAGEConv(WIDTH, 3, aggr=[Aggregation(name) for name in names])
    theirs = nn.SAGEConv(WIDTH, 3, aggr=names)
    ours.load_state_dict(theirs.state_dict())
    assert_same(ours, theirs, x, edge_index)

    ours, theirs = twins("SAGEConv", aggr=Aggregation("mean"))
    assert_same(forbid_pygs_code(ours), theirs, x, edge_index)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_under_an_edge_index_object(is_sorted):
    torch.manual_seed(0)
    ours, theirs = (nn.GraphConv(WIDTH, 3, aggr=each) for each in (Aggregation("max"), "max"))
    ours.load_state_dict(theirs.state_dict())
    x, edge_index = torch.randn(9, WIDTH), EdgeIndex(random_edges(9, 9, 30), sparse_size=(9, 9))
    given = edge_index.sort_by("col")[0] if is_sorted else edge_index
    torch.testing.assert_close(ours(x, given), theirs(x, edge_index))
    torch.testing.assert_close(
        torch_scatter.scatter_sum(x[given[0]], given[1], 0, dim_size=9),
        Aggregation()(x[given[0]], given[1], dim_size=9),
    )


def test_compiled():
    torch.manual_seed(0)
    ours, theirs = (nn.GraphConv(WIDTH, 3, aggr=each) for each in (Aggregation("max"), "max"))
    ours.load_state_dict(theirs.state_dict())
    compiled = torch.compile(ours, fullgraph=True, backend="aot_eager")
    assert_same(compiled, theirs, torch.randn(9, WIDTH), random_edges(9, 9, 30))
    pool = torch.compile(Aggregation().forward, fullgraph=True, backend="eager")
    for bad in (-1, 2):
        with pytest.raises(ValueError, match="must be below"):
            pool(torch.ones(2, 1), torch.tensor([0, bad]), dim_size=2)


def test_mistakes():
    with pytest.raises(ValueError, match=r"one of sum, mean, .* but is 'median'"):
        Aggregation("median")
    with pytest.raises(ValueError, match="invalid 'dim_size'"):
        Aggregation()(torch.ones(2, 1), torch.tensor([0, 2]), dim_size=2)
    with pytest.raises(IndexError, match="but one is -1"):
        Aggregation()(torch.ones(2, 1), torch.tensor([1, -1]))

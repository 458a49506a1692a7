"""Bad ids, waits and memory on CUDA, with PyTorch driving the interpreter of PTX."""

import as_gpu
import pytest
import segfold
import torch
from counted import counts_of
from segfold import torch_scatter
from segfold._torch_arrays import Torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

torch.jit.script = torch.jit._script.script  # which PyG needs
import torch_geometric  # noqa: E402
from segfold import pyg  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
X = torch.arange(12.0).view(4, 3)
CONVOLVE = segfold.Formula("out[dst[e], f] = sum(x[src[e], f])", extents={"dst": 4})
GOOD = torch.tensor([0, 1, 1, 3])


def ids(*values, dtype=torch.int64):
    return torch.tensor(values, dtype=dtype)


def convolve(x, src, dst):
    return torch.zeros_like(x).index_add_(0, dst, x[src].tanh())


COMPILED = torch.compile(convolve, backend="segfold", options={"rest": "eager"})
BAD = {
    "segment_sum.*not decrease.*position 2": lambda: segfold.segment_sum(X, ids(0, 2, 1, 3), 4),
    "segment_var.*not decrease": lambda: segfold.segment_var(X, ids(0, 2, 1, 3), 4),
    "max.*below num_segments.*position 1": lambda: segfold.unsorted_segment_max(
        X, ids(0, 4, 1, 3), 4
    ),
    "group_segments.*below": lambda: segfold.group_segments(ids(0, 2**40), 4),
    "offsets must not decrease": lambda: segfold.csr_segment_sum(X, ids(0, 3, 2, 4)),
    "offsets.*within the rows": lambda: segfold.csr_segment_sum(X, ids(0, 5)),
    "indices must name a row": lambda: segfold.csr_segment_sum(X, ids(0, 2), indices=ids(1, 4)),
    "mean.*indices": lambda: segfold.csr_segment_mean(
        X, ids(0, 2), indices=ids(-1, 0), weights=X[0, :2]
    ),
    "formula.*src must be below": lambda: CONVOLVE(
        x=X, src=ids(0, 200, 1, 1, dtype=torch.uint8), dst=GOOD
    ),
    "formula.*dst must be below": lambda: CONVOLVE(x=X, src=GOOD, dst=ids(0, 1, 4, 1)),
    "sum.*below num_segments.*position 3": lambda: torch_scatter.scatter(
        X, ids(0, 1, 1, -1), 0, dim_size=4
    ),
    "segment_mean.*not decrease": lambda: torch_scatter.segment_coo(
        X, ids(0, 2, 1, 3), None, 4, "mean"
    ),
    "csr_segment_sum.*offsets": lambda: torch_scatter.segment_csr(X, ids(0, 3, 2, 4)),
    "formula.*must be below.*position 0": lambda: COMPILED(X, ids(-5, 1, 1, 1), GOOD),
    "formula.*must be below.*position 1": lambda: COMPILED(X, GOOD, ids(0, -1, 1, 1)),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_ids_are_reported_once_by_the_next_call(message):
    def bad_and_then(call):
        assert counts_of(as_gpu.cuda, BAD[message]).waits == 0
        call()

    for report in (segfold.check, lambda: segfold.reduce_any(X > 0)):
        with pytest.raises(ValueError, match=f"an earlier call of .*{message}"):
            bad_and_then(report)
        report()


def test_padding_and_wrapped_ids_are_no_fault():
    segfold.segment_sum(X, ids(-1, 0, 0, 9), 4, drop_large_ids=True)
    segfold.segment_sum(X.view(2, 2, 3), ids([1, 3], [0, 2]), 4, batch_dims=1, axis=1)
    CONVOLVE(x=X, src=ids(0, -1, 1, 1, dtype=torch.int8), dst=ids(-9, 0, 1, 2))
    assert_close(COMPILED(X, ids(-4, 1, -1, 1), GOOD), convolve(X, ids(0, 1, 3, 1), GOOD))
    segfold.check()


class NoWaits(TorchDispatchMode):
    """These read a tensor's values on the host."""

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        assert not {torch.Tag.data_dependent_output} & {*function.tags}, function
        assert function.overloadpacket.__name__ not in ("nonzero", "masked_select"), function
        return function(*arguments, **keywords or {})


def step(layer, x, edges):
    out = layer(x, edges)
    return out, *torch.autograd.grad(out.square().sum(), list(layer.parameters()))


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv"])
def test_a_layer_follows_its_graph_with_no_wait_and_no_memory_of_its_own(name):
    torch.manual_seed(0)
    layer, original = getattr(pyg, name)(8, 8), getattr(torch_geometric.nn, name)(8, 8)
    original.load_state_dict(layer.state_dict())
    x, edges = torch.randn(30, 8), torch.randint(30, (2, 200))
    step(layer, x, edges)
    edges.data.copy_(torch.randint(30, (2, 200)))
    found = []
    with NoWaits():
        counts = counts_of(as_gpu.cuda, lambda: found.extend(step(layer, x, edges)))
    assert counts.waits == counts.allocations == 0
    assert_close(found, list(step(original, x, edges)), rtol=1e-4, atol=1e-4)

    def with_a_bad_edge():
        layer(x, torch.cat([edges, ids([-1], [-1])], 1))
        segfold.check()

    with pytest.raises(ValueError, match="an earlier call"):
        with_a_bad_edge()


def test_the_backend_makes_no_wait():
    x = X.clone().requires_grad_()
    counts = counts_of(as_gpu.cuda, lambda: COMPILED(x, GOOD, GOOD.flip(0)).sum().backward())
    assert counts.launches > 0
    assert counts.waits == counts.allocations == 0


def test_the_frameworks_own_error_says_that_memory_is_out(monkeypatch):
    def allocate(kit, like, shape, dtype, stream, original=Torch.allocate):
        if dtype == "uint8":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return original(kit, like, shape, dtype, stream)

    monkeypatch.setattr(Torch, "allocate", allocate)
    for call in (
        lambda: CONVOLVE(x=X, src=GOOD, dst=GOOD),
        lambda: segfold.segment_sum(X, GOOD, 4),
    ):
        with pytest.raises(torch.OutOfMemoryError):
            call()


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_a_view_that_is_not_aligned_gives_the_same_bits(dtype):
    formula = segfold.Formula(
        "d[e] = sum(x[src[e], f] * x[dst[e], f])\nout[dst[e], f] = sum(d[e] * x[src[e], f])"
    )
    flat, (src, dst) = torch.randn(1 + 9 * 32).to(dtype), torch.randint(9, (2, 700))
    view = flat[1:].view(9, 32)
    assert torch.equal(formula(x=view, src=src, dst=dst), formula(x=view.clone(), src=src, dst=dst))


def test_a_softmax_that_is_joined_to_its_sum_keeps_its_rules():
    inf, nan = torch.inf, torch.nan
    both = "p[e] = softmax(s[e], within=k[e])\nout[k[e], f] = sum(p[e] * v[e, f])\nreturn out"
    s = torch.tensor([-inf, -inf, 1e30, -1e30, inf, 0, nan, 1, -inf, 2, 3, *range(900)])
    k = ids(0, 0, 1, 1, 2, 2, 3, 3, 5, 5, -1, *[6] * 900)
    inputs = {"s": s, "k": k, "v": torch.randn(len(s), 8)}
    joined, apart = segfold.Formula(both), segfold.Formula(both + ", p")
    assert "softmax_sum" in joined.explain(**inputs)
    assert "softmax_sum" not in apart.explain(**inputs)
    assert_close(joined(**inputs), apart(**inputs)[0], equal_nan=True)

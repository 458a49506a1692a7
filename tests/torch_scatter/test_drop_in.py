"""What the seeded calls do not reach: installing, bad input, tracers, and the faults not kept."""

import math
import subprocess
import sys

import pytest
import segfold.torch_scatter as ours
import torch
from torch import tensor
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close


def test_install_serves_every_way_of_importing():
    script = """
import importlib.util, sys, torch, segfold.torch_scatter as ours
sys.modules["torch_scatter"] = sys
try:
    ours.install()
except RuntimeError as error:
    print(error)
del sys.modules["torch_scatter"]
ours.install()
ours.install()
import torch_scatter, torch_scatter.composite, torch_scatter.utils as utils
from torch_scatter import scatter
from torch_scatter.composite.softmax import scatter_softmax
from torch_scatter.segment_csr import segment_csr
assert importlib.util.find_spec("torch_scatter")
assert torch_scatter.composite.scatter_std is ours.scatter_std and scatter is ours.scatter
print(utils.broadcast(torch.tensor([4, 5]), torch.ones(2, 2), 0).tolist(), ours.__version__)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).splitlines() == [
        "install: torch_scatter is already imported; call install() before that",
        "[[4, 4], [5, 5]] 2.1.2",
    ]


SRC, IDS = tensor([1.0, 2, 4]), tensor([0, 0, 2])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ours.scatter(SRC, IDS, dim_size=2), RuntimeError, "index 2 is out of bounds"),
        (lambda: ours.scatter_max(SRC, IDS - 1), RuntimeError, "index -1 is out of bounds"),
        (lambda: ours.segment_coo(SRC, IDS, dim_size=2), RuntimeError, "index 2 is out of"),
        (lambda: ours.gather_coo(SRC[:2], IDS), RuntimeError, "index 2 is out of bounds"),
        (lambda: ours.scatter(SRC, IDS[:2]), RuntimeError, "size"),
        (lambda: ours.scatter(SRC, IDS, dim=1), IndexError, "dim 1"),
        (lambda: ours.scatter(SRC, IDS[None]), IndexError, r"index of shape \(1, 3\)"),
        (lambda: ours.scatter(SRC, IDS, reduce="avg"), ValueError, "'avg'"),
        (lambda: ours.segment_coo(SRC, IDS, reduce="mul"), ValueError, "'mul'"),
        (lambda: ours.segment_coo(SRC, tensor([0, 2, 1]), None, 3), ValueError, "not decrease"),
        (lambda: ours.segment_csr(SRC, tensor([0, 2, 1])), ValueError, "not decrease"),
        (lambda: ours.gather_csr(SRC, tensor([0, 2, 1, 3])), ValueError, "not decrease"),
        (lambda: ours.gather_csr(SRC, tensor([0, 2])), RuntimeError, "1 segments"),
        (lambda: ours.scatter_softmax(IDS, IDS), ValueError, "float type"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("function", [ours.scatter_sum, ours.segment_max_coo])
def test_a_traced_graph_drops_no_row(function):
    graph = make_fx(lambda src, index: function(src, index, dim_size=3))(SRC, IDS)
    for bad in ([-1, 0, 1], [0, 1, 3]):
        with pytest.raises(ValueError, match="ids must"):
            graph(SRC, tensor(bad))


def test_integer_totals_keep_their_type():
    src = tensor([100, 101, 7], dtype=torch.int8)
    assert_close(ours.scatter_sum(src, IDS), tensor([-55, 0, 7], dtype=torch.int8))
    assert_close(ours.scatter_mul(src, IDS), tensor([116, 1, 7], dtype=torch.int8))
    assert_close(ours.scatter_max(src[:0], IDS[:0], dim_size=1)[0], src.new_zeros(1))


@pytest.mark.parametrize("out", [torch.ones(3, 2).double(), torch.ones(3, 4)])
@pytest.mark.parametrize("reduce", ["sum", "mul", "mean", "max"])
def test_a_wrong_out_is_refused_and_kept(out, reduce):
    with pytest.raises(RuntimeError, match="out must be"):
        ours.scatter(SRC[:, None], IDS, 0, out, reduce=reduce)
    assert (out == 1).all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.uint8, torch.int8])
def test_small_types(dtype):
    src = SRC.to(dtype)
    assert_close(ours.scatter_mean(2 * src, IDS), tensor([3, 0, 8], dtype=dtype))
    assert_close(ours.scatter_min(src, IDS), (tensor([1, 0, 4], dtype=dtype), tensor([0, 3, 2])))


def test_a_sum_of_bools_is_their_or():
    assert ours.scatter_sum(SRC > 0, IDS).tolist() == [True, False, True]


def test_gather_csr_leaves_other_rows():
    offsets = tensor([1, 3, 3, 4])
    assert ours.gather_csr(SRC, offsets).tolist() == [0, 1, 1, 4]
    assert ours.gather_csr(SRC, offsets, torch.full((5,), 9.0)).tolist() == [9, 1, 1, 4, 9]


def test_a_product_with_one_zero_has_a_gradient():
    src = tensor([3.0, 0, 5], requires_grad=True)
    ours.scatter_mul(src, IDS * 0).backward()
    assert src.grad.tolist() == [0, 15, 0]


def test_a_segment_of_minus_infinity_has_a_softmax_of_zero():
    assert ours.scatter_softmax(tensor([-math.inf, -math.inf, 1]), IDS).tolist() == [0, 0, 1]


@pytest.mark.parametrize("reduce", ["mean", "mul", "max"])
def test_second_derivatives_reach_src_and_out(reduce):
    src = tensor([0.5, -2, 4], dtype=torch.float64, requires_grad=True)
    out = tensor([1.5, 2, 3], dtype=torch.float64, requires_grad=True)

    def call(src, out):
        return ours.scatter(src, IDS, 0, out.clone(), reduce=reduce) ** 2

    assert torch.autograd.gradcheck(call, (src, out))
    assert torch.autograd.gradgradcheck(call, (src, out))


def test_it_compiles_whole_and_once_for_all_sizes():
    def model(x, ids, like):
        weights = ours.scatter_softmax(x, ids[:, None].expand_as(x), 0, like.size(0))
        return ours.scatter_max(weights * x, ids, 0, dim_size=like.size(0))[0] + like

    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    generator = torch.Generator().manual_seed(0)
    for rows, segments in [(20, 4), (31, 7)]:
        x = torch.randn(rows, 3, generator=generator, requires_grad=True)
        arguments = (
            x,
            torch.randint(segments, (rows,), generator=generator),
            torch.ones(segments, 3),
        )
        with torch._dynamo.config.patch(error_on_recompile=True):
            found = compiled(*arguments)
        expected = model(*arguments)
        assert_close(found, expected)
        assert_close(torch.autograd.grad(found.sum(), x), torch.autograd.grad(expected.sum(), x))

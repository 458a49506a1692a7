"""Formulas under PyTorch's autograd, transforms and tracers."""

import re
import subprocess
import sys

import layers
import pytest
import segfold
import torch
import torch._dynamo.testing
from layers import CONV, NODES, SOFTMAX
from segfold import Segments
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

SRC, DST = torch.tensor(layers.SRC), torch.tensor(layers.DST)
ADJACENCY = torch.tensor(layers.adjacency())


def leaves():
    return [torch.tensor(array, requires_grad=True) for array in (layers.X, layers.W)]


def conv(x, w, src=SRC, dst=DST):
    return CONV(x=x, w=w, src=src, dst=Segments(dst, x.shape[0]))


def expected(x, w):
    return ADJACENCY @ w @ x


def softmax(s):
    return SOFTMAX(s=s, dst=DST)


def assert_same_step(function):
    x, w = leaves()
    steps = [
        (y, *torch.autograd.grad(y.square().sum(), (x, w)))
        for y in (function(x, w), expected(x, w))
    ]
    assert_close(*steps)


def test_first_and_second_derivatives():
    assert_same_step(conv)
    assert gradgradcheck(conv, leaves())


def test_second_derivatives_pass_through_kept_values():
    assert gradcheck(softmax, leaves()[1])
    assert gradgradcheck(softmax, leaves()[1])


def saved_by(function):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        result = function()
    return result, [tuple(tensor.shape) for tensor in saved if tensor.is_floating_point()]


def test_only_inputs_and_what_the_gradient_reads_are_kept():
    x, w = leaves()
    y, shapes = saved_by(lambda: conv(x, w))
    assert sorted(shapes) == [x.shape, w.shape]
    y.relu_().sum().backward()  # which would raise if the result had been saved
    assert_close(x.grad, torch.autograd.grad(expected(x, w).relu().sum(), x)[0])
    assert (NODES,) in saved_by(lambda: softmax(w))[1]  # the totals


def test_only_the_wanted_gradients_are_computed():
    x, w = leaves()
    step = make_fx(lambda x, w: torch.autograd.grad(conv(x, w).sum(), x))(x, w.detach())
    assert re.findall(r"gradient ([\w ]+) /", step.code) == ["x"]


def test_a_plain_call_is_direct():
    x, w = leaves()
    with torch.profiler.profile() as profile, torch.no_grad():
        assert_close(conv(x, w), expected(x, w))
    assert "segfold::run" not in {event.name for event in profile.events()}


def test_mixed_types_numbers_and_an_integer_result():
    formula = segfold.Formula("y[i] = k * a[i] * b[i]; top = argmax(y[i]); return y, top")
    a = torch.tensor([1, 3, 2], dtype=torch.bfloat16, requires_grad=True)
    y, top = formula(a=a, b=torch.tensor([4.0, 2, 1]).numpy(), k=0.5)
    assert (y.dtype, y.tolist(), top.item(), top.requires_grad) == (
        torch.float32,
        [2, 3, 1],
        1,
        False,
    )
    y.sum().backward()
    assert_close(a.grad, torch.tensor([2, 1, 0.5], dtype=torch.bfloat16))


def test_torch_func():
    x, w = (leaf.detach() for leaf in leaves())
    func, batch = torch.func, torch.stack([x, 2 * x + 1])
    for transform, first in [
        (func.jacrev, x),
        (lambda f: func.vmap(f, (0, None)), batch),
        (lambda f: func.vmap(func.grad(lambda *a: f(*a).square().sum()), (0, None)), batch),
        (lambda f: func.grad(lambda *a: func.vmap(f, (0, None))(*a).square().sum()), batch),
        (lambda f: func.jacrev(func.grad(lambda *a: f(*a).square().sum()), 1), x),
    ]:
        assert_close(transform(conv)(first, w), transform(expected)(first, w))
    assert func.vmap(conv, (0, None))(batch[:0], w).shape == (0, NODES, 3)
    graph = make_fx(func.grad(lambda x: conv(x, w).square().sum()))(x * 0)
    assert_close(graph(x), func.grad(lambda x: expected(x, w).square().sum())(x))


@pytest.mark.filterwarnings("ignore")  # PyTorch's own, on entering forward mode
def test_forward_mode():
    x, w = (leaf.detach() for leaf in leaves())
    wanted = torch.func.jvp(expected, (x, w), (x.flip(0), w.flip(0)))
    for function in (conv, make_fx(lambda x, w: conv(x, w))(x, w)):
        assert_close(torch.func.jvp(function, (x, w), (x.flip(0), w.flip(0))), wanted)
    with forward_ad.dual_level():
        dual = conv(forward_ad.make_dual(x, x.flip(0)), forward_ad.make_dual(w, w.flip(0)))
        assert_close(tuple(forward_ad.unpack_dual(dual)), wanted)


@pytest.mark.filterwarnings("ignore")
def test_every_way_to_a_hessian_agrees():
    s, func, hessian = leaves()[1], torch.func, torch.autograd.functional.hessian
    dst = Segments(DST, NODES)

    def loss(s):
        return SOFTMAX(s=s, dst=dst).square().sum()

    wanted = hessian(
        lambda s: (s.exp() / ((DST[:, None] == DST) * s.exp()).sum(1)).square().sum(), s
    )
    assert_close(func.hessian(loss)(s), wanted)
    assert_close(func.jacrev(func.jacfwd(loss))(s), wanted)
    for strategy in ("reverse-mode", "forward-mode"):
        assert_close(hessian(loss, s, vectorize=True, outer_jacobian_strategy=strategy), wanted)
    (slope,) = torch.autograd.grad(loss(s), s, create_graph=True)
    rows = torch.vmap(lambda seed: torch.autograd.grad(slope, s, seed, retain_graph=True)[0])
    assert_close(rows(torch.eye(len(s)).double()), wanted)


@pytest.mark.parametrize("dynamic", [False, True])
def test_compile_makes_one_graph(dynamic):
    assert_same_step(torch.compile(conv, fullgraph=True, dynamic=dynamic, backend="aot_eager"))


def test_inductor_with_segments_from_outside():
    src, dst = Segments(SRC, NODES), Segments(DST, NODES)
    assert_same_step(torch.compile(lambda x, w: CONV(x=x, w=w, src=src, dst=dst), fullgraph=True))


@pytest.mark.parametrize("dynamic", [None, True])
def test_a_number_that_changes_does_not_compile_a_step_again(dynamic):
    """By default PyTorch takes a number for a constant, until it first changes."""
    norm = segfold.Formula("y[i] = x[i] * rsqrt(x[i] * x[i] + eps)")
    torch.compiler.reset()
    counter = torch._dynamo.testing.CompileCounterWithBackend("aot_eager")
    step = torch.compile(
        lambda x, k: norm(x=x, eps=k), fullgraph=True, dynamic=dynamic, backend=counter
    )
    x, frames = torch.tensor([0, 1], dtype=torch.float16, requires_grad=True), []
    for eps in (1e-8, 0.25, 3.0, 4e-8, 15.0):
        y = step(x, eps)
        assert_close(y, torch.tensor([0, (1 + eps) ** -0.5]).half())
        assert_close(torch.autograd.grad(y[0], x)[0], torch.tensor([eps**-0.5, 0]).half())
        frames.append(counter.frame_count)
    assert frames[-1] == frames[0 if dynamic and torch.__version__ >= "2.7" else 1]


def test_a_first_call_may_be_in_a_graph_that_is_traced_twice():
    """A float makes PyTorch trace again, and by then Segfold has imported more."""
    script = (
        "import torch, segfold; f = segfold.Formula('y[i] = k * w[i]');"
        "step = torch.compile(lambda w, k: f(w=w, k=k), fullgraph=True, dynamic=True,"
        " backend='aot_eager'); assert step(torch.ones(2).double(), 0.5).sum() == 1"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_offsets_in_a_graph():
    def total(w, offsets):
        return SOFTMAX(s=w, dst=Segments.from_offsets(offsets))

    w, offsets = leaves()[1], torch.tensor([1, 3, 3, 6])
    wanted = torch.cat([w[:1] * 0, w[1:3].softmax(0), w[3:6].softmax(0), w[6:] * 0])
    assert_close(torch.compile(total, fullgraph=True, backend="aot_eager")(w, offsets), wanted)


@pytest.mark.parametrize("mode", ["real", "symbolic"])
def test_make_fx_replays_on_other_values(mode):
    x, w = leaves()
    graph = make_fx(lambda *inputs: conv(*inputs), tracing_mode=mode)(x * 0, w * 0, DST, DST * 0)
    assert_same_step(lambda x, w: graph(x, w, SRC, DST))


class Layer(torch.nn.Module):
    def forward(self, x, w, src, dst):
        return CONV(x=x, w=w, src=Segments(src, x.shape[0]), dst=dst)


@pytest.mark.parametrize("strict", [False, True])
def test_export_with_free_sizes(strict):
    free = {0: torch.export.Dim.DYNAMIC}
    example = torch.ones(9, 3).double(), torch.ones(5).double(), SRC[:5], Segments(DST[:5], 6)
    shapes = [free, free, free, [free] * 3]
    module = torch.export.export(Layer(), example, dynamic_shapes=shapes, strict=strict).module()
    assert_same_step(lambda x, w: module(x, w, SRC, Segments(DST, NODES)))


def test_an_exported_program_runs_in_another_process(tmp_path):
    x, w = (leaf.detach() for leaf in leaves())
    module = type("Conv", (torch.nn.Module,), {"forward": lambda _, x, w, a, b: conv(x, w, a, b)})()
    torch.export.save(torch.export.export(module, (x, w, SRC, DST)), tmp_path / "conv.pt2")
    script = (
        "import torch, segfold.torch; p = torch.export.load('conv.pt2');"
        "print(p.module()(*p.example_inputs[0]).sum().item())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert float(printed) == pytest.approx(layers.conv().sum())


def test_opcheck():
    x, w = leaves()
    program = CONV._program
    arguments = (program.key, [DST, w, x, SRC, *[None] * 4], [-1] * 4)
    arguments[2][program.named["dst"]] = NODES
    conv(x, w)
    assert set(torch.library.opcheck(torch.ops.segfold.run, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize("trace", [make_fx, lambda f: torch.compile(f, fullgraph=True)])
def test_a_tracer_needs_the_range(trace):
    hidden = "|Observed exception" if torch.__version__ < "2.7" else ""
    with pytest.raises(
        Exception, match=r"range of dst.*extents=\{.?.dst.?.: n\}.*Segments\(ids, n\)"
    ):
        trace(lambda s, dst: SOFTMAX(s=s, dst=dst))(leaves()[1], DST)
    with pytest.raises(Exception, match=r"give it as Segments\(ids, num_segments\)" + hidden):
        trace(lambda s, dst: SOFTMAX(s=s, dst=Segments(dst)))(leaves()[1], DST)


def test_meta_tensors_give_shapes():
    y = conv(*[t.to("meta") for t in (*leaves(), SRC, DST)])
    assert (y.is_meta, y.shape, y.requires_grad) == (True, (NODES, 3), True)

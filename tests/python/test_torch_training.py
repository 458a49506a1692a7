"""The operators under PyTorch's autograd, transforms and tracers."""

import functools
import itertools
import json
import math

import pytest
import segfold
import segfold.torch
import torch
from calls import OPERATORS, SMOOTH, as_tuple, call_of
from segfold import Segments
from torch.autograd import forward_ad, grad, gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

NAN, INF = math.nan, math.inf
IDS = torch.tensor([0, 0, 1])
REDUCERS = [name.removeprefix("csr_segment_") for name in SMOOTH if name.startswith("csr")]
IS_OLDER = torch.__version__ < "2.10"


@pytest.fixture
def _sizes_from_values():
    """In later releases fullgraph implies it."""
    with torch._dynamo.config.patch({"capture_dynamic_output_shape_ops": True} if IS_OLDER else {}):
        yield


def tensors(call):
    floats = [torch.tensor(array, requires_grad=True) for array in call.floats.values()]
    return [*floats, *map(torch.tensor, call.others.values())]


def operator_of(name):
    return functools.partial(getattr(segfold, name), **({"q": 0.3} if "quantile" in name else {}))


def leaf(values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def step(function, arrays):
    """The results, and the gradients of a loss."""
    results = as_tuple(function(*arrays))
    if not results[0].requires_grad:
        return results
    loss = results[0].nan_to_num(0, 0, 0).sin().sum()
    return *results, *grad(loss, [array for array in arrays if array.requires_grad])


@pytest.mark.parametrize("rich", [False, True])
@pytest.mark.parametrize("name", SMOOTH)
def test_first_and_second_derivatives(name, rich):
    call = call_of(name, rich)

    def finite(*arrays):
        return as_tuple(call.function()(*arrays))[0].clamp(-99, 99)

    torch.manual_seed(0)
    both = {"fast_mode": rich or name.startswith("segment"), "check_batched_grad": True}
    assert gradcheck(
        finite, tensors(call), check_forward_ad=True, check_batched_forward_grad=True, **both
    )
    assert gradgradcheck(finite, tensors(call), check_fwd_over_rev=True, **both)


@pytest.mark.parametrize("reducer", REDUCERS)
def test_third_derivatives(reducer):
    call = call_of(f"csr_segment_{reducer}", rich=True)

    def slope(*arrays):
        loss = call.function()(*arrays).clamp(-99, 99).sin().sum()
        return grad(loss, arrays[0], create_graph=True)

    torch.manual_seed(0)
    if reducer == "prod":
        with pytest.raises(NotImplementedError, match="second order"):
            gradgradcheck(slope, tensors(call), fast_mode=True)
    else:
        assert gradgradcheck(slope, tensors(call), fast_mode=True)


@pytest.mark.parametrize("reducer", REDUCERS)
def test_dropped_and_skipped_rows_and_empty_segments_pass_nothing_on(reducer):
    def derivatives(values, ids, **options):
        x = leaf(values)
        y = operator_of(f"unsorted_segment_{reducer}")(x, torch.tensor(ids), 3, **options)
        if y.shape == x.shape:
            upstream = torch.where(x.isnan(), INF, x).detach()
        else:
            upstream = torch.tensor([2, INF, 3.0]).double()
        (first,) = grad(y, x, upstream.requires_grad_(), create_graph=True)
        return first, *grad(first, x, x.detach(), materialize_grads=True)

    clean = derivatives([0.5, 2, 3, 1.5], [0, 0, 2, 2])
    dirty = derivatives([0.5, NAN, 2, 3, NAN, 1.5], [0, -1, 0, 2, 2, 2], skip_nan=True)
    for wanted, found in zip(clean, dirty, strict=True):
        assert_close(found[[0, 2, 3, 5]], wanted)
        assert found[[1, 4]].tolist() == [0, 0]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("reducer", "values", "ids", "upstream", "expected"),
    [
        ("max", [1, 2, 4, 8], [0, -1, 1, -1], [3, 5], [3, 0, 5, 0]),
        ("max", [0, 0, -2], [0, 0, 0], [-6], [-3, -3, 0]),
        ("prod", [3, 0, 5, 0, 0, 7], [0, 0, 0, 1, 1, 1], [1, 1], [0, 15, 0, 0, 0, 0]),
        ("std", [2, 2], [0, 0], [1], [0, 0]),
        ("logsumexp", [-INF, -INF], [0, 0], [1], [0, 0]),
    ],
)
def test_gradients_that_broke_others(reducer, values, ids, upstream, expected, dtype):
    x = leaf(values, dtype)
    y = getattr(segfold, f"unsorted_segment_{reducer}")(x, ids, len(upstream))
    y.backward(torch.tensor(upstream, dtype=dtype))
    assert x.grad.tolist() == expected


@pytest.mark.parametrize("values", [[3, 0, 5, 2], [0, 0, 7, 2], [0, 0, 0, 2], [1e-30, 2, 3, -1]])
def test_a_products_hessian_is_right_at_and_near_zero(values):
    x, hessian = leaf(values), torch.autograd.functional.hessian
    found = hessian(lambda x: segfold.segment_prod(x, [0] * 4)[0], x)
    assert_close(found, hessian(lambda x: x[0] * x[1] * x[2] * x[3], x), atol=1e-14, rtol=1e-14)


def captured(call, arrays):
    """The arguments of each torch.ops.segfold.run in a step."""
    found = []

    class Watch(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            if function is torch.ops.segfold.run.default:
                found.append(arguments)
            return function(*arguments, **keywords or {})

    graph = make_fx(lambda *given: step(call.function(), given))(*arrays)
    with Watch():
        graph(*[array.detach() for array in arrays])
    return found


@pytest.mark.parametrize("name", OPERATORS)
def test_opcheck(name):
    if name == "unique" and IS_OLDER:
        pytest.skip("that opcheck fails on any size that depends on values")
    call = call_of(name, rich=OPERATORS.index(name) % 2 == 0)
    forward, *backward = captured(call, tensors(call))
    assert json.loads(forward[0])[:2] == ["stock", name]
    assert ["_backward" in key for key, *_ in backward] == [True] * (name in SMOOTH)
    key, arrays, sizes = forward
    arrays = [
        t.clone().requires_grad_() if t is not None and t.is_floating_point() else t for t in arrays
    ]
    assert set(torch.library.opcheck(torch.ops.segfold.run, (key, arrays, sizes)).values()) == {
        "SUCCESS"
    }
    for arguments in backward:
        checks = "test_schema", "test_faketensor"
        torch.library.opcheck(torch.ops.segfold.run, arguments, test_utils=checks)


@pytest.mark.parametrize("rich", [False, True])
@pytest.mark.parametrize("name", OPERATORS)
def test_vmap_and_func_grad(name, rich):
    call = call_of(name, rich)
    call.options.update({"size": 9} if name == "unique" else {})
    function, arrays = call.function(), [t.detach() for t in tensors(call)]
    if name in SMOOTH:
        function = torch.func.grad_and_value(
            lambda *a: as_tuple(call.function()(*a))[0].clamp(-9, 9).sin().sum()
        )
    for batched in {0, len(arrays) - 1}:
        array = arrays[batched]
        members = [array, array * 2 if array.is_floating_point() else array.clamp(max=2)]
        calls = [[*arrays[:batched], member, *arrays[batched + 1 :]] for member in members]
        wanted = [
            torch.stack(r) for r in zip(*[as_tuple(function(*c)) for c in calls], strict=True)
        ]
        axes = tuple(-1 if k == batched else None for k in range(len(arrays)))
        calls[0][batched] = torch.stack(members, -1)
        assert_close(as_tuple(torch.vmap(function, axes)(*calls[0])), wanted)


def test_vmap_makes_one_call_where_it_can():
    graph = make_fx(torch.vmap(lambda x: segfold.segment_max(x, IDS, 2)))(torch.ones(5, 3))
    assert graph.code.count("segfold.run") == 1
    assert (
        torch.vmap(lambda x: segfold.segment_max(x, IDS))(torch.ones((5, 3) + (1,) * 6)).ndim == 8
    )
    with pytest.raises(ValueError, match="give size"):
        torch.vmap(segfold.unique)(torch.tensor([[1, 1], [1, 2]]))


@pytest.mark.parametrize("reducer", REDUCERS)
def test_every_way_to_a_hessian_agrees(reducer):
    x, weights = torch.tensor([0.5, 2, -1.5]).double(), reducer in ("sum", "mean")
    operator = operator_of(f"segment_{reducer}")

    def loss(x):
        return operator(x.sin(), IDS, 2, **({"weights": x.exp()} if weights else {})).exp().sum()

    func, hessian = torch.func, torch.autograd.functional.hessian
    wanted = hessian(loss, x)
    for outer, inner in itertools.product((func.jacfwd, func.jacrev), repeat=2):
        assert_close(outer(inner(loss))(x), wanted)
    for strategy in ("reverse-mode", "forward-mode"):
        assert_close(hessian(loss, x, vectorize=True, outer_jacobian_strategy=strategy), wanted)
    (slope,) = grad(loss(x.requires_grad_()), x, create_graph=True)
    rows = torch.vmap(lambda v: grad(slope, x, v, retain_graph=True)[0])(torch.eye(3).double())
    assert_close(rows, wanted)


def test_a_tangent_has_its_results_type_and_no_fill():
    def tangent(function, x):
        return torch.func.jvp(function, (x,), (torch.tensor([1, 3, 8], dtype=x.dtype),))[1]

    x = torch.tensor([2, 2, 4], dtype=torch.float16)
    wide = tangent(lambda x: segfold.segment_sum(x, IDS, 3, out_type="float64", empty_value=5), x)
    assert_close(wide, torch.tensor([4, 8, 0]).double())
    assert_close(tangent(lambda x: segfold.segment_max(x, IDS, 3), x), x.new_tensor([2, 8, 0]))
    assert_close(tangent(lambda x: segfold.unique(x)[0], x), x.new_tensor([2, 8]))
    assert tangent(lambda x: x[segfold.segment_argmax(x, IDS)], x).tolist() == [1, 8]
    mean = tangent(lambda w: segfold.segment_mean([1, 5, 4], IDS, weights=w), x.double())
    assert mean.tolist() == [1, 0]


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_transforms_in_a_compiled_function(backend):
    def peaks(x):
        return segfold.segment_max(x * x, IDS, 2)

    def derivatives(x):
        hessian = torch.func.hessian(lambda x: peaks(x).sum())(x)
        with forward_ad.dual_level():
            dual = forward_ad.unpack_dual(peaks(forward_ad.make_dual(x, x + 1)))
        return dual.tangent, hessian.diag(), torch.vmap(peaks)(x[None])

    found = torch.compile(derivatives, fullgraph=True, backend=backend)(torch.tensor([1.0, 2, 4]))
    assert [t.tolist() for t in found] == [[12, 40], [0, 2, 2], [[4, 16]]]


def test_autocast():
    x, scores = torch.ones(3, 4, requires_grad=True), torch.nn.Linear(4, 1)
    with torch.autocast("cpu", torch.bfloat16):
        low = scores(x)
        weighted = segfold.segment_sum(x, IDS, weights=low[:, 0])
        plain = segfold.segment_sum(low, IDS, weights=x[:, 0])
    assert (low.dtype, plain.dtype) == (torch.bfloat16, torch.bfloat16)
    assert_close(weighted, torch.zeros(2, 4).index_add(0, IDS, x * low.float()))
    (weighted.sum() + plain.sum()).backward()
    assert scores.bias.grad.tolist() == [15]


def test_gradients_have_their_inputs_types():
    x, w = leaf([1, 2, 4], torch.float16), leaf([1, 3, 2], torch.float32)
    y = segfold.segment_sum(x, IDS, weights=w, out_type=torch.float64)
    assert_close(grad(y.sum(), (x, w)), (w.half(), x.float()))
    mean = segfold.segment_mean(torch.tensor([1, 5, 4]), IDS, weights=w)
    assert_close(grad(mean.sum(), w)[0], torch.tensor([-0.75, 0.25, 0]))
    assert gradcheck(
        lambda z: segfold.segment_mean(z, IDS), leaf([1j, 2, 3 + 1j], torch.complex128)
    )


def test_a_sum_does_not_keep_its_rows():
    x = leaf([1, 2, 4])
    rows = 2 * x
    total = segfold.segment_mean(rows, IDS)
    rows.zero_()  # after which autograd would refuse a saved tensor
    assert grad(total.sum(), x)[0].tolist() == [1, 1, 2]


def test_out_takes_the_gradient_along():
    x, out = leaf([1, 2, 4]), torch.zeros(4).double()[::2]
    assert segfold.segment_sum(x, IDS, out=out) is out
    assert grad(out.square().sum(), x)[0].tolist() == [6, 6, 8]
    with pytest.raises(ValueError, match=r"out must have shape \[2\], but has \[1, 2\]"):
        segfold.segment_sum(x, IDS, out=torch.zeros(1, 2).double())
    with pytest.raises(TypeError, match="out must be float64, but is float32"):
        segfold.segment_max(x, IDS, out=torch.zeros(2))


@pytest.mark.parametrize("mode", ["real", "symbolic"])
def test_make_fx_replays_on_other_values(mode):
    graph = make_fx(lambda x, ids: segfold.segment_sum(2 * x, ids) + 1, tracing_mode=mode)
    assert graph(torch.ones(3), IDS * 0)(torch.tensor([30.0, 50, 200]), IDS).tolist() == [161, 401]


@pytest.mark.parametrize("rich", [False, True])
@pytest.mark.usefixtures("_sizes_from_values")
def test_every_operator_compiles_to_one_graph(rich):
    """In the dynamic graph, options too start as symbols."""
    names = [n for n in OPERATORS if not rich or n.endswith(("mean", "softmax", "segments", "all"))]
    calls = [call_of(name, rich) for name in names]
    functions, arrays = [call.function() for call in calls], [tensors(call) for call in calls]

    def every(arrays):
        return [function(*given) for function, given in zip(functions, arrays, strict=True)]

    compiled = torch.compile(every, fullgraph=True, dynamic=rich, backend="eager")
    assert_close(compiled(arrays), every(arrays))


class Pool(torch.nn.Module):
    """No size in it is known beforehand."""

    def forward(self, x, keys):
        distinct, ids = segfold.unique(keys)
        shares = segfold.unsorted_segment_softmax(x[:, 0], ids)
        pooled = segfold.unsorted_segment_sum(x, ids, weights=shares)
        peaks = segfold.unsorted_segment_max(x, ids, distinct.shape[0], empty_value=-INF)
        spread = segfold.unsorted_segment_std(x, Segments(ids, x.shape[0]))
        return segfold.gather_segments(pooled, ids) + spread + peaks.sum(), distinct


def pool_inputs(rows):
    x = torch.linspace(-1, 2, 3 * rows).view(rows, 3).double().cos()
    return x.requires_grad_(), torch.arange(rows) ** 2 % 7


@pytest.mark.filterwarnings("error:Dynamo")  # of what it cannot trace
@pytest.mark.parametrize("fullgraph", [True, False])
@pytest.mark.usefixtures("_sizes_from_values")
def test_compile_trains_with_sizes_that_depend_on_values(fullgraph):
    torch.compiler.reset()
    compiled = torch.compile(Pool(), fullgraph=fullgraph, dynamic=True, backend="aot_eager")
    for rows in (4, 9):
        assert_close(step(compiled, pool_inputs(rows)), step(Pool(), pool_inputs(rows)))


@pytest.mark.parametrize("strict", [False, True])
def test_export_with_free_sizes(strict):
    free = [{0: torch.export.Dim("rows", max=2**31 - 1)}] * 2
    module = torch.export.export(
        Pool(), pool_inputs(4), dynamic_shapes=free, strict=strict
    ).module()
    assert_close(step(module, pool_inputs(9)), step(Pool(), pool_inputs(9)))


def test_what_python_adds_compiles_too():
    def mixed(x, offsets):
        return (
            segfold.segment_mean(x, [0, 0, 1], 2, weights=[0.1, 2, 3], out_type=torch.float64),
            segfold.lower_bound(offsets, 2.5),
            segfold.upper_bound(x, offsets),
            segfold.reduce_any(x, axis=()),
            segfold.unsorted_segment_max(x, Segments.from_offsets(offsets), out=torch.empty(2)),
            segfold.segment_sizes(Segments.from_offsets(offsets)),
            *segfold.unique(x, size=4),
        )

    arrays = torch.tensor([0.0, 2, 2]), torch.tensor([0, 2, 3])
    assert_close(torch.compile(mixed, fullgraph=True, backend="aot_eager")(*arrays), mixed(*arrays))


def test_meta_tensors_give_shapes_and_errors():
    x, ids = torch.ones(3, 5, device="meta", requires_grad=True), IDS.to("meta")
    y = segfold.segment_var(x, ids, 7)
    assert (y.is_meta, y.shape, y.requires_grad) == (True, (7, 5), True)
    with pytest.raises(ValueError, match="num_segments cannot default"):
        segfold.segment_var(x, ids)
    with pytest.raises(ValueError, match=r"^segment_var: ids must have shape \[5\]"):
        segfold.segment_var(x, ids, 7, axis=1)

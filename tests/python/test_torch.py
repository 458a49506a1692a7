"""What is particular to PyTorch."""

import io

import numpy as np
import pytest
import segfold
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

IDS = torch.tensor([0, 0, 1])
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU")


def test_a_plain_call_is_direct(monkeypatch):
    monkeypatch.delattr("segfold.torch._stock")
    weights = torch.nn.Parameter(torch.tensor([1.0, 2, 4]))
    assert segfold.segment_sum(weights.detach(), IDS).tolist() == [3, 4]
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert segfold.segment_sum(weights, IDS).tolist() == [3, 4]
            assert segfold.segment_sum(weights, IDS, out=torch.empty(2)).tolist() == [3, 4]


def test_autograd_notices_that_out_was_overwritten():
    saved = torch.ones(2)
    loss = (saved * torch.ones(2, requires_grad=True)).sum()
    segfold.segment_sum(torch.ones(3), IDS, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_views():
    whole = torch.arange(12.0).reshape(4, 3)
    negated = torch.complex(whole, whole).conj().imag[:3]
    for view in (whole.T, whole[1:], whole[:1].expand(3, 3), negated):
        expected = torch.stack([view[0] + view[1], view[2]])
        assert torch.equal(segfold.segment_sum(view, IDS), expected)


def test_an_input_is_not_copied():
    data = torch.ones(1).expand(3)
    with pytest.raises(ValueError, match="out overlaps data"):
        segfold.segment_sum(data, IDS, 1, out=data[:1])


def test_the_first_argument_decides_the_framework():
    assert isinstance(segfold.segment_sum(torch.ones(3), IDS.numpy()), torch.Tensor)
    assert isinstance(segfold.segment_sum(np.ones(3), IDS), np.ndarray)
    assert segfold.equal_count(IDS, IDS, out_type=torch.int64).dtype == torch.int64


def test_tensors_that_cannot_be_read():
    with pytest.raises(TypeError, match="data must be a dense tensor"):
        segfold.segment_sum(torch.ones(3).to_sparse(), IDS)
    with pytest.raises(TypeError, match=r"data has (an unsupported type|.*float8)"):
        segfold.segment_sum(torch.ones(3).to(torch.float8_e5m2), IDS)


@pytest.mark.parametrize("own", ["__torch_function__", "__eq__"])
def test_a_subclass_with_its_own_meaning_is_refused(own):
    kind = type("Metres", (torch.Tensor,), {own: classmethod(lambda *_: NotImplemented)})
    for tensor in (torch.ones(3), torch.ones(3, requires_grad=True)):
        with pytest.raises(TypeError, match=f"^segment_sum: data is a Metres, .* own {own}"):
            segfold.segment_sum(tensor.as_subclass(kind), IDS)


def test_harmless_subclasses_are_plain():
    data = torch.tensor([1.0, 2, 4])
    tagged = data.as_subclass(type("Tagged", (torch.Tensor,), {}))
    frozen = type("Frozen", (torch.nn.Parameter,), {})(data, requires_grad=False)
    for tensor in (tagged, frozen, torch.nn.Buffer(data)):
        assert segfold.segment_sum(tensor, IDS).tolist() == [3, 4]


@pytest.fixture
def mesh():
    from torch import distributed
    from torch.testing._internal.distributed.fake_pg import FakeStore

    distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    yield distributed.device_mesh.init_device_mesh("cpu", (1,))
    distributed.destroy_process_group()


def test_a_slice_of_a_dtensor_is_refused(mesh):
    from torch.distributed.tensor import DTensor

    data = DTensor.from_local(torch.tensor([9.0, 1, 2, 4]), mesh)[1:]
    with pytest.raises(TypeError, match="data is a DTensor"):
        segfold.segment_sum(data, IDS)
    assert segfold.segment_sum(data.to_local(), IDS).tolist() == [3, 4]


def test_other_tensors_with_no_memory_are_never_read():
    fake = FakeTensorMode().from_tensor
    assert segfold.segment_sum(fake(torch.ones(4))[1:], fake(IDS), 2).shape == (2,)
    with pytest.raises(TypeError, match="data has no memory"):
        segfold.segment_sum(torch._efficientzerotensor(4)[1:], IDS)
    with pytest.raises(RuntimeError, match="Functionalize"):
        torch.func.functionalize(lambda x: segfold.segment_sum(x[1:], IDS))(torch.ones(4))


VIEWS = {  # of 12 elements, each reaching the last
    "whole": lambda x: x.view(3, 4),
    "tail": lambda x: x[9:],
    "strided": lambda x: x[3::4],
    "transposed": lambda x: x.view(4, 3).T,
    "broadcast": lambda x: x[11:].expand(3),
    "negated": lambda x: x[9:]._neg_view(),
}


@pytest.mark.parametrize("kept", [0, 47])
@pytest.mark.parametrize("view", VIEWS)
def test_a_view_past_its_shrunken_storage_is_refused(view, kept):
    tensor = VIEWS[view](torch.ones(12))
    assert segfold.equal_count(tensor, tensor).item() == tensor.numel()
    tensor.untyped_storage().resize_(kept)
    message = f"has no memory .* needs 48 bytes of a storage that has {kept}$"
    with pytest.raises(TypeError, match="data " + message):
        segfold.segment_sum(tensor, IDS)
    with pytest.raises(TypeError, match="out " + message):
        segfold.segment_sum(torch.ones(tensor.shape), IDS, 3, out=tensor)


def test_an_empty_view_needs_no_storage():
    empty = torch.ones(4, 2)[4:]
    empty.untyped_storage().resize_(0)
    assert segfold.segment_sum(empty, IDS[:0], 1).tolist() == [[0, 0]]


class Model(torch.nn.Module):
    def forward(self, x):
        return segfold.segment_sum(2 * x, IDS, 2) + 1


TRACERS = {
    "torch.jit": lambda model, x: torch.jit._get_trace_graph(model, x),
    "ONNX": lambda model, x: torch.onnx.export(model, (x,), io.BytesIO(), dynamo=False),
    "Proxy": lambda model, _: torch.fx.symbolic_trace(model),
}


@pytest.mark.filterwarnings("ignore")  # that the tracer is deprecated
@pytest.mark.parametrize("tracer", TRACERS)
def test_a_tracer_that_would_miss_the_call_is_named(tracer):
    with pytest.raises(TypeError, match=f"^segment_sum: .*{tracer}"):
        TRACERS[tracer](Model(), torch.ones(3))


@pytest.mark.parametrize(
    "mode", [lambda: torch.device("meta"), lambda: FlopCounterMode(display=False)]
)
def test_modes_that_record_no_graph_still_work(mode):
    x = torch.tensor([30.0, 50, 200])
    with mode():
        assert Model()(x).tolist() == [161, 401]


@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_make_fx_sees_a_call_with_any_tensor_in_it(pre_dispatch):
    graph = make_fx(Model(), pre_dispatch=pre_dispatch)(torch.ones(3))
    assert graph(torch.tensor([30.0, 50, 200])).tolist() == [161, 401]
    graph = make_fx(lambda ids: segfold.segment_sum(np.ones(3), ids), pre_dispatch=pre_dispatch)
    assert graph(IDS * 0)(IDS).tolist() == [2, 1]


@pytest.mark.filterwarnings("ignore")  # of the graph break
def test_compile_runs_a_call_on_numpys_arrays():
    compiled = torch.compile(lambda x: segfold.segment_sum(x * 2, IDS.numpy()), backend="eager")
    assert compiled(np.float32([30, 50, 200])).tolist() == [160, 400]


@needs_gpu
def test_a_call_follows_the_current_stream():
    data, ids = torch.zeros(3, device="cuda"), IDS.cuda()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        data += 1
        assert segfold.segment_sum(data, ids, 2).tolist() == [2, 1]


@needs_gpu
def test_devices_must_match():
    with pytest.raises(ValueError, match="ids must be on the same device"):
        segfold.segment_sum(torch.ones(3, device="cuda"), IDS)

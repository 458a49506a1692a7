"""What is particular to PyTorch."""

import numpy as np
import pytest
import segfold

torch = pytest.importorskip("torch")
IDS = torch.tensor([0, 0, 1])
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU")


def test_a_gradient_is_refused_unless_it_is_off():
    weights = torch.nn.Parameter(torch.tensor([1.0, 2, 4]))
    with pytest.raises(ValueError, match=r"^segment_sum: data requires a gradient.*detach"):
        segfold.segment_sum(weights, IDS)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert segfold.segment_sum(weights, IDS).tolist() == [3, 4]
            assert segfold.segment_sum(weights, IDS, out=torch.empty(2)).tolist() == [3, 4]


@pytest.mark.filterwarnings("ignore")  # PyTorch's own, on entering forward mode
def test_a_tangent_is_refused():
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(torch.ones(3), torch.ones(3))
        with pytest.raises(ValueError, match="no gradients yet"):
            segfold.segment_sum(dual, IDS)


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
    with pytest.raises(ValueError, match="data must be on a CPU or CUDA device, but is on meta"):
        segfold.segment_sum(torch.ones(3, device="meta"), IDS)
    with pytest.raises(TypeError, match="data has an unsupported type"):
        segfold.segment_sum(torch.ones(3, dtype=torch.complex64), IDS)
    with pytest.raises(TypeError, match="data has no memory"):
        torch.vmap(lambda row: segfold.segment_sum(row, IDS))(torch.ones(2, 3))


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

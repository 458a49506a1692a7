"""CUDA calls without a GPU: mocks of the frameworks, over a driver that only records."""

import contextlib
import ctypes
import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import segfold
from segfold import _frameworks, _grouping

if "SEGFOLD_RECORDER" not in os.environ:
    pytest.skip("needs the stand-in driver", allow_module_level=True)

RECORDER = ctypes.CDLL(os.environ["SEGFOLD_RECORDER"])
DEVICE, STREAM = 1, 0x5EED0
DL_CUDA, DL_MANAGED = 2, 13

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def take_events():
    """The (function, device, stream) of each driver call but those that load modules."""
    events = []
    report = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int, ctypes.c_void_p)
    RECORDER.take_events(report(lambda name, *rest: events.append((name.decode(), *rest))))
    return [event for event in events if not event[0].startswith("cuModule")]


class Device:
    id = local_hardware_id = DEVICE
    platform = "gpu"
    is_current = False

    def __enter__(self):
        self.is_current = True

    def __exit__(self, *_):
        self.is_current = False

    def get_stream_for_external_ready_events(self):
        return STREAM


GPU = Device()


class MockArray:
    """Host memory that claims to be on the GPU, with what Segfold asks of any framework's array."""

    device, is_cuda, is_cpu = GPU, True, False
    requires_grad = is_meta = is_nested = False
    layout = "strided"
    reported = DL_CUDA, DEVICE

    def __init__(self, host):
        self.host, self.strides, self.itemsize = host, host.strides, host.itemsize
        self.shape, self.dtype = host.shape, host.dtype
        self.streams = []

    def __dlpack__(self, stream):
        self.streams.append(stream)
        capsule = self.host.__dlpack__()
        tensor = capsule_pointer(capsule, b"dltensor")
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = self.reported
        strides = ctypes.c_void_p.from_address(tensor + 32).value
        if strides:  # divided as CuPy does
            unsigned = [stride % 2**64 // self.itemsize for stride in self.strides]
            (ctypes.c_uint64 * len(unsigned)).from_address(strides)[:] = unsigned
        return capsule

    def devices(self):
        return {GPU}

    def is_neg(self):
        return False

    def untyped_storage(self):
        return SimpleNamespace(data_ptr=lambda: 1, nbytes=lambda: self.host.nbytes)

    @property
    def nbytes(self):
        return self.host.nbytes

    def numel(self):
        return self.host.size

    def is_contiguous(self):
        return True

    def storage_offset(self):
        return 0


def mock_modules():
    kinds = {name: type(name, (MockArray,), {}) for name in ("cupy", "torch", "jax")}

    def allocator(name):
        return lambda size, dtype, device=GPU: kinds[name](np.zeros(size, dtype))

    space = SimpleNamespace
    cupy = space(
        ndarray=kinds["cupy"],
        empty=allocator("cupy"),
        # As before CuPy 13, it takes no device.
        cuda=space(get_current_stream=lambda: space(ptr=STREAM if GPU.is_current else 0)),
    )
    torch = space(
        __version__="2.6",
        Tensor=kinds["torch"],
        empty=allocator("torch"),
        nn=space(Parameter=kinds["torch"]),
        compiler=space(is_dynamo_compiling=bool),
        is_grad_enabled=bool,
        _subclasses=space(FakeTensor=None),
        _C=space(
            _are_functorch_transforms_active=bool,
            _functorch=space(is_legacy_batchedtensor=lambda tensor: False),
            _is_tracing=bool,
            _len_torch_dispatch_stack=int,
            _len_torch_function_stack=int,
        ),
        uint8="uint8",
        int32="int32",
        float32="float32",
        strided="strided",
        cuda=space(current_stream={GPU: space(cuda_stream=STREAM)}.get),
        autograd=space(forward_ad=space(_current_level=-1)),
        utils=space(dlpack=space(to_dlpack=lambda tensor: tensor.__dlpack__(-1))),
    )
    jax = space(
        __version__="0.6",
        Array=kinds["jax"],
        numpy=space(zeros=allocator("jax"), dtype=np.dtype),
        core=space(Tracer=()),
        dtypes=space(canonicalize_dtype=np.dtype),
        config=space(jax_enable_x64=True),
        ensure_compile_time_eval=contextlib.nullcontext,
    )
    return kinds, {"cupy": cupy, "torch": torch, "jax": jax}


@pytest.fixture
def kinds(monkeypatch):
    kinds, modules = mock_modules()
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(_frameworks, "_known", {})
    take_events()
    return kinds


DATA, IDS = np.ones((3, 2), np.float32), np.int32([0, 0, 4])


@pytest.mark.parametrize("name", ["cupy", "torch", "jax"])
def test_a_call_is_queued_on_the_frameworks_stream(kinds, name):
    data, ids = kinds[name](DATA[::-1]), kinds[name](IDS)
    result = segfold.segment_max(data, ids, 6)
    assert (type(result), result.host.shape, result.host.dtype) == (type(data), (6, 2), "float32")

    events = take_events()
    assert {(device, stream) for _, device, stream in events} == {(DEVICE, STREAM)}
    functions = [function for function, *_ in events]
    assert "cuLaunchKernel" in functions
    # Only JAX has to order the stream after its own work, and to be waited for.
    assert {*data.streams, *ids.streams, *result.streams} == {STREAM if name == "jax" else -1}
    waits = [at for at, function in enumerate(functions) if function == "cuStreamSynchronize"]
    assert waits == ([len(functions) - 1] if name == "jax" else [])


def test_managed_memory_is_used_on_its_own_gpu(kinds):
    kinds["cupy"].reported = DL_MANAGED, 0
    segfold.segment_max(kinds["cupy"](DATA), kinds["cupy"](IDS), 6)
    assert {(device, stream) for _, device, stream in take_events()} == {(DEVICE, STREAM)}


@pytest.mark.parametrize("name", ["cupy", "torch", "jax"])
def test_a_formula_is_compiled_for_cuda_and_queued_there_too(kinds, name):
    formula = segfold.Formula("y[k[i], f] = sum(2 * x[i, f])", extents={"k": 6})
    # Grouped beforehand, as CUB's sort needs more of a driver than this one has.
    offsets = np.int32([0, 2, 2, 2, 2, 3, 3])
    grouped = _grouping._assemble((kinds[name](IDS), None, kinds[name](offsets)), False)
    result = formula(x=kinds[name](DATA), k=grouped)
    assert (type(result), result.shape) == (kinds[name], (6, 2))

    events = take_events()
    assert {(device, stream) for _, device, stream in events} == {(DEVICE, STREAM)}
    functions = [function for function, *_ in events]
    assert "cuLaunchKernel" in functions
    assert functions.count("cuStreamSynchronize") == (name == "jax")
    with pytest.raises(ValueError, match="k must be on"):
        formula(x=kinds[name](DATA), k=IDS)


def test_the_default_num_segments_is_read_back_on_that_stream(kinds):
    assert segfold.segment_max(kinds["cupy"](DATA), kinds["cupy"](IDS)).host.shape == (5, 2)
    assert take_events()[0] == ("cuMemcpyDtoHAsync", DEVICE, STREAM)


@pytest.mark.parametrize("name", ["cupy", "torch", "jax"])
def test_the_operators_that_are_formulas_use_that_stream_too(kinds, name):
    data, ids, weights = map(kinds[name], (DATA, IDS.astype("int8"), DATA[:, 0]))
    assert segfold.segment_softmax(data, ids, 6).shape == (3, 2)
    assert segfold.segment_mean(data, ids, 6, weights=weights).shape == (6, 2)
    assert {(device, stream) for _, device, stream in take_events()} == {(DEVICE, STREAM)}


def test_frameworks_and_devices_do_not_mix(kinds):
    with pytest.raises(TypeError, match="ids must be from cupy too"):
        segfold.segment_max(kinds["cupy"](DATA), kinds["torch"](IDS))
    for arrays in [(kinds["cupy"](DATA), IDS), (DATA, kinds["cupy"](IDS))]:
        with pytest.raises(ValueError, match="ids must be on the same device as data"):
            segfold.segment_max(*arrays)
    assert take_events() == []

"""Presents PyTorch's CPU tensors to the Python package as a GPU's, which is the PTX interpreter.

The interpreter faults outside the driver's allocations. So results are made there, and inputs are
copied there with their strides.
"""

import contextlib
import ctypes as c
import importlib.util
import math
import os
import sys
import weakref
from pathlib import Path

import torch

DL_CUDA, STREAM = 2, 0x5EED0
cuda = None  # the driver, once installed
capsule_pointer = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(
    ("PyCapsule_GetPointer", c.pythonapi)
)


def load_extension():
    """In place of the package's own, whose sort starts only on NVIDIA's driver."""
    name, path = "segfold._native", os.environ["SEGFOLD_INTERPRETED_EXTENSION"]
    spec = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    # The compiler is looked for beside it.
    package = importlib.util.find_spec("segfold").origin
    sys.modules[name].__file__ = str(Path(package).with_name(Path(path).name))
    return c.CDLL(path)


@contextlib.contextmanager
def context():
    primary = c.c_void_p()
    cuda.cuDevicePrimaryCtxRetain(c.byref(primary), 0)
    cuda.cuCtxPushCurrent_v2(primary)
    yield
    cuda.cuCtxPopCurrent_v2(c.byref(primary))


@context()
def call(function, *arguments):
    assert function(*arguments) == 0


def on_device(count, dtype):
    if count == 0:
        return torch.empty(0, dtype=dtype)
    size, address = count * dtype.itemsize, c.c_void_p()
    call(cuda.cuMemAlloc_v2, c.byref(address), c.c_size_t(size))
    memory = (c.c_char * size).from_address(address.value)
    weakref.finalize(memory, call, cuda.cuMemFree_v2, address).atexit = False
    return torch.frombuffer(memory, dtype=dtype)


def place(tensor):
    """A copy with the same strides, and as far from a multiple of 16 bytes."""
    tensor, strides = tensor.detach().resolve_neg(), tensor.stride()
    last = sum((n - 1) * stride for n, stride in zip(tensor.shape, strides, strict=True))
    span, gap = (last + 1, tensor.data_ptr() % 16 // tensor.itemsize) if tensor.numel() else (0, 0)
    copy = on_device(gap + span, tensor.dtype)[gap:].copy_(tensor.as_strided([span], [1]))
    return copy.as_strided(tensor.shape, strides)


def install():
    global cuda
    cuda = load_extension()
    from segfold._frameworks import toolkit

    def loan(tensor):
        capsule = torch.utils.dlpack.to_dlpack(tensor)
        (c.c_int32 * 2).from_address(capsule_pointer(capsule, b"dltensor") + 8)[:] = DL_CUDA, 0
        return capsule

    def lend(_, tensor, writable, stream):
        assert not writable
        return loan(place(tensor))

    def allocate(_, like, shape, dtype, stream):
        flat = on_device(math.prod(shape), getattr(torch, dtype))
        tensor = flat.new_empty(0).set_(flat.untyped_storage(), 0, shape)
        return tensor, loan(tensor)

    kind = type(toolkit(torch.empty(0)))
    kind.lend, kind.allocate = lend, allocate
    kind.on_gpu, kind.stream = (lambda *_: True), (lambda *_: STREAM)

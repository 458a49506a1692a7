"""Waits for a CUDA stream, on behalf of a framework that has no way to."""

import ctypes
import functools


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: object) -> None:
    status = getattr(_driver(), function)(*arguments)
    if status != 0:
        raise RuntimeError(f"{function} failed with CUDA error {status}")


@functools.cache
def _primary_context(ordinal: int) -> ctypes.c_void_p:
    device, context = ctypes.c_int(), ctypes.c_void_p()
    _call("cuDeviceGet", ctypes.byref(device), ordinal)
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    return context


def wait_for(ordinal: int, stream: int) -> None:
    _call("cuCtxPushCurrent_v2", _primary_context(ordinal))
    try:
        _call("cuStreamSynchronize", ctypes.c_void_p(stream))
    finally:
        _call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))

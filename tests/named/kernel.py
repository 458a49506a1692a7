"""Builds a named kernel with the command, and calls it through ctypes."""

import ctypes
import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np

SOURCE = Path(__file__).resolve().parents[2]
INCLUDES = [f"-I{SOURCE}/runtime/include", f"-I{os.environ['SEGFOLD_DLPACK']}"]
DEVICES = {"cpu": 1, "cuda": 2, "opencl": 4}
OPENCL = "--target x86-64-linux-opencl"


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Scalar(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_int32), ("bits", ctypes.c_uint64))


def tensor(array, device):
    extents = ctypes.c_int64 * array.ndim
    return DLTensor(
        array.ctypes.data,
        (DEVICES[device], 0),
        array.ndim,
        ({"i": 0, "u": 1, "f": 2, "b": 6}[array.dtype.kind], 8 * array.itemsize, 1, 0),
        extents(*array.shape),
        extents(*(stride // array.itemsize for stride in array.strides)),
    )


def start_build(flags, *more):
    """Runs `segfold build` in the current folder."""
    program = Path(os.environ["SEGFOLD_BIN"]) / "segfold"
    command = [program, "build", *shlex.split(flags), *more]
    return subprocess.run(command, capture_output=True, text=True)


def build(flags, *more, name="k"):
    """Returns the manifest."""
    result = start_build(flags, "--name", name, *more)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    return json.loads(Path(f"{name}.json").read_text())


def refusal(flags, *more, name="k"):
    result = start_build(flags, f"--name={name}", *more)
    assert result.returncode in (1, 2), result.stderr
    return result.stderr


class CallError(Exception):
    """Its text is the status and the message."""


class Kernel:
    def __init__(self, flags, *more, name="k"):
        self.name = name
        self.manifest = build(flags, *more, name=name)
        self.device = self.manifest["device"]
        link = ["-u", name, "-L.", *self.manifest["link"].split()]
        if self.device == "opencl":
            link = [os.environ["SEGFOLD_OPENCL_DEVICE"], *link, "-lOpenCL"]
        subprocess.run(["cc", "-shared", "-Wl,-z,defs", "-o", f"{name}.so", *link], check=True)
        self.library = ctypes.CDLL(str(Path(f"{name}.so").resolve()))

    @property
    def variants(self):
        return [row["variant"] for row in self.manifest["schedule"]]

    def _argument(self, value):
        if isinstance(value, np.ndarray):
            return ctypes.byref(tensor(value, self.device))
        return ctypes.c_int64(value) if isinstance(value, int) else value

    def _call(self, suffix, arguments, *last):
        stream = [] if self.device == "cpu" else [None]
        function = self.library[self.name + suffix]
        if status := function(*map(self._argument, arguments), *stream, *last):
            last_error = self.library[self.name + "_last_error"]
            last_error.restype = ctypes.c_char_p
            raise CallError(f"{status} {last_error().decode()}")

    def __call__(self, *arguments):
        self._call("", arguments)

    def workspace_size(self, *arguments):
        size = ctypes.c_size_t()
        self._call("_workspace_size", arguments, ctypes.byref(size))
        return size.value

    def with_workspace(self, size, *arguments):
        room = ctypes.create_string_buffer(size)
        self._call("_with_workspace", arguments, room, ctypes.c_size_t(size))


def reduce_by_id(reduce, data, ids, segments, fill):
    """The reference: `reduce` of each segment's rows, or `fill` where it has none."""
    out = np.full((segments, *data.shape[ids.ndim :]), fill, data.dtype)
    for segment in np.unique(ids[(ids >= 0) & (ids < segments)]):
        out[segment] = reduce(data[ids == segment], axis=0)
    return out

"""The counted rows: a formula each, and its kernel in by_hand.cu. They run on a GPU, or on the
interpreter of PTX, which counts what a GPU would pay for."""

import ctypes as c
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import fused
import segfold
import torch
from steps import Size
from torch import Tensor

DEGREE, BLOCK = 8, 256
GRAPHS = {"uniform": False, "skewed": True}
SCHEDULES = ("-", "block=128", "chunk=64", "chunk=256,block=512")  # the default comes first
NODES, EDGES, HEADS = fused.NODES, fused.EDGES, fused.HEADS


class Row(NamedTuple):
    text: str
    shapes: dict[str, tuple[int, ...]]  # of the floats, in the order of the kernel's parameters
    result: tuple[int, ...]
    threads: int  # of the kernel, for each of the result's rows


ROWS = {
    "convolution": Row(fused.FORMULAS["gcn"], {"w": (EDGES,), "x": (NODES, 64)}, (NODES, 64), 16),
    "attention": Row(
        fused.FORMULAS["gat"],
        {"a": (NODES, 4), "b": (NODES, 4), "v": (NODES, *HEADS)},
        (NODES, *HEADS),
        16,
    ),
    "dot_row": Row(
        "out[e] = sum(q[dst[e], f] * k[src[e], f])", dict.fromkeys("qk", (NODES, 64)), (EDGES,), 4
    ),
    "dot_heads": Row(
        "out[e, h] = sum(q[dst[e], h, d] * k[src[e], h, d])",
        dict.fromkeys("qk", (NODES, *HEADS)),
        (EDGES, 4),
        4,
    ),
    "product": Row(
        "out[dst[e]] = sum(w[e] * x[src[e]])", {"w": (EDGES,), "x": (NODES,)}, (NODES,), 8
    ),
}


class Counts(c.Structure):
    """As in tests/gpu/ptx/interpreter.hpp."""

    NAMES = ("launches", "waits", "allocations", "instructions", "lanes", "lines", "longest_warp")
    _fields_ = tuple((name, c.c_uint64) for name in NAMES)


def counts_of(cuda: c.CDLL, call: Callable[[], object]) -> Counts:
    cuda.segfold_take_counts(c.byref(counts := Counts()))
    call()
    cuda.segfold_take_counts(c.byref(counts))
    return counts


class Case:
    """A row on one graph, whose edges are sorted by target. `place` puts a tensor on the device."""

    def __init__(
        self, name: str, nodes: int, is_skewed: bool, place: Callable[[Tensor], Tensor]
    ) -> None:
        self.name, self.row, self.nodes, self.place = name, ROWS[name], nodes, place
        size = Size(DEGREE * nodes / EDGES, skewed=is_skewed, nodes=nodes)
        arrays = fused.graph(size, **self.row.shapes)
        self.floats = {key: place(torch.from_numpy(array)) for key, array in arrays.items()}
        self.src, self.dst = self.floats.pop("src"), self.floats.pop("dst")
        self.ids = {key: segfold.Segments(getattr(self, key), nodes) for key in ("src", "dst")}

    def ours(self, knobs: str = "-") -> Callable[[], Tensor]:
        run = segfold.Formula(self.row.text, schedule=knobs)
        return lambda: run(**self.floats, **self.ids)

    def by_hand(self, cuda: c.CDLL, ptx: Path) -> Callable[[], Tensor]:
        """The primary context must be current. It takes the default stream, as PyTorch does."""

        def call(function: str, *arguments: Any) -> None:
            if status := getattr(cuda, function)(*arguments):
                raise RuntimeError(f"{function} failed with {status}")

        module, kernel, self.source = c.c_void_p(), c.c_void_p(), ptx.read_bytes()
        call("cuModuleLoadDataEx", c.byref(module), self.source, 0, None, None)
        call("cuModuleGetFunction", c.byref(kernel), module, self.name.encode())
        rows, *columns = self.row.result
        out = self.place(torch.empty(len(self.src) if rows == EDGES else self.nodes, *columns))
        ids = [self.src, self.dst] if rows == EDGES else [self.ids["dst"]._offsets, self.src]
        tensors = [*map(self.place, ids), *self.floats.values(), out]

        def launch() -> Tensor:
            addresses = [c.c_void_p(tensor.data_ptr()) for tensor in tensors]
            parameters = (c.c_void_p * len(addresses))(*map(c.addressof, addresses))
            blocks = len(out) * self.row.threads // BLOCK
            call("cuLaunchKernel", kernel, blocks, 1, 1, BLOCK, 1, 1, 0, None, parameters, None)
            return out

        return launch

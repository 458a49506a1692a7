"""Races the code in ../by_hand: the loop that a user would write, and an expert's kernels."""

import ctypes
import mmap
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import fused
import numpy as np
import torch
from forms import Array
from measure_steps import agree, ours
from race import race
from report import Result
from steps import Arrays, Size, in_torch
from torch import Tensor

LOOPS = [
    *("pagerank", "pagerank-unsorted", "spmv-7", "spmv-7-stock", "spmv-27", "spmv-27-stock"),
    *("spmv-in-solver", "spmm-32", "lj-gradient", "lj-gradient-power", "lj-by-hand"),
    *("flux-upwind", "flux-euler"),
]
GRAPHS = {
    "uniform": Size(),
    "molecules": Size(molecule=32),
    "cached": Size(80_000 / fused.EDGES, nodes=10_000),
    "skewed": Size(skewed=True),
}
ROWS = {f"{row.name}-{graph}": (row, graph) for graph in GRAPHS for row in fused.ROWS}
SETS = {"loops": LOOPS, "expert": [*ROWS]}
SETS |= {f"expert-{graph}": [name for name in ROWS if ROWS[name][1] == graph] for graph in GRAPHS}

POINTER = ctypes.c_void_p
MADVISE = ctypes.CDLL(None).madvise
MADVISE.argtypes = POINTER, ctypes.c_size_t, ctypes.c_int


class Side(ctypes.Structure):
    _fields_ = (
        *[(name, POINTER) for name in ("offsets", "own", "other", "tasks")],
        ("task_count", ctypes.c_int),
    )


class Graph(ctypes.Structure):
    _fields_ = (("dst", Side), ("src", Side), ("order", POINTER), ("rank", POINTER))

    def __init__(self, src: Array, dst: Array, nodes: int) -> None:
        self.held: list[Array] = []
        order = np.argsort(src, kind="stable")
        sides = self.side(dst, src, nodes), self.side(src[order], dst[order], nodes)
        super().__init__(*sides, self.hold(order), self.hold(np.argsort(order)))

    def hold(self, numbers: Array) -> int:
        self.held.append(np.pad(numbers.ravel(), (0, 512)).astype("int32"))
        return int(self.held[-1].ctypes.data)

    def side(self, own: Array, other: Array, nodes: int) -> Side:
        offsets = np.searchsorted(own, np.arange(nodes + 1))
        cost = offsets + np.arange(nodes + 1)
        marks = np.arange(0, cost[-1], min(cost[-1] // 32 + 1, 1 << 15))
        cuts = np.unique(np.append(np.searchsorted(cost, marks), nodes))
        heaviest = np.argsort(-(np.diff(cost[cuts]) >> 16), kind="stable")
        tasks = np.stack([cuts[:-1], cuts[1:]], 1)[heaviest]
        return Side(*map(self.hold, (offsets, own, other, tasks)), len(tasks))


def fresh(*shape: int) -> Tensor:
    """With huge pages asked for, as Segfold's results are."""
    made = torch.empty(shape)
    if made.nbytes >= 4 << 20:
        skipped = -made.data_ptr() % mmap.PAGESIZE
        MADVISE(made.data_ptr() + skipped, made.nbytes - skipped, mmap.MADV_HUGEPAGE)
    return made


def expert(run: Any, name: str, tile: int, nodes: int, inputs: Arrays) -> Callable[..., Array]:
    n, e = nodes, len(inputs["src"])
    graph = Graph(inputs["src"].numpy(), inputs["dst"].numpy(), n)
    number = [row.name for row in fused.ROWS].index(name)
    passes = [(e, 4)] * (tile == 0)
    # As expert.cpp takes them: the inputs, and the shapes of the result, of what a step saves, and
    # of the room for the forward pass and for the backward one.
    layouts: dict[str, Any] = {
        "gcn": ("xw", (n, 64), [], [], []),
        "edge-max": ("ab", (n, 64), [(e, 2)], [], [(n,)]),
        "filter": ("xwr", (n, 64), [], [], []),
        "gat": ("bav", (n, 4, 16), [(n, 16)], passes, [(e, 4)]),
        "attention": ("qkv", (n, 4, 16), [(n, 16)], passes, [(e, 4)]),
        "pairs": (["pos"], (n,), [(n, 4)], [(n, 4)], [(n, 4)]),
    }
    names, result, saved, room, backward_room = layouts[name]

    def call(is_backward: bool, *arrays: Tensor | None) -> None:
        pointers = [None if array is None else array.data_ptr() for array in arrays]
        run(number, is_backward, ctypes.byref(graph), tile, (POINTER * 10)(*pointers))

    def forward(given: Any, trains: bool) -> list[Any]:
        made = [fresh(*result), *[fresh(*shape) if trains else None for shape in saved]]
        call(False, *given, *made, *[fresh(*shape) for shape in room])
        return made

    class Step(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, *given: Tensor) -> Any:
            made = forward(given, True)
            context.save_for_backward(*given, *made)
            return made[0]

        @staticmethod
        def backward(context: Any, *seeds: Tensor) -> Any:
            held = context.saved_tensors
            wanted = zip(held, context.needs_input_grad, strict=False)
            gradients = [fresh(*given.shape) if is_wanted else None for given, is_wanted in wanted]
            rooms = [fresh(*shape) for shape in backward_room]
            written = [each for each in gradients if each is not None]
            call(True, *held, *rooms, seeds[0].contiguous(), *written)
            return tuple(gradients)

    def function(**floats: Tensor) -> Any:
        given = [floats[key] for key in names]
        return Step.apply(*given) if given[0].requires_grad else forward(given, False)[0]

    return function


def measure(name: str, programs: Path) -> list[Result]:
    if name in LOOPS:
        times = map(float, subprocess.check_output([programs / "segfold-loops", name]).split())
        raced = dict(zip(("python_seconds", "peer_seconds"), times, strict=True))
        return [{"row": name, "set": "loops", "peer": "the loop"} | raced]
    (row, graph), results = ROWS[name], []
    run = ctypes.CDLL(str(programs.resolve() / "libsegfold-expert.so")).run
    inputs = row.inputs(GRAPHS[graph])
    # Separate passes win when only one table fits the last cache.
    tiles = {"the expert": 64} | ({"the expert's passes": 0} if "v" in inputs else {})
    for is_step in (False, True):
        call, seed = ours(row, inputs, is_step)
        form = partial(expert, run, row.name)
        peers = [
            in_torch(title, partial(form, tile, GRAPHS[graph].nodes), row, inputs, seed)
            for title, tile in tiles.items()
        ]
        place = {"row": row.name, "set": "expert", "graph": graph, "is_step": is_step}
        results.append(place | race(call, peers, agree))
    return results

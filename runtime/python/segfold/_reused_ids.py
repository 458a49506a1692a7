"""The ids of formulas that the backend found: checked as PyTorch would, and grouped once."""

import ctypes
import threading
import weakref
from typing import Any, NamedTuple

import torch
from torch import Tensor

import segfold
from segfold import _programs
from segfold._operations import Arrays, Sizes
from segfold._torch_arrays import Torch

_KIT = Torch(torch)
_SAMPLE_BYTES = 256
_memcmp = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)(
    ("memcmp", ctypes.CDLL(None))
)
_MOST_ORPHANS = 8  # whose tensors have died. A layer that adds loops makes equal ones in each step


class BadIdError(IndexError, RuntimeError, ValueError):
    """PyTorch's operators raise the first two, and Segfold's the last."""


class _Grouped(NamedTuple):
    copy: Tensor  # PyTorch counts neither NumPy's writes nor those through .data
    arrays: list[Tensor | None]  # the ids, their order and their offsets
    storage: Any  # a weak reference
    address: int


_known: dict[tuple[object, bytes], _Grouped] = {}  # from the least lately used
_lock = threading.RLock()


def _forget(_: object = None) -> None:
    with _lock:
        orphans = [key for key, known in [*_known.items()] if known.storage() is None]
        for key in orphans[:-_MOST_ORPHANS]:
            _known.pop(key, None)


def _grouped(ids: Tensor, count: int, rule: str) -> list[Tensor | None]:
    if _KIT.on_gpu(
        ids
    ):  # where a comparison would wait. The formula refuses an id that is too large
        wrapped = torch.where(ids < 0, ids + count, ids) if rule == "wrap" else ids
        kept = wrapped.clamp(max=count).masked_fill(wrapped < 0, -1 if rule == "pad" else count)
        return [kept.int(), None, None]
    least = {"raise": 0, "wrap": -count, "pad": -(2**63)}[rule]
    ids = ids.contiguous()
    kind, address, length = (ids.shape, ids.dtype, count, rule), ids.data_ptr(), ids.nbytes
    key = kind, ctypes.string_at(address + length // 2, min(length // 2, _SAMPLE_BYTES))
    with _lock:
        known = _known.pop(key, None)
    if known and not _memcmp(known.copy.data_ptr(), address, length):
        copy, arrays = known.copy, known.arrays
    else:
        copy = ids.clone()
        ends = [int(end) for end in torch.aminmax(copy)] if ids.numel() else []
        for end in ends:
            if not least <= end < count:
                raise BadIdError(f"index {end} is out of bounds for a dimension with size {count}")
        wraps = rule == "wrap" and min(ends, default=0) < 0
        segments = segfold.Segments(
            torch.where(copy < 0, copy + count, copy) if wraps else copy, count
        )
        arrays = [segments._ids, segments._order, segments._offsets]
    with _lock:
        for other, old in [] if known else [*_known.items()]:
            if other[0] == kind and old.address == address:  # what this memory held before an edit
                _known.pop(other, None)
        _known[key] = _Grouped(copy, arrays, weakref.ref(ids.untyped_storage(), _forget), address)
    return arrays


def _with_groups(program: _programs.Program, arrays: Arrays, sizes: Sizes) -> Arrays:
    found: list[Any] = list(arrays)
    inputs = len(program.inputs)
    sizes = program.measured(arrays, sizes)
    for k, tensor in enumerate(program.ids):
        place, rule = program.inputs.index(tensor), program.options["bad_ids"][tensor.name]
        found[place], *found[inputs + 2 * k : inputs + 2 * k + 2] = _grouped(
            found[place], sizes[tensor.range], rule
        )
    return found


_programs.GROUPERS.append(_with_groups)

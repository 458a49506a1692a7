"""The ids of formulas that the backend found: checked as PyTorch would, and grouped once."""

import threading
import weakref
from typing import Any, NamedTuple

import torch
from torch import Tensor

import segfold
from segfold import _programs
from segfold import _torch_private as private
from segfold._operations import Arrays, Sizes

_SAMPLES = 16
_MOST_ORPHANS = 8  # whose tensors have died. A layer that adds loops makes equal ones in each step


class BadIdError(IndexError, RuntimeError, ValueError):
    """PyTorch's operators raise the first two, and Segfold's the last."""


class _Grouped(NamedTuple):
    copy: Tensor  # PyTorch counts neither NumPy's writes nor those through .data
    arrays: list[Tensor | None]  # the ids, their order and their offsets
    storage: Any  # a weak reference
    address: int


_known: dict[object, _Grouped] = {}  # from the least lately used
_lock = threading.RLock()


def _forget(_: object = None) -> None:
    with _lock:
        for key in [key for key, known in [*_known.items()] if known.storage() is None][
            :-_MOST_ORPHANS
        ]:
            _known.pop(key, None)


def _grouped(ids: Tensor, count: int, rule: str) -> list[Tensor | None]:
    least = {"raise": 0, "wrap": -count, "pad": -(2**63)}[rule]
    if not ids.is_cpu:  # where reading a value would wait
        private.check_later(torch, ((ids >= least) & (ids < count)).all(), "index out of bounds")
        return [torch.where(ids < 0, ids + count, ids) if rule == "wrap" else ids, None, None]
    ids = ids.contiguous()
    sample = ids.view(-1)[:: ids.numel() // _SAMPLES + 1].tolist()
    kind = ids.shape, ids.dtype, count, rule
    with _lock:
        known = _known.pop(key := (kind, *sample), None)
    if known and int(segfold.equal_count(known.copy, ids)) == ids.numel():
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
        for other in [] if known else [*_known]:  # what this memory held before an edit
            if other[0] == kind and getattr(_known.get(other), "address", 0) == ids.data_ptr():  # type: ignore[index]
                _known.pop(other, None)
        _known[key] = _Grouped(
            copy, arrays, weakref.ref(ids.untyped_storage(), _forget), ids.data_ptr()
        )
    return arrays


def _with_groups(program: _programs.Program, arrays: Arrays, sizes: Sizes) -> Arrays:
    found, inputs = list(arrays), len(program.inputs)
    sizes = program.measured(arrays, sizes)
    for k, tensor in enumerate(program.ids):
        place, rule = program.inputs.index(tensor), program.options["bad_ids"][tensor.name]
        found[place], *found[inputs + 2 * k : inputs + 2 * k + 2] = _grouped(
            found[place], sizes[tensor.range], rule
        )
    return found


_programs.GROUPERS.append(_with_groups)

"""PyTorch's matrix products of one tall input, with as few page faults as can be.

PyTorch takes each large result from the system anew, in small pages. With tens of columns, the
faults cost more than the product.
"""

import ctypes
import mmap
from typing import Any

import torch
from torch import Tensor

from segfold._torch_arrays import Torch
from segfold._torch_private import has_storage

_LEAST_BYTES = 4 << 20
_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def _blank(x: Tensor, columns: int) -> Tensor:
    blank = x.new_empty(x.size(0), columns)
    if not Torch(torch).is_traced(blank) and blank.nbytes >= _LEAST_BYTES:
        skipped = -blank.data_ptr() % mmap.PAGESIZE
        _madvise(blank.data_ptr() + skipped, blank.nbytes - skipped, mmap.MADV_HUGEPAGE)
    return blank


class _Products(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, *parameters: Any) -> tuple[Tensor, ...]:
        ctx.save_for_backward(x, *parameters[::2])
        return tuple(
            torch.mm(x, weight.t(), out=_blank(x, len(weight)))
            if bias is None
            else torch.addmm(bias, x, weight.t(), out=_blank(x, len(weight)))
            for weight, bias in zip(parameters[::2], parameters[1::2], strict=True)
        )

    @staticmethod
    def backward(ctx: Any, *upstreams: Tensor) -> tuple[Tensor | None, ...]:
        (x, *weights), needed = ctx.saved_tensors, ctx.needs_input_grad
        # Under vmap a gradient stands for many, which one blank cannot hold.
        is_in_place = needed[0] and all(has_storage(torch, upstream) for upstream in upstreams)
        gradients: list[Any] = [_blank(x, x.size(1)) if is_in_place else None]
        for k, (upstream, weight) in enumerate(zip(upstreams, weights, strict=True)):
            if is_in_place:
                gradients[0].addmm_(upstream, weight, beta=min(k, 1))
            elif needed[0]:
                gradients[0] = gradients[0].addmm(upstream, weight) if k else upstream @ weight
            gradients.append(upstream.t() @ x if needed[2 * k + 1] else None)
            gradients.append(upstream.sum(0) if needed[2 * k + 2] else None)
        return tuple(gradients)


def products(x: Tensor, *pairs: tuple[Tensor, Tensor | None]) -> tuple[Tensor, ...]:
    """linear(x, weight, bias) for each pair. Not for autocast or torch.func."""
    if not x.is_cpu or Torch(torch).is_traced(x):
        return tuple(torch.nn.functional.linear(x, *pair) for pair in pairs)
    apply: Any = _Products.apply
    results: tuple[Tensor, ...] = apply(x, *[each for pair in pairs for each in pair])
    return results

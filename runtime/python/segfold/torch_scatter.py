"""The functions of torch_scatter 2.1, with its conventions, on Segfold's operators.

    import segfold.torch_scatter as torch_scatter

For code that cannot be edited, install() makes `import torch_scatter` give this module.
"""

import math
import sys
from typing import Any

import torch
from torch import Tensor

import segfold
from segfold._torch_arrays import Torch
from segfold._torch_private import is_exporting

__version__ = "2.1.2"  # of the interface; programs check it

__all__ = [
    "gather_coo",
    "gather_csr",
    "install",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_sum_coo",
    "segment_sum_csr",
]

_KIT = Torch(torch)
_EPS = 1e-12  # the default, which is left out: it changes a result by no more than itself
_TOO_LARGE = 2**63 - 1  # for an id
_HALVES = (torch.float16, torch.bfloat16)
_SCATTER, _COO, _CSR = "unsorted_segment_", "segment_", "csr_segment_"

# Programs also import from torch_scatter's own modules.
composite = utils = sys.modules[__name__]
_MODULES = ("scatter", "segment_coo", "segment_csr", "utils", "composite")
_COMPOSITES = ("logsumexp", "softmax", "std")


def install() -> None:
    """Makes `import torch_scatter` give this module. Call it before anything imports that."""
    this = sys.modules[__name__]
    if sys.modules.get("torch_scatter") not in (None, this):
        raise RuntimeError("install: torch_scatter is already imported; call install() before that")
    inner = [*_MODULES, *[f"composite.{name}" for name in _COMPOSITES]]
    sys.modules.update({f"torch_scatter.{name}": this for name in inner}, torch_scatter=this)


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """src in the shape of other. If it is 1-D it lies along dim, and otherwise from axis 0."""
    return _aligned(src, other.dim(), dim % other.dim()).expand(other.shape)


def _aligned(index: Tensor, rank: int, dim: int) -> Tensor:
    before = dim if index.dim() == 1 else 0
    if index.dim() == rank:
        return index
    return index[(*[None] * before, ..., *[None] * (rank - before - index.dim()))]


class _Segments:
    """An index as Segfold's keys. The axes along which it varies, beside dim, become batches."""

    def __init__(self, form: str, src: Tensor, index: Tensor, dim: int, rows: Any = None) -> None:
        rank = src.dim()
        if not -rank <= dim < rank or index.dim() > rank:
            raise IndexError(
                f"src has shape {tuple(src.shape)}, which does not suit dim {dim} and an index of "
                f"shape {tuple(index.shape)}"
            )
        if type(index) is not Tensor:  # a view of PyG's Index is a plain tensor
            index = index.view(index.shape)
        self.form, self.src, self.dim = form, src, dim % rank
        self.count: tuple[Any, ...] = ()
        shape = list(src.shape)
        shape[self.dim] = shape[self.dim] if rows is None else rows
        self.has_no_ids = any(extent == 0 for extent in shape)
        if index.dim() == 1 and index.size(0) == shape[self.dim]:
            shared, self.keys = [axis != self.dim for axis in range(rank)], index
        else:
            shared, self.keys = _keys(_aligned(index, rank, self.dim), shape, self.dim)
        self.batches = [a for a in range(rank) if a != self.dim and not shared[a]]
        self.axis = len(self.batches) + sum(shared[: self.dim])
        self.place = self.dim - sum(shared[: self.dim])
        self.spread = tuple(None if is_shared else slice(None) for is_shared in shared)

    def counted(self, out: Tensor | None, dim_size: Any) -> "_Segments":
        """Finds the number of segments, and checks the ids."""
        size = dim_size if out is None else out.size(self.dim)
        ends = self.keys
        if self.has_no_ids:
            size = 0 if size is None else size
        elif _KIT.is_traced(ends) or (size is not None and _KIT.on_gpu(ends)):
            size = (ends.max() + 1).item() if size is None else size
            # Without a wait only the operator can check, and to it an id below 0 is padding.
            self.keys = ends.long().masked_fill(ends < 0, _TOO_LARGE)
        else:
            if self.form == _COO:
                ends = ends[..., :: max(ends.size(-1) - 1, 1)]
            least, most = (int(end) for end in torch.aminmax(ends))
            size = most + 1 if size is None else size
            if least < 0 or most >= size:
                raise RuntimeError(
                    f"index {least if least < 0 else most} is out of bounds for dimension "
                    f"{self.dim} with size {size}"
                )
        self.count = (size,)
        return self

    def run(self, function: Any, src: Tensor, *arguments: Any, **options: Any) -> Tensor:
        if not self.batches:
            result: Tensor = function(src, *arguments, axis=self.axis, **options)
            return result
        front = list(range(len(self.batches)))
        src = src.movedim(self.batches, front)
        result = function(src, *arguments, axis=self.axis, batch_dims=len(front), **options)
        return torch.movedim(result, front, self.batches).contiguous()

    def reduce(self, name: str, src: Tensor | None = None, **options: Any) -> Tensor:
        src = self.src if src is None else src
        return self.run(getattr(segfold, self.form + name), src, self.keys, *self.count, **options)

    def total(self, name: str) -> Tensor:
        """A sum or a product, which keeps the type of src."""
        if self.src.dtype == torch.bool:
            return self.reduce(name).bool()
        return self.reduce(name, out_type=self.src.dtype)

    def is_elementwise(self) -> bool:
        """Whether neighbours in memory go to different segments, in many slices. Segfold would make
        an id for each element, and PyTorch's own sum is then faster on a CPU."""
        last = self.src.dim() - 1
        is_apart = last in self.batches or 0 < self.dim == last
        is_plain = self.src.is_cpu and self.src.dtype not in _HALVES  # which it would round often
        return is_apart and is_plain and self.form == _SCATTER and not self.has_no_ids

    def add_in_pytorch(self, values: Tensor) -> Tensor:
        index = self.keys.long().movedim(-1, self.place)[self.spread].expand(values.shape)
        shape = [*values.shape[: self.dim], *self.count, *values.shape[self.dim + 1 :]]
        return values.new_zeros(shape).scatter_add_(self.dim, index, values)

    def gather(self, values: Tensor, ids: Tensor | None = None) -> Tensor:
        return self.run(segfold.gather_segments, values, self.keys if ids is None else ids)

    def sizes(self) -> Tensor:
        """Each segment's rows, in a shape that broadcasts against a result."""
        if self.batches and self.is_elementwise():
            ones = torch.ones_like(self.keys.movedim(-1, self.place), dtype=torch.int32)
            return self.add_in_pytorch(ones[self.spread])
        if self.form == _CSR:
            sizes = self.keys[..., 1:] - self.keys[..., :-1]
        else:
            sizes = segfold.segment_sizes(self.keys, *self.count, batch_dims=len(self.batches))
        return sizes.movedim(-1, self.place)[self.spread]


def _keys(index: Tensor, shape: list[int], dim: int) -> tuple[list[bool], Tensor]:
    """Which axes share their ids, and the index without those and with dim last."""
    trusts_strides = not is_exporting(torch)  # or else other inputs may have others
    shared = [
        axis != dim and (n == 1 or (trusts_strides and n > 1 and index.stride(axis) == 0))
        for axis, n in enumerate(index.shape)
    ]
    index.expand(shape)  # refuses a shape that does not fit
    keys = index[tuple(0 if is_shared else slice(None) for is_shared in shared)]
    keys = keys.expand([n for n, is_shared in zip(shape, shared, strict=True) if not is_shared])
    return shared, keys.movedim(dim - sum(shared[:dim]), -1)


def _scatter(src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: Any) -> _Segments:
    return _Segments(_SCATTER, src, index, dim).counted(out, size)


def _coo(src: Tensor, index: Tensor, out: Tensor | None, size: Any) -> _Segments:
    return _Segments(_COO, src, index, index.dim() - 1).counted(out, size)


def _csr(src: Tensor, indptr: Tensor) -> _Segments:
    if indptr.size(-1) == 0:
        indptr = indptr.new_zeros((*indptr.shape[:-1], 1))
    return _Segments(_CSR, src, indptr, indptr.dim() - 1, indptr.size(-1))


def _fitting(out: Tensor, result: Tensor) -> Tensor:
    """PyTorch would broadcast or convert the result."""
    if out.shape != result.shape or out.dtype != result.dtype:
        raise RuntimeError(
            f"out must be {result.dtype} of shape {tuple(result.shape)}, "
            f"but is {out.dtype} of shape {tuple(out.shape)}"
        )
    return out


def _written(out: Tensor | None, result: Tensor) -> Tensor:
    return result if out is None else _fitting(out, result).copy_(result)


def _sum(segments: _Segments, out: Tensor | None = None) -> Tensor:
    is_pytorchs = segments.is_elementwise()
    total = segments.add_in_pytorch(segments.src) if is_pytorchs else segments.total("sum")
    return total if out is None else _fitting(out, total).add_(total)


def _mean(segments: _Segments, out: Tensor | None = None) -> Tensor:
    is_whole = not (segments.src.is_floating_point() or segments.src.is_complex())
    if out is None and not is_whole and not segments.is_elementwise():
        return segments.reduce("mean")
    rounding = "floor" if segments.form == _SCATTER else "trunc"
    sizes = segments.sizes().clamp(min=1)
    return _sum(segments, out).div_(sizes, rounding_mode=rounding if is_whole else None)


def _settle(
    segments: _Segments, name: str, best: Tensor, out: Tensor | None, found: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The result, and where src gave it. An element has to beat out, or else the type's limit."""
    limits = (torch.finfo if best.is_floating_point() else torch.iinfo)(best.dtype)
    limit = limits.min if name == "max" else limits.max
    start = limit if out is None else _fitting(out, best)
    won = best > start if name == "max" else best < start
    if found is not None:
        won = won & found
    if out is not None:
        return out.copy_(torch.where(won, best, out)), won
    if segments.form == _CSR:
        other = torch.where(segments.sizes() > 0, best.new_full((), limit), 0)
        return torch.where(won, best, other), won
    return torch.where(won, best, 0), won


def _with_positions(
    segments: _Segments, name: str, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Picking the winners out of src gives the first of tied rows the whole gradient."""
    src, rows = segments.src, segments.src.size(segments.dim)
    at = segments.reduce("arg" + name, src.detach(), skip_nan=True, out_type="int64")
    best = segments.total("sum") if rows == 0 else src.gather(segments.dim, at.clamp(min=0))
    result, won = _settle(segments, name, best, out, at >= 0)
    return result, torch.where(won, at, rows)


def _extreme(segments: _Segments, name: str, out: Tensor | None = None) -> Tensor:
    if _KIT.transforms() or (torch.is_grad_enabled() and segments.src.requires_grad):
        return _with_positions(segments, name, out)[0]
    # An empty segment has NaN, or an integer type's limit, and neither beats anything.
    return _settle(segments, name, segments.reduce(name, skip_nan=True), out)[0]


def _reduce(segments: _Segments, reduce: str, out: Tensor | None = None) -> Tensor:
    if reduce in ("sum", "add"):
        return _sum(segments, out)
    if reduce == "mean":
        return _mean(segments, out)
    if reduce in ("min", "max"):
        return _extreme(segments, reduce, out)
    if reduce == "mul" and segments.form == _SCATTER:
        product = segments.total("prod")
        return product if out is None else _fitting(out, product).mul_(product)
    known = "sum, add, mul, mean" if segments.form == _SCATTER else "sum, add, mean"
    raise ValueError(f"reduce must be {known}, min or max, but is {reduce!r}")


def _check_floats(name: str, src: Tensor) -> None:
    if not src.is_floating_point():
        raise ValueError(f"{name}: src must be of a float type, but is {src.dtype}")


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces src along dim, by ids in any order. A given out joins the reduction."""
    return _reduce(_scatter(src, index, dim, out, dim_size), reduce, out)


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Sums."""
    return scatter(src, index, dim, out, dim_size, "sum")


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Products, which are 1 where there is no row."""
    return scatter(src, index, dim, out, dim_size, "mul")


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Means. Those of integers are rounded down."""
    return scatter(src, index, dim, out, dim_size, "mean")


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Minima and their positions: 0 and src.size(dim) where there is none. NaN is skipped."""
    return _with_positions(_scatter(src, index, dim, out, dim_size), "min", out)


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Maxima and their positions: 0 and src.size(dim) where there is none. NaN is skipped."""
    return _with_positions(_scatter(src, index, dim, out, dim_size), "max", out)


def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """As scatter, along the last axis of index, which is sorted."""
    return _reduce(_coo(src, index, out, dim_size), reduce, out)


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Sums."""
    return segment_coo(src, index, out, dim_size, "sum")


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Means. Those of integers are rounded towards 0."""
    return segment_coo(src, index, out, dim_size, "mean")


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Minima and their positions, as in scatter_min."""
    return _with_positions(_coo(src, index, out, dim_size), "min", out)


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Maxima and their positions, as in scatter_max."""
    return _with_positions(_coo(src, index, out, dim_size), "max", out)


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces the rows between offsets, along the last axis of indptr. out is overwritten."""
    return _written(out, _reduce(_csr(src, indptr), reduce))


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Sums."""
    return segment_csr(src, indptr, out, "sum")


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Means. Those of integers are rounded towards 0."""
    return segment_csr(src, indptr, out, "mean")


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Minima and their positions, as in scatter_min."""
    result, at = _with_positions(_csr(src, indptr), "min")
    return _written(out, result), at


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Maxima and their positions, as in scatter_max."""
    result, at = _with_positions(_csr(src, indptr), "max")
    return _written(out, result), at


scatter_add, segment_add_coo, segment_add_csr = scatter_sum, segment_sum_coo, segment_sum_csr


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """For each of the sorted ids, its segment's row of src."""
    dim = index.dim() - 1
    segments = _Segments(_COO, src, index, dim, index.size(dim)).counted(None, src.size(dim))
    return _written(out, segments.gather(src))


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Repeats each row of src between its offsets. Other rows are 0, or stay as they are in out."""
    segments = _csr(src, indptr)
    dim, offsets = segments.dim, segments.keys
    count = offsets.size(-1) - 1
    if src.size(dim) not in (0, count):
        raise RuntimeError(f"indptr has {count} segments, but src has {src.size(dim)} rows")
    if out is not None:
        rows: Any = out.size(dim)
    else:
        rows = indptr.flatten()[-1].item() if src.numel() > 0 else 0
    if not (_KIT.on_gpu(offsets) or _KIT.is_traced(offsets)) and bool((segments.sizes() < 0).any()):
        raise ValueError("gather_csr: indptr must not decrease")
    starts = offsets.new_zeros((*offsets.shape[:-1], rows + 1), dtype=torch.int32)
    starts[..., 0] = -1
    starts.scatter_add_(-1, offsets.long().clamp(0, rows), torch.ones_like(offsets).int())
    ids = starts.cumsum_(-1)[..., :rows]
    ids = ids.masked_fill(ids >= count, -1)
    result = segments.gather(src, ids)
    if out is None:
        return result
    inside = (ids >= 0).movedim(-1, segments.place)[segments.spread]
    return out.copy_(torch.where(inside, result, _fitting(out, result)))


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """Standard deviations, with 1e-6 added to the divisor. out joins the sum of squares."""
    src = src if src.is_floating_point() else src.to(torch.get_default_dtype())
    segments = _scatter(src, index, dim, out, dim_size)
    sizes = segments.sizes().to(torch.promote_types(src.dtype, torch.float32))
    divisor = (sizes - int(unbiased)).clamp(min=1) + 1e-6
    if out is None:
        return (segments.reduce("std") * (sizes / divisor).sqrt()).to(src.dtype)
    squares = (segments.reduce("var") * sizes).to(src.dtype)
    return (_fitting(out, squares).add_(squares) / divisor).sqrt().to(src.dtype)


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = _EPS,
) -> Tensor:
    """log(sum(exp(src))), which is 0 where there is no row. NaN is skipped."""
    _check_floats("scatter_logsumexp", src)
    segments = _scatter(src, index, dim, out, dim_size)
    result = segments.reduce("logsumexp", skip_nan=True)
    is_empty = result == -math.inf
    result = result.masked_fill(is_empty, 0)
    if eps > _EPS:
        result = torch.logaddexp(result, _extreme(segments, "max") + math.log(eps))
    if out is not None:
        result = torch.logaddexp(result, _fitting(out, result).clone())
    return _written(out, result.masked_fill(is_empty, 0).nan_to_num())


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """Each element's share of its segment's exponentials."""
    _check_floats("scatter_softmax", src)
    return _scatter(src, index, dim, None, dim_size).reduce("softmax")


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = _EPS, dim_size: int | None = None
) -> Tensor:
    """The logarithm of scatter_softmax. eps is added to a sum whose largest term is 1."""
    _check_floats("scatter_log_softmax", src)
    segments = _scatter(src, index, dim, None, dim_size)
    result = segments.reduce("log_softmax")
    if eps <= _EPS:
        return result
    largest = _extreme(_scatter(result, index, dim, None, *segments.count), "max")
    return result - segments.gather((eps * largest.exp()).log1p())

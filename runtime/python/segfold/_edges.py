"""A PyTorch edge_index, arranged for formulas. A CPU does that once for as long as it lives
unchanged. A GPU does it in each call, as it could not tell a change without a wait."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

import segfold
import segfold.torch
from segfold._grouping import Segments, _assemble
from segfold._torch_arrays import Torch


class Edges(NamedTuple):
    """The given edges and the added loops, sorted by target. A loop that an added one replaces is
    padding, so that no shape depends on the ids."""

    src: Segments
    dst: Segments
    order: Tensor  # each one's place among the given edges, which the added loops follow
    degrees: Tensor  # of the targets


class _Known:
    """What has been made of one edge_index. It must not refer to that, or it would never die."""

    def __init__(self, edge_index: Tensor) -> None:
        self.arranged: dict[object, list[Tensor]] = {}
        self.copy = edge_index.clone()  # PyTorch counts neither NumPy's writes nor those to .data

    def is_of(self, edge_index: Tensor) -> bool:
        is_alike = (self.copy.shape, self.copy.dtype) == (edge_index.shape, edge_index.dtype)
        return is_alike and int(segfold.equal_count(self.copy, edge_index)) == edge_index.numel()


_known: Any = WeakIdKeyDictionary()


def check_range(name: str, ids: Tensor, count: int) -> None:
    """To Segfold a bad id is padding, but to PyG it is an error."""
    for extreme in map(int, torch.aminmax(ids)) if ids.numel() else ():
        if not 0 <= extreme < count:
            raise IndexError(f"{name} must be in the interval [0, {count}), but one is {extreme}")


def _checked(name: str, ids: Tensor, count: int) -> Tensor:
    """On a GPU a bad id becomes `count`, which the grouping refuses."""
    if Torch(torch).on_gpu(ids):
        return ids.masked_fill((ids < 0) | (ids > count), count).int()
    check_range(f"the {name} in edge_index", ids, count)
    return ids.int()


def _arrange(src: Tensor, dst: Tensor, sources: int, targets: int, loops: bool) -> list[Tensor]:
    src, dst = _checked("sources", src, sources), _checked("targets", dst, targets)
    if loops:
        is_loop = (src == dst) & (src < min(sources, targets))
        added = torch.arange(min(sources, targets), dtype=src.dtype, device=src.device)
        src, dst = (torch.cat([ids.masked_fill(is_loop, -1), added]) for ids in (src, dst))
    order, dst_offsets = segfold.group_segments(dst, targets)
    src, dst = src.index_select(0, order), dst.index_select(0, order)
    return [src, dst, order, *segfold.group_segments(src, sources), dst_offsets]


def _recall(
    edge_index: Tensor, source_row: int, sources: int, targets: int, loops: bool
) -> list[Tensor]:
    src, dst = edge_index[source_row], edge_index[1 - source_row]
    if Torch(torch).on_gpu(edge_index):
        return _arrange(src, dst, sources, targets, loops)
    known: _Known | None = _known.get(edge_index)
    key = source_row, sources, targets, loops
    with torch.inference_mode(False):  # or training could not save what evaluation has made
        if known is None or not known.is_of(edge_index):
            known = _known[edge_index] = _Known(edge_index)
        if key not in known.arranged:
            known.arranged[key] = _arrange(src, dst, sources, targets, loops)
    return known.arranged[key]


@torch.library.custom_op(
    "segfold::edges",
    mutates_args=(),
    schema="(Tensor edge_index, SymInt source_row, SymInt sources, SymInt targets, "
    "bool loops) -> Tensor[]",
)
def _recall_in_graph(
    edge_index: Tensor, source_row: int, sources: int, targets: int, loops: bool
) -> list[Tensor]:
    # A compiled graph may write over an operator's results.
    return [kept.clone() for kept in _recall(edge_index, source_row, sources, targets, loops)]


@_recall_in_graph.register_fake
def _(edge_index: Tensor, source_row: int, sources: int, targets: int, loops: bool) -> list[Tensor]:
    added = torch.sym_min(sources, targets) if loops else 0
    lengths = [edge_index.shape[1] + added] * 4 + [sources + 1, targets + 1]
    return [edge_index.new_empty(length, dtype=torch.int32) for length in lengths]


@_recall_in_graph.register_vmap
def _(_info: Any, axes: Any, graphs: Tensor, *rest: Any) -> tuple[list[Tensor], list[int]]:
    each = [_recall_in_graph(edge_index, *rest) for edge_index in graphs.unbind(axes[0])]
    arrays = [torch.stack(alike) for alike in zip(*each, strict=True)]
    return arrays, [0] * len(arrays)


def edges_of(edge_index: Tensor, source_row: int, sources: int, targets: int, loops: bool) -> Edges:
    """With `loops`, each node that is both a source and a target has exactly one loop."""
    kit = Torch(torch)
    recall = _recall_in_graph if kit.is_traced(edge_index) or kit.transforms() else _recall
    src, dst, order, by_src, src_offsets, dst_offsets = recall(
        edge_index, source_row, sources, targets, loops
    )
    return Edges(
        _assemble((src, by_src, src_offsets), False),
        _assemble((dst, None, dst_offsets), False),
        order.long() if kit.transforms() else order,  # for the vmap of PyTorch 2.6
        dst_offsets.diff(),
    )

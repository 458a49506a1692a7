"""Wrote the files beside it, with Segfold at commit 5dd6378. They are never written again."""

import math
import pickle
from pathlib import Path

import numpy as np
import segfold
import torch

HERE = Path(__file__).parent
CONV = segfold.Formula("out[dst[e], f] = sum(w[e] * x[src[e], f])", extents={"dst": 4})


class Model(torch.nn.Module):
    def forward(self, x, w, src, dst, small, holes, ids):
        reducers = ("min", "max", "mean", "var", "std", "first", "last")
        return (
            CONV(x=x, w=w, src=src, dst=dst),
            segfold.unsorted_segment_sum(small, ids, 3),
            segfold.unsorted_segment_prod(small, ids, 3),
            segfold.unsorted_segment_max(small, segfold.Segments(ids, 3)),
            segfold.unsorted_segment_mean(small, ids, 3, skip_nan=True),
            segfold.segment_sizes(ids, 3),
            segfold.gather_segments(holes[:3], ids),
            segfold.unsorted_segment_min(holes.bfloat16(), ids, 3, skip_nan=True),
            segfold.unsorted_segment_max(holes.half(), ids, 3, skip_nan=True),
            segfold.unsorted_segment_mean(holes, ids, 3, skip_nan=True, empty_value=7),
            *[getattr(segfold, f"segment_{r}")(holes, ids, 3, skip_nan=True) for r in reducers],
        )


inputs = (
    torch.arange(12.0).double().reshape(4, 3),
    torch.tensor([1.0, 10, 100]).double(),
    torch.tensor([0, 3, 1]).int(),
    torch.tensor([2, 0, 2]).int(),
    torch.tensor([100, 101, 3, 4], dtype=torch.int8),
    torch.tensor([2, 6, math.nan, 9]),
    torch.tensor([0, 0, 1, 3]),
)
program = torch.export.export(Model(), inputs)
for node in program.graph.nodes:
    node.meta.pop("stack_trace", None)
torch.export.save(program, HERE / "program.pt2")
torch.save(Model()(*inputs), HERE / "program_results.pt")

segments = segfold.Segments(np.array([2, 0, 9, -1, 2]), 3), segfold.Segments.from_offsets([1, 3, 4])
(HERE / "segments.pickle").write_bytes(pickle.dumps(segments))
(HERE / "formula.pickle").write_bytes(pickle.dumps(CONV))

"""How version_1.onnx and version_1.npz were written, by the last release with that version.

PYTHONPATH=build/python:tests/onnx python tests/onnx/stored/write.py
"""

import math
from pathlib import Path

import numpy as np
import segfold
import torch
from exporting import export, run, session_of


def function(x, small, ids):
    reducers = ["min", "max", "mean", "var", "std", "first", "last", "sum", "prod", "logsumexp"]
    results = [
        getattr(segfold, f"unsorted_segment_{name}")(x, ids, 3, skip_nan=True) for name in reducers
    ]
    return [
        *results,
        segfold.segment_max(x.half(), ids, 3, skip_nan=True),
        segfold.segment_min(x.bfloat16(), ids, 3, skip_nan=True).float(),
        segfold.segment_min(x.double(), ids, 3, skip_nan=True),
        segfold.segment_min(x, ids, 3, skip_nan=True, empty_value=-1),
        segfold.segment_min(small, ids, 3, skip_nan=True),
        segfold.segment_mean(small, ids, 3, skip_nan=True),
        segfold.segment_sum(small, ids, 3),
        segfold.segment_prod(small, ids, 3),
        segfold.segment_sizes(ids, 3),
        segfold.gather_segments(x[:3], ids),
        *segfold.group_segments(ids, 3),
    ]


inputs = {
    "x": torch.tensor([2, 6, math.nan, 9]),
    "small": torch.tensor([100, 101, 7, 9], dtype=torch.int8),
    "ids": torch.tensor([0, 0, 1, 3]),
}
model, here = export(function, inputs), Path(__file__).parent
for part in (*model.graph.node, *model.graph.value_info, *model.graph.output, model.graph):
    del part.metadata_props[:]  # which name the files of whoever exported it
(here / "version_1.onnx").write_bytes(model.SerializeToString())
np.savez(here / "version_1.npz", *run(session_of(model), inputs), **inputs)

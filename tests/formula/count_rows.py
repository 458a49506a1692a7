"""Writes what the rows of tools/gpu_check/counted.py cost for each edge, for `make gpu-check`."""

import json
import os
import sys
from pathlib import Path

import as_gpu

as_gpu.install()
import counted  # noqa: E402

NODES = 2**13

costs = {}
for name in counted.ROWS:
    for graph, is_skewed in counted.GRAPHS.items():
        case = counted.Case(name, NODES, is_skewed, as_gpu.place)
        with as_gpu.context():
            calls = {knobs: case.ours(knobs) for knobs in counted.SCHEDULES}
            calls["by hand"] = case.by_hand(as_gpu.cuda, Path(os.environ["SEGFOLD_BY_HAND"]))
            for form, call in calls.items():
                counts, edges = counted.counts_of(as_gpu.cuda, call), len(case.src)
                each = counts.instructions / edges, counts.lines / edges
                costs[f"{name}, {graph} | {form}"] = counts.launches, *each, counts.longest_warp
Path(sys.argv[1]).write_text(json.dumps(costs))

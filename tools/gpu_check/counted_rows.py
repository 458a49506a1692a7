"""Races the counted rows on a GPU, and prints a Markdown table of each one's counts and time.

    python3 counted_rows.py [--rehearse]

--rehearse only runs Segfold's schedules, on a few edges on the CPU.
"""

import argparse
import ctypes
import json
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import counted
import torch
from torch import Tensor

HERE = Path(__file__).parent
NODES, ROUNDS = 2**19, 11


def by_cusparse(case: counted.Case) -> dict[str, Callable[[], Tensor]]:
    """PyTorch's sparse products are cuSPARSE's."""
    values = case.floats.get("w", torch.zeros_like(case.src, dtype=torch.float32))
    matrix = torch.sparse_csr_tensor(case.ids["dst"]._offsets, case.src, values, [case.nodes] * 2)
    if "w" in case.floats:
        return {"cuSPARSE": lambda: matrix @ case.floats["x"]}
    if case.name != "dot_row":
        return {}
    q, k = case.floats.values()
    return {"cuSPARSE": lambda: torch.sparse.sampled_addmm(matrix, q, k.T).values()}


def milliseconds(call: Callable[[], Tensor]) -> float:
    """By the GPU's clock. The host gets ahead during a wait, so its own time does not show."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(2_000_000)
    start.record()
    call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    rehearse = parser.parse_args().rehearse
    costs = json.loads((HERE / "counts.json").read_text())
    place = partial(Tensor.to, device="cpu" if rehearse else "cuda")
    print("| Row | Form | ms | Launches | Instructions | Cache lines | Longest warp |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in counted.ROWS:
        for graph, is_skewed in counted.GRAPHS.items():
            case = counted.Case(name, 64 if rehearse else NODES, is_skewed, place)
            calls = {knobs: case.ours(knobs) for knobs in counted.SCHEDULES}
            wanted, *_ = [call() for call in calls.values()]
            if rehearse:
                continue
            calls["by hand"] = case.by_hand(ctypes.CDLL("libcuda.so.1"), HERE / "by_hand.ptx")
            for form, call in (calls | by_cusparse(case)).items():
                row = f"{name}, {graph} | {form}"
                if not torch.dist(call(), wanted) <= 1e-3 * wanted.norm():
                    raise SystemExit(f"{row}: the results disagree")
                time = statistics.median(milliseconds(call) for _ in range(ROUNDS))
                cells = [f"{count:.5g}" for count in costs.get(row, ())] or [""] * 4
                print(f"| {row} | {time:.3f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""Times calls on tiny NumPy arrays against np.searchsorted on the same array."""

import statistics
import timeit

import numpy as np
import segfold

CALLS, ROUNDS = 2000, 101
PEER = "np.searchsorted(table, values)"
ROWS = (
    PEER,
    "segfold.upper_bound(table, values)",
    "segfold.equal_count(table, table)",
    "segfold.reduce_any(flags)",
    "segfold.csr_segment_sum(table, offsets)",
    "segfold.segment_max(table, ids, 3)",
    "segfold.unsorted_segment_min(table, ids, 3)",
    "segfold.unsorted_segment_min(table, ids)",
)


def main() -> None:
    names = {
        "np": np,
        "segfold": segfold,
        "table": np.array([0, 3, 9, 9, 10], np.float32),
        "values": np.array([2, 4, 9], np.float32),
        "flags": np.zeros(5, bool),
        "ids": np.array([0, 0, 1, 2, 2], np.int32),
        "offsets": np.array([0, 2, 3, 5], np.int32),
    }
    timers = [timeit.Timer(row, globals=names) for row in ROWS]
    # Interleaved, so that a busy moment slows every row alike.
    rounds = [[timer.timeit(CALLS) / CALLS for timer in timers] for _ in range(ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for row, median in zip(ROWS, medians, strict=True):
        print(f"{row:45} {median * 1e6:5.2f} us {median / medians[0]:5.2f} x")


if __name__ == "__main__":
    main()

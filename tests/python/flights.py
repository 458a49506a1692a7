"""The five flight questions, for any environment with Segfold and NumPy: flights.py FOLDER."""

import sys
from pathlib import Path

import numpy as np
import segfold


def check(folder, to_framework=np.asarray, to_numpy=np.asarray):
    column = {path.stem: np.load(path) for path in folder.glob("*.npy")}

    def ask(operator, *arrays, **keywords):
        return to_numpy(operator(*map(to_framework, arrays), **keywords))

    times = ask(segfold.unsorted_segment_min, column["air_time"], column["dest"], skip_nan=True)
    shortest = dict(zip((folder / "dest.txt").read_text().split(), times, strict=True))
    assert [shortest[name] for name in ("BDL", "BOS", "LAX", "HNL")] == [20, 21, 275, 562]
    assert np.isnan(shortest.pop("LGA"))
    assert sum(shortest.values()) == 13_622

    order = np.argsort(column["day"], kind="stable")
    worst = ask(
        segfold.segment_max, column["dep_delay"][order], column["day"][order], skip_nan=True
    )
    assert (*worst[:3], worst[8], worst.sum()) == (853, 379, 291, 1301, 130_021)

    missing = np.zeros((365, 3, 24), bool)
    rows = np.isnan(column["dep_time"])
    missing[column["day"][rows], column["origin"][rows], column["hour"][rows]] = True
    assert ask(segfold.reduce_any, missing, axis=(1, 2)).sum() == 358

    assert ask(segfold.equal_count, column["dep_delay"], column["arr_delay"]).tolist() == [6982]

    within = ask(segfold.upper_bound, np.sort(column["arr_delay"]), np.float32([0, 15, 60, 180]))
    assert within.tolist() == [194_342, 249_716, 299_557, 323_503]


if __name__ == "__main__":
    check(Path(sys.argv[1]))
    print(f"Five right answers from {segfold.__file__}")

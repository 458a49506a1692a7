"""Races seeded random calls, or with --cliffs some that were once slow, and lists the worst."""

import argparse
import json
import statistics
import warnings
from pathlib import Path

import report
from calls import CLIFFS, Call, draw
from forms import Framework, Jax, NumPy, TensorFlow, Torch
from race import race_operator
from report import Result


def measure(call: Call, frameworks: list[Framework]) -> Result:
    row = race_operator(call.case, call.inputs(), frameworks, is_rough=True)
    if row["differing"] == list(row["peers"]) and call.dtype != "float16":
        raise SystemExit(f"{call}: no peer agrees with Segfold")
    return {"row": str(call), "set": "sweep"} | row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--cliffs", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("build/bench"))
    args = parser.parse_args()

    warnings.simplefilter("ignore")
    frameworks = [NumPy(), Torch(), Jax(has_64_bits=True), TensorFlow()]
    rows = []
    for call in CLIFFS if args.cliffs else draw(args.seed, args.count):
        rows.append(measure(call, frameworks))
        print(f"{report.speedup(rows[-1]):6.2f}  {call}", flush=True)
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "sweep.json").write_text(json.dumps(rows, indent=1) + "\n")

    table = report.race_table(rows if args.cliffs else sorted(rows, key=report.speedup)[:20])
    speeds = [report.speedup(row) for row in rows]
    print("", *table, "", sep="\n")
    print(f"{statistics.mean(speed >= 0.9 for speed in speeds):.1%} are at 0.9 or better.")
    print(
        f"The least is {min(speeds):.2f}, and the geometric mean {report.geometric_mean(rows):.1f}."
    )


if __name__ == "__main__":
    main()

"""Times Segfold beside NumPy, PyTorch, JAX and TensorFlow, and writes JSON, a table and a chart."""

import argparse
import importlib.metadata
import json
import os
import subprocess
import tempfile
from pathlib import Path

import jobs
import measure_steps
import models
import numpy as np
import report
import training
from forms import Array, Case, Framework, Jax, NumPy, TensorFlow, Torch
from race import race_operator
from report import Result

PEERS = ("numpy", "torch", "jax", "tensorflow-cpu")


def bench(program: Path, folder: Path, *arguments: str | Path) -> Result:
    """One row of `segfold bench`: checked against the reference, and timed against the floor."""
    path = folder / "row.json"
    subprocess.run([program, *arguments, "--json", path], check=True, stdout=subprocess.DEVNULL)
    row: Result = json.loads(path.read_text())[0]
    return row


def allowed_scratch(row: Result, inputs: list[Array], threads: int) -> int:
    """16 bytes a row, 5% of the input, a float32 copy of the output for each thread, and 1 MiB."""
    allowed = sum(array.nbytes for array in inputs) // 20 + 2**20
    if "segment" in row["operator"]:
        segments = row.get("num_segments", len(inputs[1]) - 1)
        allowed += 16 * len(inputs[-1]) + threads * segments * (4 * inputs[0][0].size + 8)
    return int(allowed)


def measure(
    name: str, args: argparse.Namespace, frameworks: list[Framework], threads: int
) -> Result:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        row = bench(args.program, folder, name, "--save-inputs", folder)
        inputs = [np.load(path) for path in sorted(folder.glob("*.npy"))]
        if args.ten_times and row["set"] == "main" and row["scales"]:
            grown = bench(args.program, folder, name, "--scale=10", "--rounds=3", "--no-check")
            row["ten_times_seconds"] = grown["seconds"]
            row["ten_times_scratch_bytes"] = grown["scratch_bytes"]
    case = Case(
        row["operator"],
        segments=row.get("num_segments", 0),
        axis=row["axes"][0] if row["axes"] else None,
        table_length=inputs[0].shape[-1],
        skip_nan=row["skip_nan"],
        gathers=len(inputs) == 3,
    )
    row["allowed_scratch_bytes"] = allowed_scratch(row, inputs, threads)
    return row | race_operator(case, inputs, frameworks[:1] if row["set"] == "tiny" else frameworks)


def describe_machine(threads: int) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(line for line in lines if line.startswith("model name")).partition(":")[2]
    return f"{threads} cores of {model.strip()}"


def choose(program: Path, chosen: list[str]) -> list[str]:
    """The names of the rows that these names of rows and sets stand for."""
    with_steps = [
        row.name
        for name, rows in measure_steps.SETS.items()
        for row in rows
        if {"all", name, row.name} & set(chosen)
    ]
    for name, layers in (training.SETS | models.SETS | jobs.SETS).items():
        with_steps += [row for row in layers if {"all", name, row} & set(chosen)]
    own = {
        *jobs.SETS,
        *jobs.ROWS,
        *measure_steps.SETS,
        *measure_steps.ROWS,
        *models.SETS,
        *models.ROWS,
        *training.SETS,
        *training.ROWS,
    }
    others = [name for name in chosen if name not in own]
    if not others:
        return with_steps
    listing = subprocess.run([program, "--list", *others], stdout=subprocess.PIPE, text=True)
    if listing.returncode != 0:
        raise SystemExit(listing.returncode)
    return [line.split()[0] for line in listing.stdout.splitlines()] + with_steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets = ", ".join([*measure_steps.SETS, *training.SETS, *models.SETS, *jobs.SETS])
    parser.add_argument("rows", nargs="*", default=["all"], help=f"as for segfold bench, or {sets}")
    parser.add_argument("--program", type=Path, default=Path("build/bin/segfold-bench"))
    parser.add_argument("--out", type=Path, default=Path("build/bench"))
    parser.add_argument("--ten-times", action="store_true", help="also time ten times the size")
    args = parser.parse_args()

    names = choose(args.program, args.rows)
    threads = len(os.sched_getaffinity(0))
    frameworks = [NumPy(), Torch(), Jax(), TensorFlow()]
    rows: list[Result] = []
    results = {
        "machine": describe_machine(threads),
        "versions": {name: importlib.metadata.version(name) for name in PEERS},
        "rows": rows,
    }
    args.out.mkdir(parents=True, exist_ok=True)
    for number, name in enumerate(names, 1):
        print(f"[{number}/{len(names)}] {name}: ", end="", flush=True)
        if name in measure_steps.ROWS:
            rows += measure_steps.measure(name, args.ten_times)
        elif name in training.ROWS:
            rows.append(training.measure(name))
        elif name in models.ROWS:
            rows.append(models.measure(name))
        elif name in jobs.ROWS:
            rows.append(jobs.measure(name))
        else:
            rows.append(measure(name, args, frameworks, threads))
        print(f"{report.speedup(rows[-1]):.1f} times as fast as {rows[-1]['peer']}", flush=True)
        (args.out / "results.json").write_text(json.dumps(results, indent=1) + "\n")

    (args.out / "table.md").write_text(report.tables(rows))
    charted = [row for row in rows if row["set"] == "main"] or rows
    report.draw(charted, describe_machine(threads), args.out / "chart.svg")
    print(f"\n{report.tables(rows)}\nWrote results.json, table.md and chart.svg in {args.out}")


if __name__ == "__main__":
    main()

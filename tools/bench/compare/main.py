"""Times Segfold beside hand-written code and other libraries, and writes JSON and tables."""

import argparse
import functools
import importlib.metadata
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import by_hand
import jobs
import measure_steps
import models
import numpy as np
import ordered
import overheads
import report
import training
import unchanged
from forms import Array, Case, Framework, Jax, NumPy, TensorFlow, Torch
from race import race_operator
from report import Result

PEERS = ("numpy", "torch", "jax", "tensorflow_cpu", "pandas", "polars")
THREADS = len(os.sched_getaffinity(0))
MODULES = (by_hand, jobs, ordered, overheads, measure_steps, training, models, unchanged)
SETS: dict[str, list[str]] = {name: rows for each in MODULES for name, rows in each.SETS.items()}


@functools.cache
def frameworks() -> list[Framework]:
    return [NumPy(), Torch(), Jax(), TensorFlow()]


def bench(program: Path, folder: Path, *arguments: str | Path) -> Result:
    """One row of `segfold bench`: checked against the reference, and timed against the floor."""
    path = folder / "row.json"
    subprocess.run([program, *arguments, "--json", path], check=True, stdout=subprocess.DEVNULL)
    row: Result = json.loads(path.read_text())[0]
    return row


def allowed_scratch(row: Result, inputs: list[Array]) -> int:
    """16 bytes a row, 5% of the input, a float32 copy of the output for each thread, and 1 MiB."""
    allowed = sum(array.nbytes for array in inputs) // 20 + 2**20
    if "segment" in row["operator"]:
        segments = row.get("num_segments", len(inputs[1]) - 1)
        allowed += 16 * len(inputs[-1]) + THREADS * segments * (4 * inputs[0][0].size + 8)
    return int(allowed)


def measure_operator(name: str, args: argparse.Namespace) -> Result:
    program = args.build / "bin/segfold-bench"
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        row = bench(program, folder, name, "--save-inputs", folder)
        inputs = [np.load(path) for path in sorted(folder.glob("*.npy"))]
        if args.ten_times and row["set"] == "main" and row["scales"]:
            grown = bench(program, folder, name, "--scale=10", "--rounds=3", "--no-check")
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
    row["allowed_scratch_bytes"] = allowed_scratch(row, inputs)
    return row | race_operator(case, inputs, frameworks()[: 1 if row["set"] == "tiny" else None])


def measure(name: str, args: argparse.Namespace) -> list[Result]:
    options = {
        by_hand: [args.build / "bin"],
        measure_steps: [args.ten_times],
        ordered: [args.ten_times],
    }
    for module in MODULES:
        if any(name in rows for rows in module.SETS.values()):
            own: Callable[..., list[Result]] = module.measure
            return own(name, *options.get(module, ()))
    return [measure_operator(name, args)]


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(line for line in lines if line.startswith("model name")).partition(":")[2]
    return f"{THREADS} cores of {model.strip()}"


def choose(program: Path, chosen: list[str]) -> list[str]:
    """The names of the rows that these names of rows and sets stand for."""
    own = SETS | {row: [row] for rows in SETS.values() for row in rows}
    wanted = [each for name in chosen for each in (SETS if name == "all" else [name])]
    names = list(dict.fromkeys(row for name in wanted for row in own.get(name, ())))
    others = [name for name in chosen if name not in own]
    if not others:
        return names
    listing = subprocess.run([program, "--list", *others], stdout=subprocess.PIPE, text=True)
    if listing.returncode != 0:
        raise SystemExit(listing.returncode)
    return names + [line.split()[0] for line in listing.stdout.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets = ", ".join(SETS)
    parser.add_argument("rows", nargs="*", default=["all"], help=f"as for segfold bench, or {sets}")
    parser.add_argument("--build", type=Path, default=Path("build"), help="has bin/, gets bench/")
    parser.add_argument("--ten-times", action="store_true", help="also time ten times the size")
    parser.add_argument("--manual", type=Path, help="a page in which to replace these sets' tables")
    args = parser.parse_args()

    names, machine = choose(args.build / "bin/segfold-bench", args.rows), describe_machine()
    rows: list[Result] = []
    found = [each for name in PEERS for each in importlib.metadata.distributions(name=name)]
    results = {"machine": machine, "versions": {p.name: p.version for p in found}, "rows": rows}
    out = args.build / "bench"
    out.mkdir(exist_ok=True)
    for number, name in enumerate(names, 1):
        print(f"[{number}/{len(names)}] {name}: ", end="", flush=True)
        rows += (new := measure(name, args))
        speeds = " and ".join(f"{report.speedup(row):.2f}" for row in new)
        print(f"{speeds} times as fast as {new[-1]['peer']}", flush=True)
        (out / "results.json").write_text(json.dumps(results, indent=1) + "\n")

    tables = report.tables(rows, machine)
    text = "\n".join(f"### {name.capitalize()}\n\n{table}" for name, table in tables.items())
    (out / "table.md").write_text(text)
    print(f"\n{text}\nThe results are in {out}")
    if args.manual:
        report.replace_tables(args.manual, tables)
    for name in {"main", "unchanged"} & {*tables}:  # each stands on a page of its own
        is_shown = args.manual and f"<!-- {name} -->" in args.manual.read_text()
        chart = args.manual.with_suffix(".svg") if is_shown else out / f"{name}.svg"
        report.draw([row for row in rows if row["set"] == name], machine, chart)


if __name__ == "__main__":
    main()

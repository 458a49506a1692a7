"""The table and the chart of a comparison."""

import statistics
from pathlib import Path
from typing import Any

Result = dict[str, Any]


def speedup(row: Result) -> float:
    # Tiny rows set the prepared C call against NumPy's.
    ours = row["seconds" if row["set"] == "tiny" else "python_seconds"]
    return float(row["peer_seconds"] / ours)


def geometric_mean(rows: list[Result]) -> float:
    return statistics.geometric_mean(speedup(row) for row in rows)


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def race_cells(row: Result) -> list[str]:
    return [
        row["row"] + (" \\*" if row.get("streams") else ""),
        figure(row["python_seconds"] * 1e3),
        row["peer"],
        figure(row["peer_seconds"] * 1e3),
        f"{speedup(row):.1f}",
    ]


def race_table(rows: list[Result]) -> list[str]:
    lines = [
        "| Row | Segfold, ms | Fastest peer | Its ms | Times as fast |",
        "|---|--:|---|--:|--:|",
    ]
    lines += ["| " + " | ".join(race_cells(row)) + " |" for row in rows]
    return [*lines, "", f"Geometric mean: {geometric_mean(rows):.1f} times as fast."]


def large_table(rows: list[Result]) -> list[str]:
    lines = [
        "| Row | Segfold, ms | Fastest peer | Its ms | Times as fast | Into `out`, ms "
        "| Share of floor | Scratch, MB (allowed) | At 10 times the size |",
        "|---|--:|---|--:|--:|--:|--:|--:|--:|",
    ]
    for row in rows:
        grown = row.get("ten_times_seconds")
        cells = [
            *race_cells(row),
            figure(row["seconds"] * 1e3),
            f"{row['floor_seconds'] / row['seconds']:.0%}",
            f"{row['scratch_bytes'] / 1e6:.1f} ({row['allowed_scratch_bytes'] / 1e6:.0f})",
            f"{grown / row['seconds']:.1f}" if grown else "",
        ]
        lines.append("| " + " | ".join(cells) + " |")
    return [*lines, "", f"Geometric mean: {geometric_mean(rows):.1f} times as fast."]


def tiny_table(rows: list[Result]) -> list[str]:
    lines = [
        "| Row | Prepared, ns | NumPy's form | Its ns | Times as fast |",
        "|---|--:|---|--:|--:|",
    ]
    for row in rows:
        ours, theirs = row["seconds"] * 1e9, row["peer_seconds"] * 1e9
        lines.append(
            f"| {row['row']} | {ours:.0f} | {row['peer']} | {theirs:.0f} | {speedup(row):.1f} |"
        )
    return lines


def fused_table(rows: list[Result]) -> list[str]:
    is_step = "bytes" in rows[0]
    lines = [
        "| Row | Segfold, ms | Fastest peer | Its ms | Times as fast | First call, s | Cached, ms |"
        + " Memory, MB (allowed) | Skewed | At 10 times the edges: time, memory |" * is_step,
        "|---|--:|---|--:|--:|--:|--:|" + "--:|--:|--:|" * is_step,
    ]
    for row in rows:
        cells = [*race_cells(row), f"{row['compile_seconds']:.1f}"]
        cells.append(f"{row['cached_seconds'] * 1e3:.0f}")
        if is_step:
            grown = "ten_times" in row
            cells += [
                f"{row['bytes'] / 1e6:.0f} ({row['allowed_bytes'] / 1e6:.0f})",
                f"{row['skewed']:.1f}",
                f"{row['ten_times']:.1f}, {row['ten_times_bytes'] / 1e6:.0f} MB" if grown else "",
            ]
        lines.append("| " + " | ".join(cells) + " |")
    return [*lines, "", f"Geometric mean: {geometric_mean(rows):.1f} times as fast."]


def model_table(rows: list[Result]) -> list[str]:
    has_memory = "bytes" in rows[0]
    lines = [
        "| Row | Segfold, ms | Fastest peer | Its ms | Times as fast | PyG's other form, ms |"
        + " Peak MB | PyG's least |" * has_memory,
        "|---|--:|---|--:|--:|--:|" + "--:|--:|" * has_memory,
    ]
    for row in rows:
        others = [figure(each * 1e3) for name, each in row["peers"].items() if name != row["peer"]]
        cells = [*race_cells(row), ", ".join(others)]
        cells += [f"{row[key] / 1e6:.0f}" for key in ("bytes", "peer_bytes") if has_memory]
        lines.append("| " + " | ".join(cells) + " |")
    return [*lines, "", f"Geometric mean: {geometric_mean(rows):.1f} times as fast."]


def tables(rows: list[Result]) -> str:
    lines = []
    for name in dict.fromkeys(row["set"] for row in rows):
        special = {
            "tiny": tiny_table,
            "fused": fused_table,
            "jobs": race_table,
            "model": model_table,
            "training": race_table,
            "keys": race_table,
        }
        table = special.get(name.split()[0], large_table)
        lines += [f"### {name.capitalize()} rows", ""]
        lines += [*table([row for row in rows if row["set"] == name]), ""]
    return "\n".join(lines)


def draw(rows: list[Result], machine: str, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "segfold", "font.size": 9})
    chart = Figure(figsize=(7.5, 1.1 + 0.24 * len(rows)), layout="constrained")
    axes = chart.add_subplot()
    speedups = [speedup(row) for row in rows]
    colors = ["#2a6fb0" if times >= 1 else "#c8553d" for times in speedups]
    bars = axes.barh([row["row"] for row in rows], speedups, color=colors)
    labels = [f"{speedup(row):.1f}x {row['peer'].split()[0]}" for row in rows]
    axes.bar_label(bars, labels, padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlim(0, 1.25 * max(speedups))
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(f"Times as fast as the fastest peer, on {machine}")
    axes.set_title(f"Segfold on CPU: geometric mean {geometric_mean(rows):.1f}x", loc="left")
    chart.savefig(path, metadata={"Date": None, "Creator": None})

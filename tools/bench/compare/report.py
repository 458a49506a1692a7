"""The tables and the chart of a comparison."""

import re
import statistics
from collections.abc import Callable
from functools import partial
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
        f"{speedup(row):.{1 if speedup(row) >= 2 else 2}f}",
    ]


def race_table(rows: list[Result]) -> list[str]:
    lines = [
        "| Row | Segfold, ms | Fastest peer | Its ms | Times as fast |",
        "|---|--:|---|--:|--:|",
    ]
    return lines + ["| " + " | ".join(race_cells(row)) + " |" for row in rows]


def duel_table(peer: str, rows: list[Result]) -> list[str]:
    has_memory = "bytes" in rows[0]
    lines = [
        f"| Row | Segfold, ms | {peer}, ms | Times as fast |"
        + f" Segfold, peak MB | {peer}, peak MB |" * has_memory,
        "|---|--:|--:|--:|" + "--:|--:|" * has_memory,
    ]
    for row in rows:
        name, ours, _, *cells = race_cells(row)
        cells += [f"{row[key] / 1e6:.0f}" for key in ("bytes", "peer_bytes") if has_memory]
        lines.append("| " + " | ".join([name, ours, *cells]) + " |")
    return lines


def expert_table(rows: list[Result]) -> list[str]:
    graphs = dict.fromkeys(row["graph"] for row in rows)
    lines = ["| Row | " + " | ".join(map(str.capitalize, graphs)) + " |"]
    lines.append("|---|" + "--:|" * len(graphs))
    cells: dict[str, dict[str, str]] = {}
    for row in rows:
        name = f"{row['row']}, {'step' if row['is_step'] else 'forward'}"
        cell = f"{1 / speedup(row):.2f} ({figure(row['python_seconds'] * 1e3)} ms)"
        cells.setdefault(name, dict.fromkeys(graphs, ""))[row["graph"]] = cell
    return lines + ["| " + " | ".join([name, *of.values()]) + " |" for name, of in cells.items()]


def option_table(rows: list[Result]) -> list[str]:
    lines = ["| Row | With it, ms | The plain call, ms | Times as long |", "|---|--:|--:|--:|"]
    for row in rows:
        name, ours, _, plain, _ = race_cells(row)
        lines.append(f"| {name} | {ours} | {plain} | {1 / speedup(row):.2f} |")
    return lines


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
    return lines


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
    return lines


def ordered_table(rows: list[Result]) -> list[str]:
    lines = [
        "| Row | Segfold, ms | Fastest peer | Its ms | Times as fast | One segment "
        "| At 10 times the size: time, memory | The same, in one segment |",
        "|---|--:|---|--:|--:|--:|--:|--:|",
    ]
    for row in rows:
        grown = [f"{time:.1f}, {memory:.1f}" for time, memory in row.get("growth", ())] or ["", ""]
        lines.append("| " + " | ".join([*race_cells(row), f"{row['long']:.1f}", *grown]) + " |")
    return lines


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
    return lines


TABLES: dict[str, Callable[[list[Result]], list[str]]] = {
    "loops": partial(duel_table, "The loop"),
    "expert": expert_table,
    "jobs": partial(duel_table, "PyTorch"),
    "plain": partial(duel_table, "Eager"),
    "resampled": partial(duel_table, "Eager"),
    "ordered": ordered_table,
    "options": option_table,
    "small": partial(duel_table, "PyTorch"),
    "keys": partial(duel_table, "pandas"),
    "main": large_table,
    "tiny": tiny_table,
    "fused": fused_table,
    "model": model_table,
}


def summary(rows: list[Result]) -> str:
    mean, least = geometric_mean(rows), min(map(speedup, rows))
    if rows[0]["set"] in ("expert", "options"):
        return f"**{1 / mean:.2f} times as long** as a geometric mean, and {1 / least:.2f} at most"
    return f"**{mean:.2f} times as fast** as a geometric mean, and {least:.2f} at least"


def tables(rows: list[Result], machine: str) -> dict[str, str]:
    """For each set."""
    made = {}
    for name in dict.fromkeys(row["set"] for row in rows):
        own = [row for row in rows if row["set"] == name]
        lines = TABLES.get(name.split()[0], race_table)(own)
        made[name] = "\n".join([f"{summary(own)}, on {machine}.", "", *lines, ""])
    return made


def replace_tables(page: Path, new: dict[str, str]) -> None:
    """Each stands between <!-- its set --> and <!-- end -->."""
    pattern = re.compile(r"(<!-- ([a-z ]+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)

    def replaced(found: re.Match[str]) -> str:
        return found[1] + (new[found[2]] + "\n" if found[2] in new else found[3]) + found[4]

    page.write_text(pattern.sub(replaced, page.read_text()))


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

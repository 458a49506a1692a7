"""The disk cache of compiled formulas. Each process that starts here knows only what is on disk."""

import contextlib
import os
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

SCRIPT = """
import sys, numpy, segfold
if sys.argv[1] == "without":  # Halide is looked for on the path
    sys.path.clear()
rows = int(sys.argv[2])
formula = segfold.Formula("y[k[i]] = sum(2 * x[i])", extents={"k": rows})
assert formula(x=numpy.ones(rows), k=numpy.arange(rows)).tolist() == [2] * rows
"""


def start(cache, halide="with", rows=3, script=SCRIPT):
    command = [sys.executable, "-c", script, halide, str(rows)]
    variables = os.environ | {"SEGFOLD_CACHE_DIR": str(cache)}
    return subprocess.Popen(
        command, env=variables, stderr=subprocess.PIPE, text=True, umask=0, process_group=0
    )


def complaints(process):
    said = process.communicate()[1]
    assert process.returncode == 0 or said
    return said


def is_hit(cache, **options):
    said = complaints(start(cache, "without", **options))
    assert not said or "segfold[compile]" in said
    return not said


@pytest.fixture
def entry(tmp_path):
    assert complaints(start(tmp_path / "cache")) == ""
    (path,) = tmp_path.glob("cache/*/*")
    return path


def test_a_hit_needs_no_halide_whatever_the_rows_and_segments(entry):
    assert is_hit(entry.parents[1], rows=5000)
    assert not is_hit(entry.parents[2] / "other")


def test_it_is_private(entry):
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (entry, *entry.parents[:2])]
    assert modes == [0o600, 0o700, 0o700]
    entry.chmod(0o666)
    assert not is_hit(entry.parents[1])
    entry.parent.chmod(0o777)
    assert "RuntimeWarning: compiled formulas cannot be kept" in complaints(start(entry.parents[1]))


def test_a_damaged_entry_is_rebuilt(entry):
    whole, cache = entry.read_bytes(), entry.parents[1]
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for damaged in (b"", whole[:middle], flipped):
        entry.write_bytes(damaged)
        assert not is_hit(cache)
    assert complaints(start(cache)) == ""
    assert is_hit(cache)


def test_the_longest_unused_go_past_256_mib(entry):
    for age in (1, 2, 3):
        path = entry.with_name(f"old{age}")
        path.touch()
        os.truncate(path, 100 << 20)
        os.utime(path, (0, time.time() - 100 * age))
    entry.unlink()
    assert complaints(start(entry.parents[1])) == ""
    assert {path.name for path in entry.parent.iterdir()} == {entry.name, "old1", "old2"}


def worker_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    while process.poll() is None:
        for child in children.read_text().split():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{child}/exe").readlink().name == "segfold-kernels":
                    return int(child)
        time.sleep(0.002)
    pytest.fail(f"it never started a compiler: {process.communicate()[1]}")


@pytest.mark.parametrize("victim", ["python", "compiler"])
def test_two_compile_at_once_and_one_is_killed(tmp_path, victim):
    killed = start(tmp_path)
    worker = worker_of(killed)
    os.kill(worker, signal.SIGSTOP)  # or on a busy machine one could finish before the other began
    survivor = start(tmp_path)
    worker_of(survivor)
    os.kill(worker if victim == "compiler" else killed.pid, signal.SIGKILL)
    if victim == "python":
        with contextlib.suppress(ProcessLookupError):
            os.kill(worker, signal.SIGCONT)
    said = killed.communicate()[1]
    assert victim == "python" or "the formula's compiler was stopped (Killed)" in said
    assert complaints(survivor) == ""
    assert is_hit(tmp_path)


# Each defines call(), which compiles.
CALLS = {
    "numpy": """
import functools, signal, numpy, segfold
signal.signal(signal.SIGINT, signal.default_int_handler)
formula = segfold.Formula("y[i] = 2 * x[i]")
call = functools.partial(formula, x=numpy.ones(3, "float32"))
"""
}
CALLS["jit"] = (
    CALLS["numpy"]
    + """
import jax
jitted = jax.jit(formula).lower(**call.keywords).compile()
call = lambda: jitted(x=numpy.ones(3, "float32")).block_until_ready()
"""
)


@pytest.mark.parametrize(
    ("caller", "send"), [("numpy", os.killpg), ("numpy", os.kill), ("jit", os.killpg)]
)
def test_ctrl_c_ends_a_compile_at_once(tmp_path, caller, send):
    process = start(tmp_path, script=CALLS[caller] + "call()")
    worker = worker_of(process)
    os.kill(worker, signal.SIGSTOP)  # so that it cannot be waited for
    send(process.pid, signal.SIGINT)
    try:
        said = process.communicate(timeout=60)[1]
        assert not Path(f"/proc/{worker}").exists()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert said.splitlines()[-1] == "KeyboardInterrupt"
    assert caller == "jit" or "Error" not in said


def test_a_compile_outlives_a_ctrl_c_that_the_program_handles(tmp_path):
    handled = "signal.signal(signal.SIGINT, lambda *_: None)\nassert call().tolist() == [2] * 3"
    process = start(tmp_path, script=CALLS["numpy"] + handled)
    worker_of(process)
    os.killpg(process.pid, signal.SIGINT)
    assert complaints(process) == ""


def test_threads_that_miss_together_share_one_compiler(tmp_path):
    together = """
import concurrent.futures, pathlib
workers = set()
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    calls = [pool.submit(call) for _ in range(4)]
    while concurrent.futures.wait(calls, 0.002).not_done:
        for children in pathlib.Path("/proc/self/task").glob("*/children"):
            workers.update(children.read_text().split())
assert [each.result().tolist() for each in calls] == [[2] * 3] * 4
assert len(workers) == 1, workers
"""
    assert complaints(start(tmp_path, script=CALLS["numpy"] + together)) == ""


def test_an_unwritable_cache_is_reported_under_jit_too(tmp_path):
    (tmp_path / "file").touch()
    said = complaints(start(tmp_path / "file", script=CALLS["jit"] + "call()"))
    assert "RuntimeWarning: compiled formulas cannot be kept" in said

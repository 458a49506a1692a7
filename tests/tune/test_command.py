"""`segfold tune`, run as its users run it. Nothing here asserts how long anything takes."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from kernel import OPENCL, Kernel, reduce_by_id
from tuner import BIN, DATA, FIXTURE, IDS, TUNE, TUNE_ON_OPENCL, entries, trials, tune

MIN = "unsorted_segment_min data.npy ids.npy --num-segments 50"
SMALL = "--shape 300 --count 9"  # too few values for all but a few search kernels


def kernels(pattern="*"):
    return sorted(Path().glob(f"*.work/*/{pattern}.kernels"))


def with_compiler(script):
    """A copy of the tuner beside another compiler, or none. The script may call `real`."""
    for folder in ("bin", "libexec/segfold"):
        Path(folder).mkdir(parents=True)
    shutil.copy(BIN / "segfold-tune", "bin")
    if script:
        Path("libexec/segfold/segfold-build").touch()
        real = f'real() {{ exec {shlex.quote(str(BIN / "segfold-build"))} "$@"; }}'
        Path("bin/segfold-build").write_text(
            f"#!/bin/bash\n{real}\n(($# > 1)) || real $1\n{script}"
        )
        Path("bin/segfold-build").chmod(0o755)
    return ["bin/segfold-tune"]


@pytest.mark.parametrize(
    ("program", "device", "target"), [(TUNE, "cpu", ""), (TUNE_ON_OPENCL, "opencl", OPENCL)]
)
def test_tune_then_build_then_call(program, device, target):
    count = 20 if device == "cpu" else 9
    printed = tune(f"{MIN} --device {device} --trials {count} --plot search.svg", program)
    assert f"Tried {count + 1} of" in printed
    assert "0 failed" in printed
    assert kernels(), "only stock kernels were tried"
    assert len(ElementTree.parse("search.svg").findall("{*}circle")) == count

    (entry,) = entries()
    assert (entry["device"], entry["num_segments"]) == (device, 50)
    assert entry["ids"]["empty_segments"] == 2
    assert entry["ids"]["longest_segment"] == np.bincount(IDS).max()
    assert entry["schedule"]["ms"] <= entry["default"]["ms"]

    kernel = Kernel(
        f"unsorted_segment_min --type float32 --shape ?,16 --tuning tuning.json {target}"
    )
    assert "tuning entry 1 chose" in kernel.manifest["chosen_by"]
    built = kernel.manifest["schedule"][0]
    assert all(built[key] == entry["schedule"][key] for key in ("strategy", "knobs"))
    out = np.zeros((50, 16), np.float32)
    kernel(DATA, IDS, out, 50)
    assert np.array_equal(out, reduce_by_id(np.min, DATA, IDS, 50, np.finfo(np.float32).max))


def test_merges_into_a_version_1_file_that_the_library_then_uses():
    Path("tuning.json").write_bytes(b"\xef\xbb\xbf" + FIXTURE.read_bytes().replace(b"\n", b"\r\n"))
    for _ in range(2):
        tune(f"{MIN} --trials 3")
    assert entries()[:-1] == json.loads(FIXTURE.read_text())["entries"]

    command = [BIN / "segfold", "run", *MIN.split(), "--explain", "-o", "out.npy"]
    environment = {**os.environ, "SEGFOLD_TUNING": "tuning.json"}
    said = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    chosen = (entries()[-1]["stock"] or [entries()[-1]["default"]])[0]["variant"]
    assert f"variant: {chosen}\n" in said
    assert "tuning entry 1 is skipped: it is for other hardware" in said
    assert "tuning entry 3 chose" in said
    assert "warning" not in said


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_resumes_after_a_kill(how):
    flags = f"{MIN} --trials 16"
    # The first compiler blocks, so the search is certainly under way when it is killed.
    search = subprocess.Popen(
        [*with_compiler("touch reached; exec sleep 100"), *flags.split(), "--budget=1000"],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not Path("reached").exists():
        assert search.poll() is None
        time.sleep(0.01)
    assert "running in another process" in tune(flags, status=1)
    os.killpg(search.pid, how)
    assert search.wait() == -how
    finished = trials()
    assert finished
    assert not Path("tuning.json").exists()

    with next(Path().glob("*.work/*.trials")).open("a") as journal:
        journal.write("gather tile=6")  # as if the kill had come during a write
    assert f"Resuming after {len(finished)} trials" in tune(flags)
    assert trials()[: len(finished)] == finished
    assert len({schedule for schedule, *_ in trials()}) == len(trials()) == 16
    assert not any(failure for *_, failure in trials())


def test_other_values_start_another_search():
    tune(f"{MIN} --trials 1")
    np.save("ids.npy", IDS[::-1])
    assert "Resuming" not in tune(f"{MIN} --trials 1")


def test_stops_at_the_budget():
    assert "Tried 1 of" in tune(f"{MIN} --budget 0.001")
    assert entries()[0]["schedule"]["ms"] == entries()[0]["default"]["ms"]


def test_bad_candidates_are_recorded_and_skipped():
    # Each fault strikes the first kernel that asks. The wrong one is a product in place of a sum.
    # For a crash or a hang, a signal goes to the tuner's other child, which runs the candidates.
    program = with_compiler("""
        worker=$(tr ' ' '\\n' < /proc/$PPID/task/$PPID/children | grep -vx $$)
        mkdir refused 2>&- && { echo no such schedule; exit 3; }
        mkdir aborted 2>&- && kill -ABRT $$
        mkdir crashed 2>&- && kill -SEGV $worker && real "$@"
        mkdir wrong 2>&- && real "${@/#segment_sum/segment_prod}"
        [[ $worker ]] || real "$@"
        mkdir hung 2>&- && kill -STOP $worker && real "$@"
        echo the rest; exit 3""")
    printed = tune("segment_sum --shape 64,2 --num-segments 4", program, SEGFOLD_THREADS="1")
    failures = "\n".join(failure for *_, failure in trials())
    for why in ["no such schedule", "compiler crashed", "it crashed (Segm", "it hung", "is wrong"]:
        assert why in failures
        assert why in printed
    winner = "{strategy} {knobs}".format(**entries()[0]["schedule"])
    assert winner not in {schedule for schedule, *_, failure in trials() if failure}


def test_compiles_here_and_measures_without_halide():
    flags = f"upper_bound {SMALL}"
    assert re.search(r"holds (\d+) of the \1 kernels", tune(f"{flags} --compile-only --work there"))
    shutil.move("there", "tuning.json.work")
    program = with_compiler(None)
    assert "--no-compile" in tune(flags, program, status=1)
    assert re.search(
        r"Tried (\d+) of \1 schedules; 0 failed", tune(f"{flags} --no-compile", program)
    )
    assert any("lanes=8" in schedule for schedule, *_ in trials())
    assert "Halide" not in subprocess.check_output(["ldd", *program], text=True)


def test_a_missing_halide_blames_no_candidate():
    assert "needs Halide 21" in tune(MIN, status=1, Halide_ROOT="absent")
    assert not any(failure for *_, failure in trials())


@pytest.mark.parametrize(
    "flags",
    [
        "unsorted_segment_sum --shape 4096,64 --num-segments 99 --distribution skewed",
        "unsorted_segment_max --shape 4096 --num-segments 99 --type int64",
        "segment_max --shape 4096 --num-segments 99",
        "segment_prod --shape 4096,3 --num-segments 99 --type float16",
        "csr_segment_mean --shape 4096,8 --num-segments 99 --count 500",
        "lower_bound --shape 4096 --count 4096",
        "segment_sum --shape 4096,64 --num-segments 99 --device cuda",
    ],
)
def test_segments_and_search_have_200_schedules(flags):
    assert int(re.search(r"^(\d+) schedules for", tune(f"{flags} --list-space"), re.M)[1]) >= 200


def test_lists_the_space_of_an_operator():
    assert re.search(r"^bisect: .*\n  lanes +8 16", tune("upper_bound --list-space"), re.M)


@pytest.mark.parametrize(
    "flags", ["reduce_all --shape 99,64 --axis 0", "equal_count --shape 9999 --type int8"]
)
def test_tunes_folds(flags):
    assert "0 failed" in tune(f"{flags} --trials 10")
    assert entries()[0]["schedule"]["strategy"] == "fold"


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("", 2, "operator is required"),
        (f"{MIN} --budget nan", 2, "--budget"),
        (f"{MIN} --shape 4", 2, "excludes"),
        (f"{MIN} -o absent/tuning.json", 1, "cannot write"),
        (f"{MIN} -o data.npy", 1, "tuning file data.npy"),
        (f"{MIN} --plot ./tuning.json", 1, "one file"),
        ("unsorted_segment_min data.npy ids.npy --num-segments 5", 1, "ids"),
        ("segment_min data.npy ids.npy", 1, "ids"),
        ("group_segments ids.npy", 1, "no schedule to choose"),
        ("segment_var --shape 8 --num-segments 2", 1, "write it as a formula"),
        ("unique --list-space", 1, "write it as a formula"),
        ("segment_sum --shape 8 --num-segments 2 --weights data.npy", 1, "write it as a formula"),
        ("unsorted_segment_sum data.npy ids.npy --skip-nan", 1, "write it as a formula"),
        ("segment_min --shape 8,4", 1, "needs --num-segments"),
        ("segment_min --shape 9999999999 --num-segments 1", 1, "limited to"),
        ("equal_count --shape 8 --distribution one", 1, "does not take --distribution"),
        ("--row absent", 1, "no row 'absent'"),
    ],
)
def test_refuses(flags, status, message):
    assert message in tune(flags, status=status)
    assert not Path("tuning.json").exists()
    assert np.array_equal(np.load("data.npy"), DATA)


def test_leaves_a_newer_file_alone():
    newer = FIXTURE.read_text().replace('"version": 1', '"version": 3')
    Path("tuning.json").write_text(newer)
    assert "the file is newer" in tune(MIN, status=1)
    assert Path("tuning.json").read_text() == newer

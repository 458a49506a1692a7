"""`segfold tune` for formulas and users' reducers. Nothing here asserts how long anything takes."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from kernel import OPENCL, SOURCE, Kernel, reduce_by_id
from numpy.testing import assert_allclose
from tuner import BIN, DATA, FIXTURE, IDS, TUNE, TUNE_ON_OPENCL, entries, trials, tune

FORMULA = "out[ids[i], f] = sum(2 * x[i, f])"
CALL = "k.fold x=data.npy ids=ids.npy"


@pytest.fixture(autouse=True)
def _formula(_own_folder, monkeypatch):
    monkeypatch.setenv("SEGFOLD_CACHE_DIR", str(Path("cache").absolute()))
    Path("k.fold").write_text(FORMULA)


def crown(knobs):
    """Makes the last entry's winner one that no timing decides."""
    file = json.loads(Path("tuning.json").read_text())
    file["entries"][-1]["schedule"]["knobs"] = knobs
    Path("tuning.json").write_text(json.dumps(file))


def explain(*flags):
    command = [BIN / "segfold", "run", *CALL.split(), "--explain", "-o", "out.npy", *flags]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr


@pytest.mark.parametrize(
    ("program", "device", "target"), [(TUNE, "cpu", ""), (TUNE_ON_OPENCL, "opencl", OPENCL)]
)
def test_tune_a_formula_then_build_and_run_it(program, device, target):
    shutil.copy(FIXTURE, "tuning.json")
    assert re.search(
        "Tried 3 of .* 0 failed", tune(f"{CALL} --device {device} --trials 2", program)
    )
    assert json.loads(Path("tuning.json").read_text())["version"] == 2
    *older, entry = entries()
    assert older == json.loads(FIXTURE.read_text())["entries"]
    assert (entry["formula"], entry["device"]) == (FORMULA, device)
    assert entry["tensors"]["out"] == {"type": "float32", "shape": [48, 16]}

    crown("chunk=32")
    Path("k.fold").write_text("# The same.\r\n" + FORMULA.replace(" ", ""))
    kernel = Kernel(f"k.fold --type float32 --extents f=16 --tuning tuning.json {target}")
    assert kernel.manifest["schedule"][0]["knobs"] == "chunk=32"
    out = np.zeros((48, 16), "float32")
    kernel(IDS, DATA, out)
    assert_allclose(out, reduce_by_id(np.sum, 2 * DATA, IDS, 48, 0), atol=1e-4)
    if device != "cpu":
        return
    assert "knobs: chunk=32\nreason: tuning entry 3 chose" in explain("--tuning=tuning.json")
    assert np.array_equal(np.load("out.npy"), out)
    assert "not within a factor of two" in explain("--tuning=tuning.json", "--extents=ids=999")
    crown("chunk=33")
    assert "knobs: -\nreason: tuning entry 3 is skipped" in explain("--tuning=tuning.json")


def test_a_wrong_candidate_of_a_formula_is_skipped_and_no_code_is_timed_twice():
    Path("other.fold").write_text(FORMULA.replace("2", "3"))
    tune(CALL.replace("k.", "other.") + " --trials 0 --work other")
    tune(f"{CALL} --trials 0")
    (default,) = Path().glob("*.work/*/*.kernels")
    tune(f"{CALL} --compile-only")
    wrong, damaged, *others = sorted({*default.parent.glob("*.kernels")} - {default})
    shutil.copy(next(Path().glob("other/*/*.kernels")), wrong)
    damaged.write_text("damaged")
    for twin in others:
        shutil.copy(default, twin)
    assert "Tried 3 of 3 schedules; 2 failed" in tune(f"{CALL} --no-compile")
    failures = " ".join(failure for *_, failure in trials())
    assert "but the default gives" in failures
    assert "damaged" in failures


def test_tunes_the_gradient_on_grouped_ids_and_writes_the_schedule():
    Path("poor").write_text("out: accumulators=1 chunk=16\ngradient x:\nd_x: prefetch=64")
    flags = "--gradient x --grouped ids --schedule poor --write-schedule best --trials 3"
    printed = tune(f"{CALL} {flags}")
    assert re.search("Tried 4 of .* 0 failed", printed)
    assert trials()[0][0] == "formula out: accumulators=1 chunk=16; gradient x:; d_x: prefetch=64"
    assert len({code for *_, code, _ in trials()}) == 3
    speeds = [
        float(speed) for speed in re.findall(r"([0-9.]+)x +\d+%  formula (?!.*noise)", printed)
    ]
    won = re.search(r"([0-9.]+)x the default's speed", printed)
    assert max(speeds) == (float(won[1]) if won else 1)

    assert re.fullmatch(r"out: stored .*\ngradient x:\nd_x: stored .*\n", Path("best").read_text())
    kernel = Kernel("k.fold --type float32 --extents f=16 --gradient x --schedule best")
    assert "d_x: stored" in kernel.manifest["backward"]["schedule"][0]["knobs"]
    assert "they were asked for" in explain("--schedule=best")


def test_a_formula_with_a_reducer():
    Path("k.fold").write_text(FORMULA.replace("sum", "squares"))
    reducer = f"--reducer=squares={SOURCE}/examples/named/sumsq.cpp"
    assert re.search("Tried 3 of .* 0 failed", tune(f"{CALL} '{reducer}' --trials 2"))
    assert "squares(2 * x[i, f])" in entries()[0]["formula"]


def test_tune_an_operator_with_a_reducer_then_build_it():
    reducer = f"--reducer={SOURCE}/examples/named/variance.cpp"
    printed = tune(f"unsorted_segment data.npy ids.npy '{reducer}' --trials 5")
    assert re.search("Tried 6 of .* 0 failed", printed)
    (entry,) = entries()
    assert (entry["operator"], entry["reducer"]) == ("unsorted_segment", "variance.cpp")

    kernel = Kernel("unsorted_segment --type float32 --shape ?,16 --tuning tuning.json", reducer)
    assert "tuning entry 1 chose" in kernel.manifest["chosen_by"]
    assert kernel.manifest["schedule"][0]["knobs"] == entry["schedule"]["knobs"]
    out = np.zeros((48, 16), "float32")
    kernel(DATA, IDS, out, 48)
    assert_allclose(out, reduce_by_id(np.var, DATA, IDS, 48, 0), rtol=1e-4)


@pytest.mark.parametrize(
    "call", [f"{CALL} --reducer own=own.cpp", "unsorted_segment ids.npy ids.npy --reducer own.cpp"]
)
def test_a_change_to_a_reducers_header_is_seen(call):
    Path("k.fold").write_text(FORMULA.replace("sum", "own"))
    source = (SOURCE / "examples/named/sumsq.cpp").read_text()
    Path("own.cpp").write_text('#include "join.h"\n' + source.replace("a[0] + b[0]", "JOIN"))
    Path("join.h").write_text("#define JOIN a[0] + b[0]\n")
    tune(f"{call} --trials 1")
    assert "Resuming" in tune(f"{call} --trials 1")
    Path("join.h").write_text("#define JOIN a[0] - b[0]\n")
    assert "not commutative" in tune(f"{call} --trials 1", status=1)


def test_a_version_2_file_of_release_5dd6378():
    processor = re.search(r"model name\s*: (.*\S)", Path("/proc/cpuinfo").read_text())[1]
    stored = FIXTURE.with_name("version2.json").read_text()
    Path("tuning.json").write_text(stored)
    assert "warning: no entry of tuning.json matches" in explain("--tuning=tuning.json")
    Path("tuning.json").write_text(stored.replace("Fixture CPU", processor))
    said = explain("--tuning=tuning.json")
    assert "tuning entry 1 chose" in said
    assert "warning" not in said
    assert_allclose(np.load("out.npy"), reduce_by_id(np.sum, 2 * DATA, IDS, 48, 0), atol=1e-4)


def test_a_reducers_entry_of_release_5dd6378():
    stored = json.loads(FIXTURE.with_name("version2.json").read_text())
    entry = stored["entries"][1]
    entry["schedule"]["knobs"] = "tile=64,streams=2,prefetch=32,chunk=1024"
    Path("tuning.json").write_text(json.dumps(stored))
    shape = ",".join(map(str, entry["inputs"]["data"]["shape"]))
    kernel = Kernel(
        f"unsorted_segment --type float32 --shape {shape} --target x86-64-linux "
        "--tuning tuning.json",
        f"--reducer={SOURCE}/examples/named/{entry['reducer']}",
    )
    assert kernel.manifest["schedule"][0]["knobs"] == "accumulators=2,prefetch=32,chunk=1024"


def test_lists_the_space_of_a_formula():
    printed = tune(f"{CALL} --list-space")
    assert "inline kept stored\n  gather scatter\n" in printed
    assert re.search(r"\d+ schedules for a formula of ids int32 \[2000\], x float32", printed)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("k.fold x=data.npy", "needs ids=FILE.npy"),
        ("k.fold --shape 4", "a formula does not take --shape"),
        (f"{CALL} --extents ids=5", "ids must be below 5"),
        (f"{CALL} --grouped x", "x is not an id"),
        (f"{CALL} --gradient ids", "ids is not a float"),
        (f"{CALL} --schedule k.fold", "the schedule, line 1, column 1"),
        ("segment_sum data.npy ids.npy --gradient x", "only a formula takes"),
        (f"{CALL} --no-compile", "no candidates for this call"),
        ("segment data.npy ids.npy", "take one --reducer"),
        ("segment_sum data.npy ids.npy --reducer own.cpp", "and others none"),
        ("unsorted_segment data.npy ids.npy --reducer absent.cpp", "absent.cpp"),
    ],
)
def test_refuses(flags, message):
    assert message in tune(flags, status=1)
    assert not Path("tuning.json").exists()

"""What `segfold build` writes, and what it refuses."""

import json
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from kernel import INCLUDES, SOURCE, CallError, Kernel, build, reduce_by_id, refusal, start_build
from numpy.testing import assert_array_equal

POOL = "segment_max --type float16 --shape ?,256 --num-segments 5"
SUM = "segment_sum --type float32"


def test_the_files():
    manifest = build(POOL, "--emit", "stmt,assembly", name="pool")
    names = sorted(path.name for path in Path().iterdir())
    assert names == ["libpool.a", "pool.h", "pool.hpp", "pool.json", "pool.s", "pool.stmt"]
    header = Path("pool.h").read_text()
    assert manifest["signature"] + ";" in header
    assert re.search(r"out +float16 \[5, 256\]", header)
    assert manifest["target"].startswith("x86-64-linux")
    assert manifest["fixed"] == {"num_segments": 5}
    subprocess.run(
        ["cc", "-std=c99", "-pedantic", "-Werror", "-fsyntax-only", *INCLUDES, "pool.h"], check=True
    )

    # What is fixed is compiled in.
    accumulate = Path("pool.stmt").read_text().split(" func ")[1].split("produce output")[1]
    assert not re.search(r"\b(mode|indexed|output\.extent\.0)\b", accumulate)

    # So no other user of Halide can share a handler with it.
    symbols = subprocess.run(["nm", "libpool.a"], capture_output=True, text=True, check=True).stdout
    assert not re.search(r" [A-Zw] halide_", symbols)

    # A failed build leaves them as they were.
    before = {name: Path(name).read_bytes() for name in names}
    assert "needs" in refusal(POOL, "--variant", "lanes32", name="pool")
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "name", ["", "2fast", "my-pool", "a b", "../up", "naïve", "x;y", "int", "class", "memcpy"]
)
def test_a_bad_name(name):
    assert "--name" in refusal(POOL, name=name)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("segment_maximum --type float32", "there is no operator 'segment_maximum'"),
        ("segment --type float32", "needs --reducer"),
        (f"{SUM} --reducer r.cpp", "--reducer goes with"),
        ("segment --type float32 --reducer r.cpp", "there is no file r.cpp"),
        ("segment_sum --type float", "--type: expected"),
        ("segment_softmax --type int32", "cast it to float32"),
        (f"{SUM} --out-type int64", "expected float32 or float64"),
        (f"{SUM} --weights --variant gather", "for tuned kernels alone"),
        (f"{SUM} --axis 0,1", "takes one --axis"),
        ("segment_max --type float32 --weights", "does not take --weights"),
        ("gather_segments --type int8 --num-segments 3", "does not take --num-segments"),
        ("csr_segment_var --type int8 --shape 4 --shape 3 --num-segments 3", "make 2 segments"),
        ("csr_segment_var --type int8 --batch-dims ? --num-segments 3", "--batch-dims"),
        (f"{SUM} --shape 4,x", "--shape: expected"),
        (f"{SUM} --shape 4,,2", "--shape: expected"),
        (f"{SUM} --shape=-4", "--shape: expected"),
        (f"{SUM} --shape 1,1,1,1,1,1,1,1,1", "the limit is rank 8"),
        (f"{SUM} --shape 4,2 --shape 5", "ids must have shape [4]"),
        (f"{SUM} --shape 4 --shape 4 --shape 4", "has 2 inputs"),
        (f"{SUM} --shape scalar", "rank 1 or more"),
        (f"{SUM} --shape ?,4294967296", "the limit is 2147483647"),
        (f"{SUM} --num-segments 4294967296", "the limit is 2147483647"),
        (f"{SUM} --ddof 1", "does not take --ddof"),
        (f"{SUM} --validate=perhaps", "expected true, false or ?"),
        ("segment_sum --type int8 --out-type int8 --empty-value 300", "int8 can hold"),
        ("csr_segment_sum --type int8 --shape 4 --shape 3 --num-segments 3", "make 2 segments"),
        ("reduce_any --type bool --shape 4,4 --axis 2", "out of range"),
        (f"{SUM} --target pdp-11", "not a Halide target"),
        (f"{SUM} --target x86-64-windows", "must be x86-64-linux or arm-64-linux"),
        (f"{SUM} --target x86-64-linux,arm-64-linux", "several must be"),
        (f"{SUM} --target arm-64-linux --cross-cxx no-such-compiler", "cannot start"),
        (f"{SUM} --variant quick", "no strategy or variant 'quick'"),
        (f"{SUM} --variant gather:lanes=3", "lanes is a power of 2"),
        ("csr_segment_sum --type float32 --indices --variant scatter", "labelled=1"),
        (f"{SUM} --emit ptx", "needs --device cuda"),
        (f"{SUM} --tuning none.json", "none.json"),
        (f"{SUM} --ids down.npy", "at position 2 go from 3 to 1"),
        (f"{SUM} --ids down.npy --shape 4,2", "ids must have shape [4]"),
        (f"{SUM} --ids down.npy --num-segments ?", "--ids groups the rows now"),
        (f"{SUM} --ids floats.npy", "must be of an integer type"),
        ("unsorted_segment_max --type int8 --ids down.npy --num-segments 3", "holds 3"),
    ],
)
def test_bad_flags(flags, message):
    np.save("down.npy", [0, 3, 1])
    np.save("floats.npy", [0.5])
    assert message in refusal(flags)
    assert not Path("libk.a").exists()


def test_a_forced_variant_says_what_it_needs():
    kernel = Kernel(f"{SUM} --variant gather:tile=24,prefetch=2")
    (row,) = kernel.manifest["schedule"]
    assert row["knobs"].startswith("tile=24,prefetch=2")
    out = np.zeros((1, 7), "float32")
    kernel(np.ones((3, 7), "float32"), np.zeros(3, "int32"), out, 1)
    assert_array_equal(out, 3)
    with pytest.raises(CallError, match=r"^6 .* needs width >= 6"):
        kernel(np.ones((3, 5), "float32"), np.zeros(3, "int32"), out[:, :5], 1)


def test_tuning(random):
    tuning = SOURCE / "tests/tune/version1.json"
    flags = "unsorted_segment_min --type float32 --shape ?,64 --num-segments 300"
    # The file is from another machine, so it counts only in a build for one.
    result = start_build(flags, "--name=k", "--tuning", tuning)
    assert result.returncode == 0
    assert "entry 1 is skipped: it is for other hardware" in result.stderr
    assert json.loads(Path("k.json").read_text())["chosen_by"] == "the kernel table"

    kernel = Kernel(flags, "--tuning", tuning, "--target", "x86-64-linux")
    assert kernel.manifest["schedule"][0]["knobs"] == "tile=128,prefetch=8,chunk=1024"
    data = random.normal(size=(4000, 64)).astype("float32")
    ids = random.integers(0, 300, 4000)
    out = np.zeros((300, 64), "float32")
    kernel(data, ids, out, 300)
    assert_array_equal(out, reduce_by_id(np.min, data, ids, 300, np.finfo("float32").max))


def test_an_interrupted_build_leaves_nothing(monkeypatch):
    Path("interrupt.sh").write_text("kill -TERM $PPID\n")
    Path("tmp").mkdir()
    monkeypatch.setenv("CXX", "sh interrupt.sh")
    monkeypatch.setenv("TMPDIR", str(Path("tmp").resolve()))
    assert start_build(POOL, "--name=k").returncode == -signal.SIGTERM
    assert sorted(map(str, Path().rglob("*"))) == ["interrupt.sh", "tmp"]

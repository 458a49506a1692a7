"""`segfold run FILE.fold`. The language itself is tested in tests/formula."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

ROOT = Path(__file__).parents[2]
CONV = "out[dst[e], f] = sum(w[e] * x[src[e], f])\n"
INPUTS = {
    "dst": np.array([2, 0, 2, -1]),
    "w": np.array([1, 2, 3, 4], "float32"),
    "x": np.asfortranarray(np.array([[1, 10], [2, 20]], "float32")),
    "src": np.array([0, 1, 1, 0], "uint8"),
}
RUN = ["conv.fold", *(f"{name}={name}.npy" for name in INPUTS)]
EXPECTED = [[4, 40], [0, 0], [7, 70]]


@pytest.fixture(autouse=True)
def _files(segfold, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SEGFOLD_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))
    Path("conv.fold").write_text(CONV)
    for name, array in INPUTS.items():
        np.save(f"{name}.npy", array)


def test_a_range_is_the_largest_id_plus_one_unless_it_is_given(segfold):
    assert_array_equal(segfold.result(*RUN), np.array(EXPECTED, "float32"), strict=True)
    assert_array_equal(segfold.result(*RUN, "--extents", "dst=4,f=2"), [*EXPECTED, [0, 0]])
    assert_array_equal(segfold.result(*RUN, "--extents=dst=2", "--drop-large-ids"), EXPECTED[:2])
    np.save("dst.npy", np.full(4, -1))
    assert segfold.result(*RUN).shape == (0, 2)


def test_a_number_is_an_input_and_a_name_among_the_extents_an_axis(segfold):
    Path("blur.fold").write_text("y[e] = alpha * w[e] + max(w[inside(e + k)])")
    command = ["blur.fold", "w=w.npy", "alpha=0.5", "--extents", "k=2"]
    w = np.load("w.npy")
    assert_array_equal(
        segfold.result(*command), w / 2 + np.maximum(w, [*w[1:], 0]).astype(w.dtype), strict=True
    )


def test_explains(segfold):
    result = segfold.start("run", "--explain", *RUN, "--variant", "chunk=64")
    assert result.stdout == "[[4, 40],\n [0, 0],\n [7, 70]]\n"
    for line in ("knobs: chunk=64\n", f"a segment reduction: {CONV}", "scratch: "):
        assert line in result.stderr


def test_several_results(segfold):
    Path("two.fold").write_text("least = min(w[e])\nat[f] = argmax(x[n, f])\nreturn least, at")
    command = ["run", "two.fold", "w=w.npy", "x=x.npy"]
    assert segfold.output(*command) == "least: 1\nat: [1, 1]\n"
    assert "one -o for each output (least, at)" in segfold.error(*command, "-o", "a.npy")
    segfold.output(*command, "-o", "a.npy", "-o", "b.npy")
    assert (np.load("a.npy").tolist(), np.load("b.npy").tolist()) == (1, [1, 1])


def test_only_the_first_run_needs_halide(segfold, tmp_path):
    variables = {**os.environ, "SEGFOLD_CACHE_DIR": str(tmp_path / "fresh")}
    without = {**variables, "Halide_ROOT": str(tmp_path)}
    assert "pip install halide" in segfold.error("run", *RUN, env=without)
    printed = segfold.output("run", *RUN, env=variables)
    assert segfold.output("run", *RUN, env=without) == printed


@pytest.mark.parametrize("reducer", ["sum", "squares"])
def test_a_formula_stays_text(segfold, reducer):
    """With a user's reducer it takes another way to the compiler."""
    text = f"# $(touch a) `touch b` */ \"'\nr[i] = {reducer}(self[i, f] * int[i] + out[i])\n"
    Path("-$(touch c) .fold").write_text(
        "\ufeff" + text.replace(" ", "\t").replace("\n", "\r\n"), newline=""
    )
    np.save("a,b=c.npy", np.array([1, 2], "float32"))
    own = [f"--reducer=squares={ROOT}/examples/named/sumsq.cpp"] * (reducer == "squares")
    files = ["self=x.npy", "int=a,b=c.npy", "out=a,b=c.npy"]
    result = segfold.result("./-$(touch c) .fold", *files, *own)
    assert result.tolist() == ([13, 48] if reducer == "sum" else [125, 1800])
    assert not any(Path(name).exists() for name in "abc")


def test_a_formula_from_a_pipe(segfold):
    assert segfold.output("run", "/dev/stdin", "w=w.npy", input="all = sum(w[e])") == "10\n"


@pytest.mark.skipif("SEGFOLD_DRIVER" not in os.environ, reason="this build is CPU-only")
def test_cuda_on_the_interpreter_of_ptx(segfold):
    driver = Path(os.environ["SEGFOLD_DRIVER"])
    Path("on.cpp").write_text("""
        namespace segfold::test::recording { void interpret(); }
        static int on = (segfold::test::recording::interpret(), 0);""")
    link = [driver, f"-Wl,-rpath,{driver.parent}"]
    subprocess.run(["c++", "-shared", "-fPIC", "on.cpp", *link, "-o", "on.so"], check=True)
    variables = {**os.environ, "LD_PRELOAD": "./on.so", "LD_LIBRARY_PATH": str(driver.parent)}
    # It scatters nothing, as the sort needs the real driver.
    Path("k.fold").write_text("out[f] = sum(w[e] * x[src[e], f])")
    command = ["run", "k.fold", "w=w.npy", "x=x.npy", "--device=cuda"]
    assert segfold.output(*command, "src=src.npy", env=variables) == "[15, 150]\n"
    assert "src must be below 2" in segfold.error(*command, "src=dst.npy", env=variables)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (RUN[:-1], "conv.fold needs src=FILE.npy"),
        ([*RUN, "y=x.npy"], "conv.fold has no input 'y'; its inputs are dst, w, x, src"),
        ([*RUN, "x=w.npy"], "x is given twice"),
        ([*RUN[:-1], "src.npy"], "expected NAME=FILE.npy, but was given 'src.npy'"),
        ([*RUN[:-1], "src=absent.npy"], "absent.npy"),
        ([*RUN[:-1], "src=w.npy"], "conv.fold: line 1"),
        ([*RUN[:-1], "src=dst.npy"], "src must be below 2, but position 0 holds 2"),
        (["conv.fold", "dst=huge.npy", *RUN[2:]], "the range of dst is past the limit"),
        ([*RUN, "--extents=f=3"], "axis f is 3 in --extents but 2 in x"),
        ([*RUN, "--extents=dst=2"], "dst must be below 2"),
        ([*RUN, "--num-segments=3"], "give an id's range with --extents"),
        ([*RUN, "--skip-nan"], "a formula does not take --skip-nan"),
        ([*RUN, "--tuning=absent.json"], "absent.json"),
        (["x.npy", "dst.npy"], "the operator or the formula's file comes first"),
        (["reduce_any", "x.npy", "--extents=f=3"], "reduce_any does not take --extents"),
    ],
)
def test_refuses_and_keeps_the_output(segfold, arguments, message):
    np.save("huge.npy", np.full(4, 2**64 - 1, "uint64"))
    Path("out.npy").write_text("older")
    assert message in segfold.error("run", *arguments, "-o", "out.npy")
    assert Path("out.npy").read_text() == "older"

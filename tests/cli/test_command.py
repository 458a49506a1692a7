"""The command line: help, mistakes, printing, listing, and the companion programs."""

import ctypes
import re
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

X = np.float32([1, 2, 4])
IDS = np.int32([0, 0, 1])
SUM = ["run", "segment_sum", X, IDS]


def test_help_and_version(segfold):
    subcommands = re.findall(r"^  (\w+) ", segfold.output("--help"), re.MULTILINE)
    assert subcommands == ["run", "list", "bench", "tune", "build"]
    assert re.fullmatch(r"segfold \d+\.\d+\.\d+\n", segfold.output("--version"))
    assert segfold.error(status=2) == segfold.output("--help")


def test_the_manual_has_every_flag(segfold):
    manual = (Path(__file__).parents[2] / "docs/command.md").read_text()
    flags = set(re.findall(r"--[a-z-]+", segfold.output("run", "--help")))
    assert len(flags) > 10
    assert {flag for flag in flags if flag not in manual} == set()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["walk"], "walk"),
        (["run"], "operator"),
        ([*SUM, "--colour"], "--colour"),
        ([*SUM, "--device", "tpu"], "tpu"),
        ([*SUM, "--num-segments", "-1"], "'-1'"),
        ([*SUM, "--num-segments", "1e3"], "'1e3'"),
        ([*SUM, "--num-segments", ""], "''"),
        ([*SUM, "--num-segments", 2**64], str(2**64)),
        ([*SUM, "--threads", "-2"], "'-2'"),
        (["run", "reduce_any", X, "--axis", "0;1"], "'0;1'"),
        (["run", "reduce_any", X, "--axis", ""], "--axis"),
        (["run", "equal_count", X, X, "--out-type", "int7"], "int7"),
    ],
)
def test_usage_errors(segfold, arguments, cause):
    assert cause in segfold.error(*arguments, status=2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "segment_{}", X, IDS], "no operator 'segment_{}'"),
        (["list", "sum"], "no operator 'sum'"),
        (["run", "segment_sum", X], "takes 2 input files (data, ids), but was given 1"),
        ([*SUM, IDS], "takes 2 input files (data, ids), but was given 3"),
        ([*SUM, "--axis", "0,1"], "takes one --axis"),
        ([*SUM, "--axis", 1], "axis 1 is out of range"),
        (["run", "equal_count", X, X, "--axis", 0], "does not take --axis"),
        (["run", "equal_count", X, X, "--out-type", "int8"], "must be int32 or int64"),
        ([*SUM, "--keep-dims"], "does not take --keep-dims"),
        ([*SUM, "--ddof", 1], "does not take --ddof"),
        ([*SUM, "--out-type", "int64"], "must be float32 or float64"),
        ([*SUM, "--weights", X[:2]], "weights must have shape [3]"),
        (["run", "segment_max", X, IDS, "--weights", X], "does not take --weights"),
        (["run", "segment_max", X, IDS, "--out-type", "int64"], "does not take --out-type"),
        (["run", "reduce_any", X, "--skip-nan"], "does not take --skip-nan"),
        (["run", "segment_max_backward", X, IDS], "(data, ids, result, upstream)"),
        (["run", "csr_segment_sum", X, IDS, "--num-segments", 2], "does not take --num-segments"),
        (["run", "unsorted_segment_sum", X, IDS, "--indices", IDS], "does not take --indices"),
        (["run", "equal_count", X, X, "--empty-value", 0], "does not take --empty-value"),
        ([*SUM, "--variant", "imagined"], "imagined"),
        ([*SUM, "--tuning", "absent.json"], "absent.json"),
        ([*SUM, "-o", "out.csv"], "out.csv: -o writes NumPy's .npy format, and not .csv"),
        ([*SUM, "-o", "out.npy.GZ"], "and not .gz"),
    ],
)
def test_refused_requests(segfold, arguments, cause):
    assert cause in segfold.error(*arguments)


@pytest.mark.parametrize("op", ["unsorted_segment_min", "unsorted_segment_var"])
def test_a_tuning_file_that_matches_nothing_is_reported(segfold, op):
    file = Path(__file__).parents[1] / "tune/version1.json"
    result = segfold.start("run", op, X, IDS, "--tuning", file)
    assert result.stdout == segfold.output("run", op, X, IDS)
    assert f"warning: no entry of {file} matches" in result.stderr
    assert ("entry 1 is skipped: it is for other hardware" in result.stderr) == op.endswith("min")


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def test_cuda_runs_on_a_gpu_or_fails(segfold):
    if has_gpu():
        assert segfold.output(*SUM, "--device", "cuda") == "[3, 4]\n"
    else:
        assert "CUDA" in segfold.error(*SUM, "--device", "cuda")


@pytest.mark.parametrize(
    ("array", "text"),
    [
        (np.int8([-128, 127]), "[-128, 127]"),
        (np.uint64([2**64 - 1]), "[18446744073709551615]"),
        (
            np.float32([0.1, -0.0, -np.inf, -np.nan, 3.4028235e38]),
            "[0.1, -0, -inf, nan, 3.4028235e+38]",
        ),
        (np.float64([1 / 3]), "[0.3333333333333333]"),
        (np.arange(8).reshape(2, 2, 2), "[[[0, 1],\n  [2, 3]],\n [[4, 5],\n  [6, 7]]]"),
        (np.zeros((3, 0)), "[]"),
    ],
)
def test_printing(segfold, array, text):
    assert segfold.output("run", "segment_min", array, np.arange(len(array))) == text + "\n"


def test_printing_bools_and_two_results(segfold):
    assert segfold.output("run", "reduce_any", np.array([False, True])) == "true\n"
    printed = segfold.output("run", "group_segments", np.array([1, 0, 1]))
    assert printed == "order: [1, 0, 2]\noffsets: [0, 1, 3]\n"


def test_every_float16_prints_exactly(segfold):
    array = np.arange(2**16, dtype=np.uint16).view(np.float16)
    printed = segfold.output("run", "segment_max", array, np.arange(len(array)))
    assert_array_equal(np.float32(printed.strip("[]\n").split(", ")), array)


def test_a_result_that_cannot_be_printed_is_an_error(segfold):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))

    with Path("printed.txt").open("w") as file:
        assert "cannot print" in segfold.error(*SUM, stdout=file, preexec_fn=fill_the_disk)


def test_list_names_every_operator(segfold):
    rows = {line.split()[0]: line.split()[1:] for line in segfold.output("list").splitlines()[1:]}
    header = (Path(__file__).parents[2] / "runtime/include/segfold/segfold.h").read_text()
    numbered = re.findall(
        r"SEGFOLD_(\w+) =", header.split("enum segfold_operator")[1].split("}")[0]
    )
    assert list(rows) == [name.lower() for name in numbered]
    assert [name for name, row in rows.items() if "cpu" not in row] == []
    assert rows["csr_segment_mean"][:5] == ["data", "offsets", "[indices]", "[weights]", "cpu"]
    assert "float16" in rows["segment_softmax"]
    assert "int32" not in rows["segment_softmax"]
    assert "bool" in rows["equal_count"]


def test_listed_variants_can_be_forced_and_explained(segfold):
    listing = segfold.output("list", "equal_count")
    variants = re.findall(r"^(\S+) \(cpu:.* float32\b", listing, re.MULTILINE)
    assert variants
    x = np.ones(4096, np.float32)  # Vectorised variants refuse a short input.
    for variant in variants:
        result = segfold.start("run", "equal_count", x, x, "--variant", variant, "--explain")
        assert result.stdout == "[4096]\n", result.stderr
        assert result.stderr.startswith(f"variant: {variant}\nreason: ")


@pytest.mark.parametrize("name", ["bench", "tune", "build"])
def test_companions(segfold, tmp_path, name):
    installed = Path(shutil.copy(segfold.program, tmp_path))
    Path("elsewhere").mkdir()
    segfold.program = tmp_path / "elsewhere/link"
    segfold.program.symlink_to(installed)
    companion = tmp_path / f"segfold-{name}"
    assert f"{companion}, which was not built or installed" in segfold.error(name)

    companion.write_text('#!/bin/sh\nprintf "<%s>" "$@"\nexit 7\n')
    companion.chmod(0o755)
    result = segfold.start(name, "--help", "two words", "$HOME")
    assert (result.returncode, result.stdout) == (7, "<--help><two words><$HOME>")

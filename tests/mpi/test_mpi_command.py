"""`segfold-mpi` and the guide's example, started by mpirun as their users start them."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

PROGRAMS = Path(os.environ["SEGFOLD_BIN"])
COMMAND = PROGRAMS / "segfold-mpi"
HERE = Path(__file__).parent
MIN = ("run", "unsorted_segment_min", "data.npy", "ids.npy")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mpirun(*arguments):
    command = [os.environ["SEGFOLD_MPIEXEC"], *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def save(data, ids):
    np.save("data.npy", data)
    np.save("ids.npy", ids)


def printed(ranks, *arguments):
    result = mpirun("-n", ranks, COMMAND, *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def saved(ranks, *arguments):
    assert printed(ranks, *arguments, "-o", "out.npy") == ""
    return np.load("out.npy")


def failure(*lines, status=1):
    """Starts a rank for each command line. All must fail alike, and leave the files alone."""
    Path("out.npy").write_text("the last result")
    before = sorted(Path().iterdir())
    # A shell tells each rank's status, where mpirun would tell only the first.
    rank = ("-n", 1, "sh", "-c", '"$@"; echo $?', "sh", COMMAND)
    words = [word for line in lines for word in (":", *rank, *line)]
    result = mpirun(*words[1:])
    assert result.stdout.split() == [str(status)] * len(lines), result.stderr
    assert sorted(Path().iterdir()) == before
    assert Path("out.npy").read_text() == "the last result"
    return result.stderr


def minima(data, ids, segments):
    expected = np.full((segments, *data.shape[ids.ndim :]), np.inf, data.dtype)
    np.minimum.at(expected, ids[ids >= 0], data[ids >= 0])
    return np.minimum(expected, np.finfo(data.dtype).max)


def check_minima(ranks, shard, data, ids, segments):
    save(data, ids)
    result = saved(ranks, *MIN, "--num-segments", segments, *(("--shard", shard) if shard else ()))
    expected = minima(data.astype(data.dtype.newbyteorder("=")), ids, segments)
    np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize(
    ("ranks", "shape", "segments", "shard", "dtype"),
    [
        # MindSpore's cases.
        (8, (8,), 16, "8", "f4"),
        (8, (8,), 16, "1", "f4"),
        (4, (4, 8), 4, "4,1", "f4"),
        (4, (4, 8), 4, "1,4", "f4"),
        (4, (4, 8), 4, "2,2", "f4"),
        (4, (4, 8, 8), 4, "1,2,2", "f4"),
        (4, (4, 4, 8), 16, "2,1,2", "f4"),
        (4, (4, 4, 8), 16, "2,1,2", "f2"),
        # Uneven slices, a rank with no rows, ranks with no columns, and no input at all.
        (6, (7, 5), 3, "2,3", "f8"),
        (3, (2, 3), 3, None, "f4"),
        (3, (5, 1), 3, "1,3", "f4"),
        (2, (0, 3), 2, None, "f4"),
        # Larger than the pieces in which a file is read, and a result is collected.
        (2, (3, 700_001), 5, "1,2", ">f8"),
    ],
)
def test_values(ranks, shape, segments, shard, dtype):
    random = np.random.default_rng(1)
    data = random.normal(size=shape).astype(dtype)
    check_minima(ranks, shard, data, random.integers(-1, segments, shape[0], np.int32), segments)


def test_fortran_order_and_ids_of_two_axes():
    random = np.random.default_rng(2)
    data = np.asfortranarray(random.normal(size=(3, 5, 7)))
    check_minima(4, "1,2,2", data, np.asfortranarray(random.integers(0, 4, (3, 5))), 4)


def test_weights_a_wider_result_and_ddof():
    save(np.float32([1, 2, 6, 9]), np.int8([0, 0, 0, 1]))
    np.save("weights.npy", np.float32([1, 2, 5, 3]))
    files = ("data.npy", "ids.npy")
    mean = saved(2, "run", "segment_mean", *files, "--weights=weights.npy", "--out-type=float64")
    np.testing.assert_array_equal(mean, np.array([35 / 8, 9]), strict=True)
    assert printed(2, "run", "unsorted_segment_var", *files, "--ddof=1") == "[7, nan]\n"


def test_prints_once_and_counts_segments_over_all_ranks():
    save(np.float32([1, 2, 6, 9]), np.int64([0, 0, 0, 2]))
    output = printed(2, "run", "segment_mean", "data.npy", "ids.npy", "--empty-value", -1)
    assert output == "[3, -1, 9]\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*MIN, "--shard", "3,1"), "must divide the number of ranks, 2"),
        ((*MIN, "--shard", "2"), "--shard must have one entry for each axis of data, [4, 2]"),
        ((*MIN, "--num-segments", 3), "below num_segments, 3, but position 1 holds 3"),
        (("run", "segment_max", "data.npy", "ids.npy"), "at position 2 go from 3 to 1"),
        (("run", "segment_max", "data.npy", "short.npy"), "ids must have shape [4]"),
        (("run", "csr_segment_max", "data.npy", "ids.npy"), "cannot be sharded"),
        (("run", "segment_argmax", "data.npy", "ids.npy"), "segment_argmax cannot be sharded"),
    ],
)
def test_errors_are_told_once(arguments, message):
    save(np.ones((4, 2), np.float32), np.int32([0, 3, 1, 2]))
    np.save("short.npy", np.int32([0, 1, 2]))
    line = (*arguments, "-o", "out.npy")
    assert failure(line, line).count(message) == 1


def test_a_failure_on_one_rank_stops_them_all():
    save(np.ones(4, np.float32), np.int32([0, 1, 1, 2]))
    good = (*MIN, "-o", "out.npy")
    missing = ("run", "unsorted_segment_min", "gone.npy", "ids.npy", "-o", "out.npy")
    assert "gone.npy: cannot read: No such file or directory (on rank 1)" in failure(good, missing)
    assert "gone/out.npy: cannot write" in failure((*MIN, "-o", "gone/out.npy"), good)
    assert "and not .csv" in failure((*MIN, "-o", "out.csv"), good)
    assert "disagree on skip_nan" in failure(good, (*good, "--skip-nan"))
    assert "--shard: expected a whole number" in failure(good, (*good, "--shard", 0), status=2)


def test_every_program_tells_mpi_that_it_has_threads():
    sources = [HERE / "example.c", *(HERE.parents[1] / "tools/mpi").glob("*.cpp")]
    lines = [line for path in sources for line in path.read_text().splitlines()]
    starts = [line for line in lines if "MPI_Init" in line]
    assert starts
    assert [line for line in starts if "MPI_THREAD_FUNNELED" not in line] == []


def test_the_guides_example():
    guide = (HERE.parents[1] / "docs/mpi.md").read_text()
    assert (HERE / "example.c").read_text() in guide
    result = mpirun("-n", 3, PROGRAMS / "segfold_mpi_example")
    assert (result.returncode, result.stdout) == (0, "1 3 4\n" * 3)

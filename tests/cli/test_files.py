"""Reading .npy files as NumPy writes them, refusing all else, and writing without loss."""

import gzip
import io
import os
import resource
import stat
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
FLAGS = np.array([True, False])


def saved(array, save=np.save):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + data


def header_for(shape, descr="<f4"):
    return f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n"


def read_back(segfold, content):
    """The maximum of one segment, whose one row is the whole file."""
    Path("file.npy").write_bytes(content)
    return segfold.result("unsorted_segment_max", "file.npy", np.array(0))[0]


@pytest.mark.parametrize("code", TYPES)
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("order", "CF")
def test_types_and_layouts(segfold, code, byte_order, order):
    array = np.arange(-7, 17).reshape(2, 3, 4).astype(byte_order + code, order=order)
    assert_array_equal(read_back(segfold, saved(array)), array.astype(code), strict=True)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (3, 0, 2), (1, 2, 1, 2, 1, 2, 3)])
def test_versions_and_ranks(segfold, version, shape):
    array = np.random.default_rng(0).normal(size=shape)
    content = saved(array, lambda file, x: np.lib.format.write_array(file, x, (version, 0)))
    assert_array_equal(read_back(segfold, content), array, strict=True)


def test_fortran_bools_of_rank_8(segfold):
    array = np.asfortranarray(np.random.default_rng(0).random((2, 3) * 4) < 0.3)
    assert_array_equal(segfold.result("reduce_any", array, "--axis", 2), array.any(2), strict=True)


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<i4', 'fortran_order': False, 'shape': (2L,), }\n",
        '{"shape":(2,),"fortran_order":False,"descr":"<i4"}',
        "{'descr': '=i4', 'fortran_order': True, 'shape': ( 2 , )} \n",
    ],
    ids=["python 2", "reordered and unaligned", "spaced"],
)
def test_headers_of_other_writers(segfold, header):
    array = np.array([7, -9], np.int32)
    assert_array_equal(read_back(segfold, with_header(header, array.tobytes())), array, strict=True)


GOOD = saved(np.arange(10, dtype=np.float32))
REFUSED = {
    "empty": (b"", "is empty"),
    "cut in the magic": (GOOD[:3], "truncated inside its header"),
    "cut in the length": (GOOD[:9], "truncated inside its header"),
    "cut in the header": (GOOD[:40], "truncated inside its header"),
    "cut in the data": (GOOD[:-1], "float32 [10] needs 40 bytes of data, and it holds 39"),
    "two arrays": (GOOD + GOOD, "several arrays"),
    "copied as text": (GOOD.replace(b"\n", b"\r\n"), "damaged in transfer"),
    "object": (saved(np.array([1, None])), "object array"),
    "structured": (saved(np.zeros(2, [("a", "i4"), ("b", "f4")])), "structured array"),
    "strings": (saved(np.array(["JFK"])), "strings"),
    "dates": (saved(np.array(["2013-01-09"], "M8[D]")), "dates"),
    "complex": (saved(np.zeros(2, np.complex64)), "complex"),
    "long double": (with_header(header_for((1,), "<f16"), bytes(16)), "unsupported type"),
    "bfloat16": (with_header(header_for((1,), "<V2"), bytes(2)), "bfloat16"),
    "npz": (saved(FLAGS, np.savez), ".npz"),
    "compressed npz": (saved(FLAGS, np.savez_compressed), ".npz"),
    "gzip": (gzip.compress(GOOD), "gzip"),
    "text": (saved(FLAGS, np.savetxt), "text file"),
    "spreadsheet": ("größe;id\r\n1,5;0\r\n".encode("utf-8-sig"), "text file"),
    "utf-16": ("1 2 3".encode("utf-16"), "text file"),
    "raw": (np.arange(4).tobytes(), "not a .npy file"),
    "version 4": (GOOD[:6] + b"\x04" + GOOD[7:], "version is 4.0"),
    "rank 9": (saved(np.zeros((1,) * 9)), "limit of 8"),
    "claims a petabyte": (with_header(header_for((2**48,), ">f4")), "truncated"),
    "size wraps to 0": (with_header(header_for((2**32, 2**32))), "too large"),
    "strides overflow": (with_header(header_for((0, 2**40, 2**40))), "too large"),
    "extent overflows": (with_header(header_for((2**64,))), "damaged"),
    "negative extent": (with_header(header_for((-1,))), "damaged"),
    "missing key": (with_header("{'descr': '<f4', 'shape': ()}", bytes(4)), "damaged"),
    "control characters": (with_header(header_for((), "\x1b[2J")), "damaged"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_file_is_named_with_its_cause(segfold, case):
    content, cause = REFUSED[case]
    Path("bad {}.npy").write_bytes(content)
    message = segfold.error("run", "equal_count", FLAGS, "bad {}.npy")
    assert message.startswith("segfold: bad {}.npy: ")
    assert cause in message


def test_what_is_not_a_file(segfold):
    Path("folder").mkdir()
    os.mkfifo("pipe")
    assert "absent: cannot read: No such file" in segfold.error("run", "reduce_any", "absent")
    assert "folder: cannot read: Is a directory" in segfold.error("run", "reduce_any", "folder")
    assert "pipe: cannot map a pipe" in segfold.error("run", "reduce_any", "pipe")


def limit(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


def test_a_large_file_is_mapped_not_copied(segfold):
    # The file is sparse. The limit covers allocated memory, and not read-only mappings.
    table = np.lib.format.open_memmap("large.npy", "w+", np.int32, (2**28,))
    table[-1] = 5
    table.flush()
    arguments = ["run", "lower_bound", "large.npy", np.int32([5]), "--no-validate", "--threads", 1]
    printed = segfold.output(*arguments, preexec_fn=limit(resource.RLIMIT_DATA, 2**27))
    Path("large.npy").unlink()
    assert printed == f"[{2**28 - 1}]\n"


def test_a_failure_leaves_the_old_output(segfold):
    np.save("ids.npy", np.arange(5000)[::-1])
    Path("out.npy").write_bytes(b"old")
    segfold.error("run", "segment_sum", "ids.npy", "ids.npy", "-o", "out.npy")
    message = segfold.error("run", "group_segments", "ids.npy", "-o", "out.npy", "-o", "no/b.npy")
    assert "no/b.npy: cannot write: No such file" in message
    arguments = ["run", "unsorted_segment_sum", "ids.npy", "ids.npy", "-o", "out.npy"]
    message = segfold.error(*arguments, preexec_fn=limit(resource.RLIMIT_FSIZE, 1000))
    assert "out.npy: cannot write: File too large" in message
    assert Path("out.npy").read_bytes() == b"old"
    assert sorted(path.name for path in Path().iterdir()) == ["ids.npy", "out.npy"]


def test_the_output_may_replace_an_input(segfold):
    np.save("x.npy", np.float32([1, 2, 4]))
    segfold.output("run", "segment_sum", "x.npy", np.array([0, 0, 1]), "-o", "x.npy")
    assert np.load("x.npy").tolist() == [3, 4]


def test_links_and_permissions_survive(segfold):
    link, target = Path("link.npy"), Path("target.npy")
    link.symlink_to(target)
    segfold.output("run", "reduce_any", FLAGS, "-o", link)
    target.chmod(0o640)
    segfold.output("run", "reduce_all", FLAGS, "-o", link)
    assert link.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert_array_equal(np.load(target), np.False_, strict=True)


def test_a_pipe_is_written_not_replaced(segfold):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        segfold.output("run", "reduce_any", FLAGS, "-o", "pipe")
        assert_array_equal(np.load(io.BytesIO(pipe.read())), np.True_, strict=True)
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (["a.npy"], "one -o for each output (order, offsets), but was given 1"),
        (["a.npy", "./a.npy"], "two outputs cannot go to one file"),
        (["a.npy", ""], "empty file name"),
        (["a.npy", "."], "Is a directory"),
    ],
)
def test_bad_outputs(segfold, outputs, cause):
    flags = [word for path in outputs for word in ("-o", path)]
    assert cause in segfold.error("run", "group_segments", np.array([1, 0]), *flags)
    assert not Path("a.npy").exists()

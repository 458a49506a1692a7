"""Where -o leads: open descriptors, other people's files, and runs that are interrupted."""

import ctypes
import io
import os
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

SUM = ["run", "segment_sum", np.int8([1, 2, 4]), np.array([0, 0, 1]), "-o"]


def saved(values):
    np.save(file := io.BytesIO(), np.int64(values))
    return file.getvalue()


@pytest.mark.parametrize("mode", ["ab", "wb"])
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "link"])
def test_standard_output_keeps_what_is_around_it(segfold, name, mode):
    Path("link").symlink_to("/dev/stdout")
    with Path("log").open(mode, buffering=0) as log:
        log.write(b"before")
        segfold.output(*SUM, name, stdout=log)
        log.write(b"after")
    assert Path("log").read_bytes() == b"before" + saved([3, 4]) + b"after"


def test_another_process_keeps_its_file(segfold):
    with Path("log").open("ab", buffering=0) as log:
        log.write(b"before")
        segfold.output(*SUM, f"/proc/{os.getpid()}/fd/{log.fileno()}")
    assert Path("log").read_bytes() == b"before" + saved([3, 4])


def test_standard_output_may_be_a_socket_that_does_not_block(segfold):
    np.save("data.npy", np.int8([5]))
    np.save("ids.npy", np.array([2**19 - 1]))
    ours, theirs = socket.socketpair()
    theirs.setblocking(False)
    command = [segfold.program, "run", "segment_sum", "data.npy", "ids.npy", "-o", "/dev/stdout"]
    with ours, subprocess.Popen(command, stdout=theirs) as run, ours.makefile("rb") as stream:
        theirs.close()
        assert stream.read() == saved(np.r_[np.zeros(2**19 - 1), 5])
    assert run.returncode == 0


def test_standard_input_is_not_replaced(segfold):
    Path("given").write_bytes(b"old")
    with Path("given").open("rb") as given:
        assert "/dev/stdin: cannot write" in segfold.error(*SUM, "/dev/stdin", stdin=given)
    assert Path("given").read_bytes() == b"old"


def start_and_stall(segfold, number, action):
    """Returns a run that has written its first output, and waits for a reader of its second."""
    np.save("ids.npy", np.array([1, 0]))
    Path("order.npy").write_bytes(b"old")
    os.mkfifo("pipe")
    command = [segfold.program, "run", "group_segments", "ids.npy", "-o", "order.npy", "-o", "pipe"]
    run = subprocess.Popen(command, preexec_fn=lambda: signal.signal(number, action))
    while not any(Path().glob(".segfold-*")):
        assert run.poll() is None
        time.sleep(0.01)
    return run


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE])
def test_an_interrupted_run_leaves_nothing(segfold, number):
    run = start_and_stall(segfold, number, signal.SIG_DFL)
    run.send_signal(number)
    assert run.wait(60) == -number
    assert sorted(path.name for path in Path().iterdir()) == ["ids.npy", "order.npy", "pipe"]
    assert Path("order.npy").read_bytes() == b"old"


def test_a_signal_that_was_ignored_stays_so(segfold):
    run = start_and_stall(segfold, signal.SIGHUP, signal.SIG_IGN)
    run.send_signal(signal.SIGHUP)
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)):
        assert run.wait(60) == 0
    assert np.load("order.npy").tolist() == [1, 0]


def as_a_user():
    """Leaves root unable to give a file away: PR_CAPBSET_DROP of CAP_CHOWN."""
    assert ctypes.CDLL(None).prctl(24, 0, 0, 0, 0) == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's file")
@pytest.mark.parametrize("prepare", [None, as_a_user])
def test_the_owner_is_kept(segfold, prepare):
    out = Path("out.npy")
    out.write_bytes(b"old" * 1000)
    out.chmod(0o664)
    os.chown(out, 1234, 5678)
    segfold.output(*SUM, out, preexec_fn=prepare)
    status = out.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o664)
    assert out.read_bytes() == saved([3, 4])
    assert not any(Path().glob(".segfold-*"))


def test_an_access_list_is_kept(segfold):
    # The owner, user 1234, the group, the mask and the others, as Linux stores them.
    entries = [(1, 6, -1), (2, 6, 1234), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    Path("out.npy").touch()
    try:
        os.setxattr("out.npy", "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("this file system has no access lists")
    segfold.output(*SUM, "out.npy")
    assert os.getxattr("out.npy", "system.posix_acl_access") == acl

"""Calls on PyTorch's tensors, and under jax.jit, run on those frameworks' threads."""

import os
import subprocess
import sys

PROLOGUE = """
import os, signal, numpy as np
random = np.random.default_rng(0)
data, ids = random.standard_normal((20_000, 64), np.float32), random.integers(50, size=20_000)

def calls(data, ids):
    import segfold
    formula = segfold.Formula("y[ids[i], f] = sum(2 * x[i, f])", threads=8)
    total = segfold.unsorted_segment_sum(data, ids, 50, threads=8)
    return total, formula(x=data, ids=segfold.Segments(ids, 50))

def threads():
    return set(os.listdir("/proc/self/task"))

def check(lent, before):
    assert threads() <= before
    own = calls(data, ids)
    assert threads() - before
    assert all(np.array_equal(a, b) for a, b in zip(lent, own))
"""


def run(script):
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", PROLOGUE + script], check=True, env=environment)


def test_pytorch_lends_its_threads_but_not_after_a_fork():
    run("""
import torch
tensors = torch.from_numpy(data), torch.from_numpy(ids)
torch.set_num_threads(2)
tensors[0].exp()

def in_a_child():
    if os.fork() == 0:
        signal.alarm(120)
        os._exit(calls(*tensors)[0].shape[0])
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 50

in_a_child()  # which is the first to import Segfold
before = threads()
check(calls(*tensors), before)
in_a_child()
""")


def test_a_limit_of_one_thread_in_pytorch_holds_unless_segfold_is_given_its_own():
    run("""
import torch, segfold

def started(data, ids):
    before = threads()
    segfold.unsorted_segment_sum(data, ids, 50)
    segfold.Formula("y[ids[i], f] = sum(2 * x[i, f])")(x=data, ids=ids)
    return len(threads() - before)

def in_a_worker(_):
    return [started(data, ids), started(torch.from_numpy(data), torch.from_numpy(ids))]

assert [*torch.utils.data.DataLoader([0], num_workers=1, collate_fn=in_a_worker)] == [[0, 0]]
torch.set_num_threads(1)
assert in_a_worker(0) == [0, 0]
segfold.set_threads(2)
assert started(data, ids) == 1
""")


def test_xla_lends_its_threads():
    run("""
import jax
arrays = jax.numpy.asarray(data), jax.numpy.asarray(ids)
jitted = jax.jit(calls).lower(*arrays).compile()
jax.jit(lambda x: x @ x.T)(arrays[0][:500]).block_until_ready()
before = threads()
check(jax.block_until_ready(jitted(*arrays)), before)
""")

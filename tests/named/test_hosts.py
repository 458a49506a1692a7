"""The pool of threads as a guest: in hosts that unload it, bind their threads or use OpenMP."""

import ast
import contextlib
import ctypes.util
import os
import subprocess
import sys

import pytest
from kernel import INCLUDES, SOURCE, build

CORES = os.sched_getaffinity(0)
several_cores = pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")

PRELUDE = """
import _ctypes, ctypes, os, sys, threading, time

def load():
    return ctypes.CDLL(sys.argv[1])

def call(plugin):
    assert plugin.count_equal() == 1 << 22

def cores_of_pool():
    own = {thread.native_id for thread in threading.enumerate()}
    tasks = set(map(int, os.listdir("/proc/self/task")))
    return [os.sched_getaffinity(task) for task in tasks - own]
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """Runs lines of Python in a new process, and returns the value of the last."""
    plugin = tmp_path_factory.mktemp("plugin") / "plugin.so"
    with contextlib.chdir(plugin.parent):
        link = build("equal_count --type int16 --shape ?")["link"].split()
        flags = ["-shared", "-fPIC", "-Wl,--exclude-libs,ALL", "-I.", "-L.", *INCLUDES]
        source = SOURCE / "tests/named/plugin.c"
        subprocess.run(["cc", *flags, "-o", plugin, source, *link], check=True)

    def run(*lines, cores=CORES, **environment):
        script = "\n".join([PRELUDE, *lines[:-1], f"print({lines[-1]})"])
        printed = subprocess.check_output(
            [sys.executable, "-c", script, plugin],
            env=environment,
            text=True,
            timeout=120,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
        return ast.literal_eval(printed)

    return run


def test_a_plugin_is_unloaded_with_its_threads(host):
    assert host(
        "for _ in range(30):",
        "    call(plugin := load())",
        "    _ctypes.dlclose(plugin._handle)",
        "time.sleep(0.2)",
        "[cores_of_pool(), sys.argv[1] in open('/proc/self/maps').read()]",
        SEGFOLD_THREADS="4",
    ) == [[], False]


@pytest.mark.parametrize(
    ("environment", "threads"),
    [
        ({"OMP_NUM_THREADS": "3"}, 3),
        ({"OMP_NUM_THREADS": " 4,2"}, 4),
        ({"OMP_NUM_THREADS": "3", "SEGFOLD_THREADS": "2"}, 2),
        ({"OMP_NUM_THREADS": "3", "SEGFOLD_THREADS": "0"}, 3),
        *(({"OMP_NUM_THREADS": text}, 1) for text in ["", "0", "-2", "many"]),
    ],
)
def test_the_default_count(host, environment, threads):
    pool = host("call(load())", "cores_of_pool()", cores={min(CORES)}, **environment)
    assert 1 + len(pool) == threads


@several_cores
@pytest.mark.parametrize("binding", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "threads"}])
@pytest.mark.parametrize("first", ["load()", "pass"])
def test_openmp_binds_only_its_own_threads(host, binding, first):
    lines = [first, "ctypes.CDLL('libgomp.so.1')", "call(load())"]
    seen = "[len(os.sched_getaffinity(0)), cores_of_pool()]"
    assert host(*lines, seen, OMP_NUM_THREADS="3", **binding) == [1, [CORES] * 2]
    # As under taskset or mpirun.
    some = CORES - {min(CORES)}
    assert host(*lines, seen, cores=some, OMP_NUM_THREADS="3", **binding) == [1, [some] * 2]


@several_cores
def test_a_bound_caller_does_not_bind_the_pool(host):
    pool = host(
        "def work():",
        f"    os.sched_setaffinity(0, [{min(CORES)}])",
        "    call(load())",
        "    global pool; pool = cores_of_pool()",
        "(worker := threading.Thread(target=work)).start()",
        "worker.join()",
        "pool",
        SEGFOLD_THREADS="2",
    )
    assert pool == [CORES]


@pytest.fixture(params=["gomp", "omp"])
def with_openmp(request):
    """A first line, after which the program is as one that was linked with it."""
    library = ctypes.util.find_library(request.param) or pytest.skip("it is not installed")
    return f"openmp = ctypes.CDLL({library!r}, ctypes.RTLD_GLOBAL); plugin = load()"


def test_a_kernel_runs_on_the_programs_team(host, with_openmp):
    counts = host(
        with_openmp,
        "counts = []",
        "def count(): call(plugin); counts.append(len(os.listdir('/proc/self/task')))",
        "openmp.omp_set_num_threads(1); count()",
        "openmp.omp_set_num_threads(3); count()",
        "tasks, inside = os.listdir('/proc/self/task'), []",
        "work = ctypes.CFUNCTYPE(None)(lambda: inside.append(plugin.count_equal() >> 22))",
        "openmp.GOMP_parallel(work, None, 0, 0)",
        "if os.fork() == 0: count(); os._exit(counts[-1])",
        "in_child = os.waitstatus_to_exitcode(os.wait()[1])",
        "[counts, inside, os.listdir('/proc/self/task') == tasks, in_child]",
        OMP_NUM_THREADS="5",
    )
    assert counts == [[1, 3], [1, 1, 1], True, 5]


def test_a_team_of_one_gives_way_to_segfolds_own_count(host, with_openmp):
    lines = with_openmp, "call(plugin)", "len(cores_of_pool())"
    assert host(*lines, OMP_NUM_THREADS="1", SEGFOLD_THREADS="3") == 2

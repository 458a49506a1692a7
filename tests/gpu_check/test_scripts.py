import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "tools" / "gpu_check"
PASSES = "echo 'there is a GPU'; echo '[  PASSED  ] 2 tests.'"


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def run(folder, changes, steps=""):
    """The status, and the steps that did not pass."""
    programs = dict.fromkeys(["hardware-test", "contract-test", "named-test"], PASSES)
    programs |= dict.fromkeys(["segfold", "cub-peers", "python3", "compute-sanitizer"], "")
    for name, text in (programs | changes).items():
        program(folder / "bin" / name, text)
    program(folder / "formulas" / "kernels" / "entry", "")
    subprocess.run(["tar", "-czf", "programs.tar.gz", "bin", "formulas"], cwd=folder, check=True)
    shutil.copy(SCRIPTS / "run", folder)
    environment = os.environ | {"PATH": f"{folder}/bin:{os.environ['PATH']}", "STEPS": steps}
    done = subprocess.run([folder / "run"], env=environment, capture_output=True, text=True)
    rows = [line.split() for line in done.stdout.splitlines() if line.startswith("|")]
    return done.returncode, [row[1] for row in rows if row[3] != "passed"]


@pytest.mark.parametrize(
    ("changes", "steps", "faults"),
    [
        ({}, "", []),
        (
            {"python3": "exit 1"},
            "",
            ["counted", "autograd", "jit", "layers", "fused", "torch", "jax"],
        ),
        ({"compute-sanitizer": "exit 127"}, "", ["memcheck", "racecheck"]),
        ({"contract-test": "echo '[  PASSED  ] 0 tests.'"}, "", ["contract", "large"]),
        ({"cub-peers": "exit 1"}, "torch named", ["torch"]),
        ({}, "named fuzed", ["fuzed"]),
    ],
)
def test_a_step_that_did_not_run_fails_the_run(tmp_path, changes, steps, faults):
    assert run(tmp_path, changes, steps) == (1 if faults else 0, faults)


def test_no_gpu_is_no_pass(tmp_path):
    assert run(tmp_path, {"hardware-test": "echo '[  PASSED  ] 1 test.'"}) == (77, [])


# It makes a wheel where pip would fetch one, and rehearses nothing.
PYTHON = """
import os, sys, zipfile
if "pip" in sys.argv:
    folder, version = (sys.argv[sys.argv.index(f) + 1] for f in ("--dest", "--python-version"))
    os.makedirs(folder, exist_ok=True)
    with zipfile.ZipFile(f"{folder}/{version}.whl", "w") as wheel:
        wheel.writestr(f"{sys.argv[-1].replace('-', '_')}/{version}.so", "")
"""


def pack(tree):
    (tree / "python.py").write_text(PYTHON)
    program(tree / "python", f'exec {sys.executable} -S {tree}/python.py "$@"')
    settings = [f"-DFOLDER={tree}/build/gpu-check", f"-DPYTHON={tree}/python", "-DRETARGET=true"]
    command = [os.environ["CMAKE"], *settings, "-P", tree / "tools/gpu_check/pack.cmake"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def tree(tmp_path):
    shutil.copytree(SCRIPTS, tmp_path / "tools/gpu_check")
    for folder in ("tools/bench/compare", "runtime/python/segfold", "build/gpu-check"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / ".gitignore").write_text("/build/\n")
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    return tmp_path


def test_the_folder_has_the_backend_for_other_pythons(tree):
    assert pack(tree).returncode == 0
    with tarfile.open(tree / "build/gpu-check/programs.tar.gz") as archive:
        assert {f"python/nanobind_backend/3.{n}.so" for n in range(11, 15)} < {*archive.getnames()}


def test_the_working_tree_counts_towards_the_limit(tree):
    for path, mebibytes in [("build/gpu-check/large", 60), ("build/ignored", 9), ("new", 3)]:
        with (tree / path).open("wb") as file:
            file.truncate(mebibytes << 20)
    assert pack(tree).returncode == 0
    os.truncate(tree / "new", 4 << 20)
    assert "and the limit is 64" in " ".join(pack(tree).stderr.split())

"""Builds the wheel from the kernels at hand, and uses it where there is only NumPy."""

import importlib.metadata
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    # The packaging is under test here, so the library is built the quickest way.
    defines = {
        "SEGFOLD_KERNELS_FROM": os.environ["SEGFOLD_KERNELS"],
        "SEGFOLD_CPU": os.environ["SEGFOLD_CPU"],
        "SEGFOLD_CUDA": "OFF",
        "CMAKE_CXX_FLAGS_RELEASE": "-O0",
    }
    settings = [f"--config-settings=cmake.define.{name}={value}" for name, value in defines.items()]
    flags = ["--no-build-isolation", "--no-deps", "--no-index", "--wheel-dir", folder]
    subprocess.run([*PIP, "wheel", *flags, *settings, HERE.parents[1]], check=True)
    (built,) = folder.glob("*.whl")
    return built


def test_it_holds_only_the_package_and_serves_every_python(wheel):
    assert "-cp311-abi3-" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        files = {name for name in archive.namelist() if ".dist-info/" not in name}
    others = {name for name in files if not name.endswith((".py", "/"))}
    assert others == {"segfold/_native.abi3.so", "segfold/_native.pyi", "segfold/py.typed"}


def test_it_answers_the_flight_questions_in_a_clean_environment(wheel, tmp_path):
    venv.create(tmp_path, symlinks=True)
    python = tmp_path / "bin" / "python"
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path}))
    # Linked from this environment, so that the test needs no network.
    for name in ("numpy", "nanobind-backend"):
        distribution = importlib.metadata.distribution(name)
        for top in {file.parts[0] for file in distribution.files} - {".."}:
            (packages / top).symlink_to(distribution.locate_file(top))
    subprocess.run([*PIP, "--python", python, "install", "--no-index", wheel], check=True)

    command = [python, "-I", HERE / "flights.py", os.environ["SEGFOLD_FLIGHTS"]]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert printed.startswith(f"Five right answers from {packages}")

"""Builds the wheel from the kernels at hand, and uses it where there is only NumPy."""

import importlib.metadata
import os
import re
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
    launcher = [
        sys.executable,
        HERE.parent / "install/reuse_objects.py",
        os.environ["SEGFOLD_BUILD"],
    ]
    defines = {
        "SEGFOLD_KERNELS_FROM": os.environ["SEGFOLD_KERNELS"],
        "SEGFOLD_CPU": os.environ["SEGFOLD_CPU"],
        "SEGFOLD_CUDA": "OFF",
        "CMAKE_CXX_COMPILER_LAUNCHER": ";".join(map(str, launcher)),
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
        (points,) = [archive.read(name) for name in archive.namelist() if "entry_points" in name]
    assert b"[torch_dynamo_backends]\nsegfold = segfold._backend:backend" in points
    assert b"[console_scripts]\nsegfold = " in points
    assert {name.split("/")[0] for name in files} == {"segfold"}
    wanted = (
        "py.typed include/segfold/segfold.hpp lib/libsegfold.a lib/libsegfold.so bin/segfold-tune"
    )
    assert {f"segfold/{name}" for name in wanted.split()} <= files
    assert not any("mpi" in Path(name).stem.split("_") for name in files)


def test_its_onnx_library_stands_alone(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        library = archive.extract("segfold/lib/libsegfold_onnx.so", tmp_path)
    linked = subprocess.run(["ldd", "-r", library], capture_output=True, text=True, check=True)
    assert "libc.so" in linked.stdout
    for word in ("undefined symbol", "libsegfold.so", "libpython"):
        assert word not in linked.stdout + linked.stderr


class Environment:
    """An empty one, with NumPy and the wheel."""

    def __init__(self, folder, wheel):
        venv.create(folder, symlinks=True)
        self.folder, self.python = folder, folder / "bin" / "python"
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        self.link("numpy")
        self.link("nanobind-backend")
        self.install(wheel)

    def link(self, name):
        """From this environment, so that the test needs no network."""
        distribution = importlib.metadata.distribution(name)
        tops = {file.parts[0] for file in distribution.files} - {".."}
        for top in tops:
            (self.packages / top).symlink_to(distribution.locate_file(top))
        return [self.packages / top for top in tops]

    def install(self, wheel):
        command = [*PIP, "--python", self.python, "install", "--no-index", wheel]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": ""}, check=True)

    def run(self, *arguments):
        """With no compiler or linker in reach."""
        variables = {"PATH": "", "HOME": str(self.folder)}
        command = [self.python, "-I", *arguments]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, cwd=self.folder, env=variables, **options).stdout


def test_it_answers_the_flight_questions_in_a_clean_environment(wheel, tmp_path):
    clean = Environment(tmp_path, wheel)
    printed = clean.run(HERE / "flights.py", os.environ["SEGFOLD_FLIGHTS"])
    assert printed.startswith(f"Five right answers from {clean.packages}")


def test_compiling_needs_the_extra_and_the_cache_does_not(wheel, tmp_path):
    clean = Environment(tmp_path, wheel)
    script = "import numpy, segfold; print(segfold.Formula('y = sum(2 * x[i])')(x=numpy.ones(3)))"
    assert clean.run("-c", script).endswith("pip install 'segfold[compile]'\n")

    (installed,) = importlib.metadata.distributions(name="segfold", path=[str(clean.packages)])
    assert (
        f'halide=={importlib.metadata.version("halide")}; extra == "compile"' in installed.requires
    )
    links = clean.link("halide")
    assert clean.run("-c", script) == "6.0\n"

    for link in links:
        link.unlink()
    assert clean.run("-c", script) == "6.0\n"
    assert len(list((tmp_path / ".cache" / "segfold").glob("*/*"))) == 1


def test_the_tutorial_runs_to_its_end(wheel, tmp_path):
    """Each block is run, or saved under the name in its first line. The first one installs."""
    clean = Environment(tmp_path / "venv", wheel)
    clean.link("halide")
    page = (HERE.parents[1] / "docs/tutorial.md").read_text()
    variables = {"PATH": f"{clean.folder}/bin:{os.environ['PATH']}", "HOME": str(tmp_path)}
    printed = ""
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S)[1:]:
        if language == "sh":
            script = re.sub(r"--budget \d+", "--budget 5", text)
            printed = subprocess.check_output(
                ["sh", "-ec", script], cwd=tmp_path, env=variables, text=True
            )
        elif language == "text":
            assert text in printed
        else:
            (tmp_path / text.split()[1]).write_text(text)
    assert "chose" in (tmp_path / "build/segfold_kernels/conv.json").read_text()

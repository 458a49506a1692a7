"""A user's CMake project, in a folder of its own."""

import os
import shutil
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
CMAKE = os.environ.get("CMAKE", "cmake")


def start(*command, **variables):
    """Runs a command, with standard error joined to its output."""
    return subprocess.run(
        list(map(str, command)),
        env={**os.environ, **{name: str(value) for name, value in variables.items()}},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run(*command, **variables):
    result = start(*command, **variables)
    assert result.returncode == 0, result.stdout
    return result.stdout


class Project:
    def __init__(self, original, folder):
        self.source = Path(shutil.copytree(original, folder / "my project"))
        self.binary = self.source / "build"

    def try_configure(self, **settings):
        settings["CMAKE_MAKE_PROGRAM"] = os.environ["NINJA"]
        flags = [f"-D{name}={value}" for name, value in settings.items()]
        return start(CMAKE, "-S", self.source, "-B", self.binary, "-G", "Ninja", *flags)

    def configure(self, **settings):
        result = self.try_configure(**settings)
        assert result.returncode == 0, result.stdout

    def build(self, *flags):
        return run(CMAKE, "--build", self.binary, "--parallel", os.cpu_count(), *flags)

    def edit(self, name, old, new):
        text = (self.source / name).read_text()
        assert old in text
        (self.source / name).write_text(text.replace(old, new))

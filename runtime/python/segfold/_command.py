"""The `segfold` command of a wheel, which is a program in the package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    program = str(Path(__file__).with_name("bin") / "segfold")
    os.execv(program, [program, *sys.argv[1:]])

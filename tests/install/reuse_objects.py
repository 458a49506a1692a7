"""A compiler launcher for the tests that build Segfold again: reuse_objects.py BUILD COMMAND...

If the finished build in BUILD ran the same command on the same text, its object is copied.
"""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path


def essence(command):
    """Without the places of its outputs, and with the text of each file that it reads."""
    words, given = [], iter(command[1:])
    for word in given:
        if word in ("-MT", "-MF", "-o"):
            next(given)
        elif word in ("-c", "-include"):
            words.append(Path(next(given)).read_text())
        elif word != "-MD":
            words.append(word)
    return words


def output_of(command):
    return command[command.index("-o") + 1]


def main(build, *command):
    output = output_of(command)
    name = output[output.rindex("CMakeFiles/") :]
    for entry in json.loads(Path(build, "compile_commands.json").read_text()):
        if not entry["output"].endswith(name):
            continue
        theirs = shlex.split(entry["command"])
        if essence(theirs) == essence(command):
            shutil.copyfile(Path(entry["directory"], output_of(theirs)), output)
            return 0
    # Only the packaging is under test, so the rest is built the quickest way.
    return subprocess.run([*command, "-O0"]).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

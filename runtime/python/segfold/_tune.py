"""Formula.tune: the call goes to `segfold tune` as files."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from segfold import _native
from segfold._frameworks import toolkit
from segfold._operations import Arrays, Sizes
from segfold._programs import Program

_TUNER = Path(_native.__file__).with_name("bin") / "segfold-tune"


def _save(array: Any, path: Path) -> None:
    numpy = __import__("numpy")
    if "bfloat16" in str(array.dtype):
        raise TypeError("Formula.tune: a .npy file cannot hold bfloat16, so tune in float16")
    if hasattr(array, "detach"):
        array = array.detach().cpu()
    numpy.save(path, array.get() if hasattr(array, "get") else numpy.asarray(array))


def _flags(program: Program, arrays: Arrays, sizes: Sizes, gradient: Sequence[str]) -> list[str]:
    names = program.array_names[: len(program.inputs)]
    free = [step.split()[1] for step in program.steps if step.startswith("free")]
    open_ones = {program.named[name] for name in free}
    extents = [f"{name}={sizes[k]}" for name, k in program.named.items() if k not in open_ones]
    offsets = arrays[len(names) + 1 :: 2]
    lists = {
        "extents": extents + [f"{name}=?" for name in free],
        "grouped": [t.name for t, own in zip(program.ids, offsets, strict=True) if own is not None],
        "gradient": gradient,
    }
    flags = [f"--{flag}={','.join(words)}" for flag, words in lists.items() if words]
    if gradient:
        trained, saved = program.for_training(arrays, sizes, tuple(map(names.index, gradient)))
        assert isinstance(trained, Program)
        flags += ["--saved", " ".join([trained.results[k].name for k in saved]) or " "]
    if program.options.get("threads"):
        flags.append(f"--threads={program.options['threads']}")
    if program.options.get("drop_large_ids"):
        flags.append("--drop-large-ids")
    if toolkit(array := program.leader(arrays)[1]).on_gpu(array):
        flags.append("--device=cuda")
    return flags


def tuned_entries(
    program: Program,
    arrays: Arrays,
    sizes: Sizes,
    numbers: Mapping[str, Any],
    gradient: Sequence[str],
    budget: float,
    file: str | os.PathLike[str] | None,
) -> str:
    """Searches, and returns the text of the entries for this formula."""
    sizes = program.measured(arrays, sizes)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        output = Path(file or folder / "tuning.json").absolute()
        (folder / "formula.fold").write_text(program.text, encoding="utf-8")
        (folder / "given").write_text(program.options.get("schedule", ""), encoding="utf-8")
        command = [str(_TUNER), "formula.fold", f"--budget={budget}", f"--output={output}"]
        command += ["--schedule=given", "--work=work", *_flags(program, arrays, sizes, gradient)]
        for tensor, array in zip(program.inputs, arrays, strict=False):
            if tensor.name not in numbers:
                _save(array, folder / f"{tensor.name}.npy")
            command.append(f"{tensor.name}={numbers.get(tensor.name, tensor.name + '.npy')}")
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(done.stderr[done.stderr.rfind("segfold tune: ") :].strip())
        return _native.entries_for(program.parsed, _native.Tuning(output))

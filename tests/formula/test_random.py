"""Random formulas, and their derivatives, equal the interpreter on a backend."""

import os
import re
import subprocess

import driver
import numpy as np
import pytest
from derivatives import MODES, cases, derivative_of, telling_reference
from interpreter import Formula, check

SEEDS = 36


def assemble(sources, folder):
    flags = ["--gpu-name=sm_90", "--maxrregcount=64", "--warning-as-error", "--opt-level=0"]
    assert sources
    for ptx in sources:
        (folder / "kernel.ptx").write_text(ptx)
        subprocess.run([os.environ["SEGFOLD_PTXAS"], *flags, "kernel.ptx"], cwd=folder, check=True)


def compare(backend, case, expected, seed, folder):
    print(case.text)
    call = backend, case.text, case.inputs, case.extents
    results = driver.run(*call, knobs=case.knobs, edge=seed % 2)
    check({name: results[name] for name in expected}, expected)
    if backend == "cuda":
        assemble(driver.sources(*call, knobs=case.knobs), folder)


@pytest.mark.seeds(SEEDS, 5)
def test_a_formula_equals_the_interpreter(backend, seed, tmp_path):
    case = next(cases(seed, backend))
    compare(backend, case, Formula(case.text).evaluate(case.inputs, case.extents), seed, tmp_path)


@pytest.mark.seeds(10, 2)
def test_no_schedule_changes_a_value(backend, seed):
    case, random = next(cases(100 + seed, backend)), np.random.default_rng(seed)
    names = [*re.findall(r"^(\w+)[^=]* = ", case.text, re.M), *[f"part{n}" for n in range(1, 60)]]
    choices = [
        ["inline", "kept", "stored", ""],
        ["gather", "scatter"],
        ["chunk=16", "chunk=64", ""],
    ]
    choices += [["accumulators=1", "accumulators=16", ""], ["prefetch=-1", "prefetch=3", ""]]
    schedule = "\n".join(
        f"{n}: " + " ".join(map(random.choice, choices)) for n in dict.fromkeys(names)
    )
    print(case.text, schedule, sep="\n")
    expected = Formula(case.text).evaluate(case.inputs, case.extents)
    results = driver.run(backend, case.text, case.inputs, case.extents, schedule=schedule)
    check({name: results[name] for name in expected}, expected)


@pytest.mark.seeds(8, 2)
def test_a_derivative_equals_the_interpreter(backend, seed, tmp_path):
    """It is given nothing that the forward pass saved, as it is in test_clients.py."""
    reference, mode = telling_reference(seed, backend), MODES[seed % 4 == 2]
    derivative = derivative_of(reference.case, mode, reference.seeds[mode])
    expected = {derivative.prefix + name: x for name, x in reference.expected(mode).items()}
    compare(backend, derivative.case, expected, seed, tmp_path)


def test_what_calls_a_maths_library(backend, tmp_path):
    text, x = "y[i] = sin(x[i]) ** cos(x[i])", np.linspace(0.5, 3, 9)
    if backend == "cuda":
        assemble(driver.sources(backend, text, {"x": x}), tmp_path)
    else:
        check(driver.run(backend, text, {"x": x}), Formula(text).evaluate({"x": x}))

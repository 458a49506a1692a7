"""Random formulas and their derivatives in both modes, through PyTorch, JAX and named kernels.

The frameworks draw the same cases, so that they share compiles through the cache.
"""

import ctypes
import functools
from pathlib import Path

import numpy as np
import pytest
import segfold
import torch
from derivatives import telling_reference
from interpreter import Formula, check
from scalars import FLOATS

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@functools.cache
def reference_of(seed, backend):
    """First come dense layers of 17 and 16, a sum under an extreme of 1,025, and attention."""
    return telling_reference({0: 133, 1: 407, 2: 19}.get(seed, seed), backend)


def check_modes(reference, array, numpy, vjp, jvp):
    """`vjp` and `jvp` are JAX's, but that both take a tuple of primals."""
    case, seeds = reference.case, reference.seeds
    print(case.text)
    formula = segfold.Formula(case.text, extents=case.extents)
    inputs = {name: array(x) for name, x in case.inputs.items()}

    def function(*moving):
        results = formula(**inputs | dict(zip(reference.names, moving, strict=True)))
        results = results if isinstance(results, tuple) else (results,)
        named = dict(zip(reference.results, results, strict=True))
        return tuple(named[name] for name in seeds["gradient"])

    def compare(arrays, expected):
        return check(dict(zip(expected, map(numpy, arrays), strict=True)), expected)

    primals = tuple(inputs[name] for name in reference.names)
    floats = {name: reference.results[name] for name in seeds["gradient"]}
    results, pull_back = vjp(function, primals)
    compare(results, floats)
    compare(pull_back((*map(array, seeds["gradient"].values()),)), reference.expected("gradient"))
    results, tangents = jvp(function, primals, (*map(array, seeds["tangent"].values()),))
    compare(results, floats)
    compare(tangents, reference.expected("tangent"))


@pytest.mark.seeds(3, 2)
def test_through_pytorch(backend, seed):
    # As bytes, because the two have no bfloat16 in common.
    def array(x):
        tensor = torch.empty(x.shape, dtype=getattr(torch, x.dtype.name))
        tensor.view(-1).view(torch.uint8).copy_(torch.tensor(x.reshape(-1).view("uint8")))
        return tensor

    def numpy(tensor):
        flat = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.detach().reshape(-1))
        kind = str(tensor.dtype).removeprefix("torch.")
        return flat.view(torch.uint8).numpy().view(kind).reshape(tensor.shape)

    def vjp(function, primals):
        leaves = [x.clone().requires_grad_() for x in primals]
        results = function(*leaves)

        def pull_back(seeds):
            pairs = [pair for pair in zip(results, seeds, strict=True) if pair[0].requires_grad]
            outputs, seeds = zip(*pairs, strict=True)
            return torch.autograd.grad(outputs, leaves, seeds, materialize_grads=True)

        return results, pull_back

    check_modes(reference_of(seed, backend), array, numpy, vjp, torch.func.jvp)


@pytest.mark.seeds(3)
def test_through_jax(seed):
    import jax

    def vjp(function, primals):
        return jax.vjp(jax.jit(function) if seed % 2 else function, *primals)

    with jax.enable_x64(True):
        check_modes(reference_of(seed, "cpu"), jax.numpy.array, np.array, vjp, jax.jvp)


def call(kernel, function, arrays, extents):
    """`function` is a part of the manifest."""
    from kernel import tensor

    def argument(name):
        if name not in arrays:
            return extents[name.removesuffix("_extent")]
        is_bfloat = arrays[name].dtype.name == "bfloat16"
        described = tensor(arrays[name].view("float16") if is_bfloat else arrays[name], "cpu")
        described.dtype[0] += 2 * is_bfloat
        return ctypes.byref(described)

    kernel(*[argument(parameter["name"]) for parameter in function["parameters"]])


def build(name, text, inputs, extents, *flags):
    from kernel import Kernel

    Path(f"{name}.fold").write_text(text)
    formula = Formula(text)
    known = formula.extents({name: inputs[name].shape for name in formula.inputs}, extents)
    fixed = {axis: known[axis] for axis in formula.axes & set("fgh")} | extents
    types = ",".join(f"{each}={inputs[each].dtype.name}" for each in formula.inputs)
    flags += tuple(f"--extents={axis}={count}" for axis, count in fixed.items())
    return Kernel(f"{name}.fold --type {types}", *flags, name=name)


def blanks(results, prefix=""):
    return {prefix + name: np.full(x.values.shape, 7, x.type) for name, x in results.items()}


@pytest.mark.seeds(2)
def test_through_named_kernels(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reference = reference_of(seed, "cpu")
    case, names, seeds = reference.case, reference.names, reference.seeds
    kernel = build("k", case.text, case.inputs, case.extents, "--gradient=" + ",".join(names))
    results = blanks(reference.results)
    call(kernel, kernel.manifest, case.inputs | results, case.extents)
    check(results, reference.results)

    expected = {"d_" + name: x for name, x in reference.expected("gradient").items()}
    given, gradients = {"d_" + name: x for name, x in seeds["gradient"].items()}, blanks(expected)
    kernel.name = "k_backward"
    call(kernel, kernel.manifest["backward"], case.inputs | results | given | gradients, {})
    check(gradients, expected)

    # A printed tangent has the types that its text gives it.
    text = str(segfold.Formula(case.text).tangent(*names))
    inputs = case.inputs | {"t_" + name: x for name, x in seeds["tangent"].items()}
    kernel = build("t", text, inputs, case.extents)
    printed = Formula(text).evaluate(inputs, case.extents)
    tangents = blanks(printed)
    call(kernel, kernel.manifest, inputs | tangents, case.extents)
    check(tangents, printed)
    for name, x in reference.expected("tangent").items():
        check({name: tangents["t_" + name].astype(x.type)}, {name: x})
        assert printed["t_" + name].type in FLOATS or not x.values.any()


def test_a_named_kernel_may_narrow_a_total(tmp_path, monkeypatch):
    from kernel import Kernel

    monkeypatch.chdir(tmp_path)
    Path("k.fold").write_text("a = sum(x[i]); b = sum(x[i]); c = prod(x[i]); return a, b, c")
    results = [np.zeros((), kind) for kind in ("int64", "int8", "int16")]
    Kernel("k.fold --type int8,b=int8,c=int16")(np.int8([100, 100, 101]), *results)
    assert [x.item() for x in results] == [301, 45, 1010000 % 2**16]

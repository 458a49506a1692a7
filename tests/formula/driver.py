"""The product's side: its front end, and formulas compiled and run on a backend."""

import ctypes as c
import functools
import os
from typing import NamedTuple

import ml_dtypes  # noqa: F401  It tells NumPy of bfloat16.
import numpy as np

BACKENDS = ("baseline", "avx2", "avx512", "cuda", "opencl")
GPUS = ("cuda", "opencl")


class MistakeError(Exception):
    """The formula is wrong."""


class RefusalError(Exception):
    """The call is wrong."""


class Source(c.Structure):
    _fields_ = (
        ("text", c.c_char_p),
        ("size", c.c_size_t),
        ("origin", c.c_uint8),
        ("reducers", c.c_char_p),
        ("types", c.c_char_p),
        ("steps", c.c_char_p),
    )


class Array(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("type", c.c_char_p),
        ("rank", c.c_int32),
        ("shape", c.POINTER(c.c_int64)),
        ("data", c.c_void_p),
    )


Deliver = c.CFUNCTYPE(None, c.POINTER(Array))


class Job(c.Structure):
    _fields_ = (
        ("source", Source),
        ("worker", c.c_char_p),
        ("halide", c.c_char_p),
        ("extents", c.c_char_p),
        ("arrays", c.POINTER(Array)),
        ("count", c.c_int32),
        ("threads", c.c_int32),
        ("schedule", c.c_char_p),
        ("backend", c.c_uint8),
        ("edge", c.c_uint8),
        ("validate", c.c_bool),
        ("is_strict", c.c_bool),
        ("deliver", Deliver),
    )


class Printed(str):
    """A text that the product made, which a user's limits do not bind."""


class Derived(str):
    """A formula's text, which stands for what these steps make of it."""

    steps = ()


class Count(NamedTuple):
    nodes: int
    operations: float
    tensors: list  # each one's elements, how it is held, and its name


@functools.cache
def library():
    loaded = c.CDLL(os.environ["SEGFOLD_FORMULA_DRIVER"])
    loaded.formula_answer.restype = c.c_char_p
    return loaded


def ask(function, subject, *arguments):
    status = getattr(library(), "formula_" + function)(c.byref(subject), *arguments)
    answer = library().formula_answer().decode()
    if status:
        raise (MistakeError, RefusalError, RuntimeError)[status - 1](answer)
    return answer


def words(items):
    return " ".join(map(str, items)).encode()


def source(text, types=None, reducers=()):
    """`types` has a type's name for each input's."""
    data = text if isinstance(text, bytes) else text.encode()
    ordered = [types[name] for name in inputs_of(text)] if types else []
    steps = "\n".join(getattr(text, "steps", ())).encode()
    is_printed = isinstance(text, Printed)
    return Source(data, len(data), is_printed, words(reducers), words(ordered), steps)


def pairs(extents):
    return words(word for pair in (extents or {}).items() for word in pair)


def printed(text, reducers=()):
    return Printed(ask("print", source(text, reducers=reducers)))


def inputs_of(text):
    return ask("inputs", source(text)).split()


def results_of(text):
    return ask("results", source(text)).split()


def types_of(text, types):
    found = ask("types", source(text, types)).split()
    return dict(zip(found[::2], found[1::2], strict=True))


def worth_saving(text, types, names):
    return ask("worth_saving", source(text, types), words(names)).split()


def count(text, types, extents):
    """What one call would do. Nothing is compiled."""
    first, *lines = ask("count", source(text, types), pairs(extents)).splitlines()
    nodes, operations = first.split()
    tensors = [line.split(maxsplit=2) for line in lines]
    return Count(int(nodes), float(operations), [(int(n), *rest) for n, *rest in tensors])


def derived(text, *step):
    result = Derived(text)
    result.steps = (*getattr(text, "steps", ()), " ".join(step))
    return result


def gradient(text, names, saved=()):
    return derived(text, "gradient", *names, *(["/ * /", *saved] if saved else []))


def tangent(text, names):
    return derived(text, "tangent", *names)


def best_cpu():
    features = np._core._multiarray_umath.__cpu_features__
    return "avx2" if features["AVX2"] and features["FMA3"] else "baseline"


def submit(function, backend, text, inputs, extents=None, *, knobs=None, schedule="", **options):
    names = inputs_of(text)
    names += [name for name in inputs if "." in name and name.split(".")[0] in names]
    dense = {name: np.asarray(inputs[name], order="C") for name in names}
    arrays = [
        Array(
            name.encode(),
            x.dtype.name.encode(),
            x.ndim,
            x.ctypes.shape_as(c.c_int64),
            x.ctypes.data,
        )
        for name, x in dense.items()
    ]
    results = {}

    def deliver(pointer):
        array = pointer.contents
        result = np.empty(array.shape[: array.rank], array.type.decode())
        c.memmove(result.ctypes.data, array.data, result.nbytes)
        results[array.name.decode()] = result

    job = Job(
        source=source(text, {name: x.dtype.name for name, x in dense.items()}),
        worker=os.environb[b"SEGFOLD_FORMULA_WORKER"],
        halide=os.environb[b"SEGFOLD_HALIDE_LIBRARIES"],
        extents=pairs(extents),
        arrays=(Array * len(arrays))(*arrays),
        count=len(arrays),
        schedule="\n".join([*[f"{k}={v}" for k, v in (knobs or {}).items()], schedule]).encode(),
        backend=BACKENDS.index(best_cpu() if backend == "cpu" else backend),
        deliver=Deliver(deliver),
        **options,
    )
    return ask(function, job), results


def run(backend, text, inputs, extents=None, **options):
    """The results by name. `backend` is "cpu" or one of BACKENDS.

    An id's groups are the inputs "ID.order" and "ID.offsets". The options are `knobs`, `schedule`,
    `is_strict`, `threads`, `validate` and `edge`, which is 1 for guard pages before the tensors,
    and 0 for after them.
    """
    return submit("run", backend, text, inputs, extents, **options)[1]


def explain(backend, text, inputs, extents=None, **options):
    return submit("run", backend, text, inputs, extents, **options)[0]


def sources(backend, text, inputs, extents=None, **options):
    """The PTX or OpenCL C of each kernel. It needs no device."""
    return submit("sources", backend, text, inputs, extents, **options)[0].split("\f")[:-1]

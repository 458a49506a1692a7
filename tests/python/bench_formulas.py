"""Times formulas that say what a stock operator does against it, and a formula's first call."""

import functools
import os
import subprocess
import sys
import tempfile
import timeit

import numpy as np
import segfold
from segfold import Formula, Segments

M = 2**20
FIRST_CALL = """
import time, numpy as np, segfold
start = time.perf_counter()
ids, x = np.arange(9, dtype="int32"), np.ones((9, 64), "float32")
if {attention}:
    f = segfold.Formula('''
score[e, h] = leaky_relu(a[src[e], h] + b[dst[e], h], 0.2)
out[dst[e], h, d] = sum(softmax(score[e, h], within=dst[e]) * v[src[e], h, d])''')
    inputs = dict(a=x[:, :4], b=x[:, :4], v=x.reshape(9, 4, 16), src=ids, dst=ids)
    f.gradient("a", "b", "v")(d_out=f(**inputs), **inputs)
else:
    f = segfold.Formula("out[dst[e], f] = sum(w[e] * x[src[e], f])")
    f(x=x, w=x[:, 0], src=ids, dst=ids)
print(time.perf_counter() - start)
"""


def pairs():
    random = np.random.default_rng(0)
    for shape, segments in (((8 * M,), 1024), ((2 * M, 8), 1000), ((M // 2, 64), 65536)):
        x = random.standard_normal(shape, np.float32)
        ids = random.integers(segments, size=shape[0], dtype=np.int32)
        ordered = np.sort(ids)
        f = ", f" * (len(shape) - 1)
        for name in ("sum", "max", "mean", "prod"):
            formula = Formula(f"y[ids[i]{f}] = {name}(x[i{f}])", extents={"ids": segments})
            for kind, given, stock, plain in (
                ("unsorted", ids, "unsorted_segment", ids),
                ("sorted", ordered, "unsorted_segment", ordered),
                ("Segments", Segments(ids), "unsorted_segment", ids),
                ("sorted Segments", Segments(ordered), "segment", ordered),
            ):
                yield (
                    f"{name} of {list(shape)} into {segments}, {kind}",
                    functools.partial(formula, x=x, ids=given),
                    functools.partial(getattr(segfold, f"{stock}_{name}"), x, plain, segments),
                )
    a, b = random.integers(3, size=(2, 8 * M), dtype=np.int32)
    count = Formula("n = sum(a[i] == b[i])")
    yield "equal_count", lambda: count(a=a, b=b), lambda: segfold.equal_count(a, b)
    flags = np.zeros((8192, 8192), bool)
    for left, axis in (("", None), ("[i]", 1), ("[j]", 0)):
        yield (
            f"any, axis {axis}",
            functools.partial(Formula(f"y{left} = any(x[i, j])"), x=flags),
            functools.partial(segfold.reduce_any, flags, axis),
        )


def main():
    for name, *calls in pairs():
        rounds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(10)]
        formula, stock = np.min(rounds, axis=0)
        print(f"{name:55}{1000 * formula:8.2f} ms{formula / stock:6.2f} of stock", flush=True)
    for attention, name in enumerate(("one statement", "attention with its gradient")):
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", FIRST_CALL.format(attention=attention)]
            environment = os.environ | {"SEGFOLD_CACHE_DIR": cache}
            cold, warm = (float(subprocess.check_output(command, env=environment)) for _ in "ab")
        print(f"{name}: {cold:.2f} s to compile, {1000 * warm:.0f} ms from the cache")


if __name__ == "__main__":
    main()

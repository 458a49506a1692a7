"""Formulas as named kernels. The language itself is tested in tests/formula."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from kernel import INCLUDES, OPENCL, SOURCE, CallError, Kernel, build, reduce_by_id, refusal
from numpy.testing import assert_allclose, assert_array_equal

CONV = "out[dst[e], f] = sum(w[e] * x[src[e], f])"
NODES, EDGES = 40, 700


@pytest.fixture(autouse=True)
def _conv(_own_folder):
    Path("conv.fold").write_text(CONV)


@pytest.fixture
def graph(random):
    """In the order of the kernel's parameters: dst, w, x and src. Some edges are padding."""
    dst, src = random.integers(-1, NODES - 2, (2, EDGES), dtype="int32")
    return dst, *(random.normal(size=s).astype("float32") for s in (EDGES, (NODES, 8))), src


def convolve(dst, w, x, src):
    return reduce_by_id(np.sum, w[:, None] * x[src], np.where(src < 0, -1, dst), NODES, 0)


def group(ids):
    order = np.argsort(np.where(ids < 0, NODES, ids), kind="stable").astype("int32")
    return order, np.cumsum([0, *np.bincount(ids[ids >= 0], minlength=NODES)], dtype="int32")


def names(function):
    return [parameter["name"] for parameter in function["parameters"]]


@pytest.mark.parametrize("target", ["", OPENCL])
def test_forward_and_backward(graph, random, target):
    kernel = Kernel(f"conv.fold --type float32 --extents f=8 --gradient x,w {target}")
    assert names(kernel.manifest)[:5] == ["dst", "w", "x", "src", "out"]
    assert names(kernel.manifest["backward"])[4:8] == ["out", "d_out", "d_x", "d_w"]
    assert (kernel.manifest["formula"], kernel.manifest["extents"]) == (CONV, {"f": 8})
    dst, w, x, src = graph
    out = np.full((8, NODES), np.nan, "float32").T
    kernel(*graph, out)
    assert_allclose(out, convolve(*graph), atol=1e-5)

    d_out = random.normal(size=out.shape).astype("float32")
    d_x, d_w = np.full_like(x, np.nan), np.full_like(w, np.nan)
    arguments = (*graph, out, d_out, d_x, d_w)
    kernel.name = "k_backward"
    size = kernel.workspace_size(*arguments)
    kernel.with_workspace(size, *arguments)
    assert_allclose(d_x, convolve(src, w, d_out, dst), atol=1e-5)
    assert_allclose(d_w, (d_out[dst] * x[src]).sum(1) * (dst >= 0) * (src >= 0), atol=1e-5)
    with pytest.raises(CallError, match="workspace"):
        kernel.with_workspace(size - 1, *arguments)
    # The gradient reads nothing of `out`, which is checked all the same.
    with pytest.raises(CallError, match=r"^1 k_backward: axis f is 8 in the extents but 7 in out"):
        kernel(*graph, out[:, :7], d_out, d_x, d_w)


def test_a_gradient_that_reads_half_results_and_positions(random):
    Path("top.fold").write_text(
        "top[ids[i]] = max(x[i])\nat = argmin(x[i])\nsoft[i] = exp(x[i])\nreturn top, at, soft"
    )
    kernel = Kernel("top.fold --type float16,ids=int64 --gradient x")
    assert names(kernel.manifest["backward"])[5:] == ["d_top", "d_soft", "d_x"]
    ids, x = np.array([0, 1, 0, 1]), np.array([1, -2, 1, 0], "float16")
    results = np.zeros(2, "float16"), np.zeros((), "int32"), np.zeros(4, "float16")
    kernel(ids, x, *results)
    assert (results[0].tolist(), results[1]) == ([1, 0], 1)
    d_x = np.zeros_like(x)
    kernel.name = "k_backward"
    kernel(ids, x, *results, np.array([4, 8], "float16"), np.ones(4, "float16"), d_x)
    assert_allclose(d_x, np.exp(x) + np.array([2, 0, 2, 8]), rtol=2e-3)


def test_a_gradient_adds_in_the_order_that_its_formula_was_tuned_to(random):
    Path("best.fold").write_text("total[ids[i]] = sum(x[i])\nbest = max(total[s])")
    kernel = Kernel("best.fold --type float32 --extents ids=2 --gradient x --variant chunk=16")
    ids = np.arange(1800, dtype="int32") % 2
    x, best = (random.random(1800) + ids).astype("float32"), np.zeros((), "float32")
    kernel(ids, x, best)
    kernel.name, d_x = "k_backward", np.zeros_like(x)
    kernel(ids, x, best, np.ones((), "float32"), d_x)
    assert_array_equal(d_x, ids)


def test_ids_that_come_grouped_and_wrong_calls(graph):
    targets = "x86-64-linux,x86-64-linux-avx2,x86-64-linux-avx512"
    kernel = Kernel(f"conv.fold --type float32 --grouped dst --threads ? --target {targets}")
    assert names(kernel.manifest) == [
        "dst",
        "dst_order",
        "dst_offsets",
        "w",
        "x",
        "src",
        "out",
        "threads",
    ]
    assert len(kernel.manifest["schedule"]) == 3
    dst, w, x, src = graph
    order, offsets = group(dst)
    kept = order[: offsets[-1]]
    calls = [
        (dst, None, None, w, x, src),
        (dst, order, offsets, w, x, src),
        (dst[kept], None, offsets, w[kept], x, src[kept]),
        (dst[order], None, offsets, w[order], x, src[order]),
    ]
    outs = np.full((4, NODES, 8), np.nan, "float32")
    for call, out in zip(calls, outs, strict=True):
        kernel(*call, out, 1)
        assert_allclose(out, convolve(*graph), atol=1e-5)
    sizes = [kernel.workspace_size(*call, out, 1) for call in calls]
    assert sizes[1] < sizes[0] - 4 * EDGES

    for call, message in [
        ((dst, order, None, w, x, src), "1 k: dst has an order, but its offsets are null"),
        ((dst, order, offsets[1:], w, x, src), "the range of dst is 40 in .* but 39 in"),
        ((dst, None, offsets, w, x, src), "3 k: dst has offsets and no order"),
        ((np.sort(dst), None, offsets, w, x, src), "dst has offsets and no order"),
        ((np.sort(dst), None, group(abs(dst))[1], w, x, src), "but position 0 holds -1"),
        ((src, order, offsets, w, x, src), "dst must be the ids that its order and offsets"),
        ((np.where(dst < 0, NODES, dst), order, offsets, w, x, src), "dst must be below 40"),
        ((dst, None, None, None, x, src), "w is null"),
        ((dst, None, None, w[1:], x, src), "axis e is 700 in dst but 699 in w"),
        ((dst, None, None, w, x[0], src), "x must have rank 2"),
        ((dst, None, None, w, x.astype("float64"), src), "x must .*float32"),
        ((dst, None, None, w, x[:9], src), "src must be below 9"),
        ((dst, None, None, w, out, src), "out overlaps x"),
    ]:
        with pytest.raises(CallError, match=message):
            kernel(*call, out, 1)


def test_an_extent_that_no_tensor_shows_is_a_parameter():
    Path("share.fold").write_text("all[ids[i]] = sum(x[i])\nout[i] = x[i] / all[ids[i]]")
    kernel = Kernel("share.fold --type float64 --drop-large-ids=?")
    assert names(kernel.manifest) == ["ids", "x", "out", "ids_extent", "drop_large_ids"]
    ids, x, out = np.array([0, 2, 0], "int32"), np.array([1.0, 5, 3]), np.zeros(3)
    kernel(ids, x, out, 3, 0)
    assert out.tolist() == [0.25, 1, 0.75]
    kernel(ids, x, out, 2, 1)
    assert out.tolist() == [0.25, 0, 0.75]
    for extent, message in [(2, "ids must be below 2"), (-1, "at least 0"), (1 << 31, "limit")]:
        with pytest.raises(CallError, match=message):
            kernel(ids, x, out, extent, 0)


def test_reducers_of_the_users_own(random):
    Path("own.fold").write_text(
        "a[ids[i], f] = spread(x[i, f], where=keep[i], empty=-1)\nb = squares(n[i])\nreturn a, b"
    )
    examples = SOURCE / "examples/named"
    kernel = Kernel(
        "own.fold --type float32,keep=bool,n=int64 --extents f=5 --depfile k.d",
        f"--reducer=spread={examples}/variance.cpp",
        f"--reducer=squares={examples}/sumsq.cpp",
    )
    assert all(name in Path("k.d").read_text() for name in ("variance.cpp", "sumsq.cpp"))
    ids, n = random.integers(0, 3, 5000, dtype="int32"), np.arange(5000)
    x, keep = random.normal(size=(5000, 5)).astype("float32"), random.random(5000) < 0.5
    a, b = np.zeros((4, 5), "float32"), np.zeros((), "int64")
    kernel(ids, x, keep, n, a, b)
    assert_allclose(a, reduce_by_id(np.var, x[keep], ids[keep], 4, -1), rtol=1e-4)
    assert b == (n * n).sum()


def test_a_formula_stays_text():
    """However it was saved and whatever its names and comments say, the kernel is the same."""
    formula = "EOF[bytes[for_]] = sum(self[for_] * int[for_] + out[for_] + NULL * p0)\n"
    comment = '# */ MARKER "); $(touch a) `touch b` {0} %n ??/ \\\n'
    saved = (comment + formula).replace(" ", "\t").replace("\n", "\r\n")
    path = Path("it's $(touch c); \"*/ MARKER.fold")
    path.parent.mkdir()
    path.write_text("\ufeff" + saved, newline="")
    Path("clean.fold").write_text(formula)

    flags = "--type float32 --gradient self,int --emit stmt,assembly"
    build(f"clean.fold {flags}")
    made = ["libk.a", "k.h", "k.hpp", "k.json", "k.stmt", "k.s"]
    clean = [Path(name).read_bytes() for name in made]
    kernel = Kernel(flags, path)
    assert [Path(name).read_bytes() for name in made] == clean
    assert not any(b"MARKER" in contents for contents in clean)
    assert not any(Path(name).exists() for name in "abc")

    assert not re.search(r"\b(self|for_|EOF|NULL)\b", Path("k.s").read_text())
    members = re.findall(r"> (\w+);", Path("k.hpp").read_text())[:7]
    assert members == ["bytes", "EOF_", "int_", "NULL_", "out", "p0", "self"]
    for compiler, header in [(["cc", "-xc", "-std=c99"], "k.h"), (["c++", "-xc++"], "k.hpp")]:
        Path("user").write_text(f'#define self 1 +\n#include "{header}"\nint two = self 1;\n')
        strict = ["-pedantic", "-Wall", "-Werror", "-fsyntax-only"]
        strict += ["-include", "stdio.h", "-include", "segfold/segfold.h"]
        subprocess.run([*compiler, *strict, *INCLUDES, "user"], check=True)

    x, one, out = np.array([1, 2, 3], "float32"), np.ones((), "float32"), np.zeros(2, "float32")
    kernel(np.array([1, 0, 1], "int32"), x, x, x, one, one, out)
    assert_array_equal(out, [7, 16])


def run(source, compiler="c++"):
    """What the program prints, or None if it does not compile."""
    path = Path("main.cpp" if compiler == "c++" else "main.c")
    path.write_text(source)
    flags = ["-std=c++20" if compiler == "c++" else "-std=c99", "-Wall", "-Wextra", "-Werror"]
    link = json.loads(Path("k.json").read_text())["link"].split()
    if subprocess.run([compiler, *flags, *INCLUDES, path, "-L.", *link, "-o", "main"]).returncode:
        return None
    return subprocess.check_output(["./main"], text=True)


BY_NAME = """#include <cstdio>
#include "k.hpp"
int main() {
  const std::vector<float> a = {10}, b = {1};
  std::vector<float> y(1);
  segfold::kernels::k({%s});
  std::printf("%%g", y[0]);
}
"""
IN_C = """#include <stdio.h>
#include "k.h"
int main(void) {
  float v[] = {10, 1, 2, 0};
  int64_t one = 1;
  DLTensor t[4];
  for (int i = 0; i < 4; ++i) t[i] = (DLTensor){v + i, {kDLCPU, 0}, i != 2, {2, 32, 1}, &one, 0, 0};
  const segfold_status status = k_named(&(k_arguments){.y = t + 3, .c = t + 2, .b = t + 1, .a = t});
  printf("%g", v[3] + status);
}
"""


def test_arguments_by_name_do_not_follow_the_formulas_order():
    for text in ("y[i] = a[i] - c * b[i]", "y[i] = -c * b[i] + a[i]"):
        Path("k.fold").write_text(text)
        build("k.fold --type float32")
        assert run(BY_NAME % ".a = a, .b = b, .c = 2, .y = y") == run(IN_C, "cc") == "8"
    for wrong in (
        ".b = b, .a = a, .c = 2, .y = y",
        ".a = a, .c = 2, .y = y",
        ".a = a, .b = b, .c = 2, .y = a",
        ".a = std::vector<double>{1}, .b = b, .c = 2, .y = y",
    ):
        assert run(BY_NAME % wrong) is None


@pytest.mark.parametrize("target", ["", OPENCL])
def test_offsets_need_no_ids(graph, random, target):
    kernel = Kernel(f"conv.fold --type float32 --grouped dst --gradient x,w {target}")
    _, w, x, src = graph
    dst = np.sort(random.integers(1, NODES - 2, EDGES, dtype="int32"))
    offsets, out = group(dst)[1], np.zeros_like(x)
    for kind in ("int32", "uint32", "int64", "uint64"):
        out[:] = np.nan
        kernel(None, None, offsets.astype(kind), w, x, src, out)
        assert_allclose(out, convolve(dst, w, x, src), atol=1e-5)
    for wrong, message in [(offsets[::-1], "not decrease"), (offsets.clip(1), "run from 0 to the")]:
        if target == "":
            with pytest.raises(CallError, match=message):
                kernel(None, None, wrong.astype("int64"), w, x, src, out)

    kernel.name, d_x, d_w = "k_backward", np.zeros_like(x), np.zeros_like(w)
    kernel(None, None, offsets, w, x, src, out, x, d_x, d_w)
    assert_allclose(d_x, convolve(src, w, x, dst), atol=1e-5)
    assert_allclose(d_w, (x[dst] * x[src]).sum(1) * (src >= 0), atol=1e-5)


def test_the_listing_follows_the_schedule_in_the_formulas_names():
    Path("own").write_text("out: gather prefetch=5")
    manifest = build("conv.fold --type float32 --extents f=16 --schedule own --emit stmt")
    assert manifest["chosen_by"] == "--schedule"
    listing = Path("k.stmt").read_text()
    assert re.findall("^## (.*)", listing, re.M) == [
        "out: stored gather accumulators=8 prefetch=5 chunk=1024"
    ]
    assert re.search(
        r"for \(out.s0.segment.*for \(partial.s1.e,.* \bsrc\[",
        listing.replace("(src", " src"),
        re.S,
    )
    assert not re.search(r"\bin_\d|pack", listing)


def test_a_schedule_for_another_gradient_is_refused():
    Path("own").write_text("gradient w:\nd_w: prefetch=5")
    said = refusal("conv.fold --type float32 --gradient x --schedule own")
    assert "heading is 'gradient x:'" in said


def test_knobs_can_be_forced():
    manifest = build("conv.fold --type float32 --variant chunk=64")
    assert (manifest["schedule"][0]["knobs"], manifest["chosen_by"]) == ("chunk=64", "--variant")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("absent.fold --type float32", "absent.fold: cannot read: No such file"),
        ("./ --type float32", "cannot read: Is a directory"),
        ("/dev/zero --type float32", "/dev/zero: "),
        ("conv.fold --type w=float32", "--type must give the type of x"),
        ("conv.fold --type float32,y=int8", "no input 'y'; its inputs are dst, w, x, src"),
        ("conv.fold --type float32,int8", "expected INPUT=TYPE, but was given 'int8'"),
        ("conv.fold --type float32,dst=float32", "conv.fold: line 1"),
        ("conv.fold --type float32 --extents g=4", "no axis or id called 'g'"),
        ("conv.fold --type float32 --extents f=-1", "f must be from 0 to 2147483647"),
        ("conv.fold --type float32 --extents f=4,f=5", "f is given twice"),
        ("conv.fold --type float32 --extents f", "expected NAME=COUNT"),
        ("conv.fold --type float32 --gradient src", "src is not a float"),
        ("conv.fold --type float32 --gradient x,x", "asked for twice"),
        ("conv.fold --type float32 --gradient out", "no input 'out'"),
        ("conv.fold --type float32 --grouped x", "x is not an id"),
        ("conv.fold --type float32 --shape 4", "does not take --shape; fix an axis"),
        ("conv.fold --type float32 --skip-nan", "does not take --skip-nan"),
        ("conv.fold --type float32 --reducer own.cpp", "expected NAME=FILE.cpp"),
        ("conv.fold --type float32 --variant chunk=3", "chunk must be a power of two"),
        ("segment_sum --type float32 --gradient data", "segment_sum does not take --gradient"),
    ],
)
def test_refuses(flags, message):
    assert message in refusal(flags)
    assert [path.name for path in Path().iterdir()] == ["conv.fold"]


def test_a_file_past_the_limit():
    Path("long.fold").write_text(CONV + "\n" * 10**6)
    assert "64 KiB" in refusal("long.fold --type float32")


def test_a_mistake_is_shown_in_its_file():
    Path("wrong.fold").write_text("# one\nout[i] = x[i] +* 2\n")
    message = refusal("wrong.fold --type float32")
    assert message.startswith("segfold: wrong.fold: line 2, column 16")
    assert re.search(r"^( *)out\[i\] = x\[i\] \+\* 2\n\1 {15}\^", message, re.M)

"""Values and derivatives that are easy to get wrong, with PyTorch driving the CPU or the PTX.

The costs of the last few are counted in test_costs.py.
"""

import math
import re
import resource
from pathlib import Path

import numpy as np
import pytest
import torch
from segfold import Formula, Segments
from torch.func import hessian, jacrev, jvp
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
INF, NAN = math.inf, math.nan


@pytest.fixture(autouse=True)
def _seeded_and_with_a_gibibyte_to_spare():
    torch.manual_seed(0)
    used = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    before = resource.getrlimit(resource.RLIMIT_DATA)
    # The threads of a pool count too.
    spare = 2**30 + 2**25 * torch.get_num_threads()
    resource.setrlimit(resource.RLIMIT_DATA, (used + spare, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


def leaf(values):
    return torch.as_tensor(values, dtype=torch.float32).requires_grad_()


def ids(*values):
    return torch.tensor(values)


def expect(tensor, values, rtol=1e-6):
    wanted = torch.tensor(values, dtype=tensor.dtype)
    assert_close(tensor.detach(), wanted, rtol=rtol, atol=0, equal_nan=True)


def total(results):
    return sum(y.sum() for y in (results if isinstance(results, tuple) else [results]))


def expect_same_step(formula, plain, **inputs):
    """`plain` takes the same inputs, in float64. Its results and gradients are the right ones."""
    steps = []
    for function, kind in [(formula, torch.float32), (plain, torch.float64)]:
        leaves = {
            name: x.to(kind).detach().requires_grad_()
            for name, x in inputs.items()
            if x.is_floating_point()
        }
        results = function(**inputs | leaves)
        results = results if isinstance(results, tuple) else (results,)
        seeds = [torch.linspace(1, 2, y.numel(), dtype=kind).view(y.shape) for y in results]
        steps.append([*results, *torch.autograd.grad(results, [*leaves.values()], seeds)])
    for found, wanted in zip(*steps, strict=True):
        assert_close(found.double(), wanted, rtol=1e-4, atol=1e-5 * wanted.abs().max().item())


def scratch(formula, **inputs):
    return int(re.search(r"scratch: (\d+) bytes", formula.explain(**inputs))[1])


def by_id(rows, k, how):
    index = k.view(-1, *[1] * (rows.dim() - 1)).expand_as(rows)
    blank = rows.new_zeros(k.max() + 1, *rows.shape[1:])
    return blank.scatter_reduce(0, index, rows, how, include_self=False)


# Wrong values.


def test_an_extreme_of_sums_keeps_its_winner():
    formula = Formula("s[e, f] = sum(w[j, f] * (d[e] - mu[j])); y[k[e], f] = max(s[e, f])")
    d, w = leaf([1]), leaf([[0.1] * 17, [0.2] * 17, [0.4] * 17])
    formula(w=w, d=d, mu=leaf([0, 0, 0]), k=ids(0)).sum().backward()
    expect(d.grad, [11.9])

    def plain(w, d, mu, k):
        return by_id((d[:, None] - mu) @ w, k, "amax")

    more = {"w": torch.randn(21, 17), "d": torch.randn(40), "mu": torch.randn(21)}
    expect_same_step(formula, plain, **more, k=torch.arange(40) % 7)


@pytest.mark.parametrize("width", [8, 1025])
def test_and_so_do_a_minimum_and_an_extreme_along_a_row(width):
    formula = Formula(
        """s[e, f] = sum(x[e, j] * w[j, f])
        low[k[e], f] = min(s[e, f] * x[e, 0] + s[e, f])
        high[e] = max(s[e, f])
        return low, high"""
    )

    def plain(x, w, k):
        return by_id(x @ w * (x[:, :1] + 1), k, "amin"), (x @ w).amax(1)

    x, w = torch.randn(6, 3), torch.randn(3, width)
    expect_same_step(formula, plain, x=x, w=w, k=torch.arange(6) % 2)


def test_an_extreme_of_a_multiply_add_keeps_its_winner():
    formula = Formula("out[dst[e]] = max(a[src[e]] * s + b[dst[e]])")
    a = leaf([0.1])
    formula(a=a, s=leaf(10), b=leaf([-1]), src=ids(0), dst=ids(0)).sum().backward()
    expect(a.grad, [10])

    def plain(a, s, b, src, dst):
        return by_id(a[src] * s + b[dst], dst, "amax")

    more = {"a": torch.randn(30), "s": torch.randn(()), "b": torch.randn(50)}
    expect_same_step(
        formula, plain, **more, src=torch.randint(30, [300]), dst=torch.arange(300) % 50
    )


def test_a_derivative_is_not_computed_in_its_factors_types():
    formula = Formula(
        """t[i] = (1 - x[i]) * m[i]
        u[i] = a[i] * n[i] * n[i] - b[i] * flag[i] - b[i] * flag[i]
        v[i] = c[i] ** m[i] + leaky_relu(-c[i], m[i]) + c[i] * half[i] * half[i] / 2 ** 20
        y = sum(t[i]); z = sum(u[i] + v[i])
        return y, z"""
    )
    factors = {
        "m": torch.tensor([1, 0], dtype=torch.uint8),
        "n": torch.tensor([100, -128], dtype=torch.int8),
        "flag": torch.tensor([True, False]),
        "half": torch.tensor([1024, 2048], dtype=torch.float16),
    }

    def function(x, a, b, c):
        return formula(x=x, a=a, b=b, c=c, **factors)

    leaves = tuple(leaf([2, 2]) for _ in range(4))
    gradients = torch.autograd.grad(total(function(*leaves)), leaves)
    expect(torch.stack(gradients), [[-1, 0], [10000, 16384], [-2, 0], [1, 4]])
    expect(torch.stack(jvp(function, leaves, (torch.ones(2),) * 4)[1]), [-1, 26387])


@pytest.mark.parametrize("value", [1, 0.1])
def test_inner_axes_keep_the_error_bound(backend, value):
    """The interpreter has time only for as many as show that 0.1 is added in blocks."""
    formula = Formula("a = mean(x[i, j, c]); b[k[i]] = sum(x[i, j, c]); return a, b")
    x = torch.full((1, 12_000_000 if backend == "cpu" else 50_000, 3), float(value))
    a, b = formula(x=x, k=ids(0))
    expect(torch.stack([a, b[0] / x.numel()]), [value] * 2, 2**-12)


def test_a_count_passes_two_to_the_31(backend):
    count = 50_000 if backend == "cpu" else 200
    a, b = leaf(torch.ones(count)), torch.ones(count)
    y = Formula("y = mean(a[i] * b[j])")(a=a, b=b)
    y.backward()
    expect(y, 1, 2**-12)
    expect(a.grad, [1 / count] * count, 2**-12)


def test_a_derivative_does_not_cancel():
    formula = Formula(
        """a = logsumexp(s[i]); b[k[i]] = logsumexp(t[i])
        c = var(x[j]); d[g[j]] = var(y[j], ddof=1)
        return a, b, c, d"""
    )

    def function(s, t, x, y):
        return formula(s=s, t=t, x=x, y=y, k=ids(0, 1, 1, 1), g=ids(0, 0))

    large = [2**24 - 2, 2**24 - 1]
    leaves = tuple(map(leaf, ([-1e9] * 4, [3e38, 2**24, 2**24, -INF], large, large)))
    wanted = [0.25] * 4, [1, 0.5, 0.5, 0], [-0.5, 0.5], [-1, 1]
    gradients = torch.autograd.grad(total(function(*leaves)), leaves)
    last = tuple(torch.eye(4)[2] if len(x) == 4 else torch.eye(2)[1] for x in leaves)
    expect(torch.cat(gradients), [x for each in wanted for x in each])
    expect(torch.hstack(jvp(function, leaves, last)[1]), [0.25, 0, 0.5, 0.5, 1])


@pytest.mark.parametrize("group", [lambda k: k, lambda k: Segments(k, 2)], ids=["ids", "Segments"])
def test_padding_reaches_only_what_reads_it(group):
    formula = Formula(
        """lost[owner[f]] = sum(q[f]); gained[nb[f]] = sum(q[f])
        twice[f] = 2 * q[f]; most = max(q[f]); flow[f] = q[f] * lost[nb[f]]
        return lost, gained, twice, most, flow"""
    )
    q = leaf([1, 10])
    results = formula(q=q, owner=group(ids(0, 1)), nb=group(ids(1, -1)))
    expect(torch.hstack(results), [1, 10, 0, 1, 2, 20, 10, 10, 0])
    total(results).backward()
    expect(q.grad, [14, 5])


def test_an_integer_power_is_numpys():
    formula = Formula(
        "a[i] = x[i] ** 100; b[i] = x[i] ** p[i]; c[i] = u[i] ** q[i]; return a, b, c"
    )
    x, p = np.int64([3, -3, 2, 7, -1, 5]), np.int64([100, 65, 64, 2**40 + 1, 2**62 + 1, 63])
    u, q = np.uint8([3, 5, 2, 7, 255, 0]), np.uint8([100, 65, 64, 255, 201, 0])
    inputs = {"x": x, "p": p, "u": u, "q": q}
    results = formula(**{name: torch.from_numpy(each) for name, each in inputs.items()})
    for found, wanted in zip(results, [x**100, x**p, u**q], strict=True):
        np.testing.assert_array_equal(found.numpy(), wanted, strict=True)


def test_dividing_by_a_literal_zero_is_no_error():
    formula = Formula(
        """a[i] = x[i] / 0; b[i] = x[i] / -0.0; c[i] = n[i] / (1 - 1); d[i] = x[i] + 1 / 0
        e = sum(x[i] / 0, where=x[i] > 5)
        return a, b, c, d, e"""
    )
    x = leaf([1, -2, 0])
    results = formula(x=x, n=ids(1, -2, 0))
    expect(torch.hstack(results), [INF, -INF, NAN, -INF, INF, NAN, INF, -INF, NAN, *[INF] * 3, 0])
    results[0].sum().backward()
    expect(x.grad, [INF] * 3)


@pytest.mark.parametrize("twice", [lambda f: jacrev(jacrev(f)), hessian], ids=["reverse", "mixed"])
def test_a_product_has_a_hessian(twice):
    formula, k = Formula("y[k[i]] = prod(x[i])"), Segments(ids(0, 0, 0, -1), 1)
    for a, b, c in [(2, 3, 5), (2, 0, 5), (0, 0, 5)]:
        found = twice(lambda x: formula(x=x, k=k)[0])(leaf([a, b, c, NAN]))
        expect(found, [[0, c, b, 0], [c, 0, a, 0], [b, a, 0, 0], [0] * 4])


# Costs that could explode.


def test_two_dense_layers_for_each_edge():
    formula = Formula(
        """hidden[e, h] = sum(x[e, k] * w1[k, h])
        message[e, f] = sum(tanh(hidden[e, h]) * w2[h, f])
        out[dst[e], f] = sum(message[e, f] * x[e, 0])"""
    )

    def plain(x, w1, w2, dst):
        return by_id((x @ w1).tanh() @ w2 * x[:, :1], dst, "sum")

    weights = {"w1": torch.randn(20, 17) / 4, "w2": torch.randn(17, 24)}
    expect_same_step(formula, plain, x=torch.randn(30, 20), **weights, dst=torch.arange(30) % 4)


def test_the_gradient_of_a_constant_subscript(backend):
    """A quadratic one would be 10^12 steps, and on the interpreter 10^9."""
    count = 1_000_000 if backend == "cpu" else 30_000
    x = leaf(torch.arange(count))
    Formula("y[i] = x[i] - x[0]")(x=x).backward(torch.ones(count))
    assert_close(x.grad, torch.cat([torch.tensor([1.0 - count]), torch.ones(count - 1)]))


def test_all_pairs_are_not_stored():
    formula = Formula("d[i, j] = sum((a[i, f] - b[j, f]) ** 2); y[i] = min(d[i, j])")

    def plain(a, b):
        return (a[:, None] - b).square().sum(2).amin(1)

    expect_same_step(formula, plain, a=torch.randn(20, 3), b=torch.randn(30, 3))
    points = torch.zeros(100_000, 3)
    assert scratch(formula, a=points, b=points) < 1000 * len(points)


def test_a_computed_id_with_an_open_range():
    formula = Formula("label[dst[e]] = min(src[e], empty=-1); jump[n] = label[label[n]]")
    assert formula(dst=ids(0, 1, 2), src=ids(1, 2, 0)).tolist() == [2, 0, 1]
    assert formula(dst=ids(0, 0, 1), src=ids(3, 4, 0)).tolist() == [-1, 3, 0, 0]
    chain = Formula("k[i] = x[i] - 1; n[k[i]] = sum(1); sizes[n[j]] = sum(1)")
    assert chain(x=ids(1, 3, 3, 0)).tolist() == [1, 1, 1]


def test_a_long_product_shares_its_parts():
    formula = Formula("y[i] = " + " * ".join(["x[i]"] * 1000))
    expect_same_step(formula, lambda x: x**1000, x=1 + torch.randn(5) / 1000)


def test_nested_functions_share_theirs_to_second_order():
    formula = Formula("y[i] = " + "tanh(" * 40 + "x[i]" + ")" * 40)

    def plain(x):
        for _ in range(40):
            x = x.tanh()
        return x

    def slope(function):
        return lambda x: torch.autograd.grad(function(x=x).sum(), x, create_graph=True)[0]

    expect_same_step(slope(formula), slope(plain), x=torch.randn(5))

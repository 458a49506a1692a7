"""Work and memory, as the compiler counts them. Nothing is compiled, and nothing is timed.

Work is a small multiple of evaluating each statement once. Memory holds nothing of rows by wide
axes, or of all pairs, but where work wins.
"""

import math

import driver
import pytest
from derivatives import floats_of, moving_cases, types_of
from interpreter import Formula
from syntax import name_of, subscripts_of, walk

# Primes, so that a tensor's size shows its axes. No width is as small as a factor allowed below.
ROWS = {"E": 1_000_003, "N": 10_007, "B": 100_003, "K": 2003}
WIDTHS = {"F": 257, "G": 211, "H": 127, "P": 181}
LENGTHS = [
    ROWS | WIDTHS,
    ROWS | {"F": 1031, "G": 1033, "H": 3, "P": 37},
    ROWS | {"F": 67, "G": 17, "H": 7, "P": 5},
    WIDTHS | {"E": 307, "N": 311, "B": 313, "K": 317},
]
E, N, F, G = (LENGTHS[0][letter] for letter in "ENFG")
EXTENTS = {"e": E, "i": E, "j": N, "n": N, "src": N, "dst": N, "f": F, "g": G, "h": 127, "c": 3}
# By the derivative's order.
MOST_WORK, MOST_NODES = (3, 12, 50), (2, 8, 32)
G1, T1 = driver.gradient, driver.tangent
ORDERS = [(), (G1,), (T1,), (G1, G1), (G1, T1), (T1, G1), (T1, T1)]


def derived(text, types, steps):
    """Each step is by every float input. A seed is float32, if `types` does not have it."""
    for step in steps:
        names = [name for name in driver.inputs_of(text) if "float" in types.get(name, "float")]
        text = step(text, names)
    return text, dict.fromkeys(driver.inputs_of(text), "float32") | types


def counted(text, *steps, types=None, extents=EXTENTS):
    formula = Formula(text)
    types = dict.fromkeys(formula.ids.values(), "int32") | (types or {})
    names = [name for name in {*formula.axes, *formula.ids.values()} if name[0] != "_"]
    return driver.count(*derived(text, types, steps), {name: extents[name] for name in names})


def once(text, extents=EXTENTS):
    """With two passes over each input, as a gradient fills as much, and over each result."""
    formula = Formula(text)
    extents = formula.extents({}, extents)
    sizes = [math.prod(formula.shape(name, extents)) for name in formula.inputs + formula.results]
    return formula.operations(extents) + 2 * sum(sizes)


def size_of(text):
    statements = Formula(text).defined.values()
    return sum(len(statement.nodes) + 1 for statement in statements)


def check_work(text, steps, count, extents=EXTENTS):
    # The product of the others takes some twenty operations for an element.
    most = MOST_WORK[len(steps)] * (2 if steps and "prod(" in text else 1)
    assert count.operations <= most * once(text, extents), steps
    assert count.nodes <= MOST_NODES[len(steps)] * size_of(text), steps


def scratch_of(count, kinds=("stored", "forced", "kept")):
    return [(size, name) for size, kind, name in count.tensors if kind in kinds]


def exempt_sizes(formula, extents):
    """What is filled through an id, in the formula or a gradient; a product's scan; a sum over a
    third axis that is no larger than an input beside it; a result's like; and a tensor's ids,
    joined. LEAN below has no such exceptions."""
    yield from (math.prod(formula.shape(name, extents)) for name in formula.results)
    for statement in formula.defined.values():
        axes = formula.axes_in(statement.names)
        keys = [node for node in subscripts_of(statement.left) if node in statement.ids]
        has_third = statement.reducer and (len(axes) > 2 or len(keys) > 1)
        for node in statement.names:
            ids = [part for part in subscripts_of(node) if part in statement.ids]
            yield math.prod(extents[axis] for axis in formula.axes_in(walk(ids)))
            is_input = name_of(node) in formula.inputs
            if any(part in statement.ids for part in subscripts_of(node)) or (
                has_third and is_input
            ):
                yield math.prod(formula.shape(name_of(node), extents))
        if statement.reducer in ("prod", "prod_others"):
            yield math.prod(extents[axis] for axis in formula.axes_in(statement.names))


def sized_case(seed):
    """One whose extents all have names, which a subscript that is only a number does not give."""
    for case in moving_cases(
        seed, smooth=True, statements=1 + seed % 3, others=False, motif=True, lean=True
    ):
        lengths = LENGTHS[seed % len(LENGTHS)]
        extents = {name: lengths[letter] for name, letter in case.lengths.items()}
        formula = Formula(case.text)
        known = formula.extents({}, extents)
        dimensions = [(name, k) for name, x in case.inputs.items() for k in range(x.ndim)]
        if all(key in known for key in dimensions) and set(formula.ids) <= set(known):
            return case, lengths, extents


@pytest.mark.seeds(84)
def test_work_and_memory_of_random_formulas_and_their_derivatives(seed):
    case, lengths, extents = sized_case(seed)
    print(case.text, extents, floats_of(case))
    formula, types = Formula(case.text), types_of(case)
    exempt = list(exempt_sizes(formula, formula.extents({}, extents)))
    pairs = [lengths["E"] * lengths[other] for other in "ENKFG"] + [lengths["N"] ** 2]
    pairs = [pair for pair in pairs if all(size % pair for size in exempt)]
    for steps in ORDERS:
        count = counted(case.text, *steps, types=types, extents=extents)
        check_work(case.text, steps, count, extents)
        for size, name in scratch_of(count, ["stored", "kept"]):
            assert all(size % pair for pair in pairs), (name, size, steps)


# None of these needs anything of rows by wide axes, or of all pairs, at any order.
LEAN = {
    "two dense layers for each edge": """
hidden[e, g] = sum(x[e, f] * w1[f, g])
message[e, h] = sum(tanh(hidden[e, g]) * w2[g, h])
out[dst[e], h] = sum(message[e, h] * v[src[e], h])""",
    "three, and a sum of all": """
a[e, g] = sum(x[e, f] * w1[f, g])
b[e, h] = sum(silu(a[e, g]) * w2[g, h])
d[e, f] = sum(silu(b[e, h]) * w3[h, f])
loss = mean((d[e, f] - x[e, f]) ** 2)""",
    "a norm for each row, used across it": """
r[e] = sum(x[src[e], f] ** 2)
out[dst[e], f] = sum(x[src[e], f] * rsqrt(r[e]))""",
    "a total, used by each row": "t = sum(exp(x[i])); y[i] = x[i] / t",
    "a constant subscript": "y[i] = x[i] - x[0]",
    "a constant row": "y[i, f] = x[i, f] * x[0, f] + x[i, 1] + x[2, 3]",
    "a constant in an id": "y[e] = x[src[e]] - x[src[0]]",
    "the nearest of all pairs": "d[i, j] = sum((a[i, c] - b[j, c]) ** 2); y[i] = min(d[i, j])",
    "a kernel sum over pairs": """
d[i, j] = sum((a[i, c] - b[j, c]) ** 2)
y[i] = sum(exp(-d[i, j]) * w[j])""",
    "a potential of pairs": "d[i, j] = sum((a[i, c] - b[j, c]) ** 2); y = sum(rsqrt(d[i, j]))",
    "a soft minimum over pairs": """
d[i, j] = sum(a[i, c] * b[j, c])
y[i] = logsumexp(d[i, j])""",
    "attention": """
score[e, h] = sum(q[dst[e], h, c] * k[src[e], h, c])
out[dst[e], h, c] = sum(softmax(score[e, h], within=dst[e]) * v[src[e], h, c])""",
    "a weighted mean": "y[dst[e], f] = sum(w[e] * x[src[e], f]) / sum(w[e])",
    "a norm of each edge": "y[dst[e]] = sum(norm(x[src[e], f] - x[dst[e], f]))",
}


@pytest.mark.parametrize("name", LEAN)
def test_a_natural_formula_is_lean(name):
    text = LEAN[name]
    extents = EXTENTS | {"src": N, "h": 4 if name == "attention" else EXTENTS["h"]}
    for steps in ORDERS:
        count = counted(text, *steps, extents=extents)
        check_work(text, steps, count, extents)
        assert [each for each in scratch_of(count) if each[0] > 16 * E] == [], steps


def test_an_affine_subscript_makes_no_array_of_ids():
    text = "y[i, j] = fill(x[i - 1, j], 0) + fill(x[i, inside(j + 1)], 0) - x[i, j]"
    for steps in ORDERS:
        assert scratch_of(counted(text, *steps)) == [], steps


@pytest.mark.parametrize("name", ["cumsum", "cumprod", "cummax", "logcumsumexp"])
def test_a_scan_and_its_derivatives_are_linear(name):
    for steps in ORDERS:
        count = counted(f"y[e] = {name}(x[e], within=dst[e])", *steps)
        assert count.operations < 16 * 6 ** len(steps) * E, steps


def test_a_diagonal_costs_no_more_than_its_matrix():
    text = "y[j] = x[j, j] * x[0, j]"
    for steps in ORDERS:
        check_work(text, steps, counted(text, *steps))


def test_a_costly_table_is_stored_and_not_computed_for_each_edge():
    text = "t[n, g] = sum(tanh(x[n, f] * w[f, g])); y[dst[e], g] = max(t[src[e], g])"
    count = counted(text)
    check_work(text, (), count)
    assert scratch_of(count) == [(N * G, "t")]


@pytest.mark.parametrize(
    "make",
    [
        lambda n: "y[i] = " + " * ".join(["x[i]"] * 25 * n),
        lambda n: "y[i] = " + " * ".join(f"(x[i] + {k})" for k in range(12 * n)),
        lambda n: "y[i] = " + " / ".join(f"x{k}[i]" for k in range(5 * n)),
        lambda n: "y[i] = " + "tanh(" * n + "x[i]" + ")" * n,
        lambda n: "\n".join(f"x{k + 1}[i] = x{k}[i] * sin(x{k}[i])" for k in range(6 * n)),
        lambda n: "\n".join(
            f"x{k + 1}[i] = where(x{k}[i] > 0, sqrt(x{k}[i]), x{k}[i] * v[src[i]])"
            for k in range(n)
        ),
        lambda n: "\n".join(
            f"x{k + 1}[dst[e], f] = max(x{k}[src[e], f] * x{k}[dst[e], f])" for k in range(n)
        ),
    ],
    ids=["a power", "a product", "a quotient", "tanh", "a ladder", "branches", "layers"],
)
def test_a_derivative_grows_with_the_formula_and_no_faster(make):
    types = {"src": "int32", "dst": "int32"}
    for steps, size in zip(ORDERS[1:5], (40, 40, 16, 16), strict=True):
        texts = make(size // 2), make(size)
        half, whole = [len(driver.printed(derived(text, types, steps)[0])) for text in texts]
        assert whole < 2.5 * half, steps
        check_work(texts[1], steps, counted(texts[1], *steps))


# The simplifier.


@pytest.mark.parametrize(
    "value", ["x[src[e], f] / t[dst[e], f]", "3 * x[src[e], f] / exp(t[dst[e], f])"]
)
def test_what_is_constant_in_a_sum_leaves_it(value):
    bare, scaled = [counted(f"y[dst[e], f] = sum({each})") for each in ("x[src[e], f]", value)]
    assert scaled.operations - bare.operations < 20 * N * F


@pytest.mark.parametrize(
    ("power", "product"),
    [
        (2, "x[i] * x[i]"),
        (3, "x[i] * x[i] * x[i]"),
        (4, "(x[i] * x[i]) * (x[i] * x[i])"),
        (-3, "(1.0 / x[i]) * (1.0 / x[i]) * (1.0 / x[i])"),
    ],
)
def test_a_power_is_multiplied_out(power, product):
    """Then the two are one value, and either costs nothing beside the other."""
    both = counted(f"y[i] = maximum(x[i] ** {power}, {product})")
    assert both.operations == counted(f"y[i] = maximum({product}, {product})").operations


def test_a_product_is_taken_before_a_gather():
    count = counted("m[e, g] = sum(x[src[e], f] * w[f, g]); y[dst[e], g] = max(m[e, g])")
    assert count.operations < 10 * (N * F * G + E * G)


def test_a_chain_of_products_is_ordered():
    assert counted("y[i] = sum(a[i, f] * b[f, g] * v[g])").operations < 10 * (E * F + F * G)
    assert counted("y[i, h] = sum(a[i, f] * b[f, g] * d[g, h])").operations < 10 * E * F * 127
    assert counted("y = sum(a[i] * b[j])").operations < 10 * (E + N)

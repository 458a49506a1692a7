"""The front end: messages, limits, types and the printer. Nothing here is compiled."""

import ast
import re

import driver
import pytest
import scalars
from derivatives import types_of
from generator import random_case
from interpreter import Formula
from syntax import OVER_A_GROUP, REDUCERS, call_of, is_name, number_of


def mistake(function, *arguments, **options):
    with pytest.raises(driver.MistakeError) as caught:
        function(*arguments, **options)
    return str(caught.value)


def expect_caret(marked, message, problem):
    """`$` stands before the place of the mistake."""
    before = marked[: marked.index("$")].split("\n")
    line = marked.replace("$", "").split("\n")[len(before) - 1]
    heading, *excerpt = message.split("\n")
    assert heading.startswith(f"line {len(before)}, column {len(before[-1]) + 1}: "), message
    assert problem in heading
    assert excerpt == ["  " + line, "  " + " " * len(before[-1]) + "^"]


@pytest.mark.parametrize(
    ("marked", "problem"),
    [
        ("y[i] = x[i] +$", "expected a value, but found the end of the line"),
        ("y[i] = x[i] $x[i]", "expected an operator"),
        ("y[i] = $(x[i] + 1", "never closed"),
        ("y[i] = exp(x[i$))", "expected ']'"),
        ("y[i] = x[i]$)", "closes nothing"),
        ("y[i] $+= x[i]", "write out[...] = sum(...)"),
        ("y[i] = a[i] $and b[i]", "(a) & (b)"),
        ("y[i] = a[i] $if m[i]", "where(condition, a, b)"),
        ("y[i] = 0 < x[i] $< 1", "cannot be chained"),
        ("y[i] = x[i, $:]", "no slices"),
        ("y[i] = np$.exp(x[i])", "no attributes"),
        ("y[i] = x[i]$[0]", "one pair of brackets"),
        ("y = $'text'", "no strings"),
        ("y = $1e999", "range of float64"),
        ("y = $9223372036854775808", "range of int64"),
        ("y = $007", "must not start with 0"),
        ("y = $2x", "not a number"),
        ("y[i] = $tan(x[i])", "expected a function (where, "),
        ("y[i] = $exp(x[i], 2)", "expected 1 argument for exp, but found 2"),
        ("y[i] = $promote(x[i])", "expected a function"),
        ("y = x[$i] + sum(x[i])", "axis i is not on the left"),
        ("y[k[i]] = x[$i] + sum(x[i])", "only in an id just as that stands on the left"),
        ("y[i] = $min(sum(d[i, j, f]))", "along=f"),
        ("y = sum(x[i], along=$k[i])", "an axis for along="),
        ("y[i] = $cumsum(x[i])", "write within=id[e]"),
        ("y[i] = rank(x[i], within=$i)", "an id for within="),
        ("y[i] = rank(x[i], along=i, $reverse=True)", "within=, along= or where="),
        ("y = quantile(x[i], $90)", "a share from 0 to 1"),
        ("y = quantile(x[i]$)", "quantile(x[i], 0.9)"),
        ("y = quantile(x[i], q[$i])", "a share without it"),
        ("y[i] = $inside(x[i])", "x[inside(i - 1)]"),
        ("y[i] = $choose(k[i], 1, 2)", "where(condition, a, b)"),
        ("y[c] = choose(c, 1, 2) + $choose(c, 1, 2, 3)", "expected 2 values"),
        ("y[i] = max(x[i], $0)", "take maximum(a, b)"),
        ("y = sum(x[i], $axis=0)", "where=, skip_nan= or empty="),
        ("y = sum(x[i], $ddof=1)", "where=, skip_nan= or empty="),
        ("y = var(x[i], ddof=$-1)", "an integer of 0 or more"),
        ("y = sum(x[i], skip_nan=$1)", "True or False"),
        ("y = sum(x[i], empty=$z)", "a number for empty="),
        ("y = sum(x[i], empty=0, $empty=1)", "each keyword once"),
        ("y = x[$-1]", "a subscript from 0"),
        ("y[$0] = sum(x[i])", "an axis or an id here"),
        ("y[i, $i] = x[i]", "axis i is repeated"),
        ("y[$k[i]] = x[i]", "expected a reducer"),
        ("y[i] = x[i, $f]", "axis f is not on the left"),
        ("$y = argmax(x[i, f])", "one axis for argmax to run over, but found 2"),
        ("y[i] = x[i] + $x[i, i]", "expected 1 subscript for x"),
        ("y[i] = x[i] + $i[i]", "so it is an axis"),
        ("y = 1\n\n# again\n$y = 2", "y is defined twice"),
        ("a = y; $y = 1", "y is read before it is defined"),
        ("y = x\nreturn $z", "z is not defined"),
        ("y = x\nreturn $x", "x is an input"),
        ("y = x\nreturn y, $y", "returned twice"),
        ("y = x\nreturn y\n$z = x", "the end of the formula"),
        ("$# nothing", "defines nothing"),
    ],
)
def test_a_mistake_has_a_caret(marked, problem):
    expect_caret(marked, mistake(driver.printed, marked.replace("$", "")), problem)


@pytest.mark.parametrize(
    ("marked", "types", "problem"),
    [
        ("y[i] = x[$k[i]]", {"x": "int8", "k": "float32"}, "expected an integer type"),
        ("y[i] = x[i $/ 2]", {"x": "int8"}, "divide with //"),
        ("y = x $^ 2", {"x": "float32"}, "'**'"),
        ("y = a $+ b", {"a": "uint64", "b": "int8"}, "no type holds both uint64 and int8"),
        ("y = a < 1 $& b", {"a": "bool", "b": "float16"}, "needs parentheses"),
        ("y = min(x[i], empty=$300)", {"x": "int8"}, "y is int8"),
    ],
)
def test_a_mistake_of_types_has_a_caret(marked, types, problem):
    expect_caret(marked, mistake(driver.types_of, marked.replace("$", ""), types), problem)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("y = a\u00a0+ b", "a no-break space"),
        ("y = a \u2212 b", "U+2212"),
        (b"y = a\xff", "the byte 0xFF"),
        (b"y = a\0", "control character"),
        ("y = a".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_stray_character_is_named(text, problem):
    assert problem in mistake(driver.printed, text)


def test_a_saved_file_reads_as_a_clean_one():
    clean = "a[i] = (x[i] + 1)\ny = sum(a[i])"
    saved = "\ufeff# \u00e9\r\n\ta[i]\t= (x[i] +\r\n 1)\r\n\r\ny = \\\r\n sum(a[i]);\r\n"
    assert driver.printed(saved) == driver.printed(clean)
    assert mistake(driver.printed, "\ufeffa = 1\r\n\tb = ?\r\n") == mistake(
        driver.printed, "a = 1\n b = ?"
    )


@pytest.mark.parametrize(
    ("make", "most", "limit"),
    [
        (lambda n: "y = x #".ljust(n), 64 * 1024, "64 KiB"),
        (lambda n: "\n".join(f"y{k} = x" for k in range(n)), 256, "256 statements"),
        (lambda n: "y = " + "(" * n + "x" + ")" * n, 64, "64 levels"),
        (lambda n: "y = " + "exp(" * n + "x" + ")" * n, 64, "64 levels"),
        (lambda n: "y[i] = " + "k[" * n + "i" + "]" * n, 64, "64 levels"),
        (lambda n: "y = " + "+".join("x" * n), 1024, "1,024 operations"),
        (lambda n: "y = " + "~" * (n - 1) + "x", 1024, "1,024 operations"),
        (lambda n: f"y = x[{','.join('0' * n)}]", 8, "rank 8"),
    ],
)
def test_a_limit_is_exact_and_named(make, most, limit):
    assert driver.printed(make(most))
    for past in (most + 1, 12 * most):
        message = mistake(driver.printed, make(past))
        assert limit in message
        assert len(message) < 600


def test_only_a_parenthesis_makes_a_function():
    text = "exp[sum] = max[sum] + self * int + inf"
    assert driver.inputs_of(text) == ["max", "self", "int", "inf"]


def test_a_new_word_of_the_language_is_still_a_free_name():
    words = [*OVER_A_GROUP, *REDUCERS, *filter(str.isidentifier, scalars.FUNCTIONS)]
    for word in [*words, "pi", "inside", "choose", "axis", "within", "along", "decay", "q"]:
        for text in (f"y[i] = {word}[i]", f"y = 2 * {word}", f"{word}[i]\ny = sum(x[{word}[i]])"):
            assert word in driver.inputs_of(text)
        assert driver.results_of(f"{word} = sum(x[i])") == [word]
        assert driver.inputs_of(f"y[{word}] = x[{word}]") == ["x"]
    assert "y = median(x[i])" in driver.printed("y = median(x[i])", reducers=["median"])


@pytest.mark.parametrize(
    "expression",
    [
        "-a**-b**c",
        "(-a)**b",
        "(-2)**a",
        "a-(b-c)",
        "a/(b*c)",
        "(a+b)*c",
        "~(a|b)&c",
        "(a<b)==(b<c)",
        "a<b|c",
        "a//(b%c)*a",
        "(a|b)^c&a<<b+c>>(a>>b)",
        "--a",
    ],
)
def test_precedence_is_pythons(expression):
    text = "y = " + expression
    assert ast.dump(ast.parse(driver.printed(text)).body[0]) == ast.dump(ast.parse(text).body[0])


def test_random_formulas_print_and_are_typed_as_the_interpreter_has_it():
    for seed in range(40):
        case = random_case(seed)
        printed, types = driver.printed(case.text), types_of(case)
        assert driver.printed(printed) == printed
        assert driver.inputs_of(printed) == Formula(case.text).inputs
        assert driver.types_of(printed, types) == Formula(case.text).types(types), case.text


def test_the_seeds_that_run_on_a_cpu_use_every_construct():
    from test_random import SEEDS

    used = set()
    for seed in range(SEEDS):
        for node in Formula(random_case(seed).text).written:
            if not is_name(node) and number_of(node) is None:
                used |= {
                    call_of(node)[0],
                    *(f"{word.arg}=" for word in getattr(node, "keywords", [])),
                }
    keywords = [
        "where=",
        "skip_nan=",
        "empty=",
        "ddof=",
        "q=",
        "along=",
        "within=",
        "decay=",
        "exclusive=",
        "reverse=",
    ]
    assert {*scalars.FUNCTIONS, *REDUCERS, *OVER_A_GROUP, *keywords} - used == set()
    known = re.findall(r"(\w+)(?=, |\),)", mistake(driver.printed, "y = unknown(x)").split(": ")[1])
    assert set(known) - used == set()


def test_a_derivative_takes_a_prefix_that_is_free():
    assert driver.results_of(driver.gradient("y = x * x", ["x"])) == ["d_x"]
    assert driver.results_of(driver.gradient("y = x * d_x * d2_y", ["x"])) == ["d3_x"]
    assert driver.results_of(driver.tangent("y = x * x", ["x"])) == ["t_y"]
    assert driver.inputs_of(driver.tangent("y = x * t_x", ["x"])) == ["x", "t_x", "t2_x"]


def test_a_derivative_takes_and_gives_what_moves():
    text = "a[i] = x[i] * n[i]; b = sum(w[i]); c = argmax(x[i]); return a, b, c"
    gradient, tangent = driver.gradient(text, ["x"]), driver.tangent(text, ["x"])
    assert driver.inputs_of(gradient) == ["x", "n", "w", "d_a"]
    assert driver.results_of(tangent) == ["t_a", "t_b"]
    types = {"x": "float16", "n": "float64", "w": "bfloat16", "d_a": "float32", "t_x": "float32"}
    assert driver.types_of(gradient, types)["d_x"] == "float16"
    assert [driver.types_of(tangent, types)[name] for name in ("t_a", "t_b")] == [
        "float64",
        "bfloat16",
    ]
    for derivative in (gradient, tangent):
        assert driver.printed(derivative).startswith(driver.printed(text).partition("return")[0])


@pytest.mark.parametrize("derivative", [driver.gradient, driver.tangent])
def test_what_has_no_derivative_is_refused(derivative):
    def refusal(text, *names, **options):
        return mistake(driver.printed, derivative(text, names), **options)

    text = "y[k[i]] = prod(x[i])"
    assert "no input called 'y'" in refusal(text, "y")
    assert "k is not a float" in refusal(text, "k")
    assert "twice" in refusal(text, "x", "x")
    assert "only to the second order" in refusal(derivative(derivative(text, "x"), "x"), "x")
    assert "your own" in refusal("y = squares(x[i])", "x", reducers=["squares"])

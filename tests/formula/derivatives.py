"""A case's derivatives: as the product is asked for them, and as the interpreter has them."""

import itertools
import re
from dataclasses import dataclass, replace

import driver
import numpy as np
from generator import Case, random_case
from interpreter import Formula, Result, check
from scalars import FLOATS, INF

MODES = ("gradient", "tangent")
STEP = 1e-6


def types_of(case):
    return {name: np.asarray(x).dtype.name for name, x in case.inputs.items()}


def floats_of(case):
    return [name for name, kind in types_of(case).items() if kind in FLOATS]


def may_call_libdevice(case):
    """NVIDIA's float64 sin, cos and power are subroutines, which the interpreter of PTX lacks."""
    types = {*types_of(case).values()}
    is_wide = re.search("float64|1e60", case.text) or "float64" in types or "float32" not in types
    return is_wide and re.search(r"sin|cos|\*\*", case.text)


def cases(seed, backend, **options):
    """Those of one world and one motif that the backend can run."""
    for case in (random_case(n, **options) for n in itertools.count(seed, 1001)):
        if backend != "cuda" or not may_call_libdevice(case):
            yield case


def moving_cases(seed, backend="cpu", **options):
    """Those that have a float input and a float result."""
    for case in cases(seed, backend, **options):
        formula = Formula(case.text)
        types = formula.types(types_of(case))
        if floats_of(case) and any(types[name] in FLOATS for name in formula.results):
            yield case


def like(random, tensors):
    """Random arrays for the floats among these arrays or Results."""
    kinds = {
        name: (x.values.shape, x.type) if isinstance(x, Result) else (x.shape, x.dtype.name)
        for name, x in tensors.items()
    }
    return {
        name: np.asarray(random.normal(size=shape)).astype(kind)
        for name, (shape, kind) in kinds.items()
        if kind in FLOATS
    }


class Reference:
    """A case as the interpreter runs it, with random seeds for both modes."""

    def __init__(self, case, seed):
        self.case, self.names, random = case, floats_of(case), np.random.default_rng(seed)
        self.machine = Formula(case.text).run(case.inputs, case.extents, self.names)
        self.results = self.machine.results()
        self.seeds = {"gradient": like(random, self.results), "tangent": like(random, case.inputs)}

    def expected(self, mode):
        """By the names of the inputs, or of the float results."""
        found = getattr(self.machine, mode)(self.seeds[mode])
        return {name: x for name, x in found.items() if x.type in FLOATS}


def telling_reference(seed, backend):
    """One with a motif, and if a few tries find it, a third of a gradient that is surely not 0."""
    for case in itertools.islice(moving_cases(seed, backend, statements=1, motif=True), 4):
        reference = Reference(case, seed)
        gradients = reference.expected("gradient").values()
        shares = [np.mean(x.errors < abs(x.values) / 10) for x in gradients if x.values.size]
        if sum(shares) >= len(shares) / 3:
            break
    return reference


@dataclass
class Derivative:
    case: Case
    prefix: str

    def by_original(self, results, names):
        return {name: results[self.prefix + name] for name in names}


def derivative_of(case, mode, seeds, saved=None):
    """The product's, by every float input. `saved` has arrays of the forward pass by name."""
    names = floats_of(case)
    if mode == "gradient":
        text = driver.gradient(case.text, names, list(saved or ()))
        prefix = driver.results_of(text)[0].removesuffix(names[0])
    else:
        text = driver.tangent(case.text, names)
        prefix = driver.inputs_of(text)[-1].removesuffix(names[-1])
    inputs = case.inputs | (saved or {}) | {prefix + name: x for name, x in seeds.items()}
    inputs = {name: inputs[name] for name in driver.inputs_of(text)}
    return Derivative(replace(case, text=text, inputs=inputs), prefix)


def interpreted(case):
    """The results of its printed text."""
    return Formula(driver.printed(case.text)).evaluate(case.inputs, case.extents)


def check_interpreted(found, expected):
    """As check(), where both sides are Results. A printed text rounds to no input's type."""
    arrays, wanted = {}, {}
    for name, x in expected.items():
        values, errors = found[name].values, x.errors + found[name].errors
        with np.errstate(all="ignore"):
            arrays[name] = values.astype(x.type)
            errors = errors + np.nan_to_num(abs(arrays[name].astype(float) - values))
        wanted[name] = Result(x.type, x.values, errors)
    return check(arrays, wanted)


def differences(function, inputs, directions):
    """The slope of each float Result of `function` along the directions, as a Result."""
    ahead, behind = [
        function(inputs | {name: inputs[name] + step * x for name, x in directions.items()})
        for step in (STEP, -STEP)
    ]
    found = {}
    for name, a in ahead.items():
        if a.type in FLOATS:
            with np.errstate(all="ignore"):
                slope = (a.values - behind[name].values) / (2 * STEP)
                errors = (a.errors + behind[name].errors) / STEP + 1e-5 * abs(slope) + 1e-7
            found[name] = Result(a.type, slope, np.where(np.isfinite(slope), errors, INF))
    return found


def dot(results, arrays):
    """The sum of the products of all elements, as a Result."""
    values = sum(np.sum(x.values * arrays[name]) for name, x in results.items())
    errors = sum(np.sum(x.errors * abs(arrays[name])) for name, x in results.items())
    return Result("float64", np.float64(values), np.float64(errors))


def check_differences(mode, found, seeds, function, inputs, random):
    """Compares Results of either mode with a smooth function. Returns the share that it could."""
    if mode == "tangent":
        return check_interpreted(found, differences(function, inputs, seeds))
    directions = like(random, inputs)
    slopes = dot(differences(function, inputs, directions), seeds)
    return check_interpreted({"all": dot(found, directions)}, {"all": slopes})


def own_derivative(case, mode, prefix):
    """The interpreter's, as a function of the inputs and the seeds, which have the prefix."""
    formula, names = Formula(case.text), floats_of(case)

    def derivative(inputs):
        seeded = formula.results if mode == "gradient" else names
        seeds = {name: inputs[prefix + name] for name in seeded if prefix + name in inputs}
        found = getattr(formula.run(inputs, case.extents, names), mode)(seeds)
        return {prefix + name: x for name, x in found.items() if x.type in FLOATS}

    return derivative

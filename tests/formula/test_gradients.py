"""Derivatives in both modes, as printed and then run by the interpreter. Nothing is compiled."""

from functools import partial

import driver
import numpy as np
import pytest
from derivatives import (
    MODES,
    Reference,
    check_differences,
    check_interpreted,
    derivative_of,
    floats_of,
    interpreted,
    like,
    moving_cases,
    own_derivative,
    types_of,
)
from interpreter import Formula


def expect_decided(shares):
    if not max(shares):
        pytest.skip("rounding decides a comparison")


@pytest.mark.seeds(28)
def test_the_interpreters_own_derivatives_equal_finite_differences(seed):
    case = next(moving_cases(seed, smooth=True, statements=2, motif=seed % 2))
    reference, random = Reference(case, seed), np.random.default_rng(seed + 1)
    function = partial(Formula(case.text).evaluate, extents=case.extents)
    expect_decided(
        check_differences(mode, reference.expected(mode), seeds, function, case.inputs, random)
        for mode, seeds in reference.seeds.items()
    )


def check_printed(case, seed):
    print(case.text)
    reference, shares = Reference(case, seed), []
    names = driver.worth_saving(case.text, types_of(case), reference.names) if seed % 4 < 2 else []
    names = [name for name in names if name in reference.machine.types]
    saved = reference.machine.results(names) if names else {}
    for mode, seeds in reference.seeds.items():
        arrays = {name: x.values.astype(x.type) for name, x in saved.items()}
        derivative = derivative_of(case, mode, seeds, arrays if mode == "gradient" else None)
        print(driver.printed(derivative.case.text))
        expected = reference.expected(mode)
        found = derivative.by_original(interpreted(derivative.case), expected)
        shares.append(check_interpreted(found, expected))
    expect_decided(shares)


@pytest.mark.seeds(70)
def test_first_derivatives_equal_the_interpreters(seed):
    check_printed(
        next(moving_cases(seed, smooth=True, statements=3 - seed % 2, motif=seed % 2)), seed
    )


@pytest.mark.seeds(13)
def test_and_so_with_mixed_types_and_awkward_values(seed):
    check_printed(next(moving_cases(seed, statements=2)), seed)


@pytest.mark.seeds(48)
def test_second_derivatives_equal_finite_differences(seed):
    motif, random = seed % 3 == 0, np.random.default_rng(seed + 1)
    case = next(moving_cases(seed, smooth=True, statements=2 - motif, others=False, motif=motif))
    inner, outer = MODES[seed % 2], MODES[seed // 2 % 2]
    first = derivative_of(case, inner, Reference(case, seed).seeds[inner])
    function, inputs = own_derivative(case, inner, first.prefix), first.case.inputs
    results = function(inputs)
    seeds = like(random, results if outer == "gradient" else inputs)
    second = derivative_of(first.case, outer, seeds)
    print(driver.printed(second.case.text))
    names = floats_of(first.case) if outer == "gradient" else results
    found = second.by_original(interpreted(second.case), names)
    expect_decided([check_differences(outer, found, seeds, function, inputs, random)])

"""No row is lost and no total wraps, on the paths that Python adds to the library's."""

import math

import jax
import numpy as np
import older_jax
import pytest
import segfold
import torch
from numpy.testing import assert_array_equal
from segfold import Segments

jnp = jax.numpy
X, IDS = np.float32([1, 2, 4, 8]), np.int32([0, -1, 1, 2])
TOO_LARGE = r"(?s)position 3.*drop_large_ids"

# Each calls a function on NumPy's arrays.
TRACERS = {
    "none": lambda f, *arrays: f(*arrays),
    "jit": lambda f, *arrays: np.asarray(jax.jit(f)(*arrays)),
    "autograd": lambda f, x, ids: f(torch.tensor(x, requires_grad=True), torch.tensor(ids)),
    "compile": lambda f, *arrays: torch.compile(f, fullgraph=True, backend="aot_eager")(
        *map(torch.tensor, arrays)
    ),
}


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_large_id_is_an_error_unless_it_is_to_be_dropped(tracer):
    def calls(**drop):
        yield lambda x, ids: segfold.unsorted_segment_sum(x, ids, 2, **drop)
        yield lambda x, ids: segfold.unsorted_segment_sum(x, Segments(ids, 2, **drop))
        yield lambda x, ids: segfold.gather_segments(x[:2], Segments(ids, 2, **drop))

    torch.compiler.reset()
    for call in calls():
        with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match=TOO_LARGE):
            TRACERS[tracer](call, X, IDS)
    found = [TRACERS[tracer](call, X, IDS).tolist() for call in calls(drop_large_ids=True)]
    assert found == [[1, 4], [1, 4], [1, 0, 2, 0]]


@pytest.mark.parametrize(
    ("dtype", "large"), [("int64", 2**32), ("uint64", 2**63 + 1), ("uint32", 2**31 + 1)]
)
def test_no_id_is_truncated_first(dtype, large):
    ids = np.array([0, 1, 1, large], dtype)
    with pytest.raises(ValueError, match=TOO_LARGE):
        Segments(ids, 2)
    kept = Segments(ids, 2, drop_large_ids=True)
    assert segfold.unsorted_segment_sum(X, kept, drop_large_ids=True).tolist() == [1, 6]
    with older_jax.enable_x64(False), pytest.raises(jax.errors.JaxRuntimeError, match=TOO_LARGE):
        jax.jit(lambda x: segfold.unsorted_segment_sum(x, ids, 2))(X).block_until_ready()


def test_keys_that_unique_leaves_out_are_not_lost_in_silence():
    distinct, ids = segfold.unique([5, 5, 7, 9], size=2)
    with pytest.raises(ValueError, match=TOO_LARGE):
        segfold.segment_sum(X, ids, len(distinct))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32"])
def test_integer_totals_have_64_bits(framework, dtype):
    x, ids = framework.array(np.full(3, 100, dtype)), [0, 0, 0]
    totals = [
        segfold.segment_sum(x, ids),
        segfold.segment_sum(x, ids, weights=x),
        segfold.segment_sum(x, ids, weights=[1000, 1, 0]),
        segfold.segment_prod(x, ids),
    ]
    for total, wanted in zip(totals, (300, 30_000, 100_100, 10**6), strict=True):
        assert_array_equal(framework.numpy(total), np.int64([wanted]), strict=True)


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit, jax.vmap])
def test_without_x64_a_total_that_does_not_fit_is_an_error(transform):
    ids = np.int32([0, 0])
    total = transform(lambda x: segfold.segment_sum(x.reshape(2), ids))
    product = transform(lambda x: segfold.segment_prod(x.reshape(2), ids))
    with older_jax.enable_x64(False):
        small, large = jnp.full((1, 2), 30_000, "int16"), jnp.full((1, 2), 2**30, "int32")
        assert_array_equal(total(small).ravel(), np.int32([60_000]), strict=True)
        assert_array_equal(total(-large).ravel(), np.int32([-(2**31)]), strict=True)
        assert product(small).item() == 9 * 10**8
        for function in (total, product):
            with pytest.raises(Exception, match=r"does not fit int32.*jax_enable_x64"):
                function(large).block_until_ready()


def test_nothing_left_of_complex_numbers_is_nan_unless_a_fill_is_given():
    z = np.array([1j, complex(1, math.nan)])
    assert np.isnan(segfold.segment_mean(z, [0, 1], skip_nan=True)).tolist() == [False, True]
    assert segfold.segment_mean(z, [0, 1], skip_nan=True, empty_value=0).tolist() == [1j, 0]


@pytest.mark.parametrize(("kind", "base"), [("int64", 18 * 10**17), ("int32", 2**31 - 91)])
def test_a_formulas_variance_of_large_integers(kind, base):
    formula = segfold.Formula("spread[k[i]] = var(x[i]); y[s] = spread[s] * unit")
    x = np.array([base + 30, 7, base, base + 90, base + 60], kind)
    y = formula(k=np.int32([0, 1, 0, 0, 0]), x=x, unit=np.float32(1))
    assert_array_equal(y, np.float32([1125, 0]), strict=True)

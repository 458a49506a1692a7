"""The operators under jit, grad and vmap."""

import itertools
from functools import partial

import jax
import numpy as np
import older_jax
import pytest
import segfold
from calls import OPERATORS, SMOOTH, as_tuple, call_of
from jax.test_util import check_grads
from numpy.testing import assert_allclose, assert_array_equal

jnp = jax.numpy
IDS = np.int32([0, 0, 1])


@pytest.fixture(autouse=True)
def _with_64_bits():
    with older_jax.enable_x64(True):
        yield


def sized(name, rich):
    call = call_of(name, rich)
    call.options.update({"size": 9} if name == "unique" else {})
    return call


@pytest.mark.parametrize("name", SMOOTH)
def test_check_grads(name):
    call = sized(name, rich=name.startswith("csr"))

    def finite(*floats):
        result = as_tuple(call.function()(*map(jnp.asarray, floats), *call.others.values()))[0]
        return jnp.where(abs(result) < 99, result, 0)

    check_grads(finite, tuple(call.floats.values()), order=2, modes=["rev"], eps=1e-6)


@pytest.mark.parametrize("rich", [False, True])
def test_jit_and_vmap_of_every_operator_and_gradient(rich):
    calls = [sized(name, rich) for name in OPERATORS]

    def step(call, arrays):
        results = as_tuple(call.function()(*arrays))
        if call.name not in SMOOTH or not (rich and call.name.startswith(("csr", "ga", "uni"))):
            return results
        loss = jax.grad(lambda x: as_tuple(call.function()(x, *arrays[1:]))[0].sum())
        return *results, loss(jnp.asarray(arrays[0]))

    def every(arrays):
        return [step(call, given) for call, given in zip(calls, arrays, strict=True)]

    first = [call.arrays for call in calls]
    second = jax.tree.map(lambda x: 2 * x if x.dtype.kind == "f" else x.clip(max=2), first)
    both = jax.tree.map(lambda *pair: np.stack(pair), first, second)
    lowered = jax.jit(jax.vmap(every)).lower(both)
    assert "callback" not in lowered.as_text()
    wanted = jax.tree.map(lambda *pair: np.stack(pair), every(first), every(second))
    jax.tree.map(lambda *pair: assert_allclose(*pair, strict=True), lowered.compile()(both), wanted)


def test_a_size_that_depends_on_traced_values_must_be_given():
    x = jnp.array([1.0, 2, 4])
    assert jax.jit(lambda x: segfold.segment_sum(x, IDS))(x).tolist() == [3, 4]
    assert jax.jit(segfold.segment_softmax)(x, IDS)[2] == 1
    assert jax.jit(segfold.segment_sum, static_argnames="num_segments")(x, IDS, 2)[0] == 3
    with pytest.raises(ValueError, match="num_segments cannot default"):
        jax.jit(segfold.segment_sum)(x, IDS)
    with pytest.raises(ValueError, match="give size"):
        jax.jit(segfold.unique)(x)


@pytest.mark.parametrize("name", [name for name in SMOOTH if name.startswith(("csr", "ga", "uni"))])
def test_forward_mode_agrees_with_reverse(name):
    call = sized(name, rich=True)

    def loss(floats):
        result = as_tuple(call.function()(*floats, *call.others.values()))[0]
        return jnp.sin(jnp.where(abs(result) < 99, result, 0)).sum()

    def both(x):
        v = [jnp.cos(3 * array) for array in x]

        def forward(x):
            return jax.jvp(loss, (x,), (v,))[1]

        def reverse(x):
            return sum(map(jnp.vdot, jax.grad(loss)(x), v))

        curve = jax.jvp(jax.grad(loss), (x,), (v,))[1]
        return (forward(x), curve), (reverse(x), jax.grad(forward)(x))

    jax.tree.map(partial(assert_allclose, atol=1e-12), *jax.jit(both)([*call.floats.values()]))


def test_every_way_to_a_hessian_agrees():
    def loss(x):
        return segfold.segment_softmax(x, IDS)[1]

    x = jnp.array([0.5, 1, 2])
    wanted = jax.jit(jax.hessian(lambda x: jax.nn.softmax(x[:2])[1]))(x)
    for outer, inner in itertools.product((jax.jacfwd, jax.jacrev), repeat=2):
        assert_allclose(jax.jit(outer(inner(loss)))(x), wanted)
    assert_allclose(jax.jit(jax.hessian(jax.checkpoint(jax.jit(loss))))(x), wanted)
    assert_allclose(jax.jvp(jax.grad(loss), (x,), (x,))[1], wanted @ x)
    assert jax.jvp(lambda x: x[segfold.segment_argmax(x, IDS)], (x,), (-x,))[1].tolist() == [-1, -2]


def test_reverse_mode_runs_the_librarys_own_gradient():
    loss = jax.checkpoint(lambda x: segfold.segment_logsumexp(x, IDS).prod())
    assert jax.jit(jax.grad(loss)).lower(jnp.ones(3)).as_text().count("@segfold_run") == 2


def test_what_is_linear_has_a_transpose_and_gmres_runs_on_it():
    src, w, b = np.int32([2, 1, 0]), jnp.array([0.5, -1, 2]), jnp.array([1.0, 2, 3])

    def product(x):
        return 4 * x + segfold.segment_sum(x, IDS, 3, indices=src, weights=w)

    matrix = jnp.array([[4, -1, 0.5], [2, 4, 0], [0, 0, 4]])
    assert_allclose(jax.linear_transpose(product, b)(b)[0], b @ matrix)
    solve = partial(jax.scipy.sparse.linalg.gmres, product, tol=1e-12)
    assert_allclose(jax.jit(jax.jacrev(lambda b: solve(b)[0]))(b), np.linalg.inv(matrix), atol=1e-9)
    _, slope = jax.linearize(lambda x: segfold.segment_max(x, IDS), b)
    assert jax.linear_transpose(slope, b)(slope(b))[0].tolist() == [0, 2, 3]
    with pytest.raises(TypeError, match="segment_max: it is not linear in data"):
        jax.linear_transpose(lambda x: segfold.segment_max(x, IDS), b)(b[:2])


def test_mistakes_are_found_while_tracing_and_bad_values_while_running():
    with pytest.raises(ValueError, match=r"^segment_sum: ids must have shape \[4\]"):
        jax.eval_shape(lambda x: segfold.segment_sum(x, IDS, 2), jnp.ones(4))
    with pytest.raises(TypeError, match="out must be from jax"):
        jax.jit(lambda x: segfold.segment_sum(x, IDS, out=np.ones(2)))(jnp.ones(3))
    with pytest.raises(jax.errors.JaxRuntimeError, match="position 2"):
        jax.jit(segfold.csr_segment_sum)(jnp.ones(4), jnp.array([0, 3, 1, 4])).block_until_ready()


def in_batch(function):
    return lambda x: jax.vmap(jax.jit(function))(x[None])[0]


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit, in_batch])
@older_jax.needs_wide_constants
def test_without_x64_defaults_have_32_bits_and_no_input_is_rounded(transform):
    def defaults(x):
        return (
            segfold.segment_sum(x > 0, IDS),
            segfold.segment_mean(x - 2**30, IDS, weights=[1, 3, 2]),
            segfold.segment_var(x, IDS),
            segfold.unsorted_segment_max(x, [1 - 2**33, 0, 1 - 2**32], 2, empty_value=0),
            segfold.lower_bound(x, [2.0**30 + 1.5, 2**40]),
        )

    wanted = [np.int32([2, 1]), np.float32([2.5, 6]), np.float32([1, 0])]
    wanted += [np.int32([2**30 + 3, 0]), np.int32([1, 3])]
    with older_jax.enable_x64(False):
        x = jnp.array([1, 3, 6]) + 2**30
        for k, expected in enumerate(wanted):
            assert_array_equal(transform(lambda x, k=k: defaults(x)[k])(x), expected, strict=True)


@older_jax.needs_wide_constants
def test_without_x64_integers_weights_have_gradients_and_64_bits_are_refused():
    with older_jax.enable_x64(False):
        loss = jax.jit(lambda w: segfold.segment_mean(jnp.array([1, 5, 4]), IDS, weights=w).sum())
        for derivative in (jax.grad, jax.jacfwd):
            assert derivative(loss)(jnp.array([1.0, 3, 2])).tolist() == [-0.75, 0.25, 0]
        with pytest.raises(TypeError, match="jax_enable_x64"):
            jax.jit(lambda x: segfold.segment_sum(x, IDS, out_type="int64"))(IDS)
        with pytest.raises(ValueError, match="data needs 64 bits"):
            jax.jit(lambda ids: segfold.segment_max([2**40, 1, 1], ids, 2))(IDS)


def test_complex_sums_and_mixed_searches_are_traced():
    z = jnp.array([1j, 2, 3 + 1j])
    check_grads(lambda z: segfold.segment_sum(jnp.asarray(z), IDS), (z,), order=1, modes=["rev"])
    table = jnp.array([1, 2], "bfloat16")
    assert jax.jit(segfold.lower_bound)(table, jnp.float32([1, 1.001])).tolist() == [0, 1]

"""Formulas under JAX's transforms."""

import jax
import layers
import numpy as np
import older_jax
import pytest
import segfold
from jax.test_util import check_grads
from layers import CONV, DST, NODES, SOFTMAX, SRC, W, X
from numpy.testing import assert_allclose
from segfold import Segments

jnp = jax.numpy


@pytest.fixture(autouse=True)
def _with_x64():
    with older_jax.enable_x64(True):
        yield


def conv(x, w, src=SRC, dst=DST):
    return CONV(x=x, w=w, src=src, dst=Segments(dst, NODES))


def softmax(s):
    return SOFTMAX(s=s, dst=Segments(DST, NODES))


def test_jit_with_traced_ids_never_calls_python():
    assert_allclose(jax.jit(conv)(X, W, SRC, DST), layers.conv())
    text = jax.jit(jax.grad(lambda *a: conv(*a).sum())).lower(X, W, SRC, DST).as_text()
    assert "segfold_run" in text
    assert "callback" not in text


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_first_and_second_derivatives(wrap):
    check_grads(wrap(conv), (jnp.array(X), jnp.array(W)), 2, ["fwd", "rev"])
    check_grads(wrap(softmax), (jnp.array(W),), 2, ["fwd", "rev"])


def test_a_hessian():
    def plain(s):
        return jnp.exp(s) / ((DST[:, None] == DST) @ jnp.exp(s))

    found, wanted = [jax.hessian(lambda s, f=f: (f(s) ** 2).sum())(W) for f in (softmax, plain)]
    assert_allclose(found, wanted, atol=1e-12)


def test_gmres_runs_on_what_is_linear_and_only_that_has_a_transpose():
    def solve(product, rhs):
        return jax.scipy.sparse.linalg.gmres(lambda x: 9 * x + product(x), rhs, tol=1e-12)[0].sum()

    found, wanted = [
        jax.value_and_grad(solve, 1)(product, jnp.array(X))
        for product in (lambda x: conv(x, W), lambda x: layers.adjacency() @ W @ x)
    ]
    assert_allclose(found[0], wanted[0])
    assert_allclose(found[1], wanted[1])
    with pytest.raises(Exception, match="linear"):
        jax.linear_transpose(softmax, W)(W)


def test_vmap_of_data_ids_and_gradients():
    xs, dsts = np.stack([X, 2 * X + 1]), np.stack([DST, DST[::-1]])
    batched = jax.vmap(conv, (0, None, None, 0))
    assert_allclose(batched(xs, W, SRC, dsts), [layers.conv(xs[k], dst=dsts[k]) for k in (0, 1)])
    wanted = jax.jacrev(lambda w: jnp.array(layers.adjacency()) @ w @ X)(W)
    assert_allclose(jax.jacrev(conv, 1)(jnp.array(X), W), wanted)


def test_segments_pass_in_and_out_of_jit():
    layer = jax.jit(lambda dst: CONV(x=X, w=W, src=SRC, dst=dst))
    assert_allclose(layer(Segments(DST, NODES)), layers.conv())
    assert_allclose(layer(jax.jit(lambda ids: Segments(ids, NODES))(DST)), layers.conv())


def test_traced_offsets():
    offsets, ids = np.int32([1, 3, 3, 6]), np.int32([-1, 0, 0, 2, 2, 2, -1])
    traced = jax.jit(lambda s, offsets: SOFTMAX(s=s, dst=Segments.from_offsets(offsets)))
    assert_allclose(traced(W, offsets), SOFTMAX(s=W, dst=ids))


def test_without_x64_a_number_adapts_and_a_total_must_fit():
    scale = segfold.Formula("y[i] = k * w[i]")
    with older_jax.enable_x64(False):
        w = jnp.arange(3.0)
        assert jax.grad(lambda w: scale(w=w, k=2).sum())(w).tolist() == [2, 2, 2]
        total = jax.jit(segfold.Formula("n = sum(w[i])"))
        found = total(w=np.int16([30000, 30000]))
        assert (found.dtype, found.item()) == ("int32", 60000)
        with pytest.raises(Exception, match="jax_enable_x64"):
            total(w=np.int32([2**30, 2**30])).block_until_ready()


def test_subnormals_survive_xlas_threads():
    tiny = np.full(3, 5e-324)
    assert jax.jit(segfold.Formula("y[i] = k * w[i]"))(w=tiny, k=2.0).tolist() == [1e-323] * 3


def test_errors():
    with pytest.raises(segfold.FormulaError, match=r"range of dst.*Segments\(ids, n\)"):
        jax.jit(SOFTMAX)(s=W, dst=DST)
    with pytest.raises(ValueError, match=r"Segments\(ids, num_segments\)"):
        jax.jit(Segments)(DST)
    with pytest.raises(segfold.FormulaError, match="axis e is 7 in dst but 6 in w"):
        jax.jit(conv)(X, W[1:])
    with pytest.raises(Exception, match="src must be below 4, but position 1 holds 4"):
        jax.jit(conv)(X, W, SRC + 1).block_until_ready()
    with pytest.raises(TypeError, match="w is a masked array"):
        jax.jit(lambda x: conv(x, np.ma.array(W)))(X)

"""Arrays on several of JAX's devices."""

import jax
import numpy as np
import older_jax
import pytest
import segfold
from jax.sharding import PartitionSpec as P
from layers import CONV
from numpy.testing import assert_allclose

jnp = jax.numpy
X, W = np.array([[1.0] * 3, [2] * 3, [4] * 3]), np.array([1.0, 10, 100, 1000])
SRC, DST = np.int32([0, 1, 1, 2]), np.int32([0, 1, 0, 1])


@pytest.fixture(autouse=True)
def _with_64_bits():
    with older_jax.enable_x64(True):
        yield


def mesh_of(kind="Auto"):
    kinds = (getattr(jax.sharding.AxisType, kind),)
    return jax.make_mesh((2,), ("edges",), axis_types=kinds, devices=jax.devices("cpu"))


def own(x, w, src, dst):
    return jax.ops.segment_sum(w[:, None] * x[src], dst, 2)


LAYERS = {
    "operators": lambda x, w, src, dst: segfold.unsorted_segment_sum(
        segfold.gather_segments(x, src), dst, 2, weights=w
    ),
    "formula": lambda x, w, src, dst: CONV(x=x, w=w, src=src, dst=segfold.Segments(dst, 2)),
}


def split(layer, loss=jnp.sum, **options):
    return older_jax.shard_map(
        lambda *arrays: loss(jax.lax.psum(layer(*arrays), "edges")),
        mesh=mesh_of(),
        in_specs=(P(), *[P("edges")] * 3),
        out_specs=P(),
        **options,
    )


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(
    ("wrap", "check_vma"), [(lambda f: f, True), (jax.jit, True), (jax.jit, False)]
)
def test_a_gradient_under_shard_map_is_that_of_all_devices(name, wrap, check_vma):
    d_x, d_w = wrap(jax.grad(split(LAYERS[name], check_vma=check_vma), (0, 1)))(X, W, SRC, DST)
    assert (d_x[:, 0].tolist(), d_w.tolist()) == ([1, 110, 1000], [3, 6, 6, 12])


def test_a_result_varies_as_its_inputs_do():
    def share(x, ids):
        results = [segfold.segment_argmax(x, given, 2) for given in (ids, DST[:2])]
        assert [older_jax.varying(r) for r in results] == [{"edges"}, set()]
        return results[0]

    each = older_jax.shard_map(
        share, mesh=mesh_of(), in_specs=(P(), P("edges")), out_specs=P("edges")
    )
    assert jax.jit(each)(W[:2], np.int32([0, 0, 1, 1])).tolist() == [1, -1, -1, 1]


def test_higher_derivatives_under_shard_map():
    def derivatives(layer):
        loss = split(layer, lambda y: (y**2).sum())
        return jax.jit(jax.hessian(loss, (0, 1)))(X, W, SRC, DST)

    jax.tree.map(assert_allclose, derivatives(LAYERS["operators"]), derivatives(own))


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_sharded_arrays_under_jit(kind):
    mesh = mesh_of(kind)
    w, dst = jax.device_put((W, DST), jax.NamedSharding(mesh, P("edges")))
    with older_jax.set_mesh(mesh):
        gradient = jax.jit(jax.grad(lambda w, k: segfold.unsorted_segment_max(w, k, 2).sum()))
        assert gradient(w, dst).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
@pytest.mark.parametrize("name", LAYERS)
def test_replicated_arrays_outside_jit(name, kind):
    whole = jax.NamedSharding(mesh_of(kind), P())
    arrays = jax.device_put((X, W, SRC, DST), whole)
    result = LAYERS[name](*arrays)
    assert_allclose(result, own(X, W, SRC, DST))
    assert result.sharding.is_equivalent_to(whole, 2)
    _, pull = jax.vjp(lambda x: LAYERS[name](x, *arrays[1:]), arrays[0])
    assert pull(result * 0 + 1)[0][:, 0].tolist() == [1, 110, 1000]
    assert segfold.unique(arrays[2])[0].tolist() == [0, 1, 2]
    assert segfold.unique(arrays[2], size=4)[0].tolist() == [0, 1, 2, 2]


def test_a_sharded_array_is_refused_outside_jit():
    x = jax.device_put(np.ones(4, bool), jax.NamedSharding(mesh_of(), P("edges")))
    with pytest.raises(ValueError, match="x must be on one device or replicated, but is sharded"):
        segfold.reduce_any(x)


def test_a_total_that_does_not_fit_is_found_on_any_device():
    total = older_jax.shard_map(
        lambda x: segfold.segment_sum(x, [0, 0]),
        mesh=mesh_of(),
        out_specs=P("edges"),
        in_specs=P("edges"),
    )
    with older_jax.enable_x64(False):
        assert jax.jit(total)(jnp.arange(4)).tolist() == [1, 5]
        with pytest.raises(jax.errors.JaxRuntimeError, match="does not fit int32"):
            jax.jit(total)(jnp.array([1, 1, 2**30, 2**30])).block_until_ready()

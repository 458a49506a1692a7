"""What is particular to JAX."""

import ctypes

import jax
import numpy as np
import older_jax
import pytest
import segfold

jnp = jax.numpy
FLOAT_POINTER = ctypes.POINTER(ctypes.c_float)


@pytest.fixture(autouse=True)
def _on_the_cpu():
    with jax.default_device(jax.devices("cpu")[0]):
        yield


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("segments", [3, 100_001])
def test_jax_adopts_the_result_without_a_copy(monkeypatch, dtype, segments):
    data, ids = jnp.ones(3, dtype), jnp.arange(3)
    written, device_put = [], jax.device_put
    monkeypatch.setattr(jax, "device_put", lambda x, to: written.append(x) or device_put(x, to))
    result = segfold.segment_sum(data, ids, segments)
    assert result.unsafe_buffer_pointer() == written[0].ctypes.data


def test_an_input_is_not_copied():
    data = jnp.ones(3, "float32")
    same_memory = np.ctypeslib.as_array(np.asarray(data).ctypes.data_as(FLOAT_POINTER), (3,))
    with pytest.raises(ValueError, match="out overlaps data"):
        segfold.segment_sum(data, jnp.arange(3), out=same_memory)


def test_the_result_is_committed_only_if_the_input_is():
    device = jax.devices("cpu")[1]
    with jax.default_device(device):
        free = jnp.ones(3, bool)
    for x in (free, jax.device_put(free, device)):
        result = segfold.reduce_any(x)
        assert (result.device, result.committed) == (device, x.committed)


def test_int64_is_never_narrowed():
    with older_jax.enable_x64(False), pytest.raises(TypeError, match="jax_enable_x64"):
        segfold.equal_count(jnp.ones(3), jnp.ones(3), out_type=jnp.int64)


def test_real_arrays_stay_real_under_jit():
    keys = jnp.array([5, 3, 5])
    assert jax.jit(lambda x: x + segfold.unique(keys)[0])(1).tolist() == [4, 6]


def test_traced_ids_beside_a_real_array():
    total = jax.jit(lambda ids: segfold.segment_sum(np.ones(3), ids, 2))
    assert total(jnp.array([0, 0, 1])).tolist() == [2, 1]


def test_pure_callback_works_under_jit():
    @jax.jit
    def total(data, ids):
        result = jax.ShapeDtypeStruct((2,), data.dtype)
        return jax.pure_callback(lambda *x: segfold.segment_sum(*x, 2), result, data, ids)

    assert total(jnp.array([1.0, 2, 4]), jnp.array([0, 0, 1])).tolist() == [3, 4]

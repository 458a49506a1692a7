"""What the tests call, under the names that it has had since JAX 0.6."""

import jax
import pytest

enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64
set_mesh = getattr(jax, "set_mesh", None) or jax.sharding.use_mesh


def shard_map(function, check_vma=True, **keywords):
    if hasattr(jax, "shard_map"):
        return jax.shard_map(function, check_vma=check_vma, **keywords)
    from jax.experimental.shard_map import shard_map

    return shard_map(function, check_rep=check_vma, **keywords)


def varying(array):
    kind = jax.typeof(array)
    return kind.manual_axis_type.varying if hasattr(kind, "manual_axis_type") else kind.vma


needs_wide_constants = pytest.mark.skipif(
    not hasattr(jax, "enable_x64"), reason="without x64, that release narrows every constant"
)

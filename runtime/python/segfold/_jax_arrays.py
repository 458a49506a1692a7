"""JAX's arrays."""

import contextlib
import math
import sys
from collections.abc import Sequence
from typing import Any

from segfold import _native
from segfold._frameworks import Framework, Loan, Shape, tracing_of
from segfold._numpy_arrays import NumPy


class Jax(Framework):
    """JAX has no current stream. A GPU call borrows one of its streams, and waits for it."""

    module_name = "jax"
    oldest = (0, 6)
    class_names = ("Array",)
    hooks = ()
    tracing = "_jax_tracing"
    ALIGNMENT = 64  # JAX copies host memory that has less

    def is_direct(self, first: Any, values: Sequence[Any]) -> bool:
        # What JAX makes of integers depends on its settings.
        return not self.is_traced(first) and first.dtype.kind == "f"

    def on_gpu(self, array: Any) -> bool:
        return bool(self._device(array).platform == "gpu")

    def stream(self, like: Any) -> int:
        return int(self._device(like).get_stream_for_external_ready_events())

    def lend(self, array: Any, writable: bool, stream: int) -> Loan:
        if writable:
            raise TypeError("cannot be a JAX array, as those are immutable")
        on_gpu = self.on_gpu(array)  # which refuses a traced or sharded array
        if len(array.devices()) > 1:
            array = array.addressable_data(0)
        # JAX makes the stream wait until the array is ready. With no stream, it waits itself.
        return array.__dlpack__(stream=stream if stream and on_gpu else None)

    def allocate(self, like: Any, shape: Shape, dtype: str, stream: int) -> tuple[Any, Loan]:
        jax = self.module
        element = self.exact_type(dtype)
        if stream:
            with jax.ensure_compile_time_eval():  # a real array, even under an enclosing jit
                array = jax.numpy.zeros(shape, element, device=self._device(like))
            return array, self.lend(array, False, stream)
        numpy = sys.modules["numpy"]
        room = numpy.empty(math.prod(shape) * element.itemsize + self.ALIGNMENT, "uint8")
        array = numpy.ndarray(shape, element, room, -room.ctypes.data % self.ALIGNMENT)
        return array, NumPy(numpy).lend(array, True, stream)

    def finish(self, like: Any, allocated: Any, stream: int) -> Any:
        device = self._device(like)
        if stream:
            # JAX does not know of the queued work, and could reuse any of its buffers.
            _native.wait_for(device.local_hardware_id, stream)
            return allocated if len(like.devices()) == 1 else self._beside(like, allocated)
        with self.module.default_device(device):
            return self._beside(like, allocated)

    def _beside(self, like: Any, array: Any) -> Any:
        """On the same device, or replicated over the same ones."""
        jax, place = self.module, self._device(like) if like.committed else None
        if isinstance(like.sharding, jax.NamedSharding):
            place = self.replicated(like.sharding)
        with jax.core.eval_context():
            return jax.device_put(array, place)

    def replicated(self, sharding: Any) -> Any:
        update = getattr(sharding, "update", None) or sharding.with_spec  # JAX 0.6
        return update(spec=self.module.sharding.PartitionSpec())

    def exact_type(self, dtype: str) -> Any:
        element = self.module.numpy.dtype(dtype)
        if self.module.dtypes.canonicalize_dtype(element) != element:
            raise TypeError(f"would be {dtype}, which JAX allows only with jax_enable_x64")
        return element

    @property
    def arrays(self) -> Any:
        return self.module.numpy

    def create(self, like: Any, function: str, arguments: tuple[Any, ...], dtype: str) -> Any:
        jax = self.module
        device = None if self.is_traced(like) else self._device(like)
        with contextlib.nullcontext() if device is None else jax.default_device(device):
            element = jax.dtypes.canonicalize_dtype(dtype)
            return getattr(jax.numpy, function)(*arguments, dtype=element)

    def adopt(self, like: Any, array: Any) -> Any:
        if self.is_traced(like) or not self.on_gpu(like):
            return array
        with self.exact():
            return self._beside(like, array)

    def detach(self, array: Any) -> Any:
        return self.module.lax.stop_gradient(array)

    def complex(self, real: Any, imaginary: Any) -> Any:
        return self.module.lax.complex(real, imaginary)

    def head(self, array: Any, rows: int) -> Any:
        with self.module.core.eval_context():
            return array[:rows]

    def exact(self, has_64_bits: bool = True) -> contextlib.AbstractContextManager[Any]:
        jax = self.module
        home = jax if hasattr(jax, "enable_x64") else jax.experimental  # before JAX 0.8
        context: contextlib.AbstractContextManager[Any] = home.enable_x64(has_64_bits)
        return context

    def has_64_bits(self) -> bool:
        return bool(self.module.config.jax_enable_x64)

    def narrowed(self, subject: str, array: Any) -> Any:
        """With 32 bits in place of 64."""
        narrow = array.astype(array.dtype.name.replace("64", "32"))
        if array.dtype.kind not in "iu" or narrow.dtype == array.dtype:
            return narrow
        message = (
            f"{subject}: a result does not fit {narrow.dtype}, and JAX allows {array.dtype} only "
            "with jax_enable_x64"
        )
        differs = (narrow != array).any()
        if self.is_traced(differs):
            return self.arrays.where(
                tracing_of(self).fail_if(differs, message), narrow.dtype.type(0), narrow
            )
        if differs:
            raise ValueError(message)
        return narrow

    def rounded(self, array: Any, dtype: str) -> Any:
        return self.module.lax.optimization_barrier(self.convert(array, dtype))

    def is_traced(self, array: Any) -> bool:
        return isinstance(array, self.module.core.Tracer)

    def watches(self, arrays: Sequence[Any]) -> bool:
        tracer = self.module.core.Tracer
        return any(isinstance(array, tracer) for array in arrays)

    def _device(self, array: Any) -> Any:
        if self.is_traced(array):
            raise TypeError("is being traced by jit, vmap or grad, so it has no memory")
        devices = array.devices()
        if len(devices) == 1:
            return next(iter(devices))
        if not array.is_fully_replicated:
            raise ValueError(
                f"must be on one device or replicated, but is sharded over {len(devices)}; call "
                "under jax.jit or jax.shard_map"
            )
        return array.addressable_data(0).device

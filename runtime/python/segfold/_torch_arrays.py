"""PyTorch's tensors."""

import sys
from collections.abc import Iterable, Sequence
from operator import mul
from typing import Any

from segfold import _torch_private as private
from segfold._frameworks import Framework, Loan, Shape, find_framework, load

private.run_while_compiling(load)


class Torch(Framework):
    module_name = "torch"
    oldest = (2, 6)
    has_openmp = True
    tracing = "torch"
    class_names = ("Tensor",)
    hooks = ("__torch_dispatch__", "__torch_function__", "__eq__", "__lt__", "__add__", "sum")

    def plain_classes(self) -> Iterable[type]:
        return self.module.Tensor, self.module.nn.Parameter

    def check_array(self, array: Any) -> None:
        if not self.is_stand_in(array):
            find_framework(array)

    def is_direct(self, first: Any, values: Sequence[Any]) -> bool:
        return type(first) is self.module.Tensor and not self.watches(values)

    def on_gpu(self, array: Any) -> bool:
        return bool(array.is_cuda)

    def stream(self, like: Any) -> int:
        return int(self.module.cuda.current_stream(like.device).cuda_stream)

    def lend(self, array: Any, writable: bool, stream: int) -> Loan:
        torch = self.module
        if not (array.is_cpu or array.is_cuda):
            raise ValueError(f"must be on a CPU or CUDA device, but is on {array.device}")
        if array.layout is not torch.strided or array.is_nested:
            raise TypeError("must be a dense tensor, but is sparse or nested")
        try:
            # A tensor keeps its shape when its storage shrinks, as FSDP's parameters do.
            storage, needed = array.untyped_storage(), array.nbytes
            if needed and (array.storage_offset() or not array.is_contiguous()):
                needed = _reach(array)
            held = storage.nbytes() if storage.data_ptr() else 0
            if needed > held:
                raise BufferError(f"it needs {needed} bytes of a storage that has {held}")
            if array.is_neg():  # DLPack would drop the pending negation
                if writable:
                    raise ValueError("is a lazily negated view")
                array = array.resolve_neg()
            if writable:  # so that autograd notices, if it has saved this tensor
                torch.autograd.graph.increment_version(array)
            # The call runs on the tensor's own current stream, so there is nothing to wait for.
            return torch.utils.dlpack.to_dlpack(array)
        except (RuntimeError, BufferError) as error:
            raise TypeError(f"has no memory that Segfold can read: {error}") from error

    def allocate(self, like: Any, shape: Shape, dtype: str, stream: int) -> tuple[Any, Loan]:
        torch = self.module
        tensor = torch.empty(size=shape, dtype=getattr(torch, dtype), device=like.device)
        return tensor, torch.utils.dlpack.to_dlpack(tensor)

    def convert(self, array: Any, dtype: str) -> Any:
        return array.to(getattr(self.module, dtype))

    def create(self, like: Any, function: str, arguments: tuple[Any, ...], dtype: str) -> Any:
        torch = self.module
        return getattr(torch, function)(*arguments, dtype=getattr(torch, dtype), device=like.device)

    def scalar(self, like: Any, value: Any, dtype: str) -> Any:
        if self.module.compiler.is_dynamo_compiling():  # full() would compile for each value
            return self.create(like, "ones", ((),), dtype) * value
        return super().scalar(like, value, dtype)

    def adopt(self, like: Any, array: Any) -> Any:
        torch = self.module
        if not (isinstance(array, torch.Tensor) or torch.compiler.is_dynamo_compiling()):
            array = sys.modules["numpy"].require(array, requirements="CWAE")
        return torch.as_tensor(array, device=like.device)

    def detach(self, array: Any) -> Any:
        return array.detach()

    def complex(self, real: Any, imaginary: Any) -> Any:
        return self.module.complex(real, imaginary)

    def head(self, array: Any, rows: int) -> Any:
        return array[:rows].clone()

    def is_traced(self, array: Any) -> bool:
        torch = self.module
        return bool(
            torch.compiler.is_compiling()
            or self.tracer()
            or array.is_meta
            or private.is_wrapped(torch, array)
        )

    def is_symbolic(self, size: Any) -> bool:
        return isinstance(size, self.module.SymInt) or (
            self.module.compiler.is_dynamo_compiling() and type(size) is int
        )

    def watches(self, arrays: Sequence[Any]) -> bool:
        torch = self.module
        sees_all = torch.compiler.is_dynamo_compiling() or self.transforms() or self.tracer()
        for array in arrays:
            kind = type(array)
            if kind is torch.Tensor or issubclass(kind, torch.Tensor):
                if sees_all or array.is_meta or kind is private.fake_class(torch):
                    return True
                if array.requires_grad and torch.is_grad_enabled():
                    return True
                if private.is_in_old_batch(torch, array):
                    return True
        return False

    def is_stand_in(self, array: Any) -> bool:
        torch = self.module
        return torch.compiler.is_dynamo_compiling() or private.is_stand_in(torch, array)

    def transforms(self) -> bool:
        """Whether torch.func or forward mode is at work."""
        return private.transforms(self.module)

    def tracer(self) -> bool:
        """Whether this thread's operators are recorded. Modes that only watch them do no harm."""
        return private.records(self.module)


def _reach(array: Any) -> int:
    """The bytes of its storage, up to the end of its last element."""
    strides = array.stride()
    last = array.storage_offset() + sum(map(mul, array.shape, strides)) - sum(strides)
    return int((last + 1) * array.itemsize)

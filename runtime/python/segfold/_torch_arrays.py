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
        if array.layout != torch.strided or array.is_nested:
            raise TypeError("must be a dense tensor, but is sparse or nested")
        self._check_storage(array)
        if array.is_neg():  # DLPack would drop the pending negation
            if writable:
                raise ValueError("is a lazily negated view")
            array = array.resolve_neg()
        if writable:  # so that autograd notices, if it has saved this tensor
            torch.autograd.graph.increment_version(array)
        try:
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

    @staticmethod
    def _check_storage(array: Any) -> None:
        """A tensor keeps its shape when its storage shrinks, as FSDP's parameters do."""
        try:
            storage = array.untyped_storage()
            held = storage.nbytes() if storage.data_ptr() else 0
        except RuntimeError as error:
            raise TypeError(f"has no memory that Segfold can read: {error}") from error
        elements = array.numel()
        if elements and not array.is_contiguous():
            strides = array.stride()
            elements = 1 + sum(map(mul, array.shape, strides)) - sum(strides)
        needed = (array.storage_offset() + elements) * array.itemsize
        if elements and needed > held:
            raise TypeError(
                f"has no memory that Segfold can read: it needs {needed} bytes of a storage "
                f"that has {held}"
            )

"""CuPy's arrays."""

from collections.abc import Sequence
from typing import Any

from segfold._frameworks import Framework, Loan, Shape


class CuPy(Framework):
    module_name = "cupy"
    class_names = ("ndarray",)

    def is_direct(self, first: Any, values: Sequence[Any]) -> bool:
        return True

    def on_gpu(self, array: Any) -> bool:
        return True

    def stream(self, like: Any) -> int:
        with like.device:  # get_current_stream() takes a device only from CuPy 13 on
            return int(self.module.cuda.get_current_stream().ptr)

    def lend(self, array: Any, writable: bool, stream: int) -> Loan:
        if any(stride % array.itemsize for stride in array.strides):
            raise ValueError(f"has strides {array.strides}, which are not whole elements")
        return array.__dlpack__(stream=-1)  # no waiting: the call runs on CuPy's current stream

    def allocate(self, like: Any, shape: Shape, dtype: str, stream: int) -> tuple[Any, Loan]:
        with like.device:
            array = self.module.empty(shape, dtype)
        return array, self.lend(array, True, stream)

"""NumPy's arrays."""

import contextlib
import functools
import sys
from collections.abc import Iterable
from typing import Any

from segfold._frameworks import TYPES, Framework, Loan, Shape, subclass_error


class NumPy(Framework):
    """Plain arrays of built-in types come here only beside another kind of array."""

    module_name = "numpy"
    class_names = ("ndarray", "generic")

    def plain_classes(self) -> Iterable[type]:
        return self.module.ndarray, self.module.matrix, *self.module.sctypeDict.values()

    def check_class(self, kind: type) -> None:
        masked = sys.modules.get("numpy.ma")
        if masked is not None and issubclass(kind, masked.MaskedArray):
            raise TypeError("is a masked array, and the mask would be ignored; use its filled()")
        super().check_class(kind)

    def check_array(self, array: Any) -> None:
        self.lend(array, False, 0)

    def plain(self, array: Any) -> Any:
        if type(array) is not self.module.ndarray:
            for name in ("mask", "unit", "units"):
                if getattr(array, name, None) is not None:
                    raise subclass_error(type(array), name)
        return self.module.asarray(array)

    def exact(self) -> contextlib.AbstractContextManager[Any]:
        context: contextlib.AbstractContextManager[Any] = self.module.errstate(all="ignore")
        return context

    def lend(self, array: Any, writable: bool, stream: int) -> Loan:
        is_array, array = isinstance(array, self.module.ndarray), self.plain(array)
        if writable and not (is_array and array.flags.writeable):
            raise ValueError("is read-only")
        name = _type_name(array.dtype)
        if any(stride % array.itemsize for stride in array.strides):
            if writable:
                raise ValueError(f"has strides {array.strides}, which are not whole elements")
            array = array.copy()  # a field of packed records, which no DLTensor can describe
        return array.view("uint16") if name == "bfloat16" else array, name

    def allocate(self, like: Any, shape: Shape, dtype: str, stream: int) -> tuple[Any, Loan]:
        array = self.module.empty(shape, dtype)
        return array, self.lend(array, True, stream)


@functools.lru_cache(maxsize=64)
def _type_name(dtype: Any) -> str:
    name: str = dtype.name
    if name not in TYPES:
        raise TypeError(f"has an unsupported type: {dtype}")
    if not dtype.isnative:
        raise TypeError(f"is not in this machine's byte order; convert it with astype({name!r})")
    return name

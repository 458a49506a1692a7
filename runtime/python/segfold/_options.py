"""What every operator shares: the array type and the options."""

from typing import Any, TypeAlias, TypedDict

from segfold._native import Tuning

Array: TypeAlias = Any  # of NumPy, PyTorch, JAX or CuPy, or what converts to one


class Options(TypedDict, total=False):
    """The keywords that every operator takes.

    validate: Also report an unsorted search table. On CUDA it turns on every check of values, and
        waits for the stream. The default is False.
    deterministic: False permits float atomics. The default is True.
    threads: Use at most this many CPU threads. The default is get_threads(), or 1 where PyTorch's
        is.
    tuning: A Tuning that chooses the variant. The default is the file that SEGFOLD_TUNING names.
    variant: Force a variant from `segfold list OPERATOR`. Their names may change in any release.
    """

    validate: bool
    deterministic: bool
    threads: int | None
    tuning: Tuning | None
    variant: str | None

"""What every operator shares: the array type, the options, and the end of its docstring."""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias, TypedDict, TypeVar

from segfold._native import Tuning

Array: TypeAlias = Any  # of NumPy, PyTorch, JAX or CuPy


class Options(TypedDict, total=False):
    """The keywords that every operator takes.

    validate: Also report an id at or above num_segments, and an unsorted search table. On CUDA it
        turns on every check of values, and waits for the stream. The default is False.
    deterministic: False permits float atomics. The default is True.
    threads: Use at most this many CPU threads. The default is get_threads().
    tuning: A Tuning that chooses the variant. The default is the file that SEGFOLD_TUNING names.
    variant: Force a variant from `segfold list OPERATOR`. Their names may change in any release.
    """

    validate: bool
    deterministic: bool
    threads: int | None
    tuning: Tuning | None
    variant: str | None


_COMMON = """\
out: Arrays to write into and return, in place of new ones. They may not overlap an input.
options: validate, deterministic, threads, tuning and variant; see segfold.Options.

A new result is in the framework of the first argument, on its device and current stream."""

_Function = TypeVar("_Function", bound=Callable[..., Any])


def documented(*arguments: str) -> Callable[[_Function], _Function]:
    """Ends an operator's docstring with the descriptions of its arguments."""

    def extend(function: _Function) -> _Function:
        summary = inspect.cleandoc(function.__doc__ or "")
        function.__doc__ = "\n".join((summary, "", *arguments, _COMMON))
        return function

    return extend

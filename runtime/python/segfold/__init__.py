"""Formulas, segment reductions, any and all, equal_count and sorted search, on CPU and CUDA.

The operators take NumPy, PyTorch, JAX and CuPy arrays without a copy, and answer in kind:

    >>> segfold.unsorted_segment_min(np.array([5.0, 1, 7, 2, 4]), np.array([2, 0, 2, 0, 1]))
    array([1., 4., 5.])

A Formula fuses gathers, arithmetic and reductions. Both have gradients in PyTorch and JAX.
"""

import typing as _typing

# Each kind of array makes itself known to the core.
from segfold import _cupy_arrays, _jax_arrays, _numpy_arrays, _torch_arrays  # noqa: F401  # isort: skip
from segfold import _native, _operators
from segfold._formula import Formula as Formula
from segfold._grouping import Segments as Segments
from segfold._native import FormulaError as FormulaError
from segfold._native import Tuning as Tuning
from segfold._native import check as check
from segfold._native import get_threads as get_threads
from segfold._native import set_threads as set_threads
from segfold._options import Options as Options

__version__: str = _native.version

if _typing.TYPE_CHECKING:
    from segfold._declared import *  # noqa: F403
else:
    globals().update(_operators.OPERATORS)
    __all__ = ["Formula", "FormulaError", "Options", "Segments", "Tuning"]
    __all__ += ["check", "get_threads", "set_threads", *_operators.OPERATORS]

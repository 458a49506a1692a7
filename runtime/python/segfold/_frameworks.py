"""What Segfold asks of a framework: to lend its memory, name its stream and allocate a result.

Each kind of array answers in a file of its own. A framework is only ever found among the modules
that the program has imported.
"""

import contextlib
import importlib
import inspect
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

# What the extension reads: a DLPack capsule, or a buffer and the name of its element type.
Loan = Any
Shape = tuple[int, ...]

TYPES = (
    *("bool", "float16", "bfloat16", "float32", "float64"),
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
)
_PYTHON_TYPES = {"int": "int64", "float": "float64", "complex": "complex128"}
_KINDS: dict[str, type["Framework"]] = {}  # by their modules' names


class Framework:
    """`like` is the call's first array, which decides the device, the stream and the result.

    The message of a TypeError or ValueError from `lend` continues the argument's name.
    """

    module_name: str
    class_names: tuple[str, ...]
    # By overriding one of these, a subclass gives its elements a meaning beyond their memory.
    hooks: tuple[str, ...] = (
        "__array_function__",
        "__array_ufunc__",
        "__eq__",
        "__lt__",
        "__add__",
        "sum",
    )
    oldest = (0, 0)  # release
    has_openmp = False  # whose threads a call then borrows
    tracing = ""  # the package's module that shows calls to its tracers

    def __init_subclass__(cls) -> None:
        _KINDS[cls.module_name] = cls

    def __init__(self, module: Any) -> None:
        self.module = module

    def plain_classes(self) -> Iterable[type]:
        """Those whose hooks are known to be harmless."""
        return [getattr(self.module, name) for name in self.class_names]

    def check_release(self) -> None:
        version = self.module.__version__ if any(self.oldest) else "0.0"
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < self.oldest:
            raise ImportError(
                f"Segfold needs {self.module_name} {self.oldest[0]}.{self.oldest[1]} or later, "
                f"but this is {version}"
            )

    def check_class(self, kind: type) -> None:
        for hook in self.hooks:
            own = inspect.getattr_static(kind, hook, None)
            if all(own is not inspect.getattr_static(c, hook, None) for c in self.plain_classes()):
                raise subclass_error(kind, hook)

    def check_array(self, array: Any) -> None:
        """Refuses what a conversion would misread, such as a masked array."""

    def plain(self, array: Any) -> Any:
        """As the framework's own class."""
        return array

    def is_direct(self, first: Any, values: Sequence[Any]) -> bool:
        """Whether the library can take a call with these arguments as it is."""
        return False

    def on_gpu(self, array: Any) -> bool:
        return False

    def stream(self, like: Any) -> int:
        """The CUDA stream to run on. Only asked of an array on a GPU."""
        raise NotImplementedError

    def lend(self, array: Any, writable: bool, stream: int) -> Loan:
        raise NotImplementedError

    def allocate(self, like: Any, shape: Shape, dtype: str, stream: int) -> tuple[Any, Loan]:
        raise NotImplementedError

    def finish(self, like: Any, allocated: Any, stream: int) -> Any:
        """The result to return, once the call has been run or queued."""
        return allocated

    # The rest makes arrays with the framework's own operators, so it works under a tracer.

    @property
    def arrays(self) -> Any:
        """The module with NumPy's functions."""
        return self.module

    def convert(self, array: Any, dtype: str) -> Any:
        return self.arrays.asarray(array, dtype)

    def create(self, like: Any, function: str, arguments: tuple[Any, ...], dtype: str) -> Any:
        with like.device if self.on_gpu(like) else contextlib.nullcontext():
            return getattr(self.arrays, function)(*arguments, dtype=dtype)

    def scalar(self, like: Any, value: Any, dtype: str) -> Any:
        """Of rank 0. To a tracer, its value is no constant."""
        return self.create(like, "full", ((), value), dtype)

    def adopt(self, like: Any, array: Any) -> Any:
        """An array in host memory, such that this framework can combine it with `like`."""
        if not self.on_gpu(like):
            return array
        with like.device:
            return self.arrays.asarray(array)

    def detach(self, array: Any) -> Any:
        return array

    def complex(self, real: Any, imaginary: Any) -> Any:
        return self.arrays.stack([real, imaginary], -1).view(f"c{2 * real.itemsize}")[..., 0]

    def head(self, array: Any, rows: int) -> Any:
        """A copy, so that the rest is freed."""
        return array[:rows].copy()

    def exact(self) -> contextlib.AbstractContextManager[Any]:
        """In it every type exists, and a conversion may overflow."""
        return contextlib.nullcontext()

    def has_64_bits(self) -> bool:
        return True

    def rounded(self, array: Any, dtype: str) -> Any:
        """As convert(), where no compiler may keep the digits that it loses."""
        return self.convert(array, dtype)

    def is_traced(self, array: Any) -> bool:
        """Whether its values are unknown, or stand for others."""
        return False

    def is_stand_in(self, array: Any) -> bool:
        """Whether it is a tracer's own, of whatever class."""
        return False

    def is_symbolic(self, size: Any) -> bool:
        return False

    def watches(self, arrays: Sequence[Any]) -> bool:
        """Whether it has to see a call on these: for a gradient, a tracer or a mode."""
        return False


def imported(module_name: str) -> Framework | None:
    module = sys.modules.get(module_name)
    return None if module is None else _KINDS[module_name](module)


def tracing_of(kit: Framework) -> Any:
    """The one way up from the core. That module imports its framework, so it is loaded late."""
    package = sys.modules["segfold"]  # torch.compile would not see sys.modules change
    # torch.compile may trace a call twice, and must then go the same way.
    if kit.is_symbolic(0) or not hasattr(package, kit.tracing):
        load(kit.tracing)
    return getattr(package, kit.tracing)


def load(name: str) -> None:
    importlib.import_module("segfold." + name)


def subclass_error(kind: type, own: str) -> TypeError:
    return TypeError(
        f"is a {kind.__name__}, which has its own {own}; Segfold would ignore that and read bare "
        "memory, so convert it to a plain array first"
    )


_known: dict[type, Framework] = {}


def find_framework(array: Any) -> Framework | None:
    """Refuses a subclass with its own meaning."""
    if framework := _known.get(type(array)):
        return framework
    for kind in _KINDS.values():
        module = sys.modules.get(kind.module_name)
        if isinstance(array, tuple(getattr(module, name, ()) for name in kind.class_names)):
            framework = kind(module)
            framework.check_release()
            framework.check_class(type(array))
            return _known.setdefault(type(array), framework)
    return None


def _framework_of(array: Any) -> Framework:
    if framework := find_framework(array):
        return framework
    raise TypeError(f"must be a NumPy, PyTorch, JAX or CuPy array, but is {type(array).__name__}")


def toolkit(array: Any) -> Framework:
    """Its framework, found in a way that torch.compile can trace."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        return _KINDS["torch"](torch)
    return _framework_of(array)


def plain_class(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> type | None:
    """That of the first argument, if the library can take a call on such arrays as it is."""
    first, torch = arguments[0], sys.modules.get("torch")
    is_tensor = torch is not None and isinstance(first, torch.Tensor)
    kit = _KINDS["torch"](torch) if is_tensor else _known.get(type(first))
    values = (*arguments, *keywords.values()) if keywords else arguments
    return type(first) if kit is not None and kit.is_direct(first, values) else None


def leader(arrays: Sequence[Any]) -> int:
    """Which decides the results' framework: the first that is not NumPy's, if there is one."""
    numpy = sys.modules.get("numpy")
    for position, array in enumerate(arrays):
        if numpy is None or not isinstance(array, (numpy.ndarray, numpy.generic)):
            return position
    return 0


def name_of(dtype: Any) -> str:
    """Of any framework's type, or Python's."""
    if isinstance(dtype, type):
        return _PYTHON_TYPES.get(dtype.__name__, dtype.__name__)
    return getattr(dtype, "name", None) or str(dtype).removeprefix("torch.")


def type_name(array: Any, name: str, subject: str = "formula") -> str:
    found = name_of(array.dtype)
    if found not in TYPES:
        raise TypeError(f"{subject}: {name} has an unsupported type: {array.dtype}")
    return found


def check_readable(subject: str, name: str, array: Any) -> None:
    try:
        toolkit(array).check_array(array)
    except TypeError as error:
        raise TypeError(f"{subject}: {name} {error}") from None


class Exchange:
    """One call's dealings with its frameworks. The extension drives it."""

    def __init__(self, operator: str, name: str, first: Any) -> None:
        self.operator = operator
        self.first = first
        try:
            self.framework = _known.get(type(first)) or _framework_of(first)
            self.on_gpu = self.framework.on_gpu(first)
        except (TypeError, ValueError) as error:
            raise self._named(name, error) from None
        self.stream = self.framework.stream(first) if self.on_gpu else 0

    def lend(self, name: str, array: Any, writable: bool) -> Loan:
        try:
            framework = _known.get(type(array)) or _framework_of(array)
            # The library reports arrays on different devices, but cannot see different streams.
            foreign = self.on_gpu and type(framework) is not type(self.framework)
            if foreign and framework.on_gpu(array):
                wanted = self.framework.module_name
                raise TypeError(f"must be from {wanted} too, as a GPU call runs on one stream")
            return framework.lend(array, writable, self.stream)
        except (TypeError, ValueError, BufferError) as error:
            raise self._named(name, error) from None

    def allocate(self, shape: Shape, dtype: str) -> tuple[Any, Loan]:
        try:
            return self.framework.allocate(self.first, shape, dtype, self.stream)
        except TypeError as error:
            raise self._named("the result", error) from None

    def finish(self, allocated: Any) -> Any:
        return self.framework.finish(self.first, allocated, self.stream)

    def _named(self, name: str, error: Exception) -> Exception:
        if isinstance(error, BufferError):
            return TypeError(f"{self.operator}: {name} cannot be shared: {error}")
        kind = TypeError if isinstance(error, TypeError) else ValueError
        return kind(f"{self.operator}: {name} {error}")

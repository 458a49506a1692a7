"""Every private name of PyTorch's that Segfold uses, so that a new release breaks one file.

It does not import PyTorch. A function that needs the module is given it.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import CodeType, FunctionType
from typing import Any, TypeVar

BEFORE_TRANSFORMS = "FuncTorchDynamicLayerFrontMode"  # a dispatch key
_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_wrapped(torch: Any, tensor: Any) -> bool:
    """By torch.func."""
    return bool(torch._C._functorch.is_functorch_wrapped_tensor(tensor))


def is_in_old_batch(torch: Any, tensor: Any) -> bool:
    """Of the vmap that torch.autograd keeps for vectorize=True and is_grads_batched."""
    return bool(torch._C._functorch.is_legacy_batchedtensor(tensor))


def out_of_old_batch(torch: Any, tensor: Any, level: int) -> Any:
    """With that level's members along a first axis, or None if it has none."""
    members = torch._remove_batch_dim(tensor, level, 0, 0)
    return members if members.shape[0] else None


def into_old_batch(torch: Any, members: Any, level: int) -> Any:
    return torch._add_batch_dim(members, 0, level)


def fake_class(torch: Any) -> Any:
    return torch._subclasses.FakeTensor


def is_stand_in(torch: Any, tensor: Any) -> bool:
    kinds = torch._subclasses.FakeTensor, torch._subclasses.functional_tensor.FunctionalTensor
    return isinstance(tensor, kinds)


def transforms(torch: Any) -> bool:
    in_forward_mode = torch.autograd.forward_ad._current_level >= 0
    return bool(in_forward_mode or torch._C._are_functorch_transforms_active())


def in_torchscript(torch: Any) -> bool:
    return bool(torch._C._is_tracing())


def records(torch: Any) -> bool:
    state = torch._C
    if state._is_tracing():
        return True
    if not (state._len_torch_dispatch_stack() or state._len_torch_function_stack()):
        return False
    keys = state._TorchDispatchModeKey
    return bool(
        torch._ops._get_dispatch_mode_pre_dispatch(keys.PROXY)
        or state._get_dispatch_mode(keys.PROXY)
        or state._get_dispatch_mode(keys.FAKE)
    )


def below_autograd(torch: Any) -> AbstractContextManager[None]:
    context: AbstractContextManager[None] = torch._C._AutoDispatchBelowAutograd()
    return context


def with_forward_mode(torch: Any) -> AbstractContextManager[None]:
    context: AbstractContextManager[None] = torch.autograd.forward_ad._set_fwd_grad_enabled(True)
    return context


def run_while_compiling(function: _Function) -> _Function:
    """As torch.compiler.assume_constant_result, which spends seconds on importing the compiler."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def is_exporting(torch: Any) -> bool:
    if hasattr(torch.compiler, "is_exporting"):
        return bool(torch.compiler.is_exporting())
    if torch.compiler.is_dynamo_compiling():  # PyTorch 2.6
        return _dynamo_exports(torch)
    return bool(torch.compiler.is_compiling())


@run_while_compiling
def _dynamo_exports(torch: Any) -> bool:
    return bool(torch._dynamo.symbolic_convert.InstructionTranslator.current_tx().export)


def _codes_in(holder: Any, module: str) -> Iterator[CodeType]:
    if isinstance(holder, CodeType):
        yield holder
    for part in holder.co_consts if isinstance(holder, CodeType) else [*vars(holder).values()]:
        if isinstance(part, CodeType) or (
            isinstance(part, (FunctionType, type)) and part.__module__ == module
        ):
            yield from _codes_in(getattr(part, "__code__", part), module)


def never_compile(torch: Any, function: Callable[..., Any]) -> None:
    """Neither it nor what it calls starts a graph. A graph may still pass through it."""
    frames = torch._C._dynamo.eval_frame
    if not hasattr(frames, "set_code_exec_strategy"):  # PyTorch 2.6 skips one code at a time
        for name, module in [*sys.modules.items()]:
            for code in _codes_in(module, name) if name.startswith("segfold._") else ():
                frames.skip_code(code)
        frames.skip_code(function.__code__)
        return
    skip = frames._FrameExecStrategy(*[frames._FrameAction.SKIP] * 2)
    frames.set_code_exec_strategy(function.__code__, skip)


def pytree(torch: Any) -> Any:
    return torch.utils._pytree


def flatten_by_spec(kind: type, flatten: Callable[[Any], list[Any]]) -> None:
    """For the inputs of an exported program, in PyTorch 2.6."""
    registry = __import__("torch.fx._pytree").fx._pytree
    if kind not in registry.SUPPORTED_NODES:
        registry.register_pytree_flatten_spec(kind, lambda value, _spec: flatten(value))


def has_storage(torch: Any, tensor: Any) -> bool:
    """A batch of tensors has none, under either of PyTorch's two kinds of vmap."""
    return bool(torch._C._has_storage(tensor))


def has_hooks(torch: Any, module: Any) -> bool:
    """Of its own, or on all modules."""
    every = torch.nn.modules.module
    return bool(
        module._forward_pre_hooks
        or module._forward_hooks
        or module._backward_pre_hooks
        or module._backward_hooks
        or every._global_forward_pre_hooks
        or every._global_forward_hooks
        or every._global_backward_pre_hooks
        or every._global_backward_hooks
    )


def observing(torch: Any, see: Callable[[Any, Any, Any], Any]) -> AbstractContextManager[Any]:
    """Within it each of ATen's operators goes to `see`, with its two kinds of arguments."""

    def dispatch(_self: Any, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return see(function, args, kwargs or {})

    mode = torch.utils._python_dispatch.TorchDispatchMode
    context: AbstractContextManager[Any] = type("Mode", (mode,), {"__torch_dispatch__": dispatch})()
    return context


def call_of(function: Any, positional: Any, named: Any) -> tuple[str, dict[str, Any], list[str]]:
    """An operator's name, all its arguments by theirs, and the names of those that it writes."""
    schema = function._schema
    arguments = {each.name: each.default_value for each in schema.arguments}
    arguments |= dict(zip(arguments, positional, strict=False)) | named
    written = [
        each.name for each in schema.arguments if each.alias_info and each.alias_info.is_write
    ]
    return schema.name.removeprefix("aten::").replace("::", "."), arguments, written


def find_backend(torch: Any, name: str) -> Any:
    return torch._dynamo.lookup_backend(name)


def inductor(torch: Any, module: Any, examples: Any, options: Any, mode: str | None) -> Any:
    return torch._TorchCompileInductorWrapper(mode, options, None)(module, examples)

"""torch.compile's graph as steps: what each node does in ATen's operators, and to which tensors.

The graph is not traced again, so a node that no formula takes keeps all its meaning.
"""

import contextlib
import dataclasses
import math
import operator
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from segfold import _torch_private as private
from segfold._aten import RULES
from segfold._drafts import is_same

_TYPES = (
    torch.bool,
    torch.int32,
    torch.int64,
    torch.float16,
    torch.bfloat16,
    torch.float32,
    torch.float64,
)
# After these a tensor's example no longer shows what it was, or a transform sees each operator.
_HOPELESS = re.compile(
    "((un)?squeeze|t|transpose|swapaxes|swapdims|as_strided|resize|resize_as|set|detach)_"
    "|.*(_increment_nesting|dual_level|_inference_mode)"
)
_OF_SHAPES = ("expand_as", "view_as", "reshape_as", "type_as", "to")
_tree = private.pytree(torch)


class Call(NamedTuple):
    name: str  # without the underscore of a form in place
    arguments: dict[str, Any]
    result: Any


@dataclasses.dataclass(eq=False)
class Step:
    node: fx.Node
    time: int
    has_gradients: bool  # they are enabled where it stands
    calls: list[Call] = dataclasses.field(default_factory=list)
    given: dict[fx.Node, Any] = dataclasses.field(
        default_factory=dict
    )  # as the calls saw each input
    result: Any = None  # likewise
    edits: list[Any] = dataclasses.field(default_factory=list)  # storages
    is_known: bool = False  # every call has a rule
    is_edited: bool = False  # later, in a way that the graph's edges do not show

    @property
    def example(self) -> Any:
        return example_of(self.node)

    @property
    def kinds(self) -> set[str]:
        return {RULES[call.name].kind for call in self.calls if call.name in RULES}

    @property
    def name(self) -> str:
        return str(getattr(self.node.target, "__name__", self.node.target))

    def role_of(self, node: fx.Node) -> str:
        """It takes an input as "rows", as a "table" to gather from, as the "base" that it scatters
        into, or only for its "shape"."""
        if self.name in ("size", "numel") or (
            self.node.target is getattr and not tensors_of(self.example)
        ):
            return "shape"
        own, roles = storages_of(self.given.get(node)), set()
        for call in self.calls:
            kind = RULES[call.name].kind if call.name in RULES else ""
            for name, argument in call.arguments.items():
                if kind != "constant" and any(each in own for each in storages_of(argument)):
                    special = {"gather": "table", "scatter": "base"}.get(kind, "rows")
                    roles.add(special if name in ("self", "weight") else "rows")
        is_returned = any(each in own for each in storages_of(self.result))
        if (
            own
            and not (roles or is_returned)
            and (self.name in _OF_SHAPES or self.kinds == {"constant"})
        ):
            return "shape"
        return max(roles, default="rows", key=["rows", "base", "table"].index)

    def rows(self) -> Any:
        """How many it gathers or scatters, or None."""
        for name, arguments, _ in self.calls:
            if name in RULES and RULES[name].kind in ("gather", "scatter"):
                index = [arguments.get(key) for key in ("index", "indices", "arrays")]
                for ids in tensors_of(index):
                    if ids.dtype in (torch.int32, torch.int64):
                        is_expanded = "dim" in arguments and ids.dim() > 1
                        return ids.shape[arguments["dim"]] if is_expanded else ids.numel()
        return None


def example_of(node: fx.Node) -> Any:
    return node.meta.get("example_value")


def tensors_of(value: Any) -> list[Tensor]:
    return [leaf for leaf in _tree.tree_leaves(value) if isinstance(leaf, Tensor)]


def is_plain(tensor: Any) -> bool:
    return type(tensor) is private.fake_class(torch) and tensor.layout == torch.strided


def storages_of(value: Any) -> list[Any]:
    return [tensor.untyped_storage() for tensor in tensors_of(value) if is_plain(tensor)]


def has_rows(value: Any, rows: Any) -> bool:
    """Whether some neighbouring dimensions have that many elements."""
    return any(
        is_same(math.prod(x.shape[first:end]), rows)
        for x in tensors_of(value)
        for end in range(x.dim() + 1)
        for first in range(end)
    )


def _observe(step: Step) -> None:
    node = step.node

    def note(function: Any, positional: Any, named: Any) -> Any:
        result = function(*positional, **named)
        name, arguments, written = private.call_of(function, positional, named)
        step.edits += storages_of([arguments[key] for key in written])
        step.is_known &= written in ([], ["self"])
        if function.namespace != "prim":
            step.calls.append(Call(name.removesuffix("_"), arguments, result))
        return result

    step.given = {
        each: _tree.tree_map_only(Tensor, Tensor.detach, example_of(each))
        for each in node.all_input_nodes
    }
    positional, named = fx.node.map_arg((node.args, node.kwargs), step.given.__getitem__)
    step.is_known = True
    with torch.no_grad(), private.observing(torch, note):
        if isinstance(node.target, str):
            step.result = getattr(positional[0], node.target)(*positional[1:], **named)
        else:
            step.result = node.target(*positional, **named)


def _can_be_run(step: Step) -> bool:
    """Without an effect, and without a new size."""
    node, found = step.node, tensors_of(step.example)
    given = tensors_of([example_of(each) for each in node.all_input_nodes])
    return (
        node.op in ("call_function", "call_method")
        and bool(found or (given and (node.op == "call_method" or node.target is operator.setitem)))
        and all(map(is_plain, found + given))
        and all(
            each.op != "get_attr" or example_of(each) is not None for each in node.all_input_nodes
        )
        and not node.meta.get("unbacked_bindings")
        and step.name not in ("backward", "grad", "register_hook", "retain_grad", "item", "tolist")
    )


def _is_expressible(step: Step) -> bool:
    tensors = tensors_of([step.result, [call.arguments for call in step.calls]])
    is_passed_on = step.name in (
        "getitem",
        "dropout",
        "to",
        "contiguous",
        "float",
        "type_as",
        "flatten",
        "reshape",
    )
    return (
        bool(tensors_of(step.result) and (step.calls or is_passed_on))
        and all(call.name in RULES for call in step.calls)
        # Ids are computed by PyTorch, so that each is an input, which can be checked.
        and (step.kinds <= {"view"} or tensors[0].dtype not in (torch.int32, torch.int64))
        and all(x.dtype in _TYPES and not is_same(x.numel(), 0) for x in tensors)
        and len({x.device for x in tensors}) == 1
        and tensors[0].device.type in ("cpu", "cuda")
        # Such an edit leaves the tensor's old gradient in place.
        and not (
            step.edits
            and not step.has_gradients
            and any(x.requires_grad for x in tensors_of(step.example))
        )
        and all(any(each is own for own in storages_of(step.result)) for each in step.edits)
    )


def _each_step(graph: fx.Graph) -> Iterator[Step]:
    has_gradients = torch.is_grad_enabled()
    with contextlib.ExitStack() as stack:
        casts: list[Any] = []
        for time, node in enumerate(graph.nodes):
            step = Step(node, time, has_gradients)
            if step.name == "_set_grad_enabled":
                has_gradients = bool(node.args[0])
            elif step.name == "_enter_autocast":
                casts.append(stack.enter_context(contextlib.ExitStack()))
                casts[-1].enter_context(torch.autocast(*node.args))
            elif step.name == "_exit_autocast" and casts:
                casts.pop().close()
            elif _can_be_run(step):
                _observe(step)
                step.is_known &= _is_expressible(step)
            elif node.op == "call_module" or any(
                each.op == "get_attr" and example_of(each) is None for each in node.all_input_nodes
            ):
                step.edits = storages_of([example_of(each) for each in node.all_input_nodes])
            yield step


def steps_of(graph: fx.Graph) -> list[Step]:
    """None of a graph that is better left alone. Whatever follows an edit in place that no other
    tensor shows is made to read the node that edits."""
    examples: list[Any] = tensors_of([example_of(node) for node in graph.nodes])
    names = [Step(node, 0, False).name for node in graph.nodes if node.op.startswith("call")]
    if (
        not any(map(is_plain, examples))
        or private.transforms(torch)
        or any(map(_HOPELESS.fullmatch, names))
    ):
        return []
    with next(filter(is_plain, examples)).fake_mode:
        steps = list(_each_step(graph))
    times = {step.node: step.time for step in steps}
    holders: dict[Any, list[Step]] = {}
    for step in steps:
        for storage in dict.fromkeys(step.edits):
            earlier = holders.get(storage, [])
            step.is_known &= all(
                each.node.op.startswith("call")
                and (
                    each.example is step.example
                    or all(times[user] < step.time for user in each.node.users)
                )
                for each in earlier
            )
            for each in earlier:
                each.is_edited |= not step.is_known
                for user in [*each.node.users] if step.is_known else []:
                    if times[user] > step.time:
                        user.replace_input_with(each.node, step.node)
                        own = steps[times[user]].given
                        if each.node in own:
                            steps[times[user]].is_known &= step.node not in own
                            own[step.node] = own.pop(each.node)
        for storage in storages_of(step.example):
            holders.setdefault(storage, []).append(step)
    return steps

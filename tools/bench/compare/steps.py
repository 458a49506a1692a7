"""Rows that have a gradient: what one is, and each contestant's forward call and training step."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import torch
from forms import Array
from race import Contestant

Arrays = Mapping[str, Array]
# Given all the inputs, it prepares what a graph allows, and returns a function of the float ones.
Form = Callable[[Arrays], Callable[..., Array]]


@dataclass(frozen=True)
class Size:
    scale: float = 1  # of the rows; the segments stay
    skewed: bool = False
    nodes: int = 131072
    molecule: int = 0  # its atoms, if no edge is to leave one


@dataclass(frozen=True)
class Row:
    name: str
    inputs: Callable[[Size], Arrays]
    gradients: tuple[str, ...]
    ours: Form
    plain: Callable[..., Array]  # takes a Library, and then the inputs by name
    special: Mapping[str, Form] = field(default_factory=dict)  # PyTorch's other forms


class TorchLibrary:
    """What the plain forms are written in. Their ids are sorted, unless they say otherwise."""

    exp = staticmethod(torch.exp)
    relu = staticmethod(torch.relu)
    leaky_relu = staticmethod(torch.nn.functional.leaky_relu)
    stop_gradient = staticmethod(torch.detach)

    def take(self, x: Array, ids: Array) -> Array:
        return x.index_select(0, ids)

    def reduce(
        self, reducer: str, x: Array, ids: Array, segments: int, is_sorted: bool = True
    ) -> Array:
        blank = x.new_zeros((segments, *x.shape[1:]))
        if reducer == "sum":
            return blank.index_add(0, ids, x)
        index = ids.view(-1, *[1] * (x.ndim - 1)).expand_as(x)
        return blank.scatter_reduce(0, index, x, "amax", include_self=False)


class TorchScatter(TorchLibrary):
    def reduce(
        self, reducer: str, x: Array, ids: Array, segments: int, is_sorted: bool = True
    ) -> Array:
        if reducer != "sum":
            return super().reduce(reducer, x, ids, segments)
        index = ids.view(-1, *[1] * (x.ndim - 1)).expand_as(x)
        return x.new_zeros((segments, *x.shape[1:])).scatter_add(0, index, x)


class JaxLibrary:
    exp = staticmethod(jax.numpy.exp)
    relu = staticmethod(jax.nn.relu)
    leaky_relu = staticmethod(jax.nn.leaky_relu)
    stop_gradient = staticmethod(jax.lax.stop_gradient)

    def take(self, x: Array, ids: Array) -> Array:
        return x.at[ids].get(mode="promise_in_bounds")

    def reduce(
        self, reducer: str, x: Array, ids: Array, segments: int, is_sorted: bool = True
    ) -> Array:
        reduce = getattr(jax.ops, f"segment_{reducer}")
        return reduce(x, ids, segments, indices_are_sorted=is_sorted, mode="promise_in_bounds")


def in_torch(name: str, form: Form, row: Row, inputs: Arrays, seed: Array | None) -> Contestant:
    """With a seed, which is the result's gradient, it is a step."""
    tensors = {key: torch.from_numpy(array) for key, array in inputs.items()}
    function = form(tensors)
    floats = {key: tensor for key, tensor in tensors.items() if tensor.is_floating_point()}
    if seed is None:
        return Contestant(name, lambda: (function(**floats),))
    leaves = [floats[key].requires_grad_() for key in row.gradients]
    upstream = torch.from_numpy(seed)

    def step() -> Array:
        result = function(**floats)
        return (result.detach(), *torch.autograd.grad(result, leaves, upstream))

    return Contestant(name, step)


def in_jax(row: Row, inputs: Arrays, seed: Array | None) -> Contestant:
    def call(arrays: Arrays, upstream: Array | None) -> Array:
        def of(*leaves: Array) -> Array:
            return row.plain(
                JaxLibrary(), **{**arrays, **dict(zip(row.gradients, leaves, strict=False))}
            )

        if upstream is None:
            return (of(),)
        result, backward = jax.vjp(of, *(arrays[key] for key in row.gradients))
        return (result, *backward(upstream))

    arguments = jax.device_put((dict(inputs), seed))
    return Contestant("JAX", partial(jax.jit(call), *arguments), jax.block_until_ready)


def plain_form(row: Row, library: TorchLibrary, tensors: Arrays, compiles: bool = False) -> Any:
    ids = {key: each.long() for key, each in tensors.items() if not each.is_floating_point()}
    return partial(torch.compile(row.plain) if compiles else row.plain, library, **ids)


def eager_forms(row: Row) -> dict[str, Form]:
    return {
        "PyTorch index_add": partial(plain_form, row, TorchLibrary()),
        "PyTorch scatter_add": partial(plain_form, row, TorchScatter()),
    }


def peers(row: Row, inputs: Arrays, seed: Array | None) -> Iterator[Contestant]:
    compiled: Form = partial(plain_form, row, TorchLibrary(), compiles=True)
    others = {"compiled": compiled, **row.special}
    forms = eager_forms(row) | {f"PyTorch {name}": form for name, form in others.items()}
    for name, form in forms.items():
        yield in_torch(name, form, row, inputs, seed)
    yield in_jax(row, inputs, seed)

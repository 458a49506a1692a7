"""What each of ATen's operators is in a formula, with PyTorch's meaning exactly.

A rule takes the draft, an example of the result, and the operator's arguments by their names, with
Values for tensors. It serves the operator's form in place too.
"""

import dataclasses
import functools
import json
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from segfold._drafts import (
    Axis,
    Draft,
    UnfitError,
    Value,
    cast,
    is_same,
    literal,
    match,
    require,
    rounded,
)

_MOST_WEIGHTS = 1 << 16  # of a product. A larger one is faster in BLAS
_LEAST_FEATURES = 16  # fewer may be coordinates, whose differences must be taken first


class Rule(NamedTuple):
    kind: (
        str  # "view", "slice", "constant", "gather", "scatter", "product", "sum", "cat" or "other"
    )
    write: Callable[..., Any]


RULES: dict[str, Rule] = {}


def _rule(kind: str, names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def add(write: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update(dict.fromkeys(names.split(), Rule(kind, write)))
        return write

    return add


# Views.


def _moved(x: Value, axes: list[Axis], places: Sequence[int | None]) -> Value:
    """`places` has the axis of x for each of the new ones. Those that it leaves out have size 1."""

    def at(subscripts: Sequence[str]) -> str:
        own = dict(zip(places, subscripts, strict=True))
        return x.at([own.get(k, "0") for k in range(len(x.axes))])

    source = x.source and (x.source[0], [k if k is None else x.source[1][k] for k in places])
    moved = Value(axes, x.dtype, at, number=x.number, source=source)
    moved.summands = [(sign, _moved(each, axes, places)) for sign, each in x.summands]
    if x.pieces and places[-1:] == [len(x.axes) - 1]:
        moved.pieces = [_moved(each, [*axes[:-1], each.axes[-1]], places) for each in x.pieces]
    return moved


def _reshaped(draft: Draft, x: Value, shape: Sequence[Any]) -> Value:
    axes, long = [Axis(size) for size in shape], [k for k, a in enumerate(x.axes) if a.atoms()]
    own = [axis for axis in axes if axis.atoms()]
    if x.number is not None:
        return _moved(x, axes, [None] * len(axes))
    match(x.axes, axes)
    if len(own) == len(long) and all(
        map(is_same, (a.size for a in own), map(x.shape.__getitem__, long))
    ):
        return _moved(x, axes, [long[own.index(axis)] if axis in own else None for axis in axes])
    return draft.named(draft.stored(x).name, axes, x.dtype)


@_rule("view", "view _unsafe_view _reshape_alias squeeze unsqueeze")
def _view(draft: Draft, out: Tensor, self: Value, **_: Any) -> Value:
    require(out.dtype == self.dtype)
    viewed = _reshaped(draft, self, out.shape)
    require(viewed.source or out.dtype.is_floating_point)  # PyTorch's view can serve as ids
    return viewed


@_rule("view", "alias clone")
def _same(draft: Draft, out: Tensor, self: Value, **_: Any) -> Value:
    return self


@_rule("view", "detach")
def detached(draft: Draft, out: Any, self: Value) -> Value:
    if not self.dtype.is_floating_point:
        return self
    return Value(self.axes, self.dtype, lambda at: f"stop_gradient({self.at(at)})")


@_rule("view", "permute t transpose")
def _permute(
    draft: Draft, out: Any, self: Value, dims: Any = None, dim0: int = 0, dim1: int = -1
) -> Value:
    order = [k % len(self.axes) for k in dims or range(len(self.axes))]
    if order and not dims:
        order[dim0], order[dim1] = order[dim1], order[dim0]
    return _moved(self, [self.axes[k] for k in order], order)


def _broadcast(x: Value, axes: list[Axis]) -> Value:
    places = [
        k if k >= 0 and x.axes[k].atoms() else None
        for k in range(len(x.axes) - len(axes), len(x.axes))
    ]
    for axis, k in zip(axes, places, strict=True):
        if k is not None and x.number is None:
            match([x.axes[k]], [axis])
    return _moved(x, axes, places)


@_rule("view", "expand")
def _expand(draft: Draft, out: Tensor, self: Value, **_: Any) -> Value:
    return _broadcast(self, [Axis(size) for size in out.shape])


def _replaced(items: Sequence[Any], dim: int, *new: Any) -> list[Any]:
    return [*items[:dim], *new, *items[dim + 1 :]]


def _narrowed(draft: Draft, x: Value, dim: int, start: Any, length: Any) -> Value:
    """A piece that divides the axis is one place along a new axis."""
    size, dim = x.shape[dim], dim % len(x.axes)
    if is_same(length, size):
        return x
    require(type(start) is type(length) is type(size) is int)
    start = max(start + size, 0) if start < 0 else start
    if start % length == size % length == 0 and not x.axes[dim].atoms()[0].is_whole:
        x = _reshaped(draft, x, _replaced(x.shape, dim, size // length, length))
        x.axes[dim].whole()
        axes = _replaced(x.axes, dim)
        return Value(axes, x.dtype, lambda at: x.at([*at[:dim], str(start // length), *at[dim:]]))
    x.axes[dim].whole()
    axis = Axis(length).whole() if length > 1 else Axis(1)

    def at(subscripts: Sequence[str]) -> str:
        place = f"{subscripts[dim]} + {start}" if length > 1 else str(start)
        return x.at(_replaced(subscripts, dim, place))

    return Value(_replaced(x.axes, dim, axis), x.dtype, at)


@_rule("slice", "slice")
def _slice(
    draft: Draft, out: Tensor, self: Value, dim: int, start: Any, end: Any, step: int
) -> Value:
    require(step == 1)
    return _narrowed(draft, self, dim, start or 0, out.shape[dim])


@_rule("slice", "select")
def _select(draft: Draft, out: Tensor, self: Value, dim: int, index: Any) -> Value:
    return _reshaped(draft, _narrowed(draft, self, dim, index, 1), out.shape)


@_rule("slice", "split split_with_sizes unbind")
def _split(draft: Draft, out: list[Tensor], self: Value, dim: int, **_: Any) -> list[Value]:
    lengths = [each.shape[dim] if each.dim() == len(self.axes) else 1 for each in out]
    return [
        _reshaped(draft, _narrowed(draft, self, dim, sum(lengths[:k]), lengths[k]), each.shape)
        for k, each in enumerate(out)
    ]


@_rule("cat", "cat stack")
def _cat(draft: Draft, out: Tensor, tensors: list[Value], dim: int) -> Value:
    dim, axes = dim % out.dim(), [Axis(size) for size in out.shape]
    if len(tensors[0].axes) < out.dim():
        tensors = [_reshaped(draft, x, _replaced(out.shape, dim, 1)) for x in tensors]
    require(all(x.dtype == out.dtype and len(x.axes) == out.dim() for x in tensors))
    require(dim > 0 and len(tensors) > 1)
    lengths = [int(x.shape[dim]) for x in tensors]
    pieces = [_broadcast(x, _replaced(axes, dim, x.axes[dim])) for x in tensors]

    def at(subscripts: Sequence[str]) -> str:
        place, text = subscripts[dim], ""
        axes[dim].whole()
        for k, piece in reversed([*enumerate(pieces)]):
            if lengths[k] > 1:
                piece.axes[dim].whole()
            own = piece.at(_replaced(subscripts, dim, f"inside({place} - {sum(lengths[:k])})"))
            text = f"where({place} < {sum(lengths[: k + 1])}, {own}, {text})" if text else own
        return text

    return Value(axes, out.dtype, at, pieces=pieces if dim == out.dim() - 1 else [])


def _number(number: Any, dtype: torch.dtype) -> Value:
    text = cast(literal(number), dtype)
    return Value([], dtype, lambda _: text, number=number)


def _constant(out: Tensor, number: Any) -> Value:
    x = _as(number, out.dtype) if isinstance(number, Value) else _number(number, out.dtype)
    return _broadcast(x, [Axis(size) for size in out.shape])


for _stem, _fill in [("zeros", 0), ("ones", 1), ("full", None)]:
    _rule("constant", f"{_stem} new_{_stem} {_stem}_like")(
        lambda _, out, fill_value=_fill, **__: _constant(out, fill_value)
    )
_rule("constant", "scalar_tensor")(lambda _, out, s, **__: _constant(out, s))


# Elementwise work. Each field is an argument's name.

_ALIKE = "abs ceil floor sqrt rsqrt exp expm1 log log1p sin cos acos tanh erf erfc"
_ALIKE += " sigmoid relu silu"
_ELEMENTWISE = {
    **{name: f"{name}({{self}})" for name in _ALIKE.split()},
    **{name: f"{name}({{self}}, {{other}})" for name in ("minimum", "maximum", "atan2")},
    "mul": "{self} * {other}",
    "rsub": "{other} - {alpha} * {self}",
    "neg": "-{self}",
    "reciprocal": "1 / {self}",
    "pow": "{self} ** {exponent}",
    "lerp": "{self} + {weight} * ({end} - {self})",
    "addcmul": "{self} + {value} * {tensor1} * {tensor2}",
    "leaky_relu": "leaky_relu({self}, {negative_slope})",
    "elu": "{scale} * where({self} > 0, {self}, {alpha} * expm1({self} * {input_scale}))",
    "softplus": "where({self} * {beta} > {threshold}, {self}, softplus({self} * {beta}) / {beta})",
    "mish": "{self} * tanh(softplus({self}))",
    "hardtanh": "where({self} <= {min_val}, {min_val}, "
    "where({self} >= {max_val}, {max_val}, {self}))",
    "clamp_min": "clamp({self}, {min}, inf())",
    "clamp_max": "clamp({self}, -inf(), {max})",
    "where": "where({condition}, {self}, {other})",
    "masked_fill": "where({mask}, {value}, {self})",
}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_LOGIC = {"and": "{self} & {other}", "or": "{self} | {other}", "not": "~{self}"}


def _as(x: Value, dtype: torch.dtype) -> Value:
    return x if x.dtype == dtype else Value(x.axes, dtype, lambda at: cast(x.at(at), dtype))


def _mapped(
    draft: Draft, shape: Sequence[Any], dtype: torch.dtype, rule: str, **given: Any
) -> Value:
    """Of Values and numbers, which broadcast."""
    if rule == "({x})":
        same: Value = given["x"]
        return same
    axes, parts = [Axis(size) for size in shape], {}
    for name, x in given.items():
        if f"{{{name}}}" in rule and isinstance(x, Value):
            is_repeated = rule.count(f"{{{name}}}") > 1 and x.number is None and not x.source
            parts[name] = _broadcast(draft.stored(x) if is_repeated else x, axes).at
        elif f"{{{name}}}" in rule:
            parts[name] = functools.partial(lambda text, _: text, literal(x))

    def at(subscripts: Sequence[str]) -> str:
        return rule.format(**{name: part(subscripts) for name, part in parts.items()})

    return draft.shortened(Value(axes, dtype, at))


def _computed(draft: Draft, out: Tensor, rule: str, **given: Any) -> Value:
    """In the result's type, or in place in a wider one."""
    require(out.dtype.is_floating_point)
    types = [x.dtype for x in given.values() if isinstance(x, Value) and x.axes]
    dtype = functools.reduce(torch.promote_types, types, out.dtype)
    for name, x in given.items():
        if isinstance(x, Value) and name not in ("condition", "mask"):
            given[name] = _as(x, dtype)
        elif isinstance(x, int | float) and x == 1 and name != "self":
            rule = rule.replace(f"{{{name}}} * ", "").replace(f" * {{{name}}}", "")
        elif (
            isinstance(x, int | float)
            and x
            and not 1e-37 < abs(x) < 1e38
            and math.isfinite(x)
            and dtype != torch.float64
        ):
            given[name] = dataclasses.replace(_number(x, torch.float32), dtype=dtype)
    return _mapped(draft, out.shape, out.dtype, rounded(rule, out.dtype, dtype), **given)


for _name, _text in _ELEMENTWISE.items():
    _rule("other", _name)(functools.partial(_computed, rule=_text))


def _added(draft: Draft, out: Tensor, sign: str, self: Any, other: Any, alpha: Any) -> Value:
    rule = f"{{self}} {sign} {{alpha}} * {{other}}"
    total = _computed(draft, out, rule, self=self, other=other, alpha=alpha)
    sides = [x for x in (self, other) if isinstance(x, Value) and x.dtype == out.dtype]
    if alpha == 1 and [len(x.axes) for x in sides if x.summands] == [out.dim()] * 2:
        others = [("+" if own == sign else "-", x) for own, x in other.summands]
        total.summands = [(own, _broadcast(x, total.axes)) for own, x in self.summands + others]
    return total


_rule("sum", "add")(functools.partial(_added, sign="+"))
_rule("sum", "sub")(functools.partial(_added, sign="-"))


@_rule("other", "div")
def _div(draft: Draft, out: Tensor, self: Any, other: Any, rounding_mode: Any = None) -> Value:
    require(rounding_mode is None)
    return _computed(draft, out, "{self} / {other}", self=self, other=other)


@_rule("other", "clamp")
def _clamp(draft: Draft, out: Tensor, self: Value, min: Any, max: Any) -> Value:
    low, high = -math.inf if min is None else min, math.inf if max is None else max
    return _computed(draft, out, "clamp({self}, {low}, {high})", self=self, low=low, high=high)


@_rule("other", "gelu")
def _gelu(draft: Draft, out: Tensor, self: Value, approximate: str) -> Value:
    rough = "0.5 * {self} * (1 + tanh(0.7978845608028654 * ({self} + 0.044715 * {self} ** 3)))"
    return _computed(draft, out, "gelu({self})" if approximate == "none" else rough, self=self)


@_rule("other", "_to_copy")
def _to(draft: Draft, out: Tensor, self: Value, **_: Any) -> Value:
    require(out.dtype.is_floating_point)
    return _as(self, out.dtype)


def _compared(draft: Draft, out: Tensor, symbol: str, self: Value, other: Any) -> Value:
    require(out.dtype == torch.bool and self.dtype.is_floating_point and self.axes)
    dtype, is_tensor = self.dtype, isinstance(other, Value)
    dtype = torch.promote_types(dtype, other.dtype) if is_tensor and other.axes else dtype
    other = _as(other, dtype) if is_tensor else _number(other, dtype)
    return _mapped(
        draft, out.shape, out.dtype, f"({{a}} {symbol} {{b}})", a=_as(self, dtype), b=other
    )


def _of_bools(draft: Draft, out: Tensor, rule: str, **given: Any) -> Value:
    require(all(getattr(x, "dtype", None) == torch.bool for x in (out, *given.values())))
    return _mapped(draft, out.shape, out.dtype, f"({rule})", **given)


for _name, _text in _COMPARISONS.items():
    _rule("other", _name)(functools.partial(_compared, symbol=_text))
for _name, _text in _LOGIC.items():
    _rule("other", f"bitwise_{_name} logical_{_name}")(functools.partial(_of_bools, rule=_text))


# Reductions over features.


def _along(
    draft: Draft, x: Value, dims: Any, rule: str, dtype: Any = None, keeps: bool = False
) -> Value:
    """The rule has {x}, and may have {along}. Reduced axes get size 1, unless it `keeps` them."""
    require(x.axes)
    dims = [
        k % len(x.axes) for k in ([dims] if isinstance(dims, int) else dims or range(len(x.axes)))
    ]
    subscripts = draft.subscripts(x.axes)
    text, along = x.at(subscripts), [subscripts[k] for k in dims if x.axes[k].atoms()]
    require(along and all(subscript in text for subscript in along))
    axes = [axis if keeps or k not in dims else Axis(1) for k, axis in enumerate(x.axes)]
    right = rounded(rule.format(x=text, along=", ".join(along)), dtype or x.dtype)
    return draft.define(axes, dtype or x.dtype, subscripts, right)


def _reduced(draft: Draft, out: Tensor, rule: str, self: Value, dim: Any = None, **_: Any) -> Value:
    require(out.dtype.is_floating_point or rule.startswith(("any", "all")))
    return _reshaped(draft, _along(draft, _as(self, out.dtype), dim, rule), out.shape)


for _name in ("sum", "mean", "amin", "amax", "any", "all"):
    _text = _name.replace("am", "m") + "({x})"
    _rule("other", _name)(functools.partial(_reduced, rule=_text))


@_rule("other", "linalg_vector_norm")
def _norm(draft: Draft, out: Tensor, self: Value, ord: Any, dim: Any, **_: Any) -> Value:
    require(ord in (1, 2))
    return _reduced(draft, out, "norm({x})" if ord == 2 else "sum(abs({x}))", self, dim)


def _picked(draft: Draft, out: Any, name: str, self: Value, dim: Any = None, **_: Any) -> list[Any]:
    """The first of tied elements takes the whole gradient. The positions are left to PyTorch."""
    require(dim is not None and self.dtype.is_floating_point)
    self = draft.stored(self)
    self.axes[dim].whole()
    first = _along(draft, self, dim, f"arg{name}({{x}})", torch.int32)
    subscripts = draft.subscripts(self.axes)
    right = f"sum({self.at(subscripts)}, where={subscripts[dim]} == {first.at(subscripts)})"
    best = draft.define(first.axes, self.dtype, subscripts, right)
    return [_reshaped(draft, best, out[0].shape), None]


for _name in ("min", "max"):
    _rule("other", _name)(functools.partial(_picked, name=_name))


def _softmax(draft: Draft, out: Tensor, rule: str, self: Value, dim: int, **_: Any) -> Value:
    """A row of only -inf gives NaN, where the language's own softmax gives 0."""
    x = draft.stored(_as(self, out.dtype if out.dtype == torch.float64 else torch.float32))
    top = _along(draft, x, dim, "stop_gradient(max({x}))")
    x = draft.stored(_mapped(draft, out.shape, x.dtype, "({x} - {top})", x=x, top=top))
    total = _along(draft, x, dim, "sum(exp({x}))")
    return _mapped(draft, out.shape, out.dtype, rounded(rule, out.dtype), x=x, total=total)


_rule("other", "_softmax")(functools.partial(_softmax, rule="exp({x}) / {total}"))
_rule("other", "_log_softmax")(functools.partial(_softmax, rule="{x} - log({total})"))


def _normalized(draft: Draft, out: Tensor, weight: Any, bias: Any, **given: Any) -> list[Any]:
    require(out.dtype in (torch.float32, torch.float64))
    rule = "({x} - {centre}) * rsqrt({spread} + {eps})"
    rule += " * {weight}" * (weight is not None) + " + {bias}" * (bias is not None)
    return [_computed(draft, out, rule, weight=weight, bias=bias, **given), None, None]


@_rule("other", "native_layer_norm")
def _layer_norm(draft: Draft, out: Any, input: Value, normalized_shape: Any, **more: Any) -> Any:
    x, dims = draft.stored(input), range(-len(normalized_shape), 0)
    centre = _along(draft, x, dims, "mean({x})")
    squares = _mapped(draft, x.shape, x.dtype, "(({x} - {centre}) ** 2)", x=x, centre=centre)
    spread = _along(draft, squares, dims, "mean({x})")
    return _normalized(draft, out[0], x=x, centre=centre, spread=spread, **more)


@_rule("other", "native_batch_norm")
def _batch_norm(draft: Draft, out: Any, input: Value, training: bool, eps: Any, **more: Any) -> Any:
    require(not training and len(input.axes) == 2)
    centre, spread = (detached(draft, None, more[f"running_{name}"]) for name in ("mean", "var"))
    return _normalized(
        draft, out[0], more["weight"], more["bias"], x=input, centre=centre, spread=spread, eps=eps
    )


# Small products.


def _contracted(draft: Draft, a: Value, b: Value) -> Value:
    """Of [..., m, k] and [..., k, n]."""
    for first, second in zip([*a.axes[:-2], a.axes[-1]], b.axes[:-1], strict=True):
        match([first], [second])
    axes = [*a.axes[:-1], b.axes[-1]]
    (*batch, row, column), (inner,) = draft.subscripts(axes), draft.subscripts(a.axes[-1:])
    text = f"{a.at([*batch, row, inner])} * {b.at([*batch, inner, column])}"
    require(inner in text or not a.axes[-1].atoms())
    return draft.define(
        axes, a.dtype, [*batch, row, column], f"sum({text})" if inner in text else text
    )


def _rows_of(draft: Draft, weight: Value, start: int, length: int) -> Value:
    """An input of its own, so that it is as dense as the whole."""
    assert weight.source
    given, places = weight.source
    if (dim := places[0]) is None or given.window:
        raise UnfitError
    axes = [Axis(length if k == dim else axis.size) for k, axis in enumerate(given.axes)]
    part = dataclasses.replace(given, axes=axes, window=(dim, start, length), name="")
    part_of = draft.read((given.name, part.window), part)
    return _moved(part_of, [Axis(1) if k is None else part_of.axes[k] for k in places], places)


@_rule("product", "mm bmm")
def _product(draft: Draft, out: Tensor, self: Value, mat2: Value) -> Value:
    """That of a cat, or of a sum of gathered rows, is a sum of products. The compiler takes each
    before its gather."""
    require(out.dtype in (torch.float32, torch.float64))
    require(all(type(size) is int for size in mat2.shape[-2:]) or out.dim() == 3)
    require(math.prod(map(int, mat2.shape[-2:])) <= _MOST_WEIGHTS)
    terms: dict[tuple[str, str], Value] = {}
    start = 0
    is_apart = self.pieces and mat2.source and out.dim() == 2
    for piece in self.pieces if is_apart else [self]:
        length = int(piece.shape[-1])
        weight = _rows_of(draft, mat2, start, length) if is_apart else mat2
        start += length
        is_sum = piece.summands and length >= _LEAST_FEATURES and out.dim() == 2
        for sign, x in piece.summands if is_sum else [("+", piece)]:
            terms[sign, f"p{len(terms)}"] = _contracted(draft, x, weight)
    rule = "".join(f" {sign} {{{name}}}" for sign, name in terms)
    return _mapped(
        draft, out.shape, out.dtype, f"({rule})", **{n: x for (_, n), x in terms.items()}
    )


@_rule("product", "addmm")
def _addmm(
    draft: Draft, out: Tensor, self: Value, mat1: Value, mat2: Value, **scales: Any
) -> Value:
    require(scales["beta"] != 0)  # which hides a NaN
    product = _product(draft, out, mat1, mat2)
    return _computed(draft, out, "{alpha} * {x} + {beta} * {self}", x=product, self=self, **scales)


@_rule("product", "mv")
def _mv(draft: Draft, out: Tensor, self: Value, vec: Value) -> Value:
    column = _reshaped(draft, vec, [*vec.shape, 1])
    return _reshaped(draft, _product(draft, out[:, None], self, column), out.shape)


# Gathers and scatters.


def _id(draft: Draft, index: Value, table: Axis, bad_ids: str) -> Value:
    """The index as an input of its own, whose values are checked against the table's rows."""
    if not index.source or index.dtype not in (torch.int32, torch.int64):
        raise UnfitError
    given, places = index.source
    require(any(axis.atoms() for axis in given.axes))
    for atom in (atom for axis in given.axes for atom in axis.atoms()):
        atom.letters = "ek"
    own = dataclasses.replace(given, bad_ids=bad_ids, range=table.whole("nm"), name="")
    made = draft.read((given.name, bad_ids, str(table.size)), own)
    assert made.source
    assert made.source[0].range
    match([made.source[0].range], [table])
    return _moved(made, index.axes, places)


def _gathered(draft: Draft, table: Value, dim: int, index: Value, bad_ids: str = "raise") -> Value:
    require(table.dtype.is_floating_point and table.axes)
    table, dim = draft.stored(table), dim % len(table.axes)
    ids, end = _id(draft, index, table.axes[dim], bad_ids), dim + len(index.axes)

    def at(subscripts: Sequence[str]) -> str:
        return table.at([*subscripts[:dim], ids.at(subscripts[dim:end]), *subscripts[end:]])

    rows = Value(_replaced(table.axes, dim, *ids.axes), table.dtype, at)
    return dataclasses.replace(rows, summands=[("+", rows)])


def _only(indices: list[Value | None]) -> tuple[int, Value]:
    require(len(given := [(k, x) for k, x in enumerate(indices) if x is not None]) == 1)
    return given[0]


def _along_dim(index: Value, x: Value, dim: int) -> Value:
    """An index in the shape of x, if it is one id for each row under an expand."""
    if not (index.source and x.axes and len(index.axes) == len(x.axes)):
        raise UnfitError
    dim, places = dim % len(x.axes), index.source[1]
    for k, place in enumerate(places):
        is_shared = place is None or not index.axes[k].atoms()
        require(k == dim or (is_shared and is_same(index.shape[k], x.shape[k])))
    return _moved(index, [index.axes[dim]], [dim])


_rule("gather", "index_select")(
    lambda draft, _, self, dim, index: _gathered(draft, self, dim, index)
)
_rule("gather", "index")(
    lambda draft, _, self, indices: _gathered(draft, self, *_only(indices), "wrap")
)


@_rule("gather", "gather")
def _gather(
    draft: Draft, out: Tensor, self: Value, dim: int, index: Value, sparse_grad: bool
) -> Value:
    require(not sparse_grad)
    return _gathered(draft, self, dim, _along_dim(index, self, dim))


@_rule("gather", "embedding")
def _embedding(
    draft: Draft, out: Tensor, weight: Value, indices: Value, padding_idx: int, **more: Any
) -> Value:
    require(not any(more.values()))
    rows = _gathered(draft, weight, 0, indices)
    if padding_idx < 0:
        return rows
    ids = _reshaped(draft, _id(draft, indices, weight.axes[0], "raise"), [*indices.shape, 1])
    rule = "where({ids} == {padding}, stop_gradient({x}), {x})"
    return _mapped(draft, out.shape, out.dtype, rule, ids=ids, padding=padding_idx, x=rows)


def _grouped(
    draft: Draft, x: Value, dim: int, index: Value, count: Any, bad_ids: str
) -> Callable[..., Value]:
    """Gives a function of a rule, which has {x} and may read each row's own result of others."""
    require(x.dtype.is_floating_point)
    end = dim + len(index.axes)
    axes = [*x.axes[:dim], Axis(count), *x.axes[end:]]
    ids = _id(draft, index, axes[dim], bad_ids)
    for own, axis in zip(ids.axes, x.axes[dim:end], strict=True):
        match([own], [axis])

    def reduce(rule: str, keeps: bool = False, **others: Value) -> Value:
        subscripts = draft.subscripts(x.axes)
        key = ids.at(subscripts[dim:end])
        require(
            all(s in key for s, a in zip(subscripts[dim:end], ids.axes, strict=True) if a.atoms())
        )
        left = [*subscripts[:dim], key, *subscripts[end:]]
        reads = {name: other.at(left) for name, other in others.items()}
        right = rule.format(x=x.at(subscripts), key=key, **reads)
        if keeps:
            return draft.define(x.axes, x.dtype, subscripts, right)
        return draft.define(axes, x.dtype, left, right)

    return reduce


def _scattered(
    draft: Draft,
    out: Tensor,
    self: Value,
    dim: int,
    index: Value,
    src: Value,
    reduce: str = "sum",
    include_self: bool = True,
    bad_ids: str = "raise",
) -> Value:
    require(reduce in ("sum", "mean", "amin", "amax") and self.axes)
    src = draft.stored(src) if reduce.startswith("a") else src
    dim %= out.dim()
    by = _grouped(draft, src, dim, index, out.shape[dim], bad_ids)
    is_zero = self.number == 0

    def mapped(rule: str, **given: Value) -> Value:
        return _mapped(draft, out.shape, out.dtype, rounded(rule, out.dtype), self=self, **given)

    if reduce in ("sum", "mean"):
        if is_zero and (reduce == "sum" or not include_self):
            return mapped("{x}", x=by(f"{reduce}({{x}})"))
        if not include_self:
            return mapped("where({some}, {x}, {self})", x=by(f"{reduce}({{x}})"), some=by("any(1)"))
        rule = "{self} + {x}" if reduce == "sum" else "({self} + {x}) / ({rows} + 1)"
        return mapped(rule, x=by("sum({x})"), rows=by("sum(1)"))

    # Ties share a gradient with an equal element of self, even if that is not included.
    name = reduce[1:]
    empty = 0 if is_zero and not include_self else math.inf if name == "min" else -math.inf
    best = by(f"{name}({{x}}, empty={empty})")
    ties = by(
        cast(
            "sum(1, where=({x} == {best}) | isnan({x}))",
            out.dtype if out.itemsize > 2 else torch.float32,
        ),
        best=best,
    )
    share = "scale_gradient({x}, where({x} == {self}, 2 * {ties} / ({ties} + 1), 1))"
    if include_self:
        own = "scale_gradient({self}, where({x} == {self}, 2 / ({ties} + 1), 1))"
        return mapped(f"{name}imum({own}, {share})", x=best, ties=ties)
    share = share.replace("2 * ", "")
    rule = share if is_zero else f"where({{some}}, {share}, {{self}})"
    return mapped(rule, x=best, ties=ties, some=by("any(1)"))


@_rule("scatter", "scatter_add scatter_reduce")
def _scatter(
    draft: Draft, out: Tensor, self: Value, dim: int, index: Value, src: Value, **how: Any
) -> Value:
    ids = _along_dim(index, self, dim)
    require(len(src.axes) == len(index.axes) and all(map(is_same, src.shape, index.shape)))
    return _scattered(draft, out, self, dim, ids, src, **how)


@_rule("scatter", "index_add")
def _index_add(
    draft: Draft, out: Tensor, self: Value, dim: int, index: Value, source: Value, alpha: Any
) -> Value:
    require(len(source.axes) == out.dim() and len(index.axes) == 1)
    if alpha != 1:
        alpha = _as(alpha, out.dtype) if isinstance(alpha, Value) else alpha
        source = _mapped(draft, source.shape, out.dtype, "({x} * {alpha})", x=source, alpha=alpha)
    return _scattered(draft, out, self, dim, index, source)


@_rule("scatter", "index_put")
def _index_put(
    draft: Draft, out: Tensor, self: Value, indices: Any, values: Value, accumulate: bool
) -> Value:
    dim, index = _only(indices)
    shape = _replaced(self.shape, dim, *index.shape)
    require(accumulate and values.dtype == out.dtype and len(values.axes) <= len(shape))
    rows = _broadcast(values, [Axis(size) for size in shape])
    return _scattered(draft, out, self, dim, index, rows, bad_ids="wrap")


@_rule("scatter", "segfold.run")
def _stock(
    draft: Draft, out: list[Tensor], key: str, arrays: list[Any], sizes: list[Any]
) -> list[Value]:
    """Segfold's own sums, means and softmax, which the torch_scatter drop-in calls."""
    kind, name, options, *_ = json.loads(key)
    require(kind == "stock" and len(sizes) == 1 and not any(arrays[2:]))
    require({*options} <= {"axis", "out_type"} and out[0].dtype == arrays[0].dtype)
    reducer, (data, index) = name.removeprefix("unsorted_segment_"), arrays[:2]
    require(reducer in ("sum", "mean", "softmax") and len(index.axes) == 1)
    dim = (options.get("axis") or 0) % len(data.axes)
    is_share = reducer == "softmax"
    rule = "fill(softmax({x}, within={key}), 0)" if is_share else f"{reducer}({{x}})"
    return [_grouped(draft, data, dim, index, sizes[0], "pad")(rounded(rule, data.dtype), is_share)]

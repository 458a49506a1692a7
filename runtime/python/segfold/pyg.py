"""PyTorch Geometric's layers, fused. Each is a subclass of PyG's, and takes its place:

    from segfold.pyg import GATConv

They need torch_geometric and segfold[compile]. docs/pyg.md lists what runs PyG's own code.
"""

# PyG declares no types.
# mypy: allow-subclassing-any, no-warn-return-any

from types import MethodType
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric import EdgeIndex, Index, nn, utils
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils.loop import compute_loop_attr

import segfold
from segfold import Formula
from segfold._edges import Edges, check_range, edges_of
from segfold._products import products
from segfold._torch_arrays import Torch
from segfold._torch_private import has_hooks

__all__ = [
    "Aggregation",
    "GATConv",
    "GATv2Conv",
    "GCNConv",
    "GINConv",
    "SAGEConv",
    "TransformerConv",
]

_SCALED = Formula("out[dst[e], f] = sum(a[src[e]] * b[dst[e]] * x[src[e], f])")
_WEIGHTED = Formula("out[dst[e], f] = sum(w[e] * x[src[e], f])")
_EXTREMES = ("min", "max")
_GATHERED = {
    name: Formula(f"out[dst[e], f] = {name}(x[src[e], f]{', empty=0' * (name in _EXTREMES)})")
    for name in ("sum", "mean", *_EXTREMES)
}
_NORMALIZED = Formula("""
degree[dst[e]] = sum(w[e])
share[n] = where(degree[n] == 0, 0, rsqrt(degree[n]))
out[e] = share[src[e]] * w[e] * share[dst[e]]
""")


def _plain_and_with_edges(text: str, term: str) -> tuple[Formula, Formula]:
    return Formula(text.format("")), Formula(text.format(f" + {term}"))


_PROJECTED = Formula("out[n, k, h] = sum(x[n, h, d] * att[k, h, d])")
_GAT_SCORES = _plain_and_with_edges(
    "score[e, h] = leaky_relu(a[src[e], h] + b[dst[e], h]{}, slope)", "edge[e, h]"
)
_GATV2_SCORES = _plain_and_with_edges(
    "score[e, h] = sum(att[h, d] * leaky_relu(a[src[e], h, d] + b[dst[e], h, d]{}, slope))",
    "edge[e, h, d]",
)
_DOT_SCORES = _plain_and_with_edges(
    "score[e, h] = sum(factor * q[dst[e], h, d] * (k[src[e], h, d]{}))", "edge[e, h, d]"
)
_SOFTMAX = Formula("alpha[e, h] = softmax(score[e, h], within=dst[e])")
_ATTENDED = _plain_and_with_edges(
    "out[dst[e], h, d] = sum(alpha[e, h] * (v[src[e], h, d]{}))", "edge[e, h, d]"
)

_AGGREGATIONS = {
    "sum": nn.SumAggregation,
    "mean": nn.MeanAggregation,
    "min": nn.MinAggregation,
    "max": nn.MaxAggregation,
    "mul": nn.MulAggregation,
    "var": nn.VarAggregation,
    "std": nn.StdAggregation,
    "softmax": nn.SoftmaxAggregation,
}
_NO_VARIANCE = 1e-5  # up to this, PyG's standard deviation is 0
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_PYGS_LAYERS = "torch_geometric.nn.conv."
_STEPS = ("propagate", "message", "aggregate", "update", "edge_updater", "edge_update")
_HOOKS = [
    f"_{step}_forward_{kind}"
    for step in ("propagate", "message", "aggregate", "edge_update")
    for kind in ("pre_hooks", "hooks")
]


def _can_take(x: Any) -> bool:
    return (
        isinstance(x, Tensor)
        and x.dtype in _FLOATS
        and x.device.type in ("cpu", "cuda")
        and not torch.onnx.is_in_onnx_export()
    )


class Aggregation(nn.Aggregation):
    """PyG's aggregation of this name, for any layer's `aggr`, or for pooling.

    reduce: "sum" or "add", "mean", "min", "max", "mul", "var", "std" or "softmax".
    """

    def __init__(self, reduce: str = "sum") -> None:
        super().__init__()
        self.name = "sum" if reduce == "add" else reduce
        if self.name not in _AGGREGATIONS:
            names = ", ".join(_AGGREGATIONS)
            raise ValueError(f"Aggregation: reduce must be one of {names}, but is {reduce!r}")
        self.unfused = _AGGREGATIONS[self.name]()

    def forward(
        self,
        x: Tensor,
        index: Tensor | None = None,
        ptr: Tensor | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Tensor:
        index, ptr = (
            keys.as_tensor() if isinstance(keys, Index) else keys for keys in (index, ptr)
        )
        is_flat = all(keys is None or keys.dim() == 1 for keys in (index, ptr))
        if not _can_take(x) or dim_size is None or not is_flat:
            return self.unfused(x, index, ptr, dim_size, dim)
        if ptr is None:
            assert index is not None
            # The operator refuses an id that is too large.
            if Torch(torch).is_traced(index) or Torch(torch).on_gpu(index):
                index = index.long().masked_fill(index < 0, dim_size)
            else:
                check_range("index", index, dim_size)

        def reduce(name: str, data: Tensor, **keywords: Any) -> Tensor:
            if ptr is not None:
                return getattr(segfold, f"csr_segment_{name}")(data, ptr, axis=dim, **keywords)
            operator = getattr(segfold, f"unsorted_segment_{name}")
            return operator(data, index, dim_size, axis=dim, **keywords)

        if self.name in _EXTREMES:
            return reduce(self.name, x, empty_value=0)
        if self.name == "softmax":
            return reduce("sum", x * reduce("softmax", x))
        if self.name == "std":
            variance = reduce("var", x)
            return variance.clamp(min=_NO_VARIANCE).sqrt().masked_fill(variance <= _NO_VARIANCE, 0)
        return reduce("prod" if self.name == "mul" else self.name, x)

    def __repr__(self) -> str:
        return f"Aggregation({self.name!r})"


def _is_altered(module: Any) -> bool:
    """Whether calling it does more than its class says."""
    return has_hooks(torch, module) or "forward" in module.__dict__ or "reduce" in module.__dict__


def _is_plain(linear: Any, x: Tensor) -> bool:
    """Whether it is only a matrix product, whose place and form we may choose. One that is lazy,
    pruned, wrapped or watched has to be called as PyG would."""
    return (
        type(linear) is nn.Linear
        and type(linear.weight) is torch.nn.Parameter
        and not _is_altered(linear)
        and x.layout == torch.strided
        and not torch.is_autocast_enabled(x.device.type)
        and not Torch(torch).transforms()
    )


def _linears(x: Tensor, *linears: Any) -> tuple[Tensor, ...]:
    if all(_is_plain(linear, x) for linear in linears):
        return products(x, *[(linear.weight, linear.bias) for linear in linears])
    return tuple(linear(x) for linear in linears)


def _of_sides(x: Any, of_sources: list[Any], of_targets: list[Any]) -> tuple[Tensor, ...]:
    """Those of one input go together, so that its gradient is one array."""
    if isinstance(x, Tensor):
        return _linears(x, *of_sources, *of_targets)
    return *_linears(x[0], *of_sources), *_linears(x[1], *of_targets)


def _gathers_first(linear: Any, x: Tensor) -> bool:
    """Whether fewer columns cross the edges before the product than after it. They cross back only
    for a gradient, which a first layer's input does not have."""
    returns = torch.is_grad_enabled() and x.requires_grad
    before = x.size(1) * (1 + returns)
    after = linear.out_channels * (1 + (returns or torch.is_grad_enabled()))
    is_less: bool = before <= after
    return is_less


def _add(ours: Tensor, other: Tensor | None) -> Tensor:
    """In place where it can be, as a new array of all nodes costs more than the sum does."""
    if other is None:
        return ours
    is_safe = ours.dtype == other.dtype and not Torch(torch).transforms()
    return ours.add_(other) if is_safe else ours + other


def _pair(x: Any) -> tuple[Any, Any]:
    return (x[0], x[1]) if isinstance(x, (tuple, list)) else (x, x)


def _call(formulas: tuple[Formula, Formula], edges: Edges, edge: Any, **inputs: Any) -> Tensor:
    if edge is None:
        return formulas[0](src=edges.src, dst=edges.dst, **inputs)
    return formulas[1](src=edges.src, dst=edges.dst, edge=edge, **inputs)


class _Layer(nn.MessagePassing):
    """Decides whether a call can be fused."""

    # PyG puts generated code in a class's place. Its explainers need the original in a subclass.
    propagate = nn.MessagePassing.propagate
    edge_updater = nn.MessagePassing.edge_updater

    _reducers: tuple[str, ...] = ("sum",)
    # The functions that fusing stands for: the original class's, and those that PyG generates.
    _pygs_steps: tuple[Any, ...]

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.__module__ == __name__:
            cls._pygs_steps = tuple(getattr(cls, step) for step in _STEPS)

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        kind = type(self)
        # PyG reads its own class's source for that code, and remembers sources by the bare name.
        for base in kind.__mro__:
            if base.__module__.startswith(_PYGS_LAYERS):
                self.inspector.get_source(base)
        before = [getattr(kind, step) for step in _STEPS]
        super()._set_jittable_templates(raise_on_error)
        after = [getattr(kind, step) for step in _STEPS]
        kind._pygs_steps += tuple(function for function in after if function not in before)

    def _is_pygs(self, step: str) -> bool:
        """Whether nothing has replaced it, on a class or on this object."""
        if step not in self.__dict__:
            return getattr(type(self), step) in type(self)._pygs_steps
        method = getattr(self, step)
        return (
            isinstance(method, MethodType)
            and method.__self__ is self
            and method.__func__ in type(self)._pygs_steps
        )

    def _reducer(self) -> str | None:
        if type(self.aggr_module) is Aggregation:
            return self.aggr_module.name
        for name, kind in _AGGREGATIONS.items():
            if type(self.aggr_module) is kind:
                return name
        return None

    def _edges(
        self, x: Any, edge_index: Any, per_edge: Any = None, size: Any = None, loops: bool = False
    ) -> Edges | None:
        """None leaves the call to PyG, which also has the words for a wrong one."""
        sources, targets = _pair(x)
        is_reversed = self.flow == "target_to_source"
        if (
            not all(self._is_pygs(step) for step in _STEPS)
            or self.explain
            or any(getattr(self, hooks) for hooks in _HOOKS)
            or self._reducer() not in self._reducers
            or _is_altered(self.aggr_module)
            or self.node_dim not in (0, -2)
            or not all(_can_take(t) and t.dim() == 2 for t in (sources, targets) if t is not None)
            or sources is None
            or (is_reversed and sources is not targets)
            or not isinstance(edge_index, Tensor)
            or edge_index.layout != torch.strided
            or edge_index.dtype not in (torch.int32, torch.int64)
            or edge_index.dim() != 2
            or edge_index.size(0) != 2
            or (per_edge is not None and per_edge.shape[:1] != edge_index.shape[1:])
            or (per_edge is not None and per_edge.dim() > 2)
        ):
            return None
        if isinstance(edge_index, EdgeIndex):
            edge_index, size = edge_index.as_tensor(), edge_index.sparse_size()
        rows, columns = (None, None) if size is None else size
        if targets is not None:
            count = targets.size(0)
        else:
            count = sources.size(0) if columns is None else columns
        if (rows is not None and rows != sources.size(0)) or (
            columns is not None and columns != count
        ):
            return None
        return edges_of(edge_index, int(is_reversed), sources.size(0), count, loops)


class _Convolution(_Layer):
    _reducers: tuple[str, ...] = ("sum", "mean", "min", "max")

    def _gather(self, x: Tensor, edges: Edges) -> Tensor:
        return _GATHERED[str(self._reducer())](x=x, src=edges.src, dst=edges.dst)


class GCNConv(_Layer, nn.GCNConv):
    """torch_geometric.nn.GCNConv, fused."""

    # The cached graph of a layer pickled before it used PyG's cache, until a call counts its nodes.
    _first: tuple[Any, Tensor | None] | None

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self._first = None

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Tensor:
        if not isinstance(x, Tensor):
            return super().forward(x, edge_index, edge_weight)
        if self._first is not None:
            (edge_index, edge_weight), self._first = self._first, None
        if edge_weight is not None and not edge_weight.is_floating_point():
            edge_weight = edge_weight.to(x.dtype)
        cache = self._cache(x, edge_index, edge_weight)
        if cache is not None:
            edge_index, edge_weight = cache
        edges = None
        if edge_weight is None or edge_weight.dim() == 1:
            loops = self.normalize and self.add_self_loops and cache is None
            edges = self._edges(x, edge_index, edge_weight, loops=loops)
        if edges is None:
            return super().forward(x, edge_index, edge_weight)
        if edge_weight is None:
            return self._convolve(x, edges, None)
        if self.normalize and cache is None:
            return self._convolve(x, edges, self._normalized(edges, edge_index, edge_weight))
        return self._convolve(x, edges, edge_weight.index_select(0, edges.order))

    def _cache(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None) -> Any:
        """PyG's own, of the normalised graph, which its users read, clear and replace."""
        if not (self.normalize and isinstance(edge_index, Tensor)):
            return None
        if self.cached and self._cached_edge_index is None:
            nodes = x.shape[self.node_dim]
            if edge_index.layout == torch.strided and not Torch(torch).is_traced(edge_index):
                check_range("the nodes in edge_index", edge_index, nodes)
            settings = self.improved, self.add_self_loops, self.flow, x.dtype
            self._cached_edge_index: Any = gcn_norm(edge_index, edge_weight, nodes, *settings)
        return self._cached_edge_index

    def _normalized(self, edges: Edges, edge_index: Tensor, weights: Tensor) -> Tensor:
        if self.add_self_loops:
            nodes, fill = edges.dst.num_segments, 2 if self.improved else 1
            # The last loop that was given keeps its weight. The other edges go to a spare place.
            places = torch.where(edge_index[0] == edge_index[1], edge_index[0], nodes).long()
            last = segfold.unsorted_segment_last(
                weights.detach(), places, nodes + 1, empty_value=fill
            )
            # PyG gives each of a node's loops the gradient, as a scatter does. Any may win in that.
            either = weights.new_zeros(nodes + 1).scatter(0, places, weights)
            weights = torch.cat([weights, (last + (either - either.detach()))[:nodes]])
        return _NORMALIZED(w=weights.index_select(0, edges.order), src=edges.src, dst=edges.dst)

    def _convolve(self, x: Tensor, edges: Edges, weights: Tensor | None) -> Tensor:
        def gather(rows: Tensor) -> Tensor:
            if weights is not None:
                return _WEIGHTED(w=weights, x=rows, src=edges.src, dst=edges.dst)
            shares = rows.new_ones(rows.size(0))
            if self.normalize:
                degrees = edges.degrees.to(torch.promote_types(x.dtype, torch.float32))
                shares = degrees.rsqrt().masked_fill(degrees == 0, 0).to(x.dtype)
            return _SCALED(a=shares, b=shares, x=rows, src=edges.src, dst=edges.dst)

        keeps_type = weights is None or weights.dtype == x.dtype
        if keeps_type and _is_plain(self.lin, x) and _gathers_first(self.lin, x):
            return products(gather(x), (self.lin.weight, self.bias))[0]
        return _add(gather(*_linears(x, self.lin)), self.bias)


class SAGEConv(_Convolution, nn.SAGEConv):
    """torch_geometric.nn.SAGEConv, fused."""

    def forward(self, x: Any, edge_index: Any, size: Any = None) -> Tensor:
        edges = self._edges(x, edge_index, size=size)
        if edges is None:
            return super().forward(x, edge_index, size)
        sources, targets = _pair(x)
        if self.project:
            sources = _linears(sources, self.lin)[0].relu()
        is_plain = _is_plain(self.lin_l, sources)
        # Of a pair, the targets are often far fewer, and the product is cheaper on them.
        is_free = is_plain and isinstance(x, Tensor) and self._reducer() not in _EXTREMES
        if is_free and not _gathers_first(self.lin_l, sources):
            (projected,) = products(sources, (self.lin_l.weight, None))
            out = _add(self._gather(projected, edges), self.lin_l.bias)
        else:
            (out,) = _linears(self._gather(sources, edges), self.lin_l)
        if self.root_weight and targets is not None:
            if is_plain and _is_plain(self.lin_r, targets):
                out = out.addmm_(targets, self.lin_r.weight.t())
            else:
                out = out + self.lin_r(targets)
        return functional.normalize(out, p=2.0, dim=-1) if self.normalize else out


class GINConv(_Convolution, nn.GINConv):
    """torch_geometric.nn.GINConv, fused."""

    def forward(self, x: Any, edge_index: Any, size: Any = None) -> Tensor:
        edges = self._edges(x, edge_index, size=size)
        if edges is None:
            return super().forward(x, edge_index, size)
        sources, targets = _pair(x)
        out = self._gather(sources, edges)
        return self.nn(out if targets is None else torch.addcmul(out, 1 + self.eps, targets))


class _Attention(_Layer):
    def _heads(self, x: Tensor) -> Tensor:
        return x.view(-1, self.heads, self.out_channels)

    def _merged(self, out: Tensor) -> Tensor:
        return out.flatten(1) if self.concat else out.mean(dim=1)

    def _dropped(self, alpha: Tensor) -> Tensor:
        return functional.dropout(alpha, p=self.dropout, training=self.training)


def _in_sorted_order(edges: Edges, features: Tensor) -> Tensor:
    return (features.unsqueeze(1) if features.dim() == 1 else features).index_select(0, edges.order)


def _in_given_order(edges: Edges, values: Tensor) -> Tensor:
    return torch.empty_like(values).index_copy(0, edges.order.long(), values)


class _GraphAttention(_Attention):
    """What GATConv and GATv2Conv share: all but the scores."""

    def _edge_features(self, edges: Edges, edge_index: Tensor, features: Tensor) -> Tensor:
        """With the added loops' own, in the edges' order."""
        if self.add_self_loops:
            nodes = edges.dst.num_segments
            count = min(edges.src.num_segments, nodes)
            if isinstance(self.fill_value, str):
                places = torch.where(edge_index[0] == edge_index[1], nodes, edge_index[1]).long()
                loops = utils.scatter(features, places, 0, nodes + 1, self.fill_value)[:count]
            else:
                loops = compute_loop_attr(edge_index, features, count, False, self.fill_value)
            features = torch.cat([features, loops])
        return _in_sorted_order(edges, features)

    def _attend(
        self, x: Any, edge_index: Tensor, edges: Edges, score: Tensor, values: Tensor, tells: Any
    ) -> Any:
        alpha = self._dropped(_SOFTMAX(score=score, dst=edges.dst))
        out = _call(_ATTENDED, edges, None, alpha=alpha, v=values)
        if self.concat:  # before the view, as a change to one makes autograd copy its gradient
            bias = None if self.bias is None else self.bias.view(self.heads, -1)
            out = _add(out, bias).flatten(1)
        else:
            out = _add(out.mean(dim=1), self.bias)
        targets = _pair(x)[1]
        if self.res is not None and targets is not None:
            out = out + self.res(targets)
        if not tells:
            return out
        alpha = _in_given_order(edges, alpha)
        if self.add_self_loops:
            given = edge_index.size(1)
            edge_index, kept = utils.remove_self_loops(edge_index, alpha[:given])
            edge_index, _ = utils.add_self_loops(edge_index, num_nodes=alpha.size(0) - given)
            alpha = torch.cat([kept, alpha[given:]])
        return out, (edge_index, alpha)


class GATConv(_GraphAttention, nn.GATConv):
    """torch_geometric.nn.GATConv, fused."""

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: Any = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        edges = self._edges(x, edge_index, edge_attr, size, self.add_self_loops)
        if edges is None:
            return super().forward(x, edge_index, edge_attr, size, return_attention_weights)
        sources, targets = _pair(x)
        is_shared = self.lin is not None
        values = self._heads(*_linears(sources, self.lin if is_shared else self.lin_src))
        if is_shared and isinstance(x, Tensor):
            a, b = _PROJECTED(x=values, att=torch.cat([self.att_src, self.att_dst])).unbind(1)
        else:
            a = _PROJECTED(x=values, att=self.att_src).squeeze(1)
            if targets is None:
                b = a.new_zeros(edges.dst.num_segments, self.heads)
            else:
                own = self._heads(*_linears(targets, self.lin if is_shared else self.lin_dst))
                b = _PROJECTED(x=own, att=self.att_dst).squeeze(1)
        edge = None
        if edge_attr is not None and self.lin_edge is not None:
            edge = self._edge_scores(self._edge_features(edges, edge_index, edge_attr))
        score = _call(_GAT_SCORES, edges, edge, a=a, b=b, slope=self.negative_slope)
        return self._attend(x, edge_index, edges, score, values, return_attention_weights)

    def _edge_scores(self, features: Tensor) -> Tensor:
        if _is_plain(self.lin_edge, features):
            return features @ (self._heads(self.lin_edge.weight.t()) * self.att_edge).sum(-1)
        return (self._heads(self.lin_edge(features)) * self.att_edge).sum(-1)


class GATv2Conv(_GraphAttention, nn.GATv2Conv):
    """torch_geometric.nn.GATv2Conv, fused."""

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        targets, edges = _pair(x)[1], None
        if targets is not None and (edge_attr is None or self.lin_edge is not None):
            edges = self._edges(x, edge_index, edge_attr, loops=self.add_self_loops)
        if edges is None:
            return super().forward(x, edge_index, edge_attr, return_attention_weights)
        if self.share_weights and isinstance(x, Tensor):
            a = b = self._heads(*_linears(x, self.lin_l))
        else:
            a, b = map(self._heads, _of_sides(x, [self.lin_l], [self.lin_r]))
        edge = None
        if edge_attr is not None:
            features = self._edge_features(edges, edge_index, edge_attr)
            edge = self._heads(*_linears(features, self.lin_edge))
        slope = self.negative_slope
        score = _call(_GATV2_SCORES, edges, edge, a=a, b=b, att=self.att[0], slope=slope)
        return self._attend(x, edge_index, edges, score, a, return_attention_weights)


class TransformerConv(_Attention, nn.TransformerConv):
    """torch_geometric.nn.TransformerConv, fused."""

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        targets, edges = _pair(x)[1], None
        if targets is not None and (edge_attr is None) == (self.lin_edge is None):
            edges = self._edges(x, edge_index, edge_attr)
        if edges is None:
            return super().forward(x, edge_index, edge_attr, return_attention_weights)
        skip = [self.lin_skip] if self.root_weight else []
        linears = _of_sides(x, [self.lin_key, self.lin_value], [self.lin_query, *skip])
        k, v, q = map(self._heads, linears[:3])
        edge = None
        if edge_attr is not None:
            features = _in_sorted_order(edges, edge_attr)
            edge = self._heads(*_linears(features, self.lin_edge))
        score = _call(_DOT_SCORES, edges, edge, q=q, k=k, factor=self.out_channels**-0.5)
        alpha = _SOFTMAX(score=score, dst=edges.dst)
        out = self._merged(_call(_ATTENDED, edges, edge, alpha=self._dropped(alpha), v=v))
        if self.root_weight:
            own = linears[3]
            if self.lin_beta is not None:
                beta = self.lin_beta(torch.cat([out, own, out - own], dim=-1)).sigmoid()
                out = beta * own + (1 - beta) * out
            else:
                out = _add(own, out) if _is_plain(self.lin_skip, targets) else own + out
        if isinstance(return_attention_weights, bool):
            return out, (edge_index, _in_given_order(edges, alpha))
        return out

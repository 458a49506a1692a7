"""The fused rows: a formula each, and the same computation as its peers write it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import segfold
import torch
from forms import Array
from steps import Arrays, Row, Size

NODES = Size().nodes
EDGES = 2**20
HEADS = (4, 16)

ATTENTION = """
out[dst[e], h, d] = sum(softmax(score[e, h], within=dst[e]) * v[src[e], h, d])
"""
FORMULAS = {
    "gcn": "out[dst[e], f] = sum(w[e] * x[src[e], f])",
    "edge-max": "out[dst[e], f] = max(relu(a[src[e], f] + b[dst[e], f]), empty=0)",
    "filter": "out[dst[e], f] = sum(exp(-r[e] * r[e]) * w[e, f] * x[src[e], f])",
    "gat": "score[e, h] = leaky_relu(a[src[e], h] + b[dst[e], h], 0.2)" + ATTENTION,
    "attention": "score[e, h] = sum(0.25 * q[dst[e], h, d] * k[src[e], h, d])" + ATTENTION,
    "pairs": "r2[e] = sum((pos[src[e], c] - pos[dst[e], c]) ** 2)\nout[dst[e]] = sum(exp(-r2[e]))",
}


def graph(size: Size, **shapes: tuple[int, ...]) -> Arrays:
    """Edges sorted by target, and normal data. EDGES and NODES in a shape follow the size."""
    random = np.random.default_rng(0)
    edges, nodes = round(EDGES * size.scale), size.nodes
    weights = random.permutation(np.arange(1, nodes + 1) ** (-1.1 if size.skewed else 0.0))
    reach = size.molecule or nodes
    src = random.integers(reach, size=edges, dtype=np.int32)
    dst = np.sort(random.choice(nodes, edges, p=weights / weights.sum())).astype(np.int32)
    return {"src": dst // reach * reach + src, "dst": dst} | {
        name: random.standard_normal((edges if rows == EDGES else nodes, *rest), dtype=np.float32)
        for name, (rows, *rest) in shapes.items()
    }


def fused(row: str, inputs: Arrays) -> Callable[..., Array]:
    *_, of_nodes = inputs.values()
    ids = {name: segfold.Segments(inputs[name], len(of_nodes)) for name in ("src", "dst")}
    return partial(segfold.Formula(FORMULAS[row]), **ids)


def gcn(on: Any, src: Array, dst: Array, w: Array, x: Array) -> Array:
    return on.reduce("sum", w[:, None] * on.take(x, src), dst, len(x))


def edge_max(on: Any, src: Array, dst: Array, a: Array, b: Array) -> Array:
    # The outer relu gives an empty segment 0.
    return on.relu(on.reduce("max", on.relu(on.take(a, src) + on.take(b, dst)), dst, len(a)))


def filtered(on: Any, src: Array, dst: Array, r: Array, w: Array, x: Array) -> Array:
    return on.reduce("sum", on.exp(-r * r)[:, None] * w * on.take(x, src), dst, len(x))


def attend(on: Any, src: Array, dst: Array, score: Array, v: Array) -> Array:
    p = on.exp(score - on.take(on.reduce("max", on.stop_gradient(score), dst, len(v)), dst))
    share = p / on.take(on.reduce("sum", p, dst, len(v)), dst)
    messages = (share[:, :, None] * on.take(v, src)).reshape(len(src), -1)
    return on.reduce("sum", messages, dst, len(v)).reshape(v.shape)


def gat(on: Any, src: Array, dst: Array, a: Array, b: Array, v: Array) -> Array:
    return attend(on, src, dst, on.leaky_relu(on.take(a, src) + on.take(b, dst), 0.2), v)


def attention(on: Any, src: Array, dst: Array, q: Array, k: Array, v: Array) -> Array:
    return attend(on, src, dst, 0.25 * (on.take(q, dst) * on.take(k, src)).sum(-1), v)


def pairs(on: Any, src: Array, dst: Array, pos: Array) -> Array:
    apart = on.take(pos, src) - on.take(pos, dst)
    return on.reduce("sum", on.exp(-(apart * apart).sum(-1)), dst, len(pos))


def offsets_of(ids: Array) -> Array:
    return torch.searchsorted(ids, torch.arange(NODES + 1, dtype=ids.dtype), out_int32=True)


def bag(inputs: Arrays) -> Callable[..., Array]:
    embed = partial(torch.nn.functional.embedding_bag, mode="sum", include_last_offset=True)
    offsets = offsets_of(inputs["dst"])
    return lambda w, x: embed(inputs["src"], x, offsets, per_sample_weights=w)


def sparse(inputs: Arrays) -> Callable[..., Array]:
    """A CSR product. Its transpose is made once too, which PyTorch would not do by itself."""

    def matrix(rows: Array, columns: Array) -> Array:
        rows, order = rows.sort(stable=True)
        values = inputs["w"][order]
        return torch.sparse_csr_tensor(offsets_of(rows), columns[order], values, (NODES, NODES))

    forward, backward = matrix(inputs["dst"], inputs["src"]), matrix(inputs["src"], inputs["dst"])

    class Product(torch.autograd.Function):
        @staticmethod
        def forward(_: Any, x: Array) -> Array:
            return forward @ x

        @staticmethod
        def backward(_: Any, *gradients: Array) -> Array:
            return backward @ gradients[0]

    apply: Any = Product.apply
    return lambda w, x: apply(x)


ROWS = [
    Row(
        "gcn",
        partial(graph, w=(EDGES,), x=(NODES, 64)),
        ("x",),
        partial(fused, "gcn"),
        gcn,
        {"embedding_bag": bag, "sparse CSR": sparse},
    ),
    Row(
        "edge-max",
        partial(graph, a=(NODES, 64), b=(NODES, 64)),
        ("a", "b"),
        partial(fused, "edge-max"),
        edge_max,
    ),
    Row(
        "filter",
        partial(graph, r=(EDGES,), w=(EDGES, 64), x=(NODES, 64)),
        ("x", "w"),
        partial(fused, "filter"),
        filtered,
    ),
    Row(
        "gat",
        partial(graph, a=(NODES, HEADS[0]), b=(NODES, HEADS[0]), v=(NODES, *HEADS)),
        ("a", "b", "v"),
        partial(fused, "gat"),
        gat,
    ),
    Row(
        "attention",
        partial(graph, q=(NODES, *HEADS), k=(NODES, *HEADS), v=(NODES, *HEADS)),
        ("q", "k", "v"),
        partial(fused, "attention"),
        attention,
    ),
    Row(
        "pairs",
        partial(graph, pos=(NODES, 3)),
        ("pos",),
        partial(fused, "pairs"),
        pairs,
    ),
]

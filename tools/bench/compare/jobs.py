"""The job rows: parts of real models, each as one formula and in plain PyTorch.

A job is a function of `scale`, which is 1 at the timed size and never changes a width.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from race import Contestant, race
from scipy.spatial import cKDTree
from scipy.special import sph_harm_y
from segfold import Formula, Segments
from torch import Tensor
from torch.nn import functional

CUTOFF = 5.0
CENTRES = torch.linspace(0, CUTOFF, 20)
Form = Callable[[], Tensor | tuple[Tensor, ...]]


class Job(NamedTuple):
    leaves: list[Tensor]  # what a step differentiates by
    ours: Form
    plain: Form
    other_plain: Form | None = None


def leaf(*shape: int, gain: float = 1.0) -> Tensor:
    return (torch.randn(*shape) * gain).requires_grad_()


def weight(*shape: int) -> Tensor:
    return leaf(*shape, gain=shape[0] ** -0.5)


def add_rows(rows: Tensor, ids: Tensor, count: int) -> Tensor:
    return rows.new_zeros(count, *rows.shape[1:]).index_add_(0, ids, rows)


def take(x: Tensor, ids: Tensor) -> Tensor:
    """By index_select, whose gradient is much faster on a CPU than that of x[ids]."""
    return x.index_select(0, ids.reshape(-1)).view(*ids.shape, *x.shape[1:])


def graph(nodes: int, edges: int) -> tuple[Tensor, Tensor, dict[str, Segments]]:
    """Random edges, sorted by target, and both ends grouped."""
    src, dst = torch.randint(nodes, (edges,)), torch.randint(nodes, (edges,)).sort().values
    return src, dst, {"src": Segments(src, nodes), "dst": Segments(dst, nodes)}


GEOMETRY = f"""
image[e, c] = sum(shift[e, a] * cell[a, c])
vec[e, c] = pos[j[e], c] - pos[i[e], c] + image[e, c]
r[e] = norm(vec[e, c])
rbf[e, k] = exp(-4 * (r[e] - centres[k]) ** 2)
cut[e] = 0.5 * (cos(r[e] * (pi() / {CUTOFF})) + 1)
"""
CFCONV = f"""{GEOMETRY}
filt[e, f] = sum(rbf[e, k] * w[k, f])
out[i[e], f] = sum(filt[e, f] * cut[e] * x[j[e], f])
"""


class Atoms(NamedTuple):
    """With a list of neighbours: atom j is seen from atom i in the cell that `shift` names."""

    pos: Tensor
    cell: Tensor
    shift: Tensor
    i: Tensor
    j: Tensor

    def radial(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each pair's direction, its Gaussians and its cutoff."""
        vec = take(self.pos, self.j) - take(self.pos, self.i) + self.shift @ self.cell
        r = vec.norm(dim=1, keepdim=True)
        cut = 0.5 * (torch.cos(r * (math.pi / CUTOFF)) + 1)
        return vec / r, torch.exp(-4 * (r - CENTRES) ** 2), cut

    def add(self, messages: Tensor) -> Tensor:
        return add_rows(messages, self.i, len(self.pos))

    def grouped(self) -> dict[str, Segments]:
        return {"i": Segments(self.i, len(self.pos)), "j": Segments(self.j, len(self.pos))}

    def formula(self, text: str, groups: bool = True, **inputs: Tensor) -> Callable[..., Any]:
        """One that starts with GEOMETRY."""
        given = self._asdict() | (self.grouped() if groups else {}) | inputs
        return partial(Formula(text), centres=CENTRES, **given)


def liquid(atoms: float) -> Atoms:
    """A jittered periodic lattice, at 0.1 atoms in a cubic angstrom."""
    side = max(5, round(atoms ** (1 / 3)))
    box = side * 10 ** (1 / 3)
    sites = torch.cartesian_prod(*[torch.arange(side)] * 3)
    pos = (sites + 0.5 + 0.4 * (torch.rand(len(sites), 3) - 0.5)) * (box / side)
    pairs = cKDTree(pos.numpy(), boxsize=box).query_pairs(CUTOFF, output_type="ndarray")
    half = torch.from_numpy(pairs)
    i, j = torch.cat([half, half.flip(1)]).T
    order = (i * len(pos) + j).argsort()
    i, j = i[order], j[order]
    shift = -((pos[j] - pos[i]) / box).round()
    return Atoms(pos.requires_grad_(), torch.eye(3) * box, shift, i, j)


def cfconv(scale: float) -> Job:
    """Periodic distances, 20 Gaussians and one matrix of 20 x 64, times the neighbour."""
    atoms = liquid(2700 * scale)
    x, w = leaf(len(atoms.pos), 64), weight(20, 64)

    def plain() -> Tensor:
        _, rbf, cut = atoms.radial()
        return atoms.add((rbf * cut) @ w * take(x, atoms.j))

    return Job([atoms.pos, x, w], atoms.formula(CFCONV, w=w, x=x), plain)


def schnet(scale: float) -> Job:
    """SchNet's filter: two dense layers for each edge, with a shifted softplus between."""
    atoms = liquid(1700 * scale)
    x, w1, w2 = leaf(len(atoms.pos), 64), weight(20, 64), weight(64, 64)

    def plain() -> Tensor:
        _, rbf, cut = atoms.radial()
        filt = (functional.softplus(rbf @ w1) - math.log(2)) @ w2 * cut
        return atoms.add(filt * take(x, atoms.j))

    text = f"""{GEOMETRY}
    pre[e, h] = sum(rbf[e, k] * w1[k, h])
    filt[e, f] = sum((softplus(pre[e, h]) - {math.log(2)}) * w2[h, f])
    out[i[e], f] = sum(filt[e, f] * cut[e] * x[j[e], f])"""
    return Job([atoms.pos, x, w1, w2], atoms.formula(text, w1=w1, w2=w2, x=x), plain)


def painn(scale: float) -> Job:
    """Scalar and vector messages, from three filters for each edge."""
    atoms = liquid(730 * scale)
    phi, mu, w = leaf(len(atoms.pos), 3, 64), leaf(len(atoms.pos), 3, 64), weight(20, 3, 64)

    def plain() -> tuple[Tensor, Tensor]:
        unit, rbf, cut = atoms.radial()
        filt = ((rbf * cut) @ w.flatten(1)).view(-1, 3, 64)
        a, b, c = (filt * take(phi, atoms.j)).split(1, dim=1)
        return atoms.add(a[:, 0]), atoms.add(b * unit[:, :, None] + c * take(mu, atoms.j))

    text = f"""{GEOMETRY}
    unit[e, c] = vec[e, c] / r[e]
    filt[e, s, f] = sum(rbf[e, k] * cut[e] * w[k, s, f])
    m[e, s, f] = filt[e, s, f] * phi[j[e], s, f]
    dq[i[e], f] = sum(m[e, 0, f])
    dmu[i[e], c, f] = sum(m[e, 1, f] * unit[e, c] + m[e, 2, f] * mu[j[e], c, f])
    return dq, dmu"""
    return Job([atoms.pos, phi, mu, w], atoms.formula(text, w=w, phi=phi, mu=mu), plain)


def couplings() -> Iterator[tuple[int, int, Tensor]]:
    """The real Clebsch-Gordan blocks of the paths that keep parity, as Gaunt integrals."""
    z, weights = np.polynomial.legendre.leggauss(8)
    theta, phi = np.meshgrid(np.arccos(z), np.arange(16) * np.pi / 8, indexing="ij")

    def real(degree: int) -> Any:
        ys = {m: sph_harm_y(degree, abs(m), theta, phi) for m in range(-degree, degree + 1)}
        return np.stack([y.imag if m < 0 else y.real for m, y in ys.items()])

    for l1, l2, l3 in itertools.product(range(2), range(4), range(4)):
        if abs(l1 - l2) <= l3 <= l1 + l2 and (l1 + l2 + l3) % 2 == 0:
            block = np.einsum("atp,btp,otp,t->abo", real(l1), real(l2), real(l3), weights)
            block /= np.linalg.norm(block)
            yield l1, l2, torch.from_numpy(np.where(abs(block) < 1e-9, 0, block)).float()


def tensor_product(scale: float) -> Job:
    """MACE's convolution: 32 x (0e + 1o) times harmonics to l = 3; 10 paths, 40 components."""
    atoms, paths = liquid(340 * scale), list(couplings())
    edges = len(atoms.i)
    x, y, w = leaf(len(atoms.pos), 4, 32), leaf(edges, 16), leaf(edges, len(paths), 32)
    terms, width = [], 0
    for p, (l1, l2, block) in enumerate(paths):
        for a, b, o in block.nonzero().tolist():
            terms.append((l1**2 + a, l2**2 + b, width + o, p, float(block[a, b, o])))
        width += block.shape[2]
    columns = map(torch.tensor, zip(*terms, strict=True))
    table = dict(zip(("a", "b", "o", "p", "cg"), columns, strict=True))

    def plain() -> Tensor:
        xs, ys, out = take(x, atoms.j).split([1, 3], 1), y.split([1, 3, 5, 7], 1), []
        for (l1, l2, block), of_path in zip(paths, w.split(1, 1), strict=True):
            mix = torch.einsum("eb,abo->eoa", ys[l2], block)
            out.append(atoms.add((mix * xs[0] if l1 == 0 else mix @ xs[1]) * of_path))
        return torch.cat(out, 1)

    ours = Formula(
        "out[i[e], o[t], u] = sum(cg[t] * x[j[e], a[t], u] * y[e, b[t]] * w[e, p[t], u])"
    )
    return Job([x, y, w], partial(ours, x=x, y=y, w=w, **table, **atoms.grouped()), plain)


def potential(atoms: Atoms, layers: int, trains: bool) -> Job:
    """The forces of a small SchNet. Training differentiates them again, and groups the ids once."""
    start, convolve = torch.randn(len(atoms.pos), 64), atoms.formula(CFCONV, groups=trains)
    filters = [weight(20, 64) for _ in range(layers)]
    mixes = [leaf(64, 64, gain=0.02) for _ in range(layers)]

    def forces(is_plain: bool) -> Tensor:
        x = start
        if is_plain:
            _, rbf, cut = atoms.radial()
            basis = rbf * cut
        for w, mix in zip(filters, mixes, strict=True):
            message = atoms.add(basis @ w * take(x, atoms.j)) if is_plain else convolve(w=w, x=x)
            x = x + functional.silu(message @ mix)
        return -torch.autograd.grad(x.square().mean(1).sum(), atoms.pos, create_graph=trains)[0]

    return Job(filters + mixes if trains else [], partial(forces, False), partial(forces, True))


def force_loss(scale: float) -> Job:
    """The weights' gradient of a loss on the forces."""
    return potential(liquid(730 * scale), layers=2, trains=True)


def one_molecule(scale: float) -> Job:
    """The latency of the forces on 21 atoms, which is the size of aspirin."""
    pos = (torch.rand(21, 3) * 5).requires_grad_()
    is_pair = (torch.cdist(pos, pos) < CUTOFF) & ~torch.eye(21, dtype=torch.bool)
    i, j = is_pair.nonzero().T.contiguous()
    return potential(Atoms(pos, torch.eye(3), torch.zeros(len(i), 3), i, j), layers=3, trains=False)


def rgcn(scale: float) -> Job:
    """A weight of 32 x 32 for each of 16 types of edge, and a mean for each node and type."""
    n, kinds = int(20000 * scale), 16
    src, dst, ids = graph(n, int(400000 * scale))
    rel, x, w = torch.randint(kinds, src.shape), leaf(n, 32), leaf(kinds, 32, 32, gain=0.2)
    slot = dst * kinds + rel
    norm = 1 / torch.bincount(slot, minlength=n * kinds)[slot].float()

    def plain() -> Tensor:
        return add_rows(take(x, src) * norm[:, None], slot, n * kinds).view(n, -1) @ w.view(-1, 32)

    ours = Formula("out[dst[e], o] = sum(norm[e] * x[src[e], f] * w[rel[e], f, o])")
    return Job([x, w], partial(ours, norm=norm, x=x, w=w, rel=Segments(rel, kinds), **ids), plain)


def gine(scale: float) -> Job:
    n = int(20000 * scale)
    src, dst, ids = graph(n, int(300000 * scale))
    x, edge = leaf(n, 64), leaf(len(src), 64)
    ours = Formula("out[dst[e], f] = sum(relu(x[src[e], f] + edge[e, f]))")
    return Job(
        [x, edge],
        partial(ours, x=x, edge=edge, **ids),
        lambda: add_rows((take(x, src) + edge).relu(), dst, n),
    )


def edge_conv(scale: float) -> Job:
    """DGCNN: two layers on each of 20 neighbours, then a maximum. The nodes have had the first."""
    n = int(8192 * scale)
    near = (torch.arange(n)[:, None] + torch.rand(n, 128).argsort(1)[:, :20]) % n
    a, b, w = leaf(n, 64), leaf(n, 64), weight(64, 64)
    ours = Formula(
        """hidden[n, k, h] = relu(a[n, h] + b[near[n, k], h])
        m[n, k, f] = sum(hidden[n, k, h] * w[h, f])
        out[n, f] = max(m[n, k, f])"""
    )
    return Job(
        [a, b, w],
        partial(ours, a=a, b=b, w=w, near=near),
        lambda: ((a[:, None] + take(b, near)).relu() @ w).max(1).values,
    )


def splat(scale: float) -> Job:
    """Bilinear splatting of 16 channels into an image of 256 x 256. Corners outside are dropped."""
    n, side = int(200000 * scale), 256
    pos, value = (torch.rand(n, 2) * (side + 2) - 1.5).requires_grad_(), leaf(n, 16)

    def plain() -> Tensor:
        image, base = value.new_zeros(side * side, 16), pos.detach().floor()
        for corner in torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]]):
            at = base + corner
            share = torch.where(corner > 0, pos - base, 1 - (pos - base))
            inside = ((at >= 0) & (at < side)).all(1)
            row, col = at.long().clamp(0, side - 1).T
            shares = (share[:, 0] * share[:, 1] * inside)[:, None]
            image.index_add_(0, row * side + col, value * shares)
        return image.view(side, side, 16)

    ours = Formula(
        """pixel[p, k, c] = int32(floor(pos[p, c])) + choose(c, choose(k, 0, 0, 1, 1), k % 2)
        frac[p, c] = pos[p, c] - floor(pos[p, c])
        share[p, k] = (where(k > 1, frac[p, 0], 1 - frac[p, 0])
                       * where(k % 2 > 0, frac[p, 1], 1 - frac[p, 1]))
        image[inside(pixel[p, k, 0]), inside(pixel[p, k, 1]), f] = sum(share[p, k] * value[p, f])
        image[row, col, f]""",
        extents={"row": side, "col": side},
    )
    return Job([pos, value], partial(ours, pos=pos, value=value), plain)


def mesh(side: int) -> tuple[Tensor, Tensor]:
    """The rows and columns of the stiffness matrix of a square of triangles."""
    grid = torch.arange(side * side).view(side, side)
    a, b, c, d = (t.flatten() for t in (grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]))
    triangles = torch.cat([torch.stack([a, b, c], 1), torch.stack([a, c, d], 1)])
    keys = (triangles[:, :, None] * side**2 + triangles[:, None]).unique()
    return keys // side**2, keys % side**2


def conjugate_gradients(scale: float) -> Job:
    """Thirty iterations on a mesh's matrix, which has 7 entries in a row."""
    side = int(400 * scale**0.5)
    (row, col), n = mesh(side), side**2
    values, rhs = torch.where(row == col, 6.5, -1.0), torch.randn(n)
    offsets = functional.pad(torch.bincount(row).cumsum(0), (1, 0)).int()
    csr = torch.sparse_csr_tensor(offsets, col.int(), values, (n, n), check_invariants=True)
    ids = {"row": Segments.from_offsets(offsets), "col": Segments(col.int(), n)}
    product = Formula("y[row[e]] = sum(values[e] * x[col[e]])")

    def solve(times: Callable[[Tensor], Tensor]) -> Tensor:
        x, r, p, rr = torch.zeros(n), rhs, rhs, rhs @ rhs
        for _ in range(30):
            ap = times(p)
            alpha = rr / (p @ ap)
            x, r, old = x + alpha * p, r - alpha * ap, rr
            rr = r @ r
            p = r + rr / old * p
        return x

    return Job(
        [],
        partial(solve, lambda p: product(values=values, x=p, **ids)),
        partial(solve, csr.mv),
        partial(solve, lambda p: add_rows(values * take(p, col), row, n)),
    )


ROWS = {
    job.__name__.replace("_", "-"): job
    for job in (
        *(cfconv, schnet, painn, tensor_product, force_loss, one_molecule),
        *(rgcn, gine, edge_conv, splat, conjugate_gradients),
    )
}
SETS = {"jobs": list(ROWS)}


def steps(name: str, scale: float = 1, by_backend: bool = False) -> list[Contestant]:
    """Segfold's, and then PyTorch's. Each gives the results, and the leaves' gradients.
    `by_backend`, Segfold's is the plain form too, compiled."""
    torch.manual_seed(0)
    job = ROWS[name](scale)

    def results(form: Form) -> tuple[Tensor, ...]:
        found = form()
        return found if isinstance(found, tuple) else (found,)

    seeds = [torch.randn_like(result) for result in results(job.plain)]

    def step(form: Form) -> list[Tensor]:
        found = results(form)
        return [*found, *(torch.autograd.grad(found, job.leaves, seeds) if job.leaves else ())]

    forms = {"Segfold": job.ours, "PyTorch": job.plain, "PyTorch index_add": job.other_plain}
    if by_backend:
        options: Any = {"rest": "eager"} if name in ("force-loss", "one-molecule") else None
        compiled = torch.compile(job.plain, backend="segfold", options=options)
        forms = {"Segfold": compiled, "PyTorch": job.plain}
    return [Contestant(label, partial(step, form)) for label, form in forms.items() if form]


def agree(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> bool:
    pairs = zip(ours, theirs, strict=True)
    return all(a.shape == b.shape and (a - b).norm() <= 2e-3 * b.norm() for a, b in pairs)


def measure(name: str) -> list[dict[str, Any]]:
    ours, *peers = steps(name)
    raced = race(ours, peers, agree)
    peaks = {"bytes": ours.watched()[2], "peer_bytes": min(peer.watched()[2] for peer in peers)}
    return [{"row": name, "set": "jobs"} | raced | peaks]

"""Seeded random programs of the operators that the backend knows, against eager PyTorch."""

import random
import re

import pytest
import torch
from comparing import assert_same, compiled, copies, explained

N, E, F = 7, 23, 16
# Each gives edges x features. A and B are such values, T is a table, and I an id.
GATHERS = """
T[I]
T.index_select(0, I)
torch.nn.functional.embedding(I, T)
torch.nn.functional.embedding(I, T, padding_idx=2)
T.gather(0, I[:, None].expand(-1, 16))
T.view(-1, 4, 4)[I].transpose(1, 2).reshape(-1, 16)
T.t().index_select(1, I).t()
T[I.int()] - T[I]  * 0.5
edge
"""
MAPS = """
A + B
torch.sub(A, B, alpha=0.5)
A * B
A / (B.abs() + 1)
2 - A
A * weight[:, None]
A.relu()
A.clone().relu_()
(A * 2).add_(B).mul_(bias)
A.sigmoid() + B.tanh()
torch.nn.functional.leaky_relu(A, 0.2) + torch.nn.functional.elu(B)
torch.nn.functional.softplus(A, beta=2) * torch.nn.functional.gelu(B)
torch.nn.functional.silu(A) + torch.nn.functional.relu6(3 * B)
(A.abs() + 0.5).sqrt() - (B * B + 1).log()
A.clamp(min=0) ** 2 + B.clamp(-1, 0.5)
torch.maximum(A, B) - torch.minimum(A.round(), B.round())
torch.where(A > B, A, 0.5)
A.masked_fill((B <= 0) & ~(A == B), -1)
A.detach() * B
A.double().cos().to(A.dtype)
A * B.sum(-1, keepdim=True).tanh()
A - B.mean(1).unsqueeze(1)
A * B.amax(1, True) + A.min(1, keepdim=True).values
(A.view(-1, 2, 8).softmax(-1) * B.reshape(-1, 2, 8).sum(1, True)).flatten(1)
A.log_softmax(1)
torch.nn.functional.normalize(A + bias)
torch.nn.functional.layer_norm(A + bias, [16], bias, bias.exp())
torch.nn.functional.linear(A, matrix[:, :16], bias)
torch.nn.functional.linear(torch.cat([A, B - A], 1), matrix)
torch.cat([A[:, 3:8], B[:, :11]], -1)
torch.stack(A.chunk(2, 1)[::-1], 1).view(-1, 16) * B[:, 5, None]
(A.reshape(-1, 4, 4) @ B.reshape(-1, 4, 4)).flatten(1).tanh()
A.flip(1)
A.cumsum(0) / 9
softmax(A, I)
"""
# Each gives a table.
SCATTERS = """
A.new_zeros(len(x), 16).index_add_(0, I, A)
T.index_add(0, I, A, alpha=-2)
torch.zeros_like(x).scatter_add_(0, I.view(-1, 1).expand_as(A), A)
T.clone().index_put_((I,), A, accumulate=True)
torch.zeros_like(x).t().contiguous().index_add_(1, I, A.t()).t()
T.scatter_reduce(0, I[:, None].expand_as(A), A, HOW, include_self=SELF)
torch.zeros_like(x).scatter_reduce_(0, I[:, None].expand_as(A), A, HOW, include_self=SELF)
torch.zeros_like(x).scatter_reduce(0, I[:, None].expand_as(A), A, HOW, include_self=SELF)
"""
EDITS = ["V.mul_(2)", "V[0] = 1", "V[:, :3].neg_()", "V += bias"]


def softmax(x, ids):
    index = ids[:, None].expand_as(x)
    top = x.new_zeros(N, F).scatter_reduce_(0, index, x.detach(), "amax", include_self=False)
    powers = (x - top[ids]).exp()
    return powers / (x.new_zeros(N, F).scatter_add_(0, index, powers) + 1e-16)[ids]


def program(seed):
    draw = random.Random(seed)
    lines, tables, rows = [], ["x", "y"], []

    def add(choices, values, turn):
        forms = choices.strip().splitlines()
        form = forms[turn % len(forms)] if turn is not None else draw.choice(forms)
        how = draw.choice(["sum", "mean", "amax", "amin"])
        form = form.replace("HOW", repr(how)).replace("SELF", str(draw.random() < 0.5))
        words = {"T": draw.choice(tables[-2:]), "I": draw.choice(["src", "dst", "both[1]"])}
        words |= {"A": rows[-1], "B": draw.choice(rows)} if rows else {}
        values.append(f"v{len(lines)}")
        text = re.sub(r"\b[ABIT]\b", lambda found: words[found[0]], form)
        lines.append(f"{values[-1]} = {text}")
        if draw.random() < 0.08:
            lines[-1] = f"with torch.no_grad(): {lines[-1]}"

    for layer in range(draw.choice([1, 1, 2])):
        if draw.random() < 0.3:
            lines.append(f"edited{layer} = {tables[-1]} * 1")
            tables.append(f"edited{layer}")
        for turn in (seed, None):
            add(GATHERS, rows, turn)
        if "edited" in tables[-1]:
            lines.append(draw.choice(EDITS).replace("V", tables[-1]))
        for turn in (3 * seed, 3 * seed + 1, 3 * seed + 2)[: 3 - 2 * layer]:
            add(MAPS, rows, turn)
        for turn in (seed, None)[: draw.randint(1, 2)]:
            add(SCATTERS, tables, turn)
    results = [*tables[2:], *[name for name in rows if draw.random() < 0.1]]
    body = "\n    ".join([*lines, f"return {', '.join(results)}"])
    text = f"def f(x, y, edge, weight, bias, matrix, src, dst, both):\n    {body}"
    print(text)
    exec(text, scope := {"torch": torch, "softmax": softmax})
    return scope["f"]


def inputs(seed):
    """Every other seed has ties, zeros and empty segments."""
    shapes = [(N, F), (N, F), (E, F), (E,), (F,), (F, 2 * F)]
    floats = [torch.randn(shape, dtype=torch.float64) for shape in shapes]
    floats = [(x.round() if seed % 2 and x.numel() != F else x).requires_grad_() for x in floats]
    return [*floats, *torch.randint(N - seed % 2, (2, E)), torch.randint(N, (2, E))]


def outcome(function, given):
    try:
        function(*copies(given))
    except (IndexError, RuntimeError) as error:
        return error
    return None


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(200 if metafunc.config.getoption("--all") else 12))


def test_values_gradients_and_errors(seed, request):
    function, given = program(seed), inputs(seed)
    rest = request.config.getoption("--rest")
    assert_same(function, *given, rest=rest, tolerance=1e-8, dynamic=seed % 3 == 0)
    for bad in (-1, N, -N - 1):
        ids = given[6 + seed % 2] = given[6 + seed % 2].clone()
        ids[5] = bad
        if outcome(function, given) is None:
            assert_same(function, *given, rest=rest, tolerance=1e-8, dynamic=seed % 3 == 0)
        elif rest == "eager":
            with pytest.raises((IndexError, RuntimeError)):  # of two, either may come first
                compiled(function, dynamic=seed % 3 == 0)(*copies(given))
    print(text := explained(function, *inputs(seed)))
    assert "# A formula" in text

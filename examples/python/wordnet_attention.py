"""Trains a two-layer graph attention network on WordNet, with a formula and in plain PyTorch.

Each synset belongs to one of 45 lexicographer files, such as noun.animal. The network sees the
files of some synsets, and tells those of the others from the pointers between them. It needs
Debian's wordnet-base, or the folder of WordNet's data.noun and its like as an argument.
"""

import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import segfold
import torch
from torch import Tensor, nn

FILES, HEADS, WIDTH = 45, 4, 8
PARTS = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}

ATTENTION = segfold.Formula("""
score[e, h] = leaky_relu(a[src[e], h] + b[dst[e], h], 0.2)
out[dst[e], h, d] = sum(softmax(score[e, h], within=dst[e]) * v[src[e], h, d])
""")

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


def with_segfold(src: Tensor, dst: Tensor, nodes: int) -> Attend:
    sources, targets = segfold.Segments(src, nodes), segfold.Segments(dst, nodes)
    return lambda a, b, v: ATTENTION(a=a, b=b, v=v, src=sources, dst=targets)


def with_pytorch(src: Tensor, dst: Tensor, nodes: int) -> Attend:
    def attend(a: Tensor, b: Tensor, v: Tensor) -> Tensor:
        score = nn.functional.leaky_relu(a.index_select(0, src) + b.index_select(0, dst), 0.2)
        where = dst[:, None].expand_as(score)
        top = torch.zeros_like(a).scatter_reduce(
            0, where, score.detach(), "amax", include_self=False
        )
        p = (score - top.index_select(0, dst)).exp()
        share = p / torch.zeros_like(a).index_add(0, dst, p).index_select(0, dst)
        return torch.zeros_like(v).index_add(0, dst, share[..., None] * v.index_select(0, src))

    return attend


class Layer(nn.Module):
    def __init__(self, attend: Attend) -> None:
        super().__init__()
        self.attend = attend
        self.values = nn.Linear(HEADS * WIDTH, HEADS * WIDTH)
        self.source, self.target = nn.Linear(HEADS * WIDTH, HEADS), nn.Linear(HEADS * WIDTH, HEADS)

    def forward(self, x: Tensor) -> Tensor:
        v = self.values(x).view(-1, HEADS, WIDTH)
        return x + self.attend(self.source(x), self.target(x), v).flatten(1)


def read_graph(folder: Path, parts: Sequence[str] = tuple(PARTS)) -> tuple[Tensor, Tensor, Tensor]:
    """Each pointer's two synsets, in the order of the second, and each synset's file."""
    numbers: dict[tuple[str, str], int] = {}
    files: list[int] = []
    pointers = []
    for part in parts:
        for line in (folder / f"data.{PARTS[part]}").read_text().splitlines():
            if line.startswith(" "):  # the licence
                continue
            fields = line.split()
            numbers[part, fields[0]] = len(files)
            first = 5 + 2 * int(fields[3], 16)
            for at in range(first, first + 4 * int(fields[first - 1]), 4):
                pointers.append((len(files), (fields[at + 2], fields[at + 1])))
            files.append(int(fields[1]))
    edges = sorted({(own, numbers[other]) for own, other in pointers if other in numbers})
    dst, src = torch.tensor(edges).T.contiguous()
    return src, dst, torch.tensor(files)


def network(first: nn.Module, second: nn.Module) -> nn.Module:
    width = HEADS * WIDTH
    return nn.Sequential(
        nn.Embedding(FILES + 1, width), first, nn.ELU(), second, nn.Linear(width, FILES)
    )


def attending(attend: Attend) -> nn.Module:
    torch.manual_seed(0)
    return network(Layer(attend), Layer(attend))


def train(model: nn.Module, files: Tensor, steps: int = 40) -> tuple[float, float]:
    """The accuracy on a fifth of the synsets, which it never saw, and a step's median seconds."""
    torch.manual_seed(0)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    held_out = torch.rand(len(files)) < 0.2
    seconds = []
    for _ in range(steps):
        start = time.perf_counter()
        asked = ~held_out & (torch.rand(len(files)) < 0.25)
        guesses = model(files.masked_fill(held_out | asked, FILES))
        optimizer.zero_grad()
        nn.functional.cross_entropy(guesses[asked], files[asked]).backward()
        optimizer.step()
        seconds.append(time.perf_counter() - start)
    with torch.no_grad():
        right = model(files.masked_fill(held_out, FILES)).argmax(1) == files
    return right[held_out].float().mean().item(), sorted(seconds)[steps // 2]


def main() -> None:
    src, dst, files = read_graph(Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share/wordnet"))
    print(f"{len(files):,} synsets, {len(src):,} pointers")
    for name, make in (("Segfold", with_segfold), ("PyTorch", with_pytorch)):
        accuracy, seconds = train(attending(make(src, dst, len(files))), files)
        print(f"{name}: held-out accuracy {accuracy:.2%}, {1000 * seconds:.0f} ms a step")


if __name__ == "__main__":
    main()

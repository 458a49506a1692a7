"""Writes the inputs that each fuzz target starts from: seeds.py FOLDER."""

import sys
from pathlib import Path

import numpy as np


def write_npy_seeds(folder: Path) -> None:
    arrays = [
        np.array(True),
        np.zeros((0, 3), "<u8"),
        np.arange(5, dtype=">i2"),
        np.arange(6, dtype="<f4").reshape(2, 3).T,
        np.ones((1,) * 8, ">f8"),
        np.zeros(1, [("field", "i1")]),
        np.array(["text"]),
    ]
    for index, array in enumerate(arrays):
        with (folder / f"seed{index}").open("wb") as file:
            np.lib.format.write_array(file, array, version=(1 + index % 3, 0))


def write_call_seeds(folder: Path) -> None:
    random = np.random.default_rng(0)
    for index in range(256):
        (folder / f"seed{index}").write_bytes(random.bytes(256))


def write_formula_seeds(folder: Path) -> None:
    texts = [
        "out[dst[e], f] = sum(w[e] * x[src[e], f])",
        "\ufeffn = sum(a[i] == b[i])\r\n# a comment\r\n",
        "grid[row[p], col[p], f] = max(x[p, f], where=x[p, 0] > -1e3, empty=0)",
        "s[e, h] = leaky_relu(x[src[e], h], 0.2); top[dst[e], h] = logsumexp(s[e, h])\n"
        "out[dst[e], h, d] = sum(exp(s[e, h] - stop_gradient(top[dst[e], h])) * v[e, h, d])",
        "r[p, k] = sum((x[p, f] - y[k, f]) ** 2); near[p] = argmin(r[p, k])\n"
        "new[near[p], f] = mean(x[p, f]); return near, new",
        "x[kind[src[e]], f]; y[f, ids[b, p]] = var(float16(x[p, p]) / 0x1f, ddof=1, skip_nan=True)",
        "y[ids[i]] = prod(where(~m[i] | isnan(x[i]), inf(), softplus(x[i]) ** z))",
        "y[i, f] = prod_others(scale(x[i, f], i), ids[i], f); z = own(y[0, f]); t = any(y[i, i])",
        "y[k[e], f] = b[k[e], f] + sum(softmax(s[e], within=k[e]) * x[e, f]) / norm(x[e, f])",
        "y[i] = min(sum(abs(a[i, f] - b[j, f]), along=f), where=rank(w[j], along=j) < 3)",
        "y[i] = logcumsumexp(cumsum(x[i], within=(k[i], i % 2), decay=a[i]), along=i)",
        "axis(k); y[i // 2, c] = quantile(choose(c, x[inside(i + k - 1)], pi() % (i >> 1 ^ 3)), q)",
    ]
    for index, text in enumerate(texts):
        (folder / f"seed{index}").write_bytes(text.encode())


if __name__ == "__main__":
    writers = {"npy": write_npy_seeds, "call": write_call_seeds, "formula": write_formula_seeds}
    for name, write in writers.items():
        corpus = Path(sys.argv[1]) / name
        corpus.mkdir(parents=True, exist_ok=True)
        write(corpus)

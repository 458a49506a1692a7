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


if __name__ == "__main__":
    for name, write in [("npy", write_npy_seeds), ("call", write_call_seeds)]:
        corpus = Path(sys.argv[1]) / name
        corpus.mkdir(parents=True, exist_ok=True)
        write(corpus)

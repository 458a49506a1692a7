"""A point-cloud max pool: each cell of a grid keeps the largest features of its points."""

import numpy as np
import segfold


def voxel_max_pool(points: np.ndarray, features: np.ndarray, side: int) -> np.ndarray:
    """Pools [n, channels] features into [side, side, side, channels], over the unit cube."""
    cells = np.floor(points * side).astype(np.int32)
    inside = segfold.reduce_all((cells >= 0) & (cells < side), axis=1)
    # A negative id drops its row, so the points outside need not be filtered out.
    ids = np.where(inside, cells @ [side * side, side, 1], -1)
    pooled: np.ndarray = segfold.unsorted_segment_max(features, ids, side**3, empty_value=0)
    return pooled.reshape(side, side, side, -1)


def main() -> None:
    random = np.random.default_rng(0)
    directions = random.standard_normal((200_000, 3), np.float32)
    sphere = 0.5 + 0.55 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    features = random.standard_normal((len(sphere), 32), np.float32)

    grid = voxel_max_pool(sphere, features, side=32)
    occupied = segfold.reduce_any(grid != 0, axis=-1)
    print(f"{len(sphere)} points pooled into {occupied.sum()} of {occupied.size} cells")


if __name__ == "__main__":
    main()

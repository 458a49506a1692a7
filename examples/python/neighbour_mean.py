"""A graph layer's aggregation: each node takes the mean of its neighbours' features."""

import numpy as np
import segfold


class Graph:
    """Edges sorted by target once, so that every layer reuses the sort."""

    def __init__(self, sources: np.ndarray, targets: np.ndarray, nodes: int) -> None:
        order, self.offsets = segfold.group_segments(targets, nodes)
        self.neighbours = sources[order]

    def neighbour_mean(self, features: np.ndarray) -> np.ndarray:
        # features[neighbours], a row for each edge, is never built. A lone node gets zeros.
        mean: np.ndarray = segfold.csr_segment_mean(features, self.offsets, indices=self.neighbours)
        return mean


def main() -> None:
    random = np.random.default_rng(0)
    nodes, edges, width = 10_000, 200_000, 64
    sources, targets = random.integers(nodes, size=(2, edges))
    graph = Graph(sources, targets, nodes)

    features = random.standard_normal((nodes, width), np.float32)
    for layer in range(2):
        own, others = random.standard_normal((2, width, width), np.float32) / width**0.5
        features = np.maximum(features @ own + graph.neighbour_mean(features) @ others, 0)
        print(f"layer {layer}: shape {features.shape}, mean activation {features.mean():.3f}")


if __name__ == "__main__":
    main()

"""Exports a point-cloud model, with any number of points, and checks it in ONNX Runtime."""

import sys

import onnxruntime
import segfold
import segfold.onnx
import torch


class Shells(torch.nn.Module):
    """Pools the points' features over shells around the origin."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.encode = torch.nn.Linear(3, width)

    def forward(self, points: torch.Tensor, radii: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Each shell's largest features, and the points that have them. The last is outside all."""
        shells, count = segfold.upper_bound(radii, points.norm(dim=1)), radii.size(0) + 1
        features = self.encode(points)
        pooled = segfold.unsorted_segment_max(features, shells, count, empty_value=0)
        return pooled, segfold.unsorted_segment_argmax(features, shells, count)


def export(model: torch.nn.Module, path: str) -> None:
    torch.onnx.export(
        model.eval(),
        (torch.randn(100, 3), torch.tensor([0.5, 1, 2, 4])),
        path,
        dynamo=True,
        input_names=["points", "radii"],
        output_names=["pooled", "winners"],
        dynamic_shapes=({0: torch.export.Dim.DYNAMIC},) * 2,
        custom_translation_table=segfold.onnx.translations(),
        external_data=False,
        verbose=False,
    )


def main() -> None:
    model, path = Shells(), sys.argv[1]
    export(model, path)

    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(segfold.onnx.library_path())
    session = onnxruntime.InferenceSession(path, options)
    points, radii = torch.randn(50_000, 3), torch.linspace(0.25, 3, 12)
    pooled, _ = session.run(None, {"points": points.numpy(), "radii": radii.numpy()})
    error = (model(points, radii)[0] - torch.from_numpy(pooled)).abs().max()
    print(f"Wrote {path}. On {len(points)} points it differs from PyTorch by {error:.1e}")


if __name__ == "__main__":
    main()

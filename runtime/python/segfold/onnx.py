"""Exports models that call Segfold to ONNX, and runs them in ONNX Runtime.

table = segfold.onnx.translations()
torch.onnx.export(model, inputs, path, dynamo=True, custom_translation_table=table)

options = onnxruntime.SessionOptions()
options.register_custom_ops_library(segfold.onnx.library_path())
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

__all__ = ["library_path", "translations"]


def library_path() -> str:
    """The custom-operator library for ONNX Runtime. A program without Python can load it too."""
    return str(Path(__file__).with_name("lib") / "libsegfold_onnx.so")


def translations(*, portable: bool = False) -> dict[Any, Callable[..., Any]]:
    """A custom_translation_table for torch.onnx.export. Formulas cannot be exported.

    Each stock operator becomes one node of the domain "segfold", which library_path() runs. If
    portable, it becomes standard nodes, for any runtime, or is refused if those cannot say it.
    """
    import torch

    from segfold import _onnx_nodes  # a server needs neither this nor PyTorch

    translate = _onnx_nodes.standard_nodes if portable else _onnx_nodes.custom_node
    return {torch.ops.segfold.run.default: translate}

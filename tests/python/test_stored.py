"""What an earlier release stored still opens, and means the same. stored/write.py wrote it."""

import json
import pickle
from pathlib import Path

import layers
import numpy as np
import pytest
import segfold
import segfold.torch
import torch
from numpy.testing import assert_allclose

STORED = Path(__file__).with_name("stored")


def test_a_formula():
    conv = pickle.loads((STORED / "formula.pickle").read_bytes())
    assert_allclose(conv(x=layers.X, w=layers.W, src=layers.SRC, dst=layers.DST), layers.conv())


def test_segments():
    of_ids, of_offsets = pickle.loads((STORED / "segments.pickle").read_bytes())
    x = np.array([1.0, 2, 4, 8, 16])
    assert segfold.unsorted_segment_sum(x, of_ids).tolist() == [2, 0, 17]
    assert segfold.unsorted_segment_sum(x, of_offsets).tolist() == [6, 8]


@pytest.mark.filterwarnings("ignore")  # PyTorch's own, on loading
@pytest.mark.skipif(torch.__version__ < "2.16", reason="a later PyTorch wrote the file")
def test_an_exported_program_keeps_its_types_fills_and_dropped_ids():
    program = torch.export.load(STORED / "program.pt2")
    inputs, module = program.example_inputs[0], program.module()
    wanted = torch.load(STORED / "program_results.pt")
    assert (wanted[1].dtype, wanted[1].tolist()) == (torch.int8, [-55, 3, 0])
    for run in (module, torch.export.export(module, inputs).run_decompositions().module()):
        torch.testing.assert_close(run(*inputs), wanted, rtol=0, atol=0, equal_nan=True)
    holes = inputs[5].requires_grad_()
    module(*inputs)[-5].sum().backward()  # the mean
    assert holes.grad.tolist() == [0.5, 0.5, 0, 0]


def test_a_later_releases_call_is_refused():
    key = json.dumps(["stock", "segment_sum", {}, 3])
    with pytest.raises(ValueError, match="later release"):
        torch.ops.segfold.run(key, [torch.ones(1), torch.zeros(1).int(), *[None] * 4], [1])

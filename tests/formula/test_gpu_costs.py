"""What the CUDA kernels cost, as the interpreter of PTX counts it."""

import os
from pathlib import Path

import as_gpu
import pytest
import segfold
import torch
from counted import ROWS, Case, counts_of
from torch.testing import assert_close

NODES = 2**13  # at which wide rows take as many launches as with 2^20 edges
BY_HAND = Path(os.environ["SEGFOLD_BY_HAND"])


def counted(call):
    return counts_of(as_gpu.cuda, call)


@pytest.mark.parametrize("is_skewed", [False, True])
@pytest.mark.parametrize("name", ROWS)
def test_a_row_costs_at_most_twice_the_hand_written_kernel(name, is_skewed):
    case = Case(name, NODES, is_skewed, as_gpu.place)
    with as_gpu.context():
        calls = case.ours(), case.by_hand(as_gpu.cuda, BY_HAND)
        assert_close(calls[0](), calls[1](), rtol=1e-3, atol=1e-3)
        ours, theirs = map(counted, calls)
    print(name, *[f"{key} {getattr(ours, key)}/{getattr(theirs, key)}" for key in ours.NAMES])
    assert ours.instructions <= 2 * theirs.instructions
    assert ours.lines <= 2 * theirs.lines
    assert ours.launches <= 4
    assert ours.waits == ours.allocations == 0


@pytest.mark.parametrize("name", ROWS)
def test_no_warps_work_grows_with_the_longest_segment(name):
    def longest_warp(nodes):
        case = Case(name, nodes, False, as_gpu.place)
        case.ids["dst"] = segfold.Segments(torch.zeros_like(case.dst), nodes)
        return counted(case.ours()).longest_warp

    # Up to these sizes a head takes in its tails without a tree.
    assert longest_warp(4 * NODES) <= max(longest_warp(NODES // 2), longest_warp(2 * NODES))


@pytest.mark.parametrize("width", [1, 3, 64, 300])
@pytest.mark.parametrize("reducer", ["sum", "mean", "max"])
@pytest.mark.parametrize("form", ["unsorted_segment", "segment"])
def test_pooling_takes_three_launches(form, reducer, width):
    x, batch = torch.randn(3000, width), torch.arange(3000) * 32 // 3000
    counts = counted(lambda: getattr(segfold, f"{form}_{reducer}")(x, batch, 32))
    assert counts.launches <= 3
    assert counts.waits == counts.allocations == 0

"""Some of the benchmark's jobs, at a small size. `make bench ROWS=jobs` checks all at full size."""

import jobs
import pytest


@pytest.mark.parametrize("name", ["schnet", "edge-conv", "splat"])
def test_a_job_agrees_with_pytorch(name):
    ours, plain = jobs.steps(name, 0.01)
    assert jobs.agree(ours.call(), plain.call())

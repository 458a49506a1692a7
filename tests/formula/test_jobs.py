"""Some of the benchmark's jobs, at a small size. `make bench ROWS=jobs` checks all at full size."""

import jobs
import ordered
import pytest


@pytest.mark.parametrize("name", ["schnet", "edge-conv", "splat"])
def test_a_job_agrees_with_pytorch(name):
    ours, plain = jobs.steps(name, 0.01)
    assert jobs.agree(ours.call(), plain.call())


@pytest.mark.parametrize("name", ordered.ROWS)
def test_a_recipe_agrees_with_pytorch_and_pandas(name):
    row = ordered.ROWS[name](1 / 16, False)
    found = ordered.ours(row).call()
    assert all(ordered.agree(found, peer.call()) for peer in ordered.plain_peers(row))

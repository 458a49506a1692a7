"""A framework that is too old gets one error, and is no harm to others' arrays."""

import subprocess
import sys

import pytest

SCRIPT = """
import numpy, pytest, segfold, {name}
{name}.__version__ = "{version}"
ids = segfold.Segments(numpy.arange(3))
assert segfold.unsorted_segment_sum(numpy.ones(3), ids).tolist() == [1, 1, 1]
with pytest.raises(ImportError, match="Segfold needs {name} {oldest} or later, but this is"):
    segfold.segment_sum({ones}(3), numpy.arange(3))
"""


@pytest.mark.parametrize(
    "known",
    [
        {"name": "torch", "version": "2.5.1+cpu", "oldest": "2.6", "ones": "torch.ones"},
        {"name": "jax", "version": "0.5.3", "oldest": "0.6", "ones": "jax.numpy.ones"},
    ],
)
def test_an_old_release_is_named(known):
    subprocess.run([sys.executable, "-c", SCRIPT.format(**known)], check=True)

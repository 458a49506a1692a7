import os

import pytest
import torch

# PyG cannot be imported without this function, which PyTorch has made private.
torch.jit.script = torch.jit._script.script
torch.set_num_threads(1)  # OpenMP's threads spin, which is slow beside other tests


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="every layer, and many random programs")
    parser.addoption("--rest", default="eager", help="what runs the rest of a layer")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ.setdefault("SEGFOLD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(autouse=True)
def _afresh():
    torch.compiler.reset()
    torch.manual_seed(0)

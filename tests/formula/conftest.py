"""The options that choose a backend, and how many random formulas to try."""

import os

import driver
import pytest

pytest.register_assert_rewrite("interpreter")


def pytest_addoption(parser):
    parser.addoption("--backend", default="cpu", help="cpu, or one of driver.BACKENDS")
    parser.addoption("--seeds", help="FIRST:END, in place of each test's own few")


@pytest.fixture
def backend(request):
    return request.config.getoption("--backend")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ.setdefault("SEGFOLD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


def pytest_configure(config):
    config.addinivalue_line("markers", "seeds(cpu, gpu): how many seeds a test takes by default")
    if "SEGFOLD_INTERPRETED_EXTENSION" in os.environ:
        import as_gpu

        as_gpu.install()


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("seeds"):
        is_gpu = metafunc.config.getoption("--backend") in driver.GPUS
        span = metafunc.config.getoption("--seeds") or f"0:{marker.args[-1 if is_gpu else 0]}"
        metafunc.parametrize("seed", range(*map(int, span.split(":"))))

"""The examples, against NumPy, and the flight questions."""

import functools
import importlib
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import flights
import numpy as np
import pandas as pd
import pytest
import segfold
from numpy.testing import assert_allclose, assert_array_equal

EXAMPLES = Path(__file__).parents[2] / "examples" / "python"


def test_neighbour_mean():
    random = np.random.default_rng(1)
    sources, targets = random.integers(300, size=(2, 700))
    features = random.standard_normal((300, 5), np.float32)
    degrees = np.bincount(targets, minlength=300)
    assert degrees.min() == 0
    totals = np.zeros((300, 5))
    np.add.at(totals, targets, features[sources])

    graph = runpy.run_path(EXAMPLES / "neighbour_mean.py")["Graph"](sources, targets, 300)
    assert_allclose(graph.neighbour_mean(features), totals / degrees.clip(1)[:, None], atol=1e-6)


def test_neighbour_mean_runs():
    printed = subprocess.check_output([sys.executable, EXAMPLES / "neighbour_mean.py"], text=True)
    assert "layer 1: " in printed


def test_carrier_delays_agree_with_groupby():
    example = runpy.run_path(EXAMPLES / "carrier_delays.py")
    frame = example["read_flights"]()
    found, delays = example["delays_by_carrier"](frame), frame.groupby("carrier")["arr_delay"]
    assert found.index.tolist() == [*delays.groups]
    assert len(found) == 16
    assert_allclose(found[["mean", "deviation", "arr_delay"]], delays.agg(["mean", "std", "max"]))
    assert_array_equal(found["flight"], frame["flight"][delays.idxmax()])


def check_voxels(pool, points, features, side):
    voxels = pool(points, features, side)
    cells, ids, sizes = np.unique(points // side, axis=0, return_inverse=True, return_counts=True)
    peaks, totals = np.full((len(cells), features.shape[1]), -np.inf), np.zeros(cells.shape)
    np.maximum.at(peaks, ids, features)
    np.add.at(totals, ids, points)
    for found, wanted in zip(
        voxels, (cells, ids, sizes, totals / sizes[:, None], peaks), strict=True
    ):
        assert_allclose(found, wanted, rtol=1e-5, atol=1e-6)


def test_voxel_pool(tmp_path, monkeypatch, capsys):
    cloud = np.random.default_rng(2).standard_normal((300, 5), np.float32)
    path = tmp_path / "cloud.ply"
    np.savetxt(
        path, cloud, header="ply\nelement vertex 300\nend_header", footer="3 0 1 2", comments=""
    )
    monkeypatch.setattr(sys, "argv", ["", str(path)])
    example = runpy.run_path(EXAMPLES / "voxel_pool.py", run_name="__main__")
    assert capsys.readouterr().out.startswith("300 points in ")
    assert_array_equal(example["read_ply"](path.read_text()), cloud)
    check_voxels(example["pool"], cloud[:, :3], cloud, 0.7)


def test_voxel_pool_of_the_building():
    example = runpy.run_path(EXAMPLES / "voxel_pool.py")
    if not example["ARCHIVE"].exists():
        pytest.skip("needs libcgal-demo, which brings 230 MB")
    cloud = example["read_ply"](example["read_building"]())
    check_voxels(example["pool"], cloud[:, :3], cloud, 0.5)


def test_attention_learns_wordnets_verbs_as_plain_pytorch_does(request):
    import torch

    # OpenMP's threads spin, which is slow beside other tests.
    request.addfinalizer(functools.partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)
    example = runpy.run_path(EXAMPLES / "wordnet_attention.py")
    src, dst, files = example["read_graph"](Path("/usr/share/wordnet"), "v")
    assert len(files) == 13_767
    ours, theirs = (
        example["train"](example["attending"](example[name](src, dst, len(files))), files, 25)[0]
        for name in ("with_segfold", "with_pytorch")
    )
    assert ours == pytest.approx(theirs, abs=0.005)
    assert ours > 0.8  # the commonest file has 0.17


def test_edges_split_over_devices_or_processes_train_as_on_one_device(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)  # for the processes that it starts
    if not hasattr(importlib.import_module("jax"), "P"):
        pytest.skip("the example has the names of a later JAX")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    example = importlib.import_module("split_edges")
    one, loss = example.with_jax(1)
    assert loss < (example.problem()[2] ** 2).mean() / 2
    for two, _ in (example.with_jax(2), example.with_pytorch(2)):
        for name in one:
            assert_allclose(two[name], one[name], atol=1e-5)


def test_flights(framework):
    flights.check(Path(os.environ["SEGFOLD_FLIGHTS"]), framework.array, framework.numpy)


def test_each_destinations_delays_agree_with_pandas():
    folder = Path(os.environ["SEGFOLD_FLIGHTS"])
    dest, delay = (pd.Series(np.load(folder / f"{name}.npy")) for name in ("dest", "arr_delay"))
    manual = (Path(__file__).parents[2] / "docs/formulas.md").read_text()
    formula = segfold.Formula(re.search(r"^usual\[.*?(?=```)", manual, re.M | re.S)[0])
    groups = delay.groupby(dest)
    wanted = groups.median(), groups.quantile(0.9), groups.agg(lambda x: x.nlargest(3).mean())
    assert (len(delay), len(wanted[0])) == (336_776, 105)
    np.testing.assert_allclose(formula(dest=dest, delay=delay), wanted, rtol=1e-6)


def test_one_formula_gives_each_destinations_delays_as_pandas_does(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    flights = importlib.import_module("carrier_delays").read_flights()
    _, dest = segfold.unique(flights["dest"])
    found = segfold.Formula("""
        usual[dest[i]] = median(delay[i], skip_nan=True)
        bad[dest[i]] = quantile(delay[i], 0.9, skip_nan=True)
        worst[dest[i]] = mean(delay[i], where=rank(-delay[i], within=dest[i]) < 3, skip_nan=True)
        return usual, bad, worst""")(delay=flights["arr_delay"], dest=dest)
    delays = flights.groupby("dest")["arr_delay"]
    wanted = delays.median(), delays.quantile(0.9), delays.agg(lambda each: each.nlargest(3).mean())
    assert_allclose(found, wanted, atol=1e-9)

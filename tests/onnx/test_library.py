"""The library on nodes written without PyTorch, and the example from Python and from C++."""

import os
import runpy
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import segfold
import segfold.onnx
import segfold.torch_scatter
import torch
from exporting import export, run, session_of
from onnx import helper
from torch.testing import assert_close

EXAMPLE = runpy.run_path(Path(__file__).parents[2] / "examples" / "onnx" / "export.py")
DATA, IDS = np.array([5, 1, 7], np.float32), np.array([0, 0, 2])


def run_node(name, arrays, out_type=onnx.TensorProto.FLOAT, cores=1, version=2, **attributes):
    attributes |= {"version": version} if version != 1 else {}
    given = {f"in{k}": array for k, array in enumerate(arrays) if array is not None}
    names = ["" if array is None else f"in{k}" for k, array in enumerate(arrays)]
    graph = helper.make_graph(
        [helper.make_node(name, names, ["out"], domain="segfold", **attributes)],
        name,
        [
            helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(array.dtype), None)
            for key, array in given.items()
        ],
        [helper.make_tensor_value_info("out", out_type, None)],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("segfold", version)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return session_of(model, threads=cores).run(None, given)[0]


def test_a_node_is_as_the_manual_says():
    assert run_node("segment_max", [DATA, IDS], empty_value=0.5).tolist() == [5, 0.5, 7]
    arrays = [DATA, IDS, None, DATA, None, None, np.array(4)]
    wide = run_node("unsorted_segment_sum", arrays, onnx.TensorProto.DOUBLE)
    np.testing.assert_array_equal(wide, np.array([26.0, 0, 49, 0]), strict=True)


@pytest.mark.parametrize(
    ("arrays", "attributes", "message"),
    [
        ([DATA, IDS[::-1].copy()], {}, "ids must not decrease, but at position 1"),
        ([DATA, IDS[:2]], {}, r"ids must have shape \[3\]"),
        ([DATA, None, IDS], {}, "ids is null"),
        ([DATA.astype(str).astype(object), IDS], {}, "data has an unsupported type"),
        ([DATA.astype(np.float64), IDS], {}, "out must be float64"),
        ([DATA, IDS, *[None] * 4, np.array(-1)], {}, "num_segments must not be negative"),
        ([DATA, IDS, *[None] * 4, np.array([], np.int64)], {}, "num_segments must be one int64"),
        ([DATA, IDS, *[None] * 4, np.array(2)], {}, "must be below num_segments"),
        ([DATA, IDS, *[None] * 4, np.array(2)], {"version": 1, "validate": 1}, "must be below"),
        ([DATA, IDS], {"version": 3}, "version must be 1 or 2"),
        ([DATA, IDS], {"num_segments": 3}, "num_segments must be the last input"),
        ([DATA, IDS], {"ddof": 1}, "ddof"),
        ([DATA, IDS], {"threads": 2**32 + 1}, "threads must be from 0"),
        ([DATA, IDS], {"empty_value": onnx.numpy_helper.from_array(DATA)}, "empty_value must be"),
    ],
)
def test_a_bad_node_or_input_is_an_error(arrays, attributes, message):
    with pytest.raises(Exception, match=message):
        run_node("segment_max", arrays, **attributes)


def test_a_model_of_version_1_keeps_its_types_fills_and_dropping():
    stored = Path(__file__).with_name("stored")
    model, arrays = onnx.load(stored / "version_1.onnx"), np.load(stored / "version_1.npz")
    found = session_of(model).run(None, {name: arrays[name] for name in ("x", "small", "ids")})
    assert len(found) == len(arrays) - 3
    for k, result in enumerate(found):
        np.testing.assert_array_equal(result, arrays[f"arr_{k}"], strict=True)


def test_new_nodes_are_of_version_2():
    model = export(segfold.segment_sum, {"data": torch.ones(2), "ids": torch.arange(2)})
    assert {opset.domain: opset.version for opset in model.opset_import}["segfold"] == 2


@pytest.mark.parametrize("cores", [1, 3])
def test_it_starts_no_thread_and_gives_the_same_bits(cores):
    random = np.random.default_rng(0)
    data, ids = random.standard_normal((20_000, 64), np.float32), random.integers(50, size=20_000)
    before = set(Path("/proc/self/task").iterdir())
    threads = 3 + cores  # more than any call so far has had
    found = run_node("unsorted_segment_sum", [data, ids], cores=cores, threads=threads)
    assert set(Path("/proc/self/task").iterdir()) <= before  # the session's have ended with it
    np.testing.assert_array_equal(found, segfold.unsorted_segment_sum(data, ids, threads=threads))


def test_a_model_on_the_drop_in_exports():
    def function(x, index):
        pooled, at = segfold.torch_scatter.scatter_max(x, index, 0)
        return pooled + segfold.torch_scatter.scatter_mean(x, index, 0), at

    example = {"x": torch.ones(5, 2), "index": torch.tensor([0, 3, 1, 1, 0])}
    session = session_of(export(function, example, {"x": [0], "index": [0]}))
    inputs = {"x": torch.arange(14.0).cos().reshape(7, 2), "index": torch.arange(7) ** 2 % 7}
    assert_close(run(session, inputs), list(function(**inputs)))


@pytest.fixture(scope="module")
def shells(tmp_path_factory):
    torch.manual_seed(0)
    model, path = EXAMPLE["Shells"](), tmp_path_factory.mktemp("shells") / "shells.onnx"
    EXAMPLE["export"](model, path)
    return model, path


def in_pytorch(model, points, radii):
    shells = torch.bucketize(points.norm(dim=1), radii, right=True)
    features = model.encode(points).detach()
    inside = shells[:, None, None] == torch.arange(len(radii) + 1)[:, None]
    pooled, winners = features[:, None].where(inside, -torch.inf).max(0)
    is_used = inside.any(0)
    assert not is_used.all()
    return [pooled.where(is_used, 0), winners.where(is_used, -1).int()]


def test_the_example_from_python(shells):
    model, path = shells
    session = session_of(onnx.load(path), threads=2)
    for count, radii in [(3000, torch.linspace(0.2, 9, 17)), (1, torch.tensor([1.0]))]:
        inputs = {"points": torch.randn(count, 3), "radii": radii}
        assert_close(run(session, inputs), in_pytorch(model, **inputs))


def test_the_example_from_cpp(shells, tmp_path):
    model, path = shells
    (runtime,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(runtime)
    program = tmp_path / "onnx_example"
    parts = [os.environ["SEGFOLD_ONNX_EXAMPLE"], runtime, f"-Wl,-rpath,{tmp_path}"]
    subprocess.run([os.environ["CXX"], *parts, "-o", program], check=True)

    points, radii = torch.randn(777, 3), torch.tensor([0.5, 1, 1.5, 2, 3, 8])
    printed = subprocess.check_output(
        [program, segfold.onnx.library_path(), path, *map(str, radii.tolist())],
        input=" ".join(map(str, points.flatten().tolist())),
        text=True,
    )
    found = torch.tensor([float(word) for word in printed.split()]).reshape(7, 16, 2)
    pooled, winners = in_pytorch(model, points, radii)
    assert_close(found[..., 0], pooled, rtol=1e-4, atol=1e-5)
    assert_close(found[..., 1].int(), winners)

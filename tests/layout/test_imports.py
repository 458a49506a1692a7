"""Which Python module may import which. docs/architecture.md gives the reasons."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[2] / "runtime/python/segfold"
SOURCES = {path.stem: path.read_text() for path in PACKAGE.glob("*.py*") if path.stem != "py"}

# A line may use itself and those above it. Whatever is not named is of the core, the first.
LAYERS = [
    "",
    "_numpy_arrays _torch_arrays _torch_private _jax_arrays _cupy_arrays",
    "__init__",
    "torch _jax_tracing",
    "pyg _edges _products onnx _onnx_nodes _onnx_portable torch_scatter",
    "_backend _regions _steps _aten _drafts _reused_ids",
]
FRAMEWORKS = {"torch", "jax", "cupy", "torch_geometric", "onnx", "onnxscript"}


def layer_of(module):
    return next((number for number, line in enumerate(LAYERS) if module in line.split()), 0)


def imports_of(text):
    """The package's modules, and the other packages. Imports within functions count."""
    paths = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            paths += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            paths += [[*node.module.split("."), alias.name] for alias in node.names]
    own = [path[1:2] for path in paths if path[0] == "segfold"]
    modules = {name[0] if name and name[0] in SOURCES else "__init__" for name in own}
    return modules, {path[0] for path in paths} - {"segfold"}


def broken_rules(module, text):
    own, others = imports_of(text)
    broken = [name for name in own if layer_of(name) > layer_of(module)]
    if layer_of(module) <= layer_of("__init__"):
        broken += others & FRAMEWORKS
    if module != "_torch_private":
        broken += re.findall(r"\btorch(?:\.[a-z]\w*)*(?:\.| import )_(?!_)\w+|\b_dynamo_\w+", text)
    return broken


def test_every_module_keeps_to_its_layer():
    assert {*" ".join(LAYERS).split()} < {*SOURCES}
    broken = {module: broken_rules(module, text) for module, text in SOURCES.items()}
    assert {module: names for module, names in broken.items() if names} == {}


def test_no_imports_go_in_a_circle():
    graph = {module: imports_of(text)[0] for module, text in SOURCES.items()}
    assert {*graphlib.TopologicalSorter(graph).static_order()} == {*SOURCES}


def test_one_place_loads_a_module_of_the_package_by_name():
    pattern = re.compile(r"""(import_module|__import__)\((?!"(?!segfold)[\w.]+"\))""")
    assert [module for module, text in SOURCES.items() if pattern.search(text)] == ["_frameworks"]


@pytest.mark.parametrize(
    ("module", "text", "name"),
    [
        ("_operations", "def f():\n    import segfold.torch", "torch"),
        ("_grouping", "from segfold._numpy_arrays import NumPy", "_numpy_arrays"),
        ("_stock", "from segfold import Formula", "__init__"),
        ("torch", "from segfold import _edges", "_edges"),
        ("_jax_arrays", "import jax.numpy", "jax"),
        (
            "pyg",
            "torch.autograd.forward_ad._current_level",
            "torch.autograd.forward_ad._current_level",
        ),
    ],
)
def test_a_broken_rule_is_found(module, text, name):
    assert broken_rules(module, text) == [name]

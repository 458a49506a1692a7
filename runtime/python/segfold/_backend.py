"""torch.compile(model, backend="segfold"): puts a formula in the place of each region."""

import contextvars
import functools
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

import segfold._reused_ids
import segfold.torch  # noqa: F401 (both register what the formulas need)
from segfold import _torch_private as private
from segfold._aten import RULES, detached
from segfold._drafts import Axis, Draft, Input, UnfitError, Value, atoms_of, is_same, require
from segfold._formula import with_axes
from segfold._native import FormulaError
from segfold._operations import apply
from segfold._programs import OPEN, Program, program_of
from segfold._regions import Region, Regions
from segfold._steps import Step, example_of, is_plain, steps_of, storages_of, tensors_of

_tree = private.pytree(torch)
_SYMBOLS = (torch.SymInt, torch.SymFloat)
_OF_SIZES = (
    "size",
    "sizes",
    "start",
    "end",
    "index",
    "split_size",
    "split_sizes",
    "normalized_shape",
)
_JOINS: dict[str, Any] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "Pow": operator.pow,
    "Max": torch.sym_max,
    "Min": torch.sym_min,
}
_REPORTS: contextvars.ContextVar[list[str]] = contextvars.ContextVar("reports")


class _Found(NamedTuple):
    program: Program
    inputs: list[Input]
    sizes: list[Any]
    results: list[tuple[Step, int]]  # each with its place among the program's


def _stem(node: fx.Node) -> str:
    """Without what the tracer adds to a name."""
    stem = re.sub(
        r"^l_|.*closure_\d+_cell_|(self|modules|parameters|buffers|args|kwargs)_|(_\d+)*_*$",
        "",
        node.name,
    )
    return stem if re.fullmatch(r"[A-Za-z]\w*", stem, re.ASCII) else "x"


class _Writer:
    """One region's formula."""

    def __init__(self, regions: Regions, region: Region) -> None:
        self.regions, self.region, self.draft = regions, region, Draft()
        self.values: dict[Step, Any] = {}
        self.moved: set[Step] = set()  # those that a gradient reaches
        self.step = region.results[-1]  # that is being written

    def write(self) -> _Found:
        steps = [
            step for step in self.regions.steps.values() if self.region in self.regions.of[step]
        ]
        for step in reversed(steps):
            is_reached = step in self.region.results or not self.moved.isdisjoint(
                self.regions.users_of(step)
            )
            if is_reached and any(x.requires_grad for x in tensors_of(step.example)):
                self.moved.add(step)
        for self.step in steps:
            self.values[self.step] = self._value(self.step)
        results = [self.draft.stored(self.values[step], True) for step in self.region.results]
        distinct = list({result.name: result for result in results}.values())
        text, inputs, sizes = self.draft.finish(distinct)
        self.step = steps[len(steps) // 2]  # if it is too large
        try:
            text = str(program_of(with_axes(text, sizes), {}, "").parsed)
            rules = {given.name: given.bad_ids for given in inputs if given.bad_ids}
            program = program_of(text, {"bad_ids": rules}, "")
        except FormulaError:
            raise UnfitError from None
        self.step = self.region.results[-1]
        require({tensor.name for tensor in program.ids} == {*rules} and rules)
        shown = {extent for tensor in program.inputs for extent in tensor.shape}
        known = {program.named[name]: size for name, size in sizes.items() if name in program.named}
        by_name, names = (
            {given.name: given for given in inputs},
            [result.name for result in distinct],
        )
        return _Found(
            program,
            [by_name[tensor.name] for tensor in program.inputs],
            [
                OPEN if extent in shown else known.get(extent, size)
                for extent, size in enumerate(program.sizes)
            ],
            [
                (step, names.index(result.name))
                for step, result in zip(self.region.results, results, strict=True)
            ],
        )

    def _input(self, source: Step, reader: Step) -> Value:
        """A copy, if the graph goes on to edit it. Equal views of integers are one input."""
        x = source.example
        require(is_plain(x))
        (storage,) = storages_of(x)
        edits = [
            step.time for step in self.regions.kept if any(each is storage for each in step.edits)
        ]
        is_stale = any(time > reader.time for time in edits)
        key = (
            source
            if x.is_floating_point()
            else (storage, str((x.dtype, x.shape, x.stride(), x.storage_offset())))
        )
        is_moved = not self.moved.isdisjoint(self.regions.users_of(source))
        origin = source.node, reader.node if is_stale else None, x.requires_grad and not is_moved
        given = Input(origin, _stem(source.node), x.dtype, [Axis(size) for size in x.shape])
        return self.draft.read((key, sum(time < reader.time for time in edits)), given)

    def _value(self, step: Step) -> Any:
        known: dict[int, Any] = {}

        def note(examples: Any, values: Any) -> None:
            pairs = (
                zip(examples, values, strict=True)
                if isinstance(examples, tuple | list)
                else [(examples, values)]
            )
            known.update({id(example): value for example, value in pairs})

        def value_of(name: str, x: Any) -> Any:
            if isinstance(x, _SYMBOLS) and name not in _OF_SIZES:
                dtype = torch.float64 if isinstance(x, torch.SymFloat) else torch.int64
                return self.draft.read(str(x), Input(x, "number", dtype, []))
            if isinstance(x, Tensor):
                require(known.get(id(x)) is not None)
                return known[id(x)]
            return x

        for source in self.regions.inputs_of(step):
            if storages_of(source.example):
                is_inside = source in self.values
                note(
                    step.given[source.node],
                    self.values[source] if is_inside else self._input(source, step),
                )
        self.draft.stem = _stem(step.node)
        for name, arguments, result in step.calls:
            values = {
                key: _tree.tree_map(functools.partial(value_of, key), x)
                for key, x in arguments.items()
                if key != "self" or RULES[name].kind != "constant"
            }
            note(result, RULES[name].write(self.draft, result, **values))

        def finished(x: Tensor) -> Value | None:
            value = known.get(id(x))
            if value is None or value.number is not None:
                return value
            if step.calls and not step.has_gradients and self.region.results[-1].has_gradients:
                value = detached(self.draft, None, value)
            is_shared = len(self.regions.users_of(step)) > 1 and step.kinds - {
                "view",
                "slice",
                "gather",
                "cat",
            }
            return self.draft.stored(value) if is_shared else value

        if isinstance(step.result, Tensor):
            require(known.get(id(step.result)) is not None)
            return finished(step.result)
        return [finished(x) for x in step.result]


def _find(steps: list[Step]) -> tuple[Regions, list[_Found]]:
    """A step that turns out not to fit stays in the graph, and the regions are found again."""
    while True:
        regions, found = Regions(steps), []
        for region in regions.all:
            writer = _Writer(regions, region)
            try:
                found.append(writer.write())
            except UnfitError:
                writer.step.is_known = False
        if len(found) == len(regions.all):
            return regions, sorted(found, key=lambda each: each.results[-1][0].time)


class _Editor:
    def __init__(self, graph: fx.Graph, regions: Regions) -> None:
        self.graph, self.regions = graph, regions
        self.current: dict[fx.Node, fx.Node] = {}  # what stands for a region's result
        self.time = 0  # of the step before which it adds

    def add(self, target: Any, *arguments: Any, example: Any = None, **named: Any) -> fx.Node:
        node = self.graph.call_function(target, arguments, named)
        if example is None:
            examples = fx.node.map_arg(arguments, example_of)
            example = target(*examples, **named)
        node.meta["example_value"] = example
        return node

    def size(self, size: Any) -> Any:
        """A symbol is taken where it first shows."""
        expression = size.node.expr if isinstance(size, _SYMBOLS) else size
        if isinstance(expression, int) or expression.is_number:
            return float(expression) if isinstance(size, torch.SymFloat) else int(expression)
        for node, step in self.regions.steps.items():
            if step not in self.regions.kept or step.time >= self.time:
                continue
            example = step.example
            is_origin = node.op == "placeholder" or node.meta.get("unbacked_bindings")
            is_given = isinstance(example, torch.SymFloat) or (is_origin and expression.is_Symbol)
            if isinstance(example, _SYMBOLS) and is_given and example.node.expr == expression:
                return node
            for dim, own in enumerate(example.shape if isinstance(example, Tensor) else ()):
                if isinstance(own, torch.SymInt) and own.node.expr == expression:
                    return self.add(torch.ops.aten.sym_size.int, node, dim)
        join = _JOINS[type(expression).__name__]
        return functools.reduce(lambda a, b: self.add(join, a, b), map(self.size, expression.args))

    def array(self, given: Input, device: torch.device) -> fx.Node:
        if isinstance(given.origin, _SYMBOLS):
            return self.add(
                torch.full, (), self.size(given.origin), dtype=given.dtype, device=device
            )
        node, reader, is_cut_off = given.origin
        node = self.current.get(node, node)
        if reader:
            with self.graph.inserting_before(reader):
                node = self.add(torch.clone, node)
        if is_cut_off:  # so that its gradient is None, and not zeros
            node = self.add(torch.detach, node)
        if given.window:
            node = self.add(torch.narrow, node, *given.window)
        return self.shaped(node, [atom.size for atom in atoms_of(given.axes)])

    def shaped(self, node: fx.Node, shape: Sequence[Any]) -> fx.Node:
        own = example_of(node).shape
        if len(own) == len(shape) and all(map(is_same, own, shape)):
            return node
        return self.add(torch.reshape, node, [self.size(size) for size in shape])

    def call(self, found: _Found, is_eager: bool) -> None:
        program, last = found.program, found.results[-1][0]
        self.time = last.time
        with self.graph.inserting_before(last.node):
            arrays: list[Any] = [self.array(given, last.example.device) for given in found.inputs]
            arguments = (
                arrays + [None] * 2 * len(program.ids),
                [self.size(size) for size in found.sizes],
            )
            node = self.add(torch.ops.segfold.run.default, program.key, *arguments)
            if is_eager:  # with fewer questions in each call
                node.target, node.args = _caller(program), arguments
            for step, place in found.results:
                result = self.shaped(self.add(operator.getitem, node, place), step.example.shape)
                if len(found.results) > 1 and not step.example.requires_grad:
                    result = self.add(torch.detach, result)
                (storage,) = storages_of(step.example)
                # The formula may have saved it for its gradient.
                if any(
                    each.time > step.time and storage in each.edits for each in self.regions.kept
                ):
                    result = self.add(torch.clone, result)
                self.current[step.node] = result

    def clear(self) -> None:
        """What is still asked of a tensor that is gone is its shape and type."""
        for node, step in reversed(self.regions.steps.items()):
            if step in self.regions.kept:
                continue
            if node.users and node not in self.current:
                x, self.time = step.example, step.time
                with self.graph.inserting_before(node):
                    one = self.add(torch.empty, (), dtype=x.dtype, device=x.device)
                    shape = [self.size(size) for size in x.shape]
                    self.current[node] = self.add(torch.broadcast_to, one, shape)
            if node.users:
                node.replace_all_uses_with(self.current[node])
            self.graph.erase_node(node)


def _caller(program: Program) -> Callable[..., Any]:
    def formula(arrays: Any, sizes: Any) -> Any:
        return apply(program, arrays, sizes)

    return formula


def _report(regions: Regions, found: list[_Found]) -> str:
    parts = []
    for each in found:
        named = {extent: name for name, extent in each.program.named.items()}
        sizes = [
            f"{named[k]}={size}"
            for k, size in enumerate(each.sizes)
            if size is not OPEN and k in named
        ]
        extents = f", with the extents {', '.join(sizes)}" if sizes else ""
        parts.append(f"# A formula{extents}\n{each.program.text.strip()}\n")
    for node, keeper in regions.remaining():
        shapes = [
            list(x.shape) for x in _tree.tree_leaves(example_of(node)) if isinstance(x, Tensor)
        ]
        parts.append(f"# {node.name}, {shapes[0]}, remains: kept by {keeper}\n")
    return "\n".join(parts)


def _rewrite(module: fx.GraphModule, is_eager: bool) -> str:
    steps = steps_of(module.graph)
    regions, found = _find(steps)
    report = _report(regions, found)
    if found:
        editor = _Editor(module.graph, regions)
        with found[0].results[0][0].example.fake_mode, torch.no_grad():
            for each in found:
                editor.call(each, is_eager)
            editor.clear()
        module.graph.lint()
    module.recompile()
    _ = module.code  # or each call would ask whether that has happened yet
    return report


def backend(
    module: fx.GraphModule,
    examples: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """docs/torch-compile.md has the options."""
    others = dict(options or {})
    rest = others.pop("rest", "inductor")
    if rest not in ("inductor", "eager"):
        raise ValueError(f"segfold: rest must be 'inductor' or 'eager', but is {rest!r}")
    if rest == "eager" and (others or mode):
        raise ValueError(f"segfold: with rest='eager', nothing takes {[*others] or 'a mode'}")
    _rewrite(module, rest == "eager")
    return (
        module.forward
        if rest == "eager"
        else private.inductor(torch, module, examples, others, mode)
    )


def _explaining(module: fx.GraphModule, _: Sequence[Any]) -> Any:
    """A backend whose graphs tell _REPORTS about themselves as they run."""
    report = _rewrite(module, True)

    def run(*inputs: Any) -> Any:
        _REPORTS.get([]).append(report)
        return module.forward(*inputs)

    return run


def explained(model: Callable[..., Any], inputs: Sequence[Any], named: Mapping[str, Any]) -> str:
    reports: list[str] = []
    token = _REPORTS.set(reports)
    try:
        torch.compile(model, backend=_explaining)(*inputs, **named)
    finally:
        _REPORTS.reset(token)
    return "\n".join(filter(None, dict.fromkeys(reports))) or "# No formula was found.\n"

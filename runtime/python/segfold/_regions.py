"""Which steps go into which formula. One pass from the outputs back decides each step, once its
users are known: it joins their region, starts a region of its own, or stays in the graph."""

import dataclasses
from typing import Any

from torch import Tensor, fx

from segfold._drafts import is_same
from segfold._steps import Step, has_rows, storages_of, tensors_of

_FREE = {"view", "slice", "constant", "gather"}


@dataclasses.dataclass(eq=False)
class Region:
    """Its formula runs where the last of its results stood."""

    results: list[Step]
    rows: list[Any]  # the counts of those that it gathers and scatters


@dataclasses.dataclass
class _Flow:
    """What follows from a step's inputs."""

    rows: Any = None  # if it comes from gathered rows, their count
    is_linear: bool = False  # it only adds those, or lays them side by side
    is_heavy: bool = False  # there is a product for each row among them
    is_computed: bool = False  # by a step that a formula could take


class Regions:
    def __init__(self, steps: list[Step]) -> None:
        self.steps = {step.node: step for step in steps}
        self.of: dict[Step, list[Region]] = {}  # those whose formulas compute it
        self.kept: set[Step] = set()  # in the graph, as it is
        self.all: list[Region] = []
        self._flows: dict[Step, _Flow] = {}
        for step in steps:
            self._flows[step] = self._flow(step)
        for step in reversed(steps):
            self._decide(step)

    def inputs_of(self, step: Step) -> list[Step]:
        nodes = step.node.all_input_nodes
        return [self.steps[node] for node in nodes if step.role_of(node) != "shape"]

    def users_of(self, step: Step) -> list[Step]:
        users = [self.steps[node] for node in step.node.users]
        return [user for user in users if user.role_of(step.node) != "shape"]

    def _flow(self, step: Step) -> _Flow:
        if not step.is_known:
            return _Flow()
        if "gather" in step.kinds:
            return _Flow(step.rows(), step.kinds <= _FREE, is_computed=True)
        flows = {each: self._flows[each] for each in self.inputs_of(step)}
        is_computed = bool(step.kinds - {"view", "slice"}) or any(
            f.is_computed for f in flows.values()
        )
        # PyTorch's own slice of a tensor that there is anyway costs nothing.
        step.is_known = is_computed or "slice" not in step.kinds
        gathered = [
            f
            for each, f in flows.items()
            if f.rows is not None and (has_rows(each.example, f.rows) or not step.calls)
        ]
        if not gathered or "scatter" in step.kinds:
            return _Flow(is_computed=is_computed)
        is_linear = all(flow.is_linear for flow in gathered)
        is_heavy = any(f.is_heavy for f in gathered) or ("product" in step.kinds and not is_linear)
        return _Flow(
            gathered[0].rows,
            is_linear and step.kinds <= {"sum", "cat", "view", "slice"},
            is_heavy,
            True,
        )

    def _is_free(self, step: Step) -> bool:
        """Computing it again in each region is no dearer than reading it."""
        is_item = step.name == "getitem" and not step.calls
        return (
            step.kinds <= _FREE
            and not step.is_edited
            and not (is_item and not all(map(self._is_free, self.inputs_of(step))))
        )

    def _shares_rows(self, step: Step, region: Region) -> bool:
        """Whether it comes from a scatter of rows that the region computes too, as in a softmax."""
        waiting, seen = [step], set()
        while waiting:
            each = waiting.pop()
            if each in seen or not each.is_known or each.kinds & {"product", "gather"}:
                continue
            seen.add(each)
            if "scatter" not in each.kinds:
                waiting += self.inputs_of(each)
                continue
            for source in self.inputs_of(each):
                while source.is_known and source.kinds <= {"view"} and self.inputs_of(source):
                    source = self.inputs_of(source)[0]
                is_dear = (
                    source.is_known
                    and self._flows[source].is_computed
                    and source.kinds != {"constant"}
                )
                if is_dear and any(
                    region in self.of.get(user, ()) for user in self.users_of(source)
                ):
                    return True
        return False

    def _is_wanted(self, step: Step, user: Step, region: Region) -> bool:
        role = user.role_of(step.node)
        if role == "rows" and (
            self._is_free(step)
            or not user.calls
            or any(has_rows(step.example, rows) for rows in region.rows)
        ):
            return True
        is_constant = step.kinds == {"constant"} and not step.is_edited
        return (role == "base" and is_constant) or self._shares_rows(step, region)

    def _merged(self, regions: list[Region]) -> Region | None:
        """As one, if nothing needs a result of theirs before the last."""
        results = sorted(
            (step for region in regions for step in region.results), key=lambda s: s.time
        )
        last, (first, *others) = results[-1], regions
        for step in results[:-1] if others else ():
            if step.has_gradients != last.has_gradients or any(
                self.steps[user].time <= last.time for user in step.node.users
            ):
                return None
        first.results, first.rows = results, [rows for region in regions for rows in region.rows]
        self.all = [region for region in self.all if region not in others]
        for step, own in self.of.items():
            self.of[step] = [*dict.fromkeys(first if each in others else each for each in own)]
        return first

    def _gains(self, step: Step) -> bool:
        """As a formula's result. A product for each row pays only if its rows are never stored."""
        example, flow = step.example, self._flows[step]
        if not (
            isinstance(example, Tensor) and example.is_floating_point() and example.is_contiguous()
        ):
            return False
        if not step.calls:
            return (
                any("scatter" in each.kinds for each in self.inputs_of(step))
                or flow.rows is not None
            )
        return "scatter" in step.kinds or (
            flow.rows is not None and not (flow.is_heavy and has_rows(example, flow.rows))
        )

    def _decide(self, step: Step) -> None:
        users = [user for user in self.users_of(step) if user in self.kept or self.of[user]]
        pairs = [(user, region) for user in users for region in self.of[user]]
        wanting = [pair[1] for pair in pairs if step.is_known and self._is_wanted(step, *pair)]
        is_needed = len(wanting) < len(pairs) or any(user in self.kept for user in users)
        regions = [*dict.fromkeys(wanting)]
        self.of[step] = []
        if step.is_known and self._is_free(step):
            self.of[step] = regions
            # An unused gather still checks its ids.
            if not is_needed and (regions or "gather" not in step.kinds):
                return
        elif (
            step.is_known
            and regions
            and not (is_needed or step.is_edited)
            and (one := self._merged(regions))
        ):
            self.of[step] = [one]
            one.rows += [step.rows()] * ("scatter" in step.kinds)
            return
        elif step.is_known and not (users or step.kinds & {"gather", "scatter"}):
            return
        elif step.is_known and users and self._gains(step):
            counts = step.rows(), self._flows[step].rows
            self.all.append(Region([step], [count for count in counts if count is not None]))
            self.of[step] = self.all[-1:]
            return
        self.kept.add(step)

    def remaining(self) -> list[tuple[fx.Node, str]]:
        """Each array of rows by features that is still made, and the operator that keeps it."""
        counts = [rows for step in self.steps.values() if (rows := step.rows()) is not None]
        results = [step for region in self.all for step in region.results]

        def keeper(step: Step) -> str:
            if not (step.is_known and step.node.users):
                return "the graph's results" if step.node.op == "output" else step.name
            users = [user for user in self.users_of(step) if user in self.kept]
            return keeper(users[0]) if users else "sharing among formulas"

        def is_wide(x: Tensor) -> bool:
            return x.is_floating_point() and any(
                has_rows(x, n) and not is_same(x.numel(), n) for n in counts
            )

        return [
            (step.node, keeper(step))
            for step in self.steps.values()
            if (step in self.kept or step in results)
            and step.node.op.startswith("call")
            and not {*storages_of(step.result)} & {*storages_of([*step.given.values()])}
            and any(map(is_wide, tensors_of(step.example)))
        ]

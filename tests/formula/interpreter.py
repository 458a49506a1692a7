"""Runs a formula one element at a time. It shares nothing with the product: Python parses it."""

import ast
import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scalars
import tape
from scalars import FLOATS, INF, UNKNOWN, convert, holds, promote, working
from syntax import (
    OVER_A_GROUP,
    REDUCERS,
    SCANS,
    Cutter,
    call_of,
    is_call,
    is_name,
    items_of,
    keywords_of,
    name_of,
    number_of,
    parts_of,
    subscripts_of,
    walk,
)

NEED_FLOATS = (
    *("mean", "var", "std", "norm", "logsumexp", "median", "quantile", "prod_others"),
    *("softmax", "log_softmax", "logcumsumexp"),
)
CONSTANT = (*scalars.COMPARISONS, "isnan", "floor", "ceil", "round", "sign", "//", "stop_gradient")


def range_of(subscript):
    """The name of its extent. An id has one for each choice of its constants."""
    constants = [(k, number_of(node)) for k, node in enumerate(subscripts_of(subscript))]
    constants = [pair for pair in constants if pair[1] is not None]
    return name_of(subscript) + (str(constants) if constants else "")


class Statement:
    def __init__(self, line):
        self.left = line.targets[0] if isinstance(line, ast.Assign) else None
        self.name = self.left and name_of(self.left)
        self.value, self.reducer, self.keywords, self.keys = line.value, None, {}, []
        if is_call(line.value, *REDUCERS, *OVER_A_GROUP):
            self.reducer, self.keywords = line.value.func.id, keywords_of(line.value)
            self.value, *self.keys = line.value.args
            if self.reducer == "quantile" and self.keys:
                self.keywords["q"] = self.keys.pop()
        self.keys += items_of(self.keywords.get("within"))
        self.where = self.keywords.get("where")
        self.nodes = list(walk(parts_of(line)))
        self.names = [node for node in self.nodes if is_name(node)]
        self.subscripts = self.keys + [s for node in self.names for s in subscripts_of(node)]
        self.ids = [node for node in self.subscripts if isinstance(node, ast.Subscript)]

    def keyword(self, name, default=None):
        if name not in self.keywords:
            return default
        number = number_of(self.keywords[name])
        return float(ast.unparse(self.keywords[name])) if number is None else number


@dataclass
class Result:
    """A tensor's values, and the error that each may have."""

    type: str
    values: np.ndarray
    errors: np.ndarray


class Value(NamedTuple):
    """None stands for an absent one."""

    pair: tuple
    step: int | None = None  # on the tape, if an input that moves has a part in it
    is_spoilt: bool = False  # by a NaN that was cast to an integer


class Absence(NamedTuple):
    """One reason for a value to be absent. Its test gives 1, 0, or 0.5 where rounding decides."""

    axes: frozenset
    test: Callable


class Expression(NamedTuple):
    type: str
    value: Callable  # of the axes' positions
    absences: dict  # by a text in which each axis is a field to format


def joined(expressions):
    return {key: absence for each in expressions for key, absence in each.absences.items()}


def both(a, b):
    return Absence(a.axes | b.axes, lambda at: min(a.test(at), b.test(at)))


def position_of(value, end=INF):
    """None for padding."""
    if value is None or value.is_spoilt:
        return None
    number, error = value.pair
    assert not error, "rounding decides an id"
    return number if 0 <= number < end else None


class Formula:
    def __init__(self, text):
        lines = ast.parse(text).body
        returned = lines.pop().value if isinstance(lines[-1], ast.Return) else None
        self.written = list(walk(part for line in lines for part in parts_of(line)))
        cutter = Cutter(lines)
        self.axes, self.padding = cutter.axes, cutter.padding
        self.statements = [Statement(line) for line in cutter.lines]
        self.defined = {s.name: s for s in self.statements if s.name}
        self.results = list(self.defined)[-1:]
        if returned:
            self.results = [node.id for node in getattr(returned, "elts", [returned])]
        self.ids = {range_of(node): name_of(node) for s in self.statements for node in s.ids}
        names = dict.fromkeys(name_of(node) for node in self.written if is_name(node))
        self.inputs = [name for name in names if name not in self.axes | set(self.defined)]

    def axes_in(self, nodes):
        return list(dict.fromkeys(n.id for n in nodes if getattr(n, "id", None) in self.axes))

    def reduced(self, statement):
        bare = self.axes_in(subscripts_of(statement.left))
        return [axis for axis in self.axes_in(statement.names) if axis not in bare]

    def extents(self, shapes, given):
        """Those that are known, by the names of axes and ranges, and by (tensor, dimension)."""
        known = dict(given) | {
            (name, k): n for name, shape in shapes.items() for k, n in enumerate(shape)
        }
        known |= {n.args[0].id: len(n.args) - 1 for n in self.written if is_call(n, "choose")}
        equal = [
            ((name_of(node), k), range_of(subscript))
            for statement in self.statements
            for node in statement.names
            for k, subscript in enumerate(subscripts_of(node))
            if is_name(subscript)
        ]
        equal += [
            (s.name, self.reduced(s)[0])
            for s in self.statements
            if s.reducer in ("argmin", "argmax")
        ]
        for _ in range(2):
            while open_pairs := [(a, b) for a, b in equal if (a in known) != (b in known)]:
                for a, b in open_pairs:
                    known[a] = known[b] = known.get(a, known.get(b))
            shared = [name for key, name in self.ids.items() if key not in known]
            equal += [pair for pair in self.ids.items() if pair[1] in shared]
        assert all(known.get(a) == known.get(b) for a, b in equal)
        return known

    def operations(self, extents):
        """The loads, functions, reducer steps and stores of evaluating each statement once."""
        count = 0
        for statement in self.defined.values():
            steps = sum(getattr(node, "id", "") not in self.axes for node in statement.nodes)
            count += steps * math.prod(extents[axis] for axis in self.axes_in(statement.names))
            count += math.prod(self.shape(statement.name, extents))
        return count

    def shape(self, name, extents):
        read = next(n for s in self.statements for n in s.names if name_of(n) == name)
        return [extents[name, k] for k in range(len(subscripts_of(read)))]

    def types(self, inputs):
        """Every tensor's. It raises TypeError for a formula that has none."""
        machine = Machine(self, {name: inputs[name] for name in self.inputs})
        with np.errstate(all="ignore"):
            for statement in self.defined.values():
                machine.prepare(statement)
        return {name: kind for name, kind in machine.types.items() if name[0] != "_"}

    def run(self, inputs, extents=None, moving=()):
        """A Machine that can differentiate by the `moving` inputs. An id past its range raises."""
        inputs = {name: np.asarray(inputs[name]) for name in self.inputs}
        machine = Machine(self, {name: x.dtype.name for name, x in inputs.items()})
        machine.extents = self.extents({name: x.shape for name, x in inputs.items()}, extents or {})
        with np.errstate(all="ignore"):
            for name, x in inputs.items():
                machine.read(name, x, name in moving)
            for statement in self.defined.values():
                machine.run(statement)
        return machine

    def evaluate(self, inputs, extents=None):
        return self.run(inputs, extents).results()


class Machine:
    """Makes each expression a function of the axes' positions, and runs those."""

    def __init__(self, formula, types):
        self.formula, self.types = formula, dict(types)
        self.tensors, self.extents = defaultdict(dict), {}
        self.absences, self.tape, self.moving = {}, tape.Tape(), []
        floats = [kind for kind in types.values() if kind in FLOATS] or ["float64"]
        self.default_float = floats[0]
        for kind in floats:
            self.default_float = promote(self.default_float, kind)

    def read(self, name, x, moves):
        plain = x.astype(float) if x.dtype.name in FLOATS else x.astype(object) * 1
        kind = working(x.dtype.name)
        values = [
            Value((each, 0), self.tape.note(kind) if moves else None)
            for each in np.ravel(plain).tolist()
        ]
        self.tensors[name] = dict(zip(np.ndindex(x.shape), values, strict=True))
        self.moving += [name] * moves

    # Single values.

    def made(self, pair, kind, values, slope, is_spoilt=False):
        """`slope` takes the number of one of the values."""
        edges = [
            (value.step, UNKNOWN if pair[1] == INF else slope(k))
            for k, value in enumerate(values)
            if value.step is not None and kind in FLOATS
        ]
        edges = [edge for edge in edges if edge[1]]
        return Value(pair, self.tape.note(kind, edges) if edges else None, is_spoilt)

    def undecided(self, kind, values):
        return self.made(UNKNOWN, kind, [value for value in values if value], None)

    def applied(self, name, kind, values):
        if None in values:
            return None
        pairs = [value.pair for value in values]
        if name in ("//", "%") and kind not in FLOATS and pairs[1] == (0, 0):
            return None
        return self.made(
            scalars.apply(name, kind, pairs),
            kind,
            () if name in CONSTANT else values,
            lambda k: tape.slope(name, kind, pairs, k),
            any(value.is_spoilt for value in values),
        )

    def cast(self, value, source, target):
        if value is None:
            return None
        spoils = "int" in target and value.pair[0] != value.pair[0]
        narrower = working(source) if target == "float64" else target
        pair = convert(value.pair, source, target)
        return self.made(pair, narrower, [value], lambda _: tape.ONE, value.is_spoilt or spoils)

    def reduced(self, reducer, kind, own, values, positions=None, setting=0):
        """The setting is ddof, or a quantile's share."""
        pairs = [value.pair for value in values]
        pair = scalars.reduce(reducer, kind, pairs, positions, setting)
        is_spoilt = reducer in ("sum", "prod", "min", "max") and any(v.is_spoilt for v in values)
        if own not in FLOATS or all(value.step is None for value in values):
            return Value(pair, None, is_spoilt)
        if reducer == "prod" and pair[1] < INF:
            chain = values[0]
            for value in values[1:]:
                chain = self.applied("*", kind, [chain, value])
            return Value(pair, chain.step, is_spoilt)
        slopes = [] if pair[1] == INF else tape.slopes_of_reducer(reducer, kind, pairs, setting)
        return self.made(pair, kind, values, slopes.__getitem__, is_spoilt)

    # Expressions.

    def text(self, node):
        if (number := number_of(node)) is not None:
            return repr(number)
        if getattr(node, "id", None) in self.formula.axes:
            return "{" + node.id + "}"
        name, parts = (name_of(node), subscripts_of(node)) if is_name(node) else call_of(node)
        return f"{name}({', '.join(map(self.text, parts))})"

    def axes(self, nodes):
        return frozenset(self.formula.axes_in(walk(nodes)))

    def index(self, subscripts):
        """Its function gives a position, or None."""
        parts = [self.expression(node) for node in subscripts]
        absences, places = joined(parts), []
        for node, part in zip(subscripts, parts, strict=True):
            pads = is_name(node) and name_of(node) in self.formula.padding
            end = self.extents.get(range_of(node), INF) if pads else INF
            places.append(lambda at, value=part.value, end=end: position_of(value(at), end))
            if isinstance(node, ast.Subscript):
                absences[self.text(node) + " pads"] = Absence(
                    self.axes([node]), lambda at, place=places[-1]: place(at) is None
                )

        def position(at):
            found = tuple([place(at) for place in places])
            return None if None in found else found

        return Expression("", position, absences)

    def seen_through(self, absence, subscripts):
        """A tensor's, where it is read. `subscripts` has a node for each axis of its own."""
        axes = sorted(absence.axes)
        nodes = [subscripts[axis] for axis in axes]
        position = self.index(nodes).value

        def test(at):
            found = position(at)
            return found is not None and absence.test(dict(zip(axes, found, strict=True)))

        return Absence(self.axes(nodes), test)

    def element(self, node):
        name, nodes = name_of(node), subscripts_of(node)
        tensor, (_, position, absences) = self.tensors[name], self.index(nodes)
        if self.absences.get(name):
            left = subscripts_of(self.formula.defined[name].left)
            bare = {a.id: b for a, b in zip(left, nodes, strict=True) if isinstance(a, ast.Name)}
            texts = {axis: self.text(subscript) for axis, subscript in bare.items()}
            absences = {
                key.format(**texts): self.seen_through(absence, bare)
                for key, absence in self.absences[name].items()
            } | absences

        def value(at):
            found = position(at)
            return None if found is None else tensor[found]

        return Expression(self.types[name], value, absences)

    def common(self, nodes, kinds, needs_float):
        literals = [number_of(node) for node in nodes if number_of(node) is not None]
        kinds = [kind for node, kind in zip(nodes, kinds, strict=True) if number_of(node) is None]
        if needs_float or any(type(number) is float for number in literals):
            kinds = [kind for kind in kinds if kind in FLOATS] or [self.default_float]
        result = "bool"
        for kind in kinds:
            result = promote(result, kind)
        for number in literals:
            if result == "bool" and type(number) is int:
                result = "int64"
            elif not holds(working(result), number):
                wider = ["float64"] if result in FLOATS else scalars.SIGNED
                result = promote(result, next(kind for kind in wider if holds(kind, number)))
        return result

    def operands(self, nodes, *, needs_float=False, counts=False):
        """Their common type, and each of them in it."""
        typed = [self.expression(node) for node in nodes]
        common = self.common(nodes, [each.type for each in typed], needs_float)
        common = "int64" if counts and common == "bool" else common
        return common, [self.converted(each, working(common)) for each in typed]

    def converted(self, expression, target):
        source, value, absences = expression
        if working(source) == target:
            return Expression(target, value, absences)
        return Expression(target, lambda at: self.cast(value(at), source, target), absences)

    def where(self, nodes):
        test = self.converted(self.expression(nodes[0]), "bool")
        kind, branches = self.operands([nodes[2], nodes[1]])

        def value(at):
            if (truth := test.value(at)) is None:
                return None
            if truth.pair == UNKNOWN:
                return self.undecided(working(kind), [each.value(at) for each in branches])
            taken = branches[truth.pair[0]].value(at)
            return taken._replace(is_spoilt=True) if taken and truth.is_spoilt else taken

        def takes(side):
            def holds_at(at):
                truth = test.value(at)
                return truth is not None and (0.5 if truth.pair[1] else truth.pair[0] == side)

            return Absence(self.axes(nodes[:1]), holds_at)

        absences, text = dict(test.absences), self.text(nodes[0])
        for side, branch in enumerate(branches):
            for key, absence in branch.absences.items():
                if key in branches[1 - side].absences or key in test.absences:
                    absences[key] = absence
                else:
                    absences[f"{text} is {side}, {key}"] = both(takes(side), absence)
        return Expression(kind, value, absences)

    def choose(self, nodes):
        kind, parts = self.operands(nodes[1:])
        axis, absences = nodes[0].id, {}
        for k, part in enumerate(parts):
            takes = Absence(frozenset([axis]), lambda at, k=k: at[axis] == k)
            for key, absence in part.absences.items():
                if all(key in other.absences for other in parts):
                    absences[key] = absence
                else:
                    absences[f"{self.text(nodes[0])} is {k}, {key}"] = both(takes, absence)
        return Expression(kind, lambda at: parts[at[axis]].value(at), absences)

    def fill(self, nodes):
        kind, (x, other) = self.operands(nodes)

        def value(at):
            found = x.value(at)
            if found and found.pair == UNKNOWN:
                return self.undecided(working(kind), [found, other.value(at)])
            return found or other.value(at)

        pairs = itertools.product(x.absences.items(), other.absences.items())
        absences = {i if i == j else f"{i}, {j}": both(a, b) for (i, a), (j, b) in pairs}
        return Expression(kind, value, absences)

    def expression(self, node):
        if (number := number_of(node)) is not None:
            value = Value((number if type(number) is float else int(number), 0))
            kind = {bool: "bool", int: "int64", float: "float64"}[type(number)]
            return Expression(kind, lambda _: value, {})
        if getattr(node, "id", None) in self.formula.axes:
            return Expression("int64", lambda at: Value((at[node.id], 0)), {})
        if is_name(node):
            return self.element(node)
        name, nodes = call_of(node)
        if name in scalars.TYPES:
            return self.converted(self.expression(nodes[0]), name)
        if name in ("where", "choose", "fill"):
            return getattr(self, name)(nodes)
        exponent = number_of(nodes[1]) if name == "**" else None
        is_real = name in scalars.REAL or (exponent or 0) < 0
        kind, parts = self.operands(nodes, needs_float=is_real, counts=name in scalars.ARITHMETIC)
        if name in (*scalars.BITWISE, "<<", ">>") and kind in FLOATS:
            raise TypeError(f"{name} of floats")
        if exponent in (0.5, -0.5):
            name, parts = "sqrt" if exponent > 0 else "rsqrt", parts[:1]
        gives_bool, inner = name in scalars.COMPARISONS or name == "isnan", working(kind)
        absences = joined(parts)
        if name in ("//", "%") and kind not in FLOATS:

            def is_by_zero(at):
                by = parts[1].value(at)
                return by is not None and (0.5 if by.pair[1] else by.pair[0] == 0)

            absences[self.text(nodes[1]) + " is 0"] = Absence(self.axes(nodes[1:]), is_by_zero)
        return Expression(
            "bool" if gives_bool else kind,
            lambda at: self.applied(name, inner, [part.value(at) for part in parts]),
            absences,
        )

    # Statements.

    def prepare(self, statement):
        """Gives its tensor a type. Returns its elements, its `where=` and any `decay=`."""
        reducer, decays = statement.reducer, items_of(statement.keywords.get("decay"))
        kind, (elements, *decay) = self.operands(
            [statement.value, *decays], needs_float=reducer in NEED_FLOATS or decays
        )
        if SCANS.get(reducer, reducer) in ("sum", "prod") and kind not in (*FLOATS, "uint64"):
            kind, elements = "int64", self.converted(elements, "int64")
        if any(self.types[name_of(node)] in (*FLOATS, "bool") for node in statement.ids):
            raise TypeError("an id is no integer")
        own = dict.fromkeys(("argmin", "argmax", "rank"), "int32") | {"any": "bool", "all": "bool"}
        self.types[statement.name] = own.get(reducer, kind)
        if not holds(self.types[statement.name], statement.keyword("empty", 0)):
            raise TypeError("empty= does not fit")
        counts = self.converted(self.expression(statement.where or ast.Constant(True)), "bool")
        return elements, counts, decay

    def positions(self, axes):
        for position in itertools.product(*[range(self.extents[axis]) for axis in axes]):
            yield dict(zip(axes, position, strict=True))

    def groups(self, statement, keys, elements, counts):
        """The elements that count for each key: their positions, and their values."""
        groups, skips = defaultdict(list), statement.keyword("skip_nan")
        for at in self.positions(self.formula.axes_in(statement.names)):
            key, truth = keys.value(at), counts.value(at)
            if key is None or truth is None or truth.pair == (0, 0):
                continue
            x = elements.value(at)
            if x and not (skips and x.pair[0] != x.pair[0]):
                groups[key].append((at, self.undecided(elements.type, [x]) if truth.pair[1] else x))
        return groups

    def run(self, statement):
        elements, counts, decay = self.prepare(statement)
        name, reducer, left = statement.name, statement.reducer, subscripts_of(statement.left)
        own, tensor = self.types[name], self.tensors[name]
        if not reducer:
            axes = [node.id for node in left]
            tensor.update({(*at.values(),): elements.value(at) for at in self.positions(axes)})
            self.absences[name] = elements.absences
            return

        if reducer in OVER_A_GROUP:
            self.run_over_groups(statement, elements, counts, decay)
            return

        is_others = reducer == "prod_others"
        usual = scalars.nothing(reducer, own, statement.keyword("skip_nan"))
        fill = statement.keyword("empty", usual)
        fill = Value((scalars.rounded(fill, working(own)) if own in FLOATS else int(fill), 0))
        tensor.update(dict.fromkeys(np.ndindex(*self.formula.shape(name, self.extents)), fill))
        keys, reduced = (
            self.index(statement.keys if is_others else left),
            self.formula.reduced(statement),
        )
        for key, members in self.groups(statement, keys, elements, counts).items():
            values = [x for _, x in members]
            if is_others:
                for k, (at, _) in enumerate(members):
                    tensor[*[at[node.id] for node in left]] = self.others(elements.type, values, k)
            elif key in tensor:
                positions = [at[reduced[0]] for at, _ in members] if reduced else None
                setting = statement.keyword("q", statement.keyword("ddof", 0))
                tensor[key] = self.reduced(reducer, elements.type, own, values, positions, setting)
            else:
                raise KeyError(key)

        bare = {node.id: k for k, node in enumerate(left) if isinstance(node, ast.Name)}
        absences = joined([elements, counts, *[keys] * is_others])
        passing = {key: each for key, each in absences.items() if each.axes <= set(bare)}
        self.absences[name] = passing
        for key in tensor if passing else ():
            at = {axis: key[k] for axis, k in bare.items()}
            if found := max(each.test(at) for each in passing.values()):
                tensor[key] = None if found == 1 else self.undecided(own, [tensor[key]])

    def others(self, kind, values, k):
        found = self.reduced("prod", kind, kind, [Value(tape.ONE), *values[:k], *values[k + 1 :]])
        if found.pair[1] == INF or values[k].pair == UNKNOWN:
            return self.undecided(kind, values)
        return Value(scalars.settle(*found.pair, kind, len(values)), found.step)

    def run_over_groups(self, statement, elements, counts, decay):
        name, reducer, kind = statement.name, statement.reducer, elements.type
        axes = [node.id for node in subscripts_of(statement.left)]
        along = items_of(statement.keywords.get("along")) or walk(statement.keys)
        along = self.formula.axes_in(along)
        keys, tensor = self.index(statement.keys), self.tensors[name]
        is_softmax, groups = "softmax" in reducer, defaultdict(list)
        absences = self.absences[name] = joined([elements, keys, counts, *decay])
        if statement.where and not is_softmax:

            def is_false(at):
                truth = counts.value(at)
                return truth is not None and (0.5 if truth.pair[1] else not truth.pair[0])

            key = self.text(statement.where) + " is false"
            absences[key] = Absence(self.axes([statement.where]), is_false)
        tensor.update(dict.fromkeys(np.ndindex(*self.formula.shape(name, self.extents))))
        for at in self.positions([axis for axis in axes if axis not in along] + along):
            key, truth = keys.value(at), counts.value(at)
            values = [each.value(at) for each in (elements, *decay)]
            if truth is not None and truth.pair == (0, 0):
                values = [Value((-INF, 0)) if is_softmax else None]
            if key is not None and truth is not None and None not in values:
                if truth.pair[1]:
                    values = [self.undecided(kind, values)] * len(values)
                others = [at[axis] for axis in axes if axis not in along]
                groups[*key, *others].append((tuple(at[axis] for axis in axes), *values))
        for members in groups.values():
            places, *values = zip(
                *members[:: -1 if statement.keyword("reverse") else 1], strict=True
            )
            if reducer == "rank":
                found = map(Value, scalars.ranks([x.pair for x in values[0]]))
            elif is_softmax:
                found = self.softmax(kind, values[0], reducer == "log_softmax")
            else:
                found = (
                    self.decayed(kind, *values) if decay else self.scan(statement, kind, *values)
                )
                found = found if statement.keyword("exclusive") else found[1:]
            tensor.update(zip(places, found, strict=False))

    def scan(self, statement, kind, values):
        """Of no elements, and then of each more."""
        reducer, own = SCANS[statement.reducer], self.types[statement.name]
        first = scalars.nothing(reducer, own, False)
        return [Value((float(first) if own in FLOATS else first, 0))] + [
            self.reduced(reducer, kind, own, values[: k + 1]) for k in range(len(values))
        ]

    def decayed(self, kind, values, decays):
        """A kernel may multiply and add in any order."""
        found, size, chain = [Value((0.0, 0))], 0, None
        for count, (x, by) in enumerate(zip(values, decays, strict=True), 1):
            chain = (
                self.applied("+", kind, [self.applied("*", kind, [by, chain]), x]) if chain else x
            )
            size = size * abs(by.pair[0]) + abs(x.pair[0])
            error = chain.pair[1] + 2 * count * size * scalars.EPSILON[kind]
            found.append(
                chain._replace(pair=(chain.pair[0], error) if size < tape.HUGE else UNKNOWN)
            )
            if by.pair == UNKNOWN:
                found[-1] = chain = self.undecided(kind, [chain, by])
        return found

    def softmax(self, kind, values, is_log):
        total = self.reduced("logsumexp", kind, kind, values)
        if total.pair == (-INF, 0):
            return [Value((-INF if is_log else 0.0, 0))] * len(values)
        if not total.pair[0] < INF:
            return [self.made((math.nan, 0), kind, values, lambda _: UNKNOWN)] * len(values)
        logs = [self.applied("-", kind, [x, total]) for x in values]
        return logs if is_log else [self.applied("exp", kind, [x]) for x in logs]

    # What the caller sees.

    def result(self, name, pair_of):
        kind, shape = self.types[name], self.formula.shape(name, self.extents)
        pairs = [pair_of(value) if value else (0, 0) for value in self.tensors[name].values()]
        if kind in FLOATS[:2]:
            with np.errstate(all="ignore"):
                pairs = [convert(pair, "float32", kind) for pair in pairs]
        values = np.array([x for x, _ in pairs], "float64" if kind in FLOATS else kind)
        return Result(
            kind, values.reshape(shape), np.array([e for _, e in pairs], float).reshape(shape)
        )

    def results(self, names=None):
        return {name: self.result(name, lambda x: x.pair) for name in names or self.formula.results}

    def chained(self, sweep, seeds, names):
        found = sweep(
            (value.step, seed)
            for name, x in seeds.items()
            for value, seed in zip(
                self.tensors[name].values(), np.ravel(x).astype(float).tolist(), strict=True
            )
            if value and value.step is not None
        )
        return {name: self.result(name, lambda x: found.get(x.step, (0, 0))) for name in names}

    def gradient(self, seeds):
        """Of each moving input, given those of some results."""
        return self.chained(self.tape.backward, seeds, self.moving)

    def tangent(self, seeds):
        """Of each result, given those of the moving inputs."""
        return self.chained(self.tape.forward, seeds, self.formula.results)


def check(actual, expected):
    """Asserts that arrays are as the Results have them. Returns the share that those decide."""
    assert list(actual) == list(expected)
    for name, want in expected.items():
        got = actual[name]
        assert (got.dtype.name, got.shape) == (want.type, want.values.shape), name
        if want.type == "bool":
            assert got.view("uint8").max(initial=0) <= 1, name
        with np.errstate(all="ignore"):
            got = got.astype(want.values.dtype)
            right = (got == want.values) | (want.errors == INF)
            if want.type in FLOATS:
                right |= np.isnan(got) & np.isnan(want.values)
                right |= abs(got - want.values) <= 2 * want.errors
        if not right.all():
            at = tuple(np.argwhere(~right)[0].tolist())
            raise AssertionError(
                f"{name}{list(at)} is {got[at]}, not {want.values[at]} within {want.errors[at]};"
                f" {np.sum(~right)} of {right.size} differ"
            )
    shares = [np.mean(want.errors < INF) for want in expected.values() if want.errors.size]
    return np.mean(shares) if shares else 1

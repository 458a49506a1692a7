"""A formula's text as Python parses it, cut into statements that each have at most one reducer."""

import ast
import math
import sys
from collections import Counter

sys.setrecursionlimit(5000)  # a chain may have 1,024 operations

REDUCERS = (
    *("sum", "prod", "min", "max", "mean", "var", "std", "norm", "logsumexp", "median", "quantile"),
    *("argmin", "argmax", "any", "all", "prod_others"),
)
# Each scan, and the reducer of the elements so far.
SCANS = {
    **{"cumsum": "sum", "cumprod": "prod", "cummin": "min", "cummax": "max"},
    "logcumsumexp": "logsumexp",
}
OVER_A_GROUP = (*SCANS, "softmax", "log_softmax", "rank")
SYMBOLS = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.USub: "negate"},
    **{ast.FloorDiv: "//", ast.Mod: "%", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.Invert: "~", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
}
SECOND_OPERANDS = {"leaky_relu": 0.01, "elu": 1}


def number_of(node):
    """A literal's value, or None."""
    match node:
        case ast.Constant(value):
            return value
        case ast.Call(ast.Name("inf" | "nan" | "pi" as name), []):
            return getattr(math, name)
        case ast.UnaryOp(ast.USub(), inner) if type(number_of(inner)) in (int, float):
            return -number_of(inner)
    return None


def items_of(node):
    return node.elts if isinstance(node, ast.Tuple) else [node] if node else []


def keywords_of(node):
    return {keyword.arg: keyword.value for keyword in node.keywords}


def call_of(node):
    """A function's, an operator's or a reducer's name, and its operands."""
    match node:
        case ast.BinOp(left, symbol, right) | ast.Compare(left, [symbol], [right]):
            return SYMBOLS[type(symbol)], [left, right]
        case ast.UnaryOp(symbol, operand):
            return SYMBOLS[type(symbol)], [operand]
        case ast.Call(ast.Name(name), [operand]) if name in SECOND_OPERANDS:
            return name, [operand, ast.Constant(SECOND_OPERANDS[name])]
    given = [keywords_of(node).get(word) for word in ("q", "decay", "within", "along", "where")]
    return node.func.id, node.args + [item for each in given for item in items_of(each)]


def is_name(node):
    return isinstance(node, ast.Name | ast.Subscript)


def is_call(node, *names):
    return isinstance(node, ast.Call) and node.func.id in names


def name_of(node):
    return node.id if isinstance(node, ast.Name) else node.value.id


def subscripts_of(node):
    return [] if isinstance(node, ast.Name) else items_of(node.slice)


def walk(nodes):
    waiting = list(nodes)[::-1]
    while waiting:
        yield (node := waiting.pop())
        if number_of(node) is None:
            waiting += reversed(subscripts_of(node) if is_name(node) else call_of(node)[1])


def parts_of(line):
    return [*getattr(line, "targets", []), line.value]


def axes_of(lines):
    """The names that stand alone where only an axis can."""
    places = []
    for node in walk(part for line in lines for part in parts_of(line)):
        if is_name(node):
            places += subscripts_of(node)
        elif is_call(node, "choose", "axis", "prod_others"):
            places += node.args[node.func.id == "prod_others" : 1 if is_call(node, "choose") else 9]
        if isinstance(node, ast.Call):
            places += items_of(keywords_of(node).get("along"))
    return {node.id for node in places if isinstance(node, ast.Name)}


def element(name, subscripts):
    return ast.Subscript(ast.Name(name), ast.Tuple(subscripts))


class Cutter:
    """The names that it makes up start with an underscore."""

    def __init__(self, lines):
        self.axes, self.lines, self.padding = axes_of(lines), [], set()
        for line in lines:
            if not is_call(line.value, "axis"):
                self.cut(line)

    def uses(self, nodes):
        return Counter(n.id for n in walk(nodes) if getattr(n, "id", None) in self.axes)

    def define(self, value, left=None):
        left = [ast.Name(axis) for axis in self.uses([value])] if left is None else left
        target = element(f"_{len(self.lines)}", left)
        self.lines.append(ast.Assign([target], value))
        return target

    def cut(self, line):
        self.all_uses, self.ids, self.segments = self.uses(parts_of(line)), {}, {}
        if isinstance(line, ast.Expr):
            self.lines.append(ast.Expr(self.lowered(line.value, True)))
            return
        name, written = name_of(line.targets[0]), subscripts_of(line.targets[0])
        self.left = [self.subscript(node, False) for node in written]
        self.ids = dict(zip(map(ast.dump, written), self.left, strict=True))
        if is_call(line.value, *REDUCERS):
            left, value = self.left, self.with_operands(line.value, False)
        else:
            self.places = left = [
                node if isinstance(node, ast.Name) else ast.Name(f"_{name}_{k}")
                for k, node in enumerate(self.left)
            ]
            self.axes |= {node.id for node in left}
            pairs = zip(written[::-1], left[::-1], strict=True)
            self.segments = {ast.dump(a): b for a, b in pairs if not isinstance(a, ast.Name)}
            value = self.lowered(line.value, True)
        self.lines.append(ast.Assign([element(name, left)], value))

    def subscript(self, node, is_outside):
        known = self.segments if is_outside else self.ids
        if ast.dump(node) in known:
            return known[ast.dump(node)]
        if is_call(node, "inside"):
            made = self.define(self.lowered(node.args[0], is_outside))
            self.padding.add(name_of(made))
            return made
        node = self.lowered(node, is_outside)
        return node if is_name(node) or number_of(node) is not None else self.define(node)

    def with_operands(self, call, is_outside):
        def each(node, is_id=False):
            return (self.subscript if is_id else self.lowered)(node, is_outside)

        keywords = [
            ast.keyword(word, ast.Tuple([each(item, True) for item in items_of(value)]))
            if word == "within"
            else ast.keyword(word, value if word in ("along", "empty") else each(value))
            for word, value in keywords_of(call).items()
        ]
        has_keys = is_call(call, "prod_others")
        return ast.Call(
            call.func, [each(x, has_keys and k) for k, x in enumerate(call.args)], keywords
        )

    def lowered(self, node, is_outside):
        """`is_outside` of all reducers, an id of the left side stands for its segment."""
        if is_outside and self.segments and ast.dump(node) in self.segments:
            return self.segments[ast.dump(node)]
        match node:
            case ast.Subscript():
                return element(
                    name_of(node), [self.subscript(s, is_outside) for s in subscripts_of(node)]
                )
            case ast.BinOp(a, symbol, b):
                return ast.BinOp(self.lowered(a, is_outside), symbol, self.lowered(b, is_outside))
            case ast.Compare(a, symbols, [b]):
                return ast.Compare(
                    self.lowered(a, is_outside), symbols, [self.lowered(b, is_outside)]
                )
            case ast.UnaryOp(symbol, operand):
                return ast.UnaryOp(symbol, self.lowered(operand, is_outside))
            case ast.Call(ast.Name(name)) if name in REDUCERS:
                return self.reduction(node, is_outside)
            case ast.Call(ast.Name(name)):
                call = self.with_operands(node, is_outside)
                return self.define(call) if name in OVER_A_GROUP else call
        return node

    def reduction(self, node, is_outermost):
        call = self.with_operands(node, False)
        if is_outermost:
            return element(name_of(self.define(call, self.left)), self.places)
        own = self.uses([node])
        along = [axis.id for axis in items_of(keywords_of(node).get("along"))]
        along = along or [axis for axis in own if own[axis] == self.all_uses[axis]]
        return self.define(call, [ast.Name(axis) for axis in own if axis not in along])

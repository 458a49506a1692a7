"""Seeded random formulas, with their inputs.

Each capital letter is a length, and its small letter an axis of that length; so is m of N.
"""

import math
import random
import re
from dataclasses import dataclass, field

import numpy as np
import scalars
from interpreter import Formula
from scalars import FLOATS, SIGNED, UNSIGNED
from syntax import OVER_A_GROUP, REDUCERS, SCANS, name_of

LENGTH = {"e": "E", "b": "B", "p": "P", "n": "N", "m": "N", "k": "K", "h": "H", "f": "F", "g": "G"}
# Each id's dimensions, and its range.
IDS = {
    "src": ("E", "N"),
    "dst": ("E", "N"),
    "tag": ("E", "K"),
    "kind": ("N", "K"),
    "bag": ("BP", "N"),
    "owner": ("B", "K"),
    "pick": ("K", "E"),
    "slot": ("EH", "K"),
}
DOMAINS = "e ef ef ef eh eh ehf ehf ek nf nf nh nhf n nm nkf bp bpf bph kf f hf en -"
# The lengths that differ from small ones.
WORLDS = [
    {"F": 1, "G": 7},
    {"F": 8, "H": 4, "G": 9},
    {"E": 2600, "N": 4, "F": 2, "H": 1, "G": 1},
    {"F": 17, "E": 21, "G": 16},
    {"F": 1025, "E": 3, "N": 3, "H": 1, "K": 2, "B": 2, "P": 2, "G": 2},
    {"E": 0},
    {"F": 64, "H": 2, "E": 5, "G": 17},
    {"N": 0, "P": 0},
    {"F": 3, "N": 70, "E": 150, "G": 8},
    {"F": 0},
    {"F": 100, "H": 3, "E": 12},
    {"F": 15, "P": 37, "H": 9},
    {"F": 1024, "E": 3, "N": 2, "H": 1, "K": 2, "B": 1, "P": 3, "G": 2},
]
MOST_POSITIONS = 6500
# Statements that belong together. <ef> is a random value over those axes, and {FG} a new input of
# those lengths. ACT is a function, ANY a reducer, and TOP min or max.
MOTIFS = {
    "two dense layers for each row": [
        "a[e, g] = sum(<ef> * {FG}[f, g])",
        "b[e, f] = sum(ACT(a[e, g]) * {GF}[g, f])",
        "c[dst[e], f] = ANY(b[e, f] * {NF}[src[e], f])",
    ],
    "a sum under an extreme": [
        "a[e, f] = sum({GF}[g, f] * (<e> - {G}[g]))",
        "b[dst[e], f] = TOP(a[e, f] * <e> + {NF}[src[e], f], empty=0)",
    ],
    "two sums under an extreme": [
        "a[e, g] = sum({NF}[src[e], f] * {FG}[f, g])",
        "b[e, h] = sum(ACT(a[e, g]) * {GH}[g, h])",
        "c[e] = TOP(b[e, h], empty=0)",
    ],
    "several inner axes": [
        "a[e] = ANY(<ef> * {NGF}[src[e], g, f])",
        "b[dst[e]] = ANY(a[e] + <eg> * {F}[f])",
    ],
    "all pairs": [
        "a[e, k] = sum((<ef> - {KF}[k, f]) ** 2)",
        "b[e] = ANY(ACT(a[e, k]))",
    ],
    "attention": [
        "a[e, h] = tanh(<eh>)",
        "b[dst[e], h] = max(a[e, h], empty=0)",
        "c[e, h] = exp(a[e, h] - stop_gradient(b[dst[e], h]))",
        "d[dst[e], h] = sum(c[e, h])",
        "o[dst[e], h, f] = sum(c[e, h] / d[dst[e], h] * {NHF}[src[e], h, f])",
    ],
    "": [],
}
COMMON = "+ - * ** // % negate abs sign floor ceil round relu minimum maximum clamp scale"
CHOICES = ["where", "choose", "fill", "cast"]
REAL = [name for name in scalars.REAL if name != "isnan"]
OF_FLOATS = [*REAL, *COMMON.split(), *CHOICES, "+", "*", "*", "stop_gradient"]
OF_INTEGERS = [*COMMON.split(), *CHOICES, *scalars.BITWISE, "<<", ">>"]
OF_BOOLS = [*scalars.COMPARISONS, *scalars.BITWISE, *CHOICES, "isnan", "minimum"]
INNER = [name for name in REDUCERS if name != "prod_others"]
MOST_STEPS = 20_000  # of the interpreter, which starts each of a scan's results anew
POSITIVE = ("sqrt", "rsqrt", "log", "log1p")


@dataclass
class Case:
    text: str
    inputs: dict
    extents: dict
    knobs: dict = field(default_factory=dict)
    lengths: dict = field(default_factory=dict)  # the letter of each axis, and of each id's range


@dataclass
class Tensor:
    dims: str
    kind: str  # "float", "int" or "bool"
    range: str = ""


def kind_of(type_name):
    return "float" if type_name in FLOATS else "bool" if type_name == "bool" else "int"


class Generator:
    """With `smooth`, the formula is small, in float64, and has finite derivatives."""

    def __init__(self, seed, smooth, lean):
        self.seed, self.smooth, self.lean = seed, smooth, lean
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.lengths = {length: self.random.randint(2, 3) for length in "BPKHFNG"}
        self.lengths["E"] = self.random.randint(3, 5) if smooth else self.random.randint(7, 20)
        if not smooth:
            self.lengths |= {"N": self.random.randint(3, 9)} | WORLDS[seed % len(WORLDS)]
        self.floats = (
            ["float64"]
            if smooth
            else self.random.choice([["float32"]] * 2 + [FLOATS, FLOATS[1:], FLOATS[:2]])
        )
        self.tensors, self.inputs, self.lines, self.decks = {}, {}, [], {}
        self.defined, self.is_tame = [], smooth
        self.padded = self.chance(0.7)
        self.may_nest = False

    def chance(self, share):
        return self.random.random() < share

    def deal(self, cards):
        """None comes again before all have come, and the seeds take turns at which comes first."""
        deck = self.decks.setdefault(tuple(cards), [])
        if not deck:
            deck += self.random.sample(list(cards), len(cards))
            deck.sort(key=lambda card: (list(cards).index(card) - 3 * self.seed) % len(cards) < 3)
        return deck.pop()

    def values(self, kind, shape, exact):
        if kind == "bool":
            return self.numbers.random(shape) < 0.6
        if kind == "int":
            name = self.deal(SIGNED + UNSIGNED)
            low, high = scalars.BOUNDS[name]
            ends = [low, high, high // 3] if self.chance(0.3) and not self.smooth else []
            pool = np.array([*range(max(low, -3), 6), *ends], name)
            return self.numbers.choice(pool, shape)
        x = self.numbers.normal(size=shape)
        if not self.smooth and (exact or self.chance(0.4)):
            x = np.round(x * 4) / 4
        if not self.is_tame and self.chance(0.25):
            awkward = self.numbers.choice([np.nan, np.inf, -np.inf, -0.0, 1e-40, 30], shape)
            x = np.where(self.numbers.random(shape) < 0.08, awkward, x)
        return np.asarray(x).astype(self.deal(self.floats))

    def new_input(self, dims, kind, exact=False):
        name = f"{kind[0]}{len(self.inputs)}"
        self.inputs[name] = np.asarray(self.values(kind, [self.lengths[d] for d in dims], exact))
        self.tensors[name] = Tensor(dims, kind)
        return name

    def new_id(self, name):
        dims, length = IDS[name]
        shape, count = [self.lengths[d] for d in dims], self.lengths[length]
        ids = self.numbers.integers(0, max(count, 1), shape)
        if self.chance(0.3) or ids.size > 1000:
            ids = np.where(self.numbers.random(shape) < 0.95, count // 2, ids)
        if self.chance(0.3):
            ids = np.sort(ids)
        if count == 0 or (self.padded and self.chance(0.6)):
            share = 1 if count == 0 else 0.05 if ids.size > 1000 else 0.2
            ids = np.where(self.numbers.random(shape) < share, self.random.choice([-1, -100]), ids)
        names = [*SIGNED, *SIGNED[2:] * 2, *(UNSIGNED if ids.min(initial=0) >= 0 else ())]
        self.inputs[name] = ids.astype(
            self.random.choice([n for n in names if scalars.holds(n, count)])
        )
        self.tensors[name] = Tensor(dims, "int", length)

    def id_reads(self, axes, length=None, depth=2):
        """The ids that these axes can subscript."""
        known = {name: Tensor(dims, "int", range_) for name, (dims, range_) in IDS.items()}
        found = []
        for name, tensor in (known | self.tensors).items():
            if tensor.range and tensor.dims and length in (None, tensor.range):
                parts = [self.subscript(d, axes, depth - 1, literal=0.02) for d in tensor.dims]
                if None not in parts:
                    found += [(f"{name}[{', '.join(parts)}]", tensor.range)] * (
                        1 if name in IDS else 3
                    )
        return found

    def subscript(self, length, axes, depth=2, literal=0.05):
        if self.lengths[length] and self.chance(literal):
            return str(self.random.randrange(self.lengths[length]))
        bare = [axis for axis in axes if LENGTH[axis] == length]
        if self.may_nest and depth == 2 and axes and self.chance(0.15):
            return self.arithmetic(length, axes)
        if bare and self.chance(0.95):
            return self.random.choice(bare)
        ids = self.id_reads(axes, length, depth) if depth else []
        return self.random.choice(ids)[0] if ids else None

    def arithmetic(self, length, axes):
        """A subscript that is an expression."""
        count, ids = self.lengths[length], self.id_reads(axes, depth=1)
        a, b = self.random.choice(axes), self.random.choice(axes + [id_ for id_, _ in ids[:2]])
        forms = [f"inside({a} + {b} - 1)", f"inside(2 * {a} - 1)", f"inside({b} - {a})"]
        if count:
            forms += [f"({a} * 3 + {b}) % {count}", f"minimum({b} >> 1, {count - 1})"]
        if LENGTH[a] == length:
            forms += [f"{a} - 1", f"{a} // 2", f"{count - 1} - {a}", f"inside({a} + 1)"]
        return self.random.choice(forms)

    def written(self, name, parts):
        return f"{name}[{', '.join(parts)}]" if parts else name

    def read(self, kind, axes):
        """Most often of a tensor that a statement has defined."""
        names = self.defined if self.chance(0.6) else list(self.tensors) if self.chance(0.4) else []
        for name in self.random.sample(names, len(names)):
            parts = [self.subscript(d, axes) for d in self.tensors[name].dims]
            if self.tensors[name].kind == kind and None not in parts:
                return self.written(name, parts)
        pairs = [(axis, LENGTH[axis]) for axis in axes if self.chance(0.85)]
        if (ids := self.id_reads(axes)) and self.chance(0.45):
            pairs = [self.random.choice(ids), *[pair for pair in pairs if pair[0] in "hfg"]]
        if self.may_nest and axes and self.chance(0.12):
            length = LENGTH[self.random.choice(axes)]
            pairs[:1] = [(self.arithmetic(length, axes), length)]
        if self.chance(0.1):
            self.random.shuffle(pairs)
        if self.chance(0.06) and self.lengths["H"]:
            pairs.append((str(self.lengths["H"] - 1), "H"))
        return self.written(
            self.new_input("".join(d for _, d in pairs), kind), [p for p, _ in pairs]
        )

    def literal(self, kind):
        if kind == "float":
            rare = [] if self.smooth or self.chance(0.8) else ["inf()", "-inf()", "nan()", "1e60"]
            return self.random.choice(["0.5", "-1.25", "0.1", "pi()", "2", "0", *rare])
        return self.random.choice(
            ["True", "False"] if kind == "bool" else ["0", "1", "2", "-3", "300"]
        )

    def expression(self, kind, axes, depth):
        if depth == 0:
            return (
                self.random.choice(axes)
                if kind == "int" and axes and self.chance(0.25)
                else self.read(kind, axes)
            )

        def first(of=kind):
            return self.expression(of, axes, depth - 1)

        def second(of=kind):
            if self.chance(0.25):
                return self.literal(of)
            of = self.random.choice(["int", "bool"]) if of != "bool" and self.chance(0.12) else of
            return self.expression(of, axes, self.random.randrange(depth))

        if self.may_nest and axes and kind != "bool" and self.chance(0.2):
            return self.over_a_group(kind, axes, depth - 1)
        name = self.deal({"float": OF_FLOATS, "int": OF_INTEGERS, "bool": OF_BOOLS}[kind])
        if name == "cast":
            names = {
                "float": ["float64"] if self.smooth else FLOATS,
                "int": SIGNED + UNSIGNED,
                "bool": ["bool"],
            }
            cast = self.deal(names[kind])
            return f"{cast}({first(self.random.choice(['float', 'float', 'int', 'bool']))})"
        if name == "where":
            return (
                f"where({self.expression('bool', axes, min(depth - 1, 1))}, {first()}, {second()})"
            )
        if name == "choose":
            short = [
                axis for axis in axes if 1 < self.lengths[LENGTH[axis]] <= 3 and axis in "hfgkp"
            ]
            if not short or not self.may_nest:
                return first()
            others = [second() for _ in range(self.lengths[LENGTH[short[0]]] - 1)]
            return f"choose({short[0]}, {first()}, {', '.join(others)})"
        if name == "scale_gradient":
            return first() if self.smooth else f"scale_gradient({first()}, {second()})"
        if name == "clamp":
            return f"clamp({first()}, {second()}, {second()})"
        if name == "acos" and (self.smooth or self.chance(0.8)):
            return f"acos(0.75 * tanh({first()}))"
        if name == "fill":
            return f"fill({first()}, {second()})"
        if name in scalars.COMPARISONS:
            of = self.random.choice(["float", "float", "int"])
            return f"({first(of)} {name} {second(of)})"
        if name == "**":
            return self.power(kind, first(), second)
        if name in ("/", "//", "%") and self.smooth and kind == "float":
            return f"({first()} {name} (abs({second()}) + 0.53))"
        if name in ("negate", "~"):
            return f"({'-' if name == 'negate' else '~'}{first()})"
        if name in ("minimum", "maximum", "scale", "atan2", "logaddexp") or not name.isidentifier():
            a, b = self.random.sample([first(), second()], 2)
            return f"{name}({a}, {b})" if name.isidentifier() else f"({a} {name} {b})"
        if name in ("leaky_relu", "elu") and self.chance(0.7):
            return f"{name}({first()}, {second()})"
        if name in POSITIVE and (self.smooth or self.chance(0.8)):
            return f"{name}(abs({first()}) + 0.5)"
        if name in ("exp", "expm1") and self.smooth:
            return f"{name}(tanh({first()}))"
        return (
            first()
            if name == "stop_gradient" and self.smooth
            else f"{name}({first('float' if name == 'isnan' else kind)})"
        )

    def positions(self, axes):
        return math.prod(self.lengths[LENGTH[axis]] for axis in axes)

    def over_a_group(self, kind, axes, depth):
        whole = ["rank", "rank", *list(SCANS)[:4]]
        name = self.deal(whole if kind == "int" else [*OVER_A_GROUP[:-1], "decay"])
        of = "float" if name == "rank" and self.chance(0.7) else kind
        value, ids = self.expression(of, axes, min(depth, 1)), self.id_reads(axes)
        along = self.random.sample(axes, 2 if len(axes) > 1 and self.chance(0.15) else 1)
        words = [f"along=({', '.join(along)})"]
        if ids and self.chance(0.65):
            keys = [
                key for key, _ in self.random.sample(ids, 1 + (len(ids) > 1) * self.chance(0.15))
            ]
            words = [f"within=({', '.join(keys)})"]
            along = set(re.findall(r"\b[a-p]\b", words[0]))
        if self.positions(axes) * self.positions(along) > MOST_STEPS or not along:
            return value
        if name == "decay":
            name, words = "cumsum", [*words, f"decay=tanh({self.read('float', axes)})"]
        is_awkward = self.smooth and name in ("cummin", "cummax", "logcumsumexp", "log_softmax")
        if name in SCANS:
            words += ["exclusive=True"] * (self.chance(0.4) and not is_awkward)
            words += ["reverse=True"] * self.chance(0.4)
        if self.chance(0.2) and not is_awkward:
            words.append(f"where={self.read('bool', axes)}")
        return f"{name}({value}, {', '.join(words)})"

    def reduction(self, reducer, kind, axes, depth, along=()):
        value = self.expression(kind, axes, depth)
        reducer = "mean" if self.lean and reducer in ("median", "quantile") else reducer
        if self.may_nest and not along and self.chance(0.25):
            others = [
                a for a in "gkh" if a not in axes and self.positions([*axes, a]) <= MOST_POSITIONS
            ]
            if others:
                inner = self.reduction(self.deal(INNER), kind, [*axes, others[0]], 1, others[:1])
                value = f"({value} + {inner})" if self.chance(0.7) else inner
        words = self.keywords(reducer, kind, axes)
        if along and (self.chance(0.5) or f"{along[0]}]" not in value):
            words.append(f"along={along[0]}")
        return f"{reducer}({', '.join([value, *words])})"

    def power(self, kind, base, second):
        if self.chance(0.5) or (kind == "int" and self.smooth):
            return f"({base} ** {self.random.choice([0, 1, 2, 2, 3] + [7] * (not self.smooth))})"
        if kind == "int":
            return f"({base} ** {second()})"
        exponent = self.random.choice(["0.5", "-0.5", "-1", "-2", "1.5", "-6", f"sin({second()})"])
        return f"((abs({base}) + 0.5) ** {exponent})"

    def domain(self):
        while True:
            axes = list(self.deal(DOMAINS.split()).strip("-"))
            if math.prod(self.lengths[LENGTH[axis]] for axis in axes) <= MOST_POSITIONS:
                return axes

    def keys(self, axes, bare, may_compute=True):
        """Subscripts for the left of a reducer, each with its length."""
        pairs = [(axis, LENGTH[axis]) for axis in bare]
        if may_compute and self.may_nest and axes and self.chance(0.2):
            length = self.random.choice([LENGTH[axes[0]], "N", "K"])
            pairs.insert(0, (self.arithmetic(length, axes), length))
        for share in (0.65, 0.25):
            ids = self.id_reads(axes)
            if not ids or not self.chance(share):
                break
            pairs.insert(0, self.random.choice(ids))
        if self.chance(0.15):
            self.random.shuffle(pairs)
        return pairs

    def keywords(self, reducer, kind, axes):
        found = (
            {"q": self.random.choice(["0.25", "0.9", "0", "1"])} if reducer == "quantile" else {}
        )
        if self.chance(0.3):
            found["where"] = self.expression("bool", axes, self.random.randint(0, 1))
        if reducer != "prod_others":
            if self.chance(0.25):
                found["skip_nan"] = "True"
            is_awkward = (
                reducer in ("min", "max", "logsumexp", "median", "quantile") or "skip_nan" in found
            )
            if self.chance(0.3) or (self.smooth and is_awkward):
                fills = ["0", "1", "-2", "0.5"] + ["-inf", "nan"] * (not self.smooth)
                found["empty"] = self.random.choice(fills if kind == "float" else fills[:3])
        if reducer in ("var", "std") and self.chance(0.6) and not self.smooth:
            found["ddof"] = self.random.choice(["1", "2"])
        return [f"{word}={value}" for word, value in found.items()]

    def statement(self, name, reducer):
        """Its line, and the subscripts on its left."""
        axes = self.domain()
        kind = self.random.choice(["float"] * (12 if self.smooth else 5) + ["int", "int", "bool"])
        depth, left = self.random.randint(1, 3), [(axis, LENGTH[axis]) for axis in axes]
        bare = [axis for axis in axes if self.chance(0.7 if axis in "hf" else 0.3)]
        if not reducer:
            if self.chance(0.15):
                self.random.shuffle(left)
            value = self.expression(kind, axes, depth)
        elif reducer == "prod_others":
            parts = [
                self.expression(kind, axes, depth - 1),
                *[p for p, _ in self.keys(axes, bare, False)],
            ]
            value = f"prod_others({', '.join(parts + self.keywords(reducer, kind, axes))})"
        else:
            if reducer.startswith("arg"):
                bare = [axis for axis in axes if axis != axes[self.seed // 3 % len(axes)]]
            left, value = self.keys(axes, bare), self.reduction(reducer, kind, axes, depth)
            if self.may_nest and self.chance(0.2):
                value = f"{value} - {self.reduction(self.deal(INNER), kind, axes, 0)}"
            if self.may_nest and self.chance(0.2):
                own = self.new_input("".join(d for _, d in left), "float")
                value = f"{self.written(own, [p for p, _ in left])} + tanh({value})"
        line = f"{self.written(name, [p for p, _ in left])} = {value}"
        if any(not re.fullmatch(r"\w+(\[[^ ]*(, \w+)*\])?", p) for p, _ in left):
            line += "\n" + self.written(
                name, [d.lower() for _, d in left]
            )  # which gives the ranges
        return line, left

    def computed_id(self, name):
        """Only exact values decide it. Returns its line, its dimensions and its range."""
        test = self.new_input("E", "float", exact=True)
        other = self.random.choice(
            [d for d in "NK" if self.lengths["E"] * self.lengths[d] <= MOST_POSITIONS] or "K"
        )
        axis = other.lower()
        centres = self.new_input(other, "float", exact=True)
        # The root of a negative number is NaN.
        binned = f"minimum(int32(floor(sqrt({test}[e]) + 0.1)) + 1, {self.lengths['K'] - 1})"
        return self.random.choice(
            [
                (f"{name}[e] = {binned}", "E", "K"),
                (f"{name}[e] = kind[src[e]]", "E", "K"),
                (f"{name}[e] = where({test}[e] > 0.5, -1, int64(dst[e]))", "E", "N"),
                (f"{name}[e] = argmin(maximum({test}[e], {centres}[{axis}]))", "E", other),
                (f"{name}[tag[e]] = argmax({test}[e])", "K", "E"),
            ]
        )

    def add(self, line, name, dims, range_=""):
        """Keeps a line if it is sound, and not too large."""
        formula = Formula("\n".join([*self.lines, line]))
        for needed in formula.inputs:
            if needed in IDS and needed not in self.inputs:
                self.new_id(needed)
        # An axis is one only where some subscript has it bare.
        if not set(formula.inputs) <= set(self.inputs):
            return False
        for each in formula.statements:
            count = len(formula.reduced(each)) if each.reducer in INNER else None
            if count not in (None, 1) and each.reducer.startswith("arg"):
                return False
            if count == 0 and len(re.findall(rf"\b({'|'.join(REDUCERS)})\(", line)) > 1:
                return False
        try:
            types = formula.types({key: x.dtype.name for key, x in self.inputs.items()})
            # Two subscripts may have come out the same, and then they are one id.
            axes = {axis: self.lengths[LENGTH[axis]] for axis in formula.axes & set(LENGTH)}
            formula.extents({key: x.shape for key, x in self.inputs.items()}, axes)
        except (TypeError, AssertionError):
            return False
        if math.prod(self.lengths[d] for d in dims) > MOST_POSITIONS:
            return False
        self.lines.append(line)
        self.tensors[name] = Tensor(dims, kind_of(types[name]), range_)
        self.defined.append(name)
        return True

    def add_motif(self, lines):
        """It stops at a line that would be too large."""
        choices = {
            "ACT": ["tanh", "relu", "silu", "softplus"],
            "ANY": ["sum", "sum", "mean", "var", *["logsumexp", "max"] * (not self.smooth)],
            "TOP": ["min", "max"],
        }

        def filled(match):
            axes, dims, word = match.groups()
            if axes:
                return self.expression("float", list(axes), self.random.randint(0, 1))
            return self.new_input(dims, "float") if dims else self.random.choice(choices[word])

        for line in lines:
            line = re.sub(r"\b([abcdo])\[", r"m\1[", line)
            axes = set(re.findall(r"\b[efghk]\b", line))
            if math.prod(self.lengths[LENGTH[axis]] for axis in axes) > MOST_POSITIONS:
                return
            name, left = re.match(r"(\w+)\[(.*?)\] =", line).groups()
            dims = "".join(LENGTH.get(part, "N") for part in left.split(", "))
            while not self.add(re.sub(r"<(\w+)>|{(\w+)}|(ACT|ANY|TOP)", filled, line), name, dims):
                pass

    def case(self, statements, others, motif):
        if self.chance(0.3):
            self.lines.append(f"{self.new_input('NF', 'float')}[src[e], f]")
        if self.chance(0.25):
            line, dims, range_ = self.computed_id("id")
            self.add(line, "id", dims, range_)
        self.is_tame = True  # One NaN among the weights would hide all else.
        self.add_motif(MOTIFS[motif])
        self.is_tame, self.may_nest = self.smooth, not self.lean
        # What reads the inside of a softmax could tell that its shift has no gradient.
        for name in ("mb", "mc", "md") if motif == "attention" else ():
            if self.tensors.pop(name, None):
                self.defined.remove(name)
        ends = self.defined[-1:] if motif else []
        for number in range(statements):
            name = f"t{number}"
            if self.chance(0.1):
                line, dims, range_ = self.computed_id(f"id{number}")
                self.add(line, f"id{number}", dims, range_)
            cycle = [*REDUCERS, "sum", "sum", None, None, None, None, None]
            reducer = cycle[(self.seed * statements + number) * 7 % len(cycle)]
            if reducer == "prod_others" and (not others or max(self.lengths.values()) > 100):
                reducer = "prod"
            while True:
                line, left = self.statement(name, reducer)
                if self.add(line, name, "".join(d for _, d in left)):
                    break
        formula = Formula("\n".join(self.lines))
        defining = formula.defined.values()
        read = {name_of(node) for s in defining for node in s.names if node is not s.left}
        results = [
            name for name in self.defined if name not in read - set(ends) or self.chance(0.2)
        ]
        inputs = {name: self.inputs[name] for name in formula.inputs}
        shapes, extents = {name: x.shape for name, x in inputs.items()}, {}
        named = {axis: axis for axis in sorted(formula.axes)} | formula.ids
        named = {key: name for key, name in named.items() if name[0] != "_"}
        lengths = {name: LENGTH.get(name) or self.tensors[name].range for name in named.values()}
        for key, name in named.items():
            if key not in formula.extents(shapes, extents):
                extents[name] = self.lengths[lengths[name]]
        text = "\n".join([*self.lines, "return " + ", ".join(results or self.defined[-1:])])
        return Case(text, inputs, extents, {"chunk": 16} if self.chance(0.4) else {}, lengths)


def random_case(seed, *, smooth=False, statements=4, others=True, motif=False, lean=False):
    """`others` permits prod_others, which has only a first derivative. With `motif`, one of the
    MOTIFS comes before the statements. Seeds that differ by 1,001 have the same, and one world.
    A `lean` one has no scan, sort or arithmetic in a subscript, which store their elements."""
    with np.errstate(all="ignore"):
        name = list(MOTIFS)[seed % len(MOTIFS)] if motif else ""
        return Generator(seed, smooth, lean).case(statements, others, name)

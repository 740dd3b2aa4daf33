"""Arithmetic as a graph in which equal parts are one node, with constants folded and derivatives.

A node holds an operator, numbers and other nodes, and never a name, so no text of a model can reach the code
that is made from it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import reduce

from netuq.model.maths import COMPARISONS, Apply, evaluate
from netuq.model.maths.tree import NEUTRAL


class Level(IntEnum):
    """How often a value changes, and so where it is worked out."""

    NEVER = 0
    RUN = 1
    STEP = 2
    STAGE = 3


class Node:
    """A `number`, a `leaf` whose value comes from outside, or an operator on other nodes."""

    __slots__ = ("arguments", "graph", "level", "number", "operator")

    def __init__(
        self, graph: Graph, operator: str, arguments: tuple[Node, ...], level: Level, number: float = math.nan
    ) -> None:
        self.graph, self.operator, self.arguments = graph, operator, arguments
        self.level, self.number = level, number

    def __add__(self, other: Operand) -> Node:
        return self.graph("+", self, other)

    def __sub__(self, other: Operand) -> Node:
        return self.graph("-", self, other)

    def __mul__(self, other: Operand) -> Node:
        return self.graph("*", self, other)

    def __truediv__(self, other: Operand) -> Node:
        return self.graph("/", self, other)

    def __rsub__(self, other: float) -> Node:
        return self.graph("-", other, self)

    def __rtruediv__(self, other: float) -> Node:
        return self.graph("/", other, self)

    def __neg__(self) -> Node:
        return self.graph("neg", self)

    def __abs__(self) -> Node:
        return self.graph("abs", self)

    def __lt__(self, other: Operand) -> Node:
        return self.graph("<", self, other)

    def __le__(self, other: Operand) -> Node:
        return self.graph("<=", self, other)

    def __gt__(self, other: Operand) -> Node:
        return self.graph("<", other, self)

    def __and__(self, other: Operand) -> Node:
        return self.graph("and", self, other)

    def __or__(self, other: Operand) -> Node:
        return self.graph("or", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def choose(self, yes: Operand, no: Operand) -> Node:
        """`yes` where this is true, and otherwise `no`."""
        return self.graph("piecewise", yes, self, no)

    def otherwise(self, default: Operand) -> Node:
        """This value, or `default` where it is NaN, which stands for "not given"."""
        return self.graph("==", self, self).choose(self, default)


Operand = Node | float
# The operator `rough` is x^-0.1 to a few percent, at almost no cost: these powers of 1/2 sum to 0.1.
ROUGH_SHIFTS = (4, 5, 7)


class Graph:
    """Makes nodes: `graph("exp", x)`, with the operators of `netuq.model.maths`."""

    def __init__(self) -> None:
        self._nodes: dict[object, Node] = {}

    def leaf(self, level: Level) -> Node:
        """A new input."""
        return Node(self, "leaf", (), level)

    def node(self, value: Operand) -> Node:
        """The node of a number. A node passes through."""
        if isinstance(value, Node):
            return value
        key = float(value).hex()
        if key not in self._nodes:
            self._nodes[key] = Node(self, "number", (), Level.NEVER, float(value))
        return self._nodes[key]

    def __call__(self, operator: str, *operands: Operand, exact: bool = False) -> Node:
        """Unless it is `exact`, what changes at every stage may be rearranged, and so round differently."""
        nodes = tuple(map(self.node, operands))
        level = max(node.level for node in nodes)
        if level == Level.NEVER:
            if operator == "rough":
                return self("^", nodes[0], -0.1)
            return self.node(float(evaluate(Apply(operator, tuple(node.number for node in nodes)))))
        simpler = self._rearranged(operator, nodes) if level == Level.STAGE and not exact else None
        simpler = simpler or self._simplified(operator, nodes)
        if simpler is not None:
            return simpler
        key = (operator, *nodes)
        if key not in self._nodes:
            self._nodes[key] = Node(self, operator, nodes, level)
        return self._nodes[key]

    def total(self, terms: Iterable[Operand]) -> Node:
        """A sum in which a late term waits for no other."""
        return reduce(Node.__add__, terms, self.node(0.0))

    def _rearranged(self, operator: str, nodes: tuple[Node, ...]) -> Node | None:
        """The same but for rounding, with the slowly changing parts together, to be worked out less often."""
        if operator in NEUTRAL and len(nodes) > 2:
            return self._in_pairs(operator, nodes)
        if operator == "/" and nodes[1].level <= Level.RUN:
            return (1.0 / nodes[1]) * nodes[0]
        if operator == "*" and len(nodes) == 2:
            a, b = sorted(nodes, key=lambda node: node.level)
            if b.operator == "*" and max(a.level, b.arguments[0].level) < b.level and abs(a.number) != 1:
                return (a * b.arguments[0]) * b.arguments[1]
        return None

    def _simplified(self, operator: str, nodes: tuple[Node, ...]) -> Node | None:
        """The same number, wherever the operands are finite. A whole power may round differently."""
        a, b = nodes[0], nodes[-1]
        if operator == "piecewise":
            if len(nodes) > 3:
                return self._nested_choices(nodes)
            if a is b or nodes[1].level == Level.NEVER:
                return b if nodes[1].number == 0 else a
        if operator in NEUTRAL and len(nodes) == 1:
            return self("!=", a, 0.0) if operator in ("and", "or") else a
        if operator in NEUTRAL and len(nodes) > 2:
            return reduce(lambda left, right: self(operator, left, right, exact=True), nodes)
        if operator in ("+", "*") and b.level < a.level:
            return self(operator, b, a, exact=True)
        match operator:
            case "+" if a.number == 0:
                return b
            case "+" if "neg" in (a.operator, b.operator):
                return a - b.arguments[0] if b.operator == "neg" else b - a.arguments[0]
            case "-" if 0 in (a.number, b.number):
                return a if b.number == 0 else -b
            case "-" if b.operator == "neg":
                return a + b.arguments[0]
            case "neg" if a.operator == "neg":
                return a.arguments[0]
            case "*" if a.number in (0, 1, -1):
                return a if a.number == 0 else b if a.number == 1 else -b
            case "/" if b.number == 1:
                return a
            case "^" if b.level == Level.NEVER and b.number.is_integer() and abs(b.number) <= 64:
                return self._whole_power(a, int(b.number))
        return None

    def _nested_choices(self, nodes: tuple[Node, ...]) -> Node:
        result = nodes[-1]
        for value, condition in zip(nodes[-3::-2], nodes[-2::-2], strict=True):
            result = condition.choose(value, result)
        return result

    def _in_pairs(self, operator: str, nodes: Sequence[Node]) -> Node:
        ordered = sorted(nodes, key=lambda node: node.level)
        while len(ordered) > 1:
            runs = (ordered[start : start + 8] for start in range(0, len(ordered), 8))
            ordered = [reduce(lambda a, b: self(operator, a, b), run) for run in runs]
        return ordered[0]

    def _whole_power(self, base: Node, exponent: int) -> Node:
        if exponent <= 0:
            return 1.0 / self._whole_power(base, -exponent) if exponent else self.node(1.0)
        half = self._whole_power(base, exponent // 2)
        return half * half * base if exponent % 2 else half * half


def ancestry(outputs: Iterable[Node], known: Callable[[Node], bool] = lambda node: False) -> Iterator[Node]:
    """Every node that the outputs need, each after its arguments. Those of a `known` one are skipped."""
    seen: set[Node] = set()
    for output in outputs:
        waiting = [(output, False)]
        while waiting:
            node, ready = waiting.pop()
            if ready:
                yield node
            elif node not in seen:
                seen.add(node)
                waiting.append((node, True))
                if not known(node):
                    waiting.extend((argument, False) for argument in reversed(node.arguments))


def replaced(outputs: Sequence[Node], values: Mapping[Node, Node]) -> list[Node]:
    """The outputs with these values in the place of some nodes."""
    slowest = min((node.level for node in values), default=Level.STAGE)
    redone = dict(values)
    for node in ancestry(outputs, lambda node: node in values or node.level < slowest):
        if node not in values and any(argument in redone for argument in node.arguments):
            arguments = (redone.get(argument, argument) for argument in node.arguments)
            redone[node] = node.graph(node.operator, *arguments, exact=True)
    return [redone.get(output, output) for output in outputs]


def gradients(outputs: Sequence[Node], leaves: Sequence[Node]) -> list[dict[int, Node]]:
    """For each output, its derivative by each leaf on which it depends, keyed by the leaf's position."""
    found = {leaf: {position: leaf.graph.node(1.0)} for position, leaf in enumerate(leaves)}
    slowest = min((leaf.level for leaf in leaves), default=Level.STAGE)
    for node in ancestry(outputs, lambda node: node.level < slowest):
        inner = [found.get(argument, {}) for argument in node.arguments]
        if any(inner) and node.operator not in FLAT:
            zero, positions = node.graph.node(0.0), sorted({key for part in inner for key in part})
            slopes = {key: _chain_rule(node, [part.get(key, zero) for part in inner]) for key in positions}
            found[node] = {key: slope for key, slope in slopes.items() if slope.number != 0}
    return [found.get(output, {}) for output in outputs]


def roundings(outputs: Sequence[Node]) -> list[Node]:
    """For each output, the size of the terms that may cancel in it. Rounding moves it by a share of that."""
    found: dict[Node, Node] = {}
    for node in ancestry(outputs, lambda node: node.level < Level.STAGE):
        if node.level == Level.STAGE and node.arguments and node.operator not in FLAT:
            zero = node.graph.node(0.0)
            sizes = [abs(node.arguments[0])] if node.operator in ("+", "-") else []
            for at, argument in enumerate(node.arguments):
                if argument in found:
                    slopes = [found[argument] if k == at else zero for k in range(len(node.arguments))]
                    sizes.append(abs(_chain_rule(node, slopes)))
            if node.operator == "*" and all(argument in found for argument in node.arguments):
                # Both factors may have cancelled to exactly 0.
                sizes.append(math.ulp(1.0) * found[node.arguments[0]] * found[node.arguments[1]])
            if sizes:
                found[node] = node.graph.total(sizes)
    return [found.get(output, output.graph.node(0.0)) for output in outputs]


# These are constant between their jumps.
FLAT = (*COMPARISONS, "and", "or", "not", "floor", "ceil", "factorial")
# The derivative of y = f(x).
_SLOPES: dict[str, Callable[[Graph, Node, Node], Operand]] = {
    "abs": lambda g, x, y: (x < 0.0).choose(-1.0, 1.0),
    "exp": lambda g, x, y: y,
    "ln": lambda g, x, y: 1.0 / x,
    "log10": lambda g, x, y: 1 / math.log(10) / x,
    "sqrt": lambda g, x, y: 0.5 / y,
    "sin": lambda g, x, y: g("cos", x),
    "cos": lambda g, x, y: -g("sin", x),
    "tan": lambda g, x, y: 1.0 + y * y,
    "sinh": lambda g, x, y: g("cosh", x),
    "cosh": lambda g, x, y: g("sinh", x),
    "tanh": lambda g, x, y: 1.0 - y * y,
    "arcsin": lambda g, x, y: 1.0 / g("sqrt", 1.0 - x * x),
    "arccos": lambda g, x, y: -1.0 / g("sqrt", 1.0 - x * x),
    "arctan": lambda g, x, y: 1.0 / (1.0 + x * x),
    "arcsinh": lambda g, x, y: 1.0 / g("sqrt", x * x + 1.0),
    "arccosh": lambda g, x, y: 1.0 / g("sqrt", x * x - 1.0),
    "arctanh": lambda g, x, y: 1.0 / (1.0 - x * x),
}


def _chain_rule(node: Node, slopes: list[Node]) -> Node:
    graph, a, b, da, db = node.graph, node.arguments[0], node.arguments[-1], slopes[0], slopes[-1]
    match node.operator:
        case "+" | "-":
            return graph(node.operator, da, db)
        case "*":
            return da * b + a * db
        case "/":
            return finite((da - node * db) * (1.0 / b))
        case "^":
            by_base = a.choose(b * node / a, graph("==", b, 1.0))
            return finite(da * by_base + db * a.choose(node * graph("ln", a), 0.0))
        case "piecewise":
            return node.arguments[1].choose(da, db)
        case "min":
            return (b < a).choose(db, da)
        case "max":
            return (a < b).choose(db, da)
        case "neg":
            return -da
    return finite(da * _SLOPES[node.operator](graph, a, node))


def finite(slope: Node) -> Node:
    """A term that overflows or is singular gets the slope 0, and leaves the others in its sum alone."""
    return (abs(slope) < math.inf).choose(slope, 0.0) if slope.level == Level.STAGE else slope

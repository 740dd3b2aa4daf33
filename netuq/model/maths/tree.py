"""Formulas as hashable plain data: each is a float, a symbol's name, or an `Apply`.

Truth is 1 and falsehood 0, and any other number counts as true, as in SBML Level 3 Version 2.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from netuq.errors import InputError, unknown


class Apply(NamedTuple):
    """An operator on its arguments. Make one with `apply`, which keeps to the operators below."""

    operator: str
    arguments: tuple[Formula, ...] = ()


Formula = float | str | Apply
TIME = Apply("time")

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_TRIGONOMETRY = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
FUNCTIONS = (
    *("exp", "ln", "log10", "sqrt", "abs", "floor", "ceil", "factorial"),
    *_TRIGONOMETRY,
    *(f"arc{name}" for name in _TRIGONOMETRY),
)
# These take any number of arguments. Each has this value when it has none.
NEUTRAL = {"+": 0.0, "*": 1.0, "and": 1.0, "or": 0.0, "min": math.inf, "max": -math.inf}
_ARITY = {"time": 0, "neg": 1, "not": 1, "-": 2, "/": 2, "^": 2} | dict.fromkeys(FUNCTIONS, 1)
_RECIPROCALS = {"sec": "cos", "csc": "sin", "cot": "tan", "sech": "cosh", "csch": "sinh", "coth": "tanh"}


def _quotient(a: Formula, b: Formula) -> Formula:
    ratio = apply("/", a, b)
    return apply("piecewise", apply("ceil", ratio), apply("<", ratio, 0.0), apply("floor", ratio))


def _reciprocals(name: str, other: str) -> dict[tuple[str, int], Callable[..., Formula]]:
    return {
        (name, 1): lambda x: apply("/", 1.0, apply(other, x)),
        (f"arc{name}", 1): lambda x: apply(f"arc{other}", apply("/", 1.0, x)),
    }


# Functions that are written with the operators above, by name and number of arguments.
_DERIVED: dict[tuple[str, int], Callable[..., Formula]] = {
    ("-", 1): lambda x: -x if isinstance(x, float) else apply("neg", x),
    ("pow", 2): lambda x, y: apply("^", x, y),
    ("power", 2): lambda x, y: apply("^", x, y),
    ("root", 2): lambda n, x: apply("sqrt", x) if n == 2 else apply("^", x, apply("/", 1.0, n)),
    ("log", 1): lambda x: apply("ln", x),
    ("log", 2): lambda b, x: apply("log10", x) if b == 10 else apply("/", apply("ln", x), apply("ln", b)),
    ("log2", 1): lambda x: apply("log", 2.0, x),
    ("softlog", 1): lambda x: apply("softlog", x, 0.001),
    ("softlog", 2): lambda x, offset: apply("log10", apply("+", offset, x)),
    ("ceiling", 1): lambda x: apply("ceil", x),
    ("sign", 1): lambda x: apply("-", apply(">", x, 0.0), apply("<", x, 0.0)),
    ("implies", 2): lambda a, b: apply("or", apply("not", a), b),
    ("quotient", 2): _quotient,
    ("rem", 2): lambda a, b: apply("-", a, apply("*", b, _quotient(a, b))),
    **{key: rule for pair in _RECIPROCALS.items() for key, rule in _reciprocals(*pair).items()},
}


def apply(operator: str, *arguments: Formula) -> Formula:
    """An operator or function of SBML on these arguments, or `softlog(x, offset=0.001)`.

    `piecewise` takes pairs of value and condition, then a default. `log(x)` is natural, and `log(b, x)` has
    the base first. A comparison of several arguments compares each with the next.
    """
    arguments = tuple(a if isinstance(a, str | Apply) else float(a) for a in arguments)
    count = len(arguments)
    if re.fullmatch("a(sin|cos|tan|sec|csc|cot)h?", operator):
        operator = f"arc{operator[1:]}"
    if (operator, count) in _DERIVED:
        return _DERIVED[operator, count](*arguments)
    if operator in NEUTRAL:
        if count == 1 and operator not in ("and", "or"):
            return arguments[0]
        return Apply(operator, arguments) if count else NEUTRAL[operator]
    if operator == "xor":
        return apply("rem", apply("+", *(apply("!=", argument, 0.0) for argument in arguments)), 2.0)
    if operator == "piecewise":
        complete = arguments if count % 2 else (*arguments, math.nan)
        return complete[0] if len(complete) == 1 else Apply(operator, complete)
    if operator in COMPARISONS:
        pairs = [Apply(operator, pair) for pair in pairwise(arguments)]
        return pairs[0] if count == 2 else apply("and", *pairs)
    if _ARITY.get(operator) == count:
        return Apply(operator, arguments)
    known = [*_ARITY, *(name for name, _ in _DERIVED)]
    if operator in known:
        raise InputError(f"{operator} cannot take {count} arguments.")
    raise unknown("function", operator, filter(str.isidentifier, [*known, "min", "max", "piecewise"]))


def parts(formula: Formula) -> Iterator[Formula]:
    """The formula and everything in it, from left to right. A part that is shared comes once."""
    waiting, seen = [formula], set()
    while waiting:
        part = waiting.pop()
        if id(part) not in seen:
            seen.add(id(part))
            yield part
            if isinstance(part, Apply):
                waiting.extend(reversed(part.arguments))


def symbols(formula: Formula) -> tuple[str, ...]:
    """The names in a formula, once each. `TIME` is not a name."""
    return tuple(dict.fromkeys(part for part in parts(formula) if isinstance(part, str)))


def fold(formula: Formula, leaf: Callable[[Any], Any], node: Callable[..., Any]) -> Any:
    """Work out `leaf(number or name)` and `node(operator, *results)` from the leaves up, each part once."""
    done: dict[int, Any] = {}

    def visit(part: Formula) -> Any:
        if not isinstance(part, Apply):
            return leaf(part)
        if id(part) not in done:
            done[id(part)] = node(part.operator, *map(visit, part.arguments))
        return done[id(part)]

    return visit(formula)


def substitute(formula: Formula, values: Mapping[str, Formula]) -> Formula:
    """The formula with these names replaced, all at once."""
    result: Formula = fold(formula, lambda x: values.get(x, x), lambda name, *rest: Apply(name, rest))
    return result


def at_time(formula: Formula, time: Formula) -> Formula:
    """The formula with a number, or another clock, in place of the time."""
    result: Formula = fold(formula, lambda x: x, lambda name, *rest: Apply(name, rest) if rest else time)
    return result

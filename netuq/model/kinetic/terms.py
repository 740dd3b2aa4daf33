"""What is known of a part of a formula, and how that follows from its arguments. `switches.py` reads it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from netuq.model.maths import Apply, Formula, apply


class Line(NamedTuple):
    """`intercept + slope * time`, in positions and in symbols that change only at switches."""

    intercept: Formula
    slope: Formula


@dataclass(frozen=True)
class Term:
    """What is known of a part of a formula.

    It is `frozen` in terms of positions, and `live` in the model's own. It has a `line` unless it curves
    between switches. It is `timed` if it moves with the time between switches, and it moves with its
    `states`. It `changes` if it is no constant, and `crosses` if it holds a moving difference.
    On the condition `steep`, which is one on constants, it may change manyfold while the states hardly do.
    It `grows` if it holds an exponential that has no pace. `power` has its base and its exponent, if it is
    a power of a straight line. `inside` names each switch and pace that it holds, with the condition on
    constants under which that one can change it. `gated` does so for each pace and each sine of a straight
    line, with a condition on what stands still between switches.
    """

    frozen: Formula
    live: Formula
    line: Line | None
    changes: bool = False
    foreseen: bool = True
    timed: bool = False
    states: frozenset[str] = frozenset()
    crosses: bool = False
    steep: Formula = 0.0
    grows: bool = False
    power: tuple[Term, Term] | None = None
    inside: Mapping[str, Formula] = field(default_factory=dict)
    gated: Mapping[str, Formula] = field(default_factory=dict)

    @property
    def of_state(self) -> bool:
        """Whether it moves with a state."""
        return bool(self.states)

    @property
    def moves(self) -> bool:
        """Whether it changes between switches."""
        return self.timed or self.of_state


def constant(value: float | str) -> Term:
    """A number, or a symbol that never changes."""
    return Term(value, value, Line(value, 0.0))


def state(symbol: str) -> Term:
    """A symbol that the solver integrates."""
    return Term(symbol, symbol, None, changes=True, foreseen=False, states=frozenset([symbol]))


def combined(operator: str, *terms: Term) -> Term:
    """An operator on its arguments, with no switch of its own noted."""
    frozen = Apply(operator, tuple(term.frozen for term in terms))
    if not any(term.changes for term in terms):
        return Term(frozen, frozen, Line(frozen, 0.0))
    timed, states = any(term.timed for term in terms), frozenset().union(*(term.states for term in terms))
    subtracts = operator == "-" or (operator == "+" and (timed or any(_negative(t.frozen) for t in terms)))
    return Term(
        frozen,
        Apply(operator, tuple(term.live for term in terms)),
        _line(operator, terms),
        changes=True,
        foreseen=all(term.foreseen for term in terms),
        timed=timed,
        states=states,
        crosses=any(term.crosses for term in terms)
        or ((subtracts or operator == "ln") and (timed or bool(states))),
        steep=any_of(term.steep for term in terms),
        grows=any(term.grows for term in terms),
    )


def any_of(conditions: Iterable[Formula]) -> Formula:
    """The condition that one of these holds. It is 0 or 1 if that is known."""
    distinct = {id(condition): condition for condition in conditions if condition != 0}
    if len(distinct) == 1 or 1 in distinct.values():
        return 1.0 if len(distinct) > 1 else distinct.popitem()[1]
    return apply("or", *distinct.values())


def _negative(formula: Formula) -> bool:
    if isinstance(formula, Apply):
        return formula.operator == "neg" or (
            formula.operator == "*" and any(map(_negative, formula.arguments))
        )
    return isinstance(formula, float) and formula < 0


def _line(operator: str, terms: tuple[Term, ...]) -> Line | None:
    lines = [term.line for term in terms if term.line is not None]
    if len(lines) < len(terms):
        return None
    intercepts, slopes = [line.intercept for line in lines], [line.slope for line in lines]
    moving = [at for at, term in enumerate(terms) if term.moves]
    if not moving:
        return Line(Apply(operator, tuple(intercepts)), 0.0)
    if operator == "piecewise":
        slopes[1::2] = intercepts[1::2]
    elif (operator == "*" and len(moving) == 1) or (operator == "/" and moving == [0]):
        slopes = [slopes[at] if at in moving else value for at, value in enumerate(intercepts)]
    elif operator not in ("+", "-", "neg"):
        return None
    return Line(Apply(operator, tuple(intercepts)), Apply(operator, tuple(slopes)))

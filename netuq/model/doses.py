"""A bolus or an infusion, single or repeated, and the text that states it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.errors import InputError, unknown
from netuq.model.maths import TIME, Formula, evaluate, parse_formula, parts, symbols, to_infix

_EXAMPLES = {
    "bolus": "bolus(10), or bolus(10, at=1, every=12, count=4)",
    "infusion": "infusion(10, over=2), or infusion(10, over=2, at=1, every=12, count=4)",
}
_CALL = re.compile(r"\s*(bolus|infusion)\s*\((.*)\)\s*", re.IGNORECASE | re.DOTALL)
_KEYWORD = re.compile(r"\s*(\w+)\s*=(?!=)(.*)", re.DOTALL)


class Dose(NamedTuple):
    """`amount` is added `at` a time, and again `every` so often until it has been given `count` times.

    An infusion spreads each amount evenly `over` a time, which is 0 for a bolus. Each field is a number, or
    a formula of parameters.
    """

    amount: Formula
    at: Formula = 0.0
    over: Formula = 0.0
    every: Formula = 0.0
    count: Formula = 1.0  # type: ignore[assignment]

    def __str__(self) -> str:
        defaults = self._field_defaults | {"count": 1.0 if self.every == 0 else math.inf}
        stated = [
            f"{name}={to_infix(value)}"
            for name, value in self._asdict().items()
            if value != defaults.get(name, value)
        ]
        return f"{'infusion' if self.is_infusion else 'bolus'}({', '.join([to_infix(self.amount), *stated])})"

    @property
    def is_infusion(self) -> bool:
        """Whether it takes time."""
        return self.over != 0

    def mapped(self, change: Callable[[Formula], Formula]) -> Dose:
        """The dose with each field changed. One that has become a number is checked."""
        dose = Dose(*(as_number(change(value)) for value in self))
        dose.check(self.is_infusion, self.every != 0)
        return dose

    def check(self, is_infusion: bool, repeats: bool) -> None:
        """Refuse numbers that describe no dose."""
        rules: dict[str, tuple[str, Callable[[float], bool]]] = {
            "amount": ("at least 0", lambda x: 0 <= x < math.inf),
            "at": ("0 or later, since a run starts at 0", lambda x: 0 <= x < math.inf),
            "over": ("above 0", lambda x: 0 < x < math.inf or not is_infusion),
            "every": ("above 0", lambda x: 0 < x < math.inf or not repeats),
            "count": ("a whole number, at least 0", lambda x: x == math.inf or (x >= 0 and x.is_integer())),
        }
        for name, value in self._asdict().items():
            wanted, holds = rules[name]
            if isinstance(value, float) and not holds(value):
                raise InputError(f"In a dose, '{name}' must be {wanted}, not {value:g}.")

    def starts(self, until: float) -> NDArray[np.float64]:
        """The times at which a dose of numbers is given, up to and including `until`."""
        _, at, _, every, count = np.array(self, dtype=float)
        number = min(count, np.floor((until - at) / every * (1 + 1e-14)) + 1 if every else float(at <= until))
        limits.require_within(
            "The number of doses", int(min(number, 1e18)), limits.BREAKPOINTS, "Simulate a shorter time."
        )
        return np.asarray(at + every * np.arange(max(number, 0.0)))

    def total(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """How much of a dose of numbers has been given by each time."""
        amount, _, over, _, _ = np.array(self, dtype=float)
        starts = self.starts(times.max(initial=0.0))
        started = np.searchsorted(starts, times, side="right")
        if not over:
            return np.asarray(amount * started)
        ended, sums = np.searchsorted(starts + over, times, side="right"), np.append(0.0, np.cumsum(starts))
        running = (started - ended) * times - (sums[started] - sums[ended])
        return np.asarray(amount * (ended + running / over))


def is_dose(text: str) -> bool:
    """Whether text starts as a dose does."""
    return re.match(r"\s*(bolus|infusion)\s*\(", text, re.IGNORECASE) is not None


def parse_doses(text: str) -> tuple[Dose, ...]:
    """Read `bolus(20) + infusion(10, over=2, at=12, every=12, count=3)`."""
    return tuple(map(_parse_dose, split_outside_brackets(text, "+")))


def _parse_dose(text: str) -> Dose:
    call = _CALL.fullmatch(text)
    if call is None:
        raise InputError(
            f"Cannot read the dose '{text.strip()[:200]}'. Write {_EXAMPLES['bolus']}. Join several with +."
        )
    kind = call[1].lower()
    advice = f"Cannot read '{text.strip()[:200]}'. Write {_EXAMPLES[kind]}."
    known = [name for name in Dose._fields if name != "over" or kind == "infusion"]
    given: dict[str, Formula] = {}
    for position, argument in enumerate(split_outside_brackets(call[2], ",")):
        keyword = _KEYWORD.fullmatch(argument)
        name = keyword[1].lower() if keyword else "amount"
        if name not in known:
            raise InputError(f"{unknown(f'option of {kind}:', name, known)} {advice}")
        if name in given or (position and not keyword):
            raise InputError(advice)
        try:
            given[name] = parse_constant(keyword[2] if keyword else argument)
        except InputError:
            raise InputError(f"{advice} Give numbers in the model's units, or parameters.") from None
    if "amount" not in given or (kind == "infusion" and "over" not in given):
        raise InputError(advice)
    if "every" in given:
        given.setdefault("count", math.inf)
    elif given.get("count", 1.0) != 1:
        raise InputError(f"'{text.strip()}' repeats, so it needs an interval. Add one, as in every=12.")
    dose = Dose(**given)
    dose.check(kind == "infusion", "every" in given)
    return dose


def parse_constant(text: str) -> Formula:
    """A number, or a formula of parameters."""
    try:
        return float(text)
    except ValueError:
        formula = parse_formula(text)
    if TIME in parts(formula) or "t" in symbols(formula):
        raise InputError(f"'{text.strip()}' changes with time. Write such a signal as formula(...).")
    return as_number(formula)


def as_number(formula: Formula) -> Formula:
    """The value of a formula that has no names, or else the formula."""
    return formula if symbols(formula) or TIME in parts(formula) else float(evaluate(formula))


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """The parts of text between the separators that no bracket encloses."""
    pieces, depth = [""], 0
    for character in text:
        depth += {"(": 1, ")": -1}.get(character, 0)
        if character == separator and not depth:
            pieces.append("")
        else:
            pieces[-1] += character
    return pieces

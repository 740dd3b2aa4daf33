"""Multi-valued species as Boolean ones: X with levels 0 to m becomes X_1 to X_m, for "at least k"."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from netuq import limits
from netuq.model.logic.expression import FALSE, TRUE, Expression, Operator, combined, negated, simplified
from netuq.model.logic.parts import LEVEL_OF, Species

RELATIONS: dict[str, Callable[[float, float], bool]] = {
    "eq": operator.eq,
    "neq": operator.ne,
    "lt": operator.lt,
    "leq": operator.le,
    "gt": operator.gt,
    "geq": operator.ge,
}


class Comparison(NamedTuple):
    """A relation between two sides, each a number or the level of a species."""

    relation: str
    left: str | float
    right: str | float

    def asks_for(self) -> tuple[str, int]:
        """A species that is compared with a number, and a level that it must have for that to matter."""
        species, number = (self.left, self.right) if isinstance(self.left, str) else (self.right, self.left)
        if not isinstance(species, str) or isinstance(number, str) or not 0 <= number <= limits.LEVEL:
            return "", 0
        # A > 1 and A <= 1 tell level 2 from those below, and so do 1 < A and 1 >= A.
        above = self.relation in (("gt", "leq") if isinstance(self.left, str) else ("lt", "geq"))
        return species, math.floor(number) + 1 if above else math.ceil(number)


# Postfix logic over comparisons.
Condition = list[Comparison | Operator]


class Levels:
    """The Boolean species that stand for the levels of qualitative ones."""

    def __init__(self, highest: Mapping[str, int]) -> None:
        taken = set(highest)
        self._ids: dict[str, list[str]] = {}
        self._known: dict[Comparison, Expression] = {}
        for species, top in highest.items():
            limits.require_within(f"The highest level of {species}", top, limits.LEVEL)
            ids, joint = [species], "_"
            while top > 1 and taken.intersection(ids):
                ids, joint = [f"{species}{joint}{level}" for level in range(1, top + 1)], joint + "_"
            taken.update(ids)
            self._ids[species] = ids
        self._owners = {id_: species for species, ids in self._ids.items() for id_ in ids}
        self.are_boolean = len(self._owners) == len(self._ids)

    def species(self, species: str, name: str, initial: int) -> list[Species]:
        """The Boolean species of one qualitative species, which start at its initial level."""
        ids = self._ids[species]
        notes = ((LEVEL_OF, species),) if ids[1:] else ()
        return [
            Species(
                id_, f"{name}_{level}" if name and ids[1:] else name, y0=float(initial >= level), notes=notes
            )
            for level, id_ in enumerate(ids, start=1)
        ]

    def ids(self, species: str) -> list[str]:
        """The IDs for at least 1, at least 2, and so on."""
        return self._ids[species]

    def owner(self, id_: str) -> str:
        """The qualitative species behind a Boolean one."""
        return self._owners[id_]

    def logic(self, condition: Condition) -> Expression:
        """A condition on levels, as logic over the Boolean species."""
        tokens: list[str | Operator] = []
        for token in condition:
            if isinstance(token, Operator):
                tokens.append(token)
                continue
            if token not in self._known:
                self._known[token] = simplified(self._compared(token))
            tokens += self._known[token]
        return tuple(tokens)

    def functions(
        self, species: str, terms: Sequence[tuple[int, Expression]], default: int
    ) -> dict[str, Expression]:
        """For each k, when the target level is at least k. The default holds where no term does."""
        functions = {}
        for level, id_ in enumerate(self._ids[species], start=1):
            if default >= level:
                lower = [logic for result, logic in terms if result < level]
                functions[id_] = negated(combined("or", lower))
            else:
                functions[id_] = combined("or", (logic for result, logic in terms if result >= level))
        return functions

    def _compared(self, comparison: Comparison) -> Expression:
        holds, left, right = RELATIONS[comparison.relation], comparison.left, comparison.right
        if not isinstance(left, str):
            return self._where(right, lambda level: holds(left, level))
        if not isinstance(right, str):
            return self._where(left, lambda level: holds(level, right))
        cases = (
            [self._between(right, level, level), self._compared(comparison._replace(right=level))]
            for level in self._range(right)
        )
        return combined("or", (combined("and", case) for case in cases))

    def _where(self, side: str | float, holds: Callable[[float], bool]) -> Expression:
        """When a side's value passes a test."""
        if not isinstance(side, str):
            return TRUE if holds(side) else FALSE
        runs = [list(levels) for passes, levels in groupby(self._range(side), holds) if passes]
        return combined("or", (self._between(side, run[0], run[-1]) for run in runs))

    def _range(self, species: str) -> Iterable[int]:
        return range(len(self._ids[species]) + 1)

    def _between(self, species: str, low: int, high: int) -> Expression:
        ids = self._ids[species]
        reaches = (ids[low - 1],) if low else TRUE
        return combined("and", [reaches, negated((ids[high],)) if high < len(ids) else TRUE])

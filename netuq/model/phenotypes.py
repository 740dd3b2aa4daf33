"""Phenotypes: conditions on the levels of species, such as `CASP3 & !NFkB` or `p53 >= 2`."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.errors import InputError
from netuq.model.base import Model
from netuq.model.logic.expression import Expression, fold
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.rules import RuleParser

_RELATIONS: dict[str, Callable[[Any, float], Any]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_COMPARISON = re.compile(rf"({'|'.join(_RELATIONS)})\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)")
# Stands for a comparison while the logic is parsed, since `!` and `+` are operators there.
_MARK = "\0"
# A species that has been switched off nears 0, and never reaches it.
_DECAYED = 1e-6


class _Test(NamedTuple):
    readout: str
    relation: str
    number: float
    # Whether the level is rounded first.
    whole: bool = False


@dataclass(frozen=True)
class Phenotype:
    """Logic over `tests`, each of which compares one readout with a number."""

    logic: Expression
    tests: Mapping[str, _Test]

    @classmethod
    def parse(cls, text: str, model: Model) -> Phenotype:
        """A bare name means that a species is above half of its ymax, or a gene at level 1 or more."""
        comparisons = _COMPARISON.findall(text)
        numbers = iter(range(len(comparisons)))
        marked = _COMPARISON.sub(lambda _: f"{_MARK}{next(numbers)}", text.replace(_MARK, ""))
        logic = (text.strip(),) if text.strip() in model.species_ids else RuleParser().expression(marked)
        tests = {}
        for token in logic:
            if isinstance(token, str):
                name, _, at = token.partition(_MARK)
                if at and not at.isdecimal():
                    raise InputError(f"Put '&' or '|' after the comparison of {name.strip()}.")
                tests[token] = _test(model, model.readout(name.strip()), comparisons[int(at)] if at else None)
        return cls(logic, tests)

    def holds(self, levels: Mapping[str, NDArray[np.float64]]) -> NDArray[np.bool_]:
        """For each sample of the levels."""

        def passes(token: str) -> Any:
            readout, relation, number, whole = self.tests[token]
            return _RELATIONS[relation](levels[readout].round() if whole else levels[readout], number)

        def combine(kind: str, operands: list[Any]) -> Any:
            return reduce(np.logical_and if kind == "and" else np.logical_or, operands, kind == "and")

        return np.asarray(fold(self.logic, passes, np.logical_not, combine))


def _test(model: Model, readout: str, comparison: tuple[str, str] | None) -> _Test:
    exact = comparison is not None and comparison[0] in ("=", "==", "!=")
    if not isinstance(model, LogicNetwork):
        if comparison is None or exact:
            raise InputError(f"A kinetic model has no on and off. Give a threshold, as in '{readout} > 0.5'.")
        return _Test(readout, comparison[0], float(comparison[1]))
    is_gene = bool(model.levels_of(readout))
    top = 1.0 if is_gene else model.species[model.species_index(readout)].ymax or 1.0
    if comparison is None:
        return _Test(readout, ">", top / 2)
    relation, number = comparison[0], float(comparison[1])
    if exact and not number.is_integer():
        raise InputError(f"A level is hardly ever exactly {number:g}. Compare {readout} with '>' or '<'.")
    if is_gene or exact or number == top == 1:
        return _Test(readout, relation, number, number.is_integer())
    return _Test(readout, relation, _DECAYED if number == 0 and relation in (">", "<=") else number)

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
# In a kinetic model, the same as a share of the lowest level at which any species starts.
_TRACE = 1e-9
_Samples = Mapping[str, NDArray[np.float64]]


class _Test(NamedTuple):
    readout: str
    relation: str
    number: float
    # Whether the level is rounded first.
    whole: bool = False
    # Whether the number is half of the species' ymax.
    halfway: bool = False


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

    def holds(self, levels: _Samples, tops: _Samples | None = None) -> NDArray[np.bool_]:
        """For each sample of the levels. `tops` has the ymax of the species for which it varies."""

        def passes(token: str) -> Any:
            readout, relation, number, whole, halfway = self.tests[token]
            if halfway and tops and readout in tops:
                return levels[readout] > np.where(tops[readout], tops[readout], 1) / 2
            return _RELATIONS[relation](levels[readout].round() if whole else levels[readout], number)

        def combine(kind: str, operands: list[Any]) -> Any:
            return reduce(np.logical_and if kind == "and" else np.logical_or, operands, kind == "and")

        return np.asarray(fold(self.logic, passes, np.logical_not, combine))


def _test(model: Model, readout: str, comparison: tuple[str, str] | None) -> _Test:
    exact = comparison is not None and comparison[0] in ("=", "==", "!=")
    if not isinstance(model, LogicNetwork):
        if comparison is None or exact:
            raise InputError(f"A kinetic model has no on and off. Give a threshold, as in '{readout} > 0.5'.")
        relation, starts = comparison[0], getattr(model, "initial_values", {})
        trace = _TRACE * min(filter(None, (abs(starts[id_]) for id_ in model.species_ids)), default=1.0)
        return _Test(
            readout, relation, float(comparison[1]) or (trace if relation in (">", "<=") else -trace)
        )
    is_gene = bool(model.levels_of(readout))
    top = 1.0 if is_gene else model.species[model.species_index(readout)].ymax or 1.0
    if comparison is None:
        return _Test(readout, ">", top / 2, halfway=not is_gene)
    relation, number = comparison[0], float(comparison[1])
    if exact and not number.is_integer():
        raise InputError(f"A level is hardly ever exactly {number:g}. Compare {readout} with '>' or '<'.")
    if is_gene or exact or number == top == 1:
        return _Test(readout, relation, number, number.is_integer())
    return _Test(readout, relation, _DECAYED if number == 0 and relation in (">", "<=") else number)

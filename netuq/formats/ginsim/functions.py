"""A GINsim node's target level, from its logical functions and its logical parameters."""

import operator
import re
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from netuq.errors import InputError, unknown
from netuq.formats.ginsim.elements import level_of
from netuq.formats.qual.dips import nested, without_dips
from netuq.formats.qual.levels import Comparison, Levels
from netuq.model.logic.expression import Connective, Expression, combined, fold
from netuq.model.logic.implicants import axes, prime_implicants
from netuq.model.logic.rules import RuleParser


class Regulator(NamedTuple):
    """A source, and the threshold of each of its interactions with one node, by the interaction's ID.

    An interaction is active from its threshold up to the next. So a source is in one of a few states: 0 where
    none is active, and k where the kth is.
    """

    source: str
    interactions: dict[str, int]

    @property
    def thresholds(self) -> list[int]:
        """From the lowest."""
        return sorted(set(self.interactions.values()))

    def logic(self, states: slice, levels: Levels) -> Expression:
        """When the source is in one of those states."""
        thresholds, bounds = self.thresholds, []
        if states.start > 0:
            bounds.append(Comparison("geq", self.source, thresholds[states.start - 1]))
        if states.stop <= len(thresholds):
            bounds.append(Comparison("lt", self.source, thresholds[states.stop - 1]))
        return combined("and", (levels.logic([bound]) for bound in bounds))


def functions_of(node: Element, regulators: Sequence[Regulator], levels: Levels) -> dict[str, Expression]:
    """The function of each of the node's Boolean species. A parameter overrides the functions in its case."""
    target, operands = node.get("id", ""), _operands(regulators)
    parser = RuleParser(operands)
    written = [
        (level_of(value, "val"), parser.expression(text))
        for value in node.findall("value")
        for term in value.findall("exp")
        if (text := term.get("str", "").strip())
    ]
    parameters = _parameters(node, regulators)
    top = len(levels.ids(target))
    if (level := max([*parameters.values(), *(level for level, _ in written)], default=0)) > top:
        raise InputError(f"It takes the level {level}, which is above its maxvalue of {top}.")
    if parameters:
        table = _table(written, regulators, operands)
        if any(table[case] != level for case, level in parameters.items()):
            for case, level in parameters.items():
                table[case] = level
            steps = enumerate(levels.ids(target), start=1)
            return nested({id_: _logic_of(table >= level, regulators, levels) for level, id_ in steps})
    meanings = {name: regulators[at].logic(states, levels) for name, (at, states) in operands.items()}
    terms = [
        (level, tuple(part for token in term for part in meanings.get(token, (token,))))  # type: ignore[arg-type]
        for level, term in written
    ]
    return without_dips(levels.functions(target, terms, default=0), levels)


def _operands(regulators: Sequence[Regulator]) -> dict[str, tuple[int, slice]]:
    """By name, a regulator's position and states. `A:2` is A's interaction with the threshold 2."""
    operands = {}
    for at, regulator in enumerate(regulators):
        operands[regulator.source] = at, slice(1, len(regulator.thresholds) + 1)
        for state, threshold in enumerate(regulator.thresholds, start=1):
            for name in (f"{regulator.source}:{threshold}", f"{regulator.source}#{state}"):
                operands[name] = at, slice(state, state + 1)
    return operands


def _parameters(node: Element, regulators: Sequence[Regulator]) -> dict[tuple[int, ...], int]:
    """The level for each case that has a parameter: a state of every regulator."""
    states = {
        id_: (at, regulator.thresholds.index(threshold) + 1)
        for at, regulator in enumerate(regulators)
        for id_, threshold in regulator.interactions.items()
    }
    # GINsim also takes the ID of a plain edge with its threshold behind it.
    for regulator in regulators:
        for id_, threshold in regulator.interactions.items():
            states.setdefault(f"{id_}:{threshold}", states[id_])
    basal = level_of(node, "basevalue", 0)
    parameters = {(0,) * len(regulators): basal} if basal else {}
    for parameter in node.findall("parameter"):
        case = [0] * len(regulators)
        for id_ in re.findall(r"\S+", parameter.get("idActiveInteractions", "")):
            if id_ not in states:
                raise unknown("interaction", id_, states)
            at, state = states[id_]
            case[at] = state
        parameters[tuple(case)] = level_of(parameter, "val")
    return parameters


def _table(
    written: list[tuple[int, Expression]],
    regulators: Sequence[Regulator],
    operands: dict[str, tuple[int, slice]],
) -> Any:
    """The level that the functions give in each case."""
    sizes = [len(regulator.thresholds) + 1 for regulator in regulators]
    states = axes(sizes)

    def holds(name: str) -> Any:
        at, wanted = operands[name]
        return (wanted.start <= states[at]) & (states[at] < wanted.stop)

    def combine(kind: Connective, values: list[Any]) -> Any:
        return reduce(operator.and_ if kind == "and" else operator.or_, values, np.bool_(kind == "and"))

    table = np.zeros(sizes, dtype=np.int8)
    for level, term in written:
        np.maximum(table, np.where(fold(term, holds, np.logical_not, combine), level, 0), out=table)
    return table


def _logic_of(table: Any, regulators: Sequence[Regulator], levels: Levels) -> Expression:
    terms = (
        combined(
            "and",
            (regulator.logic(states, levels) for regulator, states in zip(regulators, box, strict=True)),
        )
        for box in prime_implicants(np.asarray(table))
    )
    return combined("or", terms)

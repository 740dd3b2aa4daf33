"""The values that a signal's own parameters may take, which follow from where they stand in it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.maths import Formula
from netuq.model.parameters import Kind, Parameter, Range
from netuq.model.signals import Dosing, Parameterised

_OF_A_DOSE = {"over": Range(0, open=True), "every": Range(0, open=True)}


def own_parameters(model: Model, *conditions: Condition) -> tuple[Parameter, ...]:
    """The parameters that only the signals and doses have, which can be varied as the model's own can."""
    names = model.lacking(dict.fromkeys(name for each in conditions for name in each.signal_parameters))
    values = {name: value for each in conditions for name, value in each.constants.items()}
    return tuple(
        Parameter(name, Kind.PARAMETER, -1, values.get(name, math.nan), _range(model, conditions, name))
        for name in names
    )


def signal_range(model: Model, condition: Condition, parameter: str) -> Range:
    """The range of a parameter that stands alone as a level, or as a field of a dose."""
    return _range(model, [condition], parameter)


def _range(model: Model, conditions: Iterable[Condition], parameter: str) -> Range:
    arguments = (argument for each in conditions for argument in _bounded_arguments(model, each))
    ranges = [valid for value, valid in arguments if value == parameter]
    low, high = (
        max((r.low for r in ranges), default=Range.low),
        min((r.high for r in ranges), default=Range.high),
    )
    return Range(low, high, any(valid.open for valid in ranges))


def _bounded_arguments(model: Model, condition: Condition) -> Iterator[tuple[Formula, Range]]:
    """Each field of a dose, and each level of a signal that has parameters, with its range."""
    for name, signal in condition:
        if isinstance(signal, Dosing):
            for dose in signal.doses:
                yield from ((value, _OF_A_DOSE.get(f, Range(0))) for f, value in dose._asdict().items())
        elif isinstance(signal, Parameterised):
            yield from ((level, model.signal_target(name).range) for level in signal.levels)

"""What a knockdown, a dose or a scaled parameter does to a run."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import ANTAGONIST_KINDS, REACTION_KINDS, Kind, Parameter


@dataclass(frozen=True)
class Perturbation:
    """Assignments, and parameters that are each multiplied by a factor, whatever value a sample gives them.

    The empty perturbation is the control.
    """

    condition: Condition = field(default_factory=Condition)
    scaled: tuple[tuple[Parameter, float], ...] = ()

    @classmethod
    def scaling(
        cls, model: Model, parameter: Parameter, factor: float, background: Condition, varied: Collection[str]
    ) -> Perturbation:
        """Multiply a parameter wherever it gets its value: in the background, the samples or the model."""
        name = parameter.name
        if not factor:
            return cls(model.resolve({name: 0.0}))
        if name in varied and name not in background.constants:
            return cls(scaled=((parameter, factor),))
        return cls(model.resolve({name: factor * background.constants.get(name, parameter.value)}))

    def __add__(self, other: Perturbation) -> Perturbation:
        return Perturbation(self.condition + other.condition, self.scaled + other.scaled)

    def scale_samples(self, samples: NDArray[np.float64], names: Sequence[str]) -> None:
        """Apply the factors in place, to samples with a row for each of `names`."""
        for parameter, factor in self.scaled:
            row = samples[names.index(parameter.name)]
            row *= factor
            for value in (row.min(), row.max()):
                parameter.range.require(f"Scaled by {factor:g}, a sample of {parameter.name}", value)

    def knockdowns(self, model: Model) -> set[str]:
        """The targets that the assignments lower. A weaker stimulus is no knockdown."""
        found = set()
        for name, value in self.condition.constants.items():
            parameter = model.parameter(name)
            lowered = parameter.kind in (Kind.YMAX, Kind.W) and value < parameter.value
            if parameter.kind in ANTAGONIST_KINDS:
                if value > parameter.value:
                    found.add(target_of(model, parameter))
            elif (lowered or value == 0 != parameter.value) and not is_stimulus(model, parameter):
                found.add(target_of(model, parameter))
        return found


def target_of(model: Model, parameter: Parameter) -> str:
    """What a change to a parameter perturbs: its species in a logic network, or else the parameter itself."""
    if isinstance(model, LogicNetwork) and parameter.kind not in REACTION_KINDS:
        return model.species_of(parameter)
    return parameter.name


def is_stimulus(model: Model, parameter: Parameter) -> bool:
    """Whether a parameter belongs to an input reaction."""
    return (
        isinstance(model, LogicNetwork)
        and parameter.kind in REACTION_KINDS
        and model.reactions[parameter.index].is_input
    )

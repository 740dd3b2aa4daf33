"""What a knockdown, a dose or a scaled parameter does to a run."""

from __future__ import annotations

from dataclasses import dataclass, field

from netuq.model.conditions import Condition
from netuq.model.parameters import Parameter


@dataclass(frozen=True)
class Perturbation:
    """Assignments, and parameters that are each multiplied by a factor, whatever value a sample gives them.

    The empty perturbation is the control.
    """

    condition: Condition = field(default_factory=Condition)
    scaled: tuple[tuple[Parameter, float], ...] = ()

    def __add__(self, other: Perturbation) -> Perturbation:
        return Perturbation(self.condition + other.condition, self.scaled + other.scaled)

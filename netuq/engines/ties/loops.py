"""The feedback loops in which a run can hang on rounding, and how their rates are nudged."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import Job
from netuq.model.base import Model

Screen = Callable[[NDArray[np.float64]], NDArray[np.bool_]]
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Loops(ABC):
    """A model's loops that could magnify a small difference. `states` are their variables, if it has any."""

    states: tuple[str, ...]
    # A level far below which the value of a state does not matter.
    unit = 1.0

    @abstractmethod
    def nudged(self, size: float) -> tuple[Model, dict[str, float]]:
        """The model with each rate of a loop changed by up to this share, and each parameter's factor.

        The factors are for the values that a sample or a condition puts in place of the model's own.
        """

    @abstractmethod
    def screen(self, job: Job) -> Screen:
        """Picks the samples that have a symmetry or may start at rest. Any other could tie only by chance."""


def shares(names: Iterable[str]) -> dict[str, float]:
    """A share of the nudge for each name: well apart, from 0.2 to 1 in size, and the same in any order."""
    ordered = sorted(names)
    spread = 1.6 * (np.arange(1, len(ordered) + 1) * _GOLDEN_RATIO % 1) - 0.8
    return dict(zip(ordered, (spread + np.copysign(0.2, spread)).tolist(), strict=True))

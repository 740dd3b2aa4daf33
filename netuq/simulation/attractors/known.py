"""The attractors that have been found, and when two of them are the same."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.simulation.attractors.flows import Floats, Flow

# Steady states are the same within this measured distance.
_SAME_STATE = 1e-4
# Cycles are the same if their periods, and their ranges as a share of the swing, agree to the first of
# these. The range of one that never repeats is known only to the second.
_SAME_CYCLE, SAME_ERRATIC = 0.02, 0.2


class Attractor(NamedTuple):
    """Each variable's mean, lowest and highest level, a `state` on the attractor, and its period.

    The period is 0 for a steady state, and NaN for an oscillation that does not repeat.
    """

    mean: Floats
    low: Floats
    high: Floats
    state: Floats
    period: float

    @classmethod
    def at_rest(cls, state: Floats) -> Attractor:
        """A steady state."""
        return cls(state, state, state, state, 0.0)

    @classmethod
    def along(cls, course: Floats, period: float) -> Attractor:
        """An oscillation, from evenly spaced readings over whole periods."""
        return cls(course[1:].mean(axis=0), course.min(axis=0), course.max(axis=0), course[-1], period)

    @property
    def is_cycle(self) -> bool:
        """Whether it oscillates."""
        return self.period != 0


class Known:
    """Distinct attractors, numbered as they were added."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.attractors: list[Attractor] = []
        self._cycles: list[int] = []
        # Steady states by a weighted mean of their levels, so that each is compared with only a few.
        self._steady: dict[int, list[tuple[int, Floats]]] = defaultdict(list)
        self._weights = np.random.default_rng(0).dirichlet(np.ones(len(flow.measured(flow.initial))))

    def number(self, attractor: Attractor) -> int | None:
        """Its number, if it is known."""
        if attractor.is_cycle:
            return next((at for at in self._cycles if self._same_cycle(self.attractors[at], attractor)), None)
        point = self.flow.measured(attractor.state)
        near = [entry for step in (-1, 0, 1) for entry in self._steady[self._shelf(point) + step]]
        if not near:
            return None
        numbers, points = zip(*near, strict=True)
        gaps = np.abs(np.array(points) - point).max(axis=1)
        return int(numbers[gaps.argmin()]) if gaps.min() < _SAME_STATE else None

    def add(self, attractor: Attractor) -> int:
        """Its number, whether it was known or not."""
        if (number := self.number(attractor)) is not None:
            return number
        if attractor.is_cycle:
            self._cycles.append(len(self.attractors))
        else:
            point = self.flow.measured(attractor.state)
            self._steady[self._shelf(point)].append((len(self.attractors), point))
        self.attractors.append(attractor)
        return len(self.attractors) - 1

    def bounds(self, attractor: Attractor) -> tuple[Floats, float]:
        """Its measured lowest and highest levels, and the largest swing between them."""
        bounds = self.flow.measured(np.array([attractor.low, attractor.high]))
        return bounds, float((bounds[1] - bounds[0]).max())

    def _shelf(self, point: Floats) -> int:
        return int(point @ self._weights // _SAME_STATE)

    def _same_cycle(self, first: Attractor, second: Attractor) -> bool:
        (bounds, swing), (others, _) = self.bounds(first), self.bounds(second)
        gap = np.abs(bounds - others).max() / swing
        if np.isnan(first.period + second.period):
            return bool(
                gap < (SAME_ERRATIC if np.isnan([first.period, second.period]).all() else _SAME_CYCLE)
            )
        return bool(max(gap, abs(first.period / second.period - 1)) < _SAME_CYCLE)


def packed(attractors: Iterable[Attractor], width: int) -> Floats:
    """A row of numbers for each, as a block's result holds them."""
    return np.reshape([np.hstack(attractor) for attractor in attractors], (-1, 4 * width + 1))


def unpacked(rows: Floats) -> list[Attractor]:
    """The attractors that were `packed`."""
    return [Attractor._make((*row[:-1].reshape(4, -1), float(row[-1]))) for row in rows]


def nearest(points: Floats, targets: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The target nearest to each point, and the largest difference from it in any coordinate."""
    # One matrix product, since a tree is no help in a hundred dimensions.
    chosen = ((targets**2).sum(axis=1) - 2 * points @ targets.T).argmin(axis=1)
    return chosen, np.abs(points - targets[chosen]).max(axis=1)

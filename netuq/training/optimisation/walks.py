"""Follows profile likelihoods outwards from the best fit, many side by side (Raue et al. 2009)."""

from __future__ import annotations

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from netuq.runtime.blocks import Arrays, block_generator
from netuq.training.optimisation.descent import Surface, descend
from netuq.training.optimisation.steps import Floats

# Heights are square roots of twice the fall in log-likelihood, in which a normal profile is a straight line.
_RISE = 0.4
_PRECISION = 1e-3
_LEAST_STEPS, _MOST_STEPS = 12, 150
_SECOND_OPINIONS = 6
_GAIN = 1e-3


class Ending(IntEnum):
    """How one side of a profile ended: at its limit, at the bound, or where it could not be followed."""

    LIMIT, BOUND, LOST = range(3)


class Side(NamedTuple):
    """The position of a parameter, and -1 for its lower side or 1 for its upper."""

    parameter: int
    direction: int


class _Found(NamedTuple):
    point: Floats
    value: float


# Yields starts that share the parameter's value, and is sent the best that they led to.
_Steps = Generator[Floats, _Found, tuple[Ending, float]]


@dataclass(frozen=True)
class Walks:
    """The task that follows some sides. `known` are points of good fit, the best first."""

    surface: Surface
    known: Floats
    known_values: Floats
    curvature: Floats
    fall: float
    seed: int

    def __call__(self, sides: Sequence[Side]) -> Arrays:
        walks = [_Walk(self, side) for side in sides]
        steps = [walk.steps() for walk in walks]
        endings, limits = np.zeros(len(sides), dtype=np.int64), np.zeros(len(sides))
        answers: dict[int, _Found | None] = dict.fromkeys(range(len(sides)))
        while True:
            asked = {}
            for at, answer in answers.items():
                try:
                    asked[at] = steps[at].send(answer) if answer else next(steps[at])
                except StopIteration as stop:
                    endings[at], limits[at] = stop.value
            if not asked:
                break
            owners = np.repeat(list(asked), [len(starts) for starts in asked.values()])
            fixed = np.arange(len(self.curvature)) == np.array([[sides[at].parameter] for at in owners])
            ends = descend(
                self.surface,
                np.vstack(list(asked.values())),
                fixed=fixed,
                gain=_GAIN,
                iterations=300,
                rival=self.known_values[0] - 4 * self.fall,
                contests=owners,
                patience=50,
            )
            best = {at: np.flatnonzero(owners == at)[ends.values[owners == at].argmax()] for at in asked}
            answers = {at: _Found(ends.points[row], ends.values[row]) for at, row in best.items()}
        paths = [
            (side.parameter, found) for side, walk in zip(sides, walks, strict=True) for found in walk.path
        ]
        return {
            "endings": endings,
            "limits": limits,
            "split": np.array([walk.split for walk in walks]),
            "parameters": np.array([parameter for parameter, _ in paths]),
            "points": np.array([found.point for _, found in paths]),
            "values": np.array([found.value for _, found in paths]),
        }


@dataclass
class _Walk:
    """One side of one profile. A `place` is the parameter times the direction, so it always grows."""

    task: Walks
    side: Side
    path: list[_Found] = field(default_factory=list)
    split: bool = False

    def steps(self) -> _Steps:
        """Walk out from the best fit, and then from any known good fit that lies past the limit."""
        task, start = self.task, 0
        places = self.side.direction * task.known[:, self.side.parameter]
        while True:
            self.path.append(_Found(task.known[start], task.known_values[start]))
            ending, place = yield from self._outwards()
            beyond = np.flatnonzero(places > place)
            if ending == Ending.BOUND or not len(beyond):
                return ending, self.side.direction * place
            start, self.split = beyond[0], self.split or ending == Ending.LIMIT

    def _outwards(self) -> _Steps:
        surface, (parameter, direction) = self.task.surface, self.side
        bound = surface.high[parameter] if direction > 0 else -surface.low[parameter]
        longest = (surface.high[parameter] - surface.low[parameter]) / _LEAST_STEPS
        limit, inner = math.sqrt(2 * self.task.fall), self.path[-1]
        # The width of the box keeps a flat direction from making the matrix singular.
        covariance = np.linalg.inv(self.task.curvature + np.diag(12 / (surface.high - surface.low) ** 2))
        slope = direction * covariance[parameter] / covariance[parameter, parameter]
        step = min(_RISE * math.sqrt(abs(covariance[parameter, parameter])), longest)
        short = 1e-4 * min(step, surface.units[parameter])
        for _ in range(_MOST_STEPS):
            place = self._place(inner)
            if place >= bound - 1e-8 * short - 4 * math.ulp(bound):
                return Ending.BOUND, bound
            # Under a wide linear prior, the limit may lie many orders of magnitude below the first step.
            is_log = surface.objective.prior.log[parameter]
            shortest = short if is_log else float(np.clip(1e-4 * abs(place), 1e-8 * short, short))
            step = min(step, bound - place)
            outer = yield self._at(place + step, [inner.point + step * slope, inner.point])
            if not math.isfinite(outer.value) and bound - place <= min(step, short):
                # A rate such as S / (K + S) may be undefined on the bound itself.
                return Ending.BOUND, bound
            rise = self._height(outer) - self._height(inner)
            if rise > 2.5 * _RISE and step > shortest:
                step *= max(0.2, _RISE / rise)
                continue
            if not math.isfinite(outer.value):
                return Ending.LOST, place
            if self._height(outer) > limit:
                inner, outer = yield from self._narrowed(inner, outer, shortest)
                crossing = self._crossing(inner, outer)
                # To stay in a valley that is no longer the best would cut the interval short.
                outer = yield self._second_opinions(outer)
                if self._height(outer) > limit - _PRECISION:
                    self.path.append(outer)
                    further = min(self._place(outer) + step, bound)
                    self.path.append((yield self._at(further, [outer.point + step * slope, outer.point])))
                    return Ending.LIMIT, crossing
            else:
                slope = (outer.point - inner.point) / step
                step = min(step * _RISE / max(abs(rise), _RISE / 2.5), longest)
            inner = outer
            self.path.append(inner)
        return Ending.LOST, self._place(inner)

    def _narrowed(
        self, inner: _Found, outer: _Found, shortest: float
    ) -> Generator[Floats, _Found, tuple[_Found, _Found]]:
        """Points on either side of the limit, of which the outer is very near it."""
        limit = math.sqrt(2 * self.task.fall)
        for attempt in range(20):
            width = self._place(outer) - self._place(inner)
            if self._height(outer) - limit < 4 * _PRECISION or width < shortest:
                break
            aimed = (limit + 2 * _PRECISION - self._height(inner)) / (
                self._height(outer) - self._height(inner)
            )
            share = 0.5 if attempt % 3 == 2 else aimed
            between = inner.point + share * (outer.point - inner.point)
            found = yield self._at(self._place(inner) + share * width, [between, inner.point])
            if self._height(found) > limit:
                outer = found
            else:
                inner = found
                self.path.append(inner)
        return inner, outer

    def _crossing(self, inner: _Found, outer: _Found) -> float:
        heights, places = zip(*((self._height(end), self._place(end)) for end in (inner, outer)), strict=True)
        return float(np.interp(math.sqrt(2 * self.task.fall), heights, places))

    def _second_opinions(self, found: _Found) -> Floats:
        """Other starts at the same place: known good fits, and the point with loose values drawn again."""
        task = self.task
        generator = block_generator(task.seed, self.side.parameter, self.side.direction + 1, len(self.path))
        low, high = task.surface.low, task.surface.high
        drawn = generator.uniform(low, high, (_SECOND_OPINIONS, len(low)))
        loose = np.diag(task.curvature) * task.surface.units**2 < 1
        redrawn = np.where(loose & (generator.random(drawn.shape) < 0.5), drawn, found.point)
        others = task.known[generator.permutation(len(task.known))[: _SECOND_OPINIONS // 2]]
        return np.unique(
            self._at(self._place(found), [found.point, task.known[0], *others, *redrawn]), axis=0
        )

    def _at(self, place: float, starts: Sequence[Floats]) -> Floats:
        moved = np.array(starts)
        moved[:, self.side.parameter] = self.side.direction * place
        return np.asarray(moved.clip(self.task.surface.low, self.task.surface.high))

    def _place(self, found: _Found) -> float:
        return float(self.side.direction * found.point[self.side.parameter])

    def _height(self, found: _Found) -> float:
        return math.sqrt(2 * max(self.task.known_values[0] - found.value, 0.0))

"""Finds the first time at which the gap of a switch leaves the range that its position allows.

It works on plain lists, since a model has few switches and NumPy's overhead would exceed a solver's step.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

Gaps = list[float]
_TINY = math.ulp(0.0)


class Crossing(NamedTuple):
    """Two times that rounding barely tells apart, and which gaps have left their range by the second."""

    before: float
    after: float
    which: list[int]


def position_of(gap: float, periodic: bool) -> float:
    """The value of `netuq.model.kinetic.switches.position`."""
    if not math.isfinite(gap) and (periodic or math.isnan(gap)):
        return gap
    if periodic:
        return (math.floor(gap) + math.ceil(gap)) / 2
    return math.copysign(1.0, gap) if gap else 0.0


def position_between(before: float, after: float, periodic: bool) -> float:
    """The position at the instant at which one position gives way to another."""
    if before == after or not math.isfinite(before + after):
        return after
    return float(math.floor(max(before, after))) if periodic else 0.0


def allowed(position: float, periodic: bool, slack: float) -> tuple[float, float]:
    """The least and the greatest gap of a position. A gap may stray past them by the `slack`."""
    if not math.isfinite(position):
        low, high = position, position
    elif not periodic:
        low, high = (_TINY, math.inf) if position > 0 else (-math.inf, -_TINY) if position else (0.0, 0.0)
    elif position % 1:
        low, high = math.nextafter(position - 0.5, math.inf), math.nextafter(position + 0.5, -math.inf)
    else:
        low, high = position, position
    return low - slack, high + slack


class Scan:
    """Follows some gaps forward from a time, closely enough to see one that crosses and comes back.

    `gaps_at` gives them at a time. `excursions` has the largest distance of each from the ends of its range.
    """

    def __init__(
        self,
        gaps_at: Callable[[float], Gaps],
        ranges: Sequence[tuple[float, float]],
        start: float,
        gaps: Gaps,
        excursions: Gaps | None = None,
    ) -> None:
        self.gaps_at, self.ranges, self.time, self.gaps = gaps_at, ranges, start, gaps
        self.excursions = excursions or [0.0] * len(gaps)
        self._slopes: Gaps | None = None
        self._reach = 0.0

    def straight_crossing(self, stop: float) -> Crossing | None:
        """The first crossing up to `stop`, of gaps that are straight lines."""
        gaps = self.gaps_at(stop)
        return self._narrowed(stop, gaps) if self.time < stop and self._outside(gaps) else None

    def first_crossing(self, stop: float, most_retries: int) -> Crossing | None:
        """Go on to `stop`, or to a crossing before it. Gaps that are mere noise use up the retries."""
        while self.time < stop:
            reach = max(self._reach or 1e-9 * (stop - self.time), 4 * math.ulp(self.time))
            time = self.time + reach if self.time + reach < stop else stop
            gaps, width = self.gaps_at(time), time - self.time
            growth = self._growth(gaps, width)
            if growth < 1 and most_retries and width > 1e-13 * time:
                self._reach, most_retries = width / 4, most_retries - 1
                continue
            if self._outside(gaps):
                return self._narrowed(time, gaps)
            # A sliver up to `stop` says nothing about the slope.
            if width > 1e-3 * reach:
                self._slopes = [(new - old) / width for new, old in zip(gaps, self.gaps, strict=True)]
                self._reach = max(growth, 2) * width if time < stop else max(reach, growth * width)
            self.time, self.gaps = time, gaps
        return None

    def _growth(self, gaps: Gaps, width: float) -> float:
        """By how much the next stretch may be longer. Below 1 if this one could hide a crossing."""
        growth = 32.0
        for at, slope in enumerate(self._slopes or ()):
            old, new, (low, high) = self.gaps[at], gaps[at], self.ranges[at]
            moved = abs(new - old)
            surprise = abs(new - old - slope * width)
            room = min(old - low, new - low, high - old, high - new)
            if room > self.excursions[at]:
                self.excursions[at] = room
            if surprise > 1e-6 * moved:
                if surprise > 0.25 * room and surprise > 0.25 * moved:
                    return 0.5
                growth = 2.0
        return growth

    def _outside(self, gaps: Gaps) -> list[int]:
        outside = []
        for at, (low, high) in enumerate(self.ranges):
            if not (low <= gaps[at] <= high or (math.isnan(gaps[at]) and math.isnan(low))):
                outside.append(at)
        return outside

    def _narrowed(self, late: float, late_gaps: Gaps) -> Crossing:
        """By the Illinois method, with every fourth trial a bisection, for gaps that rounding makes steps."""
        early, early_gaps, which = self.time, self.gaps, self._outside(late_gaps)
        weight, moved_late = 1.0, None
        for trial in range(400):
            first, last = math.nextafter(early, math.inf), math.nextafter(late, 0)
            if first > last:
                break
            share = 0.5
            if trial % 4 < 3:
                share = min(self._share(at, early_gaps[at], late_gaps[at], weight) for at in which)
            time = min(max(early + share * (late - early), first), last)
            gaps = self.gaps_at(time)
            outside = self._outside(gaps)
            weight = weight * (0.5 if outside else 2.0) if moved_late == bool(outside) else 1.0
            moved_late = bool(outside)
            if outside:
                late, late_gaps, which = time, gaps, outside
            else:
                early, early_gaps = time, gaps
        return Crossing(early, late, which)

    def _share(self, at: int, early: float, late: float, weight: float) -> float:
        """How far between two times a straight gap would leave its range."""
        low, high = self.ranges[at]
        limit = low if late < low else high
        inside, outside = weight * abs(early - limit), abs(late - limit)
        return inside / (inside + outside) if 0 < inside + outside < math.inf else 0.5

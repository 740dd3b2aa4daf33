"""Follows many starts, in rounds of doubling length, until each has reached an attractor.

A start is done as soon as it is close to a known attractor. New steady states come from the starts that have
stopped moving, and new cycles from a few starts that are read finely. Both must withstand a push.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from netuq.simulation.attractors.cycles import returns_of
from netuq.simulation.attractors.flows import Floats, Flow, LogicFlow
from netuq.simulation.attractors.known import SAME_ERRATIC, Attractor, Known, nearest

Labels = NDArray[np.intp]
# What a start is labelled with, in place of an attractor's number. NEUTRAL is an end that a push shifts.
UNSETTLED, FAILED, NEUTRAL = -1, -2, -3

# Measured distances: of a push, of a round's movement at rest, and of a return after a push.
PUSH, _STILL, _RETURNED = 2e-3, 1e-5, 2e-5
_NEAR_STATE = 1e-3
# A single push could by chance miss the one direction in which a rest is not stable.
_PUSHES, _FIRM_PUSH = 3, 0.02
# Shares of a cycle's swing.
_NEAR_ORBIT, _OFF_ORBIT = 0.01, 0.05
# A larger step between readings may have missed the top of a spike.
_SPIKE = 0.05
_FIRST_ROUND_FOR_CYCLES = 2
_EXAMINED, _MOST_EXAMINED, _READINGS = 8, 32, 1025
_RETURNS_WANTED, _RETURNS_IF_ERRATIC = 5, 16
# Turns after which an oscillation may count as erratic, and after which it counts as unsettled.
_TURNS_IF_ERRATIC, _MOST_TURNS = 100, 2000


class Search:
    """The attractors of one flow. They stay known from one call of `follow` to the next."""

    def __init__(self, flow: Flow) -> None:
        self.flow, self.known = flow, Known(flow)
        self._rng = np.random.default_rng(0)
        self._orbits: dict[int, Floats] = {}
        # Oscillations that fill more than one orbit, as independent oscillators do, are known by their range.
        self._by_range: set[int] = set()
        # Cycles among a continuum, as in Lotka and Volterra's model. They are kept only to recognise starts.
        self._neutral: set[int] = set()

    def without_neutral(self, labels: Labels) -> tuple[list[Attractor], Labels]:
        """The known attractors that attract, and these labels as positions among them."""
        kept = [at for at in range(len(self.known.attractors)) if at not in self._neutral]
        positions = np.where(np.isin(labels, kept), np.searchsorted(kept, labels), NEUTRAL)
        return [self.known.attractors[at] for at in kept], np.where(labels < 0, labels, positions)

    def follow(self, starts: Floats) -> Labels:
        """The number of the attractor that each start reaches."""
        flow, labels = self.flow, np.full(len(starts), UNSETTLED)
        pending, states, window, elapsed, turns = np.arange(len(starts)), starts, 0.0, 0.0, 0.0
        lengthen = True
        for round_, span in enumerate(flow.spans(starts)):
            before, (states, proven) = states, flow.carried(states, span)
            elapsed += span
            moved = np.abs(flow.measured(states) - flow.measured(before)).max(axis=1)
            found = np.where(np.isfinite(moved), UNSETTLED, FAILED)
            self._recognise(states, found)
            self._examine_rests(states, found, (proven | (moved < _STILL)) & (found == UNSETTLED))
            if round_ >= _FIRST_ROUND_FOR_CYCLES and (found == UNSETTLED).any():
                window = min(4 * window or math.inf, 4 * span) if lengthen else window
                returns = self._examine_cycles(states, found, window, turns >= _TURNS_IF_ERRATIC)
                turns = 2 * returns * elapsed / window
                lengthen = returns < (_RETURNS_IF_ERRATIC if turns >= _TURNS_IF_ERRATIC else _RETURNS_WANTED)
            labels[pending] = found
            pending, states = pending[found == UNSETTLED], states[found == UNSETTLED]
            if not len(pending) or turns > _MOST_TURNS:
                break
        return labels

    def _recognise(self, states: Floats, found: Labels) -> None:
        """Label the states that are close to a known attractor."""
        attractors, points = self.known.attractors, self.flow.measured(states)
        steady = np.flatnonzero([not attractor.is_cycle for attractor in attractors])
        if len(steady):
            rows = np.flatnonzero(found == UNSETTLED)
            targets = self.flow.measured(np.array([attractors[at].state for at in steady]))
            chosen, gaps = nearest(points[rows], targets)
            found[rows[gaps < _NEAR_STATE]] = steady[chosen[gaps < _NEAR_STATE]]
        for number, orbit in self._orbits.items():
            (low, high), swing = self.known.bounds(attractors[number])
            margin = swing * (SAME_ERRATIC / 4 if np.isnan(attractors[number].period) else _NEAR_ORBIT)
            rows = np.flatnonzero(found == UNSETTLED)
            rows = rows[((points[rows] > low - margin) & (points[rows] < high + margin)).all(axis=1)]
            if number not in self._by_range:
                rows = rows[nearest(points[rows], orbit)[1] < margin]
            found[rows] = number

    def _examine_rests(self, states: Floats, found: Labels, resting: NDArray[np.bool_]) -> None:
        """Label the resting states that are stable, and push those on a saddle off it."""
        flow, rows = self.flow, np.flatnonzero(resting)
        if not len(rows):
            return
        cells = np.round(flow.measured(states[rows]) / _NEAR_STATE).astype(np.int64)
        first_with: dict[bytes, int] = {}
        firsts = [
            first_with.setdefault(cell.tobytes(), row) for cell, row in zip(cells, rows.tolist(), strict=True)
        ]
        examined, groups = np.unique(firsts, return_inverse=True)
        rests = flow.settled(states[examined])
        # The others were only slow.
        arrived = np.flatnonzero(self._distance(rests, states[examined]) < _NEAR_STATE)
        verdicts, saddles = np.full(len(examined), UNSETTLED), np.zeros(len(examined), dtype=bool)
        if len(arrived):
            copies = np.tile(rests[arrived], (_PUSHES, 1))
            gaps = self._distance(flow.settled(flow.pushed(copies, PUSH, self._rng)), copies)
            gaps = gaps.reshape(_PUSHES, -1).max(axis=0)
            verdicts[arrived[gaps < 5 * PUSH]], saddles[arrived] = NEUTRAL, ~(gaps < 5 * PUSH)
            for at in arrived[gaps < _RETURNED]:
                verdicts[at] = self.known.add(Attractor.at_rest(rests[at]))
        found[rows] = verdicts[groups]
        if len(stuck := rows[saddles[groups]]):
            states[stuck] = flow.pushed(states[stuck], PUSH, self._rng)

    def _examine_cycles(self, states: Floats, found: Labels, window: float, late: bool) -> float:
        """Read a few states finely, and more while that finds cycles. Gives their typical returns."""
        waiting, count, counts = found == UNSETTLED, _EXAMINED, []
        while len(rows := np.flatnonzero(waiting & (found == UNSETTLED))[:count]):
            waiting[rows] = False
            for row, course in zip(rows, self.flow.courses(states[rows], window, _READINGS), strict=True):
                if found[row] != UNSETTLED:
                    continue
                returns = returns_of(self.flow.normalised(course))
                counts.append(returns.crossings)
                if np.isnan(returns.period) and not (late and returns.erratic):
                    continue
                found[row] = self._cycle(course, returns.period * window / (_READINGS - 1), window)
                if found[row] == UNSETTLED:
                    states[row] = self.flow.pushed(states[row][None], PUSH, self._rng)[0]
                else:
                    self._recognise(states, found)
            if (found[rows] == UNSETTLED).mean() > 0.5:
                break
            count = _MOST_EXAMINED
        return float(np.median(counts))

    def _cycle(self, course: Floats, period: float, window: float) -> int:
        """The number of the cycle that a course is on, or UNSETTLED if a push leads away from it."""
        flow, attractor = self.flow, Attractor.along(course, period)
        if (number := self.known.number(attractor)) is None and not np.isnan(period):
            course = flow.courses(course[-1:], period, _READINGS)[0]
            attractor = Attractor.along(course, period)
            if _widest_step(flow.normalised(course)) > _SPIKE * np.ptp(flow.normalised(course), axis=0).max():
                attractor = Attractor.along(flow.courses(course[-1:], period, 32 * _READINGS)[0], period)
            number = self.known.number(attractor)
        orbit, swing = flow.measured(course), self.known.bounds(attractor)[1]
        if number is not None:
            if np.median(nearest(orbit[::64], self._orbits[number])[1]) > _OFF_ORBIT * swing:
                self._by_range.add(number)
            return number
        if np.isnan(period):
            self._by_range.add(len(self.known.attractors))
        else:
            later, _ = flow.carried(flow.pushed(course[-1:], PUSH * min(swing, 1), self._rng), 4 * window)
            if not nearest(flow.measured(later), orbit)[1][0] < _OFF_ORBIT * swing + _widest_step(orbit):
                return UNSETTLED
            # A logic network conserves nothing, so only its phases are free, and those make one row.
            if not isinstance(flow, LogicFlow) and self._stays_shifted(attractor, window):
                self._neutral.add(len(self.known.attractors))
        number = self.known.add(attractor)
        self._orbits[number] = orbit
        return number

    def _stays_shifted(self, cycle: Attractor, window: float) -> bool:
        """Whether pushes lead to other cycles close by, and none comes back."""
        flow, (own, swing) = self.flow, self.known.bounds(cycle)
        size, ranges = _FIRM_PUSH * min(swing, 1), []
        states = flow.pushed(np.tile(cycle.state, (_PUSHES, 1)), size, self._rng)
        for _ in range(2):
            states = flow.carried(states, 4 * window)[0]
            orbits = flow.measured(flow.courses(states, cycle.period, _READINGS))
            ranges.append(np.stack([orbits.min(axis=1), orbits.max(axis=1)], axis=1))
        shift, drift = np.abs(ranges[0] - own).max(), np.abs(ranges[1] - ranges[0]).max()
        return bool(size / 20 < shift < 20 * size and drift < shift / 50)

    def _distance(self, first: Floats, second: Floats) -> Floats:
        return np.asarray(np.abs(self.flow.measured(first) - self.flow.measured(second)).max(axis=1))


def _widest_step(orbit: Floats) -> float:
    return float(np.abs(np.diff(orbit, axis=0)).max())

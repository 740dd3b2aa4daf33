"""The features of curves, each of which is a polynomial on every panel. One that does not exist is NaN."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from netuq.engines.readouts.panels import DEGREE, NODES, TO_POWERS, Flags, Floats

Positions = NDArray[np.intp]

_POWERS = np.arange(DEGREE + 1)
_TO_AREA = np.where(_POWERS % 2, 0, 1 / (_POWERS + 1)) @ TO_POWERS
_TO_SLOPE_POWERS = (_POWERS[:, None] * TO_POWERS)[1:]
_TO_SLOPES = np.vander(NODES, DEGREE, increasing=True) @ _TO_SLOPE_POWERS
_SHARES = np.linspace(0, 1, 17)[:, None]
# Two cycles are alike if their lengths, and their highest and lowest levels, agree to this share.
_ALIKE = 0.01
# How often one cycle may rise through its middle.
_MOST_TURNS = 8
# A swing must be so many times the error of its curve to count as an oscillation.
_LEAST_SWING = 30


class Curves:
    """`values` has the axes panel, node and curve. Differences below `error`, by curve, mean nothing.

    A panel that is not `smooth` holds a jump, and one that `closes` ends at a break.
    """

    def __init__(self, edges: Floats, values: Floats, smooth: Flags, closes: Flags, error: Floats) -> None:
        self.edges, self.values, self.smooth, self.closes, self.error = edges, values, smooth, closes, error
        self._widths, self._all = np.diff(edges), np.arange(values.shape[2])

    def feature(self, kind: str) -> Floats:
        """A feature of each curve. A curve that is undefined somewhere has none."""
        return np.where(np.isfinite(self.values).all(axis=(0, 1)), getattr(self, kind), np.nan)

    @property
    def area(self) -> Floats:
        """The integral over time."""
        return np.asarray(self._widths @ (_TO_AREA @ self.values))

    @cached_property
    def peak(self) -> Floats:
        """The highest level."""
        return np.asarray(self._outline[1].max(axis=0))

    @property
    def time_of_peak(self) -> Floats:
        """When the highest level is first reached."""
        flat = self.peak - self._outline[1].min(axis=0) <= self.error
        return np.where(flat, np.nan, self._times(self._peak_rows, self._all))

    @property
    def time_to_half(self) -> Floats:
        """When half of the peak is first crossed, upward or downward."""
        return self._half_crossed(np.zeros_like(self._all))

    @property
    def half_life(self) -> Floats:
        """The time from the peak until the curve has fallen to half of it."""
        return self._half_crossed(self._peak_rows) - self.time_of_peak

    @property
    def period(self) -> Floats:
        """The length of the last full cycle."""
        return self._last_cycle[0]

    @property
    def amplitude(self) -> Floats:
        """Half the distance from trough to peak in the last full cycle."""
        return self._last_cycle[1]

    @cached_property
    def _outline(self) -> tuple[Floats, Floats]:
        """The place on its panel and the level of each node, by node and curve.

        The node nearest to each peak and trough is moved there, so no curve turns between two nodes.
        """
        levels = self.values.copy()
        places = np.broadcast_to(NODES[:, None], levels.shape).copy()
        rising = _TO_SLOPES @ levels > 0
        moves = self.smooth[:, None] & (np.ptp(levels, axis=1) > 0.01 * self.error)
        panel, node, curve = np.nonzero((rising[:, :-1] != rising[:, 1:]) & moves[:, None])
        own = self.values[panel, :, curve].T
        place = _root(_TO_SLOPE_POWERS @ own, NODES[node], NODES[node + 1])
        # The ends of a panel stay where they are.
        nearest = np.clip(node + (2 * place > NODES[node] + NODES[node + 1]), 1, DEGREE - 1)
        places[panel, nearest, curve], levels[panel, nearest, curve] = place, _at(TO_POWERS @ own, place)
        return places.reshape(-1, len(self._all)), levels.reshape(-1, len(self._all))

    def _times(self, rows: Positions, curves: Positions, places: Floats | None = None) -> Floats:
        panels = rows // len(NODES)
        places = self._outline[0][rows, curves] if places is None else places
        return self.edges[panels] + self._widths[panels] * (places + 1) / 2

    @cached_property
    def _peak_rows(self) -> Positions:
        levels = self._outline[1]
        rows = np.arange(len(levels))[:, None]
        near = levels >= self.peak - self.error
        first = near.argmax(axis=0)
        left = ~near & (rows > first)
        last = np.where(left.any(axis=0), left.argmax(axis=0), len(levels)) - 1
        highest = np.where(rows <= last, levels, -np.inf).argmax(axis=0)
        # A plateau peaks where it starts. A curve that saturates goes on rising, unseen, up to a break.
        plateau = np.abs(levels[first, self._all] - levels[last, self._all]) <= 1e-7 * self.error
        at_break = (last % len(NODES) == DEGREE) & self.closes[last // len(NODES)]
        return np.asarray(np.select([plateau & (last - first > 2), at_break], [first, last], highest))

    def _half_crossed(self, since: Positions) -> Floats:
        half, levels = self.peak / 2, self._outline[1]
        above = levels >= half
        crosses = (above[:-1] != above[1:]) & (np.arange(len(levels) - 1)[:, None] >= since)
        # A curve that only creeps up to the half has not crossed it.
        clearly_below = (levels < half - self.error) & (np.arange(len(levels))[:, None] >= since)
        exists = crosses.any(axis=0) & clearly_below.any(axis=0) & (half > self.error)
        return np.where(exists, self._crossings(crosses.argmax(axis=0), self._all, half), np.nan)

    def _crossings(self, rows: Positions, curves: Positions, level: Floats) -> Floats:
        """When some curves cross a level, between some nodes and the next."""
        places, panels = self._outline[0], rows // len(NODES)
        powers = TO_POWERS @ (self.values[panels, :, curves].T - level)
        found = _root(powers, places[rows, curves], places[rows + 1, curves])
        return self._times(rows, curves, np.where(rows % len(NODES) == DEGREE, 1.0, found))

    @cached_property
    def _last_cycle(self) -> tuple[Floats, Floats]:
        levels, (start, stop) = self._outline[1], self.edges[[0, -1]]
        rows = np.arange(len(levels))[:, None]
        late = np.where(self._times(rows, self._all) >= (start + stop) / 2, levels, levels[-1])
        middle = (late.max(axis=0) + late.min(axis=0)) / 2
        curves, before = np.nonzero(((levels[:-1] < middle) & (levels[1:] >= middle)).T)
        times = self._crossings(before, curves, middle[curves])
        counts = np.bincount(curves, minlength=len(middle))
        latest = np.cumsum(counts) - 1
        period, amplitude = np.full((2, len(middle)), np.nan)
        for turns in range(1, _MOST_TURNS + 1):
            open_ = np.flatnonzero(np.isnan(period) & (counts > 2 * turns))
            if not len(open_):
                break
            marks = latest[open_] - turns * np.array([[2], [1], [0]])
            lengths, own = np.diff(times[marks], axis=0), levels[:, open_]
            inside = (rows > before[marks[:2, None]]) & (rows <= before[marks[1:, None]])
            highs = np.where(inside, own, -np.inf).max(axis=1)
            lows = np.where(inside, own, np.inf).min(axis=1)
            swing = highs[1] - lows[1]
            repeats = (
                (np.ptp(lengths, axis=0) < _ALIKE * lengths[1])
                & (np.maximum(np.ptp(highs, axis=0), np.ptp(lows, axis=0)) < _ALIKE * swing)
                & (swing > _LEAST_SWING * self.error[open_])
                & (stop - times[marks[2]] < (1 + _ALIKE) * lengths[1])
            )
            period[open_[repeats]], amplitude[open_[repeats]] = lengths[1, repeats], swing[repeats] / 2
        return period, amplitude


def _at(powers: Floats, places: Floats) -> Floats:
    return np.asarray(np.polynomial.polynomial.polyval(places, powers, tensor=False))


def _root(powers: Floats, low: Floats, high: Floats) -> Floats:
    """Where each polynomial changes its sign between two places. SciPy's elementwise search is far slower."""
    columns = np.arange(len(low))
    for _ in range(2):
        places = low + (high - low) * _SHARES
        values = _at(powers, places)
        changes = (values[:-1] > 0) != (values[1:] > 0)
        # Rounding may hide a root that lies at an end.
        nearer_end = np.where(np.abs(values[0]) < np.abs(values[-1]), 0, len(changes) - 1)
        at = np.where(changes.any(axis=0), changes.argmax(axis=0), nearer_end)
        low, high = places[at, columns], places[at + 1, columns]
    first, second = values[at, columns], values[at + 1, columns]
    return np.asarray(low + (high - low) * np.clip(np.nan_to_num(first / (first - second)), 0, 1))

"""The times at which curves are read for their features: panels, on each of which a curve is a polynomial."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

DEGREE = 8
# Chebyshev's points, on a panel that runs from -1 to 1.
NODES = -np.cos(np.pi * np.arange(DEGREE + 1) / DEGREE)
# From the values at the nodes to the coefficients of powers, and to the last two of Chebyshev's series.
TO_POWERS = np.linalg.inv(np.vander(NODES, increasing=True))
_TO_TAIL = np.linalg.inv(chebyshev.chebvander(NODES, DEGREE))[-2:]
# A curve may jump at a break, so it is read this share of the time before and after.
_ASIDE = 1e-11
# A quick response to a break could be over before the second node. These shares of the panel would show it.
_PROBES = 5.0 ** np.arange(-13, -2)
_TO_PROBES = np.vander(2 * _PROBES - 1, DEGREE + 1, increasing=True) @ TO_POWERS
# A panel this narrow, as a share of its time or of the run, holds a jump and is not split further.
_NARROWEST, _NARROWEST_OF_RUN = 1e-8, 1e-14
_FIRST_PANELS = 4


class Panels:
    """The time from 0 on, cut at `edges`. Among those are the `breaks`, where a curve may jump."""

    def __init__(self, edges: Floats, breaks: Floats) -> None:
        self.edges, self.breaks, self.widths = edges, breaks, np.diff(edges)
        self.narrow = self.widths < _NARROWEST * edges[1:] + _NARROWEST_OF_RUN * edges[-1]
        is_break = np.isin(edges, breaks)
        self.opens, self.closes = is_break[:-1], is_break[1:]
        aside = np.minimum(_ASIDE * edges, 1e-3 * self.widths.min()) * is_break
        starts, stops = (edges + aside)[:-1, None], (edges - aside)[1:, None]
        self.nodes = starts + (stops - starts) * (NODES + 1) / 2
        self.nodes[:, -1] = stops[:, 0]
        self.probes = (starts + (stops - starts) * _PROBES)[self.opens]
        # Solvers cannot tell times apart that differ only by rounding.
        self._probed = (self.probes - starts[self.opens]) > _NARROWEST * starts[self.opens]
        self.probes = np.where(self._probed, self.probes, starts[self.opens])

    def __len__(self) -> int:
        return len(self.widths)

    @classmethod
    def between(cls, breaks: Iterable[float], known: Iterable[float]) -> Panels:
        """Panels from 0 to the last break, which are also cut at some `known` edges."""
        times = np.unique([0.0, *breaks])
        times = times[np.append(np.diff(times) > 4 * _ASIDE * times[1:], True)]
        cuts = np.unique([*np.linspace(0, times[-1], _FIRST_PANELS + 1), *known])
        cuts = cuts[np.append(np.diff(cuts) > _NARROWEST * cuts[1:], True)]
        after = np.clip(np.searchsorted(times, cuts), 1, len(times) - 1)
        apart = np.minimum(cuts - times[after - 1], times[after] - cuts) > 4 * _ASIDE * cuts
        return cls(np.union1d(times, cuts[apart]), times)

    def position(self, time: float) -> int:
        """How many panels lie before a break."""
        return int(np.abs(self.edges - time).argmin())

    def errors(self, at_nodes: Floats, at_probes: Floats) -> Floats:
        """How far curves may lie from their polynomials, by panel and curve. There may be fewer panels."""
        errors = np.abs(_TO_TAIL @ at_nodes).sum(axis=1)
        opens = np.flatnonzero(self.opens[: len(at_nodes)])
        misses = np.abs(_TO_PROBES @ at_nodes[opens] - at_probes) * self._probed[: len(opens), :, None]
        errors[opens] = np.maximum(errors[opens], misses.max(axis=1))
        return np.asarray(errors)

    def split(self, excess: Floats) -> Panels:
        """Finer panels, given each panel's error as a multiple of what is allowed."""
        cuts = [self.edges]
        for at in np.flatnonzero(excess > 1):
            count = 2 if excess[at] < 100 else 4 if excess[at] < 3000 else 8
            shares: Floats = np.arange(1, count) / count
            if self.opens[at] and count > 2:
                shares = np.asarray(2.5 ** -np.arange(1, count))
            cuts.append(self.edges[at] + self.widths[at] * shares)
        return Panels(np.unique(np.concatenate(cuts)), self.breaks)

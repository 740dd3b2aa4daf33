"""Follows the paces of a model through time, so that no smooth pulse hides between two readings."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from netuq.model.maths.paces import HIGHEST, MOST_BEND, finest_step

# libRoadRunner cannot tell shorter steps from none.
_SHORTEST = 1e-14
_SAFETY, _SHRINK, _GROWTH = 0.8, 0.02, 100.0


class Pacer:
    """Strides from one reading of some paces to the next. `reach` is how long the next stride may be.

    A full stride is one over which a pace bends as much as it may.
    """

    def __init__(
        self, paces_at: Callable[[float], list[float]], are_phases: Sequence[bool], start: float, end: float
    ) -> None:
        self._paces_at, self._are_phases, self._end = paces_at, are_phases, end
        self._time, self._paces, self._slopes = start, paces_at(start), [0.0] * len(are_phases)
        self.reach = max(1e-9 * end, _SHORTEST)

    def advance(self, stop: float, most_strides: float) -> float:
        """Go to `stop`, or as far as so many full strides lead. Returns the time reached."""
        strides = 0.0
        while self._time < stop and strides < most_strides:
            strides += self._stride(min(self._time + self.reach, stop))
        return self._time

    def _stride(self, time: float) -> float:
        """Go to a time unless that is too far, and return the share of a full stride that this took."""
        paces, width, worst, slopes = self._paces_at(time), time - self._time, 0.0, []
        for old, new, slope, is_phase in zip(self._paces, paces, self._slopes, self._are_phases, strict=True):
            rise = new - old
            if not (is_phase or (abs(new) < HIGHEST and abs(old) < HIGHEST)):
                rise = min(max(new, -HIGHEST), HIGHEST) - min(max(old, -HIGHEST), HIGHEST)
            bend = rise * rise / MOST_BEND if is_phase else abs(rise - slope * width)
            if bend > worst:
                worst = bend
            slopes.append(0.0 if math.isnan(rise) else rise / width)
        share, finest = math.sqrt(worst / MOST_BEND), max(finest_step(time, self._end), _SHORTEST)
        reach = width * (max(_SAFETY / share, _SHRINK) if share * _GROWTH > 1 else _GROWTH)
        # A sliver up to a stop says little about the next stride.
        self.reach = max(reach, finest, self.reach if share * _GROWTH <= 1 else 0.0)
        if share > 1 and width > 2 * finest:
            return 0.0
        self._time, self._paces, self._slopes = time, paces, slopes
        return min(share, 1.0)

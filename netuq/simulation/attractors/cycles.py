"""Recognises a cycle in a time course, by its returns to a section through it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.simulation.attractors.flows import Floats

# A smaller swing, as a share of a variable's size, could be the solver's noise.
_LEAST_SWING = 1e-4
# Shares of the swing: a return closes the cycle within the first, and is erratic beyond the second.
_CLOSED, _ERRATIC = 1e-3, 0.05
_DISTINCT, _ERRATIC_RETURNS = 3, 8
_SECTION_VARIABLES, _SECTION_LEVELS = 3, (0.1, 0.3, 0.5, 0.7, 0.9)


class Returns(NamedTuple):
    """How often a course crossed its section, and its period in readings, which is NaN unless it repeats.

    It is `erratic` if it keeps its range and does not repeat, as with chaos or two unrelated rhythms.
    """

    crossings: int
    period: float = np.nan
    erratic: bool = False


def returns_of(course: Floats) -> Returns:
    """Examine evenly spaced readings that are `normalised`, with a row per time."""
    swings = np.ptp(course, axis=0)
    swing = swings.max()
    if not swing > _LEAST_SWING:
        return Returns(0)
    signal, before = _section(course, swings)
    if len(before) < 3:
        return Returns(len(before))
    around, slopes = before[:, None] + np.arange(-1, 3), signal[before + 1] - signal[before]
    fractions = -signal[before] / slopes
    for _ in range(4):
        fractions = np.clip(fractions - (_cubic(fractions) * signal[around]).sum(axis=1) / slopes, 0, 1)
    times, states = before + fractions, np.einsum("ck,ckn->cn", _cubic(fractions), course[around])
    gaps = np.abs(states - states[-1]).max(axis=1)[::-1] / swing
    for turns in range(1, (len(before) + 1) // 2):
        # Every lap must close, and no part of one nearly so, or a slow spiral would pass for a cycle.
        laps = gaps[turns::turns]
        if laps.max() < _CLOSED and (gaps[1:turns] > _DISTINCT * _CLOSED).all():
            return Returns(len(before), (times[-1] - times[-1 - turns * len(laps)]) / len(laps))
    early, late = (np.ptp(half, axis=0) for half in np.array_split(course, 2))
    keeps_range = np.abs(early - late).max() < 2 * _ERRATIC * swing
    jumps = np.abs(np.diff(states, axis=0)).max() > _ERRATIC * swing or np.ptp(np.diff(gaps)) > _CLOSED
    return Returns(len(before), erratic=bool(len(before) >= _ERRATIC_RETURNS and keeps_range and jumps))


def _section(course: Floats, swings: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """A variable less a level, and the readings after which that rises through 0.

    It is chosen so that the crossings lie in a slow phase, where interpolation is good.
    """
    bends = np.abs(np.diff(course, 2, axis=0)).max(axis=1)
    sections = []
    for column in np.argsort(-swings)[:_SECTION_VARIABLES]:
        for level in _SECTION_LEVELS if swings[column] > 0.2 * swings.max() else ():
            signal = course[:, column] - course[:, column].min() - level * swings[column]
            before = 1 + np.flatnonzero((signal[1:-2] < 0) & (signal[2:-1] >= 0))
            errors = (bends[before - 1] + bends[before]) / (signal[before + 1] - signal[before])
            sections.append((errors.max() if len(before) >= 3 else np.inf, -len(before), signal, before))
    return min(sections, key=lambda section: section[:2])[2:]


def _cubic(t: Floats) -> Floats:
    """Lagrange's weights of the readings at -1, 0, 1 and 2, for each fraction of a step."""
    weights = (
        -t * (t - 1) * (t - 2),
        3 * (t + 1) * (t - 1) * (t - 2),
        -3 * (t + 1) * t * (t - 2),
        t * (t * t - 1),
    )
    return np.column_stack(weights) / 6

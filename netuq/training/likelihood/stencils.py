"""Where a point is nudged to find derivatives, and the difference quotients that follow."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from netuq.sampling.metropolis import Floats
from netuq.training.problem.priors import HIGH, LOW, Prior


class Stencil(NamedTuple):
    """Each parameter is nudged by a `share` of its value, once or, for the `second_order`, twice.

    A value near 0 counts as `least` times its prior's `magnitudes`. A nudge is too long if it moves a
    prediction by more than `largest_change` times its size and its noise together.
    """

    share: float
    least: float
    second_order: bool
    largest_change: float = math.inf


# On shared steps only rounding limits the nudge. Otherwise it must stand well above the solver's error.
ON_SHARED_STEPS = Stencil(3e-7, 1e-3, second_order=False, largest_change=1e-4)
PRECISE_ON_SHARED_STEPS = Stencil(1e-6, 1e-3, second_order=True, largest_change=1e-3)
ON_OWN_STEPS = Stencil(1e-3, 1e-2, second_order=True)


def nudged(stencil: Stencil, prior: Prior, points: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Copies of each point that stay within its bounds, of which the first is the point itself.

    Also returns a function from values with the axes point, copy and row to their slopes, with the axes
    point, parameter and row. A gate's switch is not nudged, and has the slope 0.
    """
    low, high, count = prior.table[:, LOW], prior.table[:, HIGH], points.shape[1]
    scale = np.where(prior.log, 1.0, np.maximum(np.abs(points), stencil.least * prior.magnitudes))
    size = np.copysign(np.minimum(abs(stencil.share) * scale, 0.25 * (high - low)), stencil.share)
    first = np.where((points + 2 * size > high) | (points + 2 * size < low), -size, size)
    nudges = [first]
    if stencil.second_order:
        nudges.append(np.where((points - first < low) | (points - first > high), 2 * first, -first))
    copies = np.repeat(points[:, None], 1 + len(nudges) * count, axis=1)
    free = np.flatnonzero(~prior.switch)
    for at, nudge in enumerate(nudges):
        copies[:, 1 + at * count + free, free] += nudge[:, free]
    a, b = nudges[0][:, :, None], nudges[-1][:, :, None]

    def slopes(values: Floats) -> Floats:
        changes = values[:, 1:] - values[:, :1]
        if not stencil.second_order:
            changes *= 1 / a
            return changes
        # The slope at 0 of the parabola through the three values.
        return np.asarray((changes[:, :count] * (b / a) - changes[:, count:] * (a / b)) / (b - a))

    return copies, slopes

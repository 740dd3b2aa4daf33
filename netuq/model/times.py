"""The times at which a simulation is read."""

import math
from collections.abc import Sequence
from functools import lru_cache
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq import limits
from netuq.errors import InputError, require_count
from netuq.model.base import Model
from netuq.model.logic.network import LogicNetwork

POINTS = 101
Times = float | Sequence[float] | np.ndarray


def natural_end(model: Model) -> float:
    """20 times a network's largest tau, which shows most responses to their end."""
    if not isinstance(model, LogicNetwork):
        raise InputError("A kinetic model does not say how long it should run. Give the end time, `until`.")
    return 20 * max(model.free_taus.values(), default=1.0)


@lru_cache(maxsize=4, typed=True)
def even_times(until: float, points: int) -> NDArray[np.float64]:
    """That many times from 0 to `until`. The array is shared, so it cannot be written to."""
    require_count("points", points, 2)
    limits.require_within("The number of points", points, limits.TIME_POINTS)
    if not (isinstance(until, Real) and 0 < until < math.inf):
        raise InputError(f"until must be a finite time above 0, not {until!r}.")
    # Dividing last makes the fourth of 11 times to 1 exactly 0.3, where a pulse may start.
    times = np.append(np.arange(points - 1) * float(until) / (points - 1), until)
    times.flags.writeable = False
    return times


def given_times(times: ArrayLike) -> NDArray[np.float64]:
    """A user's list of times, as an array of its own."""
    try:
        grid = np.array(times, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        grid = np.array([math.nan])
    if grid.ndim != 1 or not np.isfinite(grid).all():
        raise InputError("times must be a list of finite numbers.")
    limits.require_within("The number of times", len(grid), limits.TIME_POINTS)
    return grid

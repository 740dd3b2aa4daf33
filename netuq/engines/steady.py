"""When a kinetic model has reached its steady state. Both engines judge by this module alone.

A run is looked at, at times that quadruple. It has settled at the first of them, from the third on, at which
every variable `has_settled`, provided that nothing switched and no event fired since the time before, and
that no switch is known to lie ahead. It is unsettled after the last.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

# So many of the `check_times` only record the state, for the later ones to compare with.
RECORDED_ONLY = 2
# A kinetic model states no time scale. One that reads the time may still have something in store.
_EARLIEST, _EARLIEST_WITH_CLOCK = 1e3, 1e7
_CHECKS = 25


def check_times(start: float, reads_time: bool) -> NDArray[np.float64]:
    """When to look at a run that has no output and no change of a signal after `start`."""
    earliest = _EARLIEST_WITH_CLOCK if reads_time else _EARLIEST
    return max(2 * start, earliest / 4**RECORDED_ONLY) * 4.0 ** np.arange(_CHECKS)


def has_settled(now: Any, previous: Any, before_previous: Any, peak: Any) -> Any:
    """Whether a variable is at rest, from its values at three check times and the largest size that it had.

    No other variable has a say. Takes numbers or arrays, and Numba can compile it.
    """
    moved, moved_before = now - previous, previous - before_previous
    # The peak is the scale of a variable that decays to 0.
    hardly_moved = abs(moved) <= 1e-7 * abs(now) + 1e-12 * peak
    # A very slow process goes four times as far in four times the time, which rounding noise does not.
    no_drift = (abs(moved - 4 * moved_before) >= 0.01 * abs(moved)) | (abs(moved) <= 1e-14 * abs(now))
    return hardly_moved & no_drift

"""Time courses and attractors of a system: when to integrate, when to prove, and when to give up."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import SETTLE_WITHIN_TAUS, SETTLED_BELOW, Status
from netuq.engines.logic.enclosure import enclose
from netuq.engines.logic.instructions import Floats
from netuq.engines.logic.integrator import (
    DISTANCE,
    HIGHEST,
    REBOUND,
    RESIDUAL,
    TIME,
    Readings,
    Trajectories,
    advance,
)
from netuq.engines.logic.protocols import Protocols
from netuq.engines.logic.system import System

# Values with a row per case, and a status per case.
Solved = tuple[Floats, NDArray[np.int8]]
# In place of `Status.OK`: the steady state follows from the initial state, whatever the time constants.
FORCED = -1

# Of a step's estimated error, which has order 7. Times within a step are about that exact.
_COURSE_TOLERANCE = 1e-6
# A handful of time courses cost next to nothing, so they are made finer.
_FEW_CASES, _FINE_TOLERANCE = 64, 1e-8
# The way to an attractor uses only the ends of steps, whose error has order 12.
_TRANSIENT_TOLERANCE = 2e-5
# A run that comes close to rest and then leaves has passed a saddle, which magnifies every earlier error.
# It is made again with errors near rounding, so that a symmetric toggle stays on its saddle as the ODE does.
_SADDLE_REBOUND = 10.0
_SADDLE_TOLERANCE = 1e-11
# Times, in units of the largest tau, at which a proof is tried and an oscillation looked for.
_PAUSES = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, SETTLE_WITHIN_TAUS)
_FIRST_VERDICT = 256


class Start(NamedTuple):
    """For each case: the system's inputs, initial values, the smallest and largest tau, and any signals."""

    inputs: Floats
    state: Floats
    fastest: Floats
    slowest: Floats
    protocols: Protocols | None = None

    def part(self, cases: NDArray[np.intp]) -> "Start":
        protocols = None if self.protocols is None else self.protocols.part(cases)
        return Start(
            self.inputs[cases], self.state[cases], self.fastest[cases], self.slowest[cases], protocols
        )

    def trajectories(self) -> Trajectories:
        return Trajectories.of(self.inputs, self.state.copy(), 0.05 * self.fastest)


def time_courses(
    system: System, start: Start, fine: bool, times: Floats, species: NDArray[np.intp]
) -> Solved:
    """Some species of each case at these times, with axes case, time and species."""

    def solve(start: Start, trajectories: Trajectories, tolerance: float) -> Solved:
        count = len(start.state)
        readings = Readings(times, species, np.zeros((count, len(times), len(species))))
        # A course that ends at time 0 takes no step.
        readings.out[:, 0] = start.state[:, species]
        if start.protocols is None:
            advance(
                system, trajectories, np.arange(count), times[-1:], tolerance=tolerance, readings=readings
            )
            failed = trajectories.track[:, TIME] < times[-1]
        else:
            failed = start.protocols.follow(system, trajectories, tolerance, readings)
        return readings.out, np.where(failed, Status.FAILED, Status.OK).astype(np.int8)

    return _minding_saddles(
        start, solve, _FINE_TOLERANCE if fine or len(start.state) <= _FEW_CASES else _COURSE_TOLERANCE
    )


def attractors(system: System, start: Start, fine: bool) -> Solved:
    """The steady state that each case reaches from its initial state, with axes case and species.

    A case that is `FORCED` has settled, as has one that is `Status.OK`.
    """
    return _minding_saddles(
        start, partial(_settle, system), _FINE_TOLERANCE if fine else _TRANSIENT_TOLERANCE
    )


def carried(system: System, start: Start, span: float) -> tuple[Floats, NDArray[np.bool_]]:
    """Each case after a time, and whether it is instead at its proven steady state. A failed case is NaN."""
    trajectories, cases = start.trajectories(), np.arange(len(start.state))
    advance(
        system, trajectories, cases, np.array([span]), tolerance=_TRANSIENT_TOLERANCE, rest=SETTLED_BELOW / 2
    )
    failed = (trajectories.track[:, TIME] < span) & ~(trajectories.track[:, RESIDUAL] < SETTLED_BELOW)
    proven = enclose(system, trajectories.inputs, trajectories.state, cases)
    trajectories.state[failed & ~proven] = np.nan
    return np.maximum(trajectories.state, 0), proven


def _minding_saddles(
    start: Start, solve: Callable[[Start, Trajectories, float], Solved], tolerance: float
) -> Solved:
    trajectories = start.trajectories()
    values, status = solve(start, trajectories, tolerance)
    again = np.flatnonzero(trajectories.track[:, REBOUND] > _SADDLE_REBOUND)
    if len(again):
        start = start.part(again)
        values[again], status[again] = solve(start, start.trajectories(), _SADDLE_TOLERANCE)
    return values, status


def _settle(system: System, start: Start, trajectories: Trajectories, tolerance: float) -> Solved:
    state, track = trajectories.state, trajectories.track
    status = np.zeros(len(state), dtype=np.int8)
    if start.protocols is not None:
        failed = start.protocols.follow(system, trajectories, min(tolerance, _COURSE_TOLERANCE))
        status[failed] = Status.FAILED
        track[:, TIME] = 0.0
    pending = np.flatnonzero(status == Status.OK)
    for earlier, pause in zip((0, *_PAUSES), _PAUSES, strict=False):
        proven = enclose(system, trajectories.inputs, state, pending)
        if earlier == 0 and start.protocols is None:
            status[pending[proven]] = FORCED
        pending = pending[~proven]
        if not len(pending):
            break
        before, peak_before, until = state[pending], track[pending, HIGHEST], pause * start.slowest
        advance(system, trajectories, pending, until, tolerance=tolerance, rest=SETTLED_BELOW / 2)
        now = track[pending]
        moving = ~(now[:, RESIDUAL] < SETTLED_BELOW)
        stuck = moving & (now[:, TIME] < until[pending])
        hopeless = np.full(len(pending), pause == SETTLE_WITHIN_TAUS)
        if pause >= _FIRST_VERDICT:
            circling = now[:, DISTANCE] > 10 * np.abs(state[pending] - before).sum(axis=1)
            hopeless |= circling & ~_fades_in_time(peak_before, now[:, HIGHEST], earlier)
        status[pending[moving & hopeless]] = Status.UNSETTLED
        status[pending[stuck]] = Status.FAILED
        pending = pending[moving & ~hopeless & ~stuck]
    return np.maximum(state, 0), status


def _fades_in_time(peak_before: Floats, peak: Floats, begun: float) -> NDArray[np.bool_]:
    """Whether an oscillation would settle by the deadline, even if it faded twice as fast as it has.

    The two peaks are those of the spans that began at `begun / 2` and at `begun`.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = np.log(peak_before / peak) / (begun / 2)
        return np.asarray(2 * rate * (SETTLE_WITHIN_TAUS - begun) > np.log(peak / SETTLED_BELOW))

"""Carries trajectories through time, with a step size for each. A lane that is done takes the next one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.logic.instructions import LANES, TIMES, Floats, execute, fill, load, splat, store
from netuq.engines.logic.radau import KNOT_SCALES, KNOTS, NODES
from netuq.engines.logic.step import Lanes, accept, attempt, set_clock
from netuq.engines.logic.system import AFTER, BEFORE, END, LEVEL, TARGET, System, load_parameters
from netuq.jit.compiling import inlined, kernel
from netuq.jit.simd import Mask, Vector, aligned_rows, any_lane, exp2, log2, maximum, minimum, where

# The columns of `Trajectories.track`: the time reached, the time to reach and the next step; the steps left;
# the residual max |target - y| now, at its lowest, at its highest in this call, and its largest rise from
# near rest; the distance moved in this call; and how many output times have been read.
TIME, UNTIL, STEP, BUDGET, RESIDUAL, LOWEST, HIGHEST, REBOUND, DISTANCE, READ = range(10)
_NEAR_REST = 1e-3
_MOST_STEPS = 20_000
# Taking in new cases costs most of a step, so it waits for this many idle lanes.
_IDLE_LANES = 2


class Trajectories(NamedTuple):
    """Runs under way, with a row per case in each array."""

    inputs: Floats
    state: Floats
    track: Floats

    @classmethod
    def of(cls, inputs: Floats, state: Floats, first_step: Floats) -> "Trajectories":
        track = np.zeros((len(inputs), READ + 1))
        track[:, STEP], track[:, LOWEST] = first_step, np.inf
        return cls(inputs, state, track)


class Readings(NamedTuple):
    """Some species at some times, and where they go: `out` has axes case, time and species."""

    times: Floats
    species: NDArray[np.intp]
    out: Floats


NO_READINGS = Readings(np.empty(0), np.empty(0, dtype=np.intp), np.empty((0, 0, 0)))


def advance(
    system: System,
    trajectories: Trajectories,
    cases: NDArray[np.intp],
    until: Floats,
    *,
    tolerance: float,
    rest: float = 0.0,
    readings: Readings = NO_READINGS,
) -> None:
    """Carry these cases to their time in `until`, or until their residual is below `rest`.

    A case that the solver cannot follow stops short.
    """
    trajectories.track[:, UNTIL] = until
    trajectories.track[:, [BUDGET, HIGHEST, DISTANCE]] = _MOST_STEPS, 0, 0
    track, values = aligned_rows(READ + 1, LANES), aligned_rows(len(readings.species), LANES)
    _advance(system, trajectories, cases, tolerance, rest, readings, Lanes.of(system), track, values)


@kernel
def _advance(
    system: System,
    trajectories: Trajectories,
    cases: NDArray[np.intp],
    tolerance: float,
    rest: float,
    readings: Readings,
    lanes: Lanes,
    track: Floats,
    values: Floats,
) -> None:
    lane_cases, waiting = np.full(LANES, -1), 0
    while True:
        busy = _busy(track, rest)
        store(lanes.spare, 0, where(busy, splat(0.0), 1.0))
        idle = 0
        for lane in range(LANES):
            idle += int(lanes.spare[0, lane])
        if idle == LANES or (idle >= _IDLE_LANES and waiting < len(cases)):
            arrivals = waiting
            for lane in range(LANES):
                if lanes.spare[0, lane]:
                    arriving = cases[waiting] if waiting < len(cases) else -1
                    _exchange(trajectories, lanes, track, lane, lane_cases[lane], arriving)
                    lane_cases[lane] = arriving
                    waiting = min(waiting + 1, len(cases))
            if waiting == arrivals:
                return
            store(
                track, RESIDUAL, _prepare(system, trajectories.inputs, lane_cases, lanes, load(track, TIME))
            )
            continue
        time, wanted, until, residual = (
            load(track, TIME),
            load(track, STEP),
            load(track, UNTIL),
            load(track, RESIDUAL),
        )
        last = time + 1.05 * wanted >= until
        step = where(busy, where(last, until - time, wanted), 0.0)
        # On the way to rest, a long step must not damp a small oscillation that is in truth growing.
        allowed = minimum(maximum(0.03 * residual, 1e-9), tolerance) if rest else splat(tolerance)
        set_clock(system, lanes, time, step)
        error = attempt(system, lanes, step, allowed, residual)
        accepted = busy & (error <= 1.0)
        reached = where(accepted, where(last, until, time + step), time)
        if len(readings.times):
            _read(system, lanes, track, lane_cases, reached, readings, values)
        _note(track, *accept(system, lanes, accepted, step))
        factor = 0.85 * exp2(log2(minimum(maximum(splat(1e-9), error), 1e9)) * (-1.0 / (NODES + 0.5)))
        proposed = step * where(error == error, minimum(maximum(factor, 0.2), 4.0), 0.2)
        store(track, STEP, where(busy, where(accepted & last, maximum(proposed, wanted), proposed), wanted))
        store(track, TIME, reached)


@inlined
def _busy(track: Floats, rest: float) -> Mask:
    time = load(track, TIME)
    able = (time + load(track, STEP) > time) & (load(track, BUDGET) > 0.0)
    return able & (time < load(track, UNTIL)) & (load(track, RESIDUAL) >= rest)


@inlined
def _exchange(
    trajectories: Trajectories, lanes: Lanes, track: Floats, lane: int, leaving: int, arriving: int
) -> None:
    """Take one case out of a lane, and put another in. -1 is none."""
    for own, stored in ((lanes.levels, trajectories.state), (track, trajectories.track)):
        for column in range(len(own)):
            if leaving >= 0:
                stored[leaving, column] = own[column, lane]
            own[column, lane] = stored[arriving, column] if arriving >= 0 else 0.0
    for index in range(len(lanes.trends)):
        lanes.trends[index, 0, lane] = lanes.trends[index, 1, lane] = 0.0


@inlined
def _prepare(
    system: System, inputs: Floats, lane_cases: NDArray[np.intp], lanes: Lanes, time: Vector
) -> Vector:
    """Load the parameters of the cases in the lanes, and find their targets. Returns their residual."""
    species, rows = system.species, lanes.rows
    load_parameters(system, inputs, lane_cases, rows, NODES, NODES)
    set_clock(system, lanes, time, splat(0.0))
    for index in range(len(species)):
        fill(rows, NODES, species[index, LEVEL], load(lanes.levels, index))
        execute(system.program, species[index, AFTER], species[index, END], rows, NODES, TIMES)
    residual = splat(0.0)
    for index in range(len(species)):
        execute(system.program, species[index, BEFORE], species[index, AFTER], rows, NODES, TIMES)
        store(lanes.targets, index, load(rows, species[index, TARGET] * NODES))
        residual = maximum(residual, abs(load(lanes.targets, index) - load(lanes.levels, index)))
    return residual


@inlined
def _note(track: Floats, residual: Vector, distance: Vector) -> None:
    """Keep track of how the lanes are settling."""
    lowest = minimum(load(track, LOWEST), residual)
    store(track, RESIDUAL, residual)
    store(track, LOWEST, lowest)
    store(track, HIGHEST, maximum(load(track, HIGHEST), residual))
    rise = where(lowest < _NEAR_REST, residual / maximum(lowest, 1e-9), 0.0)
    store(track, REBOUND, maximum(load(track, REBOUND), rise))
    store(track, DISTANCE, load(track, DISTANCE) + distance)
    store(track, BUDGET, load(track, BUDGET) - 1.0)


@inlined
def _read(
    system: System,
    lanes: Lanes,
    track: Floats,
    lane_cases: NDArray[np.intp],
    reached: Vector,
    readings: Readings,
    values: Floats,
) -> None:
    """Read the step's polynomial at each of the times that it passed."""
    spare, begun = lanes.spare, load(track, TIME)
    while True:
        for lane in range(LANES):
            at = int(track[READ, lane])
            spare[0, lane] = readings.times[at] if at < len(readings.times) else np.inf
        due = (load(spare, 0) <= reached) & (reached > begun)
        if not any_lane(due):
            return
        fraction = (load(spare, 0) - begun) / (reached - begun)
        for node in range(NODES):
            weight = splat(KNOT_SCALES[node])
            for other in range(NODES + 1):
                if other != node + 1:
                    weight *= fraction - KNOTS[other]
            store(spare, 1 + node, weight)
        for column in range(len(values)):
            level = value = load(lanes.levels, readings.species[column])
            place = system.species[readings.species[column], LEVEL] * NODES
            for node in range(NODES):
                value += load(spare, 1 + node) * (load(lanes.rows, place + node) - level)
            store(values, column, maximum(value, 0.0))
        store(spare, 0, where(due, load(track, READ), -1.0))
        store(track, READ, where(due, load(track, READ) + 1.0, load(track, READ)))
        for lane in range(LANES):
            at = int(spare[0, lane])
            for column in range(len(values) if at >= 0 else 0):
                readings.out[lane_cases[lane], at, column] = values[column, lane]

"""Carries out a schedule: the kernel that feeds runs to the lanes of a model's generated step.

Each lane has its own clock and step size. When its run ends it takes the next one, so a slow sample holds up
no other. Nothing here depends on the model or the width of a vector, so it is compiled once per installation.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from netuq.engines.steady import RECORDED_ONLY, has_settled
from netuq.jit.compiling import inlined, kernel
from netuq.limits import BREAKPOINTS
from netuq.model.kinetic.switches import MOST_EVENTS_AT_AN_INSTANT, SAME_INSTANT
from netuq.model.maths.paces import TOO_NARROW

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# The first rows of the workspace. `NEXT_SWITCH` is the time of the next that is known ahead, and
# `LAST_SWITCH` that of the last jump or event.
TIME, WANTED, STOP, EVENT, TOLERANCE, PEAK, PHASE, NEXT_SWITCH, LAST_SWITCH, _BURST_START, STATE = range(11)
# What a routine leaves in `EVENT` for the driver, unless that is the cause of a failure.
ARRIVED, STUCK, CROSSED, FIRED = 1.0, 2.0, 3.0, 4.0
# The phases of an instant. `MET` is the start of `AT` where a search for a root has ended.
AT, AFTER, MET = 1.0, 2.0, 3.0
# The values of `Status`, and then those of failures whose cause is known.
OK, _UNSETTLED, FAILED = 0.0, 1.0, 2.0
_CHATTERS, _CASCADES, _SWITCHES_TOO_OFTEN, WAITS_TWICE, PILES_UP, BLURRED = 10.0, 11.0, 12.0, 13.0, 14.0, 15.0
CAUSES = {
    _CHATTERS: "it chatters: a switch or an event turns on and off without the time moving on",
    _CASCADES: "its events trigger each other without end",
    _SWITCHES_TOO_OFTEN: f"it switches more than {BREAKPOINTS:,} times",
    BLURRED: TOO_NARROW,
    PILES_UP: "an event fires ever faster, without end",
    WAITS_TWICE: "an event is triggered again while it waits with other values, which needs libRoadRunner",
}
# So many switches within this share of the time are chatter.
_BURST, _BRIEF = 200, 1e-7
# The columns of `Program.runs`: rows of the table, and positions among the stops.
BLOCK, STATUS, EARLIER_STATUS, FIRST_STOP, FIRST_CHECK, END = range(6)
# The columns of `Program.lanes`. The last three count instants, jumps, and the events of this instant.
RUN, GROUP, COLUMN, _NEXT, DEADLINE, _INSTANTS, _JUMPS, _EVENTS = range(8)
LANE_COLUMNS = 8
FREE, IDLE = -1, -2
# `PEAK` is the largest state so far, from which the step takes the model's scale. It starts at about
# one molecule in moles.
_LEAST_PEAK = 1e-24
_SECOND_TOLERANCE = 1e-9
# A step goes all the way to a stop that lies within this many times the wanted size.
REACH = 1.05


class Program(NamedTuple):
    """A schedule in this process, with its own scratch space. One thread uses it at a time.

    `table` has the axes group of samples, row and lane. Each wave makes the `calls` and then the `runs` up to
    its two counts. A call is an address and the start of its `positions`. A stop has a time, the row that
    takes the states (or -1), and the coefficients of the signals from there on. From a run's `FIRST_CHECK`
    on, its stops compare the states with those of the stops before, until they have settled.
    `step` and `update` are the addresses of a `Stepper`'s routines, or 0.
    """

    table: Floats
    work: Floats
    lanes: Integers
    waves: Integers
    calls: Integers
    positions: Integers
    runs: Integers
    stop_times: Floats
    stop_rows: Integers
    coefficients: Floats
    step: int
    update: int
    states: int
    integrated: int
    history: int
    loaded: Integers
    tolerance: float
    most_steps: int


def _typed_call(_context: Any, address: Any, table: Any, positions: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = ir.IntType(8).as_pointer()
        function = builder.inttoptr(arguments[0], ir.FunctionType(ir.VoidType(), [pointer] * 2).as_pointer())
        builder.call(function, [builder.inttoptr(argument, pointer) for argument in arguments[1:]])

    return types.void(types.intp, types.intp, types.intp), generate


call_routine = intrinsic(_typed_call)
_has_settled = inlined(has_settled)
# Numba would compile each helper twice if it first met a counter as the literal 0.
ZERO = cast(int, np.intp(0))


@kernel
def execute(program: Program, wanted: NDArray[np.bool_]) -> int:
    """Fill the table for the first `len(wanted)` samples, integrating the wanted. Counts the steps."""
    run, steps = ZERO, 0
    for wave in range(len(program.waves)):
        make_calls(program, wave, len(wanted))
        steps += _integrate(program, wanted, run, program.waves[wave, 1])
        run = program.waves[wave, 1]
    return steps


@inlined
def make_calls(program: Program, wave: int, samples: int) -> None:
    """Make the calls that come before a wave's runs, for so many samples."""
    table, calls = program.table, program.calls
    for group in range((samples + table.shape[2] - 1) // table.shape[2]):
        start = table.ctypes.data + group * table.strides[0]
        for at in range(program.waves[wave - 1, 0] if wave else 0, program.waves[wave, 0]):
            call_routine(calls[at, 0], start, program.positions.ctypes.data + 8 * calls[at, 1])


@inlined
def _integrate(program: Program, wanted: NDArray[np.bool_], run: int, end: int) -> int:
    work, lanes = program.work, program.lanes
    sample, clock, busy = ZERO, ZERO, len(lanes)
    for lane in range(len(lanes)):
        lanes[lane, RUN], lanes[lane, DEADLINE] = FREE, 0
    while True:
        waiting = False
        for lane in range(len(lanes)):
            if (work[EVENT, lane] == 0 and clock < lanes[lane, DEADLINE]) or lanes[lane, RUN] == IDLE:
                continue
            while lanes[lane, RUN] == FREE or not carry_on(program, lane, clock):
                if run == end:
                    lanes[lane, RUN], work[PHASE, lane] = IDLE, 0.0
                    busy -= 1
                    break
                lanes[lane, RUN] = FREE
                if wanted[sample]:
                    begin(program, lane, run, sample)
                sample += 1
                if sample == len(wanted):
                    run, sample = run + 1, 0
            waiting |= work[PHASE, lane] != 0
        if busy == 0:
            return clock
        call_routine(program.update if waiting else program.step, work.ctypes.data, 0)
        if not waiting:
            clock += 1


@inlined
def begin(program: Program, lane: int, run: int, sample: int) -> None:
    """Give a lane this run of this sample, unless the run that it continues was not OK."""
    table, work, lanes, runs = program.table, program.work, program.lanes, program.runs
    group, column = sample // len(lanes), sample % len(lanes)
    status = table[group, runs[run, EARLIER_STATUS], column]
    table[group, runs[run, STATUS], column] = status
    if status == OK:
        lanes[lane, RUN], lanes[lane, GROUP], lanes[lane, COLUMN] = run, group, column
        work[TOLERANCE, lane] = program.tolerance
        _rewind(program, lane)


@inlined
def _rewind(program: Program, lane: int) -> None:
    work, lanes, run = program.work, program.lanes, program.lanes[lane, RUN]
    group, column, block = lanes[lane, GROUP], lanes[lane, COLUMN], program.runs[run, BLOCK]
    for row in range(len(program.loaded)):
        work[program.loaded[row], lane] = program.table[group, block + row, column]
    lanes[lane, _NEXT] = program.runs[run, FIRST_STOP]
    lanes[lane, _INSTANTS] = lanes[lane, _JUMPS] = 0
    work[TIME, lane], work[EVENT, lane], work[PEAK, lane] = 0.0, ARRIVED, _LEAST_PEAK
    work[NEXT_SWITCH, lane] = 0.0 if program.update else math.inf
    work[PHASE, lane] = work[LAST_SWITCH, lane] = work[_BURST_START, lane] = 0.0


@inlined
def carry_on(program: Program, lane: int, clock: int) -> bool:
    """Record what a lane has reached, and give it its next phase or stop. False if its run has ended."""
    work, lanes = program.work, program.lanes
    # A loose solve can stray into values from which the model blows up, so a failure is tried again.
    if work[EVENT, lane] == STUCK and work[TOLERANCE, lane] > _SECOND_TOLERANCE:
        work[TOLERANCE, lane] = _SECOND_TOLERANCE
        _rewind(program, lane)
    event = work[EVENT, lane]
    if event == 0 or event == STUCK:
        return _end(program, lane, _UNSETTLED if event == 0 and is_settling(program, lane) else FAILED)
    if event > FIRED:
        return _end(program, lane, event)
    if program.update:
        return _pass_instant(program, lane, clock)
    _set_signals(program, lane)
    if not _record(program, lane, clock):
        return False
    _set_out(program, lane, program.stop_times[lanes[lane, _NEXT]])
    return True


@inlined
def _pass_instant(program: Program, lane: int, clock: int) -> bool:
    """`carry_on` for a model that switches. A lane that is left in a phase waits for the `update`."""
    work, lanes = program.work, program.lanes
    time, event, phase = work[TIME, lane], work[EVENT, lane], work[PHASE, lane]
    if event == FIRED:
        lanes[lane, _EVENTS] += 1
        return lanes[lane, _EVENTS] < MOST_EVENTS_AT_AN_INSTANT or _end(program, lane, _CASCADES)
    reached = program.stop_times[lanes[lane, _NEXT]] <= time
    if phase == 0:
        if reached:
            _set_signals(program, lane)
        if event == CROSSED or work[NEXT_SWITCH, lane] <= time or program.coefficients.shape[1]:
            work[PHASE, lane], lanes[lane, _EVENTS] = MET if event == CROSSED else AT, 0
            return True
    if reached and phase != AFTER and not _record(program, lane, clock):
        return False
    if phase == AT:
        work[PHASE, lane] = AFTER
        return True
    if phase == AFTER:
        status, settling = _count_instant(program, lane), is_settling(program, lane)
        if status != OK:
            return _end(program, lane, _UNSETTLED if settling and status != _CHATTERS else status)
        # Where every step ends at a stop, the deadline is met nowhere else.
        if settling and clock >= lanes[lane, DEADLINE]:
            return _end(program, lane, _UNSETTLED)
        if work[LAST_SWITCH, lane] == time and not settling:
            lanes[lane, DEADLINE] = clock + program.most_steps
    stop = program.stop_times[lanes[lane, _NEXT]]
    if abs(work[NEXT_SWITCH, lane] - stop) <= 0.5 * SAME_INSTANT * stop:
        work[NEXT_SWITCH, lane] = stop
    work[PHASE, lane] = work[EVENT, lane] = 0.0
    _set_out(program, lane, min(stop, work[NEXT_SWITCH, lane]))
    return True


@inlined
def is_settling(program: Program, lane: int) -> bool:
    """Whether a lane's next stop is a check for a steady state."""
    return bool(program.lanes[lane, _NEXT] >= program.runs[program.lanes[lane, RUN], FIRST_CHECK])


@inlined
def _set_signals(program: Program, lane: int) -> None:
    for at in range(program.coefficients.shape[1]):
        program.work[STATE + program.states + at, lane] = program.coefficients[program.lanes[lane, _NEXT], at]


@inlined
def _set_out(program: Program, lane: int, stop: float) -> None:
    program.work[STOP, lane] = stop
    if program.work[TIME, lane] == 0:
        program.work[WANTED, lane] = 1e-3 * stop


@inlined
def _end(program: Program, lane: int, status: float) -> bool:
    lanes = program.lanes
    program.table[lanes[lane, GROUP], program.runs[lanes[lane, RUN], STATUS], lanes[lane, COLUMN]] = status
    return False


@inlined
def _count_instant(program: Program, lane: int) -> float:
    """The cause of a failure if the run switches without end."""
    work, lanes = program.work, program.lanes
    lanes[lane, _INSTANTS] += 1
    if lanes[lane, _INSTANTS] % _BURST == 0:
        # Next to time 0, the time gives no scale.
        scale = work[TIME, lane] + _BRIEF * program.stop_times[lanes[lane, _NEXT]]
        if work[TIME, lane] - work[_BURST_START, lane] < _BRIEF * scale:
            return _CHATTERS
        work[_BURST_START, lane] = work[TIME, lane]
    if work[LAST_SWITCH, lane] == work[TIME, lane]:
        lanes[lane, _JUMPS] += 1
    return _SWITCHES_TOO_OFTEN if lanes[lane, _JUMPS] > BREAKPOINTS else OK


@inlined
def _record(program: Program, lane: int, clock: int) -> bool:
    """Write the states at a lane's stop, and turn to the next. False if its run has ended."""
    work, lanes, runs = program.work, program.lanes, program.runs
    run, stop = lanes[lane, RUN], lanes[lane, _NEXT]
    first, checks = program.stop_rows[stop], stop - runs[run, FIRST_CHECK]
    for state in range(program.states if first >= 0 else 0):
        program.table[lanes[lane, GROUP], first + state, lanes[lane, COLUMN]] = work[STATE + state, lane]
    if checks >= 0 and _check(program, lane) and checks >= RECORDED_ONLY:
        return _end(program, lane, OK)
    lanes[lane, _NEXT], lanes[lane, DEADLINE] = stop + 1, clock + program.most_steps
    return stop + 1 < runs[run, END] or _end(program, lane, _UNSETTLED if checks >= 0 else OK)


@inlined
def _check(program: Program, lane: int) -> bool:
    """Whether a lane is at its steady state. Keeps the states for the next checks."""
    work, count, stop = program.work, program.integrated, program.lanes[lane, _NEXT]
    horizon = program.stop_times[program.runs[program.lanes[lane, RUN], END] - 1]
    settled = work[LAST_SWITCH, lane] <= program.stop_times[stop - 1] and work[NEXT_SWITCH, lane] > horizon
    for state in range(count):
        peak = program.history + state
        now, previous, earlier = (
            work[STATE + state, lane],
            work[peak + count, lane],
            work[peak + 2 * count, lane],
        )
        settled &= _has_settled(now, previous, earlier, work[peak, lane])
        work[peak + count, lane], work[peak + 2 * count, lane] = now, previous
    return bool(settled)

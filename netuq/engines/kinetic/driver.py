"""Carries out a schedule: the kernel that feeds runs to the lanes of a model's generated step.

Each lane has its own clock and step size. When its run ends it takes the next one, so a slow sample holds up
no other. Nothing here depends on the model or the width of a vector, so it is compiled once per installation.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from netuq.compiling import inlined, kernel

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# The first rows of the workspace.
TIME, WANTED, STOP, EVENT, TOLERANCE, PEAK, STATE = range(7)
ARRIVED, STUCK = 1.0, 2.0
# The values of `Status`.
_OK, _UNSETTLED, _FAILED = 0.0, 1.0, 2.0
# The columns of `Program.runs`: rows of the table, and positions among the stops.
BLOCK, STATUS, EARLIER_STATUS, FIRST_STOP, FIRST_CHECK, END = range(6)
# The columns of `Program.lanes`.
_RUN, _GROUP, _COLUMN, _NEXT, _DEADLINE = range(5)
LANE_COLUMNS = 5
_FREE, _IDLE = -1, -2
# `PEAK` is the largest state so far, from which the step takes the model's scale. It starts at about
# one molecule in moles.
_LEAST_PEAK = 1e-24
_SECOND_TOLERANCE = 1e-9


class Program(NamedTuple):
    """A schedule in this process, with its own scratch space. One thread uses it at a time.

    `table` has the axes group of samples, row and lane. Each wave makes the `calls` and then the `runs` up to
    its two counts. A call is an address and the start of its `positions`. A stop has a time, the row that
    takes the states (or -1), and the coefficients of the signals on the way there. From a run's `FIRST_CHECK`
    on, its stops compare the states with those of the stop before, until they have settled.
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
    states: int
    breakpoints: int
    loaded: Integers
    tolerance: float
    most_steps: int


def _call_routine(_context: Any, address: Any, table: Any, positions: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = ir.IntType(8).as_pointer()
        function = builder.inttoptr(arguments[0], ir.FunctionType(ir.VoidType(), [pointer] * 2).as_pointer())
        builder.call(function, [builder.inttoptr(argument, pointer) for argument in arguments[1:]])

    return types.void(types.intp, types.intp, types.intp), generate


_call = intrinsic(_call_routine)


@kernel
def execute(program: Program, wanted: NDArray[np.bool_]) -> int:
    """Fill the table for the first `len(wanted)` samples, integrating the wanted. Counts the steps."""
    table, calls = program.table, program.calls
    groups = (len(wanted) + table.shape[2] - 1) // table.shape[2]
    call, run, steps = 0, 0, 0
    for wave in range(len(program.waves)):
        for group in range(groups):
            start = table.ctypes.data + group * table.strides[0]
            for at in range(call, program.waves[wave, 0]):
                _call(calls[at, 0], start, program.positions.ctypes.data + 8 * calls[at, 1])
        steps += _integrate(program, wanted, run, program.waves[wave, 1])
        call, run = program.waves[wave, 0], program.waves[wave, 1]
    return steps


@inlined
def _integrate(program: Program, wanted: NDArray[np.bool_], run: int, end: int) -> int:
    work, lanes = program.work, program.lanes
    sample, clock, busy = 0, 0, len(lanes)
    for lane in range(len(lanes)):
        lanes[lane, _RUN], lanes[lane, _DEADLINE] = _FREE, 0
    while True:
        for lane in range(len(lanes)):
            if (work[EVENT, lane] == 0 and clock < lanes[lane, _DEADLINE]) or lanes[lane, _RUN] == _IDLE:
                continue
            while lanes[lane, _RUN] == _FREE or not _carry_on(program, lane):
                if run == end:
                    lanes[lane, _RUN] = _IDLE
                    busy -= 1
                    break
                lanes[lane, _RUN] = _FREE
                if wanted[sample]:
                    _begin(program, lane, run, sample)
                sample += 1
                if sample == len(wanted):
                    run, sample = run + 1, 0
            lanes[lane, _DEADLINE] = clock + program.most_steps
        if busy == 0:
            return clock
        _call(program.step, work.ctypes.data, 0)
        clock += 1


@inlined
def _begin(program: Program, lane: int, run: int, sample: int) -> None:
    table, work, lanes, runs = program.table, program.work, program.lanes, program.runs
    group, column = sample // len(lanes), sample % len(lanes)
    status = table[group, runs[run, EARLIER_STATUS], column]
    table[group, runs[run, STATUS], column] = status
    if status == _OK:
        lanes[lane, _RUN], lanes[lane, _GROUP], lanes[lane, _COLUMN] = run, group, column
        work[TOLERANCE, lane] = program.tolerance
        _rewind(program, lane)


@inlined
def _rewind(program: Program, lane: int) -> None:
    work, lanes, run = program.work, program.lanes, program.lanes[lane, _RUN]
    group, column, block = lanes[lane, _GROUP], lanes[lane, _COLUMN], program.runs[run, BLOCK]
    for row in range(len(program.loaded)):
        work[program.loaded[row], lane] = program.table[group, block + row, column]
    lanes[lane, _NEXT] = program.runs[run, FIRST_STOP]
    work[TIME, lane], work[EVENT, lane], work[PEAK, lane] = 0.0, ARRIVED, _LEAST_PEAK


@inlined
def _carry_on(program: Program, lane: int) -> bool:
    """Record what a lane has reached, and give it its next stop. False if its run has ended."""
    table, work, lanes, runs = program.table, program.work, program.lanes, program.runs
    # A loose solve can stray into values from which the model blows up, so a failure is tried again.
    if work[EVENT, lane] == STUCK and work[TOLERANCE, lane] > _SECOND_TOLERANCE:
        work[TOLERANCE, lane] = _SECOND_TOLERANCE
        _rewind(program, lane)
    run, group, column, stop = (
        lanes[lane, _RUN],
        lanes[lane, _GROUP],
        lanes[lane, _COLUMN],
        lanes[lane, _NEXT],
    )
    time, breakpoints = work[TIME, lane], STATE + program.states
    if work[EVENT, lane] != ARRIVED:
        wandering = work[EVENT, lane] == 0 and runs[run, FIRST_CHECK] < min(stop + 2, runs[run, END])
        table[group, runs[run, STATUS], column] = _UNSETTLED if wandering else _FAILED
        return False
    switch, last_switch = math.inf, 0.0
    for row in range(breakpoints, breakpoints + program.breakpoints):
        if time < work[row, lane] < switch:
            switch = work[row, lane]
        if last_switch < work[row, lane] < math.inf:
            last_switch = work[row, lane]
    if program.stop_times[stop] <= time:
        first, checking = program.stop_rows[stop], stop >= runs[run, FIRST_CHECK]
        settled = checking and last_switch <= program.stop_times[stop - 1] and _settled(program, lane, first)
        for state in range(program.states if first >= 0 else 0):
            table[group, first + state, column] = work[STATE + state, lane]
        stop += 1
        if settled or stop == runs[run, END]:
            table[group, runs[run, STATUS], column] = _UNSETTLED if checking and not settled else _OK
            return False
        lanes[lane, _NEXT] = stop
    for at in range(program.coefficients.shape[1]):
        work[breakpoints + program.breakpoints + at, lane] = program.coefficients[stop, at]
    work[STOP, lane] = switch if switch < program.stop_times[stop] else program.stop_times[stop]
    if time == 0:
        work[WANTED, lane] = 1e-3 * work[STOP, lane]
    return True


@inlined
def _settled(program: Program, lane: int, earlier: int) -> bool:
    table, work, lanes = program.table, program.work, program.lanes
    group, column, start = lanes[lane, _GROUP], lanes[lane, _COLUMN], program.runs[lanes[lane, _RUN], BLOCK]
    total = 0.0
    for state in range(program.states):
        total += abs(work[STATE + state, lane]) + abs(table[group, start + state, column])
    for state in range(program.states):
        now = work[STATE + state, lane]
        if not abs(now - table[group, earlier + state, column]) <= 1e-7 * abs(now) + 1e-13 * total:
            return False
    return True

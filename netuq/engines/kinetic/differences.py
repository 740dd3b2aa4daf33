"""Solves a point and nudged copies of it on one sequence of steps, so that their differences are smooth.

A solver that chooses its steps anew for each copy adds its own error, divided by the nudge, to a difference
quotient. So here the point itself, the *leader*, is solved first, and the times of its steps are kept as a
*mesh*. Each copy, a *follower*, then steps from one of those times to the next. This is the internal
numerical differentiation of Bock (1981). A follower still finds its own switches and events, which only adds
a tiny step beside the leader's, so the differences include the shift of their times.

A follower that starts a run with the same numbers as its leader is not integrated at all.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from netuq.engines.kinetic.driver import (
    ARRIVED,
    BLOCK,
    COLUMN,
    DEADLINE,
    END,
    EVENT,
    FAILED,
    FIRST_CHECK,
    FIRST_STOP,
    FREE,
    GROUP,
    IDLE,
    LAST_SWITCH,
    OK,
    PHASE,
    REACH,
    RUN,
    STATUS,
    STOP,
    STUCK,
    TIME,
    TOLERANCE,
    WANTED,
    ZERO,
    Floats,
    Integers,
    Program,
    begin,
    call_routine,
    carry_on,
    is_settling,
    make_calls,
)
from netuq.jit.compiling import inlined, kernel, subroutine

# A follower refuses a step of the mesh only if its error is this many times the tolerance.
_SLACK = 100.0
# A leader at rest would take steps too long for followers that are not. So a step is at most the first
# share of the time since the last switch, or the second of the time from that switch to the next stop.
_OF_ELAPSED, _OF_INTERVAL = 0.5, 0.02
_FIRST_CAPACITY = 1000
# The columns of `Meshes.lanes`: the lane's mesh, its place in that, and its leader.
_MESH, _PLACE, _LEADER = range(3)


class Meshes(NamedTuple):
    """Scratch space. `times` has a row for each leader and run, which is filled up to its entry in `lengths`.

    `goals` has, for each lane, where the driver wants it to stop.
    """

    times: Floats
    lengths: Integers
    lanes: Integers
    goals: Floats

    @classmethod
    def of(cls, program: Program, leaders: int, capacity: int = _FIRST_CAPACITY) -> Meshes:
        """Space for so many leaders, with so many steps in a run."""
        rows, lanes = leaders * len(program.runs), len(program.lanes)
        lengths, places = np.zeros(rows, dtype=np.int64), np.zeros((lanes, _LEADER + 1), dtype=np.int64)
        return cls(np.empty((rows, capacity)), lengths, places, np.zeros(lanes))


@kernel
def solve_copies(
    program: Program, meshes: Meshes, inputs: Floats, rows: Integers, outputs: Floats, steps: Integers
) -> int:
    """Put `inputs` into the table's first rows, carry out the program, and copy `rows` to `outputs`.

    Both have the axes point, copy and row, and copy 0 leads. `steps` gains those taken for each point.
    Returns 0, or else the capacity that the meshes lack, and then the outputs are of no use.
    """
    table, width, copies = program.table, program.table.shape[2], inputs.shape[1]
    chunk = len(meshes.lengths) // len(program.runs)
    for first in range(0, len(inputs), chunk):
        leaders = min(chunk, len(inputs) - first)
        for sample in range(leaders * copies):
            copy, point = divmod(sample, leaders)
            group, column = divmod(sample, width)
            for row in range(inputs.shape[2]):
                table[group, row, column] = inputs[first + point, copy, row]
        for wave in range(len(program.waves)):
            make_calls(program, wave, leaders * copies)
            run, end = program.waves[wave - 1, 1] if wave else 0, program.waves[wave, 1]
            _integrate(program, meshes, run, end, ZERO, leaders, leaders, steps[first:])
            if copies > 1:
                needed = _longest_mesh(program, meshes, run, end, leaders)
                if needed > meshes.times.shape[1]:
                    return needed
                _integrate(program, meshes, run, end, leaders, leaders * copies, leaders, steps[first:])
        for sample in range(leaders * copies):
            copy, point = divmod(sample, leaders)
            group, column = divmod(sample, width)
            for at in range(len(rows)):
                outputs[first + point, copy, at] = table[group, rows[at], column]
    return 0


@inlined
def _longest_mesh(program: Program, meshes: Meshes, first_run: int, end: int, leaders: int) -> int:
    longest, width = 0, len(program.lanes)
    for leader in range(leaders):
        for run in range(first_run, end):
            if program.table[leader // width, program.runs[run, STATUS], leader % width] == OK:
                longest = max(longest, meshes.lengths[leader * len(program.runs) + run])
    return longest


@subroutine
def _integrate(
    program: Program,
    meshes: Meshes,
    run: int,
    end: int,
    first: int,
    last: int,
    leaders: int,
    steps: Integers,
) -> None:
    """Make the runs from `run` to `end`, for the samples from `first` to `last`: leaders, or followers."""
    work, lanes, following = program.work, program.lanes, first > 0
    sample, clock, busy = first, ZERO, len(lanes)
    for lane in range(len(lanes)):
        lanes[lane, RUN], work[PHASE, lane] = FREE, 0.0
    while True:
        waiting = False
        for lane in range(len(lanes)):
            if lanes[lane, RUN] == IDLE:
                continue
            if lanes[lane, RUN] != FREE:
                event = work[EVENT, lane]
                if not following:
                    _extend_mesh(meshes, lane, work[TIME, lane], event)
                elif event == ARRIVED and work[TIME, lane] < meshes.goals[lane]:
                    _aim(program, meshes, lane)
                    continue
                if event == 0 and clock < lanes[lane, DEADLINE]:
                    if not following:
                        _limit_step(program, lane)
                    continue
            while lanes[lane, RUN] == FREE or not _carry_on(program, meshes, lane, clock, following):
                if lanes[lane, RUN] != FREE:
                    steps[meshes.lanes[lane, _LEADER]] += clock
                if run == end:
                    lanes[lane, RUN], work[PHASE, lane] = IDLE, 0.0
                    busy -= 1
                    break
                lanes[lane, RUN] = FREE
                _begin(program, meshes, lane, run, sample, sample % leaders)
                if lanes[lane, RUN] != FREE:
                    steps[meshes.lanes[lane, _LEADER]] -= clock
                sample += 1
                if sample == last:
                    run, sample = run + 1, first
            waiting |= work[PHASE, lane] != 0
        if busy == 0:
            return
        call_routine(program.update if waiting else program.step, work.ctypes.data, 0)
        if not waiting:
            clock += 1


@inlined
def _begin(program: Program, meshes: Meshes, lane: int, run: int, sample: int, leader: int) -> None:
    mesh = leader * len(program.runs) + run
    if sample != leader and _takes_over(program, run, sample, leader):
        return
    begin(program, lane, run, sample)
    meshes.lanes[lane, _MESH], meshes.lanes[lane, _PLACE], meshes.lanes[lane, _LEADER] = mesh, 0, leader
    if sample == leader:
        meshes.lengths[mesh], meshes.goals[lane] = 0, 0.0
    else:
        program.work[TOLERANCE, lane] *= _SLACK


@inlined
def _takes_over(program: Program, run: int, sample: int, leader: int) -> bool:
    """Give a follower its leader's results, if that failed or started with the same numbers."""
    table, runs, width = program.table, program.runs, len(program.lanes)
    own, column = table[sample // width], sample % width
    leading, leading_column = table[leader // width], leader % width
    status = leading[runs[run, STATUS], leading_column]
    if status == OK:
        for row in range(runs[run, BLOCK], runs[run, BLOCK] + len(program.loaded)):
            a, b = own[row, column], leading[row, leading_column]
            if a != b and not (math.isnan(a) and math.isnan(b)):
                return False
        # All the checks for a steady state write to the same rows.
        for stop in range(runs[run, FIRST_STOP], min(runs[run, FIRST_CHECK] + 1, runs[run, END])):
            start = program.stop_rows[stop]
            for row in range(start, start + program.states if start >= 0 else start):
                own[row, column] = leading[row, leading_column]
    own[runs[run, STATUS], column] = status
    return True


@inlined
def _carry_on(program: Program, meshes: Meshes, lane: int, clock: int, following: bool) -> bool:
    """The driver's `carry_on`, after which a follower turns to its mesh again."""
    work, lanes = program.work, program.lanes
    if following and work[EVENT, lane] == STUCK:
        # A second try would take steps of its own.
        program.table[lanes[lane, GROUP], program.runs[lanes[lane, RUN], STATUS], lanes[lane, COLUMN]] = (
            FAILED
        )
        return False
    # A follower must not settle before its leader did, and no state with this peak has settled.
    mesh = meshes.lanes[lane, _MESH]
    early = following and program.integrated > 0 and is_settling(program, lane) and meshes.lengths[mesh] > 0
    early = early and work[TIME, lane] < meshes.times[mesh, meshes.lengths[mesh] - 1]
    peak = 0.0
    if early:
        peak, work[program.history, lane] = work[program.history, lane], -math.inf
    going = carry_on(program, lane, clock)
    if early:
        work[program.history, lane] = peak
    if following:
        # A lane in the middle of an instant has no goal, and so is left to the driver.
        meshes.goals[lane] = 0.0
    if going and work[PHASE, lane] == 0:
        if following:
            meshes.goals[lane] = work[STOP, lane]
            _aim(program, meshes, lane)
        else:
            _limit_step(program, lane)
    return going


@inlined
def _extend_mesh(meshes: Meshes, lane: int, time: float, event: float) -> None:
    """Note a leader's time if it has moved. Its entry in `goals` is the last that was noted."""
    mesh = meshes.lanes[lane, _MESH]
    if event == STUCK:
        meshes.lengths[mesh], meshes.goals[lane] = 0, 0.0
    elif time > meshes.goals[lane]:
        length = meshes.lengths[mesh]
        meshes.times[mesh, min(length, meshes.times.shape[1] - 1)] = meshes.goals[lane] = time
        meshes.lengths[mesh] = length + 1


@inlined
def _limit_step(program: Program, lane: int) -> None:
    work = program.work
    time, stop, wanted = work[TIME, lane], work[STOP, lane], work[WANTED, lane]
    if not is_settling(program, lane):
        since = work[LAST_SWITCH, lane]
        wanted = min(wanted, max(_OF_ELAPSED * (time - since), _OF_INTERVAL * (stop - since), 1e-6 * time))
    if stop - time > REACH * wanted:
        # A follower's step is a difference of two times. To round as it does, the leader's must be one too.
        exact = (time + min(wanted, 0.4999 * (stop - time))) - time
        wanted = exact if exact > 0 else wanted
    work[WANTED, lane] = wanted


@inlined
def _aim(program: Program, meshes: Meshes, lane: int) -> None:
    """Have a follower go to the next time of its mesh in a single step."""
    work, mesh, place = program.work, meshes.lanes[lane, _MESH], meshes.lanes[lane, _PLACE]
    while place < meshes.lengths[mesh] and meshes.times[mesh, place] <= work[TIME, lane]:
        place += 1
    stop = meshes.goals[lane]
    if place < meshes.lengths[mesh]:
        stop = min(stop, meshes.times[mesh, place])
    meshes.lanes[lane, _PLACE] = place
    work[STOP, lane], work[WANTED, lane], work[EVENT, lane] = stop, stop, 0.0

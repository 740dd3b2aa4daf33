"""Proves where a trajectory ends, without following it.

Take a box around the present state that holds the targets of all its own points. No trajectory leaves it,
whatever the time constants, and in the end each lies within the box of those targets. If repeating that step
shrinks the box to a point, the ODE goes to that point. Where several attractors are in reach, or the loop
oscillates, the box stops shrinking and the caller integrates further.
"""

import numpy as np
from numpy.typing import NDArray

from netuq.engines.logic.instructions import BOUNDS, LANES, Floats, execute, load, splat, store
from netuq.engines.logic.system import (
    AFTER,
    BEFORE,
    END,
    FEEDBACK,
    LEVEL,
    TARGET,
    System,
    case_at,
    load_parameters,
)
from netuq.jit.compiling import inlined, kernel, subroutine
from netuq.jit.simd import aligned_rows, any_lane, maximum, minimum, where

_GROUPS = 2
_WIDTH = 2 * _GROUPS
_POINT = 1e-10
_GROWING_SWEEPS = 40
_SHRINKING_SWEEPS = 150
# Growing a little too far reaches a closed box in a few sweeps, and not only in the limit.
_OVERSHOOT = 0.05
# A box that keeps more than this share of its size over a sweep is not worth following.
_STALLED = 0.9


def enclose(system: System, inputs: Floats, state: Floats, cases: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which of these cases have a proven steady state. Their `state` becomes that."""
    proven = np.zeros(len(state), dtype=np.bool_)
    _enclose(
        system,
        inputs,
        state,
        cases,
        aligned_rows(system.size, _WIDTH, LANES),
        np.zeros((3, _GROUPS, LANES)),
        proven,
    )
    return proven[cases]


@kernel
def _enclose(
    system: System,
    inputs: Floats,
    state: Floats,
    cases: NDArray[np.intp],
    rows: Floats,
    notes: Floats,
    proven: NDArray[np.bool_],
) -> None:
    """`notes` holds, for each group of lanes, whether it has given up, and the box's size now and before."""
    species = system.species
    for first in range(0, len(cases), _GROUPS * LANES):
        chunk = cases[first : first + _GROUPS * LANES]
        load_parameters(system, inputs, chunk, rows, _WIDTH, 2)
        for index in range(len(species)):
            for j in range(_WIDTH):
                for lane in range(LANES):
                    rows[species[index, LEVEL], j, lane] = state[case_at(chunk, j // 2, lane), index]
            execute(system.program, species[index, AFTER], species[index, END], rows, _WIDTH, BOUNDS)
        for group in range(_GROUPS):
            store(notes, group, splat(0.0))
        for component in range(len(system.components)):
            _grow(system, component, rows, notes)
        for component in range(len(system.components)):
            _shrink(system, component, rows, notes)
        for at in range(len(chunk)):
            group, lane = at // LANES, at % LANES
            if notes[0, group, lane] == 0:
                proven[chunk[at]] = True
                for index in range(len(species)):
                    state[chunk[at], index] = rows[species[index, LEVEL], 2 * group, lane]


@subroutine
def _sweep(system: System, component: int, rows: Floats, notes: Floats, growing: bool) -> None:
    """Update each species' bounds in turn. Notes how far those that feed back grew, or their total width."""
    species = system.species
    for group in range(_GROUPS):
        store(notes, 2 * _GROUPS + group, load(notes, _GROUPS + group))
        store(notes, _GROUPS + group, splat(0.0))
    for index in range(system.components[component, 0], system.components[component, 1]):
        execute(system.program, species[index, BEFORE], species[index, AFTER], rows, _WIDTH, BOUNDS)
        for group in range(_GROUPS):
            level, target = (
                species[index, LEVEL] * _WIDTH + 2 * group,
                species[index, TARGET] * _WIDTH + 2 * group,
            )
            low, high = load(rows, target), load(rows, target + 1)
            measure = high - low
            if growing:
                old_low, old_high = load(rows, level), load(rows, level + 1)
                low, high = minimum(low, old_low), maximum(high, old_high)
                measure = (old_low - low) + (high - old_high)
                if species[index, FEEDBACK]:
                    margin = _OVERSHOOT * (high - low)
                    low = where(low < old_low, low - margin, low)
                    high = where(high > old_high, high + margin, high)
            store(rows, level, low)
            store(rows, level + 1, high)
            if species[index, FEEDBACK]:
                store(notes, _GROUPS + group, load(notes, _GROUPS + group) + measure)
        execute(system.program, species[index, AFTER], species[index, END], rows, _WIDTH, BOUNDS)


@inlined
def _give_up_above(notes: Floats, limit: float) -> None:
    for group in range(_GROUPS):
        store(notes, group, where(load(notes, _GROUPS + group) <= limit, load(notes, group), 1.0))


@subroutine
def _grow(system: System, component: int, rows: Floats, notes: Floats) -> None:
    for _ in range(_GROWING_SWEEPS):
        _sweep(system, component, rows, notes, True)
        busy = False
        for group in range(_GROUPS):
            busy |= any_lane((load(notes, _GROUPS + group) > 0.0) & (load(notes, group) == 0.0))
        if not busy:
            break
    _give_up_above(notes, 0.0)


@subroutine
def _shrink(system: System, component: int, rows: Floats, notes: Floats) -> None:
    for sweep in range(_SHRINKING_SWEEPS):
        _sweep(system, component, rows, notes, False)
        busy = False
        for group in range(_GROUPS):
            size, before = load(notes, _GROUPS + group), load(notes, 2 * _GROUPS + group)
            wide = (size > _POINT) & (load(notes, group) == 0.0)
            busy |= any_lane(wide if sweep < 3 else wide & (size < _STALLED * before))
        if not busy:
            break
    _give_up_above(notes, _POINT)
    if system.components[component, 2]:
        # The species that do not feed back still lag one sweep behind.
        _sweep(system, component, rows, notes, False)

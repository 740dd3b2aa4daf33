"""Finds where a formula of time jumps, bends or peaks.

The search works from the innermost term outwards, and each term adds what it finds to the grid of the next.
So `abs(t - 5) < 1e-9` is found, though it falls between the points of any even grid. Each term's paces make
the grid finer where it bends, by the rule that limits a solver's steps in a kinetic model.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.errors import InputError
from netuq.model.maths import COMPARISONS, TIME, Apply, Formula, apply, evaluate, fold, parts
from netuq.model.maths.paces import (
    MOST_BLUR,
    NARROW,
    STEEP,
    STRAINS,
    TOO_NARROW,
    Pace,
    finest_step,
    pace_of,
    pace_of_steep_power,
)

Times = NDArray[np.float64]

_JUMPING = (*COMPARISONS, "and", "or", "not", "floor", "ceil")
# A prime does not beat with round periods.
_FIRST_CELLS = 1009
_CELLS_FOR_A_PEAK = 50


class Landmarks(NamedTuple):
    """The times of jumps and bends, and those together with the peaks and troughs of every term."""

    breakpoints: tuple[float, ...]
    stops: tuple[float, ...]


def split_switches(formula: Formula) -> tuple[Formula, tuple[Formula, ...]]:
    """The formula with `c0`, `c1`, ... in place of its terms that jump, and those terms."""
    switches: dict[Formula, str] = {}

    def frozen(part: Formula) -> Formula:
        if not isinstance(part, Apply):
            return part
        if part.operator in _JUMPING:
            return switches.setdefault(part, f"c{len(switches)}")
        arguments = [frozen(argument) for argument in part.arguments]
        if part.operator == "piecewise":
            arguments[1::2] = [apply("!=", condition, 0.0) for condition in arguments[1::2]]
        return Apply(part.operator, tuple(arguments))

    return frozen(formula), tuple(switches)


@lru_cache(maxsize=64)
def landmarks(formula: Formula, until: float) -> Landmarks:
    """What a solver must not step over between 0 and `until`."""
    if until <= 0 or TIME not in parts(formula):
        return Landmarks((), ())
    if not math.isfinite(until):
        raise InputError("A formula of time has no last breakpoint. Give an end time.")
    grid = np.linspace(0, until, _FIRST_CELLS + 1)
    jumps, turns = np.empty(0), np.empty(0)
    for term in _probes(formula):
        if term.operator in _JUMPING:
            new = _jumps(term, grid)
            jumps, grid = np.union1d(jumps, new), np.union1d(grid, [np.nextafter(new, 0), new])
        else:
            for pace in _paces(term):
                grid = _refined(pace, grid)
            new = _turns(term, grid)
            turns, grid = np.union1d(turns, new), np.union1d(grid, new)
        _require_few(len(jumps) + len(turns))
    _require_wide(formula, turns, jumps)
    # Several terms find the same peak, each to within rounding.
    stops = np.union1d(jumps, turns)
    apart = np.diff(stops, prepend=0) > 1e-12 * until
    return Landmarks(tuple(jumps.tolist()), tuple(stops[apart | np.isin(stops, jumps)].tolist()))


def _probes(formula: Formula) -> Iterator[Apply]:
    """Each term that varies, after the terms inside it and the tests that tell which branch it is on."""
    terms: dict[Apply, None] = {}

    def note(operator: str, *arguments: Formula) -> Formula:
        tests: list[tuple[Formula, ...]] = []
        if operator == "abs":
            tests = [(arguments[0], 0.0)]
        elif operator in ("min", "max", *COMPARISONS):
            tests = list(combinations(arguments, 2))
        for sides in tests:
            terms[Apply("-", sides)] = None
            if operator in ("abs", "min", "max", "==", "!="):
                terms[Apply(">=", sides)] = None
        terms[Apply(operator, arguments)] = None
        return Apply(operator, arguments)

    fold(formula, lambda leaf: leaf, note)
    return (term for term in terms if term != TIME and TIME in parts(term))


def _paces(term: Apply) -> Iterator[Pace]:
    first, last = term.arguments[0], term.arguments[-1]
    if pace := pace_of(term.operator, *term.arguments):
        yield pace
    if term.operator == "^" and (TIME in parts(last) or abs(evaluate(last)) >= STEEP):
        yield pace_of_steep_power(first, last, TIME in parts(first))


def _refined(pace: Pace, grid: Times) -> Times:
    """The grid, with each cell in which the pace bends cut into quarters until it is nearly straight."""
    added, low, high = [grid], grid[:-1], grid[1:]
    while len(low):
        points = np.linspace(low, high, 5)
        values = np.broadcast_to(evaluate(pace.formula, time=points), points.shape)
        named = {f"p{at}": row for at, row in enumerate(values)}
        # A quarter of what a step may bend, since only the ends of a cell are read later.
        bent = np.any([evaluate(strain, named) > 0.25 for strain in STRAINS[pace.is_phase]], axis=0)
        points = points[:, bent & (high - low > 4 * finest_step(high, grid[-1]))]
        low, high = points[:-1].ravel(), points[1:].ravel()
        added.append(low)
        _require_few(sum(map(len, added)) // _CELLS_FOR_A_PEAK)
    return np.unique(np.concatenate(added))


def _jumps(term: Formula, grid: Times) -> Times:
    """The first float of each new value of a term that is constant in between, by bisection."""

    def value(times: Times) -> Times:
        return np.nan_to_num(evaluate(term, time=times), nan=0.5)

    found, low, high = [], grid[:-1], grid[1:]
    while len(low):
        differs = value(low) != value(high)
        low, high = low[differs], high[differs]
        _require_few(len(low))
        middle = low + (high - low) / 2
        # Next to 0 there are a thousand more halvings, which no solver could tell apart.
        done = (middle <= low) | (middle >= high) | (high < 1e-30 * grid[-1])
        found.append(high[done])
        low, high = np.append(low[~done], middle[~done]), np.append(middle[~done], high[~done])
    return np.concatenate(found)


def _turns(term: Formula, grid: Times) -> Times:
    """The peaks and troughs of a term, by narrowing each stretch over which its slope changes sign."""
    values = evaluate(term, time=grid)
    with np.errstate(invalid="ignore"):
        rises = np.diff(values)
        moving = np.flatnonzero(np.abs(rises) > 1e-13 * np.abs(values[1:]))
    signs = np.sign(rises[moving])
    turning = np.flatnonzero(signs[:-1] != signs[1:])
    _require_few(len(turning))
    # A peak inside the first or the last cell changes no sign on the grid.
    low = np.concatenate([grid[moving[turning]], grid[[0, 0, -2, -2]]])
    high = np.concatenate([grid[moving[turning + 1] + 1], grid[[1, 1, -1, -1]]])
    upwards, rows = np.append(signs[turning], [1, -1, 1, -1])[:, None], np.arange(len(low))
    for _ in range(13):
        points = np.linspace(low, high, 33, axis=1)
        best = np.argmax(upwards * evaluate(term, time=points), axis=1)
        low, high = points[rows, np.maximum(best - 1, 0)], points[rows, np.minimum(best + 1, 32)]
    peaks = points[rows, best]
    with np.errstate(invalid="ignore"):
        ends = upwards[-4:] * values[[[0, 1], [0, 1], [-2, -1], [-2, -1]]]
        above_ends = upwards[-4:, 0] * evaluate(term, time=peaks[-4:]) > (ends + 1e-13 * abs(ends)).max(
            axis=1
        )
    return np.append(peaks[:-4], peaks[-4:][above_ends])


def _require_wide(formula: Formula, turns: Times, jumps: Times) -> None:
    """Refuse a peak that is gone again within a tiny share of its time, other than by jumps."""
    early, late = turns * (1 - NARROW / 10), turns * (1 + NARROW / 10)
    before, peak, after = (np.abs(evaluate(formula, time=times)) for times in (early, turns, late))
    is_smooth = np.searchsorted(jumps, early) == np.searchsorted(jumps, late)
    # Rounding noise has such peaks too, but they are nothing beside the signal's own.
    is_high = peak > MOST_BLUR * np.max(peak, initial=0, where=np.isfinite(peak))
    if (narrow := turns[is_smooth & is_high & (peak > 2 * np.maximum(before, after))]).size:
        raise InputError(
            f"Near time {narrow[0]:g} in a signal, {TOO_NARROW}. Write it as pulse(START, STOP)."
        )


def _require_few(count: int) -> None:
    what = "The number of jumps and peaks of a signal"
    limits.require_within(what, count, limits.BREAKPOINTS, "Simulate a shorter time.")

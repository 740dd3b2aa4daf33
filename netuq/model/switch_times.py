"""The times of the switches that can be told before a run, for a solver that cannot find them itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from netuq import limits
from netuq.model.breakpoints import Times, landmarks
from netuq.model.maths import apply, evaluate, substitute, symbols
from netuq.model.switches import Switch, position

# Times that differ by less than this share are the same instant, reached by different roundings.
SAME_INSTANT = 4e-15


def switch_times(switches: Sequence[Switch], values: Mapping[str, float], until: float) -> dict[str, Times]:
    """For each `foreseen` switch, the times from 0 to `until` at which its gap meets or crosses a level.

    `values` holds the run's constants, such as `KineticModel.initial_values`. `until` may be infinite only
    if the gaps are straight and not periodic.
    """
    by_name = {switch.name: switch for switch in switches}
    times: dict[str, Times] = {}
    edges: dict[str, Times] = {}
    for switch in switches:
        if not switch.foreseen:
            continue
        if switch.line is None:
            gap = substitute(switch.gap, {name: float(values[name]) for name in symbols(switch.gap)})
            test = apply("floor", gap) if switch.periodic else apply(">=", gap, 0.0)
            times[switch.name] = edges[switch.name] = np.array(landmarks(test, float(until)).breakpoints)
            continue
        inner = [by_name[name] for name in symbols(apply("+", *switch.line)) if name in by_name]
        starts = np.unique(np.concatenate([[0.0], *(edges[other.name] for other in inner)]))
        ends = np.append(starts[1:], until)
        inside = np.where(np.isfinite(ends), (starts + ends) / 2, 2 * starts + 1)
        known = {o.name: evaluate(position(o.gap, o.periodic), values, time=inside) for o in inner}
        intercept, slope = (evaluate(part, {**values, **known}) + 0 * starts for part in switch.line)
        times[switch.name] = _crossings(intercept, slope, starts, ends, switch.periodic)
        edges[switch.name] = np.union1d(starts, times[switch.name])
    return times


def _crossings(intercept: Times, slope: Times, starts: Times, ends: Times, periodic: bool) -> Times:
    """Where a line on each stretch of time meets 0, or any whole number."""
    pieces = np.flatnonzero(np.isfinite(intercept) & np.isfinite(slope) & (slope != 0))
    levels = np.zeros(len(pieces))
    if periodic:
        at_ends = intercept[pieces] + slope[pieces] * np.array([starts[pieces], ends[pieces]])
        lowest = np.floor(at_ends.min(axis=0))
        counts = np.minimum(np.ceil(at_ends.max(axis=0)) - lowest + 1, 1e12).astype(np.int64)
        what = "The number of times that the model switches"
        limits.require_within(
            what, int(counts.sum()) - 2 * len(counts), limits.BREAKPOINTS, "Simulate a shorter time."
        )
        levels = np.repeat(lowest - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        pieces = np.repeat(pieces, counts)
    found = (levels - intercept[pieces]) / slope[pieces] + 0.0
    within = (starts[pieces] * (1 - SAME_INSTANT) <= found) & (found <= ends[pieces] * (1 + SAME_INSTANT))
    return np.unique(found[within])

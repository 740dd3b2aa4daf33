"""Runs a job at as many times as its curves need, and finds their features."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import STEADY, Batch, Engine, Status
from netuq.engines.readouts.breaks import Breaks
from netuq.engines.readouts.features import Curves
from netuq.engines.readouts.panels import NODES, Floats, Panels
from netuq.errors import InputError, SimulationError
from netuq.model.maths import Formula, evaluate, symbols
from netuq.model.readouts import Feature

Execute = Callable[[Engine, Floats], Batch]

# The error allowed to a curve's polynomials, as a share of its range. Its features are ten times better.
_TOLERANCE, _TOLERANCE_OF_WATCHED = 2e-5, 0.02
# The solvers' own error, as a share of a level, and for a network as a level.
_NOISE, _LOGIC_NOISE = 2e-7, 2e-8
_MOST_PANELS = 50_000
PILOT_SAMPLES = 16
# Samples whose curves jump at times of their own are traced in groups this small.
_GROUP = 8
_VALUES_AT_ONCE = 2**21


class _Alike(NamedTuple):
    """Runs with the same times, readouts and features, whose curves are worked on together."""

    runs: list[int]
    features: dict[str, Feature]


class _Grid(NamedTuple):
    """An engine that reads at the times of some panels. `rows` has those of the original job in its batch."""

    panels: Panels
    engine: Engine
    rows: NDArray[np.intp]
    # For each `_Alike`: where the nodes and the probes stand among its times, and those times.
    places: list[tuple[NDArray[np.intp], NDArray[np.intp], Floats]]


class Tracer:
    """Finds `features`, which are by run, beside the values of the job of `engine`.

    That job must read every symbol of the features and of `breaks.watched`.
    """

    def __init__(self, engine: Engine, features: list[dict[str, Feature]], breaks: Breaks) -> None:
        self._engine, self._job, self._breaks = engine, engine.job, breaks
        groups: dict[object, _Alike] = {}
        for at, (run, own) in enumerate(zip(self._job.runs, features, strict=True)):
            if own:
                groups.setdefault((run.times, run.readouts, tuple(own)), _Alike([], own)).runs.append(at)
        self._groups = list(groups.values())
        self._bounds = {self._end(group) for group in self._groups}
        for group in self._groups:
            self._bounds.update(time for f in group.features.values() for time in (f.start, f.stop or 0.0))
        self._floor = _LOGIC_NOISE if self._job.model.kind == "logic" else 0.0
        self._pilot = lru_cache(maxsize=2)(self._piloted)

    def run(
        self, samples: Floats, typical: Floats | None, execute: Execute
    ) -> tuple[Batch, dict[str, Floats]]:
        """The job's batch, and each feature by run and sample. Times are first tried on the `typical`."""
        count, runs = samples.shape[1], len(self._job.runs)
        batch = Batch(np.empty((self._job.offsets[-1], count)), np.empty((runs, count), dtype=np.int8))
        found = {name: np.full((runs, count), np.nan) for group in self._groups for name in group.features}
        columns = np.arange(count)
        if self._breaks.timing and count > 1:
            parts = np.split(columns, columns[_GROUP::_GROUP])
            waiting = [(self._first_grid(samples[:, part]), part) for part in parts]
        else:
            first = (samples if typical is None or self._breaks.timing else typical)[:, :PILOT_SAMPLES]
            waiting = [(self._pilot(first.tobytes(), first.shape[1], execute), columns)]
        while waiting:
            grid, columns = waiting.pop()
            size = max(1, _VALUES_AT_ONCE // grid.engine.job.offsets[-1])
            if len(columns) > size:
                waiting += [(grid, part) for part in np.split(columns, range(size, len(columns), size))]
                continue
            dense = execute(grid.engine, samples[:, columns])
            excess = self._examine(grid, dense, found, columns)
            batch.values[:, columns], batch.status[:, columns] = dense.values[grid.rows], dense.status
            waiting += self._finer(grid.panels, excess, columns)
        return batch, found

    def _finer(
        self, panels: Panels, excess: Floats, columns: NDArray[np.intp]
    ) -> list[tuple[_Grid, NDArray[np.intp]]]:
        """The samples that need finer panels, with those. Many share them only while they are few."""
        rough = np.flatnonzero((excess > 1).any(axis=0))
        if not len(rough):
            return []
        finer = panels.split(excess.max(axis=1))
        if len(rough) <= _GROUP or len(finer) <= len(panels) + 8 * (excess > 1).sum(axis=0).max() + 16:
            return [(self._grid(finer), columns[rough])]
        # Those that are rough at the same time stay together.
        ordered = rough[np.argsort(excess[:, rough].argmax(axis=0), kind="stable")]
        parts = np.array_split(ordered, min(8, -(-len(rough) // _GROUP)))
        return [(self._grid(panels.split(excess[:, part].max(axis=1))), columns[part]) for part in parts]

    def _first_grid(self, samples: Floats) -> _Grid:
        breaks, others = self._breaks.of(samples)
        return self._grid(Panels.between(breaks | self._bounds, others))

    def _piloted(self, values: bytes, count: int, execute: Execute) -> _Grid:
        """Panels that suit a few samples, and so most others. Jumps that only some have are left out."""
        samples = np.frombuffer(values).reshape(len(self._job.varied), count).copy()
        grid = self._first_grid(samples)
        while True:
            excess = self._examine(grid, execute(grid.engine, samples), {}, np.arange(count))
            # With a margin, the other samples seldom need a second run.
            excess = excess[:, 0] if count == 1 else 2 * np.sort(excess, axis=1)[:, -1 - count // 8]
            if (excess <= 1).all():
                return grid
            grid = self._grid(grid.panels.split(excess))

    def _end(self, group: _Alike) -> float:
        return last_time(self._job.runs[group.runs[0]].times)

    def _grid(self, panels: Panels) -> _Grid:
        if len(panels) > _MOST_PANELS:
            raise SimulationError(
                f"The curves of {self._job.model.name} change too often for their features to be found, or "
                "are only the solver's noise. Simulate a shorter time, or read another curve."
            )
        runs, places = list(self._job.runs), []
        kept = [np.arange(len(run.times)) for run in runs]
        for group in self._groups:
            count, own = panels.position(self._end(group)), runs[group.runs[0]].times
            nodes, probes = panels.nodes[:count], panels.probes[: panels.opens[:count].sum()]
            times = np.unique(np.concatenate([own, nodes.ravel(), probes.ravel()]))
            places.append((np.searchsorted(times, nodes), np.searchsorted(times, probes), times))
            listed, positions = tuple(times.tolist()), np.searchsorted(times, own)
            for at in group.runs:
                runs[at], kept[at] = replace(runs[at], times=listed), positions
        job = replace(self._job, runs=tuple(runs))
        rows = [
            (job.offsets[at] + kept[at][:, None] * len(run.readouts) + np.arange(len(run.readouts))).ravel()
            for at, run in enumerate(runs)
        ]
        return _Grid(panels, self._engine.for_job(job), np.concatenate(rows), places)

    def _examine(
        self, grid: _Grid, dense: Batch, found: dict[str, Floats], columns: NDArray[np.intp]
    ) -> Floats:
        """Each panel's error by sample, as a multiple of what is allowed. Fills in what `found` has."""
        job, panels = grid.engine.job, grid.panels
        excess = np.zeros((len(panels), len(columns)))
        for group, (nodes, probes, times) in zip(self._groups, grid.places, strict=True):
            # By time and readout, with the samples of each run in turn.
            blocks = [job.values_of(at, dense.values) for at in group.runs]
            values = blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=2)
            levels = dict(zip(job.runs[group.runs[0]].readouts, values.transpose(1, 0, 2), strict=True))
            curves = dict.fromkeys(feature.curve for feature in group.features.values())
            end, smooth = np.searchsorted(times, self._end(group)), ~panels.narrow[: len(nodes)]
            for formula in dict.fromkeys([*curves, *self._breaks.watched]):
                with np.errstate(all="ignore"):
                    curve, noise = self._curve(formula, levels, times)
                    at_nodes = curve[nodes]
                    low, high = curve[: end + 1].min(axis=0), curve[: end + 1].max(axis=0)
                    noise = noise + _NOISE * np.maximum(high, -low) + self._floor
                    error = (_TOLERANCE if formula in curves else _TOLERANCE_OF_WATCHED) * (
                        high - low
                    ) + noise
                    own = np.nan_to_num(panels.errors(at_nodes, curve[probes]) / error) * smooth[:, None]
                    worst = own.reshape(len(nodes), len(group.runs), -1).max(axis=1)
                    excess[: len(nodes)] = np.maximum(excess[: len(nodes)], worst)
                    windows: dict[tuple[float, float | None], Curves] = {}
                    for name, feature in group.features.items():
                        if name in found and feature.curve == formula:
                            window = feature.start, feature.stop
                            if window not in windows:
                                windows[window] = _within(panels, at_nodes, curve[end], error, *window)
                            by_run = windows[window].feature(feature.kind).reshape(len(group.runs), -1)
                            found[name][np.array(group.runs)[:, None], columns] = by_run
        for at, failed in enumerate(dense.status != Status.OK):
            for by_run in found.values() if failed.any() else ():
                by_run[at, columns[failed]] = np.nan
        return excess

    def _curve(
        self, formula: Formula, levels: dict[str, Floats], times: Floats
    ) -> tuple[Floats, Floats | float]:
        """A formula by time and sample, and how far the solver's noise could move it."""
        curve, noise = levels.get(formula) if isinstance(formula, str) else None, 0.0
        if curve is None:
            shape = next(iter(levels.values())).shape
            curve = np.broadcast_to(evaluate(formula, levels, time=times[:, None]), shape)
            # A difference of large levels keeps their noise. The median ignores a comparison that flips.
            names, step = symbols(formula), max(1, len(times) // 16)
            moved = {
                name: levels[name][::step] * (1 + _NOISE * (-0.7) ** at) for at, name in enumerate(names)
            }
            shifts = np.abs(evaluate(formula, moved, time=times[::step, None]) - curve[::step])
            noise = np.nan_to_num(np.sort(shifts, axis=0)[len(shifts) // 2])
        if not np.isfinite(curve[0]).all():
            # A ratio may start at 0/0, and is then taken from the first times at which it has a value.
            early = curve[: len(NODES)]
            start = early[np.isfinite(early).argmax(axis=0), np.arange(early.shape[1])]
            leading = np.logical_and.accumulate(np.isnan(early))
            curve = np.concatenate([np.where(leading, start, early), curve[len(early) :]])
        return curve, noise


def _within(
    panels: Panels, at_nodes: Floats, last: Floats, error: Floats, start: float, stop: float | None
) -> Curves:
    part = slice(panels.position(start), len(at_nodes) if stop is None else panels.position(stop))
    edges, values = panels.edges[part.start : part.stop + 1], at_nodes[part]
    smooth, closes = ~panels.narrow[part], panels.closes[part]
    if stop is None:
        # A dose at the very end counts, as it does in the last row of a time course.
        edges, smooth, closes = np.append(edges, edges[-1]), np.append(smooth, False), np.append(closes, True)
        values = np.concatenate([values, np.broadcast_to(last, (1, *values.shape[1:]))])
    return Curves(edges, values, smooth, closes, error)


def last_time(times: tuple[float, ...]) -> float:
    """The end of the curve that a run's features describe, or 0 if it has none."""
    return max((time for time in times[-2:] if time != STEADY), default=0.0)


def require_curve(name: str, feature: Feature, times: tuple[float, ...]) -> None:
    """Refuse a feature of a run that has no time course, or too short a one."""
    end = last_time(times)
    if not end:
        raise InputError(
            f"{name} describes a time course, so it needs an end time above 0. "
            "Give `until`, in an analysis that takes it, such as simulate."
        )
    if feature.start >= end or (feature.stop or 0) > end:
        raise InputError(f"{name} reaches beyond the run, which ends at time {end:g}. Give a later `until`.")

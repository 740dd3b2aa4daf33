"""Picks the samples and runs that differ most, so that a few of them show as much as they can."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import STEADY, Batch, Job
from netuq.model.kinetic.model import KineticModel
from netuq.model.maths import COMPARISONS, Apply, evaluate, parts

Floats = NDArray[np.float64]
_MOST_FEATURES = 256
_RUNS_FOR_BRANCHES = 16


def contrasting(count: int, numbers: Floats, kinds: Floats | None = None, first: int = 0) -> list[int]:
    """Up to so many columns: `first`, and then always the one that is furthest from those chosen.

    A column with a new value in a row of `kinds` is further than any by its `numbers` alone.
    """
    numbers = _unit_rows(numbers)
    kinds = np.empty((0, numbers.shape[1])) if kinds is None else np.nan_to_num(kinds, nan=-1)
    unseen = np.ones(kinds.shape, dtype=bool)
    distances = np.full(numbers.shape[1], np.inf)
    chosen = [first]
    while len(chosen) < min(count, len(distances)):
        latest = chosen[-1]
        unseen &= kinds != kinds[:, [latest]]
        gaps = np.abs(numbers - numbers[:, [latest]]).sum(axis=0) / max(1, len(numbers))
        gaps += 2 * (kinds != kinds[:, [latest]]).any(axis=0)
        distances = np.minimum(distances, gaps)
        distances[latest] = -np.inf
        chosen.append(int(np.argmax(distances + 4 * unseen.any(axis=0))))
    return sorted(chosen)


def contrasting_samples(job: Job, samples: Floats, count: int, batch: Batch | None = None) -> list[int]:
    """Samples that take other branches, and lie at the extremes of the parameters and of their results."""
    if samples.shape[1] <= count:
        return list(range(samples.shape[1]))
    runs = np.unique(np.linspace(0, len(job.runs) - 1, _RUNS_FOR_BRANCHES).astype(int)).tolist()
    kinds = branches(job, runs, samples).reshape(-1, samples.shape[1])
    # Ranks treat a parameter that spans decades like any other.
    numbers = _thinned(samples).argsort(axis=1).argsort(axis=1).astype(float)
    if batch is not None:
        kinds = np.vstack([kinds, batch.status.max(axis=0)])
        # The results count as much as the parameters, however many there are of each.
        results = _unit_rows(batch.values)
        numbers = np.vstack([np.resize(part, (_MOST_FEATURES, part.shape[1])) for part in (numbers, results)])
    return contrasting(count, numbers, kinds, first=int(np.argmin(_unit_rows(numbers).sum(axis=0))))


def contrasting_runs(job: Job, samples: Floats, count: int, batch: Batch) -> list[int]:
    """Runs that take other branches, are of another kind, or end far apart. The first reads the most."""
    runs = range(len(job.runs))
    if len(runs) <= count:
        return list(runs)
    readouts = dict.fromkeys(name for names in {run.readouts: None for run in job.runs} for name in names)
    rows = {name: row % _MOST_FEATURES for row, name in enumerate(readouts)}
    places = {names: [rows[name] for name in names] for names in {run.readouts for run in job.runs}}
    levels = np.full((min(len(rows), _MOST_FEATURES), len(runs)), np.nan)
    for at, run in enumerate(job.runs):
        levels[places[run.readouts], at] = job.values_of(at, batch.values)[-1, :, 0]
    forms = [(run.after is None, run.times[-1] == STEADY, bool(run.condition.signals)) for run in job.runs]
    taken = branches(job, runs, samples).transpose(0, 2, 1).reshape(-1, len(runs))
    kinds = np.vstack([taken, np.transpose(forms), batch.status.max(axis=1)])
    return contrasting(count, levels, kinds, first=int(np.argmax(np.diff(job.offsets))))


def branches(job: Job, runs: Sequence[int], samples: Floats) -> Floats:
    """The truth of each comparison at the initial values, at time 0 and at the end, by run and sample."""
    model, shape = job.model, (len(runs), samples.shape[1])
    if not isinstance(model, KineticModel):
        return np.empty((0, *shape))
    equations = model.equations
    formulas = [*equations.definitions().values(), *dict(equations.rate_rules).values()]
    formulas += [
        *dict(equations.initial_assignments).values(),
        *(event.trigger for event in equations.events),
    ]
    comparisons = [
        part
        for formula in formulas
        for part in parts(formula)
        if isinstance(part, Apply) and part.operator in COMPARISONS
    ][:_MOST_FEATURES]
    if not comparisons:
        return np.empty((0, *shape))
    from netuq.engines.referee.scipy_kinetic import initial_values

    settings = {name: np.tile(row, (len(runs), 1)) for name, row in zip(job.varied, samples, strict=True)}
    for place, at in enumerate(runs):
        for name, value in job.runs[at].condition.constants.items():
            settings.setdefault(name, np.full(shape, np.nan))[place] = value
    values = initial_values(model, settings)
    ends = np.array([[job.runs[at].times[-1]] for at in runs])
    return np.array(
        [
            np.broadcast_to(evaluate(part, values, time=time), shape)
            for part in comparisons
            for time in (0, ends)
        ]
    )


def _thinned(rows: Floats) -> Floats:
    return rows[:: max(1, -(-len(rows) // _MOST_FEATURES))]


def _unit_rows(rows: Floats) -> Floats:
    """Some of the rows, each scaled to run from 0 to 1. What is not a number lies in the middle."""
    rows = _thinned(np.where(np.isfinite(rows), rows, np.nan))
    low, high = np.fmin.reduce(rows, axis=1, keepdims=True), np.fmax.reduce(rows, axis=1, keepdims=True)
    return np.asarray(np.nan_to_num((rows - low) / np.where(high > low, high - low, 1), nan=0.5))

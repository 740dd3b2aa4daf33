"""Finds the runs whose outcome hangs on rounding, on any engine and for either kind of model.

A run is made twice more, with the rates of its feedback loops nudged one way and then the other. It is tied
if the two part company. The verdict rests on the nudge, which is far larger than a solver's errors, and so
not on which way rounding happened to tip the run itself.
"""

from __future__ import annotations

import threading
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.choice import choose_engine
from netuq.engines.job import STEADY, Batch, Engine, Job, ProvenBatch, Run, Status
from netuq.engines.ties.logic import LogicLoops
from netuq.engines.ties.loops import Loops, Screen
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork

Floats = NDArray[np.float64]

NUDGE = 1e-5
# A gap that means another outcome, as a share of a level. At a time it must be wider, because a nudge
# also shifts the phase of an oscillation.
_APART_AT_REST, _APART_AT_A_TIME = 0.01, 0.05
# A kinetic level below this share of the model's unit counts as that much.
_LEAST_LEVEL = 1e-3
# A kinetic gap must also keep this share of its size under a nudge that is so much gentler.
_PERSISTING, _GENTLER = 0.3, 0.1
_TIMES_COMPARED = 32
_VALUES_AT_ONCE = 2**21
_preparing = threading.Lock()


class _Nudged(NamedTuple):
    """An engine for the nudged job, and the factor of each varied parameter, as a column."""

    engine: Engine
    factors: Floats


class TieCheck:
    """The check of one job. `engine` names the engine that makes the nudged runs.

    If `thorough`, every sample is nudged, and otherwise those that `Loops.screen` picks. By default it is
    thorough if nothing is varied.
    """

    def __init__(self, job: Job, engine: str, thorough: bool | None = None) -> None:
        self.job, self.engine = job, engine
        self.thorough = not job.varied if thorough is None else thorough
        self._prepared: dict[float, _Nudged] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return TieCheck, (self.job, self.engine, self.thorough)

    def picked(self, samples: Floats) -> NDArray[np.intp]:
        """The positions of the samples that need nudging."""
        if not self._loops.states:
            return np.arange(0)
        return np.arange(samples.shape[1]) if self.thorough else np.flatnonzero(self._screen(samples))

    def mark(self, samples: Floats, batch: Batch) -> None:
        """Give the tied runs of a batch their status, and empty them, in place."""
        if isinstance(batch, ProvenBatch) and batch.untied.all():
            return
        picked = self.picked(samples)
        if isinstance(batch, ProvenBatch):
            picked = picked[~batch.untied[picked]]
        if not len(picked):
            return
        size = max(1, _VALUES_AT_ONCE // self._nudged(NUDGE).engine.job.offsets[-1])
        for first in range(0, len(picked), size):
            columns = picked[first : first + size]
            own = Batch(batch.values[:, columns], batch.status[:, columns])
            batch.status[:, columns] = self._verdicts(samples[:, columns], own)
        for at, run in enumerate(self.job.runs):
            if run.after is not None:
                before = batch.status[run.after]
                batch.status[at] = np.where(before == Status.OK, batch.status[at], before)
        batch.values[np.repeat(batch.status != Status.OK, np.diff(self.job.offsets), axis=0)] = np.nan

    def _verdicts(self, samples: Floats, own: Batch) -> NDArray[np.int8]:
        up, down = self._both_ways(NUDGE, samples)
        status = own.status.copy()
        judged = (np.array([own.status, up.status, down.status]) != Status.FAILED).all(axis=0)
        # Off its balance the model oscillates. Whether the run itself kept its balance is up to rounding.
        restless = (up.status == Status.UNSETTLED) & (down.status == Status.UNSETTLED)
        status[judged & restless] = Status.UNSETTLED
        status[judged & (up.status != down.status)] = Status.TIED
        gentler = cache(partial(self._both_ways, _GENTLER * NUDGE, samples))
        for at, run in enumerate(self.job.runs):
            times = np.array(run.times)[_compared_times(run), None, None]
            allowed = np.where(times == STEADY, _APART_AT_REST, _APART_AT_A_TIME)
            first, second = self._compared(at, own, up, down)
            gaps = np.abs(first - second)
            if isinstance(self.job.model, LogicNetwork):
                apart = gaps > allowed
            else:
                peaks = np.maximum(np.abs(first), np.abs(second)).max(axis=0)
                apart = gaps > allowed * (peaks + _LEAST_LEVEL * self._loops.unit)
                if apart.any():
                    # A small remainder of two large flows moves far too, but in proportion to the nudge.
                    apart &= np.abs(np.subtract(*self._compared(at, own, *gentler()))) > _PERSISTING * gaps
            status[at, apart.any(axis=(0, 1))] = Status.TIED
        return status

    def _both_ways(self, size: float, samples: Floats) -> list[Batch]:
        return [engine.run(samples * factors) for engine, factors in map(self._nudged, (size, -size))]

    def _compared(self, at: int, own: Batch, up: Batch, down: Batch) -> tuple[Floats, Floats]:
        """Two tables by time, variable and sample, which should agree unless they hold NaN.

        The loops are compared between the nudges. The readouts are compared with the run's own, because both
        nudges can lead from a saddle to the same place.
        """
        run, nudged, count = self.job.runs[at], self._nudged(NUDGE).engine.job, len(self._loops.states)
        readouts = self.job.values_of(at, own.values)[_compared_times(run)][
            :, self._species_read[run.readouts]
        ]
        others = np.concatenate([nudged.values_of(at, down.values)[:, :count], readouts], axis=1)
        return nudged.values_of(at, up.values), others

    @cached_property
    def _species_read(self) -> dict[tuple[str, ...], NDArray[np.intp]]:
        """Which of each list of readouts are compared. A kinetic model's others may jump, or be noise."""
        model = self.job.model
        species = set(model.species_ids if isinstance(model, LogicNetwork) else self._loops.states)
        lists = {run.readouts for run in self.job.runs}
        return {readouts: np.flatnonzero([name in species for name in readouts]) for readouts in lists}

    @cached_property
    def _loops(self) -> Loops:
        return _loops_of(self.job.model)

    @cached_property
    def _screen(self) -> Screen:
        return self._loops.screen(self.job)

    def _nudged(self, size: float) -> _Nudged:
        with _preparing:
            if size not in self._prepared:
                self._prepared[size] = self._prepare(size)
        return self._prepared[size]

    def _prepare(self, size: float) -> _Nudged:
        model, factors = self._loops.nudged(size)
        compared = {
            readouts: (*self._loops.states, *(readouts[at] for at in positions))
            for readouts, positions in self._species_read.items()
        }
        runs = (
            replace(
                run,
                condition=_scaled(run.condition, factors),
                readouts=compared[run.readouts],
                times=tuple(run.times[at] for at in _compared_times(run)),
                required=None,
            )
            for run in self.job.runs
        )
        job = Job(model, tuple(runs), self.job.varied)
        column = np.array([factors.get(name, 1.0) for name in job.varied]).reshape(-1, 1)
        if self.engine == "compiled" and isinstance(model, LogicNetwork):
            from netuq.engines.logic.engine import CompiledLogicEngine

            return _Nudged(CompiledLogicEngine(job, fine=True), column)
        return _Nudged(choose_engine(job, self.engine), column)


def tied(engine: Engine, samples: Floats) -> NDArray[np.bool_]:
    """Which runs of which samples hang on rounding. Every sample is nudged, whatever its parameters."""
    batch = engine.run(samples)
    before = batch.status.copy()
    TieCheck(engine.job, engine.name, thorough=True).mark(samples, batch)
    return np.asarray(batch.status != before)


@lru_cache(maxsize=4)
def _loops_of(model: Model) -> Loops:
    if isinstance(model, LogicNetwork):
        return LogicLoops(model)
    from netuq.engines.ties.kinetic import KineticLoops

    assert isinstance(model, KineticModel)
    return KineticLoops(model)


def _compared_times(run: Run) -> list[int]:
    """The positions of the last time, and of enough of the others."""
    stride = 1 + len(run.times) // _TIMES_COMPARED
    return list(range((len(run.times) - 1) % stride, len(run.times), stride))


def _scaled(condition: Condition, factors: dict[str, float]) -> Condition:
    scaled = {name: value * factors[name] for name, value in condition.constants.items() if name in factors}
    return condition + Condition(tuple(scaled.items()))

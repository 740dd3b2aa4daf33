"""Finds the runs whose outcome hangs on rounding, on any engine and for either kind of model.

A run is made twice more, with the rates of its feedback loops nudged one way and then the other. It is tied
if the two part company. The verdict rests on the nudge, which is far larger than a solver's errors, and so
not on which way rounding happened to tip the run itself.
"""

from __future__ import annotations

import threading
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.choice import choose_engine
from netuq.engines.job import STEADY, Batch, Engine, Job, Run, Status
from netuq.engines.loops import Loops, Screen
from netuq.engines.loops_logic import LogicLoops
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.kinetic import KineticModel
from netuq.model.network import LogicNetwork

Floats = NDArray[np.float64]

NUDGE = 1e-5
# A gap that means another outcome, as a share of a level. At a time it must be wider, because a nudge
# also shifts the phase of an oscillation.
_APART_AT_REST, _APART_AT_A_TIME = 0.01, 0.05
# A kinetic level below this share of the model's unit counts as that much.
_LEAST_LEVEL = 1e-3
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

    def __reduce__(self) -> tuple[Any, ...]:
        return TieCheck, (self.job, self.engine, self.thorough)

    def picked(self, samples: Floats) -> NDArray[np.intp]:
        """The positions of the samples that need nudging."""
        if not self._loops.states:
            return np.arange(0)
        return np.arange(samples.shape[1]) if self.thorough else np.flatnonzero(self._screen(samples))

    def mark(self, samples: Floats, batch: Batch) -> None:
        """Give the tied runs of a batch their status, and empty them, in place."""
        picked = self.picked(samples)
        if not len(picked):
            return
        with _preparing:
            sides = self._sides
        size = max(1, _VALUES_AT_ONCE // sides[0].engine.job.offsets[-1])
        for first in range(0, len(picked), size):
            columns = picked[first : first + size]
            up, down = (side.engine.run(samples[:, columns] * side.factors) for side in sides)
            own = Batch(batch.values[:, columns], batch.status[:, columns])
            batch.status[:, columns] = self._verdicts(own, up, down)
        for at, run in enumerate(self.job.runs):
            if run.after is not None:
                before = batch.status[run.after]
                batch.status[at] = np.where(before == Status.OK, batch.status[at], before)
        batch.values[np.repeat(batch.status != Status.OK, np.diff(self.job.offsets), axis=0)] = np.nan

    def _verdicts(self, own: Batch, up: Batch, down: Batch) -> NDArray[np.int8]:
        status = own.status.copy()
        judged = (np.array([own.status, up.status, down.status]) != Status.FAILED).all(axis=0)
        # Off its balance the model oscillates. Whether the run itself kept its balance is up to rounding.
        status[judged & (up.status == Status.UNSETTLED) & (down.status == Status.UNSETTLED)] = (
            Status.UNSETTLED
        )
        status[judged & (up.status != down.status)] = Status.TIED
        nudged, count = self._sides[0].engine.job, len(self._loops.states)
        for at, run in enumerate(self.job.runs):
            kept = _compared_times(run)
            allowed = np.where(np.array(run.times)[kept] == STEADY, _APART_AT_REST, _APART_AT_A_TIME)
            higher, lower = nudged.values_of(at, up.values), nudged.values_of(at, down.values)
            apart = self._apart(higher[:, :count], lower[:, :count], allowed)
            # Both nudges can lead from a saddle to the same place.
            readouts = self.job.values_of(at, own.values)[kept][:, self._species_read(run)]
            status[at, apart | self._apart(readouts, higher[:, count:], allowed)] = Status.TIED
        return status

    def _apart(self, first: Floats, second: Floats, allowed: Floats) -> NDArray[np.bool_]:
        """In which samples two tables by time, variable and sample differ. NaN differs from nothing."""
        scale: Floats | float = 1.0
        if isinstance(self.job.model, KineticModel):
            scale = np.maximum(np.abs(first), np.abs(second)).max(axis=0) + _LEAST_LEVEL * self._loops.unit
        with np.errstate(invalid="ignore"):
            return np.asarray((np.abs(first - second) > allowed[:, None, None] * scale).any(axis=(0, 1)))

    def _species_read(self, run: Run) -> list[int]:
        return [at for at, name in enumerate(run.readouts) if name in self._species]

    @cached_property
    def _species(self) -> set[str]:
        """The readouts that are compared. A kinetic model's other ones may jump, or be noise around 0."""
        model = self.job.model
        return set(model.species_ids if isinstance(model, LogicNetwork) else self._loops.states)

    @cached_property
    def _loops(self) -> Loops:
        return _loops_of(self.job.model)

    @cached_property
    def _screen(self) -> Screen:
        return self._loops.screen(self.job)

    @cached_property
    def _sides(self) -> list[_Nudged]:
        return [self._nudged(size) for size in (NUDGE, -NUDGE)]

    def _nudged(self, size: float) -> _Nudged:
        model, factors = self._loops.nudged(size)
        runs = (
            replace(
                run,
                condition=_scaled(run.condition, factors),
                readouts=(*self._loops.states, *(run.readouts[at] for at in self._species_read(run))),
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
    from netuq.engines.loops_kinetic import KineticLoops

    assert isinstance(model, KineticModel)
    return KineticLoops(model)


def _compared_times(run: Run) -> list[int]:
    """The positions of the last time, and of enough of the others."""
    stride = 1 + len(run.times) // _TIMES_COMPARED
    return list(range((len(run.times) - 1) % stride, len(run.times), stride))


def _scaled(condition: Condition, factors: dict[str, float]) -> Condition:
    scaled = {name: value * factors[name] for name, value in condition.constants.items() if name in factors}
    return condition + Condition(tuple(scaled.items()))

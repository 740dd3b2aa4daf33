"""The compiled engine for kinetic models."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import Batch, Engine, Job, Status
from netuq.engines.kinetic.driver import CAUSES, execute
from netuq.engines.kinetic.schedule import Schedule, Table

_TOLERANCE = 1e-8
# Between two stops.
_MOST_STEPS = 200_000
_LANES = 8
# The table of a chunk of samples should stay in the processor's cache.
_CELLS_PER_CHUNK = 2**17


class CompiledKineticEngine(Engine):
    """Integrates with code that is generated for the model, with samples and runs as the lanes of vectors."""

    name: ClassVar[str] = "compiled"
    releases_gil: ClassVar[bool] = True

    def __init__(self, job: Job, tolerance: float = _TOLERANCE) -> None:
        super().__init__(job)
        self.tolerance = tolerance
        table = Table()
        self._varied = table.allocate(len(job.varied))
        self._schedule = Schedule(job, table, self._varied)
        self._code = self._schedule.compile(_LANES)

    def __reduce__(self) -> tuple[Any, ...]:
        # Machine code suits one processor, so each worker makes or finds its own.
        return _rebuilt, (self.job, self.tolerance)

    def run(self, samples: NDArray[np.float64]) -> Batch:
        values, status = self._with_causes(samples)
        status[status > max(Status)] = Status.FAILED
        return Batch(values, status)

    def cause(self, sample: NDArray[np.float64]) -> str:
        return CAUSES.get(float(self._with_causes(sample).status.max()), "")

    def _with_causes(self, samples: NDArray[np.float64]) -> Batch:
        job, schedule, count = self.job, self._schedule, samples.shape[1]
        values, status = np.empty((job.offsets[-1], count)), np.empty((len(job.runs), count), dtype=np.int8)
        chunk = _LANES * max(2, _CELLS_PER_CHUNK // (_LANES * schedule.table.rows))
        program = schedule.program(self._code, min(chunk, count), self.tolerance, _MOST_STEPS)
        by_row = program.table.transpose(1, 0, 2)
        groups = by_row.shape[1]
        inputs = np.zeros((len(samples), groups * _LANES))
        for start in range(0, count, chunk):
            part, size = slice(start, start + chunk), min(chunk, count - start)
            inputs[:, :size] = samples[:, part]
            by_row[self._varied] = inputs.reshape(len(samples), groups, _LANES)
            execute(program, np.ones(size, dtype=bool))
            values[:, part] = by_row[schedule.values].reshape(-1, groups * _LANES)[:, :size]
            status[:, part] = by_row[schedule.status].reshape(-1, groups * _LANES)[:, :size]
        # Inside, NaN stands for a value that is not given.
        status[:, np.isnan(samples).any(axis=0)] = Status.FAILED
        if status.any() or not np.isfinite(values).all():
            for at, run in enumerate(job.runs):
                found = job.values_of(at, values)
                status[at, (status[at] == Status.OK) & run.undefined(found).any(axis=(0, 1))] = Status.FAILED
                if run.after is not None:
                    status[at] = np.where(status[run.after], status[run.after], status[at])
                found[:, :, status[at] != Status.OK] = np.nan
        return Batch(values, status)


@lru_cache(maxsize=4)
def _rebuilt(job: Job, tolerance: float) -> CompiledKineticEngine:
    return CompiledKineticEngine(job, tolerance)

"""Reads a multi-valued gene as the sum of the species that stand for its levels."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from netuq.engines.job import Batch, Job
from netuq.model.base import Model


def by_level(model: Model, readouts: Iterable[str]) -> tuple[str, ...]:
    """The readouts, with each multi-valued gene replaced by its species."""
    return tuple(part for name in readouts for part in model.levels_of(name) or (name,))


class GeneSums:
    """`job` reads species alone, as the engines do, and `of` gives what the original job asked for."""

    def __init__(self, job: Job) -> None:
        model, self.job, self._firsts = job.model, job, None
        if any(map(model.levels_of, set().union(*{run.readouts for run in job.runs}))):
            runs = tuple(replace(run, readouts=by_level(model, run.readouts)) for run in job.runs)
            self.job = replace(job, runs=runs)
            rows = [name for run in job.runs for name in run.readouts * len(run.times)]
            self._firsts = np.cumsum([0, *(len(model.levels_of(name)) or 1 for name in rows[:-1])])

    def of(self, batch: Batch) -> Batch:
        """The batch of the original job, from that of `job`."""
        if self._firsts is None:
            return batch
        return Batch(np.add.reduceat(batch.values, self._firsts), batch.status)

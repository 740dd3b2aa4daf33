"""Runs a job for every sample of a design, in blocks."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.engines.choice import choose_engine
from netuq.engines.job import Batch, Engine, Job
from netuq.engines.readouts.engine import ReadoutEngine, plain_engine, run_plain
from netuq.engines.readouts.tracing import PILOT_SAMPLES
from netuq.engines.referee.cross_check import cross_check, rescue
from netuq.engines.ties.nudging import TieCheck
from netuq.runtime.blocks import Arrays, RunOptions, run_blocks, worker_count
from netuq.sampling.designs import Design

# Takes a block's samples, with a row for each name of the design, what the engine found for them, and
# the position of the first.
Reduce = Callable[[NDArray[np.float64], Batch, int], Arrays]
_VALUES_PER_BLOCK = 2**22
_SAMPLES_TO_PICK_FROM, _VALUES_TO_PICK_FROM = 1024, 2**14


class Ensemble:
    """A job with its engine chosen. `design` gives the job's varied parameters, and perhaps more.

    A job that is one part of a larger piece of work gets the engine that suits `total_runs`.
    """

    def __init__(
        self, job: Job, design: Design | None = None, engine: str = "auto", *, total_runs: int | None = None
    ) -> None:
        self.job, self.design = job, design
        self.count = 1 if design is None else len(design)
        samples = self.count if total_runs is None else -(-total_runs // len(job.runs))
        self.engine = choose_engine(job, engine, samples=samples)
        self._has_formulas = isinstance(self.engine, ReadoutEngine)
        if isinstance(self.engine, ReadoutEngine) and design is not None:
            self.engine.typical = self.samples(0, PILOT_SAMPLES)[: len(job.varied)]
        self._falls_back = engine == "auto"
        self._ties = TieCheck(plain_engine(self.engine).job, self.engine.name)

    def samples(self, start: int, stop: int) -> NDArray[np.float64]:
        """Those of the design. Without one, the only sample is the model as it stands."""
        return np.empty((0, 1)) if self.design is None else self.design.block(start, min(stop, self.count))

    def run(self, samples: NDArray[np.float64] | None = None) -> Batch:
        """These samples here and now, or the model as it stands. There is no cross-check."""
        varied = np.empty((0, 1)) if samples is None else samples[: len(self.job.varied)]
        execute = _run_or_rescue if self._falls_back else run_plain
        if isinstance(self.engine, ReadoutEngine):
            batch, features = self.engine.parts(varied, execute)
            self._ties.mark(varied, batch)
            return self.engine.combined(batch, features)
        batch = execute(self.engine, varied)
        # An expansion that stands in for formulas has none of the levels that this check compares.
        if not self._has_formulas:
            self._ties.mark(varied, batch)
        return batch

    def check(self) -> None:
        """Cross-check a compiled engine, on samples that it picks from both ends of the design."""
        if self.engine.name == "compiled":
            reach = max(
                8, min(_SAMPLES_TO_PICK_FROM, _VALUES_TO_PICK_FROM // max(1, len(self.job.varied))) // 2
            )
            ends = [self.samples(0, reach)]
            if self.count > reach:
                ends.append(self.samples(max(reach, self.count - reach), self.count))
            cross_check(plain_engine(self.engine), np.hstack(ends)[: len(self.job.varied)], self._ties)

    def reduced(self, reduce: Reduce, options: RunOptions, label: str = "Sampling") -> Iterator[Arrays]:
        """`check`, then `reduce` of each block in order. That runs on the workers, so it must pickle."""
        worker_count(options)
        self.check()
        size = max(1, min(self.engine.samples_per_block, _VALUES_PER_BLOCK // max(1, self.job.offsets[-1])))
        task, starts = partial(self._reduce_block, reduce, size), range(0, self.count, size)
        return run_blocks(task, starts, options, label=label, threads=self.engine.releases_gil)

    def collected(self, options: RunOptions, label: str = "Sampling") -> Batch:
        """Every value of every sample."""
        require_room(self.job, self.count)
        values = np.empty((self.job.offsets[-1], self.count))
        status, start = np.empty((len(self.job.runs), self.count), dtype=np.int8), 0
        for block in self.reduced(_keep_all, options, label):
            stop = start + block["status"].shape[1]
            values[:, start:stop], status[:, start:stop] = block["values"], block["status"]
            start = stop
        return Batch(values, status)

    def _reduce_block(self, reduce: Reduce, size: int, start: int) -> Arrays:
        samples = self.samples(start, start + size)
        return reduce(samples, self.run(samples), start)


def require_room(job: Job, samples: int) -> None:
    """Refuse so many samples that their values could not be kept."""
    size, remedy = samples * job.offsets[-1], "Use fewer samples, readouts or times."
    limits.require_within("The number of values to keep", size, limits.KEPT_VALUES, remedy)


def _run_or_rescue(engine: Engine, samples: NDArray[np.float64]) -> Batch:
    batch = engine.run(samples)
    if engine.name == "compiled":
        rescue(engine.job, samples, batch)
    return batch


def _keep_all(_samples: NDArray[np.float64], batch: Batch, _start: int) -> Arrays:
    return batch._asdict()

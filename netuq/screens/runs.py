"""Runs a screen in parts: every sample of a few perturbations, for exact quantiles in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from netuq.engines.ensemble import Ensemble
from netuq.engines.job import Batch, Job, Run, Status
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.perturbations import Perturbation
from netuq.model.readouts import has_feature
from netuq.runtime.blocks import Arrays
from netuq.sampling.designs import PAGE, Design
from netuq.screens.continuing import continuing
from netuq.screens.estimates import Floats

VALUES_PER_PART = 2**23
_MOST_PER_PART = 1024
_PARTS_TO_SHARE = 16

# Takes a part's levels, with axes perturbation, column and sample, and the part's place in the list.
# There is a column for each context, time and readout, nested in that order.
Summarise = Callable[[Floats, slice], Arrays]


class Part(NamedTuple):
    """Neighbours in a list of perturbations, which all scale the samples alike."""

    start: int
    perturbations: Sequence[Perturbation]


@dataclass(frozen=True)
class ScreenRuns:
    """All that the runs of a screen share. The engine is chosen for their `total`, and not for a part."""

    model: Model
    backgrounds: tuple[Condition, ...]
    readouts: tuple[str, ...]
    times: tuple[float, ...]
    continued: bool
    design: Design | None
    engine: str
    total: int

    @property
    def count(self) -> int:
        """How many samples each perturbation has."""
        return 1 if self.design is None else len(self.design)

    @property
    def columns(self) -> int:
        """How many values each perturbation has in each sample."""
        return len(self.backgrounds) * len(self.times) * len(self.readouts)

    @property
    def _grids(self) -> list[tuple[float, ...]]:
        """The times of each run. Both stages of the continued protocol, and a feature, end at the reading."""
        apart = self.continued or any(map(has_feature, self.readouts))
        return [(time,) for time in self.times] if apart else [self.times]

    def ensemble(self, perturbations: Sequence[Perturbation]) -> Ensemble:
        """Runs for each perturbation and context, after those of the backgrounds if they continue them."""
        model, varied = self.model, () if self.design is None else self.design.names
        stages = list(product(range(len(self.backgrounds)), self._grids))
        lead = [Run(self.backgrounds[at], self.readouts[:1], times) for at, times in stages]

        def condition(perturbation: Perturbation, context: int) -> Condition:
            background = self.backgrounds[context]
            change = perturbation.under(model, background, context)
            return continuing(model, background, change, varied) if self.continued else background + change

        runs = [
            Run(condition(each, context), self.readouts, times, at if self.continued else None)
            for each in perturbations
            for at, (context, times) in enumerate(stages)
        ]
        # A varied parameter of a signal needs a run that has it, even if these perturbations all replace it.
        own = {name for each in self.backgrounds for name in each.signal_parameters}.intersection(varied)
        kept = all(
            any(name in model.resolve(run.condition).signal_parameters for run in runs) for name in own
        )
        job = Job(model, (*(lead if self.continued or not kept else ()), *runs), varied)
        return Ensemble(job, self.design, self.engine, total_runs=self.total)

    def parts(self, perturbations: Sequence[Perturbation], compiled: bool) -> Iterator[Part]:
        """Enough parts to share out, each large enough to repay its setting up."""
        contexts = len(self.backgrounds)
        worthwhile = max(
            len(perturbations) // _PARTS_TO_SHARE, (4096 if compiled else 256) // self.count // contexts
        )
        size = max(
            1, min(worthwhile, _MOST_PER_PART // contexts, VALUES_PER_PART // (self.columns * self.count))
        )
        start = 0
        for _, group in groupby(perturbations, key=lambda perturbation: perturbation.scaled):
            alike = list(group)
            yield from (Part(start + at, alike[at : at + size]) for at in range(0, len(alike), size))
            start += len(alike)

    def run(self, summarise: Summarise, part: Part) -> Arrays:
        """The summary of a part, and a `tally` of its runs by perturbation, context and status.

        A readout is `absent` if a run that ended well has no value for it.
        """
        ensemble, size = self.ensemble(part.perturbations), len(part.perturbations)
        levels = np.empty((size * self.columns, self.count))
        tally = np.zeros((size, len(self.backgrounds), len(Status)), dtype=int)
        runs = size * len(self.backgrounds) * len(self._grids)
        absent, has_formulas = np.zeros(len(self.readouts), dtype=bool), ensemble.job.has_formulas
        for start in range(0, self.count, PAGE):
            values, status = self._batch(ensemble, part.perturbations[0], start)
            levels[:, start : start + PAGE] = values[-len(levels) :]
            if has_formulas:
                gaps = np.isnan(values[-len(levels) :]).reshape(runs, -1, len(absent), status.shape[1])
                absent |= (gaps & (status[-runs:, None, None] == Status.OK)).any(axis=(0, 1, 3))
            status = status[-runs:].reshape(size, len(self.backgrounds), -1)
            tally += np.stack([(status == code).sum(axis=2) for code in Status], axis=2)
        place = slice(part.start, part.start + size)
        return summarise(levels.reshape(size, -1, self.count), place) | {"tally": tally, "absent": absent}

    def _batch(self, ensemble: Ensemble, perturbation: Perturbation, start: int) -> Batch:
        samples = ensemble.samples(start, start + PAGE).copy()
        perturbation.scale_samples(samples, ensemble.job.varied)
        return ensemble.run(samples)

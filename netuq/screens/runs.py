"""Runs a screen in parts: every sample of a few perturbations, for exact quantiles in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from netuq.engines.ensemble import Ensemble
from netuq.engines.job import Batch, Job, Run, Status
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.parameters import Kind, kind_of
from netuq.model.perturbations import Perturbation
from netuq.runtime.blocks import Arrays
from netuq.sampling.designs import PAGE, Design
from netuq.screens.estimates import Floats

VALUES_PER_PART = 2**23
_MOST_PER_PART = 1024
_PARTS_TO_SHARE = 16

# Takes a part's levels, with axes perturbation, readout and sample, and the part's place in the list.
Summarise = Callable[[Floats, slice], Arrays]


class Part(NamedTuple):
    """Neighbours in a list of perturbations, which all scale the samples alike."""

    start: int
    perturbations: Sequence[Perturbation]


@dataclass(frozen=True)
class ScreenRuns:
    """All that the runs of a screen share. The engine is chosen for their `total`, and not for a part."""

    model: Model
    background: Condition
    readouts: tuple[str, ...]
    time: float
    continued: bool
    design: Design | None
    engine: str
    total: int

    @property
    def count(self) -> int:
        """How many samples each perturbation has."""
        return 1 if self.design is None else len(self.design)

    def ensemble(self, perturbations: Sequence[Perturbation]) -> Ensemble:
        """A run for each perturbation, after that of the background if they continue it."""
        times, background, lead = (self.time,), self.background, []
        if self.continued:
            lead = [Run(background, self.readouts[:1], times)]
            background = Condition(tuple(pair for pair in background if kind_of(pair[0]) != Kind.Y0))
        runs = (
            Run(background + perturbation.condition, self.readouts, times, 0 if lead else None)
            for perturbation in perturbations
        )
        job = Job(self.model, (*lead, *runs), () if self.design is None else self.design.names)
        return Ensemble(job, self.design, self.engine, total_runs=self.total)

    def parts(self, perturbations: Sequence[Perturbation], compiled: bool) -> Iterator[Part]:
        """Enough parts to share out, each large enough to repay its setting up."""
        worthwhile = max(len(perturbations) // _PARTS_TO_SHARE, (4096 if compiled else 256) // self.count)
        size = max(1, min(worthwhile, _MOST_PER_PART, VALUES_PER_PART // (len(self.readouts) * self.count)))
        start = 0
        for _, group in groupby(perturbations, key=lambda perturbation: perturbation.scaled):
            alike = list(group)
            yield from (Part(start + at, alike[at : at + size]) for at in range(0, len(alike), size))
            start += len(alike)

    def run(self, summarise: Summarise, part: Part) -> Arrays:
        """The summary of a part, and a `tally` of each perturbation's runs by status."""
        ensemble, size = self.ensemble(part.perturbations), len(part.perturbations)
        levels = np.empty((size * len(self.readouts), self.count))
        tally = np.zeros((size, len(Status)), dtype=int)
        for start in range(0, self.count, PAGE):
            values, status = self._batch(ensemble, part.perturbations[0], start)
            levels[:, start : start + PAGE] = values[-len(levels) :]
            tally += np.column_stack([(status[-size:] == code).sum(axis=1) for code in Status])
        place = slice(part.start, part.start + size)
        return summarise(levels.reshape(size, -1, self.count), place) | {"tally": tally}

    def _batch(self, ensemble: Ensemble, perturbation: Perturbation, start: int) -> Batch:
        samples = ensemble.samples(start, start + PAGE).copy()
        perturbation.scale_samples(samples, ensemble.job.varied)
        return ensemble.run(samples)

"""An engine for a job whose readouts are formulas or features, on top of one that reports plain IDs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import Batch, Engine, Job, Run
from netuq.engines.readouts.breaks import Breaks
from netuq.engines.readouts.panels import Floats
from netuq.engines.readouts.tracing import Execute, Tracer, last_time, require_curve
from netuq.model.maths import evaluate, symbols
from netuq.model.readouts import Feature, Readout, parse_readout

Rows = NDArray[np.intp]


class _Formula(NamedTuple):
    """For each value of a readout: its row, its run, its time, and the plain row of each level in it."""

    readout: Readout
    rows: Rows
    runs: Rows
    times: Floats
    levels: dict[str, Rows]


class ReadoutEngine(Engine):
    """`make` gives the engine of the `plain` job, which reads the IDs that the readouts are made of.

    A formula or a feature without a finite value is NaN, and its run is still OK. With some `typical`
    samples, the times that curves need are found once, and not for each batch.
    """

    def __init__(self, job: Job, make: Callable[[Job], Engine]) -> None:
        super().__init__(job)
        self._make = make
        self.typical: Floats | None = None
        names = {name for readouts in {run.readouts for run in job.runs} for name in readouts}
        self._readouts = {name: parse_readout(job.model, name) for name in sorted(names)}
        self._features = [self._features_of(run) for run in job.runs]
        self._breaks, watched = None, []
        if traced := [run for run, features in zip(job.runs, self._features, strict=True) if features]:
            curves = [each.curve for readout in self._readouts.values() for each in readout.features.values()]
            self._breaks = Breaks(job, traced, curves, max(last_time(run.times) for run in traced))
            watched = [name for formula in self._breaks.watched for name in symbols(formula)]
        runs = (self._plain_run(*pair, watched) for pair in zip(job.runs, self._features, strict=True))
        self.plain = make(replace(job, runs=tuple(runs)))
        vars(self).update(name=self.plain.name, releases_gil=self.plain.releases_gil)

    def __reduce__(self) -> tuple[Any, ...]:
        return ReadoutEngine, (self.job, self._make), {"typical": self.typical}

    @property
    def samples_per_block(self) -> int:
        # A block may need an engine for finer times, which takes as long to make as a few hundred samples.
        return self.plain.samples_per_block * (4 if self._breaks and self.releases_gil else 1)

    def cause(self, sample: Floats) -> str:
        return self.plain.cause(sample)

    def run(self, samples: Floats) -> Batch:
        return self.combined(*self.parts(samples, run_plain))

    def parts(self, samples: Floats, execute: Execute) -> tuple[Batch, dict[str, Floats]]:
        """The batch of the plain job, and each feature by run and sample. `execute` runs a plain engine."""
        return (
            self._tracer.run(samples, self.typical, execute)
            if self._breaks
            else (execute(self.plain, samples), {})
        )

    def combined(self, plain: Batch, features: dict[str, Floats]) -> Batch:
        """The batch of the job itself."""
        copied, formulas = self._layout
        values = plain.values[copied]
        for formula in formulas:
            known = {name: plain.values[rows] for name, rows in formula.levels.items()}
            known |= {name: features[name][formula.runs] for name in formula.readout.features}
            found = evaluate(formula.readout.formula, known, time=formula.times[:, None])
            values[formula.rows] = np.where(
                np.isfinite(found) & (plain.status[formula.runs] == 0), found, np.nan
            )
        return Batch(values, plain.status)

    def _features_of(self, run: Run) -> dict[str, Feature]:
        features = {k: f for name in run.readouts for k, f in self._readouts[name].features.items()}
        for name, feature in features.items():
            require_curve(name, feature, run.times)
        return features

    def _plain_run(self, run: Run, features: dict[str, Feature], watched: list[str]) -> Run:
        readouts = [self._readouts[name] for name in run.readouts]
        names = [name for readout in readouts for name in readout.levels]
        required = run.required
        if required is not None:
            required = tuple((t, name) for t, text in required for name in self._readouts[text].levels)
        elif features:
            required = tuple((t, each.name) for t in run.times for each in readouts if each.is_plain)
        if features:
            names += [*(name for feature in features.values() for name in symbols(feature.curve)), *watched]
        anything = self.job.model.default_readouts[:1]
        return replace(run, readouts=tuple(dict.fromkeys(names)) or anything, required=required)

    @cached_property
    def _tracer(self) -> Tracer:
        assert self._breaks
        return Tracer(self.plain, self._features, self._breaks)

    @cached_property
    def _layout(self) -> tuple[Rows, list[_Formula]]:
        """The plain row that each row copies, and the formulas that then replace some."""
        job, plain = self.job, self.plain.job
        copied, groups = np.zeros(job.offsets[-1], dtype=np.intp), dict[object, list[int]]()
        for at, run in enumerate(job.runs):
            groups.setdefault((run.readouts, run.times), []).append(at)
        formulas = []
        for positions in groups.values():
            run, ids = job.runs[positions[0]], plain.runs[positions[0]].readouts
            column = {name: at for at, name in enumerate(ids)}
            rows, sources = (
                (np.take(each.offsets, positions)[:, None] + width * np.arange(len(run.times))).ravel()
                for each, width in ((job, len(run.readouts)), (plain, len(ids)))
            )
            runs, times = np.repeat(positions, len(run.times)), np.tile(run.times, len(positions))
            for at, readout in enumerate(self._readouts[name] for name in run.readouts):
                levels = {name: sources + column[name] for name in readout.levels}
                if readout.is_plain:
                    copied[rows + at] = levels[readout.name]
                else:
                    formulas.append(_Formula(readout, rows + at, runs, times, levels))
        return copied, formulas


def plain_engine(engine: Engine) -> Engine:
    """The engine that does the simulating."""
    return engine.plain if isinstance(engine, ReadoutEngine) else engine


def run_plain(engine: Engine, samples: Floats) -> Batch:
    """The simplest `Execute`."""
    return engine.run(samples)

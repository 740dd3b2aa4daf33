"""Ranks quantitative readings: observables at single times and as time series, under conditions."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Annotated, Any, NamedTuple

import numpy as np

from netuq import limits
from netuq.analysis import Option, analysis
from netuq.engines.ensemble import Ensemble
from netuq.errors import InputError, listed, require_count, unknown
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.measurements import Measurement, Observable
from netuq.model.parameters import name_list
from netuq.model.signals import Signal
from netuq.model.times import Times
from netuq.model.variation import sample_count
from netuq.options import LongAnalysis
from netuq.results import Provenance
from netuq.runtime.blocks import Arrays, block_generator, choose_seed, run_blocks
from netuq.sampling.designs import Floats, GivenDesign
from netuq.sampling.draws import Draws
from netuq.training.likelihood.batched import predicted
from netuq.training.likelihood.templates import batches, template
from netuq.training.posterior.draws import PosteriorInput
from netuq.training.problem.definition import Setting, read_signals
from netuq.training.problem.plan import Plan, allowing_gaps, make_plan
from netuq.training.problem.problem import Problem
from netuq.training.suggest.information import reading_gain
from netuq.training.suggest.ranking import RankingOptions, Suggestions, require_uncertain
from netuq.validation.cautions import posterior_cautions

# A candidate's cells in the table, and its place among the rows of the plan.
_Listing = tuple[dict[str, Any], slice]
_FIGURES = ("gain", "gain_error", "at_most", "narrowing", "narrowing_error", "saturated", "failed")
# A time series does without a reading that is undefined in a larger share of the draws.
_RARELY = 0.01


class _Protocol(NamedTuple):
    """A pre-equilibration and a condition as a table of measurements names them, and a signal on top."""

    preequilibration: str
    condition: str
    signal: str = ""


class _Candidate(NamedTuple):
    """Readings that are taken together. The arrays have a row per reading and a column per draw."""

    centres: Floats
    scales: Floats
    distribution: str


@dataclass(kw_only=True)
class ReadingOptions:
    """The candidate readings. Their times, signals, conditions and noise default to those of the data."""

    times: Annotated[Times | None, Option("The times to read at.", flag="--time", metavar="T")] = None
    signals: Annotated[
        Mapping[str, float | str | Signal | Sequence[float | str | Signal]] | None,
        Option("The signals to try, as in 'S=pulse(0, 8)'.", flag="--signal", metavar="NAME=SIGNAL"),
    ] = None
    conditions: Annotated[
        str | Sequence[str] | None,
        Option("The conditions to try: names from the problem, or assignments.", flag="--condition"),
    ] = None
    replicates: Annotated[int | None, Option("How often each reading is taken. Default: once.")] = None
    noise: Annotated[float | str | None, Option("The noise of a reading.", metavar="SD")] = None
    narrow_at: Annotated[
        Times | None, Option("The times of the prediction to narrow. Default: the candidates'.", metavar="T")
    ] = None


@dataclass
class MeasurementRanking(ReadingOptions, RankingOptions, LongAnalysis[Suggestions]):
    """Rank each readout at each time, and at all times together, under each condition and each signal.

    Readouts are observables, variables or formulas.
    """

    posterior: PosteriorInput

    @property
    def _replicates(self) -> int:
        return 1 if self.replicates is None else self.replicates

    def prepare(self) -> Callable[[], Suggestions]:
        if not self.narrow and (self.narrow_under or self.narrow_at is not None):
            raise InputError(
                "narrow_under and narrow_at describe a prediction. Name its readout with narrow."
            )
        require_count("replicates", self._replicates)
        require_count("samples", 2 if self.samples is None else self.samples, least=2)
        problem, values = self.posterior.problem, self.posterior.thinned(sample_count(self.samples, 4000))
        named = (
            _measurable(problem, self.noise)
            if self.readouts is None
            else name_list("readouts", self.readouts)
        )
        usual = list(dict.fromkeys(_Protocol(row.preequilibration, row.condition) for row in problem.data))
        readings, candidates = _Readings(problem, self.noise), []
        for protocol, name in product(_protocols(usual, self.conditions, self.signals), dict.fromkeys(named)):
            candidates += readings.add(name, protocol, self.times)
        if self.narrow:
            times = self.times if self.narrow_at is None else self.narrow_at
            readings.add(self.narrow, _predicted(usual, self.narrow_under), times, noisy=False)
        size = (2 + self._replicates) * len(readings.rows) * len(values)
        remedy = "Use fewer times, replicates or samples."
        limits.require_within("The number of values", size, limits.KEPT_VALUES, remedy)
        plan = allowing_gaps(make_plan(problem, readings.rows, readings.observables, readings.settings))
        return partial(self._rank, plan, values, readings, candidates, choose_seed(self.seed))

    def _rank(
        self, plan: Plan, values: Floats, readings: _Readings, candidates: list[_Listing], seed: int
    ) -> Suggestions:
        import pandas as pd

        # A draw that fails under one condition still counts under the others.
        draws = Draws(plan.job.varied, values[:, plan.sources])
        ensemble = Ensemble(plan.job, GivenDesign(draws.names, draws), self.engine)
        simulated = ensemble.collected(self.running, "Simulating")
        centres, scales = (
            predicted(plan, values, simulated.values, part) for part in ("prediction", "noise")
        )
        narrow, under, prediction = self.narrow, self.narrow_under, None
        if narrow:
            rest = centres[readings.series[-1]]
            prediction = _without_gaps(rest, np.ones_like(rest))[0].copy()
            where = f" under {under if isinstance(under, str) else Condition.of(under)}" if under else ""
            narrow = readings.observables[narrow].label(narrow) + where
            require_uncertain(narrow, prediction)
        singly, together = (centres.copy(), scales.copy()), (centres, scales)
        for series in readings.series:
            singly[0][series], singly[1][series] = _without_gaps(centres[series], scales[series], tolerated=1)
            centres[series], scales[series] = _without_gaps(centres[series], scales[series])
        blocks = []
        for row, at in candidates:
            means, noises = singly if row["points"] == 1 else together
            blocks.append(
                _Candidate(means[at], noises[at], readings.observables[row["readout"]].distribution)
            )
        task = partial(_gain, seed, self._replicates, prediction)
        found = [
            each["figures"] for each in run_blocks(task, blocks, self.running, label="Ranking", threads=True)
        ]
        table = pd.DataFrame([cells for cells, _ in candidates])
        table = table.drop(columns=[key for key in _Protocol._fields if not table[key].any()])
        figures = pd.DataFrame(found, columns=_FIGURES).astype({"failed": int})
        figures = figures.assign(saturated=figures["saturated"] > 0)
        figures.insert(len(_FIGURES) - 1, "measured", table.pop("measured"))
        cautions = posterior_cautions(self.posterior)
        if readings.borrowed:
            cautions.append(
                "Under conditions where they were not measured, these are taken to be read as in their "
                f"first batch: {listed(readings.borrowed.values(), 3)}."
            )
        return Suggestions(
            provenance=Provenance(
                ensemble.engine.name, seed, {"replicates": self._replicates, "noise": self.noise}
            ),
            candidates=table.join(figures.drop(columns=[] if narrow else ["narrowing", "narrowing_error"])),
            samples=len(values),
            prediction=narrow,
            cautions=tuple(cautions),
        )


def _without_gaps(centres: Floats, scales: Floats, tolerated: float = _RARELY) -> tuple[Floats, Floats]:
    """The readings, where those that are undefined in that share of the draws or more tell nothing.

    A level of 0 has no logarithm and no proportional noise, which must not cost a series its other readings.
    A draw without any reading has failed, and stays undefined.
    """
    defined = np.isfinite(centres) & np.isfinite(scales) & (scales > 0)
    ran = defined.any(axis=0)
    gaps = (~defined[:, ran]).sum(axis=1) >= tolerated * ran.sum()
    if not gaps.any():
        return centres, scales
    blank = gaps[:, None] & ran
    return np.where(blank, 0.0, centres), np.where(blank, 1.0, scales)


def _gain(seed: int, replicates: int, prediction: Floats | None, candidate: _Candidate) -> Arrays:
    centres, scales = (np.repeat(each, replicates, axis=0) for each in candidate[:2])
    # Every candidate meets the same noise, which steadies their order.
    noise = getattr(block_generator(seed), candidate.distribution)(size=centres.shape)
    found = reading_gain(centres, scales, noise, candidate.distribution, prediction)
    return {"figures": np.array([found.get(name, math.nan) for name in _FIGURES])}


class _Readings:
    """Gathers the rows, observables and settings of one plan."""

    def __init__(self, problem: Problem, noise: float | str | None) -> None:
        self.problem, self.noise = problem, noise
        self.rows: list[Measurement] = []
        self.series: list[slice] = []
        self.observables: dict[str, Observable] = {}
        self.settings: dict[str, Setting] = {}
        # The observables that took the scale factors of another condition.
        self.borrowed: dict[str, str] = {}
        self._data: dict[str, list[Measurement]] = {}
        for row in problem.data:
            self._data.setdefault(row.observable, []).append(row)

    def add(
        self, name: str, protocol: _Protocol, times: Times | None, *, noisy: bool = True
    ) -> list[_Listing]:
        """The candidates of one readout under one protocol, each with its place among the rows."""
        problem, (before, condition, signal) = self.problem, protocol
        if name not in self.observables:
            if name.isidentifier() and name not in problem.readings and not problem.is_readout(name):
                raise unknown("readout", name, [*problem.readings, *problem.model.species_ids])
            reading = problem.readings.get(name) or problem.reading(name, name)
            self.observables[name] = problem.reading(
                name, reading if self.noise is None else replace(reading, noise=self.noise)
            )
        key, setting = f"{condition}|{signal}", problem.setting(condition)
        self.settings[key] = setting._replace(
            condition=problem.model.resolve(setting.condition + Condition.of(signal))
        )
        self.settings[before] = problem.setting(before)
        same = [row for row in problem.data if (row.preequilibration, row.condition) == protocol[:2]]
        grid = _times(sorted({row.time for row in same or problem.data}) if times is None else times)
        own = [row for row in same if row.observable == name]
        alike, *more = batches(self.observables[name], own or self._data.get(name, []), noisy) or [[]]
        if more and not own:
            factors = listed(f"{symbol} = {value}" for symbol, value in alike[0].overrides)
            self.borrowed[name] = f"{name} ({factors})"
        like = replace(template(name, alike, noisy=noisy), condition=key, preequilibration=before)
        if noisy and self.noise is not None:
            like = replace(like, sd=None)
        if like.sd is None and self.observables[name].noise is None:
            raise InputError(f"The noise of {name} is not known. Give it, as in noise=0.3 or --noise 0.3.")
        start, done = len(self.rows), set() if signal else {row.time for row in own}
        self.rows += (replace(like, time=time) for time in grid)
        self.series.append(slice(start, len(self.rows)))
        spans = [(at, at + 1) for at in range(len(grid))]
        if len(grid) > 1:
            spans.append((0, len(grid)))
        return [
            (
                {"readout": name, "time": grid[a] if b == a + 1 else math.nan, "points": b - a}
                | protocol._asdict()
                | {"measured": done.issuperset(grid[a:b])},
                slice(start + a, start + b),
            )
            for a, b in spans
        ]


def _measurable(problem: Problem, noise: float | str | None) -> list[str]:
    """The observables. Where these are bare variables with one noise, every species can be read alike."""
    bare = all(
        each.formula == name and each.transformation == "lin" for name, each in problem.readings.items()
    )
    species = problem.model.species_ids if bare and (noise, problem.noise) != (None, None) else ()
    if names := list(dict.fromkeys([*problem.readings, *species])):
        return names
    raise InputError(f"{problem.name} has no observables. Give readouts, and their noise.")


def _protocols(
    usual: list[_Protocol], conditions: str | Sequence[str] | None, signals: Mapping[str, Any] | None
) -> list[_Protocol]:
    named = [] if conditions is None else name_list("conditions", conditions)
    bases = [each for name in named for each in _as_in_data(usual, name)] or usual or [_Protocol("", "")]
    choices = [
        [
            str(Condition.of(read_signals({name: each})))
            for each in (given if isinstance(given, list | tuple) else [given])
        ]
        for name, given in (signals or {}).items()
    ]
    if not all(choices):
        raise InputError("A list of signals is empty. Leave it out to keep the signal of the training.")
    return list(
        dict.fromkeys(each._replace(signal="; ".join(texts)) for each in bases for texts in product(*choices))
    )


def _as_in_data(usual: list[_Protocol], condition: str) -> list[_Protocol]:
    """A condition keeps its pre-equilibration. A new one takes that which all data share, if they do."""
    shared = {each.preequilibration for each in usual}
    known = [each for each in usual if each.condition == condition]
    return known or [_Protocol(shared.pop() if len(shared) == 1 else "", condition)]


def _predicted(usual: list[_Protocol], under: ConditionLike) -> _Protocol:
    """A prediction's protocol: a named condition, or assignments on top of the data's one condition."""
    if isinstance(under, str) and under and "=" not in under:
        if len(protocols := _as_in_data(usual, under)) > 1:
            raise InputError(
                f"The data have several pre-equilibrations before {under}. "
                "Give narrow_under a condition that has only one, or assignments."
            )
        return protocols[0]
    if len(usual) > 1 and not under:
        raise InputError("The data have several conditions. Give that of the prediction with narrow_under.")
    return (usual[0] if len(usual) == 1 else _as_in_data(usual, "")[0])._replace(
        signal=str(Condition.of(under))
    )


def _times(times: Times) -> list[float]:
    try:
        grid = np.unique(np.array(times, dtype=float))
    except (TypeError, ValueError):
        grid = np.array([math.nan])
    if not (len(grid) and (grid >= 0).all()):
        raise InputError("Give times to read at, as numbers from 0 on.")
    return grid.tolist()  # type: ignore[no-any-return]


suggest_measurements = analysis(MeasurementRanking, "suggest_measurements")

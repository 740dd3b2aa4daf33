"""`predict` and `predict_scaled`: trajectories of a trained model under new signals and conditions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.analysis import Option, analysis
from netuq.errors import InputError, located, require_choice, require_count
from netuq.files import PathLike
from netuq.formats.registry import load
from netuq.model.base import Model
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.measurements import Measurement, Measurements, Observable
from netuq.model.parameters import Kind, Names, kind_of
from netuq.model.signals import Signal
from netuq.model.times import POINTS, Times, even_times
from netuq.options import EngineOption, LongAnalysis, SignalsOption
from netuq.results import Provenance
from netuq.sampling.designs import Floats
from netuq.training.likelihood.batched import predicted
from netuq.training.likelihood.runs import run_plan
from netuq.training.posterior.estimates import Estimates
from netuq.training.posterior.predictions import Prediction
from netuq.training.posterior.protocols import as_measured
from netuq.training.posterior.scenarios import Scale, Scenario
from netuq.training.problem.definition import read_signals
from netuq.training.problem.plan import Plan
from netuq.training.problem.problem import Problem

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Predicting(LongAnalysis[Prediction]):
    """The options and the work of every prediction."""

    posterior: Annotated[Estimates, Option("A posterior, from training.", metavar="POSTERIOR")]
    times: Annotated[
        Times | None,
        Option("When to report. The last may be inf, the steady state.", flag="--time", metavar="T"),
    ] = None
    _: KW_ONLY
    until: Annotated[
        float | None,
        Option(
            "Without times: the end, or inf for the steady state. Default: that of the data.", metavar="T"
        ),
    ] = None
    points: Annotated[int, Option("Without times: how many even times, counting 0 and the end.")] = POINTS
    signals: SignalsOption = None
    condition: Annotated[
        ConditionLike,
        Option(
            "A condition of the problem, or assignments. Default: the one that the data share. An empty text "
            "asks for none.",
            metavar="CONDITION",
        ),
    ] = None
    preequilibration: Annotated[
        ConditionLike,
        Option("Start from the steady state of this condition. Default: as the data.", metavar="CONDITION"),
    ] = None
    readouts: Annotated[
        Names | None, Option("Variables, or formulas of them. Default: every species.", flag="--readout")
    ] = None
    observables: Annotated[
        bool | Names | None, Option("Report the problem's observables: all, or in Python those named.")
    ] = False
    reference: Annotated[
        Model | PathLike | None,
        Option("A model to draw beside the bands, such as the one that made the data.", metavar="MODEL"),
    ] = None
    level: Annotated[float, Option("The share of draws inside the band.")] = 0.8
    samples: Annotated[int, Option("How many draws to use.")] = 2000
    engine: EngineOption = "auto"

    def _work(self, scales: Mapping[tuple[str, str], Scale]) -> Callable[[], Prediction]:
        """The prediction has a variant for each of `scales`."""
        if not 0 < self.level < 1:
            raise InputError(f"level is a share, so it must lie between 0 and 1, not {self.level:g}.")
        require_count("samples", self.samples)
        problem, values, scenario = (
            self.posterior.problem,
            self.posterior.thinned(self.samples),
            self._scenario(),
        )
        size = len(scales) * len(scenario.templates) * len(scenario.times) * len(values)
        remedy = "Ask for fewer times or samples."
        limits.require_within("The number of values", size, limits.KEPT_VALUES, remedy)
        plans, references = [scenario.planned(problem, values, scale) for scale in scales.values()], []
        if (model := self.reference) is not None:
            with located("The reference"):
                fixed = _with_model(problem, model if isinstance(model, Model) else load(model))
                references = [scenario.planned(fixed, np.empty((1, 0)), scale) for scale in scales.values()]
        return partial(self._predict, scenario, scales, plans, references)

    def _predict(
        self,
        scenario: Scenario,
        scales: Mapping[tuple[str, str], Scale],
        plans: list[tuple[Plan, Floats]],
        references: list[tuple[Plan, Floats]],
    ) -> Prediction:
        problem, shape = self.posterior.problem, (len(scales), len(scenario.templates), len(scenario.times))
        curves, engines = zip(*(self._simulate(*plan, self.engine) for plan in plans), strict=True)
        with located("The reference"):
            reference = [self._simulate(*plan, "roadrunner")[0] for plan in references]
        trained = read_signals(problem.signals) | problem.setting(scenario.condition).condition.signals
        signals = trained | scenario.signals
        facts = {
            "condition": scenario.condition,
            "preequilibration": scenario.before,
            "signals": Condition.of(signals),
            "scale": Condition.of(scales.get(("", ""))),
        }
        conventions = {name: str(fact) for name, fact in facts.items() if fact}
        shows_data = self.observables and not any(scales.values()) and signals == trained
        return Prediction(
            provenance=Provenance(engines[0], self.posterior.provenance.seed, conventions),
            title=f"{problem.name}: prediction",
            times=scenario.times,
            readouts=tuple(scenario.readings),
            labels={name: reading.label(name) for name, reading in scenario.readings.items()},
            values=np.reshape(curves, (*shape, -1)),
            level=self.level,
            variants=tuple(scales),
            reference=np.reshape(reference, shape) if reference else None,
            signals=_curves(signals, scenario.times),
            measured=scenario.measured(problem) if shows_data else None,
            cautions=tuple(self.posterior.problems()),
        )

    def _simulate(self, plan: Plan, values: Floats, engine: str) -> tuple[Floats, str]:
        simulated = run_plan(plan, values, engine, self.running)
        return predicted(plan, values, simulated.values), simulated.engine

    def _scenario(self) -> Scenario:
        problem, times, signals = self.posterior.problem, self._times(), read_signals(self.signals)
        replaced = problem.model.resolve(signals).signals
        condition, before = as_measured(problem, self.condition, self.preequilibration, replaced)
        readings = self._readings()
        # The first row under this condition wins, or else the first row of all.
        rows = sorted(problem.data, key=lambda row: row.condition != condition)
        overrides = {row.observable: row.overrides for row in reversed(rows)} if self.observables else {}
        templates = tuple(
            Measurement(name, 0, 0, sd=1, overrides=overrides.get(name, ()), place=f"Readout '{name}'")
            for name in readings
        )
        return Scenario(times, readings, templates, condition, before, signals)

    def _times(self) -> Floats:
        if self.times is None:
            last = max((row.time for row in self.posterior.problem.data), default=0.0)
            end = last if self.until is None else self.until
            return np.array([end]) if end == math.inf else even_times(end, self.points)
        if self.until is not None:
            raise InputError("Give times or until, not both.")
        try:
            grid = np.array(self.times, dtype=float, ndmin=1)
        except (TypeError, ValueError):
            grid = np.array([math.nan])
        if grid.ndim > 1 or not (len(grid) and grid[0] >= 0 and (grid[1:] > grid[:-1]).all()):
            raise InputError(
                "Times must be numbers that increase from 0 or later, and there must be at least one."
            )
        return grid

    def _readings(self) -> dict[str, Observable]:
        problem = self.posterior.problem
        if not self.observables:
            every = problem.model.species_ids or getattr(problem.model, "variables", ())
            return {name: problem.reading(name, name) for name in _names(self.readouts or every)}
        if self.readouts:
            raise InputError("Ask for readouts or for observables, not both.")
        names = _names(problem.readings if self.observables is True else self.observables)
        for name in names:
            require_choice("observable", name, list(problem.readings))
        return {name: replace(problem.readings[name], transformation="lin") for name in names}


@dataclass(kw_only=True)
class PredictionAnalysis(Predicting):
    """Predict trajectories, with their medians and bands, from a posterior.

    The signals of the training stay unless they are replaced.
    """

    scale: Annotated[
        ConditionLike,
        Option("Multiply a parameter in every draw, as an inhibitor would.", metavar="NAME=FACTOR"),
    ] = None

    def prepare(self) -> Callable[[], Prediction]:
        return self._work({("", ""): dict(Condition.of(self.scale))})


@dataclass(kw_only=True)
class ScaledPredictionAnalysis(Predicting):
    """Predict with each estimated parameter in turn multiplied and divided by a factor."""

    factor: Annotated[float, Option("What to multiply and divide by.")] = 10
    parameters: Annotated[
        Names | None, Option("The parameters to scale. Default: every estimated one.", flag="--parameter")
    ] = None

    def prepare(self) -> Callable[[], Prediction]:
        if not 0 < self.factor < math.inf:
            raise InputError(f"factor must be a finite number above 0, not {self.factor:g}.")
        changes = {f"times {self.factor:g}": self.factor, f"divided by {self.factor:g}": 1 / self.factor}
        scalable = [name for name in self.posterior.draws.names if kind_of(name) != Kind.SWITCH]
        if not (names := _names(self.parameters or scalable)):
            raise InputError("No parameter of the model was estimated. Name some in `parameters`.")
        return self._work({(name, change): {name: by} for name in names for change, by in changes.items()})


def _names(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _with_model(problem: Problem, model: Model) -> Problem:
    """The problem's conditions on another model, with nothing left to estimate."""
    own = {each.name: each.nominal for each in problem.estimated if not problem.model_parameter(each.name)}
    parameters = {**problem.parameters, **own}
    return problem.replace(
        model=model, measurements=Measurements(), priors={}, log_scale=None, parameters=parameters
    )


def _curves(signals: Mapping[str, Signal], times: NDArray[np.float64]) -> dict[str, pd.Series]:
    import pandas as pd

    end, curves = times[np.isfinite(times)].max(initial=0), {}
    for name, signal in signals.items() if end else ():
        jumps = np.array(signal.breakpoints(end))
        grid = np.unique([*np.linspace(0, end, 400), *jumps, *np.nextafter(jumps, 0)])
        curves[name] = pd.Series(signal(grid), index=grid)
    return curves


predict = analysis(PredictionAnalysis, "predict")
predict_scaled = analysis(ScaledPredictionAnalysis, "predict_scaled")

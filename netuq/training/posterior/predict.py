"""`predict` and `predict_scaled`: trajectories of a trained model under new signals and conditions."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np

from netuq import limits
from netuq.analysis import Option, analysis
from netuq.errors import InputError, located, require_choice, require_count
from netuq.files import PathLike
from netuq.formats.registry import load
from netuq.model.base import Model
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.measurements import Measurements, Observable
from netuq.model.parameters import Kind, Names, kind_of
from netuq.model.signals import Signal
from netuq.model.times import POINTS, Times, even_times
from netuq.options import EngineOption, LongAnalysis, SignalsOption
from netuq.results import Provenance
from netuq.sampling.designs import Floats
from netuq.training.likelihood.batched import predicted
from netuq.training.likelihood.runs import Simulated, run_plan
from netuq.training.likelihood.templates import NOISY_VALUES, with_noise
from netuq.training.posterior.estimates import Estimates
from netuq.training.posterior.predictions import Prediction, axis_of
from netuq.training.posterior.protocols import as_measured
from netuq.training.posterior.scenarios import Scale, Scenario, rows_to_follow, rows_under
from netuq.training.problem.definition import read_signals
from netuq.training.problem.plan import Plan
from netuq.training.problem.problem import Problem

if TYPE_CHECKING:
    import pandas as pd


class _Variant(NamedTuple):
    """A scenario with some parameters scaled. A run is a plan with the values to run it for."""

    labels: dict[str, str]
    scenario: Scenario
    scale: Scale
    run: tuple[Plan, Floats]
    reference: tuple[Plan, Floats] | None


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
        ConditionLike | Sequence[ConditionLike],
        Option(
            "A condition of the problem, or assignments; or several, to overlay them. Default: the one that "
            "the data share. An empty text asks for none.",
            metavar="CONDITION",
            parse=list,
        ),
    ] = None
    all_conditions: Annotated[bool, Option("Predict under every condition of the data.")] = False
    preequilibration: Annotated[
        ConditionLike,
        Option("Start from the steady state of this condition. Default: as the data.", metavar="CONDITION"),
    ] = None
    readouts: Annotated[
        Names | None,
        Option(
            "Variables, formulas of them, or features such as 'peak(K4)'. Default: every species.",
            flag="--readout",
        ),
    ] = None
    observables: Annotated[
        bool | Names | None, Option("Report the problem's observables: all, or in Python those named.")
    ] = False
    reference: Annotated[
        Model | PathLike | None,
        Option("A model to draw beside the bands, such as the one that made the data.", metavar="MODEL"),
    ] = None
    noise: Annotated[
        bool, Option("Include the measurement noise, so that the bands show where new data would lie.")
    ] = False
    level: Annotated[float, Option("The share of draws inside the band.")] = 0.8
    samples: Annotated[int, Option("How many draws to use.")] = 2000
    engine: EngineOption = "auto"

    def _work(self, scales: list[tuple[dict[str, str], Scale]]) -> Callable[[], Prediction]:
        """There is a variant for each condition and each of `scales`, which come with their labels."""
        if not 0 < self.level < 1:
            raise InputError(f"level is a share, so it must lie between 0 and 1, not {self.level:g}.")
        require_count("samples", self.samples)
        problem, values = self.posterior.problem, self.posterior.thinned(self.samples)
        scenarios = self._scenarios()
        kept = 2 * len(values) + NOISY_VALUES if self.noise else len(values)
        readouts = {name for scenario in scenarios.values() for name in scenario.readings}
        size = len(scenarios) * len(scales) * len(readouts) * len(self._times()) * kept
        limits.require_within(
            "The number of values", size, limits.KEPT_VALUES, "Ask for fewer times or samples."
        )
        fixed, variants = None, []
        if (model := self.reference) is not None:
            with located("The reference"):
                fixed = _with_model(problem, model if isinstance(model, Model) else load(model))
        for (name, scenario), (labels, scale) in product(scenarios.items(), scales):
            run, reference = scenario.planned(problem, values, scale), None
            if fixed is not None:
                with located("The reference"):
                    reference = replace(scenario, noisy=False).planned(fixed, np.empty((1, 0)), scale)
            named = {"condition": name} if len(scenarios) > 1 else {}
            variants.append(_Variant(named | labels, scenario, scale, run, reference))
        return partial(self._predict, scenarios, variants)

    def _predict(self, scenarios: dict[str, Scenario], variants: list[_Variant]) -> Prediction:
        problem, first = self.posterior.problem, variants[0].scenario
        readings = {name: each for scenario in scenarios.values() for name, each in scenario.readings.items()}
        found, runs = zip(*(self._simulate(variant) for variant in variants), strict=True)
        stacked = {part: _stacked([each[part] for each in found], readings) for part in found[0]}
        signals = {name: scenario.inputs(problem) for name, scenario in scenarios.items()}
        if all(each == first.inputs(problem) for each in signals.values()):
            signals = {"": first.inputs(problem)}
        as_trained = all(
            each.inputs(problem) == replace(each, signals={}).inputs(problem) for each in scenarios.values()
        )
        shows_data = as_trained and not any(variant.scale for variant in variants)
        befores = dict.fromkeys(str(scenario.before) for scenario in scenarios.values() if scenario.before)
        facts = {
            "condition": " | ".join(scenarios) if len(scenarios) > 1 else first.condition,
            "preequilibration": " | ".join(befores),
            "signals": Condition.of(signals.get("", first.signals)),
            "scale": None if "parameter" in variants[0].labels else Condition.of(variants[0].scale),
        }
        conventions = {name: str(fact) for name, fact in facts.items() if fact}
        units = {
            name: problem.data.unit(name) for name, each in problem.readings.items() if each.formula == name
        }
        units |= {
            name: problem.data.unit(rows[0].observable)
            for scenario in scenarios.values()
            for name, rows in scenario.rows.items()
            if rows
        }
        cautions = [sentence for scenario in scenarios.values() for sentence in scenario.cautions]
        return Prediction(
            provenance=Provenance(runs[0].engine, self.posterior.provenance.seed, conventions),
            title=f"{problem.name}: prediction",
            times=first.times,
            readouts=tuple(readings),
            axes={name: axis_of(name, each, units.get(name, "")) for name, each in readings.items()},
            time_unit=problem.data.time_unit,
            level=self.level,
            variants=tuple(variant.labels for variant in variants),
            predicted=np.array([[name in each.scenario.readings for name in readings] for each in variants]),
            signals=_curves(signals, first.times),
            measured=_measured(scenarios) if shows_data else None,
            ended_well=~np.array([run.failed for run in runs]),
            cautions=(*self.posterior.problems(), *cautions),
            **stacked,
        )

    def _simulate(self, variant: _Variant) -> tuple[dict[str, dict[str, Floats]], Simulated]:
        """The arrays of the result by readout, and how the runs went."""
        readings = variant.scenario.readings

        def by_readout(rows: Floats) -> dict[str, Floats]:
            return dict(zip(readings, np.split(rows, len(readings)), strict=True))

        simulated = run_plan(*variant.run, self.engine, self.running)
        found = {"values": by_readout(predicted(*variant.run, simulated.values))}
        if self.noise:
            noise = by_readout(predicted(*variant.run, simulated.values, "noise"))
            found["noisy"] = {
                name: with_noise(reading, found["values"][name], noise[name])
                for name, reading in readings.items()
            }
        if variant.reference:
            with located("The reference"):
                levels = run_plan(*variant.reference, "roadrunner", {}).values
            found["reference"] = by_readout(predicted(*variant.reference, levels)[:, 0])
        return found, simulated._replace(values=np.empty(0))

    def _scenarios(self) -> dict[str, Scenario]:
        """By the name of the condition."""
        given: list[tuple[ConditionLike, ConditionLike]]
        if self.all_conditions:
            if self.condition is not None:
                raise InputError("Name conditions or ask for all of them, not both.")
            before, rows = self.preequilibration, self.posterior.problem.data
            given = [(row.condition, row.preequilibration if before is None else before) for row in rows]
            given = list({str(pair): pair for pair in given}.values()) or [(None, before)]
        else:
            conditions: Any = self.condition if isinstance(self.condition, list | tuple) else [self.condition]
            given = [(condition, self.preequilibration) for condition in conditions]
        if not given:
            raise InputError("The list of conditions is empty. Leave it out to take that of the data.")
        scenarios = {}
        for condition, before in given:
            name = condition if isinstance(condition, str) else str(Condition.of(condition))
            repeated = len({str(earlier) for same, earlier in given if same == condition}) > 1
            after = f" after {before}" if repeated and before else ""
            scenarios[(name or "untouched") + after] = self._scenario(condition, before)
        return scenarios

    def _scenario(self, given: ConditionLike, earlier: ConditionLike) -> Scenario:
        problem, signals, readings = self.posterior.problem, read_signals(self.signals), self._readings()
        condition, before = as_measured(problem, given, earlier, problem.model.resolve(signals).signals)
        # A signal may replace all that tells the conditions apart, and then none of them is this one.
        known = given is not None or self.posterior.has_one_protocol
        here = rows_under(problem, condition, before) if known and self._of_observables else []
        data = problem.data.rows if self._of_observables else ()
        rows, cautions = rows_to_follow(readings, here, data, self.noise, given)
        observed = {name: batch[0].observable if batch else name for name, batch in rows.items()}
        lacking = [name for name in readings if name not in observed.values()]
        if lacking and not (rows and isinstance(self.observables, bool | None)):
            raise InputError(cautions[lacking[0]])
        shown = {row: name for name, batch in rows.items() for row in batch}
        return Scenario(
            times=self._times(),
            readings={name: readings[observed[name]] for name in rows},
            rows=rows,
            measured=Measurements(tuple(replace(row, observable=shown[row]) for row in here if row in shown)),
            condition=condition,
            before=before,
            signals=signals,
            noisy=self.noise,
            cautions=tuple(cautions.values()),
        )

    @property
    def _of_observables(self) -> bool:
        """Noise belongs to observables, so it asks for them unless readouts are named."""
        return bool(self.observables or (self.noise and not self.readouts))

    def _times(self) -> Floats:
        if self.times is None:
            measured = [row.time for row in self.posterior.problem.data]
            # A steady state among the data does not stand in for their time courses.
            last = max([time for time in measured if 0 < time < math.inf] or measured, default=0.0)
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
        if not self._of_observables:
            every = problem.model.species_ids or getattr(problem.model, "variables", ())
            return {
                name: problem.reading(name, name, with_features=True)
                for name in _names(self.readouts or every)
            }
        if self.readouts:
            raise InputError("Ask for readouts or for observables, not both.")
        names = _names(problem.readings if isinstance(self.observables, bool | None) else self.observables)
        if not names:
            raise InputError(f"{problem.name} has no observables. Ask for readouts.")
        for name in names:
            require_choice("observable", name, list(problem.readings))
        return {name: problem.readings[name] for name in names}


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
        return self._work([({}, dict(Condition.of(self.scale)))])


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
        pairs = product(names, changes.items())
        return self._work(
            [({"parameter": name, "change": change}, {name: by}) for name, (change, by) in pairs]
        )


def _names(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _with_model(problem: Problem, model: Model) -> Problem:
    """The problem's conditions on another model, with nothing left to estimate."""
    own = {each.name: each.nominal for each in problem.estimated if not problem.model_parameter(each.name)}
    parameters = {**problem.parameters, **own}
    return problem.replace(
        model=model, measurements=Measurements(), priors={}, log_scale=None, parameters=parameters
    )


def _stacked(variants: list[dict[str, Floats]], readouts: Collection[str]) -> Floats:
    """By variant and readout. A readout that a variant lacks is NaN."""
    blank = np.full_like(next(iter(variants[0].values())), np.nan)
    return np.array([[variant.get(name, blank) for name in readouts] for variant in variants])


def _measured(scenarios: Mapping[str, Scenario]) -> pd.DataFrame:
    import pandas as pd

    return pd.concat(each.measured.to_frame().assign(condition=name) for name, each in scenarios.items())


def _curves(signals: Mapping[str, Mapping[str, Signal]], times: Floats) -> dict[tuple[str, str], pd.Series]:
    """Each signal over time, by its condition and its name."""
    import pandas as pd

    end, curves = times[np.isfinite(times)].max(initial=0), {}
    for condition, own in signals.items() if end else ():
        for name, signal in own.items():
            # With parameters, it has no one curve.
            if signal.parameters:
                continue
            jumps = np.array(signal.breakpoints(end))
            grid = np.unique([*np.linspace(0, end, 400), *jumps, *np.nextafter(jumps, 0)])
            curves[condition, name] = pd.Series(signal(grid), index=grid)
    return curves


predict = analysis(PredictionAnalysis, "predict")
predict_scaled = analysis(ScaledPredictionAnalysis, "predict_scaled")

"""Works out predictions: what to simulate, and how a scaled parameter enters it."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq import limits
from netuq.errors import InputError, listed, located, require_choice, require_count
from netuq.files import PathLike
from netuq.formats.registry import load
from netuq.model.base import Model
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.kinetic.model import KineticModel
from netuq.model.measurements import Measurement, Measurements, Observable
from netuq.model.signals import Signal
from netuq.model.variation import Training
from netuq.results import Provenance
from netuq.runtime.blocks import RunOptions
from netuq.sampling.draws import Draws
from netuq.training.likelihood.batched import predicted
from netuq.training.likelihood.runs import run_plan
from netuq.training.posterior.predictions import Prediction
from netuq.training.problem.links import is_state
from netuq.training.problem.plan import Setting, allowing_gaps, make_plan
from netuq.training.problem.problem import Problem, read_signals

if TYPE_CHECKING:
    import pandas as pd

    from netuq.training.posterior.posterior import Posterior

Scale = Mapping[str, float | Signal]
_NAME_A_CONDITION = (
    "Name one, or give assignments, with `condition` (--condition; in a screen, `background`). "
    "An empty text asks for the model as it stands."
)
_NAME_A_PREEQUILIBRATION = (
    "Name a condition that has only one, or give `preequilibration` to predict() or best_model(). "
    "An empty text asks for none."
)


class PredictionOptions(RunOptions, total=False):
    """What to predict, and how.

    - `signals`: new inputs. Those of the training stay unless they are replaced.
    - `condition`, `preequilibration`: a name from the problem, or assignments. By default those that the
      measurements share. Where they have several, name one. An empty text asks for none.
    - `readouts`: variables, or formulas such as `softlog(K4)`. By default, every species.
    - `observables`: in their place, the problem's observables: some names, or True for all.
    - `reference`: a model to draw beside the bands, such as the one that made simulated data.
    - `level`: the share of draws inside the band (0.8). `samples`: how many draws to use (2,000).
    """

    signals: Mapping[str, float | str | Signal] | None
    condition: ConditionLike
    preequilibration: ConditionLike
    readouts: str | Iterable[str] | None
    observables: bool | str | Iterable[str] | None
    reference: Model | PathLike | None
    level: float
    samples: int
    engine: str


@dataclass(frozen=True)
class _Scenario:
    times: NDArray[np.float64]
    readings: dict[str, Observable]
    # A measurement to copy for each readout, which supplies the names that PEtab sets row by row.
    templates: tuple[Measurement, ...]
    condition: ConditionLike
    before: ConditionLike
    signals: dict[str, Signal]

    def simulate(
        self, problem: Problem, values: NDArray[np.float64], scale: Scale, engine: str, options: RunOptions
    ) -> tuple[NDArray[np.float64], str]:
        """The readouts, with the axes readout, time and draw, and the engine's name."""
        during = problem.setting(self.condition)
        condition = problem.model.resolve(
            Condition.of(problem.signals) + during.condition + Condition.of(self.signals)
        )
        settings = {"during": during._replace(condition=condition)}
        if self.before:
            settings = {"before": problem.setting(self.before), **settings}
        values = values.copy()
        for selector, factor in scale.items():
            with located(f"Scaling {selector}"):
                own = selector in problem.names
                for name in [selector] if own else [one.name for one in problem.model.select(selector)]:
                    _scale(problem, name, factor, values, settings)
        where = {"condition": "during", "preequilibration": "before" if self.before else ""}
        rows = [replace(row, time=time, **where) for row in self.templates for time in self.times.tolist()]  # type: ignore[arg-type]
        plan = allowing_gaps(make_plan(problem, rows, self.readings, settings))
        simulated = run_plan(plan, values, engine, options)
        found = predicted(plan, values, simulated.values)
        return found.reshape(len(self.templates), len(self.times), -1), simulated.engine


def predict(
    posterior: Posterior,
    times: ArrayLike,
    scales: Mapping[tuple[str, str], Scale],
    options: PredictionOptions,
) -> Prediction:
    """The prediction with a variant for each of `scales`."""
    problem, level, engine = posterior.problem, options.get("level", 0.8), options.get("engine", "auto")
    own = PredictionOptions.__annotations__.keys() - RunOptions.__annotations__.keys()
    running: Any = {name: value for name, value in options.items() if name not in own}
    if not 0 < level < 1:
        raise InputError(f"level is a share, so it must lie between 0 and 1, not {level:g}.")
    require_count("samples", options.get("samples", 2000))
    values, scenario = posterior.thinned(options.get("samples", 2000)), _scenario(problem, times, options)
    size = len(scales) * len(scenario.templates) * len(scenario.times) * len(values)
    limits.require_within("The number of values", size, limits.KEPT_VALUES, "Ask for fewer times or samples.")
    found = [scenario.simulate(problem, values, scale, engine, running) for scale in scales.values()]
    reference = None
    if (model := options.get("reference")) is not None:
        with located("The reference"):
            fixed = _with_model(problem, model if isinstance(model, Model) else load(model))
            runs = [
                scenario.simulate(fixed, np.empty((1, 0)), by, "roadrunner", {}) for by in scales.values()
            ]
        reference = np.stack([curves[:, :, 0] for curves, _ in runs])
    inputs = read_signals(problem.signals) | problem.setting(scenario.condition).condition.signals
    facts = {"condition": scenario.condition, "preequilibration": scenario.before}
    facts["signals"] = Condition.of(inputs | scenario.signals)
    facts["scale"] = Condition.of(next(iter(scales.values())) if len(scales) == 1 else None)
    conventions = {name: str(fact) for name, fact in facts.items() if fact}
    shows_data = options.get("observables") and not any(scales.values())
    shows_data = shows_data and inputs == inputs | scenario.signals
    return Prediction(
        provenance=Provenance(found[0][1], posterior.provenance.seed, conventions),
        title=f"{problem.name}: prediction",
        times=scenario.times,
        readouts=tuple(scenario.readings),
        labels={name: one.label(name) for name, one in scenario.readings.items()},
        values=np.stack([curves for curves, _ in found]),
        level=level,
        variants=tuple(scales),
        reference=reference,
        signals=_curves(inputs | scenario.signals, scenario.times),
        measured=_measured(problem, scenario) if shows_data else None,
        cautions=tuple(posterior.problems()),
    )


def _scenario(problem: Problem, times: ArrayLike, options: PredictionOptions) -> _Scenario:
    try:
        grid = np.array(times, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        grid = np.array([math.nan])
    if grid.ndim > 1 or not (len(grid) and grid[0] >= 0 and (grid[1:] > grid[:-1]).all()):
        raise InputError(
            "Times must be numbers that increase from 0 or later, and there must be at least one."
        )
    signals = read_signals(options.get("signals"))
    replaced = problem.model.resolve(signals).signals
    condition, before = as_measured(
        problem, options.get("condition"), options.get("preequilibration"), replaced
    )
    observables, readouts = options.get("observables"), options.get("readouts")
    if observables and readouts:
        raise InputError("Ask for readouts or for observables, not both.")
    if observables:
        names = list(problem.readings) if observables is True else _names(observables)
        for name in names:
            require_choice("observable", name, list(problem.readings))
        readings = {name: replace(problem.readings[name], transformation="lin") for name in names}
    else:
        every = problem.model.species_ids or getattr(problem.model, "variables", ())
        readings = {name: problem.reading(name, name) for name in (_names(readouts) if readouts else every)}
    # The first row under this condition wins, or else the first row of all.
    rows = sorted(problem.data, key=lambda row: row.condition != condition)
    overrides = {row.observable: row.overrides for row in reversed(rows)} if observables else {}
    templates = tuple(
        Measurement(name, 0, 0, sd=1, overrides=overrides.get(name, ()), place=f"Readout '{name}'")
        for name in readings
    )
    return _Scenario(grid, readings, templates, condition, before, signals)


def as_measured(
    problem: Problem, condition: ConditionLike, before: ConditionLike = None, replaced: Collection[str] = ()
) -> tuple[ConditionLike, ConditionLike]:
    """A condition and its pre-equilibration. One that is None becomes what the measurements share.

    Where they have several, the caller must choose. Conditions that differ only in `replaced` are one.
    """
    rows = [row for row in problem.data if row.condition == condition] or problem.data
    if condition == "" and before is None and len({row.preequilibration for row in rows}) > 1:
        return condition, ""
    if condition is None:
        condition = _shared(
            problem, [row.condition for row in rows], replaced, "conditions", _NAME_A_CONDITION
        )
    if before is None:
        befores = [row.preequilibration for row in rows]
        before = _shared(problem, befores, (), "pre-equilibrations", _NAME_A_PREEQUILIBRATION)
    return condition, before


def _shared(
    problem: Problem, names: list[str], replaced: Collection[str], what: str, remedy: str
) -> str | None:
    distinct: dict[object, str] = {}
    for name in dict.fromkeys(names):
        setting = problem.settings[name]
        kept = tuple(pair for pair in setting.condition if pair[0] not in replaced)
        distinct.setdefault((bool(name) and not replaced, kept, setting.links), name)
    if len(distinct) > 1:
        raise InputError(f"The data have several {what}: {listed(map(repr, distinct.values()))}. {remedy}")
    return next(iter(distinct.values()), None)


def as_trained(posterior: Posterior, condition: ConditionLike, replaced: Collection[str]) -> Training:
    """The draws, signals and condition with which a study runs the model as `predict` would."""
    problem = posterior.problem
    condition, before = as_measured(problem, condition, replaced=replaced)
    during, earlier = problem.setting(condition), problem.setting(before)
    links = _estimates_behind(problem, during)
    if before and links != _estimates_behind(problem, earlier):
        raise InputError(
            "The condition and its pre-equilibration use different estimates. Use the posterior's predict()."
        )
    behind = {name: name for name in posterior.draws.names} | links
    draws = Draws(tuple(behind), posterior.values[:, [problem.names.index(name) for name in behind.values()]])
    inputs = problem.model.resolve(Condition.of(problem.signals) + during.condition)
    kept = Condition(tuple(pair for pair in inputs if pair[0] not in replaced))
    return Training(draws, kept, earlier.condition if before else None)


def _estimates_behind(problem: Problem, setting: Setting) -> dict[str, str]:
    return {name: str(estimate) for name, estimate in setting.links if problem.model_parameter(name)}


def _names(given: str | Iterable[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else list(given)


def _scale(
    problem: Problem,
    name: str,
    factor: float | Signal,
    values: NDArray[np.float64],
    settings: dict[str, Setting],
) -> None:
    """Multiply a parameter wherever it gets its value: in the draws, in a condition, or in the model."""
    model, parameter = problem.model, problem.model_parameter(name)
    if isinstance(factor, Signal) or not 0 <= factor < math.inf:
        raise InputError(f"The factor must be a finite number of at least 0, not {factor}.")
    if name in problem.names:
        column = values[:, problem.names.index(name)]
        column *= factor
        for value in (column.min(), column.max()) if parameter else ():
            model.parameter(name).range.require(f"Each scaled draw of {name}", value)
    for position, (role, setting) in enumerate(list(settings.items()) if parameter else ()):
        if name in setting.condition.signals or name in dict(setting.links):
            raise InputError("The condition gives it a signal or an estimated value. Scale that instead.")
        if name in setting.condition.constants:
            value = setting.condition.constants[name]
        elif name in problem.names or (position and is_state(model, name)):
            continue
        elif isinstance(model, KineticModel) and _is_computed(model, name):
            raise InputError("The model computes it from other parameters. Scale one of those instead.")
        else:
            value = model.parameter(name).value
        scaled = model.resolve(setting.condition + Condition.of({name: value * factor}))
        settings[role] = setting._replace(condition=scaled)


def _is_computed(model: KineticModel, name: str) -> bool:
    return name not in dict(model.changes) and model.target(name).symbol in dict(
        model.equations.initial_assignments
    )


def _with_model(problem: Problem, model: Model) -> Problem:
    """The problem's conditions on another model, with nothing left to estimate."""
    own = {one.name: one.nominal for one in problem.estimated if not problem.model_parameter(one.name)}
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


def _measured(problem: Problem, scenario: _Scenario) -> pd.DataFrame:
    """The measurements that this scenario reproduces."""
    shown = {(row.observable, row.overrides) for row in scenario.templates}
    rows = (
        row
        for row in problem.data
        if (row.preequilibration, row.condition) == (scenario.before or "", scenario.condition or "")
        and (row.observable, row.overrides) in shown
    )
    return Measurements(tuple(rows)).to_frame()

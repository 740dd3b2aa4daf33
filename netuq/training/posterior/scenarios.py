"""What a prediction simulates, and how a scaled parameter enters it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from netuq.errors import InputError, listed, located
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.kinetic.model import KineticModel
from netuq.model.measurements import Measurement, Measurements, Observable
from netuq.model.parameters import Kind, Parameter
from netuq.model.perturbations import Perturbation
from netuq.model.signals import Signal
from netuq.training.likelihood.templates import batches, template
from netuq.training.problem.definition import Setting, read_signals
from netuq.training.problem.links import is_state
from netuq.training.problem.plan import Plan, allowing_gaps, make_plan
from netuq.training.problem.problem import Problem

Scale = Mapping[str, float | Signal]


@dataclass(frozen=True)
class Scenario:
    """Readouts at some times, under a condition that may follow another, and under new signals.

    `rows` has, for each readout, the measurements that it is modelled on, and `measured` those among them
    that were made under this condition.
    """

    times: NDArray[np.float64]
    readings: dict[str, Observable]
    rows: dict[str, list[Measurement]]
    measured: Measurements
    condition: ConditionLike
    before: ConditionLike
    signals: dict[str, Signal]
    noisy: bool
    cautions: tuple[str, ...]

    def inputs(self, problem: Problem) -> dict[str, Signal]:
        """Every signal of its runs: the problem's, its condition's and its own."""
        return (
            read_signals(problem.signals) | problem.setting(self.condition).condition.signals | self.signals
        )

    def planned(
        self, problem: Problem, values: NDArray[np.float64], scale: Scale
    ) -> tuple[Plan, NDArray[np.float64]]:
        """The plan, whose rows go by readout and then by time, and the values to run it for."""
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
                own = selector in (*problem.names, *problem.parameters, *dict(during.links))
                for name in [selector] if own else [each.name for each in problem.model.select(selector)]:
                    _scale(problem, name, factor, values, settings)
        rows = []
        for name in self.readings:
            row = template(name, self.rows[name], noisy=self.noisy)
            row = replace(row, condition="during", preequilibration="before" if self.before else "")
            rows += [replace(row, time=time) for time in self.times.tolist()]
        readings = {name: replace(reading, transformation="lin") for name, reading in self.readings.items()}
        return allowing_gaps(make_plan(problem, rows, readings, settings)), values


def rows_under(problem: Problem, condition: ConditionLike, before: ConditionLike) -> list[Measurement]:
    """The measurements under a condition, however its assignments are spelled."""

    def names(given: ConditionLike) -> list[str]:
        if isinstance(given, str) and given in problem.settings:
            return [given]
        wanted = problem.setting(given)
        return [name for name, setting in problem.settings.items() if setting == wanted]

    conditions, befores = names(condition or ""), names(before or "")
    return [row for row in problem.data if row.condition in conditions and row.preequilibration in befores]


def rows_to_follow(
    readings: Mapping[str, Observable],
    here: Sequence[Measurement],
    data: Sequence[Measurement],
    noisy: bool,
    condition: ConditionLike,
) -> tuple[dict[str, list[Measurement]], dict[str, str]]:
    """By readout: the rows whose scale factors and noise it takes, and any caution about those.

    They are from `here`, under its condition. Other rows of the `data` serve only if they all agree.
    Named batches that differ are a readout each, as in `pERK gel1`.
    """
    rows: dict[str, list[Measurement]] = {}
    cautions = {}
    for name, reading in readings.items():
        own, every = ([row for row in part if row.observable == name] for part in (here, data))
        first, *more = batches(reading, own or every, noisy) or [[]]
        if noisy and reading.noise is None and not any(row.sd for row in first):
            raise InputError(f"The noise of {name} is not known. Ask for observables, or leave out noise.")
        if all(row.batch for row in every) and len(batches(reading, every, noisy)) > 1:
            rows |= {f"{name} {batch[0].batch}": batch for batch in (first, *more)}
            continue
        factors = listed(f"{symbol} = {value}" for symbol, value in first[0].overrides) if more else ""
        if more and not own:
            where = f"'{condition}'" if condition else "this condition"
            cautions[name] = (
                f"{name} is not predicted under {where}: it was not measured there, and its measurements "
                f"differ in their scale or noise parameters (the first has {factors}). Name a condition "
                "under which it was measured, or give a formula as a readout, with the parameters you mean."
            )
            continue
        if more:
            cautions[name] = f"{name} was measured on {1 + len(more)} scales. This is that with {factors}."
        rows[name] = first
    return rows, cautions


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
        # An estimate that is no part of the model, such as a noise level, has no range.
        estimate = parameter or Parameter(name, Kind.PARAMETER, 0, math.nan)
        Perturbation(scaled=((estimate, factor),)).scale_samples(values.T, problem.names)
    fixed = {} if name in problem.names else problem.parameters
    for position, (role, setting) in enumerate(list(settings.items())):
        links = dict(setting.links)
        if name in setting.condition.signals or isinstance(links.get(name), str):
            raise InputError("The condition gives it a signal or an estimated value. Scale that instead.")
        if parameter is None:
            if not math.isnan(value := float(links.get(name, fixed.get(name, math.nan)))):
                settings[role] = setting._replace(links=tuple((links | {name: factor * value}).items()))
            continue
        if name not in setting.condition.constants:
            if name in problem.names or (position and is_state(model, name)):
                continue
            if isinstance(model, KineticModel) and _is_computed(model, name):
                raise InputError("The model computes it from other parameters. Scale one of those instead.")
        scaled = Perturbation.scaling(model, parameter, factor, setting.condition, problem.names)
        settings[role] = setting._replace(condition=model.resolve(setting.condition + scaled.condition))


def _is_computed(model: KineticModel, name: str) -> bool:
    return name not in dict(model.changes) and model.target(name).symbol in dict(
        model.equations.initial_assignments
    )

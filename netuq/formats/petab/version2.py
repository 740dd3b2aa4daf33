"""Reads PEtab version 2. The petab library checks its configuration and parameters, and reads formulas."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pydantic
from petab import v2

from netuq.errors import InputError, Problems, listed, located, require_choice
from netuq.formats.petab.formulas import read_formula
from netuq.formats.petab.periods import Experiment, Period, WrittenExperiments
from netuq.formats.petab.tables import (
    ParameterRow,
    Petab,
    by_id,
    finite_or_not,
    is_empty,
    number_in,
    number_or_name,
    read_model,
    with_nominal_values,
)
from netuq.formats.tables.reader import Columns, Row, read_table
from netuq.model.doses import as_number
from netuq.model.maths import TIME, Formula, apply, at_time, substitute, symbols
from netuq.model.measurements import Measurement, Measurements, Observable
from netuq.sampling.distributions import Distribution

# PEtab 2 has no parameter scales. A positive parameter whose bounds span this factor is sampled as its log.
_WIDE = 100
_NOISES = ("normal", "log-normal", "laplace", "log-laplace")
# The required and the optional columns of each table.
_COLUMNS: dict[str, tuple[Columns, Columns]] = {
    "parameter": (
        ["parameterId", "estimate"],
        ["lowerBound", "upperBound", "nominalValue", "priorDistribution", "priorParameters"],
    ),
    "observable": (
        ["observableId", "observableFormula", "noiseFormula"],
        ["noiseDistribution", "observablePlaceholders", "noisePlaceholders"],
    ),
    "measurement": (
        ["observableId", "time", "measurement"],
        ["experimentId", "observableParameters", "noiseParameters"],
    ),
    "condition": (["conditionId", "targetId", "targetValue"], []),
    "experiment": (["experimentId", "time", "conditionId"], []),
    "mapping": (["petabEntityId"], ["modelEntityId"]),
}
# Columns of version 1. To pass over them would change the problem's meaning.
_OUTDATED = (
    "simulationConditionId",
    "preequilibrationConditionId",
    "observableTransformation",
    "objectivePriorType",
)


class _Reading(NamedTuple):
    """An observable, and its placeholders by the column that fills them."""

    observable: Observable
    placeholders: dict[str, list[str]]


def read_version_2(path: Path, config: Mapping[str, Any]) -> Petab:
    """The problem of a YAML file, whose content is `config`."""
    with located(path):
        sbml, files = _files(config)
    model = read_model(path.parent / sbml)
    rows = {kind: [row for file in files[kind] for row in _rows(path.parent / file, kind)] for kind in files}
    aliases = {
        row.name("petabEntityId"): row.text("modelEntityId")
        for row in rows["mapping"]
        if not is_empty(row, "modelEntityId")
    }
    table = {aliases.get(n, n): row for n, row in by_id(rows["parameter"], "parameterId", _parameter).items()}
    read = partial(_formula, ids=model.ids.union(table), aliases=aliases)
    readings: dict[str, _Reading] = by_id(rows["observable"], "observableId", partial(_reading, read=read))
    experiments = _experiments(rows["experiment"], _conditions(rows["condition"], read, aliases))
    measurements = _measurements(rows["measurement"], readings, experiments, aliases)
    observables = {name: reading.observable for name, reading in readings.items()}
    used = {s for each in observables.values() for s in symbols(apply("+", each.formula, each.noise or 0))}
    used.update(value for row in measurements for _, value in row.overrides if isinstance(value, str))
    measured = {row.condition for row in measurements}
    with located(path):
        written = WrittenExperiments(
            model, {name: each for name, each in experiments.items() if name in measured}, table, used
        )
        model, own = with_nominal_values(written.model, table)
    if written.start:
        clock = apply("+", TIME, written.start)
        observables = {
            name: replace(each, formula=at_time(each.formula, clock), noise=at_time(each.noise or 0.0, clock))
            for name, each in observables.items()
        }
    return Petab(
        model,
        Measurements(
            tuple(replace(r, preequilibration=written.befores.get(r.condition, "")) for r in measurements)
        ),
        {name: row.prior for name, row in table.items() if row.prior},
        observables,
        written.conditions,
        own,
        [name for name, row in table.items() if row.prior and row.log],
    )


def _files(config: Mapping[str, Any]) -> tuple[str, dict[str, list[str]]]:
    """The model's file, and the files of each kind of table."""
    if "problems" in config:
        raise InputError("'problems' belongs to PEtab version 1. For such files, write 'format_version: 1'.")
    keys = ["model_files", *(f"{kind}_files" for kind in _COLUMNS)]
    checked = _validated(v2.ProblemConfig, {key: config[key] for key in keys if config.get(key) is not None})
    models = list((checked.model_files or {}).values())
    if len(models) != 1:
        raise InputError(f"netuq trains one model, but 'model_files' names {len(models)}.")
    if models[0].language.lower() != "sbml":
        raise InputError(f"The model's language is {models[0].language:.40}. Convert the model to SBML.")
    files = {kind: list(map(str, getattr(checked, f"{kind}_files"))) for kind in _COLUMNS}
    for kind in ("parameter", "observable", "measurement"):
        if not files[kind]:
            raise InputError(f"'{kind}_files' must name a file.")
    return str(models[0].location), files


def _validated(kind: Any, content: Mapping[str, Any]) -> Any:
    try:
        return kind.model_validate(content)
    except pydantic.ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = "".join(f"{part}: " for part in fault["loc"][:1])
        raise InputError(f"{place}{fault['msg'].removeprefix('Value error, ').rstrip('.')}.") from None


def _rows(path: Path, kind: str) -> list[Row]:
    required, optional = _COLUMNS[kind]
    rows = list(read_table(path, required=required, optional=[*optional, *_OUTDATED]))
    for row in rows:
        for column in _OUTDATED:
            if not is_empty(row, column) and row.text(column) != "lin":
                raise InputError(
                    f"{row.place}: the column {column} belongs to PEtab version 1. Keep the whole "
                    "problem in version 1, which netuq reads too, and can save as version 2."
                )
    return rows


def _formula(text: str, ids: Container[str], aliases: Mapping[str, str]) -> Formula:
    number = number_or_name(text)
    if isinstance(number, float) and math.isfinite(number):
        return number
    return as_number(substitute(read_formula(text, ids), aliases))


def _list(row: Row, column: str) -> list[str]:
    return [] if is_empty(row, column) else [part.strip() for part in row.text(column).split(";")]


def _parameter(row: Row) -> ParameterRow:
    estimate = row.text("estimate").lower()
    cells: dict[str, Any] = {
        "parameterId": row.name("parameterId"),
        "estimate": {"1": "true", "0": "false"}.get(estimate, estimate),
        "priorDistribution": "".join(_list(row, "priorDistribution")) or None,
        "priorParameters": _list(row, "priorParameters"),
    }
    cells |= {name: number_in(row, name, math.nan) for name in ("lowerBound", "upperBound", "nominalValue")}
    parameter = _validated(v2.Parameter, cells)
    nominal, low, high = cells["nominalValue"], parameter.lb, parameter.ub
    if not parameter.estimate or low == high:
        return ParameterRow(low if parameter.estimate else nominal, None, False)
    if parameter.prior_distribution is not None:
        arguments = ", ".join(map(repr, parameter.prior_parameters))
        prior = Distribution.parse(f"{parameter.prior_distribution}({arguments}) in [{low!r}, {high!r}]")
    elif math.isfinite(high - low):
        prior = Distribution("uniform", low, high)
    else:
        raise InputError("Without a prior, the bounds must be finite.")
    low, high = prior.support
    return ParameterRow(nominal, prior, prior.logarithmic or 0 < _WIDE * low <= high)


def _reading(row: Row, read: Callable[[str], Formula]) -> _Reading:
    noise = "normal" if is_empty(row, "noiseDistribution") else row.text("noiseDistribution")
    require_choice("noiseDistribution", noise, _NOISES)
    observable = Observable(
        read(row.name("observableFormula")),
        read(row.name("noiseFormula")),
        "log" if noise.startswith("log-") else "lin",
        noise.removeprefix("log-"),
    )
    kinds = ("observable", "noise")
    return _Reading(observable, {f"{kind}Parameters": _list(row, f"{kind}Placeholders") for kind in kinds})


def _conditions(
    rows: list[Row], read: Callable[[str], Formula], aliases: Mapping[str, str]
) -> dict[str, dict[str, Formula]]:
    problems, conditions = Problems(), dict[str, dict[str, Formula]]()
    for row in rows:
        with problems.at(row.place):
            changes, target = conditions.setdefault(row.name("conditionId"), {}), row.name("targetId")
            if (target := aliases.get(target, target)) in changes:
                raise InputError(f"This condition sets {target} twice. Keep one row.")
            if is_empty(row, "targetValue"):
                raise InputError(f"Give {target} a targetValue, or remove the row to leave it as it is.")
            changes[target] = read(row.text("targetValue"))
    problems.raise_if_any(most=10)
    return conditions


def _experiments(rows: list[Row], conditions: Mapping[str, Mapping[str, Formula]]) -> dict[str, Experiment]:
    problems, experiments = Problems(), dict[str, dict[float, Period]]()
    for row in rows:
        with problems.at(row.place):
            periods, time = experiments.setdefault(row.name("experimentId"), {}), finite_or_not(row, "time")
            if not time < math.inf:
                raise InputError("A period starts at a finite time, or at -inf for a pre-equilibration.")
            period = periods.setdefault(time, Period(time))
            if not is_empty(row, "conditionId"):
                require_choice("condition", name := row.text("conditionId"), list(conditions))
                if twice := [target for target, _ in period.changes if target in conditions[name]]:
                    raise InputError(f"Two conditions set {listed(twice)} at this time. Keep one.")
                changes = (*period.changes, *conditions[name].items())
                periods[time] = Period(time, (*period.conditions, name), changes)
    problems.raise_if_any(most=10)
    return {name: Experiment.of(periods.values()) for name, periods in experiments.items()}


def _measurements(
    rows: list[Row],
    readings: Mapping[str, _Reading],
    experiments: Mapping[str, Experiment],
    aliases: Mapping[str, str],
) -> list[Measurement]:
    """Each with its time counted from the start of its experiment."""
    problems, found = Problems(), []
    for row in rows:
        with problems.at(row.place):
            require_choice("observable", name := row.name("observableId"), list(readings))
            experiment, start = "", 0.0
            if not is_empty(row, "experimentId"):
                require_choice("experiment", experiment := row.text("experimentId"), list(experiments))
                start = experiments[experiment].first.time
            overrides: list[tuple[str, float | str]] = []
            for column, placeholders in readings[name].placeholders.items():
                values = [number_or_name(aliases.get(text, text)) for text in _list(row, column)]
                if len(values) != len(placeholders):
                    raise InputError(
                        f"{column} needs a value for each placeholder of {name}, which has "
                        f"{listed(placeholders) if placeholders else 'none'}, but it holds {len(values)}."
                    )
                overrides += zip(placeholders, values, strict=True)
            if not is_empty(row, "measurement"):
                time, value = finite_or_not(row, "time"), finite_or_not(row, "measurement")
                if time < start:
                    raise InputError(f"The time {time:g} lies before the experiment starts, at {start:g}.")
                found.append(
                    Measurement(name, time - start, value, experiment, "", None, tuple(overrides), row.place)
                )
    problems.raise_if_any(most=10)
    return found

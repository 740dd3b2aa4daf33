"""Reads PEtab version 1 (Schmiester et al. 2021)."""

from __future__ import annotations

import math
import re
from collections.abc import Container, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from netuq.errors import InputError, Problems, listed, located, require_choice
from netuq.formats.petab.formulas import read_formula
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
from netuq.formats.tables.measurements import measured_time
from netuq.formats.tables.reader import Columns, Row, read_table
from netuq.model.maths import apply, symbols
from netuq.model.measurements import TRANSFORMATIONS, Measurement, Measurements, Observable
from netuq.sampling.distributions import Distribution

_PRIORS = ("uniform", "normal", "laplace", "logNormal", "logLaplace")
_SCALED_PRIORS = ("parameterScaleUniform", "parameterScaleNormal", "parameterScaleLaplace")
# The required and the optional columns of each table.
_COLUMNS: dict[str, tuple[Columns, Columns]] = {
    "parameter": (
        ["parameterId", "parameterScale", "estimate"],
        ["lowerBound", "upperBound", "nominalValue", "objectivePriorType", "objectivePriorParameters"],
    ),
    "observable": (
        ["observableId", "observableFormula", "noiseFormula"],
        ["observableTransformation", "noiseDistribution"],
    ),
    "condition": (["conditionId"], ["conditionName"]),
    "measurement": (
        ["observableId", "simulationConditionId", "time", "measurement"],
        ["preequilibrationConditionId", "observableParameters", "noiseParameters"],
    ),
}


def read_version_1(path: Path, config: Mapping[str, Any]) -> Petab:
    """The problem of a YAML file, whose content is `config`."""
    with located(path):
        files = _files(path.parent, config)
    kinetic = read_model(files["sbml"][0])
    rows = {
        kind: [row for file in files[kind] for row in read_table(file, required=need, optional=may)]
        for kind, (need, may) in _COLUMNS.items()
    }
    table = by_id(rows["parameter"], "parameterId", _parameter)
    ids = kinetic.ids.union(table)
    observables = by_id(rows["observable"], "observableId", partial(_observable, ids=ids))
    conditions = by_id(rows["condition"], "conditionId", _condition)
    measurements = _measurements(rows["measurement"], observables)
    with located(path):
        kinetic, own = with_nominal_values(kinetic, table)
    # PEtab knows only IDs. Declaring a column keeps it from meaning a constant, or a species of that name.
    used = {
        name
        for observable in observables.values()
        for name in symbols(apply("+", observable.formula, observable.noise or 0))
    }
    used.update(value for row in measurements for _, value in row.overrides if isinstance(value, str))
    own |= {
        name: math.nan for cells in conditions.values() for name in cells if name in used and name not in ids
    }
    return Petab(
        kinetic,
        measurements,
        {name: row.prior for name, row in table.items() if row.prior},
        observables,
        conditions,
        own,
        [name for name, row in table.items() if row.prior and row.log],
    )


def _files(folder: Path, config: Mapping[str, Any]) -> dict[str, list[Path]]:
    """The files of each kind that a YAML file in that folder names."""
    problems = config.get("problems")
    if not (isinstance(problems, list) and len(problems) == 1 and isinstance(problems[0], dict)):
        raise InputError("'problems' must list exactly one problem, with its files.")
    files = {}
    for kind in ("sbml", *_COLUMNS):
        key = "parameter_file" if kind == "parameter" else f"{kind}_files"
        names = {**config, **problems[0]}.get(key)
        names = names if isinstance(names, list) else [names]
        if not (names and all(isinstance(name, str) for name in names)):
            raise InputError(f"'{key}' must name a file.")
        files[kind] = [folder / name for name in names]
    if len(files["sbml"]) > 1:
        raise InputError("netuq trains one model, but 'sbml_files' names several.")
    return files


def _parameter(row: Row) -> ParameterRow:
    scale, nominal = row.text("parameterScale"), number_in(row, "nominalValue", math.nan)
    require_choice("parameterScale", scale, TRANSFORMATIONS)
    require_choice(
        "value of 'estimate'", row.text("estimate").lower(), ("0", "1", "0.0", "1.0", "true", "false")
    )
    low, high = number_in(row, "lowerBound", -math.inf), number_in(row, "upperBound", math.inf)
    if row.text("estimate").lower().startswith(("0", "f")):
        return ParameterRow(row.number("nominalValue"), None, False)
    if low == high:
        return ParameterRow(low, None, False)
    if scale != "lin" and low < 0:
        raise InputError(f"On the scale {scale}, lowerBound must not be below 0.")
    return ParameterRow(nominal, _prior(row, scale, low, high), scale != "lin")


def _prior(row: Row, scale: str, low: float, high: float) -> Distribution:
    """The objective prior within the bounds. Without one, it is uniform on the parameter's scale."""
    kind = "parameterScaleUniform" if is_empty(row, "objectivePriorType") else row.text("objectivePriorType")
    require_choice("objectivePriorType", kind, (*_PRIORS, *_SCALED_PRIORS))
    logarithmic = kind in _SCALED_PRIORS and scale != "lin"
    family = ("log" if logarithmic else "") + kind.removeprefix("parameterScale").lower()
    if is_empty(row, "objectivePriorParameters") and family.endswith("uniform"):
        if not (math.isfinite(high - low) and (low > 0 or not logarithmic)):
            raise InputError("Without a prior, the bounds must be finite on the parameter's scale.")
        return Distribution(family, low, high)
    try:
        a, b = map(float, row.text("objectivePriorParameters").split(";"))
        if logarithmic:
            a, b = (value * (math.log(10) if scale == "log10" else 1) for value in (a, b))
        if family == "loguniform":
            a, b = math.exp(a), math.exp(b)
    except (ValueError, OverflowError):
        raise InputError("objectivePriorParameters must be two numbers, as in 0;1.") from None
    return Distribution(family, a, b, low, high, stated=True)


def _observable(row: Row, ids: Container[str]) -> Observable:
    return Observable(
        read_formula(row.name("observableFormula"), ids),
        read_formula(row.name("noiseFormula"), ids),
        "lin" if is_empty(row, "observableTransformation") else row.text("observableTransformation"),
        "normal" if is_empty(row, "noiseDistribution") else row.text("noiseDistribution"),
    )


def _condition(row: Row) -> dict[str, float | str]:
    cells = {name: row.text(at) for at, name in row.table.others.items() if name and not is_empty(row, at)}
    return {name: number_or_name(text) for name, text in cells.items()}


def _measurements(rows: list[Row], observables: Mapping[str, Observable]) -> Measurements:
    problems, found = Problems(), []
    used = {
        name: symbols(apply("+", observable.formula, observable.noise or 0))
        for name, observable in observables.items()
    }
    for row in rows:
        with problems.at(row.place):
            name = row.name("observableId")
            require_choice("observable", name, list(observables))
            before = (
                ""
                if is_empty(row, "preequilibrationConditionId")
                else row.text("preequilibrationConditionId")
            )
            overrides = _overrides(row, name, used[name])
            if not is_empty(row, "measurement"):
                time, value = measured_time(row), finite_or_not(row, "measurement")
                condition = row.name("simulationConditionId")
                found.append(Measurement(name, time, value, condition, before, None, overrides, row.place))
    problems.raise_if_any(most=10)
    return Measurements(tuple(found))


def _overrides(row: Row, observable: str, used: tuple[str, ...]) -> tuple[tuple[str, float | str], ...]:
    found = {}
    for kind in ("observable", "noise"):
        texts = [] if is_empty(row, f"{kind}Parameters") else row.text(f"{kind}Parameters").split(";")
        for number, text in enumerate(texts, start=1):
            found[f"{kind}Parameter{number}_{observable}"] = number_or_name(text)
    # A placeholder ends in its own observable's ID. Any other name of that form is an ordinary parameter.
    placeholders = {
        name for name in used if re.fullmatch(rf"(observable|noise)Parameter\d+_{observable}", name)
    }
    if missing := sorted(placeholders - found.keys()):
        raise InputError(f"This row gives no value for {listed(missing)}.")
    if unused := sorted(found.keys() - placeholders):
        raise InputError(f"This row gives {listed(unused)}, which the observable's formulas do not use.")
    return tuple(found.items())

"""Reads PEtab version 1 (Schmiester et al. 2021). The petab library reads its formulas and IDs."""

from __future__ import annotations

import math
import re
import reprlib
from collections.abc import Callable, Container, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import sympy
from petab.v1 import is_valid_identifier
from petab.v1.math import sympify_petab

from netuq.errors import InputError, Problems, listed, located, require_choice
from netuq.formats.sbml import core as sbml
from netuq.formats.sbml.edits import as_kinetic
from netuq.formats.tables.measurements import measured_time
from netuq.formats.tables.reader import Columns, Row, read_table
from netuq.model.base import Model
from netuq.model.logic.network import LogicNetwork
from netuq.model.maths import TIME, Apply, Formula, apply, fold, substitute, symbols, to_infix
from netuq.model.maths.typed import strictly_typed
from netuq.model.measurements import TRANSFORMATIONS, Measurement, Measurements, Observable
from netuq.sampling.distributions import Distribution

# In lower case, what PEtab's formulas or tables take for something else, such as an empty cell.
_RESERVED = ("time", "inf", "infinity", "nan", "true", "false", "na", "none", "null")
_SYMPY = {"Add": "+", "Mul": "*", "Pow": "^"}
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


class Petab(NamedTuple):
    """A PEtab problem as the arguments of a `Problem`."""

    model: Model
    measurements: Measurements
    priors: dict[str, Distribution]
    observables: dict[str, Observable]
    conditions: dict[str, dict[str, float | str]]
    parameters: dict[str, float]
    log_scale: list[str]


class _ParameterRow(NamedTuple):
    nominal: float
    prior: Distribution | None
    log: bool


def read_petab(path: Path, config: Mapping[str, Any]) -> Petab:
    """The problem of a YAML file, whose content is `config`."""
    with located(path):
        files = petab_files(path.parent, config)
    model = sbml.read(files["sbml"][0])
    # The tables use the IDs of the SBML, also where netuq wrote it from a logic network.
    kinetic: Any = as_kinetic(model) if isinstance(model, LogicNetwork) else model
    rows = {
        kind: [row for file in files[kind] for row in read_table(file, required=need, optional=may)]
        for kind, (need, may) in _COLUMNS.items()
    }
    table = _by_id(rows["parameter"], "parameterId", _parameter)
    ids = kinetic.ids.union(table)
    observables = _by_id(rows["observable"], "observableId", partial(_observable, ids=ids))
    conditions = _by_id(rows["condition"], "conditionId", _condition)
    measurements = _measurements(rows["measurement"], observables)
    with located(path):
        nominal = {name: row.nominal for name, row in table.items() if name in kinetic.initial_values}
        kinetic = kinetic.set({name: value for name, value in nominal.items() if math.isfinite(value)})
    own = {name: row.nominal for name, row in table.items() if name not in nominal}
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


def read_formula(text: str, ids: Container[str] = ()) -> Formula:
    """A formula in PEtab's notation. `time` is the clock, unless it is among the `ids`."""
    try:
        # Files from before PEtab had a grammar write powers as Python does.
        formula = _from_sympy(sympify_petab(text.replace("**", "^"), evaluate=False))
    except (ValueError, TypeError, AssertionError, RecursionError) as error:
        raise InputError(f"Cannot read the PEtab formula {text[:200]!r}: {str(error)[-200:]}") from None
    return formula if "time" in ids else substitute(formula, {"time": TIME})


def is_reserved(sid: str) -> bool:
    """Whether an ID would be misread in a formula, in a cell or as a header."""
    return sid.lower() in _RESERVED or sid.lower().replace("_", "") in ("conditionid", "conditionname")


def formula_text(formula: Formula) -> str:
    """A formula in PEtab's notation."""

    def node(operator: str, *arguments: Formula) -> Formula:
        if operator in ("floor", "ceil", "factorial"):
            raise InputError(f"PEtab's formulas have no {operator}. Compute it by a rule in the model.")
        # Written as a call, this gives PEtab's negation.
        return Apply("!" if operator == "not" else operator, arguments)

    return to_infix(fold(strictly_typed(formula, extremes=True), lambda leaf: leaf, node))


def _from_sympy(node: Any) -> Formula:
    if isinstance(node, sympy.Symbol):
        return str(node.name)
    if isinstance(node, sympy.Piecewise):
        return apply("piecewise", *(_from_sympy(part) for case in node.args for part in case.args))
    if isinstance(node, sympy.ITE):
        condition, then, otherwise = map(_from_sympy, node.args)
        return apply("piecewise", then, condition, otherwise)
    if not node.args:
        return float(node) if node.is_number else float(bool(node))
    name = getattr(node, "rel_op", type(node).__name__)
    # PEtab puts a logarithm's base last.
    arguments = node.args[::-1] if name == "log" else node.args
    return apply(_SYMPY.get(name, name.lower()), *map(_from_sympy, arguments))


def petab_files(folder: Path, config: Mapping[str, Any]) -> dict[str, list[Path]]:
    """The files of each kind that a YAML file in that folder names."""
    # YAML's aliases can make a small file a huge value, so no container is written out whole.
    version = reprlib.repr(config["format_version"]).strip("'")
    if version.split(".")[0] != "1":
        raise InputError(f"This is PEtab version {version}, and netuq reads PEtab version 1 only.")
    if extensions := config.get("extensions"):
        raise InputError(f"netuq does not know these PEtab extensions: {reprlib.repr(extensions)}.")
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


def _by_id(rows: list[Row], column: str, read: Callable[[Row], Any]) -> dict[str, Any]:
    problems, found = Problems(), {}
    for row in rows:
        with problems.at(f"{row.place} ({row.text(column)[:60]})"):
            if not is_valid_identifier(row.name(column)):
                raise InputError(f"A {column} has only letters, digits and _, and starts with no digit.")
            if row.name(column) in found:
                raise InputError(f"This {column} has a row already.")
            found[row.name(column)] = read(row)
    problems.raise_if_any(most=10)
    return found


def _is_empty(row: Row, column: str | int) -> bool:
    """PEtab has few words for nothing, since `Na` or `none` may be an ID."""
    return row.text(column) in ("", "nan", "NaN", "NAN", "NA")


def _number(row: Row, column: str, default: float) -> float:
    return default if _is_empty(row, column) else _finite_or_not(row, column)


def _finite_or_not(row: Row, column: str) -> float:
    """A cell as a number. PEtab knows only the decimal point, and allows infinity."""
    try:
        return float(row.text(column))
    except ValueError:
        return row.number(column)


def _parameter(row: Row) -> _ParameterRow:
    scale, nominal = row.text("parameterScale"), _number(row, "nominalValue", math.nan)
    require_choice("parameterScale", scale, TRANSFORMATIONS)
    require_choice(
        "value of 'estimate'", row.text("estimate").lower(), ("0", "1", "0.0", "1.0", "true", "false")
    )
    low, high = _number(row, "lowerBound", -math.inf), _number(row, "upperBound", math.inf)
    if row.text("estimate").lower().startswith(("0", "f")):
        return _ParameterRow(row.number("nominalValue"), None, False)
    if low == high:
        return _ParameterRow(low, None, False)
    if scale != "lin" and low < 0:
        raise InputError(f"On the scale {scale}, lowerBound must not be below 0.")
    return _ParameterRow(nominal, _prior(row, scale, low, high), scale != "lin")


def _prior(row: Row, scale: str, low: float, high: float) -> Distribution:
    """The objective prior within the bounds. Without one, it is uniform on the parameter's scale."""
    kind = "parameterScaleUniform" if _is_empty(row, "objectivePriorType") else row.text("objectivePriorType")
    require_choice("objectivePriorType", kind, (*_PRIORS, *_SCALED_PRIORS))
    logarithmic = kind in _SCALED_PRIORS and scale != "lin"
    family = ("log" if logarithmic else "") + kind.removeprefix("parameterScale").lower()
    if _is_empty(row, "objectivePriorParameters") and family.endswith("uniform"):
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
        "lin" if _is_empty(row, "observableTransformation") else row.text("observableTransformation"),
        "normal" if _is_empty(row, "noiseDistribution") else row.text("noiseDistribution"),
    )


def _number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.strip()


def _condition(row: Row) -> dict[str, float | str]:
    cells = {name: row.text(at) for at, name in row.table.others.items() if name and not _is_empty(row, at)}
    return {name: _number_or_name(text) for name, text in cells.items()}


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
                if _is_empty(row, "preequilibrationConditionId")
                else row.text("preequilibrationConditionId")
            )
            overrides = _overrides(row, name, used[name])
            if not _is_empty(row, "measurement"):
                time, value = measured_time(row), _finite_or_not(row, "measurement")
                condition = row.name("simulationConditionId")
                found.append(Measurement(name, time, value, condition, before, None, overrides, row.place))
    problems.raise_if_any(most=10)
    return Measurements(tuple(found))


def _overrides(row: Row, observable: str, used: tuple[str, ...]) -> tuple[tuple[str, float | str], ...]:
    found = {}
    for kind in ("observable", "noise"):
        texts = [] if _is_empty(row, f"{kind}Parameters") else row.text(f"{kind}Parameters").split(";")
        for number, text in enumerate(texts, start=1):
            found[f"{kind}Parameter{number}_{observable}"] = _number_or_name(text)
    # A placeholder ends in its own observable's ID. Any other name of that form is an ordinary parameter.
    placeholders = {
        name for name in used if re.fullmatch(rf"(observable|noise)Parameter\d+_{observable}", name)
    }
    if missing := sorted(placeholders - found.keys()):
        raise InputError(f"This row gives no value for {listed(missing)}.")
    if unused := sorted(found.keys() - placeholders):
        raise InputError(f"This row gives {listed(unused)}, which the observable's formulas do not use.")
    return tuple(found.items())

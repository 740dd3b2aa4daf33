"""What reading the tables of either version of PEtab takes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from petab.v1 import is_valid_identifier

from netuq.errors import InputError, Problems
from netuq.formats.sbml import core as sbml
from netuq.formats.sbml.edits import as_kinetic
from netuq.formats.tables.reader import Row
from netuq.model.base import Model
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork
from netuq.model.measurements import Measurements, Observable
from netuq.sampling.distributions import Distribution


class Petab(NamedTuple):
    """A PEtab problem as the arguments of a `Problem`."""

    model: Model
    measurements: Measurements
    priors: dict[str, Distribution]
    observables: dict[str, Observable]
    conditions: dict[str, dict[str, float | str]]
    parameters: dict[str, float]
    log_scale: list[str]


class ParameterRow(NamedTuple):
    """A parameter, which is estimated if it has a prior, and then perhaps on a `log` scale."""

    nominal: float
    prior: Distribution | None
    log: bool


def by_id(rows: list[Row], column: str, read: Callable[[Row], Any]) -> dict[str, Any]:
    """What `read` makes of each row, by the ID in that column."""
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


def is_empty(row: Row, column: str | int) -> bool:
    """PEtab has few words for nothing, since `Na` or `none` may be an ID."""
    return row.text(column) in ("", "nan", "NaN", "NAN", "NA")


def number_in(row: Row, column: str, default: float) -> float:
    """A cell as a number, or the default if it is empty."""
    return default if is_empty(row, column) else finite_or_not(row, column)


def finite_or_not(row: Row, column: str) -> float:
    """A cell as a number. PEtab knows only the decimal point, and allows infinity."""
    try:
        return float(row.text(column))
    except ValueError:
        return row.number(column)


def number_or_name(text: str) -> float | str:
    """The number that some text states, or else the text."""
    try:
        return float(text)
    except ValueError:
        return text.strip()


def read_model(path: Path) -> KineticModel:
    """The tables use the IDs of the SBML, also where netuq wrote it from a logic network."""
    model = sbml.read(path)
    kinetic = as_kinetic(model) if isinstance(model, LogicNetwork) else model
    assert isinstance(kinetic, KineticModel)
    return kinetic


def with_nominal_values(
    model: KineticModel, table: Mapping[str, ParameterRow]
) -> tuple[KineticModel, dict[str, float]]:
    """The model with the values of the parameter table, and the values of the parameters that it lacks."""
    nominal = {name: row.nominal for name, row in table.items() if name in model.initial_values}
    own = {name: row.nominal for name, row in table.items() if name not in nominal}
    return model.set({name: value for name, value in nominal.items() if math.isfinite(value)}), own

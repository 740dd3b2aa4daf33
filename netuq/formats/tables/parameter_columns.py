"""The columns of a measurement table that set a parameter of the model, such as `Dose (mg/kg)`."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from netuq.errors import InputError, listed
from netuq.formats.tables.reader import Row, Table
from netuq.formats.tables.units import unit_of_header, without_unit
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.doses import is_dose
from netuq.model.kinetic.model import KineticModel
from netuq.model.signals import is_signal

_EXPLICIT = re.compile(r"set[\s.]+(.+)", re.IGNORECASE)


class ParameterColumn(NamedTuple):
    """The `Parameter.name` that a column sets, and the unit that its header states."""

    name: str
    unit: str


def parameter_columns(
    table: Table,
    headers: Mapping[int, str],
    model: Model,
    observables: Collection[str],
    own: Collection[str],
    *,
    wide: bool,
) -> dict[int, ParameterColumn]:
    """Those of these columns that set a parameter. In a `wide` table, what can be measured is measured.

    `own` are parameters that the model lacks.
    """
    _refuse_parameter_as_noise(table, model)
    found: dict[int, ParameterColumn] = {}
    for at, header in headers.items():
        if explicit := _EXPLICIT.fullmatch(header):
            column = _column(table, explicit[1], model, (), own)
            if column is None:
                raise InputError(f"{table.place}: column '{header}' names no parameter of {model.name}.")
        elif wide and any(is_dose(row.text(at)) for row in table):
            column = _column(table, header, model, (), own)
        else:
            changing = model.variables if isinstance(model, KineticModel) else ()
            measurable = (*observables, *model.species_ids, *model.species_names, *changing) if wide else ()
            column = _column(table, header, model, measurable, own) if header else None
        if column is not None:
            if column.name in (earlier.name for earlier in found.values()):
                raise InputError(f"{table.place}: several columns set {column.name}. Keep one.")
            found[at] = column
    return found


def row_condition(row: Row, columns: Mapping[int, ParameterColumn], model: Model | None) -> str:
    """The row's column `condition`, followed by the assignments of its parameter columns."""
    stated = row.text("condition")
    if model is None or not columns:
        return stated
    values: dict[str, float | str] = {}
    for at, column in columns.items():
        if not row.stated(at):
            raise InputError(f"Column '{row.table.headers[at]}' is empty. Give {column.name} in every row.")
        values[column.name] = row.text(at) if is_signal(row.text(at)) else row.number(at)
    # Sorted, so that the order of the columns does not matter.
    assigned = Condition.of(dict(sorted(values.items())))
    return f"{stated.rstrip('; ')}; {assigned}" if stated else str(assigned)


def _column(
    table: Table, header: str, model: Model, measurable: Collection[str], own: Collection[str]
) -> ParameterColumn | None:
    """An exact name comes before one in another letter case, and a whole header before one without a unit."""
    spellings = {header: ""}
    spellings.setdefault(without_unit(header), unit_of_header(header))
    for name, unit in spellings.items():
        if name in measurable:
            return None
        if parameter := name if name in own else _parameter_name(model, name):
            return ParameterColumn(parameter, unit)
    word = name.casefold()
    ids = model.ids if isinstance(model, KineticModel) else ()
    alike = sorted(known for known in {*ids, *measurable, *own} if known.casefold() == word)
    settable = [
        known
        for known in alike
        if known not in measurable and (known in own or _parameter_name(model, known))
    ]
    if settable and len(alike) > 1:
        raise InputError(
            f"{table.place}: column '{header}' could mean {listed(alike)}. Spell it as the model does."
        )
    return ParameterColumn(_parameter_name(model, settable[0]) or settable[0], unit) if settable else None


def _parameter_name(model: Model, name: str) -> str | None:
    try:
        return model.parameter(name).name
    except InputError:
        return None


def _refuse_parameter_as_noise(table: Table, model: Model) -> None:
    at = table.position("sd")
    if at is not None and _parameter_name(model, name := without_unit(table.headers[at])):
        raise InputError(
            f"{table.place}: column '{table.headers[at]}' could be the noise of the values, or could set the "
            f"model's {name}. Head it 'standard deviation' or 'set {name}'."
        )

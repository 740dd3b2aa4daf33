"""Tables of measurements: long, with a row per value, or wide, with a column per observable."""

import math
import re
from collections.abc import Iterator

from netuq.errors import InputError, Problems, listed, warn
from netuq.formats.tables.cells import MISSING, folded
from netuq.formats.tables.reader import Row, Table, TableSource, matching, read_table
from netuq.formats.tables.units import same_spelling, time_unit, unit_of_header, unit_of_time_header
from netuq.formats.tables.wide_columns import ValueColumns, wide_columns
from netuq.model.measurements import TIME_UNIT, UNIT, Measurement, Measurements

_TIME = ("time", "t", "time point", *(f"time {unit}" for unit in ("s", "sec", "min", "h", "hours", "days")))
_OBSERVABLE = ("observable", "variable", "observableId", "readout", "species", "output")
_VALUE = ("value", "measurement")
_SD = ("sd", "sigma", "noise", "std", "stdev", "standard deviation")
# The standard error of a mean is the standard deviation of that value.
_SEM = ("sem", "stderr", "standard error", "standard error of the mean")
_SPREAD = (*_SD, *_SEM)
_DETAILS = (
    (TIME_UNIT, "time units", "unit of time"),
    (UNIT, "units", "value unit", "measurement unit"),
    ("condition", "treatment", "simulationConditionId"),
    ("preequilibration", "preequilibrationConditionId"),
)
# These only label a row. pandas heads a saved index "Unnamed: 0", readr "...1" and MATLAB "Row".
_LABELS = re.compile(
    r"rep(licate)?|id|index|unnamed:0|row|#|date|description|(note|comment|remark|source|reference)s?"
)
# These are never observables, whatever they hold.
_DESCRIPTIONS = re.compile(r"sample|(dose|conc|concentration)([(\[].*)?")
_GAPS = ("", "na", "nan", "n/a", "#n/a", "null", "none", "nd", "n.d.")
_STEADY = ("inf", "+inf", "infinity", "steady", "steadystate", "\N{INFINITY}")


def load_measurements(source: TableSource) -> Measurements:
    """Read measurements from a file or a DataFrame.

    A long table has the columns `time`, `observable` and `value`. A wide one has `time`, and a column for
    each observable. Either may have `condition`, `preequilibration` and `sd`. An empty or `NA` cell is a gap.
    """
    table = read_table(source, required=[_TIME], optional=[_OBSERVABLE, _VALUE, _SPREAD, *_DETAILS])
    if "observable" in table and "value" not in table and _holds_only_numbers(table, "observable"):
        # A wide table may measure something called Output.
        table = table.expecting([_TIME], [_SPREAD, *_DETAILS])
    _refuse_second_spread(table)
    others = {
        at: header
        for at, header in table.others.items()
        if not (_LABELS.fullmatch(folded(header)) or header == "...1")
    }
    if "observable" in table or "value" in table:
        table.expecting([_OBSERVABLE, _VALUE])
        described = others
        _refuse_hidden_conditions(table, described)
        columns = {table.positions["value"]: ("", table.position("sd"))}
    else:
        described = {
            at: header
            for at, header in others.items()
            if _DESCRIPTIONS.fullmatch(folded(header)) or _holds_only_words(table, at)
        }
        _refuse_hidden_conditions(table, described)
        columns = wide_columns(table, _value_headers(table, others.keys() - described.keys()))
    _refuse_spreads_in_other_units(table, columns)
    described = _unread(table, described)
    # Brackets that are part of an observable's name hold no unit.
    units = {
        at: "" if name.endswith((")", "]")) else unit_of_header(table.headers[at])
        for at, (name, _) in columns.items()
    }
    clock = unit_of_time_header(table.headers[table.positions["time"]])
    problems = Problems()
    rows: list[Measurement] = []
    for row in table:
        with problems.at(row.place):
            rows += _measurements(row, columns, units, _context(row, clock, described))
    problems.raise_if_any(most=10)
    if not rows:
        raise InputError(f"{table.place} has no measured value.")
    measurements = Measurements(tuple(rows))
    measurements.require_comparable()
    return measurements


def measured_time(row: Row) -> float:
    """The time of a row, which is infinite for the steady state."""
    steady = folded(row.text("time")) in _STEADY and not row.text("time").startswith("-")
    return math.inf if steady else row.number("time")


def _is_gap(row: Row, column: str | int) -> bool:
    """Whether a cell says that there is no value."""
    return (text := row.text(column)) in MISSING or folded(text) in _GAPS


def _refuse_hidden_conditions(table: Table, headers: dict[int, str]) -> None:
    """A column such as `dose` that varies within one time course would pool experiments without a word."""
    first: dict[tuple[str, ...], Row] = {}
    for row in table if any(headers.values()) else ():
        earlier = first.setdefault(tuple(map(row.text, ("observable", "condition", "preequilibration"))), row)
        for at, header in headers.items():
            if header and _description(row, at) != _description(earlier, at):
                raise InputError(
                    f"{table.place}: rows {earlier.line} and {row.line} differ in the unknown column "
                    f"'{header}'. Head it 'condition' or 'sd' if it is one, and otherwise 'notes'."
                )


def _unread(table: Table, headers: dict[int, str]) -> dict[int, str]:
    """Say which of these unknown columns hold something, and return those that have a header."""
    # The first column may be an index that was saved without a name.
    filled = {
        at: header
        for at, header in headers.items()
        if (at or header) and not all(_is_gap(row, at) for row in table)
    }
    if filled:
        names = listed(f"'{header}'" if header else f"column {at + 1}" for at, header in filled.items())
        warn(
            f"{table.place}: these columns have no effect: {names}. "
            "Head such a column 'condition' or 'sd' if it is one, and otherwise 'notes'."
        )
    return {at: header for at, header in filled.items() if header}


def _context(row: Row, clock: str, described: dict[int, str]) -> list[tuple[str, str]]:
    """What a row says beside its values, which another table must not contradict."""
    return [
        (TIME_UNIT, clock),
        (TIME_UNIT, time_unit(row.stated(TIME_UNIT))),
        (UNIT, same_spelling(row.stated(UNIT))),
        *((folded(header), _description(row, at)) for at, header in described.items()),
    ]


def _description(row: Row, at: int) -> str:
    """The samples S1 and S2 are replicates, but WT1 and KO1 are not."""
    return re.sub(r"\d", "", row.text(at)) if folded(row.table.headers[at]) == "sample" else row.text(at)


def _refuse_second_spread(table: Table) -> None:
    for places in matching(list(table.others.values()), [_SPREAD]).values():
        first, second = table.headers[table.positions["sd"]], list(table.others.values())[places[0]]
        raise InputError(
            f"{table.place}: both '{first}' and '{second}' could be the noise. Keep the standard error if "
            "each value is a mean, and otherwise the standard deviation. Head the other column 'notes'."
        )


def _refuse_spreads_in_other_units(table: Table, columns: ValueColumns) -> None:
    for at, (_, spread) in columns.items():
        if spread is None:
            continue
        header, own_header = table.headers[spread], table.headers[at]
        unit, own_unit = unit_of_header(header), unit_of_header(own_header)
        if "%" in header and "%" not in own_header:
            unit = "percent"
        elif not (unit and own_unit and unit.casefold() != own_unit.casefold()):
            continue
        raise InputError(
            f"{table.place}: column '{header}' is in {unit}. "
            "Give standard deviations in the unit of the values."
        )


def _holds_only_numbers(table: Table, column: str) -> bool:
    return not any(row.text(column)[:1].isalpha() and not _is_gap(row, column) for row in table)


def _holds_only_words(table: Table, at: int) -> bool:
    return bool(table.headers[at]) and all(
        row.text(at)[:1].isalpha() and not _is_gap(row, at) for row in table
    )


def _value_headers(table: Table, positions: set[int]) -> dict[int, str]:
    # The first column may be an index that was saved without a name.
    for at in sorted(positions - {0}):
        if not table.headers[at] and not all(_is_gap(row, at) for row in table):
            raise InputError(f"{table.place}: column {at + 1} has values but no header. Name its observable.")
    return {at: table.headers[at] for at in sorted(positions) if table.headers[at]}


def _measurements(
    row: Row, columns: ValueColumns, units: dict[int, str], context: list[tuple[str, str]]
) -> Iterator[Measurement]:
    for at, (name, spread) in columns.items():
        if not (_is_gap(row, at) or row.repeats(at)):
            yield Measurement(
                name or row.name("observable"),
                measured_time(row),
                row.number(at),
                row.text("condition"),
                row.text("preequilibration"),
                None if spread is None or _is_gap(row, spread) else row.number(spread),
                place=row.place,
                context=tuple((topic, text) for topic, text in (*context, (UNIT, units[at])) if text),
            )

"""Tables of measurements: long, with a row per value, or wide, with a column per observable."""

import math
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from netuq.errors import InputError, Problems, listed, warn
from netuq.formats.tables.cells import folded, is_gap
from netuq.formats.tables.censoring import LimitReader, Limits, Value, is_censored
from netuq.formats.tables.midas import midas_table, read_midas
from netuq.formats.tables.parameter_columns import ParameterColumn, parameter_columns, row_condition
from netuq.formats.tables.reader import Row, Table, TableSource, find_table, matching, read_sheets
from netuq.formats.tables.units import same_spelling, time_unit, unit_of_header, unit_of_time_header
from netuq.formats.tables.wide_columns import ValueColumns, wide_columns
from netuq.model.base import Model
from netuq.model.conditions import Condition, ConditionLike, signals_in
from netuq.model.measurements import TIME_UNIT, UNIT, UNIT_OF, Measurement, Measurements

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
    ("censored",),
)
# These only label a row. pandas heads a saved index "Unnamed: 0", readr "...1" and MATLAB "Row".
_LABELS = re.compile(
    r"rep(licate)?|id|index|unnamed:0|row|#|date|description|(note|comment|remark|source|reference)s?"
)
# These are never observables, whatever they hold.
_DESCRIPTIONS = re.compile(r"sample|(dose|conc|concentration)([(\[].*)?")
_BATCH = re.compile(r"(batch|gel|blot|membrane|plate)(id|no|nr|number|#)?")
_STEADY = ("inf", "+inf", "infinity", "steady", "steadystate", "\N{INFINITY}")


def load_measurements(
    source: TableSource,
    model: Model | None = None,
    *,
    limits: Limits | None = None,
    observables: Collection[str] = (),
    cell_line: str | None = None,
    signals: ConditionLike = None,
    parameters: Collection[str] = (),
) -> Measurements:
    """Read measurements from a file or a DataFrame.

    A long table has the columns `time`, `observable` and `value`. A wide one has `time`, and a column for
    each observable. Either may have `condition`, `preequilibration`, `batch` and `sd`. An empty or `NA` cell
    is a gap, and `<0.05` is a censored value. So is `BLQ`, with the limit that `limits` gives its observable.

    With a `model`, a column that is named after a parameter sets it, unless it is among the `observables`.
    So does one that is named after a parameter of the `signals` or of a signal in the column `condition`, or
    after one of the further `parameters`.
    A MIDAS file needs the model too, and a `cell_line` if it has several.
    """
    sheets = read_sheets(source)
    try:
        table = find_table(sheets, required=[_TIME], optional=[_OBSERVABLE, _VALUE, _SPREAD, *_DETAILS])
    except InputError:
        if (midas := midas_table(sheets)) is None:
            raise
        return read_midas(midas, model, limits or {}, cell_line)
    if cell_line is not None:
        raise InputError(f"{table.place} is no MIDAS file, so it has no cell line to choose.")
    own = [*parameters, *_signal_parameters(table, model, signals)] if model else []
    layout = _layout(table, model, limits or {}, observables, own)
    problems = Problems()
    rows: list[Measurement] = []
    for row in layout.table:
        with problems.at(row.place):
            rows += layout.measurements(row)
    problems.raise_if_any(most=10)
    if not rows:
        raise InputError(f"{table.place} has no measured value.")
    measurements = Measurements(tuple(rows))
    measurements.require_comparable()
    return measurements


@dataclass(frozen=True)
class _Layout:
    """What each column of a table is for. Those that are only `described` have no effect."""

    table: Table
    model: Model | None
    values: ValueColumns
    units: dict[int, str]
    parameters: dict[int, ParameterColumn]
    limits: LimitReader
    batches: list[int]
    described: dict[int, str]

    def measurements(self, row: Row) -> Iterator[Measurement]:
        context = self._context(row)
        for at, (name, spread) in self.values.items():
            if _is_gap(row, at):
                self.limits.refuse_unclear_gap(row, at, name or row.text("observable"))
            elif not row.repeats(at):
                observable = name or row.name("observable")
                value = _flagged(row, self.limits.value(row, at, observable))
                yield Measurement(
                    observable,
                    measured_time(row),
                    value.number,
                    row_condition(row, self.parameters, self.model),
                    row.text("preequilibration"),
                    None if spread is None or _is_gap(row, spread) else row.number(spread),
                    place=row.place,
                    context=tuple(pair for pair in (*context, (UNIT, self.units[at])) if pair[1]),
                    censored=value.censored,
                    batch=" ".join(filter(None, map(row.stated, self.batches))),
                )

    def _context(self, row: Row) -> list[tuple[str, str]]:
        """What a row says beside its values, which another table must not contradict."""
        return [
            (TIME_UNIT, unit_of_time_header(self.table.headers[self.table.positions["time"]])),
            (TIME_UNIT, time_unit(row.stated(TIME_UNIT))),
            (UNIT, same_spelling(row.stated(UNIT))),
            *((UNIT_OF + column.name, column.unit) for column in self.parameters.values()),
            *((folded(header), _description(row, at)) for at, header in self.described.items()),
        ]


def _signal_parameters(table: Table, model: Model, signals: ConditionLike) -> list[str]:
    """Those that the model lacks."""
    names = model.lacking(Condition.of(signals).signal_parameters)
    for text in {row.text("condition") for row in table}:
        # The problem reports a faulty condition, with its row.
        with suppress(InputError):
            names += model.lacking(signals_in(text).signal_parameters)
    return names


def _layout(
    table: Table, model: Model | None, limits: Limits, observables: Collection[str], own: Collection[str]
) -> _Layout:
    if "observable" in table and "value" not in table and _holds_only_numbers(table, "observable"):
        # A wide table may measure something called Output.
        table = table.expecting([_TIME], [_SPREAD, *_DETAILS])
    _refuse_second_spread(table)
    wide = "observable" not in table and "value" not in table
    if not wide:
        table.expecting([_OBSERVABLE, _VALUE])
    reader = LimitReader(table, limits)
    others = {
        at: header
        for at, header in table.others.items()
        if not (_LABELS.fullmatch(folded(header)) or header == "...1" or at in reader.columns.values())
    }
    parameters = parameter_columns(table, others, model, observables, own, wide=wide) if model else {}
    others = {at: header for at, header in others.items() if at not in parameters}
    batches = [at for at in others if _names_batches(table, at, wide) and others[at] not in observables]
    others = {at: header for at, header in others.items() if at not in batches}
    described = {at: header for at, header in others.items() if not wide or _is_description(table, at)}
    for at in (table.position("condition"), table.position("preequilibration"), *batches):
        if at is not None:
            _check_label_in_each_row(table, at)
    _refuse_hidden_conditions(table, described, [*parameters, *batches], model)
    if wide:
        values = wide_columns(table, _value_headers(table, others.keys() - described.keys()))
    else:
        values = {table.positions["value"]: ("", table.position("sd"))}
    _refuse_spreads_in_other_units(table, values)
    # Brackets that are part of an observable's name hold no unit.
    units = {
        at: "" if name.endswith((")", "]")) else unit_of_header(table.headers[at])
        for at, (name, _) in values.items()
    }
    return _Layout(table, model, values, units, parameters, reader, batches, _unread(table, described))


def _names_batches(table: Table, at: int, wide: bool) -> bool:
    """A wide table may also measure something called `blot` or `membrane`."""
    header = folded(table.headers[at])
    if wide and header in ("blot", "membrane"):
        return _holds_only_words(table, at)
    return bool(_BATCH.fullmatch(header))


def _is_description(table: Table, at: int) -> bool:
    return bool(_DESCRIPTIONS.fullmatch(folded(table.headers[at]))) or _holds_only_words(table, at)


def _flagged(row: Row, value: Value) -> Value:
    """The value with what the column `censored` says of it."""
    flag = row.stated("censored")
    if flag not in ("", "<", ">"):
        raise InputError(f"Column 'censored' holds '{flag[:40]}'. Write < or > there, or leave it empty.")
    return value._replace(censored=value.censored or flag)


def measured_time(row: Row) -> float:
    """The time of a row, which is infinite for the steady state."""
    steady = folded(row.text("time")) in _STEADY and not row.text("time").startswith("-")
    return math.inf if steady else row.number("time")


def _is_gap(row: Row, column: str | int) -> bool:
    return is_gap(row.text(column))


def _refuse_hidden_conditions(
    table: Table, headers: dict[int, str], known: list[int], model: Model | None
) -> None:
    """A column such as `dose` that varies within one time course would pool experiments without a word."""
    first: dict[tuple[str, ...], Row] = {}
    keys: list[str | int] = ["observable", "condition", "preequilibration", *known]
    needs_model = "" if model else ", and give the model too: load_measurements(table, model)"
    for row in table if any(headers.values()) else ():
        earlier = first.setdefault(tuple(map(row.text, keys)), row)
        for at, header in headers.items():
            if header and _description(row, at) != _description(earlier, at):
                raise InputError(
                    f"{table.place}: rows {earlier.line} and {row.line} differ in the unknown column "
                    f"'{header}'. If it sets a parameter, head it with that parameter's name{needs_model}. "
                    "Head it 'condition', 'batch' or 'sd' if it is one, and otherwise 'notes'."
                )


def _check_label_in_each_row(table: Table, at: int) -> None:
    """People label only the first row of a block. The rest would be read as the untouched model."""
    blocks: dict[tuple[str, str], list[Row]] = {}
    block: list[Row] = []
    for row in table:
        if label := row.text(at):
            if (key := (label, row.text("observable"))) in blocks:
                return
            block = blocks[key] = []
        block.append(row)
    # One row below a label, at the same time, may be its control.
    runs_on = any(rows[2:] or rows[0].text("time") != rows[-1].text("time") for rows in blocks.values())
    if runs_on and all(rows[1:] for rows in blocks.values()):
        first, second, *_ = next(iter(blocks.values()))
        message = (
            f"{second.place}: column '{table.headers[at]}' is empty below '{first.text(at)[:40]}', which "
            "counts for its own row alone. Repeat it in each row, or move rows without one to the top."
        )
        if len({label for label, _ in blocks}) > 1:
            raise InputError(message)
        # A single label may well be a single measurement.
        warn(message)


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
    return not any(_is_word(row, column) for row in table)


def _holds_only_words(table: Table, at: int) -> bool:
    return bool(table.headers[at]) and all(_is_word(row, at) for row in table)


def _is_word(row: Row, column: str | int) -> bool:
    return (text := row.text(column))[:1].isalpha() and not (_is_gap(row, column) or is_censored(text))


def _value_headers(table: Table, positions: set[int]) -> dict[int, str]:
    # The first column may be an index that was saved without a name.
    for at in sorted(positions - {0}):
        if not table.headers[at] and not all(_is_gap(row, at) for row in table):
            raise InputError(f"{table.place}: column {at + 1} has values but no header. Name its observable.")
    return {at: table.headers[at] for at in sorted(positions) if table.headers[at]}

"""Netflux validation sheets: a row has an input code, an output and a measurement."""

import re
from dataclasses import replace

from netuq.errors import InputError, Problems, listed, located, warn
from netuq.formats.netflux.input_codes import control_of, parse_code
from netuq.formats.tables.cells import folded
from netuq.formats.tables.reader import Columns, Row, Table
from netuq.model.conditions import Condition
from netuq.model.experiments import Experiment, Experiments

REQUIRED: Columns = [("Input Code", "Code"), "Output", ("Measurement", "Experiment")]
RATES = ("alpha", "beta")
_UNMEASURED = ("", "nodata", "nd", "notdetermined", "notmeasured", "nottested")


def is_measured(row: Row, treatment: str, readout: str, outcome: str) -> bool:
    """Whether a row has an outcome, and is more than a further line beside merged cells."""
    stated = folded(row.stated(outcome)) not in _UNMEASURED
    return stated and not all(map(row.repeats, (treatment, readout, outcome)))


def with_one_spelling(experiments: list[Experiment]) -> tuple[Experiment, ...]:
    """`Inhibition` and `inhibition` are one group, which takes the first spelling."""
    first = {row.group.casefold(): row.group for row in reversed(experiments)}
    return tuple(replace(row, group=first[row.group.casefold()]) for row in experiments)


def refuse_further_treatments(table: Table) -> None:
    """A second column of assignments would be kept as notes, and each row scored without them."""
    for at, header in table.others.items():
        numbered = re.fullmatch(r"(treatment|(input)?code)\d+", folded(header))
        if numbered and any("=" in row.text(at) for row in table):
            raise InputError(
                f"{table.place}: column '{header}' would not be read. "
                "Give a whole treatment in one cell, with ';' between its assignments."
            )


def read_sheet(table: Table, name: str, control: str | None) -> Experiments:
    """The experiments of a sheet. `control` is the convention for a code with several weights."""
    tags = [header for header in table.headers if folded(header).endswith("tag")]
    group = ("group", "Validation tag", "in-out", "category", *tags)
    table = table.expecting(REQUIRED, ["ID", group, *RATES], first_counts=True)
    refuse_further_treatments(table)
    inputs = [at for at, header in table.others.items() if re.fullmatch(r"input\d*", folded(header))]
    controls = [at for at, header in table.others.items() if folded(header) in ("control", "controlcode")]
    problems = Problems()
    experiments: list[Experiment] = []
    rows = list(table)
    measured = [row for row in rows if is_measured(row, "Input Code", "Output", "Measurement")]
    uncoded, undecided = [], []
    for row in measured:
        with problems.at(row.place):
            if not (treatment := parse_code(row.stated("Input Code"))):
                uncoded.append(row.line)
                continue
            stated = [parse_code(row.text(at)) for at in controls if "=" in row.text(at)]
            baseline = stated[0] if stated else control_of(treatment, control)
            if baseline is None:
                undecided.append(row.line)
            experiments.append(
                _experiment(row, len(experiments) + 1, baseline or Condition(), treatment, inputs)
            )
    problems.raise_if_any()
    if undecided:
        raise InputError(
            f"{table.place}, row {listed(undecided)}: the sheet does not give the control of these codes, "
            "and laboratories differ. Give --control first (control='first') to keep a code's first weight "
            "in the control, or --control untouched to compare with the untouched model. Where a knock-out "
            "stands before a code's only weight, `first` keeps the knock-out, so put the stimulus first."
        )
    if uncoded:
        warn(f"{table.place}: {len(uncoded)} measured rows have no code and were skipped: {listed(uncoded)}.")
    with located(table.place):
        skipped = len(rows) - len(experiments)
        return Experiments(with_one_spelling(experiments), name, skipped, needs_rule=True, control=control)


def _experiment(
    row: Row, number: int, control: Condition, treatment: Condition, inputs: list[int]
) -> Experiment:
    alpha, beta = (row.number(rate) if row.stated(rate) else None for rate in RATES)
    return Experiment(
        id=row.text("ID") or f"e{number}",
        group=row.text("group") or "all",
        control=control,
        treatment=treatment,
        readout=row.name("Output"),
        observed=row.text("Measurement"),
        alpha=alpha,
        beta=beta,
        notes=row.notes,
        origin=row.place,
        stimuli=tuple(filter(None, map(row.text, inputs))),
    )

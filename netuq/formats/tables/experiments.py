"""Tables of experiments: netuq's own columns, or a Netflux validation sheet."""

import os
import re
from pathlib import Path

from netuq.bundled import bundled_folder, file_or_bundled
from netuq.errors import InputError, Problems, located, require_choice
from netuq.files import PathLike, write_table
from netuq.formats.netflux import validation_sheet
from netuq.formats.netflux.input_codes import CONTROLS
from netuq.formats.netflux.validation_sheet import RATES, with_one_spelling
from netuq.formats.tables.note_columns import with_notes
from netuq.formats.tables.reader import (
    Columns,
    Row,
    Table,
    TableSource,
    best_table,
    matching,
    read_sheets,
    spare_other_table,
)
from netuq.model.conditions import Condition
from netuq.model.experiments import Experiment, Experiments

_REQUIRED: Columns = ["treatment", "readout", ("observed", "outcome")]
_OPTIONAL = ["id", "group", "control", *RATES, "needs rule"]


def load_experiments(source: TableSource, *, control: str | None = None) -> Experiments:
    """Read experiments from a file, a DataFrame or a bundled name.

    `control` is for a Netflux validation sheet whose codes have several weights: `first` keeps the first
    in the control, and `untouched` keeps none.
    """
    if control is not None:
        require_choice("control", control, CONTROLS)
    name = "experiments"
    if isinstance(source, str | os.PathLike):
        files = sorted(bundled_folder("validation_data").glob("*_experiments.csv"))
        bundled = {path.name.removesuffix("_experiments.csv"): path for path in files}
        name, source = Path(source).stem, file_or_bundled(source, "experiments", bundled)
    table = best_table(read_sheets(source), lambda headers: max(_likeness(headers)), len(_REQUIRED))
    native, netflux = _likeness(list(table.headers))
    if netflux > native:
        return validation_sheet.read_sheet(table, name, control)
    experiments = _read_native(table, name)
    if control is not None:
        raise InputError(f"{table.place} states its own controls. Leave out the option control.")
    return experiments


def save_experiments(experiments: Experiments, path: PathLike) -> None:
    """Write experiments as .csv or .tsv in netuq's own columns, with each control spelled out."""
    import pandas as pd

    require_choice("suffix for experiments", Path(path).suffix.lower(), (".csv", ".tsv"))
    spare_other_table(Path(path), _REQUIRED)
    for row in experiments:
        with located(f"{row.place} cannot be written as text"):
            if any(
                condition.signals and Condition.of(str(condition)) != condition
                for condition in (row.control, row.treatment)
            ):
                raise InputError("Its signal would not read back the same.")
    frame = experiments.to_frame()
    for rate in RATES:
        if any(getattr(row, rate) is not None for row in experiments):
            frame[rate] = [getattr(row, rate) for row in experiments]
    if experiments.needs_rule:
        frame["needs rule"] = "yes"
    # A note must not take the place, or repeat the header, of one of netuq's own columns.
    own = [*_REQUIRED, *_OPTIONAL]
    notes = [
        tuple((f"{header} note" if matching([header], own) else header, text) for header, text in row.notes)
        for row in experiments
    ]
    grid = with_notes(list(frame.columns), list(zip(frame.to_numpy().tolist(), notes, strict=True)))
    write_table(path, pd.DataFrame(grid[1:], columns=grid[0]))


def _likeness(headers: list[str]) -> tuple[int, int]:
    """How many of the required columns a row has, for netuq's table and for Netflux's."""
    return len(matching(headers, _REQUIRED)), len(matching(headers, validation_sheet.REQUIRED))


def _read_native(table: Table, name: str) -> Experiments:
    table = table.expecting(_REQUIRED, _OPTIONAL)
    problems = Problems()
    experiments: list[Experiment] = []
    rows = list(table)
    validation_sheet.refuse_further_treatments(table)
    if "control" not in table:
        _refuse_misnamed_control(table, rows)
    for row in rows:
        if validation_sheet.is_measured(row, "treatment", "readout", "observed"):
            with problems.at(row.place):
                experiments.append(_experiment(row, len(experiments) + 1))
    problems.raise_if_any()
    needs_rule = any(row.text("needs rule").lower() == "yes" for row in rows)
    with located(table.place):
        return Experiments(with_one_spelling(experiments), name, len(rows) - len(experiments), needs_rule)


def _refuse_misnamed_control(table: Table, rows: list[Row]) -> None:
    """Controls under another header would be kept as notes, and each row compared with the wrong thing."""
    for at, header in table.others.items():
        texts = [text for row in rows if (text := row.stated(at))]
        if texts and all(re.match(r"\w+\([^()]*\)\s*=", text) for text in texts):
            raise InputError(
                f"{table.place}: column '{header}' holds assignments, and no column is headed 'control'. "
                "Rename it, or add an empty column 'control' to compare with the untouched model."
            )


def _experiment(row: Row, number: int) -> Experiment:
    alpha, beta = (row.number(rate) if row.stated(rate) else None for rate in RATES)
    if not (row.stated("control") or row.stated("treatment")):
        raise InputError("Its treatment is empty, like its control. Write the treatment in every row.")
    return Experiment(
        id=row.text("id") or f"e{number}",
        group=row.text("group") or "all",
        control=Condition.of(row.stated("control")),
        treatment=Condition.of(row.stated("treatment")),
        readout=row.name("readout"),
        observed=row.text("observed"),
        alpha=alpha,
        beta=beta,
        notes=row.notes,
        origin=row.place,
    )

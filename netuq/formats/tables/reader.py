"""The one table reader: workbooks, CSV, TSV and DataFrames, as people save them.

    table = read_table(source, required=["time", ("value", "measurement")], optional=["sd"])
    problems = Problems()
    for row in table:
        with problems.at(row.place):
            row.number("time"), row.number("value"), row.number("sd", default=1.0)
    problems.raise_if_any()

A tuple gives a column's name and then its aliases. A row's errors name the column; `row.place` adds the rest.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from netuq.errors import InputError, listed
from netuq.files import PathLike
from netuq.formats.tables.cells import (
    MISSING,
    CellFault,
    cell_name,
    cell_number,
    cell_text,
    decimal_mark,
    folded,
)
from netuq.formats.tables.sheets import Sheet, file_sheets, frame_sheet
from netuq.model.logic.parts import Notes

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = "PathLike | pd.DataFrame"
Columns = Sequence[str | tuple[str, ...]]

# How far down a header is looked for.
_TITLE_ROWS = 100
# `time (h)`, and what R and MATLAB make of it: `time..h.` and `time_h_`.
_UNIT = re.compile(r"([^(\[]+)[(\[].*[)\]]|(.+?)\.\.[\w.]*\.|(.+)_[^_]+_")


@dataclass(frozen=True)
class Row:
    """A row that is not empty. A column is given by its name, or by its position from 0.

    `continued` are further notes, from rows that belong to this one.
    """

    table: Table = field(repr=False)
    line: int
    cells: Sequence[object]
    continued: Notes = ()

    @property
    def place(self) -> str:
        """The file, sheet and row, for messages."""
        return f"{self.table.place}, row {self.line}"

    @property
    def notes(self) -> Notes:
        """The header and text of each filled cell outside the expected columns."""
        found = ((header, cell_text(self.cell(at))) for at, header in self.table.others.items())
        return tuple((header, text) for header, text in found if text) + self.continued

    def cell(self, column: str | int) -> object:
        """The cell as it is stored, or the empty text where the row or the table lacks it."""
        at = self.table.position(column)
        return self.cells[at] if at is not None and at < len(self.cells) else ""

    def text(self, column: str | int) -> str:
        """The cell as text, which may be empty."""
        return cell_text(self.cell(column))

    def stated(self, column: str | int) -> str:
        """As `text`, for a column in which `NA` can only mean that the cell was empty."""
        return "" if (text := self.text(column)) in MISSING else text

    def repeats(self, column: str | int) -> bool:
        """Whether the cell is merged with the one above, and so only shows that one's content."""
        return (self.line, self.table.position(column)) in self.table.merged

    def name(self, column: str | int) -> str:
        """The cell as the name of something."""
        try:
            return cell_name(self.cell(column))
        except CellFault as fault:
            raise self._fault(column, fault) from None

    def number(self, column: str | int, default: float | None = None) -> float:
        """The cell as a finite number. An empty cell gives `default`, and is an error without one."""
        if default is not None and not self.stated(column):
            return default
        try:
            return cell_number(self.cell(column), lambda: self.table.decimal_mark)
        except CellFault as fault:
            raise self._fault(column, fault) from None

    def _fault(self, column: str | int, what: CellFault) -> InputError:
        at = self.table.position(column)
        return InputError(f"Column '{column if at is None else self.table.headers[at]}' {what}.")


@dataclass(frozen=True, eq=False)
class Table:
    """The rows below a header. `positions` has each expected column that is there."""

    sheet: Sheet
    header_line: int
    headers: tuple[str, ...]
    positions: Mapping[str, int] = field(default_factory=dict)

    def __contains__(self, column: str) -> bool:
        return column in self.positions

    def __iter__(self) -> Iterator[Row]:
        for line, cells in self.sheet.lines():
            if line > self.header_line and any(map(cell_text, cells)) and not self._is_all_missing(cells):
                row = Row(self, line, cells)
                if self.sheet.separator and any(map(cell_text, cells[len(self.headers) :])):
                    raise InputError(
                        f"{row.place} has more cells than the header. Put quotes around a cell that holds "
                        f"{self.sheet.separator!r}, or give every column a header, also R's row names."
                    )
                yield row

    def _is_all_missing(self, cells: Sequence[object]) -> bool:
        """Whether this is an empty row as R writes one, perhaps after its row name."""
        rest = cells if self.headers[0] else cells[1:]
        return len(rest) > 1 and all(cell_text(cell) in MISSING for cell in rest)

    def position(self, column: str | int) -> int | None:
        """Where a column stands, if it is there."""
        return self.positions.get(column) if isinstance(column, str) else column

    def expecting(self, required: Columns, optional: Columns = (), *, first_counts: bool = False) -> Table:
        """This table with these columns known by name."""
        found = matching(self.headers, [*required, *optional])
        missing = [
            " or ".join(map(repr, names[:3])) for names in map(_names, required) if names[0] not in found
        ]
        if missing:
            headers = listed((header[:40] for header in self.headers if header), 12)
            unsplit = bool(self.sheet.separator) and len(self.headers) == 1
            message = (
                f"{self.place}: no column is headed {', and none '.join(missing)}. The header has: {headers}."
            )
            if unsplit:
                message += " Put commas, semicolons or tabs between the columns."
            raise InputError(message)
        if not first_counts and (repeated := [name for name, places in found.items() if len(places) > 1]):
            raise InputError(f"{self.place}: several columns are headed '{repeated[0]}'. Keep one.")
        return replace(self, positions={name: places[0] for name, places in found.items()})

    @property
    def place(self) -> str:
        """The file and sheet, for messages."""
        return self.sheet.place

    @cached_property
    def others(self) -> dict[int, str]:
        """The header of each further column, by position."""
        expected = set(self.positions.values())
        return {at: header for at, header in enumerate(self.headers) if at not in expected}

    @cached_property
    def merged(self) -> Set[tuple[int, int]]:
        """The line and position of each cell that is merged with the one above."""
        return self.sheet.merged()

    @cached_property
    def decimal_mark(self) -> str:
        """The mark that makes 1,234 or 1.234 a fraction: that of most numbers, or else the separator's."""
        marks = Counter(decimal_mark(cell) for row in islice(self, 200) for cell in row.cells)
        if marks[","] == marks["."]:
            return "," if self.sheet.separator == ";" and len(self.headers) > 1 else "."
        return "," if marks[","] > marks["."] else "."


def read_sheets(source: TableSource) -> list[Sheet]:
    """The sheets of a source, for a caller that wants several tables from one workbook."""
    if isinstance(source, str | os.PathLike):
        return file_sheets(Path(source))
    import pandas as pd

    if not isinstance(source, pd.DataFrame):
        raise InputError(f"A table is a path or a pandas DataFrame, not {type(source).__name__}.")
    return [frame_sheet(source)]


def read_table(source: TableSource, *, required: Columns, optional: Columns = ()) -> Table:
    """The table whose header has the `required` columns. A workbook must have just one."""
    return find_table(read_sheets(source), required=required, optional=optional)


def spare_other_table(path: Path, required: Columns) -> None:
    """Refuse to replace a file that holds anything but a table with these columns."""
    if path.is_file() and path.stat().st_size:
        try:
            find_table(file_sheets(path), required=required, first_counts=True)
        except InputError:
            raise InputError(
                f"{path} holds another kind of table, which would be lost. Choose another name, or delete it."
            ) from None


def find_table(
    sheets: Sequence[Sheet], *, required: Columns, optional: Columns = (), first_counts: bool = False
) -> Table:
    """As `read_table`, among these sheets. An expected header may repeat only if the `first_counts`."""

    def score(headers: list[str]) -> float:
        return len(matching(headers, required)) + len(matching(headers, optional)) / (len(optional) + 1)

    return best_table(sheets, score, len(required)).expecting(required, optional, first_counts=first_counts)


def best_table(sheets: Sequence[Sheet], score: Callable[[list[str]], float], enough: float) -> Table:
    """The table under the first row whose texts `score` highest. A whole header scores at least `enough`."""
    candidates, faults = [], []
    for sheet in sheets:
        try:
            for line, cells in islice(sheet.lines(), _TITLE_ROWS):
                if any(headers := [cell_text(cell) for cell in cells]):
                    # NumPy writes its header as a comment.
                    headers[0] = re.sub(r"^#\s+", "", headers[0])
                    candidates.append((score(headers), Table(sheet, line, tuple(headers))))
        except InputError as error:
            # Quotes look wrong under the wrong separator. Under the right one, the rows raise this again.
            if not sheet.separator:
                raise
            faults.append(error)
    if not candidates:
        place = sheets[0].place if sheets else "The workbook"
        raise faults[-1] if faults else InputError(f"{place} is empty in its first {_TITLE_ROWS} rows.")
    # A title may be a header's word, but fills only one cell.
    most, best = max(candidates, key=lambda candidate: (candidate[0], len(_words(candidate[1])) > 1))
    if not most:
        # With no header found, the message should show the row that looks most like one.
        best = max((table for _, table in candidates), key=lambda table: sum(map(bool, table.headers)))
    for points, other in candidates:
        if points >= enough and _is_rival(other, best, points == most):
            raise InputError(
                f"{best.place}, row {best.header_line}, heads a table, and so does {other.place}, row "
                f"{other.header_line}. Join the two, or save the one that you want in a file of its own."
            )
    best.sheet.require_within_limit()
    return best


def _is_rival(other: Table, best: Table, tied: bool) -> bool:
    """Whether reading the best table would pass over the rows of another."""
    alike = len(_words(other) & _words(best)) > 1
    if other.sheet is best.sheet:
        between = takewhile(lambda row: row.line < best.header_line, other)
        return alike and other.header_line < best.header_line and any(True for _ in between)
    return other.sheet.name != best.sheet.name and (tied or alike) and any(True for _ in other)


def _words(table: Table) -> set[str]:
    return {folded(header) for header in table.headers if header}


def matching(headers: Sequence[str], columns: Columns) -> dict[str, list[int]]:
    """Where each column stands that is among the headers. A unit in brackets may follow its name."""
    exact: dict[str, list[int]] = {}
    without_unit: dict[str, list[int]] = {}
    for at, header in enumerate(headers):
        if header:
            exact.setdefault(folded(header), []).append(at)
            if len(header) < 100 and (unit := _UNIT.fullmatch(header)):
                without_unit.setdefault(folded(unit[1] or unit[2] or unit[3]), []).append(at)
    found = {}
    for names in map(_names, columns):
        keys = [folded(name) for name in names]
        if places := [known[key] for known in (exact, without_unit) for key in keys if key in known]:
            found[names[0]] = places[0]
    return found


def _names(column: str | tuple[str, ...]) -> tuple[str, ...]:
    return (column,) if isinstance(column, str) else column

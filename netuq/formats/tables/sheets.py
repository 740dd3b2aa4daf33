"""The cells of a workbook, a text file or a DataFrame, before any header is known."""

from __future__ import annotations

import csv
import re
import warnings
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from netuq import limits
from netuq.errors import InputError
from netuq.files import flat_table
from netuq.overwriting import note_input

if TYPE_CHECKING:
    import pandas as pd

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
# The comma is last, so that a single column of decimal commas stays one column.
_SEPARATORS = ";\t,"

Lines = Iterator[tuple[int, Sequence[object]]]


@dataclass(frozen=True)
class Sheet:
    """A grid. `lines()` gives each row with its number, and an empty cell is the empty text.

    A text file gives one sheet for each `separator` that it might have. `merged()` gives the line and
    position of each cell that is merged with the one above, whose content it has in `lines()`.
    """

    name: str
    place: str
    lines: Callable[[], Lines]
    separator: str = ""
    source: Path | pd.DataFrame | None = None
    merged: Callable[[], Set[tuple[int, int]]] = frozenset

    def require_within_limit(self) -> None:
        """Refuse too many cells, before they are read. A workbook has its own limit."""
        size = 0
        if isinstance(self.source, Path):
            with _open_text(self.source) as stream:
                while text := stream.read(2**20):
                    size += text.count(self.separator) + max(text.count("\n"), text.count("\r"))
        elif self.source is not None:
            size = self.source.size
        limits.require_within(f"{self.place}: the number of cells", size, limits.TABLE_CELLS)

    def block(self, below: int, width: int, decimal: str, text: Sequence[int]) -> pd.DataFrame | None:
        """The filled rows below a line at once, with columns by position, or None if they are irregular.

        This is for large tables of numbers. The columns at the positions `text` stay as they were typed.
        """
        import pandas as pd

        if self.source is None or decimal == self.separator:
            return None
        if isinstance(self.source, Path):
            with _open_text(self.source) as stream, warnings.catch_warnings():
                warnings.simplefilter("ignore", pd.errors.DtypeWarning)
                try:
                    frame = pd.read_csv(
                        stream,
                        sep=self.separator,
                        decimal=decimal,
                        header=None,
                        skiprows=below,
                        skipinitialspace=True,
                        keep_default_na=False,
                        na_values=[""],
                        dtype=dict.fromkeys(text, str),
                    )
                except (ValueError, OverflowError):
                    return None
        else:
            frame = self.source.iloc[below:]
        return frame.set_axis(range(width), axis=1).dropna(how="all") if frame.shape[1] == width else None


def frame_sheet(frame: pd.DataFrame) -> Sheet:
    """A DataFrame as a sheet. Its rows count from 1, below the header."""
    flat = flat_table(frame)

    def lines() -> Lines:
        yield 0, list(flat.columns)
        for start in range(0, len(flat), 500):
            block = flat.iloc[start : start + 500].astype(object)
            yield from enumerate(block.where(block.notna(), "").to_numpy().tolist(), start=start + 1)

    return Sheet("", "The table", lines, source=flat)


def workbook_sheets(path: Path) -> list[Sheet]:
    """The sheets of a workbook. Each is read on first use."""
    from netuq.formats.tables.workbooks import Workbook

    book = Workbook(path)
    return [
        Sheet(name, f"{path}, sheet '{name}'", partial(book.lines, name), merged=partial(book.merged, name))
        for name in book.sheet_names
    ]


def file_sheets(path: Path) -> list[Sheet]:
    """The sheets of a workbook, or the ways to split a text file."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return workbook_sheets(path)
    note_input(path)
    with _open_text(path) as stream:
        stated = re.fullmatch(r'"?sep=([^\w"\r\n])"?[,;\s]*', stream.readline(100), re.IGNORECASE)
    return [
        Sheet("", str(path), partial(_text_lines, path, separator), separator, path)
        for separator in (stated[1] if stated else _SEPARATORS)
    ]


@contextmanager
def _open_text(path: Path) -> Iterator[TextIO]:
    """A text table as a stream, since a design can be too large to hold as one text."""
    try:
        limits.require_within(f"The size of {path} in bytes", path.stat().st_size, limits.TABLE_BYTES)
        with path.open(encoding="utf-8-sig", newline="") as stream:
            yield stream
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.") from None


def _within_limit(path: Path, stream: TextIO) -> Iterator[str]:
    """The lines of a stream. One that is too long is refused before it fills the memory."""
    while line := stream.readline(limits.LINE_CHARACTERS + 1):
        if len(line) > limits.LINE_CHARACTERS:
            raise InputError(
                f"{path} has a line longer than netuq's limit, {limits.LINE_CHARACTERS:,} characters."
            )
        yield line


def _text_lines(path: Path, separator: str) -> Lines:
    with _open_text(path) as stream:
        # The csv module takes a stray space after a closing quote for a fault.
        stray = re.compile(rf'(?<!")" +(?=[{re.escape(separator)}\r\n]|$)')
        lines = (stray.sub('"', line) if '" ' in line else line for line in _within_limit(path, stream))
        number, reader = 0, csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for number, cells in enumerate(reader, start=1):
                yield number, cells
        except csv.Error as error:
            raise InputError(
                f"{path}, row {number + 1}: {error}. Is a quote left open? "
                "After a closing quote must come a comma, a semicolon or a tab."
            ) from None

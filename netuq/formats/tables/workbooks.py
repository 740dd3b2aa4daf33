"""The cells of a workbook. python-calamine reads them; this module guards what it does not."""

import html
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, PasswordError

from netuq import limits
from netuq.errors import InputError
from netuq.files import read_bytes
from netuq.formats.archives import open_archive

# A cell of an .xlsx sheet that is more than a style: its column and its row.
_CELL = rb"""<(?:\w+:)?c\s(?:[^<>]*?\s)?r=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>]*(?<!/)>"""
_FORMULA = re.compile(_CELL + rb"<f[^<>]*>([^<]+)</f>(?:<v>([^<]*))?")
# The first row, the last row and the column of merged cells, from 0.
_Merge = tuple[int, int, int]


class Workbook:
    """An .xlsx, .xls or .ods file, whatever its suffix says."""

    def __init__(self, path: Path) -> None:
        self._path = path
        content = read_bytes(path)
        self._members: dict[str, str] = {}
        # calamine does not tell which cells of an .ods file are merged.
        self._ods_merges: dict[str, list[_Merge]] | None = None
        if content.startswith(b"PK"):
            with open_archive(path) as archive, self._reading():
                self._members = _sheet_members(archive)
                # calamine unfolds every sheet of an .ods file as it opens it.
                if "content.xml" in archive.namelist():
                    self._ods_merges = self._survey_ods(archive.read("content.xml"))
        with self._reading():
            self._book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        self._rows: dict[str, list[list[object]]] = {}
        self._merged: dict[str, set[tuple[int, int]]] = {}

    @property
    def sheet_names(self) -> list[str]:
        """The sheets, in order."""
        return self._book.sheet_names

    def lines(self, name: str) -> Iterator[tuple[int, list[object]]]:
        """A sheet's rows with their numbers."""
        if name not in self._rows:
            self._rows[name] = self._read(name)
        return enumerate(self._rows[name], start=1)

    def merged(self, name: str) -> set[tuple[int, int]]:
        """The row number and position of each cell that is merged with the one above."""
        self.lines(name)
        return self._merged[name]

    def _read(self, name: str) -> list[list[object]]:
        xml = b""
        if name in self._members:
            with open_archive(self._path) as archive:
                xml = archive.read(self._members[name])
        # calamine fills the whole rectangle, so one stray far cell would exhaust memory.
        self._require_within(name, *_extent(xml))
        with self._reading():
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=self._ods_merges is None)
            if sheet.end is not None:
                self._require_within(name, sheet.end[0] + 1, sheet.end[1] + 1)
            rows: list[list[object]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)  # type: ignore[assignment]
            if self._ods_merges is None:
                merges = [(top, bottom, left) for (top, left), (bottom, _) in sheet.merged_cell_ranges or ()]
            else:
                merges = self._ods_merges.get(name, [])
        for row, column, text in _unevaluated(xml):
            rows.extend([] for _ in range(row - len(rows)))
            rows[row - 1].extend([""] * (column - len(rows[row - 1])))
            rows[row - 1][column - 1] = text
        self._merged[name] = _fill_down(rows, merges)
        return rows

    def _survey_ods(self, xml: bytes) -> dict[str, list[_Merge]]:
        """Refuse a sheet that is too large, and find the merged cells of each."""
        merges: dict[str, list[_Merge]] = {}
        extents: dict[str, tuple[int, int]] = {}
        for name, row, column, span in _ods_cells(xml):
            height, width = extents.get(name, (0, 0))
            if row > height or column > width:
                extents[name] = max(height, row), max(width, column)
                self._require_within(name, *extents[name])
            if span > 1:
                merges.setdefault(name, []).append((row - 1, row + span - 2, column - 1))
        return merges

    def _require_within(self, name: str, height: int, width: int) -> None:
        what = (
            f"{self._path}, sheet '{name}', reaches row {height:,} and column {width:,}. Its number of cells"
        )
        remedy = "Delete stray cells far from the table, or save the table as CSV."
        limits.require_within(what, height * width, limits.SHEET_CELLS, remedy)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except PasswordError:
            raise InputError(f"{self._path} needs a password. Save a copy without one.") from None
        except BaseException as error:
            # A Rust panic has no class that can be imported, and is not an Exception.
            damaged = isinstance(error, CalamineError | ElementTree.ParseError | LookupError | OSError)
            if not (damaged or type(error).__name__ == "PanicException"):
                raise
            raise InputError(
                f"{self._path} is damaged, or is not a workbook ({str(error)[:200]}). "
                "Open it in a spreadsheet program, and save it as .xlsx."
            ) from None


def _sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    """The member of an .xlsx archive that holds each sheet."""
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): PurePosixPath(link.get("Target", "")).name.lower() for link in links}
    members = {PurePosixPath(name).name.lower(): name for name in archive.namelist()}
    return {
        sheet.get("name", ""): members[targets[value]]
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id") and targets.get(value) in members
    }


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _extent(xml: bytes) -> tuple[int, int]:
    """The last row and the last column that hold anything."""
    rows, columns = set(), set()
    for cell in re.finditer(_CELL, xml):
        columns.add(cell[1])
        rows.add(cell[2])
    return max(map(int, rows), default=0), max(map(_column_number, columns), default=0)


def _fill_down(rows: list[list[object]], merges: list[_Merge]) -> set[tuple[int, int]]:
    """Give each row of a merged cell its content, which a workbook stores only in the first."""
    filled: set[tuple[int, int]] = set()
    for top, bottom, column in merges:
        for row in range(top + 1, min(bottom + 1, len(rows))):
            if (row + 1, column) in filled or column >= min(len(rows[top]), len(rows[row])):
                break
            rows[row][column] = rows[top][column]
            filled.add((row + 1, column))
    return filled


def _ods_cells(xml: bytes) -> Iterator[tuple[str, int, int, int]]:
    """Each filled cell of an .ods file: its sheet, its last row and column, and the rows that it spans."""
    name, row, column = "", 0, 0
    for tag in re.finditer(rb"<table:(table|table-row|(?:covered-)?table-cell)(\s[^<>]*)?/?>", xml):
        attributes = tag[2] or b""
        repeats = re.search(rb"""-repeated=["'](\d{1,18})""", attributes)
        count = int(repeats[1]) if repeats else 1
        if tag[1] == b"table":
            named = re.search(rb'table:name="([^"]*)', attributes)
            name, row = html.unescape(named[1].decode(errors="replace")) if named else "", 0
        elif tag[1] == b"table-row":
            row, column = row + count, 0
        else:
            column += count
            if b"office:" in attributes or b"formula" in attributes:
                span = re.search(rb"""rows-spanned=["'](\d{1,18})""", attributes)
                yield name, row, column, int(span[1]) if span else 1


def _unevaluated(xml: bytes) -> Iterator[tuple[int, int, str]]:
    """The row, column and text of each formula without a result, which would otherwise read as empty or 0.

    A script that writes the input rule `=> A` to a cell makes one.
    """
    for cell in _FORMULA.finditer(xml) if b"</f>" in xml else ():
        formula = html.unescape(cell[3].decode(errors="replace"))
        if int(cell[2]) and (formula.lstrip().startswith(">") or not (cell[4] or b't="str"' in cell[0])):
            yield int(cell[2]), _column_number(cell[1]), f"={formula}"

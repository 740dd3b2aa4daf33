"""The Netflux workbook, with its sheets `species` and `reactions`."""

from pathlib import Path
from typing import Any

from netuq import limits
from netuq.errors import InputError, listed
from netuq.files import buffered
from netuq.formats.netflux.differences import differences
from netuq.formats.netflux.reader import read_network
from netuq.formats.netflux.rows import Grid, flat_reactions, netflux_tables
from netuq.formats.tables.cells import cell_text, folded
from netuq.formats.tables.sheets import Sheet, workbook_sheets
from netuq.model.logic.network import LogicNetwork

# Excel's own limits.
_ROWS, _COLUMNS, _CHARACTERS = 1_048_576, 16_384, 32_767
# MATLAB Netflux reads columns G to I of the species, and fails on a sheet that ends before them.
_SPECIES_DETAILS = {6: "type", 7: "location", 8: "references"}


def read(path: Path) -> LogicNetwork:
    """The network in a workbook."""
    sheets = workbook_sheets(path)
    return read_network(_named("species", sheets, path), _named("reactions", sheets, path), path.stem)


def write(model: LogicNetwork, path: Path) -> list[str]:
    """Write a workbook in Netflux's layout: a title, a header, and six fixed columns before the notes."""
    import xlsxwriter

    if path.suffix.lower() != ".xlsx":
        raise InputError(f"{path}: netuq writes workbooks only as .xlsx. Give the file that suffix.")
    _spare_other_sheets(path)
    species, reactions, lost = netflux_tables(model)
    with buffered(path) as buffer, xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        _add_sheet(book, "species", [["Species information"], *_with_details(species)])
        _add_sheet(book, "reactions", [["Reaction information"], *reactions])
    return [*lost, *differences(model.species_ids, flat_reactions(model))]


def _with_details(species: Grid) -> Grid:
    """The species with an empty column for each of Netflux's details that their notes lack."""
    rows = [list(row) for row in species]
    for at, header in _SPECIES_DETAILS.items():
        if len(rows[0]) <= at or header not in (folded(str(text)) for text in rows[0]):
            rows[0].insert(at, header)
            for row in rows[1:]:
                row.insert(at, "")
    return rows


def _spare_other_sheets(path: Path) -> None:
    """Refuse to replace a workbook that holds more than a model, such as its validation data."""
    try:
        sheets = workbook_sheets(path)
    except InputError:
        return
    others = [sheet for sheet in sheets if not (_is_named(sheet, "species") or _is_named(sheet, "reactions"))]
    filled = [other.name for other in others if any(any(map(cell_text, row)) for _, row in other.lines())]
    if filled:
        raise InputError(f"Writing {path} would delete its sheets {listed(filled)}. Choose another name.")


def _is_named(sheet: Sheet, name: str) -> bool:
    return folded(sheet.name) in (name, name.removesuffix("s"))


def _named(name: str, sheets: list[Sheet], path: Path) -> list[Sheet]:
    found = [sheet for sheet in sheets if _is_named(sheet, name)]
    if not found:
        raise InputError(
            f"{path} has no sheet '{name}', only {listed(repr(sheet.name) for sheet in sheets)}. "
            "A Netflux workbook has the sheets 'species' and 'reactions'."
        )
    return found


class _Exact(float):
    """XlsxWriter formats a number to 16 digits, and some need 17."""

    def __format__(self, _: str) -> str:
        return repr(self).upper()


def _add_sheet(book: Any, name: str, grid: Grid) -> None:
    remedy = "Save the model as .csv or as SBML."
    limits.require_within(f"The number of rows of {name}", len(grid), _ROWS, remedy)
    limits.require_within(f"The number of columns of {name}", len(grid[1]), _COLUMNS, remedy)
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True})
    # The prefix keeps `=> A` and SEPT2 as text when someone edits the cell.
    plain = book.add_format({"quote_prefix": True})
    for row, cells in enumerate(grid):
        for column, cell in enumerate(cells):
            if isinstance(cell, float):
                sheet.write_number(row, column, _Exact(cell))
            elif text := str(cell):
                # XlsxWriter takes text of this form for its own markup, and does not escape it.
                if text.startswith("<r>") and text.endswith("</r>"):
                    text += " "
                limits.require_within(
                    f"The length of a text in row {row + 1} of {name}", len(text), _CHARACTERS, remedy
                )
                sheet.write_string(row, column, text, bold if row < 2 else plain)
    sheet.freeze_panes(2, 0)
    sheet.set_column(0, 1, 18)
    sheet.set_column(2, 2, 48)

"""What one cell of a table says: its text, and the name or the number that this stands for."""

import datetime
import math
import re
import unicodedata
from collections.abc import Callable

from netuq.errors import InputError
from netuq.files import unguard_cell

# What R, MATLAB and pandas write in place of an empty cell.
MISSING = frozenset(("NA", "NaN", "nan", "<NA>", "<missing>", "N/A", "n/a"))
_GAPS = ("", "na", "nan", "n/a", "#n/a", "null", "none", "nd", "n.d.")

_INVISIBLE = str.maketrans("\xa0\u2009\u202f", "   ", "\u200b\u2060\ufeff")
_NUMBER = re.compile(r"[+-]?(?:\d+(?:([.,])\d*)?|([.,])\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\u2019 ])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?", re.ASCII)
_TWO_WAYS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_MONTH = "(?:jan|feb|mars?|mrz|mär|apr|ma[yi]|jun|jul|aug|sept?|set|o[ckut]t|nov|d[eéi]c|dez)"
# What a spreadsheet makes of MARCH1 or SEP15, in several languages. Oct-4 is a name.
_DATE = re.compile(
    rf"\d\d?[-./ ]+{_MONTH}\.?(?:[-/ ]\d+)?|{_MONTH}\.?[- ]\d\d|\d{{4}}-\d\d-\d\d(?: 00:00:00)?"
    r"|\d\d?[/.]\d\d?[/.]\d{4}|\d\d?/\d\d?/\d\d",
    re.IGNORECASE,
)
_ERROR = re.compile(r"#(?:N/A|NV|[A-Z/0]+[!?])|Err:\d+")


class CellFault(InputError):
    """What is wrong with a cell, as the rest of a sentence that starts with its column."""


def folded(text: str) -> str:
    """A header or a word without its letter case, and without the spaces, or what programs put for them."""
    return re.sub(r"[\s._-]+", "", unicodedata.normalize("NFKC", text)).casefold()


def is_gap(text: str) -> bool:
    """Whether the cell of a measured value says that there is none."""
    return text in MISSING or folded(text) in _GAPS


def cell_text(cell: object) -> str:
    """Any cell as text, without stray spaces. A whole number has no `.0`."""
    if isinstance(cell, str):
        text = cell if cell.isascii() else unicodedata.normalize("NFC", cell.translate(_INVISIBLE))
        return unguard_cell(text.strip()).strip()
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    # An error cell keeps its text, such as #DIV/0!, in `value`.
    return cell.value if type(cell).__name__ == "CellError" else str(cell)  # type: ignore[attr-defined]


def cell_name(cell: object) -> str:
    """A cell as the name of something. It may not be empty, a date or a spreadsheet's error."""
    text = cell_text(cell)
    if _is_date(cell):
        raise CellFault(
            f"holds the date {text}. Spreadsheets turn names such as SEPT2 and MARCH1 into dates: "
            "format the cell as text, and type the name again"
        )
    if not text:
        raise CellFault("is empty")
    if _ERROR.fullmatch(text):
        raise CellFault(f"holds the error {text}. Type an apostrophe before text that starts with '='")
    return text


def cell_number(cell: object, table_mark: Callable[[], str]) -> float:
    """A cell as a finite number. 1,234 or 1.234 must have the decimal mark that `table_mark` gives."""
    if isinstance(cell, float) and math.isfinite(cell):
        return cell
    text = digits = cell_text(cell).replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(text):
        if not (grouped := _GROUPED.fullmatch(text)):
            found = f"holds the {'date' if _is_date(cell) else 'text'} '{text[:60]}'" if text else "is empty"
            raise CellFault(f"{found}, and needs a number")
        digits = text.replace(grouped[1], "")
    elif _TWO_WAYS.fullmatch(text) and (mark := table_mark()) != text[-4]:
        choices = f"{text[:-4]}{text[-3:]} or {text[:-4]}{mark}{text[-3:]}"
        raise CellFault(f"holds '{text}', which can be read in two ways. Write {choices}")
    if not math.isfinite(value := float(digits.replace(",", "."))):
        raise CellFault(f"holds '{text[:60]}', which is too large")
    return value


def decimal_mark(cell: object) -> str | None:
    """The decimal mark of a number that was typed as text, if it leaves no doubt."""
    if not isinstance(cell, str) or _TWO_WAYS.fullmatch(
        text := cell_text(cell).replace("\N{MINUS SIGN}", "-")
    ):
        return None
    if number := _NUMBER.fullmatch(text):
        return number[1] or number[2]
    grouped = _GROUPED.fullmatch(text)
    return (grouped[2] or {",": ".", ".": ","}.get(grouped[1])) if grouped else None


def _is_date(cell: object) -> bool:
    return isinstance(cell, datetime.date | datetime.time) or bool(_DATE.fullmatch(cell_text(cell)))

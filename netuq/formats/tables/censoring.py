"""Values that are known only to lie beyond a limit: `<0.05`, `>20`, and `BLQ` with a stated limit."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import NamedTuple

from netuq.errors import InputError
from netuq.formats.tables.cells import CellFault, cell_number, folded
from netuq.formats.tables.reader import Row, Table
from netuq.formats.tables.units import unit_of_header, without_unit
from netuq.model.measurements import split_batch

# For each observable, its lower limit, or its lower and its upper limit.
Limits = Mapping[str, float | Sequence[float]]

_SIDES = {"<": "<", "\N{LESS-THAN OR EQUAL TO}": "<", ">": ">", "\N{GREATER-THAN OR EQUAL TO}": ">"}
_BELOW = r"blq|bql|blo[qd]|bllo?q|bld|bdl|(?:<=?|below)(?:l?lo[qd]|ql|dl)"
_ABOVE = r"alq|aql|aloq|auloq|(?:>=?|above)(?:u?loq|ql)"
# The word may be followed by its limit, as in `BLQ<(0.05)` or `BLQ (<0.05)`.
_WITH_NUMBER = re.compile(rf"(?:[a-z]+ *\(?)?([{''.join(_SIDES)}])=? *\(?([^a-z()][^()]*)\)?", re.IGNORECASE)
_LIMIT_HEADER = re.compile(
    r"(?:(.+?)[\s._]+)?\(?(l?lo[qd]|uloq|(?:lower|upper|detection)[\s._]limit)\)?", re.IGNORECASE
)
# "Not detected", or "not determined".
_UNCLEAR = "nd"


class Value(NamedTuple):
    """A number, which is a limit if `censored` is `<` or `>`."""

    number: float
    censored: str = ""


def censored_side(text: str) -> str:
    """`<` or `>` for a word such as BLQ, and the empty text for anything else."""
    word = folded(text)
    return "<" if re.fullmatch(_BELOW, word) else ">" if re.fullmatch(_ABOVE, word) else ""


def is_censored(text: str) -> bool:
    """Whether a cell holds a censored value, with or without its limit."""
    return bool(censored_side(text) or _WITH_NUMBER.fullmatch(text))


def read_limits(limits: Limits) -> dict[str, tuple[float, float]]:
    """The lower and the upper limit of each observable. One that is not given is infinite."""
    found = {}
    for name, given in limits.items():
        pair = [given, math.inf] if isinstance(given, Real) else given
        numbers = [float(end) for end in pair if isinstance(end, Real)] if isinstance(pair, Sequence) else []
        if len(numbers) != 2 or not numbers[0] < numbers[1]:
            raise InputError(
                f"The limits of {name} are {given!r:.60}. Give the lower limit, as in 0.05, or the lower and "
                "then the upper, as in [0.05, 20]."
            )
        found[name] = numbers[0], numbers[1]
    return found


class LimitReader:
    """Reads a table's values, with the limits that its columns or the problem state."""

    def __init__(self, table: Table, limits: Limits) -> None:
        self._stated = {name.casefold(): pair for name, pair in read_limits(limits).items()}
        # By observable, which is empty for a column that holds for all, and by side.
        self.columns: dict[tuple[str, str], int] = {}
        for at, header in table.others.items():
            if match := _LIMIT_HEADER.fullmatch(header) or _LIMIT_HEADER.fullmatch(without_unit(header)):
                key = without_unit(match[1] or "").casefold(), ">" if match[2][0] in "uU" else "<"
                if (first := self.columns.setdefault(key, at)) != at:
                    raise InputError(
                        f"{table.place}: both '{table.headers[first]}' and '{header}' could be the limit. "
                        "Keep the one at which values were cut off, and head the other 'notes'."
                    )

    def value(self, row: Row, at: int, observable: str) -> Value:
        """The value in a cell that is no gap."""
        text, header = row.text(at), row.table.headers[at]
        if side := censored_side(text):
            limit = self._limit(row, at, observable, side)
            if math.isinf(limit):
                name = split_batch(observable)[0]
                example, column = ("0.05", "LLOQ") if side == "<" else ("[0.05, 20]", "ULOQ")
                raise InputError(
                    f"Column '{header}' holds '{text}', but no limit is stated. Add "
                    f"'limits: {{{name}: {example}}}' with your assay's limit to the problem, or give the "
                    f"table a column '{name} {column}'."
                )
            return Value(limit, side)
        if not (match := _WITH_NUMBER.fullmatch(text)):
            return Value(row.number(at))
        try:
            return Value(cell_number(match[2], lambda: row.table.decimal_mark), _SIDES[match[1]])
        except CellFault as fault:
            raise InputError(f"After its '{match[1]}', column '{header}' {fault}.") from None

    def refuse_unclear_gap(self, row: Row, at: int, observable: str) -> None:
        """Where there is a limit, `n.d.` may be a value below it as well as a gap."""
        if folded(row.text(at)) == _UNCLEAR and math.isfinite(self._limit(row, at, observable, "<")):
            raise InputError(
                f"Column '{row.table.headers[at]}' holds '{row.text(at)}'. Write BLQ if that means 'not "
                "detected', and leave the cell empty if it means 'not determined'."
            )

    def _limit(self, row: Row, at: int, observable: str, side: str) -> float:
        """From a column, or else from the problem. Infinite if neither states one."""
        names = observable.casefold(), split_batch(observable)[0].casefold()
        for name in (*names, ""):
            column = self.columns.get((name, side))
            if column is not None and row.stated(column):
                _require_same_unit(row.table.headers[column], row.table.headers[at])
                return row.number(column)
        pairs = (self._stated[name] for name in names if name in self._stated)
        low, high = next(pairs, (-math.inf, math.inf))
        return low if side == "<" else high


def _require_same_unit(limit_header: str, value_header: str) -> None:
    unit, own = unit_of_header(limit_header), unit_of_header(value_header)
    if unit and own and unit.casefold() != own.casefold() and not _LIMIT_HEADER.fullmatch(unit):
        raise InputError(f"Column '{limit_header}' is in {unit}. Give the limit in {own}, as the values are.")

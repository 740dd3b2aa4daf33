"""What the headers of a wide table of measurements mean: observables, replicates and standard deviations."""

import re
from collections.abc import Mapping
from itertools import islice

from netuq.errors import InputError
from netuq.formats.tables.cells import CellFault, cell_name, cell_text, folded
from netuq.formats.tables.reader import Table
from netuq.formats.tables.units import is_physical, unit_of_header
from netuq.model.measurements import split_batch

# For each column of values, its observable and the column of its standard deviations.
ValueColumns = dict[int, tuple[str, int | None]]

_REPLICATE = re.compile(r"(?:^|[\s._])\(?rep(?:licate)?[\s._]*\d+\)?(?![^\s._])", re.IGNORECASE)
_SPREAD = re.compile(r"[\s._]\(?(?:sd|std|sem?)\)?(?![^\s._])|^(?:sd|std|sem?)[\s._]", re.IGNORECASE)
_STANDARD_ERROR = re.compile(r"(?<![^\s._(])sem?(?![^\s._)])", re.IGNORECASE)
_UNIT = re.compile(r"\s[(\[][^(\[]*[)\]]$")


def wide_columns(table: Table, headers: Mapping[int, str]) -> ValueColumns:
    """The meaning of these columns. Two are replicates only if nothing tells them apart."""
    for at, header in headers.items():
        try:
            cell_name(header)
        except CellFault as fault:
            raise InputError(f"{table.place}: the header of column {at + 1} {fault}.") from None
    labels = {at: _REPLICATE.sub("", _before_numbering(table, header)) for at, header in headers.items()}
    stems = {_stem(label).casefold() for label in labels.values()}
    spreads = {
        at: owner
        for at, label in labels.items()
        if (owner := _SPREAD.sub("", label).strip()) != label.strip() and _stem(owner).casefold() in stems
    }
    values = {at: label.strip() or headers[at] for at, label in labels.items() if at not in spreads}
    # Brackets hold a unit, unless they differ and are none, as in `Akt (total)` and `Akt (pS473)`.
    spellings: dict[str, set[str]] = {}
    for label in values.values():
        # The same unit may be spelled in two ways, and different ones are refused later.
        spelling = _stem(label) if is_physical(unit_of_header(label)) else label
        spellings.setdefault(_stem(label), set()).add(spelling)
    names = {at: _stem(label) if len(spellings[_stem(label)]) == 1 else label for at, label in values.items()}
    if any(folded(_stem(name)) == "time" for name in names.values()):
        raise InputError(f"{table.place}: several columns are headed 'time'. Keep one.")
    _refuse_upper_header(table, names)
    own, shared = _paired(table, names, spreads), _shared_spread(table, names)
    return {at: (name, own.get(at, shared)) for at, name in names.items()}


def _stem(label: str) -> str:
    """Without a unit. Brackets may also hold a batch, as in `pERK (gel 1)`."""
    stem = _UNIT.sub("", label).strip()
    return label.strip() if split_batch(label)[1] and not split_batch(stem)[1] else stem


def _before_numbering(table: Table, header: str) -> str:
    """R and pandas number a repeated header as `A`, `A.1`, `A.2`. `Nav1.5` is a name."""
    match = re.fullmatch(r"(.+)\.([1-9]\d{0,5})", header)
    if match is None:
        return header
    previous = match[1] if match[2] == "1" else f"{match[1]}.{int(match[2]) - 1}"
    return match[1] if {previous, match[1]} <= set(table.headers) else header


def _paired(table: Table, names: Mapping[int, str], spreads: Mapping[int, str]) -> dict[int, int]:
    """The column of standard deviations for each column of values that has its own."""
    owners: dict[tuple[int, ...], list[int]] = {}
    for spread, owner in spreads.items():
        for spelled in (str, _stem, str.casefold, lambda text: _stem(text).casefold()):
            if found := tuple(at for at, name in names.items() if spelled(name) == spelled(owner)):
                break
        if len({names[at] for at in found}) != 1:
            raise InputError(
                f"{table.place}: it is unclear whose spread '{table.headers[spread]}' is. Rename it."
            )
        owners.setdefault(found, []).append(spread)
    paired: dict[int, int] = {}
    for found, columns in owners.items():
        if len({bool(_STANDARD_ERROR.search(table.headers[at])) for at in columns}) > 1:
            raise InputError(
                f"{table.place}: {names[found[0]]} has a standard deviation and a standard error. Keep the "
                "standard error if each value is a mean, and otherwise the standard deviation."
            )
        if len(columns) not in (1, len(found)):
            raise InputError(
                f"{table.place}: {names[found[0]]} has {len(found)} columns of values and {len(columns)} of "
                "standard deviations. Give it one of those, or one for each."
            )
        paired |= dict(zip(found, columns * len(found), strict=False))
    return paired


def _shared_spread(table: Table, names: Mapping[int, str]) -> int | None:
    """The column `sd`, unless it stands among the observables and so may belong to one of them."""
    at = table.position("sd")
    if at is not None and len(set(names.values())) > 1 and min(names) < at < max(names):
        raise InputError(
            f"{table.place}: column '{table.headers[at]}' stands between observables. "
            f"Head it like '{names[min(names)]} sd', or move it to the end if it holds for all."
        )
    return at


def _refuse_upper_header(table: Table, names: Mapping[int, str]) -> None:
    """Conditions written above repeated headers would be pooled as replicates."""
    above = [
        cells
        for line, cells in islice(table.sheet.lines(), table.header_line)
        if line == table.header_line - 1
    ]
    first: dict[str, str] = {}
    label = ""
    for at, cell in enumerate(above[0] if above else ()):
        # A label also covers the blank cells to its right, as a merged cell does.
        label = _REPLICATE.sub("", cell_text(cell)) if cell_text(cell) else label
        if at in names and first.setdefault(names[at], label) != label:
            raise InputError(
                f"{table.place}: row {table.header_line - 1} tells the columns of {names[at]} apart, as "
                f"'{first[names[at]][:40]}' and '{label[:40]}'. Give conditions in a column 'condition', or "
                "remove that row if these are replicates."
            )

"""Candidate edges: a SIF file, or a table with `source`, `target`, and optionally `sign` and `prior`."""

import os
from pathlib import Path

from netuq.errors import InputError, Problems
from netuq.formats.sif import SIGNS, numbered_edges
from netuq.formats.tables.cells import folded
from netuq.formats.tables.reader import Columns, Row, Table, TableSource, read_table
from netuq.model.logic.revisions import Candidate

_REQUIRED: Columns = [("source", "from", "regulator"), ("target", "to")]
_OPTIONAL: Columns = [
    ("sign", "interaction", "relation", "effect"),
    ("prior", "prior weight", "weight", "confidence", "score"),
]
_EITHER = ("", "0", "?", "either", "both", "unknown")
# One of these marks a column of signs, whatever else it holds, such as "binding".
_SIGN_WORDS = {*filter(str.isalpha, SIGNS), "activator", "inhibitor", "repressor", "up", "down"}


def load_candidates(source: TableSource) -> tuple[Candidate, ...]:
    """Read the edges that a network might lack, from a file or a DataFrame."""
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".sif":
        place, lines = str(source), numbered_edges(Path(source))
        found = [Candidate(*edge, place=f"{place}, line {line}") for edge, line in lines.items()]
    else:
        table = read_table(source, required=_REQUIRED, optional=_OPTIONAL)
        # A misspelt header would drop every sign or weight.
        for header in table.others.values():
            for column, starts in (("sign", ("sig",)), ("prior", ("pri", "prob"))):
                if column not in table and folded(header).startswith(starts):
                    raise InputError(
                        f"{table.place}: no column is headed '{column}', but one is '{header}'. Rename it."
                    )
        if "sign" not in table:
            _refuse_unread_signs(table)
        place, problems, found = table.place, Problems(), []
        for row in table:
            with problems.at(row.place):
                prior = row.number("prior") if "prior" in table else 1.0
                found.append(Candidate(row.name("source"), row.name("target"), _sign(row), prior, row.place))
        problems.raise_if_any(most=20)
    if not found:
        raise InputError(f"{place} holds no candidate edge.")
    return tuple(found)


def _refuse_unread_signs(table: Table) -> None:
    """Databases head their signs `type`, `mor` or `is_inhibition`. Without them both signs would be tried."""
    for at, header in table.others.items():
        texts = {row.stated(at).lower() for row in table} - {*_EITHER, "1"}
        if "inhibit" in header.lower() or (texts and texts <= SIGNS.keys()) or texts & _SIGN_WORDS:
            raise InputError(
                f"{table.place}: column '{header}' seems to hold signs. Give them in a column 'sign', "
                "as 1 or -1. Leave that empty to try both."
            )


def _sign(row: Row) -> int:
    text = row.stated("sign").lower().replace("\N{MINUS SIGN}", "-").replace(",", ".")
    if text in _EITHER:
        return 0
    if text not in SIGNS:
        raise InputError(
            f"The sign '{text[:40]}' is unknown. Write 1 to activate, -1 to inhibit, or nothing to try both."
        )
    return SIGNS[text]

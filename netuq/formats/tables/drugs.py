"""Tables of drugs: a row per drug and target, or the layout of Eggertsen and Saucerman's virtual screen."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

from netuq.errors import InputError, Problems, joined
from netuq.formats.tables.cells import folded
from netuq.formats.tables.reader import Columns, Row, Table, TableSource, best_table, matching, read_sheets
from netuq.formats.tables.units import is_physical, unit_of_header
from netuq.model.drugs import Action, Drug, DrugLibrary

_DRUG = ("drug", "drug name", "compound")
_OWN: Columns = [_DRUG, ("target", "targets"), "action"]
_PUBLISHED: Columns = [_DRUG, "AgonistTarget", "AntagonistTarget", "DrugAction"]
_IS_AGONIST = {"agonist": True, "antagonist": False, "activator": True, "inhibitor": False}
_IS_COMPETITIVE = {"competitive": True, "non-competitive": False}
_TRUTHS = {"yes": True, "no": False, "true": True, "false": False, "1": True, "0": False}


def load_drugs(source: TableSource) -> DrugLibrary:
    """Read a library of drugs from a file or a DataFrame."""
    table = best_table(read_sheets(source), lambda headers: max(_likeness(headers)), len(_OWN))
    own, published = _likeness(list(table.headers))
    if published > own:
        table = table.expecting(_PUBLISHED, ["IsAgonist", "IsAntagonist", "dose"])
    else:
        table = table.expecting(_OWN, ["binding", "dose"])
    _refuse_misread_columns(table)
    problems, actions = Problems(), dict[str, list[Action]]()
    spellings: dict[str, str] = {}
    for row in table:
        with problems.at(row.place):
            found = list(_published_actions(row) if published > own else _actions(row))
            # The rows of one drug are not always typed alike.
            key = unicodedata.normalize("NFKC", name := row.name("drug")).casefold().rstrip(".")
            actions.setdefault(spellings.setdefault(key, name), []).extend(found)
    problems.raise_if_any()
    if not actions:
        raise InputError(f"{table.place} has no drug below its header.")
    drugs = tuple(Drug(name, tuple(dict.fromkeys(each))) for name, each in actions.items())
    library = DrugLibrary(drugs, Path(source).stem if isinstance(source, str | os.PathLike) else "drugs")
    library.check()
    return library


def _refuse_misread_columns(table: Table) -> None:
    """Each would give a drug another dose than the table means, or fewer targets."""
    for header in table.others.values():
        if "dose" not in table and re.search(r"^dos|dose|^conc", folded(header)):
            raise InputError(
                f"{table.place}: no column is headed 'dose', but one is '{header}'. Rename it 'dose' if it "
                "goes from 0 to 1, and otherwise 'notes'."
            )
        if re.fullmatch(r"target\d+", folded(header)):
            raise InputError(f"{table.place}: column '{header}' would not be read. Give each target a row.")
    if "dose" in table and is_physical(unit := unit_of_header(table.headers[table.positions["dose"]])):
        raise InputError(
            f"{table.place}: the doses are in {unit}. Give each as a share of the full effect, from 0 to 1, "
            "and take the unit out of the header."
        )


def _likeness(headers: list[str]) -> tuple[int, int]:
    return len(matching(headers, _OWN)), len(matching(headers, _PUBLISHED))


def _actions(row: Row) -> Iterator[Action]:
    agonist = _word(row, "action", _IS_AGONIST)
    competitive = _word(row, "binding", _IS_COMPETITIVE) if row.stated("binding") else None
    if not (targets := _targets(row.name("target"))):
        raise InputError("It names no target.")
    return (Action(target, agonist, competitive, _dose(row), row.place) for target in targets)


def _published_actions(row: Row) -> Iterator[Action]:
    competitive = _word(row, "DrugAction", _IS_COMPETITIVE)
    if not (_targets(row.stated("AgonistTarget")) or _targets(row.stated("AntagonistTarget"))):
        raise InputError("It names no target.")
    for role in ("Agonist", "Antagonist"):
        flag, column = f"Is{role}", f"{role}Target"
        targets = _targets(row.name(column)) if row.stated(column) else []
        if row.stated(flag) and _word(row, flag, _TRUTHS) != bool(targets):
            found = f"names {joined(targets)}" if targets else "is empty"
            raise InputError(f"{flag} says '{row.text(flag)}', but {column} {found}. Change one of them.")
        yield from (
            Action(target, role == "Agonist", competitive, _dose(row), row.place) for target in targets
        )


def _targets(text: str) -> list[str]:
    return [target for target in re.split(r"\s*;\s*", text) if target]


def _dose(row: Row) -> float | None:
    return row.number("dose") if row.stated("dose") else None


def _word(row: Row, column: str, meanings: Mapping[str, bool]) -> bool:
    for word, meaning in meanings.items():
        if folded(word) == folded(row.text(column)):
            return meaning
    found = f"holds '{row.text(column)[:60]}'" if row.text(column) else "is empty"
    raise InputError(f"Column '{column}' {found}. Write {joined(list(meanings)[:2], 'or')}.")

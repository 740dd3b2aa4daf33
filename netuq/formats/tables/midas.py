"""MIDAS, the data tables of CellNOpt and DataRail (Saez-Rodriguez et al. 2008).

`TR:` columns are treatments, `DA:X` is the time of a reading of X, and `DV:X` is its value.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from netuq.errors import InputError, Problems, listed, located, require_choice, unknown, warn
from netuq.formats.tables.cells import folded, is_gap
from netuq.formats.tables.censoring import LimitReader, Limits
from netuq.formats.tables.reader import Row, Table, best_table
from netuq.formats.tables.sheets import Sheet
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.measurements import Measurement, Measurements
from netuq.model.parameters import Kind

# R puts full stops for the colons.
_HEADER = re.compile(
    r"(TR|DA|DV|ID) *[:.] *(.+?)(?: *[:.] *(cell[ .]?line|stimuli|stimulus|inhibitors?))?", re.IGNORECASE
)
# These mark the rows without a stimulus, or without an inhibitor.
_CONTROLS = ("nocyto", "nolig", "noinhib")


class _Columns(NamedTuple):
    """Positions by name. The names are species' IDs, but for the cell lines and the time of `all`."""

    cell_lines: dict[str, int]
    stimuli: dict[str, int]
    inhibitors: dict[str, int]
    times: dict[str, int]
    values: dict[str, int]


def midas_table(sheets: Sequence[Sheet]) -> Table | None:
    """The table, if the sheets hold one with MIDAS headers."""

    def score(headers: list[str]) -> float:
        return len({match[1].upper() for match in map(_HEADER.fullmatch, headers) if match} - {"ID"})

    table = best_table(sheets, score, 2)
    return table if score(list(table.headers)) >= 2 else None


def read_midas(table: Table, model: Model | None, limits: Limits, cell_line: str | None) -> Measurements:
    """The readings of one cell line. Each run starts from the steady state without any stimulus."""
    if model is None:
        raise InputError(
            f"{table.place} is a MIDAS file, whose headers can be read only beside their network. Use "
            "load_problem(network, midas=file), or load_measurements(file, model)."
        )
    with located(table.place):
        columns = _columns(table, model)
        chosen = _chosen_line(table, columns, cell_line)
    reader, problems = LimitReader(table, limits), Problems()
    targets = {_stimulated(species, model): at for species, at in columns.stimuli.items()}
    resting = str(Condition.of(dict.fromkeys(sorted(targets), 0.0)))
    doses: dict[str, float] = {}
    rows: list[Measurement] = []
    for row in table:
        with problems.at(row.place):
            if _is_of_line(row, columns, chosen):
                levels = {name: row.number(at, default=0.0) for name, at in targets.items()}
                held = {Kind.CLAMP.of(species): 0.0 for species in _inhibited(row, columns, doses)}
                condition = Condition.of(dict(sorted(levels.items())) | dict(sorted(held.items())))
                model.resolve(condition)
                rows += _readings(row, columns, reader, str(condition), resting)
    problems.raise_if_any(most=10)
    if not rows:
        raise InputError(f"{table.place} has no measured value.")
    return Measurements(tuple(rows))


def _stimulated(species: str, model: Model) -> str:
    """The parameter that a stimulus sets. People read `w(EGF)` more easily than `w(r1)`."""
    target = model.signal_target(species)
    return Kind.W.of(species) if target.kind == Kind.W else target.name


def _readings(
    row: Row, columns: _Columns, reader: LimitReader, condition: str, resting: str
) -> Iterator[Measurement]:
    for species, at in columns.values.items():
        if not is_gap(row.text(at)):
            time = row.number(columns.times[species if species in columns.times else "all"])
            number, censored = reader.value(row, at, species)
            yield Measurement(species, time, number, condition, resting, place=row.place, censored=censored)


def _inhibited(row: Row, columns: _Columns, doses: dict[str, float]) -> Iterator[str]:
    """The species that a row inhibits. `doses` remembers the level of each inhibitor."""
    for species, at in columns.inhibitors.items():
        if dose := row.number(at, default=0.0):
            if dose < 0 or doses.setdefault(species, dose) != dose:
                raise InputError(
                    f"Column '{row.table.headers[at]}' holds {dose:g}. An inhibited species is held at 0, so "
                    "an inhibitor has one level. Write 1 where it is present, and 0 elsewhere."
                )
            yield species


def _columns(table: Table, model: Model) -> _Columns:
    columns, problems = _Columns({}, {}, {}, {}, {}), Problems()
    unread = []
    for at, header in enumerate(table.headers):
        if not (match := _HEADER.fullmatch(header)):
            unread += [f"'{header}'"] if header and folded(header) != "notes" else []
            continue
        prefix, name, role = match[1].upper(), match[2], folded(match[3] or "")
        if prefix == "ID" or (prefix == "TR" and folded(name) in _CONTROLS):
            continue
        with problems.at(f"Column '{header}'"):
            if role == "cellline":
                group = columns.cell_lines
            elif prefix == "TR":
                name, inhibits = _treatment(name, role, model)
                group = columns.inhibitors if inhibits else columns.stimuli
            elif prefix == "DA":
                name = "all" if name.lower() == "all" else _species(name, model) or name
                group = columns.times
            else:
                group, name = columns.values, _required(name, model)
            if group.setdefault(name, at) != at:
                raise InputError(f"It means the same as column {group[name] + 1}. Keep one.")
    problems.raise_if_any(most=10)
    if "all" not in columns.times and (untimed := [x for x in columns.values if x not in columns.times]):
        raise InputError(f"No column gives the time of {listed(untimed)}. Add 'DA:{untimed[0]}' or 'DA:ALL'.")
    if unread:
        warn(f"{table.place}: columns without TR:, DA: or DV: have no effect: {listed(unread)}.")
    return columns


def _treatment(name: str, role: str, model: Model) -> tuple[str, bool]:
    """The species, and whether it is inhibited. The network decides what a final `i` means."""
    if role.startswith("stimul"):
        return _required(name, model), False
    whole = _species(name, model)
    stem = _species(name[:-1], model) if name[-1] in "iI" else None
    if role:
        return stem or _required(name, model), True
    if whole and stem:
        raise InputError(
            f"It could be the stimulus {whole}, or an inhibitor of {stem}. "
            f"Head it 'TR:{name}:Stimuli' or 'TR:{name}:Inhibitors'."
        )
    return (stem, True) if stem else (_required(name, model), False)


def _species(name: str, model: Model) -> str | None:
    """The species with that ID or name, or else the one that differs from it only in letter case."""
    if name in model.species_ids or name in model.species_names:
        return model.readout(name)
    alike = [species for species in model.species_ids if species.casefold() == name.casefold()]
    if len(alike) > 1:
        raise InputError(f"It could mean {listed(alike)}. Spell it as the network does.")
    return alike[0] if alike else None


def _required(name: str, model: Model) -> str:
    if species := _species(name, model):
        return species
    raise InputError(
        f"{unknown('species', name, model.species_ids)} Spell it as the network does, or remove the column."
    )


def _chosen_line(table: Table, columns: _Columns, wanted: str | None) -> str | None:
    """The cell line to read, if the file has several."""
    used = [name for name, at in columns.cell_lines.items() if any(row.number(at, 0.0) for row in table)]
    if wanted is not None:
        require_choice("cell line", wanted, used)
    elif len(used) > 1:
        raise InputError(
            f"The file has the cell lines {listed(used)}, whose weights may differ. "
            f"Choose one, as in --cell-line {used[0]} (cell_line in Python and in a problem file)."
        )
    return wanted if len(used) > 1 else None


def _is_of_line(row: Row, columns: _Columns, chosen: str | None) -> bool:
    if chosen is None:
        return True
    marked = [name for name, at in columns.cell_lines.items() if row.number(at, default=0.0)]
    if len(marked) != 1:
        raise InputError(f"The row is marked as {len(marked)} cell lines. Write 1 for exactly one of them.")
    return marked == [chosen]

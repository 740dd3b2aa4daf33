"""Reads a network from Netflux's two tables, `species` and `reactions`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from netuq.errors import InputError, Problems, listed, located, warn
from netuq.formats.tables.reader import Row, Table, find_table, matching
from netuq.formats.tables.sheets import Sheet
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Reaction, Species
from netuq.model.logic.rules import RuleParser
from netuq.model.parameters import LOGIC_RANGES, Kind

Part = TypeVar("Part", Species, Reaction)
Values = dict[str, tuple[str, ...]]

SPECIES_COLUMNS = [("ID", "species ID", "species")]
REACTION_COLUMNS = [("Rule", "rules", "reaction rule")]
# For each parameter, Netflux's header and then its aliases. Netflux has them in columns D to F.
SPECIES_VALUES: Values = {
    Kind.Y0: ("Yinit", "y0", "Yinitial"),
    Kind.YMAX: ("Ymax",),
    Kind.TAU: ("tau", "τ"),
}
REACTION_VALUES: Values = {
    Kind.W: ("Weight", "w", "weights"),
    Kind.N: ("n", "Hill coefficient"),
    Kind.EC50: ("EC50",),
}
_FIRST_VALUE_COLUMN = 3
# Years and PubMed IDs lie above this.
_LEAST_CITATION = 1900


def read_network(
    species_sheets: Sequence[Sheet], reaction_sheets: Sequence[Sheet], name: str
) -> LogicNetwork:
    """The network in these two tables. One error lists every faulty row."""
    species_table = find_table(
        species_sheets,
        required=SPECIES_COLUMNS,
        optional=["module", ("name", "species name"), *SPECIES_VALUES.values()],
        first_counts=True,
    )
    reaction_table = find_table(
        reaction_sheets,
        required=REACTION_COLUMNS,
        optional=["module", ("ID", "reaction ID"), *REACTION_VALUES.values(), "dialect"],
        first_counts=True,
    )
    species_rows = _rows_with("ID", species_table, SPECIES_VALUES, Row.text)
    reaction_rows = _rows_with("Rule", reaction_table, REACTION_VALUES, _rule_text)
    if not species_rows:
        raise InputError(f"{species_table.place} holds no species. Give each a row with its ID.")
    if not reaction_rows:
        warn(f"{reaction_table.place} holds no rule.")
    problems = Problems()
    species = _species(species_rows, problems)
    reactions = _reactions(reaction_rows, RuleParser([row.text("ID") for row in species_rows]), problems)
    problems.raise_if_any()
    _report_defaults(species_table, species_rows, species, SPECIES_VALUES)
    _report_defaults(reaction_table, reaction_rows, reactions, REACTION_VALUES)
    dialects = {row.stated("dialect") for row in reaction_rows} - {""} or {"netflux"}
    with located(reaction_table.place):
        if len(dialects) > 1:
            raise InputError(f"A network has one dialect, but that column has {listed(sorted(dialects))}.")
        return LogicNetwork(tuple(species), tuple(reactions), name, dialects.pop())


def _rule_text(row: Row, column: str) -> str:
    """A row's rule. One that has slipped into a neighbouring column would be lost."""
    if not row.stated(column) and any("=>" in row.text(other) for other in row.table.positions):
        raise InputError(f"{row.place} has a rule outside the column Rule. Move it there.")
    return row.stated(column)


def _rows_with(column: str, table: Table, values: Values, read: Callable[[Row, str], str]) -> list[Row]:
    """The rows that fill a column. Each takes the notes of the rows below it that hold only citations."""
    rows, orphans = [], []
    for row in table:
        if read(row, column) and not row.repeats(column):
            rows.append(row)
        elif any(row.stated(header) and not row.repeats(header) for header, *_ in values.values()):
            orphans.append(row.line)
        elif rows:
            rows[-1] = replace(rows[-1], continued=(*rows[-1].continued, *row.notes))
    if orphans:
        warn(f"{table.place}: rows with values but no {column} were left out: {listed(orphans)}.")
    return rows


def _species(rows: list[Row], problems: Problems) -> list[Species]:
    species = []
    lines: dict[str, int] = {}
    for row in rows:
        with problems.at(row.place):
            id_ = row.name("ID")
            if lines.setdefault(id_, row.line) != row.line:
                raise InputError(f"The ID {id_} is already that of row {lines[id_]}. Remove or rename one.")
            species.append(_filled(Species(id_, row.text("name")), row, SPECIES_VALUES))
    return species


def _reactions(rows: list[Row], parser: RuleParser, problems: Problems) -> list[Reaction]:
    reactions = []
    for number, row in enumerate(rows, start=1):
        with problems.at(row.place):
            id_ = row.text("ID") if "ID" in row.table else f"r{number}"
            reaction = Reaction(id_, *parser.rule(row.name("Rule")))
            if reaction.is_input and "Weight" in row.table and not row.stated("Weight"):
                raise InputError("This input has no Weight. Write 0 to leave it off, or its level.")
            reactions.append(_filled(reaction, row, REACTION_VALUES))
    return reactions


def _filled(part: Part, row: Row, values: Values) -> Part:
    numbers = {kind: row.number(header, getattr(part, kind)) for kind, (header, *_) in values.items()}
    return replace(part, module=row.text("module"), notes=row.notes, **numbers)  # type: ignore[arg-type]


def _report_defaults(table: Table, rows: list[Row], parts: Sequence[Part], values: Values) -> None:
    """Say where Netflux's defaults stand in, and refuse them where the values may only be misnamed."""
    defaults = []
    for position, (kind, (header, *_)) in enumerate(values.items(), start=_FIRST_VALUE_COLUMN):
        blank = [
            (row.line, getattr(part, kind))
            for row, part in zip(rows, parts, strict=True)
            if not row.stated(header)
            and not (kind != Kind.W and isinstance(part, Reaction) and part.is_input)
        ]
        if not blank:
            continue
        if header not in table and (suspects := _suspects(table, rows, kind, position, values)):
            raise InputError(
                f"{table.place}: no column is headed '{header}', and {listed(suspects)} holds numbers "
                f"that could be it. Rename that column, or add one for {header}."
            )
        where = f"row {listed(line for line, _ in blank)}" if header in table else "every row"
        defaults.append(f"{header} {blank[0][1]:g} in {where}")
    if defaults:
        warn(f"{table.place} lacks values, so Netflux's defaults were used: {'; '.join(defaults)}.")


def _suspects(table: Table, rows: list[Row], kind: str, position: int, values: Values) -> list[str]:
    """The unknown columns of numbers that stand where Netflux reads a parameter, or have values like its."""
    key = table.positions.get("Rule", table.positions.get("ID", 0))
    suspects = []
    for at, header in table.others.items():
        try:
            numbers = [row.number(at) for row in rows if row.stated(at)]
        except InputError:
            continue
        plausible = all(number in LOGIC_RANGES[kind] and number < _LEAST_CITATION for number in numbers)
        unknown = at > key and not matching([header], list(values.values()))
        if 2 * len(numbers) >= len(rows) and (at == position or (unknown and plausible)):
            suspects.append(f"'{header}'" if header else f"column {at + 1}")
    return suspects

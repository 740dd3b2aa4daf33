"""Netflux's two tables as a pair of CSV or TSV files.

`x_species.csv` pairs with `x_reactions.csv` or with `x.csv`, and `species.csv` with `reactions.csv`.
"""

import re
from pathlib import Path

from netuq.errors import InputError, listed
from netuq.files import read_bytes, replacing, write_table
from netuq.formats.netflux.reader import REACTION_COLUMNS, SPECIES_COLUMNS, read_network
from netuq.formats.netflux.rows import netflux_tables
from netuq.formats.tables.reader import read_sheets, spare_other_table
from netuq.model.logic.network import LogicNetwork

_PART = re.compile(r"(?:(.*[^-_. ])?([-_. ]+))?(species|reactions)", re.IGNORECASE)


def read(path: Path) -> LogicNetwork:
    """The network in a pair of files, given either of them or their folder."""
    if path.is_dir():
        found = [file for file in _tables_in(path) if _split(file)[1] == "species"]
        path = _only(found, path, "species", "species.csv")
    (name, part), others = _split(path), _partners(path)
    species, reactions = _pair(path)
    if part == "species":
        reactions = _only(others, path, "reactions", reactions.name)
    else:
        if not others and not part and b">" not in read_bytes(path):
            raise InputError(f"{path}: this table is not a model, as it has no rule such as 'A => B'.")
        species = _only(others, path, "species", species.name)
    return read_network(read_sheets(species), read_sheets(reactions), name or path.parent.resolve().name)


def write(model: LogicNetwork, path: Path) -> list[str]:
    """Write the reactions to `x.csv`, and the species to `x_species.csv` beside it."""
    import pandas as pd

    species, reactions, lost = netflux_tables(model)
    targets = written_files(path)
    if folders := [target for target in targets if target.is_dir()]:
        raise InputError(f"Cannot write {folders[0]}: it is a folder.")
    partners = _partners(targets[0]) if targets[0].exists() else []
    if others := [file for file in partners if file != targets[1]]:
        raise InputError(
            f"Writing {path} would replace {targets[0].name}, which belongs to {others[0].name}. "
            "Choose another name, or remove that pair."
        )
    if len(present := [target for target in targets if target.exists()]) == 1 and present != [path]:
        raise InputError(f"Writing {path} would also replace {present[0].name}. Choose another name.")
    for target, columns in zip(targets, (SPECIES_COLUMNS, REACTION_COLUMNS), strict=True):
        spare_other_table(target, columns)
    with replacing(targets[0]) as species_file, replacing(targets[1]) as reactions_file:
        for scratch, grid in ((species_file, species), (reactions_file, reactions)):
            write_table(scratch, pd.DataFrame(grid[1:], columns=grid[0]))
    return lost


def written_files(path: Path) -> tuple[Path, Path]:
    """The species file and the reactions file that saving to a file or a folder makes."""
    return _pair(path if path.suffix and not path.is_dir() else path / "reactions.csv")


def _tables_in(folder: Path) -> list[Path]:
    try:
        return [file for file in sorted(folder.iterdir()) if file.suffix.lower() in (".csv", ".tsv")]
    except OSError as error:
        raise InputError(f"Cannot look for the model's tables in {folder}: {error.strerror}.") from None


def _partners(path: Path) -> list[Path]:
    """The files beside one of a pair that could be the other."""
    name, part = _split(path)
    others = [file for file in _tables_in(path.parent) if _split(file)[0].casefold() == name.casefold()]
    others = [other for other in others if (_split(other)[1] == "species") != (part == "species")]
    # Where a pair was saved under both suffixes, each file belongs with its own.
    return [other for other in others if other.suffix.lower() == path.suffix.lower()] or others


def _split(path: Path) -> tuple[str, str]:
    """The model's name, and which table a file's name says that it holds, if any."""
    match = _PART.fullmatch(path.stem)
    return (match[1] or "", match[3].lower()) if match else (path.stem, "")


def _pair(path: Path) -> tuple[Path, Path]:
    """The usual names of the species file and the reactions file, one of which is `path`."""
    part = _split(path)[1]
    start = path.stem[: -len(part)] if part else f"{path.stem}_"
    if part == "species":
        return path, path.with_stem(f"{start}reactions")
    return path.with_stem(f"{start}species"), path


def _only(found: list[Path], source: Path, part: str, usual: str) -> Path:
    if not found:
        raise InputError(f"{source}: a model needs two tables, and the {part} are missing. Add {usual}.")
    if len(found) > 1:
        names = listed(file.name for file in found)
        raise InputError(
            f"{source}: several files could hold the {part}: {names}. Load one, or move the others."
        )
    return found[0]

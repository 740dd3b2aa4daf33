"""Writes the files of one result."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from netuq.errors import InputError, unknown
from netuq.files import flat_table, write_table
from netuq.results import Result, to_json
from netuq.runtime.fingerprints import file_hash
from netuq.studies.folder.manifest import Record, Table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_NULLABLE = {
    "boolean": "boolean",
    "integer": "Int64",
    "floating": "float64",
    "mixed-integer-float": "float64",
}


class Kept(NamedTuple):
    """What to save beside the tables: the figures of these names, or None for all, and whether the arrays."""

    figures: tuple[str, ...] | None
    arrays: bool


class Draft(NamedTuple):
    """A result in its folder, but for the figures, each under the path that is meant for it."""

    record: Record
    folder: Path
    figures: dict[Path, Figure]

    def drawn(self) -> Record:
        """Write the figures, and give the complete record."""
        from netuq.plots.style import save_figure

        for path, figure in self.figures.items():
            save_figure(figure, path)
        return self.with_files()

    def with_files(self) -> Record:
        """The record, with the hash of each file in the folder."""
        files = {path.name: file_hash(path) for path in sorted(self.folder.iterdir())}
        return self.record.model_copy(update={"files": files})


def save_result(result: Result, record: Record, folder: Path, kept: Kept, formats: Sequence[str]) -> Draft:
    """Write a result into an empty folder, and add its findings to the record."""
    facts = {"headline": result.headline(), **asdict(result.provenance)}
    facts = record.model_dump() | json.loads(to_json(facts))
    words = {"finding": result.finding(), "summary": result.summary(), "methods": result.methods()}
    record = Record.model_validate(facts | words | {"problems": result.problems()})
    record.uncertainties = result.uncertainties()
    if record.settings:
        record.finding += f"\nFor this analysis the model was set to {record.settings}."
    for name, table in result.tables().items():
        record.tables[name] = _save_table(table, _free_path(folder, name, ".csv"))
    figures: dict[Path, Figure] = {}
    for name, figure in _figures(result, kept.figures, record.problems).items():
        path = _free_path(folder, name, ".png")
        path.touch()
        figures |= {path.with_suffix(f".{suffix}"): figure for suffix in ("png", *formats)}
        record.figures[name] = path.name
    if kept.arrays and result.arrays() is not None:
        record.arrays = "arrays.nc"
        result.save(folder / record.arrays)
    if hasattr(result, "best_model") and getattr(result, "has_one_protocol", True):
        record.model = "fitted.xml"
        result.best_model().save(folder / record.model)
    return Draft(record, folder, figures)


def _figures(result: Result, wanted: Sequence[str] | None, problems: list[str]) -> dict[str, Figure]:
    """A figure that is unknown, or too large to draw, is reported, and the rest is still saved."""
    try:
        figures = {} if wanted == () else result.figures()
    except InputError as error:
        problems.append(f"There is no figure. {error}")
        return {}
    problems += [str(unknown("figure", name, figures)) for name in wanted or () if name not in figures]
    return {name: figures[name] for name in wanted or figures if name in figures}


def _free_path(folder: Path, name: str, suffix: str) -> Path:
    """A file name that suits every system, whatever text of the user's is in the name."""
    stem = re.sub(r"[^a-z0-9]+", "_", name.lower())[:60].strip("_") or "unnamed"
    while (folder / f"{stem}{suffix}").exists():
        stem += "_"
    return folder / f"{stem}{suffix}"


def _save_table(table: pd.DataFrame, path: Path) -> Table:
    import pandas as pd

    write_table(path, table)
    flat, types = flat_table(table), []
    for at, dtype in enumerate(flat.dtypes):
        inferred = pd.api.types.infer_dtype(flat.iloc[:, at]) if dtype.kind == "O" else ""
        types.append(str(dtype) if dtype.kind in "biuf" else _NULLABLE.get(inferred, "str"))
    return Table(file=path.name, rows=len(flat), index=flat.shape[1] - table.shape[1], types=types)

"""`load_results`: reads a result folder back."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from netuq.display import line_kind, notebook_html, sentences
from netuq.errors import InputError, unknown, warn
from netuq.files import PathLike, unguard_cell
from netuq.results import Provenance, to_json
from netuq.studies.folder.manifest import MANIFEST, REPORT, Manifest, Record, Table, read_manifest
from netuq.studies.report.verdict import verdict_of

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from netuq.model.base import Model
    from netuq.training.posterior.posterior import Posterior

_WIDEST = 100


def load_results(folder: PathLike) -> StudyResults:
    """The results that `run_study` or `netuq run` wrote: `load_results("out")["validate"].table()`."""
    path = Path(folder).absolute()
    path = path.parent if path.name == MANIFEST else path
    if not (path / MANIFEST).is_file():
        raise InputError(f"{folder} is not a result folder: it has no {MANIFEST}.")
    manifest = read_manifest(path)
    if not manifest.complete:
        warn(f"The study in {folder} has not finished. Run it again for the rest of its analyses.")
    return StudyResults(path, manifest)


@dataclass(frozen=True, repr=False)
class SavedResult:
    """One analysis of a result folder. It answers as its `Result` did, and reads files only when asked."""

    folder: Path
    record: Record
    provenance: Provenance

    def summary(self) -> str:
        """The result in a few lines, with its statistics."""
        return self.record.summary

    def finding(self) -> str:
        """What the report says first: the summary, or something plainer."""
        return self.record.finding or self.record.summary

    def methods(self) -> str:
        """The sentences of a paper's methods. An older folder has them only in its report."""
        return self.record.methods

    def headline(self) -> dict[str, Any]:
        """The main figures as plain values."""
        return self.record.headline

    def problems(self) -> list[str]:
        """A sentence for each reason to distrust the result, or for its absence."""
        return self.record.problems

    def table(self, name: str | None = None, *, rows: int | None = None) -> pd.DataFrame:
        """The table of that name, or the main one; all of it, or its first `rows`."""
        tables = self.record.tables
        name = next(iter(tables), "") if name is None else name
        if name not in tables:
            raise unknown(f"table of {self.record.name}:", name, tables)
        return _read_table(self.folder / tables[name].file, tables[name], rows)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table by name, the main one first."""
        return {name: self.table(name) for name in self.record.tables}

    def figures(self) -> dict[str, Path]:
        """The PNG file of each figure."""
        return {name: self.folder / file for name, file in self.record.figures.items()}

    def arrays(self) -> xr.Dataset | None:
        """What is too large for a table, if anything."""
        import xarray as xr

        if self.record.arrays is None:
            return None
        try:
            # A posterior is stored in ArviZ's groups.
            group = "posterior" if self._is_training else None
            return xr.load_dataset(self.folder / self.record.arrays, engine="h5netcdf", group=group)
        except (OSError, ValueError):
            raise _damaged(self.folder / self.record.arrays) from None

    def posterior(self) -> Posterior:
        """The posterior of a training, ready for new predictions."""
        from netuq.training.posterior.posterior import load_posterior

        if not (self.record.arrays and self._is_training):
            raise InputError(f"The analysis {self.record.name} saved no posterior.")
        return load_posterior(self.folder / self.record.arrays)

    def best_model(self, *, condition: str | None = None) -> Model:
        """The fitted model of a training. Where its data have several conditions, name one."""
        from netuq.formats.registry import load

        if self.record.model is not None and condition is None:
            return load(self.folder / self.record.model)
        if self.record.run == "fit":
            raise InputError(
                f"The folder holds the best values of {self.record.name}, in table(), and no model for each "
                "condition. Call netuq.fit(problem).best_model(condition=...)."
            )
        if not self._is_training:
            raise InputError(f"The analysis {self.record.name} fitted no model.")
        return self.posterior().best_model(condition=condition)

    @property
    def _is_training(self) -> bool:
        return self.record.run in ("train", "train_outcomes")

    def __repr__(self) -> str:
        cautions = [f"Caution: {problem}" for problem in self.problems()]
        return "\n".join(filter(None, [self.summary(), *cautions]))

    def _repr_html_(self) -> str:
        return notebook_html(self.summary(), self.problems(), self.tables(), str(self.provenance))


class StudyResults(Mapping[str, SavedResult]):
    """The analyses of a study by name, in its order, with the `manifest` of their `folder`."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self._saved: dict[str, SavedResult] = {}
        for record in manifest.analyses:
            provenance = Provenance(record.engine, record.seed, record.conventions, manifest.versions)
            self._saved[record.name] = SavedResult(folder / record.name, record, provenance)

    @property
    def report(self) -> Path:
        """The HTML page."""
        return self.folder / REPORT

    def __getitem__(self, name: str) -> SavedResult:
        if name not in self._saved:
            raise KeyError(str(unknown("analysis", name, self._saved)))
        return self._saved[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._saved)

    def __len__(self) -> int:
        return len(self._saved)

    def to_json(self) -> str:
        """Where the report is, and each analysis' headline figures and problems, as one JSON object."""
        analyses = {
            name: saved.headline() | {"status": saved.record.status, "problems": saved.problems()}
            for name, saved in self.items()
        }
        return to_json({"report": str(self.report), "seed": self.manifest.seed, "analyses": analyses})

    def __repr__(self) -> str:
        parts = [f"{self.manifest.title}\n{'=' * len(self.manifest.title)}"]
        if verdict := verdict_of(self.manifest):
            parts.append("\n".join(map(_wrapped, verdict.sentences)))
        for section, results in groupby(self.values(), lambda saved: saved.record.section):
            if section:
                parts.append(f"{section}\n{'-' * len(section)}")
            for saved in results:
                lines = [*saved.finding().splitlines(), *(f"Caution: {text}" for text in saved.problems())]
                parts.append("\n".join([saved.record.title, *map(_wrapped, lines)]))
        return "\n\n".join([*parts, self._where])

    @property
    def _where(self) -> str:
        return f"The figures and tables are in {self.report} (seed {self.manifest.seed})."

    def _repr_html_(self) -> str:
        import pandas as pd

        rows = [
            (name, saved.record.title, saved.record.status, " ".join(sentences(saved.finding())))
            for name, saved in self.items()
        ]
        table = pd.DataFrame(rows, columns=["name", "title", "status", "finding"]).set_index("name")
        problems = [f"{name}: {problem}" for name, saved in self.items() for problem in saved.problems()]
        return notebook_html(self.manifest.title, problems, {"analyses": table}, self._where)


def _wrapped(line: str) -> str:
    indent = " " * (2 + len(line) - len(line.lstrip()))
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    if line_kind(line) == "columns":
        return f"  {line}"
    return textwrap.fill(line, width, initial_indent="  ", subsequent_indent=indent, break_on_hyphens=False)


def _read_table(path: Path, facts: Table, rows: int | None) -> pd.DataFrame:
    import pandas as pd

    if not facts.types:
        return pd.DataFrame()
    # Only an empty cell is missing, so that a species called NA stays a name.
    plainly = {"header": None, "keep_default_na": False, "skip_blank_lines": False}
    # Before pandas 3.1, the default parser may miss a number's last digit.
    exactly = {"float_precision": "round_trip"} if np.lib.NumpyVersion(pd.__version__) < "3.1.0" else {}
    texts = [at for at, kind in enumerate(facts.types) if kind == "str"]
    try:
        headers = pd.read_csv(path, nrows=1, dtype=str, **plainly).iloc[0]
        table = pd.read_csv(
            path,
            skiprows=1,
            nrows=rows,
            names=range(len(facts.types)),
            dtype=dict(enumerate(facts.types)),
            na_values={at: [""] for at, kind in enumerate(facts.types) if kind != "str"},
            **plainly,
            **exactly,
        )
        for at in texts:
            table[at] = table[at].map(unguard_cell).astype("str")
        table = table.set_index(list(range(facts.index))) if facts.index else table
        names = [unguard_cell(header) for header in headers]
        table.columns, table.index.names = names[facts.index :], names[: facts.index] or [None]
    except (OSError, ValueError, TypeError):
        raise _damaged(path) from None
    if rows is None and len(table) != facts.rows:
        raise _damaged(path)
    # In one block, or pandas warns of fragments when a column is added to a wide table.
    return table.copy()


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is missing or has been changed. Run the study again to restore it.")

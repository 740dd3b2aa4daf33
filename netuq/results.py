"""What every analysis returns: tables, a summary, figures, and how they were made."""

from __future__ import annotations

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from netuq.display import notebook_html
from netuq.errors import InputError, unknown
from netuq.files import PathLike, buffered, flat_table, replacing, write_table, write_text
from netuq.overwriting import record_result, require_room_for_result

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
RESULT_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".nc", *FIGURE_SUFFIXES)


@cache
def package_versions() -> dict[str, str]:
    """The versions of the packages on which numbers depend."""
    from importlib.metadata import version

    names = (
        "netuq",
        "numpy",
        "scipy",
        "pandas",
        "numba",
        "libroadrunner",
        "python-libsbml",
        "SALib",
        "arviz-stats",
    )
    return {name: version(name) for name in names}


@dataclass(frozen=True)
class Provenance:
    """How a result was made. `conventions` holds plain JSON values, such as the rule and threshold."""

    engine: str | None = None
    seed: int | None = None
    conventions: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=lambda: dict(package_versions()))

    def __str__(self) -> str:
        facts = {**self.conventions, "engine": self.engine, "seed": self.seed}
        return "; ".join(f"{name} {value}" for name, value in facts.items() if value is not None)


@dataclass(frozen=True)
class Uncertainty:
    """What one `source` of uncertainty does to an accuracy that is `nominal` without it.

    95% of the samples lie from `low` to `high`.
    """

    source: Literal["parameters", "logic", "data"]
    label: str
    experiments: int
    nominal: float
    mean: float
    sd: float
    low: float
    high: float

    @property
    def shift(self) -> float:
        """The root mean square distance from the nominal accuracy, which counts both bias and spread."""
        return math.hypot(self.mean - self.nominal, self.sd)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(ABC):
    """The outcome of an analysis. It prints its summary and renders in a notebook."""

    provenance: Provenance

    @abstractmethod
    def summary(self) -> str:
        """The findings in a few lines of plain words."""

    @abstractmethod
    def headline(self) -> dict[str, Any]:
        """The main figures as plain values."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table by name, the main one first."""

    @abstractmethod
    def plot(self) -> Figure:
        """The main figure."""

    def finding(self) -> str:
        """What a report says first, in plain words. Indented lines are a list."""
        return self.summary()

    def methods(self) -> str:
        """The sentences of a paper's methods. A name in brackets, such as [Cao], cites that source."""
        return ""

    def uncertainties(self) -> list[Uncertainty]:
        """How single sources of uncertainty move accuracy. A report opens with these, on one scale."""
        return []

    def figures(self) -> dict[str, Figure]:
        """Every figure by name, the main one first."""
        return {"figure": self.plot()}

    def arrays(self) -> xr.Dataset | None:
        """What is too large for a table, if anything."""
        return None

    def problems(self) -> list[str]:
        """A sentence for each reason to distrust the result, such as failed or unconverged runs."""
        return []

    def to_json(self) -> str:
        """The headline figures, problems and provenance as one JSON object."""
        return to_json({**asdict(self.provenance), **self.headline(), "problems": self.problems()})

    def save(self, path: PathLike) -> None:
        """Write by suffix: the main table (.csv, .tsv), all tables (.xlsx), the headline (.json),
        the arrays (.nc) or the main figure (.png, .pdf, .svg). It replaces an earlier result, but
        never a model or data."""
        suffix, target = result_suffix(path), Path(path)
        with replacing(target) as scratch:
            self._write(scratch, suffix)
            require_room_for_result(target, scratch)
        record_result(target)

    def _write(self, path: Path, suffix: str) -> None:
        if suffix in FIGURE_SUFFIXES:
            from netuq.plots.style import save_figure

            save_figure(self.plot(), path)
        elif suffix == ".json":
            write_text(path, self.to_json() + "\n")
        elif suffix == ".xlsx":
            _write_workbook(path, self.tables())
        elif suffix == ".nc":
            self._write_netcdf(path)
        else:
            write_table(path, self._main_table())

    def _main_table(self) -> pd.DataFrame:
        return next(iter(self.tables().values()))

    def _write_netcdf(self, path: PathLike) -> None:
        arrays = self.arrays()
        if arrays is None:
            raise InputError("This result has only tables. Save it as .csv or .xlsx.")
        with buffered(path) as buffer:
            arrays.to_netcdf(buffer, engine="h5netcdf")

    def __repr__(self) -> str:
        problems = [f"Caution: {problem}" for problem in self.problems()]
        made = [f"({self.provenance})"] if str(self.provenance) else []
        return "\n".join([self.summary(), *problems, *made])

    def _repr_html_(self) -> str:
        return notebook_html(self.summary(), self.problems(), self.tables(), str(self.provenance))


def result_suffix(path: PathLike) -> str:
    """The suffix of a file that a result can be saved to."""
    suffix = Path(path).suffix.lower()
    if suffix not in RESULT_SUFFIXES:
        raise unknown(f"suffix of {path}:", suffix, RESULT_SUFFIXES)
    return suffix


def to_json(value: object) -> str:
    """Strict JSON: NumPy values become plain ones, and a number that is not finite becomes null."""
    return json.dumps(_plain(value), allow_nan=False)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _write_workbook(path: PathLike, tables: Mapping[str, pd.DataFrame]) -> None:
    import pandas as pd

    if any(len(table) >= 2**20 or table.shape[1] >= 2**14 for table in tables.values()):
        raise InputError("A table of this result is too large for a worksheet. Save it as .csv.")
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with (
        buffered(path) as buffer,
        pd.ExcelWriter(buffer, engine="xlsxwriter", engine_kwargs={"options": options}) as writer,
    ):
        for name, table in tables.items():
            flat_table(table).to_excel(writer, sheet_name=name[:31], index=False)

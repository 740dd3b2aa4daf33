"""The result of `suggest`, and the options that both kinds of candidate share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Option
from netuq.engines.job import NOT_OK
from netuq.errors import InputError, SimulationError, counted, listed
from netuq.model.conditions import ConditionLike
from netuq.model.parameters import Names
from netuq.options import EngineOption, SeedOption
from netuq.results import Result

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_FEWEST_DRAWS = 100
_SHOWN = 8
# A prediction that varies by less than this share of its size varies by the solver's error alone.
_CERTAIN = 1e-6


@dataclass(kw_only=True)
class RankingOptions:
    """What every ranking takes."""

    readouts: Annotated[Names | None, Option("What may be read. Default: all.", flag="--readout")] = None
    narrow: Annotated[
        str | None, Option("Rank by the share of the variance of this readout's prediction that would go.")
    ] = None
    narrow_under: Annotated[
        ConditionLike, Option("The condition of that prediction.", metavar="CONDITION")
    ] = None
    samples: Annotated[
        int | None, Option("How many draws to use. Default: 1,000 for knockdowns, and 4,000 for readings.")
    ] = None
    seed: SeedOption = None
    engine: EngineOption = "auto"


def require_uncertain(name: str, prediction: NDArray[np.float64]) -> None:
    """Refuse a prediction, with a row per value and a column per draw, that no experiment could narrow."""
    known = prediction[:, np.isfinite(prediction).all(axis=0)]
    if not known.size:
        raise SimulationError(f"No draw gives a prediction of {name}: its runs {NOT_OK}.")
    if np.ptp(known, axis=1).max() <= _CERTAIN * np.abs(known).max():
        raise InputError(f"Every draw predicts the same of {name}, so there is nothing to narrow.")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Suggestions(Result):
    """Candidate experiments, each judged alone. `table` ranks them, and `candidates` has them as given.

    `gain` is the expected information gain in bits, and `narrowing` the expected share of the variance of
    `prediction` that would go. Each has its Monte Carlo error beside it. `measured` marks what the data hold
    already, and `failed` counts the draws that a candidate's figures leave out. `labels` name the species.
    """

    candidates: pd.DataFrame
    samples: int
    prediction: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()
    procedure: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.candidates["gain"].isna().all():
            raise SimulationError(
                f"No candidate can be ranked: {self.candidates['failed'].min():,} of {self.samples:,} draws "
                f"{NOT_OK}, or gave an undefined value. Read at a finite time, or use more draws."
            )

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per candidate, the best first. Its index is the rank."""
        import pandas as pd

        keys = [key for key in ("narrowing", "gain", "at_most") if key in self.candidates]
        # Rounded, so that gains at the limit of the draws are told apart by their upper bounds.
        ranked = self.candidates.sort_values(keys, ascending=False, key=lambda column: column.round(6))
        return ranked.set_axis(pd.RangeIndex(1, len(ranked) + 1, name="rank"))

    @property
    def best(self) -> pd.Series:
        """The first row of `table`."""
        return self.table.iloc[0]

    def finding(self) -> str:
        best = (
            f"  {label}: {row['size']:.2g}"
            for part in self._parts(3).values()
            for label, row in part.iterrows()
        )
        return "\n".join(
            [f"The best of {counted(len(self.table), 'candidate')}. {self._quantity}:", *best, *self._control]
        )

    def summary(self) -> str:
        lines = [f"{counted(len(self.table), 'candidate')} over {self.samples:,} draws. {self._quantity}:"]
        for title, part in self._parts(_SHOWN).items():
            sizes = (f"{row['size']:.3f} ± {row['error']:.3f}  {label}" for label, row in part.iterrows())
            lines += [title, *(f"  {line}" for line in sizes)]
        return "\n".join(lines + self._control)

    def methods(self) -> str:
        what = "Candidate measurements"
        if "target" in self.candidates:
            what = "Pairs of a perturbation and a readout, each with a qualitative outcome,"
        measure = "their expected information gain"
        if self.prediction:
            measure = f"the expected reduction in the variance of {self.prediction}"
        settings = (
            f"{name} {value}" for name, value in self.provenance.conventions.items() if value is not None
        )
        ranked = f"{what} were ranked by {measure}, over {self.samples:,} draws ({'; '.join(settings)})."
        return " ".join([ranked, *self.procedure])

    def headline(self) -> dict[str, Any]:
        counts = {"candidates": len(self.table), "samples": self.samples}
        best = self.table.head(20).reset_index().to_dict("records")
        return counts | {"failed": self.table["failed"].max(), "prediction": self.prediction, "best": best}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"suggestions": self.table}

    def problems(self) -> list[str]:
        table, found = self.table, list(self.cautions)
        if len(lost := table[table["failed"] > 0]):
            found.append(
                f"For {counted(len(lost), 'candidate')}, up to {lost['failed'].max():,} of "
                f"{self.samples:,} draws {NOT_OK}, or gave an undefined value, and are left "
                f"out: {_named(lost)}."
            )
        if "saturated" in table and len(full := table[table["saturated"]]):
            found.append(
                f"{counted(len(full), 'candidate')} would tell more than these draws can resolve, so the "
                f"gain lies between `gain` and `at_most`, and the order is unsure: {_named(full)}. "
                "Use more samples."
            )
        if self.samples < _FEWEST_DRAWS:
            found.append(f"{self.samples} draws are too few to trust these figures or their errors.")
        if table["gain"].max() < 1e-6:
            found.append("The draws agree on every candidate, so none would tell anything.")
        return found

    def plot(self) -> Figure:
        """The best candidates as bars, with their errors."""
        from netuq.plots.suggestions import suggestions_figure

        return suggestions_figure(self._parts(15), self._quantity)

    @property
    def _control(self) -> list[str]:
        background = self.provenance.conventions.get("background") or "the model as given"
        return [f"The control of each is {background}."] if "target" in self.candidates else []

    @property
    def _quantity(self) -> str:
        if self.prediction:
            return f"Share of the variance of {self.prediction} removed"
        return "Expected information gain, in bits"

    def _parts(self, most: int) -> dict[str, pd.DataFrame]:
        """The best of each kind, by label. A time series would hide every single reading."""
        measure = "narrowing" if self.prediction else "gain"
        table = self.table.dropna(subset=measure)
        if "target" in table:
            # Nobody needs to be told to see whether a knockdown lowers its own target.
            if len(others := table[table["target"] != table["readout"]]):
                table = others
            shown = {key: table[key].map(self.labels).fillna(table[key]) for key in ("target", "readout")}
            kinds = {self.provenance.conventions["intervention"].capitalize(): table.assign(**shown)}
        else:
            kinds = {"Time series": table[table["points"] > 1], "Single times": table[table["points"] == 1]}
        tops = {title: part.head(most) for title, part in kinds.items() if len(part)}
        names = {measure: "size", f"{measure}_error": "error"}
        return {title: top.rename(columns=names).set_axis(_labels(top)) for title, top in tops.items()}


def _named(table: pd.DataFrame) -> str:
    more = f"; and {len(table) - 3:,} more" if len(table) > 3 else ""
    return "; ".join(_labels(table.head(3))) + more


def _labels(table: pd.DataFrame) -> list[str]:
    labels = []
    for row in table.to_dict("records"):
        if "target" in row:
            text = f"perturb {row['target']}, read {row['readout']}"
        else:
            when = f"time {row['time']:g}" if row["points"] == 1 else f"{row['points']} times"
            text = f"{row['readout']} at {when}".replace("at time inf", "at the steady state")
            for word, key in (("under", "condition"), ("with", "signal"), ("after", "preequilibration")):
                text += f" {word} {row[key]}" if row.get(key) else ""
        notes = [note for note in ("measured", "saturated") if row.get(note)]
        labels.append(f"{text} ({listed(notes)})" if notes else text)
    return labels

"""What one simulation gives: a time course, or a steady state."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import TIE_REMEDY
from netuq.errors import counted, listed, require_choice
from netuq.files import guard_cell
from netuq.model.base import Model, readout_names
from netuq.model.conditions import Condition
from netuq.model.labels import species_labels
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind, kind_of, owner_of
from netuq.model.perturbations import is_stimulus
from netuq.model.readouts import missing_sentences, parse_readout, readout_name
from netuq.model.signals import Dosing
from netuq.results import Result

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _Simulation(Result):
    model: Model
    condition: Condition
    readouts: tuple[str, ...]
    values: NDArray[np.float64]
    # Whether the outcome hangs on rounding.
    tied: bool

    def _read(self, name: str) -> NDArray[np.float64]:
        """A readout's values. Those of a multi-valued gene are the sum over its levels."""
        if (levels := self.model.levels_of(name)) and self.model.readout(name) not in self.readouts:
            return np.asarray(np.sum([self._read(level) for level in levels], axis=0))
        return self.values[..., self._column(name)]

    def _column(self, name: str) -> int:
        readout = readout_name(self.model, name)
        require_choice("readout of this simulation:", readout, self.readouts)
        return self.readouts.index(readout)

    def problems(self) -> list[str]:
        columns = zip(self.readouts, np.atleast_2d(self.values).T, strict=True)
        undefined = [name for name, values in columns if not np.isfinite(values).all()]
        own = [name for name in undefined if self.model.has_name(name)]
        absent = [name for name in undefined if name not in own and np.isnan(self._read(name)).all()]
        gaps = [name for name in undefined if name not in own + absent]
        sentence = f"The model's own rules give no finite value, at some time, for {listed(own)}."
        sentences = missing_sentences(absent, "in this run") + missing_sentences(gaps, "at some times")
        return [sentence, *sentences] if own else sentences

    def _are_activities(self, readouts: Iterable[str]) -> bool:
        return self.model.kind == "logic" and all(
            self.model.has_name(name) and not self.model.levels_of(name) for name in readouts
        )

    def _conditions_text(self) -> str:
        return f" under {self.condition}" if self.condition else ""

    def _labels(self) -> list[str]:
        labels = species_labels(self.model)
        return [labels.get(readout, readout) for readout in self.readouts]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TimeCourse(_Simulation):
    """`values` has a row for each of `times` and a column for each readout, such as `course["Akt"]`.

    A feature, such as `course["peak(Akt)"]`, is one number for the whole run, which its column repeats.
    """

    times: NDArray[np.float64]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The column `time`, then a column for each readout."""
        import pandas as pd

        return pd.DataFrame(np.column_stack([self.times, self.values]), columns=["time", *self.readouts])

    @cached_property
    def features(self) -> dict[str, float]:
        """The readouts that are one number for the whole run. One that does not exist is NaN."""
        formulas = [at for at, name in enumerate(self.readouts) if "(" in name]
        constant = [at for at in formulas if parse_readout(self.model, self.readouts[at]).is_constant]
        return {self.readouts[at]: float(self.values[0, at]) for at in constant}

    def __getitem__(self, name: str) -> Any:
        if name in self.features:
            return self.features[name]
        return self.times if name == "time" and name not in self.readouts else self._read(name)

    def to_csv(self, stream: TextIO) -> None:
        """Write the table to an open stream, without the wait for pandas."""
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(map(guard_cell, ["time", *self.readouts]))
        writer.writerows(row.tolist() for row in np.column_stack([self.times, self.values]))

    def summary(self) -> str:
        order = np.argsort(-np.ptp(self.values, axis=0), kind="stable")
        moved = [at for at in order if self.readouts[at] not in self.features][:6]
        labels = self._labels()
        ends = listed(f"{labels[at]} {self.values[-1, at]:.4g}" for at in moved)
        lines = [
            f"{self.model.name}: {counted(len(self.readouts), 'readout')} "
            f"at {counted(len(self.times), 'time')} from {self.times[0]:g} to {self.times[-1]:g}."
        ]
        if moved or not self.features:
            lines.append(f"At the end, of those that move most: {ends or 'none'}.")
        return "\n".join(lines + [f"{name}: {text}" for name, text in self._feature_texts().items()])

    def _feature_texts(self) -> dict[str, str]:
        return {name: "none" if np.isnan(value) else f"{value:.5g}" for name, value in self.features.items()}

    def methods(self) -> str:
        return (
            f"Time courses were integrated from the initial state to time {self.times[-1]:g}"
            f"{self._conditions_text()}."
        )

    def headline(self) -> dict[str, Any]:
        final = dict(zip(self.readouts, self.values[-1].tolist(), strict=True))
        facts = {"until": float(self.times[-1]), "points": len(self.times), "final": final, "tied": self.tied}
        return facts | ({"features": self.features} if self.features else {})

    def problems(self) -> list[str]:
        tied = (
            "This course hangs on rounding: a tiny change in a rate would send it elsewhere, so neither a "
            f"balance nor a winner in it is a prediction. To decide it, {TIE_REMEDY}."
        )
        return ([tied] if self.tied else []) + super().problems()

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"time_course": self.table}

    def plot(self, readouts: Iterable[str] | None = None) -> Figure:
        """Some readouts or all against time, below the signals. Many readouts get a heat map too."""
        import pandas as pd

        from netuq.plots.timecourse import levels, time_course

        table = pd.DataFrame(self.values, index=self.times, columns=self._labels())
        curves = [name for name in self.readouts if name not in self.features]
        if readouts is None and self.features and not curves:
            labels = [f"{name}: {text}" for name, text in self._feature_texts().items()]
            bars = pd.Series(list(self.features.values()), index=labels)
            return levels(bars, self.model.name, activities=False)
        shown = curves if readouts is None else readout_names(readouts)
        table = table.iloc[:, [self._column(name) for name in shown]]
        first, last = self.times[[0, -1]]
        signals = {}
        for name, signal in self.model.with_numbers(self.condition).signals.items():
            stops = np.array([stop for stop in signal.stops(last) if stop > first])
            times = np.union1d(np.linspace(first, last, 400), np.append(np.nextafter(stops, 0), stops))
            signals[_driven(self.model, name)] = pd.Series(signal(times), index=times)
        return time_course(table, signals, self.model.name, activities=self._are_activities(shown))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SteadyState(_Simulation):
    """The value of each readout where the model comes to rest. `state["Akt"]` is one of them.

    It is not `stable` if the smallest push would carry the model away, as from the saddle of a toggle switch.
    """

    stable: bool

    @cached_property
    def table(self) -> pd.DataFrame:
        """The column `value`, with a row for each readout."""
        import pandas as pd

        return pd.DataFrame({"value": self.values}, index=pd.Index(self.readouts, name="species"))

    def __getitem__(self, name: str) -> float:
        return float(self._read(name))

    def summary(self) -> str:
        values = listed(
            (f"{name} {value:.4g}" for name, value in zip(self._labels(), self.values, strict=True)), 12
        )
        return f"{self.model.name} settles at {'a stable' if self.stable else 'an unstable'} state: {values}."

    def methods(self) -> str:
        return f"The steady state was found by integration from the initial state{self._conditions_text()}."

    def headline(self) -> dict[str, Any]:
        return {"stable": self.stable, "values": dict(zip(self.readouts, self.values.tolist(), strict=True))}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"steady_state": self.table}

    def problems(self) -> list[str]:
        unstable = (
            "This steady state is unstable: the model rests there only because it starts exactly in balance. "
            "Change an initial value a little to see where it goes."
        )
        tied = (
            "This steady state is unstable: the model starts in a balance that a tiny change in a rate would "
            f"tip, so its outcome hangs on rounding. To see where it goes, {TIE_REMEDY}."
        )
        return ([] if self.stable else [tied if self.tied else unstable]) + super().problems()

    def plot(self) -> Figure:
        """A bar for each readout."""
        import pandas as pd

        from netuq.plots.timecourse import levels

        title = f"{self.model.name}: {'' if self.stable else 'unstable '}steady state"
        return levels(
            pd.Series(self.values, index=self._labels()),
            title,
            activities=self._are_activities(self.readouts),
        )


def _driven(model: Model, name: str) -> str:
    """What a signal is called in a figure: the species that it clamps or whose input it is, if any."""
    if kind_of(name) == Dosing.KIND:
        return f"{owner_of(name)} given"
    parameter = model.parameter(name)
    if isinstance(model, LogicNetwork) and is_stimulus(model, parameter) and parameter.kind == Kind.W:
        return Kind.W.of(model.species_of(parameter))
    return owner_of(name) if parameter.kind == Kind.CLAMP else name

"""`dose_response`: readouts over a range of one input or parameter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from netuq import limits
from netuq.analysis import Option, analysis
from netuq.engines.job import NOT_OK
from netuq.errors import InputError, counted, require_choice, require_count
from netuq.model.base import Model, require_model
from netuq.model.conditions import Condition
from netuq.model.parameters import DRUG_KINDS, Kind, Names, Parameter, Range, name_list, split_name
from netuq.model.perturbations import Perturbation
from netuq.model.readouts import readout_name
from netuq.options import LongAnalysis, ModelInput
from netuq.runtime.blocks import Arrays
from netuq.screens.estimates import Estimate, Floats
from netuq.screens.hysteresis import Sweeps, sweeping, swept
from netuq.screens.results import ScreenResult
from netuq.screens.screen import Reference, Screen, ScreenOptions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MOST_CURVES = 12
_LISTED_DOSES = 6
# A curve that falls back by less than this share of its largest change still counts as one-way.
_RIPPLE = 1e-3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DoseResponse(ScreenResult):
    """Dose-response curves. The estimates have a row per dose and a column per readout."""

    parameter: str
    doses: Floats
    log: bool
    level: Estimate
    change: Estimate
    hysteresis: Sweeps | None = None

    @property
    def sweeps(self) -> pd.DataFrame:
        """A row per dose and readout: the level on the way `up` and `down`, and `share_apart`."""
        return self._swept.table()

    @property
    def switches(self) -> pd.DataFrame:
        """The doses at which each readout with hysteresis flips, on the way up and on the way down."""
        return self._swept.switches()

    @property
    def _swept(self) -> Sweeps:
        if self.hysteresis is None:
            raise InputError("The doses were not swept up and down. Give hysteresis=True.")
        return self.hysteresis

    @property
    def run_names(self) -> list[str]:
        return [f"dose {dose:g}" for dose in self.doses]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The levels, with a row per dose and a column per readout."""
        import pandas as pd

        doses = pd.Index(self.doses, name="dose")
        return self._stacked(lambda part: pd.DataFrame(part.level.mean, doses, list(self.readouts)))

    @cached_property
    def entries(self) -> pd.DataFrame:
        """A row per dose and readout: the level, and the change from the lowest dose."""
        import pandas as pd

        levels = self.level.columns("level", sampled=self.sampled, signed=False)
        index = self._index(pd.Index(self.doses, name="dose"))
        return pd.DataFrame(levels | self.change.columns("change", sampled=self.sampled), index)

    @cached_property
    def responses(self) -> pd.DataFrame:
        """Readouts, ranked by their largest change, with the shape of the mean curve.

        `half_dose` is where the curve, joined by straight lines, first reaches half of that change.
        """
        return self._stacked(DoseResponse._responses)

    def _responses(self) -> pd.DataFrame:
        import pandas as pd

        rows = [self._response(at) for at in range(len(self.readouts))]
        columns = ["shape", "largest_change", "at_dose", "half_dose"]
        table = pd.DataFrame(rows, pd.Index(self.readouts, name="readout"), columns)
        return table.sort_values("largest_change", key=abs, ascending=False, kind="stable")

    def summary(self) -> str:
        span = f"{len(self.doses):,} doses of {self.parameter} from {self.doses[0]:g} to {self.doses[-1]:g}"
        if self._several or not self._has_reference:
            return self._overview(f"{span}, on {self._scope}.")
        responding = self._responding()
        lines = [
            f"{span}, on {self._scope}.",
            f"{len(responding):,} of them respond {self._noise_text}{':' if len(responding) else '.'}",
        ]
        for row in responding.head(5).itertuples():
            at = np.searchsorted(self.doses, row.at_dose), self.readouts.index(row.Index)
            half = "" if np.isnan(row.half_dose) else f", half of it at {row.half_dose:.3g}"
            lines.append(f"  {row.Index}: {self._entry(self.change, at)} at dose {row.at_dose:g}{half}")
        return "\n".join(lines + (self.hysteresis.sentences() if self.hysteresis else []))

    def finding(self) -> str:
        if self._several or not self._has_reference:
            return self.summary()
        responding = self._responding()
        lines = [
            f"{len(responding):,} of {counted(len(self.readouts), 'readout')} respond to {self.parameter}."
        ]
        for row in responding.head(3).itertuples():
            half = (
                ""
                if np.isnan(row.half_dose)
                else f", and makes half of that change by dose {row.half_dose:.3g}"
            )
            name = self._labels.get(row.Index, row.Index)
            lines.append(f"  {name} changes by up to {row.largest_change:+.3g}{half}")
        return "\n".join(lines + (self.hysteresis.sentences() if self.hysteresis else []))

    def methods(self) -> str:
        doses = ", ".join(f"{dose:g}" for dose in self.doses)
        if len(self.doses) > _LISTED_DOSES:
            scale = np.log(self.doses) if self.log else self.doses
            if np.allclose(np.diff(scale), scale[1] - scale[0], atol=0):
                spacing = "logarithmically" if self.log else "evenly"
                span = f"from {self.doses[0]:g} to {self.doses[-1]:g}"
                doses = f"{len(self.doses):,} {spacing} spaced values {span}"
        sweep = " The doses were also swept up and then down, each starting where the one before ended."
        return (
            f"We set {self.parameter} to {doses}, and compared each readout with its level at the lowest "
            f"dose. {self._protocol_text}{sweep if self.hysteresis else ''}"
        )

    def problems(self) -> list[str]:
        problems = super().problems()
        if self.hysteresis and self.hysteresis.undetermined:
            problems.append(
                f"{self.hysteresis.undetermined:,} runs of the sweeps {NOT_OK}, or came after one that did. "
                "They are left out. Where the model oscillates, give `until` or a narrower range of doses."
            )
        return problems

    def headline(self) -> dict[str, Any]:
        top = self._headlines(lambda part: {"most_responsive": part._responding().head(5).to_dict("index")})
        if self.hysteresis:
            top["switches"] = self.switches.reset_index().to_dict("records")
        return {"parameter": self.parameter, "doses": self.doses.tolist()} | super().headline() | top

    def tables(self) -> dict[str, pd.DataFrame]:
        sweeps = {"sweeps": self.sweeps, "switches": self.switches} if self.hysteresis else {}
        return sweeps | {"levels": self.table, "responses": self.responses, "entries": self.entries}

    def plot(self, readouts: Names | None = None) -> Figure:
        """A curve for each of these readouts, or for the twelve that respond most."""
        from netuq.plots.screens import curves_figure, family_figure

        title = f"Dose response of {self.model.name}"
        if readouts is not None:
            names = [readout_name(self.model, name) for name in name_list("readouts", readouts)]
        elif len(names := list(self.readouts)) > _MOST_CURVES:
            ranked = self.responses["largest_change"].abs().sort_values(ascending=False, kind="stable")
            names = list(ranked.index.get_level_values("readout").unique()[:_MOST_CURVES])
            title += f": the {_MOST_CURVES} of {len(self.readouts):,} readouts that respond most"
        for name in names:
            require_choice("readout of this screen", name, self.readouts)
        labels, interval = self._labels, self.provenance.conventions["interval"]
        title += f". {self._subtitle}"
        if self._several:
            parts = {self.readings.label(reading): part.entries for reading, part in self._by_reading.items()}
            panels = {
                labels.get(name, name): {
                    label: entries.xs(name, level="readout").filter(like="level")
                    for label, entries in parts.items()
                }
                for name in names
            }
            return family_figure(panels, title, self.parameter, "Level", log=self.log)
        entries = self.sweeps if self.hysteresis else self.at().entries
        curves = [(labels.get(name, name), entries.xs(name, level="readout")) for name in names]
        return curves_figure(
            curves, self.parameter, title, log=self.log, interval=None if self.hysteresis else interval
        )

    def _responding(self) -> pd.DataFrame:
        """The readouts of a single reading that respond, the model's outputs first."""
        responses, outputs = self._responses(), [self.readouts[at] for at in self._outputs]
        moving = responses[~responses["shape"].isin(["flat", "undetermined"])]
        return moving.sort_index(key=lambda names: ~names.isin(outputs), kind="stable")

    def _brief(self) -> str:
        for row in self._responding().head(1).itertuples():
            return f"{row.Index} changes by {row.largest_change:+.3g} at dose {row.at_dose:g}"
        return "no readout responds"

    def _response(self, readout: int) -> tuple[str, float, float, float]:
        change = self.change.mean[:, readout]
        if np.isnan(change[1:]).all():
            return "undetermined", np.nan, np.nan, np.nan
        peak = int(np.nanargmax(np.abs(change)))
        if not self.change.sign_probability[peak, readout] > 0:
            return "flat", change[peak], np.nan, np.nan
        share = change / change[peak]
        monotonic = (np.diff(share[~np.isnan(share)]) > -_RIPPLE).all()
        after = int(np.argmax(share >= 0.5))
        step = (0.5 - share[after - 1]) / (share[after] - share[after - 1])
        below, above = self.doses[after - 1 : after + 1]
        half = below * (above / below) ** step if self.log else below + step * (above - below)
        shape = ("rises" if change[peak] > 0 else "falls") if monotonic else "turns"
        return shape, change[peak], self.doses[peak], half


@dataclass
class DoseResponseAnalysis(ScreenOptions, LongAnalysis[DoseResponse]):
    """Read the model over a range of one input or parameter.

    Each readout has a level at each dose, and a change from the lowest dose. A species' name stands for the
    weight of its input reaction, or else for the value at which it is clamped. In a logic network, a weight,
    ymax, y0, clamp or drug runs from 0 to 1 by default.
    """

    model: ModelInput
    parameter: Annotated[str, Option("An input or a parameter, as in 'w(Stretch)'.")]
    _: KW_ONLY
    doses: Annotated[Sequence[float] | None, Option("The doses, in place of a range.", flag="--dose")] = None
    low: Annotated[float | None, Option("The lowest dose of a range.")] = None
    high: Annotated[float | None, Option("The highest dose of a range.")] = None
    points: Annotated[int | None, Option("How many doses the range has. Default: 21.")] = None
    log: Annotated[bool, Option("Spread the doses on a log scale.")] = False
    hysteresis: Annotated[
        bool, Option("Also sweep the doses up and then down, to show where a switch flips.")
    ] = False

    def prepare(self) -> Callable[[], DoseResponse]:
        model, name = self.model, str(self.parameter).strip()
        require_model(model)
        members = [name]
        # A name that the model lacks may belong to a signal, which a posterior can bring.
        with suppress(InputError):
            members = _dosed(model, name)[1]
        screen = Screen(model, self, self.running, members)
        dosed = screen.own.get(name) or _dosed(model, name)[0]
        if self.doses is None:
            doses = _spread(dosed, model.kind == "logic", self.low, self.high, self.points, self.log)
        elif (self.low, self.high, self.points) != (None, None, None):
            raise InputError("Give the doses, or `low`, `high` and `points`, but not both.")
        else:
            doses = _given(self.doses, self.log)
        screen.require_room(len(doses))
        spelled = Condition.of if name in screen.own else model.resolve
        perturbations = [Perturbation(spelled({dosed.name: dose})) for dose in doses.tolist()]
        screen.prepare(perturbations)
        sweep = None
        if self.hysteresis:
            sweep = partial(swept, sweeping(screen.runs, perturbations), doses, self.running)
        return partial(_dose_response, screen, perturbations, dosed.name, doses, self.log, sweep)


dose_response = analysis(DoseResponseAnalysis, "dose_response")


def _dosed(model: Model, name: str) -> tuple[Parameter, list[str]]:
    """What is dosed, and the parameters that this sets, of which a gene has one per level."""
    kind, owner = (None if name in model.species_ids else split_name(name)) or ("", name)
    levels = model.levels_of(owner)
    members = [
        model.parameter(f"{kind}({each})" if levels else name) if kind else model.signal_target(each)
        for each in levels or (owner,)
    ]
    dosed = members[0]
    if levels and dosed.kind in (Kind.W, Kind.Y0, Kind.CLAMP):
        dosed = replace(dosed, value=len(levels), range=Range(0, len(levels)))
    # w(Stretch) says more than w(r1).
    if levels or dosed.kind == Kind.W:
        dosed = replace(dosed, name=f"{dosed.kind}({owner})")
    return dosed, [member.name for member in members]


def _dose_response(
    screen: Screen,
    perturbations: list[Perturbation],
    parameter: str,
    doses: Floats,
    log: bool,
    sweep: Callable[[], Sweeps] | None,
) -> DoseResponse:
    lowest = screen.reference()
    summarise = partial(_summarise, lowest)
    parts = [summarise(lowest.levels[None], slice(1)), *screen.summaries(perturbations[1:], summarise)]
    return DoseResponse(
        **screen.record(),
        parameter=parameter,
        doses=doses,
        log=log,
        level=Estimate.joined(part["level"] for part in parts),
        change=Estimate.joined(part["change"] for part in parts),
        hysteresis=sweep() if sweep else None,
    )


def _summarise(lowest: Reference, levels: Floats, _place: slice) -> Arrays:
    return {"level": lowest.estimate(levels), "change": lowest.estimate(levels - lowest.levels)}


def _given(doses: Sequence[float], log: bool) -> Floats:
    try:
        values = np.unique(np.asarray(doses, dtype=float))
    except (TypeError, ValueError):
        raise InputError("The doses must be a list of numbers, such as [0, 0.5, 1].") from None
    if len(values) < 2 or (log and values[0] <= 0):
        raise InputError(f"A curve needs at least two different doses{', all above 0' if log else ''}.")
    return values


def _spread(
    dosed: Parameter, logic: bool, low: float | None, high: float | None, points: int | None, log: bool
) -> Floats:
    points = 21 if points is None else points
    require_count("points", points, least=2)
    limits.require_within("The number of doses", points, limits.SCREENED)
    if high is None and logic and dosed.kind in (Kind.W, Kind.YMAX, Kind.Y0, Kind.CLAMP, *DRUG_KINDS):
        high = dosed.value if dosed.value > 1 else 1.0
    if high is None or (low is None and dosed.range.open):
        raise InputError(f"{dosed.name} has no natural range. Give `low` and `high`, or the doses.")
    low = (high / 1000 if log else 0.0) if low is None else low
    for end in (low, high):
        dosed.range.require(dosed.name, end)
    if low >= high or (log and low <= 0):
        raise InputError(
            f"`low` must lie below `high`{' and above 0' if log else ''}, but they are {low:g} and {high:g}."
        )
    spread = np.geomspace(low, high, points) if log else np.linspace(low, high, points)
    # Rounded, so that a table can be looked up at 0.15.
    return np.array([float(f"{dose:.15g}") for dose in spread])

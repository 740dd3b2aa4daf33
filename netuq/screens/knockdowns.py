"""`knockdowns`: the change in every readout when each species in turn is knocked down."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import analysis
from netuq.errors import counted, require_count
from netuq.model.perturbations import Perturbation
from netuq.options import LongAnalysis, ModelInput
from netuq.runtime.blocks import Arrays
from netuq.screens.estimates import Estimate, Floats
from netuq.screens.screen import SURE, Reference, Screen, ScreenOptions, ScreenResult
from netuq.screens.targets import Intervention, Targeting
from netuq.validation.conventions import NOISE

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Knockdowns(ScreenResult):
    """A knockdown screen. The arrays of `change` have a row per target; the tables have one per readout."""

    targets: tuple[str, ...]
    method: str
    control: Estimate
    change: Estimate
    by_target: Estimate
    by_readout: Estimate

    @property
    def run_names(self) -> list[str]:
        return ["the control", *self.targets]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Knockdown minus control, with a row per readout and a column per target."""
        return self._matrix(self.change.mean)

    @property
    def low(self) -> pd.DataFrame:
        """The lower end of each entry's interval."""
        return self._matrix(self.change.low)

    @property
    def high(self) -> pd.DataFrame:
        """The upper end of each entry's interval."""
        return self._matrix(self.change.high)

    @property
    def sign_probability(self) -> pd.DataFrame:
        """The share of samples in which each entry has the sign of its mean, beyond the solver's noise."""
        return self._matrix(self.change.sign_probability)

    @cached_property
    def entries(self) -> pd.DataFrame:
        """A row per target and readout, for sorting and filtering."""
        import pandas as pd

        index = pd.MultiIndex.from_product([self.targets, self.readouts], names=["target", "readout"])
        return pd.DataFrame(self.change.columns("change", sampled=self.sampled), index)

    @cached_property
    def influence(self) -> pd.DataFrame:
        """Targets, ranked by the sum of their absolute changes to the readouts other than themselves."""
        lost = self.tally[1:, 1:].sum(axis=1)
        return self._ranking("influence", self.by_target, "target", self.targets, runs_not_ok=lost)

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """Readouts, ranked by the sum of their absolute changes under the other targets whose runs are OK."""
        return self._ranking(
            "sensitivity", self.by_readout, "readout", self.readouts, control=self.control.mean
        )

    def summary(self) -> str:
        lines = [f"{self._title} of {counted(len(self.targets), 'target')}, on {self._scope}."]
        for title, top in (("influential", self._leaders(0)), ("sensitive", self._leaders(1))):
            if top:
                sizes = (f"{self._labels.get(name, name)} ({size:.3g})" for name, size in top.items())
                lines.append(f"Most {title}: {', '.join(sizes)}.")
        signed, size = self.change.sign_probability, self.change.mean.size
        moved, sure = np.count_nonzero(signed > 0), np.count_nonzero(signed >= SURE)
        holding = f", and {sure:,} keep their sign in at least {SURE:.0%} of samples" if self.sampled else ""
        lines.append(f"{moved:,} of {size:,} entries change{holding}.")
        if np.all(np.abs(self.control.mean) <= NOISE) and not moved:
            lines.append("Every readout is 0 in the control. Switch an input on, with `background` or --set.")
        return "\n".join(lines)

    def finding(self) -> str:
        influential, sensitive = (
            [self._labels.get(name, name) for name in self._leaders(axis)][:3] for axis in (0, 1)
        )
        if not (influential and sensitive):
            return self.summary()
        return (
            f"{self._title} of {counted(len(self.targets), 'target')}, on {self._scope}.\n"
            f"  The targets that change the readouts most: {', '.join(influential)}\n"
            f"  The readouts that change most: {', '.join(sensitive)}"
        )

    def methods(self) -> str:
        return (
            f"We perturbed {counted(len(self.targets), 'target')}, one at a time, and compared each readout "
            f"with its control. {self.method} {self._protocol_text}"
        )

    def headline(self) -> dict[str, Any]:
        leaders = {"most_influential": self._leaders(0), "most_sensitive": self._leaders(1)}
        return {"targets": len(self.targets)} | super().headline() | leaders

    def tables(self) -> dict[str, pd.DataFrame]:
        spread = ("low", "high", "sign_probability") if self.sampled else ()
        return {"changes": self.table} | {
            name: getattr(self, name) for name in (*spread, "influence", "sensitivity")
        }

    def plot(self, *, most: int = 120) -> Figure:
        """The heat map. Past `most` targets or readouts, it shows the `most` / 2 that rank highest."""
        from netuq.plots.screens import heat_map, leading

        require_count("most", most, least=2)
        columns = leading(self.by_target.mean, most)
        rows = leading(np.nansum(np.abs(self.change.mean[columns]), axis=0), most)
        cut = [
            f"the {len(shown)} most {word} of {len(all_):,} {noun}"
            for shown, all_, word, noun in (
                (columns, self.targets, "influential", "targets"),
                (rows, self.readouts, "affected", "readouts"),
            )
            if len(shown) < len(all_)
        ]
        labels = self._labels
        return heat_map(
            self.table.iloc[rows, columns].rename(index=labels, columns=labels),
            self.change.sign_probability[np.ix_(columns, rows)].T if self.sampled else None,
            sure=SURE,
            title=f"{self._title} screen of {self.model.name}" + (f"\n{' and '.join(cut)}" if cut else ""),
            quantity=f"{'Mean change' if self.sampled else 'Change'} from control",
        )

    def figures(self) -> dict[str, Figure]:
        from netuq.plots.screens import rankings_figure

        rankings = (table.rename(index=self._labels) for table in (self.influence, self.sensitivity))
        return {"heat_map": self.plot(), "rankings": rankings_figure(*rankings)}

    @property
    def _title(self) -> str:
        return str(self.provenance.conventions["intervention"]).capitalize()

    def _leaders(self, axis: int) -> dict[str, float]:
        names, estimate = ((self.targets, self.by_target), (self.readouts, self.by_readout))[axis]
        order = np.argsort(-estimate.mean, kind="stable")[:5]
        return {names[at]: float(estimate.mean[at]) for at in order if estimate.sign_probability[at] > 0}

    def _matrix(self, values: Floats) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(
            values.T, pd.Index(self.readouts, name="readout"), pd.Index(self.targets, name="target")
        )

    def _ranking(
        self, name: str, estimate: Estimate, of: str, names: tuple[str, ...], **more: NDArray[Any]
    ) -> pd.DataFrame:
        import pandas as pd

        columns = estimate.columns(name, sampled=self.sampled, signed=False) | more
        return pd.DataFrame(columns, pd.Index(names, name=of)).sort_values(
            name, ascending=False, kind="stable"
        )


@dataclass
class KnockdownAnalysis(Targeting, ScreenOptions, LongAnalysis[Knockdowns]):
    """Knock down each species in turn.

    The table holds knockdown minus control, with a row per readout and a column per target. Where parameters
    are varied it holds means, and the other tables hold their intervals and the probabilities of their signs.
    """

    model: ModelInput

    def prepare(self) -> Callable[[], Knockdowns]:
        screen = Screen(self.model, self, self.running)
        intervention = screen.intervention(self)
        chosen = intervention.on(self.targets)
        screen.require_room(len(chosen))
        screen.prepare([Perturbation(), *chosen.values()])
        return partial(_knockdowns, screen, intervention, chosen)


knockdowns = analysis(KnockdownAnalysis, "knockdowns")


def _knockdowns(screen: Screen, intervention: Intervention, chosen: dict[str, Perturbation]) -> Knockdowns:
    control = screen.reference()
    row_of = {name: at for at, name in enumerate(screen.readouts)}
    summarise = partial(_summarise, control, [row_of.get(target) for target in chosen])
    parts, totals = [], np.zeros_like(control.levels)
    determined = np.zeros(control.levels.shape[1], dtype=bool)
    for part in screen.summaries(list(chosen.values()), summarise):
        totals += part.pop("totals")
        determined |= part.pop("determined")
        parts.append(part)
    return Knockdowns(
        **screen.record(intervention=intervention.name),
        targets=tuple(chosen),
        method=intervention.method,
        control=Estimate(*control.estimate(control.levels)),
        change=Estimate.joined(part["change"] for part in parts),
        by_target=Estimate.joined(part["influence"] for part in parts),
        by_readout=Estimate.of(np.where(determined, totals, np.nan), screen.interval, 0.0),
    )


def _summarise(control: Reference, own_rows: list[int | None], levels: Floats, place: slice) -> Arrays:
    changes = np.subtract(levels, control.levels, out=levels)
    change = control.estimate(changes)
    sizes = np.abs(changes, out=changes)
    # Multiplying by 0 keeps the NaN of a run that is not OK.
    sizes *= sizes > control.noise
    for size, own in zip(sizes, own_rows[place], strict=True):
        if own is not None:
            size[own] *= 0
    influence = sizes.sum(axis=1)
    known = ~np.isnan(influence)
    return {
        "change": change,
        "influence": np.stack(Estimate.of(influence, control.interval, 0.0)),
        "totals": sizes.sum(axis=0, where=known[:, None]),
        "determined": known.any(axis=0),
    }

"""`knockdowns`: the change in every readout when each species in turn is knocked down."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import analysis
from netuq.errors import counted, listed, require_count
from netuq.model.perturbations import Perturbation
from netuq.options import LongAnalysis, ModelInput
from netuq.runtime.blocks import Arrays
from netuq.screens.estimates import Estimate, Floats
from netuq.screens.results import SURE, ScreenResult
from netuq.screens.screen import Reference, Screen, ScreenOptions
from netuq.screens.targets import Intervention, Targeting, are_one
from netuq.validation.conventions import NOISE

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# A change in a logic network that a validation would count.
_LARGE = 0.05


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

        index = self._index(pd.Index(self.targets, name="target"))
        return pd.DataFrame(self.change.columns("change", sampled=self.sampled), index)

    @cached_property
    def influence(self) -> pd.DataFrame:
        """Targets, ranked by the sum of their absolute changes to the readouts other than themselves."""
        return self._stacked(
            lambda part: part._ranking(
                "influence",
                part.by_target,
                "target",
                part.targets,
                runs_not_ok=part.tally[1:, 1:].sum(axis=1),
            )
        )

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """Readouts, ranked by the sum of their absolute changes under the other targets whose runs are OK."""
        return self._stacked(
            lambda part: part._ranking(
                "sensitivity", part.by_readout, "readout", part.readouts, control=part.control.mean
            )
        )

    def summary(self) -> str:
        if self._several or not self._has_reference:
            return self._overview(self._opening)
        lines = [self._opening, *(f"  {line}" for line in self._output_lines(5))]
        for title, top in (("influential", self._leaders(0)), ("sensitive", self._leaders(1))):
            if top:
                sizes = (f"{self._labels.get(name, name)} ({size:.3g})" for name, size in top.items())
                lines.append(f"Most {title}: {', '.join(sizes)}.")
        if unranked := list(compress(self.targets, np.isnan(self.by_target.mean))):
            names = listed(self._labels.get(name, name) for name in unranked)
            lines.append(f"Not ranked, as a run or a readout gave no result: {names}.")
        signed, size = self.change.sign_probability, np.count_nonzero(~np.isnan(self.change.mean))
        known = "known " if size < signed.size else ""
        moved, sure = np.count_nonzero(signed > 0), np.count_nonzero(signed >= SURE)
        holding = f"; {sure:,} keep their sign in at least {SURE:.0%} of samples" if self.sampled else ""
        large = np.count_nonzero(np.abs(self.change.mean) > _LARGE)
        more = f", and {large:,} by more than {_LARGE:g}" if self.model.kind == "logic" else ""
        lines.append(f"{moved:,} of {size:,} {known}entries change {self._noise_text}{more}{holding}.")
        if np.all(np.abs(self.control.mean) <= NOISE) and not moved:
            lines.append("Every readout is 0 in the control. Switch an input on, with `background` or --set.")
        return "\n".join(lines)

    def finding(self) -> str:
        if self._several or not (leaders := list(self._leaders(0))[:3]):
            return self.summary()
        influential = ", ".join(self._labels.get(name, name) for name in leaders)
        lines = [*self._output_lines(3), f"The targets that change the readouts most: {influential}"]
        return "\n  ".join([self._opening, *lines])

    def methods(self) -> str:
        return (
            f"We perturbed {counted(len(self.targets), 'target')}, one at a time, and compared each readout "
            f"with its control. {self.method} {self._protocol_text}"
        )

    def headline(self) -> dict[str, Any]:
        leaders = self._headlines(
            lambda part: {"most_influential": part._leaders(0), "most_sensitive": part._leaders(1)}
        )
        return {"targets": len(self.targets)} | super().headline() | leaders

    def tables(self) -> dict[str, pd.DataFrame]:
        spread = ("low", "high", "sign_probability") if self.sampled else ()
        return {"changes": self.table} | {
            name: getattr(self, name) for name in (*spread, "influence", "sensitivity")
        }

    def plot(self, readout: str | None = None, *, most: int = 120, fold: bool = True) -> Figure:
        """The heat map. Past `most` targets or readouts that move, it shows the `most` / 2 strongest.

        Across several contexts or times it shows one `readout`: by default the output that moves most.
        """
        import pandas as pd

        from netuq.plots.heat_maps import heat_map

        require_count("most", most, least=2)
        targets = pd.Index([self._labels.get(name, name) for name in self.targets], name="target")
        mean, probability = map(self._by_readout, (self.change.mean, self.change.sign_probability))
        if self._several or readout is not None:
            others = np.where(self._own[:, None], 0, mean)
            at = self._leading(others)[0] if readout is None else self._column(readout)
            kind = " and ".join(self.readings.levels) or "context"
            rows = pd.Index(list(map(self.readings.label, self.readings.each)), name=kind)
            mean, probability, quantity = mean[..., at], probability[..., at], f"Change in {self._label(at)}"
            own = self._own[:, [at]].repeat(len(rows), axis=1)
        else:
            rows = pd.Index(list(map(self._label, range(len(self.readouts)))), name="readout")
            mean, probability, quantity, own = mean[:, 0], probability[:, 0], "Change from control", self._own
        return heat_map(
            pd.DataFrame(mean.T, rows, targets),
            probability.T if self.sampled else None,
            sure=SURE,
            title=f"{self._title} screen of {self.model.name}\n{self._subtitle}",
            quantity=quantity,
            most=most,
            fold=(fold and rows.name == "readout", fold),
            clustered=(len(self.readings.times) == 1, True),
            own=own.T,
        )

    def figures(self) -> dict[str, Figure]:
        from netuq.plots.screens import rankings_figure

        if self._several:
            return {"heat_map": self.plot()}
        rankings = (table.rename(index=self._labels) for table in (self.influence, self.sensitivity))
        return {"heat_map": self.plot(), "rankings": rankings_figure(*rankings)}

    @property
    def _title(self) -> str:
        return str(self.provenance.conventions["intervention"]).capitalize()

    @property
    def _opening(self) -> str:
        return f"{self._title} of {counted(len(self.targets), 'target')}, on {self._scope}."

    @cached_property
    def _own(self) -> NDArray[np.bool_]:
        return are_one(self.model, self.targets, self.readouts)

    def _brief(self) -> str:
        return next(iter(self._output_lines(1)), "no output changes")

    def _output_lines(self, most: int) -> list[str]:
        """The outputs that move most, each with the targets that lower it and raise it most."""
        changes, lines = np.where(self._own | ~(self.change.sign_probability > 0), 0, self.change.mean), []
        for at in self._leading(changes)[:most]:
            moves = []
            for verb, sign in (("falls", -1), ("rises", 1)):
                # Of targets that are equal but for rounding, the first is named.
                sizes = sign * changes[:, at]
                target = int(np.argmax(sizes >= 0.99999 * sizes.max()))
                if sign * changes[target, at] > 0:
                    name = self._labels.get(self.targets[target], self.targets[target])
                    moves.append(f"{verb} most with {name} ({changes[target, at]:+.3g})")
            if moves:
                lines.append(f"{self._label(at)}, at {self.control.mean[at]:.3g}, {' and '.join(moves)}")
        return lines

    def _leaders(self, axis: int) -> dict[str, float]:
        names, estimate = ((self.targets, self.by_target), (self.readouts, self.by_readout))[axis]
        order = np.argsort(-estimate.mean, kind="stable")[:5]
        return {names[at]: float(estimate.mean[at]) for at in order if estimate.sign_probability[at] > 0}

    def _matrix(self, values: Floats) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(values.T, self._index(), pd.Index(self.targets, name="target"))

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
    summarise = partial(_summarise, control, are_one(screen.model, list(chosen), screen.readouts))
    parts, totals = [], np.zeros_like(control.levels)
    determined = np.zeros(control.levels.shape, dtype=bool)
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
        by_target=Estimate(*(by.T.ravel() for by in Estimate.joined(part["influence"] for part in parts))),
        by_readout=Estimate.of(np.where(determined, totals, np.nan), screen.interval, 0.0),
    )


def _summarise(control: Reference, own: NDArray[np.bool_], levels: Floats, place: slice) -> Arrays:
    readouts = own.shape[1]
    changes = np.subtract(levels, control.levels, out=levels)
    change = control.estimate(changes)
    sizes = np.abs(changes, out=changes)
    # Multiplying by 0 keeps the NaN of a run that is not OK.
    sizes *= sizes > control.noise
    sizes = sizes.reshape(len(sizes), -1, readouts, sizes.shape[-1])
    for target, readout in np.argwhere(own[place]):
        sizes[target, :, readout] *= 0
    influence = sizes.sum(axis=2)
    known = ~np.isnan(influence)
    return {
        "change": change,
        "influence": np.stack(Estimate.of(influence, control.interval, 0.0)),
        "totals": sizes.sum(axis=0, where=known[:, :, None]).reshape(control.levels.shape),
        "determined": known.any(axis=0).repeat(readouts, axis=0),
    }

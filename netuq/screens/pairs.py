"""`knockdown_pairs`: two knockdowns at once, and how far they differ from the sum of each alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Option, analysis
from netuq.errors import InputError, counted, require_choice, require_count
from netuq.model.parameters import Names
from netuq.model.perturbations import Perturbation
from netuq.options import LongAnalysis, ModelInput
from netuq.runtime.blocks import Arrays
from netuq.screens.estimates import Estimate, Floats
from netuq.screens.screen import SURE, Reference, Screen, ScreenOptions, ScreenResult
from netuq.screens.targets import Intervention, Targeting

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

KINDS = ("additive", "synergy", "antagonism", "undetermined")
_TITLES = {"synergy": "Strongest synergies", "antagonism": "Strongest antagonisms"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KnockdownPairs(ScreenResult):
    """A screen of pairs. Each row of `pairs` holds two positions in `targets`.

    The estimates have a column per readout, and a row per target (`alone`) or per pair.
    """

    targets: tuple[str, ...]
    method: str
    pairs: NDArray[np.int_]
    alone: Estimate
    change: Estimate
    interaction: Estimate

    @property
    def run_names(self) -> list[str]:
        return ["the control", *self.targets, *map(self._pair_name, range(len(self.pairs)))]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per pair and readout: the change under each target and under both, and the interaction."""
        import pandas as pd

        codes = [
            *self.pairs.repeat(len(self.readouts), axis=0).T,
            np.tile(range(len(self.readouts)), len(self.pairs)),
        ]
        index = pd.MultiIndex(
            [self.targets, self.targets, self.readouts], codes, names=["first", "second", "readout"]
        )
        estimates = {
            "first_alone": self.alone.at(self.pairs[:, 0]),
            "second_alone": self.alone.at(self.pairs[:, 1]),
            "change": self.change,
            "interaction": self.interaction,
        }
        columns = (estimate.columns(name, sampled=self.sampled) for name, estimate in estimates.items())
        return pd.DataFrame(
            {name: values for some in columns for name, values in some.items()}, index
        ).assign(kind=pd.Categorical.from_codes(self._kinds.ravel(), KINDS))

    def matrix(self, readout: str, *, of: str = "interaction") -> pd.DataFrame:
        """The mean `interaction` or `change` of one readout, target by target. A pair not screened is NaN."""
        import pandas as pd

        require_choice("quantity", of, ("interaction", "change"))
        names = pd.Index(self.targets, name="target")
        return pd.DataFrame(self._square(getattr(self, of).mean[:, self._column(readout)]), names, names)

    def summary(self) -> str:
        lines = [f"{counted(len(self.pairs), 'pair')} of {len(self.targets):,} targets, on {self._scope}."]
        for kind, title in _TITLES.items():
            top = self._strongest(kind)
            lines.append(f"{title}:" if top else f"{title}: none.")
            lines += [
                f"  {self._pair_name(pair)} on {self.readouts[at]}: "
                f"change {self.change.mean[pair, at]:+.3g}, "
                f"interaction {self._entry(self.interaction, (pair, at))}"
                for pair, at in top
            ]
        return "\n".join(lines)

    def finding(self) -> str:
        lines = [f"{counted(len(self.pairs), 'pair')} of {len(self.targets):,} targets, on {self._scope}."]
        for kind, word in (("synergy", "more"), ("antagonism", "less")):
            lines += [
                f"  Strongest {kind}: {self._pair_name(pair)} together change {self.readouts[at]} {word} "
                "than the sum of each alone"
                for pair, at in self._strongest(kind, most=1)
            ]
        return "\n".join(lines) if len(lines) > 1 else self.summary()

    def methods(self) -> str:
        return (
            f"We perturbed {counted(len(self.pairs), 'pair')} of targets, and took their interaction as the "
            f"joint change minus the two single changes. {self.method} {self._protocol_text}"
        )

    def headline(self) -> dict[str, Any]:
        strongest = {
            f"strongest_{kind}": [
                {
                    "pair": [self.targets[target] for target in self.pairs[pair]],
                    "readout": self.readouts[at],
                    "interaction": float(self.interaction.mean[pair, at]),
                }
                for pair, at in self._strongest(kind)
            ]
            for kind in _TITLES
        }
        return {"targets": len(self.targets), "pairs": len(self.pairs)} | super().headline() | strongest

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"pairs": self.table}

    def plot(self, readout: str | None = None, *, of: str = "interaction", most: int = 120) -> Figure:
        """The heat map of `matrix`, by default for the readout on which the most interaction falls.

        Past `most` targets, it shows the `most` / 2 with the largest entries.
        """
        from netuq.plots.screens import heat_map, leading

        require_count("most", most, least=2)
        if readout is None:
            readout = self.readouts[np.nansum(np.abs(self.interaction.mean), axis=0).argmax()]
        table, column, labels = self.matrix(readout, of=of), self._column(readout), self._labels
        screened = self._square(np.ones(len(self.pairs))) == 1
        rows, columns = np.unique(self.pairs[:, 0]), np.unique(self.pairs[:, 1])
        if len(self.pairs) == len(self.targets) * (len(self.targets) - 1) // 2:
            rows = columns = np.arange(len(self.targets))
        sizes = np.nansum(np.abs(table.to_numpy()), axis=0)
        cut = max(len(rows), len(columns)) > most
        rows, columns = sorted((axis[leading(sizes[axis], most)] for axis in (rows, columns)), key=len)
        probability = self._square(getattr(self, of).sign_probability[:, column])
        name = labels.get(self.readouts[column], self.readouts[column])
        return heat_map(
            table.iloc[rows, columns].rename(index=labels, columns=labels),
            probability[np.ix_(rows, columns)] if self.sampled else None,
            sure=SURE,
            title=f"{name} under pairs: {self.provenance.conventions['intervention']}"
            + (f"\nthe strongest of {len(self.targets):,} targets" if cut else ""),
            quantity="Both minus the sum of each alone" if of == "interaction" else "Change from control",
            absent=~screened[np.ix_(rows, columns)],
        )

    @cached_property
    def _kinds(self) -> NDArray[np.int_]:
        """Each entry's position in `KINDS`."""
        both, interaction = self.change.mean, self.interaction.mean
        cases = [
            np.isnan(interaction),
            self.interaction.sign_probability == 0,
            abs(both) > abs(both - interaction),
        ]
        return np.select(
            cases,
            [KINDS.index(kind) for kind in ("undetermined", "additive", "synergy")],
            KINDS.index("antagonism"),
        )

    def _strongest(self, kind: str, most: int = 3) -> list[tuple[int, int]]:
        """The pairs with the largest interaction of a kind on a readout that is neither of their targets."""
        sizes = np.where(self._kinds == KINDS.index(kind), np.abs(self.interaction.mean), 0)
        columns = [self.readouts.index(name) if name in self.readouts else -1 for name in self.targets]
        own = np.array(columns)[self.pairs]
        sizes[np.nonzero(own >= 0)[0], own[own >= 0]] = 0
        top = np.argsort(-sizes.max(axis=1), kind="stable")[:most].tolist()
        return [(pair, int(sizes[pair].argmax())) for pair in top if sizes[pair].any()]

    def _square(self, values: Floats) -> Floats:
        square = np.full((len(self.targets),) * 2, np.nan)
        square[tuple(self.pairs.T)] = square[tuple(self.pairs.T[::-1])] = values
        return square

    def _column(self, readout: str) -> int:
        require_choice("readout of this screen", name := self.model.readout(readout), self.readouts)
        return self.readouts.index(name)

    def _pair_name(self, pair: int) -> str:
        return " + ".join(self.targets[target] for target in self.pairs[pair])


@dataclass
class KnockdownPairAnalysis(Targeting, ScreenOptions, LongAnalysis[KnockdownPairs]):
    """Knock down two species at once, and measure their interaction.

    With changes measured from the control, `interaction = change(A and B) - change(A) - change(B)`, within
    each sample. It is a synergy if both together change a readout more than that sum does, and an antagonism
    if less, as when they lie on one pathway.
    """

    model: ModelInput
    _: KW_ONLY
    partners: Annotated[
        Names | None, Option("Pair each target with this. Default: with each other.", flag="--partner")
    ] = None

    def prepare(self) -> Callable[[], KnockdownPairs]:
        screen = Screen(self.model, self, self.running)
        intervention = screen.intervention(self)
        firsts = intervention.on(self.targets)
        seconds = firsts if self.partners is None else intervention.on(self.partners)
        chosen, shared = firsts | seconds, len(firsts.keys() & seconds.keys())
        count = len(firsts) * len(seconds) - shared * (shared + 1) // 2
        if not count:
            raise InputError("A pair needs two different targets. Name more targets, or partners.")
        screen.require_room(len(chosen) + count, kept=len(chosen))
        place = {name: at for at, name in enumerate(chosen)}
        pairs = [
            (place[first], place[second])
            for first in firsts
            for second in seconds
            if place[first] < place[second] or first not in seconds
        ]
        alone = list(chosen.values())
        together = [alone[first] + alone[second] for first, second in pairs]
        screen.prepare([Perturbation(), *alone, *together])
        return partial(_knockdown_pairs, screen, intervention, chosen, np.array(pairs), together)


knockdown_pairs = analysis(KnockdownPairAnalysis, "knockdown_pairs")


def _knockdown_pairs(
    screen: Screen,
    intervention: Intervention,
    chosen: dict[str, Perturbation],
    pairs: NDArray[np.int_],
    together: list[Perturbation],
) -> KnockdownPairs:
    control = screen.reference()
    singles = screen.levels(list(chosen.values()))
    singles -= control.levels
    parts = list(screen.summaries(together, partial(_summarise, control, singles, pairs)))
    return KnockdownPairs(
        **screen.record(intervention=intervention.name),
        targets=tuple(chosen),
        method=intervention.method,
        pairs=pairs,
        alone=Estimate.joined(control.estimate(single[None]) for single in singles),
        change=Estimate.joined(part["change"] for part in parts),
        interaction=Estimate.joined(part["interaction"] for part in parts),
    )


def _summarise(
    control: Reference, singles: Floats, pairs: NDArray[np.int_], levels: Floats, place: slice
) -> Arrays:
    changes = np.subtract(levels, control.levels, out=levels)
    change = control.estimate(changes)
    for each in pairs[place].T:
        changes -= singles[each]
    return {"change": change, "interaction": control.estimate(changes)}

"""`knockdown_pairs`: two knockdowns at once, and how far they differ from the sum of each alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Option, analysis
from netuq.errors import InputError, counted, require_choice, require_count
from netuq.model.parameters import Names
from netuq.model.perturbations import Perturbation
from netuq.options import LongAnalysis, ModelInput
from netuq.runtime.blocks import Arrays
from netuq.screens.estimates import Estimate, Floats
from netuq.screens.results import SURE, ScreenResult
from netuq.screens.screen import Reference, Screen, ScreenOptions
from netuq.screens.targets import Intervention, Targeting, are_one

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

    _noun: ClassVar[str] = "target"
    _quantities: ClassVar[dict[str, str]] = {
        "interaction": "Both minus the sum of each alone",
        "change": "Change from control",
    }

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

        index = self._index(pd.MultiIndex([self.targets] * 2, list(self.pairs.T), names=["first", "second"]))
        estimates = {
            "first_alone": self.alone.at(self.pairs[:, 0]),
            "second_alone": self.alone.at(self.pairs[:, 1]),
            "change": self.change,
        } | {name: getattr(self, name) for name in self._quantities}
        columns = (estimate.columns(name, sampled=self.sampled) for name, estimate in estimates.items())
        return pd.DataFrame(
            {name: values for some in columns for name, values in some.items()}, index
        ).assign(kind=pd.Categorical.from_codes(self._kinds.ravel(), KINDS))

    def matrix(self, readout: str, *, of: str = "interaction") -> pd.DataFrame:
        """The mean `interaction` or `change` of one readout, target by target. A pair not screened is NaN."""
        import pandas as pd

        require_choice("quantity", of, list(self._quantities))
        names = pd.Index(self.targets, name=self._noun)
        return pd.DataFrame(self._square(getattr(self.at(), of).mean[:, self._column(readout)]), names, names)

    def summary(self) -> str:
        if self._several or not self._has_reference:
            return self._overview(self._opening)
        lines = [self._opening]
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
        if self._several:
            return self.summary()
        lines = [self._opening]
        for kind, word in (("synergy", "more"), ("antagonism", "less")):
            lines += [
                f"  Strongest {kind}: {self._pair_name(pair)} together change {self.readouts[at]} {word} "
                "than the sum of each alone"
                for pair, at in self._strongest(kind, most=1)
            ]
        return "\n".join(lines) if len(lines) > 1 else self.summary()

    def methods(self) -> str:
        return (
            f"We perturbed {counted(len(self.pairs), 'pair')} of {self._noun}s, and took their "
            f"interaction as the joint change minus the two single changes. {self.method} "
            + self._protocol_text
        )

    def headline(self) -> dict[str, Any]:
        counts = {f"{self._noun}s": len(self.targets), "pairs": len(self.pairs)}
        return counts | super().headline() | self._headlines(KnockdownPairs._strongest_of_each_kind)

    def _strongest_of_each_kind(self) -> dict[str, Any]:
        return {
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

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"pairs": self.table}

    def plot(
        self, readout: str | None = None, *, of: str = "interaction", most: int = 120, fold: bool = True
    ) -> Figure:
        """The heat map of `matrix`, by default for the output on which the most interaction falls.

        Of several contexts or times, it shows the one with the most. Past `most` targets that interact, it
        shows the `most` / 2 strongest.
        """
        from netuq.plots.heat_maps import heat_map

        require_count("most", most, least=2)
        require_choice("quantity", of, list(self._quantities))
        column = self._leading(self.interaction.mean)[0] if readout is None else self._column(readout)
        if self._several:
            sizes = np.nansum(np.abs(self._by_readout(self.interaction.mean)[..., column]), axis=0)
            part = self._only(self.readings.each[sizes.argmax()])
            return part.plot(self.readouts[column], of=of, most=most, fold=fold)
        shown = self._axis_labels()
        rows, columns = sorted((np.unique(side) for side in self.pairs.T), key=len)
        if len(self.pairs) == len(self.targets) * (len(self.targets) - 1) // 2:
            rows = columns = np.arange(len(self.targets))
        rows, columns = self._representatives(rows), self._representatives(columns)
        cells = np.ix_(rows, columns)
        table = self.matrix(self.readouts[column], of=of).iloc[rows, columns]
        return heat_map(
            table.rename(index=shown, columns=shown),
            self._square(getattr(self, of).sign_probability[:, column])[cells] if self.sampled else None,
            sure=SURE,
            title=f"{self._label(column)} under pairs: {self.provenance.conventions['intervention']}\n"
            + self._subtitle,
            quantity=self._quantities[of],
            most=most,
            fold=(fold, fold),
            absent=np.isnan(self._square(np.ones(len(self.pairs))))[cells],
        )

    def _axis_labels(self) -> dict[str, str]:
        return self._labels

    def _representatives(self, targets: NDArray[np.int_]) -> NDArray[np.int_]:
        """Those of some targets that a heat map needs."""
        return targets

    @property
    def _opening(self) -> str:
        members = counted(len(self.targets), self._noun)
        return f"{counted(len(self.pairs), 'pair')} of {members}, on {self._scope}."

    def _brief(self) -> str:
        for pair, at in self._strongest("synergy", most=1):
            size = self.interaction.mean[pair, at]
            return f"the strongest synergy is {self._pair_name(pair)} on {self._label(at)} ({size:+.3g})"
        return "no synergy"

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
        if self._noun == "target":
            sizes[are_one(self.model, self.targets, self.readouts)[self.pairs].any(axis=1)] = 0
        return self._largest(sizes, most)

    def _distinct_pairs(self) -> NDArray[np.intp]:
        """The pairs that are worth naming."""
        return np.arange(len(self.pairs))

    def _largest(self, sizes: Floats, most: int) -> list[tuple[int, int]]:
        """The pairs and readouts of the largest sizes: on the model's outputs, unless none shows any."""
        if sizes[:, self._outputs].any():
            sizes[:, np.setdiff1d(range(len(self.readouts)), self._outputs)] = 0
        named = self._distinct_pairs()
        top = named[np.argsort(-sizes[named].max(axis=1), kind="stable")[:most]].tolist()
        return [(pair, int(sizes[pair].argmax())) for pair in top if sizes[pair].any()]

    def _square(self, values: Floats) -> Floats:
        square = np.full((len(self.targets),) * 2, np.nan)
        square[tuple(self.pairs.T)] = square[tuple(self.pairs.T[::-1])] = values
        return square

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
        chosen = firsts | seconds
        pairs = pairs_of(screen, list(firsts), list(seconds), "target")
        alone = list(chosen.values())
        together = [alone[first] + alone[second] for first, second in pairs.tolist()]
        screen.prepare([Perturbation(), *alone, *together])
        return partial(_knockdown_pairs, screen, intervention, chosen, pairs, together)


knockdown_pairs = analysis(KnockdownPairAnalysis, "knockdown_pairs")


def pairs_of(screen: Screen, firsts: Sequence[str], seconds: Sequence[str], noun: str) -> NDArray[np.int_]:
    """Each pair once, as positions among the `firsts` and then the other `seconds`. Refuses too many."""
    place = {name: at for at, name in enumerate(dict.fromkeys([*firsts, *seconds]))}
    shared = set(firsts) & set(seconds)
    count = len(firsts) * len(seconds) - len(shared) * (len(shared) + 1) // 2
    if not count:
        raise InputError(f"A pair needs two different {noun}s. Name more {noun}s, or partners.")
    screen.require_room(len(place) + count, kept=len(place))
    return np.array(
        [
            (place[first], place[second])
            for first in firsts
            for second in seconds
            if place[first] < place[second] or first not in shared
        ]
    )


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
    parts = list(screen.summaries(together, partial(summarise_pairs, control, singles, pairs)))
    return KnockdownPairs(
        **screen.record(intervention=intervention.name),
        targets=tuple(chosen),
        method=intervention.method,
        pairs=pairs,
        alone=Estimate.joined(control.estimate(single[None]) for single in singles),
        change=Estimate.joined(part["change"] for part in parts),
        interaction=Estimate.joined(part["interaction"] for part in parts),
    )


def summarise_pairs(
    control: Reference, singles: Floats, pairs: NDArray[np.int_], levels: Floats, place: slice
) -> Arrays:
    """The change and the interaction of a part's pairs. `singles` are the changes under each alone."""
    changes = np.subtract(levels, control.levels, out=levels)
    change = control.estimate(changes)
    for each in pairs[place].T:
        changes -= singles[each]
    return {"change": change, "interaction": control.estimate(changes)}

"""`drugs`: a library of drugs against readouts, ranked toward an aim."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from netuq.analysis import Option, analysis
from netuq.engines.job import Status
from netuq.errors import InputError, counted, joined, listed, require_choice, require_count
from netuq.model.base import Model
from netuq.model.drugs import DOSES, Drug
from netuq.model.outputs import own_species
from netuq.model.parameters import Names, name_list
from netuq.model.perturbations import Perturbation
from netuq.model.readouts import readout_name
from netuq.options import LongAnalysis, ModelInput
from netuq.runtime.blocks import Arrays
from netuq.screens.contexts import Reading
from netuq.screens.estimates import Estimate, Floats
from netuq.screens.results import SURE, ScreenResult, output_positions
from netuq.screens.screen import Reference, Screen, ScreenOptions
from netuq.screens.treatments import (
    DrugsInput,
    OnlyOption,
    cautions_of,
    distinct,
    library_for,
    method_of,
    treatment,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WAYS = {"lower": -1, "decrease": -1, "reduce": -1, "raise": 1, "increase": 1}
_MOST_CURVES = 7


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DrugScreen(ScreenResult):
    """A screen of drugs. Each estimate has a row per treatment, which is one of `drugs` at one of `doses`.

    `score` has a column per reading, and `overall` is its mean over them. Treatments with the same `group`
    act alike. `aim` gives readouts a direction, 1 or -1.
    """

    drugs: tuple[Drug, ...]
    doses: Floats
    group: NDArray[np.intp]
    aim: dict[str, int]
    control: Estimate
    change: Estimate
    score: Estimate
    overall: Estimate

    @property
    def run_names(self) -> list[str]:
        return ["the control", *map(self._name, range(len(self.drugs)))]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per drug, dose, context and readout: the drug minus its context's control."""
        columns = self.change.columns("change", sampled=self.sampled)
        columns["control"] = np.tile(self.control.mean, len(self.drugs))
        return pd.DataFrame(columns, self._index(self._treatments, context=True))

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The drugs, best first. With several contexts or times, the `score` is the mean over them.

        It is the change toward the aim or, without one, the sum of the absolute changes in the outputs.
        """
        columns: dict[str, Any] = self.overall.columns("score", sampled=self.sampled)
        if self._several:
            labels = np.array(list(map(self.readings.label, self.readings.each)))
            scores = self.score.mean
            for end, sign in (("best", 1), ("worst", -1)):
                at = np.nan_to_num(sign * scores, nan=-np.inf).argmax(axis=1)
                columns[f"{end}_score"] = score = scores[np.arange(len(at)), at]
                columns[f"{end}_in"] = np.where(np.isnan(score), "", labels[at])
        columns["targets"] = [drug.description() for drug in self.drugs]
        return pd.DataFrame(columns, self._treatments).iloc[self._order]

    def summary(self) -> str:
        # A ranking is a mean over all the readings.
        if not self.tallies[0, :, Status.OK].all():
            return self._overview(self._opening)
        lines = [self._opening]
        unranked = list(map(self._name, np.flatnonzero(np.isnan(self.overall.mean)).tolist()))
        if leaders := self._leaders(5):
            mean = ", on average" if self._several else ""
            lines.append(
                f"Best at {self._aim_text}{mean}:" if self.aim else f"Strongest on the outputs{mean}:"
            )
            lines += [f"  {self._group_name(at)}: {self._entry(self.overall, at)}" for at in leaders]
        elif self.aim:
            lines.append(f"No drug {'with a score ' if unranked else ''}helps in {self._aim_text}.")
        if unranked:
            lines.append(f"Not ranked, as a run or a readout gave no result: {listed(unranked)}.")
        moves = (
            self._by_readout(self.change.sign_probability > 0)[..., self._outputs].any(axis=(1, 2)).ravel()
        )
        names = {drug.name for drug in self.drugs}
        moving = {drug.name for drug, moved in zip(self.drugs, moves, strict=True) if moved}
        what = "a readout" if len(self._outputs) == len(self.readouts) else "an output"
        lines.append(f"{len(moving):,} of {counted(len(names), 'drug')} change {what} {self._noise_text}.")
        return "\n".join(lines)

    def problems(self) -> list[str]:
        still = (self.change.sign_probability == 0).all(axis=1)
        active = {drug.name for drug, idle in zip(self.drugs, still, strict=True) if not idle}
        if names := list(dict.fromkeys(drug.name for drug in self.drugs if drug.name not in active)):
            return [
                *super().problems(),
                f"No readout changes under {counted(len(names), 'drug')}: {listed(names)}.",
            ]
        return super().problems()

    def methods(self) -> str:
        ranked = (
            f"the change toward {self._aim_text}" if self.aim else "their absolute changes to the outputs"
        )
        mean = ", averaged over the contexts and times" if self._several else ""
        return (
            f"We gave {self._treatments_text}, one at a time, and compared each readout with its control. "
            f"{method_of(self.model)} {self._protocol_text} Drugs were ranked by {ranked}{mean}."
        )

    def headline(self) -> dict[str, Any]:
        best = self.ranking.head(10).reset_index().to_dict("records")
        counts = {
            "drugs": len({drug.name for drug in self.drugs}),
            "contexts": list(self.readings.backgrounds),
        }
        return counts | super().headline() | {"aim": self.aim, "ranking": best}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"changes": self.table, "ranking": self.ranking}

    def plot(self, readout: str | None = None, *, most: int = 120, fold: bool = True) -> Figure:
        """The heat map, with the drugs in the order of their ranking. Drugs that act alike share a row.

        Its columns are the readouts or, with several contexts or times, those. It then shows one `readout`:
        by default the first of the aim, or the output that moves most.
        """
        from netuq.plots.heat_maps import heat_map

        require_count("most", most, least=2)
        rows = self._unlike
        mean, probability = (
            self._by_readout(each)[rows] for each in (self.change.mean, self.change.sign_probability)
        )
        if self._several or readout is not None:
            at = self._main_readout if readout is None else self._column(readout)
            kind = " and ".join(self.readings.levels) or "context"
            columns = pd.Index(list(map(self.readings.label, self.readings.each)), name=kind)
            mean, probability, quantity = mean[..., at], probability[..., at], f"Change in {self._label(at)}"
        else:
            shown = sorted({*self._outputs, *map(self.readouts.index, self.aim)})
            columns = pd.Index(list(map(self._label, shown)), name="readout")
            mean, probability, quantity = mean[:, 0, shown], probability[:, 0, shown], "Change from control"
        score = f"Change toward {self._aim_text}" if self.aim else "Sum of absolute changes"
        scores = self.overall.at(rows).columns(
            f"{score}, mean" if self._several else score, sampled=self.sampled, signed=False
        )
        return heat_map(
            pd.DataFrame(mean, pd.Index(list(map(self._group_name, rows)), name="treatment"), columns),
            probability if self.sampled else None,
            sure=SURE,
            title=f"{self._treatments_text} on {self.model.name}\n{self._subtitle}",
            quantity=quantity,
            most=most,
            fold=(fold, fold and columns.name == "readout"),
            clustered=(False, len(self.readings.times) == 1),
            scores=pd.DataFrame(scores),
            key="Targets: + agonist, \N{MINUS SIGN} antagonist, * competitive.",
        )

    def figures(self) -> dict[str, Figure]:
        return {"heat_map": self.plot()} | ({"doses": self.plot_doses()} if self._titrated else {})

    def plot_doses(self, drugs: Names | None = None, readout: str | None = None) -> Figure:
        """A readout's change over the doses, for these drugs or the best, in each context and time."""
        from netuq.plots.screens import family_figure

        at = self._main_readout if readout is None else self._column(readout)
        names = list(dict.fromkeys(self.drugs[row].name for row in self._unlike))[:_MOST_CURVES]
        if drugs is not None:
            names = name_list("drugs", drugs)
            for name in names:
                require_choice("drug", name, [drug.name for drug in self.drugs])
        panels = {}
        for reading, part in self._by_reading.items():
            changes = (
                part.table.xs(self.readouts[at], level="readout").droplevel("context").filter(like="change")
            )
            panels[self.readings.label(reading)] = {name: changes.xs(name) for name in names}
        title = f"Drugs on {self.model.name}. {self._subtitle}"
        return family_figure(panels, title, "Dose", f"Change in {self._label(at)}", same_scale=True)

    def _only(self, reading: Reading) -> Self:
        part = super()._only(reading)
        return replace(part, overall=Estimate(*(values[:, 0] for values in part.score)))

    def _brief(self) -> str:
        return next(map(self._group_name, self._leaders(1)), "no drug helps")

    @cached_property
    def _order(self) -> NDArray[np.intp]:
        return np.argsort(-self.overall.mean, kind="stable")

    @cached_property
    def _treatments(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays(
            [[drug.name for drug in self.drugs], self.doses], names=["drug", "dose"]
        )

    @cached_property
    def _titrated(self) -> bool:
        return len({drug.name for drug in self.drugs}) < len(self.drugs)

    @property
    def _main_readout(self) -> int:
        return self.readouts.index(next(iter(self.aim))) if self.aim else self._leading(self.change.mean)[0]

    @property
    def _aim_text(self) -> str:
        return joined([f"{'raising' if way > 0 else 'lowering'} {name}" for name, way in self.aim.items()])

    @property
    def _treatments_text(self) -> str:
        low, high = self.doses.min(), self.doses.max()
        doses = f"dose {low:g}" if low == high else f"doses from {low:g} to {high:g}"
        return f"{counted(len({drug.name for drug in self.drugs}), 'drug')} at {doses}"

    @property
    def _opening(self) -> str:
        return f"{self._treatments_text}, on {self._scope}."

    @cached_property
    def _unlike(self) -> NDArray[np.intp]:
        """The treatments, best first, and of those that act alike only the first."""
        return self._order[np.sort(np.unique(self.group[self._order], return_index=True)[1])]

    def _leaders(self, most: int) -> list[int]:
        return [at for at in self._unlike if self.overall.mean[at] > 0][:most]

    def _name(self, at: int) -> str:
        return self.drugs[at].name + (f" at {self.doses[at]:g}" if self._titrated else "")

    def _group_name(self, at: int) -> str:
        alike = np.count_nonzero(self.group == self.group[at]) - 1
        return f"{self._name(at)}{f' and {alike} more' if alike else ''} ({self.drugs[at].description(3)})"


@dataclass
class DrugAnalysis(ScreenOptions, LongAnalysis[DrugScreen]):
    """Give each drug of a library in turn, and rank them toward an aim.

    The table has a row per drug, dose, context and readout, with the change from that context's control.
    """

    model: ModelInput
    drugs: DrugsInput
    _: KW_ONLY
    dose: Annotated[
        float | Sequence[float] | None,
        Option(
            "The dose, from 0 to 1, where the table gives none. Default: 0.8. "
            "With several, every drug is given at each.",
            metavar="D",
        ),
    ] = None
    aim: Annotated[
        Names | None, Option("What a drug should do, as in 'lower CellArea' or 'raise SERCA'.", metavar="AIM")
    ] = None
    only: OnlyOption = None

    def prepare(self) -> Callable[[], DrugScreen]:
        library, doses = library_for(self.model, self.drugs, self.only), _doses(self.dose)
        aim, options = _aim(self.model, self.aim), self
        if self.readouts is not None:
            options = replace(self, readouts=[*name_list("readouts", self.readouts), *aim])
        elif aim.keys() - set(self.model.species_ids):
            options = replace(self, readouts=[*own_species(self.model), *aim])
        screen = Screen(self.model, options, self.running)
        screen.require_room(len(library) * len(doses))
        given = [(drug, dose) for drug in library for dose in doses]
        titrated = len(doses) > 1
        effects, group = distinct(drug.effect(self.model, dose, titrated=titrated) for drug, dose in given)
        perturbations = [treatment(screen, effect) for effect in effects]
        screen.prepare([Perturbation(), *perturbations])
        known = {
            "drugs": tuple(drug for drug, _ in given),
            "doses": np.array([max(drug.doses(dose, titrated=titrated)) for drug, dose in given]),
        }
        return partial(_drugs, screen, perturbations, group, aim, cautions_of(screen, library, doses), known)


drugs = analysis(DrugAnalysis, "drugs")


def _doses(dose: float | Sequence[float] | None) -> Sequence[float | None]:
    if dose is None:
        return [None]
    try:
        doses = np.unique(np.asarray(dose, dtype=float)).tolist()
    except (TypeError, ValueError):
        doses = []
    if not doses:
        raise InputError(f"The dose must be a number from 0 to 1, or a list of them, not {dose!r:.80}.")
    for each in doses:
        DOSES.require("The dose", each)
    return list(doses)


def _aim(model: Model, texts: Names | None) -> dict[str, int]:
    aim: dict[str, int] = {}
    for text in [] if texts is None else name_list("aims", texts):
        verb, _, name = text.partition(" ")
        if verb.lower() not in _WAYS or not name:
            raise InputError(
                f"An aim is 'lower' or 'raise' and a readout, as in 'lower CellArea', not '{text}'."
            )
        if aim.setdefault(readout_name(model, name), _WAYS[verb.lower()]) != _WAYS[verb.lower()]:
            raise InputError(f"The aim is both to lower and to raise {name}. Keep one.")
    return aim


def _drugs(
    screen: Screen,
    perturbations: list[Perturbation],
    group: NDArray[np.intp],
    aim: dict[str, int],
    cautions: tuple[str, ...],
    known: dict[str, Any],
) -> DrugScreen:
    control = screen.reference()
    scored = list(map(screen.readouts.index, aim)) or output_positions(screen.model, screen.readouts)
    summarise = partial(_summarise, control, len(screen.readouts), scored, np.array(list(aim.values())))
    parts = list(screen.summaries(perturbations, summarise))
    estimates: dict[str, Any] = {
        name: Estimate.joined(part[name] for part in parts).at(group) for name in parts[0]
    }
    record = screen.record()
    record["tallies"] = record["tallies"][np.append(0, group + 1)]
    record["cautions"] += cautions
    level = Estimate(*control.estimate(control.levels))
    return DrugScreen(**record, **known, **estimates, group=group, aim=aim, control=level)


def _summarise(
    control: Reference, readouts: int, scored: list[int], ways: Floats, levels: Floats, _place: slice
) -> Arrays:
    changes = np.subtract(levels, control.levels, out=levels)
    shape = -1, readouts, changes.shape[-1]
    moves = changes.reshape(len(changes), *shape)[:, :, scored]
    moves[np.abs(moves) <= np.broadcast_to(control.noise, control.levels.shape).reshape(shape)[:, scored]] = 0
    scores = (moves * ways[:, None] if len(ways) else np.abs(moves)).sum(axis=2)
    return {
        "change": control.estimate(changes),
        "score": np.stack(Estimate.of(scores, control.interval, 0.0)),
        "overall": np.stack(Estimate.of(scores.mean(axis=1), control.interval, 0.0)),
    }

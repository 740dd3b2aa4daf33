"""`drug_mechanism`: which knockdowns abolish the effect of a drug."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from netuq.analysis import Option, analysis
from netuq.errors import counted, listed
from netuq.model.drugs import Drug
from netuq.model.outputs import outputs_of
from netuq.model.parameters import Names
from netuq.model.perturbations import Perturbation
from netuq.options import LongAnalysis, ModelInput
from netuq.runtime.blocks import Arrays
from netuq.screens.estimates import Estimate, Floats
from netuq.screens.results import ScreenResult
from netuq.screens.screen import Reference, Screen, ScreenOptions
from netuq.screens.targets import Targeting
from netuq.screens.treatments import DoseOption, DrugsInput, cautions_of, library_for, method_of, treatment

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The shares of the effect that a knockdown must remove to abolish it, and must change to matter.
_ABOLISHED, _CHANGED = 0.9, 0.2
_LEGEND = {
    "abolishes": (f"Knockdown removes {_ABOLISHED:.0%} or more", "#F08A5D"),
    "weakens": (f"Knockdown removes {_CHANGED:.0%} or more", "#FBD9B5"),
    "strengthens": (f"Knockdown adds {_CHANGED:.0%} or more", "#A9CFE8"),
    "target": ("Target of the drug", "#8FD3B6"),
    "readout": ("Readout", "#D5C6E6"),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DrugMechanism(ScreenResult):
    """A drug's `effect` on each readout, and the effect that is `remaining` with each target knocked down.

    `untreated` is the level of each readout under the knockdown alone.
    """

    drug: Drug
    dose: float
    targets: tuple[str, ...]
    effect: Estimate
    remaining: Estimate
    untreated: Estimate

    @property
    def run_names(self) -> list[str]:
        name = self.drug.name
        return ["the control", name, *self.targets, *(f"{target} with {name}" for target in self.targets)]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per knockdown and readout: the drug's effect, what remains of it, and the share removed."""
        columns: dict[str, Any] = {"effect": np.tile(self.effect.mean, len(self.targets))}
        columns |= self.remaining.columns("remaining", sampled=self.sampled)
        columns |= {"share_removed": self._shares.ravel(), "role": self._roles.ravel()}
        columns["untreated"] = self.untreated.mean.ravel()
        return pd.DataFrame(columns, self._index(pd.Index(self.targets, name="knockdown")))

    def summary(self) -> str:
        opening = f"{self.drug.name} at dose {self.dose:g} under {counted(len(self.targets), 'knockdown')}"
        if self._several or not self._has_reference:
            return self._overview(f"{opening}, on {self._scope}.")
        moved = [at for at in self._leading(self.effect.mean[None]) if self.effect.sign_probability[at] > 0]
        lines = [f"  {self._line(at)}" for at in moved[:5]] or [f"No output changes {self._noise_text}."]
        rule = f"To abolish an effect is to remove {_ABOLISHED:.0%} of it, and to weaken it {_CHANGED:.0%}."
        return "\n".join([f"{opening}, on {self._scope}.", *lines, rule])

    def methods(self) -> str:
        return (
            f"We knocked down {counted(len(self.targets), 'target')} fully, one at a time, with and without "
            f"{self.drug.name} at dose {self.dose:g}. A knockdown abolished the drug's effect if it removed "
            f"{_ABOLISHED:.0%} of it. {method_of(self.model)} {self._protocol_text}"
        )

    def headline(self) -> dict[str, Any]:
        def found(part: DrugMechanism) -> dict[str, Any]:
            return {
                "effect": dict(zip(part.readouts, part.effect.mean, strict=True)),
                "abolished_by": {
                    name: part._with_role(at, "abolishes") for at, name in enumerate(part.readouts)
                },
            }

        return {"drug": self.drug.name, "dose": self.dose} | super().headline() | self._headlines(found)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"mechanism": self.table}

    def plot(self, readout: str | None = None) -> Figure:
        """The network between the drug and a readout: by default the output that it moves most.

        Of several contexts or times, it shows the one with the largest effect.
        """
        from netuq.inspection.drawing import draw_roles

        at = self._leading(self.effect.mean[None])[0] if readout is None else self._column(readout)
        name = self.readouts[at]
        if self._several:
            sizes = np.nan_to_num(np.abs(self._by_readout(self.effect.mean[None])[0, :, at]))
            return self._only(self.readings.each[sizes.argmax()]).plot(name)
        sources = [owner for action in self.drug.actions for owner in action.owners(self.model)]
        roles = dict(zip(self.targets, self._roles[:, at].tolist(), strict=True))
        ends = self.model.levels_of(name) or (name,)
        roles |= dict.fromkeys(ends, "readout") | dict.fromkeys(sources, "target")
        marked = {species: _LEGEND[role][0] for species, role in roles.items() if role in _LEGEND}
        title = (
            f"{self.drug.name} ({self.drug.description(3)}) changes {self._label(at)} by "
            f"{self.effect.mean[at]:+.3g}\n{self._subtitle}"
        )
        return draw_roles(self.model, marked, dict(_LEGEND.values()), sources, ends, title)

    @cached_property
    def _shares(self) -> Floats:
        return 1 - self.remaining.mean / np.where(self.effect.sign_probability > 0, self.effect.mean, np.nan)

    @cached_property
    def _roles(self) -> NDArray[np.str_]:
        shares = self._shares
        cases = {
            "no effect to explain": np.broadcast_to(self.effect.sign_probability == 0, shares.shape),
            "undetermined": np.isnan(shares),
            "abolishes": shares >= _ABOLISHED,
            "weakens": shares >= _CHANGED,
            "strengthens": shares <= -_CHANGED,
        }
        return np.select(list(cases.values()), list(cases), "none")

    def _with_role(self, at: int, role: str) -> list[str]:
        """The knockdowns with that role, the strongest first, and without the readout's own."""
        order = np.argsort(-np.abs(self._shares[:, at]), kind="stable")
        names = (self.targets[row] for row in order if self._roles[row, at] == role)
        own = (self.readouts[at], *self.model.levels_of(self.readouts[at]))
        return [name for name in names if name not in own]

    def _line(self, at: int) -> str:
        parts = [f"{self._label(at)}: {self._entry(self.effect, at)}"]
        for role, words in (("abolishes", "abolished without"), ("weakens", "weakened without")):
            if names := self._with_role(at, role):
                parts.append(f"{words} {listed(self._labels.get(name, name) for name in names)}")
        return "; ".join(parts)

    def _brief(self) -> str:
        return self._line(self._leading(self.effect.mean[None])[0])


@dataclass
class DrugMechanismAnalysis(ScreenOptions, LongAnalysis[DrugMechanism]):
    """Find the knockdowns that abolish a drug's effect. The readouts are the model's outputs by default.

    Each species in turn is knocked down, with the drug and without it. The figure marks those that matter
    on the network.
    """

    model: ModelInput
    drugs: DrugsInput
    drug: Annotated[str, Option("The name of a drug in the table.")]
    _: KW_ONLY
    dose: DoseOption = None
    targets: Annotated[
        Names | None,
        Option("A species to knock down, or a parameter. Default: every species.", flag="--target"),
    ] = None

    def prepare(self) -> Callable[[], DrugMechanism]:
        library = library_for(self.model, self.drugs, [self.drug])
        (drug,) = library
        options = replace(self, readouts=outputs_of(self.model) or None) if self.readouts is None else self
        screen = Screen(self.model, options, self.running)
        chosen = screen.intervention(Targeting()).on(self.targets)
        screen.require_room(2 * len(chosen), kept=len(chosen))
        given = treatment(screen, drug.effect(self.model, self.dose))
        screen.prepare([Perturbation(), given, *chosen.values(), *(given + each for each in chosen.values())])
        cautions = cautions_of(screen, library, [self.dose])
        return partial(_mechanism, screen, drug, max(drug.doses(self.dose)), given, chosen, cautions)


drug_mechanism = analysis(DrugMechanismAnalysis, "drug_mechanism")


def _mechanism(
    screen: Screen,
    drug: Drug,
    dose: float,
    given: Perturbation,
    chosen: dict[str, Perturbation],
    cautions: tuple[str, ...],
) -> DrugMechanism:
    control = screen.reference()
    levels = screen.levels([given, *chosen.values()])
    both = [given + knockdown for knockdown in chosen.values()]
    parts = list(screen.summaries(both, partial(_summarise, control, levels[1:])))
    record = screen.record()
    record["cautions"] += cautions
    return DrugMechanism(
        **record,
        drug=drug,
        dose=dose,
        targets=tuple(chosen),
        effect=Estimate(*control.estimate(levels[0] - control.levels)),
        untreated=Estimate.joined(control.estimate(level[None]) for level in levels[1:]),
        remaining=Estimate.joined(part["remaining"] for part in parts),
    )


def _summarise(control: Reference, untreated: Floats, levels: Floats, place: slice) -> Arrays:
    return {"remaining": control.estimate(levels - untreated[place])}

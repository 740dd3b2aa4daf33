"""`drug_pairs`: two drugs at once, against the sum of each alone and against Bliss independence."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Option, analysis
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.drugs import together
from netuq.model.outputs import outputs_of
from netuq.model.parameters import Names, name_list
from netuq.model.perturbations import Perturbation
from netuq.options import LongAnalysis, ModelInput
from netuq.runtime.blocks import Arrays
from netuq.screens.estimates import Estimate, Floats
from netuq.screens.pairs import KnockdownPairs, pairs_of, summarise_pairs
from netuq.screens.screen import Reference, Screen, ScreenOptions
from netuq.screens.treatments import (
    DoseOption,
    DrugsInput,
    OnlyOption,
    cautions_of,
    distinct,
    library_for,
    method_of,
    treatment,
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DrugPairs(KnockdownPairs):
    """A screen of pairs of drugs, whose names are the `targets`. Drugs with the same `group` act alike.

    `stimulus` is the change from the `unstimulated` condition to the control.
    """

    _noun: ClassVar[str] = "drug"
    _quantities: ClassVar[dict[str, str]] = KnockdownPairs._quantities | {"bliss": "Bliss synergy"}

    bliss: Estimate
    stimulus: Estimate
    group: NDArray[np.intp]
    unstimulated: Condition

    def summary(self) -> str:
        if self._several or not self._has_reference:
            return super().summary()
        if np.isnan(self.bliss.mean).all():
            remedy = (
                "Give the stimulus as `background` or as a context, or name the `unstimulated` condition."
            )
            return f"{super().summary()}\nBliss synergy needs a stimulus that changes a readout. {remedy}"
        # Bliss's formula treats the shares as chances, so it means little where one is above 1.
        within = (-self.alone.mean / self.stimulus.mean <= 1)[self.pairs].all(axis=1)
        excess = np.where(within & (self.bliss.sign_probability > 0), self.bliss.mean, 0)
        lines = [
            f"  {self._pair_name(pair)} on {self.readouts[at]}: {self._entry(self.bliss, (pair, at))}"
            for pair, at in self._largest(excess.clip(0), 3)
        ]
        title = "Strongest Bliss synergies, where neither drug alone undoes more than the stimulus"
        return "\n".join([super().summary(), f"{title}:{'' if lines else ' none.'}", *lines])

    def methods(self) -> str:
        without = self.unstimulated or "the model's own values"
        return (
            f"{super().methods()} Bliss synergy was q(AB) - q(A) - q(B) + q(A) q(B), where q, at least 0, "
            f"is the share that a treatment undid of the change from {without} to the control."
        )

    def _axis_labels(self) -> dict[str, str]:
        alike = np.bincount(self.group)[self.group] - 1
        return {
            name: f"{name} and {more} more" for name, more in zip(self.targets, alike, strict=True) if more
        }

    def _representatives(self, targets: NDArray[np.int_]) -> NDArray[np.int_]:
        return targets[np.sort(np.unique(self.group[targets], return_index=True)[1])]

    def _distinct_pairs(self) -> NDArray[np.intp]:
        return np.sort(
            np.unique(np.sort(self.group[self.pairs]) @ [len(self.group), 1], return_index=True)[1]
        )


@dataclass
class DrugPairAnalysis(ScreenOptions, LongAnalysis[DrugPairs]):
    """Give two drugs at once, and measure their synergy. The readouts are the model's outputs by default.

    `interaction` is the change under both, minus the change under each alone. `bliss` is the share of the
    stimulus's effect that both undo, minus what two independent drugs would.
    """

    model: ModelInput
    drugs: DrugsInput
    _: KW_ONLY
    dose: DoseOption = None
    only: OnlyOption = None
    partners: Annotated[
        Names | None, Option("Pair each drug with this. Default: with each other.", flag="--partner")
    ] = None
    unstimulated: Annotated[
        ConditionLike,
        Option(
            "What takes the stimulus away from the background, for Bliss synergy. "
            "Default: the background if there are contexts, and otherwise the model's own values."
        ),
    ] = None

    def prepare(self) -> Callable[[], DrugPairs]:
        model = self.model
        partners = [] if self.partners is None else name_list("partners", self.partners)
        only = None if self.only is None else name_list("drugs", self.only)
        library = library_for(model, self.drugs, only and [*only, *partners])
        firsts = [drug.name for drug in (library.only(only) if only else library)]
        seconds = [drug.name for drug in library.only(partners)] if partners else firsts
        options = replace(self, readouts=outputs_of(model) or None) if self.readouts is None else self
        screen = Screen(model, options, self.running)
        pairs = pairs_of(screen, firsts, seconds, "drug")
        effects, group = distinct(drug.effect(model, self.dose) for drug in library)
        # Each pair of effects is run once.
        codes, place = np.unique(np.sort(group[pairs]) @ [len(effects), 1], return_inverse=True)
        unlike = np.column_stack(np.divmod(codes, len(effects))).astype(np.intp)
        alone = [treatment(screen, effect) for effect in effects]
        both = [treatment(screen, together([effects[a], effects[b]])) for a, b in unlike.tolist()]
        screen.prepare([Perturbation(), *alone, *both])
        unstimulated = screen.background if screen.readings.named else Condition()
        if self.unstimulated is not None:
            unstimulated = model.resolve(screen.background + model.resolve(self.unstimulated))
        known = {
            "targets": tuple(drug.name for drug in library),
            "method": method_of(model),
            "pairs": pairs,
            "group": group,
            "unstimulated": unstimulated,
        }
        doses = sorted({dose for drug in library for dose in drug.doses(self.dose)})
        given = f"drugs at dose {doses[0]:g}" + (f" to {doses[-1]:g}" if len(doses) > 1 else "")
        cautions = cautions_of(screen, library, [self.dose])
        return partial(_drug_pairs, screen, alone, both, unlike, place, given, cautions, known)


drug_pairs = analysis(DrugPairAnalysis, "drug_pairs")


def _drug_pairs(
    screen: Screen,
    alone: list[Perturbation],
    both: list[Perturbation],
    unlike: NDArray[np.intp],
    place: NDArray[np.intp],
    given: str,
    cautions: tuple[str, ...],
    known: dict[str, Any],
) -> DrugPairs:
    control = screen.reference()
    stimulus = control.levels - screen.levels_under(known["unstimulated"])
    stimulus[np.abs(stimulus) <= control.noise] = np.nan
    singles = screen.levels(alone)
    singles -= control.levels
    parts = list(screen.summaries(both, partial(_summarise, control, stimulus, singles, unlike)))
    estimates: dict[str, Any] = {
        name: Estimate.joined(part[name] for part in parts).at(place) for name in parts[0]
    }
    estimates["alone"] = Estimate.joined(control.estimate(single[None]) for single in singles).at(
        known["group"]
    )
    estimates["stimulus"] = Estimate(*control.estimate(stimulus))
    record = screen.record(intervention=given)
    record["tallies"] = record["tallies"][np.concatenate([[0], 1 + known["group"], 1 + len(alone) + place])]
    record["cautions"] += cautions
    return DrugPairs(**record, **known, **estimates)


def _summarise(
    control: Reference,
    stimulus: Floats,
    singles: Floats,
    pairs: NDArray[np.intp],
    levels: Floats,
    place: slice,
) -> Arrays:
    def undone(changes: Floats) -> Floats:
        return np.maximum(-changes / stimulus, 0)

    first, second = (undone(singles[each]) for each in pairs[place].T)
    excess = undone(levels - control.levels) - (first + second - first * second)
    bliss = np.stack(Estimate.of(excess, control.interval, control.noise / np.abs(stimulus)))
    return summarise_pairs(control, singles, pairs, levels, place) | {"bliss": bliss}

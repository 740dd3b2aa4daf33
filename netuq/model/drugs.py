"""Drugs: what each does to its targets, alone or together, as a perturbation of a model."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real

from netuq.errors import InputError, Problems, unknown
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import COMPETITIVE_KINDS, DRUG_KINDS, Kind, Names, Range, kind_of, name_list
from netuq.model.perturbations import Perturbation

# The dose of Eggertsen and Saucerman's screen.
DEFAULT_DOSE = 0.8
DOSES = Range(0, 1)
# Parameters by name, each with its dose in a logic network, or its factor in a kinetic model.
Effect = tuple[tuple[str, float], ...]

_KINDS = {
    (True, True): Kind.COMPETITIVE_AGONIST,
    (True, False): Kind.COMPETITIVE_ANTAGONIST,
    (False, True): Kind.NONCOMPETITIVE_AGONIST,
    (False, False): Kind.NONCOMPETITIVE_ANTAGONIST,
}


@dataclass(frozen=True)
class Action:
    """What a drug does to one target. A kinetic model needs no binding, so `competitive` may be None."""

    target: str
    agonist: bool
    competitive: bool | None
    dose: float | None = None
    # The file and row, for messages.
    origin: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        if self.dose is not None:
            DOSES.require("The dose", self.dose)

    def owners(self, model: Model) -> tuple[str, ...]:
        """The species that the target stands for or, in a kinetic model, its parameter."""
        if isinstance(model, LogicNetwork):
            return model.levels_of(self.target) or (model.species_ids[model.species_index(self.target)],)
        parameter = model.parameter(self.target)
        if parameter.kind == Kind.Y0 and kind_of(self.target.lower()) != Kind.Y0:
            raise InputError(
                f"In a kinetic model a drug scales a parameter, and {self.target} is a species. "
                f"Name a rate constant, or {parameter.name} for its initial amount."
            )
        if parameter.name in getattr(model, "variables", ()) and kind_of(self.target.lower()) != Kind.Y0:
            raise InputError(
                f"An event or a rule changes {self.target}, so a drug would scale only its first value. "
                f"Name a constant, or y0({self.target}) for that first value."
            )
        if math.isnan(parameter.value):
            raise InputError(f"{parameter.name} has no value to scale. Name a rate constant.")
        return (parameter.name,)

    def effect(self, model: Model, dose: float) -> Effect:
        """What it does at that dose."""
        owners = self.owners(model)
        if not isinstance(model, LogicNetwork):
            return ((owners[0], 1 + dose if self.agonist else 1 - dose),)
        if self.competitive is None:
            raise InputError("In a logic network, a drug's binding must be competitive or non-competitive.")
        return tuple((_KINDS[self.competitive, self.agonist].of(owner), dose) for owner in owners)


@dataclass(frozen=True)
class Drug:
    """A name, and an action on each target."""

    name: str
    actions: tuple[Action, ...]

    def doses(self, dose: float | None, *, titrated: bool = False) -> list[float]:
        """The dose of each action: its own, or else `dose`. If `titrated`, `dose` replaces them all."""
        dose = DEFAULT_DOSE if dose is None else dose
        if not isinstance(dose, Real):
            raise InputError(f"Give one dose from 0 to 1, not {dose!r:.80}. Only `drugs` takes several.")
        DOSES.require("The dose", dose)
        return [float(dose if titrated or action.dose is None else action.dose) for action in self.actions]

    def effect(self, model: Model, dose: float | None = None, *, titrated: bool = False) -> Effect:
        """What all its actions do."""
        each = zip(self.actions, self.doses(dose, titrated=titrated), strict=True)
        return tuple(sorted({pair for action, own in each for pair in action.effect(model, own)}))

    def description(self, most: int | None = None) -> str:
        """Each target with a plus for an agonist or a minus, and a star if the binding is competitive."""
        signs = {True: "+", False: "\N{MINUS SIGN}"}
        each = [
            f"{signs[action.agonist]}{action.target}{'*' if action.competitive else ''}"
            for action in self.actions
        ]
        return " ".join(each if most is None or len(each) <= most else [*each[: most - 1], "…"])


@dataclass(frozen=True, repr=False)
class DrugLibrary:
    """Drugs with different names."""

    drugs: tuple[Drug, ...]
    name: str = "drugs"

    def __len__(self) -> int:
        return len(self.drugs)

    def __iter__(self) -> Iterator[Drug]:
        return iter(self.drugs)

    def __getitem__(self, name: str) -> Drug:
        if name.strip() not in self._by_name:
            raise unknown("drug", name, self._by_name)
        return self._by_name[name.strip()]

    def __repr__(self) -> str:
        return f"<DrugLibrary {self.name}: {len(self):,} drugs>"

    def only(self, names: Names) -> DrugLibrary:
        """The library of these drugs."""
        return DrugLibrary(tuple(dict.fromkeys(self[name] for name in name_list("drugs", names))), self.name)

    def check(self, model: Model | None = None) -> None:
        """Refuse each row that contradicts an earlier one of its drug, or whose target a model lacks."""
        problems = Problems()
        for drug in self:
            earlier: dict[str, Action] = {}
            for action in drug.actions:
                with problems.at(action.origin or drug.name):
                    if model is not None:
                        action.effect(model, DEFAULT_DOSE)
                    for owner in (action.target,) if model is None else action.owners(model):
                        _require_alike(drug.name, earlier.setdefault(owner, action), action)
        problems.raise_if_any()

    def condition(self, model: Model, drugs: Names, *, dose: float | None = None) -> Condition:
        """The assignments that give a model one drug or several. `dose` is for rows without their own."""
        chosen = self.only(drugs)
        chosen.check(model)
        effect = together(drug.effect(model, dose) for drug in chosen)
        return perturbation_of(model, effect, Condition(), ()).under(model, Condition())

    @cached_property
    def _by_name(self) -> Mapping[str, Drug]:
        return {drug.name: drug for drug in self.drugs}


def _require_alike(drug: str, earlier: Action, action: Action) -> None:
    if earlier.agonist != action.agonist:
        raise InputError(f"{drug} is both an agonist and an antagonist of {action.target}. Keep one.")
    if (earlier.competitive, earlier.dose) != (action.competitive, action.dose):
        raise InputError(f"{drug} already acts on {action.target}, with another binding or dose. Keep one.")


def together(effects: Iterable[Effect]) -> Effect:
    """Several at once. Competitive doses add, non-competitive ones act in turn, and factors multiply."""
    amounts: dict[str, float] = {}
    for effect in effects:
        for name, amount in effect:
            amounts[name] = _stacked(name, amounts[name], amount) if name in amounts else amount
    return tuple(sorted(amounts.items()))


def _stacked(name: str, first: float, second: float) -> float:
    if (kind := kind_of(name)) in COMPETITIVE_KINDS:
        return min(1.0, first + second)
    return 1 - (1 - first) * (1 - second) if kind in DRUG_KINDS else first * second


def perturbation_of(
    model: Model, effect: Effect, background: Condition, varied: Collection[str]
) -> Perturbation:
    """An effect, on top of any drug that the model or the background already has."""
    if not isinstance(model, LogicNetwork):
        scalings = (
            Perturbation.scaling(model, model.parameter(name), factor, background, varied)
            for name, factor in effect
        )
        return sum(scalings, Perturbation())
    given, assignments = dict(background), []
    for name, dose in effect:
        present = given[name] if name in given else model.parameter(name).value
        if not isinstance(present, float) or (name in varied and name not in given):
            raise InputError(f"{name} is varied or follows a signal, so no further drug can be added to it.")
        assignments.append((name, _stacked(name, present, dose) if present else dose))
    return Perturbation(Condition(tuple(assignments)))

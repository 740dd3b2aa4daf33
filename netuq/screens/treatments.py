"""What the screens of drugs share: the library, its doses, and the drugs that can do nothing."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Annotated, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from netuq.analysis import Option
from netuq.errors import counted, listed
from netuq.files import PathLike
from netuq.formats.tables.drugs import load_drugs
from netuq.model.base import Model, require_model
from netuq.model.drugs import Drug, DrugLibrary, Effect, perturbation_of
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind, Names
from netuq.model.perturbations import Perturbation
from netuq.screens.screen import Screen

Item = TypeVar("Item", bound=Hashable)

DrugsInput = Annotated[PathLike | DrugLibrary | pd.DataFrame, Option("A table of drugs.", metavar="DRUGS")]
OnlyOption = Annotated[Names | None, Option("Take only this drug of the table.", flag="--drug")]
DoseOption = Annotated[
    float | None, Option("The dose, from 0 to 1, where the table gives none. Default: 0.8.", metavar="D")
]


def library_for(
    model: Model, drugs: PathLike | DrugLibrary | pd.DataFrame, only: Names | None
) -> DrugLibrary:
    """The drugs to screen, checked against the model."""
    require_model(model)
    library = drugs if isinstance(drugs, DrugLibrary) else load_drugs(drugs)
    if only is not None:
        library = library.only(only)
    library.check(model)
    return library


def distinct(items: Iterable[Item]) -> tuple[list[Item], NDArray[np.intp]]:
    """Each item once, and the position of every item among those. Drugs that act alike are run only once."""
    places: dict[Item, int] = {}
    positions = [places.setdefault(item, len(places)) for item in items]
    return list(places), np.array(positions, dtype=np.intp)


def treatment(screen: Screen, effect: Effect) -> Perturbation:
    """An effect in each of a screen's contexts."""
    each = [
        perturbation_of(screen.model, effect, background, screen.varied) for background in screen.backgrounds
    ]
    return Perturbation.across(each)


def method_of(model: Model) -> str:
    """How a drug acts, as sentences of a paper's methods."""
    if not isinstance(model, LogicNetwork):
        return "At a dose d, an antagonist multiplied its target parameter by 1 - d, and an agonist by 1 + d."
    return (
        "A drug at a dose d acted on each reactant of the reactions that produce its target, and on the "
        "weight of an input reaction. A competitive antagonist lowered an activator by d and raised an "
        "inhibitor by d, within 0 and 1, and a competitive agonist did the reverse. A non-competitive "
        "antagonist turned the reactant's term t into t(1 - d), and a non-competitive agonist into "
        "t(1 - d) + d."
    )


def cautions_of(screen: Screen, library: DrugLibrary, doses: Sequence[float | None]) -> tuple[str, ...]:
    """Sentences about the drugs that can have no effect, and about doses that another overrides."""
    sentences, titrated, idle = [], len(doses) > 1, dict[str, list[str]]()
    own = [drug.name for drug in library if any(action.dose is not None for action in drug.actions)]
    if own and titrated:
        sentences.append(f"The range of doses replaces the table's dose of {listed(own)}.")
    elif own and doses[0] is not None:
        sentences.append(f"The table's own dose holds, and not {doses[0]:g}, for {listed(own)}.")
    reaching = _reaching(screen)
    for drug in library:
        if all(reasons := _reasons(screen, drug, drug.doses(doses[-1], titrated=titrated), reaching)):
            idle.setdefault(" or ".join(dict.fromkeys(reasons)), []).append(drug.name)
    for reason, names in idle.items():
        sentences.append(
            f"{counted(len(names), 'drug')} can have no effect, because {reason}: {listed(names)}."
        )
    return tuple(sentences)


def _reaching(screen: Screen) -> set[str]:
    """The species of a logic network that are readouts, or from which a path leads to one."""
    import networkx as nx

    model = screen.model
    if not isinstance(model, LogicNetwork):
        return set()
    read = [name for name in screen.readouts if name in model.species_ids]
    if len(read) < len(screen.readouts):
        return set(model.species_ids)
    return {species for layer in nx.bfs_layers(model.graph().reverse(copy=False), read) for species in layer}


def _reasons(screen: Screen, drug: Drug, doses: Sequence[float], reaching: set[str]) -> list[str]:
    """For each target, why the drug can do nothing through it, or the empty text."""
    return [
        _reason(screen, owner, reaching) if dose else "the dose is 0"
        for action, dose in zip(drug.actions, doses, strict=True)
        for owner in action.owners(screen.model)
    ]


def _reason(screen: Screen, owner: str, reaching: set[str]) -> str:
    model = screen.model

    def values(name: str) -> list[object]:
        own = "varied" if name in screen.varied else model.parameter(name).value
        return [dict(background).get(name, own) for background in screen.backgrounds]

    if not isinstance(model, LogicNetwork):
        return "the target is 0" if all(value == 0 for value in values(owner)) else ""
    if not model.producers[owner]:
        return "no reaction produces the target"
    if owner not in reaching:
        return "no path leads from the target to a readout"
    if not any(map(pd.isna, values(Kind.CLAMP.of(owner)))):
        return "the target is clamped"
    return "the target is knocked out" if all(value == 0 for value in values(Kind.YMAX.of(owner))) else ""

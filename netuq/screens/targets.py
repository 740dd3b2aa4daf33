"""What it means to knock down or over-express a target."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Option
from netuq.errors import InputError, located
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork
from netuq.model.outputs import own_species
from netuq.model.parameters import Kind, Names, Parameter, Range, name_list, split_name
from netuq.model.perturbations import Perturbation, steady_symbols


@dataclass(kw_only=True)
class Targeting:
    """The options that say what is knocked down, and how."""

    targets: Annotated[
        Names | None,
        Option(
            "A species to knock down, or a parameter such as w(r5). Default: every species.", flag="--target"
        ),
    ] = None
    scale: Annotated[
        float | None,
        Option(
            "Multiply each target's ymax, or the value at which it is clamped, by this: "
            "0 (default), 0.5 to leave half, 2 to over-express."
        ),
    ] = None
    clamp: Annotated[
        float | None,
        Option("Hold each target at this level instead, whatever its regulators do. 1 is fully active."),
    ] = None


@dataclass(frozen=True)
class Intervention:
    """Multiplies each target by `scale`, or holds it at `clamp`, under the background of each context."""

    model: Model
    backgrounds: Sequence[Condition]
    varied: Collection[str]
    scale: float | None
    clamp: float | None

    def __post_init__(self) -> None:
        if self.scale is not None and self.clamp is not None:
            raise InputError("Give `scale` to multiply each target, or `clamp` to hold it, but not both.")
        Range(0).require("scale", self.factor)
        if self.factor == 1:
            raise InputError(
                "A scale of 1 changes nothing. Use 0 for a full knockdown, or 0.5 to leave half."
            )

    @property
    def factor(self) -> float:
        """What each target is multiplied by."""
        return float(self.scale or 0)

    @property
    def name(self) -> str:
        """What is done, as a noun."""
        if self.clamp is not None:
            return f"clamp at {self.clamp:g}"
        if self.factor > 1:
            return f"{self.factor:g}-fold over-expression"
        return f"knockdown to {100 * self.factor:g}%" if self.factor else "knockdown"

    @property
    def method(self) -> str:
        """What is done, as a sentence of a paper's methods."""
        if self.clamp is not None:
            return f"Each target was held at {self.clamp:g}, whatever its regulators did."
        if isinstance(self.model, LogicNetwork):
            return (
                f"Each target's ymax was multiplied by {self.factor:g}. For a clamped species or a "
                "parameter, its value was."
            )
        if self.factor:
            return (
                f"Each target, a parameter or a species at a fixed level, was multiplied by {self.factor:g}."
            )
        return "Each target was held at 0."

    def on(self, targets: Names | None) -> dict[str, Perturbation]:
        """The perturbation of each species or parameter, by its one spelling. None means every species."""
        each = [self._under(background, targets) for background in self.backgrounds]
        return {name: Perturbation.across([found[name] for found in each]) for name in each[0]}

    def _under(self, background: Condition, targets: Names | None) -> dict[str, Perturbation]:
        model, found = self.model, {}
        for name in own_species(model) if targets is None else name_list("targets", targets):
            is_species = name in model.species_ids or name in model.species_names
            if levels := model.levels_of(name):
                found[name] = self._on_gene(name, levels, background)
            elif is_species or (isinstance(model, LogicNetwork) and split_name(name) is None):
                species = model.species_ids[model.species_index(name)]
                each = (self._on_species(level, background) for level in self._with_implied(species))
                found[species] = sum(each, Perturbation())
            elif self.clamp is None:
                parameter = model.parameter(name)
                found[parameter.name] = self._multiplied(parameter, background)
            else:
                raise InputError(f"Only a species can be clamped, and {name} is none.")
        return found

    def _with_implied(self, species: str) -> tuple[str, ...]:
        """A gene that cannot reach a level reaches no higher one, and one held there is above the lower."""
        levels = self.model.levels_beside(species) if isinstance(self.model, LogicNetwork) else (species,)
        at = levels.index(species)
        if self.clamp is not None and self.clamp >= 0.5:
            return levels[: at + 1]
        return levels[at:] if self.factor < 1 else (species,)

    def _on_gene(self, gene: str, levels: tuple[str, ...], background: Condition) -> Perturbation:
        if self.clamp is not None:
            return Perturbation(self.model.resolve({Kind.CLAMP.of(gene): self.clamp}))
        return sum((self._on_species(level, background) for level in levels), Perturbation())

    def _on_species(self, species: str, background: Condition) -> Perturbation:
        model = self.model
        hold = model.parameter(Kind.CLAMP.of(species))
        if self.clamp is not None:
            return Perturbation(model.resolve({hold.name: self.clamp}))
        if hold.name in self.varied or hold.name in dict(background) or not math.isnan(hold.value):
            return self._multiplied(hold, background)
        if isinstance(model, LogicNetwork):
            return self._multiplied(model.parameter(Kind.YMAX.of(species)), background)
        if self.factor and isinstance(model, KineticModel) and species in steady_symbols(model):
            return self._multiplied(model.parameter(species), background)
        if self.factor:
            raise InputError(
                f"A kinetic model does not say what part of {species} to scale. As targets, name parameters "
                f"such as its rate of production or y0({species})."
            )
        return Perturbation(Condition(((hold.name, 0.0),)))

    def _multiplied(self, parameter: Parameter, background: Condition) -> Perturbation:
        with located(f"Scaling by {self.factor:g}"):
            return Perturbation.scaling(self.model, parameter, self.factor, background, self.varied)


def are_one(model: Model, targets: Sequence[str], readouts: Sequence[str]) -> NDArray[np.bool_]:
    """By target and readout, whether they are one species, or belong to one multi-valued gene."""
    genes = model.genes if isinstance(model, LogicNetwork) else {}
    gene_of = {level: gene for gene, levels in genes.items() for level in levels}
    rows, columns = ([gene_of.get(name, name) for name in names] for names in (targets, readouts))
    return np.asarray(np.equal.outer(rows, columns))

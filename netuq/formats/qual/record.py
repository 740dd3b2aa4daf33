"""Squares the network that an SBML-qual file records with the file's own logic, which wins."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from netuq.errors import listed, warn
from netuq.formats.qual.levels import Levels
from netuq.formats.sbml.document import Identifiers
from netuq.model.logic.boolean import boolean_function, input_level
from netuq.model.logic.expression import FALSE, TRUE, Expression, simplified
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Reaction, Species


class Reading(NamedTuple):
    """What a document's own elements say. Its Boolean `species` stand for the `levels` of its `elements`."""

    elements: dict[str, Any]
    levels: Levels
    species: list[Species]
    functions: dict[str, Expression]


def sbml_ids(network: LogicNetwork) -> dict[str, str]:
    """The SBML ID under which each species is written."""
    return dict(zip(network.species_ids, Identifiers().assign(network.species_ids), strict=True))


def original_ids(recorded: LogicNetwork | None) -> dict[str, str]:
    """The recorded species behind each SBML ID."""
    return {} if recorded is None else {sid: id_ for id_, sid in sbml_ids(recorded).items()}


def initial_level(network: LogicNetwork, species: Species, function: Expression | None) -> int:
    """The level at which a species with that Boolean function is written. A free input stays at it."""
    if function is None:
        return input_level(network, species.id)
    return int((species.y0 if species.clamp is None else species.clamp) >= 0.5)


def reconciled(
    recorded: LogicNetwork, found: LogicNetwork, functions: Mapping[str, Expression]
) -> LogicNetwork:
    """The recorded network, but with the `found` logic and initial level wherever those were edited."""
    before = {species.id: species for species in recorded.species}
    species, rewired, restarted = [], [], []
    for now in found.species:
        earlier = before.get(now.id, now)
        written = boolean_function(recorded, now.id) if now.id in before else None
        moved = now.id in before and now.y0 != initial_level(recorded, earlier, written)
        if (
            now.id not in before
            or not keeps_function(recorded, now.id, functions.get(now.id))
            or (moved and written is None)
        ):
            rewired.append(now.id)
            earlier = replace(earlier, clamp=None, ymax=earlier.ymax or 1.0)
        elif moved:
            restarted.append(now.id)
        species.append(replace(earlier, y0=now.y0) if moved else earlier)
    removed = [id_ for id_ in before if id_ not in found.producers]
    if edited := [*rewired, *restarted, *removed]:
        warn(f"{found.name} was edited after it was written, so its own logic is used for {listed(edited)}.")
    return replace(recorded, species=tuple(species), reactions=_reactions(recorded, found, set(rewired)))


def keeps_function(network: LogicNetwork, species: str, function: Expression | None) -> bool:
    """Whether a species has this Boolean function, which is None for a free input."""
    own = boolean_function(network, species)
    if function is None:
        return own is None
    if own is None:
        # A free input that is fully on, or fully off, acts as that constant.
        weight = max(network.reactions[at].w for at in network.producers[species])
        return simplified(function) == {1.0: TRUE, 0.0: FALSE}.get(weight)
    return simplified(own) == simplified(function)


def _reactions(recorded: LogicNetwork, found: LogicNetwork, rewired: set[str]) -> tuple[Reaction, ...]:
    """The recorded reactions that still hold, with their values, and then the new ones."""

    def key(reaction: Reaction) -> tuple[str, frozenset[Expression]]:
        return reaction.product, frozenset(map(simplified, reaction.reactants))

    def holds(reaction: Reaction) -> bool:
        if reaction.product in rewired:
            return bool(reaction.reactants and reaction.w) and new.pop(key(reaction), None) is not None
        tokens = (reaction.product, *reaction.left_side)
        return all(token in found.producers for token in tokens if isinstance(token, str))

    new = {key(reaction): reaction for reaction in found.reactions if reaction.product in rewired}
    kept = tuple(filter(holds, recorded.reactions))
    identifiers = Identifiers(reaction.id for reaction in recorded.reactions)
    return (*kept, *(replace(reaction, id=identifiers.fresh(reaction.id)) for reaction in new.values()))

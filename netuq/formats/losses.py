"""What a format that holds only logic leaves out of a network."""

import re
from pathlib import Path

from netuq.errors import listed, warn
from netuq.model.logic.boolean import BOOLEAN_N, boolean_function, input_level
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Reaction, Species
from netuq.model.logic.starts import species_in
from netuq.model.parameters import REACTION_KINDS, SPECIES_KINDS_AND_CLAMP, Kind

_EXTRAS = {"layout": r"<(?:\w+:)?listOfLayouts\b", "references": r"<\w+:RDF\b", "notes": r"<notes\b"}


def document_extras(network: LogicNetwork) -> list[str]:
    """What the SBML-qual document of a network holds that the network itself does not."""
    return [extra for extra, pattern in _EXTRAS.items() if re.search(pattern, network.qual_text)]


def initial_state(network: LogicNetwork) -> dict[str, bool]:
    """Whether each species starts on. A free input stays as it starts, so it starts at its weight."""
    state = {}
    for species in network.species:
        if species.clamp is not None:
            state[species.id] = species.clamp >= 0.5
        elif boolean_function(network, species.id) is None:
            state[species.id] = bool(input_level(network, species.id))
        else:
            state[species.id] = species.y0 >= 0.5
    return state


def warn_of_random_starts(path: Path, network: LogicNetwork) -> None:
    """Say which species start at random in the file's own tool."""
    if species := species_in(network.random_starts):
        warn(
            f"In {path.name} these start at random: {listed(species)}. `fates` draws their starts. "
            "Any other run starts them in their likelier state, or else off."
        )


def beyond_logic(
    network: LogicNetwork, holder: str, *, constants: bool = True, initial_states: bool = False
) -> list[str]:
    """A sentence for each kind of thing that is lost.

    A format with `constants` keeps an input that is 1, and one with `initial_states` a start at 1.
    """
    lost = []
    if initial_states:
        network = network.set({Kind.Y0.of(species.id): 0 for species in network.species if species.y0 == 1})
    if changed := _changed_parameters(network, constants):
        lost.append(f"{holder} holds no parameters, so these values are lost: {listed(changed)}.")
    if network.dialect != "netflux":
        lost.append(f"{holder} does not record the dialect. Load it with the dialect {network.dialect}.")
    parts: tuple[Species | Reaction, ...] = (*network.species, *network.reactions)
    labels = {
        "species names": any(species.name not in ("", species.id) for species in network.species),
        "reaction IDs": any(
            reaction.id != f"r{at}" for at, reaction in enumerate(network.reactions, start=1)
        ),
        "modules": any(part.module for part in parts),
        "notes": any(part.notes for part in parts),
    }
    if present := [label for label, found in labels.items() if found]:
        lost.append(f"{holder} has no place for {listed(present)}.")
    return lost


def _changed_parameters(network: LogicNetwork, constants: bool) -> list[str]:
    """The parameters whose values are not those that an import gives."""
    plain_species, plain_reaction = Species(""), Reaction("", (), "", n=BOOLEAN_N)
    changed = []
    for index, reaction in enumerate(network.reactions):
        if reaction.is_input:
            constant = (
                constants
                and reaction.w == 1
                and network.species[network.species_index(reaction.product)].y0 < 1
            )
            kinds = [] if constant or reaction.w == 0 else [Kind.W]
        else:
            kinds = [
                kind for kind in REACTION_KINDS if getattr(reaction, kind) != getattr(plain_reaction, kind)
            ]
        changed += [network.parameter_at(kind, index) for kind in kinds]
    for index, species in enumerate(network.species):
        kinds = [
            kind for kind in SPECIES_KINDS_AND_CLAMP if getattr(species, kind) != getattr(plain_species, kind)
        ]
        changed += [network.parameter_at(kind, index) for kind in (*kinds, *species.drugs)]
    return [f"{parameter.name}={parameter.value:g}" for parameter in changed]

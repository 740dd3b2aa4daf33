"""How the simulated cells of a logic network start."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from netuq.errors import listed
from netuq.model.conditions import Condition
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.starts import RandomStart, species_in
from netuq.model.parameters import Kind
from netuq.sampling.designs import Design, Floats, RandomDesign


@dataclass(frozen=True, eq=False)
class StartingAtRandom(Design):
    """The samples of a design, each with its own draw of a network's random starts."""

    names: tuple[str, ...]
    design: Design
    starts: tuple[RandomStart, ...]
    seed: int

    @classmethod
    def of(cls, design: Design, starts: tuple[RandomStart, ...], seed: int) -> Design:
        """The parameters of the starts come last."""
        return cls(
            (*design.names, *(name for start in starts for name, _ in start[0][1])), design, starts, seed
        )

    def __len__(self) -> int:
        return len(self.design)

    def block(self, start: int, stop: int) -> Floats:
        picks = RandomDesign((), (), len(self), self.seed, stream=1)
        rows = [self.design.block(start, stop)]
        for states, shares in zip(self.starts, picks.shares(start, stop, len(self.starts)), strict=True):
            levels = np.array([list(state.constants.values()) for _, state in states])
            rows.append(levels[np.searchsorted(np.cumsum([chance for chance, _ in states[:-1]]), shares)].T)
        return np.vstack(rows)


def with_input_starts(network: LogicNetwork, condition: Condition) -> Condition:
    """An input that may start on starts at the weight that the condition gives it, and so gives no pulse."""
    given, random = network.resolve(condition).constants, species_in(network.random_starts)
    starts = {
        Kind.Y0.of(species): given[weight]
        for species, weight in _weights(network).items()
        if weight in given and (species in random or network.parameter(Kind.Y0.of(species)).value)
    }
    return Condition.of(starts) + condition


def pulse_cautions(network: LogicNetwork, conditions: Iterable[Condition]) -> list[str]:
    """About inputs that are on at the start and have no weight, as after `set` has switched one off."""
    assigned = [{name for name, _ in network.resolve(condition)} for condition in conditions]
    off = {species for species, weight in _weights(network).items() if not network.parameter(weight).value}
    fading = [
        species.id
        for species in network.species
        if species.id in off and species.y0 and species.clamp is None
        if any(names.isdisjoint([Kind.Y0.of(species.id), Kind.CLAMP.of(species.id)]) for names in assigned)
    ]
    if not fading:
        return []
    return [
        f"These inputs start on and have the weight 0, so each cell gets a pulse: {listed(fading)}. "
        f"To remove one, set y0({fading[0]})=0 too."
    ]


def _weights(network: LogicNetwork) -> dict[str, str]:
    """The name of the weight of each species that one input reaction alone produces."""
    return {
        species: network.parameter_at(Kind.W, at[0]).name
        for species, at in network.producers.items()
        if len(at) == 1 and network.reactions[at[0]].is_input
    }

"""AND and OR gates, and what switching one does (Cao et al. 2020)."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from netuq.model.logic.expression import Expression, Operator
from netuq.model.logic.parts import Reaction

# What a switch does to each kind of gate.
SWITCHES = {"and": "AND to OR", "or": "OR to AND"}


@dataclass(frozen=True)
class Gate:
    """An AND gate is a species with one reaction of several reactants; an OR gate has several reactions.

    `regulated` holds the positions of the reactions that a switch rewires: input reactions stay as they are.
    An inner AND is a reaction of several reactants beside others, and has that reaction's `label`.
    """

    species: str
    kind: Literal["and", "or"]
    regulated: tuple[int, ...]
    label: str = ""

    @property
    def name(self) -> str:
        """What stands in `switch(...)`: the species, with the reaction of an inner AND, as in `Akt:r12`."""
        return f"{self.species}:{self.label}" if self.label else self.species

    @property
    def inert(self) -> bool:
        """Whether a switch changes nothing, because at most one of the OR's reactions is regulated."""
        return self.kind == "or" and len(self.regulated) < 2

    def rewired(self, reactions: Sequence[Reaction]) -> list[tuple[Expression, ...]]:
        """The reactants of each reaction after the switch. All take the mean parameters of the old ones."""
        reactants = [reactant for at in self.regulated for reactant in reactions[at].reactants]
        if self.kind == "and":
            return [(reactant,) for reactant in reactants]
        return [tuple(dict.fromkeys(reactants))]


def find_gate(species: str, positions: Sequence[int], reactions: Sequence[Reaction]) -> Gate | None:
    """The gate of a species that the reactions at these positions produce, if it is one."""
    regulated = tuple(at for at in positions if not reactions[at].is_input)
    if len(positions) > 1:
        return Gate(species, "or", regulated)
    if regulated and len(reactions[regulated[0]].reactants) > 1:
        return Gate(species, "and", regulated)
    return None


def inner_ands(gate: Gate, reactions: Sequence[Reaction], labels: Sequence[str]) -> list[Gate]:
    """The ANDs among the reactions of an OR gate, which the gates of Cao et al. do not include."""
    positions = gate.regulated if gate.kind == "or" else ()
    return [
        Gate(gate.species, "and", (at,), labels[at]) for at in positions if len(reactions[at].reactants) > 1
    ]


def nested_ands(reactions: Sequence[Reaction]) -> int:
    """How many ANDs stand within the brackets of a reactant, where no switch reaches."""
    tokens = (token for reaction in reactions for reactant in reaction.reactants for token in reactant)
    return sum(isinstance(token, Operator) and token.kind == "and" for token in tokens)


def switched(reactions: Sequence[Reaction], gates: Collection[Gate]) -> tuple[Reaction, ...]:
    """The reactions with these gates switched. The new ones stand where the first old one stood.

    A switched OR merges all its reactants, whatever the switches of its inner ANDs.
    """
    slots = [[reaction] for reaction in reactions]
    for gate in sorted(gates, key=lambda gate: gate.kind == "or"):
        if gate.inert:
            continue
        old = [reactions[at] for at in gate.regulated]
        merged = replace(
            old[0],
            w=fmean(reaction.w for reaction in old),
            n=fmean(reaction.n for reaction in old),
            EC50=fmean(reaction.EC50 for reaction in old),
        )
        for at in gate.regulated:
            slots[at] = []
        slots[gate.regulated[0]] = [
            replace(merged, id=f"{merged.id}_{number}" if number > 1 else merged.id, reactants=reactants)
            for number, reactants in enumerate(gate.rewired(reactions), start=1)
        ]
    return tuple(reaction for slot in slots for reaction in slot)

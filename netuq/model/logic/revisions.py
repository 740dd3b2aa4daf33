"""Single revisions of a network: a new edge, a further reactant of an AND, a deletion or a switch."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from netuq.errors import InputError, Problems
from netuq.model.logic.editing import median_kinetics, unused_id
from netuq.model.logic.expression import NOT, Expression, signed_species, to_text
from netuq.model.logic.gates import Gate, switched
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Reaction
from netuq.model.parameters import Kind, Parameter, owner_of

KINDS = EDGE, REACTANT, DELETION, SWITCH = "edge", "reactant", "deletion", "switch"
# The weight of a new reaction in CLASSED (Khalilimeybodi et al. 2020).
WEIGHT = 0.5
# The header of the note that marks a changed reaction.
MARK = "Revision"


class Candidate(NamedTuple):
    """An edge that a user proposes. A `sign` of 0 stands for either. `place` is its file and row."""

    source: str
    target: str
    sign: int = 0
    prior: float = 1.0
    place: str = ""


@dataclass(frozen=True)
class Revision:
    """One change to the reactions that produce `target`.

    An edge is a new reaction of that `weight`, from `source` with a `sign` of 1 or -1. A reactant joins the
    AND of the reaction at the position `reaction`, which is also where a deletion or the switch of an inner
    AND acts. `prior` is a weight, relative to the other revisions that are tried.
    """

    kind: str
    target: str
    source: str = ""
    sign: int = 0
    reaction: int | None = None
    weight: float = WEIGHT
    prior: float = field(default=1.0, compare=False)

    @property
    def literal(self) -> Expression:
        """The source as a reactant."""
        return (self.source,) if self.sign > 0 else (self.source, NOT)

    def parameter(self, network: LogicNetwork) -> Parameter:
        """The weight that a deletion sets to 0, or the switch that a switch sets to 1."""
        if self.reaction is None:
            return network.parameter(Kind.SWITCH.of(self.target))
        weight = network.parameter_at(Kind.W, self.reaction)
        if self.kind == SWITCH:
            return network.parameter(Kind.SWITCH.of(f"{self.target}:{owner_of(weight.name)}"))
        return weight

    def rule(self, network: LogicNetwork) -> str:
        """The rules that it writes, or the one that it deletes."""
        if self.kind == SWITCH:
            sides = network.gate(self.parameter(network)).rewired(network.reactions)
        elif self.reaction is None:
            sides = [(self.literal,)]
        else:
            further = (self.literal,) if self.kind == REACTANT else ()
            sides = [network.reactions[self.reaction].reactants + further]
        return "; ".join(Reaction("", side, self.target).rule for side in sides)

    def label(self, network: LogicNetwork) -> str:
        """In a few words, as in `add !A => B`."""
        if self.kind == SWITCH:
            gate = network.gate(self.parameter(network))
            return f"switch {gate.name} to {'OR' if gate.kind == 'and' else 'AND'}"
        if self.kind == REACTANT:
            assert self.reaction is not None
            return f"require {to_text(self.literal)} in {network.reactions[self.reaction].rule}"
        return f"{'add' if self.kind == EDGE else 'delete'} {self.rule(network)}"


def additions(
    network: LogicNetwork,
    candidates: Iterable[Candidate] | None = None,
    kinds: Collection[str] = (EDGE, REACTANT),
    weight: float = WEIGHT,
) -> list[Revision]:
    """Each way to add these edges, or any between two species: as a new reaction, and within each old one.

    Each way has the prior weight of its candidate. What the network has already is left out.
    """
    ids = network.species_ids
    if candidates is None:
        edges = [Candidate(a, b, sign) for b in ids for a in ids if a != b for sign in (1, -1)]
    else:
        edges = _resolved(network, candidates)
    mentions = [{name for name, _ in signed_species(each.left_side)} for each in network.reactions]
    found: dict[Revision, None] = {}
    for source, target, given, prior, _ in edges:
        acting = [at for at in network.producers[target] if network.reactions[at].w and mentions[at]]
        for sign in [given] if given else [1, -1]:
            edge = Revision(EDGE, target, source, sign, None, weight)
            if EDGE in kinds and all(network.reactions[at].reactants != (edge.literal,) for at in acting):
                found[Revision(EDGE, target, source, sign, None, weight, prior)] = None
            if REACTANT in kinds:
                lacking = [at for at in acting if source not in mentions[at]]
                found |= {Revision(REACTANT, target, source, sign, at, WEIGHT, prior): None for at in lacking}
    return list(found)


def deletions(network: LogicNetwork) -> list[Revision]:
    """The deletion of each reaction that has an effect."""
    found = []
    for at, reaction in enumerate(network.reactions):
        if reaction.w or runs_without_weight(network, reaction):
            mentions = list(signed_species(reaction.left_side))
            source, sign = mentions[0] if len(mentions) == 1 else ("", 0)
            found.append(Revision(DELETION, reaction.product, source, sign, at))
    return found


def switches(gates: Iterable[Gate]) -> list[Revision]:
    """The switch of each of these gates."""
    return [
        Revision(SWITCH, gate.species, reaction=gate.regulated[0] if gate.label else None) for gate in gates
    ]


def runs_without_weight(network: LogicNetwork, reaction: Reaction) -> bool:
    """In the mean-normalised dialect a lone inhibitor gives 1 - w f, so a weight of 0 turns it fully on."""
    reactants = reaction.reactants
    return network.dialect == "mean-normalised" and len(reactants) == 1 and len(reactants[0]) > 1


def replacements(gate: Gate, reactions: Sequence[Reaction]) -> tuple[Reaction, ...]:
    """The reactions that a switch puts in place of the gate's own."""
    old = [reactions[at] for at in gate.regulated]
    return switched(old, [replace(gate, regulated=tuple(range(len(old))))])


def usual_kinetics(network: LogicNetwork) -> tuple[float, float]:
    """The n and the EC50 of a new reaction."""
    return median_kinetics(network.reactions)


def revised(network: LogicNetwork, revisions: Iterable[Revision], *, marked: bool = True) -> LogicNetwork:
    """The network after these revisions of it. A `marked` reaction says in a note how it was changed.

    Conditions may name reactions by their positions, so every reaction keeps its place: new ones come last,
    and a deleted one stays with a weight of 0.
    """
    reactions, (n, ec50) = list(network.reactions), usual_kinetics(network)

    def put(at: int, reaction: Reaction, note: str) -> None:
        if marked:
            earlier = [text for header, text in reaction.notes if header == MARK]
            others = tuple(pair for pair in reaction.notes if pair[0] != MARK)
            reaction = replace(reaction, notes=((MARK, "; ".join([*earlier, note])), *others))
        reactions[at : at + 1] = [reaction]

    def append(reaction: Reaction, note: str) -> None:
        taken = {*network.species_ids, *(each.id for each in reactions)}
        put(len(reactions), replace(reaction, id=unused_id(taken, len(reactions) + 1)), note)

    revisions = sorted(dict.fromkeys(revisions), key=lambda revision: KINDS.index(revision.kind))
    _refuse_clashes(network, revisions)
    for revision in revisions:
        at = revision.reaction
        if revision.kind == SWITCH:
            gate = network.gate(revision.parameter(network))
            if gate.inert:
                continue
            old = [reactions[at] for at in gate.regulated]
            first, *others = replacements(gate, reactions)
            note = f"switched from {'; '.join(each.rule for each in old)}"
            put(gate.regulated[0], first, note)
            for at in gate.regulated[1:]:
                put(at, _silenced(network, reactions[at]), f"merged into {first.id}")
            for reaction in others:
                append(reaction, note)
        elif at is None:
            append(Reaction("", (revision.literal,), revision.target, revision.weight, n, ec50), "added")
        elif revision.kind == REACTANT:
            extended = replace(reactions[at], reactants=(*reactions[at].reactants, revision.literal))
            put(at, extended, f"changed from {reactions[at].rule}")
        else:
            put(
                at,
                _silenced(network, reactions[at]),
                f"deleted {reactions[at].rule}, of weight {reactions[at].w:g}",
            )
    return replace(network, reactions=tuple(reactions))


def _silenced(network: LogicNetwork, reaction: Reaction) -> Reaction:
    if runs_without_weight(network, reaction):
        reaction = replace(reaction, reactants=(reaction.reactants[0][:1],))
    return replace(reaction, w=0.0)


def _refuse_clashes(network: LogicNetwork, revisions: Sequence[Revision]) -> None:
    for switch in (each for each in revisions if each.kind == SWITCH):
        rewired = network.gate(switch.parameter(network)).regulated
        for other in revisions:
            if other.kind in (DELETION, SWITCH) and other != switch and other.reaction in rewired:
                both = f"'{switch.label(network)}' and '{other.label(network)}'"
                raise InputError(f"{both} change the same reaction. Choose one of them.")


def _resolved(network: LogicNetwork, candidates: Iterable[Candidate]) -> list[Candidate]:
    problems, found = Problems(), []
    for number, candidate in enumerate(candidates, start=1):
        with problems.at(candidate.place or f"Candidate {number}"):
            if candidate.sign not in (-1, 0, 1):
                raise InputError(f"The sign is 1, -1, or 0 for either, not {candidate.sign!r}.")
            if not 0 <= candidate.prior < math.inf:
                raise InputError(f"A prior weight is a number of at least 0, not {candidate.prior:g}.")
            source, target = (network.species_ids[network.species_index(name)] for name in candidate[:2])
            found.append(candidate._replace(source=source, target=target))
    problems.raise_if_any(most=20)
    # An edge that is listed twice keeps its highest weight.
    return sorted((each for each in found if each.prior), key=lambda each: -each.prior)

"""The checks that a model goes through. Each finds things that are legal, and often a mistake."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from netuq.model.logic.expression import is_literal, negated
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Reaction
from netuq.model.maths import Apply, Formula, parts, symbols
from netuq.model.parameters import Kind

if TYPE_CHECKING:
    import networkx as nx

    from netuq.model.kinetic.equations import Equations

_MEANINGS = {
    "unproduced": "Nothing produces these species",
    "isolated": "These species are not linked to any other",
    "unreached": "No input reaches these species",
    "inputs_off": "Every input has weight 0, so set one of these to stimulate the network",
    "duplicate_rules": "These reactions repeat each other, and each repeat adds to the effect",
    "repeated_ids": "Several reactions share these IDs, so name them by position",
    "similar_ids": "These species differ only in letter case",
    "repeated_reactants": "These reactions name a reactant twice, which weakens them",
    "contradictions": "These reactions need a species to be both active and inactive",
    "switched_off": "These values of 0 switch a part off",
    "clamped": "These species are held at a fixed value",
    "high_EC50": "EC50^n is 0.5 or more in these reactions, where other tools may give complex numbers",
    "no_value": "These parameters have no value",
    "unused_parameters": "Nothing uses these parameters",
    "no_rate": "These reactions have no rate law, or a rate of 0",
}


class Finding(NamedTuple):
    """The name of a check, and the species, reactions or parameters that it found."""

    check: str
    items: tuple[str, ...]

    @property
    def meaning(self) -> str:
        """What the check looks for."""
        return _MEANINGS[self.check]


def logic_findings(network: LogicNetwork, graph: nx.DiGraph) -> tuple[Finding, ...]:
    """What the checks find in a logic network and its signed graph."""
    import networkx as nx

    def described(at: int) -> str:
        reaction = network.reactions[at]
        rule = reaction.rule if len(reaction.left_side) < 12 else f"... => {reaction.product}"
        return f"{reaction.id or at + 1} ({rule})"

    reactions = list(enumerate(network.reactions))
    inputs = [reaction for _, reaction in reactions if reaction.is_input]
    regulated = [(at, reaction) for at, reaction in reactions if not reaction.is_input]
    sources = list(dict.fromkeys(reaction.product for reaction in inputs))
    reached = {species for layer in nx.bfs_layers(graph, sources) for species in layer}
    same_rules = _alike((at, (reaction.product, frozenset(reaction.reactants))) for at, reaction in reactions)
    same_ids = _alike((at, reaction.id) for at, reaction in reactions if reaction.id)
    same_letters = _alike(enumerate(id_.casefold() for id_ in network.species_ids))
    off = [network.parameter_at(Kind.W, at).name for at, reaction in regulated if reaction.w == 0]
    return _found(
        unproduced=(
            species.id
            for species in network.species
            if not network.producers[species.id] and species.clamp is None
        ),
        isolated=(id_ for id_ in graph if len(graph) > 1 and set(nx.all_neighbors(graph, id_)) <= {id_}),
        unreached=(id_ for id_ in graph if sources and id_ not in reached and network.producers[id_]),
        inputs_off=() if any(reaction.w for reaction in inputs) else map(Kind.W.of, sources),
        duplicate_rules=(" = ".join(map(described, group)) for group in same_rules),
        repeated_ids=(network.reactions[group[0]].id for group in same_ids),
        similar_ids=(" and ".join(network.species_ids[at] for at in group) for group in same_letters),
        repeated_reactants=(
            described(at)
            for at, reaction in regulated
            if len(set(reaction.reactants)) < len(reaction.reactants)
        ),
        contradictions=(described(at) for at, reaction in regulated if _contradicts_itself(reaction)),
        switched_off=off + [Kind.YMAX.of(species.id) for species in network.species if species.ymax == 0],
        clamped=(species.id for species in network.species if species.clamp is not None),
        high_EC50=(described(at) for at, reaction in regulated if reaction.EC50**reaction.n >= 0.5),
    )


def kinetic_findings(equations: Equations) -> tuple[Finding, ...]:
    """What the checks find in a kinetic model, less whatever its events could overturn."""
    reactions, values = equations.reactions, dict(equations.values)
    rules = dict(equations.assignment_rules) | dict(equations.rate_rules)
    assigned = rules | dict(equations.initial_assignments)
    changes = [(*change, reaction.rate) for reaction in reactions for change in reaction.stoichiometry]
    formulas = [
        *rules.values(),
        *dict(equations.initial_assignments).values(),
        *(reaction.rate for reaction in reactions),
    ]
    formulas += [coefficient for _, coefficient, _ in changes] + [
        pool.conversion for pool in equations.species
    ]
    used = {name for formula in formulas for name in symbols(formula)}
    involved = used | set(rules) | {species for species, _, _ in changes}
    produced = set(rules) | {
        species for species, number, rate in changes if _may_produce(number, rate, rules)
    }
    whole = not (equations.unsupported or equations.events)
    empty = [
        species.id
        for species in equations.species
        if _starts_empty(values[species.id]) and species.id not in assigned
    ]
    same = _alike(
        (at, (frozenset(reaction.stoichiometry), reaction.rate)) for at, reaction in enumerate(reactions)
    )
    return _found(
        unproduced=(
            f"{id_} (which starts at 0)" for id_ in empty if whole and id_ in involved and id_ not in produced
        ),
        isolated=(species.id for species in equations.species if whole and species.id not in involved),
        duplicate_rules=(" = ".join(reactions[at].id for at in group) for group in same if whole),
        no_rate=(reaction.id for reaction in reactions if reaction.rate == 0),
        no_value=(id_ for id_ in equations.parameters if id_ not in assigned and _is_nan(values[id_])),
        unused_parameters=(id_ for id_ in equations.parameters if whole and id_ not in involved),
    )


def _found(**checks: Iterable[str]) -> tuple[Finding, ...]:
    findings = (Finding(check, tuple(items)) for check, items in checks.items())
    return tuple(finding for finding in findings if finding.items)


def _alike(keyed: Iterable[tuple[int, Hashable]]) -> list[list[int]]:
    """The groups of positions that share a key."""
    groups: dict[Hashable, list[int]] = {}
    for position, key in keyed:
        groups.setdefault(key, []).append(position)
    return [group for group in groups.values() if len(group) > 1]


def _contradicts_itself(reaction: Reaction) -> bool:
    literals = set(filter(is_literal, reaction.reactants))
    return any(negated(literal) in literals for literal in literals)


def _may_produce(coefficient: Formula, rate: Formula, ruled: Collection[str]) -> bool:
    """Whether a reaction may make a species: as a product, or as a reactant if its rate can be negative."""
    if not (isinstance(coefficient, float) and coefficient < 0):
        return True
    return any(
        part.operator in ("-", "neg") if isinstance(part, Apply) else part in ruled for part in parts(rate)
    )


def _starts_empty(value: Formula) -> bool:
    """A species that is declared in its other unit has a number times, or over, its compartment."""
    return (value.arguments[0] if isinstance(value, Apply) else value) == 0


def _is_nan(value: Formula) -> bool:
    return isinstance(value, float) and math.isnan(value)

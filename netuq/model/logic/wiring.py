"""A network as a circuit: species, and a node for each gate between them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from netuq.model.logic.expression import Connective, Operator, fold, signed_species
from netuq.model.logic.network import LogicNetwork

if TYPE_CHECKING:
    import networkx as nx

# A species is its ID. A gate is the position of its reaction, and its number within that reaction.
Node = str | tuple[int, int]


def wiring(network: LogicNetwork, *, most_gates: float = math.inf) -> nx.MultiDiGraph:
    """The circuit. A node has a `kind` (species, and, or). An edge has a `sign` and a `reaction` position.

    The edges into a species combine by OR. The logic of a species that needs more than `most_gates` gates
    becomes one node of the kind `logic`.
    """
    import networkx as nx

    graph = nx.MultiDiGraph(name=network.name)
    graph.add_nodes_from(network.species_ids, kind="species")
    for species, positions in network.producers.items():
        regulated = [at for at in positions if not network.reactions[at].is_input]
        sides = [network.reactions[at].left_side for at in regulated]
        gates = sum(isinstance(token, Operator) and token.kind != "not" for side in sides for token in side)
        if gates > most_gates:
            node = (regulated[0], 0)
            graph.add_node(node, kind="logic")
            for source, sign in dict.fromkeys(pair for side in sides for pair in signed_species(side)):
                graph.add_edge(source, node, sign=sign, reaction=regulated[0])
            graph.add_edge(node, species, sign=1, reaction=regulated[0])
        else:
            for position in regulated:
                _add_reaction(graph, network, position)
    return graph


def _add_reaction(graph: nx.MultiDiGraph, network: LogicNetwork, position: int) -> None:
    before = len(graph)

    def add_gate(kind: Connective, inputs: list[tuple[Node, int]]) -> tuple[Node, int]:
        gate = (position, len(graph) - before)
        graph.add_node(gate, kind=kind)
        for source, sign in inputs:
            graph.add_edge(source, gate, sign=sign, reaction=position)
        return gate, 1

    def wire(species: str) -> tuple[Node, int]:
        return species, 1

    reaction = network.reactions[position]
    source, sign = fold(reaction.left_side, wire, lambda inner: (inner[0], -inner[1]), add_gate)
    graph.add_edge(source, reaction.product, sign=sign, reaction=position)

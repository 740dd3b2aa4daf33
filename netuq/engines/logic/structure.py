"""The order in which to compute a network's species, from its strongly connected components."""

from collections.abc import Iterable
from functools import lru_cache

import networkx as nx

from netuq.model.logic.network import LogicNetwork


class Structure:
    """Species by position. `components` run from upstream to downstream, each ordered along its edges."""

    def __init__(self, network: LogicNetwork) -> None:
        position = {id_: index for index, id_ in enumerate(network.species_ids)}
        self.graph = nx.DiGraph()
        self.graph.add_nodes_from(position.values())
        self.graph.add_edges_from(
            (position[token], position[reaction.product])
            for reaction in network.reactions
            for token in reaction.left_side
            if isinstance(token, str)
        )
        condensed = nx.condensation(self.graph)
        members = [sorted(condensed.nodes[node]["members"]) for node in nx.topological_sort(condensed)]
        self.components = [self._along_edges(group) if len(group) > 2 else group for group in members]
        self.in_loops = {
            index for component in self.components if self.is_loop(component) for index in component
        }

    @staticmethod
    @lru_cache(maxsize=4)
    def of(network: LogicNetwork) -> "Structure":
        """The structure of a network, kept because a screen asks for it once for each part."""
        return Structure(network)

    def is_loop(self, component: list[int]) -> bool:
        """Whether a component feeds back on itself."""
        return len(component) > 1 or self.graph.has_edge(component[0], component[0])

    def upstream(self, species: Iterable[int]) -> set[int]:
        """These species, and all that they depend on."""
        layers = nx.bfs_layers(self.graph.reverse(copy=False), list(set(species)))
        return {index for layer in layers for index in layer}

    def _along_edges(self, members: list[int]) -> list[int]:
        """An order with few edges that point backward, each of which delays an iteration by a sweep."""
        loop = nx.DiGraph(self.graph.subgraph(members))
        busiest = max(members, key=loop.in_degree)
        return [*reversed(list(nx.dfs_postorder_nodes(loop, busiest)))]

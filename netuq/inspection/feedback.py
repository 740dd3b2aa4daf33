"""The feedback loops of a signed graph."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import networkx as nx

_ARROWS = {1: "->", -1: "-|", 0: "~>"}
# A graph can have exponentially many loops, so only enough to cover its species are sought, up to this many.
_MOST_LOOPS = 100


class Loop(NamedTuple):
    """Species in order, each with the sign of its edge to the next."""

    steps: tuple[tuple[str, int], ...]

    @property
    def sign(self) -> int:
        """1 for positive feedback, -1 for negative, and 0 if an edge has no single sign."""
        return math.prod(sign for _, sign in self.steps)

    def text(self, label: Callable[[str], str] = str) -> str:
        """The loop as in `A -> B -| A`."""
        edges = (f"{label(species)} {_ARROWS[sign]} " for species, sign in self.steps)
        return "".join(edges) + label(self.steps[0][0])


class Feedback(NamedTuple):
    """The groups of species that all reach each other, short loops that cover them, and the self-loops."""

    groups: tuple[tuple[str, ...], ...]
    loops: tuple[Loop, ...]
    self_loops: tuple[str, ...]


def find_feedback(graph: nx.DiGraph) -> Feedback:
    """The feedback in a graph whose edges have a `sign`. Larger groups and shorter loops come first."""
    import networkx as nx

    position = {species: at for at, species in enumerate(graph)}.__getitem__
    components = (group for group in nx.strongly_connected_components(graph) if len(group) > 1)
    groups = sorted((tuple(sorted(group, key=position)) for group in components), key=len, reverse=True)
    loops: list[Loop] = []
    for group in groups:
        members, covered = set(group), set[str]()
        for species in group:
            if species not in covered and len(loops) < _MOST_LOOPS:
                loops.append(_shortest_loop(graph, species, members))
                covered.update(member for member, _ in loops[-1].steps)
    loops.sort(key=lambda loop: len(loop.steps))
    return Feedback(tuple(groups), tuple(loops), tuple(nx.nodes_with_selfloops(graph)))


def _shortest_loop(graph: nx.DiGraph, start: str, members: set[str]) -> Loop:
    """The shortest way from a member of a group, through others, back to itself."""
    import networkx as nx

    came_from = {}
    for source, last in nx.generic_bfs_edges(
        graph, start, lambda node: filter(members.__contains__, graph[node])
    ):
        came_from[last] = source
        if graph.has_edge(last, start):
            break
    backwards = [start, last]
    while backwards[-1] != start:
        backwards.append(came_from[backwards[-1]])
    return Loop(tuple((source, graph[source][to]["sign"]) for source, to in pairwise(reversed(backwards))))

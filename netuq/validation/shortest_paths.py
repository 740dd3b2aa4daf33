"""Shortest paths, with and without a sign, from what an experiment perturbs."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise, product

import networkx as nx

from netuq.model.conditions import Condition
from netuq.model.logic.expression import signed_species
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import ANTAGONIST_KINDS, Kind, Parameter, owner_of
from netuq.model.signals import Dosing
from netuq.validation.assay import parts_read

Path = tuple[str, ...]
# A species, and whether it rises (1) or falls (-1).
_State = tuple[str, int]
_START = ("", 0)
# Finding a path of a given sign that repeats no species is NP-complete, so the search has a budget.
_MOST_SEARCHES = 500


class UndecidedError(Exception):
    """The search for a signed path ran out of its budget."""


class Contrast:
    """What differs between a control and a treatment, and the edges along which that can spread.

    `pushes` holds the direction in which each perturbed species is pushed: 1, -1, or 0 for either.
    """

    def __init__(self, network: LogicNetwork, graph: nx.DiGraph, control: Condition, treatment: Condition):
        self._network, self._graph = network, graph
        stated = [dict(network.with_numbers(condition)) for condition in (control, treatment)]
        settings = [{name: x for name, x in each.items() if not isinstance(x, Dosing)} for each in stated]
        parameters = list(map(network.parameter, settings[0] | settings[1]))
        given = [
            [setting.get(parameter.name, parameter.value) for setting in settings] for parameter in parameters
        ]
        # A signal counts as infinite: set, and not 0.
        self._assigned = {
            (parameter.kind, parameter.index): tuple(
                value if isinstance(value, float) else math.inf for value in values
            )
            for parameter, values in zip(parameters, given, strict=True)
        }
        self.pushes: dict[str, int] = {}
        for parameter, (before, after) in zip(parameters, given, strict=True):
            at, species = parameter.index, network.species_of(parameter)
            # A clamp in both conditions overrides all else that is done to a species.
            if before != after and (parameter.kind == Kind.CLAMP or not all(self._clamped(species))):
                self._add_push(species, self._push(parameter, *self._values(parameter.kind, at)))
        for name, value in (stated[0] | stated[1]).items():
            if isinstance(value, Dosing):
                self._add_doses(owner_of(name), stated[0].get(name), stated[1].get(name))

    def shortest(self, readout: str) -> Path | None:
        """A shortest path from any perturbed species, or None."""
        walks = [self._walks[goal] for goal in product(self._ends(readout), (1, -1)) if goal in self._walks]
        return _species_of(min(walks, key=len)) if walks else None

    def signed(self, readout: str, sign: int) -> Path | None:
        """A shortest path that moves the readout that way and passes no species twice, or None."""
        paths = (self._path_to((end, sign)) for end in self._ends(readout))
        return min(filter(None, paths), key=len, default=None)

    def _ends(self, readout: str) -> tuple[str, ...]:
        """A path reaches a multi-valued gene at any of its levels, and a formula at any of its species."""
        return tuple(sorted(parts_read(self._network, readout)))

    def _add_push(self, species: str, push: int) -> None:
        self.pushes[species] = push if self.pushes.get(species, push) == push else 0

    def _add_doses(self, species: str, before: object, after: object) -> None:
        if before == after or all(self._clamped(species)):
            return
        if before is None:
            self._add_push(species, 1)
        elif after is None:
            self._add_push(species, -1)
        else:
            self._add_push(species, 0)

    def _path_to(self, goal: _State) -> Path | None:
        """A shortest path to a state that passes no species twice.

        A lap of a negative loop would flip any sign, though feedback only weakens a response. So where the
        shortest walk has a species both rise and fall, the search branches on barring one or the other.
        """
        if goal not in self._walks:
            return None
        queue: list[tuple[int, list[_State], tuple[_State, ...]]] = [(0, self._walks[goal], ())]
        for _ in range(_MOST_SEARCHES):
            _, walk, barred = heapq.heappop(queue)
            path = _species_of(walk)
            species, visits = Counter(path).most_common(1)[0]
            if visits == 1:
                return path
            for state in {(species, 1), (species, -1)} - {goal}:
                allowed = nx.restricted_view(self._states, (*barred, state), ())
                try:
                    other = nx.bidirectional_shortest_path(allowed, _START, goal)
                except nx.NetworkXNoPath:
                    continue
                heapq.heappush(queue, (len(other), other, (*barred, state)))
            if not queue:
                return None
        raise UndecidedError

    def text(self, path: Path) -> str:
        """A path as `A -> B -| C`. An edge that acts both ways is `-o`."""
        arrows = {frozenset({1}): "->", frozenset({-1}): "-|"}
        steps = pairwise(path)
        return path[0] + "".join(f" {arrows.get(self._signs(*step), '-o')} {step[1]}" for step in steps)

    @cached_property
    def _walks(self) -> Mapping[_State, list[_State]]:
        return dict(nx.single_source_shortest_path(self._states, _START))

    @cached_property
    def _states(self) -> nx.DiGraph:
        """The graph with each species twice, as rising and as falling."""
        states = nx.DiGraph()
        states.add_node(_START)
        states.add_edges_from(
            (_START, (species, way))
            for species, push in self.pushes.items()
            for way in (1, -1)
            if way != -push
        )
        states.add_edges_from(
            ((source, way), (target, way * sign))
            for source, target in self._reached_edges()
            for sign in sorted(self._signs(source, target))
            for way in (1, -1)
        )
        return states

    def _reached_edges(self) -> Iterator[tuple[str, str]]:
        for layer in nx.bfs_layers(self._graph, list(self.pushes)):
            yield from (edge for edge in self._graph.out_edges(layer) if not self._is_held(edge[1]))

    def _is_held(self, species: str) -> bool:
        """Whether a condition clamps or knocks out the species, so that no difference passes through it."""
        index = self._network.species_index(species)
        return 0 in self._values(Kind.YMAX, index) or any(self._clamped(species))

    def _clamped(self, species: str) -> list[bool]:
        index = self._network.species_index(species)
        return [not math.isnan(level) for level in self._values(Kind.CLAMP, index)]

    def _signs(self, source: str, target: str) -> frozenset[int]:
        """The signs of an edge, from those of its reactions that have a weight."""
        edge = self._graph.edges[source, target]
        live = [at for at in edge["reactions"] if any(self._values(Kind.W, at))]
        if live and edge["sign"]:
            return frozenset({edge["sign"]})
        sides = (self._network.reactions[at].left_side for at in live)
        return frozenset(
            sign for side in sides for regulator, sign in signed_species(side) if regulator == source
        )

    def _values(self, kind: str, index: int) -> tuple[float, ...]:
        """A parameter under the control and the treatment."""
        return self._assigned.get((kind, index)) or (self._network.value_at(kind, index),) * 2

    def _push(self, parameter: Parameter, before: float, after: float) -> int:
        network, kind = self._network, parameter.kind
        if kind in (Kind.N, Kind.TAU, Kind.SWITCH) or math.inf in (before, after):
            return 0
        if math.isnan(before) or math.isnan(after):
            # A free species lies somewhere from 0 to its ymax.
            held, way = (after, 1) if math.isnan(before) else (before, -1)
            return -way if held == 0 else way if held >= max(self._values(Kind.YMAX, parameter.index)) else 0
        way = 1 if after > before else -1
        if kind == Kind.EC50 or (kind == Kind.W and network.dialect != "netflux"):
            # These act inside each term, so an inhibitor turns their effect round.
            signs = {sign for _, sign in signed_species(network.reactions[parameter.index].left_side)} or {1}
            return way * (-1 if kind == Kind.EC50 else 1) * sum(signs)
        return -way if kind in ANTAGONIST_KINDS else way


def _species_of(walk: list[_State]) -> Path:
    return tuple(species for species, _ in walk[1:])

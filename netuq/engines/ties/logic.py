"""The loops of a logic network. A nudge changes time constants and initial values, so no rest point moves."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import Job
from netuq.engines.ties.loops import Loops, Screen, shares
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import EQUATION_KINDS, REACTION_KINDS, Kind
from netuq.model.signals import Dosing

_ALIKE = 1e-8
# The Hill function maps these to themselves, at any n. It maps 0 to itself too, but what is absent stays so.
_RESTING_LEVELS = (0.5, 1.0)


class _Family(NamedTuple):
    """A kind of parameter that is varied throughout the loops, but for at most one `fixed` value."""

    rows: list[int]
    fixed: list[float]


class LogicLoops(Loops):
    """Every loop but the negative ones of one or two species, which are always stable."""

    def __init__(self, network: LogicNetwork) -> None:
        self.network = network
        self.states = () if is_loop_free(network) else _in_magnifying_loops(network)

    def nudged(self, size: float) -> tuple[LogicNetwork, dict[str, float]]:
        factors: dict[str, float] = {}
        species = list(self.network.species)
        for id_, share in shares(self.states).items():
            at, factor = self.network.species_index(id_), 1 + size * share
            species[at] = replace(species[at], tau=species[at].tau / factor, y0=species[at].y0 * factor)
            factors |= {Kind.TAU.of(id_): 1 / factor, Kind.Y0.of(id_): factor}
        return replace(self.network, species=tuple(species)), factors

    def screen(self, job: Job) -> Screen:
        network = self.network
        species = [network.species_index(id_) for id_ in self.states]
        producing = (at for id_ in self.states for at in network.producers[id_])
        reactions = [at for at in producing if not network.reactions[at].is_input]
        pairs = {pair for run in job.runs for pair in run.condition}
        if any(isinstance(value, Dosing) for _, value in pairs):
            return partial(_may_tie, [], [])
        own = {name for run in job.runs for name in run.condition.signal_parameters}
        varied = {row: network.parameter(name) for row, name in enumerate(job.varied) if name not in own}
        rows = {(found.kind, found.index): row for row, found in varied.items()}
        assigned = [(network.parameter(name), value) for name, value in pairs]
        starts = [rows[Kind.Y0, at] for at in species if (Kind.Y0, at) in rows]
        levels = [network.species[at].y0 for at in species] + [
            value for found, value in assigned if found.kind == Kind.Y0 and found.index in species
        ]
        if any(level in _RESTING_LEVELS for level in levels):
            return partial(_may_tie, [], [])
        for found, _ in assigned:
            rows.pop((found.kind, found.index), None)
        families = []
        for kind in (*REACTION_KINDS, *EQUATION_KINDS):
            owners = reactions if kind in REACTION_KINDS else species
            fixed = [network.value_at(kind, at) for at in owners if (kind, at) not in rows]
            if len(fixed) < min(2, len(owners)):
                families.append(_Family([rows[kind, at] for at in owners if (kind, at) in rows], fixed))
        return partial(_may_tie, families, starts)


def _may_tie(families: list[_Family], starts: list[int], samples: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A symmetry needs two equal values in every family."""
    alike = np.arange(samples.shape[1])
    for rows, fixed in families:
        values = np.empty((len(alike), len(rows) + len(fixed)))
        values[:, : len(rows)], values[:, len(rows) :] = samples.take(rows, 0).take(alike, 1).T, fixed
        values.sort(axis=1)
        alike = alike[(np.diff(values, axis=1) < _ALIKE).any(axis=1)]
        if not len(alike):
            break
    picked = np.asarray(np.isin(samples[starts], _RESTING_LEVELS).any(axis=0))
    picked[alike] = True
    return picked


def is_loop_free(network: LogicNetwork) -> bool:
    """Whether the network has no feedback, so that its one steady state is always stable."""
    sources = {id_: set[object]() for id_ in network.species_ids}
    for reaction in network.reactions:
        sources[reaction.product].update(reaction.left_side)
    try:
        TopologicalSorter(sources).prepare()
    except CycleError:
        return False
    return True


def _in_magnifying_loops(network: LogicNetwork) -> tuple[str, ...]:
    import networkx as nx

    graph = network.graph()
    components = nx.strongly_connected_components(graph)
    return tuple(sorted(id_ for members in components if _magnifies(graph, members) for id_ in members))


def _magnifies(graph: Any, members: set[str]) -> bool:
    """A ring of three inhibitors has no positive loop, yet from a symmetric start it rests on a saddle."""
    if len(members) > 2:
        return True
    pairs = [(first, second) for first in members for second in members if graph.has_edge(first, second)]
    # A sign of 0 stands for an edge that acts both ways.
    return any(
        graph[first][second]["sign"] * (1 if first == second else graph[second][first]["sign"]) >= 0
        for first, second in pairs
    )

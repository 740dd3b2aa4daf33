"""The loops of a logic network. A nudge changes time constants and initial values, so no rest point moves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import Job
from netuq.engines.loops import Loops, Screen, shares
from netuq.model.network import LogicNetwork
from netuq.model.parameters import REACTION_KINDS

# Unrelated weights, with which a reaction's varied parameters add up to one number that marks it.
_WEIGHTS = {"w": 1.0, "n": 2**0.5, "EC50": 3**0.5, "ymax": 5**0.5, "tau": 7**0.5}
_ALIKE = 1e-6
# The Hill function maps these to themselves, at any n. It maps 0 to itself too, but what is absent stays so.
_RESTING_LEVELS = (0.5, 1.0)


class LogicLoops(Loops):
    """Every loop but the negative ones of one or two species, which are always stable."""

    def __init__(self, network: LogicNetwork) -> None:
        self.network = network
        self.states = () if is_loop_free(network) else _in_magnifying_loops(network)

    def nudged(self, size: float) -> tuple[LogicNetwork, dict[str, float]]:
        factors, species = {}, list(self.network.species)
        for id_, share in shares(self.states).items():
            at, factor = self.network.species_index(id_), 1 + size * share
            species[at] = replace(species[at], tau=species[at].tau / factor, y0=species[at].y0 * factor)
            factors |= {f"tau({id_})": 1 / factor, f"y0({id_})": factor}
        return replace(self.network, species=tuple(species)), factors

    def screen(self, job: Job) -> Screen:
        network = self.network
        produced = [
            at for id_ in self.states for at in network.producers[id_] if not network.reactions[at].is_input
        ]
        column = {reaction: at for at, reaction in enumerate(produced)}
        assigned = {pair for run in job.runs for pair in run.condition}
        overridden = {name for name, _ in assigned}
        marking = np.zeros((len(produced), len(job.varied)))
        for row, parameter in enumerate(map(network.parameter, job.varied)):
            if parameter.kind not in _WEIGHTS or parameter.name in overridden:
                continue
            marked: Sequence[int] = [parameter.index]
            if parameter.kind not in REACTION_KINDS:
                marked = network.producers[network.species_ids[parameter.index]]
            marking[[column[at] for at in marked if at in column], row] = _WEIGHTS[parameter.kind]
        initial = {f"y0({id_})": network.species[network.species_index(id_)].y0 for id_ in self.states}
        fixed = [value for name, value in (*initial.items(), *assigned) if name in initial]
        starts_at_rest = any(value in _RESTING_LEVELS for value in fixed)
        starts = [row for row, name in enumerate(job.varied) if name in initial]
        # Few of the weights are not 0, and a product of whole matrices would take much of a run's time.
        rows = np.argsort(marking == 0, axis=1, kind="stable")[:, : np.count_nonzero(marking, axis=1).max()]
        weights = np.take_along_axis(marking, rows, axis=1)

        def may_tie(samples: NDArray[np.float64]) -> NDArray[np.bool_]:
            marks = np.einsum("rks,rk->sr", samples[rows], weights, order="C")
            marks.sort(axis=1)
            alike = (np.diff(marks, axis=1) < _ALIKE).any(axis=1)
            return np.asarray(alike | starts_at_rest | np.isin(samples[starts], _RESTING_LEVELS).any(axis=0))

        return may_tie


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

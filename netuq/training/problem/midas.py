"""The problem of a CellNOpt user: which edges of a prior-knowledge network do these MIDAS data support?"""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx

from netuq.errors import InputError, listed, warn
from netuq.files import PathLike
from netuq.formats.registry import load
from netuq.formats.tables.measurements import load_measurements
from netuq.model.base import Model
from netuq.model.logic.expression import is_literal
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Reaction
from netuq.model.measurements import Measurement, Measurements, Observable
from netuq.model.parameters import Kind
from netuq.training.problem.batches import OFFSET, SCALE, part_name
from netuq.training.problem.problem import Problem

if TYPE_CHECKING:
    from netuq.formats.tables.reader import TableSource

# Normalised values lie between 0 and 1, give or take their noise.
_NORMALISED = (-0.5, 1.5)
# With fewer times after 0, the data say little of the network's speed, and it is taken to have settled.
_TIMES_OF_A_COURSE = 3
_TAUS_TO_SETTLE = 20
_NOISE = "noise_sd"


def midas_problem(source: PathLike | Model, table: TableSource, cell_line: str | None) -> Problem:
    """Estimate the noise, and the weight of each reaction that can reach a measured species."""
    is_graph = not isinstance(source, Model) and Path(source).suffix.lower() == ".sif"
    network = source if isinstance(source, Model) else load(source, one_reaction_per_edge=is_graph)
    if not isinstance(network, LogicNetwork):
        raise InputError(
            f"{network.name} is a kinetic model, which has no weights. Name it and the MIDAS file in a "
            "problem file, with the priors of what to estimate."
        )
    data = load_measurements(table, network, cell_line=cell_line)
    upstream = _upstream(network, data)
    network = _with_inhibited_activations(network, upstream) if is_graph else network
    weights = {weight.name: network.reactions[weight.index] for weight in network.select(Kind.W)}
    priors = {name: "uniform(0, 1)" for name, reaction in weights.items() if reaction.product in upstream}
    if unseen := [reaction.rule for name, reaction in weights.items() if name not in priors]:
        warn(f"These rules reach no measured species, so their weights are not estimated: {listed(unseen)}.")
    times = sorted({row.time for row in data if 0 < row.time < math.inf})
    if is_graph and len(times) >= _TIMES_OF_A_COURSE:
        network = network.set({Kind.TAU: times[0] / 4})
        timed = (name for name in network.species_ids if name in data.observables)
        priors |= {Kind.TAU.of(name): f"loguniform({times[0] / 4:g}, {times[-1]:g})" for name in timed}
    elif is_graph and times:
        network = network.set({Kind.TAU: times[0] / _TAUS_TO_SETTLE})
        # Without feedback there is always one steady state, and it is found without integrating.
        if nx.is_directed_acyclic_graph(network.graph()):
            data = Measurements(tuple(map(_as_steady_state, data)))
    priors[_NOISE] = "loguniform(0.01, 1)"
    if all(_NORMALISED[0] <= row.value <= _NORMALISED[1] for row in data):
        return Problem(network, data, priors=priors, noise=_NOISE)
    return Problem(network, data, **_for_raw_values(data, priors))


def _as_steady_state(row: Measurement) -> Measurement:
    """A reading at time 0 is one of the resting network."""
    condition = row.condition if row.time else row.preequilibration
    return replace(row, time=math.inf, condition=condition, preequilibration="")


def _upstream(network: LogicNetwork, data: Measurements) -> set[str]:
    """The measured species, and all that lead to one."""
    graph = network.graph()
    return set(data.observables).union(*(nx.ancestors(graph, name) for name in data.observables))


def _with_inhibited_activations(network: LogicNetwork, targets: set[str]) -> LogicNetwork:
    """Add `A & !I => X` where X has only plain edges, since an OR of edges cannot let I block A."""
    reactions = list(network.reactions)
    for species, positions in network.producers.items():
        terms = [network.reactions[at].left_side for at in positions if not network.reactions[at].is_input]
        if species in targets and all(map(is_literal, terms)):
            activators = [term for term in terms if len(term) == 1]
            for pair in product(activators, (term for term in terms if len(term) > 1)):
                reactions.append(Reaction(f"r{len(reactions) + 1}", pair, species))
    return replace(network, reactions=tuple(reactions))


def _for_raw_values(data: Measurements, priors: dict[str, str]) -> dict[str, Any]:
    """Each readout gets an estimated background and scale, and a noise in proportion to its range."""
    observables, priors = {}, dict(priors)
    for name in data.observables:
        values = [row.value for row in data if row.observable == name]
        low, span = min(values), max(values) - min(values) or 1.0
        observables[name] = Observable(name, f"{span:g} * {_NOISE}")
        priors[part_name(SCALE, name)] = f"lognormal({math.log(span):.3f}, 1)"
        priors[part_name(OFFSET, name)] = f"normal({low:g}, {span / 2:g})"
    batches = dict.fromkeys(observables, "scale and offset")
    return {"observables": observables, "priors": priors, "batches": batches}

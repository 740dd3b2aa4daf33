"""Chooses what to draw of a model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from netuq import limits
from netuq.errors import listed, require_count
from netuq.model.base import Model, require_model
from netuq.model.kinetic.model import KineticModel
from netuq.model.labels import species_labels
from netuq.model.logic.influences import to_logic
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.wiring import wiring

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.figure import Figure

# More gates than this for one species are drawn as a single box.
_MOST_GATES = 6


def draw(model: Model, *, around: str | Iterable[str] | None = None, depth: int = 1) -> Figure:
    """A drawing of a network, or of what lies within `depth` steps upstream and downstream of some species.

    Edges into a species combine by OR. A kinetic model is drawn as its `to_logic()` approximation.
    """
    from netuq.plots.network import network_figure

    require_model(model)
    require_count("depth", depth)
    network, circuit = _circuit(model)
    labels, title = species_labels(network), model.name
    if network is not model:
        title += ", as signed influences"
    names = [around] if isinstance(around, str) else list(around or ())
    if focus := [network.species_ids[network.species_index(name)] for name in names]:
        circuit = _neighbourhood(circuit, network, focus, depth)
        steps = "1 step" if depth == 1 else f"{depth} steps"
        title = f"{title}: within {steps} of {listed((labels[species] for species in focus), 3)}"
    modules = Counter(species.module for species in network.species if species.module)
    circuit.graph["modules"] = [module for module, _ in modules.most_common()]
    remedy = "Draw a part with `around`, or save the network as GraphML for Cytoscape."
    limits.require_within("The number of edges to draw", circuit.number_of_edges(), limits.DRAWN, remedy)
    limits.require_within("The number of species and gates to draw", len(circuit), limits.DRAWN, remedy)
    return network_figure(circuit, title)


def draw_roles(
    model: Model,
    roles: Mapping[str, str],
    colours: Mapping[str, str],
    sources: Collection[str],
    ends: Collection[str],
    title: str,
) -> Figure:
    """Species coloured by their roles, with the shortest paths through them from `sources` to `ends`."""
    import networkx as nx

    from netuq.plots.network import network_figure

    network, circuit = _circuit(model)
    graph = network.graph()
    near = set(roles) & set(graph)
    for species in sorted(near):
        for start, stop in [*((source, species) for source in sources), *((species, end) for end in ends)]:
            if start in graph and stop in graph and nx.has_path(graph, start, stop):
                near.update(nx.shortest_path(graph, start, stop))
    part = _among(circuit, network, near, [name for name in (*sources, *ends) if name in graph])
    nx.set_node_attributes(part, {node: roles.get(node, "") for node in part}, "module")
    part.graph["fills"] = colours
    limits.require_within("The number of edges to draw", part.number_of_edges(), limits.DRAWN)
    return network_figure(part, title)


def _circuit(model: Model) -> tuple[LogicNetwork, nx.MultiDiGraph]:
    """The model as a network, and its species and gates."""
    network = to_logic(model) if isinstance(model, KineticModel) else model
    assert isinstance(network, LogicNetwork)
    circuit, labels = wiring(network, most_gates=_MOST_GATES), species_labels(network)
    for species in network.species:
        is_input = any(network.reactions[at].is_input for at in network.producers[species.id])
        circuit.add_node(species.id, label=labels[species.id], module=species.module, input=is_input)
    return network, circuit


def _neighbourhood(
    circuit: nx.MultiDiGraph, network: LogicNetwork, focus: list[str], depth: int
) -> nx.MultiDiGraph:
    import networkx as nx

    graph = network.graph()
    near = {
        species
        for direction in (graph, graph.reverse(copy=False))
        for species in nx.multi_source_dijkstra_path_length(direction, focus, cutoff=depth)
    }
    return _among(circuit, network, near, focus)


def _among(
    circuit: nx.MultiDiGraph, network: LogicNetwork, near: set[str], focus: list[str]
) -> nx.MultiDiGraph:
    """The reactions among some species. Other reactants stay, as half an AND would mislead."""
    import networkx as nx

    edges = list(circuit.edges(data=True))
    touched = {edge["reaction"] for source, _, edge in edges if source in near}
    shown = {at for at in touched if network.reactions[at].product in near}
    part = nx.MultiDiGraph(edge for edge in edges if edge[2]["reaction"] in shown)
    part.add_nodes_from(focus)
    for node, facts in part.nodes(data=True):
        facts.update(
            circuit.nodes[node], focus=node in focus, context=isinstance(node, str) and node not in near
        )
    return part

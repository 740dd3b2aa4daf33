"""GINML, alone or in a .zginml archive (Naldi et al. 2018)."""

import re
from pathlib import Path
from typing import Unpack
from xml.etree.ElementTree import Element

from netuq.errors import InputError, Problems, located, unknown
from netuq.files import read_bytes
from netuq.formats.archives import open_archive
from netuq.formats.ginsim.conditions import with_conditions
from netuq.formats.ginsim.elements import level_of, parse_xml
from netuq.formats.ginsim.functions import Regulator, functions_of
from netuq.formats.qual.levels import Levels
from netuq.model.logic.boolean import HillOptions, from_functions
from netuq.model.logic.expression import Expression
from netuq.model.logic.network import LogicNetwork


def read(path: Path, **options: Unpack[HillOptions]) -> LogicNetwork:
    """Read a regulatory graph. Its named states and perturbations become the network's `conditions`."""
    members = _members(path)
    with located(path):
        graph = _regulatory_graph(members)
        nodes = _nodes(graph)
        highest = {id_: max(1, level_of(node, "maxvalue", 1)) for id_, node in nodes.items()}
        levels, regulators = Levels(highest), _regulators(graph, highest)
        functions: dict[str, Expression] = {}
        problems = Problems()
        for id_, node in nodes.items():
            if node.get("input", "").lower() not in ("true", "1"):
                with problems.at(f"Node {id_}"):
                    functions |= functions_of(node, regulators[id_], levels)
        problems.raise_if_any(most=20)
        species = [
            part for id_, node in nodes.items() for part in levels.species(id_, node.get("name", ""), 0)
        ]
        network = from_functions(species, functions, name=path.stem, **options)
        ids = {id_: levels.ids(id_) for id_ in nodes}
        inputs = set(network.species_ids) - functions.keys()
        return with_conditions(network, members, ids, inputs, path.name)


def _members(path: Path) -> dict[str, bytes]:
    """The files of an archive by their own names, or the one GINML file."""
    content = read_bytes(path)
    if not content.startswith(b"PK"):
        return {"ginml": content}
    with open_archive(path) as archive:
        return {name.rpartition("/")[2]: archive.read(name) for name in archive.namelist()}


def _regulatory_graph(members: dict[str, bytes]) -> Element:
    content = members.get("regulatoryGraph.ginml", members.get("ginml"))
    graph = None if content is None else parse_xml(content).find("graph")
    if graph is None or graph.get("class", "regulatory") != "regulatory":
        raise InputError(
            "This holds no regulatory graph. It may be a graph of state transitions: in GINsim, save the "
            "model itself."
        )
    return graph


def _nodes(graph: Element) -> dict[str, Element]:
    """In the order that the modeller gave them."""
    nodes: dict[str, Element] = {}
    for node in graph.findall("node"):
        id_ = node.get("id", "")
        if not id_ or id_ in nodes:
            raise InputError(f"Each node needs its own ID, not '{id_}'.")
        nodes[id_] = node
    return {id_: nodes[id_] for id_ in graph.get("nodeorder", "").split() if id_ in nodes} | nodes


def _regulators(graph: Element, highest: dict[str, int]) -> dict[str, list[Regulator]]:
    """Those of each node. Several edges from one source are its interactions at several thresholds."""
    thresholds: dict[str, dict[str, dict[str, int]]] = {target: {} for target in highest}
    for edge in graph.findall("edge"):
        id_, source, target = (edge.get(name, "") for name in ("id", "from", "to"))
        for end in (source, target):
            if end not in highest:
                raise unknown(f"node of the edge {id_}:", end, highest)
        effects = re.findall(r"(?<!\S)(\d{1,9}):", edge.get("effects", ""))
        interactions = {f"{id_}:{level}": int(level) for level in effects}
        thresholds[target].setdefault(source, {}).update(interactions or {id_: level_of(edge, "minvalue", 1)})
    return {
        target: [Regulator(source, interactions) for source, interactions in sources.items()]
        for target, sources in thresholds.items()
    }
